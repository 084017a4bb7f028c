"""A density's geometry: points and a boundary on a plane in metres, and cells' outlines."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

import crimedb
from crimedb import Numbers

# Metres. This far from its centre, the flat map stretches distances by 2.5%.
FURTHEST = 2_850_000
LEAST_PIECES = 100
SAMPLES_ACROSS = 5
SQUARE_WKB = np.dtype([("order", "u1"), ("header", "<u4", 3), ("ring", "<f8", (5, 2))])


class Region:
    def __init__(self, shapes: crimedb.Shapes) -> None:
        whole = shapely.union_all(shapely.make_valid(shapes.geometries, method="structure"))
        if not whole.area:
            raise crimedb.InputError("boundary.geom has no area; give polygons")
        # A long edge that is straight in degrees is curved on the plane.
        whole = shapely.segmentize(whole, whole.envelope.length / 4 / LEAST_PIECES)
        self._shape = shapely.transform(whole, shapes.space.to_plane, interleaved=False)
        self.bounds = np.round(self._shape.bounds, 6)
        shapely.prepare(self._shape)

    def holds(self, x: Numbers, y: Numbers) -> crimedb.Booleans:
        return np.asarray(shapely.intersects_xy(self._shape, x, y))

    def cover(self, x: Numbers, y: Numbers, step: float) -> Numbers:
        """The share of the region in the square around each node, sampled closely at the edge."""
        from scipy import ndimage

        inside = self.holds(x, y)
        is_edge = ndimage.maximum_filter(inside, 3) != ndimage.minimum_filter(inside, 3)
        rows, columns = np.nonzero(is_edge)
        offsets = ((np.arange(SAMPLES_ACROSS) + 0.5) / SAMPLES_ACROSS - 0.5) * step
        samples = self.holds(x[0, columns, None, None] + offsets, y[rows, None] + offsets[:, None])
        cover = inside.astype(float)
        cover[is_edge] = np.maximum(samples.mean(axis=(1, 2)), inside[is_edge] / SAMPLES_ACROSS**2)
        return cover


class Sample(NamedTuple):
    x: Numbers
    y: Numbers
    weight: Numbers | None

    @classmethod
    def of(
        cls, name: str, points: crimedb.Points, weight: Numbers | None, region: Region | None
    ) -> "Sample":
        x, y = points.space.to_plane(points.x, points.y)
        if region and not (inside := region.holds(x, y)).all():
            crimedb.note(
                f"Points of {name} outside boundary, and so left out: {(~inside).sum():,}."
            )
            x, y, weight = x[inside], y[inside], None if weight is None else weight[inside]
        if not (len(x) if weight is None else weight.any()):
            raise crimedb.CannotAnalyzeError(
                f"no point of {name} has a weight and lies in boundary; check both"
            )
        return cls(x, y, weight)

    @property
    def total(self) -> float:
        return len(self.x) if self.weight is None else math.fsum(self.weight)


def bounds_of(given: list[crimedb.Points], samples: list[Sample], margin: float) -> Numbers:
    space = given[0].space
    corners = (
        [space.to_plane(*each.bounds.reshape(2, 2).T) for each in given]
        if space.is_flat
        else [(each.x, each.y) for each in samples]
    )
    low = np.min([[x.min(), y.min()] for x, y in corners], axis=0)
    high = np.max([[x.max(), y.max()] for x, y in corners], axis=0)
    return np.concatenate([low - margin, high + margin])


def check_flat(space: crimedb.Space, bounds: Numbers) -> None:
    if not space.is_flat and np.abs(bounds).max() > FURTHEST:
        raise crimedb.InputError(
            f"the grid reaches {np.abs(bounds).max() / 1000:,.0f} km from the middle of the data, "
            "too far for one flat map; leave out stray points such as (0, 0)"
        )


def outlines(space: crimedb.Space, x: Numbers, y: Numbers, kept: Any) -> Any:
    """The cells between these edges as WKB, which Shapely takes 20 times as long to write."""
    corners = np.stack(space.from_plane(*np.meshgrid(x, y)), axis=2)
    cells = np.empty((len(y) - 1, len(x) - 1), SQUARE_WKB)
    cells["order"], cells["header"] = 1, (shapely.GeometryType.POLYGON, 1, 5)
    for place, (up, right) in enumerate([(0, 0), (0, 1), (1, 1), (1, 0), (0, 0)]):
        cells["ring"][:, :, place] = corners[up : len(y) - 1 + up, right : len(x) - 1 + right]
    chosen = cells.ravel()[kept]
    offsets = np.arange(len(chosen) + 1) * SQUARE_WKB.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(chosen.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(chosen), buffers)
