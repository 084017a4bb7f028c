import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from support import column, create, one, refused, rows


def strips(con, table, edges, **columns):
    create(con, table, g=[shapely.box(west, 0, east, 1).wkt for west, east in edges], **columns)


def values(con, options=""):
    return column(con, f"SELECT value FROM areal_interpolate(s, g, v, t, g{options})")


def test_counts_and_rates_by_area_and_by_population(con):
    strips(con, "s", [(0, 2), (2, 4)], v=[10, 40], people=[100, 900])
    strips(con, "t", [(0, 1), (1, 4), (4, 5)], people=[30, 30, 5])
    assert values(con) == [5, 45, None]
    assert values(con, ", target_population := people") == [7.5, 42.5, None]
    assert values(con, ", kind := 'rate'") == [10, 30, None]
    by_people = (50 * 10 + 900 * 40) / 950
    assert values(con, ", kind := 'rate', population := people") == [10, by_people, None]
    assert values(con, ", target_population := 0") == [5, 45, None]
    with refused("give population or target_population"):
        values(con, ", population := people, target_population := people")


def test_a_shore_is_forgiven_but_a_part_is_not_the_whole(con):
    strips(con, "s", [(0, 100), (100, 200), (200, 300)], v=[10, 40, None])
    strips(con, "t", [(2, 100), (100, 125), (250, 300)])
    assert values(con) == [10, 10, None]
    assert values(con, ", tolerance := 0") == [9.8, 10, None]
    found = rows(con, "FROM areal_interpolate(s, g, v, t, g)")
    assert [(row["coverage"], row["value_outside"]) for row in found] == [(1, 30), (1, 30), (0, 30)]


def test_overlapping_targets_each_get_their_share(con):
    strips(con, "s", [(0, 4)], v=[8])
    strips(con, "t", [(0, 3), (1, 4)])
    assert values(con) == [6, 6]
    assert "Targets overlap" in rows(con, "FROM areal_interpolate(s, g, v, t, g)")[0]["notes"][0]


def test_areas_are_those_on_the_ground(con):
    create(con, "s", g=[shapely.box(0, 40, 1, 60).segmentize(1).wkt], v=[1])
    create(con, "t", g=[shapely.box(0, 40, 1, 50).wkt, shapely.box(0, 50, 1, 60).wkt])
    south, north = np.diff(np.sin(np.radians([40, 50, 60])))
    assert values(con, ", crs := 'EPSG:4326'")[0] == pytest.approx(
        south / (south + north), abs=0.002
    )


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_the_result_is_that_of_an_overlay_in_sql(module_con, seed):
    random = np.random.default_rng(seed)
    for table in "st":
        cells = shapely.voronoi_polygons(shapely.multipoints(random.random((12, 2))))
        cells = shapely.intersection(shapely.get_parts(cells), shapely.box(0, 0, 1, 1))
        create(module_con, table, g=shapely.to_wkb(cells), v=random.poisson(20, 12))
    overlay = """
        SELECT sum(s.v * ST_Area(ST_Intersection(a, b)) / ST_Area(a))
        FROM (SELECT v, ST_GeomFromWKB(g) AS a FROM s) s,
            (SELECT rowid AS id, ST_GeomFromWKB(g) AS b FROM t) GROUP BY id ORDER BY id"""
    assert values(module_con) == pytest.approx(column(module_con, overlay))


def test_new_yorks_tracts_add_up_to_its_precincts(con, shared):
    folder = shared / "data/nyc_areas"
    con.execute(f"""
        CREATE TABLE tracts AS FROM read_areas('{folder}/tracts_2010.shp')
        JOIN read_table('{folder}/tracts_acs.csv') ON CensusTract =
            '36' || ['061', '005', '047', '081', '085'][BoroCode::INTEGER] || CT2010;
        CREATE TABLE precincts AS FROM read_areas('{folder}/precincts.shp')
        JOIN read_table('{folder}/precinct_2020pop.csv') USING (precinct)""")
    found = one(
        con,
        """SELECT sum(value) AS total, corr(value, P1_001N) AS agreement
        FROM areal_interpolate(tracts, geom, TotalPop, precincts, geom)""",
    )
    assert [found["total"]] == pytest.approx(column(con, "SELECT sum(TotalPop) FROM tracts"))
    assert found["agreement"] > 0.99
