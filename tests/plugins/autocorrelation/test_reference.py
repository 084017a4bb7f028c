"""Agreement with spdep's published values, and with esda where there are none."""

import json

import esda
import libpysal
import numpy as np
import pytest

from support import column, one, rows

CASES = [("columbus_autocorrelation", "columbus_queen"), ("columbus_islands", "columbus_islands")]


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-18)


def load(con, shared, values, data, edges):
    folder = shared / "reference"
    con.execute(f"""
        CREATE TABLE t AS FROM '{folder}/{data}.csv';
        CREATE TABLE w AS
        SELECT t.id AS focal, coalesce(neighbor, t.id) AS neighbor,
               (neighbor IS NOT NULL)::INT weight
        FROM t LEFT JOIN '{folder}/{edges}.csv' USING (id)
    """)
    return json.loads((folder / f"{values}.json").read_text())


def assert_test(row, expected):
    ours = [row[name] for name in ("statistic", "expected", "variance", "z", "p_value")]
    assert ours == close(
        [expected[name] for name in ("statistic", "expectation", "variance", "z", "p")]
    )


@pytest.mark.parametrize("function", ["moran", "geary"])
@pytest.mark.parametrize(("values", "edges"), CASES)
def test_global_tests(con, shared, values, edges, function):
    reference = load(con, shared, values, "columbus", edges)
    row = one(con, f"FROM {function}(t, id, crime, w)")
    assert_test(row, reference[f"{function}_randomisation"])
    assert row["n"] == 49 - len(reference.get("islands", []))
    assert row["p_permutation"] == 0.002


@pytest.mark.parametrize(
    ("name", "builder"),
    [
        ("moran_inverse_distance_squared", "distance_weights({})"),
        ("moran_knn4", "knn_weights({}, k := 4)"),
    ],
)
def test_moran_on_our_own_weights(con, shared, name, builder):
    reference = load(con, shared, "columbus_autocorrelation", "columbus", "columbus_queen")
    built = builder.format("t, id, ST_Point(x, y), crs := 'planar'")
    assert_test(one(con, f"WITH b AS (FROM {built}) FROM moran(t, id, crime, b)"), reference[name])


@pytest.mark.parametrize(("values", "edges"), CASES)
def test_local_statistics(con, shared, values, edges):
    reference = load(con, shared, values, "columbus", edges)
    expected, islands = reference["local_moran_conditional"], reference.get("islands", [])
    result = rows(con, "FROM local_moran(t, id, crime, w)")
    assert [row["local_i"] for row in result] == close(expected["Ii"])
    for row, quadrant in zip(result, expected["quadrant"], strict=True):
        if row["id"] in islands:
            assert [row[name] for name in ("quadrant", "spatial_lag", "p_value")] == [None] * 3
            assert row["cluster"] == "no neighbors"
        else:
            assert row["quadrant"] == quadrant.lower()
    for standardize, name in [("true", "gi_star_row"), ("false", "gi_star_binary")]:
        gi_z = f"SELECT gi_z FROM getis_ord(t, id, crime, w, standardize := {standardize})"
        assert column(con, gi_z) == close(reference[name]["z"])


def test_rates(con, shared):
    reference = load(con, shared, "nc_sids_rates", "nc_sids", "nc_sids_queen")
    result = rows(con, "FROM smooth_rates(t, sid74, bir74)")
    assert [row["raw_rate"] for row in result] == close(reference["eb_global"]["raw"])
    assert [row["smoothed_rate"] for row in result] == close(reference["eb_global"]["eb"])
    row = one(con, "FROM moran_rate(t, id, sid74, bir74, w)")
    assert row["statistic"] == close(reference["eb_moran"]["statistic"])
    assert_test(one(con, "FROM moran(t, id, sid74 / bir74, w)"), reference["moran_raw_rate"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_the_rest_against_esda(con, shared):
    load(con, shared, "columbus_autocorrelation", "columbus", "columbus_queen")
    crime, income = np.array(con.execute("SELECT crime, inc FROM t").fetchall()).T
    neighbors = con.execute("SELECT focal, list(neighbor) FROM w GROUP BY 1 ORDER BY 1").fetchall()
    weights = libpysal.weights.W(dict(neighbors))

    peer = esda.Join_Counts((crime > 35).astype(int), weights, permutations=0)
    assert column(con, "SELECT joins FROM join_counts(t, id, crime > 35, w)") == [
        peer.bb,
        peer.bw,
        peer.ww,
    ]
    peer = esda.Moran(crime, weights, transformation="b", permutations=0)
    row = one(con, "FROM moran(t, id, crime, w, standardize := false)")
    assert [row["statistic"], row["z"]] == close([peer.I, peer.z_rand])
    sums = column(con, "SELECT spatial_lag FROM spatial_lag(t, id, crime, w, standardize := false)")
    assert sums == close(libpysal.weights.lag_spatial(weights, crime))
    peer = esda.Moran_BV(crime, income, weights, permutations=0)
    assert one(con, "FROM moran_bivariate(t, id, crime, inc, w)")["statistic"] == close(peer.I)
    means = column(con, "SELECT spatial_lag FROM spatial_lag(t, id, crime, w)")
    assert means == close(libpysal.weights.lag_spatial(weights, crime))
