"""A frontier fitted to a sample, and its figures in the user's units."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import crimedb
from crimedb import Integers, Numbers
from crimedb_frontier import errors, estimation, profile, verdict
from crimedb_frontier.likelihood import DECAY, LOCATION, LOG_SCALE, Likelihood
from crimedb_frontier.sample import Sample, orthogonalized
from crimedb_frontier.search import Summit

MIN_AREAS = 3


def check_fittable(sample: Sample) -> None:
    if len(sample.areas) < MIN_AREAS:
        raise crimedb.CannotAnalyzeError(
            f"a frontier needs at least {MIN_AREAS} areas with complete rows and source has "
            f"{len(sample.areas)}; add areas"
        )


def refuse_exact_fit(sample: Sample, residuals: Numbers) -> None:
    if math.sqrt(np.mean(residuals**2)) <= 1e-10 * np.abs(sample.y).max():
        raise crimedb.CannotAnalyzeError(
            f"{sample.design.response_name} is constant or fitted exactly, so there is no noise to "
            "divide; check the formula"
        )


@dataclass(frozen=True)
class Frontier:
    """The search works on scaled values; the `*_back` fields and `age_span` undo that."""

    sample: Sample
    sign: int
    estimate: estimation.Estimate
    clusters: Integers | None
    first: errors.FirstStage | None
    first_coefficients: Numbers | None
    x_back: Numbers
    determinants_back: Numbers
    age_span: float

    @classmethod
    def fit(
        cls, sample: Sample, distribution: str, frontier: str, area_effects: bool, cluster: Any
    ) -> "Frontier":
        check_fittable(sample)
        _check_distribution(sample, distribution)
        clusters, sign = sample.clusters(cluster), 1 if frontier == "upper" else -1
        x, x_back = orthogonalized(sample.x, sample.names)
        first = first_coefficients = None
        if sample.endogenous:
            z, first_back = orthogonalized(
                np.hstack([sample.x[:, sample.exogenous], sample.instruments]),
                [*(sample.names[n] for n in sample.exogenous), *sample.instrument_names],
            )
            first = errors.FirstStage.fit(
                sample.x[:, sample.endogenous],
                z,
                len(sample.instrument_names),
                sample.areas,
                clusters,
            )
            first_coefficients = first_back @ first.coefficients
            x, x_back = orthogonalized(np.hstack([sample.x, first.residuals]), terms(sample))
        determinants = np.ones((1, int(distribution == "truncated_normal")))
        determinants_back = np.eye(determinants.shape[1])
        if sample.determinants is not None:
            determinants, determinants_back = orthogonalized(
                sample.determinants, sample.determinant_names
            )
        # The columns are orthogonal, so these are the least-squares residuals.
        residuals = sample.y - x @ (sample.y @ x / len(x))
        refuse_exact_fit(sample, residuals)
        unit = math.sqrt(np.mean(residuals**2))
        age_span = 1.0 if sample.age is None else float(sample.age.max())
        likelihood = Likelihood(
            y=sign * sample.y / unit,
            x=x,
            areas=sample.areas,
            age=None if sample.age is None else sample.age / age_span,
            determinants=determinants,
            shape="exponential" if distribution == "exponential" else "truncated",
            unit=unit,
        )
        estimate = estimation.estimate(likelihood, area_effects)
        return cls(
            sample,
            sign,
            estimate,
            clusters,
            first,
            first_coefficients,
            x_back,
            determinants_back,
            age_span,
        )

    @property
    def likelihood(self) -> Likelihood:
        return self.estimate.search.likelihood

    def loglik(self, summit: Summit) -> float:
        return summit.loglik - len(self.sample.y) * math.log(self.likelihood.unit)

    def sigmas(self, summit: Summit) -> Numbers:
        """Those of u, v and the area effect."""
        point = summit.trial.point
        scale = point.scale if point.likelihood is self.likelihood else 0.0
        return self.likelihood.unit * np.sqrt([scale**2, point.noise, point.area_variance])

    def parameters(self, summit: Summit) -> dict[str, Any]:
        """What a stored model needs of a maximum. mu is the determinants times `mu_weights`."""
        k, unit, theta = self.likelihood.k, self.likelihood.unit, summit.theta
        sigma_u, sigma_v, sigma_area = self.sigmas(summit)
        return {
            "coefficients": self.sign * unit * self.x_back @ theta[:k],
            "sigma_u": sigma_u,
            "sigma_v": sigma_v,
            "sigma_area": sigma_area,
            "eta": theta[k + DECAY] / self.age_span,
            "mu_weights": sigma_u * self.determinants_back @ theta[k + LOCATION :],
        }

    def standard_errors(self, summit: Summit) -> dict[str, Any]:
        """Those of `parameters`, by the delta method."""
        k, unit = self.likelihood.k, self.likelihood.unit
        covariance, found = self._covariances(summit)[1], self.parameters(summit)
        slopes = np.eye(len(covariance))
        by_weight = found["sigma_u"] * self.determinants_back @ slopes[k + LOCATION :]
        by_weight[:, k + LOG_SCALE] = found["mu_weights"]

        def spread(slopes: Numbers) -> Numbers:
            variances = ((slopes @ covariance) * slopes).sum(axis=-1)
            return np.sqrt(np.where(variances > 0, variances, np.nan))

        return {
            "coefficients": spread(unit * self.x_back @ slopes[:k]),
            "eta": float(spread(slopes[k + DECAY] / self.age_span)),
            "mu_weights": spread(by_weight),
        }

    def inflation(self) -> float:
        """How far clusters or a first stage raise the variance of the level.

        Likelihood ratios are divided by it, as Rao and Scott (1984) do for surveys.
        """
        if self.estimate.collapsed or (self.clusters is None and self.first is None):
            return 1.0
        plain, robust = self._covariances(self.estimate.best)
        slopes = self.likelihood.reporting_rate(self.estimate.best.theta)[1]
        with np.errstate(all="ignore"):
            return float(np.fmax((slopes @ robust @ slopes) / (slopes @ plain @ slopes), 1))

    def interval(self, inflation: float) -> list[tuple[float, Summit]]:
        """The highest and the lowest reporting rate in the profile interval, with their maxima."""
        plain = self._covariances(self.estimate.best)[0]
        return [profile.interval_end(self.estimate, plain, side, inflation) for side in (1, -1)]

    def reasons(self, p_value: float) -> list[verdict.Reason]:
        reasons = verdict.against_outcome(self.sample)
        reasons += verdict.against_fit(self.estimate, p_value, self.clusters)
        return reasons or verdict.against_chance(
            self.sample, self.estimate, self.sign, self.clusters
        )

    def _covariances(self, summit: Summit) -> tuple[Numbers, Numbers]:
        return errors.covariances(summit, self.clusters, self.first, self.x_back)


def terms(sample: Sample) -> list[str]:
    return [*sample.names, *(f"residual({name})" for name in sample.state["endogenous"])]


def _check_distribution(sample: Sample, distribution: str) -> None:
    if sample.areas.is_panel and (distribution == "exponential" or sample.determinants is not None):
        option = "determinants" if sample.determinants is not None else "distribution 'exponential'"
        raise crimedb.InputError(
            f"{option} is for cross-sections; to pool the panel, give its id as cluster instead"
        )
    if distribution == "exponential" and sample.determinants is not None:
        raise crimedb.InputError("determinants move mu, which 'exponential' lacks; drop one")
