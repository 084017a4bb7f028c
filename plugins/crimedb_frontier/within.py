"""Fixed effects: the within estimator with distances to the best area, and Hausman's test."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize

import crimedb
from crimedb import Booleans, Integers, Numbers
from crimedb_frontier import errors, frontier
from crimedb_frontier.areas import Areas
from crimedb_frontier.sample import Sample, orthogonalized

# How much the distances may grow or shrink over the whole panel, as a logarithm.
MOST_DECAY = 4.0
MAX_ROUNDS = 30


def varies_within(sample: Sample) -> Booleans:
    if not sample.areas.is_panel:
        raise crimedb.CannotAnalyzeError(
            "fixed effects need areas that are seen in several periods; check id, or add periods"
        )
    frontier.check_fittable(sample)
    spread = np.abs(sample.areas.within(sample.x)).max(axis=0)
    return np.asarray(spread > 1e-12 * np.abs(sample.x).max(axis=0))


def effects(areas: Areas, g: Numbers, columns: Numbers) -> Numbers:
    """Each area's least-squares multiple of g."""
    return np.asarray((areas.sums((g * columns.T).T).T / areas.sums(g * g)).T)


@dataclass(frozen=True)
class Within:
    """`coefficients` follow the sample's names, with the best area's effect in the intercept."""

    coefficients: Numbers
    std_errors: Numbers
    eta: float
    eta_error: float
    sigma_v: float
    loglik: float
    parameters: int
    converged: bool
    f_statistics: list[float]


@dataclass(frozen=True)
class _Step:
    """Least squares at one decay. With instruments, `fitted` are the columns' first-stage fits."""

    g: Numbers
    slopes: Numbers
    fitted: Numbers
    residuals: Numbers
    f_statistics: list[float]


def fit(sample: Sample, varies: Booleans, sign: int, clusters: Integers | None) -> Within:
    """y = xβ + effect·g + v, where g is 1 or decays (Schmidt and Sickles 1984)."""
    areas, size, age = sample.areas, len(sample.y), sample.age
    parameters = len(areas) + int(varies.sum()) + (age is not None)
    if size <= parameters:
        raise crimedb.CannotAnalyzeError(
            f"the model has {parameters} effects and coefficients for {size} rows; add periods"
        )
    eta, converged = 0.0, True
    step = _solve(sample, varies, np.ones(size), clusters)
    if age is not None:
        eta, converged, step = _with_decay(sample, age, varies, step, clusters)
    frontier.refuse_exact_fit(sample, step.residuals)
    own = sign * effects(areas, step.g, sample.y - sample.x[:, varies] @ step.slopes)

    columns = step.fitted
    if age is not None:
        by_eta = _swept(areas, step.g, areas.spread(sign * own) * step.g * age)
        columns = np.column_stack([columns, by_eta])
    lengths = np.linalg.norm(columns, axis=0)
    bread = np.linalg.pinv((columns / lengths).T @ (columns / lengths)) / np.outer(lengths, lengths)
    squares = float(step.residuals @ step.residuals)
    covariance = bread * squares / (size - parameters)
    if clusters is not None:
        meat = errors.outer_sum(areas.sums(columns * step.residuals[:, None]), clusters)
        covariance = bread @ meat @ bread
    found_errors = np.sqrt(covariance.diagonal())

    coefficients, std_errors = np.zeros(len(varies)), np.full(len(varies), np.nan)
    coefficients[varies], std_errors[varies] = step.slopes, found_errors[: varies.sum()]
    # The best area's path is the frontier, which the intercept and the period effects take up.
    used = varies | (np.arange(len(varies)) == 0)
    coefficients[used] += np.linalg.lstsq(sample.x[:, used], sign * own.max() * step.g)[0]
    if age is not None:
        std_errors[len(sample.design.names) :] = np.nan
    return Within(
        coefficients=coefficients,
        std_errors=std_errors,
        eta=eta,
        eta_error=math.nan if age is None else found_errors[-1],
        sigma_v=math.sqrt(squares / (size - parameters)),
        loglik=-size / 2 * (math.log(2 * math.pi * squares / size) + 1),
        parameters=parameters + 1,
        converged=converged,
        f_statistics=step.f_statistics,
    )


def _with_decay(
    sample: Sample, age: Numbers, varies: Booleans, step: _Step, clusters: Integers | None
) -> tuple[float, bool, _Step]:
    """Instrumented slopes don't minimise the squares, so they and the decay are found in turns."""
    is_held = varies & np.isin(np.arange(len(varies)), sample.endogenous)

    def misfit(eta: float, columns: Numbers) -> float:
        swept = _swept(sample.areas, np.exp(eta * age), columns)
        basis = np.linalg.qr(swept[:, 1:])[0]
        return float(np.sum((swept[:, 0] - basis @ (swept[:, 0] @ basis)) ** 2))

    eta, limit = 0.0, MOST_DECAY / age.max()
    for _ in range(MAX_ROUNDS):
        y = sample.y - sample.x[:, is_held] @ step.slopes[is_held[varies]]
        columns = np.column_stack([y, sample.x[:, varies & ~is_held]])
        found = optimize.minimize_scalar(
            misfit, bounds=(-limit, limit), args=(columns,), options={"xatol": 1e-9}
        ).x
        change, eta = abs(found - eta), found
        step = _solve(sample, varies, np.exp(eta * age), clusters)
        if change < 1e-6 * limit or not is_held.any():
            return eta, bool(abs(eta) < 0.999 * limit), step
    return eta, False, step


