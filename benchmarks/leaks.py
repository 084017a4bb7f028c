"""Resident memory over 1,000 connections and 20,000 calls: `python -m benchmarks.leaks`."""

import gc
from collections.abc import Callable

import psutil

import crimedb

CALL = """WITH t AS (SELECT range AS id, range % 7 AS v FROM range(100)),
               w AS (SELECT id AS focal, (id + 1) % 100 AS neighbor FROM t)
          FROM moran(t, id, v, w, permutations := 9)"""


def report(what: str, work: Callable[[], object], times: int) -> None:
    sizes = []
    for _ in range(5):
        for _ in range(times // 5):
            work()
        gc.collect()
        sizes.append(f"{psutil.Process().memory_info().rss / 1e6:.0f}")
    print(f"{times:,} {what}: {', '.join(sizes)} MB after each fifth", flush=True)


def connect_and_call() -> None:
    with crimedb.connect() as con:
        con.execute(CALL).fetchall()


if __name__ == "__main__":
    with crimedb.connect() as connection:
        report("calls", lambda: connection.execute(CALL).fetchall(), 20_000)
    report("connections", connect_and_call, 1_000)
