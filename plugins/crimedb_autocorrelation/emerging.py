"""The declaration of `emerging_hotspots`."""

from typing import Annotated, Any

import numpy as np

import crimedb
from crimedb_autocorrelation import arguments
from crimedb_autocorrelation.area_functions import LocalPermutations

LEAST_PERIODS, MOST_PERIODS = 4, 1000
# Of a usual period: under the first share one is nearly empty, and under the second unfinished.
THIN, UNFINISHED = 0.1, 0.5
MOST_CELLS = 200_000_000


class Emerging(crimedb.Summary):
    id: Annotated[crimedb.Integers, crimedb.ValuesOf("id")]
    pattern: crimedb.Texts
    n_periods: crimedb.Integers
    n_hot: crimedb.Integers
    n_cold: crimedb.Integers
    gi_z: crimedb.Numbers
    trend: crimedb.Texts
    trend_z: crimedb.Numbers
    p_value: crimedb.Numbers
    p_adjusted: crimedb.Numbers
    n_dropped: int


@crimedb.table_function
def emerging_hotspots(
    source: crimedb.Table,
    id: crimedb.Keys,
    period: crimedb.Values,
    value: crimedb.Numbers,
    weights: crimedb.Weights,
    persistence: Annotated[float, crimedb.Range(above=0, at_most=1)] = 0.8,
    permutations: LocalPermutations = None,
    alpha: crimedb.Level = 0.05,
    seed: crimedb.Seed = 0,
) -> Emerging:
    """Say of each area whether it is a new, a persistent or a fading hot spot.

    Each period gets the Gi* test of `getis_ord`, with one false discovery rate over all areas and
    periods. `gi_z` is that of the last period. `trend` and the p-values are those of a Mann-Kendall
    test on an area's Gi*. `pattern` is `new`, `consecutive`, `intensifying`, `persistent`,
    `fading`, `former`, `sporadic`, `cold`, `not significant`, `no neighbors` or `no data`.

    Args:
        source: One row for each area and period, those with a count of 0 included.
        id: The area's id in `weights`.
        period: A date or a number that puts the periods in order.
        value: The count or rate to test.
        weights: Who neighbours whom.
        persistence: The share of the periods in which a persistent spot is hot.
        permutations: As for `local_moran`.
        alpha: The false discovery rate.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             recent AS (FROM demo_data('nc_murders') WHERE year > 1990)
        FROM emerging_hotspots(recent, fips, year, murders / population, w, permutations := 9999)
    """
    from crimedb_autocorrelation import histories, local_tests, statistics

    every = _panel(source, id, period)
    rows = _without_thin_ends(every, value)
    if rows.shape[1] < LEAST_PERIODS:
        raise crimedb.CannotAnalyzeError(
            f"a history needs {LEAST_PERIODS} periods and period has {rows.shape[1]}, but for any "
            "nearly empty ones at its ends; take shorter periods or a longer time"
        )

    gi_z, p_local, is_high = np.full((3, *rows.shape), np.nan)
    maps, is_testable = [], rows >= 0
    for time, is_present in enumerate(is_testable.T):
        values = value[rows[is_present, time]]
        among = weights.among(id.take(rows[is_present, time]))
        try:
            arguments.check_testable("value", values, among)
        except crimedb.CannotAnalyzeError:
            is_testable[:, time] = False
            continue
        gi_z[is_present, time] = statistics.gi_star(values, among.matrix, among.own)
        maps.append((values, among.matrix))
    if not maps:
        raise crimedb.CannotAnalyzeError(
            "no period has a value that varies over 3 or more areas with neighbors; check value "
            "and weights"
        )
    test = local_tests.test(maps, permutations, alpha, "fdr", seed)
    p_local.T[is_testable.T], is_high.T[is_testable.T] = test.p_adjusted, test.neighbors_are_high
    is_tested = ~np.isnan(p_local)
    if untested := int((~is_tested.any(axis=0)).sum()):
        crimedb.note(f"Periods with too few areas or one value everywhere: {untested:,}.")
    crimedb.note(
        "This area has no value in some periods. If it had no incident there, add rows with a 0.",
        (rows < 0).any(axis=1),
    )
    is_significant = (p_local <= alpha) & (is_high == (gi_z > 0))
    if permutations and 2 / (permutations + 1) > alpha / is_tested.sum():
        crimedb.note("So few permutations can miss a small or brief hot spot; leave them out.")
    is_hot, is_cold = is_significant & (gi_z > 0), is_significant & (gi_z < 0)
    trend_z, p_value = histories.mann_kendall(gi_z)
    # Choosing the hot areas ignores the order of the periods, so their trends can be a family.
    p_adjusted = np.empty(len(rows))
    for family in is_hot.any(axis=1), ~is_hot.any(axis=1):
        p_adjusted[family] = crimedb.stats.fdr(p_value[family])
    trend = np.where(p_adjusted <= alpha, np.sign(trend_z), 0).astype(int)
    pattern = histories.patterns(is_hot, is_cold, is_tested, trend, persistence)
    pattern[(rows[:, -1] < 0)] = "no data"
    return Emerging(
        id=every.max(axis=1),
        pattern=pattern,
        n_periods=is_tested.sum(axis=1),
        n_hot=is_hot.sum(axis=1),
        n_cold=is_cold.sum(axis=1),
        gi_z=gi_z[:, -1],
        trend=np.array(["not significant", "up", "down"], dtype=object)[trend],
        trend_z=trend_z,
        p_value=p_value,
        p_adjusted=p_adjusted,
        n_dropped=source.n_dropped + int((every >= 0).sum() - (rows >= 0).sum()),
    )


def _without_thin_ends(rows: crimedb.Integers, value: crimedb.Numbers) -> crimedb.Integers:
    """A stray date, or a period that has just begun, would otherwise stand for "now"."""
    sizes = np.where(rows >= 0, np.abs(value[rows]), 0)
    if not sizes.any():
        return rows
    # One incident can be a high rate, so the areas that have any are counted too.
    totals = np.stack([sizes.sum(axis=0), np.count_nonzero(sizes, axis=0)])
    usual = np.quantile(totals[:, totals[1] > 0], 0.75, axis=1, keepdims=True, method="lower")
    fullness = (totals / usual).min(axis=0)
    first, last = np.flatnonzero(fullness >= THIN)[[0, -1]]
    if (later := rows.shape[1] - 1 - last) or first:
        crimedb.note(
            "Nearly empty periods, as from stray dates, are left out: "
            f"{first:,} at the start and {later:,} at the end."
        )
    if fullness[last] < UNFINISHED:
        crimedb.note(
            "The last period holds under half of the usual. If it is not over, leave it out: hot "
            "spots are harder to find in it."
        )
    return rows[:, first : last + 1]


def _panel(source: crimedb.Table, id: Any, period: crimedb.Values) -> crimedb.Integers:
    """The row of each area and period, or -1."""
    _, areas = crimedb.encode(id)
    times, periods = np.unique(period.as_times(), return_inverse=True)
    crimedb.check_limit(len(times), MOST_PERIODS, "periods", "count by week or by month")
    shape = int(areas.max()) + 1, len(times)
    crimedb.check_limit(
        shape[0] * shape[1],
        MOST_CELLS,
        "areas times periods",
        "take larger areas or longer periods",
    )
    rows = np.full(shape, -1)
    rows[areas, periods] = np.arange(len(source))
    if (is_repeated := rows[areas, periods] != np.arange(len(source))).any():
        raise crimedb.InputError(
            f"id and period are repeated in {source.describe(is_repeated)}; keep one row for each "
            "area and period"
        )
    return rows
