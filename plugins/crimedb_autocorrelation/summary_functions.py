"""The declarations that test a whole map."""

from typing import TYPE_CHECKING

import numpy as np

import crimedb
from crimedb_autocorrelation import arguments
from crimedb_autocorrelation.arguments import Permutations

if TYPE_CHECKING:
    from crimedb_autocorrelation.global_tests import Test


class GlobalTest(crimedb.Summary):
    n: int
    n_dropped: int
    statistic: float
    expected: float
    variance: float
    z: float
    p_value: float
    p_permutation: float


class JoinCounts(crimedb.Summary):
    kind: crimedb.Texts
    n: int
    n_dropped: int
    joins: crimedb.Numbers
    expected: crimedb.Numbers
    p_permutation: crimedb.Numbers


@crimedb.table_function
def moran(
    source: crimedb.Table,
    id: crimedb.Ids,
    value: crimedb.Numbers,
    weights: crimedb.Weights,
    permutations: Permutations = 999,
    standardize: bool = True,
    seed: crimedb.Seed = 0,
) -> GlobalTest:
    """Test whether neighbours are alike, with Moran's I.

    With z the value less its mean, I = n / sum(w) * z'Wz / z'z. It lies above `expected` where
    neighbours are alike. `p_value` is analytic, under randomisation (Cliff and Ord 1981). As in
    spdep, islands are left out of `n` but count in the mean and the spread.

    Args:
        source: One row for each area.
        id: The area's id in `weights`.
        value: The number to test.
        weights: Who neighbours whom.
        permutations: The draws for `p_permutation`; 0 skips it.
        standardize: Whether each area's weights are scaled to add up to 1.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             panel AS (FROM demo_data('nc_murders'))
        FROM moran(panel, fips, murders / population, w, by := year)
    """
    from crimedb_autocorrelation import global_tests

    arguments.check_testable("value", value, weights)
    matrix = arguments.neighbor_matrix(weights, standardize).matrix
    return _row(global_tests.moran(value, matrix, permutations, seed), weights, source.n_dropped)


@crimedb.table_function
def geary(
    source: crimedb.Table,
    id: crimedb.Ids,
    value: crimedb.Numbers,
    weights: crimedb.Weights,
    permutations: Permutations = 999,
    standardize: bool = True,
    seed: crimedb.Seed = 0,
) -> GlobalTest:
    """Test whether neighbours are alike, with Geary's C.

    C = (n - 1) * sum(w * (x_i - x_j)²) / (2 * sum(w) * z'z) lies below 1 where neighbours are
    alike, and `z` is then positive, as in spdep. Islands pull C down by themselves. Where they
    shift it by more than one standard deviation, `z` and `p_value` are NULL; `p_permutation` is
    always sound.

    Args:
        source: One row for each area.
        id: The area's id in `weights`.
        value: The number to test.
        weights: Who neighbours whom.
        permutations: The draws for `p_permutation`; 0 skips it.
        standardize: Whether each area's weights are scaled to add up to 1.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             panel AS (FROM demo_data('nc_murders'))
        FROM geary(panel, fips, murders / population, w, by := year)
    """
    from crimedb_autocorrelation import global_tests

    arguments.check_testable("value", value, weights)
    matrix = arguments.neighbor_matrix(weights, standardize).matrix
    return _row(global_tests.geary(value, matrix, permutations, seed), weights, source.n_dropped)


