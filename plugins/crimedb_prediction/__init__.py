"""How well an outcome can be predicted, and from what, judged on held-out rows."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_prediction import area_functions, event_functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        area_functions.two_step_cv,
        area_functions.two_step_predictions,
        event_functions.classify_cv,
        event_functions.feature_importance,
    ]
