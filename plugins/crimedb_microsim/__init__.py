"""Spatial microsimulation: synthetic populations and estimates for small areas, from a survey."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_microsim import estimate_functions, population_functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        population_functions.harmonize_constraints,
        population_functions.microsim,
        population_functions.microsim_errors,
        estimate_functions.small_area_estimates,
        estimate_functions.rank_survey_variables,
    ]
