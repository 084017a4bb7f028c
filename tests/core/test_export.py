"""Exports, read back with other libraries than those that wrote them."""

import contextlib
import csv
import datetime
import json
import sqlite3

import geopandas
import openpyxl
import pytest
from click.testing import CliRunner

from crimedb._cli import main

COUNTIES = (
    "SELECT fips, name, ST_Transform(geom, 'EPSG:2264') AS geom FROM demo_data('nc_counties')"
)
NAMES = ["=1+1", "<script>", "@SUM(A1)", "-2+3", " =1", "<r>&</r>", "-5", "007", 'Abaeté, "MG"']
AWKWARD = f"""SELECT unnest({NAMES}) AS "=name", -1.5 AS change, 12345678901234567890 AS id,
              DATE '2020-02-03' AS day, ['One.', 'Two.'] AS notes, {{a: [1]}} AS extra,
              'nan'::DOUBLE AS gap, TIMESTAMPTZ '2020-01-01' AS zoned"""


def export(query, path, *more):
    return CliRunner().invoke(main, ["export", query, "-o", str(path), *more])


def read(path):
    return (geopandas.read_parquet if path.suffix == ".parquet" else geopandas.read_file)(path)


@pytest.mark.parametrize(("ending", "code"), [("gpkg", 2264), ("parquet", 2264), ("geojson", 4326)])
def test_a_gis_finds_the_counties_in_their_place(tmp_path, ending, code):
    path = tmp_path / f"counties.{ending}"
    assert export(COUNTIES, path).output == f"Wrote 100 rows to {path}\n"
    found = read(path).set_index("name")
    assert found.crs.to_epsg() == code
    raleigh = geopandas.points_from_xy([-78.64], [35.78])[0]
    assert list(found.index[found.to_crs(4326).contains(raleigh)]) == ["Wake"]
    assert found.fips["Wake"] == 37183
    assert [each.name for each in tmp_path.iterdir()] == [path.name]


@pytest.mark.parametrize("ending", ["gpkg", "parquet", "geojson"])
def test_any_column_type_goes_into_a_layer(tmp_path, ending):
    path = tmp_path / f"points.{ending}"
    query = f"""SELECT * EXCLUDE (id), 7 AS fid, 3::HUGEINT AS total, 'a'::ENUM('a') AS kind,
                ST_Point(-1.5, 53.8) AS place, ST_Point(0, 1) AS other FROM ({AWKWARD})"""
    assert "place has no CRS" in export(query, path).output
    assert export(query, path, "--crs", "EPSG:4326").exit_code == 0
    found = read(path)
    assert list(found["=name"]) == NAMES
    assert (found.fid[0], found.total[0], found.total.dtype.kind) == (7, 3, "i")
    assert (found.crs.is_geographic, found.geometry.x[0]) == (True, -1.5)


@pytest.mark.parametrize("ending", ["gpkg", "parquet"])
def test_planar_geometry_is_not_passed_off_as_degrees(tmp_path, ending):
    path = tmp_path / f"points.{ending}"
    assert export("SELECT ST_Point(8, 9) AS geom", path, "--crs", "planar").exit_code == 0
    assert not (read(path).crs and read(path).crs.is_geographic)


def test_csv_disarms_formulas_and_nothing_else(tmp_path):
    path = tmp_path / "names.csv"
    assert export(f"SELECT *, ST_SetCRS(ST_Point(1, 2), 'EPSG:27700') geom FROM ({AWKWARD})", path)
    rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
    formulas = {"=1+1", "@SUM(A1)", "-2+3", " =1"}
    assert [row["'=name"] for row in rows] == ["'" * (name in formulas) + name for name in NAMES]
    first = rows[0]
    assert (first["change"], first["geom"], first["geom_crs"]) == (
        "-1.5",
        "POINT (1 2)",
        "EPSG:27700",
    )
    assert (first["notes"], json.loads(first["extra"])) == ("One. Two.", {"a": [1]})


