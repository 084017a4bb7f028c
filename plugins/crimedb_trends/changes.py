"""The declaration of `period_change`."""

import datetime
from typing import Annotated, Any, Literal

import crimedb

Days = Annotated[int, crimedb.Range(at_least=1, at_most=366)]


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
    alpha: crimedb.Level = 0.05,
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
        since: The first day that the data covers. By default its first report, or else occurrence,
            but for strays.
        as_of: The last whole day that it covers. By default that of its last incident, but for
            strays and for a day that is clearly unfinished.
        alpha: The level of the labels and of the interval around `ratio`.

    Example:
        WITH incidents AS (FROM demo_data('simulated_city'))
        FROM period_change(incidents, occurred_at, area := area, offence := offence,
                           reported := reported_at)
    """
    if not days and not year_to_date:
        raise crimedb.InputError("days is empty and year_to_date is false; ask for a period")
    assert area is not None and offence is not None and reported is not None

    def label(column: crimedb.Column) -> str:
        return f"if({column.is_given}, {column.as_key}::VARCHAR, '')"

    day = _finite_date(occurred)
    known = f"if({reported.is_given}, {_finite_date(reported)}, {day})"
    sql = f"""
        SELECT counts.*, ends[1] AS first, ends[2] AS last_whole, ends[3] AS last
        FROM (
            SELECT {source.group} AS grp, {day} AS day, {known} AS known,
                {label(area)} AS area, {label(offence)} AS offence, count(*) AS size
            FROM {source} GROUP BY 1, 2, 3, 4, 5) counts,
            (SELECT {crimedb.Lookup.call("range")}::INTEGER[] AS ends FROM range(1))"""
    calendar = f"""
        SELECT day - DATE '1970-01-01' AS day, known - DATE '1970-01-01' AS known, size
        FROM (SELECT {day} AS day, {known} AS known, count(*) AS size FROM {source} GROUP BY 1, 2)
        WHERE day IS NOT NULL AND known IS NOT NULL"""

    def find_ends(rows: Any) -> Any:
        from crimedb_trends import comparison

        return comparison.find_ends(rows)

    def finish(rows: Any) -> Changes:
        from crimedb_trends.comparison import compare

        return Changes(**compare(rows, days, year_to_date, baseline, since, as_of, alpha))

    return crimedb.Query(sql, then=finish, lookup=crimedb.Lookup(calendar, find_ends))


def _finite_date(column: crimedb.Column) -> str:
    message = crimedb.literal(f"{column.name} holds an infinite date; make it NULL")
    return f"if(isinf({column.as_date}), {crimedb.refusal(message)}, {column.as_date})"
