"""The peer is GDAL's `gdal_grid`, which must be on the PATH."""

import subprocess
import tempfile
from pathlib import Path

import geopandas
import numpy as np

from benchmarks import simulated
from benchmarks.harness import Race, case, query
from crimedb import Numbers

CELLS = 500


@case("IDW, 10k points to 250k cells", "gdal_grid in double precision", target=2)
def all_points(scale: float) -> Race:
    x, y, z = np.random.default_rng(0).random((3, int(10_000 * scale))) * simulated.SIDE
    frame = geopandas.GeoDataFrame({"z": z}, geometry=geopandas.points_from_xy(x, y))
    con = simulated.connection_with("points", frame)
    side, step = simulated.SIDE, simulated.SIDE / CELLS
    con.execute(f"""CREATE TABLE cells AS SELECT ST_Point(
        (range % {CELLS} + 0.5) * {step}, {side} - (range // {CELLS} + 0.5) * {step}) AS geom
        FROM range({CELLS**2})""")
    folder = tempfile.TemporaryDirectory()
    frame.set_crs("EPSG:27700").to_file(Path(folder.name, "points.shp"))
    # GDAL's vector paths work in single precision.
    command = (
        "gdal_grid -q --config GDAL_USE_AVX NO --config GDAL_USE_SSE NO --config GDAL_NUM_THREADS "
        f"ALL_CPUS -a invdist:power=2 -zfield z -txe 0 {side} -tye 0 {side} -outsize {CELLS} "
        f"{CELLS} -ot Float64 -of ENVI points.shp grid"
    )

    def peer() -> Numbers:
        subprocess.run(command.split(), cwd=folder.name, check=True)
        return np.fromfile(Path(folder.name, "grid"))

    return Race(
        query(con, "SELECT estimate FROM idw(points, geom, z, cells, geom)"),
        peer,
        lambda ours, theirs: np.allclose(ours["estimate"], theirs, rtol=1e-9),
    )
