import inspect
import os
import pydoc

import duckdb
import geopandas
import ibis
import pandas as pd
import pyarrow as pa
import pyproj
import pytest
import shapely
from ibis import _

import crimedb
import crimedb.ibis as ci
from support import rows, run_python

LOCAL_CRS = pyproj.CRS("+proj=tmerc +lon_0=-74 +lat_0=40 +ellps=GRS80 +units=us-ft")
CALLS = []


@crimedb.scalar_function
def per_capita(count: float, population: float, per: float = 1000) -> float:
    """Turn a count into a rate.

    Example:
        SELECT per_capita(murders, population, per := 100000) FROM demo_data('nc_murders')
    """
    CALLS.append(count)
    return per * count / population


@pytest.fixture
def backend():
    backend = ci.connect(plugins=[per_capita])
    backend.raw_sql("CREATE TABLE counties AS FROM demo_data('nc_counties')")
    backend.raw_sql("CREATE TABLE panel AS FROM demo_data('nc_murders')")
    yield backend
    backend.disconnect()


@pytest.fixture
def panel(backend):
    return backend.table("panel")


@pytest.fixture
def w(backend):
    return ci.contiguity_weights(backend.table("counties"), "fips", "geom")


def squares(crs):
    cells = [shapely.box(1000 * n, 0, 1000 * n + 1000, 1000) for n in range(4)]
    return geopandas.GeoDataFrame(
        {"id": list("abcd"), "v": [1.0, 2, 4, 8]}, geometry=cells, crs=crs
    )


def test_a_pipeline_equals_its_sql(backend, panel, w):
    hot = (
        panel.filter(_.year == 1996)
        .pipe(ci.local_moran, "fips", _.murders / _.population, w, correction="none")
        .filter(_.cluster == "high-high")
    )
    expected = rows(
        backend.con,
        """WITH y AS (FROM panel WHERE year = 1996),
                w AS (FROM contiguity_weights(counties, fips, geom))
           FROM local_moran(y, fips, murders / population, w, correction := 'none')
           WHERE cluster = 'high-high'""",
    )
    assert expected
    assert hot.to_pyarrow().to_pylist() == expected
    assert list(hot.execute().fips) == [row["fips"] for row in expected]
    for options in ({}, {"dialect": "duckdb"}):
        assert rows(backend.con, str(ibis.to_sql(hot, **options))) == expected


def test_two_calls_of_one_function_join_and_chain(panel, w):
    first, last = (panel.filter(_.year == year) for year in (1980, 1996))
    lags = [ci.spatial_lag(year, "fips", year.murders, w) for year in (first, last)]
    joined = lags[0].join(lags[1], "fips").order_by("fips").execute()
    assert list(joined.spatial_lag) == list(lags[0].execute().spatial_lag)
    assert list(joined.spatial_lag_right) == list(lags[1].execute().spatial_lag)
    twice = ci.spatial_lag(lags[0], "fips", "spatial_lag", w)
    assert twice.columns == (*panel.columns, "spatial_lag", "notes")
    assert ibis.union(twice, twice, lags[1]).count().execute() == 3 * 94


def test_by_takes_a_name_an_expression_or_a_list(backend, panel, w):
    named = backend.table("counties").join(panel, "fips")
    assert ci.moran(named, "fips", "murders", w, by="year").schema()["grp"] == ibis.dtype("int64")
    assert ci.moran(named, "fips", "murders", w, by=_.year - 1).grp.min().execute() == 1979
    parts = ci.moran(named, "fips", "murders", w, by=["year", (_.year > 1990).name("late")])
    assert parts.filter(_.grp.late).count().execute() == 6


def test_building_runs_nothing_and_checks_the_options(panel, w):
    CALLS.clear()
    rates = panel.mutate(rate=ci.per_capita(_.murders, _.population, per=1e5))
    result = ci.moran(rates, "fips", "rate", w, by="year")
    ibis.to_sql(result)
    assert result.schema()["notes"] == ibis.dtype("array<string>")
    assert CALLS == []
    assert rates.rate.max().execute() == (1e5 * panel.murders / panel.population).max().execute()
    with pytest.raises(crimedb.InputError, match=r"^moran: permutations must be"):
        ci.moran(panel, "fips", "murders", w, permutations=-1)


def test_an_unbound_table_gets_a_schema():
    shapes = ibis.table({"code": "string", "geom": "geometry"}, name="shapes")
    assert ci.knn_weights(shapes, "code", "geom").schema() == ibis.schema(
        {"focal": "string", "neighbor": "string", "weight": "float64"}
    )


