from typing import Any

import numpy as np
import pyarrow as pa
from KDEpy import FFTKDE
from pointpats.spacetime import Knox
from scipy.spatial import cKDTree

import crimedb
from benchmarks.harness import Race, case, query

SIDE, CELL, SPREAD = 50_000, 100, 400
REACH, SPAN, DAYS = 200, 1, 3650


def connection(points: Any, **columns: Any) -> Any:
    con = crimedb.connect()
    con.register("given", pa.table({"x": points[:, 0], "y": points[:, 1], **columns}))
    con.execute("CREATE TABLE incidents AS SELECT * EXCLUDE (x, y), ST_Point(x, y) geom FROM given")
    return con


def clustered(count: int) -> Any:
    random = np.random.default_rng(0)
    centres = random.uniform(0, SIDE, (300, 2))
    return (random.choice(centres, count) + random.normal(0, 1000, (count, 2))) % SIDE


@case("Kernel density, 1M points, 500 x 500 cells", "KDEpy", target=2)
def density(scale: float) -> Race:
    # The grid reaches five bandwidths past the points, which makes it 500 cells wide.
    margin = 5 * SPREAD
    points = margin + clustered(int(1_000_000 * scale)) * (SIDE - 2 * margin) / SIDE
    along = np.arange(CELL / 2, SIDE, CELL)
    grid = np.stack(np.meshgrid(along, along, indexing="ij"), axis=2).reshape(-1, 2)
    call = f"""kde(incidents, geom, kernel := 'gaussian', bandwidth := {SPREAD},
        cell_size := {CELL}, polygons := false)"""
    # KDEpy cuts its kernel off at a fixed height, which in metres loses 7% of the incidents.
    in_km, grid = points / 1000, grid / 1000

    def agree(ours: Any, peer: Any) -> bool:
        per_km2 = peer.reshape(len(along), -1).T.ravel() * len(points)
        return np.allclose(ours["density"], per_km2, atol=1e-3 * per_km2.max())

    return Race(
        query(connection(points), f"SELECT x, y, density FROM {call}"),
        lambda: FFTKDE(bw=SPREAD / 1000).fit(in_km).evaluate(grid),
        agree,
    )


def knox(scale: float) -> tuple[Any, Any, Any]:
    # Ten years and a band of one day keep pointpats' lists of pairs within memory.
    points = clustered(int(100_000 * scale))
    days = np.random.default_rng(1).integers(DAYS, size=len(points))
    con = connection(points, day=np.datetime64("2015-01-01") + days)
    call = f"FROM near_repeat(incidents, geom, day, distances := [{REACH}], days := [{SPAN}])"
    return query(con, call), points, days


@case("Near repeats, 100k incidents, 999 permutations", "pointpats, with only 9", target=2)
def knox_against_pointpats(scale: float) -> Race:
    ours, points, days = knox(scale)
    return Race(
        ours,
        lambda: Knox(points, days[:, None], REACH, SPAN, permutations=9),
        lambda ours, peer: np.allclose(
            [ours["observed"][0].as_py(), ours["expected"][0].as_py()],
            [peer.observed[0, 0], peer.expected[0, 0]],
        ),
    )


@case("Near repeats, 100k incidents, 999 permutations", "SciPy pairs and NumPy", target=2)
def knox_against_numpy(scale: float) -> Race:
    ours, points, days = knox(scale)

    def peer() -> list[int]:
        one, other = cKDTree(points).query_pairs(REACH, output_type="ndarray").T.copy()
        random, dates, counts = np.random.default_rng(0), days.astype(np.int16), []
        for _ in range(1000):
            counts.append(np.count_nonzero(np.abs(dates[one] - dates[other]) <= SPAN))
            random.shuffle(dates)
        return counts

    return Race(ours, peer, lambda ours, peer: ours["observed"][0].as_py() == peer[0])
