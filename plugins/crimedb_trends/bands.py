"""The declaration of `control_bands`."""

from typing import Annotated

import numpy as np

import crimedb

LEAST_HISTORY = 6
MOST_HISTORY = 1000


class Bands(crimedb.PerRow):
    expected: crimedb.Numbers
    band_low: crimedb.Numbers
    band_high: crimedb.Numbers
    p_value: crimedb.Numbers
    signal: Annotated[crimedb.Texts, crimedb.IfLeftOut("no data")]


@crimedb.table_function
def control_bands(
    source: crimedb.Table,
    period: crimedb.Values,
    count: Annotated[crimedb.Integers, crimedb.Range(at_least=0)],
    history: Annotated[int, crimedb.Range(at_least=LEAST_HISTORY, at_most=MOST_HISTORY)] = 26,
    alpha: crimedb.Level = 0.01,
) -> Bands:
    """Add the range in which each count of a series should lie, given the counts before it.

    `expected` is the mean of the earlier periods, and the band allows for their dispersion.
    `signal` is `above` or `below` outside the band. The first six periods are `not tested`.

    Args:
        source: One row for each period, those with a count of 0 included.
        period: A date or a number that puts the periods in order.
        count: The number of incidents.
        history: How many earlier periods set the band.
        alpha: The share of ordinary periods that may fall outside it.

    Example:
        WITH panel AS (FROM demo_data('nc_murders') WHERE fips < 37010)
        FROM control_bands(panel, year, murders, by := fips)
    """
    from crimedb_trends import count_tests, coverage

    order = np.argsort(times := period.as_times())
    steps = np.diff(times[order])
    if (steps == 0).any():
        raise crimedb.InputError(
            f"period is repeated in {source.describe(order[1:][steps == 0])}; keep one row for "
            "each period, or for several series add by := area"
        )
    if len(order) > LEAST_HISTORY:
        is_stray = coverage.stray_periods(times[order], count[order])
        crimedb.note(
            "This period lies far from the rest and is nearly empty, so it is left out as a stray.",
            np.isin(np.arange(len(count)), order[is_stray]),
        )
        order = order[~is_stray]
    if len(order) > LEAST_HISTORY + 1 and coverage.starts_midway(count[order[: history + 1]]):
        crimedb.note(
            "This first period is so low that it seems covered only in part, so it sets no band.",
            np.arange(len(count)) == order[0],
        )
        order = order[1:]
    if len(order) <= LEAST_HISTORY:
        raise crimedb.CannotAnalyzeError(
            f"a band needs {LEAST_HISTORY} earlier periods and source has {len(order)} in all; "
            "give a longer series"
        )
    steps = np.diff(times[order])
    if steps.max() > 1.5 * steps.min():
        crimedb.note("Some periods have no row. If they had no incident, add them with a 0.")
    tested, series = order[LEAST_HISTORY:], count[order].astype(float)
    ends = np.arange(LEAST_HISTORY, len(series))
    lengths = np.minimum(ends, history)
    sums, squares = (
        running[ends - 1] - np.append(0, running)[ends - lengths]
        for running in (series.cumsum(), (series**2).cumsum())
    )
    variance = (squares - sums**2 / lengths) / (lengths - 1)
    dispersion = np.maximum(variance * lengths / np.maximum(sums, 1), 1)
    baseline = count_tests.Baseline(sums, 1 / lengths, dispersion, lengths - 1)

    expected, low, high, p_value = np.full((4, len(count)), np.nan)
    expected[tested], p_value[tested] = sums / lengths, baseline.p_value(count[tested])
    low[tested], high[tested] = baseline.count_interval(alpha)
    signal = count_tests.verdicts(p_value, alpha, count > expected, "above", "below")
    crimedb.note(
        "If this last period is not over, or reports are still to come, its fall may be no fall.",
        (signal == "below") & (np.arange(len(count)) == order[-1]),
    )
    return Bands(
        expected=expected,
        band_low=low,
        band_high=high,
        p_value=p_value,
        signal=signal,
    )
