"""Spatial autocorrelation: global and local tests, spatial lags and smoothed rates."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_autocorrelation import area_functions, emerging, summary_functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        area_functions.spatial_lag,
        area_functions.local_moran,
        area_functions.getis_ord,
        emerging.emerging_hotspots,
        area_functions.smooth_rates,
        summary_functions.moran,
        summary_functions.geary,
        summary_functions.moran_rate,
        summary_functions.moran_bivariate,
        summary_functions.join_counts,
    ]
