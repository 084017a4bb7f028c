"""Linear and spatial regression, and the coefficients of any model."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_regression import functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        functions.coefficients,
        functions.ols_fit,
        functions.spatial_fit,
        functions.spatial_diagnostics,
    ]
