"""The Gini coefficient of counts, as observed and when crimes fall on places at random."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from crimedb import Integers, Numbers
from crimedb_hotspots import monte_carlo

NEGLIGIBLE = 1e-15


class Tally(NamedTuple):
    """`places[i]` places have `counts[i]` crimes each. Counts rise."""

    counts: Integers
    places: Integers


def tally(counts: Integers, places: int) -> Tally:
    values, sizes = np.unique(counts, return_counts=True)
    return Tally(np.append(0, values), np.append(places - len(counts), sizes))


def gini(tally: Tally) -> float:
    places = tally.places.astype(float)
    crimes, below = tally.counts * places, places.cumsum() - places
    return float(crimes @ (2 * below + places) / (crimes.sum() * places.sum()) - 1)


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

    def scatter(random: np.random.Generator) -> Tally:
        while True:
            sizes = random.multinomial(places, chances / chances.sum())
            if (rest := crimes - sizes @ counts) >= 0:
                break
        hit, added = np.unique(random.integers(places, size=rest), return_counts=True)
        before = np.searchsorted(sizes.cumsum(), hit, side="right")
        after = np.bincount(before + added, minlength=len(counts))
        after[: len(counts)] += sizes - np.bincount(before, minlength=len(counts))
        held = np.flatnonzero(after)
        return Tally(counts[0] + held, after[held])

    def draw(random: np.random.Generator, size: int) -> list[Tally]:
        return [scatter(random) for _ in range(size)]

    tallies = [each for batch in monte_carlo.in_batches(draw, draws, seed) for each in batch]
    # From the worst place down, a tally's count drops at these ranks by these steps.
    ranks = np.concatenate([each.places[::-1].cumsum() for each in tallies])
    steps = np.concatenate([np.diff(each.counts, prepend=0)[::-1] for each in tallies])
    drops = np.bincount(np.minimum(ranks, top), steps, top + 1)
    mean_counts = (steps.sum() - drops.cumsum()[:top]) / draws
    return np.array([gini(each) for each in tallies]), mean_counts.cumsum() / crimes
