"""What noise and small counts do to the areas' residuals although all crime is recorded."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

import crimedb
from crimedb import Integers, Numbers
from crimedb_frontier.areas import Areas
from crimedb_frontier.sample import Sample

NUMERIC = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
EXACT = 1e-6
SETTLING, ROUNDS = 10, 30


@dataclass(frozen=True)
class Counts:
    """The outcome is the logarithm of `values` + `added`, over an exposure."""

    values: Numbers
    added: Numbers

    @classmethod
    def find(cls, sample: Sample) -> "Counts | None":
        """Try each column on the left as the population, and the others' sum as the count, in
        log(k * (count + a) / population + b). The values decide, not the spelling."""
        table = sample.source.columns
        columns = [
            np.asarray(column.cast(pa.float64(), safe=False))[sample.rows]
            for name, column in zip(table.column_names, table.columns, strict=True)
            if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sample.design.response_name)
            and any(is_kind(column.type) for is_kind in NUMERIC)
        ]
        rate = np.exp((sample.response - sample.response.max()).clip(min=-100))
        ones = np.ones(len(rate))
        for people in [*columns, ones]:
            count = sum((other for other in columns if other is not people), 0 * ones)
            if np.ptp(count) and ((count >= 0) & (count % 1 == 0) & (people > 0)).all():
                parts = np.column_stack([count / people, 1 / people, ones]) / rate[:, None]
                sizes = parts.max(axis=0)
                weights = np.linalg.lstsq(parts / sizes, ones)[0] / sizes
                if np.abs(parts @ weights - 1).max() < EXACT < weights[0] * sizes[0]:
                    return cls(count, np.maximum(rate * people / weights[0] - count, 0))
        return None

    @property
    def gain(self) -> float:
        """How much of a change in log crime shows in the outcome, by Chen's identity for Poisson
        counts. Leaving out the zeros hides about as much as adding 1."""
        fewer = np.maximum(self.values + np.maximum(self.added - 1, 0), 1)
        return float(np.mean(self.values * np.log1p(1 / fewer)))

    def draw(self, mean: Numbers, random: np.random.Generator) -> Integers:
        if self.added[self.values.argmin()] > EXACT:
            return random.poisson(mean)
        # Such an outcome has no zeros: one crime comes first, and the rest in the time left.
        first = -np.log1p(random.random(len(mean)) * np.expm1(-mean))
        return random.poisson(np.maximum(mean - first, 0)) + 1


@dataclass(frozen=True)
class _Moments:
    """Those of least squares on `x`, which is orthogonal with mean square 1.

    Attributes:
        variances: Of the area effect and of the noise.
        skew: The skewness of the areas' mean residuals.
        from_noise: The part of that which the noise brings, as areas with three rows show.
    """

    slopes: Numbers
    variances: Numbers
    skew: float
    from_noise: float

    @classmethod
    def of(cls, y: Numbers, x: Numbers, areas: Areas) -> "_Moments":
        slopes, sizes = y @ x / len(y), areas.sizes
        residuals = y - x @ slopes
        means, within = areas.means(residuals), areas.within(residuals)
        noise = within @ within / max(len(y) - len(areas), 1)
        third = (within * within) @ within / max(((sizes - 1) * (sizes - 2) / sizes).sum(), 1)
        between = max(means.var() - noise * np.mean(1 / sizes), 1e-12)
        spread = np.sqrt(between + noise / sizes)
        scaled = means / spread - np.mean(means / spread)
        skew = np.mean(scaled**3) / max(scaled.var(), 1e-12) ** 1.5
        return cls(slopes, np.r_[between, noise], skew, np.mean(third / sizes**2 / spread**3))


def skew(sample: Sample, x: Numbers, counts: Counts | None) -> float:
    """The skewness of the areas' mean residuals if their lasting differences were normal.

    Poisson counts are drawn about normal area effects and noise, and each round moves the slopes
    and variances toward those that the real counts show.
    """
    areas, random = sample.areas, np.random.default_rng(0)
    from_noise = _Moments.of(sample.y, x, areas).from_noise
    if counts is None:
        return from_noise
    exposure = np.log(counts.values + counts.added) - sample.y
    real = _Moments.of(np.log1p(counts.values) - exposure, x, areas)
    slopes, variances, lasting = real.slopes, real.variances, []
    for _ in range(ROUNDS):
        crimedb.checkpoint()
        sigma_area, sigma_v = np.sqrt(variances)
        log_mean = exposure + x @ slopes + random.normal(0, sigma_v, len(x))
        log_mean += areas.spread(random.normal(0, sigma_area, len(areas)))
        drawn = counts.draw(np.exp(log_mean.clip(-30, 40)), random)
        outcome = _Moments.of(np.log(drawn + counts.added) - exposure, x, areas)
        lasting.append(outcome.skew - outcome.from_noise)
        found = _Moments.of(np.log1p(drawn) - exposure, x, areas)
        slopes = slopes + real.slopes - found.slopes
        variances = np.maximum(variances + real.variances - found.variances, 0)
    return from_noise + float(np.mean(lasting[SETTLING:]))
