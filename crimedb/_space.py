"""Turn coordinates in any CRS into metres on the ground."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crimedb._errors import InputError
from crimedb._jobs import parallel_map, side_connection

if TYPE_CHECKING:
    import pyproj

Floats = NDArray[np.float64]
Transform = Callable[[Floats, Floats], tuple[Floats, Floats]]

PLANAR = "planar"
MEAN_RADIUS = 6_371_008.8
EQUATORIAL_RADIUS = 6_378_137.0
ECCENTRICITY_SQUARED = 6.69437999014e-3
# A national grid stays within this and is used as it is, so that a 100 m cell stays 100 m wide.
# Web Mercator and continental projections don't, and are measured on the ellipsoid.
MAX_SCALE_ERROR = 0.005
SCALE_SAMPLES = 64
OUTLINE_POINTS = 10_000
BLOCK = 100_000
GOLDEN_RATIO_BITS = np.uint64(0x9E3779B97F4A7C15)
# Degrees stay degrees when this share of them is a placeholder such as -999.
STRAY_SHARE = 0.02
OLD_STORAGE = re.compile(r"v(0\.|1\.[0-4]\.)")


def normal_crs(text: str | None) -> str | None:
    """A CRS as the user typed it. PROJ ignores the case of all the others."""
    return PLANAR if text and text.lower() == PLANAR else text


@lru_cache(maxsize=32)
def parse_crs(text: str) -> pyproj.CRS:
    import pyproj

    try:
        return pyproj.CRS(text)
    except pyproj.exceptions.CRSError:
        raise InputError(
            f"crs {text!r} is not a known coordinate system; give a code such as 'EPSG:4326', "
            f"or '{PLANAR}'"
        ) from None


def transformer(source: str, target: str) -> Transform:
    import pyproj

    transform = pyproj.Transformer.from_crs(
        parse_crs(source), parse_crs(target), always_xy=True
    ).transform

    def in_blocks(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        if np.size(x) <= BLOCK:
            return transform(x, y)
        moved = np.array([x, y], dtype=float)
        x, y = moved.reshape(2, -1)
        blocks = [slice(start, start + BLOCK) for start in range(0, len(x), BLOCK)]
        parallel_map(lambda rows: transform(x[rows], y[rows], inplace=True), blocks)
        return moved[0], moved[1]

    return in_blocks


@lru_cache(maxsize=32)
def _unprojection(crs: str) -> Transform:
    """To degrees on the CRS's own datum, which spares PROJ its slow search for a datum shift."""
    import pyproj

    return partial(pyproj.Proj(parse_crs(crs)), inverse=True)


def _could_be_degrees(longitude: Floats, latitude: Floats) -> NDArray[np.bool_]:
    return (longitude >= -180) & (longitude <= 360) & (np.abs(latitude) <= 90)


def _are_mostly_degrees(longitude: Floats, latitude: Floats) -> bool:
    allowed = STRAY_SHARE * len(longitude)
    # In metres, the first rows already hold more than that.
    return all(
        (~_could_be_degrees(longitude[:end], latitude[:end])).sum() <= allowed
        for end in (int(allowed) + 1, None)
    )


