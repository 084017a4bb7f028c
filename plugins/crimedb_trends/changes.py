"""The declaration of `period_change`."""

import datetime
from typing import Annotated, Any, Literal

import numpy as np

import crimedb
from crimedb import literal
from crimedb_trends.arguments import Alpha

Days = Annotated[int, crimedb.Range(at_least=1, at_most=366)]
# An empty period beside one with this many incidents is more likely a hole in the data.
SUSPECT_GAP = 30


class Changes(crimedb.Summary):
    area: crimedb.Texts
    offence: crimedb.Texts
    period: crimedb.Texts
    period_start: crimedb.Dates
    period_end: crimedb.Dates
    previous_start: crimedb.Dates
    previous_end: crimedb.Dates
    current: crimedb.Integers
    previous: crimedb.Integers
    change: crimedb.Integers
    ratio: crimedb.Numbers
    ci_low: crimedb.Numbers
    ci_high: crimedb.Numbers
    dispersion: crimedb.Numbers
    p_value: crimedb.Numbers
    p_adjusted: crimedb.Numbers
    direction: crimedb.Texts
    n_dropped: int


@crimedb.table_function(groups_share=True)
def period_change(
    source: crimedb.Relation,
    occurred: crimedb.Column,
    area: crimedb.Column | None = None,
    offence: crimedb.Column | None = None,
    reported: crimedb.Column | None = None,
    days: list[Days] = [7, 28],  # noqa: B006 (the core passes a new list)
    year_to_date: bool = True,
    baseline: Literal["previous", "last year"] = "previous",
    since: datetime.date | None = None,
    as_of: datetime.date | None = None,
    alpha: Alpha = 0.05,
) -> crimedb.Query[Changes]:
    """Test whether the last 7 days, the last 28 and the year to date are really up or down.

    The test allows for the `dispersion` of each series in its own past. `direction` is `up` or
    `down` where `p_adjusted`, the false discovery rate over all the rows, is at most `alpha`. Give
    areas and offences as `area` and `offence`: the groups of `by` are each adjusted alone.

    Args:
        source: One row for each incident.
        occurred: Its date.
        area: Gives rows for each area.
        offence: Gives rows for each offence.
        reported: The date of its report. The earlier period then counts only what had been reported
            at the same stage, so that reports still to come don't look like a fall.
        days: The lengths of the periods that end on `as_of`.
        year_to_date: Whether to compare the year so far with the same dates a year before.
        baseline: Compares those days with the days just before, or with those 52 weeks before.
        since: The first day that the data covers. By default its first report, or else occurrence.
        as_of: The last whole day that it covers. By default that of its last incident.
        alpha: The level of the labels and of the interval around `ratio`.

    Example:
        WITH incidents AS (FROM demo_data('simulated_city'))
        FROM period_change(incidents, occurred_at, area := area, offence := offence,
                           reported := reported_at)
    """
    if not days and not year_to_date:
        raise crimedb.InputError("days is empty and year_to_date is false; ask for a period")
    assert area is not None and offence is not None and reported is not None

    def unless_absent(column: str, sql: str, otherwise: str) -> str:
        return f"""if(typeof({column}) = '"NULL"', {otherwise}, {sql})"""

    def bound(given: datetime.date | None, otherwise: str) -> str:
        return f"{literal(str(given))}::DATE" if given else f"{otherwise} OVER ()"

    day = _date("occurred", occurred)
    sql = f"""
        SELECT *, {bound(since, "min(known)")} AS since, {bound(as_of, "max(day)")} AS as_of
        FROM (
            SELECT {source.group} AS grp, {day} AS day,
                {unless_absent(reported, _date("reported", reported), day)} AS known,
                {unless_absent(area, f"{area.as_key}::VARCHAR", "''")} AS area,
                {unless_absent(offence, f"{offence.as_key}::VARCHAR", "''")} AS offence,
                count(*) AS size
            FROM {source} GROUP BY 1, 2, 3, 4, 5)"""
    return crimedb.Query(
        sql, then=lambda rows: _compare(rows, days, year_to_date, baseline, since is None, alpha)
    )


