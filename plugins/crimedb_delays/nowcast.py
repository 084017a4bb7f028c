"""How many reports are still to come for each period."""

import numpy as np
from scipy import stats

from crimedb_delays.law import Counts, Floats, Law

# A day with a smaller share of its reports in says little, and takes its period's daily rate.
LEAST_SHARE = 0.2


def still_to_come(law: Law, counts: Counts, periods: Counts, whole_longest: int) -> Floats:
    """The rows mean, low and high, with a column for each period.

    Args:
        law: The law of delays.
        counts: The crimes reported so far, for each age in days.
        periods: Each age's period, rising from 0 with age; -1 before the first.
        whole_longest: Up to this age a late report may come even if this group has seen none.
    """
    padding = (0, len(counts) - len(law.share))
    is_in = periods >= 0
    share = np.pad(law.share, padding, constant_values=1)[is_in]
    variance = np.pad(law.variance, padding)[is_in]
    is_open = np.flatnonzero(is_in) < whole_longest
    crimes, counts, periods = counts.sum(), counts[is_in], periods[is_in]

    def total(values: Floats | Counts) -> Floats:
        return np.bincount(periods, values).astype(float)

    is_thin = share < LEAST_SHARE
    exposure = total(share)
    is_blind = exposure == 0
    exposure[is_blind] = 1
    pooled = total(is_thin * (1 - share)) / exposure
    own = np.divide(1, share, out=np.ones(len(share)), where=~is_thin)
    # The reports to come for each one that is in.
    weights = own - 1 + pooled[periods]
    mean = total(counts * weights)

    def spread(counts: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The mean, and the variance beyond Poisson's: from the rates, and from the law."""
        rate = (total(counts) / exposure)[periods]
        slopes = counts * own * ~is_thin + (is_thin + pooled[periods]) * rate * share
        # Two days' log shares have the variance of the older in common.
        running = np.cumsum(slopes) - slopes
        younger = running - running[np.searchsorted(periods, periods)]
        from_law = total(variance * slopes * (slopes + 2 * younger))
        return total(counts * weights), total(counts * weights**2) + from_law

    # Half a crime and half a late report more, as in Jeffreys's prior: none seen is not none due.
    half = 0.5 / np.bincount(periods)[periods]
    unseen = 0.5 / crimes * is_open
    low = _quantile(0.025, *spread(counts.astype(float), weights))
    high = _quantile(0.975, *spread(counts + half, weights + unseen))
    return np.where(is_blind, np.nan, [mean, np.minimum(low, mean), np.maximum(high, mean)])


def _quantile(level: float, mean: Floats, extra_variance: Floats) -> Floats:
    """Of the negative binomial with these moments."""
    result, due = np.zeros(len(mean)), mean > 1e-9
    mean, extra = mean[due], np.maximum(extra_variance[due], 1e-9 * mean[due])
    result[due] = stats.nbinom.ppf(level, mean**2 / extra, mean / (mean + extra))
    return result
