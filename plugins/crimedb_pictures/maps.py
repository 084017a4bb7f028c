"""Draw a map's panels, legend and scale bar."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.transforms import offset_copy

import crimedb
from crimedb_pictures import classing, columns, ground
from crimedb_pictures.sheet import GREY, INK, Sheet
from crimedb_pictures.subjects import Subject

# In inches.
WIDTH, HEIGHT, PANELS_HEIGHT, PANEL_HEADING, GAP, SCALE_BAR_ROOM = 8.5, 6.5, 8.5, 0.28, 0.12, 0.4
# More shapes than this become one image, which keeps a page small and quick.
MAX_SHAPES = 25_000
MAX_VERTICES = 200_000
STEPS_PER_INCH = 2_500
BORDER = "#52606d"


@dataclass(frozen=True)
class Fill:
    label: str
    color: str
    hatch: str | None = None


def draw(
    sheet: Sheet,
    subject: Subject,
    style: classing.Style,
    outlines: crimedb.Shapes | None,
    scale_bar: bool,
) -> None:
    fills, fill_of = _fills(subject, style)
    borders = subject.projection.of(outlines.geometries) if outlines else subject.shapes[:0]
    if not shapely.get_dimensions(borders).all():
        raise crimedb.InputError("outlines holds points; give it polygons or lines")
    frame = _frame(subject.shapes, borders)
    has_scale = scale_bar and subject.projection.has_scale
    panels, inches_per_metre = _lay_out(sheet, subject.panels, frame, has_scale)
    step = 1 / (inches_per_metre * STEPS_PER_INCH)
    is_image = len(subject.shapes) > MAX_SHAPES
    if is_image:
        crimedb.note(f"Over {MAX_SHAPES:,} shapes are drawn as an image, which has no tooltips.")
    else:
        subject = replace(subject, shapes=_simplified(subject.shapes, step, MAX_VERTICES))
    borders = _simplified(borders, step, MAX_VERTICES // 2 // len(panels))
    dimensions = shapely.get_dimensions(subject.shapes)
    for number, axes in enumerate(panels):
        crimedb.checkpoint()
        layers = []
        for dimension in (2, 1, 0):
            here = np.flatnonzero((subject.panel == number) & (dimensions == dimension))
            # The legend's first class is drawn last, on top.
            for entry in np.unique(fill_of[here])[::-1]:
                rows = here[fill_of[here] == entry]
                weight = _weight(dimension, len(here), len(panels))
                layer, pieces = _layer(subject, rows, fills[entry], weight, step)
                if not is_image and (tooltips := subject.tooltips(rows)):
                    sheet.tooltips_along(layer[-1], tooltips, pieces)
                layers += layer
        if len(borders):
            width = 0.7 / len(panels) ** 0.25 * min(1, (150 / len(borders)) ** 0.25)
            layers.append(_stroked(ground.path(borders)[0], INK, width))
        for position, each in enumerate(layers):
            each.set(gid=f"map-layer-{number}-{position}", clip_on=False, in_layout=False)
            each.set_rasterized(is_image)
            axes.add_artist(each)
    if subject.name:
        shown = [fill for entry, fill in enumerate(fills) if not fill.hatch or entry in fill_of]
        handles = [_swatch(fill, dimensions.max()) for fill in shown]
        sheet.legend(handles, [fill.label for fill in shown], subject.name)
    if has_scale:
        _scale_bar(sheet, panels[0].get_position().width, frame[2] - frame[0])


def _fills(subject: Subject, style: classing.Style) -> tuple[list[Fill], crimedb.Integers]:
    if not subject.name:
        color = classing.NEUTRAL if shapely.area(subject.shapes).any() else classing.DISTINCT[1]
        return [Fill("", color)], np.zeros(len(subject.values), dtype=np.int64)
    if subject.categories is None:
        classes = classing.of_numbers(subject.values, style)
    else:
        places = np.nan_to_num(subject.values, nan=-1).astype(np.int64)
        classes = classing.of_labels(subject.categories, places, style)
    fills = [Fill(*each) for each in zip(classes.labels, classes.colors, strict=True)]
    fills.append(Fill(f"suppressed (under {subject.threshold})", "#cbd2d9", "...."))
    fills.append(Fill(columns.MISSING, "white", "/////"))
    entries = np.where(classes.of_row == classing.NO_CLASS, len(fills) - 1, classes.of_row)
    return fills, np.where(subject.suppressed, len(fills) - 2, entries)


def _frame(shapes: Any, borders: Any) -> Any:
    """The ground in view, as west, south, east and north. It is never a sliver."""
    bounds = shapely.total_bounds(np.concatenate([shapes, borders])).reshape(2, 2)
    size = bounds[1] - bounds[0]
    size = np.maximum(size, (size.max() or 4_000) / 4) + 0.03 * size.max()
    return np.concatenate([bounds.mean(axis=0) - size / 2, bounds.mean(axis=0) + size / 2])


def _lay_out(
    sheet: Sheet, names: list[str], frame: Any, has_scale: bool
) -> tuple[list[Any], float]:
    """The panels, in as many columns as make them largest, and their inches per metre."""
    west, south, east, north = frame
    heading, tallest = (PANEL_HEADING, PANELS_HEIGHT) if any(names) else (0, HEIGHT)
    tallest = max(tallest, math.sqrt(len(names)) * 1.8)

    def scale(across: int) -> float:
        high = tallest / math.ceil(len(names) / across) - heading - GAP
        return float(min((WIDTH / across - GAP) / (east - west), high / (north - south)))

    across = max(range(1, len(names) + 1), key=scale)
    wide, high = (east - west) * scale(across), (north - south) * scale(across)
    width = across * (wide + GAP)
    height = math.ceil(len(names) / across) * (high + heading + GAP) + SCALE_BAR_ROOM * has_scale
    sheet.figure.set_size_inches(width, height)
    panels = []
    for number, name in enumerate(names):
        row, column = divmod(number, across)
        left, bottom = column * (wide + GAP), height - (row + 1) * (high + heading + GAP)
        axes = sheet.figure.add_axes((left / width, bottom / height, wide / width, high / height))
        axes.set(xlim=(west, east), ylim=(south, north), xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        axes.patch.set_gid(f"map-frame-{number}")
        axes.set_title(name, weight="bold", pad=3)
        panels.append(axes)
    return panels, scale(across)


def _simplified(shapes: Any, step: float, budget: int) -> Any:
    """Drop detail that no zoom would show, and more while there are too many vertices."""
    for _ in range(8):
        simple = shapely.simplify(shapes, step, preserve_topology=False)
        shapes = np.where(shapely.is_empty(simple), shapes, simple)
        if shapely.get_num_coordinates(shapes).sum() <= budget:
            break
        step *= 1.8
    return shapes


def _weight(dimension: int, shapes: int, panels: int) -> float:
    """The width in points of a dot, a line or a border: finer, the more there are."""
    crowding = (shapes * panels) ** -0.3
    return float(
        np.clip(
            (30, 10, 1.8)[dimension] * crowding, (3, 0.8, 0.08)[dimension], (8, 3, 0.6)[dimension]
        )
    )


def _layer(
    subject: Subject, rows: Any, fill: Fill, weight: float, step: float
) -> tuple[list[Any], crimedb.Integers]:
    """The shapes of one class, as one path or a few, and how many pieces each row has."""
    shapes = subject.shapes[rows]
    dimension = shapely.get_dimensions(shapes[0])
    if dimension == 0:
        # A dot is a stroke of almost no length, so that it keeps its size when the map is zoomed.
        dots = shapely.get_coordinates(shapely.point_on_surface(shapes))
        shapes = shapely.linestrings(dots[:, None] + [[0, 0], [step / 2, 0]])
    path, pieces = ground.path(shapes)
    if dimension == 0:
        return [_stroked(path, BORDER, weight + 0.7), _stroked(path, fill.color, weight)], pieces
    if dimension == 1:
        return [_stroked(path, "#9aa5b1" if fill.hatch else fill.color, weight)], pieces
    # On a grid, a border in the cell's own colour closes the seams.
    edge, width = (
        (fill.color, min(0.7, 4 * weight)) if subject.is_grid and subject.name else (BORDER, weight)
    )
    areas = _stroked(path, edge, width)
    areas.set(facecolor=fill.color, hatch=fill.hatch, hatchcolor=GREY)
    return [areas], pieces


def _stroked(path: Any, color: str, width: float) -> Any:
    return PathPatch(
        path, fc="none", ec=color, lw=width, joinstyle="round", capstyle="round", snap=False
    )


def _swatch(fill: Fill, dimension: int) -> Any:
    if dimension == 0:
        return Line2D([], [], ls="", marker="o", ms=8, mfc=fill.color, mec=BORDER, mew=0.5)
    return Patch(fc=fill.color, ec=BORDER, lw=0.4, hatch=fill.hatch, hatchcolor=GREY)


def _scale_bar(sheet: Sheet, panel_width: float, ground_width: float) -> None:
    """The page's script reads the length from the bar's id, and keeps it true under zoom."""
    figure = sheet.figure
    metres = ground.round_length(
        ground_width * min(0.5, 1.6 / (panel_width * figure.get_figwidth()))
    )
    place = offset_copy(figure.transFigure, figure, x=4, y=5, units="points")
    ends = [0, panel_width * metres / ground_width]
    bar = Line2D(ends, [0, 0], color=INK, lw=2.5, solid_capstyle="butt", transform=place)
    bar.set_gid(f"map-scale-{metres:g}")
    figure.add_artist(bar)
    above = offset_copy(place, figure, y=5, units="points")
    figure.text(0, 0, ground.length_text(metres), size=9, transform=above, gid="map-distance")
