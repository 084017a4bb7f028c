"""The built-in charts. Each draws one panel, and takes its scales from the rows of all."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

import crimedb
from crimedb import Canvas
from crimedb_pictures import classing, columns
from crimedb_pictures.sheet import GREY, INK

MAX_DOTS = 5_000
MAX_NAMES = 200
MAX_SERIES = 5_000
MAX_CELLS = 25_000
INCHES_PER_NAME = 0.3


def moran(canvas: Canvas, rows: Any) -> None:
    scatter(canvas, rows)
    x, lag = _numbers(rows, "x"), _numbers(rows, "y")
    for guide in (canvas.axes.axvline, canvas.axes.axhline):
        guide(x.mean(), color=GREY, lw=0.8, ls="--", zorder=1)
    if np.ptp(x):
        slope, intercept = np.polyfit(x - x.mean(), lag, 1)
        ends = np.array([x.min(), x.max()])
        canvas.axes.plot(ends, intercept + slope * (ends - x.mean()), color=INK, lw=1.3)
        canvas.axes.set_title(f"slope {columns.number_text(slope, 2)}", loc="right", color=GREY)
    if canvas.names["y"] == columns.heading("spatial_lag"):
        canvas.axes.set_ylabel("Average of the neighbours")


def scatter(canvas: Canvas, rows: Any, diagonal: bool = False) -> None:
    axes, is_crowded = canvas.axes, len(canvas.all_rows) > MAX_DOTS
    for color, part in reversed(list(_series(canvas, rows))):
        x, y = (columns.positions(part[role], role) for role in "xy")
        if is_crowded:
            axes.plot(x, y, ".", color=color, ms=2, mew=0, alpha=0.4, rasterized=True)
        else:
            size = np.clip(400 / math.sqrt(len(canvas.all_rows)), 10, 40)
            dots = axes.scatter(x, y, size, color, edgecolors=GREY, linewidths=0.4, zorder=3)
            canvas.tooltips(dots, _tooltips(canvas, part, "x", "y"))
    if diagonal:
        axes.axline((_numbers(rows, "x").mean(),) * 2, slope=1, color=GREY, lw=0.8, ls="--")
    _axis(canvas, "x")
    _axis(canvas, "y", grid=True)


def histogram(canvas: Canvas, rows: Any, bins: Any = None, reference: Any = None) -> None:
    edges = _bin_edges(_numbers(canvas.all_rows, "x"), bins)
    is_whole = (edges % 1 == 0.5).all() and not (_numbers(rows, "x") % 1).any()
    lows, highs = edges[:-1] + 0.5 * is_whole, edges[1:] - 0.5 * is_whole
    ranges = [
        " to ".join(dict.fromkeys(map(columns.text, pair)))
        for pair in zip(lows, highs, strict=True)
    ]
    below = np.zeros(len(ranges))
    for color, part in _series(canvas, rows):
        counts = np.histogram(_numbers(part, "x"), edges)[0]
        drawn = canvas.axes.bar(
            edges[:-1], counts, np.diff(edges), below, align="edge", fc=color, ec="white", lw=0.5
        )
        canvas.tooltips(drawn, (f"{a}\nCount: {n:,}" for a, n in zip(ranges, counts, strict=True)))
        below = below + counts
    _reference(canvas.axes.axvline, reference)
    _axis(canvas, "x")
    _format_numbers(canvas.axes.yaxis, is_whole=True)
    canvas.axes.set_ylabel(canvas.names.get("y", "Count"))
    canvas.axes.grid(axis="y")


def _bin_edges(values: crimedb.Numbers, bins: Any) -> Any:
    if bins is not None and not (isinstance(bins, int) and 1 <= bins <= MAX_NAMES):
        raise crimedb.InputError(f"the option bins must be a whole number from 1 to {MAX_NAMES}")
    bins = bins or int(np.clip(2 * len(values) ** 0.4, 8, 50))
    if not (values % 1).any():
        # Every bar covers as many whole numbers as the next, or the bars would form a comb.
        step = math.ceil((np.ptp(values) + 1) / bins)
        return np.arange(values.min() - 0.5, values.max() + step, step)
    locator = MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10])
    return np.asarray(locator.tick_values(values.min(), values.max()))


def time_series(canvas: Canvas, rows: Any, reference: Any = None) -> None:
    axes = canvas.axes
    for color, unsorted in _series(canvas, rows):
        part = unsorted.take(np.argsort(columns.positions(unsorted["x"], "x"), kind="stable"))
        x, y = columns.positions(part["x"], "x"), _numbers(part, "y")
        if (x[1:] == x[:-1]).any():
            raise crimedb.InputError(
                "x repeats within one line; sum the rows for each x, or tell them apart with "
                "series := or by :="
            )
        if band := _interval(part):
            axes.fill_between(x, *band, color=color, alpha=0.18, lw=0)
        axes.plot(x, y, color=color, lw=1.8 if len(x) < 200 else 0.9)
        if len(canvas.all_rows) <= MAX_DOTS:
            # On a long line the dots are clear, and only carry the tooltips. A lone value shows.
            is_alone = np.isnan([np.nan, *y[:-1]]) & np.isnan([*y[1:], np.nan])
            known = ~np.isnan(y)
            if known.any():
                opacity = (is_alone | (len(x) <= 40))[known].astype(float)
                dots = axes.scatter(x[known], y[known], 18, color, alpha=opacity, lw=0, zorder=3)
                canvas.tooltips(dots, _tooltips(canvas, part.filter(known), "x", "y"))
    _reference(axes.axhline, reference)
    _axis(canvas, "x")
    _axis(canvas, "y", grid=True)


def coefficients(canvas: Canvas, rows: Any, reference: Any = 0, intercept: bool = False) -> None:
    shown = canvas.all_rows
    is_term = np.array(columns.texts(shown["label"])) != crimedb.INTERCEPT
    if not intercept and is_term.any():
        shown = shown.filter(is_term)
        rows = rows.filter(np.array(columns.texts(rows["label"])) != crimedb.INTERCEPT)
    for color, part, heights, _ in _named_rows(canvas, rows, shown):
        x = _numbers(part, "x")
        if band := _interval(part):
            canvas.axes.hlines(heights, *band, color=color, lw=1.8)
        dots = canvas.axes.scatter(x, heights, 36, color, zorder=3)
        canvas.tooltips(dots, _tooltips(canvas, part, "x"))
    _reference(canvas.axes.axvline, reference)


def bars(canvas: Canvas, rows: Any, reference: Any = None) -> None:
    for color, part, heights, thickness in _named_rows(canvas, rows, canvas.all_rows):
        drawn = canvas.axes.barh(heights, _numbers(part, "x"), thickness, color=color)
        canvas.tooltips(drawn, _tooltips(canvas, part, "x"))
        if band := _interval(part):
            canvas.axes.hlines(heights, *band, color=INK, lw=1.2)
    _reference(canvas.axes.axvline, reference)


def _named_rows(canvas: Canvas, rows: Any, shown: Any) -> Iterator[tuple[str, Any, Any, float]]:
    """Label a line for each name, and give each series its heights and thickness on those lines."""
    names = list(dict.fromkeys(columns.texts(shown["label"], is_name=True)))
    crimedb.check_limit(len(names), MAX_NAMES, "names on an axis", "draw the largest ones")
    parts = list(_series(canvas, rows, keep_empty=True))
    thickness = 0.7 / len(parts)
    for number, (color, part) in enumerate(parts):
        places = [names.index(name) for name in columns.texts(part["label"], is_name=True)]
        if len(set(places)) < len(places):
            raise crimedb.InputError(
                "label repeats within one series; tell the rows apart with series := or by :="
            )
        if places:
            yield color, part, np.add(places, (number + 0.5) * thickness - 0.35), thickness
    wrapped = [textwrap.fill(name, 40) for name in names]
    lines = max(len(parts) / 2, *(1 + 0.4 * name.count("\n") for name in wrapped))
    canvas.axes.set_yticks(range(len(names)), wrapped)
    canvas.axes.set_ylim(len(names) - 0.4, -0.6)
    canvas.axes.tick_params(axis="y", length=0, labelcolor=INK)
    canvas.axes.spines["left"].set_visible(False)
    canvas.resize(height=0.9 + len(names) * INCHES_PER_NAME * lines)
    _axis(canvas, "x", grid=True)


def heat_grid(canvas: Canvas, rows: Any, center: Any = None) -> None:
    axes, everything = canvas.axes, canvas.all_rows
    (across, column), (down, row) = (_places(everything[role], rows[role]) for role in "xy")
    crimedb.check_limit(len(across) * len(down), MAX_CELLS, "cells", "group x or y more coarsely")
    if len(set(zip(column, row, strict=True))) < len(rows):
        raise crimedb.InputError(
            "x and y repeat together; sum the rows for each cell, or add by :="
        )
    values = pa.chunked_array(rows["value"].chunks + everything["value"].chunks)
    if columns.is_numeric(values):
        style = classing.Style("equal_interval", 7, center=_option(center, "center"))
        classes = classing.of_numbers(columns.numbers(values, "value"), style)
    else:
        classes = classing.of_labels(*columns.levels(values), classing.Style())
    # The last colour is that of a missing value, whose cell is clear over the hatching.
    colors = np.array([*classes.colors, "#ffffff00"])[classes.of_row[: len(rows)]]
    corners = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
    cells = PolyCollection(np.column_stack([column, row])[:, None] + corners, fc=colors, ec="white")
    cells.set_linewidth(min(1, 30 / max(len(across), len(down))))
    axes.add_collection(cells)
    canvas.tooltips(cells, _tooltips(canvas, rows, "x", "y", "value"))
    handles, labels = [Patch(fc=color) for color in classes.colors], list(classes.labels)
    if (classes.of_row[: len(rows)] >= 0).sum() < len(across) * len(down):
        axes.patch.set(hatch="/////", hatchcolor=GREY)
        handles.append(Patch(fc="white", hatch="/////", hatchcolor=GREY))
        labels.append(columns.MISSING)
    axes.legend(handles, labels, title=canvas.names["value"])
    is_long = max(map(len, across)) * min(len(across), 24) > 70
    for axis, names, most in ((axes.xaxis, across, 24), (axes.yaxis, down, 40)):
        step = math.ceil(len(names) / most)
        axis.set_ticks(range(0, len(names), step), names[::step])
    axes.set(xlim=(-0.5, len(across) - 0.5), ylim=(len(down) - 0.5, -0.5))
    axes.set(xlabel=canvas.names["x"], ylabel=canvas.names["y"])
    axes.tick_params(length=0, labelcolor=INK)
    axes.tick_params(axis="x", rotation=90 if is_long else 0)
    axes.spines[:].set_visible(False)
    canvas.resize(height=1 + is_long + min(len(down), 40) * 0.25)


def _places(everything: Any, part: Any) -> tuple[list[str], crimedb.Integers]:
    """The values that any panel has, and the place of each row of this panel among them."""
    names, places = columns.groups(pa.chunked_array(everything.chunks + part.chunks), True)
    return names, places[len(everything) :]


def _series(canvas: Canvas, rows: Any, keep_empty: bool = False) -> Iterator[tuple[str, Any]]:
    """Each series' colour and rows. Several series get a legend."""
    names, places = ([""], np.zeros(len(rows), dtype=np.int64))
    if "series" in rows.column_names:
        names, places = _places(canvas.all_rows["series"], rows["series"])
    crimedb.check_limit(len(names), MAX_SERIES, "series", "give series fewer values, or drop it")
    classes = classing.of_labels(names, np.arange(len(names)), classing.Style())
    if len(names) > 1:
        handles = [Line2D([], [], ls="", marker="o", color=color) for color in classes.colors]
        canvas.axes.legend(handles, classes.labels, title=canvas.names["series"])
    for number in np.argsort(classes.of_row, kind="stable"):
        if keep_empty or (places == number).any():
            yield [*classes.colors, GREY][classes.of_row[number]], rows.filter(places == number)


