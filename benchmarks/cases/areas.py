import geopandas
import numpy as np
import pyarrow as pa
import shapely

from benchmarks import simulated
from benchmarks.harness import Race, case, query


@case("Count 2M points in 1,000 areas", "GeoPandas sjoin", target=2)
def count(scale: float) -> Race:
    areas = simulated.areas(1000)
    # Real boundaries have hundreds of vertices.
    areas = areas.set_geometry(shapely.segmentize(areas.geometry.array, 50))
    x, y = np.random.default_rng(1).random((2, int(2_000_000 * scale))) * simulated.SIDE
    points = geopandas.GeoSeries(geopandas.points_from_xy(x, y))
    con = simulated.connection_with("areas", areas)
    con.register("places", pa.table({"x": x, "y": y}))
    con.execute("CREATE TABLE points AS SELECT ST_Point(x, y) AS geom FROM places")

    def join() -> object:
        # A new frame, since GeoPandas would keep the index that it builds on the points.
        fresh = geopandas.GeoDataFrame(geometry=np.array(points.array))
        return geopandas.sjoin(fresh, areas, predicate="within")["id"].value_counts()

    return Race(
        query(con, "SELECT id, count FROM count_in_areas(areas, geom, points, geom)"),
        join,
        lambda ours, peer: np.array_equal(ours["count"], peer.reindex(areas["id"], fill_value=0)),
    )
