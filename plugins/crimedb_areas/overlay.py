"""The pieces in which two sets of polygons overlap, and sums over them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray

import crimedb

Floats = NDArray[np.float64]
Polygons = NDArray[np.object_]

PAIRS_AT_A_TIME = 500
# Neighbours whose shared border differs by rounding don't overlap.
SMALLEST_SHARE = 1e-9
# On the ellipsoid, a county's pieces add up to its area only this nearly.
SCALE_ERROR = 1e-4


@dataclass(frozen=True)
class Pieces:
    """For each piece its source, target and area; and the area of each source and target."""

    source: NDArray[np.intp]
    target: NDArray[np.intp]
    area: Floats
    source_area: Floats
    target_area: Floats

    @classmethod
    def between(cls, sources: Polygons, targets: Polygons, space: crimedb.Space) -> Self:
        sources, targets = _mended(sources), _mended(targets)
        source_area, target_area = _area(sources, space), _area(targets, space)
        shapely.prepare(sources)
        shapely.prepare(targets)
        source, target = shapely.STRtree(targets).query(sources)
        # Asking the larger of a pair settles most pairs without cutting anything.
        is_larger = source_area[source] > target_area[target]
        large = np.where(is_larger, sources[source], targets[target])
        small = np.where(is_larger, targets[target], sources[source])
        is_within = shapely.contains_properly(large, small)
        area = is_within * np.minimum(source_area[source], target_area[target])
        cut = np.flatnonzero(~is_within)
        cut = cut[shapely.intersects(large[cut], small[cut])]

        def measure(start: int) -> None:
            pairs = cut[start : start + PAIRS_AT_A_TIME]
            area[pairs] = _area(shapely.intersection(large[pairs], small[pairs]), space)

        crimedb.parallel_map(measure, range(0, len(cut), PAIRS_AT_A_TIME))
        is_real = area > SMALLEST_SHARE * np.minimum(source_area[source], target_area[target])
        return cls(source[is_real], target[is_real], area[is_real], source_area, target_area)

    def coverage(self) -> Floats:
        return self._by_target(self.area / self.target_area[self.target])

    def weights(self, source_people: Floats | None, target_people: Floats | None) -> Floats:
        """The people in each piece, if they are spread evenly, or else its area."""
        if source_people is not None:
            return self.area * source_people[self.source] / self.source_area[self.source]
        if target_people is not None:
            return self.area * target_people[self.target] / self.target_area[self.target]
        return self.area

    def mean(self, values: Floats, weight: Floats) -> Floats:
        total = self._by_target(weight)
        return self._by_target(weight * values[self.source]) / np.where(total > 0, total, np.nan)

    def share_out(
        self, values: Floats, weight: Floats, tolerance: float
    ) -> tuple[Floats, float, bool]:
        """Each target's count, what is left beyond the targets, and whether any counts twice."""
        covered = self._by_source(self.area / self.source_area[self.source])
        is_whole = (covered > 0) & (np.abs(covered - 1) <= max(tolerance, SCALE_ERROR))
        covered[is_whole] = 1
        # Where nobody lives, the count must still go somewhere.
        weight = np.where(self._by_source(weight)[self.source] > 0, weight, self.area)
        share = weight / self._by_source(weight)[self.source]
        counts = self._by_target((values * covered)[self.source] * share)
        counts[self.coverage() == 0] = np.nan
        return counts, float(values @ np.maximum(1 - covered, 0)), bool((covered > 1).any())

    def _by_source(self, values: Floats) -> Floats:
        return np.bincount(self.source, values, len(self.source_area)).astype(np.float64)

    def _by_target(self, values: Floats) -> Floats:
        return np.bincount(self.target, values, len(self.target_area)).astype(np.float64)


def _mended(polygons: Polygons) -> Polygons:
    mended, is_broken = polygons.copy(), ~shapely.is_valid(polygons)
    mended[is_broken] = shapely.make_valid(
        polygons[is_broken], method="structure", keep_collapsed=False
    )
    return mended


def _area(polygons: Polygons, space: crimedb.Space) -> Floats:
    """Only shares of areas matter, so without a CRS any unit will do."""
    return space.area(polygons) if space.crs is not None else np.asarray(shapely.area(polygons))