def _numbers(rows: Any, role: str) -> crimedb.Numbers:
    return columns.numbers(rows[role], role)


def _interval(rows: Any) -> list[crimedb.Numbers]:
    ends = [_numbers(rows, role) for role in ("low", "high") if role in rows.column_names]
    return ends if len(ends) == 2 else []


def _tooltips(canvas: Canvas, rows: Any, *roles: str) -> list[str]:
    names = [role for role in ("label", "series") if role in rows.column_names]
    lines = [columns.texts(rows[role], is_name=True) for role in names]
    for role in roles:
        lines.append([f"{canvas.names[role]}: {each}" for each in columns.texts(rows[role])])
    if band := _interval(rows):
        ends = zip(*band, strict=True)
        lines.append(["" if np.isnan(e).any() else " to ".join(map(columns.text, e)) for e in ends])
    return ["\n".join(filter(None, each)) for each in zip(*lines, strict=True)]


def _option(given: Any, name: str) -> float | None:
    if given is not None and not isinstance(given, int | float):
        raise crimedb.InputError(f"the option {name} must be a number, not {given!r}")
    return given


def _reference(draw_line: Any, given: Any) -> None:
    if (at := _option(given, "reference")) is not None:
        draw_line(at, color=INK, lw=0.9, ls="--", zorder=2)


def _axis(canvas: Canvas, role: str, grid: bool = False) -> None:
    axis = getattr(canvas.axes, f"{role}axis")
    axis.set_label_text(canvas.names[role])
    axis.grid(grid)
    if columns.is_numeric(canvas.all_rows[role]):
        _format_numbers(axis, not (np.nan_to_num(_numbers(canvas.all_rows, role)) % 1).any())


def _format_numbers(axis: Any, is_whole: bool) -> None:
    def tick(value: float, _: Any) -> str:
        are_years = is_whole and all(1800 < end < 2200 for end in axis.get_view_interval())
        return columns.text(value) if are_years else columns.number_text(round(value, 12), 8)

    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=is_whole))
    axis.set_major_formatter(FuncFormatter(tick))
