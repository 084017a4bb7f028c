"""Refuse a GeoJSON file of which GDAL would silently read only a part."""

import json
from pathlib import Path

import duckdb

import crimedb
from crimedb import literal

# How many lists stand around a position.
DEPTHS = {
    "point": 0,
    "multipoint": 1,
    "linestring": 1,
    "multilinestring": 2,
    "polygon": 2,
    "multipolygon": 3,
}
SHAPE = {"type": "VARCHAR", "coordinates": "VARCHAR"}
FEATURE = {"properties": "JSON", "geometry": SHAPE | {"geometries": [SHAPE]}}
# A file is a collection of features, or one feature.
OUTLINE = json.dumps(FEATURE | {"features": [FEATURE]})
POSITION = r"\[-?\d[-+.\deE]*(,-?\d[-+.\deE]*)+\]"
NOT_A_NUMBER = r'"[^"]*"|null|true|false|(?i:-?inf\w*|nan)'


def refuse_skipped_features(con: duckdb.DuckDBPyConnection, path: Path, features: str) -> None:
    """GDAL passes over what it doesn't take for a feature."""
    [(read, listed)] = con.execute(
        f"""
        SELECT (SELECT count(*) FROM {features}), try(json_array_length(text, '$.features'))
        FROM (SELECT $1 AS text)""",
        [crimedb.read_text(path)],
    ).fetchall()
    if listed and read < listed:
        raise crimedb.InputError(
            f"only {read:,} of the {listed:,} features of {path.name!r} can be read; check that "
            'each has "type": "Feature"'
        )


def refuse_damaged_geometry(con: duckdb.DuckDBPyConnection, path: Path) -> None:
    """GDAL leaves out a shape, a part or a hole that has one bad coordinate."""
    fits = " ".join(
        f"WHEN '{kind}' THEN regexp_full_match(coordinates, {literal(_nested(depth))})"
        for kind, depth in DEPTHS.items()
    )
    # Portals write [null, null] for a point whose place is unknown.
    is_blank = r"""regexp_full_match(coordinates, '[][,]*|null')
        OR (lower(type) = 'point' AND NOT regexp_matches(coordinates, '\d'))"""
    damaged = con.execute(
        f"""
        WITH files AS (SELECT try(from_json($1, {literal(OUTLINE)})) AS file),
        features AS (
            SELECT unnest(listed, max_depth := 2), generate_subscripts(listed, 1) AS number
            FROM (SELECT coalesce(file.features, [(file.properties, file.geometry)]) AS listed
                FROM files)),
        shapes AS (
            SELECT number, properties, unnest(
                coalesce(geometry.geometries, [(geometry.type, geometry.coordinates)]),
                max_depth := 2)
            FROM features)
        SELECT number, properties ->> '$.*', type,
            regexp_extract(coordinates, {literal(NOT_A_NUMBER)})
        FROM shapes
        WHERE NOT CASE lower(type) {fits} ELSE false END AND NOT ({is_blank})
        ORDER BY number LIMIT 1""",
        [crimedb.read_text(path)],
    ).fetchall()
    for number, properties, kind, stray in damaged:
        if str(kind).lower() not in DEPTHS:
            cause = f"the unknown type of geometry {kind!r}"
        elif stray:
            cause = f"{stray} among its coordinates, where a number should be"
        else:
            cause = f"coordinates that are not nested as the [x, y] pairs of a {kind} are"
        name = f" ({properties[0]})" if properties and properties[0] else ""
        raise crimedb.InputError(
            f"feature {number:,}{name} of {path.name!r} has {cause}; mend it, or make its "
            "geometry null"
        )


def _nested(depth: int) -> str:
    return rf"\[({_nested(depth - 1)},?)*\]" if depth else POSITION
