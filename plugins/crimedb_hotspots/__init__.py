"""Where crime concentrates: density maps, their accuracy, the 80-20 table and near repeats."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_hotspots import accuracy, density, places, repeats


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [density.kde, accuracy.hotspot_accuracy, places.concentration, repeats.near_repeat]
