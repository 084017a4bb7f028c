"""Reduce incidents to two counts for each number of days: of delays, and of ages at `as_of`."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import crimedb
from crimedb_delays import cohorts
from crimedb_delays.extent import edge_sql

# A century between two dates is a slip in one of them.
IMPOSSIBLE_DELAY = 36_500
# Later dates, such as 9999-12-31, stand for "never".
LAST_DAY = datetime.date(9000, 1, 1)
MAX_DAYS = 200_000
# If this many reports were due for the days after the last crime, those days were cut off.
TOO_MANY_MISSED = 7
LOSSES = {
    "missing": "with a missing date",
    "negative": "reported before they occurred",
    "impossible": "with an impossible delay or a stray report date",
    "later": "reported after as_of",
}
# Stands for the delay of a report after as_of.
LATER = 2**40
# The whole input's law at each number of days, for groups too recent to show its tail.
WITH_WHOLE_LAW = """tally LEFT JOIN (
    SELECT days, product(1 - events / at_risk) OVER longer AS whole_share,
        sum(events / at_risk / (at_risk - events)) OVER longer AS whole_variance
    FROM (
        SELECT days, sum(n_delay)::DOUBLE AS events, greatest(1,
            sum(sum(n_delay - n_age)) OVER (ORDER BY days) + sum(n_age))::DOUBLE AS at_risk
        FROM tally WHERE lost IS NULL GROUP BY days)
    WINDOW longer AS (ORDER BY days DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
) USING (days)"""
Counts = NDArray[np.int64]
Day = datetime.date | None
Result = TypeVar("Result")


def tally_query(
    source: crimedb.Relation,
    occurred: crimedb.Column,
    reported: crimedb.Column,
    since: Day,
    as_of: Day,
    finish: Callable[["Tally"], Result],
) -> crimedb.Query[Result]:
    if since and as_of and since > as_of:
        raise crimedb.InputError(f"since ({since}) is after as_of ({as_of}); swap or correct them")
    dates = f"""SELECT {source.group} AS grp, {occurred.as_date} AS occurred,
        {reported.as_date} AS reported FROM {source}"""
    return crimedb.Query(
        _tally_sql(dates, source.is_grouped, since, as_of),
        then=lambda rows: finish(Tally.read(rows)),
        lookup=cohorts.lookup(dates) if source.is_grouped else None,
    )


def _tally_sql(dates: str, is_grouped: bool, since: Day, as_of: Day) -> str:
    """Three narrow passes take less time than one that groups by both dates."""
    group = "grp" if is_grouped else "NULL AS grp"
    # Comparing dates is quicker than subtracting them, and settles nearly every row.
    is_valid = f"""occurred <= reported AND (occurred > '1960-01-01' AND reported < '2059-01-01'
        OR reported <= {crimedb.literal(LAST_DAY)} AND reported - occurred < {IMPOSSIBLE_DELAY})"""
    first_day = crimedb.literal(since) if since else edge_sql("reports", is_last=False)
    last_day = crimedb.literal(as_of) if as_of else edge_sql("reports", is_last=True)
    flags = cohorts.flags_sql("tally") if is_grouped else ""
    return f"""
        WITH dates AS NOT MATERIALIZED ({dates}),
        reports AS MATERIALIZED (
            SELECT reported, count(*) AS n FROM dates
            WHERE {is_valid} AND reported <= {crimedb.literal(as_of or LAST_DAY)} GROUP BY ALL),
        bounds AS MATERIALIZED (SELECT {first_day} AS since, {last_day} AS as_of),
        occurrences AS MATERIALIZED (
            SELECT {group}, occurred, count(*) AS n FROM dates, bounds
            WHERE {is_valid} AND reported <= as_of GROUP BY ALL),
        delays AS (
            SELECT {group},
                if(reported > as_of AND reported >= occurred, {LATER}, reported - occurred) AS days,
                count(*) AS n, count(*) FILTER (occurred < since) AS n_earlier
            FROM dates, bounds GROUP BY ALL),
        tally AS MATERIALIZED (
            SELECT grp, days,
                CASE WHEN days IS NULL THEN 'missing' WHEN days < 0 THEN 'negative'
                    WHEN days = {LATER} AND {as_of is not None} THEN 'later'
                    WHEN days >= {IMPOSSIBLE_DELAY} THEN 'impossible' END AS lost,
                n, n - n_earlier AS n_delay, 0 AS n_age
            FROM delays
            UNION ALL
            SELECT grp, as_of - occurred, NULL, 0, 0, n
            FROM occurrences, bounds WHERE occurred >= since)
        SELECT *, {flags}
        FROM {WITH_WHOLE_LAW if is_grouped else "tally"}, bounds, (
            SELECT sum(n_delay * greatest(0, as_of - last_crime - days) / (as_of - since + 1))
                > {TOO_MANY_MISSED} AS is_cut, max(last_crime) AS last_crime,
                bool_or(days > 0 AND n > 0) AS whole_has_late,
                max(days) FILTER (n_delay > 0) AS whole_longest
            FROM tally, bounds, (SELECT max(occurred) AS last_crime FROM occurrences)
            WHERE lost IS NULL), (
            SELECT sum(n)::BIGINT AS n_strays FROM reports, bounds
            WHERE reported < since AND {since is None})"""


@dataclass(frozen=True)
class Tally:
    """One group's counts. Arrays are indexed by days.

    Attributes:
        observed: The delays of all valid rows.
        delays, ages: The delays of the crimes from `since` on, and their ages at `as_of`.
        is_cohort: Whether the group was made from the report date.
        is_by_crime_day: Whether there are several groups, and no two share a day of crime.
        until: The last day whose crimes the whole input covers.
        whole_has_late: Whether any report in the whole input came after the day of its crime.
        whole_longest: Its longest delay from `since` on.
        whole_share, whole_variance: Its share within this group's oldest age, and the variance of
            that share's logarithm.
    """

    observed: Counts
    delays: Counts
    ages: Counts
    n_dropped: int
    since: datetime.date
    as_of: datetime.date
    until: datetime.date
    is_cohort: bool
    is_by_crime_day: bool
    whole_has_late: bool
    whole_longest: int
    whole_share: float
    whole_variance: float

    @classmethod
    def read(cls, rows: Any) -> "Tally":
        lost, n = rows["lost"].to_numpy(), rows["n"].to_numpy()
        losses = {phrase: int(n[lost == key].sum()) for key, phrase in LOSSES.items()}
        left_out = ", ".join(f"{count:,} {phrase}" for phrase, count in losses.items() if count)
        valid = rows.filter(rows["lost"].is_null())
        if not len(valid):
            raise crimedb.CannotAnalyzeError(
                f"no row has a usable delay ({left_out}); check the dates, and that occurred "
                "comes before reported in the call"
            )
        if left_out:
            crimedb.note(f"Rows left out: {left_out}.")
        days, ages = valid["days"].to_numpy(), valid["n_age"].to_numpy()
        crimedb.check_limit(days.max(), MAX_DAYS, "days of history", "correct since or as_of")

        def by_days(name: str) -> Counts:
            return np.bincount(days, valid[name].to_numpy()).astype(np.int64)

        [oldest] = valid.slice(int(np.where(ages > 0, days, -1).argmax()), 1).to_pylist()
        if oldest["n_strays"]:
            crimedb.note(
                f"since is {oldest['since']}, as the input has only {oldest['n_strays']:,} stray "
                "reports before that day."
            )
        if beyond := n[(lost == "impossible") & (rows["days"].to_numpy() == LATER)].sum():
            crimedb.note(
                f"as_of is {oldest['as_of']}, as the input has only {beyond:,} stray reports after "
                "that day. If their dates are right, give as_of."
            )
        size = oldest["days"] + 1 if ages.any() else 0
        return cls(
            observed=by_days("n"),
            delays=by_days("n_delay")[:size],
            ages=by_days("n_age")[:size],
            n_dropped=sum(losses.values()),
            since=oldest["since"],
            as_of=oldest["as_of"],
            until=oldest["last_crime" if oldest["is_cut"] else "as_of"],
            **{flag: oldest.get(flag, False) for flag in cohorts.FLAGS},
            whole_has_late=oldest["whole_has_late"],
            whole_longest=oldest["whole_longest"] or 0,
            whole_share=1.0 if oldest.get("whole_share") is None else oldest["whole_share"],
            whole_variance=oldest.get("whole_variance") or 0.0,
        )
