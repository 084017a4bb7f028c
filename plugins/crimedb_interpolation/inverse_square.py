"""The usual case, all points with power 2, in vector instructions."""

import numpy as np

import crimedb
from crimedb import Numbers

TARGETS_PER_BLOCK = 512
PAIRS_PER_BATCH = 50_000_000
# Up to this straight line, four terms of the series for an arc are right to 1e-8.
SERIES_REACH = 2_000_000.0
MEAN_DIAMETER = 12_742_017.6


def estimate(points: Numbers, values: Numbers, targets: Numbers) -> Numbers:
    """Not finite where this can't say: on a known point, or across a continent."""
    estimates = np.full(len(targets), np.nan)
    low, high = np.minimum(points.min(0), targets.min(0)), np.maximum(points.max(0), targets.max(0))
    if points.shape[1] == 3 and np.linalg.norm(high - low) > SERIES_REACH:
        return estimates
    known = np.ascontiguousarray(points.T)
    size = TARGETS_PER_BLOCK * max(1, PAIRS_PER_BATCH // (TARGETS_PER_BLOCK * len(values)))

    def work(first: int) -> None:
        for start in range(first, min(first + size, len(targets)), TARGETS_PER_BLOCK):
            block = slice(start, start + TARGETS_PER_BLOCK)
            _weigh(known, values, np.ascontiguousarray(targets[block].T), estimates[block])

    crimedb.parallel_map(work, range(0, len(targets), size))
    return estimates


@crimedb.kernel
def _squared_arc(dx: float, dy: float, dz: float) -> float:
    squared = dx * dx + dy * dy + dz * dz
    t = squared * MEAN_DIAMETER**-2
    return squared * (1 + t * (1 / 3 + t * (8 / 45 + t * (4 / 35))))


@crimedb.kernel
def _weigh(points: Numbers, values: Numbers, targets: Numbers, estimates: Numbers) -> None:
    """The inner loops run over targets, so they vectorise without reordering any sum."""
    x, y, z = targets[0], targets[1], targets[-1]
    weights, totals = np.zeros(len(x)), np.zeros(len(x))
    is_flat = len(points) == 2
    # Division is the slow step, so on a plane four points share one.
    shared = len(values) // 4 * 4 if is_flat else 0
    for at in range(0, shared, 4):
        x0, x1, x2, x3 = points[0, at], points[0, at + 1], points[0, at + 2], points[0, at + 3]
        y0, y1, y2, y3 = points[1, at], points[1, at + 1], points[1, at + 2], points[1, at + 3]
        v0, v1, v2, v3 = values[at], values[at + 1], values[at + 2], values[at + 3]
        for n in range(len(x)):
            a, b = (x[n] - x0) ** 2 + (y[n] - y0) ** 2, (x[n] - x1) ** 2 + (y[n] - y1) ** 2
            c, d = (x[n] - x2) ** 2 + (y[n] - y2) ** 2, (x[n] - x3) ** 2 + (y[n] - y3) ** 2
            ab, cd = a * b, c * d
            inverse = 1 / (ab * cd)
            weights[n] += ((a + b) * cd + (c + d) * ab) * inverse
            totals[n] += ((v0 * b + v1 * a) * cd + (v2 * d + v3 * c) * ab) * inverse
    for at in range(shared, len(values)):
        x0, y0, z0, v0 = points[0, at], points[1, at], points[-1, at], values[at]
        for n in range(len(x)):
            dx, dy = x[n] - x0, y[n] - y0
            weight = 1 / (dx * dx + dy * dy if is_flat else _squared_arc(dx, dy, z[n] - z0))
            weights[n] += weight
            totals[n] += weight * v0
    for n in range(len(x)):
        estimates[n] = totals[n] / weights[n]
