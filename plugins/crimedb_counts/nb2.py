"""Poisson and NB2 by Newton's method, compiled whole so that a small fit takes microseconds.

With x = alpha * mean, a row's log-likelihood is
y * log(mean) - (y + 1 / alpha) * log(1 + x) + the sum of log(1 + alpha * j) over j < y - log(y!).
Every term is written so that it stays accurate as alpha goes to 0, where it is Poisson's.
"""

import math
from functools import partial
from typing import Any

import numpy as np

import crimedb
from crimedb import Integers, Numbers

BLOCK = 256
TABULATED = 200
MAX_STEPS = 100
# Newton's decrement: the squared distance to the maximum, in standard errors.
# The last step changes the information by the root of this per row.
CLOSE_ENOUGH, CLOSE_AT_MOST = 1e-14, 5e-9
SERIES_BELOW = 0.01
ROWS_PER_PART, MOST_PARTS = 16_384, 16
STEPS, BEST, LENGTH = range(3)

Part = tuple[int, int]


@crimedb.kernel
def _curves(x: float, log_x: float) -> tuple[float, float]:
    """(log(1 + x) - x / (1 + x)) / x² and its derivative, given log(1 + x)."""
    if x == 0:
        return 0.5, -2 / 3
    if x < SERIES_BELOW:
        value = slope = 0.0
        for k in range(8, 0, -1):
            value = (k + 1) / (k + 2) - x * value
            slope = k * (k + 1) / (k + 2) - x * slope
        return 0.5 - x * value, -slope
    value = (log_x - x / (1 + x)) / (x * x)
    return value, (1 / (1 + x) ** 2 - 2 * value) / x


@crimedb.kernel
def _smooth_sums(count: float, alpha: float) -> tuple[float, float, float]:
    """The sums of `_tabulate` up to a constant, by the Euler-Maclaurin formula."""
    x = alpha * count
    log_x, shrink = math.log1p(x), 1 / (1 + x)
    curve, slope = _curves(x, log_x)
    term = count * shrink
    return (
        count * (log_x - x * (shrink - curve)) - log_x / 2 + alpha * shrink / 12,
        count**2 * (shrink - curve) - term / 2 + shrink**2 / 12,
        count**3 * (shrink**2 + slope) - term**2 / 2 + term * shrink**2 / 6,
    )


@crimedb.kernel
def _tabulate(largest: float, alpha: float) -> Numbers:
    """By count: the sum of log(1 + alpha * j) below it, its slope, and minus its curvature."""
    table = np.zeros((TABULATED + 1, 3))
    for j in range(int(min(largest, TABULATED))):
        term = j / (1 + alpha * j)
        table[j + 1, 0] = table[j, 0] + math.log1p(alpha * j)
        table[j + 1, 1] = table[j, 1] + term
        table[j + 1, 2] = table[j, 2] + term * term
    return table


