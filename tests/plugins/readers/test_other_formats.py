import datetime
import json
import zipfile

import geopandas
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import shapely

import crimedb
from support import column, one, refused, rows

SQUARE = shapely.box(0, 0, 2, 2)


def write_geojson(path, *shapes):
    features = [
        {"type": "Feature", "properties": {"n": n}, "geometry": shape and shape.__geo_interface__}
        for n, shape in enumerate(shapes)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_a_workbook_is_read_from_its_table(con, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "calls.xlsx"
    book.active.append(["Notes on the export"])
    sheet = book.create_sheet("Calls")
    at = datetime.datetime(2024, 1, 2, 13, 30)
    for row in (["Calls"], [], ["beat", 2024, "at", "rate"], ["007", 5, at, 1.234], [12, 6.0]):
        sheet.append([None, *row])
    book.save(path)
    assert rows(con, f"FROM read_table('{path}')") == [
        {"beat": "007", "2024": 5, "at": at, "rate": 1.234},
        {"beat": "12", "2024": 6, "at": None, "rate": None},
    ]
    more = book.create_sheet("More")
    more.append(["a", "b"])
    more.append([1, 2])
    book.save(path)
    with refused("several sheets; give one of .*'Calls', 'More'"):
        con.execute(f"FROM read_table('{path}')")
    assert rows(con, f"FROM read_table('{path}', sheet := 'more')") == [{"a": 1, "b": 2}]


def test_sheets_with_one_header_have_their_own_types_and_repeats(con, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "calls.xlsx"
    sheets = {"first": [1, 1], "second": [0.5, 1]}
    for name, values in sheets.items():
        sheet = book.create_sheet(name)
        for value in ["no", *values]:
            sheet.append([value, "kind"])
    book.save(path)
    for name, values in sheets.items():
        assert column(con, f"SELECT no FROM read_table('{path}', sheet := '{name}')") == values
        call = f"read_incidents('{path}', sheet := '{name}', mapping := {{incident_id: 'no'}})"
        assert column(con, f"SELECT 'repeated_id' IN flags FROM {call}") == [name == "first"] * 2


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_a_survey_brings_its_value_labels(con, tmp_path, suffix):
    path = tmp_path / f"survey.{suffix}"
    frame = pd.DataFrame({"told": [1, 2, None], "age": [30, 98, 41], "weight": [0.5, 1, 2]})
    labels = {"told": {1: "Yes", 2: "No"}, "age": {98: "Refused"}}
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    assert con.execute(f"FROM read_table('{path}')").to_arrow_table().to_pydict() == {
        "told": ["Yes", "No", None],
        "age": [30, 98, 41],
        "weight": [0.5, 1, 2],
        "age_label": [None, "Refused", None],
    }
    assert column(con, f"SELECT told FROM read_table('{path}', labels := false)") == [1, 2, None]


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta", "parquet", "zip", "gpkg", "shp", "json"])
def test_a_file_that_is_not_what_it_says_is_refused(module_con, tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text("a,b\n1,2\n")
    with refused(f"read_table: (?!plugin).*'a.{suffix}'"):
        module_con.execute(f"FROM read_table('{tmp_path}/a.{suffix}')")


def test_repair_leaves_polygons_and_every_row(con, tmp_path):
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    spike = shapely.Polygon([(0, 0), (2, 0), (5, 0), (2, 0), (2, 2), (0, 2)])
    overlapping = shapely.MultiPolygon([SQUARE, shapely.box(1, 1, 3, 3)])
    mixed = shapely.GeometryCollection([SQUARE, shapely.Point(9, 9)])
    flat = shapely.Polygon([(0, 0), (1, 1), (2, 2)])
    path = write_geojson(tmp_path / "a.geojson", bow_tie, spike, overlapping, mixed, flat, None)
    con.execute(f"CREATE TABLE a AS FROM read_areas('{path}')")
    assert con.table("a").columns == ["n", "geom"]
    assert column(con, "SELECT ST_Area(geom) FROM a") == [2, 4, 7, 4, None, None]
    is_sound = "ST_IsValid(geom) AND ST_GeometryType(geom) IN ('POLYGON', 'MULTIPOLYGON')"
    assert column(con, f"SELECT {is_sound} FROM a LIMIT 4") == [True] * 4


def test_a_zipped_shapefile_takes_the_crs_that_it_lacks(con, tmp_path):
    con.execute(f"""COPY (SELECT '007' AS beat, '{SQUARE.wkt}'::GEOMETRY AS shape)
        TO '{tmp_path}/beats.shp' (FORMAT gdal, DRIVER 'ESRI Shapefile')""")
    with zipfile.ZipFile(tmp_path / "beats.zip", "w") as archive:
        for suffix in ("shp", "shx", "dbf"):
            archive.write(tmp_path / f"beats.{suffix}", f"export/beats.{suffix}")
    found = f"SELECT beat, ST_CRS(geom) AS crs FROM read_areas('{tmp_path}/beats.zip'"
    assert one(con, found + ")") == {"beat": "007", "crs": None}
    assert one(con, found + ", crs := 'epsg:27700')")["crs"] == "EPSG:27700"


def test_a_shapefile_in_an_old_encoding(con, tmp_path):
    con.execute(f"""COPY (SELECT 'Abaete' AS name, '{SQUARE.wkt}'::GEOMETRY AS geom)
        TO '{tmp_path}/a.shp' (FORMAT gdal, DRIVER 'ESRI Shapefile')""")
    table = bytearray((tmp_path / "a.dbf").read_bytes().replace(b"Abaete", b"Abaet\xe9"))
    table[29] = 0  # The header no longer names a code page.
    (tmp_path / "a.dbf").write_bytes(table)
    with refused("give its encoding"):
        con.execute(f"FROM read_areas('{tmp_path}/a.shp')").fetchall()
    names = f"SELECT name FROM read_areas('{tmp_path}/a.shp', encoding := 'cp1252')"
    assert column(con, names) == ["Abaeté"]
    (tmp_path / "a.cpg").write_text("1251")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for suffix in ("shp", "shx", "dbf", "cpg"):
            archive.write(tmp_path / f"a.{suffix}", f"a.{suffix}")
    for name in ("a.shp", "a.zip"):
        assert column(con, f"SELECT name FROM read_areas('{tmp_path}/{name}')") == ["Abaet\u0439"]


def write_shapefile(path, name, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    plain = path.parents[1] / "plain.shp"
    geopandas.GeoDataFrame({name: [name]}, geometry=[SQUARE], crs=4326).to_file(
        plain, encoding=encoding
    )
    for part in list(plain.parent.glob("plain.*")):
        part.rename(path.with_suffix(part.suffix))
    return path


@pytest.mark.parametrize(("name", "encoding"), [("año€", "cp1252"), ("東京", "cp932")])
def test_a_shapefile_s_names_and_text_are_decoded(con, tmp_path, name, encoding):
    path = write_shapefile(tmp_path / "new!" / "a.shp", name, encoding)
    assert rows(con, f"SELECT * EXCLUDE (geom) FROM read_areas('{path}')") == [{name: name}]


def test_a_given_encoding_overrules_the_shapefile_s(con, tmp_path):
    path = write_shapefile(tmp_path / "maps" / "a.shp", "é")
    assert column(con, f"SELECT #1 FROM read_areas('{path}', encoding := 'latin-1')") == ["Ã©"]


def test_a_shapefile_is_read_within_the_allowed_folders_alone(tmp_path):
    path = write_shapefile(tmp_path / "open" / "a.shp", "name")
    config = {"allowed_directories": [str(path.parent)], "enable_external_access": False}
    with crimedb.connect(tmp_path / "a.duckdb", config=config) as con:
        assert column(con, f"SELECT name FROM read_areas('{path}')") == ["name"]
        path.with_suffix(".dbf").symlink_to(path.with_suffix(".dbf").rename(tmp_path / "a.dbf"))
        with refused("closed to this connection"):
            con.execute(f"FROM read_areas('{path}')")


def test_a_shapefile_that_points_to_another_is_refused(con, tmp_path):
    real = write_shapefile(tmp_path / "maps" / "a.shp", "name")
    (tmp_path / "b.shp").write_text(f"""<OGRVRTDataSource><OGRVRTLayer name="a">
        <SrcDataSource>{real}</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>""")
    with refused("can't read 'b.shp'"):
        con.execute(f"FROM read_areas('{tmp_path}/b.shp')")


def test_geojson_is_utf_8_with_or_without_a_mark(con, tmp_path):
    path = write_geojson(tmp_path / "a.geojson", SQUARE)
    text = path.read_text().replace('"n": 0', '"n": "é"')
    path.write_text(text, encoding="utf-8-sig")
    assert column(con, f"SELECT n FROM read_areas('{path}')") == ["é"]
    path.write_text(text, encoding="cp1252")
    with refused("is not UTF-8 text; save it as UTF-8"):
        con.execute(f"FROM read_areas('{path}')")


def test_a_crs_is_never_contradicted_or_taken_on_trust(con, tmp_path):
    degrees = write_geojson(tmp_path / "a.geojson", SQUARE)
    metres = write_geojson(tmp_path / "b.geojson", shapely.box(430e3, 433e3, 431e3, 434e3))
    with refused("already has the CRS WGS 84"):
        con.execute(f"FROM read_areas('{degrees}', crs := 'EPSG:27700')")
    with refused("y reaches 434000; give its true CRS"):
        con.execute(f"FROM read_areas('{metres}')")
    con.execute(
        f"COPY (FROM read_areas('{metres}', crs := 'EPSG:27700')) TO '{tmp_path}/b.parquet'"
    )
    both = f"SELECT ST_YMin(geom) FROM read_areas(['{degrees}', '{tmp_path}/b.parquet'])"
    assert column(con, both) == pytest.approx([0, 53.79], abs=0.01)


def test_areas_come_from_wkt_but_not_from_points(con, tmp_path):
    (tmp_path / "a.csv").write_text(f'the_geom,beat\n"{SQUARE.wkt}",007\n')
    found = f"SELECT beat, ST_Area(geom) AS size FROM read_areas('{tmp_path}/a.csv')"
    assert one(con, found) == {"beat": "007", "size": 4}
    points = write_geojson(tmp_path / "a.geojson", shapely.Point(1, 2))
    with refused("holds no polygons"):
        con.execute(f"FROM read_areas('{points}')")
