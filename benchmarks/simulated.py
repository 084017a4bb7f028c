"""Simulated inputs that several cases share."""

import functools
from typing import Any

import duckdb
import geopandas
import numpy as np
import pyarrow as pa
import shapely

import crimedb

SIDE = 100_000.0


@functools.cache
def areas(count: int) -> Any:
    """Voronoi cells of random points, in no spatial order, with a trend under noise."""
    random = np.random.default_rng(0)
    centres = random.random((count, 2)) * SIDE
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(centres), ordered=True))
    value = np.sin(centres[:, 0] / 5000) + random.normal(size=count)
    return geopandas.GeoDataFrame({"id": np.arange(count), "value": value}, geometry=cells)


def connection_with(name: str, frame: Any) -> duckdb.DuckDBPyConnection:
    """A database that holds a GeoDataFrame as a table, with its geometry as `geom`."""
    con = crimedb.connect()
    con.register("given", pa.table(frame.to_wkb()))
    con.execute(
        f"CREATE TABLE {name} AS SELECT * EXCLUDE (geometry), ST_GeomFromWKB(geometry) AS geom "
        "FROM given"
    )
    return con


def connection_with_weights(count: int) -> duckdb.DuckDBPyConnection:
    """The tables `areas` (id, value) and `w`."""
    con = connection_with("shapes", areas(count))
    con.execute("CREATE TABLE w AS FROM contiguity_weights(shapes, id, geom)")
    con.execute("CREATE TABLE areas AS SELECT id, value FROM shapes")
    return con
