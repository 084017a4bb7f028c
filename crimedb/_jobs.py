"""What a running function can ask of the core: threads, notes, a connection, a way to stop."""

from __future__ import annotations

import contextlib
import contextvars
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

import duckdb

from crimedb import _parking, _workers
from crimedb._errors import CancelledError, Error
from crimedb._progress import ProgressLine

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Kernel = TypeVar("Kernel", bound=Callable[..., Any])
Note = tuple[str, "ArrayLike | None"]

POLL_SECONDS = 0.1
MANY_ITEMS, QUICK_SECONDS = 100, 0.002


class _NeedsConnectionError(Exception):
    """Work on a cluster has asked for the caller's database, so it must be done at home."""


@dataclass(eq=False)
class Job:
    """One call of one function.

    Attributes:
        versions: The packages that a worker of the cluster must have.
    """

    name: str
    caller: duckdb.DuckDBPyConnection | None
    cluster: Any = None
    versions: dict[str, str] = field(default_factory=dict)
    calling_place: _parking.Place | None = None
    cancelled: bool = False
    fraction_done: float | None = None

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        if self.caller is None:
            raise _NeedsConnectionError
        return self.caller


@dataclass(frozen=True)
class _Scope:
    job: Job | None = None
    threads: int = os.cpu_count() or 1
    is_outermost: bool = True
    notes: list[Note] | None = None


_scope = contextvars.ContextVar("crimedb_scope", default=_Scope())  # noqa: B039 (it is frozen)
running: set[Job] = set()


@contextlib.contextmanager
def _scoped(**changes: Any) -> Iterator[None]:
    token = _scope.set(replace(_scope.get(), **changes))
    try:
        yield
    finally:
        _scope.reset(token)


def current_job() -> Job:
    job = _scope.get().job
    if job is None:
        raise Error("this works only inside a declared function that SQL has called")
    return job


def run_here(job: Job, work: Callable[[], Outcome]) -> Outcome:
    """Do short work on the calling thread."""
    with _scoped(job=job, threads=1):
        return work()


def run_watched(job: Job, threads: int, work: Callable[[], Outcome]) -> Outcome:
    """Do work on a thread of its own, while this one shows progress and waits for Ctrl-C.

    On Ctrl-C the query ends at once, even inside a library call that can't be stopped. The
    abandoned thread ends at its next checkpoint.
    """
    outcome: Future[Outcome] = Future()

    def work_in_scope() -> None:
        try:
            with _scoped(job=job, threads=threads):
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    running.add(job)
    try:
        ended = _workers.start(work_in_scope)
        _parking.park_main_thread(job.calling_place, ended.wait)
        with contextlib.closing(ProgressLine(job.name)) as progress:
            while not ended.wait(POLL_SECONDS):
                if job.cancelled:
                    raise CancelledError
                progress.show(job.fraction_done)
        return outcome.result()
    finally:
        job.cancelled = True
        running.discard(job)


def run_on_worker(
    name: str, work: Callable[[Item], Outcome], items: Iterable[Item]
) -> tuple[list[Outcome], list[Note]]:
    with _scoped(job=Job(name, None), threads=1), collecting_notes() as notes:
        return [work(item) for item in items], notes


def checkpoint() -> None:
    """Stop here if the user has pressed Ctrl-C. Call it now and then in a long loop."""
    job = _scope.get().job
    if job is not None and job.cancelled:
        raise CancelledError


def parallel_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], *, portable: bool = False
) -> list[Outcome]:
    """Apply `work` to independent items on DuckDB's number of threads, keeping their order.

    It shows progress and stops between items on Ctrl-C. Split the work by the data, never by the
    number of threads, so that results don't depend on that number.

    Args:
        portable: Lets the work go to the connection's Dask cluster, if it has one. It must then
            give its results by returning them, and be worth copying to another machine.
    """
    pending = items if isinstance(items, Sequence) else list(items)
    scope = _scope.get()
    if len(pending) <= 1:
        checkpoint()
        return [work(item) for item in pending]
    if portable and scope.job and scope.job.cluster and scope.is_outermost:
        with contextlib.suppress(_NeedsConnectionError):
            batches = scope.job.cluster.map(scope.job, work, pending)
            for sentence, rows in (each for _, notes in batches for each in notes):
                note(sentence, rows)
            return [outcome for outcomes, _ in batches for outcome in outcomes]
    workers = min(scope.threads, len(pending))
    outcomes: dict[int, Outcome] = {}
    errors: dict[int, BaseException] = {}
    numbers = iter(range(len(pending)))

    def work_through() -> None:
        _scope.set(replace(scope, threads=scope.threads // workers, is_outermost=False))
        while not errors and (number := next(numbers, None)) is not None:
            try:
                checkpoint()
                outcomes[number] = work(pending[number])
            except BaseException as error:
                errors[number] = error
            if scope.job is not None and scope.is_outermost:
                scope.job.fraction_done = len(outcomes) / len(pending)

    # Not an executor: that would queue every item first, and hold up the program's exit.
    helpers = [_workers.start(work_through) for _ in range(workers - 1)]
    contextvars.copy_context().run(work_through)
    for ended in helpers:
        ended.wait()
    if errors:
        raise errors[min(errors)]
    return [outcomes[number] for number in range(len(pending))]


def map_unless_quick(
    work: Callable[[Item], Outcome], items: Sequence[Item], portable: bool
) -> list[Outcome]:
    """`parallel_map`, but on one thread if the items are so quick that the GIL would rule them."""
    if len(items) < MANY_ITEMS or current_job().cluster:
        return parallel_map(work, items, portable=portable)
    outcomes, seconds = [], []
    # The first may import and compile.
    for item in items[:3]:
        started = time.perf_counter()
        outcomes.append(work(item))
        seconds.append(time.perf_counter() - started)
    with _scoped(threads=1 if max(seconds[1:]) < QUICK_SECONDS else _scope.get().threads):
        return outcomes + parallel_map(work, items[3:])


def note(sentence: str, rows: ArrayLike | None = None) -> None:
    """Add a sentence to the result's `notes`: on all its rows, or where the mask `rows` holds."""
    notes = _scope.get().notes
    if notes is not None:
        notes.append((sentence, rows))


@contextlib.contextmanager
def collecting_notes() -> Iterator[list[Note]]:
    notes: list[Note] = []
    with _scoped(notes=notes):
        yield notes


def side_connection() -> duckdb.DuckDBPyConnection:
    """Open another connection to the caller's database, for use in a `with` block.

    It has spatial and obeys the caller's limits on file access. The calling connection is busy, and
    a query on it would hang.
    """
    return current_job().connection.cursor()


def kernel(loop: Kernel) -> Kernel:
    """Compile a hot loop with Numba: cached on disk, and free to run beside other threads."""
    import numba

    try:
        return cast(Kernel, numba.njit(loop, nogil=True, cache=True, error_model="numpy"))
    except RuntimeError:  # Neither the package's folder nor the home folder is writable.
        return cast(Kernel, numba.njit(loop, nogil=True, error_model="numpy"))
