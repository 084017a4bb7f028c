"""Time one call in new processes."""

import os
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.sweep import calls

SCALES = (1, 10)
# A quick call is repeated for this long, and its best time counts.
SECONDS_OF_REPEATS = 0.3
QUIET = "SET enable_progress_bar = false"


@dataclass(frozen=True)
class Run:
    """Seconds, and the process's peak memory in MB."""

    sql: float
    ibis: float
    memory: float


@dataclass(frozen=True)
class Measures:
    """`first` is the first call in a process, and `cold` the same before anything is compiled."""

    cold: float
    first: float
    compiles_again: bool
    runs: list[Run]


def measure(call: str, folder: Path) -> Measures:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache

        def compiled() -> dict[Path, int]:
            return {file: file.stat().st_mtime_ns for file in Path(cache).rglob("*.nbc")}

        cold, runs = _in_new_process(_all_runs, call, folder)
        kernels = compiled()
        first = _in_new_process(_first_call, call, folder) if kernels else cold
        return Measures(cold, first, compiled() != kernels, runs)


def _in_new_process(work: Callable[[str, Path], Any], call: str, folder: Path) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, call, folder).result()


def _first_call(call: str, folder: Path) -> float:
    import crimedb

    os.chdir(folder / "1")
    with crimedb.connect("sweep.duckdb", read_only=True) as con:
        con.execute(QUIET)
        sql = calls.as_sql(calls.at_scale(call, 1))
        return _seconds(lambda: con.execute(sql).to_arrow_table())


def _all_runs(call: str, folder: Path) -> tuple[float, list[Run]]:
    cold = _first_call(call, folder)
    return cold, [_run(calls.at_scale(call, scale), folder / str(scale)) for scale in SCALES]


def _run(call: str, folder: Path) -> Run:
    import crimedb.ibis

    os.chdir(folder)
    backend = crimedb.ibis.connect("sweep.duckdb", read_only=True)
    backend.con.execute(QUIET)
    tables = set(backend.list_tables())
    # The first run also reads the tables from disk.
    sql = _best(lambda: backend.con.execute(calls.as_sql(call)).to_arrow_table(), least=2)
    ibis = _best(lambda: backend.to_pyarrow(calls.as_ibis(call, backend, tables)))
    backend.disconnect()
    # Not getrusage, whose peak a new process inherits from its parent.
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Run(sql, ibis, int(peak) / 1024)


def _best(work: Callable[[], Any], least: int = 1) -> float:
    times = [_seconds(work) for _ in range(least)]
    while sum(times) < SECONDS_OF_REPEATS:
        times.append(_seconds(work))
    return min(times)


def _seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
