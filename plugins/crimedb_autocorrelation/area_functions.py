"""The declarations that add columns to each area."""

from typing import Annotated, Literal

import numpy as np

import crimedb
from crimedb import Range
from crimedb_autocorrelation import arguments

LocalPermutations = Annotated[int, Range(at_least=1, at_most=arguments.MAX_PERMUTATIONS)] | None
Correction = Literal["fdr", "bonferroni", "none"]
Cluster = Annotated[crimedb.Texts, crimedb.IfLeftOut("no data")]

QUADRANTS = ["low-low", "low-high", "high-low", "high-high"]
# Standard deviations from the mean.
EXTREME = 4


class SpatialLag(crimedb.PerRow):
    spatial_lag: crimedb.Numbers


class LocalMoran(crimedb.PerRow):
    local_i: crimedb.Numbers
    spatial_lag: crimedb.Numbers
    quadrant: crimedb.Texts
    p_value: crimedb.Numbers
    p_adjusted: crimedb.Numbers
    cluster: Cluster


class GetisOrd(crimedb.PerRow):
    gi_z: crimedb.Numbers
    p_value: crimedb.Numbers
    p_adjusted: crimedb.Numbers
    cluster: Cluster


class SmoothedRates(crimedb.PerRow):
    raw_rate: crimedb.Numbers
    smoothed_rate: crimedb.Numbers


@crimedb.table_function
def spatial_lag(
    source: crimedb.Table,
    id: crimedb.Ids,
    value: crimedb.Numbers,
    weights: crimedb.Weights,
    standardize: bool = True,
) -> SpatialLag:
    """Add the weighted mean of the neighbours' values.

    It is NULL for an area with no neighbour that has a value.

    Args:
        source: One row for each area.
        id: The area's id in `weights`.
        value: The number to average.
        weights: Who neighbours whom.
        standardize: With false it is the weighted sum.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             panel AS (FROM demo_data('nc_murders'))
        FROM spatial_lag(panel, fips, murders / population, w, by := year)
    """
    return SpatialLag(spatial_lag=_lag(value, arguments.neighbor_matrix(weights, standardize)))


@crimedb.table_function
def local_moran(
    source: crimedb.Table,
    id: crimedb.Ids,
    value: crimedb.Numbers,
    weights: crimedb.Weights,
    permutations: LocalPermutations = None,
    alpha: crimedb.Level = 0.05,
    correction: Correction = "fdr",
    standardize: bool = True,
    seed: crimedb.Seed = 0,
) -> LocalMoran:
    """Find clusters and outliers with local Moran's I.

    With z the value less its mean, `local_i` is z times the spatial lag of z, over the mean of z²
    (Anselin 1995; spdep's scaling). `quadrant` says whether the area, then its neighbours, lie
    above the mean. `cluster` is that quadrant where `p_adjusted` is at most `alpha`, and otherwise
    `not significant`, `no neighbors` or `no data`.

    Args:
        source: One row for each area.
        id: The area's id in `weights`.
        value: The number to test.
        weights: Who neighbours whom.
        permutations: Conditional permutations. NULL draws 9,999, and more for any area whose label
            could depend on the smallest p-value that so few can give.
        alpha: The level at which an area is labelled.
        correction: How `p_adjusted` allows for testing every area; `'fdr'` is Benjamini-Hochberg.
        standardize: Whether each area's weights are scaled to add up to 1.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             recent AS (FROM demo_data('nc_murders') WHERE year = 1996)
        FROM local_moran(recent, fips, murders / population, w)
    """
    from crimedb_autocorrelation import local_tests, statistics

    arguments.check_testable("value", value, weights)
    weights = arguments.neighbor_matrix(weights, standardize)
    local_i, z, z_lag = statistics.local_moran(value, weights.matrix)
    # An area exactly at the mean has a statistic of 0 under every permutation.
    test = local_tests.test(
        [(value, weights.matrix)], permutations, alpha, correction, seed, z == 0
    )
    quadrant = 2 * (z > 0) + (z_lag > 0)
    return LocalMoran(
        local_i=local_i,
        spatial_lag=_lag(value, weights),
        quadrant=np.array([*QUADRANTS, None])[np.where(test.is_island, -1, quadrant)],
        p_value=test.p_value,
        p_adjusted=test.p_adjusted,
        cluster=test.clusters(QUADRANTS, quadrant, claims_high=z_lag > 0),
    )


