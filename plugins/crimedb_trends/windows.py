"""Share windows of time among the hours of the week."""

import numpy as np
from scipy import special

import crimedb
from crimedb import Numbers

HOURS = 168


@crimedb.kernel
def spread(starts: Numbers, lengths: Numbers, weights: Numbers) -> tuple[Numbers, float, float]:
    """Each hour's total, and the sums of all the parts' squares and cubes. Times are in hours."""
    totals, squares, cubes = np.zeros(HOURS), 0.0, 0.0
    for row in range(len(starts)):
        start, length = starts[row] % HOURS, lengths[row]
        weeks, end = length // HOURS, start + length % HOURS
        first = int(start)
        for hour in range(first, first + HOURS if weeks else min(int(end) + 1, first + HOURS)):
            inside = weeks + max(min(end, hour + 1) - max(start, hour), 0.0)
            # A window of nearly a week comes round to its first hour again.
            inside += max(end - hour - HOURS, 0.0)
            part = weights[row] * (inside / length if length else 1.0)
            totals[hour % HOURS] += part
            squares += part**2
            cubes += part**3
    return totals, squares, cubes


def even_shares(starts: Numbers) -> Numbers:
    """Each hour's share of the days from the first to the last: 8 days hold one weekday twice."""
    days = np.arange(starts.min() // 24, starts.max() // 24 + 1).astype(int)
    return np.repeat(np.bincount(days % 7, minlength=7), 24) / (24 * len(days))


def p_against(shares: Numbers, totals: Numbers, squares: float, cubes: float) -> Numbers:
    """By a Poisson law that is scaled and shifted to have a total's first three cumulants."""
    scale = cubes / squares
    mean = np.where(shares > 0, shares, np.nan) * squares / scale**2
    count = np.maximum(mean + (totals - shares * totals.sum()) / scale, 0)
    at_least = np.where(count > 0, special.gammainc(count, mean), 1)
    return np.asarray(np.minimum(2 * np.minimum(at_least, special.gammaincc(count + 1, mean)), 1))
