"""Threads that outlive the calls that they run.

A new thread pays for a new PROJ context, and when it ends DuckDB's allocator gives its memory back
to the system, only to ask for it again in the next call. An executor would hold up the program's
exit for work that Ctrl-C has abandoned.
"""

import contextvars
import os
import queue
import threading
from collections.abc import Callable

Task = tuple[Callable[[], object], threading.Event]

_idle: list["queue.SimpleQueue[Task]"] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def start(work: Callable[[], object]) -> threading.Event:
    """Begin `work`, which must not raise. The event is set once its thread has let go of it."""
    try:
        tasks = _idle.pop()
    except IndexError:
        tasks = queue.SimpleQueue()
        threading.Thread(target=_serve, args=[tasks], name="crimedb", daemon=True).start()
    ended = threading.Event()
    tasks.put((work, ended))
    return ended


def _serve(tasks: "queue.SimpleQueue[Task]") -> None:
    while True:
        work, ended = tasks.get()
        contextvars.Context().run(work)
        # If Python exits while this thread is still freeing C++ objects, the process can abort.
        del work
        _idle.append(tasks)
        ended.set()
