import pytest

from support import column, one, refused


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:2264", "EPSG:3857"])
@pytest.mark.parametrize(("shape", "area", "sides"), [("hex", 3**0.5 / 2, 6), ("square", 1, 4)])
def test_cells_have_their_size_on_the_ground_and_tile_the_areas(
    module_con, crs, shape, area, sides
):
    con = module_con
    con.execute(f"""
        CREATE OR REPLACE TABLE a AS
        SELECT ST_Transform(geom, '{crs}') AS geom FROM demo_data('nc_counties');
        CREATE OR REPLACE TABLE cells AS FROM make_grid(a, geom, 20_000, shape := '{shape}')""")
    assert con.table("cells").columns == ["cell_id", "geom"]
    sizes = column(con, "SELECT ST_Area_Spheroid(ST_Transform(geom, 'EPSG:4326')) FROM cells")
    assert sizes == pytest.approx([area * 20_000**2] * len(sizes), rel=1e-3)
    assert one(
        con,
        """SELECT ST_Covers(ST_Union_Agg(geom), land) AS covers,
            bool_and(ST_Intersects(geom, land)) AS needed, any_value(ST_CRS(geom)) AS crs
        FROM cells, (SELECT ST_Union_Agg(geom) AS land FROM a) GROUP BY land""",
    ) == {"covers": True, "needed": True, "crs": crs}
    touching = (
        "SELECT count(*) FROM cells a JOIN cells b ON ST_Touches(a.geom, b.geom) GROUP BY a.cell_id"
    )
    assert max(column(con, touching)) == (8 if sides == 4 else 6)


def test_a_planar_grid_is_aligned_and_has_no_cell_to_spare(con):
    con.execute("CREATE TABLE a AS SELECT ST_MakeEnvelope(1000, 2000, 1200, 2100) AS g")
    cells = (
        "SELECT cell_id, ST_XMin(geom), ST_YMin(geom) FROM make_grid(a, g, 100, shape := 'square')"
    )
    assert con.execute(cells).fetchall() == [(1, 1000, 2000), (2, 1100, 2000)]


@pytest.mark.parametrize("count", [1, 2, 500])
def test_every_point_has_a_cell(con, count):
    con.execute(f"""
        CREATE TABLE p AS SELECT ST_Point(18 + i // 2 % 23 / 9, 69 + i % 17 / 9) AS g
        FROM range({count}) t(i);
        CREATE TABLE cells AS FROM make_grid(p, g, 3000, crs := 'EPSG:4326')""")
    counted = "SELECT sum(count) FROM count_in_areas(cells, geom, p, g, crs := 'EPSG:4326')"
    assert column(con, counted) == [count]


def test_degrees_are_not_taken_for_metres_and_a_huge_grid_is_refused(con):
    con.execute("CREATE TABLE a AS FROM demo_data('nc_counties')")
    with refused("could be longitude and latitude"):
        con.execute("FROM make_grid(a, geom::GEOMETRY, 1000)")
    with refused("the limit is 5,000,000; give a larger cell_size, which is in metres"):
        con.execute("FROM make_grid(a, geom, 0.01)")


def test_a_group_with_no_geometry_is_a_row_of_nulls(con):
    query = """WITH t AS (SELECT name, if(name = 'Wake', geom, NULL) AS geom
                         FROM demo_data('nc_counties') WHERE name IN ('Ashe', 'Wake'))
        SELECT grp, count(cell_id) > 0 FROM make_grid(t, geom, 9000, by := name) GROUP BY 1"""
    assert dict(con.execute(query).fetchall()) == {"Ashe": False, "Wake": True}
