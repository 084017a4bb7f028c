"""Readers for files as they really come: tables, surveys, boundaries and police exports."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_readers import functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [functions.read_table, functions.read_areas]
