"""Spatial weights: build them from geometry, summarise them, and exchange them as GAL files."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_weights import functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        functions.contiguity_weights,
        functions.knn_weights,
        functions.distance_weights,
        functions.weights_summary,
        functions.read_gal,
        functions.write_gal,
    ]