@crimedb.table_function
def moran_rate(
    source: crimedb.Table,
    id: crimedb.Ids,
    events: crimedb.Amounts,
    population: crimedb.Amounts,
    weights: crimedb.Weights,
    permutations: Permutations = 999,
    standardize: bool = True,
    seed: crimedb.Seed = 0,
) -> GlobalTest:
    """Test a rate with Moran's I, allowing for small areas' rates being less steady.

    Each rate is first standardised by its empirical Bayes variance (Assunção and Reis 1999). Areas
    with no population and no events count in `n_dropped`.

    Args:
        source: One row for each area.
        id: The area's id in `weights`.
        events: The count of events.
        population: The number at risk.
        weights: Who neighbours whom.
        permutations: The draws for `p_permutation`; 0 skips it.
        standardize: Whether each area's weights are scaled to add up to 1.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             panel AS (FROM demo_data('nc_murders'))
        FROM moran_rate(panel, fips, murders, population, w, by := year)
    """
    from crimedb_autocorrelation import global_tests, rates

    rows = np.flatnonzero(arguments.are_populated(source, events, population))
    weights = weights.subset(rows)
    arguments.check_testable("events / population", events[rows] / population[rows], weights)
    matrix = arguments.neighbor_matrix(weights, standardize).matrix
    scores = rates.standardized(events[rows], population[rows])
    n_dropped = source.n_dropped + len(source) - len(rows)
    return _row(global_tests.moran(scores, matrix, permutations, seed), weights, n_dropped)


@crimedb.table_function
def moran_bivariate(
    source: crimedb.Table,
    id: crimedb.Ids,
    value: crimedb.Numbers,
    neighbor_value: crimedb.Numbers,
    weights: crimedb.Weights,
    permutations: Permutations = 999,
    standardize: bool = True,
    seed: crimedb.Seed = 0,
) -> GlobalTest:
    """Test whether one number in an area goes with another in its neighbours.

    With both standardised, the statistic is x'Wy / sum(w) (Wartenberg 1985). Both p-values shuffle
    `neighbor_value` over the map, so two numbers that are each clustered can seem related.

    Args:
        source: One row for each area.
        id: The area's id in `weights`.
        value: The number in the area itself.
        neighbor_value: The number in its neighbours.
        weights: Who neighbours whom.
        permutations: The draws for `p_permutation`; 0 skips it.
        standardize: Whether each area's weights are scaled to add up to 1.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             recent AS (FROM demo_data('nc_murders') WHERE year = 1996)
        FROM moran_bivariate(recent, fips, murders / population, income, w)
    """
    from crimedb_autocorrelation import global_tests

    arguments.check_testable("value", value, weights)
    arguments.check_testable("neighbor_value", neighbor_value, weights)
    matrix = arguments.neighbor_matrix(weights, standardize).matrix
    test = global_tests.bivariate(value, neighbor_value, matrix, permutations, seed)
    return _row(test, weights, source.n_dropped)


@crimedb.table_function
def join_counts(
    source: crimedb.Table,
    id: crimedb.Ids,
    value: crimedb.Booleans,
    weights: crimedb.Weights,
    permutations: Permutations = 999,
    seed: crimedb.Seed = 0,
) -> JoinCounts:
    """Test whether a yes-or-no value clusters, by counting pairs of neighbours.

    There is one row for each `kind` of pair: `both`, `mixed` and `neither`. Every link counts as
    half a join whatever its weight, so two mutual neighbours make one.

    Args:
        source: One row for each area.
        id: The area's id in `weights`.
        value: True or false, or 1 or 0.
        weights: Who neighbours whom.
        permutations: The draws for `p_permutation`; 0 skips it.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             recent AS (FROM demo_data('nc_murders') WHERE year = 1996)
        FROM join_counts(recent, fips, murders = 0, w)
    """
    from crimedb_autocorrelation import global_tests

    marks = value.astype(np.float64)
    arguments.check_testable("value", marks, weights)
    matrix = arguments.neighbor_matrix(weights, standardize=False).matrix.sign()
    joins, expected, p_permutation = global_tests.join_counts(marks, matrix, permutations, seed)
    return JoinCounts(
        kind=np.array(["both", "mixed", "neither"], dtype=object),
        n=_linked_areas(weights),
        n_dropped=source.n_dropped,
        joins=joins,
        expected=expected,
        p_permutation=p_permutation,
    )


def _linked_areas(weights: crimedb.Weights) -> int:
    islands = int((weights.neighbor_counts == 0).sum())
    if islands:
        crimedb.note(f"Areas with no neighbors are left out of n: {islands:,}.")
    return len(weights.ids) - islands


def _row(test: "Test", weights: crimedb.Weights, n_dropped: int) -> GlobalTest:
    return GlobalTest(n=_linked_areas(weights), n_dropped=n_dropped, **test._asdict())
