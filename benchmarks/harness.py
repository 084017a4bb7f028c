"""What a case is, and how it is timed."""

import gc
import importlib
import pkgutil
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from benchmarks import cases

MIN_ROUNDS, MAX_ROUNDS = 3, 15
SECONDS_PER_CASE = 10
HEADER = "| Job | Peer | Peer's time | crimedb | Ratio | Target |\n|---|---|--:|--:|--:|---|"


@dataclass(frozen=True)
class Race:
    """Two ways to do one job, and a check that their answers agree.

    A slow peer may do a part of the job, and its time is then multiplied by `peer_factor`.
    """

    ours: Callable[[], Any]
    peer: Callable[[], Any]
    agree: Callable[[Any, Any], bool]
    peer_factor: float = 1.0


@dataclass(frozen=True)
class Case:
    """`target` is the least ratio of the peer's time, plus `allowance` seconds, to ours."""

    job: str
    peer: str
    target: float
    prepare: Callable[[float], Race]
    allowance: float = 0.0


@dataclass(frozen=True)
class Timing:
    case: Case
    ours: float
    peer: float

    @property
    def met(self) -> bool:
        return self.ours <= self.peer / self.case.target + self.case.allowance


CASES: list[Case] = []


def case(
    job: str, peer: str, target: float, allowance: float = 0.0
) -> Callable[[Callable[[float], Race]], Callable[[float], Race]]:
    """Register a function that takes a factor on the usual size and prepares a race."""

    def register(prepare: Callable[[float], Race]) -> Callable[[float], Race]:
        CASES.append(Case(job, peer, target, prepare, allowance))
        return prepare

    return register


def query(con: duckdb.DuckDBPyConnection, sql: str) -> Callable[[], Any]:
    """Our side is timed from SQL text to fetched Arrow."""
    return lambda: con.execute(sql).to_arrow_table()


def rows(words: Sequence[str], scale: float) -> Iterator[tuple[str, bool]]:
    """Each case's line of Markdown, and whether its target is met."""
    for module in pkgutil.iter_modules(cases.__path__, f"{cases.__name__}."):
        importlib.import_module(module.name)
    for chosen in CASES:
        if words and not any(word.lower() in chosen.job.lower() for word in words):
            continue
        timing = measure(chosen, scale)
        allowance = f" + {chosen.allowance * 1000:.0f} ms" if chosen.allowance else ""
        target = f"{chosen.target:.2g}x{allowance}".removeprefix("infx + ")
        line = (
            f"| {chosen.job} | {chosen.peer} | {timing.peer:.3f} s | {timing.ours:.3f} s "
            f"| {timing.peer / timing.ours:.2f}x | {target}, {'met' if timing.met else 'MISSED'} |"
        )
        yield line, timing.met


def measure(chosen: Case, scale: float) -> Timing:
    """Warm both sides, check that they agree, then time them in turns and take the medians."""
    race = chosen.prepare(scale)
    if not race.agree(race.ours(), race.peer()):
        raise AssertionError(f"{chosen.job}: crimedb and {chosen.peer} disagree")
    ours: list[float] = []
    peer: list[float] = []
    # Collecting every peer's modules before each turn takes so long that DuckDB goes idle, and
    # gives up its memory: the turn would then not be warm.
    gc.collect()
    gc.freeze()
    while len(ours) < MIN_ROUNDS or (
        len(ours) < MAX_ROUNDS and sum(ours + peer) < SECONDS_PER_CASE
    ):
        ours.append(_seconds(race.ours))
        peer.append(_seconds(race.peer))
    gc.unfreeze()
    return Timing(chosen, statistics.median(ours), race.peer_factor * statistics.median(peer))


def _seconds(work: Callable[[], Any]) -> float:
    gc.collect()
    started = time.perf_counter()
    answer = work()
    seconds = time.perf_counter() - started
    del answer  # Freeing the answer is not part of the job.
    return seconds
