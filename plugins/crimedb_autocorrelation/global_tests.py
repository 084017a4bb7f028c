"""Moran, Geary and their kin: analytic moments, and one permutation engine for all."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import crimedb
from crimedb import Numbers
from crimedb_autocorrelation.statistics import check_work, z_scores

STEPS_PER_BATCH = 10_000_000
MAX_BATCH = 100_000
TIE = 1e-11


class Test(NamedTuple):
    statistic: float
    expected: float
    variance: float
    z: float
    p_value: float
    p_permutation: float


class _Moments:
    """Cliff and Ord's sums of the weights, and the values' kurtosis. `n` leaves islands out."""

    def __init__(self, z: Numbers, matrix: Any) -> None:
        self.n = float(np.count_nonzero(np.diff(matrix.indptr)))
        self.both_ways = matrix + matrix.T
        self.totals = self.both_ways.sum(axis=1)
        self.s0 = float(matrix.sum())
        self.s1 = float(np.sum(self.both_ways.data**2)) / 2
        self.s2 = float(np.sum(self.totals**2))
        self.kurtosis = float(np.mean((z * z) ** 2))


def moran(values: Numbers, matrix: Any, permutations: int, seed: int) -> Test:
    z = z_scores(values)
    m = _Moments(z, matrix)
    n, s0, s1, s2 = m.n, m.s0, m.s1, m.s2
    scale = n / (s0 * len(z))
    (statistic,), (p_permutation,) = _permute(
        z, m.both_ways, m.totals, lambda cross, _, __: [scale * cross], permutations, seed
    )
    expected = -1 / (n - 1) if n > 1 else math.nan
    variance = math.nan
    if n > 3:
        variance = (
            n * ((n * n - 3 * n + 3) * s1 - n * s2 + 3 * s0**2)
            - m.kurtosis * ((n * n - n) * s1 - 2 * n * s2 + 6 * s0**2)
        ) / ((n - 1) * (n - 2) * (n - 3) * s0**2) - expected**2
    return _test(statistic, expected, variance, statistic - expected, p_permutation)


def geary(values: Numbers, matrix: Any, permutations: int, seed: int) -> Test:
    z = z_scores(values)
    m = _Moments(z, matrix)
    n, s0, s1, s2, areas = m.n, m.s0, m.s1, m.s2, len(z)
    scale = (n - 1) / (2 * s0 * areas)
    (statistic,), (p_permutation,) = _permute(
        z,
        m.both_ways,
        m.totals,
        lambda cross, _, squares: [scale * (squares - 2 * cross)],
        permutations,
        seed,
    )
    variance = math.nan
    if n > 3:
        # With islands, spdep's variance counts them in some terms and not in others; so does this.
        kurtosis = m.kurtosis * n / areas
        variance = (
            (n - 1) * s1 * (n * n - 3 * areas + 3 - (n - 1) * kurtosis)
            - (n - 1) * s2 * (n * n + 3 * areas - 6 - (n * n - areas + 2) * kurtosis) / 4
            + s0**2 * (n * n - 3 - (n - 1) ** 2 * kurtosis)
        ) / (areas * (n - 2) * (n - 3) * s0**2)
    test = _test(statistic, 1.0, variance, 1 - statistic, p_permutation)
    # Under shuffling, C averages this much less than the 1 that it is compared with.
    bias = 1 - (n - 1) / (areas - 1)
    if bias**2 > test.variance:
        crimedb.note("The islands would make the analytic test see clusters; use p_permutation.")
        return test._replace(z=math.nan, p_value=math.nan)
    if bias:
        crimedb.note("Islands tilt the analytic test toward clustering; prefer p_permutation.")
    return test


def bivariate(own: Numbers, others: Numbers, matrix: Any, permutations: int, seed: int) -> Test:
    y = z_scores(others)
    # The statistic is linear in y, so its variance under shuffling is exact.
    pull = matrix.T @ z_scores(own) / matrix.sum()
    no_links = sparse.csr_array(matrix.shape)
    (statistic,), (p_permutation,) = _permute(
        y, no_links, pull, lambda _, linear, __: [linear], permutations, seed
    )
    variance = float(np.var(pull)) * len(y) ** 2 / (len(y) - 1)
    return _test(statistic, 0.0, variance, statistic, p_permutation)


def join_counts(
    marks: Numbers, matrix: Any, permutations: int, seed: int
) -> tuple[Numbers, Numbers, Numbers]:
    """The counts of both, mixed and neither; their expectations; their p-values."""
    both_ways, joins = matrix + matrix.T, matrix.sum() / 2

    def counts(cross: Numbers, linear: Numbers, _: Numbers) -> list[Numbers]:
        return [cross / 2, linear / 2 - cross, joins - linear / 2 + cross / 2]

    observed, p_values = _permute(
        marks, both_ways, both_ways.sum(axis=1), counts, permutations, seed
    )
    yes, no = marks.sum(), len(marks) - marks.sum()
    pairs = np.array([yes * (yes - 1), 2 * yes * no, no * (no - 1)])
    return observed, joins * pairs / pairs.sum(), p_values


def _test(
    statistic: float, expected: float, variance: float, excess: float, p_permutation: float
) -> Test:
    if not variance > 1e-14:
        crimedb.note("These areas and links are too few or too uniform for an analytic test.")
        variance = math.nan
    z = excess / math.sqrt(variance)
    return Test(statistic, expected, variance, z, math.erfc(abs(z) / math.sqrt(2)), p_permutation)


def _permute(
    values: Numbers,
    both_ways: Any,
    totals: Numbers,
    statistics: Callable[[Numbers, Numbers, Numbers], list[Numbers]],
    permutations: int,
    seed: int,
) -> tuple[Numbers, Numbers]:
    """Observe and test statistics of three sums: v'Wv, totals'v and totals'v²."""
    pairs = sparse.triu(both_ways, format="coo")
    links = pairs.row.astype(np.uint32), pairs.col.astype(np.uint32), pairs.data
    observed = np.array(statistics(*_sums(values, *links, totals)))
    if not permutations:
        return observed, np.full(len(observed), np.nan)
    check_work(permutations, both_ways.nnz)
    tie = TIE * np.maximum(np.abs(observed), 1)
    size = min(MAX_BATCH, max(1, STEPS_PER_BATCH // (len(values) + pairs.nnz)))

    def count_tails(random: np.random.Generator, count: int) -> Any:
        sums = _shuffled_sums(values.copy(), *links, totals, count, random)
        drawn = np.column_stack(statistics(*sums.T))
        return (drawn >= observed - tie).sum(axis=0), (drawn <= observed + tie).sum(axis=0)

    tails = crimedb.stats.seeded_batches(count_tails, permutations, size, seed)
    at_least, at_most = np.sum(tails, axis=0)
    return observed, crimedb.stats.two_sided_p(at_least, at_most, permutations)


@crimedb.kernel
def _sums(values: Numbers, one: Any, other: Any, weight: Numbers, totals: Numbers) -> Any:
    cross = linear = squares = 0.0
    for link in range(len(weight)):
        cross += weight[link] * values[one[link]] * values[other[link]]
    for area in range(len(values)):
        linear += totals[area] * values[area]
        squares += totals[area] * values[area] * values[area]
    return cross, linear, squares


@crimedb.kernel
def _shuffled_sums(
    values: Numbers,
    one: Any,
    other: Any,
    weight: Numbers,
    totals: Numbers,
    count: int,
    random: np.random.Generator,
) -> Numbers:
    sums = np.empty((count, 3))
    for draw in range(count):
        for area in range(1, len(values)):
            swap = np.uint32(random.random() * (area + 1))
            values[area], values[swap] = values[swap], values[area]
        sums[draw, 0], sums[draw, 1], sums[draw, 2] = _sums(values, one, other, weight, totals)
    return sums
