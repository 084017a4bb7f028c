"""Which polygons touch, decided from their boundary segments.

Matching vertices misses real neighbours, and GEOS's predicates are slower and fail on invalid
polygons. So this measures how much of one boundary lies inside the other polygon or within reach of
it. The kernels share one file because Numba's cache notices changes only in a kernel's own file.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

import crimedb
from crimedb import Booleans, Integers, Numbers
from crimedb_weights.limits import MAX_LINKS, check_links

Geometries = NDArray[np.object_]
Box = tuple[float, float, float, float]

# A gap this small beside the coordinates, about 0.1 mm, is rounding. In real files exact
# intersection misses up to 5% of the borders, and the count is steady from here up to a metre.
ROUNDING = 1e-11
# Even a corner puts some boundary within reach, so a rook's contact must be this many reaches long.
EXACT_STRETCH, TOLERANT_STRETCH = 100.0, 4.0
PAIRS_PER_BATCH = 5000
FAN_OUT_BITS = 3


class BoxTree(NamedTuple):
    """Boxes, followed by a box around each 8 of them, around each 64, and so on."""

    boxes: Numbers
    level_starts: Integers


def polygonal_parts(geometries: Geometries) -> tuple[Geometries, Booleans]:
    """The geometries with collections cut down to their polygons, and where there are none."""
    kinds, types = shapely.get_type_id(geometries), shapely.GeometryType
    polygons = geometries.copy()
    is_polygon = np.isin(kinds, [types.POLYGON, types.MULTIPOLYGON])
    for row in np.flatnonzero(kinds == types.GEOMETRYCOLLECTION):
        parts, are_others = polygonal_parts(shapely.get_parts(geometries[row]))
        polygons[row] = shapely.MultiPolygon(list(shapely.get_parts(parts[~are_others])))
        is_polygon[row] = not polygons[row].is_empty
    return polygons, ~(is_polygon | shapely.is_missing(geometries) | shapely.is_empty(geometries))


def touching(
    polygons: Geometries,
    rook: bool,
    tolerance: float,
    local_scale: Callable[[Numbers, Numbers], Numbers] | None,
) -> tuple[Integers, Integers]:
    """Each pair of neighbours once. `local_scale` gives the tolerance's units per x and per y."""
    _, vertices, offsets = shapely.to_ragged_array(polygons, include_z=False, include_m=False)
    starts = np.arange(len(polygons) + 1)
    for level in reversed(offsets):
        starts = level[starts].astype(np.int64)
    if np.isnan(vertices).any():
        raise crimedb.InputError("geom has a vertex that is not a number; repair or remove it")
    segments = _box_tree(_segment_boxes(vertices, offsets[0]))
    bounds = np.hstack([edge.reduceat(vertices, starts[:-1]) for edge in (np.minimum, np.maximum)])

    x, y = ((bounds[:, :2] + bounds[:, 2:]) / 2).T
    scale = local_scale(x, y) if local_scale else np.ones((len(polygons), 2))
    rounding = ROUNDING * np.abs(bounds).max() * scale.max()
    margin = (tolerance + rounding) / scale
    pairs = _overlapping(bounds + np.hstack([-margin, margin]))

    def test(batch: Integers, reach: float, stretch: float) -> Booleans:
        needed = reach * stretch if rook else 0.0
        return _test_pairs(batch, vertices, starts, segments, bounds, scale, reach, needed)

    def keep_touching(batch: Integers) -> Integers:
        touch = test(batch, rounding, EXACT_STRETCH)
        if tolerance:
            touch[~touch] = test(batch[~touch], tolerance + rounding, TOLERANT_STRETCH)
        return batch[touch]

    batches = np.split(pairs, range(PAIRS_PER_BATCH, len(pairs), PAIRS_PER_BATCH))
    one, other = np.concatenate(crimedb.parallel_map(keep_touching, batches)).T
    return one, other


def _segment_boxes(vertices: Numbers, ring_starts: Integers) -> Numbers:
    """Segment i runs from vertex i to the next. A ring's last vertex gets a box that none meets."""
    boxes = np.empty((len(vertices), 4))
    np.minimum(vertices[:-1], vertices[1:], out=boxes[:-1, :2])
    np.maximum(vertices[:-1], vertices[1:], out=boxes[:-1, 2:])
    boxes[ring_starts[1:] - 1] = np.inf, np.inf, -np.inf, -np.inf
    return boxes


