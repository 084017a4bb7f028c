"""All the pairs of points within a distance."""

import numpy as np
from scipy.spatial import KDTree

from crimedb import Integers, Numbers
from crimedb_weights.limits import check_links

SAMPLE_SIZE = 2000
# Keeps the neighbours of a regular grid inside a band as wide as its spacing, despite rounding.
ROUNDING = 1e-9


def pairs_within(points: Numbers, reach: float) -> tuple[Integers, Integers, Numbers]:
    """Each pair once, with the length of the straight line between its points."""
    count = len(points)
    if np.isinf(reach):
        check_links(count * (count - 1), "set max_distance, or use knn_weights")
    reach *= 1 + ROUNDING
    tree = KDTree(points, balanced_tree=False)
    sample = points[tree.indices[:: max(1, count // SAMPLE_SIZE)]]
    in_reach = KDTree(sample).count_neighbors(tree, reach) - len(sample)
    check_links(in_reach * count / len(sample), "lower max_distance, or use knn_weights")
    one, other = tree.query_pairs(reach, output_type="ndarray").T
    return one, other, np.sqrt(sum((axis[one] - axis[other]) ** 2 for axis in points.T))
