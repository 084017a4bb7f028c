import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from support import column, create, one, refused

CALL = "kde(t, ST_Point(x, y), {})"


def surface(con, options):
    table = con.execute(f"SELECT * EXCLUDE (geom, notes) FROM {CALL.format(options)}").df()
    return table, table[["x", "y"]].to_numpy()


def quartic(metres, radius):
    return 3e6 / np.pi / radius**2 * np.maximum(1 - (metres / radius) ** 2, 0) ** 2


@given(
    st.lists(st.tuples(st.floats(0, 900), st.floats(0, 900), st.floats(0.1, 9)), min_size=1),
    st.floats(150, 500),
    st.floats(0.05, 1),
)
def test_it_equals_a_sum_over_all_points(module_con, points, radius, cell):
    x, y, weight = np.array(points).T
    create(module_con, "t", x=x, y=y, w=weight)
    options = f"weight := w, bandwidth := {radius}, cell_size := {cell * radius}, crs := 'planar'"
    found, centres = surface(module_con, options)
    exact = quartic(cdist(centres, np.column_stack([x, y])), radius) @ weight
    assert np.abs(found.density - exact).max() <= 0.015 * weight.sum() * quartic(0, radius)
    assert found.density.min() >= 0


def test_the_gaussian_kernel_is_scipys_and_keeps_the_total(con):
    points = np.random.default_rng(0).normal(size=(2, 400))
    points = 9000 + 1000 * np.linalg.solve(np.linalg.cholesky(np.cov(points)), points)
    create(con, "t", x=points[0], y=points[1])
    found, centres = surface(con, "kernel := 'gaussian', bandwidth := 300")
    exact = 400e6 * stats.gaussian_kde(points, 0.3)(centres.T)
    assert np.abs(found.density - exact).max() < 0.01 * exact.max()
    assert (found.density * found.cell_size**2).sum() / 1e6 == pytest.approx(400, rel=1e-3)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:2263", "EPSG:3857"])
def test_any_crs_gives_the_density_on_the_ground(con, crs):
    degrees = np.random.default_rng(0).normal([-73.9, 40.7], 0.004, (40, 2)).T
    project = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
    create(con, "t", **dict(zip("xy", project(*degrees), strict=True)))
    options = f"bandwidth := 400, cell_size := 100, crs := '{crs}'"
    found, centres = surface(con, options)
    geod = pyproj.Geod(ellps="WGS84")
    ends = np.array(project(*centres.T, direction="INVERSE"))[:, :, None]
    metres = geod.inv(*np.broadcast_arrays(*ends, *degrees))[2]
    exact = quartic(metres, 400).sum(axis=1)
    assert np.abs(found.density - exact).max() < 0.01 * exact.max()
    cell = one(
        con,
        f"""SELECT ST_CRS(geom) AS crs, ST_Contains(geom, ST_Point(x, y)) AS holds_centre,
            ST_AsText(ST_Transform(geom, 'EPSG:4326')) AS wkt
        FROM {CALL.format(options)} LIMIT 1""",
    )
    assert (cell["crs"], cell["holds_centre"]) == (crs, True)
    area, _ = geod.geometry_area_perimeter(shapely.from_wkt(cell["wkt"]))
    assert area == pytest.approx(100**2, rel=1e-3)


def test_edge_correction_keeps_an_even_density_even(con):
    x, y = np.mgrid[5005:7000:10, 5005:7000:10].reshape(2, -1)
    create(con, "t", x=x, y=y)
    con.execute("""CREATE TABLE town AS
        SELECT 'POLYGON ((5000 5000, 7000 5000, 5000 6900, 5000 5000))'::GEOMETRY AS geom""")
    options = "boundary := town, bandwidth := 300, cell_size := 50"
    found, _ = surface(con, options)
    assert found.density.to_numpy() == pytest.approx(10_000, rel=0.04)
    assert (
        found.n[0] == pytest.approx(19_000, rel=0.01) and found.n_dropped[0] == 40_000 - found.n[0]
    )
    assert surface(con, options + ", edge_correction := false")[0].density.min() < 3000


def test_risk_follows_the_rate_and_not_the_crowd(con):
    random = np.random.default_rng(0)
    x, y = random.normal(9000, 700, (2, 60_000))
    is_hit = random.random(len(x)) < np.where(x > 9700, 0.3, 0.1)
    create(con, "homes", x=x, y=y)
    create(con, "t", x=x[is_hit], y=y[is_hit])
    con.execute("CREATE TABLE at_risk AS SELECT ST_Point(x, y) AS geom, 2 AS flats FROM homes")
    found, _ = surface(con, "against := at_risk, against_weight := flats, bandwidth := 400")
    middle = found[abs(found.y - 9000) < 500]
    for x, rate in (8800, 0.1), (10_200, 0.3):
        near = middle[abs(middle.x - x) < 100]
        assert near.relative_risk.mean() == pytest.approx(rate / is_hit.mean(), rel=0.1)
        assert (near.density / near.against_density).mean() == pytest.approx(rate / 2, rel=0.1)
    assert found.relative_risk[found.against_density == 0].isna().all()


def test_the_default_map_finds_the_planted_spot_and_predicts_it(con):
    con.execute("""CREATE TABLE t AS FROM demo_data('simulated_city') WHERE offence = 'Assault';
        CREATE TABLE cells AS
        WITH earlier AS (FROM t WHERE year(occurred_at) = 2023) FROM kde(earlier, geom)""")
    top = one(con, "SELECT x, y FROM cells ORDER BY density DESC LIMIT 1")
    assert (top["x"], top["y"]) == pytest.approx((-30 + 1800 / 85394, 40 + 2200 / 111035), abs=1e-3)
    [pai] = column(
        con,
        """WITH later AS (FROM t WHERE year(occurred_at) = 2024)
        SELECT pai FROM hotspot_accuracy(cells, density, later, geom, coverage := 0.02)""",
    )
    assert pai > 10


def test_bad_calls_name_their_cause(con):
    create(con, "t", x=[-118.2, -118.21, -118.22, 0], y=[34, 34, 34.01, 0])
    for options, message in [
        ("bandwidth := 300", "stray points"),
        ("bandwidth := 100000", "stray points"),
        ("bandwidth := 100, cell_size := 500", "between the cells' centres"),
        ("weight := 0", "no point of source has a weight"),
        ("weight := (x = 0)::INT", "suggest no bandwidth"),
    ]:
        with refused(message):
            con.execute(f"FROM {CALL.format(options + ', crs := ' + repr('EPSG:4326'))}")
