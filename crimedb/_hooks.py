"""The hooks that a plugin can implement."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pluggy

from crimedb._layouts import IncidentLayout
from crimedb._pictures import Picture

hookspec = pluggy.HookspecMarker("crimedb")
hookimpl = pluggy.HookimplMarker("crimedb")


@dataclass(frozen=True)
class Demo:
    """A SQL script for `crimedb demo`, which runs the one marked `default` unless given a name."""

    name: str
    summary: str
    script: str
    default: bool = False


@hookspec
def crimedb_functions() -> Iterable[Callable[..., Any]]:
    """Return the functions that the plugin declares."""
    raise NotImplementedError


@hookspec
def crimedb_demos() -> Iterable[Demo]:
    """Return the scripts that the plugin offers to `crimedb demo`."""
    raise NotImplementedError


@hookspec
def crimedb_pictures() -> Iterable[Picture]:
    """Return the kinds of chart that the plugin adds to `save_chart` and to reports."""
    raise NotImplementedError


@hookspec
def crimedb_incident_layouts() -> Iterable[IncidentLayout]:
    """Return the layouts of police exports that `read_incidents` should recognise."""
    raise NotImplementedError
