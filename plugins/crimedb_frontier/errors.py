"""Covariances: from the Hessian, by cluster, and allowing for a first stage."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from crimedb import Integers, Numbers
from crimedb_frontier.areas import Areas
from crimedb_frontier.likelihood import Point
from crimedb_frontier.search import Summit


def outer_sum(by_area: Numbers, clusters: Integers | None) -> Numbers:
    """The variance of a sum of the areas' parts, when only clusters are independent."""
    if clusters is not None:
        totals = np.zeros((clusters.max() + 1, by_area.shape[1]))
        np.add.at(totals, clusters, by_area)
        by_area = totals
    return by_area.T @ by_area * (len(by_area) / (len(by_area) - 1))


@dataclass(frozen=True)
class FirstStage:
    """Least squares of the endogenous columns on orthogonal columns `z`, instruments last.

    Attributes:
        influence: For each endogenous column, each area's part of the error in its coefficients.
        f_statistics: The Wald statistic of the instruments over their number, by cluster or area.
    """

    z: Numbers
    coefficients: Numbers
    residuals: Numbers
    influence: list[Numbers]
    f_statistics: list[float]

    @classmethod
    def fit(
        cls, columns: Numbers, z: Numbers, instruments: int, areas: Areas, clusters: Integers | None
    ) -> "FirstStage":
        coefficients = z.T @ columns / len(z)
        residuals = columns - z @ coefficients
        influence = [areas.sums(z * residual[:, None]) / len(z) for residual in residuals.T]
        small_sample = (len(z) - 1) / (len(z) - z.shape[1])
        f_statistics = []
        for own, parts in zip(coefficients[-instruments:].T, influence, strict=True):
            variance = outer_sum(parts[:, -instruments:], clusters) * small_sample
            f_statistics.append(float(own @ np.linalg.pinv(variance) @ own) / instruments)
        return cls(z, coefficients, residuals, influence, f_statistics)


def covariances(
    summit: Summit, clusters: Integers | None, first: FirstStage | None, whitening: Numbers
) -> tuple[Numbers, Numbers]:
    """The inverse of the information, and the covariance to report, over all the parameters.

    The likelihood's x is the columns times `whitening`, and the first stage's residuals are last.
    """
    size = len(summit.theta)
    if np.linalg.eigvalsh(summit.hessian).max() >= 0:
        return (unknown := np.full((size, size), np.nan)), unknown
    spread = summit.trial.directions[:, summit.moving]
    plain = spread @ np.linalg.inv(-summit.hessian) @ spread.T
    if clusters is None and first is None:
        return plain, plain
    scores = summit.trial.point.scores()
    if first is not None:
        scores += _first_stage_scores(summit, first, whitening)
    return plain, plain @ outer_sum(scores, clusters) @ plain


def _first_stage_scores(summit: Summit, first: FirstStage, whitening: Numbers) -> Numbers:
    """How each area moves the gradient by way of the first stage (Murphy and Topel 1985)."""
    likelihood, theta = summit.search.likelihood, summit.theta
    k, extra = likelihood.k, first.z.shape[1]
    # An error in the first stage acts like giving z coefficients in the frontier.
    wider = dataclasses.replace(likelihood, x=np.hstack([first.z, likelihood.x]))
    point = Point(wider, np.r_[np.zeros(extra), theta])
    by_z = point.hessian()[:extra, extra:]
    scores = np.zeros((len(likelihood.areas), len(theta)))
    for influence, control in zip(first.influence, whitening[-len(first.influence) :], strict=True):
        change = -(control @ theta[:k]) * by_z
        change[:, :k] -= np.outer(point.gradient[:extra], control)
        scores += influence @ change
    return scores
