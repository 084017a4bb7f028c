import pytest
import shapely

import crimedb
from support import one


class Outline(crimedb.Summary):
    outline: crimedb.Shapes


@crimedb.table_function
def hull_in_python(source: crimedb.Table, geom: crimedb.Shapes) -> Outline:
    """Wrap the shapes.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')) FROM hull_in_python(counties, geom)
    """
    hull = shapely.convex_hull([shapely.geometrycollections(geom.geometries)])
    return Outline(outline=crimedb.Shapes(hull, geom.space))


@crimedb.table_function
def hull_in_sql(source: crimedb.Relation, geom: crimedb.GeometryColumn) -> crimedb.Query[Outline]:
    """Wrap the shapes.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')) FROM hull_in_sql(counties, geom)
    """
    return crimedb.Query(f"""
        SELECT {source.group} AS grp, ST_ConvexHull(ST_Collect(list({geom}))) AS outline
        FROM {source} GROUP BY ALL""")


@pytest.mark.parametrize("function", [hull_in_python, hull_in_sql])
def test_geometry_comes_back_in_the_crs_that_went_in(function):
    with crimedb.connect(plugins=[function]) as con:
        con.execute("CREATE TABLE t AS SELECT ST_Point(i, i % 2) AS g FROM range(3) t(i)")
        for arguments, crs in [
            ("g", None),
            ("g, crs := 'epsg:27700'", "EPSG:27700"),
            ("ST_SetCRS(g, 'EPSG:2263')", "EPSG:2263"),
        ]:
            call = f"{function.__name__}(t, {arguments})"
            found = one(con, f"SELECT ST_Area(outline) AS size, ST_CRS(outline) AS crs FROM {call}")
            assert found == {"size": 1, "crs": crs}
