"""The closed form against integration, and its derivatives against differences."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from crimedb_frontier import one_sided
from crimedb_frontier.areas import Areas
from crimedb_frontier.likelihood import Likelihood, Point
from crimedb_frontier.search import Search

AREA = np.array([0, 0, 0, 1, 2, 2, 3, 3, 3, 3])
GRID = np.linspace(0, 40, 8001)


@st.composite
def problems(draw):
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    shape = draw(st.sampled_from(["truncated", "exponential"]))
    shifters = draw(st.sampled_from([(1, 0), (1, 1), (4, 2)])) if shape == "truncated" else (1, 0)
    likelihood = Likelihood(
        y=random.normal(size=10),
        x=random.normal(size=(10, 2)),
        areas=Areas.of(AREA),
        age=random.integers(0, 4, 10) / 3 if draw(st.booleans()) else None,
        determinants=random.normal(size=shifters),
        shape=shape,
    )
    theta = random.normal(0, 0.4, 6 + shifters[1])
    theta[3], theta[5] = abs(theta[3]), theta[5] * (likelihood.age is not None)
    return likelihood, theta


def differences(function, theta):
    steps = 1e-5 * np.eye(len(theta))
    return np.array([(function(theta + step) - function(theta - step)) / 2e-5 for step in steps])


@given(problems())
def test_the_closed_form_is_the_integral(problem):
    likelihood, theta = problem
    point, scale = Point(likelihood, theta), np.exp(theta[4])
    residuals = likelihood.y - likelihood.x @ theta[:2]
    g = np.ones(10) if likelihood.age is None else np.exp(theta[5] * likelihood.age)
    loglik, rates, before = 0, [], []
    for area, m in enumerate(np.broadcast_to(likelihood.determinants @ theta[6:], 4)):
        rows = area == AREA
        prior = stats.truncnorm.pdf(GRID, -m, np.inf, loc=m)
        prior = np.exp(-GRID) if likelihood.shape == "exponential" else prior
        covariance = np.exp(2 * theta[2]) * np.eye(rows.sum()) + point.area_variance
        shifts = np.outer(scale * GRID, g[rows])
        joint = prior * stats.multivariate_normal.pdf(residuals[rows] + shifts, cov=covariance)
        mass = integrate.simpson(joint, x=GRID)
        loglik += np.log(mass)
        rates += list(integrate.simpson(joint * np.exp(-shifts.T), x=GRID) / mass)
        before += list(integrate.simpson(prior * np.exp(-shifts.T), x=GRID))
    assert point.loglik == pytest.approx(loglik, abs=1e-5)
    found = one_sided.reporting_rate(point.u_centre[AREA], point.u_scale[AREA] * point.g)[0]
    assert found == pytest.approx(rates, abs=1e-5)
    if likelihood.age is None and len(likelihood.determinants) == 1:
        assert likelihood.reporting_rate(theta)[0] == pytest.approx(np.mean(before), abs=1e-6)


@given(problems(), st.booleans())
def test_derivatives(problem, symmetric):
    likelihood, theta = problem
    if symmetric:
        likelihood = dataclasses.replace(likelihood, shape="symmetric")
    point = Point(likelihood, theta)
    gradient = differences(lambda theta: Point(likelihood, theta).loglik, theta)
    np.testing.assert_allclose(point.gradient, gradient, atol=1e-6)
    np.testing.assert_allclose(point.scores().sum(axis=0), gradient, atol=1e-6)
    hessian = differences(lambda theta: Point(likelihood, theta).gradient, theta)
    np.testing.assert_allclose(point.hessian(), hessian, atol=1e-6)


@given(problems(), st.floats(0.2, 0.95))
def test_derivatives_with_the_rate_held(problem, rate):
    likelihood, theta = problem
    search = Search(likelihood, np.ones(len(theta), dtype=bool)).holding(rate)
    trial, free = search.trial(theta), search.free
    assert likelihood.reporting_rate(trial.theta)[0] == pytest.approx(rate, abs=1e-8)
    gradient = differences(lambda theta: search.trial(theta).loglik, theta)
    np.testing.assert_allclose(trial.gradient[free], gradient[free], atol=1e-3)
    hessian = differences(lambda theta: search.trial(theta).gradient, theta)
    np.testing.assert_allclose(trial.hessian(free), hessian[free][:, free], atol=1e-3)


@given(st.floats(-60, 60), st.floats(0.01, 0.99))
def test_the_tails_hold(m, probability):
    z = stats.truncnorm(-m, np.inf, loc=m)
    assert one_sided.log_mass_and_mean(np.array(m))[1] == pytest.approx(z.mean(), rel=1e-6)
    assert one_sided.quantile(np.array(m), probability) == pytest.approx(z.ppf(probability), 1e-6)
