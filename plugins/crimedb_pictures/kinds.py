"""The built-in kinds of chart. Their drawing is imported on first use."""

import importlib
from typing import Any

import crimedb

INTERVAL = {"low": "ci_low", "high": "ci_high"}


def _kind(
    name: str, summary: str, columns: tuple[str, ...], *options: str, **defaults: str
) -> crimedb.Picture:
    def draw(canvas: crimedb.Canvas, rows: Any, **chosen: Any) -> None:
        getattr(importlib.import_module("crimedb_pictures.charts"), name)(canvas, rows, **chosen)

    return crimedb.Picture(name, summary, draw, columns, defaults, options)


BUILT_IN = [
    _kind(
        "moran",
        "Each area's value against its neighbours' average, from the rows of local_moran.",
        ("x", "y"),
        y="spatial_lag",
        series="cluster",
    ),
    _kind(
        "coefficients",
        "Estimates with their intervals, from the rows of coefficients.",
        ("label", "x"),
        "reference",
        "intercept",
        label="term",
        x="estimate",
        series="kind",
        **INTERVAL,
    ),
    _kind("histogram", "How many rows have each value of x.", ("x",), "bins", "reference"),
    _kind(
        "time_series",
        "A line of y over x for each series, in a band from low to high.",
        ("x",),
        "reference",
        **INTERVAL,
    ),
    _kind("heat_grid", "A cell for each x and y, coloured by value.", ("x", "y"), "center"),
    _kind("bars", "A bar of length x for each label.", ("label", "x"), "reference", **INTERVAL),
    _kind("scatter", "A dot at x and y for each row.", ("x", "y"), "diagonal"),
]
