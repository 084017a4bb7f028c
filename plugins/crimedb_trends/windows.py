"""Share windows of time among the hours of the week."""

import numpy as np
from scipy import special

import crimedb
from crimedb import Integers, Numbers
from crimedb_trends import coverage

HOURS = 168
# The minutes of the day that forces record for an unknown time.
PLACEHOLDERS = {"00:00 or 00:01": (0, 1), "12:00": (720,)}
# A heap is this many times the hours beside it, and this many standard errors above them.
HEAP_RATIO, HEAP_Z = 1.25, 3.5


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


def unknown_times(starts: Numbers, lengths: Numbers) -> dict[str, Integers]:
    """For each heap of exact times on a placeholder, as many rows as it has too many."""
    minutes = np.where(lengths == 0, np.round(starts * 60, 3) % (24 * 60), np.nan)
    found = {}
    for name, marks in PLACEHOLDERS.items():
        rows = np.flatnonzero(np.isin(minutes, marks))
        # People round to the hour, so the measure is the same minutes an hour before and after.
        sides = [np.isin(minutes, np.add(marks, step) % (24 * 60)).sum() for step in (-60, 60)]
        excess = len(rows) - sum(sides) // 2
        if len(rows) > HEAP_RATIO * max(sides) and excess > HEAP_Z * np.sqrt(
            len(rows) + max(sides)
        ):
            by_weekday = rows[np.argsort(starts[rows] % HOURS, kind="stable")]
            found[name] = by_weekday[(2 * np.arange(excess) + 1) * len(rows) // (2 * excess)]
    return found


def even_shares(starts: Numbers) -> Numbers:
    """Each hour's share of the days from the first to the last: 8 days hold one weekday twice."""
    first, last = coverage.ends((starts // 24).astype(np.int64), np.ones(len(starts), np.int64))
    days = np.arange(first, last + 1)
    return np.repeat(np.bincount(days % 7, minlength=7), 24) / (24 * len(days))


def p_against(shares: Numbers, totals: Numbers, squares: float, cubes: float) -> Numbers:
    """By a Poisson law that is scaled and shifted to have a total's first three cumulants."""
    scale = cubes / squares
    mean = np.where(shares > 0, shares, np.nan) * squares / scale**2
    count = np.maximum(mean + (totals - shares * totals.sum()) / scale, 0)
    at_least = np.where(count > 0, special.gammainc(count, mean), 1)
    return np.asarray(np.minimum(2 * np.minimum(at_least, special.gammaincc(count + 1, mean)), 1))