def test_wrong_arguments_are_named(panel, w):
    with pytest.raises(crimedb.InputError, match="value is not a column of its table"):
        ci.moran(panel, "fips", "murdrs", w)
    with pytest.raises(crimedb.InputError, match="give an Ibis table"):
        ci.moran("panel", "fips", "murders", w)
    with pytest.raises(crimedb.InputError, match="seed must be a plain value"):
        ci.moran(panel, "fips", "murders", w, seed=panel.year.max())
    with pytest.raises(TypeError, match=r"moran\(source, .*too many positional"):
        ci.moran(panel, "fips", "murders", w, 99)
    stock = ibis.duckdb.connect()
    with pytest.raises(crimedb.InputError, match=r"open the database with crimedb\.ibis\.connect"):
        ci.weights_summary(stock.create_table("w", {"focal": [1], "neighbor": [2]}))


def test_data_frames_alone_run_and_mix_with_stored_tables(backend):
    newer = ci.connect()
    w = ci.contiguity_weights(squares("EPSG:27700"), "id", "geometry")
    values = pd.DataFrame(squares(None).drop(columns="geometry"))
    for table in (ibis.memtable(values), backend.create_table("values", values)):
        assert list(ci.spatial_lag(table, "id", "v", w).execute().spatial_lag) == [2, 2.5, 5, 4]
    newer.disconnect()
    assert ibis.memtable(values).select(x=ci.per_capita(_.v, 2)).x.sum().execute() == 7500


def test_help_signatures_and_completion():
    assert {"connect", "local_moran", "read_gal"} <= set(dir(ci))
    assert str(inspect.signature(ci.knn_weights)) == "(source, id, geom, *, k=8, crs=None, by=None)"
    assert "The number of neighbours" in pydoc.render_doc(ci.knn_weights)
    assert "local_moran" in pydoc.render_doc(ci)
    assert not hasattr(ci, "absent")


@pytest.mark.parametrize("crs", ["EPSG:2263", "EPSG:27700", LOCAL_CRS, None])
def test_a_geodataframe_keeps_its_crs_through_a_file(tmp_path, crs):
    frame = squares(crs)
    backend = ci.connect(tmp_path / "shapes.duckdb")
    backend.create_table("first", frame)
    backend.insert("first", frame.assign(id=list("efgh")))
    backend.create_table("second", backend.table("first").filter(_.id < "e"))
    backend.disconnect()

    backend = ci.connect(tmp_path / "shapes.duckdb", read_only=True)
    table = backend.table("second")
    links = ci.distance_weights(table, "id", "geometry", power=1)
    metres = 1000 if crs in (None, "EPSG:27700") else 304.8
    assert 1 / links.weight.max().execute() == pytest.approx(metres, rel=0.01)
    result = ci.spatial_lag(table, "id", "v", links)
    result.to_parquet(tmp_path / "out.parquet")
    for found in (
        result.execute(),
        geopandas.GeoDataFrame.from_arrow(result.to_pyarrow()),
        geopandas.read_parquet(tmp_path / "out.parquet"),
    ):
        assert isinstance(found, geopandas.GeoDataFrame)
        assert found.crs == frame.crs or crs is None
        assert list(found.geometry) == list(frame.geometry)
    assert table.geometry.centroid().execute().crs == frame.crs
    assert table.limit(0).execute().crs == frame.crs
    backend.disconnect()


def test_a_file_read_by_spatial_works_throughout(backend, tmp_path):
    squares("EPSG:27700").to_file(tmp_path / "squares.gpkg")
    table = backend.read_geo(tmp_path / "squares.gpkg")
    assert table.geom.type().srid == 27700
    assert table.geom.area().sum().execute() == 4e6
    moved = table.mutate(geom=_.geom.convert("EPSG:27700", "EPSG:4326"))
    assert moved.execute().crs == backend.create_table("moved", moved).execute().crs == "EPSG:4326"
    assert table.cache().execute().crs == "EPSG:27700"
    assert backend.create_table("blank", schema=table.schema()).schema() == table.schema()


@pytest.mark.parametrize("new", [{"a": ["x"]}, {"a": [3, 3]}, {"a": [3], "b": [4], "c": [5]}])
def test_a_failed_insert_leaves_the_rows_that_it_would_overwrite(backend, new):
    backend.raw_sql("CREATE OR REPLACE TABLE kept (a INTEGER PRIMARY KEY, b INTEGER DEFAULT 9)")
    backend.insert("kept", {"a": [1, 2]})
    with pytest.raises(duckdb.Error):
        backend.insert("kept", new, overwrite=True)
    assert backend.raw_sql("FROM kept").fetchall() == [(1, 9), (2, 9)]
    assert backend.list_tables(like="new_rows") == []


