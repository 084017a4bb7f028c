import numpy as np
import pytest
from scipy import stats

from support import column, create, one, refused, rows

CALL = "FROM hotspot_accuracy(cells, {}, later, ST_Point(x, y), coverage := {}, crs := '{}')"


@pytest.fixture
def grid(con):
    con.execute("""CREATE TABLE cells AS SELECT i, i * 37 % 100 AS score,
        ST_MakeEnvelope(i % 10, i // 10, i % 10 + 1, i // 10 + 1) AS geom FROM range(100) r(i)""")
    return con


def test_it_equals_a_count_cell_by_cell(grid):
    x, y = np.random.default_rng(0).triangular(0, 2, 11, (2, 500))
    create(grid, "later", x=x, y=y)
    counts = np.histogram2d(y, x, np.arange(11))[0].ravel()
    by_score, n = counts[np.argsort(-(np.arange(100) * 37 % 100))], int(counts.sum())
    for row in rows(grid, CALL.format("score", [0.05, 0.3, 1], "planar")):
        top = round(100 * row["coverage"])
        hits = int(by_score[:top].sum())
        assert (row["n"], row["n_outside"], row["threshold"]) == (n, 500 - n, 100 - top)
        assert (row["hit_rate"], row["pai"]) == pytest.approx((hits / n, hits / n / top * 100))
        assert row["pei"] == pytest.approx(hits / np.sort(counts)[-top:].sum())
        tests = [stats.binomtest(hits, n, top / 100, side) for side in ("less", "greater")]
        assert row["p_value"] == pytest.approx(min(2 * min(test.pvalue for test in tests), 1))
        assert (row["ci_low"], row["ci_high"]) == pytest.approx(
            stats.binomtest(hits, n).proportion_ci()
        )


def test_ties_earn_no_credit_and_borders_count_once(grid):
    create(grid, "later", x=[1, 1, 2, 2], y=[1, 1, 1, 5])
    row = one(grid, CALL.format("7", [0.123], "planar"))
    assert (row["n"], row["pai"]) == (4, pytest.approx(1))


@pytest.mark.parametrize(
    "shapes",
    [
        [f"ST_MakeEnvelope({x}, {y}, {x + 2}, {y + 2})" for x in (0, 2) for y in (0, 2)],
        ["'POLYGON((0 0, 4 0, 4 4, 0 0))'::GEOMETRY", "'POLYGON((0 0, 4 4, 0 4, 0 0))'::GEOMETRY"],
        ["'POLYGON((0 0, 4 4, 0 4, 0 0))'::GEOMETRY", "'POLYGON((0 0, 4 0, 4 4, 0 0))'::GEOMETRY"],
        ["ST_MakeEnvelope(0, 0, 2.5, 4)", "ST_MakeEnvelope(2, 0, 4.5, 4)"],
    ],
)
def test_borders_fall_as_in_count_in_areas(con, shapes):
    values = ", ".join(f"({number}, {shape})" for number, shape in enumerate(shapes))
    con.execute(f"CREATE TABLE cells AS FROM (VALUES {values}) v(i, geom)")
    x, y = np.repeat(np.divmod(np.arange(25), 5), np.arange(1, 26), axis=1)
    create(con, "later", x=x, y=y)
    counted = (
        "SELECT count FROM count_in_areas(cells, geom, later, ST_Point(x, y), crs := 'planar')"
    )
    calls = [
        CALL.format(f"(i = {i})::INT", [1 / len(shapes)], "planar") for i in range(len(shapes))
    ]
    assert [one(con, call)["hits"] for call in calls] == column(con, counted)


def test_cells_that_are_listed_twice_are_refused(grid):
    create(grid, "later", x=np.linspace(0.1, 9.9, 50), y=[0.5] * 50)
    grid.execute("INSERT INTO cells FROM cells")
    with refused("overlap widely"):
        grid.execute(CALL.format("score", [0.1], "planar"))


def test_cells_in_degrees_weigh_by_their_true_area(con):
    con.execute("""CREATE TABLE cells AS SELECT y AS score,
        ST_MakeEnvelope(0, y, 0.1, y + 0.1) AS geom FROM (VALUES (0), (60)) v(y)""")
    create(con, "later", x=[0.05], y=[60.05])
    row = one(con, CALL.format("score", [0.34], "EPSG:4326"))
    assert row["hit_rate"] == 1
    assert row["area_km2"] == pytest.approx(0.34 * (123.1 + 62.1), rel=0.002)


def test_bad_calls_name_their_cause(grid):
    create(grid, "later", x=[50], y=[50])
    with refused("no incident of later lies in a cell"):
        grid.execute(CALL.format("score", [0.1], "planar"))
    grid.execute("UPDATE cells SET geom = ST_Centroid(geom)")
    with refused("has no area"):
        grid.execute(CALL.format("score", [0.1], "planar"))
