import json

import pytest

from support import column, refused, rows

SQUARE = [[0, 0], [4, 0], [4, 4], [0, 4], [0, 0]]
BAD_RING = [[1, 1], [2, None], [2, 2], [1, 1]]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}


def write(folder, geometry):
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shape}
        for name, shape in (("North", polygon(SQUARE)), ("South", geometry))
    ]
    path = folder / "areas.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, indent=1))
    return path


def test_a_feature_that_gdal_would_skip_is_an_error(con, tmp_path):
    triangle = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [0, 1], [0, 0]]]}
    features = [
        {"type": kind, "properties": {"a": 1}, "geometry": triangle}
        for kind in ("Feature", "Featur")
    ]
    path = tmp_path / "areas.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    with refused("only 1 of the 2 features"):
        rows(con, f"FROM read_areas('{path}')")


@pytest.mark.parametrize(
    ("geometry", "area"),
    [
        (polygon(SQUARE[:-1]), 16),
        (polygon(SQUARE[:3]), 8),
        (polygon(SQUARE, [[1, 1], [2, 1], [2, 2], [1, 2]], [[3, 3]]), 15),
        ({"type": "MultiPolygon", "coordinates": [[SQUARE], [[[5, 5], [7, 5], [7, 7]]]]}, 18),
        (polygon(SQUARE[:2]), None),
        (polygon(), None),
        ({"type": "Point", "coordinates": [None, None]}, None),
        (None, None),
    ],
)
def test_an_open_ring_is_closed_and_no_area_is_null(module_con, tmp_path, geometry, area):
    query = f"SELECT ST_Area(geom) FROM read_areas('{write(tmp_path, geometry)}')"
    assert column(module_con, query) == [16, area]


@pytest.mark.parametrize("reader", ["read_areas", "read_table"])
@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        (polygon(BAD_RING), "null among its coordinates"),
        (polygon(SQUARE, BAD_RING), "null among"),
        ({"type": "MultiPolygon", "coordinates": [[SQUARE], [BAD_RING]]}, "null among"),
        ({"type": "GeometryCollection", "geometries": [polygon(BAD_RING)]}, "null among"),
        (polygon([["0", "0"], *SQUARE[1:]]), '"0" among'),
        (polygon([*SQUARE, [0, float("nan")]]), "NaN among"),
        (polygon(*SQUARE), "coordinates that are not nested"),
        ({"type": "Polgon", "coordinates": [SQUARE]}, "the unknown type of geometry 'Polgon'"),
    ],
)
def test_a_damaged_shape_is_named(module_con, tmp_path, reader, geometry, cause):
    with refused(rf"{reader}: feature 2 \(South\) of 'areas.geojson' has {cause}"):
        rows(module_con, f"FROM {reader}('{write(tmp_path, geometry)}')")


@pytest.mark.parametrize(
    ("ending", "shape", "cause"),
    [
        ("csv", "wkt", "text in shape that is not WKT"),
        ("parquet", "wkt::GEOMETRY", "a coordinate that is NaN"),
    ],
)
def test_a_damaged_shape_in_another_format_is_named(module_con, tmp_path, ending, shape, cause):
    path = tmp_path / f"areas.{ending}"
    module_con.execute(f"""COPY (SELECT name, {shape} AS shape FROM (VALUES
        ('North', 'POLYGON((0 0, 1 0, 1 1))'), ('South', 'POLYGON((0 0, 1 nan, 1 1, 0 0))')
        ) t(name, wkt)) TO '{path}'""")
    with refused(f"read_areas: a feature of '{path.name}', whose name is South, has {cause}"):
        rows(module_con, f"FROM read_areas('{path}')")
