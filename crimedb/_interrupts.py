"""Make Ctrl-C stop the queries and functions of every connection."""

import contextlib
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

import duckdb

from crimedb import _jobs
from crimedb._sessions import connections


class _InterruptHandler:
    def __init__(self, previous: Callable[[int, FrameType | None], Any]) -> None:
        self._previous = previous

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self._previous(number, frame)
        except KeyboardInterrupt:
            for job in _jobs.running.copy():
                job.cancelled = True
            # DuckDB's client returns on Ctrl-C but lets its threads go on with the query.
            for con in connections():
                with contextlib.suppress(duckdb.ConnectionException):
                    con.interrupt()
            raise


def watch_for_interrupt() -> None:
    """Make Ctrl-C reach work on DuckDB's threads, on top of whatever it does already.

    Call this for every query: Jupyter puts its own handler back before each cell.
    """
    if threading.current_thread() is threading.main_thread():
        handler = signal.getsignal(signal.SIGINT)
        if callable(handler) and not isinstance(handler, _InterruptHandler):
            signal.signal(signal.SIGINT, _InterruptHandler(handler))
