"""Measure fit, bias, coverage and memory on the simulated city: the figures of its manual page."""

import subprocess
import sys
import tempfile

import click
import duckdb
import numpy as np

from benchmarks.cases.microsim import ANNEAL, city, plain_ipf

Connection = duckdb.DuckDBPyConnection

# Linux carries ru_maxrss over from the parent process, and VmHWM not.
PEAK_MEMORY = """
import pathlib, re, crimedb
crimedb.connect().execute({sql!r}).to_arrow_table()
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def fit_and_bias(con: Connection, seeds: int) -> None:
    expected = con.sql("""
        SELECT estimate FROM small_area_estimates(survey, census, victim, weight := weight)
        ORDER BY zone""").fetchnumpy()["estimate"]
    perfect, rates = [], []
    for seed in range(seeds):
        con.execute(f"CREATE OR REPLACE TABLE population AS {ANNEAL[:-1]}, seed := {seed})")
        perfect += con.sql("""
            SELECT sum(tae) = 0 FROM microsim_errors(population, survey, id, census)
            GROUP BY zone""").fetchall()
        rates.append(
            con.sql("""
            SELECT weighted_avg(victim::INT, copies) AS rate FROM population JOIN survey USING (id)
            GROUP BY zone ORDER BY zone""").fetchnumpy()["rate"]
        )
    print(f"Perfect fits over {seeds} seeds: {np.sum(perfect):,} of {len(perfect):,}")
    gaps = 100 * (np.array(rates) - expected)
    low, high = np.quantile(expected, [0.2, 0.8])
    parts = {"all zones": expected >= 0, "safest fifth": expected < low, "worst": expected > high}
    for name, zones in parts.items():
        part = gaps[:, zones]
        error = part.std() / np.sqrt(part.size)
        print(f"Annealed less IPF rate, {name}: {part.mean():+.3f} points (SE {error:.3f})")
    print(f"Noise of one run: {gaps.std():.2f} points; spread of IPF: {100 * expected.std():.2f}")


def against_plain_ipf() -> None:
    con = city(scale=0.02)
    ours = con.sql("""
        SELECT weighted_avg(victim::INT, copies) AS rate
        FROM microsim(survey, id, census, weight := weight, method := 'ipf') JOIN survey USING (id)
        GROUP BY zone ORDER BY zone""").fetchnumpy()["rate"]
    gap = np.abs(ours - plain_ipf(con, rounds=200)()).max()
    print(f"Largest difference from plain IPF's rate in {len(ours)} zones: {gap:.0e}")


def coverage(con: Connection, surveys: int) -> None:
    """Draw new surveys of the residents. Zones share a survey's luck, so surveys are the trials."""
    con.execute("""
        CREATE TABLE some_zones AS FROM census WHERE zone % 60 = 0;
        CREATE TABLE a_ward AS FROM census WHERE ward = 2;
        CREATE TABLE people AS SELECT zone, ward, burglary_risk, victim_risk, tenure,
            age_sex_living, class_tenure, tenure_cars_work FROM residents ORDER BY id""")
    people = con.sql("FROM people").to_arrow_table()
    weight = np.where(people["tenure"].to_numpy() == "rented", 1.5, 1)
    trials = [
        ("some_zones", "zone", "burglary_risk"),
        ("a_ward", "ward", "burglary_risk"),
        ("some_zones", "zone", "victim_risk"),
    ]
    covered: dict[tuple[str, str], list[float]] = {}
    for seed in range(surveys):
        random = np.random.default_rng(seed)
        drawn = random.choice(len(weight), 32_824, p=1 / weight / (1 / weight).sum())
        sample = people.take(drawn).append_column("weight", [weight[drawn]])
        con.register("sample", sample.append_column("luck", [random.random(len(drawn))]))
        for census, area, risk in trials:
            [(share,)] = con.sql(f"""
                SELECT avg((truth BETWEEN ci_low AND ci_high)::INT)
                FROM small_area_estimates(sample, {census}, luck < {risk}, weight := weight,
                                          area := {area}, seed := {seed})
                JOIN (SELECT {area} AS zone, avg({risk}) AS truth FROM people GROUP BY ALL)
                USING (zone)""").fetchall()
            covered.setdefault((area, risk), []).append(share)
    for (area, risk), shares in covered.items():
        error = np.std(shares) / np.sqrt(surveys)
        print(f"Coverage of {risk} by {area}: {np.mean(shares):.1%} (SE {error:.1%})")


def memory(con: Connection) -> None:
    with tempfile.TemporaryDirectory() as folder:
        con.execute("COPY survey TO ?", [f"{folder}/survey.parquet"])
        con.execute("COPY census TO ?", [f"{folder}/census.parquet"])
        sql = "FROM microsim('survey.parquet', id, 'census.parquet', weight := weight)"
        command = [sys.executable, "-c", PEAK_MEMORY.format(sql=sql)]
        peak = int(subprocess.check_output(command, cwd=folder).split()[-1])
    print(f"Peak memory of a process that anneals the city: {peak / 1000:.0f} MB")


@click.command()
@click.option("--seeds", default=20, help="Runs of annealing.")
@click.option("--surveys", default=400, help="New surveys for the intervals' coverage.")
def main(seeds: int, surveys: int) -> None:
    con = city()
    fit_and_bias(con, seeds)
    against_plain_ipf()
    memory(con)
    coverage(con, surveys)


main()