def test_excel_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    path = tmp_path / "names.xlsx"
    assert export(AWKWARD, path).exit_code == 0
    sheet = openpyxl.load_workbook(path).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (name, "s") for name in ["=name", *NAMES]
    ]
    assert [cell.value for cell in sheet[2]][1:7] == [
        *(-1.5, "12345678901234567890", datetime.datetime(2020, 2, 3)),
        *("One. Two.", '{"a":[1]}', None),
    ]


def test_excel_says_when_it_leaves_a_detailed_shape_out(tmp_path):
    done = export("SELECT 'A' AS name, ST_Buffer(ST_Point(0, 0), 1, 900) geom", tmp_path / "a.xlsx")
    assert "Left out geom" in done.stderr
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values) == [("name",), ("A",)]


@pytest.mark.parametrize(
    ("query", "name", "message"),
    [
        ("FROM range(1_000_000_000_000)", "old.xlsx", "the limit is 1,048,575"),
        ("SELECT repeat('x', 40000) AS wkt", "old.xlsx", "wkt is longer in row 1"),
        ("SELECT 1", "old.gpkg", "gives no geometry"),
        ("SELECT error('broken')", "old.csv", "broken"),
        ("CREATE TABLE t (a INT)", "old.csv", "gives no result"),
        ("SELECT 1", "old.sql", "end the name in .csv, .xlsx"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, query, name, message):
    path = tmp_path / name
    path.write_text("kept")
    done = export(query, path)
    assert done.exit_code and message in done.output
    assert [each.read_text() for each in tmp_path.iterdir()] == ["kept"]


def test_printed_csv_has_the_same_guard(tmp_path):
    query = f"""SELECT unnest({NAMES}) AS "=name", '=2'::ENUM('=2') AS kind, -1e-9 AS "-1" """
    export(query, tmp_path / "a.csv")
    printed = CliRunner().invoke(main, ["sql", query, "--format", "csv"]).stdout
    assert printed.splitlines()[:2] == ["'=name,kind,-1", "'=1+1,'=2,-1e-09"]
    assert printed == (tmp_path / "a.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("ending", ["geojson", "gpkg"])
@pytest.mark.parametrize("day", ["infinity", "-infinity", "1969-12-31", "12000-01-01"])
def test_any_date_is_written_as_it_is(tmp_path, ending, day):
    path = tmp_path / f"days.{ending}"
    query = f"""SELECT unnest(['{day}', '2020-02-03'])::DATE AS day, day::TIMESTAMP AS moment,
                DATE '2021-01-01' AS usual, ST_Point(1, 2) AS geom"""
    assert export(query, path, "--crs", "EPSG:4326").exit_code == 0
    if ending == "geojson":
        features = json.loads(path.read_text())["features"]
        found = [tuple(each["properties"].values()) for each in features]
    else:
        with contextlib.closing(sqlite3.connect(path)) as package:
            found = package.execute("SELECT day, moment, usual FROM days").fetchall()
            assert "DATE" in [each[2] for each in package.execute("PRAGMA table_info(days)")]
    assert [(a, b.removesuffix(".000"), c) for a, b, c in found] == [
        (each, each + "T00:00:00" * each[-1].isdigit(), "2021-01-01")
        for each in (day, "2020-02-03")
    ]


def test_excel_gets_an_infinite_date_as_a_word(tmp_path):
    query = "SELECT unnest(['infinity', '2020-02-03'])::DATE AS day, '-infinity'::TIMESTAMP_NS"
    assert export(query, tmp_path / "a.xlsx").exit_code == 0
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)[1:] == [
        ("infinity", "-infinity"),
        (datetime.datetime(2020, 2, 3), "-infinity"),
    ]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "gpkg", "geojson"])
@pytest.mark.parametrize("size", [0, 3])
def test_the_query_runs_once(tmp_path, ending, size):
    database, path = str(tmp_path / "a.duckdb"), tmp_path / f"a [1].{ending}"
    query = f"CREATE SEQUENCE s; SELECT nextval('s') n, 1 AS n, ST_Point(1, 2) FROM range({size})"
    done = export(query, path, "--db", database, "--crs", "EPSG:4326")
    assert done.output == f"Wrote {size} rows to {path}\n"
    after = CliRunner().invoke(main, ["sql", "SELECT nextval('s')", "--db", database])
    assert after.stdout.split()[-1] == str(size + 1)
