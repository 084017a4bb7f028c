"""Expected counts, and the range in which a count should fall."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

import crimedb
from crimedb import Numbers

# Beyond this, a mean is an overflow in all but name, and its quantiles take minutes.
LARGEST_MEAN = 1e12


def predict(
    family: str, state: Mapping[str, Any], design: crimedb.Design, exposure: Numbers, level: float
) -> dict[str, Numbers]:
    zeros, matrix = float(state["zero_share"]), design.matrix
    with np.errstate(over="ignore", invalid="ignore"):
        rate = np.exp(matrix @ np.array(state["coefficients"], dtype=float))
        mean = rate * exposure * (1 if design.offset is None else np.exp(design.offset))
    rate, mean = (np.where(mean < LARGEST_MEAN, each, np.nan) for each in (rate, mean))
    variance = _variance(family, state, mean)
    # The variance of the linear predictor, which the mean inherits in proportion.
    doubt = np.einsum("ij,ij->i", matrix @ np.array(state["covariance"], dtype=float), matrix)
    total = variance + doubt * (mean**2 + np.maximum(variance - mean, 0))
    low, high = (
        _quantile(share, mean, total, zeros) for share in ((1 - level) / 2, (1 + level) / 2)
    )

    expected = (1 - zeros) * mean
    residual = design.response - expected
    spread = np.sqrt((1 - zeros) * (variance + zeros * mean**2))
    return {
        "expected": expected,
        "expected_rate": (1 - zeros) * rate,
        "residual": residual,
        "pearson_residual": residual / np.where(spread > 0, spread, np.nan),
        "prediction_low": low,
        "prediction_high": high,
    }


def _variance(family: str, state: Mapping[str, Any], mean: Numbers) -> Numbers:
    alpha = float(state["alpha"])
    if family == "quasi_poisson":
        return float(state["dispersion"]) * mean
    if family in ("nb1", "generalized_poisson"):
        return np.asarray(mean * (1 + alpha) ** (1 if family == "nb1" else 2))
    return mean * (1 + alpha * mean)


def _quantile(share: float, mean: Numbers, variance: Numbers, zeros: float) -> Numbers:
    """Of the negative binomial with these moments, or of Poisson where they leave no excess."""
    quantile = np.where(np.isnan(variance), np.nan, 0.0)
    share = (share - zeros) / (1 - zeros)
    if share > 0:
        is_wide = variance > mean * (1 + 1e-9)
        narrow = ~is_wide & (mean > 0) & ~np.isnan(variance)
        quantile[narrow] = stats.poisson.ppf(share, mean[narrow])
        mean, variance = mean[is_wide], variance[is_wide]
        quantile[is_wide] = stats.nbinom.ppf(share, mean**2 / (variance - mean), mean / variance)
    return quantile
