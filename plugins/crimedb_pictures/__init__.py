"""Maps and charts as HTML, PNG or SVG, and the suppression of small counts."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_pictures import functions, kinds


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        functions.save_map,
        functions.save_chart,
        functions.chart_kinds,
        functions.suppress_small,
    ]


@crimedb.hookimpl
def crimedb_pictures() -> list[crimedb.Picture]:
    return kinds.BUILT_IN
