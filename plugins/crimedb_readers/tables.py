"""Put several files together as one table, or as one set of areas."""

from collections.abc import Sequence
from pathlib import Path

import crimedb
from crimedb import identifier, literal
from crimedb_readers import dates, geojson, maps, polygons
from crimedb_readers.column_types import Choices, typed
from crimedb_readers.sources import Connection, Settings, column_types, open_files, stacked

FEATURE = "_crimedb_feature"


def table(con: Connection, paths: Sequence[Path], settings: Settings, choices: Choices) -> str:
    dates.check_formats(con, choices.date_formats)
    sources = open_files(con, paths, settings)
    for path in filter(maps.is_geojson, paths):
        geojson.refuse_damaged_geometry(con, path)
    parts = [source.sql for source in sources if not source.separator]
    if texts := [source for source in sources if source.separator]:
        parts.append(typed(con, texts, choices))
    return in_first_crs(con, parts)


def areas(con: Connection, paths: Sequence[Path], settings: Settings) -> str:
    parts = []
    for path in paths:
        rows = table(con, [path], settings, Choices())
        types = column_types(con, rows)
        name = next(iter(maps.geometry_columns(types)), None) or _wkt_column(con, rows, types)
        shape = "NULL::GEOMETRY" if name is None else identifier(name)
        feature = _feature_named(path, [each for each in types if each != name])
        if name and types[name] == "VARCHAR":
            crs = crimedb.choose_crs(repr(path.name), None, settings.crs)
            unreadable = polygons.refusal(feature, f"text in {name} that is not WKT")
            parsed = f"""coalesce(try(ST_GeomFromText({shape})),
                if({shape} IS NULL, NULL, {unreadable}))"""
            shape = f"ST_SetCRS({parsed}, {literal(crs or '')})"
        if not con.execute(
            f"SELECT 1 FROM {rows} WHERE ST_Dimension({shape}) = 2 LIMIT 1"
        ).fetchall():
            raise crimedb.InputError(f"{path.name!r} holds no polygons; read it with read_table")
        attributes = [
            f"{identifier(each)} AS {identifier(each + '_2' * (each.lower() == 'geom'))}"
            for each in types
            if each != name
        ]
        selected = [*attributes, f"ST_Force2D({shape}) AS geom", f"{feature} AS {FEATURE}"]
        parts.append(f"""(
            SELECT * EXCLUDE ({FEATURE}) REPLACE ({polygons.valid("geom", FEATURE)} AS geom)
            FROM (SELECT {", ".join(selected)} FROM {rows}))""")
    return in_first_crs(con, parts)


def _feature_named(path: Path, attributes: Sequence[str]) -> str:
    """SQL that names a row by its first attribute, which as a rule is its id."""
    words = literal(f"a feature of {path.name!r}")
    if not attributes:
        return words
    value = f"coalesce({identifier(attributes[0])}::VARCHAR, 'NULL')"
    return f"({words} || {literal(f', whose {attributes[0]} is ')} || {value} || ',')"


def in_first_crs(con: Connection, parts: Sequence[str]) -> str:
    """Stack relations, each geometry column in the CRS that it has where it first appears."""
    if len(parts) == 1:
        return parts[0]
    systems: dict[str, str | None] = {}
    moved = []
    for part in parts:
        for name in maps.geometry_columns(column_types(con, part)):
            column = identifier(name)
            crs = maps.crs_of(con, part, name)
            first = systems.setdefault(name.lower(), crs)
            if crs != first and None in (crs, first):
                raise crimedb.InputError(
                    "only some of the files name a CRS; give the others' as crs"
                )
            if crs != first:
                changed = f"ST_Transform({column}, {literal(first)}) AS {column}"
                part = f"(SELECT * REPLACE ({changed}) FROM {part})"
        moved.append(part)
    return stacked(moved)


def _wkt_column(con: Connection, rows: str, types: dict[str, str]) -> str | None:
    for name in (name for name, kind in types.items() if kind == "VARCHAR"):
        is_polygon = rf"regexp_matches({identifier(name)}, '(?i)^(MULTI)?POLYGON[ ZM]*\(')"
        if con.execute(f"SELECT 1 FROM (FROM {rows} LIMIT 100) WHERE {is_polygon}").fetchall():
            return name
    return None