@crimedb.kernel
def evaluate(
    columns: Numbers, y: Numbers, offset: Numbers, point: Numbers, rows_out: Numbers, part: Part
) -> tuple[float, Numbers, Numbers]:
    """The log-likelihood less log(y!), its gradient and its information at (*coefficients, alpha).

    They are summed over one `part` of the rows. `rows_out` gets each row's mean, and its scores for
    the linear predictor and for alpha.
    """
    width, (begin, end) = len(columns), part
    alpha, largest = float(point[width]), 0.0
    for row in range(begin, end):
        largest = max(largest, y[row])
    table, seam = _tabulate(largest, alpha), _smooth_sums(float(TABULATED), alpha)
    block = min(BLOCK, end - begin)
    # One product gives all the sums: the last two weighted rows are those for the score and alpha.
    plain, weighted = np.zeros((width, block)), np.zeros((width + 2, block))
    linear, weight = np.empty(block), np.empty(block)
    sums = np.zeros((width + 2, width))
    loglik = alpha_score = alpha_information = 0.0
    for start in range(begin, end, block):
        count = min(block, end - start)
        for row in range(count):
            linear[row] = offset[start + row]
        for column in range(width):
            values, copy, coefficient = columns[column, start:], plain[column], point[column]
            for row in range(count):
                copy[row] = values[row]
                linear[row] += coefficient * values[row]
            for row in range(count, block):
                copy[row] = 0.0
        for row in range(count):
            seen, mean = y[start + row], math.exp(linear[row])
            x = alpha * mean
            log_x, shrink = math.log1p(x) if x else 0.0, 1 / (1 + x)
            curve, slope = _curves(x, log_x)
            at = int(min(seen, TABULATED))
            first, second, third = table[at, 0], table[at, 1], table[at, 2]
            if seen > TABULATED:
                rest = _smooth_sums(seen, alpha)
                first += rest[0] - seam[0]
                second += rest[1] - seam[1]
                third += rest[2] - seam[2]
            loglik += seen * (linear[row] - log_x) - mean * (shrink + x * curve) + first
            weight[row] = mean * (1 + alpha * seen) * shrink**2
            weighted[width, row] = score = (seen - mean) * shrink
            weighted[width + 1, row] = score * mean * shrink
            own_score = mean**2 * curve - seen * mean * shrink + second
            alpha_score += own_score
            alpha_information += third - mean**3 * slope - seen * (mean * shrink) ** 2
            rows_out[0, start + row] = mean
            rows_out[1, start + row] = score
            rows_out[2, start + row] = own_score
        for column in range(width):
            for row in range(count):
                weighted[column, row] = plain[column, row] * weight[row]
        product = np.dot(weighted, plain.T)
        for one in range(width + 2):
            for other in range(width):
                sums[one, other] += product[one, other]

    gradient, information = np.zeros(width + 1), np.zeros((width + 1, width + 1))
    for one in range(width):
        gradient[one] = sums[width, one]
        information[one, width] = information[width, one] = sums[width + 1, one]
        for other in range(width):
            information[one, other] = sums[one, other]
    gradient[width], information[width, width] = alpha_score, alpha_information
    return loglik, gradient, information


@crimedb.kernel
def _solve(matrix: Numbers, vector: Numbers, size: int, out: Numbers) -> bool:
    """Solve the leading `size` equations by Cholesky; false unless they are positive definite."""
    root = np.zeros((size, size))
    for row in range(size):
        out[row] = vector[row]
        for column in range(row + 1):
            rest = matrix[row, column]
            for earlier in range(column):
                rest -= root[row, earlier] * root[column, earlier]
            if column < row:
                root[row, column] = rest / root[column, column]
                out[row] -= root[row, column] * out[column]
            elif rest > 0:
                root[row, row] = math.sqrt(rest)
            else:
                return False
        out[row] /= root[row, row]
    for row in range(size - 1, -1, -1):
        for later in range(row + 1, size):
            out[row] -= root[later, row] * out[later]
        out[row] /= root[row, row]
    return True


@crimedb.kernel
def _advance(
    point: Numbers,
    memory: Numbers,
    found: tuple[float, Numbers, Numbers],
    rows: int,
    floor: float,
) -> tuple[bool, float]:
    """Move `point` on from what `evaluate` found there. Returns whether to stop, and the decrement.

    `memory` starts as zeros. Its rows hold the best point so far, the step from it, and the numbers
    that are kept between steps.
    """
    width, (loglik, gradient, information) = len(point) - 1, found
    before, step, kept = memory[0], memory[1], memory[2]
    kept[STEPS] += 1
    if kept[STEPS] >= MAX_STEPS:
        return True, np.inf
    is_last, decrement = False, np.inf
    if kept[STEPS] > 1 and not loglik >= kept[BEST] - 1e-10 * abs(kept[BEST]):
        kept[LENGTH] /= 3
    else:
        kept[BEST], alpha = loglik, point[width]
        # Steps are in log(alpha), which keeps it positive.
        scaled = np.zeros((width + 1, width + 1))
        for one in range(width + 1):
            before[one] = point[one]
            for other in range(width + 1):
                factor = (alpha if one == width else 1.0) * (alpha if other == width else 1.0)
                scaled[one, other] = information[one, other] * factor
        gradient[width] *= alpha
        scaled[width, width] -= gradient[width]
        is_concave = _solve(scaled, gradient, width + (alpha > 0), step)
        if not is_concave:
            if alpha == 0 or not _solve(scaled, gradient, width, step):
                return True, np.inf
            step[width] = math.copysign(1.0, gradient[width])
        decrement = 0.0
        for one in range(width + 1):
            decrement += gradient[one] * step[one]
        if 0 < alpha < floor:
            return True, decrement
        # Such a step is too small to change anything but `point`.
        is_last = is_concave and decrement < min(CLOSE_ENOUGH * rows, CLOSE_AT_MOST)
        kept[LENGTH] = min(1.0, 2 / abs(step[width]))
    for one in range(width):
        point[one] = before[one] + kept[LENGTH] * step[one]
    point[width] = before[width] * math.exp(kept[LENGTH] * step[width])
    return is_last, decrement


