"""Put incidents and areas together: counts in areas, grids, and values from one map to another."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_areas import functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [functions.count_in_areas, functions.make_grid, functions.areal_interpolate]
