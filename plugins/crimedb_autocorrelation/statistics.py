"""The local statistics, and the arithmetic that all the tests share."""

from typing import Any

import numpy as np

import crimedb
from crimedb import Numbers
from crimedb_autocorrelation.arguments import ROUNDING

MAX_WORK = 10**13


def z_scores(values: Numbers) -> Numbers:
    """Values with mean 0 and mean square 1. Those at the mean but for rounding are exactly 0."""
    scaled = values / np.abs(values).max()
    centred = scaled - scaled.mean()
    centred[np.abs(centred) <= 4 * np.finfo(float).eps] = 0
    return np.asarray(centred / np.sqrt(np.mean(centred**2)))


def local_moran(values: Numbers, matrix: Any) -> tuple[Numbers, Numbers, Numbers]:
    """The statistic, the z-scores and their spatial lag."""
    z = z_scores(values)
    lag = matrix @ z
    lag[np.abs(lag) <= ROUNDING * matrix.sum(axis=1)] = 0
    return z * lag + 0.0, z, lag


def gi_star(values: Numbers, matrix: Any, own: Numbers) -> Numbers:
    z, n = z_scores(values), len(values)
    heaviest = matrix.max(axis=1).toarray().ravel()
    own = np.where(own > 0, own, np.where(heaviest > 0, heaviest, 1))
    total = matrix.sum(axis=1) + own
    squares = matrix.power(2).sum(axis=1) + own**2
    spread = n * squares - total**2
    spread[spread <= ROUNDING * n * squares] = np.nan
    return np.asarray((matrix @ z + own * z) / np.sqrt(spread / (n - 1)))


def check_work(permutations: int, links: int) -> None:
    crimedb.check_limit(
        permutations * links, MAX_WORK, "links times permutations", "lower permutations"
    )
