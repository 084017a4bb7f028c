import itertools

import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from crimedb_hotspots import knox
from support import column, create, refused, rows

FIRST = np.datetime64("2024-01-01")
CALL = "FROM near_repeat(t, ST_Point(x, y), day, {})"


def table(metres, days, distances=(0, 100, 200, 300, 400), spans=(7, 14, 21, 28)):
    cells = np.zeros((len(distances) + 1, len(spans) + 1))
    apart = pdist(np.reshape(days, (-1, 1)))
    np.add.at(cells, (np.searchsorted(distances, metres), np.searchsorted(spans, apart)), 1)
    return cells[:-1, :-1].ravel()


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30), st.integers(0, 60)), max_size=60))
def test_the_counts_are_those_of_all_pairs(module_con, incidents):
    x, y, days = (np.array([(0, 0, 0), (0, 0, 20), *incidents]) * [50, 50, 1]).T
    create(module_con, "t", x=x, y=y, day=FIRST + days)
    call = CALL.format("permutations := 1, crs := 'planar'")
    expected = table(pdist(np.column_stack([x, y])), days)
    assert column(module_con, f"SELECT observed {call}") == expected.tolist()


def test_degrees_are_measured_on_the_ground_across_the_date_line(con, monkeypatch):
    monkeypatch.setattr(knox, "PAIRS_PER_CALL", 100)
    random = np.random.default_rng(0)
    x, y = (random.normal(180, 0.01, 300) + 180) % 360 - 180, random.normal(60, 0.01, 300)
    days = random.integers(90, size=300)
    create(con, "t", x=x, y=y, day=FIRST + days)
    one, other = np.triu_indices(300, 1)
    metres = pyproj.Geod(ellps="WGS84").inv(x[one], y[one], x[other], y[other])[2]
    found = column(con, "SELECT observed " + CALL.format("crs := 'EPSG:4326'"))
    assert found == table(metres, days).tolist()


def test_the_mean_and_p_values_are_those_of_every_shuffle(con):
    x, days = np.array([0, 0, 60, 150, 190, 900, 950]), np.array([0, 1, 3, 12, 13, 30, 40])
    create(con, "t", x=x, y=0 * x, day=FIRST + days)
    metres, bands = pdist(x[:, None]), ([100, 200], [3, 14])
    tables = np.array([table(metres, each, *bands) for each in itertools.permutations(days)])
    tails = np.minimum((tables >= tables[0]).mean(axis=0), (tables <= tables[0]).mean(axis=0))
    options = "distances := [100, 200], days := [3, 14], permutations := 20000, crs := 'planar'"
    found = rows(con, CALL.format(options))
    assert [row["expected"] for row in found] == pytest.approx(tables.mean(axis=0))
    assert [row["p_value"] for row in found] == pytest.approx(np.minimum(2 * tails, 1), abs=0.015)


def test_it_finds_the_planted_repeats_and_no_others(con):
    con.execute("""CREATE TABLE t AS FROM demo_data('simulated_city')
        WHERE offence IN ('Burglary', 'Assault')""")
    raised = """SELECT grp, distance_band, time_band
        FROM near_repeat(t, geom, occurred_at, by := offence) WHERE risk = 'raised'"""
    assert con.execute(raised).fetchall() == [("Burglary", "0-100 m", "0-7 days")]


def test_a_stray_date_neither_moves_the_table_nor_lengthens_the_data(con):
    con.execute("""CREATE TABLE t AS SELECT geom, occurred_at FROM demo_data('simulated_city')
        WHERE offence = 'Burglary'""")
    call = "FROM near_repeat(t, geom, occurred_at)"
    clean = rows(con, call)
    con.execute("INSERT INTO t SELECT ST_Centroid(ST_Collect(list(geom))), '2042-03-01' FROM t")
    for found, row in zip(rows(con, call), clean, strict=True):
        assert (found["observed"], found["risk"]) == (row["observed"], row["risk"])
        assert found["expected"] == pytest.approx(row["expected"], rel=0.01, abs=0.05)
    con.execute("DELETE FROM t WHERE occurred_at < '2024-12-24'")
    with refused("no shuffle can change"):
        con.execute(call)


def test_bad_calls_name_their_cause(con):
    con.execute("""CREATE TABLE t AS SELECT 5000 AS x, 5000 AS y,
        DATE '2024-01-01' + (i % 30)::INT AS day FROM range(200000) r(i)""")
    for options, message in [
        ("distances := [200, 100]", "rising order"),
        ("days := [30]", "no shuffle can change"),
        ("seed := 1", "nearby pairs times permutations and the limit"),
    ]:
        with refused(message):
            con.execute(CALL.format(options))
