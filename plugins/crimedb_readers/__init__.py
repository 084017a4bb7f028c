"""Readers for files as they really come: tables, surveys, boundaries and police exports."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_readers import functions, layouts


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [functions.read_table, functions.read_areas, functions.read_incidents]


@crimedb.hookimpl
def crimedb_incident_layouts() -> list[crimedb.IncidentLayout]:
    return layouts.BUILT_IN
