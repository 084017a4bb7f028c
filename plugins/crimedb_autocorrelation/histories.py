"""Trends and labels for areas that were tested period by period. A row is one area's history."""

import numpy as np
from scipy import special

import crimedb
from crimedb import Booleans, Integers, Numbers, Texts

TIE = 1e-9


def mann_kendall(series: Numbers) -> tuple[Numbers, Numbers]:
    """The z-score and p-value, corrected for ties and for continuity. NaN is skipped."""
    score, equals = np.zeros(len(series)), np.ones(series.shape)
    for lag in range(1, series.shape[1]):
        crimedb.checkpoint()
        steps = series[:, lag:] - series[:, :-lag]
        score += (steps > TIE).sum(axis=1) - (steps < -TIE).sum(axis=1)
        is_tied = np.abs(steps) <= TIE
        equals[:, lag:] += is_tied
        equals[:, :-lag] += is_tied
    n = (~np.isnan(series)).sum(axis=1)
    variance = (n * (n - 1) * (2 * n + 5) - ((equals - 1) * (2 * equals + 5)).sum(axis=1)) / 18
    z = np.where(n > 2, (score - np.sign(score)) / np.sqrt(np.maximum(variance, 1)), np.nan)
    return z, 2 * special.ndtr(-np.abs(z))


def patterns(
    is_hot: Booleans, is_cold: Booleans, is_tested: Booleans, trend: Integers, persistence: float
) -> Texts:
    """The first label whose rule holds."""
    periods, hot, tested = is_hot.shape[1], is_hot.sum(axis=1), is_tested.sum(axis=1)
    is_hot_now, hot_for = is_hot[:, -1], np.cumprod(is_hot[:, ::-1], axis=1).sum(axis=1)
    enough = persistence * tested - TIE
    rules = {
        "no neighbors": tested == 0,
        "cold": (hot == 0) & (is_cold.sum(axis=1) >= enough),
        "not significant": hot == 0,
        "new": is_hot_now & (hot == 1),
        "fading": trend < 0,
        "former": ~is_hot[:, -max(periods // 4, 2) :].any(axis=1),
        "consecutive": (hot_for == hot) & (hot < enough),
        "intensifying": is_hot_now & (trend > 0),
        "persistent": hot >= enough,
    }
    return np.select(list(rules.values()), list(rules), "sporadic").astype(object)
