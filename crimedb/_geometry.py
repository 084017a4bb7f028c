"""Geometry columns as functions receive them."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crimedb._errors import LARGEST_NUMBER, InputError
from crimedb._space import PLANAR, Floats, Space, Transform, normal_crs, parse_crs, transformer

POINT_WKB = np.dtype([("order", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])


@dataclass(frozen=True)
class Points:
    """A location for each row: the point itself, or the centroid of any other shape."""

    x: Floats
    y: Floats
    space: Space

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: NDArray[np.integer[Any]]) -> Points:
        return Points(self.x[rows], self.y[rows], self.space)

    def in_space(self, space: Space) -> Points:
        moved = copy.copy(self)  # With its bounds, if they are known.
        vars(moved).update(space=space)
        return moved

    def is_missing(self) -> NDArray[np.bool_]:
        missing = np.isnan(self.x)
        missing |= np.isnan(self.y)
        return missing

    @cached_property
    def bounds(self) -> Floats:
        """West, south, east and north, with NaN among them if a point is missing."""
        both = self.x, self.y
        return np.array([*(each.min() for each in both), *(each.max() for each in both)])

    def cartesian(self) -> Floats:
        """The points in metres: see `Space.cartesian`."""
        return self.space.cartesian(self.x, self.y)

    def coordinates(self) -> tuple[Floats, Floats]:
        return self.x, self.y

    def transformed(self, transform: Transform) -> Points:
        return Points(*transform(self.x, self.y), self.space)


@dataclass(frozen=True)
class Shapes:
    """A Shapely geometry for each row."""

    geometries: NDArray[np.object_]
    space: Space

    @staticmethod
    def from_wkb(wkb: Any, space: Space) -> Shapes:
        """Read an Arrow array."""
        import shapely

        if (points := _plain_points(wkb, space)) is not None:
            return _PointShapes(points)
        # "fix" closes rings that were left open, which GEOS would otherwise refuse to read.
        with np.errstate(invalid="ignore"):
            geometries = shapely.from_wkb(wkb.to_numpy(zero_copy_only=False), on_invalid="fix")
        return Shapes(geometries, space)

    @property
    def points(self) -> Points | None:
        """The same as `Points`, if they were read as plain points. This makes no `geometries`."""
        return None

    def __len__(self) -> int:
        return len(self.geometries)

    def in_space(self, space: Space) -> Shapes:
        return Shapes(self.geometries, space)

    def take(self, rows: NDArray[np.integer[Any]]) -> Shapes:
        return Shapes(self.geometries[rows], self.space)

    def copy(self) -> Shapes:
        import shapely

        return Shapes(shapely.from_wkb(shapely.to_wkb(self.geometries)), self.space)

    def is_missing(self) -> NDArray[np.bool_]:
        import shapely

        return np.asarray(shapely.is_missing(self.geometries) | shapely.is_empty(self.geometries))

    def coordinates(self) -> tuple[Floats, Floats]:
        import shapely

        x, y = shapely.get_coordinates(self.geometries).T
        return x, y

    def transformed(self, transform: Transform) -> Shapes:
        import shapely

        return Shapes(shapely.transform(self.geometries, transform, interleaved=False), self.space)


class _PointShapes(Shapes):
    """Plain points. Shapely's objects cost 20 times their memory, so they are made on demand."""

    _points: Points

    def __init__(self, points: Points) -> None:
        vars(self).update(_points=points, space=points.space)

    @cached_property
    def geometries(self) -> NDArray[np.object_]:
        import shapely

        geometries = shapely.points(self._points.x, self._points.y)
        geometries[self.is_missing()] = None
        return np.asarray(geometries)

    @property
    def points(self) -> Points:
        return self._points

    def __len__(self) -> int:
        return len(self._points)

    def in_space(self, space: Space) -> Shapes:
        return _PointShapes(self._points.in_space(space))

    def take(self, rows: NDArray[np.integer[Any]]) -> Shapes:
        return _PointShapes(self._points.take(rows))

    def is_missing(self) -> NDArray[np.bool_]:
        return self._points.is_missing()

    def coordinates(self) -> tuple[Floats, Floats]:
        x, y, is_known = self._points.x, self._points.y, ~self.is_missing()
        return (x, y) if is_known.all() else (x[is_known], y[is_known])


