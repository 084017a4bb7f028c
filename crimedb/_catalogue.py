"""Find the plugins and gather what they declare."""

import importlib.metadata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import pluggy

from crimedb import _hooks
from crimedb._declare.function import Function, read_declaration
from crimedb._errors import PluginError

ENTRY_POINT_GROUP = "crimedb"
CORE = "core"


@dataclass(frozen=True)
class TakenNames:
    """Names that DuckDB keeps for itself."""

    functions: Collection[tuple[str, str]]
    keywords: Collection[str]


@dataclass
class Plugin:
    name: str
    distribution: importlib.metadata.Distribution | None = None
    functions: list[Function] = field(default_factory=list)
    contributions: dict[str, list[Any]] = field(default_factory=dict)
    error: str | None = None


def functions_by_name(plugins: Iterable[Plugin]) -> dict[str, Function]:
    functions: dict[str, Function] = {}
    for function in (each for plugin in plugins for each in plugin.functions):
        first = functions.setdefault(function.name, function)
        # Passing in a function that is also installed is no clash.
        if first.python is not function.python:
            raise PluginError(
                f"the plugins {first.plugin!r} and {function.plugin!r} both declare "
                f"{function.name}; rename it in one, or leave one out with exclude=[...] or "
                "--exclude-plugin"
            )
    return functions


def load_catalogue(extra: Iterable[object] = (), exclude: Iterable[str] = ()) -> list[Plugin]:
    """Load the installed plugins, whose failures are recorded, and `extra`, whose are raised."""
    from crimedb import _listing

    entry_points = sorted(
        importlib.metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name
    )
    excluded = set(exclude)
    if unknown := excluded - {entry.name for entry in entry_points}:
        installed = ", ".join(entry.name for entry in entry_points)
        raise PluginError(
            f"there is no plugin {min(unknown)!r} to leave out; choose from {installed}"
        )

    plugins = [_ask(_listing, CORE)]
    for entry in entry_points:
        if entry.name in excluded:
            continue
        try:
            plugin = _ask(entry.load(), entry.name)
        except PluginError as error:
            plugin = Plugin(entry.name, error=str(error))
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            plugin = Plugin(entry.name, error=f"plugin {entry.name!r} failed to load ({cause})")
        plugin.distribution = entry.dist
        plugins.append(plugin)
    for implementation in extra:
        name = getattr(implementation, "__name__", type(implementation).__name__)
        plugins.append(_ask(implementation, name))
    return plugins


def _ask(implementation: object, name: str) -> Plugin:
    # A manager for each plugin, so that one's failure can't reach another's hooks.
    manager = pluggy.PluginManager(ENTRY_POINT_GROUP)
    manager.add_hookspecs(_hooks)
    try:
        manager.register(implementation, name)
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        raise PluginError(f"plugin {name!r} has a wrong hook: {error}") from None
    contributions = {
        hook: [each for answer in caller() for each in answer]
        for hook, caller in vars(manager.hook).items()
    }
    declared = contributions["crimedb_functions"]
    if not manager.get_hookcallers(implementation):
        if not callable(implementation):
            raise PluginError(
                f"plugin {name!r} implements no hook; add a crimedb_functions() that is "
                "decorated with @crimedb.hookimpl and returns its functions"
            )
        declared = [implementation]
    functions = [read_declaration(each, name) for each in declared]
    return Plugin(name, functions=functions, contributions=contributions)


def refuse_taken_names(plugins: Iterable[Plugin], taken: TakenNames) -> None:
    """Treat a plugin that uses one of DuckDB's names as one that failed to load."""
    for plugin in plugins:
        try:
            for function in plugin.functions:
                _check_names(function, taken)
        except PluginError as error:
            if plugin.distribution is None:
                raise
            plugin.functions, plugin.contributions, plugin.error = [], {}, str(error)


def _check_names(function: Function, taken: TakenNames) -> None:
    clashes = [
        each.name
        for each in function.parameters
        if not each.required and each.name.lower() in taken.keywords
    ]
    if (function.name, function.kind) in taken.functions or function.name in taken.keywords:
        clashes.append(function.name)
    if clashes:
        raise PluginError(
            f"plugin {function.plugin!r} declares {function.name} wrongly: DuckDB keeps the name "
            f"{clashes[0]} for itself; choose another"
        )
