"""Compare a count with a baseline, when counts vary more than Poisson counts do.

Given their sum, two Poisson counts split binomially. Dividing both by the dispersion allows for the
extra variance, and passing the tail through Student's t allows for having estimated it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

import crimedb
from crimedb import Numbers, Texts


@dataclass(frozen=True)
class Baseline:
    """`exposure` is the length of the tested period over that of the baseline."""

    count: Any
    exposure: Any
    dispersion: Any
    freedom: Any

    def p_value(self, count: Any) -> Numbers:
        now, before = count / self.dispersion, self.count / self.dispersion
        share = self.exposure / (1 + self.exposure)
        z = special.ndtri(crimedb.stats.binomial_p(now, before, share) / 2)
        # A tail that underflows is still finite under t.
        return np.asarray(2 * special.stdtr(self.freedom, np.maximum(z, -38)))

    def ratio_interval(self, count: Any, alpha: float) -> tuple[Numbers, Numbers]:
        """The ratios of rates that `p_value` would not reject. With no baseline the top is NaN."""
        now, before = count / self.dispersion, self.count / self.dispersion
        tail = special.ndtr(special.stdtrit(self.freedom, alpha / 2))
        low = np.where(now > 0, special.betaincinv(now, before + 1, tail), 0)
        rest = np.where(before > 0, special.betaincinv(before, now + 1, tail), np.nan)
        return low / (1 - low) / self.exposure, (1 - rest) / rest / self.exposure

    def count_interval(self, alpha: float) -> tuple[Numbers, Numbers]:
        """The smallest and the largest count with a p-value over `alpha`."""
        centre = np.round(self.count * self.exposure)
        ends = []
        for beyond in (np.full_like(centre, -1), centre + 1e4 * (centre + self.dispersion)):
            inside, outside = centre, np.floor(beyond)
            while (is_open := np.abs(outside - inside) > 1).any():
                middle = np.where(is_open, (inside + outside) // 2, inside)
                passes = self.p_value(middle) > alpha
                inside, outside = (
                    np.where(passes, middle, inside),
                    np.where(passes, outside, middle),
                )
            ends.append(inside)
        return ends[0], ends[1]


def verdicts(p_values: Numbers, alpha: float, is_high: Any, high: str, low: str) -> Texts:
    cases = [np.isnan(p_values), p_values > alpha, is_high]
    return np.select(cases, ["not tested", "not significant", high], low).astype(object)
