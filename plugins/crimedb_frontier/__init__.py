"""Stochastic frontiers: how much crime goes unreported, where the data can tell."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_frontier import area_functions, chart, fit_functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        fit_functions.sfa_fit,
        area_functions.underreporting,
        fit_functions.sfa_profile,
        fit_functions.sfa_within_fit,
        fit_functions.hausman,
    ]


@crimedb.hookimpl
def crimedb_pictures() -> list[crimedb.Picture]:
    return [chart.PROFILE]
