"""The law of delays under right truncation, by Lynden-Bell's product-limit estimator."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import crimedb

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Z = 1.959963984540054


@dataclass(frozen=True)
class Law:
    """Arrays over delays from 0 to the longest observable one.

    Attributes:
        share: The share reported within each delay, among those reported within the longest.
        terms: What each delay adds to the variance of log(share) at shorter ones (Greenwood).
        at_risk: The crimes old enough to show a delay, and reported within it.
        gap: The longest delay at which all crimes at risk were reported, although others were
            reported sooner; else 0. Nothing then links the shorter delays to the longer.
    """

    share: Floats
    terms: Floats
    at_risk: Counts
    gap: int

    @classmethod
    def estimate(cls, delays: Counts, ages: Counts) -> "Law":
        """Both arguments count the same crimes, by days."""
        reported = np.cumsum(delays)
        at_risk = reported - np.cumsum(ages) + ages
        sooner = at_risk - delays
        is_step = (delays > 0) & (sooner > 0)
        ratios = np.divide(sooner, at_risk, out=np.ones(len(delays)), where=is_step)
        terms = np.divide(delays, 1.0 * sooner * at_risk, out=np.zeros(len(delays)), where=is_step)
        share = np.append(np.cumprod(ratios[:0:-1])[::-1], 1.0) * (reported > 0)
        gaps = np.flatnonzero((delays > 0) & ~is_step)[1:]
        return cls(share, terms, at_risk, int(gaps.max(initial=0)))

    @property
    def longest(self) -> int:
        return len(self.share) - 1

    @property
    def variance(self) -> Floats:
        """Of log(share)."""
        return np.append(np.cumsum(self.terms[:0:-1])[::-1], 0.0)

    def band(self) -> Floats:
        """The rows share, low and high.

        It is Wilson's interval for the number of untruncated crimes that would be as precise.
        """
        share, variance = self.share, self.variance
        # At 0 and 1 Greenwood's variance says nothing, so count the crimes that could have shown.
        size = np.where(share > 0, np.append(self.at_risk[1:], 0), self.at_risk.max()).astype(float)
        np.divide(1 - share, share * variance, out=size, where=share * variance > 0)
        return wilson(share, size)


def wilson(share: Floats, size: Floats) -> Floats:
    """The rows share, low and high."""
    return np.array([share, *crimedb.stats.wilson_interval(share, size, Z)])


def scale_band(band: Floats, factor: float, variance: float) -> Floats:
    """Multiply by an estimate whose logarithm has this variance. The margins add in quadrature."""
    share, low, high = band
    margin = Z * np.sqrt(variance) * share
    low, high = share - np.hypot(share - low, margin), share + np.hypot(high - share, margin)
    return np.asarray(np.clip(factor * np.array([share, low, high]), 0, 1))
