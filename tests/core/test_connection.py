import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pytest

import crimedb
from support import column, create_lattice, one, refused, rows, run_python

EDGES = "WITH w AS (SELECT 1 AS focal, 2 AS neighbor) SELECT areas FROM weights_summary(w)"


def test_connect_gives_a_real_connection_with_longitude_first(con):
    assert type(con) is duckdb.DuckDBPyConnection
    london_to_leeds = (
        "SELECT ST_Distance_Sphere(ST_Point(-0.1276, 51.5072), ST_Point(-1.5491, 53.8))"
    )
    assert column(con.cursor(), london_to_leeds) == [pytest.approx(272_000, rel=0.01)]


def test_register_adopts_a_connection_and_is_safe_to_repeat():
    with duckdb.connect() as con:
        assert crimedb.register(con) is con
        crimedb.register(con)
        assert column(con, EDGES) == [2]


def test_functions_outlive_the_cursor_that_registered_them():
    with duckdb.connect() as con:
        crimedb.register(con.cursor()).close()
        gc.collect()
        assert column(crimedb.register(con), EDGES) == [2]


def test_register_keeps_an_open_transaction():
    with duckdb.connect() as con:
        con.execute("BEGIN; CREATE TABLE mine AS SELECT 1")
        crimedb.register(con).execute("COMMIT")
        assert column(con, "FROM mine") == [1]
        assert column(con, EDGES) == [2]


def test_register_can_be_repeated_after_a_rollback():
    with duckdb.connect() as con:
        crimedb.register(con.execute("BEGIN")).execute("ROLLBACK")
        assert column(crimedb.register(con), EDGES) == [2]


def test_nothing_is_written_into_the_database(tmp_path):
    path = tmp_path / "mine.duckdb"
    with duckdb.connect(path) as con:
        con.execute("CREATE TABLE mine AS SELECT 1")
    before = path.read_bytes()
    with crimedb.connect(path) as con:
        assert column(con, EDGES) == [2]
    assert path.read_bytes() == before
    with crimedb.connect(path, read_only=True) as con:
        assert column(con, EDGES) == [2]


def test_one_file_can_be_opened_twice_and_by_plain_duckdb(tmp_path):
    path = tmp_path / "new.duckdb"
    with crimedb.connect(path) as first, crimedb.connect(path) as second, duckdb.connect(path):
        first.close()
        assert column(second, EDGES) == [2]


def test_new_and_attached_files_keep_a_crs(tmp_path):
    point = "SELECT ST_Point(1, 2)::GEOMETRY('EPSG:2263') AS geom"
    with crimedb.connect(tmp_path / "main.duckdb") as con:
        con.execute(f"ATTACH '{tmp_path}/other.duckdb'")
        con.execute(f"CREATE TABLE p AS {point}; CREATE TABLE other.p AS {point}")
    for name in ("main", "other"):
        with crimedb.connect(tmp_path / f"{name}.duckdb") as con:
            assert column(con, "SELECT ST_CRS(geom) FROM p") == ["EPSG:2263"]


def test_config_is_applied_and_can_lock_the_connection(tmp_path):
    config = {"threads": 1, "enable_external_access": False, "lock_configuration": True}
    with crimedb.connect(config=config) as con:
        assert one(con, "SELECT current_setting('threads') AS threads") == {"threads": 1}
        assert column(crimedb.register(con.cursor()), EDGES) == [2]
        with pytest.raises(duckdb.PermissionException):
            con.execute(f"COPY (SELECT 1) TO '{tmp_path}/out.csv'")


def test_a_closed_off_connection_gets_a_remedy():
    con = duckdb.connect(config={"enable_external_access": False})
    with con, pytest.raises(crimedb.Error, match="register first"):
        crimedb.register(con)


def test_a_dropped_connection_is_freed():
    con = crimedb.connect()
    con.execute(EDGES).fetchall()
    reference = weakref.ref(con)
    del con
    gc.collect()
    assert reference() is None


def test_a_relation_works_after_its_connection_goes_out_of_scope():
    relation = crimedb.connect().sql(EDGES)
    gc.collect()
    assert relation.fetchall() == [(2,)]


def test_connect_needs_no_home_and_no_heavy_library(tmp_path):
    home = tmp_path / "absent"
    done = run_python(
        """
        import sys, crimedb
        crimedb.connect().sql("SELECT ST_Point(1, 2)").fetchall()
        slow = "numba", "numpy.random", "pandas", "pyarrow", "scipy"
        print([name for name in slow if name in sys.modules])
        """,
        env=os.environ | {"HOME": str(home)},
    )
    assert (done.stdout, done.stderr) == ("[]\n", "")
    assert not home.exists()


def test_eight_threads_query_at_once(con):
    create_lattice(con, 30, np.random.default_rng(0).normal(size=900))
    con.execute("CREATE TABLE p AS SELECT id, ST_Point(id * 1000, v) AS geom FROM t")
    queries = [
        "FROM local_moran(t, id, v, w)",
        "FROM moran(t, id, v, w, by := id // 300)",
        "FROM knn_weights(p, id, geom)",
    ]
    expected = [rows(con, sql) for sql in queries]

    def work(_):
        with crimedb.register(con.cursor()) as cursor:
            with refused("constant"):
                cursor.execute("FROM moran(t, id, 1, w)")
            return [rows(cursor, sql) for sql in queries]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(24))) == [expected] * 24