@crimedb.table_function
def getis_ord(
    source: crimedb.Table,
    id: crimedb.Ids,
    value: crimedb.Numbers,
    weights: crimedb.Weights,
    permutations: LocalPermutations = None,
    alpha: crimedb.Level = 0.05,
    correction: Correction = "fdr",
    standardize: bool = True,
    seed: crimedb.Seed = 0,
) -> GetisOrd:
    """Find hot and cold spots with Getis-Ord Gi*.

    `gi_z` is the z-score of the weighted sum over an area and its neighbours (Ord and Getis 1995).
    The area weighs as much as its heaviest neighbour, unless `weights` links it to itself.
    `cluster` is `hot` or `cold` where `p_adjusted` is at most `alpha`, and otherwise
    `not significant`, `no neighbors` or `no data`. The p-value holds the area's own value fixed, so
    it is the neighbours that make a spot hot.

    Args:
        source: One row for each area.
        id: The area's id in `weights`.
        value: The number to test.
        weights: Who neighbours whom.
        permutations: As for `local_moran`.
        alpha: The level at which an area is labelled.
        correction: As for `local_moran`.
        standardize: Changes nothing here, since Gi* doesn't depend on the scale of a row.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             recent AS (FROM demo_data('nc_murders') WHERE year = 1996)
        FROM getis_ord(recent, fips, murders / population, w)
    """
    from crimedb_autocorrelation import local_tests, statistics

    arguments.check_testable("value", value, weights)
    gi_z = statistics.gi_star(value, weights.matrix, weights.own)
    test = local_tests.test([(value, weights.matrix)], permutations, alpha, correction, seed)
    crimedb.note("No neighbors have a value.", test.is_island)
    crimedb.note("Every area weighs the same here, so there is no contrast.", np.isnan(gi_z))
    crimedb.note(
        "This area's own value is extreme, but the test is of its neighbors, which are not.",
        (test.p_value > alpha) & (np.abs(value - value.mean()) > EXTREME * value.std()),
    )
    crimedb.note(
        "The test is of the neighbors: this area's own value is on the other side of the mean.",
        test.is_significant
        & (test.neighbors_are_high == (gi_z > 0))
        & (test.neighbors_are_high != (value > value.mean())),
    )
    return GetisOrd(
        gi_z=gi_z,
        p_value=test.p_value,
        p_adjusted=test.p_adjusted,
        cluster=test.clusters(["cold", "hot"], gi_z > 0, claims_high=gi_z > 0),
    )


@crimedb.table_function
def smooth_rates(
    source: crimedb.Table, events: crimedb.Amounts, population: crimedb.Amounts
) -> SmoothedRates:
    """Shrink the unsteady rates of small areas toward the overall rate.

    This is global empirical Bayes by moments (Marshall 1991). Both rates are per head.

    Args:
        source: One row for each area.
        events: The count of events.
        population: The number at risk.

    Example:
        WITH panel AS (FROM demo_data('nc_murders'))
        FROM smooth_rates(panel, murders, population, by := year)
    """
    from crimedb_autocorrelation import rates

    has_rate = arguments.are_populated(source, events, population)
    crimedb.note("There is no rate without population.", ~has_rate)
    raw, smoothed = np.full((2, len(source)), np.nan)
    raw[has_rate] = events[has_rate] / population[has_rate]
    smoothed[has_rate] = rates.smoothed(events[has_rate], population[has_rate])
    return SmoothedRates(raw_rate=raw, smoothed_rate=smoothed)


def _lag(value: crimedb.Numbers, weights: crimedb.Weights) -> crimedb.Numbers:
    is_island = weights.neighbor_counts == 0
    crimedb.note("No neighbors have a value.", is_island)
    return np.where(is_island, np.nan, weights.matrix @ value)
