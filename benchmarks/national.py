"""Jobs of a country's size, each in a process of its own: `python -m benchmarks.national`."""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import crimedb

SQUARES = """CREATE TABLE cells AS
    SELECT range AS id,
           ST_SetCRS(ST_MakeEnvelope(x, y, x + {metres}, y + {metres}), 'EPSG:27700') AS geom,
           (hash(range) % 1000) / 1000 + sin(x / 20000) AS value
    FROM (SELECT range, 2e5 + range % {side} * {metres} AS x, 1e5 + range // {side} * {metres} AS y
          FROM range({side} * {side}))"""


def timed(preparation: str, job: str, config: dict[str, str]) -> str:
    with crimedb.connect(config=config) as con:
        con.execute(preparation)
        started = time.perf_counter()
        answer = con.execute(job).fetchall()
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{seconds:.0f} s, peak {peak:.1f} GB, giving {answer}"


def hot_spots() -> str:
    with tempfile.TemporaryDirectory() as folder:
        incidents = f"""COPY (
            SELECT 2e5 + 4e5 * random() ** 1.2 AS x, 1e5 + 4e5 * random() AS y
            FROM range(100_000_000)
        ) TO '{folder}/incidents.parquet'"""
        job = f"""
            WITH incidents AS (FROM '{folder}/incidents.parquet'),
                 counts AS (FROM count_in_areas(cells, geom, incidents, ST_Point(x, y),
                                                crs := 'EPSG:27700')),
                 w AS (FROM contiguity_weights(cells, id, geom))
            SELECT sum(count), count_if(cluster = 'hot') FROM getis_ord(counts, id, count, w)"""
        preparation = f"{incidents}; {SQUARES.format(side=200, metres=2000)}"
        return timed(preparation, job, {"memory_limit": "4GB"})


def local_moran() -> str:
    job = """WITH w AS (FROM contiguity_weights(cells, id, geom))
             SELECT count(*), count_if(cluster = 'high-high')
             FROM local_moran(cells, id, value, w)"""
    return timed(SQUARES.format(side=1000, metres=400), job, {})


def microsimulation() -> str:
    preparation = """
        CREATE TABLE survey AS FROM demo_data('simulated_survey');
        CREATE TABLE census AS SELECT * REPLACE (zone + 2439 * range AS zone)
        FROM demo_data('simulated_census'), range(72) WHERE zone + 2439 * range <= 175_000"""
    job = """SELECT count(DISTINCT zone), sum(copies)
             FROM microsim(survey, id, census, weight := weight)"""
    return timed(preparation, job, {})


JOBS: dict[str, Callable[[], str]] = {
    "100M incidents into 40,000 areas, then hot spots": hot_spots,
    "Weights and local Moran on 1M areas": local_moran,
    "Annealing 175,000 zones": microsimulation,
}

if __name__ == "__main__":
    for name, work in JOBS.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(f"{name}: {pool.submit(work).result()}", flush=True)
