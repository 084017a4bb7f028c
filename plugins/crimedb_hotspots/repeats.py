"""The declaration of `near_repeat`."""

from typing import Annotated

import numpy as np

import crimedb
from crimedb import Range
from crimedb_hotspots.arguments import Draws

MOST_BANDS = 50


class Knox(crimedb.Summary):
    distance_band: crimedb.Texts
    time_band: crimedb.Texts
    max_distance: crimedb.Numbers
    max_days: crimedb.Integers
    observed: crimedb.Integers
    expected: crimedb.Numbers
    knox_ratio: crimedb.Numbers
    p_value: crimedb.Numbers
    p_adjusted: crimedb.Numbers
    risk: crimedb.Texts
    n: int
    n_dropped: int


@crimedb.table_function
def near_repeat(
    source: crimedb.Table,
    geom: crimedb.Points,
    occurred: crimedb.Dates,
    distances: list[Annotated[float, Range(at_least=0)]] = [0, 100, 200, 300, 400],  # noqa: B006
    days: list[Annotated[int, Range(at_least=0, at_most=36_500)]] = [7, 14, 21, 28],  # noqa: B006
    permutations: Draws = 999,
    alpha: crimedb.Level = 0.05,
    seed: crimedb.Seed = 0,
) -> Knox:
    """Test whether incidents that are close in space are also close in time: the Knox table.

    A row counts the pairs in one band of distance and one of time. `expected` is their mean number
    when dates are shuffled among the incidents, and `knox_ratio` is `observed` over that. `risk` is
    `raised` or `lowered` where `p_adjusted`, the false discovery rate, is at most `alpha`.

    Args:
        source: One row for each incident, as a rule of one offence.
        geom: Where it happened.
        occurred: When. Only the date is used.
        distances: The upper ends of the bands in metres, each in its band. 0 is the same place.
        days: The upper ends of the bands of time. 0 is the same day.
        permutations: How often the dates are shuffled.
        alpha: The level at which a row is labelled.

    Example:
        WITH burglaries AS (FROM demo_data('simulated_city') WHERE offence = 'Burglary')
        FROM near_repeat(burglaries, geom, occurred_at)
    """
    from crimedb_hotspots import knox

    _check_ends("distances", distances)
    _check_ends("days", days)
    dates = (occurred - occurred.min()).astype(np.int32)
    # Strays don't lengthen the data: one at either end from ten incidents on, and 2% of many.
    strays = (len(dates) + 40) // 50
    if np.ptp(np.sort(dates)[strays : len(dates) - strays]) <= days[0]:
        raise crimedb.CannotAnalyzeError(
            f"the incidents lie within {days[0]} days, but for any strays, so no shuffle can "
            "change the table; take a longer time or shorter bands of days"
        )
    reaches = np.array([geom.space.straight(metres) for metres in distances])
    observed, expected, at_least, at_most = knox.test(
        geom.cartesian(), dates, reaches, np.array(days, dtype=np.int32), permutations, seed
    )
    is_tested = expected > 0
    p_value = np.where(
        is_tested, crimedb.stats.two_sided_p(at_least, at_most, permutations), np.nan
    )
    p_adjusted = crimedb.stats.fdr(p_value)
    crimedb.note("No pair lies in this band of distance, or none in this band of time.", ~is_tested)
    crimedb.note(
        "No shuffle was as extreme, yet so few can't make this significant; raise permutations.",
        (np.minimum(at_least, at_most) == 0) & (p_adjusted > alpha),
    )
    cases = [~is_tested, p_adjusted > alpha, at_least < at_most]
    risk = np.select(cases, ["not tested", "not significant", "raised"], "lowered")
    return Knox(
        distance_band=np.repeat(_names(distances, 0, "m", "same place"), len(days)),
        time_band=np.tile(_names(days, 1, "days", "same day"), len(distances)),
        max_distance=np.repeat(distances, len(days)),
        max_days=np.tile(days, len(distances)),
        observed=observed,
        expected=expected,
        knox_ratio=observed / np.where(is_tested, expected, np.nan),
        p_value=p_value,
        p_adjusted=p_adjusted,
        risk=risk.astype(object),
        n=len(source),
        n_dropped=source.n_dropped,
    )


def _check_ends(name: str, ends: list[float] | list[int]) -> None:
    if not 0 < len(ends) <= MOST_BANDS or (np.diff(ends) <= 0).any():
        raise crimedb.InputError(
            f"{name} must hold 1 to {MOST_BANDS} ends of bands in rising order, as in "
            f"{name} := [0, 10, 20]"
        )


def _names(ends: list[float] | list[int], step: int, unit: str, zero: str) -> list[str]:
    starts = [0, *(end + step for end in ends[:-1])]
    pairs = zip(starts, ends, strict=True)
    return [f"{start:g}-{end:g} {unit}" if end else zero for start, end in pairs]
