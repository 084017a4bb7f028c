"""Count pairs by distance and by time apart, under many shuffles of the dates.

No pair is stored. Points are sorted into cells as wide as the largest distance, and each close pair
is found again for each batch of shuffles, whose dates lie side by side in memory.
"""

from itertools import pairwise
from typing import Any

import numpy as np

import crimedb
from crimedb import Integers, Numbers

MOST_COMPARISONS = 5_000_000_000_000
# Small enough for 32-bit counters and for Ctrl-C.
PAIRS_PER_CALL = 20_000_000
# Metres. A pair at exactly a band's end stays in it, whatever the rounding.
SLACK = 1e-6
SHUFFLES_PER_BATCH = 64


def test(
    points: Numbers, dates: Any, reaches: Numbers, spans: Any, permutations: int, seed: int
) -> tuple[Integers, Numbers, Integers, Integers]:
    """For each cell of the table: its count, the mean, and the shuffles with as many and as few."""
    reaches = reaches + SLACK
    order, runs = _sorted_into_cells(points, reaches[-1])
    points, dates = np.ascontiguousarray(points[order]), dates[order]
    candidates = np.cumsum(runs[:, 1] - runs[:, 0] + runs[:, 3] - runs[:, 2])
    crimedb.check_limit(
        int(candidates[-1]) * permutations,
        MOST_COMPARISONS,
        "nearby pairs times permutations",
        "take one offence, shorter distances or fewer permutations",
    )
    cuts = np.searchsorted(candidates, np.arange(PAIRS_PER_CALL, candidates[-1], PAIRS_PER_CALL))
    cuts = np.concatenate([[0], cuts, [len(points)]])

    def within(lanes: Any, spans: Any) -> Integers:
        """Pairs in each band of distance and up to each span, for each column of dates."""
        total = np.zeros((len(reaches), len(spans), lanes.shape[1]), dtype=np.int64)
        for first, last in pairwise(cuts):
            crimedb.checkpoint()
            total += _count(points, runs, first, last, reaches**2, lanes, spans)
        return total

    ever = np.append(spans, dates.max()).astype(np.int32)
    real = within(dates.reshape(-1, 1), ever)
    observed = np.diff(real[:, :-1], axis=1, prepend=0)

    def count_tails(random: np.random.Generator, size: int) -> Integers:
        shuffled = np.tile(dates, (size, 1))
        for row in shuffled:
            _shuffle(row, random.random(len(row)))
        counts = np.diff(within(np.ascontiguousarray(shuffled.T), spans), axis=1, prepend=0)
        return np.stack([(counts >= observed).sum(axis=2), (counts <= observed).sum(axis=2)])

    tails = crimedb.stats.seeded_batches(count_tails, permutations, SHUFFLES_PER_BATCH, seed)
    at_least, at_most = np.sum(tails, axis=0)
    expected = np.outer(real[:, -1, 0], _shares_of_pairs(dates, spans))
    return observed.ravel(), expected.ravel(), at_least.ravel(), at_most.ravel()


def _shares_of_pairs(dates: Any, spans: Any) -> Numbers:
    """The share of all pairs that falls in each band of time."""
    n, ordered = len(dates), np.sort(dates)
    reached = [np.searchsorted(ordered, ordered + span, side="right").sum() for span in spans]
    return np.asarray(np.diff(reached, prepend=n * (n + 1) // 2) / (n * (n - 1) / 2))


def _sorted_into_cells(points: Numbers, reach: float) -> tuple[Integers, Integers]:
    """An order, and for each point the two runs of later points that could be within reach."""
    centred = points - points.mean(axis=0)
    # Dropping the thinnest direction flattens the globe, and brings no points further apart.
    flat = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -2:]
    width = max(reach + SLACK, np.ptp(flat) / 2**30)
    column, row = ((flat - flat.min(axis=0)) // width).astype(np.int64).T
    height = row.max() + 2
    cells = column * height + row
    order = np.argsort(cells, kind="stable")
    cells = cells[order]
    ends = [np.searchsorted(cells, cells + step) for step in (2, height - 1, height + 2)]
    return order, np.column_stack([np.arange(1, len(cells) + 1), *ends])


@crimedb.kernel
def _shuffle(values: Any, uniforms: Numbers) -> None:
    """Fisher and Yates's shuffle, in a fifth of NumPy's time."""
    for last in range(len(values) - 1, 0, -1):
        other = int(uniforms[last] * (last + 1))
        values[last], values[other] = values[other], values[last]


@crimedb.kernel
def _count(
    points: Numbers, runs: Integers, first: int, last: int, squares: Numbers, lanes: Any, spans: Any
) -> Any:
    counts = np.zeros((len(squares), len(spans), lanes.shape[1]), dtype=np.int32)
    for one in range(first, last):
        for run in (0, 2):
            for other in range(runs[one, run], runs[one, run + 1]):
                square = 0.0
                for axis in range(points.shape[1]):
                    square += (points[one, axis] - points[other, axis]) ** 2
                if square > squares[-1]:
                    continue
                band = 0
                while square > squares[band]:
                    band += 1
                for step in range(len(spans)):
                    span = spans[step]
                    for lane in range(lanes.shape[1]):
                        gap = np.int32(lanes[one, lane] - lanes[other, lane])
                        counts[band, step, lane] += np.int32((gap <= span) & (gap >= -span))
    return counts
