"""Weighted means of the known values around any point."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import crimedb
from crimedb import Integers, Numbers
from crimedb_interpolation import inverse_square

MAX_PAIRS = 200_000_000_000
PAIRS_PER_BATCH = 200_000
ROUNDING = 1e-9


class Decay(NamedTuple):
    """Exponential if it has a distance, and otherwise by the power."""

    power: float
    distance: float | None

    def weights(self, metres: Numbers, nearest: Numbers) -> Numbers:
        """Beside the nearest point's, so that they can't all underflow. Infinity gets none."""
        if self.distance:
            return np.exp((nearest - metres) / self.distance)
        return (nearest / metres) ** self.power if self.power else np.isfinite(metres) * 1.0


class Surface:
    def __init__(
        self,
        points: crimedb.Points,
        values: Numbers,
        neighbors: int | None,
        max_distance: float | None,
        min_neighbors: int,
    ) -> None:
        self._space, self._points, self._values = points.space, points.cartesian(), values
        self._neighbors = neighbors if neighbors and neighbors < len(values) else None
        self._reach = np.inf
        if max_distance is not None:
            self._reach = points.space.straight(max_distance) * (1 + ROUNDING)
        self._min_neighbors = min_neighbors
        self._uses_all = self._neighbors is None and max_distance is None

    def at(self, targets: Numbers, decay: Decay) -> Numbers:
        self._check_size(len(targets))
        estimates = np.full(len(targets), np.nan)
        if self._uses_all and decay == (2, None) and len(self._values) >= self._min_neighbors:
            estimates = inverse_square.estimate(self._points, self._values, targets)
        # That shortcut leaves what it can't do, such as a target on a known point.
        rest = np.flatnonzero(~np.isfinite(estimates))
        if len(rest):
            estimates[rest] = self._estimate(targets[rest], [decay], leaves_out=False)[0]
        return estimates

    def leaving_each_out(self, decays: Sequence[Decay]) -> Numbers:
        """For each decay, the estimate at each known point from the others."""
        self._check_size(len(self._points))
        return self._estimate(self._points, decays, leaves_out=True)

    @property
    def has_shared_spots(self) -> bool:
        return bool(self._spots[2].max() > 1)

    def _check_size(self, targets: int) -> None:
        used = self._neighbors or len(self._values)
        if self._neighbors or self._reach == np.inf:
            crimedb.check_limit(targets * used, MAX_PAIRS, "pairs", "set neighbors := 12 or so")

    @cached_property
    def _tree(self) -> Any:
        return KDTree(self._points, balanced_tree=False)

    @cached_property
    def _spots(self) -> tuple[Integers, Any, Integers]:
        """Each point's spot, and each spot's sum and number of values."""
        _, spot, sizes = np.unique(self._points, axis=0, return_inverse=True, return_counts=True)
        return spot.ravel(), np.bincount(spot.ravel(), self._values), sizes

    def _estimate(self, targets: Numbers, decays: Sequence[Decay], leaves_out: bool) -> Numbers:
        estimates = np.empty((len(decays), len(targets)))
        tree = None if self._uses_all else self._tree

        def work(rows: Integers) -> None:
            metres, found = self._around(tree, targets[rows], rows if leaves_out else None)
            closest = np.arange(len(rows)), metres.argmin(axis=1)
            nearest = metres[closest]
            values = self._values if tree is None else self._values[found]
            with np.errstate(divide="ignore", invalid="ignore"):
                for estimate, decay in zip(estimates, decays, strict=True):
                    weights = decay.weights(metres, nearest[:, None])
                    totals = np.einsum("ij,ij->i", weights, np.broadcast_to(values, weights.shape))
                    estimate[rows] = totals / weights.sum(axis=1)
            if (on_spot := nearest == 0).any():
                spots, sums, sizes = self._spots
                spot = spots[found[closest][on_spot]]
                own = self._values[rows[on_spot]] if leaves_out else 0
                estimates[:, rows[on_spot]] = (sums[spot] - own) / (sizes[spot] - leaves_out)
            if self._min_neighbors > 1:
                estimates[:, rows[np.isfinite(metres).sum(axis=1) < self._min_neighbors]] = np.nan

        size = max(16, PAIRS_PER_BATCH // self._typical_width(targets))
        crimedb.parallel_map(
            work, np.split(np.arange(len(targets)), range(size, len(targets), size))
        )
        return estimates

    def _typical_width(self, targets: Numbers) -> int:
        if self._neighbors or self._uses_all:
            return self._neighbors or len(self._values)
        sample = targets[:: max(1, len(targets) // 200)]
        counts = self._tree.query_ball_point(sample, self._reach, return_length=True)
        crimedb.check_limit(counts.mean() * len(targets), MAX_PAIRS // 20, "pairs", "set neighbors")
        return int(counts.max()) + 1

    def _around(
        self, tree: Any, targets: Numbers, own: Integers | None
    ) -> tuple[Numbers, Integers]:
        """The metres to the points that count, padded with infinity, and which points they are."""
        count = len(self._values)
        if tree is None:
            straight = cdist(targets, self._points)
            found = np.broadcast_to(np.arange(count), straight.shape)
        else:
            width = (
                self._neighbors
                or tree.query_ball_point(targets, self._reach, return_length=True).max()
            )
            ranks = np.arange(1, max(width, 1) + (own is not None) + 1)
            straight, found = tree.query(targets, ranks, distance_upper_bound=self._reach)
        metres = self._space.on_ground(straight)
        if tree is not None:
            metres[found == count] = np.inf
        if own is not None:
            metres[found == own[:, None]] = np.inf
        return metres, found if tree is None else np.minimum(found, count - 1)
