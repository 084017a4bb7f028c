"""Decide which column of a file holds each field of an incident."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import crimedb
from crimedb import IncidentLayout
from crimedb_readers import maps
from crimedb_readers.incident_times import TIME_OF
from crimedb_readers.sources import Connection, Source

UNKNOWN = "the mapping alone"
PLACE = {"x", "y", "geom"}
EXAMPLE = "{incident_id: 'case_no', offence: 'type', occurred_at: 'date', x: 'lon', y: 'lat'}"


def layout_for(
    con: Connection, source: Source, mapping: Mapping[str, Any] | None, crs: str | None
) -> IncidentLayout:
    """The file's layout with the user's mapping laid over it, and one real column a field."""
    known = [_located(each, source) for each in crimedb.contributions("crimedb_incident_layouts")]
    fitting = [each for each in known if set(each.recognized_by) <= set(each.columns)]
    if not (fitting or mapping):
        raise crimedb.InputError(
            f"{source.name!r} is in no known layout ({'; '.join(each.name for each in known)}); "
            f"give a mapping such as {EXAMPLE}, from its columns {list(source.types)}"
        )
    # Of two that fit equally well, a plugin passed to connect wins.
    blank = IncidentLayout(UNKNOWN, {})
    layout = max(reversed(fitting), key=lambda each: len(each.columns), default=blank)
    given = _given(source, mapping or {})
    stale = {field for field in given if given[field] != layout.columns.get(field)}
    stale |= PLACE if stale & PLACE else set()
    columns = {field: name for field, name in layout.columns.items() if field not in stale}
    columns |= {field: name for field, name in given.items() if name}
    if "x" in columns and "y" in columns:
        columns.pop("geom", None)
    elif not PLACE & (columns.keys() | given.keys()):
        columns |= dict(zip(["geom"], maps.geometry_columns(source.types), strict=False))
    _refuse_halves(source, columns)
    own_crs = layout.crs if fitting and not stale & PLACE else None
    if columns.get("geom") in maps.geometry_columns(source.types):
        own_crs = maps.crs_of(con, source.sql, str(columns["geom"]))
    return replace(
        layout,
        # What a layout says of its own clock doesn't hold for another column.
        name=UNKNOWN if stale & set(TIME_OF.values()) else layout.name,
        columns=columns,
        crs=crimedb.choose_crs(repr(source.name), own_crs, crs) or maps.LON_LAT,
        unknown={field: each for field, each in layout.unknown.items() if field not in stale},
        digits={field: each for field, each in layout.digits.items() if field not in stale},
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _find(source: Source, names: str | Sequence[str]) -> str | None:
    for name in [names] if isinstance(names, str) else names:
        alike = [each for each in source.types if _plain(each) == _plain(name)]
        if alike:
            return name if name in alike else alike[0]
    return None


def _located(layout: IncidentLayout, source: Source) -> IncidentLayout:
    found = {field: _find(source, names) for field, names in layout.columns.items()}
    return replace(layout, columns={field: name for field, name in found.items() if name})


def _given(source: Source, mapping: Mapping[str, Any]) -> dict[str, str | None]:
    given = {}
    for field, name in mapping.items():
        if field.lower() not in IncidentLayout.FIELDS:
            raise crimedb.InputError(
                f"mapping has the field {field!r}; choose from {', '.join(IncidentLayout.FIELDS)}"
            )
        found = given[field.lower()] = None if name is None else _find(source, str(name))
        if name is not None and found is None:
            raise crimedb.InputError(
                f"mapping gives {name!r} for {field}, which {source.name!r} lacks; choose from "
                f"{list(source.types)}"
            )
    return given


def _refuse_halves(source: Source, columns: Mapping[str, object]) -> None:
    pairs = [
        ("x", "y"),
        ("y", "x"),
        ("occurred_time", "occurred_at"),
        ("reported_time", "reported_at"),
    ]
    if "occurred_until" not in columns:
        pairs.append(("until_time", "occurred_at"))
    for field, partner in pairs:
        if field in columns and partner not in columns:
            raise crimedb.InputError(
                f"{source.name!r} has a column for {field} but none for {partner}; map both"
            )
    if _plain(str(columns.get("x"))) in ("lat", "latitude"):
        raise crimedb.InputError(
            "mapping gives the latitude for x, which is longitude; swap x and y"
        )
