"""The small functions that plugins share."""

import numpy as np
import pyarrow as pa
import pyproj
import pytest
import shapely

import crimedb

PLANE = crimedb.Space("geom", "planar", lambda: (np.zeros(1), np.zeros(1)))


def read(texts):
    wkb = shapely.to_wkb(shapely.from_wkt(np.array(["POINT (9 9)", *texts], dtype=object)))
    return crimedb.Shapes.from_wkb(pa.array(wkb, pa.binary())[1:], PLANE)


def spelled(shapes):
    return shapely.to_wkt(shapes.geometries).tolist()


def test_keys_are_numbered_in_order_and_matched_across_types():
    labels, codes = crimedb.encode(pa.array([10.0, None, 2.0, np.nan, 10.0]))
    assert (labels.to_pylist(), codes.tolist()) == ([2, 10], [1, -1, 0, -1, 1])
    assert crimedb.locate(pa.array([7, 8]), pa.array(["9", "7"])).tolist() == [1, -1]


def test_a_list_says_how_many_it_leaves_out():
    assert [crimedb.listed("abc", limit) for limit in (2, 3)] == ["a, b and 1 more", "a, b, c"]


def test_nested_collections_come_apart():
    nested = (
        "GEOMETRYCOLLECTION (GEOMETRYCOLLECTION (MULTIPOINT (1 1, 2 2)), LINESTRING (0 0, 1 1))"
    )
    parts, rows = crimedb.single_parts(shapely.from_wkt(["POINT (0 0)", nested]))
    assert (shapely.get_type_id(parts).tolist(), rows.tolist()) == ([0, 0, 0, 1], [0, 1, 1, 1])


def test_an_area_in_degrees_is_that_on_the_ellipsoid():
    shapes = np.array([shapely.box(10, 60, 10.1, 60.1), shapely.Point(10, 60)])
    space = crimedb.Space("geom", "EPSG:4326", lambda: tuple(shapely.get_coordinates(shapes).T))
    expected, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(shapes[0])
    assert PLANE.is_flat and not space.is_flat
    assert space.area(shapes) == pytest.approx([expected, 0], rel=1e-5)


@pytest.mark.parametrize("second", ["POINT (0 5)", None])
def test_plain_points_are_read_as_coordinates_and_are_still_shapes(second):
    texts = ["POINT (1 2)", second, "POINT (3.5 -4)"]
    shapes = read(texts)
    assert (shapes.points.x[2], shapes.points.y[2]) == (3.5, -4)
    assert spelled(shapes) == texts
    assert spelled(shapes.take(np.array([2, 1]))) == texts[:0:-1]
    assert shapes.is_missing().tolist() == [False, second is None, False]
    assert np.array_equal(shapes.coordinates(), shapely.get_coordinates(shapes.geometries).T)


@pytest.mark.parametrize("other", ["POINT EMPTY", "POINT Z (1 2 3)", "MULTIPOINT ((1 2))"])
def test_any_other_shape_keeps_its_form(other):
    shapes = read(["POINT (1 2)", other])
    assert shapes.points is None
    assert spelled(shapes) == ["POINT (1 2)", other]