def test_rows_are_overwritten_from_their_own_table_and_in_the_user_s_transaction(backend):
    backend.raw_sql("CREATE OR REPLACE TABLE kept (a INTEGER PRIMARY KEY, b INTEGER DEFAULT 9)")
    backend.insert("kept", {"a": [1, 2], "b": [5, 6]})
    backend.insert("kept", backend.table("kept").filter(_.a > 1).select("a"), overwrite=True)
    assert backend.raw_sql("FROM kept").fetchall() == [(2, 9)]
    backend.raw_sql("BEGIN")
    backend.insert("kept", {"b": [8], "a": [7]}, database="main", overwrite=True)
    assert backend.raw_sql("FROM kept").fetchall() == [(7, 8)]
    backend.raw_sql("ROLLBACK")
    assert backend.raw_sql("FROM kept").fetchall() == [(2, 9)]


def test_tables_are_overwritten_whole_or_not_at_all_and_dropped(backend, panel, w):
    backend.create_table("result", pa.table({"old": [1]}))
    with pytest.raises(Exception, match="duplicate values"):
        backend.create_table("result", ci.moran(panel, "fips", "murders", w), overwrite=True)
    assert backend.table("result").columns == ("old",)
    assert backend.create_table("result", w, overwrite=True).count().execute() == 490
    backend.create_table("result", schema={"a": "int8"}, overwrite=True)
    backend.drop_table("result")
    assert backend.list_tables(like="result") == []


def test_ibis_installs_nothing_and_needs_no_connection(tmp_path):
    done = run_python(
        """
        import crimedb
        print(crimedb.ibis.demo_data("nc_counties").execute().crs)
        """,
        env=os.environ | {"HOME": str(tmp_path)},
    )
    assert (done.stdout, done.stderr) == ("EPSG:4326\n", "")
    assert not (tmp_path / ".duckdb").exists()


@pytest.mark.parametrize("crs", ["OGC:CRS84", "EPSG:2264"])
def test_geometry_is_cached_streamed_and_taken_back_from_arrow(backend, crs):
    counties = backend.sql(f"SELECT fips, ST_Transform(geom, '{crs}') AS geom FROM counties")
    smoothed = ci.smooth_rates(counties, "fips", "fips")
    expected = smoothed.execute()
    streamed = smoothed.to_pyarrow_batches(chunk_size=30).read_all()
    for table in (
        smoothed.cache(),
        backend.create_table("stored", smoothed.to_pyarrow()),
        ci.smooth_rates(streamed, "fips", "fips"),
    ):
        found = table.execute()
        assert found.crs == expected.crs
        assert found.geometry.equals(expected.geometry)
    assert list(shapely.from_wkb(smoothed.to_polars()["geom"])) == list(expected.geometry)
    assert list(shapely.from_wkb(smoothed.geom.to_polars())) == list(expected.geometry)


def test_loose_values_are_not_taken_for_a_column(panel):
    frame = panel.execute()
    for by in (frame.year, frame.year.to_numpy(), ["fips", frame.year]):
        with pytest.raises(crimedb.InputError, match=r"by is a .* give the column's name"):
            ci.smooth_rates(frame, "murders", "population", by=by)
    assert ci.smooth_rates(panel, "murders", "population", by=[]).count().execute() == len(frame)


def test_both_spellings_of_longitude_and_latitude_join(backend):
    counties = backend.table("counties")
    centres = backend.sql("SELECT ST_SetCRS(ST_Point(-78.64, 35.78), 'OGC:CRS84') AS spot")
    joined = counties.join(centres, counties.geom.contains(centres.spot))
    assert joined.name.execute().tolist() == ["Wake"]
    assert centres.spot.x().point(centres.spot.y()).execute()[0] == shapely.Point(-78.64, 35.78)


@pytest.mark.filterwarnings("ignore:Extension type")
def test_a_polars_frame_from_duckdb_keeps_its_geometry(backend):
    frame = backend.con.sql("FROM counties").pl()
    assert ci.smooth_rates(frame, "fips", "fips").execute().crs == "EPSG:4326"


@pytest.mark.parametrize(("old", "new"), [("OGC:CRS84", "EPSG:4326"), ("EPSG:4326", "OGC:CRS84")])
def test_both_names_of_longitude_and_latitude_go_into_one_table(backend, old, new):
    def spot(id, crs, name="geom"):
        return backend.sql(f"SELECT {id} AS id, ST_SetCRS(ST_Point({id}, 50), '{crs}') AS {name}")

    table = backend.create_table("spots", spot(1, old), overwrite=True)
    backend.insert("spots", spot(1, new), overwrite=True)
    backend.insert("spots", spot(2, new))
    backend.insert("spots", spot(3, new, "by_position"))
    backend.insert("spots", spot(4, new).execute())
    backend.upsert("spots", spot(5, new), on="id")
    found = table.union(spot(6, new)).order_by("id").execute()
    assert list(found.geometry) == [shapely.Point(x, 50) for x in range(1, 7)]
    assert found.crs == "EPSG:4326"
    assert table.difference(spot(1, new)).count().execute() == 4
    with pytest.raises(duckdb.Error, match="EPSG:27700"):
        backend.insert("spots", spot(7, "EPSG:27700"))
