import numpy as np

import crimedb
from benchmarks.harness import Race, case, query


@case("Delay shares, 10M rows", "GROUP BY of the delay", target=1 / 3)
def shares(scale: float) -> Race:
    con = crimedb.connect()
    con.execute(f"""
        CREATE TABLE reports AS
        SELECT occurred, occurred + delay AS reported
        FROM (
            SELECT DATE '2012-01-01' + (hash(i) % 3650)::INTEGER AS occurred,
                floor(exp(7.5 * (hash(i, 1) / 2 ^ 64) ^ 4))::INTEGER - 1 AS delay
            FROM range({int(10_500_000 * scale)}) rows(i))
        WHERE occurred + delay < DATE '2012-01-01' + 3650
        LIMIT {int(10_000_000 * scale)}""")

    def agree(ours, peer) -> bool:
        days, counts = peer["days"].to_numpy(), peer["n"].to_numpy()
        plain = [counts[days <= within].sum() / counts.sum() for within in (1, 30)]
        return np.allclose(ours["observed_share"].to_numpy(), plain)

    return Race(
        query(con, "FROM delay_shares(reports, occurred, reported)"),
        query(con, "SELECT reported - occurred AS days, count(*) AS n FROM reports GROUP BY days"),
        agree,
    )
