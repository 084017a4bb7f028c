import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from crimedb_areas.locating import AreaIndex
from support import column, create, one, refused, rows


def squares(con, *wkts):
    create(con, "a", g=[each and each.wkt for each in wkts])


def test_every_group_has_every_area_and_a_border_counts_once(con):
    squares(con, shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1), None)
    places = ["POINT (0.5 0.5)", "POINT (1 0.5)", "POINT (0 0)", "POINT (9 9)", None, "POINT EMPTY"]
    create(con, "p", g=[*places, "POINT (1 1)"], kind=["x"] * 6 + [None])
    found = con.execute(
        "SELECT grp, count, n_outside, n_dropped FROM count_in_areas(a, g, p, g, by := kind)"
    )
    assert found.fetchall() == [
        *[("x", 2, 1, 2), ("x", 1, 1, 2), ("x", None, 1, 2)],
        *[(None, 0, 0, 0), (None, 1, 0, 0), (None, None, 0, 0)],
    ]


def test_overlaps_count_once_unless_asked_and_repeated_areas_alike(con):
    squares(con, shapely.box(0, 0, 2, 2), shapely.box(1, 1, 3, 3), shapely.box(0, 0, 2, 2))
    create(con, "p", g=["POINT (1.5 1.5)", "POINT (0 1)"])
    found = rows(con, "FROM count_in_areas(a, g, p, g)")
    assert [row["count"] for row in found] == [1, 1, 1]
    assert found[0]["notes"] == ["Areas overlap at 1 of the points, which count once."]
    create(con, "p", g=["POINT (1.5 1.5)"] * 20)
    with refused("overlap widely; add overlapping := 'each'"):
        rows(con, "FROM count_in_areas(a, g, p, g)")
    each = "SELECT count FROM count_in_areas(a, g, p, g, overlapping := 'each')"
    assert column(con, each) == [20, 20, 20]


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_the_index_agrees_with_geos(seed):
    random = np.random.default_rng(seed)
    blobs = shapely.buffer(shapely.points(random.random((40, 2)) * 10), random.random(40) + 0.1)
    areas = np.array([a.symmetric_difference(b).union(c) for a, b, c, _ in blobs.reshape(10, 4)])
    x, y = random.random((2, 3000)) * 12 - 1
    # Rays that pass through vertices are the classic failure.
    y[:500] = random.choice(shapely.get_coordinates(areas)[:, 1], 500)
    index = AreaIndex(areas)
    index.locate(x + 0.004, y - 0.003)  # What the index remembers must hold for neighbours too.
    starts, found = index.locate(x, y)
    inside = np.zeros((len(x), len(areas)), bool)
    inside[np.repeat(np.arange(len(x)), np.diff(starts)), found] = True
    assert np.array_equal(inside, shapely.contains_xy(areas, x[:, None], y[:, None]))


def test_points_along_slanting_borders_count_once():
    random = np.random.default_rng(0)
    centres = shapely.multipoints(random.random((200, 2)) + np.array([-74, 40]))
    cells = shapely.get_parts(shapely.voronoi_polygons(centres))
    on_borders = shapely.line_interpolate_point(
        shapely.boundary(cells)[:, None], random.random((200, 20)), normalized=True
    )
    x, y = shapely.get_coordinates([*on_borders.ravel(), *cells]).T
    assert set(np.diff(AreaIndex(cells).locate(x, y)[0])) == {1}


def test_systems_are_reconciled_or_refused(con):
    con.execute("""
        CREATE TABLE a AS FROM demo_data('nc_counties');
        CREATE TABLE p AS SELECT ST_Transform(ST_PointOnSurface(geom), 'EPSG:2264') AS g FROM a;
        CREATE TABLE bare AS SELECT g::GEOMETRY AS g FROM p""")
    for call in ("p, g", "bare, g, crs := 'epsg:2264'"):
        assert column(con, f"SELECT count FROM count_in_areas(a, geom, {call})") == [1] * 100
    for call, message in [
        ("a, geom, bare, g", "only one of area_geom and geom has a CRS"),
        ("a, geom, p, g, crs := 'EPSG:27700'", "already has another CRS"),
        ("a, geom, a, name", "geom holds a value that is not a geometry"),
        ("p, g, a, geom", "area_geom must hold polygons, not a Point"),
    ]:
        with refused(f"count_in_areas: .*{message}"):
            con.execute(f"FROM count_in_areas({call})").fetchall()


def test_calls_in_one_statement_keep_their_own_areas(con):
    squares(con, shapely.box(0, 0, 1, 1))
    con.execute("""PREPARE both_counts AS
        WITH b AS (SELECT ST_MakeEnvelope(0, 0, 5000, 1) AS g),
            p AS (SELECT ST_Point(i + 0.5, 0.5) AS g FROM range(9000) t(i))
        SELECT one.count, two.count
        FROM count_in_areas(a, g, p, g) one, count_in_areas(b, g, p, g) two""")
    for _ in range(2):
        assert con.execute("EXECUTE both_counts").fetchall() == [(1, 5000)]


@pytest.mark.parametrize(
    ("areas", "incidents"),
    [
        ("uk_police_leeds/leeds_lsoa_2011.geojson", "uk_police_leeds/2018-07*"),
        ("cakemap/wards.gpkg", "uk_police_leeds/2018-07*"),
    ],
)
def test_real_counts_equal_a_spatial_join(con, shared, areas, incidents):
    con.execute(f"""
        CREATE TABLE a AS FROM read_areas('{shared}/data/{areas}');
        CREATE TABLE p AS FROM read_incidents('{shared}/data/{incidents}')""")
    joined = """SELECT count(p.geom) FROM a
        LEFT JOIN (SELECT ST_Transform(p.geom, ST_CRS(a.geom)) AS geom FROM p, (FROM a LIMIT 1) a) p
        ON ST_Intersects(a.geom, p.geom) GROUP BY a.rowid ORDER BY a.rowid"""
    each = "SELECT count FROM count_in_areas(a, geom, p, geom, overlapping := 'each')"
    assert column(con, each) == column(con, joined)
    total = """SELECT sum(count) + any_value(n_outside) AS located,
        any_value(n_dropped) AS not_located
        FROM count_in_areas(a, geom, p, geom)"""
    assert one(con, total) == {"located": 31_635 - 883, "not_located": 883}
