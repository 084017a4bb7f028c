"""Find the polygons that hold each point, in time that hardly grows with their detail.

A grid lists the polygons whose boxes reach each cell. Each polygon's edges are filed in horizontal
strips, so a ray from the point is tested only against the few edges at its height. A finer
grid remembers the answer for each tile that no edge crosses, which spares most points even that.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

import crimedb
from crimedb_areas import shapes

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

CELLS_PER_POLYGON = 16
TILES_ACROSS = 1024
# What a tile holds until it holds an area, or -1 for none.
UNSEEN, MIXED = -2, -3
MOST_ENTRIES = 20_000_000
# A point this close to an edge, relative to the coordinates, is on it but for rounding.
ROUNDING = 1e-14
LEAST_EXTENT = 1e-100


def build_lookup(rows: Any) -> Callable[..., Any]:
    """From the numbered shapes, a function that lists the numbers around each point."""
    if not len(rows):
        raise crimedb.InputError("areas has no rows with an area_geom; check the table")
    index = AreaIndex(shapes.polygons("area_geom", shapes.decoded(rows.sort_by("shape")["wkb"])))

    def find(x: crimedb.Numbers, y: crimedb.Numbers) -> Any:
        starts, found = index.locate(x, y)
        return pa.ListArray.from_arrays(starts, found + 1, mask=pa.array(np.isnan(x) | np.isnan(y)))

    return find


class AreaIndex:
    def __init__(self, areas: NDArray[np.object_]) -> None:
        polygons, owners = _single_polygons(areas)
        boxes = shapely.bounds(polygons)
        rounding = ROUNDING * np.abs(boxes).max()
        origin = boxes[:, :2].min(axis=0)
        extent = np.maximum(boxes[:, 2:].max(axis=0) - origin, LEAST_EXTENT)
        edges, polygon_of_edge = _edges(polygons)
        self._arrays: list[Any] = [owners, boxes, edges, rounding, origin]
        self._arrays += _grid(boxes, origin, extent)
        self._arrays += _strips(edges, polygon_of_edge, boxes)
        self._arrays += _tiles(edges, origin, extent)

    def locate(self, x: Floats, y: Floats) -> tuple[NDArray[np.int32], Integers]:
        """The areas around each point, as one list after another, with where each list starts.

        A point inside none, but on a border, gets the last area that has that border.
        """
        return _locate(np.array(x, np.float64), np.array(y, np.float64), *self._arrays)


def _single_polygons(areas: NDArray[np.object_]) -> tuple[NDArray[np.object_], Integers]:
    parts, owners = crimedb.single_parts(areas)
    kept = (shapely.get_dimensions(parts) == 2) & ~shapely.is_empty(parts)
    return parts[kept], owners[kept]


def _spread(first: Integers, last: Integers) -> tuple[Integers, Integers]:
    """Every number of each range, with the range that it is from."""
    sizes = last - first + 1
    ranges = np.repeat(np.arange(len(sizes)), sizes)
    return ranges, np.arange(len(ranges)) + (first - np.cumsum(sizes) + sizes)[ranges]


def _filed(items: Integers, slots: Integers, count: int) -> tuple[Integers, Integers]:
    starts = np.concatenate([[0], np.cumsum(np.bincount(slots, minlength=count))])
    return starts, items[np.argsort(slots, kind="stable")]


def _grid(boxes: Floats, origin: Floats, extent: Floats) -> tuple[Any, ...]:
    side = 2 * max(int(np.sqrt(CELLS_PER_POLYGON * len(boxes))), 128)
    while True:
        side //= 2
        scale = (side - 0.5) / extent
        low, high = (((corner - origin) * scale).astype(np.int64) for corner in np.hsplit(boxes, 2))
        if side == 1 or (high - low + 1).prod(axis=1).sum() <= MOST_ENTRIES:
            break
    polygons, rows = _spread(low[:, 1], high[:, 1])
    spans, cells = _spread(rows * side + low[polygons, 0], rows * side + high[polygons, 0])
    return scale, side, *_filed(polygons[spans], cells, side * side)


def _tiles(edges: Floats, origin: Floats, extent: Floats) -> tuple[Any, ...]:
    scale = (TILES_ACROSS - 0.5) / extent
    ends = ((edges.reshape(-1, 2, 2) - origin) * scale).astype(np.int64)
    (west, south), (east, north) = ends.min(axis=1).T, ends.max(axis=1).T + 1
    # Marking the corners of each edge's box, and summing both ways, counts the boxes on each tile.
    marks = np.zeros((TILES_ACROSS + 1, TILES_ACROSS + 1), np.int32)
    for row, column, sign in (
        (south, west, 1),
        (south, east, -1),
        (north, west, -1),
        (north, east, 1),
    ):
        np.add.at(marks, (row, column), np.int32(sign))
    for axis in (0, 1):
        marks.cumsum(axis, out=marks)
    return scale, np.where(marks > 0, np.int32(MIXED), np.int32(UNSEEN))


def _edges(polygons: NDArray[np.object_]) -> tuple[Floats, Integers]:
    rings, polygon_of_ring = shapely.get_rings(polygons, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    is_edge = ring[1:] == ring[:-1]
    edges, polygon = (
        np.hstack([points[:-1], points[1:]])[is_edge],
        polygon_of_ring[ring[1:][is_edge]],
    )
    # With every edge pointing up, neighbours work out a shared one alike.
    downward = edges[:, 1] > edges[:, 3]
    edges[downward] = edges[downward][:, [2, 3, 0, 1]]
    return edges, polygon


def _strips(edges: Floats, polygon: Integers, boxes: Floats) -> tuple[Any, ...]:
    height = np.maximum(boxes[:, 3] - boxes[:, 1], LEAST_EXTENT)
    # As many strips as file each edge about three times.
    crossings = np.maximum(np.bincount(polygon, edges[:, 3] - edges[:, 1]) / height, 2)
    counts = (2 * np.bincount(polygon) / crossings).astype(np.int64) + 1
    first, scale = np.cumsum(counts) - counts, (counts - 0.5) / height
    low, high = (
        first[polygon] + ((y - boxes[polygon, 1]) * scale[polygon]).astype(np.int64)
        for y in (edges[:, 1], edges[:, 3])
    )
    return first, scale, *_filed(*_spread(low, high), counts.sum())


@crimedb.kernel
def _locate(
    xs: Floats,
    ys: Floats,
    owners: Integers,
    boxes: Floats,
    edges: Floats,
    rounding: float,
    origin: Floats,
    scale: Floats,
    side: int,
    cell_starts: Integers,
    cell_polygons: Integers,
    first_strip: Integers,
    strip_scale: Floats,
    strip_starts: Integers,
    strip_edges: Integers,
    tile_scale: Floats,
    tiles: NDArray[np.int32],
) -> tuple[NDArray[np.int32], Integers]:
    starts = np.zeros(len(xs) + 1, np.int32)
    found = [0 for _ in range(0)]
    for point in range(len(xs)):
        x, y = xs[point], ys[point]
        east, north = x - origin[0], y - origin[1]
        starts[point + 1] = len(found)
        if not (
            0 <= east * tile_scale[0] < TILES_ACROSS and 0 <= north * tile_scale[1] < TILES_ACROSS
        ):
            continue
        tile = int(north * tile_scale[1]), int(east * tile_scale[0])
        known = tiles[tile]
        if known > UNSEEN:
            if known >= 0:
                found.append(known)
                starts[point + 1] += 1
            continue
        last_inside = last_border = -1
        cell = min(int(north * scale[1]), side - 1) * side + min(int(east * scale[0]), side - 1)
        for entry in range(cell_starts[cell], cell_starts[cell + 1]):
            part = cell_polygons[entry]
            if not (
                boxes[part, 0] <= x <= boxes[part, 2] and boxes[part, 1] <= y <= boxes[part, 3]
            ):
                continue
            strip = first_strip[part] + int((y - boxes[part, 1]) * strip_scale[part])
            is_inside = is_on_border = False
            for filed in range(strip_starts[strip], strip_starts[strip + 1]):
                edge = strip_edges[filed]
                x0, y0, x1, y1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
                if y0 <= y <= y1:
                    left = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
                    is_in_line = abs(left) <= rounding * (abs(x1 - x0) + y1 - y0)
                    is_on_border |= is_in_line and min(x0, x1) <= x <= max(x0, x1)
                    is_inside ^= left > 0 and y < y1
            if is_on_border:
                last_border = owners[part]
            elif is_inside and owners[part] != last_inside:
                last_inside = owners[part]
                found.append(last_inside)
        if last_inside < 0 <= last_border:
            found.append(last_border)
        starts[point + 1] = len(found)
        # Threads that meet in a tile write the same value.
        if known == UNSEEN and starts[point + 1] - starts[point] <= 1:
            tiles[tile] = last_inside
    return starts, np.array(found)
