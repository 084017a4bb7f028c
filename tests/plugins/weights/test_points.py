import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import column, create, one, refused, rows

crowded = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=50)
GEOM = "ST_Point(x, y), crs := 'planar'"


def create_points(con, points):
    x, y = np.array(points, dtype=float)[::-1].T
    create(con, "p", id=np.arange(len(x))[::-1], x=x, y=y)


def squared(one, other):
    return (one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2


@given(crowded, st.integers(1, 12))
def test_knn_breaks_ties_by_id(module_con, points, k):
    k = min(k, len(points) - 1)
    create_points(module_con, points)
    expected = [
        (focal, neighbor, 1)
        for focal, point in enumerate(points)
        for _, neighbor in sorted(
            (squared(point, other), n) for n, other in enumerate(points) if n != focal
        )[:k]
    ]
    assert module_con.execute(f"FROM knn_weights(p, id, {GEOM}, k := {k})").fetchall() == expected


@given(crowded, st.integers(1, 5))
def test_a_band_includes_its_edge_and_lists_islands(module_con, points, reach):
    create_points(module_con, np.array(points) * 0.1)
    expected = []
    for focal, point in enumerate(points):
        near = [
            n for n, other in enumerate(points) if n != focal and squared(point, other) <= reach**2
        ]
        expected += [(focal, neighbor, 1) for neighbor in near] or [(focal, focal, 0)]
    band = f"FROM distance_weights(p, id, {GEOM}, power := 0, max_distance := {reach / 10})"
    assert module_con.execute(band).fetchall() == expected


def test_lon_lat_neighbors_match_geodesics(con):
    random = np.random.default_rng(0)
    x, y = random.uniform(-30, 30, 200), random.uniform(55, 75, 200)
    create(con, "p", id=range(200), x=x, y=y)
    grids = [np.repeat(x, 200), np.repeat(y, 200), np.tile(x, 200), np.tile(y, 200)]
    metres = pyproj.Geod(ellps="WGS84").inv(*grids)[2].reshape(200, 200)
    source = "p, id, ST_Point(x, y), crs := 'EPSG:4326'"
    nearest = column(con, f"SELECT neighbor FROM knn_weights({source}, k := 3)")
    assert nearest == np.argsort(metres)[:, 1:4].ravel().tolist()
    weights = column(con, f"SELECT weight FROM distance_weights({source}, max_distance := 5e5)")
    assert weights == pytest.approx(metres[(metres > 0) & (metres <= 5e5)] ** -2.0, rel=1e-5, abs=0)


def test_a_pile_on_one_address_is_not_quadratic(con):
    con.execute(
        "CREATE TABLE p AS SELECT range AS id, 0 AS x, id // 299999 AS y FROM range(300000)"
    )
    result = one(
        con, f"SELECT count(*) n, max(neighbor) top FROM knn_weights(p, id, {GEOM}, k := 2)"
    )
    assert result == {"n": 600_000, "top": 2}


@pytest.mark.parametrize("call", ["knn_weights({}, k := 1)", "distance_weights({}, power := 0)"])
@pytest.mark.parametrize(
    "missing", ["NULL", "'POINT EMPTY'::GEOMETRY", "'POLYGON EMPTY'::GEOMETRY"]
)
def test_a_row_with_no_location_is_an_island(con, call, missing):
    create_points(con, [(0, 0), (1, 1), (2, 2)])
    arguments = f"p, id, if(id = 1, {missing}, ST_Point(x, y)), crs := 'planar'"
    assert con.execute(f"FROM {call.format(arguments)}").fetchall() == [
        (0, 2, 1),
        (1, 1, 0),
        (2, 0, 1),
    ]


@pytest.mark.parametrize(
    ("size", "call", "message"),
    [
        (3, f"knn_weights(p, id, {GEOM})", "k is 8 but each point has only 2 others"),
        (
            3,
            "distance_weights(p, id, ST_Point(x // 2, 999))",
            r"2 rows \(id 0, 1\) on a spot shared",
        ),
        (3, "knn_weights(p, id, ST_Point(1 / x, 999), k := 1)", r"infinite in 1 row \(id 0\)"),
        (10**5, f"distance_weights(p, id, {GEOM})", "9,999,900,000 links.*set max_distance"),
        (10**5, f"distance_weights(p, id, {GEOM}, max_distance := 1e4)", "lower max_distance"),
        (10**5, f"knn_weights(p, id, {GEOM}, k := 9999)", "the limit is 50,000,000; lower k"),
    ],
)
def test_what_cannot_be_built_is_refused(con, size, call, message):
    con.execute(f"CREATE TABLE p AS SELECT range AS id, id AS x, 0 AS y FROM range({size})")
    with refused(message):
        rows(con, f"FROM {call}")


@pytest.mark.parametrize(
    ("builder", "bad_rows"),
    [
        ("contiguity_weights({})", "id > 0"),
        ("distance_weights({})", "id > 0"),
        ("knn_weights({}, k := 3)", "id > 0"),
        ("knn_weights({}, k := 3)", "id > 37005"),
    ],
)
def test_a_group_that_cannot_be_linked_stays_as_islands(con, builder, bad_rows):
    con.execute(f"""
        CREATE TABLE good AS SELECT fips AS id, geom, 'good' AS part FROM demo_data('nc_counties');
        CREATE TABLE bad AS SELECT id, if({bad_rows}, NULL, geom) AS geom, 'bad' AS part FROM good;
        CREATE TABLE t AS FROM good UNION ALL FROM bad;
        CREATE TABLE w AS FROM {builder.format("t, id, geom, by := part")}""")
    alone = rows(con, f"FROM {builder.format('good, id, geom')}")
    assert rows(con, "SELECT * EXCLUDE (grp) FROM w WHERE grp = 'good'") == alone
    islands = "SELECT focal = neighbor AND weight = 0 FROM w WHERE grp = 'bad'"
    assert column(con, islands) == [True] * 100
    bad, good = rows(con, "FROM moran(t, id, id, w, by := part) ORDER BY grp")
    assert (bad["statistic"], good["statistic"] is None) == (None, False)
    assert "neighbo" in bad["notes"][0]
    with refused("NULL or empty in every row|only 2 others"):
        rows(con, f"FROM {builder.format('bad, id, geom')}")
