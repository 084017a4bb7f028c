import functools
from typing import Any

import esda
import libpysal
import numpy as np
import pygeoda

from benchmarks import simulated
from benchmarks.harness import Race, case, query


@case("Global Moran, 100k areas, 999 permutations", "esda", target=3)
def global_moran(scale: float) -> Race:
    count = int(100_000 * scale)
    con = simulated.connection_with_weights(count)
    neighbors = dict(
        con.sql("SELECT focal, list(neighbor) FROM w GROUP BY 1 ORDER BY 1").fetchall()
    )
    weights, values = libpysal.weights.W(neighbors), simulated.areas(count)["value"].to_numpy()
    return Race(
        query(con, "FROM moran(areas, id, value, w)"),
        lambda: esda.Moran(values, weights, permutations=999),
        lambda ours, peer: np.allclose(
            [ours["statistic"][0].as_py(), ours["z"][0].as_py()], [peer.I, peer.z_rand], rtol=1e-9
        ),
    )


def local_race(function: str, peer_function: Any, permutations: int, scale: float) -> Race:
    frame = simulated.areas(int(100_000 * scale))
    weights = pygeoda.queen_weights(pygeoda.open(frame))
    # pygeoda's Gi* needs positive values.
    values = (frame["value"] + 10).tolist()

    def agree(ours: Any, peer: Any) -> bool:
        statistic = ours["local_i" if function == "local_moran" else "gi_z"].to_numpy()
        # pygeoda's p is one-sided, and its G is not a z-score.
        gap = np.abs(ours["p_value"].to_numpy() / 2 - np.array(peer.lisa_pvalues()))
        likeness = np.corrcoef(statistic, peer.lisa_values())[0, 1]
        return bool(gap.mean() < permutations**-0.5 and likeness > 0.99)

    return Race(
        query(
            simulated.connection_with_weights(len(frame)),
            f"FROM {function}(areas, id, value, w, permutations := {permutations})",
        ),
        lambda: peer_function(
            weights,
            values,
            permutations=permutations,
            permutation_method="lookup-table",
            cpu_threads=2,
        ),
        agree,
    )


for title, name, peer_function in [
    ("Local Moran", "local_moran", pygeoda.local_moran),
    ("Gi*", "getis_ord", pygeoda.local_gstar),
]:
    for draws, target in [(999, 2), (9_999, 20)]:
        register = case(f"{title}, 100k areas, {draws:,} permutations", "pygeoda", target)
        register(functools.partial(local_race, name, peer_function, draws))
