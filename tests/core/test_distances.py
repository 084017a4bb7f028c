"""Distances are metres on the ground, whatever the coordinates."""

from typing import Any

import duckdb
import numpy as np
import pyproj
import pytest

import crimedb
from support import column, refused, rows

GEOD = pyproj.Geod(ellps="WGS84")
LONDON_LEEDS = (-0.1276, 51.5072), (-1.5491, 53.8008)
BRONX_BROOKLYN = (-73.87, 40.84), (-73.95, 40.65)
MIAMI_SEATTLE = (-80.19, 25.76), (-122.33, 47.61)
METRES = "SELECT 1 / weight FROM distance_weights(p, id, geom, power := 1{}) LIMIT 1"


def create_points(con, places, crs="EPSG:4326", tagged=True):
    project = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
    values = ", ".join(f"({n}, ST_Point{project(*place)})" for n, place in enumerate(places))
    geom = f"ST_SetCRS(g, '{crs}')" if tagged else "g"
    con.execute(f"CREATE TABLE p AS SELECT id, {geom} AS geom FROM (VALUES {values}) v(id, g)")


@pytest.mark.parametrize(
    ("places", "crs"),
    [
        (LONDON_LEEDS, "EPSG:4326"),
        (LONDON_LEEDS, "EPSG:27700"),
        (LONDON_LEEDS, "EPSG:3857"),
        (BRONX_BROOKLYN, "EPSG:2263"),
        (MIAMI_SEATTLE, "EPSG:4269"),
        (MIAMI_SEATTLE, "EPSG:5070"),
        (((179.9, -17), (-179.9, -17)), "EPSG:4326"),
        (((101, 0), (101, 1)), "EPSG:3857"),
    ],
)
@pytest.mark.parametrize("tagged", [True, False])
def test_distances_match_the_geodesic(con, places, crs, tagged):
    create_points(con, places, crs, tagged)
    expected = GEOD.inv(*places[0], *places[1])[2]
    option = "" if tagged else f", crs := '{crs}'"
    assert column(con, METRES.format(option)) == [pytest.approx(expected, rel=5e-4)]


def test_what_could_be_degrees_is_refused_with_both_remedies(con):
    create_points(con, [(0, 0), (3, 4)], tagged=False)
    with refused("geom has no CRS.*crs := 'EPSG:4326'.*crs := 'planar'"):
        rows(con, METRES.format(""))
    assert column(con, METRES.format(", crs := 'planar'")) == [pytest.approx(5)]


def test_other_bare_coordinates_are_planar(con):
    con.execute(
        "CREATE TABLE p AS SELECT range AS id, ST_Point(300 * id, 400 * id) geom FROM range(2)"
    )
    assert column(con, METRES.format("")) == [pytest.approx(500)]
    with refused("should hold longitude and latitude"):
        rows(con, METRES.format(", crs := 'EPSG:4326'"))


def test_crs_may_repeat_but_not_contradict_the_geometry(con):
    create_points(con, LONDON_LEEDS)
    assert column(con, METRES.format(", crs := 'OGC:CRS84'")) == column(con, METRES.format(""))
    for crs in ("planar", "EPSG:27700"):
        with refused("geom already has the CRS WGS 84"):
            rows(con, METRES.format(f", crs := '{crs}'"))
    with refused("'EPSG:0' is not a known coordinate system"):
        rows(con, METRES.format(", crs := 'EPSG:0'"))


def test_a_crs_lost_in_an_old_file_never_turns_feet_into_metres(tmp_path):
    path = tmp_path / "old.duckdb"
    duckdb.connect(path).close()
    with crimedb.connect(path) as con:
        create_points(con, BRONX_BROOKLYN, "EPSG:2263")
        before = column(con, METRES.format(""))
    with crimedb.connect(path) as con:
        with refused("storage format that forgets it"):
            rows(con, METRES.format(""))
        assert column(con, METRES.format(", crs := 'EPSG:2263'")) == before


def test_an_area_across_the_date_line_has_its_centroid_there(con):
    con.execute("""
        CREATE TABLE p AS FROM (VALUES
            (1, 'MULTIPOLYGON(((179 51, 180 51, 180 53, 179 53, 179 51)),
                              ((-180 51, -179 51, -179 53, -180 53, -180 51)))'),
            (2, 'POINT(180 53)')) v(id, geom)
    """)
    expected = GEOD.inv(180, 52, 180, 53)[2]
    assert column(con, METRES.format(", crs := 'EPSG:4326'")) == [pytest.approx(expected, rel=1e-4)]


class Gap(crimedb.Summary):
    metres: float


@crimedb.table_function
def gap(a: crimedb.Table, geom: crimedb.Points, b: crimedb.Table, other: crimedb.Points) -> Gap:
    """Measure between two tables.

    Example:
        SELECT 1
    """
    straight: Any = np.linalg.norm(geom.cartesian() - other.cartesian(), axis=1)
    return Gap(metres=geom.space.on_ground(straight)[0])


def test_two_inputs_are_brought_into_one_crs():
    with crimedb.connect(plugins=[gap]) as con:
        create_points(con, LONDON_LEEDS[:1], "EPSG:27700")
        con.execute(f"CREATE TABLE q AS SELECT ST_Point{LONDON_LEEDS[1]} AS g")
        expected = [pytest.approx(GEOD.inv(*LONDON_LEEDS[0], *LONDON_LEEDS[1])[2], rel=5e-4)]
        for call in ["p, geom, q, ST_SetCRS(g, 'EPSG:4326')", "q, g, p, geom, crs := 'EPSG:4326'"]:
            assert column(con, f"SELECT metres FROM gap({call})") == expected
        with refused("other has no CRS while geom has one"):
            rows(con, "FROM gap(p, geom, q, g)")


@pytest.mark.parametrize(
    ("point", "with_crs"),
    [
        ("ST_Point(34 + id / 1e3, -118)", "put longitude first"),
        ("ST_Point(-118, if(id = 0, -999, 34 + id / 1e3))", "make placeholders NULL"),
    ],
)
def test_swapped_or_soiled_degrees_are_never_taken_for_metres(con, point, with_crs):
    con.execute(f"CREATE TABLE p AS SELECT range AS id, {point} AS geom FROM range(100)")
    with refused("geom has no CRS.*crs := 'EPSG:4326'.*crs := 'planar'"):
        rows(con, METRES.format(""))
    with refused(with_crs):
        rows(con, METRES.format(", crs := 'EPSG:4326'"))


@pytest.mark.parametrize("crs", ["EPSG:5703", "EPSG:4978"])
def test_a_crs_of_heights_or_of_space_is_refused(con, crs):
    create_points(con, LONDON_LEEDS, tagged=False)
    with refused("not one for maps"):
        rows(con, METRES.format(f", crs := '{crs}'"))


def test_groups_never_share_a_geometry():
    """Preparing one that another thread is using crashes the process."""
    seen = []

    class Size(crimedb.Summary):
        size: int

    @crimedb.table_function
    def collect(source: crimedb.Table, areas: crimedb.Table, geom: crimedb.Shapes) -> Size:
        """Keep the shapes.

        Example:
            FROM collect(t, t, geom)
        """
        seen.extend(geom.geometries)
        return Size(size=len(geom))

    with crimedb.connect(plugins=[collect]) as con:
        con.execute("CREATE TABLE t AS FROM demo_data('nc_counties') LIMIT 3")
        rows(con, "FROM collect(t, t, geom, by := fips)")
    assert len({id(shape) for shape in seen}) == 9
    assert len({shape.wkb for shape in seen}) == 3
