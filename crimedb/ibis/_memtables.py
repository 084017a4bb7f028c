"""Keep the geometry and CRS of GeoDataFrames and GeoArrow, which `ibis.memtable` makes bytes."""

import functools
import sys
from typing import Any

import ibis.expr.api
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import pyarrow as pa
from geopandas import GeoDataFrame, GeoSeries
from ibis.formats.pyarrow import PyArrowTableProxy


def keep_geometry() -> None:
    # Ibis has a rule for GeoDataFrames and refuses a second, so this wraps its dispatcher.
    stock = ibis.expr.api._memtable

    def memtable(data: Any, **options: Any) -> Any:
        polars = sys.modules.get("polars")
        if polars and isinstance(data, polars.DataFrame) and _geometry_fields(data[:0].to_arrow()):
            data = data.to_arrow()
        table = stock(data, **options)
        shapes = _geometry_columns(data)
        return _with_geometry(table.op(), shapes) if shapes else table

    ibis.expr.api._memtable = functools.wraps(stock)(memtable)


def _geometry_columns(data: Any) -> dict[int, Any]:
    """A GeoSeries for the position of each."""
    if isinstance(data, GeoDataFrame):
        columns = enumerate(values for _, values in data.items())
        return {position: values for position, values in columns if isinstance(values, GeoSeries)}
    if isinstance(data, pa.Table):
        return {
            position: GeoDataFrame.from_arrow(data.select([position])).geometry
            for position in _geometry_fields(data)
        }
    return {}


def _geometry_fields(table: Any) -> list[int]:
    names = map(_extension_name, table.schema)
    return [position for position, name in enumerate(names) if name.startswith("geoarrow.")]


def _extension_name(field: Any) -> str:
    # Arrow knows an extension type only once some library has registered it.
    unregistered = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", unregistered))


def _with_geometry(plain: Any, columns: dict[int, Any]) -> Any:
    table, types = plain.data.to_pyarrow(plain.schema), dict(plain.schema)
    for position, values in columns.items():
        name = plain.schema.names[position]
        # GeoArrow carries the CRS, and DuckDB reads it as GEOMETRY.
        shapes = pa.table(GeoDataFrame(geometry=values).to_arrow(index=False))
        table = table.set_column(position, shapes.field(0).with_name(name), shapes[0])
        types[name] = dt.GeoSpatial(srid=values.crs and values.crs.to_epsg(100))
    return ops.InMemoryTable(plain.name, ibis.schema(types), PyArrowTableProxy(table)).to_expr()
