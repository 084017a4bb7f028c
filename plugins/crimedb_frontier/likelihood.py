"""The likelihood of y = xβ + w + v - g·u, in closed form.

w is an area's symmetric effect, v noise, u the area's one-sided term and g = exp(η·age) its decay
(Battese and Coelli 1992). Given u, an area's residuals e are normal with covariance
Σ = var(v)·I + var(w)·11', so u can be integrated out from g'Σ⁻¹g and g'Σ⁻¹e alone.

The gradient is the mean, over u given the residuals, of the gradient that a known u would give. The
Hessian is the mean of that Hessian plus the variance of that gradient (Louis 1982).
"""

import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from crimedb import Numbers
from crimedb_frontier import one_sided
from crimedb_frontier.areas import Areas

# Parameters are the coefficients, then these, then the weights that give mu / sigma_u.
# AREA is log(1 + T·var(w)/var(v)) for the longest series T, which is smooth through var(w) = 0.
LOG_NOISE, AREA, LOG_SCALE, DECAY, LOCATION = range(5)
LOG_TWO_PI = math.log(2 * math.pi)

Shape = Literal["truncated", "exponential", "symmetric"]


@dataclass(frozen=True)
class Likelihood:
    """A model and its data.

    Attributes:
        age: How long before the last period each row lies, if u decays.
        determinants: What mu depends on: a row for each area or one for all. No columns: mu is 0.
        unit: The size of a unit of `y` in log points.
    """

    y: Numbers
    x: Numbers
    areas: Areas
    age: Numbers | None
    determinants: Numbers
    shape: Shape
    unit: float = 1.0

    @property
    def k(self) -> int:
        return int(self.x.shape[1])

    @functools.cached_property
    def gram(self) -> Numbers:
        return self.x.T @ self.x

    @functools.cached_property
    def x_sums(self) -> Numbers:
        """A row for each column of x."""
        return np.ascontiguousarray(self.areas.sums(self.x).T)

    @functools.cached_property
    def _ages(self) -> tuple[Numbers, Numbers]:
        """The distinct ages, and the share of the rows at each."""
        ages, counts = np.unique([0.0] if self.age is None else self.age, return_counts=True)
        return ages, counts / counts.sum()

    def reporting_rate(self, theta: Numbers) -> tuple[float, Numbers]:
        """The mean of E[exp(-g·u)] over the rows, before any residual is seen, and its gradient."""
        rest, (ages, shares) = theta[self.k :], self._ages
        scale = self.unit * np.exp(rest[LOG_SCALE] + rest[DECAY] * ages)
        m = (self.determinants @ rest[LOCATION:])[:, None]
        if self.shape == "exponential":
            rate, by_scale, by_m = one_sided.exponential_reporting_rate(scale[None])
        else:
            rate, by_scale, by_m = one_sided.reporting_rate(m, scale)
        gradient, by_age = np.zeros(len(theta)), by_scale.sum(axis=0) * shares
        gradient[self.k + LOG_SCALE], gradient[self.k + DECAY] = by_age.sum(), by_age @ ages
        gradient[self.k + LOCATION :] = by_m @ shares @ self.determinants
        return float(rate.sum(axis=0) @ shares) / len(m), gradient / len(m)


