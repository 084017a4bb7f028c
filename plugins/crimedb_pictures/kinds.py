"""The built-in kinds of chart. Their drawing is imported on first use."""

from typing import Any

import crimedb

INTERVAL = {"low": "ci_low", "high": "ci_high"}


def _kind(name: str, summary: str, columns: list[str], **more: Any) -> crimedb.Picture:
    def draw(canvas: crimedb.Canvas, rows: Any, **options: Any) -> None:
        from crimedb_pictures import charts

        getattr(charts, name)(canvas, rows, **options)

    return crimedb.Picture(name, summary, draw, columns, **more)


BUILT_IN = [
    _kind(
        "moran",
        "Each area's value against its neighbours' average, from the rows of local_moran.",
        ["x", "y"],
        defaults={"y": "spatial_lag", "series": "cluster"},
    ),
    _kind(
        "coefficients",
        "Estimates with their intervals, from the rows of coefficients.",
        ["label", "x"],
        defaults={"label": "term", "x": "estimate", "series": "kind"} | INTERVAL,
        options=["reference", "intercept"],
    ),
    _kind("histogram", "How many rows have each value of x.", ["x"], options=["bins", "reference"]),
    _kind(
        "time_series",
        "A line of y over x for each series, in a band from low to high.",
        ["x", "y"],
        defaults=INTERVAL,
        options=["reference"],
        keeps_missing=["y"],
    ),
    _kind(
        "heat_grid",
        "A cell for each x and y, coloured by value.",
        ["x", "y", "value"],
        options=["center"],
        keeps_missing=["value"],
    ),
    _kind(
        "bars",
        "A bar of length x for each label.",
        ["label", "x"],
        defaults=INTERVAL,
        options=["reference"],
    ),
    _kind("scatter", "A dot at x and y for each row.", ["x", "y"], options=["diagonal"]),
]
