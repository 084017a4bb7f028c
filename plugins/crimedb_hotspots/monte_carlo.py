"""What the tests by simulation share."""

from collections.abc import Callable
from typing import Any

import numpy as np

import crimedb
from crimedb import Numbers

BATCH = 64


def in_batches(draw: Callable[[np.random.Generator, int], Any], draws: int, seed: int) -> list[Any]:
    """Call `draw(random, size)` on threads. Each batch has a random stream of its own."""
    return crimedb.parallel_map(
        lambda first: draw(np.random.default_rng([seed, first]), min(BATCH, draws - first)),
        range(0, draws, BATCH),
    )


def p_value(at_least: Any, at_most: Any, draws: int) -> Numbers:
    return np.asarray(np.minimum(2 * (np.minimum(at_least, at_most) + 1) / (draws + 1), 1))
