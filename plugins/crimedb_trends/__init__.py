"""Crime over time: the hours of the week, changes between periods, and evaluations."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_trends import bands, changes, displacement, hours


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        hours.aoristic,
        changes.period_change,
        bands.control_bands,
        displacement.displacement_test,
    ]
