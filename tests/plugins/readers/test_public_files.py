"""The counts here are those of the data's README."""

import pytest

from support import column, one

INCIDENTS = {
    "la_incidents/lapd_2020_head10k.csv.gz": (10_000, 13, 2020),
    "la_incidents/lapd_spreadsheet_edited.csv.gz": (12_954, 31, 2021),
    "la_incidents/lapd_sample_a.csv.gz": (1000, 0, 2022),
    "la_incidents/lapd_sample_b.csv.gz": (1026, 2, 2020),
    "la_incidents/lapd_2018_old_headers.csv.gz": (495, 9, 2018),
    "nyc_incidents/nypd_historic_sample10k.csv.gz": (10_000, 21, 2017),
    "nyc_incidents/nypd_2020_spreadsheet_dates.csv.gz": (5999, 0, 2020),
    "nyc_incidents/nypd_2010_excel_export.csv.gz": (2444, 17, 2010),
    "nyc_incidents/nypd_old_24col_layout.csv.gz": (997, 16, 2016),
    "nyc_incidents/nypd_rape_2017.csv": (1172, 0, 2017),
    "chicago_incidents/chicago_2014_10k.csv.gz": (10_000, 191, 2014),
    "chicago_incidents/chicago_spreadsheet_dates.csv": (1118, 883, 2020),
    "uk_police_leeds/2018-07-west-yorkshire-street.csv.gz": (31_635, 883, 2018),
}
AREAS = {
    "nc_counties/sids2.shp": (100, None),
    "stl_homicide/stl_hom.shp": (78, None),
    "columbus/columbus.shp": (49, None),
    "la_boundaries/lapd_divisions.geojson": (21, "EPSG:4326"),
    "la_boundaries/basic-car-areas.shp": (169, "EPSG:4326"),
    "la_boundaries/reporting-districts.shp": (1135, "EPSG:4326"),
    "nyc_areas/precincts.shp": (77, "EPSG:4326"),
    "nyc_areas/tracts_2010.shp": (2165, "EPSG:4326"),
    "uk_police_leeds/leeds_lsoa_2011.geojson": (482, "EPSG:4326"),
    "cakemap/wards.gpkg": (124, "EPSG:27700"),
    "minas_gerais/municipalities.geojson": (853, "EPSG:4326"),
    "ncovr/NAT.shp": (3085, "EPSG:4326"),
    "malaysia/districts.geojson": (160, "EPSG:4326"),
    "guerry/guerry.shp": (85, "EPSG:27572"),
}
TABLES = {
    "cakemap/age-sex-raw.csv": ("count(*)", 125),
    "cakemap/cars-raw.csv": ("max(F989)", 922_452),
    "minas_gerais/IDHM_2010.csv": ('first("2010")', 0.689),
    "nc_counties/countymurders_nc.csv": ("count(arrests + 1)", 1597),
    "ncvs/ncvs_2021_incident.csv.gz": ("min(length(IDHH)) >= 25", True),
    "uk_police_leeds/west_yorkshire_lsoa_population_2011.csv": ("first(Persons_2)", 1319),
    "malaysia/population_district.csv": ("max(date) = DATE '2024-01-01'", True),
}


@pytest.mark.parametrize("file", INCIDENTS)
def test_incidents(module_con, shared, file):
    found = module_con.execute(f"""
        SELECT count(*), count(*) - count(geom), year(max(occurred_at)),
            count_if(occurred_at IS NULL OR 'reported_before_occurred' IN flags)
        FROM read_incidents('{shared}/data/{file}')""")
    assert found.fetchall() == [(*INCIDENTS[file], 0)]


def test_overlapping_extracts_share_their_ids(con, shared):
    con.execute(f"CREATE TABLE la AS FROM read_incidents('{shared}/data/la_incidents/*')")
    assert one(
        con,
        """SELECT count(*) AS rows, count(DISTINCT incident_id) AS ids,
            count(DISTINCT area) AS areas,
            count_if('impossible_age' IN flags) AS negative FROM la""",
    ) == {"rows": 25_475, "ids": 24_465, "areas": 21, "negative": 6}


@pytest.mark.parametrize("file", AREAS)
def test_areas(module_con, shared, file):
    found = module_con.execute(f"""
        SELECT count(*), any_value(ST_CRS(geom)),
            bool_and(ST_IsValid(geom) AND ST_GeometryType(geom) IN ('POLYGON', 'MULTIPOLYGON')),
            count(*) - count(geom)
        FROM read_areas('{shared}/data/{file}')""")
    assert found.fetchall() == [(*AREAS[file], True, 0)]


@pytest.mark.parametrize("file", TABLES)
def test_tables(module_con, shared, file):
    measure, expected = TABLES[file]
    found = column(module_con, f"SELECT {measure} FROM read_table('{shared}/data/{file}')")
    assert found == [expected]
