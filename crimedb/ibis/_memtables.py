"""Keep a GeoDataFrame's geometry and CRS, which `ibis.memtable` turns into plain bytes."""

import functools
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
        table = stock(data, **options)
        return _with_geometry(table.op(), data) if isinstance(data, GeoDataFrame) else table

    ibis.expr.api._memtable = functools.wraps(stock)(memtable)


def _with_geometry(plain: Any, frame: Any) -> Any:
    table, types = plain.data.to_pyarrow(plain.schema), dict(plain.schema)
    for position, name in enumerate(plain.schema):
        values = frame.iloc[:, position]
        if isinstance(values, GeoSeries):
            # GeoArrow carries the CRS, and DuckDB reads it as GEOMETRY.
            shapes = pa.table(GeoDataFrame(geometry=values).to_arrow(index=False))
            table = table.set_column(position, shapes.field(0).with_name(name), shapes[0])
            types[name] = dt.GeoSpatial(srid=values.crs and values.crs.to_epsg(100))
    return ops.InMemoryTable(plain.name, ibis.schema(types), PyArrowTableProxy(table)).to_expr()
