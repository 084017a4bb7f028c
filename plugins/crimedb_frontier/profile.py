"""The likelihood as a function of the mean reporting rate."""

import math

import numpy as np
from scipy import special

from crimedb import Numbers
from crimedb_frontier.estimation import Estimate
from crimedb_frontier.search import Summit

CHI_SQUARE_95 = 3.841458820694124
# The search is over the logit of the rate. Past this the rate counts as 0 or 1.
LAST_LOGIT = 7.0
TOLERANCE = 1e-5


def default_shares(estimate: Estimate) -> Numbers:
    """Steps of 2%, and the best share."""
    best = 1 - estimate.search.likelihood.reporting_rate(estimate.best.theta)[0]
    return np.append(np.arange(1, 50) / 50, [best] if 0.001 < best < 0.999 else [])


def along(estimate: Estimate, rates: Numbers) -> list[Summit]:
    """The maximum at each rate, each found from its neighbour on the side of the best fit."""
    best = estimate.search.likelihood.reporting_rate(estimate.best.theta)[0]
    found: dict[float, Summit] = {}
    for side in (sorted(rates[rates >= best]), sorted(rates[rates < best], reverse=True)):
        near = None
        for rate in side:
            found[rate] = near = estimate.at_rate(rate, near, TOLERANCE)
    return [found[rate] for rate in rates]


def interval_end(
    estimate: Estimate, covariance: Numbers, side: int, inflation: float
) -> tuple[float, Summit]:
    """The rate above (`side` 1) or below (-1) the best at which the 95% test begins to reject it.

    Newton's method on the root of the deviance, kept inside a bracket.
    """
    best, likelihood = estimate.best, estimate.search.likelihood
    goal = math.sqrt(CHI_SQUARE_95 * inflation)
    best_rate, slopes = likelihood.reporting_rate(best.theta)
    drift = covariance @ slopes / (slopes @ covariance @ slopes)
    error = math.sqrt(slopes @ covariance @ slopes) / (best_rate * (1 - best_rate))
    inside, outside = side * float(special.logit(best_rate)), math.inf
    position, near, near_rate = inside + min(goal * error, 0.5), best, best_rate
    for _ in range(40):
        rate = float(special.expit(side * position))
        search, move = estimate.search.holding(rate), drift * (rate - near_rate)
        start = near.theta + move / max(1, np.abs(move).max())
        near, near_rate = search.climb(start, TOLERANCE), rate
        root = math.sqrt(max(2 * (best.loglik - near.loglik), 1e-12))
        if root < goal and position >= LAST_LOGIT:
            return float(side > 0), near
        inside, outside = (position, outside) if root < goal else (inside, position)
        slope = -side * near.trial.slope_by_rate * rate * (1 - rate) / root
        position += min((goal - root) / slope, 1) if slope > 0 else 1
        if abs(goal - root) < 3e-3 and slope > 0:
            break
        if not inside < position < outside:
            position = (inside + outside) / 2
    return float(special.expit(side * position)), near
