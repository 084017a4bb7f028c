"""Geometry for drawing: a flat projection in metres, hexagons, and Matplotlib's paths."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from matplotlib.path import Path

import crimedb

Floats = crimedb.Numbers
# Past this many degrees from the centre, no one scale holds across a map.
WORLD_DEGREES = 75
HEXAGONS_ACROSS = 90
POINTS_PER_HEXAGON = 4
BLOCK = 50_000


@dataclass(frozen=True)
class Projection:
    apply: Callable[[Floats, Floats], tuple[Floats, Floats]]
    has_scale: bool = True

    def of(self, geometries: Any) -> Any:
        return shapely.transform(geometries, self.apply, interleaved=False)


def fitting_projection(space: crimedb.Space, x: Floats, y: Floats) -> Projection:
    """The data's own where it is true to scale, else an equal-area one centred on these points."""
    import pyproj

    if space.is_flat:
        return Projection(space.to_plane)

    def towards(target: str) -> Any:
        return pyproj.Transformer.from_crs(space.crs, target, always_xy=True).transform

    longitude, latitude = towards("EPSG:4326")(x, y)
    # The narrower of the two readings keeps data that crosses the date line in one piece.
    longitude = min(longitude, longitude % 360, key=np.ptp)
    middle = [round((each.min() + each.max()) / 2, 1) for each in (longitude, latitude)]
    if max(np.ptp(longitude), np.ptp(latitude)) > 2 * WORLD_DEGREES:
        return Projection(towards("+proj=eqearth +datum=WGS84"), has_scale=False)
    return Projection(towards("+proj=laea +lon_0={} +lat_0={} +datum=WGS84".format(*middle)))


def round_length(at_most: float) -> float:
    """The largest of 1, 2, 5, 10, 20 and so on that fits."""
    power = 10.0 ** math.floor(math.log10(at_most))
    return max(step * power for step in (1, 2, 5) if step * power <= at_most * (1 + 1e-9))


def length_text(metres: float) -> str:
    return f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"


def hexagon_width(x: Floats, y: Floats, panels: int) -> float:
    """A round width at which the hexagons hold a few points each."""
    across = min(HEXAGONS_ACROSS / panels**0.25, math.sqrt(len(x) / panels / POINTS_PER_HEXAGON))
    return float(f"{max(max(np.ptp(x), np.ptp(y)) / max(across, 8), 100):.1g}")


def nearest_hexagon(x: Floats, y: Floats, width: float) -> tuple[Any, Any]:
    """The column and row of each point's hexagon, in half widths and in rows."""
    across, up = x / width, y / (width * math.sqrt(3))
    # The centres form two rectangular lattices, one shifted by half a step both ways.
    even, odd = (np.round(across), np.round(up)), (np.floor(across) + 0.5, np.floor(up) + 0.5)
    to_even, to_odd = ((across - i) ** 2 + 3 * (up - j) ** 2 for i, j in (even, odd))
    columns, rows = (2 * np.where(to_even <= to_odd, even, odd)).astype(np.int64)
    return columns, rows


def occupied_hexagons(panel: Any, x: Floats, y: Floats, width: float) -> tuple[Any, Any]:
    """Each point's place among the hexagons in use, and the panel, column and row of those."""
    keys = np.empty((3, len(x)), np.int64)
    keys[0] = panel
    for start in range(0, len(x), BLOCK):
        block = slice(start, start + BLOCK)
        keys[1:, block] = nearest_hexagon(x[block], y[block], width)
    lowest = keys.min(axis=1, keepdims=True)
    keys -= lowest
    extent = tuple(keys.max(axis=1) + 1)
    slots = np.ravel_multi_index(tuple(keys), extent)
    is_used = np.bincount(slots) > 0
    return (is_used.cumsum() - 1)[slots], np.unravel_index(np.flatnonzero(is_used), extent) + lowest


def hexagons(columns: Any, rows: Any, width: float) -> Any:
    centres = np.column_stack([columns, rows * math.sqrt(3)]) * width / 2
    angles = np.radians(np.arange(30, 390, 60))
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) * width / math.sqrt(3)
    return shapely.polygons(centres[:, None] + corners)


def is_grid(geometries: Any) -> bool:
    """Whether these are cells of one size, though some may be clipped to a boundary."""
    areas = shapely.area(geometries)
    usual = np.median(areas)
    return bool(len(areas) >= 50 and usual > 0 and np.mean(abs(areas / usual - 1) < 0.05) > 0.6)


def path(geometries: Any) -> tuple[Path, crimedb.Integers]:
    """One path through all these polygons or lines, and how many pieces of it each one has."""
    parts, owners = crimedb.single_parts(geometries)
    dimensions = shapely.get_dimensions(parts)
    # A hole is left unfilled only if it winds against its shell.
    rings, within = shapely.get_rings(shapely.orient_polygons(parts), return_index=True)
    lines = np.concatenate([rings, parts[dimensions == 1]])
    owners = np.concatenate([owners[within], owners[dimensions == 1]])
    order = np.argsort(owners, kind="stable")
    vertices, line = shapely.get_coordinates(lines[order], return_index=True)
    codes = np.where(np.diff(line, prepend=-1), Path.MOVETO, Path.LINETO).astype(Path.code_type)
    codes[(np.diff(line, append=-1) != 0) & (order[line] < len(rings))] = Path.CLOSEPOLY
    joined = Path(vertices, codes)
    joined.should_simplify = False
    return joined, np.bincount(owners, minlength=len(geometries))
