"""Reporting delays: how late crimes are reported, and how many reports are still to come."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_delays import curve, functions, scalars


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        scalars.reporting_delay,
        scalars.calendar_features,
        functions.delay_shares,
        functions.delay_quantiles,
        functions.delay_nowcast,
    ]


@crimedb.hookimpl
def crimedb_pictures() -> list[crimedb.Picture]:
    return [curve.DELAY_CURVE]
