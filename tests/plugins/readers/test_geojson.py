import json

from support import refused, rows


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
