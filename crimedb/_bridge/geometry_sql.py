"""Geometry that stays in SQL: one CRS for a query's arguments, and the same for its results.

A CRS is part of a column's type, so DuckDB works all of this out when the statement is bound.
"""

from collections.abc import Mapping
from typing import Any

from crimedb._bridge import macros
from crimedb._declare.function import CRS_OPTION, Function
from crimedb._declare.parameters import GEOMETRY_KINDS, ColumnParameter
from crimedb._declare.query import GeometryColumn, refusal
from crimedb._geometry import choose_crs
from crimedb._space import PLANAR
from crimedb._sql import identifier, literal


def arguments(function: Function, chosen: Mapping[str, Any]) -> dict[str, GeometryColumn]:
    """Each geometry argument of a function written as SQL, in the CRS of the first."""
    columns = _geometry_columns(function)
    if not columns:
        return {}
    first, given = columns[0], _given_crs(chosen)
    target = _crs(function, first, given)

    stored = [_crs(function, column, None) for column in columns]
    contradicts = " AND ".join(f"{each} <> {literal(given)}" for each in stored)
    contradiction = (
        f"crs is {given!r} but {first.name} already has another CRS; drop crs, or correct the "
        "geometry with ST_SetCRS"
    )
    found = {}
    for column in columns:
        value, source = macros.column_sql(column), _crs(function, column, given)
        plain = f"CAST({column.kind.conversion.format(value)} AS GEOMETRY)"
        is_unknown = " OR ".join(
            f"coalesce({each}, '{PLANAR}') = '{PLANAR}'" for each in (source, target)
        )
        mixed = (
            f"only one of {first.name} and {column.name} has a CRS; give that of the other, as in "
            "crs := 'EPSG:4326'"
        )
        unfit = f"{column.name} holds a value that is not a geometry; correct it or make it NULL"
        sql = f"""CASE
            WHEN {contradicts} THEN {refusal(literal(contradiction))}
            WHEN {value} IS NOT NULL AND {plain} IS NULL THEN {refusal(literal(unfit))}
            WHEN {source} IS NOT DISTINCT FROM {target} OR {value} IS NULL THEN {plain}
            WHEN {is_unknown} THEN {refusal(literal(mixed))}
            ELSE CAST(ST_Transform({plain}, {source}, {target}) AS GEOMETRY) END"""
        found[column.name] = GeometryColumn(sql)
        found[column.name].crs = target
    return found


def result_crs(function: Function, chosen: Mapping[str, Any]) -> str:
    """SQL for the CRS of geometry in the result, as ST_SetCRS takes it."""
    columns = _geometry_columns(function)
    if not columns or not any(column.is_geometry for column in function.columns_out):
        return "''"
    return f"coalesce({_crs(function, columns[0], _given_crs(chosen))}, '')"


def _geometry_columns(function: Function) -> list[ColumnParameter]:
    columns = (column for table in function.tables for column in function.columns_of(table))
    return [column for column in columns if column.kind in GEOMETRY_KINDS]


def _given_crs(chosen: Mapping[str, Any]) -> str | None:
    given = choose_crs("the geometry", None, chosen[CRS_OPTION.name])
    return "EPSG:4326" if given == "OGC:CRS84" else given


def _crs(function: Function, column: ColumnParameter, otherwise: str | None) -> str:
    value = macros.column_sql(column) if column in function.columns else identifier(column.name)
    table = macros.table_sql(column.table)
    no_rows = f"(SELECT {column.kind.conversion.format(value)} FROM {table} LIMIT 0)"
    # x is always longitude here, so the two names of WGS 84 need no transformation.
    stored = f"replace(ST_CRS({no_rows}), 'OGC:CRS84', 'EPSG:4326')"
    return f"coalesce({stored}, {literal(otherwise)})"
