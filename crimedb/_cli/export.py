"""`crimedb export`: a query's result as a file for a spreadsheet or a GIS."""

import glob
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import duckdb

from crimedb._cli import excel, formulas
from crimedb._cli.execution import Runner, stored
from crimedb._cli.options import database_option, output_option, read_only_option
from crimedb._cli.output import geometry_columns
from crimedb._cli.startup import opened
from crimedb._declare.query import PREFIX
from crimedb._errors import InputError, counted
from crimedb._files import write_whole
from crimedb._geometry import check_crs_option
from crimedb._space import PLANAR, normal_crs, parse_crs
from crimedb._sql import identifier, literal

VIEW = f"{PREFIX}exported"
# With no CRS at all, GeoParquet and GeoPackage both say longitude and latitude.
LOCAL_METRES = 'LOCAL_CS["planar",UNIT["metre",1]]'
GIS_TYPES = {"boolean", "tinyint", "smallint", "integer", "bigint", "float", "double", "date"}
# Outside these, DuckDB's GDAL writer gives 1900-01-00.
GDAL_SPANS = {
    "date": "'1970-01-01' AND '9999-12-31'",
    "timestamp": "'0001-01-01' AND '9999-12-31 23:59:59'",
}


@dataclass(frozen=True)
class Rows:
    """A result, whose query runs each time that `table` is read.

    Attributes:
        systems: Each geometry column's CRS, or '' for a planar one.
    """

    con: duckdb.DuckDBPyConnection
    table: str
    types: dict[str, duckdb.sqltypes.DuckDBPyType]
    systems: dict[str, str]

    def query(self, columns: dict[str, str]) -> str:
        selected = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in columns.items())
        return f"SELECT {selected} FROM {self.table}"

    def copy(self, columns: dict[str, str], path: Path, options: str) -> int:
        statement = f"COPY ({self.query(columns)}) TO {literal(path)} ({options})"
        return int(self.con.execute(statement).fetchall()[0][0])

    def flat(self, name: str) -> str:
        """SQL for a column in a format that has no lists, structs or second geometry."""
        column, kind = identifier(name), self.types[name]
        if name == "notes" and str(kind) == "VARCHAR[]":
            return f"array_to_string({column}, ' ')"
        if kind.id in ("list", "array", "struct", "map"):
            return f"to_json({column})::VARCHAR"
        is_text = name in self.systems or kind.id in formulas.TEXT_TYPES
        return f"{column}::VARCHAR" if is_text else column

    def flat_columns(self) -> dict[str, str]:
        """Geometry is WKT, with its CRS in a column of its own."""
        columns = {name: self.flat(name) for name in self.types}
        for name, crs in self.systems.items():
            if crs:
                code = parse_crs(crs).to_authority(min_confidence=100)
                columns.setdefault(f"{name}_crs", literal(":".join(code) if code else crs))
        return columns


def _csv(rows: Rows, path: Path) -> int:
    columns = {}
    for name, sql in rows.flat_columns().items():
        is_made_text = sql != identifier(name)
        kind = duckdb.sqltypes.VARCHAR if is_made_text else rows.types[name]
        columns[formulas.guarded_name(name)] = formulas.guarded_cell(sql, kind)
    return rows.copy(columns, path, "FORMAT csv")


def _excel(rows: Rows, path: Path) -> int:
    # One row more than a sheet holds is enough to refuse the rest.
    with stored(rows.con, rows.con.sql(f"FROM {rows.table} LIMIT {excel.MAX_ROWS + 1}")) as table:
        rows = _without_long_shapes(replace(rows, table=table))
        return excel.write(rows.con.sql(rows.query(rows.flat_columns())), path)


def _without_long_shapes(rows: Rows) -> Rows:
    for name in rows.systems:
        too_long = f"FROM {rows.table} WHERE length({rows.flat(name)}) > {excel.MAX_CHARACTERS}"
        if len(rows.types) > 1 and rows.con.sql(f"SELECT 1 {too_long} LIMIT 1").fetchall():
            rows = replace(
                rows, types=_without(rows.types, name), systems=_without(rows.systems, name)
            )
            click.echo(
                f"Left out {name}, whose shapes don't fit in a cell; .gpkg keeps them.", err=True
            )
    return rows


def _without(items: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in items.items() if key != name}


def _parquet(rows: Rows, path: Path) -> int:
    columns = {name: identifier(name) for name in rows.types}
    for name, kind in rows.types.items():
        if name in rows.systems:
            crs = parse_crs(rows.systems[name] or LOCAL_METRES).to_json()
            columns[name] = f"ST_SetCRS({columns[name]}, {literal(crs)})"
        elif kind.id == "hugeint":  # The type of a sum, which would be stored as a float.
            columns[name] += "::BIGINT"
    return rows.copy(columns, path, "FORMAT parquet")


def _layer(rows: Rows, path: Path) -> tuple[str, str, dict[str, str]]:
    """The name and CRS of the geometry that makes the layer, and SQL for every column."""
    if not rows.systems:
        raise InputError(f"the query gives no geometry for {path.suffix}; select some, or use .csv")
    name, crs = next(iter(rows.systems.items()))
    columns = {each: _attribute(rows, each) for each in rows.types}
    return name, crs, columns | {name: f"{identifier(name)}::GEOMETRY"}


