"""Reduce incidents to two counts for each number of days: of delays, and of ages at `as_of`."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crimedb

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
    "impossible": "with an impossible delay",
    "later": "reported after as_of",
}
Counts = NDArray[np.int64]
Day = datetime.date | None


def tally_sql(
    name: str, source: crimedb.Relation, occurred: str, reported: str, since: Day, as_of: Day
) -> str:
    """Two narrow passes take less time than one that groups by both dates."""
    if since and as_of and since > as_of:
        raise crimedb.InputError(f"since ({since}) is after as_of ({as_of}); swap or correct them")
    last_day = crimedb.literal(as_of or LAST_DAY)
    group = "grp" if source.is_grouped else "NULL AS grp"
    return f"""
        WITH dates AS NOT MATERIALIZED (
            SELECT {source.group} AS grp, {_as_date(name, "occurred", occurred)} AS occurred,
                {_as_date(name, "reported", reported)} AS reported
            FROM {source}),
        occurrences AS MATERIALIZED (
            SELECT {group}, occurred, count(*) AS n, min(reported) AS first, max(reported) AS last
            FROM dates
            -- Comparing dates is quicker than subtracting them, and settles nearly every row.
            WHERE occurred <= reported AND reported <= {last_day}
                AND (occurred > '1960-01-01' AND reported < '2059-01-01'
                    OR reported - occurred < {IMPOSSIBLE_DELAY})
            GROUP BY ALL),
        bounds AS MATERIALIZED (
            SELECT coalesce({crimedb.literal(since)}, min(first)) AS since,
                {last_day if as_of else "max(last)"} AS as_of, max(occurred) AS last_crime
            FROM occurrences),
        delays AS (
            SELECT {group}, reported - occurred AS days, reported > {last_day} AS is_later,
                occurred >= (SELECT since FROM bounds) AS is_used, count(*) AS n
            FROM dates GROUP BY ALL),
        tally AS MATERIALIZED (
            SELECT grp, days,
                CASE WHEN days IS NULL THEN 'missing' WHEN days < 0 THEN 'negative'
                    WHEN days >= {IMPOSSIBLE_DELAY} THEN 'impossible'
                    WHEN is_later THEN '{"later" if as_of else "impossible"}' END AS lost,
                n, if(is_used, n, 0) AS n_delay, 0 AS n_age
            FROM delays
            UNION ALL
            SELECT grp, as_of - occurred, NULL, 0, 0, n
            FROM occurrences, bounds WHERE occurred >= since),
        -- The whole input's law at each number of days, for groups too recent to show its tail.
        whole AS (
            SELECT days, max(days) FILTER (events > 0) OVER () AS whole_longest,
                product(1 - events / at_risk) OVER longer AS whole_share,
                sum(events / at_risk / (at_risk - events)) OVER longer AS whole_variance
            FROM (
                SELECT days, sum(n_delay)::DOUBLE AS events, greatest(1,
                    sum(sum(n_delay - n_age)) OVER (ORDER BY days) + sum(n_age))::DOUBLE AS at_risk
                FROM tally WHERE lost IS NULL GROUP BY days)
            WINDOW longer AS (ORDER BY days DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))
        SELECT * FROM tally LEFT JOIN whole USING (days), bounds, (
            SELECT sum(n_delay * greatest(0, as_of - last_crime - days) / (as_of - since + 1))
                > {TOO_MANY_MISSED} AS is_cut
            FROM tally, bounds WHERE lost IS NULL)"""


def _as_date(name: str, argument: str, value: str) -> str:
    """DuckDB by itself would read the text 01/02/17 as a day in the year 1."""
    message = crimedb.literal(f"{name}: {argument} must be a date, not '")
    remedy = crimedb.literal("'; read the file with read_table, or convert it with strptime")
    text = f"trim(CAST({value} AS VARCHAR))"
    return f"""CASE
        WHEN regexp_matches(typeof({value}), '^(DATE|TIMESTAMP)') THEN CAST({value} AS DATE)
        WHEN coalesce({text}, '') = '' THEN NULL
        WHEN regexp_matches({text}, '^[0-9]{{4}}') AND TRY_CAST({text} AS DATE) IS NOT NULL
            THEN TRY_CAST({text} AS DATE)
        ELSE error({message} || {text} || {remedy}) END"""


@dataclass(frozen=True)
class Tally:
    """One group's counts. Arrays are indexed by days.

    Attributes:
        observed: The delays of all valid rows.
        delays, ages: The delays of the crimes from `since` on, and their ages at `as_of`.
        until: The last day whose crimes the whole input covers.
        whole_longest: The whole input's longest delay.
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
        size = oldest["days"] + 1 if ages.any() else 0
        return cls(
            observed=by_days("n"),
            delays=by_days("n_delay")[:size],
            ages=by_days("n_age")[:size],
            n_dropped=sum(losses.values()),
            since=oldest["since"],
            as_of=oldest["as_of"],
            until=oldest["last_crime" if oldest["is_cut"] else "as_of"],
            whole_longest=oldest["whole_longest"] or 0,
            whole_share=1.0 if oldest["whole_share"] is None else oldest["whole_share"],
            whole_variance=oldest["whole_variance"] or 0.0,
        )
