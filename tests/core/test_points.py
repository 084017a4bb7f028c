"""Whatever a geometry column holds, and whatever DuckDB knows of it, points arrive the same."""

import numpy as np
import pytest
import shapely

import crimedb
from support import rows


class Place(crimedb.PerRow):
    x: crimedb.Numbers
    y: crimedb.Numbers
    bounds: str


@crimedb.table_function
def place(source: crimedb.Table, geom: crimedb.Points) -> Place:
    """Give the coordinates back.

    Example:
        FROM place(t, geom)
    """
    return Place(x=geom.x, y=geom.y, bounds=str(geom.bounds.tolist()))


@pytest.fixture(scope="module")
def con():
    with crimedb.connect(plugins=[place]) as con:
        yield con


def centres(texts):
    found = shapely.centroid(shapely.from_wkt(texts))
    return [(None, None) if not each else (each.x, each.y) for each in found]


@pytest.mark.parametrize("crs", ["", "EPSG:27700"])
@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
@pytest.mark.parametrize(
    "other",
    [
        "POINT (3 -4)",
        None,
        "POINT EMPTY",
        "POINT Z (3 4 5)",
        "POINT Z EMPTY",
        "POLYGON EMPTY",
        "MULTIPOINT (1 1, 3 5)",
        "LINESTRING (-170 0, 170 2)",
        "POLYGON ((0 0, 2 0, 2 2, 0 2, 0 0))",
    ],
)
def test_each_row_gets_its_centroid(con, crs, kind, other):
    texts = ["POINT (1 2)", other, "POINT (0 0)"]
    name = f"in_{kind}"
    con.execute(f"""CREATE OR REPLACE {kind} {name} AS
        SELECT ST_SetCRS(unnest({crimedb.literal(texts)})::GEOMETRY, '{crs}') AS geom""")
    found = rows(con, f"FROM place({name}, geom)")
    expected = centres(texts)
    assert [(row["x"], row["y"]) for row in found] == expected
    known = np.array([each for each in expected if each[0] is not None])
    assert found[0]["bounds"] == str([*known.min(axis=0).tolist(), *known.max(axis=0).tolist()])


@pytest.mark.parametrize("crs", ["", "EPSG:27700", "EPSG:4326"])
@pytest.mark.parametrize("geom", ["geom", "ST_Buffer(geom, 1)", "ST_AsWKB(geom)::BLOB"])
def test_sql_finds_ordinary_centres_without_python(con, monkeypatch, crs, geom):
    monkeypatch.delattr(crimedb.Shapes, "from_wkb")
    con.execute(f"CREATE OR REPLACE TABLE one AS SELECT ST_SetCRS(ST_Point(1, 2), '{crs}') AS geom")
    [row] = rows(con, f"FROM place(one, {geom})")
    assert (row["x"], row["y"]) == pytest.approx((1, 2))


def test_a_prepared_statement_sees_shapes_that_come_later(con):
    con.execute("""
        CREATE TABLE growing AS SELECT ST_Point(1, 2) AS geom;
        PREPARE places AS SELECT x, y FROM place(growing, geom)""")
    assert con.execute("EXECUTE places").fetchall() == [(1, 2)]
    later = ["POINT EMPTY", "LINESTRING (0 0, 2 4)", "POINT (5 6)"]
    con.execute(f"INSERT INTO growing SELECT unnest({crimedb.literal(later)})::GEOMETRY")
    assert con.execute("EXECUTE places").fetchall() == [(1, 2), *centres(later)]


def test_a_point_of_any_nan_is_missing(con):
    con.execute("""CREATE TABLE blank AS
        SELECT ST_Point(x, x) AS geom
        FROM (SELECT unnest([1, 'nan', -'nan'::DOUBLE]::DOUBLE[]) x)""")
    assert [row["x"] for row in rows(con, "FROM place(blank, geom)")] == [1, None, None]
