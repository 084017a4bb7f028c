from ibis import _

import crimedb.ibis
from benchmarks import simulated
from benchmarks.harness import Race, case, query


def ibis_race(count: int) -> Race:
    """Ibis's side includes building the expression."""
    con = simulated.connection_with_weights(count)
    backend = crimedb.ibis.Backend.from_connection(con)
    areas, weights = backend.table("areas"), backend.table("w")
    return Race(
        lambda: crimedb.ibis.local_moran(
            areas.filter(_.id > 0), "id", 2 * _.value, weights, permutations=9999
        ).to_pyarrow(),
        query(
            con,
            "WITH kept AS (FROM areas WHERE id > 0) "
            "FROM local_moran(kept, id, 2 * value, w, permutations := 9999)",
        ),
        lambda ours, peer: ours.to_pylist() == peer.to_pylist(),
    )


@case("Local Moran from Ibis, 100 areas", "the same call in SQL", target=1 / 1.1, allowance=0.05)
def small(scale: float) -> Race:
    return ibis_race(int(100 * scale))


@case("Local Moran from Ibis, 100k areas", "the same call in SQL", target=1 / 1.1, allowance=0.05)
def large(scale: float) -> Race:
    return ibis_race(int(100_000 * scale))
