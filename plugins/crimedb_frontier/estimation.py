"""Fit a frontier, and its rival with no one-sided term."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from crimedb import Numbers
from crimedb_frontier.likelihood import (
    AREA,
    DECAY,
    LOCATION,
    LOG_NOISE,
    LOG_SCALE,
    Likelihood,
)
from crimedb_frontier.search import Search, Summit

NO_TERM = -40.0
# The mean, variance and third central moment of u at unit scale.
MOMENTS = {"truncated": (0.7979, 0.3634, 0.2180), "exponential": (1.0, 1.0, 2.0)}


@dataclass(frozen=True)
class Estimate:
    """`best` is the maximum of `search`, which has `collapsed` if it is best with no u at all.

    `residuals` are the areas', standardised, from a model with no one-sided term.
    """

    search: Search
    best: Summit
    collapsed: bool
    rival: Summit
    residuals: Numbers
    start: Numbers

    @property
    def lr_statistic(self) -> float:
        return max(0.0, 2 * (self.best.loglik - self.rival.loglik))

    def at_rate(self, rate: float, near: Summit | None = None, tolerance: float = 1e-11) -> Summit:
        """The maximum at a mean reporting rate, from a neighbouring one or else from two starts."""
        starts = [self.start] if self.collapsed else [self.best.theta, self.start]
        search = self.search.holding(rate)
        summits = [search.climb(start, tolerance) for start in ([near.theta] if near else starts)]
        return max(summits, key=lambda summit: summit.loglik)


def estimate(likelihood: Likelihood, area_effects: bool) -> Estimate:
    """The columns of x must be orthogonal with mean square 1, and span the constant."""
    k, is_panel = likelihood.k, likelihood.areas.is_panel
    area_effects &= is_panel
    free = np.ones(k + LOCATION + likelihood.determinants.shape[1], dtype=bool)
    free[k + AREA], free[k + DECAY] = area_effects, likelihood.age is not None
    search = Search(likelihood, free)

    plain = _without_term(likelihood, is_panel)
    start = _start(likelihood, plain, area_effects)
    if len(free) > k + LOCATION:
        half_normal = Search(likelihood, free & (np.arange(len(free)) < k + LOCATION))
        nested = half_normal.climb(start, tolerance=1e-2)
        start = nested.theta if nested.loglik > plain.loglik else start
    best = search.climb(start)
    floor = plain if area_effects == is_panel else _without_term(likelihood, False)
    collapsed = best.loglik < floor.loglik + 1e-8
    rival = _rival(likelihood, plain, best)
    residuals = _area_residuals(plain if is_panel else rival)
    return Estimate(search, floor if collapsed else best, collapsed, rival, residuals, start)


def _without_term(likelihood: Likelihood, area_effects: bool) -> Summit:
    """Random effects, or least squares."""
    k, areas = likelihood.k, likelihood.areas
    theta = np.zeros(k + LOCATION + likelihood.determinants.shape[1])
    theta[:k], theta[k + LOG_SCALE] = likelihood.y @ likelihood.x / len(likelihood.y), NO_TERM
    free = np.arange(len(theta)) <= k + LOG_NOISE
    if area_effects:
        residuals = likelihood.y - likelihood.x @ theta[:k]
        noise = max((areas.within(residuals) ** 2).sum() / (len(residuals) - len(areas)), 1e-6)
        theta[k + LOG_NOISE] = math.log(noise) / 2
        theta[k + AREA] = math.log1p(areas.longest * max(1 - noise, 0) / noise)
        free[k + AREA] = True
    return Search(dataclasses.replace(likelihood, shape="symmetric", age=None), free).climb(theta)


def _area_residuals(summit: Summit) -> Numbers:
    """Each area's mean residual over its standard deviation, in a model with no one-sided term."""
    likelihood, point = summit.search.likelihood, summit.trial.point
    sizes = likelihood.areas.sizes
    means = likelihood.areas.means(likelihood.y - likelihood.x @ summit.theta[: likelihood.k])
    scaled: Numbers = means / np.sqrt(point.area_variance + point.noise / sizes)
    return scaled


def _start(likelihood: Likelihood, plain: Summit, area_effects: bool) -> Numbers:
    """Give u the part of the variance between areas that their skew suggests."""
    k, theta, noise = likelihood.k, plain.theta.copy(), plain.trial.point.noise
    mean, variance, third = MOMENTS[likelihood.shape]
    is_panel = likelihood.areas.is_panel
    between = max(plain.trial.point.area_variance, 0.05 * noise) if is_panel else noise
    skew = max(-float((_area_residuals(plain) ** 3).mean()), 0)
    share = min(max((skew / third) ** (2 / 3) * variance, 0.2), 0.9)
    if not is_panel:
        theta[k + LOG_NOISE] += math.log1p(-share) / 2
    elif area_effects:
        theta[k + AREA] = math.log1p(likelihood.areas.longest * (1 - share) * between / noise)
    else:
        theta[k + AREA], share = 0, 1
    scale = math.sqrt(share * between / variance)
    theta[k + LOG_SCALE] = math.log(scale)
    theta[:k] += mean * scale * likelihood.x.mean(axis=0)
    return theta


def _rival(likelihood: Likelihood, plain: Summit, frontier: Summit) -> Summit:
    """The best model in which areas differ symmetrically.

    It keeps the decay and the determinants, or a mere trend or covariate would pass for u.
    """
    k = likelihood.k
    if len(likelihood.determinants) > 1:
        basis = linalg.orth(np.hstack([likelihood.x, likelihood.determinants]), rcond=1e-9)
        wider = dataclasses.replace(likelihood, x=basis * math.sqrt(len(basis)))
        return _without_term(wider, False)
    if likelihood.age is None:
        return plain
    symmetric = dataclasses.replace(likelihood, shape="symmetric", determinants=np.ones((1, 1)))
    point = frontier.trial.point
    u = point.u
    spread = math.sqrt(u.var() + max(point.u_variance.mean(), 1e-12))
    start = np.r_[frontier.theta[: k + LOCATION], u.mean() / spread]
    start[k + LOG_SCALE] = math.log(spread)
    decaying = Search(symmetric, np.ones(len(start), dtype=bool)).climb(start, tolerance=1e-3)
    return max(plain, decaying, key=lambda summit: summit.loglik)
