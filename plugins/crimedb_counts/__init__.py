"""Regression for counts: Poisson, negative binomial and their kin."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_counts import functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        functions.nb_fit,
        functions.poisson_fit,
        functions.count_fit,
        functions.count_predict,
        functions.rate_ratios,
    ]
