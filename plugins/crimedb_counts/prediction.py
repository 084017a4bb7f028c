"""Expected counts, and the range in which a count should fall."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import crimedb
from crimedb import Numbers
from crimedb_counts import checks

# Beyond this, a mean is an overflow in all but name, and its quantiles take minutes.
LARGEST_MEAN = 1e12


def predict(
    family: str, state: Mapping[str, Any], design: crimedb.Design, exposure: Numbers, level: float
) -> dict[str, Numbers]:
    checks.refuse_logged(exposure)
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
        crimedb.stats.count_quantile((share - zeros) / (1 - zeros), mean, total)
        for share in ((1 - level) / 2, (1 + level) / 2)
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
