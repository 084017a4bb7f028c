"""The Python functions that DuckDB calls. None raises: an error goes back as data."""

import traceback
from functools import partial
from pathlib import Path
from typing import Any

from crimedb import _jobs, _parking
from crimedb._bridge import planner
from crimedb._declare.function import Function
from crimedb._errors import CancelledError, Error, PluginError
from crimedb._interrupts import watch_for_interrupt
from crimedb._sessions import find_call, session_of


def plan(*arguments: Any) -> dict[str, str | None]:
    token, name, options, by = arguments[:4]
    function = None
    try:
        watch_for_interrupt()
        function, job = find_call(token, name)
        session_of(job.connection).calling_place = _parking.calling_place(depth=1)
        sql = _jobs.run_here(job, lambda: planner.plan(function, token, options, by))
        return {"error": None, "value": sql}
    except BaseException as error:
        return {"error": _message(name, function, error), "value": None}


def run_table(*arguments: Any) -> Any:
    from crimedb._bridge import outputs, runner

    token, name, options, threads = (argument[0].as_py() for argument in arguments[:4])
    function = None
    try:
        function, job = find_call(token, name)
        work = partial(runner.run, function, options, arguments[4:])
        return outputs.answer(_jobs.run_watched(job, threads, work))
    except BaseException as error:
        return outputs.failure(_message(name, function, error), rows=1)


def run_scalar(*arguments: Any) -> Any:
    from crimedb._bridge import outputs, scalars

    token, name = (argument[0].as_py() for argument in arguments[:2])
    function = None
    try:
        function, job = find_call(token, name)
        return outputs.answer(_jobs.run_here(job, lambda: scalars.run(function, arguments[2:])))
    except BaseException as error:
        return outputs.failure(_message(name, function, error), rows=len(arguments[0]))


def _message(name: str, function: Function | None, error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        error = CancelledError()
    plugin = function.plugin if function else None
    if isinstance(error, PluginError):
        return f"{name}: plugin {plugin!r} {error}"
    if isinstance(error, Error):
        return f"{name}: {error}"
    if isinstance(error, MemoryError):
        return f"{name}: there is not enough memory; run it on a part of the data at a time"
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{name}: plugin {plugin!r} failed with {type(error).__name__}: {error} "
        f"({Path(place.filename).name}, line {place.lineno}); report this to its author"
    )


def prepare_lookup(*arguments: Any) -> Any:
    from crimedb._bridge import lookups, outputs

    token, name, options, threads, by, statement = (each[0].as_py() for each in arguments[:6])
    function = None
    try:
        function, job = find_call(token, name)
        work = partial(lookups.prepare, function, options, by, statement, arguments[6])
        return outputs.answer(_jobs.run_watched(job, threads, work))
    except BaseException as error:
        return outputs.failure(_message(name, function, error), rows=1)


def run_lookup(*arguments: Any) -> Any:
    from crimedb._bridge import lookups, outputs

    prepared = lookups.by_handle.get(arguments[0][0].as_py())
    if prepared is None:
        return outputs.failure("another statement has run since; run this again", len(arguments[0]))
    try:
        return outputs.answer(prepared.find(*(each.to_numpy() for each in arguments[1:])))
    except BaseException as error:
        message = _message(prepared.function.name, prepared.function, error)
        return outputs.failure(message, rows=len(arguments[0]))
