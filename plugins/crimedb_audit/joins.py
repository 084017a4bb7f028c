"""What a join would lose."""

from typing import Annotated, Any

import numpy as np

import crimedb

AnyValue = Annotated[crimedb.Column, crimedb.KeepMissing]


class Unmatched(crimedb.Summary):
    side: crimedb.Texts
    key: crimedb.Texts
    n_rows: crimedb.Integers
    row_share: crimedb.Numbers
    n_events: crimedb.Numbers
    event_share: crimedb.Numbers
    nearest: Annotated[Any, crimedb.SqlType("VARCHAR[]")]
    share_of_rows_lost: float
    share_of_events_lost: float


@crimedb.table_function
def audit_join(
    source: crimedb.Relation,
    key: AnyValue,
    *,
    events: AnyValue | None = None,
    other: crimedb.Relation,
    other_key: AnyValue,
) -> crimedb.Query[Unmatched]:
    """List the keys that a join would lose, with what they hold and their nearest spellings.

    There is a row for each key that only one `side` has, `source` or `other`, largest loss first.
    No rows means that all match. `row_share` and `event_share` are the key's shares of its own
    table. `share_of_rows_lost` and `share_of_events_lost` are those of `source` over all its
    unmatched keys. Keys match as ids do, and NULL matches nothing.

    Args:
        source: The table whose rows must not be lost.
        key: Its key. For several columns, write `(state, year)`, or a list if all are text.
        events: How many events each row of `source` stands for.
        other: The table that it is joined to.
        other_key: The key there.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
            thefts AS (FROM (VALUES ('Wake', 40), ('Mecklenberg', 50), ('DURHAM', 10)) t(county, n))
        FROM audit_join(thefts, county, counties, name, events := n)
    """
    return crimedb.Query(
        f"""
        WITH ours AS MATERIALIZED (
            SELECT grp, {_as_text(crimedb.Column("key"))} AS key, sum(n)::BIGINT AS n_source,
                sum(n_events) AS n_events, bool_or({_has_gap("key")}) AS has_gap
            FROM (
                SELECT {source.group} AS grp, {key} AS key, count(*) AS n,
                    sum(nullif(CAST({events} AS DOUBLE), 'NaN')) AS n_events
                FROM {source} GROUP BY ALL)
            GROUP BY ALL),
        theirs AS MATERIALIZED (
            SELECT {_as_text(other_key)} AS key, count(*) AS n_other,
                bool_or({_has_gap(other_key)}) AS has_gap
            FROM {other} GROUP BY ALL)
        SELECT grp, key, coalesce(max(n_source), 0) AS n_source, max(n_events) AS n_events,
            coalesce(max(n_other), 0) AS n_other
        FROM (
            FROM ours UNION ALL BY NAME FROM theirs, (SELECT DISTINCT grp FROM ours))
        GROUP BY grp, key, (key IS NULL OR has_gap) AND n_other IS NULL""",
        then=_unmatched,
    )


def _parts(key: str) -> str:
    """SQL for the values in a key of several columns, as JSON; for any other key, NULL."""
    return f"""CASE WHEN ends_with(typeof({key}), ']') THEN json_extract(to_json({key}), '$[*]')
        WHEN starts_with(typeof({key}), 'STRUCT') THEN json_extract(to_json({key}), '$.*') END"""


def _has_gap(key: str) -> str:
    """A join on several columns loses a row that lacks any of them."""
    return (
        f"coalesce('NULL' IN [coalesce(json_type(part), 'NULL') FOR part IN {_parts(key)}], false)"
    )


def _as_text(key: crimedb.Column) -> str:
    """As in a join, 7.0 is 7 and midnight is its day."""
    surplus = r"""'^(-?\d+)\.0+$|^("[-\d]+) 00:00:00(")$'"""
    part = rf"regexp_replace(part::VARCHAR, {surplus}, '\1\2\3')::JSON ->> '$'"
    whole = f"CAST({key.as_key} AS VARCHAR)"
    return f"""coalesce(CAST([({part}) FOR part IN {_parts(key)}] AS VARCHAR),
        if(starts_with(typeof({key}), 'TIMESTAMP'), regexp_replace({whole}, ' 00:00:00$', ''),
            {whole}))"""


def _unmatched(counts: Any) -> Unmatched:
    from crimedb_audit.spellings import nearest

    counts = counts.sort_by(
        [("n_events", "descending"), ("n_source", "descending"), ("key", "ascending")]
    )
    keys, ours, theirs, events = (
        counts[name].to_numpy() for name in ("key", "n_source", "n_other", "n_events")
    )
    if not theirs.any():
        raise crimedb.InputError("other has no rows; check the table and any filter on it")
    lost, unused = np.flatnonzero(theirs == 0), np.flatnonzero(ours == 0)
    if repeated := np.count_nonzero((ours > 0) & (theirs > 1)):
        crimedb.note(f"other repeats {repeated:,} of the matched keys, so a join multiplies rows.")
    rows = np.concatenate([lost, unused])
    sizes = np.concatenate([ours[lost], theirs[unused]])
    is_ours = ours[rows] > 0
    all_events = np.nansum(events) or np.nan
    return Unmatched(
        side=np.where(is_ours, "source", "other"),
        key=keys[rows],
        n_rows=sizes,
        row_share=sizes / np.where(is_ours, ours.sum(), theirs.sum()),
        n_events=events[rows],
        event_share=events[rows] / all_events,
        nearest=nearest(keys[lost], keys[theirs > 0]) + nearest(keys[unused], keys[lost]),
        share_of_rows_lost=ours[lost].sum() / ours.sum(),
        share_of_events_lost=np.nansum(events[lost]) / all_events,
    )