def _box_tree(boxes: Numbers) -> BoxTree:
    levels = [boxes]
    while len(levels[-1]) > 1:
        levels.append(_parent_boxes(levels[-1]))
    return BoxTree(np.concatenate(levels), np.cumsum([0] + [len(each) for each in levels[:-1]]))


def _overlapping(boxes: Numbers) -> Integers:
    """Each pair of boxes that meet, once."""
    # Strips from west to east, each from south to north, put nearby boxes under one parent.
    strips = np.empty(len(boxes), dtype=np.int64)
    strips[np.argsort(boxes[:, 0] + boxes[:, 2])] = np.arange(len(boxes)) // (8 * len(boxes)) ** 0.5
    order = np.lexsort((boxes[:, 1] + boxes[:, 3], strips))
    tree = _box_tree(boxes[order])
    pairs = np.empty((8 * len(boxes), 2), dtype=np.int64)
    found = _list_overlaps(tree, len(boxes), pairs, MAX_LINKS // 2)
    check_links(2 * found, "lower tolerance, or remove polygons that are stacked on each other")
    if found > len(pairs):
        pairs = np.empty((found, 2), dtype=np.int64)
        _list_overlaps(tree, len(boxes), pairs, found)
    return order[pairs[:found]]


@crimedb.kernel
def _parent_boxes(boxes: Numbers) -> Numbers:
    parents = np.empty((((len(boxes) - 1) >> FAN_OUT_BITS) + 1, 4))
    for child in range(len(boxes)):
        parent = child >> FAN_OUT_BITS
        is_first = parent << FAN_OUT_BITS == child
        for side in range(4):
            old, new = parents[parent, side], boxes[child, side]
            parents[parent, side] = (
                new if is_first else min(old, new) if side < 2 else max(old, new)
            )
    return parents


@crimedb.kernel
def _next_hit(tree: BoxTree, item: int, end: int, box: Box) -> int:
    """The first item from `item` on whose box meets `box`; `end` or more if there is none."""
    boxes, level_starts = tree
    while item < end:
        level = 0
        while level + 1 < len(level_starts) and item & ((1 << FAN_OUT_BITS * (level + 1)) - 1) == 0:
            level += 1
        while True:
            node = level_starts[level] + (item >> FAN_OUT_BITS * level)
            if (
                boxes[node, 0] > box[2]
                or boxes[node, 2] < box[0]
                or boxes[node, 1] > box[3]
                or boxes[node, 3] < box[1]
            ):
                break
            if level == 0:
                return item
            level -= 1
        item += 1 << FAN_OUT_BITS * level
    return item


@crimedb.kernel
def _widened(boxes: Numbers, item: int, by_x: float, by_y: float) -> Box:
    return (
        boxes[item, 0] - by_x,
        boxes[item, 1] - by_y,
        boxes[item, 2] + by_x,
        boxes[item, 3] + by_y,
    )


@crimedb.kernel
def _list_overlaps(tree: BoxTree, count: int, pairs: Integers, enough: int) -> int:
    """Count the pairs until there are more than `enough`, and store those that fit."""
    found = 0
    for one in range(count):
        box = _widened(tree.boxes, one, 0.0, 0.0)
        other = one
        while True:
            other = _next_hit(tree, other + 1, count, box)
            if other >= count:
                break
            if found < len(pairs):
                pairs[found, 0], pairs[found, 1] = one, other
            found += 1
        if found > enough:
            break
    return found


@crimedb.kernel
def _is_inside(x: float, y: float, vertices: Numbers, tree: BoxTree, start: int, end: int) -> bool:
    """Whether a ray to the east crosses the boundary an odd number of times."""
    inside = False
    segment = start - 1
    while True:
        segment = _next_hit(tree, segment + 1, end, (x, y, np.inf, y))
        if segment >= end:
            break
        x0, y0 = vertices[segment, 0], vertices[segment, 1]
        x1, y1 = vertices[segment + 1, 0], vertices[segment + 1, 1]
        if (y0 > y) != (y1 > y) and x0 + (y - y0) / (y1 - y0) * (x1 - x0) > x:
            inside = not inside
    return inside


@crimedb.kernel
def _between(start: float, change: float, low: float, high: float) -> tuple[float, float]:
    """The range of t in which start + t * change lies from `low` to `high`."""
    if change == 0:
        return (-np.inf, np.inf) if low <= start <= high else (np.inf, -np.inf)
    first, second = (low - start) / change, (high - start) / change
    return min(first, second), max(first, second)


@crimedb.kernel
def _part_in_reach(step: complex, near: complex, far: complex, reach: float) -> tuple[float, float]:
    """The range of t in [0, 1] in which t * step is within reach of the segment near to far."""
    low, high = np.inf, -np.inf
    squared = step.real**2 + step.imag**2
    for end in (near, far):
        seen = end * step.conjugate()
        slack = reach**2 * squared - seen.imag**2
        if slack >= 0:
            low = min(low, (seen.real - np.sqrt(slack)) / squared)
            high = max(high, (seen.real + np.sqrt(slack)) / squared)
    side = (far - near).conjugate()
    side_squared = side.real**2 + side.imag**2
    if side_squared > 0:
        start, change, width = -near * side, step * side, reach * np.sqrt(side_squared)
        along = _between(start.real, change.real, 0.0, side_squared)
        across = _between(start.imag, change.imag, -width, width)
        first, last = max(along[0], across[0]), min(along[1], across[1])
        if first <= last:
            low, high = min(low, first), max(high, last)
    return max(low, 0.0), min(high, 1.0)


@crimedb.kernel
def _has_contact(
    own: tuple[int, int],
    other: tuple[int, int],
    window: Box,
    vertices: Numbers,
    tree: BoxTree,
    scale: tuple[float, float],
    reach: float,
    needed: float,
    parts: Numbers,
) -> bool:
    """Whether `needed` of one polygon's boundary is inside the other or within reach of it."""
    contact = 0.0
    # The boundary can't enter the other polygon without contact, so one test serves a long run.
    known_outside, inside = -1, False
    segment = own[0] - 1
    while True:
        segment = _next_hit(tree, segment + 1, own[1], window)
        if segment >= own[1]:
            break
        x, y = vertices[segment, 0], vertices[segment, 1]
        dx, dy = vertices[segment + 1, 0] - x, vertices[segment + 1, 1] - y
        if dx == 0 and dy == 0:
            continue
        step = complex(dx * scale[0], dy * scale[1])
        box = _widened(tree.boxes, segment, reach / scale[0], reach / scale[1])
        count = 0
        side = other[0] - 1
        while True:
            side = _next_hit(tree, side + 1, other[1], box)
            if side >= other[1]:
                break
            near = complex((vertices[side, 0] - x) * scale[0], (vertices[side, 1] - y) * scale[1])
            far = complex(
                (vertices[side + 1, 0] - x) * scale[0], (vertices[side + 1, 1] - y) * scale[1]
            )
            low, high = _part_in_reach(step, near, far, reach)
            if low <= high:
                if (high - low) * abs(step) >= needed:
                    return True
                place = count
                while place > 0 and parts[place - 1, 0] > low:
                    parts[place, 0], parts[place, 1] = parts[place - 1, 0], parts[place - 1, 1]
                    place -= 1
                parts[place, 0], parts[place, 1] = low, high
                count += 1
        if count == 0 and known_outside == segment:
            known_outside += 1
            continue
        parts[count, 0] = parts[count, 1] = 1.0
        covered = 0.0
        for part in range(count + 1):
            low, high = parts[part, 0], parts[part, 1]
            if low > covered:
                t = (covered + low) / 2
                inside = _is_inside(x + t * dx, y + t * dy, vertices, tree, other[0], other[1])
                covered = covered if inside else low
            contact += max(high - covered, 0.0) * abs(step)
            covered = max(covered, high)
        if contact > needed:
            return True
        if count == 0 and not inside:
            known_outside = segment + 1
    return False


@crimedb.kernel
def _test_pairs(
    pairs: Integers,
    vertices: Numbers,
    starts: Integers,
    tree: BoxTree,
    bounds: Numbers,
    scales: Numbers,
    reach: float,
    needed: float,
) -> Booleans:
    touch = np.zeros(len(pairs), dtype=np.bool_)
    parts = np.empty((0, 2))
    for pair in range(len(pairs)):
        for turn in range(2):
            one, other = pairs[pair, turn], pairs[pair, 1 - turn]
            own, others = (starts[one], starts[one + 1]), (starts[other], starts[other + 1])
            if len(parts) <= others[1] - others[0]:
                parts = np.empty((others[1] - others[0] + 1, 2))
            scale = (scales[one, 0] + scales[other, 0]) / 2, (scales[one, 1] + scales[other, 1]) / 2
            window = _widened(bounds, other, reach / scale[0], reach / scale[1])
            if _has_contact(own, others, window, vertices, tree, scale, reach, needed, parts):
                touch[pair] = True
                break
    return touch
