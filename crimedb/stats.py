"""The statistical conventions that every analysis shares. Arguments are numbers or arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crimedb._declare.kinds import Numbers
from crimedb._jobs import Outcome, parallel_map


def seeded_batches(
    draw: Callable[["np.random.Generator", int], Outcome], draws: int, size: int, *seeds: int
) -> list[Outcome]:
    """Call `draw(random, count)` on threads, for batches of up to `size` that add up to `draws`.

    Each batch has a random stream of its own, so the number of threads changes nothing.
    """
    return parallel_map(
        lambda first: draw(np.random.default_rng([*seeds, first]), min(size, draws - first)),
        range(0, draws, size),
    )


def two_sided_p(at_least: Any, at_most: Any, draws: Any) -> Numbers:
    """Twice the smaller tail of a simulation, with ties and the observed value in both tails."""
    return np.asarray(np.minimum(2 * (np.minimum(at_least, at_most) + 1) / (draws + 1), 1))


def fdr(p_values: Numbers) -> Numbers:
    """Benjamini-Hochberg over the tests that were made. NaN marks the others, and stays."""
    from scipy.stats import false_discovery_control

    adjusted, is_tested = p_values.copy(), ~np.isnan(p_values)
    adjusted[is_tested] = false_discovery_control(p_values[is_tested])
    return adjusted


def binomial_p(hits: Any, misses: Any, chance: Any) -> Numbers:
    """Twice the smaller tail of the binomial law. The counts may be fractional."""
    from scipy.special import betainc

    at_least = np.where(hits > 0, betainc(hits, misses + 1, chance), 1)
    at_most = np.where(misses > 0, betainc(misses, hits + 1, 1 - chance), 1)
    return np.asarray(np.minimum(2 * np.minimum(at_least, at_most), 1))


def wilson_interval(share: Any, size: Any, z: float) -> tuple[Numbers, Numbers]:
    """Wilson's interval of `z` standard errors. `size` may be fractional, 0 or infinite."""
    pull = z**2 / (size + z**2)
    centre = (1 - pull) * share + pull / 2
    reach = np.sqrt(pull * (1 - pull) * np.maximum(share * (1 - share), 0) + pull**2 / 4)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def count_quantile(share: float, mean: Numbers, variance: Numbers) -> Numbers:
    """Of the negative binomial with these moments, or of Poisson where they leave no excess."""
    from scipy.stats import nbinom, poisson

    quantile = np.where(np.isnan(variance), np.nan, 0.0)
    if share > 0:
        is_due = (mean > 0) & ~np.isnan(variance)
        is_wide = is_due & (variance > mean * (1 + 1e-9))
        quantile[is_due & ~is_wide] = poisson.ppf(share, mean[is_due & ~is_wide])
        mean, variance = mean[is_wide], variance[is_wide]
        quantile[is_wide] = nbinom.ppf(share, mean**2 / (variance - mean), mean / variance)
    return quantile
