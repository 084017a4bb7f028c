"""The declaration of `aoristic`."""

from typing import Annotated

import numpy as np

import crimedb

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
A_MONDAY = np.datetime64("2001-01-01")
HOUR = np.timedelta64(1, "h")
UNEVEN = 1.1


class Week(crimedb.Summary):
    weekday: crimedb.Texts
    weekday_number: crimedb.Integers
    hour: crimedb.Integers
    incidents: crimedb.Numbers
    share: crimedb.Numbers
    expected: crimedb.Numbers
    p_value: crimedb.Numbers
    p_adjusted: crimedb.Numbers
    level: crimedb.Texts
    n: int
    n_dropped: int


@crimedb.table_function
def aoristic(
    source: crimedb.Table,
    occurred: crimedb.Timestamps,
    until: Annotated[crimedb.Timestamps, crimedb.KeepMissing],
    weight: crimedb.Amounts | None = None,
    max_hours: Annotated[float, crimedb.Range(at_least=0)] | None = None,
    alpha: crimedb.Level = 0.05,
    spread_heaps: bool = True,
) -> Week:
    """Spread incidents over the 168 hours of the week, when only a window of time is known.

    Each incident is shared among the hours of its window, by the time that it spends in each
    (Ratcliffe 2000). `level` is `high` or `low` where an hour differs from `expected`, an even flow
    over the same dates, at a false discovery rate of `alpha`. Monday has the `weekday_number` 1.

    Args:
        source: One row for each incident.
        occurred: The earliest time at which it could have happened.
        until: The latest. Where it is NULL, `occurred` is taken as exact.
        weight: What each incident counts for.
        max_hours: Leaves out longer windows, which say little about the hour.
        alpha: The level at which an hour is labelled.
        spread_heaps: Where exact times heap at noon or midnight, as when those stand for "unknown",
            takes the excess as windows of the whole day.

    Example:
        WITH burglaries AS (FROM demo_data('simulated_city') WHERE offence = 'Burglary')
        FROM aoristic(burglaries, occurred_at, occurred_until)
    """
    from crimedb_trends import count_tests, windows

    until = np.where(np.isnat(until), occurred, until)
    starts, lengths = (occurred - A_MONDAY) / HOUR, (until - occurred) / HOUR
    if not (starts % 24).any() and not (lengths % 24).any():
        raise crimedb.CannotAnalyzeError(
            "every time is midnight, so occurred holds dates alone; add the time of day to it"
        )
    for time, rows in windows.unknown_times(starts, lengths).items() if spread_heaps else ():
        starts[rows], lengths[rows] = starts[rows] // 24 * 24, 24
        crimedb.note(
            f"Times heap at {time}, so {len(rows):,} of those are taken as unknown within their "
            "day. If they are true, give spread_heaps := false."
        )
    is_reversed, is_long = lengths < 0, lengths > (np.inf if max_hours is None else max_hours)
    for left_out, reason in (is_reversed, "end before they start"), (is_long, "pass max_hours"):
        if left_out.any():
            crimedb.note(f"Windows left out because they {reason}: {left_out.sum():,}.")
    kept = ~(is_reversed | is_long)
    weight = (np.ones(len(source)) if weight is None else weight)[kept]
    starts, lengths = starts[kept], lengths[kept]
    if not weight.any():
        raise crimedb.CannotAnalyzeError(
            "no incident is left to count; check until, max_hours and weight"
        )
    incidents, squares, cubes = windows.spread(starts, lengths, weight)
    even = windows.even_shares(starts)
    if even.max() > UNEVEN * even.min():
        crimedb.note("The dates hold some weekdays more often; compare incidents with expected.")
    expected = even * weight.sum()
    p_value = windows.p_against(even, incidents, squares, cubes)
    p_adjusted = crimedb.stats.fdr(p_value)
    day, hour = np.divmod(np.arange(windows.HOURS), 24)
    return Week(
        weekday=np.array(WEEKDAYS, dtype=object)[day],
        weekday_number=day + 1,
        hour=hour,
        incidents=incidents,
        share=incidents / weight.sum(),
        expected=expected,
        p_value=p_value,
        p_adjusted=p_adjusted,
        level=count_tests.verdicts(p_adjusted, alpha, incidents > expected, "high", "low"),
        n=len(weight),
        n_dropped=source.n_dropped + int((~kept).sum()),
    )
