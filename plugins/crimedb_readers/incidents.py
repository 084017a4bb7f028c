"""Turn a police export into the common columns, with flags for what is wrong in each row."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import crimedb
from crimedb import IncidentLayout, identifier, literal
from crimedb_readers import (
    column_types,
    dates,
    header,
    incident_times,
    locations,
    matching,
    numbers,
)
from crimedb_readers.incident_times import TIME_OF
from crimedb_readers.sources import (
    Connection,
    Settings,
    Source,
    check_every_row,
    keep_sample,
    once,
    open_files,
    stacked,
)
from crimedb_readers.tables import in_first_crs

MOST_LISTED_IDS = 100_000
OLDEST = 120
AGE_GROUPS = {"<18": 17, "18-24": 24, "25-44": 44, "45-64": 64, "65+": OLDEST}
NOT_TEXT = {*TIME_OF, *TIME_OF.values(), *matching.PLACE, "victim_age"}

# A field's name stands for its text, and with `_read` for its value.
UNREADABLE = {
    "unreadable_date": {field: f"{field}_read" for field in TIME_OF},
    "unreadable_time": {field: f"{field}_read" for field in TIME_OF.values()},
    "unreadable_location": dict.fromkeys(("x", "y", "geom"), "point"),
    "impossible_age": {"victim_age": "age", "victim_age_group": "age_group"},
}
HAS_CLOCK = "({0}_read <> date_trunc('day', {0}_read) OR {1}_read IS NOT NULL)"
IS_BEFORE = f"""{{0}}_whole < occurred_at_whole
    AND ({HAS_CLOCK} OR {{0}}_whole < date_trunc('day', occurred_at_read))"""


def incidents(
    con: Connection,
    paths: Sequence[Path],
    settings: Settings,
    mapping: Mapping[str, Any] | None,
    choices: column_types.Choices,
) -> str:
    dates.check_formats(con, choices.date_formats)
    sources = open_files(con, paths, settings)
    layouts = [matching.layout_for(con, source, mapping, settings.crs) for source in sources]
    pairs = list(zip(sources, layouts, strict=True))
    repeated = _repeated_ids(con, pairs)
    parts = [_finished(_parsed(con, source, layout, choices), layout) for source, layout in pairs]
    return f"""(
        SELECT * EXCLUDE (is_repeated)
            REPLACE (if(is_repeated, list_prepend('repeated_id', flags), flags) AS flags)
        FROM (SELECT *, incident_id IN ({repeated}) AS is_repeated
            FROM {in_first_crs(con, parts)}))"""


def _repeated_ids(con: Connection, pairs: Sequence[tuple[Source, IncidentLayout]]) -> str:
    """A query for them. A pass of their own lets the rows stream, which a window would not."""

    def among(relations: Iterable[str]) -> str:
        ids = [
            f"(SELECT incident_id FROM {_as_text(rows, *pair)})"
            for rows, pair in zip(relations, pairs, strict=True)
        ]
        return f"""SELECT incident_id FROM {stacked(ids)}
            WHERE incident_id IS NOT NULL GROUP BY ALL HAVING count(*) > 1"""

    sources = [source for source, _ in pairs]
    if all(source.scan and "incident_id" in layout.columns for source, layout in pairs):
        # Text must be searched for bad lines now in any case, and one pass does both jobs.
        listed = f"""SELECT count(*), to_json(list(incident_id))
            FROM ({among(source.sql for source in sources)} LIMIT {MOST_LISTED_IDS + 1})"""
        [(count, ids)] = once(
            sources, repr([each for _, each in pairs]), lambda: con.execute(listed).fetchall()
        )
        if count <= MOST_LISTED_IDS:
            return f"""SELECT unnest(from_json({literal(ids or "[]")}, '["VARCHAR"]'))"""
    else:
        for source in sources:
            check_every_row(con, source)
    return among(source.every_row for source in sources)


def _as_text(rows: str, source: Source, layout: IncidentLayout) -> str:
    """Every field as text under its own name, and the other columns in `others`."""

    def text(name: str, field: str | None = None) -> str:
        value = identifier(name)
        if source.types[name].startswith(("DOUBLE", "FLOAT", "DECIMAL")):
            value = rf"regexp_replace(CAST({value} AS VARCHAR), '\.0+$', '')"
        if source.separator is None:
            value = f"nullif(trim(CAST({value} AS VARCHAR)), '')"
        if field in ("offence", "premises", "area"):
            value = column_types.with_plain_spaces(value)
        unknown = [*layout.unknown.get("*", ()), *layout.unknown.get(field or "", ())]
        unknown += [f"{each}.0" for each in unknown if each.isdigit()]
        unknown += ["NA", "N/A", "NULL", "#N/A", "(null)", "NaN"] * (field in NOT_TEXT)
        # Listing the spellings is far quicker than changing the case of every cell.
        spellings = {
            each for word in unknown for each in (word, word.lower(), word.upper(), word.title())
        }
        if spellings:
            value = f"if({value} IN ({', '.join(map(literal, sorted(spellings)))}), NULL, {value})"
        if digits := layout.digits.get(field or ""):
            is_padded = f"""strlen({value}) >= {digits} AND NOT suffix({value}, '.0')
                AND (strlen({value}) = {digits} OR NOT prefix({value}, '0'))"""
            value = rf"""CASE WHEN {is_padded} THEN {value}
                WHEN regexp_full_match({value}, '\d{{1,18}}(\.0)?')
                THEN printf('%0{int(digits)}d', CAST({value} AS BIGINT)) ELSE {value} END"""
        return value

    mapped = {field: text(str(name), field) for field, name in layout.columns.items()}
    fields = [f"{mapped.get(each, 'NULL::VARCHAR')} AS {each}" for each in IncidentLayout.FIELDS]
    rest = [name for name in source.types if name not in layout.columns.values()]
    names = header.distinct_names(["unread", *rest])[1:]
    others = [f"{identifier(new)} := {text(old)}" for old, new in zip(rest, names, strict=True)]
    packed = f"struct_pack({', '.join(['unread := NULL::VARCHAR', *others])})"
    return f"(SELECT {', '.join(fields)}, {packed} AS others FROM {rows})"


def _apart_from_total(source: Source, total_row: str | None) -> str:
    """The rows are checked as they pass, since a look beforehand would read the file once more."""
    if source.separator is None or total_row == "keep":
        return source.sql
    if total_row == "drop":
        return column_types.without_total(source.sql, source.types)
    refusal = crimedb.refusal(literal(column_types.TOTAL_ROW))
    return f"(FROM {source.sql} WHERE if({column_types.is_total(source.types)}, {refusal}, true))"


def _parsed(
    con: Connection,
    source: Source,
    layout: IncidentLayout,
    choices: column_types.Choices,
) -> str:
    """Add the value of each field that is not text."""
    rows = _as_text(_apart_from_total(source, choices.total_row), source, layout)
    headers = {field: str(layout.columns[field]) for field in TIME_OF if field in layout.columns}
    formats = choices.date_formats
    sample = keep_sample(con, f"(SELECT * EXCLUDE (others) FROM {rows})")
    values = {f"{field}_read": "NULL::TIMESTAMP" for field in TIME_OF}
    every_row = _as_text(source.every_row, source, layout)
    if headers:
        order = incident_times.find_order(con, every_row, headers, formats, layout.date_format)
        for field, name in headers.items():
            values[f"{field}_read"] = incident_times.date(con, sample, field, name, formats, order)
    for field in TIME_OF.values():
        values[f"{field}_read"] = "NULL::INTERVAL"
        if field in layout.columns:
            ask = partial(incident_times.are_hours, con, sample, every_row, field)
            is_hours = layout.name == matching.UNKNOWN and (
                once([source], ("hours", layout.columns[field]), ask) if source.scan else ask()
            )
            values[f"{field}_read"] = incident_times.time(field, is_hours)
    tidy = numbers.plain("victim_age")
    age = f"coalesce(TRY_CAST(victim_age AS DOUBLE), TRY_CAST({tidy} AS DOUBLE))"
    values["age"] = f"if({age} BETWEEN 0 AND {OLDEST}, floor({age}), NULL)::INTEGER"
    is_age = f"coalesce(TRY_CAST(victim_age_group AS DOUBLE) BETWEEN 0 AND {OLDEST}, true)"
    values["age_group"] = f"if({is_age}, victim_age_group, NULL)"
    located = locations.located(con, rows, sample, source, layout, choices.decimal_mark)
    no_day = incident_times.has_no_day(headers.get("occurred_at", ""), formats)
    return _adding({"has_no_day": no_day}, _adding(values, located))


def _finished(parsed: str, layout: IncidentLayout) -> str:
    wholes = {
        f"{field}_whole": f"coalesce(date_trunc('day', {field}_read) + {time}_read, {field}_read)"
        for field, time in TIME_OF.items()
    }
    if "occurred_until" not in layout.columns:
        # An end with no day of its own is the next time that the clock shows it.
        end = "date_trunc('day', occurred_at_read) + until_time_read"
        wholes["occurred_until_whole"] = (
            f"{end} + to_days(({end} < ({wholes['occurred_at_whole']}))::INTEGER)"
        )
    unread = {
        flag: {
            field: f"({field} IS NOT NULL AND {value} IS NULL)" for field, value in fields.items()
        }
        for flag, fields in UNREADABLE.items()
    }
    flags = {
        "no_date": "occurred_at IS NULL",
        "no_time": "occurred_at IS NOT NULL AND occurred_time IS NULL "
        "AND coalesce(occurred_at_read::TIME = '00:00', true)"
        if "occurred_time" in layout.columns
        else "false",
        "month_only": "has_no_day",
        "reported_before_occurred": IS_BEFORE.format("reported_at", "reported_time"),
        "ends_before_start": IS_BEFORE.format("occurred_until", "until_time"),
        "no_location": "point IS NULL OR (east = 0 AND north = 0)",
    } | {flag: " OR ".join(tests.values()) for flag, tests in unread.items()}
    tested = _adding(flags, _adding(wholes, parsed))
    raised = ", ".join(f"if({flag}, '{flag}', NULL)" for flag in flags)
    texts = ", ".join(
        f"if({test}, '{field}: ' || {field}, NULL)"
        for tests in unread.values()
        for field, test in tests.items()
    )
    groups = " ".join(f"WHEN age <= {last} THEN '{name}'" for name, last in AGE_GROUPS.items())
    return f"""(SELECT incident_id, offence, occurred_at_whole AS occurred_at,
        coalesce(occurred_until_whole,
            if(month_only, last_day(occurred_at_read) + TIME '23:59:59', NULL)) AS occurred_until,
        reported_at_whole AS reported_at, area, premises,
        ST_SetCRS(if(no_location, NULL, point), {literal(layout.crs)}) AS geom,
        age AS victim_age, upper(victim_sex) AS victim_sex, victim_ethnicity,
        if({" OR ".join(flags)}, [flag FOR flag IN [{raised}] IF flag IS NOT NULL], []) AS flags,
        struct_update(others,
            unread := if({" OR ".join(unread)}, concat_ws('; ', {texts}), NULL)) AS extra,
        coalesce(age_group, CASE {groups} END) AS victim_age_group
    FROM {tested})"""


def _adding(columns: Mapping[str, str], rows: str) -> str:
    added = ", ".join(f"({sql}) AS {name}" for name, sql in columns.items())
    return f"(SELECT *, {added} FROM {rows})"
