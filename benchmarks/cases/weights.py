from typing import Any

import geopandas
import libpysal
import numpy as np
import pygeoda

from benchmarks import simulated
from benchmarks.harness import Race, case, query


def same_neighbors(edges: Any, neighbors_of: Any, count: int) -> bool:
    ours = set(zip(edges["focal"].to_pylist(), edges["neighbor"].to_pylist(), strict=True))
    return ours == {(area, other) for area in range(count) for other in neighbors_of(area)}


@case("Queen weights, 100k polygons", "pygeoda", target=2)
def queen(scale: float) -> Race:
    frame = simulated.areas(int(100_000 * scale))
    return Race(
        query(
            simulated.connection_with("areas", frame), "FROM contiguity_weights(areas, id, geom)"
        ),
        lambda: pygeoda.queen_weights(pygeoda.open(frame)),
        lambda ours, peer: same_neighbors(ours, peer.get_neighbors, len(frame)),
    )


@case("8 nearest neighbours, 1M points", "libpysal", target=2.5)
def nearest(scale: float) -> Race:
    points = np.random.default_rng(0).random((int(1_000_000 * scale), 2)) * simulated.SIDE
    frame = geopandas.GeoDataFrame(
        {"id": np.arange(len(points))}, geometry=geopandas.points_from_xy(*points.T)
    )
    return Race(
        query(simulated.connection_with("points", frame), "FROM knn_weights(points, id, geom)"),
        lambda: libpysal.weights.KNN(points, k=8, silence_warnings=True),
        lambda ours, peer: np.array_equal(
            ours["neighbor"], np.concatenate([peer.neighbors[row] for row in range(len(points))])
        ),
    )
