"""NB1, generalised Poisson and the zero-inflated models, on statsmodels' likelihoods.

Its own `fit` can step outside the parameters' bounds and still report convergence.
"""

from typing import Any

import numpy as np
from scipy import optimize
from statsmodels.discrete import count_model, discrete_model
from statsmodels.tools.numdiff import approx_fprime

import crimedb
from crimedb import Numbers
from crimedb_counts import estimates
from crimedb_counts.estimates import CONVERGED, Counts, Estimate

# Closer to a boundary than this gain, statsmodels' gamma terms are mostly rounding.
NO_GAIN = 1e-4
POLISHING_STEPS = 6


def estimate(family: str, counts: Counts, plain: Estimate) -> Estimate:
    """The family's maximum or, if that lies on a boundary, the simpler model there."""
    excess = max(float(np.mean((counts.y - plain.mean) ** 2 / plain.mean)) - 1, 0.05)
    if family == "generalized_poisson":
        return _maximize(family, counts, plain, {"alpha": 0.0})
    if family == "nb1":
        simpler, start = plain, {"alpha": excess}
    elif family == "zero_inflated_poisson":
        simpler, start = plain, {"zero_logit": -2.0}
    else:
        without_zeros = estimates.negative_binomial(counts, plain)
        without_alpha = estimate("zero_inflated_poisson", counts, plain)
        simpler = max(without_zeros, without_alpha, key=lambda each: each.loglik)
        start = {"zero_logit": -2.0, "alpha": without_zeros.extras.get("alpha", 0.1) / 2}
    if "zero_logit" in start and counts.y.all():
        return simpler
    found = _maximize(family, counts, simpler, start)
    return found if found.loglik > simpler.loglik + NO_GAIN else simpler


def _likelihood(family: str, counts: Counts) -> Any:
    data = {"endog": counts.y, "exog": counts.matrix, "offset": counts.offset}
    if family == "nb1":
        return discrete_model.NegativeBinomialP(**data, p=1)
    if family == "generalized_poisson":
        return discrete_model.GeneralizedPoisson(**data, p=1)
    if family == "zero_inflated_poisson":
        return count_model.ZeroInflatedPoisson(**data)
    return count_model.ZeroInflatedNegativeBinomialP(**data, p=2)


def _maximize(family: str, counts: Counts, near: Estimate, start: dict[str, float]) -> Estimate:
    model, size, width = _likelihood(family, counts), len(counts.y), len(near.coefficients)
    # statsmodels puts the inflation first; we put it after the coefficients.
    ours = np.arange(width + len(start))
    theirs = np.r_[width, :width, width + 1 : len(ours)] if "zero_logit" in start else ours
    is_logged = np.array([False] * width + [name == "alpha" for name in start])
    is_logged &= family != "generalized_poisson"

    def loglik(point: Numbers) -> float:
        crimedb.checkpoint()
        return float(np.nan_to_num(model.loglike(point[theirs]), nan=-np.inf, neginf=-np.inf))

    def scores(point: Numbers) -> Numbers:
        return np.asarray(model.score_obs(point[theirs])[:, np.argsort(theirs)])

    def free_loss(free: Numbers) -> tuple[float, Numbers]:
        point = np.where(is_logged, np.exp(free), free)
        slope = scores(point).mean(axis=0) * np.where(is_logged, point, 1)
        value = -loglik(point) / size
        return (value, -slope) if np.isfinite(value + slope.sum()) else (1e10, np.zeros(len(free)))

    with np.errstate(all="ignore"):
        point = np.append(near.coefficients, list(start.values()))
        free = optimize.minimize(
            free_loss,
            np.where(is_logged, np.log(point), point),
            jac=True,
            method="L-BFGS-B",
            bounds=[(None, None)] * width + [(-14, 14)] * len(start),
            options={"ftol": 1e-14, "gtol": 1e-8},
        ).x
        point = np.where(is_logged, np.exp(free), free)
        for _ in range(POLISHING_STEPS):
            steps = 1e-5 * np.where(is_logged, point, 1)
            slopes = approx_fprime(point, lambda at: scores(at).sum(axis=0), steps, centered=True)
            information, rows = -(slopes + slopes.T) / 2, scores(point)
            is_concave = np.isfinite(information).all() and np.linalg.eigvalsh(information)[0] > 0
            if not is_concave:
                break
            step = np.linalg.solve(information, rows.sum(axis=0))
            decrement = step @ information @ step
            if decrement < CONVERGED**1.5 or not loglik(point + step) >= loglik(point) - 1e-9:
                break
            point = point + step
        matrix = counts.matrix
        lengths = np.einsum("ij,ij->i", matrix, matrix)
        return Estimate(
            coefficients=point[:width],
            loglik=loglik(point),
            information=information,
            converged=bool(is_concave and decrement < CONVERGED),
            mean=np.exp(matrix @ point[:width] + counts.offset),
            linear_scores=np.nan_to_num(np.einsum("ij,ij->i", rows[:, :width], matrix) / lengths),
            extras=dict(zip(start, point[width:].tolist(), strict=True)),
            extra_scores=tuple(rows[:, width:].T),
        )
