"""The Gini coefficient of counts, as observed and when crimes fall on places at random."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import crimedb
from crimedb import Integers, Numbers

NEGLIGIBLE = 1e-15
DRAWS_PER_BATCH = 64


class Tally(NamedTuple):
    """`places[i]` places have `counts[i]` crimes each. Counts rise.

    Several draws share `counts`, and each has a row of `places`.
    """

    counts: Integers
    places: Integers


def tally(counts: Integers, places: int) -> Tally:
    values, sizes = np.unique(counts, return_counts=True)
    return Tally(np.append(0, values), np.append(places - len(counts), sizes))


def gini(tally: Tally) -> Any:
    places = tally.places.astype(float)
    crimes, below = tally.counts * places, places.cumsum(axis=-1) - places
    return (crimes * (2 * below + places)).sum(axis=-1) / (crimes.sum(-1) * places.sum(-1)) - 1


def generalized(gini: float, crimes: int, places: int) -> float:
    """Rescale so that 0 is the most even spread that so few crimes can have."""
    return float(max(max(places / crimes, 1) * (gini - 1) + 1, 0))


def by_chance(crimes: int, places: int, top: int, draws: int, seed: int) -> tuple[Numbers, Numbers]:
    """The Gini of each draw, and the mean share of the crimes in the 1 to `top` worst places."""
    # Poisson counts, given their total, are crimes that fell at random. So a draw takes the tally
    # of slightly too few at once, and places only the rest one by one.
    mean = max(crimes - 2 * crimes**0.5, 0) / places
    counts = np.arange(int(max(mean - 9 * mean**0.5, 0)), int(mean + 9 * mean**0.5 + 20))
    chances = stats.poisson.pmf(counts, mean)
    counts, chances = counts[chances > NEGLIGIBLE / places], chances[chances > NEGLIGIBLE / places]

    def scatter(random: np.random.Generator, size: int) -> Tally:
        sizes, rest = np.empty((size, len(counts)), np.int64), np.full(size, -1)
        while (is_over := rest < 0).any():
            sizes[is_over] = random.multinomial(places, chances / chances.sum(), is_over.sum())
            rest = crimes - sizes @ counts
        # Each draw numbers its places on from the last one's.
        firsts = np.repeat(np.arange(size) * places, rest)
        hit, added = np.unique(
            firsts + random.integers(places, size=len(firsts)), return_counts=True
        )
        draw, before = np.divmod(np.searchsorted(sizes.cumsum(), hit, side="right"), len(counts))
        after = np.pad(sizes, [(0, 0), (0, added.max(initial=0))])
        np.subtract.at(after, (draw, before), 1)
        np.add.at(after, (draw, before + added), 1)
        return Tally(counts[0] + np.arange(after.shape[1]), after)

    def draw(random: np.random.Generator, size: int) -> tuple[Numbers, Integers, Any]:
        """The Ginis and, from the worst place down, the ranks at which counts drop, and how far."""
        found = scatter(random, size)
        ranks = np.minimum(found.places[:, ::-1].cumsum(axis=1), top)
        steps = np.tile(np.diff(found.counts, prepend=0)[::-1], size)
        ranks, codes = np.unique(ranks.ravel(), return_inverse=True)
        return gini(found), ranks, np.bincount(codes, steps)

    ginis, ranks, steps = map(
        np.concatenate,
        zip(*crimedb.stats.seeded_batches(draw, draws, DRAWS_PER_BATCH, seed), strict=True),
    )
    mean_counts = (steps.sum() - np.bincount(ranks, steps, top + 1).cumsum()[:top]) / draws
    return ginis, mean_counts.cumsum() / crimes