def maximize(
    columns: Numbers, y: Numbers, offset: Numbers, point: Numbers, rows_out: Numbers, floor: float
) -> tuple[float, Numbers, float]:
    """Move `point` to the maximum. Alpha stays at 0 if it starts there; below `floor`, give up.

    Returns the log-likelihood, the information, and Newton's decrement there.
    """
    size = max(ROWS_PER_PART, len(y) // MOST_PARTS + 1)
    parts = [(begin, min(begin + size, len(y))) for begin in range(0, len(y), size)]
    memory, is_done = np.zeros((3, len(point) + 2)), False
    while not is_done:
        found = crimedb.parallel_map(partial(evaluate, columns, y, offset, point, rows_out), parts)
        with np.errstate(invalid="ignore", over="ignore"):
            total: Any = tuple(map(sum, zip(*found, strict=True)))
        is_done, decrement = _advance(point, memory, total, len(y), floor)
    return total[0], total[2], decrement


@crimedb.kernel
def first_intercept(y: Numbers, offset: Numbers) -> float:
    highest, counts, sizes = offset[0], 0.0, 0.0
    for row in range(len(y)):
        highest = max(highest, offset[row])
    for row in range(len(y)):
        counts += y[row]
        sizes += math.exp(offset[row] - highest)
    return math.log(counts / sizes) - float(highest)


@crimedb.kernel
def first_alpha(y: Numbers, mean: Numbers) -> tuple[float, float]:
    """From a Poisson fit: where to start alpha, and the floor below which it counts as 0."""
    excess = squares = largest = 0.0
    for row in range(len(y)):
        excess += (y[row] - mean[row]) ** 2 - y[row]
        squares += mean[row] ** 2
        largest = max(largest, mean[row])
    if excess > 0:
        return max(excess / squares, 1e-6), 1e-9 / largest
    # A negative slope at 0 can come from one large area, while the maximum lies further out.
    return 0.5, 0.05 / largest


@crimedb.kernel
def maximize_each(
    matrix: Numbers,
    y: Numbers,
    offset: Numbers,
    starts: Integers,
    points: Numbers,
    mean: Numbers,
    with_alpha: bool,
) -> tuple[Numbers, Numbers, Numbers]:
    """`maximize` each run of rows: for Poisson, which fills `mean`, or from there with alpha."""
    groups, width = len(starts) - 1, matrix.shape[1]
    logliks, decrements = np.empty(groups), np.empty(groups)
    informations = np.empty((groups, width + 1, width + 1))
    for group in range(groups):
        first, last, floor = starts[group], starts[group + 1], 0.0
        columns, rows = np.empty((width, last - first)), np.empty((3, last - first))
        for column in range(width):
            for row in range(first, last):
                columns[column, row - first] = matrix[row, column]
        counts, shift, point = y[first:last], offset[first:last], points[group]
        if with_alpha:
            point[width], floor = first_alpha(counts, mean[first:last])
        else:
            point[0] = first_intercept(counts, shift)
        memory, is_done = np.zeros((3, width + 3)), False
        while not is_done:
            found = evaluate(columns, counts, shift, point, rows, (0, last - first))
            is_done, decrements[group] = _advance(point, memory, found, last - first, floor)
        logliks[group], _, information = found
        for one in range(width + 1):
            for other in range(width + 1):
                informations[group, one, other] = information[one, other]
        for row in range(first, first if with_alpha else last):
            mean[row] = rows[0, row - first]
    return logliks, informations, decrements
