"""Grids of squares and hexagons."""

import numpy as np
import shapely
from numpy.typing import NDArray

import crimedb

MOST_CELLS = 5_000_000
# Corners lie on a lattice of whole steps, so that neighbours get the very same coordinates.
# For each shape: a step's width and height in cell sizes, the steps between rows, and the corners.
LATTICES = {
    "square": ((1 / 2, 1 / 2), 2, [(0, 0), (2, 0), (2, 2), (0, 2)]),
    "hex": ((1 / 2, 12**-0.5), 3, [(0, -2), (1, -1), (1, 1), (0, 2), (-1, 1), (-1, -1)]),
}


def cover(
    shapes: NDArray[np.object_], space: crimedb.Space, size: float, kind: str
) -> NDArray[np.object_]:
    """The cells that the shapes reach into."""
    proportions, row_steps, corners = LATTICES[kind]
    step = size * np.array(proportions)
    shapes = shapely.make_valid(shapes)
    # A long, straight side bends on the plane.
    west, south, east, north = shapely.total_bounds(shapes)
    outline = shapely.segmentize(shapes, (max(east - west, north - south) or 1) / 200)
    reach = np.array(space.to_plane(*shapely.get_coordinates(outline).T)).T / (
        step * [2, row_steps]
    )
    low, high = np.floor(reach.min(axis=0)) - 1, np.ceil(reach.max(axis=0)) + 2
    crimedb.check_limit(
        np.prod(high - low),
        MOST_CELLS,
        "cells",
        "give a larger cell_size, which is in metres, or leave out stray locations such as (0, 0)",
    )
    row, column = (each.ravel() for each in np.mgrid[low[1] : high[1], low[0] : high[0]])
    anchors = np.column_stack([2 * column + row % 2 * (kind == "hex"), row_steps * row])
    x, y = space.from_plane(*((anchors[:, None] + corners) * step).transpose(2, 0, 1))
    is_on_earth = np.isfinite(x + y).all(axis=1)
    x, y = x[is_on_earth], y[is_on_earth]
    if space.is_geographic:  # A cell on the date line must not wrap around the world.
        x = x + 360 * np.round((x[:, :1] - x) / 360)
    cells = shapely.polygons(np.stack([x, y], axis=-1))
    crimedb.checkpoint()
    return np.asarray(cells[_reached(cells, shapes)])


def _reached(cells: NDArray[np.object_], shapes: NDArray[np.object_]) -> NDArray[np.bool_]:
    """A cell that only touches an area's outline holds nothing of it."""
    shapely.prepare(shapes)
    shape, cell = shapely.STRtree(cells).query(shapes)
    middle = shapely.bounds(cells).reshape(-1, 2, 2).mean(axis=1)
    reached = np.zeros(len(cells), dtype=bool)
    reached[cell[shapely.contains_xy(shapes[shape], *middle[cell].T)]] = True
    shape, cell = shape[~reached[cell]], cell[~reached[cell]]
    meets = shapely.intersects(shapes[shape], cells[cell])
    shape, cell = shape[meets], cell[meets]
    is_area = shapely.get_dimensions(shapes[shape]) == 2
    reached[cell[~(is_area & shapely.touches(shapes[shape], cells[cell]))]] = True
    return reached