class Point:
    """The likelihood at some parameters.

    Given its residuals, an area's u is `u_scale` times a unit normal about `u_centre`, cut off at
    0. A name like `ge` stands for each area's g'Σ⁻¹e, and h is the derivative of g by η.
    """

    def __init__(self, likelihood: Likelihood, theta: Numbers) -> None:
        self.likelihood, areas = likelihood, likelihood.areas
        sizes, rest = areas.sizes, theta[likelihood.k :]
        self.noise, self.scale = math.exp(2 * rest[LOG_NOISE]), math.exp(rest[LOG_SCALE])
        self.area_variance = self.noise * math.expm1(rest[AREA]) / areas.longest
        self._between = between = self.noise + sizes * self.area_variance
        self._pooling = self.area_variance / between

        self._e = e = likelihood.y - likelihood.x @ theta[: likelihood.k]
        self._e_sum = areas.sums(e)
        self._weighted_e = self._weigh(e, self._e_sum)
        self.g: Numbers | float = 1.0
        if likelihood.age is None:
            self._g_sum, self._weighted_g = sizes * 1.0, areas.spread(1 / between)
            self._gg, self._ge = sizes / between, self._e_sum / between
        else:
            self.g = g = np.exp(rest[DECAY] * likelihood.age)
            self._g_sum = areas.sums(g)
            self._weighted_g = self._weigh(g, self._g_sum)
            self._gg, self._ge = areas.sums(g * self._weighted_g), areas.sums(g * self._weighted_e)

        m = likelihood.determinants @ rest[LOCATION:]
        precision = (likelihood.shape != "exponential") + self.scale**2 * self._gg
        if likelihood.shape == "exponential":
            m, prior = m - 1, (m - LOG_TWO_PI / 2, m, m)
        else:
            prior = self._moments(m)
        prior_log_mass, self._prior_mean, self._prior_variance = prior
        self._root = np.sqrt(precision)
        self.u_centre = (m - self.scale * self._ge) / self._root
        self.u_scale = self.scale / self._root
        log_mass, self._z, self._z_variance = self._moments(self.u_centre)
        self._z_square = 1 + self.u_centre * self._z
        self.u, self._u_square = self.u_scale * self._z, self.u_scale**2 * self._z_square
        by_area = log_mass - prior_log_mass - np.log(between * precision / self.noise) / 2
        by_row = e @ self._weighted_e / 2 + len(e) * (LOG_TWO_PI / 2 + rest[LOG_NOISE])
        self.loglik = float(by_area.sum() - by_row)

    @property
    def u_variance(self) -> Numbers:
        return np.asarray(self.u_scale**2 * self._z_variance)

    @functools.cached_property
    def gradient(self) -> Numbers:
        return np.concatenate(
            [self._row_scores @ self.likelihood.x, self._other_scores.sum(axis=1)]
        )

    def scores(self) -> Numbers:
        """Each area's part of the gradient."""
        by_x = self.likelihood.areas.sums(self.likelihood.x * self._row_scores[:, None])
        return np.hstack([by_x, self._other_scores.T])

    def hessian(self) -> Numbers:
        likelihood = self.likelihood
        if likelihood.age is None:
            xg = likelihood.x_sums / self._between
        else:
            xg = likelihood.areas.sums(likelihood.x * self._weighted_g[:, None]).T
        return self._mean_hessian(xg) + self._gradient_variance(xg)

    def _weigh(self, rows: Numbers, sums: Numbers) -> Numbers:
        """Σ⁻¹ times the rows."""
        return (rows - self.likelihood.areas.spread(self._pooling * sums)) / self.noise

    def _moments(self, m: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        if self.likelihood.shape == "symmetric":
            return m * m / 2, m, np.ones_like(m)
        log_mass, mean = one_sided.log_mass_and_mean(m)
        return log_mass, mean, 1 - mean * (mean - m)

    @functools.cached_property
    def _row_scores(self) -> Numbers:
        return self._weighted_e + self.likelihood.areas.spread(self.u) * self._weighted_g

    @functools.cached_property
    def _by_decay(self) -> tuple[Numbers, Numbers, Numbers]:
        """h, he and hg."""
        h, sums = np.asarray(self.likelihood.age) * self.g, self.likelihood.areas.sums
        return h, sums(h * self._weighted_e), sums(h * self._weighted_g)

    @functools.cached_property
    def _by_area_effect(self) -> tuple[Numbers, Numbers, Numbers]:
        """For an area's sum of e + g·u: its precision, its mean square times that, and the
        derivative of its log variance by AREA."""
        areas, e, g = self.likelihood.areas, self._e_sum, self._g_sum
        precision = 1 / (areas.sizes * self._between)
        misfit = precision * (e * (e + 2 * self.u * g) + self._u_square * g * g)
        growth = areas.sizes * (self.noise / areas.longest + self.area_variance) / self._between
        return precision, misfit, growth

    @functools.cached_property
    def _other_scores(self) -> Numbers:
        likelihood, areas = self.likelihood, self.likelihood.areas
        linear, square = self.u * self._ge, self._u_square * self._gg
        _, misfit, growth = self._by_area_effect
        scores = np.zeros((LOCATION + likelihood.determinants.shape[1], len(areas)))
        ee = areas.sums(self._e * self._weighted_e)
        scores[LOG_NOISE] = ee + 2 * linear + square - areas.sizes
        scores[AREA] = growth * (misfit - 1) / 2
        scores[LOG_SCALE] = -linear - square
        if likelihood.age is not None:
            _, he, hg = self._by_decay
            scores[DECAY] = -self.u * he - self._u_square * hg
        scores[LOCATION:] = likelihood.determinants.T * (self._z / self._root - self._prior_mean)
        return scores

    def _mean_hessian(self, xg: Numbers) -> Numbers:
        likelihood, areas, gradient = self.likelihood, self.likelihood.areas, self.gradient
        k, x_sums, u, u_square = likelihood.k, likelihood.x_sums, self.u, self._u_square
        noise, area, scale, decay = (k + each for each in (LOG_NOISE, AREA, LOG_SCALE, DECAY))
        precision, misfit, growth = self._by_area_effect
        pull = growth * precision * (u * self._e_sum + u_square * self._g_sum)

        upper = np.zeros((len(gradient), len(gradient)))
        upper[:k, :k] = ((x_sums * self._pooling) @ x_sums.T - likelihood.gram) / self.noise
        upper[:k, noise] = -2 * gradient[:k]
        upper[:k, area] = -x_sums @ (growth * precision * (self._e_sum + u * self._g_sum))
        upper[:k, scale] = xg @ u
        upper[noise, noise] = -2 * (gradient[noise] + len(self._e))
        upper[noise, area] = -growth @ misfit
        upper[noise, scale : decay + 1] = -2 * gradient[scale : decay + 1]
        upper[area, area] = growth @ ((1 - growth) * (misfit - 1) - growth * misfit) / 2
        upper[area, scale] = pull @ self._g_sum
        upper[scale, scale] = gradient[scale] - u_square @ self._gg
        if likelihood.age is not None:
            h, _, hg = self._by_decay
            h_sum, row_u, row_square = areas.sums(h), areas.spread(u), areas.spread(u_square)
            weighted_h = self._weigh(h, h_sum)
            upper[:k, decay] = (row_u * weighted_h) @ likelihood.x
            upper[area, decay] = pull @ h_sum
            upper[scale, decay] = gradient[decay] - u_square @ hg
            aged = likelihood.age * (row_u * self._weighted_e + row_square * self._weighted_g)
            upper[decay, decay] = -h @ (aged + row_square * weighted_h)
        shifters = likelihood.determinants
        weights = self._prior_variance * (len(areas) / len(shifters))
        upper[k + LOCATION :, k + LOCATION :] = -(shifters.T * weights) @ shifters
        return np.triu(upper) + np.triu(upper, 1).T

    def _gradient_variance(self, xg: Numbers) -> Numbers:
        """With u = `u_scale`·z known, the gradient is `linear`·z + `square`·z² + a constant."""
        likelihood, k, centre = self.likelihood, self.likelihood.k, self.u_centre
        precision, _, growth = self._by_area_effect
        shared = growth * precision * self._g_sum
        linear = np.zeros((len(self.gradient), len(centre)))
        linear[:k] = xg
        linear[k : k + DECAY] = 2 * self._ge, shared * self._e_sum, -self._ge
        square = np.zeros((LOCATION, len(centre)))
        square[:DECAY] = self._gg, shared * self._g_sum / 2, -self._gg
        if likelihood.age is not None:
            _, he, hg = self._by_decay
            linear[k + DECAY], square[DECAY] = -he, -hg
        linear[k + LOCATION :] = likelihood.determinants.T / self.scale
        linear *= self.u_scale
        square *= self.u_scale**2

        z_with_square = self._z + centre * self._z_variance
        square_variance = 2 * self._z_square + centre * z_with_square
        variance: Numbers = (linear * self._z_variance) @ linear.T
        mixed, others = linear @ (square * z_with_square).T, slice(k, k + LOCATION)
        variance[:, others] += mixed
        variance[others] += mixed.T
        variance[others, others] += (square * square_variance) @ square.T
        return variance
