import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from support import column, create, one, refused, rows


def links(con, shapes, options=""):
    create(
        con, "shapes", id=range(len(shapes)), geom=shapely.to_wkb(np.array(shapes, dtype=object))
    )
    result = con.execute(f"FROM contiguity_weights(shapes, id, geom{options}) WHERE weight = 1")
    return {(focal, neighbor) for focal, neighbor, _ in result.fetchall()}


def geos_links(shapes, rook=False, distance=0):
    shapes = np.array(shapes, dtype=object)
    one, other = shapely.STRtree(shapes).query(shapes, "dwithin", distance)
    keep = one != other
    if rook:
        keep &= shapely.relate_pattern(shapes[one], shapes[other], "T********") | (
            shapely.relate_pattern(shapes[one], shapes[other], "****1****")
        )
    return set(zip(one[keep].tolist(), other[keep].tolist(), strict=True))


@pytest.mark.parametrize("rule", ["queen", "rook"])
def test_columbus_matches_spdep(con, shared, rule):
    con.execute(f"CREATE TABLE c AS FROM ST_Read('{shared}/data/columbus/columbus.shp')")
    ours = con.execute(
        f"SELECT focal, neighbor FROM contiguity_weights(c, POLYID, geom, rule := '{rule}')"
    )
    assert (
        ours.fetchall()
        == con.execute(f"FROM '{shared}/reference/columbus_{rule}.csv' ORDER BY ALL").fetchall()
    )


@pytest.mark.parametrize(
    ("file", "islands"),
    [
        ("uk_police_leeds/leeds_lsoa_2011.geojson", 0),
        ("nyc_areas/tracts_2010.shp", 3),
        ("nyc_areas/precincts.shp", 0),
        ("malaysia/districts.geojson", 2),
        ("la_boundaries/lapd_divisions.geojson", 0),
        ("la_boundaries/reporting-districts.shp", 0),
        ("minas_gerais/municipalities.geojson", 0),
        ("guerry/guerry.shp", 0),
    ],
)
def test_real_boundaries_match_geos_on_repaired_polygons(con, shared, file, islands):
    shapes = shapely.from_wkb(
        column(con, f"SELECT ST_AsWKB(geom) FROM ST_Read('{shared}/data/{file}')")
    )
    ours = links(con, shapes)
    valid = shapely.make_valid(shapes)
    assert ours >= geos_links(valid)
    # Borders that rounding has parted count too. A billionth of a degree is 0.1 mm.
    assert ours == geos_links(valid, distance=1e-9)
    assert len(shapes) - len({focal for focal, _ in ours}) == islands


corner = st.tuples(st.integers(0, 9), st.integers(0, 9))
hull = st.lists(corner, min_size=3, max_size=5).map(
    lambda corners: shapely.MultiPoint(corners).convex_hull
)
holed = st.tuples(hull, hull).map(lambda pair: pair[0] if pair[1].area == 0 else pair[0] - pair[1])
maps = st.lists((hull | holed).filter(lambda shape: shape.area > 0), min_size=2, max_size=8)


@given(st.lists(hull.filter(lambda shape: shape.area > 0), min_size=2, max_size=10), st.booleans())
def test_convex_polygons_match_geos(module_con, shapes, rook):
    assert links(module_con, shapes, ", rule := 'rook'" * rook) == geos_links(shapes, rook)


@given(maps, st.sampled_from([0.001, 0.73, 2.31]))
def test_tolerance_matches_geos_distance(module_con, shapes, tolerance):
    ours = links(module_con, shapes, f", tolerance := {tolerance}, crs := 'planar'")
    assert ours == geos_links(shapes, distance=tolerance)


def test_rounding_does_not_split_a_computed_grid(con):
    cells = [
        shapely.affinity.rotate(
            shapely.box(x * 0.1, y * 0.1, x * 0.1 + 0.1, y * 0.1 + 0.1), 17, (50, 9)
        )
        for x in range(20)
        for y in range(20)
    ]
    assert len(links(con, cells, ", rule := 'rook'")) == 4 * 19 * 20
    assert len(links(con, cells)) == 4 * 19 * 20 + 4 * 19 * 19


def test_tolerance_is_in_metres_and_a_rook_still_ignores_corners(con):
    # At 60 degrees north the gaps are 5.6 m from west to east and 11.1 m from south to north.
    cells = [shapely.box(x, 60 + y, x + 0.0099, 60.0099 + y) for x in (0, 0.01) for y in (0, 0.01)]
    counts = [
        len(links(con, cells, f", tolerance := {metres}, rule := '{rule}', crs := 'EPSG:4326'"))
        for metres, rule in [(5, "queen"), (6, "queen"), (12, "queen"), (13, "queen"), (13, "rook")]
    ]
    assert counts == [0, 4, 8, 12, 8]


def test_holes_nesting_collections_and_a_third_dimension(con):
    shapes = shapely.from_wkt(
        [
            "POLYGON((0 0, 10 0, 10 10, 0 10, 0 0), (1 1, 5 1, 5 5, 1 5, 1 1))",
            "POLYGON((2 2, 3 2, 3 3, 2 2))",
            "POLYGON Z((7 7 1, 8 7 1, 8 8 1, 7 7 1))",
            "GEOMETRYCOLLECTION(POINT(2 2), POLYGON((10 2, 12 2, 10 4, 10 2)))",
            "MULTIPOLYGON(EMPTY, ((20 0, 22 2, 22 0, 20 2, 20 0)))",
            "POLYGON((22 0.5, 22 0.5, 23 1, 22 1.5, 22 0.5))",
        ]
    )
    assert {link for link in links(con, shapes) if link[0] < link[1]} == {(0, 2), (0, 3), (4, 5)}


def test_null_and_empty_geometry_are_islands_and_ids_keep_their_type(con):
    con.execute("""CREATE TABLE a AS
        SELECT id::DECIMAL(3, 1) AS id, geom::GEOMETRY AS geom FROM (VALUES
        (1.5, NULL), (2, 'POLYGON((0 0, 1 0, 0 1, 0 0))'), (3, 'POLYGON EMPTY')) v(id, geom)""")
    result = con.sql("FROM contiguity_weights(a, id, geom)")
    assert list(map(str, result.types)) == ["DECIMAL(3,1)", "DECIMAL(3,1)", "DOUBLE"]
    assert result.fetchall() == [(1.5, 1.5, 0), (2, 2, 0), (3, 3, 0)]
    with refused(r"id is missing in 1 row \(row 2\)"):
        rows(con, "FROM contiguity_weights(a, nullif(id, 2), geom)")
    with refused("geom is NULL or empty in every row"):
        rows(con, "FROM contiguity_weights(a, id, NULL)")
    with refused(r"geom is not a polygon in 3 rows.*knn_weights"):
        rows(con, "FROM contiguity_weights(a, id, ST_Point(id, id))")


def test_one_polygon_is_an_island(con):
    only = "WITH a AS (SELECT 'x' AS id, ST_MakeEnvelope(0, 0, 1, 1) AS geom)"
    expected = {"focal": "x", "neighbor": "x", "weight": 0}
    assert one(con, f"{only} FROM contiguity_weights(a, id, geom)") == expected


def test_stacked_polygons_past_the_limit_are_refused(con):
    con.execute(
        "CREATE TABLE a AS SELECT range id, ST_MakeEnvelope(0, 0, 1, 1) geom FROM range(50000)"
    )
    with refused("the limit is 50,000,000; lower tolerance"):
        rows(con, "FROM contiguity_weights(a, id, geom)")
