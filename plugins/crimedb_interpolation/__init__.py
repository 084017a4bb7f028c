"""Inverse distance weighting, and its cross-validated error."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_interpolation import functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [functions.idw, functions.idw_cv]
