"""The connections that crimedb is registered on."""

import importlib.metadata
import os
import weakref
from typing import TYPE_CHECKING, Any

import duckdb

from crimedb import _hooks, _jobs
from crimedb._declare.function import Function
from crimedb._errors import Error, PluginError

if TYPE_CHECKING:
    from crimedb._catalogue import Plugin


class Session:
    """A connection's functions.

    UDFs belong to the whole database, so each macro passes its session's token to say who calls.
    A UDF then reads settings from that connection, where SQL can't forge them.
    """

    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self.token = os.urandom(16).hex()
        self.connection = weakref.ref(con)
        self.cluster: Any = None
        self.calling_place: tuple[int, int] | None = None
        self.plugins: list[Plugin] = []
        self.functions: dict[str, Function] = {}
        self.lookups: dict[int, list[object]] = {}
        self.extra_plugins: tuple[object, ...] = ()
        self.excluded_plugins: tuple[str, ...] = ()

    def contributions(self, hook: str) -> list[Any]:
        return [each for plugin in self.plugins for each in plugin.contributions.get(hook, [])]

    def use_cluster(self, scheduler: Any) -> None:
        from crimedb._cluster import Cluster

        self.cluster = Cluster(scheduler)
        weakref.finalize(self, self.cluster.close)

    def versions(self, function: Function) -> dict[str, str]:
        """The packages that a cluster needs to run a function."""
        if self.cluster is None:
            return {}
        sources = [each.distribution for each in self.plugins if each.name == function.plugin]
        sources.append(importlib.metadata.distribution("crimedb"))
        return {source.name: source.version for source in sources if source}


_by_connection: weakref.WeakKeyDictionary[duckdb.DuckDBPyConnection, Session]
_by_connection = weakref.WeakKeyDictionary()
_by_token: weakref.WeakValueDictionary[str, Session] = weakref.WeakValueDictionary()


def session_of(con: duckdb.DuckDBPyConnection) -> Session:
    if con not in _by_connection:
        session = _by_connection[con] = Session(con)
        _by_token[session.token] = session
    return _by_connection[con]


def connections() -> list[duckdb.DuckDBPyConnection]:
    return [con for reference in _by_connection.keyrefs() if (con := reference()) is not None]


def contributions(hook: str) -> list[Any]:
    """All that the calling connection's plugins returned from the hook of this name.

    Installed plugins come first, by name, and then those that were passed to `connect`.
    """
    if not (hook.startswith("crimedb_") and hasattr(_hooks, hook)):
        raise PluginError(f"asked for the hook {hook!r}, which doesn't exist; check its spelling")
    return session_of(_jobs.current_job().connection).contributions(hook)


def find_call(token: str, name: str) -> tuple[Function, _jobs.Job]:
    session = _by_token.get(token)
    con = session.connection() if session else None
    if session is None or con is None or name not in session.functions:
        raise Error("it is not registered on this connection; call crimedb.register(con)")
    function = session.functions[name]
    return function, _jobs.Job(
        name, con, session.cluster, session.versions(function), session.calling_place
    )
