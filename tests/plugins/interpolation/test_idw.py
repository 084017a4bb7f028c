import json

import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import column, create, one, refused, rows

IDW = "SELECT estimate FROM idw(s, ST_Point(x, y), z, t, ST_Point(x, y), {})"
CV = "FROM idw_cv(s, ST_Point(x, y), z, {})"


@pytest.fixture
def reference(con, shared):
    folder = shared / "reference"
    con.execute(
        f"CREATE TABLE s AS FROM '{folder}/meuse.csv';"
        f"CREATE TABLE t AS FROM '{folder}/meuse_targets.csv'"
    )
    return json.loads((folder / "idw.json").read_text())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("power1", "power := 1"),
        ("power2", "power := 2"),
        ("power2_5", "power := 2.5"),
        ("power2_nmax", "neighbors := 12"),
        ("power2_maxdist", "max_distance := 400"),
        ("power2_nmax_maxdist_nmin", "neighbors := 12, min_neighbors := 3, max_distance := 400"),
    ],
)
def test_estimates_match_gstat(con, reference, name, options):
    ours, expected = np.array([column(con, IDW.format(options)), reference[name]["pred"]], float)
    assert ours == pytest.approx(expected, rel=1e-9, nan_ok=True)


def test_cross_validation_matches_gstat(con, reference):
    found = rows(con, CV.format("powers := [1, 2]")) + rows(
        con, CV.format("powers := [2], neighbors := 12")
    )
    [variance] = column(con, "SELECT var_pop(z) FROM s")
    for row, name in zip(found, ["loo_power1", "loo_power2", "loo_power2_nmax"], strict=True):
        rmse, mae = reference[name]["rmse"], reference[name]["mae"]
        assert [row["rmse"], row["mae"], row["r2"]] == pytest.approx(
            [rmse, mae, 1 - rmse**2 / variance], rel=1e-9
        )


def by_hand(metres, values, weigh, reach):
    if (metres == 0).any():
        return values[metres == 0].mean()
    near = metres <= reach
    return np.average(values[near], weights=weigh(metres[near])) if near.any() else None


DECAYS = {
    "power := 2": lambda d: d**-2,
    "power := 0": np.ones_like,
    "power := 3.5": lambda d: d**-3.5,
    "decay_distance := 2": lambda d: np.exp(-d / 2),
}
points = st.lists(
    st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(-9, 9)), min_size=2, max_size=25
)


@given(points, st.sampled_from(list(DECAYS)), st.sampled_from([None, 1, 3]))
def test_crowded_points_match_a_sum_by_hand(module_con, known, decay, reach):
    x, y, z = np.array(known, dtype=float).T
    create(module_con, "s", x=x, y=y, z=z)
    across, up = np.indices((8, 8)).reshape(2, -1)
    create(module_con, "t", x=across, y=up)
    options = f"max_distance := {reach or 'NULL'}, crs := 'planar'"
    expected = [
        by_hand(np.hypot(x - a, y - b), z, DECAYS[decay], reach or 99)
        for a, b in zip(across, up, strict=True)
    ]
    assert column(module_con, IDW.format(f"{decay}, {options}")) == pytest.approx(expected)

    others = ~np.eye(len(z), dtype=bool)
    left_out = [
        by_hand(np.hypot(x - x[n], y - y[n])[at], z[at], DECAYS["power := 2"], reach or 99)
        for n, at in enumerate(others)
    ]
    errors = [
        abs(guess - value) for guess, value in zip(left_out, z, strict=True) if guess is not None
    ]
    if (
        errors
        and np.ptp(z)
        and np.ptp([z.mean(), *(v for g, v in zip(left_out, z, strict=True) if g is not None)])
    ):
        row = one(module_con, CV.format(f"powers := [2], {options}"))
        assert [row["mae"], row["n"]] == pytest.approx([np.mean(errors), len(errors)])


@pytest.mark.parametrize("span", [3, 40])
def test_lon_lat_is_weighed_by_metres(con, span):
    random = np.random.default_rng(0)
    x, y, z = random.uniform(0, span, 30), random.uniform(40, 40 + span, 30), random.random(30)
    create(con, "s", x=x[5:], y=y[5:], z=z[5:])
    create(con, "t", x=x[:5], y=y[:5])
    geodesic = pyproj.Geod(ellps="WGS84")
    weights = [
        geodesic.inv(np.full(25, x[n]), np.full(25, y[n]), x[5:], y[5:])[2] ** -2.0
        for n in range(5)
    ]
    expected = [np.average(z[5:], weights=each) for each in weights]
    assert column(con, IDW.format("crs := 'EPSG:4326'")) == pytest.approx(
        expected, rel=1e-6 if span == 3 else 1e-4
    )


def test_all_coincident_points_count_and_far_targets_do_not_underflow(con):
    create(con, "s", x=[0, 0, 0, 500], y=[0, 0, 0, 0], z=[1, 2, 6, 50])
    create(con, "t", x=[0, 1e7], y=[0, 0])
    assert column(con, IDW.format("neighbors := 1")) == [3, 50]
    assert column(con, IDW.format("decay_distance := 1")) == [3, 50]


def test_noise_makes_a_worthless_surface(con):
    x, y, z = np.random.default_rng(1).random((3, 500)) * 1000
    create(con, "s", x=x, y=y, z=z)
    for row in rows(con, CV.format("powers := [2, 3], decay_distances := [20]")):
        assert row["r2"] < 0
        assert "no better than the plain mean" in row["notes"][0]


def test_too_many_pairs_are_refused(con):
    con.execute(
        "CREATE TABLE s AS SELECT range AS x, 0 AS y, 1 AS z FROM range(500000);"
        "CREATE VIEW t AS FROM s"
    )
    with refused("250,000,000,000 pairs.*set neighbors"):
        rows(con, IDW.format("power := 2"))
