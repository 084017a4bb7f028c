"""Each row's reporting rate under a stored model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from crimedb import Numbers
from crimedb_frontier import one_sided, within
from crimedb_frontier.likelihood import Likelihood, Point
from crimedb_frontier.sample import Sample

MODEL_VERSION = 2
TAIL = 0.025


def under_frontier(sample: Sample, state: Mapping[str, Any]) -> tuple[Numbers, Numbers, Numbers]:
    """E[exp(-u) | the area's residuals], and the low and high ends of its 95% interval.

    The interval is that of u given the residuals (Horrace and Schmidt 1996), widened by how far the
    rate moves between the ends of the level's own interval.
    """
    x = sample.x
    if sample.endogenous:
        z = np.hstack([x[:, sample.exogenous], sample.instruments])
        x = np.hstack([x, x[:, sample.endogenous] - z @ np.array(state["first_stage"])])
    centre, scale = _given_residuals(sample, x, state, state["parameters"])
    rate = one_sided.reporting_rate(centre, scale)[0]
    at_ends = [
        one_sided.reporting_rate(*_given_residuals(sample, x, state, end))[0]
        for end in state["interval_ends"]
    ]
    low, high = (np.exp(-scale * one_sided.quantile(centre, p)) for p in (1 - TAIL, TAIL))
    low = rate - np.hypot(rate - low, rate - np.min([rate, *at_ends], axis=0))
    high = rate + np.hypot(high - rate, np.max([rate, *at_ends], axis=0) - rate)
    # Only an anchored model has this, and none of version 1.
    base, slope = state.get("toward_anchor") or (0, 1)
    rate, low, high = base + slope * np.clip([rate, low, high], 0, 1)
    return rate, low, high


def toward_anchor(mean_rate: float, anchor: float) -> tuple[float, float]:
    """The line that takes the rows' mean rate to the anchor's.

    The anchor sets the distribution of u, but the residuals can overrule that. Crime that all areas
    miss alike leaves no trace in them, so a lower anchor scales every rate. A higher one scales
    every unreported share, which keeps the rates under 1.
    """
    if anchor <= mean_rate:
        return 0, anchor / mean_rate
    slope = (1 - anchor) / (1 - mean_rate)
    return 1 - slope, slope


def _given_residuals(
    sample: Sample, x: Numbers, state: Mapping[str, Any], parameters: Mapping[str, Any]
) -> tuple[Numbers, Numbers]:
    areas, weights = sample.areas, np.array(parameters["mu_weights"])
    sigma_u, sigma_v = parameters["sigma_u"], parameters["sigma_v"]
    likelihood = Likelihood(
        y=state["sign"] * (sample.y - x @ parameters["coefficients"]),
        x=x[:, :0],
        areas=areas,
        age=sample.age,
        determinants=np.ones((1, len(weights)))
        if sample.determinants is None
        else sample.determinants,
        shape=state["shape"],
    )
    area = math.log1p(areas.longest * (parameters["sigma_area"] / sigma_v) ** 2)
    theta = np.r_[math.log(sigma_v), area, math.log(sigma_u), parameters["eta"], weights / sigma_u]
    point = Point(likelihood, theta)
    return areas.spread(point.u_centre), areas.spread(point.u_scale) * point.g


def under_fixed_effects(sample: Sample, state: Mapping[str, Any]) -> Numbers:
    """exp(-distance) from the frontier of the best area in the fit."""
    parameters = state["parameters"]
    g = np.ones(len(sample.y)) if sample.age is None else np.exp(parameters["eta"] * sample.age)
    residuals = state["sign"] * (sample.y - sample.x @ parameters["coefficients"])
    return np.exp(g * sample.areas.spread(within.effects(sample.areas, g, residuals).clip(max=0)))