def _plain_points(wkb: Any, space: Space) -> Points | None:
    """The coordinates, if every row is NULL or a finite point in two dimensions."""
    import pyarrow as pa

    try:
        known = wkb.drop_null().cast(pa.binary(POINT_WKB.itemsize))
    except pa.ArrowInvalid:
        return None
    if not len(known):
        return None
    read = np.frombuffer(known.buffers()[1], POINT_WKB)[known.offset :][: len(known)]
    is_plain = (read["order"] == 1) & (read["type"] == 1)
    if not (is_plain.all() and np.isfinite(read["x"]).all() and np.isfinite(read["y"]).all()):
        return None
    x, y = np.full((2, len(wkb)), np.nan)
    is_known = np.asarray(wkb.is_valid())
    x[is_known], y[is_known] = read["x"], read["y"]
    return Points(x, y, space)


def single_parts(geometries: NDArray[np.object_]) -> tuple[NDArray[np.object_], NDArray[np.intp]]:
    """The single points, lines and polygons, however deeply nested, and the row of each."""
    import shapely

    parts, rows = geometries, np.arange(len(geometries))
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts, wholes = shapely.get_parts(parts, return_index=True)
        rows = rows[wholes]
    return parts, rows


def in_one_space(columns: Mapping[str, Points | Shapes]) -> dict[str, Points | Shapes]:
    """Bring geometry columns, by argument name, into the CRS of the first."""
    systems = {name: column.space.crs for name, column in columns.items()}
    first, target = next(iter(systems.items()))
    moved = dict(columns)
    for name, crs in systems.items():
        if crs == target:
            continue
        if crs is None or target is None or PLANAR in (crs, target):
            bare, known = (name, first) if crs in (None, PLANAR) else (first, name)
            raise InputError(
                f"{bare} has no CRS while {known} has one; give that of {bare}, as in "
                "crs := 'EPSG:4326'"
            )
        moved[name] = columns[name].transformed(transformer(crs, target))
        if np.isinf(moved[name].coordinates()).any():
            raise InputError(f"{name} lies outside the CRS of {first}; check the CRS of both")

    def coordinates() -> tuple[Floats, Floats]:
        if len(moved) == 1:
            return moved[first].coordinates()
        x, y = np.hstack([column.coordinates() for column in moved.values()])
        return x, y

    are_finite = all(map(are_ordinary, moved.values()))
    space = Space(first, target, coordinates, are_finite=are_finite)
    return {name: column.in_space(space) for name, column in moved.items()}


def are_ordinary(column: object) -> bool:
    """Whether it is points of which none is missing or huge, so that checks can pass them by."""
    return isinstance(column, Points) and bool(np.abs(column.bounds).max() < LARGEST_NUMBER)


def check_crs_option(option: str, stored: Mapping[str, str | None]) -> None:
    """Refuse a `crs` option that is unknown, or that only contradicts what the geometry says."""
    given = None if option == PLANAR else parse_crs(option)
    known = [parse_crs(crs) for crs in stored.values() if crs and crs != PLANAR]
    if len(known) < len(stored):
        return
    if given is None or not any(crs.equals(given, ignore_axis_order=True) for crs in known):
        raise InputError(
            f"crs is {option!r} but {next(iter(stored))} already has the CRS {known[0].name}; "
            "drop crs, or correct the geometry with ST_SetCRS"
        )


def choose_crs(what: str, stored: str | None, option: str | None) -> str | None:
    """The CRS of a file's geometry: its own, or else the user's, which must not contradict it."""
    if (option := normal_crs(option)) is None:
        return stored
    check_crs_option(option, {what: stored})
    if stored or option == PLANAR:
        return stored or option
    authority = parse_crs(option).to_authority(min_confidence=100)
    return ":".join(authority) if authority else option
