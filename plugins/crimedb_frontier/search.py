"""Newton's method for the likelihood, within bounds and, if asked, at a given reporting rate.

The outcome must be scaled so that its least-squares residuals have unit variance.
"""

import dataclasses
import functools
import math
from dataclasses import dataclass

import numpy as np

import crimedb
from crimedb import Booleans, Numbers
from crimedb_frontier.likelihood import LOCATION, LOG_SCALE, Likelihood, Point

MAX_ITERATIONS = 150
DIFFERENCE = 1e-6
# A search that ends on one of these has found no maximum, except at no area effect.
LOWER = (-8.0, 0.0, -8.0, -12.0, -60.0)
UPPER = (8.0, 40.0, 12.0, 12.0, 250.0)


@dataclass(frozen=True)
class Trial:
    """When the rate is held, `rate_slopes` are its derivatives."""

    theta: Numbers
    point: Point
    rate_slopes: Numbers | None

    @property
    def loglik(self) -> float:
        return self.point.loglik

    @functools.cached_property
    def directions(self) -> Numbers:
        """In each column, how all the parameters move with one: the scale keeps a held rate."""
        directions, scale_at = np.eye(len(self.theta)), self.point.likelihood.k + LOG_SCALE
        if self.rate_slopes is not None:
            directions[scale_at] -= self.rate_slopes / self.rate_slopes[scale_at]
        return directions

    @functools.cached_property
    def gradient(self) -> Numbers:
        return self.point.gradient @ self.directions

    @property
    def slope_by_rate(self) -> float:
        """At a maximum with the rate held, the derivative of the profile."""
        scale_at = self.point.likelihood.k + LOG_SCALE
        return float(self.point.gradient[scale_at] / np.asarray(self.rate_slopes)[scale_at])

    def hessian(self, moving: Booleans) -> Numbers:
        likelihood, directions = self.point.likelihood, self.directions[:, moving]
        curvature = self.point.hessian() @ directions
        if self.rate_slopes is not None:
            # A held rate bends the path of the decay and of mu.
            for column in np.flatnonzero(np.flatnonzero(moving) > likelihood.k + LOG_SCALE):
                nearby = self.theta + DIFFERENCE * directions[:, column]
                bend = (likelihood.reporting_rate(nearby)[1] - self.rate_slopes) / DIFFERENCE
                curvature[:, column] -= self.slope_by_rate * bend
        return directions.T @ curvature


@dataclass(frozen=True)
class Summit:
    """Where a search ended. `hessian` is over the `moving` parameters: free, and on no bound."""

    search: "Search"
    trial: Trial
    moving: Booleans
    hessian: Numbers
    is_stationary: bool

    @property
    def theta(self) -> Numbers:
        return self.trial.theta

    @property
    def loglik(self) -> float:
        return self.trial.loglik


@dataclass(frozen=True)
class Search:
    """With `rate`, the scale of u is not free but whatever gives that mean reporting rate."""

    likelihood: Likelihood
    free: Booleans
    rate: float | None = None

    def holding(self, rate: float) -> "Search":
        free = self.free.copy()
        free[self.likelihood.k + LOG_SCALE] = False
        return dataclasses.replace(self, free=free, rate=rate)

    def trial(self, theta: Numbers) -> Trial:
        theta, slopes = (theta, None) if self.rate is None else self._rescaled(theta, self.rate)
        return Trial(theta, Point(self.likelihood, theta), slopes)

    def climb(self, start: Numbers, tolerance: float = 1e-11) -> Summit:
        """Climb until a step promises less than `tolerance`."""
        lower, upper = self._bounds
        trial = self.trial(np.where(self.free, np.clip(start, lower, upper), start))
        for _ in range(MAX_ITERATIONS):
            crimedb.checkpoint()
            on_lower, on_upper = trial.theta <= lower, trial.theta >= upper
            moving = self.free & ~np.where(trial.gradient < 0, on_lower, on_upper)
            hessian = trial.hessian(moving)
            step = _step(hessian, trial.gradient, moving, moving)
            if (blocked := moving & np.where(step < 0, on_lower, on_upper)).any():
                step = _step(hessian, trial.gradient, moving, moving & ~blocked)
            promise = step @ trial.gradient
            higher = None if promise < tolerance else self._advance(trial, step, hessian, moving)
            if higher is None:
                break
            trial = higher
        else:
            return Summit(self, trial, moving, hessian, is_stationary=False)
        # On a ridge that rises for ever the gains vanish too, but the steps stay long.
        is_short = bool(np.abs(step).max() < 1e-3)
        if is_short:
            trial = self.trial(self._moved(trial.theta, step))
        is_stationary = is_short and np.linalg.eigvalsh(hessian).max() < 0
        return Summit(self, trial, moving, hessian, bool(is_stationary))

    def _advance(
        self, trial: Trial, step: Numbers, hessian: Numbers, moving: Booleans
    ) -> Trial | None:
        """The first of ever shorter steps that gains, or None if rounding hides any gain."""
        k = self.likelihood.k
        reach = np.ones(len(step) - k)
        reach[LOCATION:] = np.maximum(1, np.abs(trial.theta[k + LOCATION :]) / 2)
        strides = np.abs(step[k:]) / reach
        step = step / max(1, strides.max())
        # The ridges here are curved. After a step along one, the other parameters return to it.
        across = moving & (np.arange(len(step)) != k + strides.argmax())
        for _ in range(12):
            best = self.trial(self._moved(trial.theta, step))
            for _ in range(3):
                if best.loglik - trial.loglik > 0.4 * (step @ trial.gradient):
                    break
                back = np.clip(_step(hessian, best.gradient, moving, across), -1, 1)
                corrected = self.trial(self._moved(best.theta, back))
                if not corrected.loglik > best.loglik:
                    break
                best = corrected
            if best.loglik > trial.loglik:
                return best
            step = step / 3
        return None

    @functools.cached_property
    def _bounds(self) -> tuple[Numbers, Numbers]:
        k = self.likelihood.k
        which = np.minimum(np.arange(len(self.free) - k), LOCATION)
        unbounded = np.full(k, np.inf)
        return np.r_[-unbounded, np.take(LOWER, which)], np.r_[unbounded, np.take(UPPER, which)]

    def _moved(self, theta: Numbers, step: Numbers) -> Numbers:
        return np.where(self.free, np.clip(theta + step, *self._bounds), theta)

    def _rescaled(self, theta: Numbers, target: float) -> tuple[Numbers, Numbers]:
        """Newton steps on log(-log(rate)), which is close to linear in the log of the scale."""
        theta, scale_at = theta.copy(), self.likelihood.k + LOG_SCALE
        for _ in range(MAX_ITERATIONS):
            rate, slopes = self.likelihood.reporting_rate(theta)
            log_rate = math.log(min(max(rate, 1e-300), 1 - 1e-16))
            slope = max(slopes[scale_at] / math.exp(log_rate) / log_rate, 1e-3)
            step = math.log(math.log(target) / log_rate) / slope
            theta[scale_at] += min(max(step, -2), 2)
            if abs(step) < 1e-9:
                break
        return theta, slopes


def _step(hessian: Numbers, gradient: Numbers, moving: Booleans, chosen: Booleans) -> Numbers:
    """Newton's step in the chosen parameters, turned uphill where the surface curves upward."""
    part = hessian[np.ix_(chosen[moving], chosen[moving])]
    values, vectors = np.linalg.eigh(part)
    curvature = np.maximum(np.abs(values), 1e-13 * np.abs(values).max())
    step = np.zeros(len(gradient))
    step[chosen] = vectors @ (gradient[chosen] @ vectors / curvature)
    return step
