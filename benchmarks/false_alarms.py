"""How often the analyst's tests raise an alarm on simulated noise.

Run `python -m benchmarks.false_alarms [ROUNDS]`. Each study makes one data set a round, analyses
them all with `by`, and gives the share with an alarm, at a level of 5%.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

import crimedb

Study = Callable[[Any, np.random.Generator, int], float]
STUDIES: dict[str, Study] = {}


def study(name: str, **settings: Any) -> Callable[[Any], Any]:
    def register(run: Any) -> Any:
        STUDIES[name] = lambda con, random, rounds: run(con, random, rounds, **settings)
        return run

    return register


def share(con: Any, alarm: str, call: str, unit: str = "grp", **columns: Any) -> float:
    """The share of the units with an alarm in any row, with `columns` as the table `noise`."""
    flat = (each.ravel() for each in np.broadcast_arrays(*columns.values()))
    con.register("noise", pa.table(dict(zip(columns, flat, strict=True))))
    alarms = f"SELECT bool_or({alarm})::INTEGER AS alarm FROM {call} GROUP BY {unit}"
    return float(con.execute(f"SELECT avg(alarm) FROM ({alarms})").fetchone()[0])


def counts(random: np.random.Generator, mean: Any, dispersion: float, shape: Any) -> Any:
    if dispersion == 1:
        return random.poisson(mean, shape)
    return random.negative_binomial(mean / (dispersion - 1), 1 / dispersion, shape)


@study("near_repeat: any band, 300 clustered incidents")
def near_repeat(con: Any, random: np.random.Generator, rounds: int) -> float:
    run, _ = np.ogrid[:rounds, :300]
    x, y = random.normal(1e4, 400, (2, rounds, 300)).round(-1)
    day = np.datetime64("2024-01-01") + random.triangular(0, 365, 365, x.shape).astype(int)
    call = "near_repeat(noise, ST_Point(x, y), day, by := run)"
    return share(con, "p_adjusted <= 0.05", call, run=run, x=x, y=y, day=day)


@study("concentration: 200 crimes, 1,000 places", crimes=200, places=1000)
@study("concentration: 5,000 crimes, 100 places", crimes=5000, places=100)
def concentration(con: Any, random: Any, rounds: int, crimes: int, places: int) -> float:
    run, place = np.ogrid[:10, :places]
    shares = []
    # Under one seed, all the sets would be compared with the very same simulations.
    for seed in range(rounds // 10):
        crime = random.multinomial(crimes, np.full(places, 1 / places), 10)
        call = f"concentration(noise, place, crime, simulations := 199, seed := {seed}, by := run)"
        shares.append(share(con, "p_value <= 0.05", call, "run", run=run, place=place, crime=crime))
    return float(np.mean(shares))


@study("kde with hotspot_accuracy: the top 10% of the area")
def accuracy(con: Any, random: np.random.Generator, rounds: int) -> float:
    run, row = np.ogrid[:rounds, :600]
    x, y = random.uniform(3000, 6000, (2, rounds, 600))
    call = """(WITH town AS (SELECT ST_MakeEnvelope(3000, 3000, 6000, 6000) AS geom),
        earlier AS (FROM noise WHERE is_early), later AS (FROM noise WHERE NOT is_early),
        cells AS (FROM kde(earlier, ST_Point(x, y), boundary := town, cell_size := 200, by := run))
        FROM hotspot_accuracy(cells, density, later, ST_Point(x, y), coverage := 0.1, by := run))"""
    return share(con, "p_value <= 0.05", call, run=run, is_early=row < 200, x=x, y=y)


@study("emerging_hotspots: any hot area, 100 areas, 8 periods", alarm="n_hot > 0")
@study("emerging_hotspots: any trend, 100 areas, 8 periods", alarm="trend <> 'not significant'")
def emerging(con: Any, random: np.random.Generator, rounds: int, alarm: str) -> float:
    run, cell, month = np.ogrid[:rounds, :100, :8]
    call = """(WITH w AS (
        SELECT a AS focal, b AS neighbor FROM range(100) one(a), range(100) other(b)
        WHERE abs(a // 10 - b // 10) + abs(a % 10 - b % 10) = 1)
        FROM emerging_hotspots(noise, cell, month, crime, w, by := run))"""
    crime = counts(random, 3, 2, (rounds, 100, 8))
    return share(con, alarm, call, run=run, cell=cell, month=month, crime=crime)


@study("aoristic: any hour, 500 incidents, a third with exact times")
def aoristic(con: Any, random: np.random.Generator, rounds: int) -> float:
    run, _ = np.ogrid[:rounds, :500]
    start = np.datetime64("2024-01-01", "s") + random.integers(364 * 86_400, size=(rounds, 500))
    length = random.exponential(30_000, start.shape) * (random.random(start.shape) > 1 / 3)
    call = "aoristic(noise, began, ended, by := run)"
    ended = start + length.astype(int)
    return share(con, "p_adjusted <= 0.05", call, run=run, began=start, ended=ended)


@study("period_change: one test, 10 a week, Poisson", weekly=10, dispersion=1)
@study("period_change: one test, 10 a week, variance 4 times the mean", weekly=10, dispersion=4)
@study("period_change: one test, 1 a week, variance 3 times the mean", weekly=1, dispersion=3)
def changes(con: Any, random: Any, rounds: int, weekly: float, dispersion: float) -> float:
    run, day = np.ogrid[:rounds, :600]
    call = """(WITH incidents AS (SELECT run, day, unnest(range(crime)) FROM noise)
        FROM period_change(incidents, day, area := run))"""
    day = np.datetime64("2023-01-01") + day
    crime = counts(random, weekly / 7, dispersion, (rounds, 600))
    return share(con, "p_value <= 0.05", call, "area, period", run=run, day=day, crime=crime)


@study("period_change: any of 60 tests, variance 3 times the mean, late reports")
def late_changes(con: Any, random: np.random.Generator, rounds: int) -> float:
    run, area, day = np.ogrid[:rounds, :30, :280]
    call = """(WITH incidents AS (SELECT *, unnest(range(crime)) AS k FROM noise)
        FROM period_change(incidents, day, area := area, by := run, year_to_date := false,
            reported := day + (hash(run || ' ' || area || day || k) % 8)::INTEGER,
            as_of := '2024-10-06'))"""
    day = np.datetime64("2024-01-01") + day
    crime = counts(random, 1.0, 3, (rounds, 30, 280))
    return share(con, "p_adjusted <= 0.05", call, run=run, area=area, day=day, crime=crime)


@study("control_bands: one period, mean 30, variance 4 times that", mean=30, dispersion=4)
@study("control_bands: one period, mean 2, Poisson", mean=2, dispersion=1)
def bands(con: Any, random: Any, rounds: int, mean: float, dispersion: float) -> float:
    run, week = np.ogrid[:rounds, :40]
    call = "control_bands(noise, week, crime, alpha := 0.05, by := run)"
    crime = counts(random, mean, dispersion, (rounds, 40))
    return share(con, "p_value <= 0.05", call, "run, week", run=run, week=week, crime=crime)


@study("displacement_test: Poisson, totals alone", dispersion=1, size=1, options="")
@study(
    "displacement_test: variance 4 times the mean, by week",
    dispersion=4,
    size=1,
    options=", period := week, scale_controls := false",
)
@study(
    "displacement_test: the same, with controls 5 times as large",
    dispersion=4,
    size=5,
    options=", period := week, scale_controls := true",
)
def displacement(
    con: Any, random: Any, rounds: int, dispersion: float, size: float, options: str
) -> float:
    run, zone, week = np.ogrid[:rounds, :4, :24]
    names = np.array(["treated", "control", "buffer", "buffer control"])[zone]
    mean = np.where(zone % 2, size, 1) * np.where(week < 12, 12, 9)
    call = f"displacement_test(noise, zone, week >= 12, crime, by := run{options})"
    crime = counts(random, mean, dispersion, (rounds, 4, 24))
    alarm = "effect = 'total' AND p_value <= 0.05"
    return share(con, alarm, call, run=run, zone=names, week=week, crime=crime)


def main(rounds: int) -> None:
    print(f"| Test, on {rounds:,} sets of noise | Alarms |\n|---|---|")
    with crimedb.connect() as con:
        for name, run in STUDIES.items():
            print(f"| {name} | {run(con, np.random.default_rng(0), rounds):.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