def _date(name: str, column: str) -> str:
    opening = literal(f"period_change: {name} holds '")
    closing = literal("', which is not a date; correct it or make it NULL")
    return f"""CASE WHEN isfinite(TRY_CAST({column} AS DATE)) THEN TRY_CAST({column} AS DATE)
        WHEN {column} IS NOT NULL THEN error({opening} || {column}::VARCHAR || {closing}) END"""


def _compare(
    rows: Any, days: list[int], year_to_date: bool, baseline: str, doubts_start: bool, alpha: float
) -> Changes:
    from crimedb_trends import count_tests, periods

    whole = rows.drop_null()
    if not len(whole):
        raise crimedb.CannotAnalyzeError(
            "every row lacks occurred, reported, area or offence; leave out the one that is empty"
        )
    since, as_of = whole["since"][0].as_py(), whole["as_of"][0].as_py()
    if since > as_of:
        raise crimedb.InputError(f"as_of ({as_of}) is before the data begins ({since}); move it")
    codes, names = _series(whole)
    age, known_age = (
        (np.datetime64(as_of) - whole[name].to_numpy()).astype(int) for name in ("day", "known")
    )
    counts = periods.Counts(
        codes, age, known_age, whole["size"].to_numpy(), (as_of - since).days + 1
    )
    dates_seen = np.unique(whole["day"].to_numpy())
    if len(dates_seen) > 1 and (dates_seen == dates_seen.astype("datetime64[M]")).all():
        raise crimedb.CannotAnalyzeError(
            "every date is the 1st, so occurred holds months and days can't be compared; count by "
            "month and use control_bands"
        )
    chosen = [periods.last_days(length, baseline == "last year") for length in dict.fromkeys(days)]
    chosen += [periods.year_to_date(as_of)] * year_to_date
    parts = [periods.compare(counts, period, doubts_start, alpha) for period in chosen]
    columns = {name: np.column_stack([part[name] for part in parts]).ravel() for name in parts[0]}

    def for_each_series(values: list[Any]) -> Any:
        return np.tile(values, counts.series)

    def dates(ages: list[int]) -> Any:
        return np.datetime64(as_of) - for_each_series(ages)

    crimedb.note(
        "The earlier period starts before the data does, or only stray incidents are that old; if "
        "the data covers it, say so with since.",
        np.isnan(columns["previous"]),
    )
    crimedb.note(
        "The past is short, so the dispersion comes from shorter periods and may be too low.",
        columns.pop("is_short"),
    )
    totals = np.array([[part["current"].sum(), part["previous"].sum()] for part in parts])
    crimedb.note(
        "One of the two periods has no incident at all; check that the data covers it.",
        for_each_series(list((totals.min(axis=1) == 0) & (totals.max(axis=1) >= SUSPECT_GAP))),
    )
    p_adjusted = count_tests.adjusted(columns["p_value"])
    is_up = columns.pop("is_up")
    return Changes(
        **{name: np.repeat(values, len(chosen)) for name, values in names.items()},
        **columns,
        period=for_each_series([period.name for period in chosen]),
        period_start=dates([period.length - 1 for period in chosen]),
        period_end=dates([0] * len(chosen)),
        previous_start=dates([period.reach - 1 for period in chosen]),
        previous_end=dates([period.shift for period in chosen]),
        change=columns["current"] - columns["previous"],
        p_adjusted=p_adjusted,
        direction=count_tests.verdicts(p_adjusted, alpha, is_up, "up", "down"),
        n_dropped=int(rows["size"].to_numpy().sum() - counts.sizes.sum()),
    )


def _series(rows: Any) -> tuple[crimedb.Integers, dict[str, Any]]:
    """Number the pairs of area and offence in their order, and name each."""
    import pyarrow.compute as pc

    labels = {name: pc.unique(rows[name]).sort() for name in ("area", "offence")}
    area, offence = (pc.index_in(rows[name], each).to_numpy() for name, each in labels.items())
    width = len(labels["offence"])
    pairs, codes = np.unique(area.astype(np.int64) * width + offence, return_inverse=True)
    return codes, {
        name: np.array([label or None for label in each.to_pylist()], dtype=object)[positions]
        for (name, each), positions in zip(labels.items(), np.divmod(pairs, width), strict=True)
    }
