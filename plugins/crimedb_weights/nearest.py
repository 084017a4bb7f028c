"""The k nearest neighbours, with ties going to the earlier point."""

import numpy as np
from scipy.spatial import KDTree

import crimedb
from crimedb import Booleans, Integers, Numbers

ANSWERS_PER_BATCH = 200_000
# Distances on a regular grid differ by rounding alone, and count as ties.
ROUNDING = 1e-9


def k_nearest(points: Numbers, k: int) -> Integers:
    """For each point, the positions of its k nearest others."""
    # Searching among distinct spots keeps a pile of points on one address from being quadratic.
    members, starts = _group_by_spot(points)
    spots = points[members[starts[:-1]]]
    tree = KDTree(spots, balanced_tree=False, compact_nodes=False)
    neighbors = np.empty((len(points), k), dtype=np.int64)

    def solve(batch: Integers) -> None:
        width = k + 2
        while len(batch):
            width = min(width, len(spots))
            distances, found = tree.query(spots[batch], np.arange(1, width + 1))
            batch = batch[~_choose(batch, distances, found, members, starts, neighbors)]
            width *= 2

    # In the tree's own order, each search finds in the cache what the last one left there.
    size = max(1, ANSWERS_PER_BATCH // k)
    crimedb.parallel_map(solve, np.split(tree.indices, range(size, len(spots), size)))
    return neighbors


def _group_by_spot(points: Numbers) -> tuple[Integers, Integers]:
    """The points ordered by spot and then position, and where each spot starts in that order."""
    order = np.argsort(points[:, 0])
    same_x = np.diff(points[order, 0]) == 0
    tied = np.append(same_x, False) | np.append(False, same_x)
    rows = order[tied]
    order[tied] = rows[np.lexsort((rows, *points[rows].T[::-1]))]
    suspects = np.flatnonzero(same_x)
    is_start = np.ones(len(points) + 1, dtype=bool)
    is_start[suspects + 1] = (points[order[suspects]] != points[order[suspects + 1]]).any(axis=1)
    return order, np.flatnonzero(is_start)


@crimedb.kernel
def _choose(
    batch: Integers,
    distances: Numbers,
    found: Integers,
    members: Integers,
    starts: Integers,
    neighbors: Integers,
) -> Booleans:
    """Fill in `neighbors` for the points at each spot, unless a tie may go on past the search."""
    k, width = neighbors.shape[1], found.shape[1]
    solved = np.zeros(len(batch), dtype=np.bool_)
    nearest = np.empty(k + 1, dtype=np.int64)
    for row, spot in enumerate(batch):
        filled = column = 0
        while filled <= k and column < width:
            first_tied, tied_up_to = filled, distances[row, column] * (1 + ROUNDING)
            while column < width and distances[row, column] <= tied_up_to:
                other = found[row, column]
                for member in range(starts[other], min(starts[other + 1], starts[other] + k + 1)):
                    # An insertion sort among the tied points, which drops what falls off the end.
                    place = filled
                    while place > first_tied and nearest[place - 1] > members[member]:
                        if place <= k:
                            nearest[place] = nearest[place - 1]
                        place -= 1
                    if place <= k:
                        nearest[place] = members[member]
                    filled = min(filled + 1, k + 1)
                column += 1
        solved[row] = column < width or width == len(starts) - 1
        if solved[row]:
            for member in range(starts[spot], starts[spot + 1]):
                point, skip = members[member], 0
                for rank in range(k):
                    if nearest[rank] == point:
                        skip = 1
                    neighbors[point, rank] = nearest[rank + skip]
    return solved
