"""How often the intervals of delay_shares and delay_nowcast hold a simulated truth."""

import duckdb
import numpy as np
import pyarrow as pa

import crimedb

DAYS, LONGEST = 365, 300
# Crimes by day of the week, from Monday.
WEEK = np.array([0.8, 0.8, 0.8, 0.9, 1.2, 1.4, 1.1])
FIRST_DAY = np.datetime64("2024-01-01")
END = FIRST_DAY + np.timedelta64(DAYS, "D")
CUTS = {
    "occurrence date": f"occurred >= '{FIRST_DAY}' AND reported < '{END}'",
    "report date": f"reported >= '{FIRST_DAY}' AND reported < '{END}'",
}


def law(same_day: float) -> np.ndarray:
    """The chance of each delay: a share on the same day, and a long tail."""
    tail = 1 / np.arange(1, LONGEST + 1)
    return np.append(same_day, (1 - same_day) * tail / tail.sum())


def coverage(
    con: duckdb.DuckDBPyConnection, cut: str, a_year: int, same_day: float, runs: int
) -> dict[str, float]:
    """Each run is a group, with crimes from well before the extract to its last day."""
    random = np.random.default_rng([a_year, runs, len(cut)])
    days = np.arange(-LONGEST, DAYS)
    rates = a_year / DAYS * WEEK[days % 7] * (1 + 0.3 * np.sin(days / 40))
    counts = random.poisson(rates, (runs, len(days)))
    occurred = FIRST_DAY + np.repeat(np.tile(days, runs), counts.ravel())
    chances = law(same_day)
    crimes = {
        "run": np.repeat(np.arange(runs), counts.sum(axis=1)),
        "occurred": occurred,
        "reported": occurred + random.choice(LONGEST + 1, len(occurred), p=chances),
    }
    con.register("crimes", pa.table(crimes))
    con.execute(f"CREATE OR REPLACE TABLE extracts AS FROM crimes WHERE {CUTS[cut]}")
    result = con.execute(f"""
        WITH shares AS (
            SELECT *, {chances.cumsum().tolist()}[within_days + 1] AS truth
            FROM delay_shares(extracts, occurred, reported, by := run)),
        totals AS (
            SELECT run AS grp, date_trunc('week', occurred) AS period_start, count(*) AS total
            FROM crimes GROUP BY ALL),
        weeks AS (
            SELECT *, coalesce(total, 0) AS truth
            FROM delay_nowcast(extracts, occurred, reported, by := run)
            LEFT JOIN totals USING (grp, period_start)
            WHERE period_start >= '{END - np.timedelta64(29, "D")}')
        FROM (
            SELECT avg(coalesce(truth BETWEEN ci_low AND ci_high, false)::INTEGER) AS share_covered,
                avg(share - truth) AS share_bias, avg(observed_share - truth) AS plain_bias
            FROM shares), (
            SELECT avg(coalesce(truth BETWEEN ci_low AND ci_high, false)::INTEGER) AS total_covered,
                sum(expected_total) / sum(truth) - 1 AS total_bias,
                sum(reported_so_far) / sum(truth) - 1 AS count_bias
            FROM weeks)""")
    return result.to_arrow_table().to_pylist()[0]


if __name__ == "__main__":
    print(
        "| Cut by | Crimes a year | Same day | Share covered | Its bias | Plain bias "
        "| Total covered | Its bias | Plain bias |\n|---|" + "--:|" * 8
    )
    with crimedb.connect() as connection:
        for cut in CUTS:
            for a_year, same_day in ((100, 0.4), (1_000, 0.4), (5_000, 0.4), (5_000, 0.05)):
                found = coverage(connection, cut, a_year, same_day, runs=1_000)
                cells = [f"{v:{'+' * ('bias' in name)}.1%}" for name, v in found.items()]
                print(f"| {cut} | {a_year:,} | {same_day:.0%} | {' | '.join(cells)} |", flush=True)
