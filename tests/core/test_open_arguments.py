"""Columns of any type, optional tables, and functions that write files."""

import pytest
from ibis import _

import crimedb
import crimedb.ibis
from support import one, refused


class Extra(crimedb.Table):
    geom: crimedb.Shapes


class Seen(crimedb.Summary):
    name: str
    type: str
    first: str
    extra_x: float


@crimedb.table_function(by=False)
def seen(
    source: crimedb.Table, geom: crimedb.Shapes, value: crimedb.Values, extra: Extra | None = None
) -> Seen:
    """Say what arrived.

    Example:
        WITH counties AS (FROM demo_data('nc_counties'))
        FROM seen(counties, geom, name, extra := counties)
    """
    return Seen(
        name=value.name,
        type=str(value.array.type),
        first=str(value.array[source.row_numbers.argmin()]),
        extra_x=extra.geom.coordinates()[0].min() if extra else None,
    )


@pytest.fixture(scope="module")
def con():
    with crimedb.connect(plugins=[seen]) as con:
        con.execute("""
            CREATE TABLE t AS SELECT ST_SetCRS(ST_Point(n, 0), 'EPSG:4326') AS geom, n,
                   DATE '2020-01-01' + n::INT AS "the day" FROM range(9, 0, -1) r(n)""")
        yield con


@pytest.mark.parametrize(
    ("argument", "name", "arrow_type", "first"),
    [
        ("n", "n", "int64", "9"),
        ('value := "the day"', "the day", "date32[day]", "2020-01-10"),
        ("n / 2", "value", "double", "4.5"),
    ],
)
def test_values_keep_their_type_name_and_place(con, argument, name, arrow_type, first):
    found = one(con, f"FROM seen(t, geom, {argument})")
    assert (found["name"], found["type"], found["first"]) == (name, arrow_type, first)


def test_infinite_values_are_refused(con):
    with refused("value is infinite"):
        con.execute("FROM seen(t, geom, 1 / (n - 3))").fetchall()


def test_an_optional_table_shares_the_first_crs_even_with_a_column_of_the_same_name(con):
    assert one(con, "FROM seen(t, geom, n)")["extra_x"] is None
    projected = "WITH other AS (SELECT ST_Transform(geom, 'EPSG:3857') AS geom FROM t)"
    found = one(con, f"{projected} FROM seen(t, geom, n, extra := other)")
    assert found["extra_x"] == pytest.approx(1)


def test_from_ibis(con, tmp_path):
    backend = crimedb.ibis.Backend.from_connection(con)
    t = backend.table("t")
    [alone] = crimedb.ibis.seen(t, "geom", _.n + 1).to_pyarrow().to_pylist()
    assert (alone["name"], alone["extra_x"]) == ("value", None)
    assert crimedb.ibis.seen(t, "geom", "n", extra=t).to_pyarrow()["extra_x"].to_pylist() == [1]
    crimedb.ibis.write_gal(crimedb.ibis.knn_weights(t, "n", "geom", k=2), tmp_path / "w.gal")
    assert (tmp_path / "w.gal").exists()