def _geojson(rows: Rows, path: Path) -> int:
    name, crs, columns = _layer(rows, path)
    if not crs:
        raise InputError("GeoJSON is in longitude and latitude; give a real --crs, or use .gpkg")
    columns[name] = f"ST_Transform({columns[name]}, {literal(crs)}, 'EPSG:4326')"
    columns |= {each: _iso_text(each) for each, kind in rows.types.items() if kind.id in GDAL_SPANS}
    return rows.copy(
        columns, path, "FORMAT gdal, DRIVER 'GeoJSON', LAYER_CREATION_OPTIONS 'RFC7946=YES'"
    )


def _geopackage(rows: Rows, path: Path) -> int:
    name, crs, columns = _layer(rows, path)
    # The layer's types depend on all the rows, which meanwhile wait on disk.
    waiting = path.with_suffix(".parquet")
    rows.copy(columns | {name: f"ST_AsWKB({columns[name]})::BLOB"}, waiting, "FORMAT parquet")
    scan = f"read_parquet({literal(glob.escape(str(waiting)))}, hive_partitioning = false)"
    rows, columns = replace(rows, table=scan), {each: identifier(each) for each in columns}
    for each, kind in rows.types.items():
        if kind.id in GDAL_SPANS:
            beyond = f"FROM {scan} WHERE {columns[each]} NOT BETWEEN {GDAL_SPANS[kind.id]} LIMIT 1"
            if rows.con.sql(beyond).fetchall():
                columns[each] = _iso_text(each)
    geom = f"ST_GeomFromWKB({identifier(name)})"
    found = rows.con.sql(f"SELECT DISTINCT ST_GeometryType({geom})::VARCHAR FROM {scan}")
    kinds = {kind for (kind,) in found.fetchall() if kind}
    options = ["FORMAT gdal", "DRIVER 'GPKG'", f"SRS {literal(crs or LOCAL_METRES)}"]
    # QGIS wants one kind of shape in a layer.
    if len({kind.removeprefix("MULTI") for kind in kinds}) == 1:
        geom = f"ST_Multi({geom})" if len(kinds) > 1 else geom
        options.append(f"GEOMETRY_TYPE '{max(kinds, key=len)}'")
    # A column called fid would become the layer's key, which must be unique.
    key = "fid"
    while key in map(str.lower, columns):
        key += "_"
    options.append(f"LAYER_CREATION_OPTIONS ('FID={key}', {literal(f'GEOMETRY_NAME={name}')})")
    return rows.copy(columns | {name: geom}, path, ", ".join(options))


def _iso_text(name: str) -> str:
    return rf"regexp_replace({identifier(name)}::VARCHAR, ' (\d)', 'T\1')"


def _attribute(rows: Rows, name: str) -> str:
    kind = rows.types[name].id
    if kind in GIS_TYPES or kind == "timestamp":
        return identifier(name)
    number = (
        "DOUBLE" if kind == "decimal" else "BIGINT" if kind.endswith(("int", "integer")) else None
    )
    return f"({rows.flat(name)})::{number or 'VARCHAR'}"


WRITERS: dict[str, Callable[[Rows, Path], int]] = {
    ".csv": _csv,
    ".xlsx": _excel,
    ".parquet": _parquet,
    ".geoparquet": _parquet,
    ".gpkg": _geopackage,
    ".geojson": _geojson,
}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("query")
@output_option(*WRITERS)
@click.option("--crs", help="The CRS of geometry that has none, such as EPSG:4326, or planar.")
@database_option
@read_only_option
def export(query: str, path: Path, crs: str | None, db: str, read_only: bool) -> None:
    """Write the result of a query as CSV, Excel, GeoParquet, GeoPackage or GeoJSON."""
    write = WRITERS[path.suffix.lower()]
    with opened(db, read_only) as con:
        runner = Runner(con, "table")
        with runner.explaining(), runner.showing_progress():
            con.register(VIEW, runner.last_result(query))
            # A view's columns have distinct names, which a result's may lack.
            result = con.view(VIEW)
            systems = _systems(result, crs, is_needed=write not in (_csv, _excel))
            types = dict(zip(result.columns, result.types, strict=True))
            with write_whole(path) as draft:
                size = write(Rows(con, VIEW, types, systems), draft)
    click.echo(f"Wrote {counted(size, 'row')} to {path}")


def _systems(result: duckdb.DuckDBPyRelation, crs: str | None, is_needed: bool) -> dict[str, str]:
    own = geometry_columns(result)
    crs = normal_crs(crs)
    if crs and own:
        check_crs_option(crs, own)
    if is_needed and not crs and (bare := [name for name in own if not own[name]]):
        raise InputError(
            f"{bare[0]} has no CRS, so a GIS couldn't place it; add --crs EPSG:4326 for longitude "
            f"and latitude, another code, or --crs {PLANAR}"
        )
    fallback = "" if crs in (None, PLANAR) else str(crs)
    return {name: known or fallback for name, known in own.items()}