def _swept(areas: Areas, g: Numbers, columns: Numbers) -> Numbers:
    """Each row less what the area's later rows predict; 0 in its last (Arellano and Bover 1995).

    Least squares on these is the within estimator. Unlike deviations from the mean, they hold no
    earlier noise, so lags remain valid instruments.
    """

    def later(rows: Numbers) -> Numbers:
        totals = np.cumsum(rows, axis=0)
        return np.asarray(areas.spread(totals[areas.ends]) - totals).T

    # Sweeping the whole effect out first changes nothing, but keeps the running totals small.
    small = columns.T - g * areas.spread(effects(areas, g, columns)).T
    weight = later(g * g)
    predicted = g * later((g * small).T) / np.where(weight > 0, weight, 1)
    return np.asarray((small - predicted) * np.sqrt(weight / (weight + g * g))).T


def _solve(sample: Sample, varies: Booleans, g: Numbers, clusters: Integers | None) -> _Step:
    crimedb.checkpoint()
    areas, size = sample.areas, len(g)
    y, x = _swept(areas, g, sample.y), _swept(areas, g, sample.x)
    fitted, f_statistics = x.copy(), []
    if sample.endogenous:
        exogenous = [n for n in sample.exogenous if varies[n]]
        lags = sample.instruments - sample.instruments.mean(axis=0)
        lags[areas.ends] = 0
        z, _ = orthogonalized(
            np.hstack([x[:, exogenous], lags]),
            [*(sample.names[n] for n in exogenous), *sample.instrument_names],
        )
        count = len(sample.instrument_names)
        first = errors.FirstStage.fit(x[:, sample.endogenous], z, count, areas, clusters)
        fitted[:, sample.endogenous] -= first.residuals
        f_statistics = first.f_statistics
    slopes = np.zeros(0)
    if varies.any():
        names = [name for name, kept in zip(sample.names, varies, strict=True) if kept]
        basis, back = orthogonalized(fitted[:, varies], names)
        slopes = back @ (y @ basis / size)
    residuals = y - x[:, varies] @ slopes
    return _Step(g, slopes, fitted[:, varies], residuals, f_statistics)


def hausman(sample: Sample, robust: bool) -> tuple[float, int]:
    """The statistic and its degrees of freedom.

    Random effects (Swamy and Arora) are fitted with the columns' deviations from their area means
    beside them, and those are tested. That is Hausman's contrast, and can't be negative.
    """
    areas, varies = sample.areas, varies_within(sample)
    x, _ = orthogonalized(sample.x, sample.names)
    between, _, between_rank, _ = np.linalg.lstsq(areas.means(x), areas.means(sample.y), rcond=1e-8)
    if len(areas) <= between_rank:
        raise crimedb.CannotAnalyzeError("there are no more areas than coefficients; drop terms")
    noise = fit(sample, varies, 1, None).sigma_v ** 2
    gaps = areas.means(sample.y - x @ between)
    area_variance = max(
        gaps @ gaps / (len(areas) - between_rank) - noise * np.mean(1 / areas.sizes), 0
    )
    pooled = areas.spread(1 - np.sqrt(noise / (noise + areas.sizes * area_variance)))
    both = np.column_stack([x, sample.y])
    both -= pooled[:, None] * areas.spread(areas.means(both))
    kept, y = np.linalg.qr(both[:, :-1])[0], both[:, -1]

    # Period effects are held the same in both models, and are not part of the contrast.
    tested = varies & (np.arange(len(varies)) < len(sample.design.names))
    deviations = areas.within(sample.x[:, tested])
    deviations /= np.linalg.norm(deviations, axis=0)
    added, strengths, _ = np.linalg.svd(deviations - kept @ (kept.T @ deviations), False)
    added = added[:, strengths > 1e-7]
    if not added.shape[1]:
        raise crimedb.CannotAnalyzeError(
            "no term varies both within and between areas, so there is nothing to compare; add one"
        )
    contrast = y @ added
    if not robust:
        return float(contrast @ contrast / noise), len(contrast)
    residuals = y - kept @ (y @ kept) - added @ contrast
    variance = errors.outer_sum(areas.sums(added * residuals[:, None]), None)
    return float(contrast @ np.linalg.pinv(variance) @ contrast), len(contrast)