class Space:
    """The coordinate system that all the geometry of one call shares.

    It is examined only when a distance is needed, so work that needs none needs no CRS.

    Attributes:
        crs: Its definition, 'planar', or None where nothing says what it is.
    """

    def __init__(
        self,
        argument: str,
        crs: str | None,
        coordinates: Callable[[], tuple[Floats, Floats]],
        *,
        are_finite: bool = False,
    ) -> None:
        self.crs = crs
        self._argument = argument
        self._coordinates = coordinates
        self._are_finite = are_finite

    @property
    def is_flat(self) -> bool:
        """Whether one scale holds across the data. If not, it is measured on the Earth."""
        return self._metres_per_unit is not None

    def cartesian(self, x: Floats, y: Floats) -> Floats:
        """Points in metres, with two columns on a plane and three on the Earth.

        Straight lines between them rank as distances do; `on_ground` gives the distances.
        """
        if self._metres_per_unit is not None:
            return np.column_stack([x, y]) * self._metres_per_unit
        return self._on_ellipsoid(x, y, self._to_degrees)

    def on_ground(self, straight: Floats) -> Floats:
        """The distances along the ground for straight lines between `cartesian` points."""
        if self._metres_per_unit is not None:
            return straight
        return 2 * MEAN_RADIUS * np.arcsin(np.minimum(straight / (2 * MEAN_RADIUS), 1))

    def straight(self, on_ground: float) -> float:
        """The inverse of `on_ground`."""
        if self._metres_per_unit is not None:
            return on_ground
        if on_ground >= np.pi * MEAN_RADIUS:
            return 2 * EQUATORIAL_RADIUS + 1
        return float(2 * MEAN_RADIUS * np.sin(on_ground / (2 * MEAN_RADIUS)))

    def local_scale(self, x: Floats, y: Floats) -> Floats:
        """Metres per unit of x and of y, as two columns, around each point."""
        if self._metres_per_unit is not None:
            return np.full((len(x), 2), self._metres_per_unit)
        return self._steps_on_ellipsoid(x, y, [(1, 0), (0, 1)], self._to_degrees)

    def area(self, geometries: NDArray[np.object_]) -> Floats:
        """Square metres: the area in the CRS's units, times the scale at the centroid."""
        import shapely

        area = shapely.area(geometries)
        has_area = area > 0
        x, y = shapely.get_coordinates(shapely.centroid(geometries[has_area])).T
        area[has_area] *= self.local_scale(x, y).prod(axis=1)
        return np.asarray(area)

    def to_plane(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Coordinates in metres on a flat map that keeps areas: the CRS itself, if it is true."""
        if self._metres_per_unit == 1:
            return x, y
        if self._metres_per_unit is not None:
            return x * self._metres_per_unit, y * self._metres_per_unit
        return self._plane[0](x, y)

    def from_plane(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The inverse of `to_plane`."""
        if self._metres_per_unit == 1:
            return x, y
        if self._metres_per_unit is not None:
            return x / self._metres_per_unit, y / self._metres_per_unit
        return self._plane[1](x, y)

    @cached_property
    def _plane(self) -> tuple[Transform, Transform]:
        """To and from Lambert's equal-area projection around the middle of the data."""
        points = self._on_ellipsoid(*self._outline, self._to_degrees)
        east, north, up = points.min(axis=0) + points.max(axis=0)
        centre = np.degrees([np.arctan2(north, east), np.arctan2(up, np.hypot(east, north))])
        plane = f"+proj=laea +lon_0={centre[0]:.2f} +lat_0={centre[1]:.2f} +datum=WGS84"
        return transformer(str(self.crs), plane), transformer(plane, str(self.crs))

    @cached_property
    def _known(self) -> tuple[Floats, Floats]:
        x, y = self._coordinates()
        if self._are_finite:
            return x, y
        known = np.isfinite(x) & np.isfinite(y)
        return x[known], y[known]

    @cached_property
    def _outline(self) -> tuple[Floats, Floats]:
        """The outermost points and some of the others, chosen by value and not by position."""
        x, y = self._known
        if len(x) <= OUTLINE_POINTS:
            return x, y
        scrambled = np.ascontiguousarray(x, dtype=float).view(np.uint64) * GOLDEN_RATIO_BITS
        chosen = scrambled < 2**64 * OUTLINE_POINTS // len(x)
        for values in x, y:
            chosen |= (values == values.min()) | (values == values.max())
        return x[chosen], y[chosen]

    @cached_property
    def is_geographic(self) -> bool:
        return self.crs is not None and self.crs != PLANAR and parse_crs(self.crs).is_geographic

    @cached_property
    def _metres_per_unit(self) -> float | None:
        """None where no single figure holds across the data."""
        if self.crs == PLANAR:
            return 1.0
        x, y = self._known
        if not len(x):
            return 1.0
        if self.crs is None:
            self._refuse_doubtful_units(x, y)
            return 1.0
        if self.is_geographic:
            if not _could_be_degrees(x, y).all():
                raise InputError(
                    f"{self._argument} should hold longitude and latitude, but x runs from "
                    f"{x.min():g} to {x.max():g} and y from {y.min():g} to {y.max():g}; put "
                    "longitude first, make placeholders NULL, or give the true CRS"
                )
            return None
        crs = parse_crs(self.crs)
        if crs.is_geocentric or len(crs.axis_info) < 2:
            raise InputError(
                f"{self._argument} has the CRS {crs.name}, which is not one for maps; check it"
            )
        unit = float(crs.axis_info[0].unit_conversion_factor)
        if not crs.is_projected:
            return unit
        # Distortion is largest at the edges of the data or, between standard lines, in its middle.
        x, y = self._outline
        across = np.linspace(0, len(x) - 1, SCALE_SAMPLES).astype(int)
        samples = np.concatenate([np.argsort(x)[across], np.argsort(y)[across]])
        directions = [(1, 0), (0, 1), (0.5**0.5, 0.5**0.5)]
        scale = self._steps_on_ellipsoid(
            x[samples], y[samples], directions, _unprojection(self.crs)
        )
        return unit if np.abs(scale / unit - 1).max() <= MAX_SCALE_ERROR else None

    def _refuse_doubtful_units(self, x: Floats, y: Floats) -> None:
        if _are_mostly_degrees(x, y):
            raise InputError(
                f"{self._argument} has no CRS and its coordinates could be longitude and "
                f"latitude; add crs := 'EPSG:4326' if they are, or crs := '{PLANAR}' if not"
            )
        if _are_mostly_degrees(y, x):
            raise InputError(
                f"{self._argument} has no CRS and its coordinates could be latitude and then "
                "longitude; if they are, put longitude first and add crs := 'EPSG:4326', and if "
                f"not, add crs := '{PLANAR}'"
            )
        with side_connection() as con:
            databases = con.execute("SELECT database_name, tags FROM duckdb_databases()").fetchall()
        old_files = [
            name for name, tags in databases if OLD_STORAGE.match(tags.get("storage_version", ""))
        ]
        if old_files:
            raise InputError(
                f"{self._argument} has no CRS, and the database {old_files[0]!r} is in a "
                "storage format that forgets it, so the unit is unknown; add the CRS, as in "
                f"crs := 'EPSG:2263', or crs := '{PLANAR}' for metres"
            )

    def _steps_on_ellipsoid(
        self, x: Floats, y: Floats, directions: list[tuple[float, float]], to_degrees: Transform
    ) -> Floats:
        step = -1e-5 if self.is_geographic else 1.0
        toward_equator = np.where(y < 0, -step, step)
        start = self._on_ellipsoid(x, y, to_degrees)
        ends = [
            self._on_ellipsoid(x + dx * step, y + dy * toward_equator, to_degrees)
            for dx, dy in directions
        ]
        return np.column_stack([np.linalg.norm(end - start, axis=1) / abs(step) for end in ends])

    @cached_property
    def _to_degrees(self) -> Transform:
        return transformer(str(self.crs), "EPSG:4326")

    def _on_ellipsoid(self, x: Floats, y: Floats, to_degrees: Transform) -> Floats:
        longitude, latitude = np.radians(to_degrees(x, y))
        if np.isinf(latitude).any():
            raise InputError(
                f"{self._argument} has coordinates that lie outside its CRS; check the CRS"
            )
        sine = np.sin(latitude)
        radius = EQUATORIAL_RADIUS / np.sqrt(1 - ECCENTRICITY_SQUARED * sine**2)
        from_axis = radius * np.cos(latitude)
        return np.column_stack(
            [
                from_axis * np.cos(longitude),
                from_axis * np.sin(longitude),
                radius * (1 - ECCENTRICITY_SQUARED) * sine,
            ]
        )
