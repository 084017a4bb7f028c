from typing import Any

import duckdb
import numpy as np

import crimedb
from benchmarks.harness import Race, case, query

ZONES = 2439
ANNEAL = "FROM microsim(survey, id, census, weight := weight)"


def city(scale: float = 1) -> duckdb.DuckDBPyConnection:
    """Simulated `residents`, their `survey`, and an exact `census` of `scale` times the zones."""
    con = crimedb.connect()
    con.execute(f"""
        CREATE TABLE residents AS FROM demo_data('simulated_residents');
        CREATE TABLE survey AS FROM demo_data('simulated_survey');
        CREATE TABLE census AS
        WITH counted AS (
            SELECT zone, ward, variable, category, count(*) AS count
            FROM residents
            UNPIVOT (category FOR variable IN (age_sex_living, class_tenure, tenure_cars_work))
            GROUP BY ALL)
        SELECT counted.* REPLACE (zone + {ZONES} * copy AS zone)
        FROM counted, range({int(np.ceil(scale))}) copies(copy)
        WHERE zone + {ZONES} * copy <= {ZONES * scale}""")
    return con


def plain_ipf(con: duckdb.DuckDBPyConnection, rounds: int) -> Any:
    """A function that fits each zone's weights on the records, and gives its victim rate."""
    survey, census = con.sql("FROM survey").df(), con.sql("FROM census").df()
    tables = []
    for variable, rows in census.groupby("variable"):
        counts = rows.pivot(index="zone", columns="category", values="count").fillna(0)
        tables.append((counts.columns.get_indexer(survey[variable]), counts.to_numpy(float)))
    start, victim = survey["weight"].to_numpy(), survey["victim"].to_numpy(float)

    def rate(zone: int) -> float:
        weights = start.copy()
        for _ in range(rounds):
            for cells, counts in tables:
                sums = np.bincount(cells, weights, counts.shape[1])
                weights *= (counts[zone] / np.where(sums > 0, sums, 1))[cells]
        return float((weights * victim).sum() / weights.sum())

    return lambda: np.array([rate(zone) for zone in range(census["zone"].nunique())])


@case("Annealing, 2,439 zones, 514k people, 32,824 records", "20 rounds of NumPy IPF", target=2)
def annealing(scale: float) -> Race:
    con = city(scale)

    def agree(ours: Any, rates: Any) -> bool:
        con.register("ours", ours)
        [(zones, rate)] = con.sql("""
            SELECT count(*), avg(rate) FROM (
                SELECT weighted_avg(victim::INT, copies) AS rate
                FROM ours JOIN survey USING (id) GROUP BY zone)""").fetchall()
        # One zone's draw is off by about 0.027.
        return bool(zones == len(rates) and abs(rate - rates.mean()) < 4 * 0.027 / np.sqrt(zones))

    return Race(query(con, ANNEAL), plain_ipf(con, rounds=20), agree)
