"""From estimates to model rows, with their tests and notes, for one model or many."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

import crimedb

WITH_ALPHA = ("negative_binomial", "nb1", "generalized_poisson", "zero_inflated_nb")
WITH_ZEROS = ("zero_inflated_poisson", "zero_inflated_nb")


class Fits(NamedTuple):
    """Arrays with one row for each model. `alpha` and `zero_share` are 0 where it has none."""

    n: Any
    n_dropped: Any
    converged: Any
    loglik: Any
    poisson_loglik: Any
    pearson: Any
    coefficients: Any
    covariance: Any
    alpha: Any
    alpha_variance: Any
    zero_share: Any


def model_rows(
    fits: Fits,
    family: str,
    formula: str,
    design: crimedb.Design,
    has_exposure: bool,
    has_plain_errors: bool,
) -> dict[str, Any]:
    has_alpha, has_zeros = family in WITH_ALPHA, family in WITH_ZEROS
    is_quasi, degrees = family == "quasi_poisson", fits.n - len(design.names)
    dispersion, nothing = fits.pearson / degrees, np.full(len(degrees), np.nan)
    crimedb.note("The fit did not converge, so it has no errors; simplify it.", ~fits.converged)
    if has_alpha:
        crimedb.note("There is no overdispersion, so alpha is 0, as for Poisson.", fits.alpha == 0)
    if has_zeros:
        crimedb.note("There are no excess zeros, so zero_share is 0.", fits.zero_share == 0)
    if family == "poisson" and has_plain_errors:
        crimedb.note(
            "The counts vary more than Poisson allows, so these errors are too small; use nb_fit, "
            "robust or cluster.",
            chdtrc(degrees, fits.pearson) < 0.01,
        )
    stored = {
        "converged": fits.converged,
        "coefficients": fits.coefficients,
        "covariance": fits.covariance,
        "alpha": fits.alpha,
        "dispersion": dispersion,
        "zero_share": fits.zero_share,
    }
    shared = {"design": design.state, "has_exposure": has_exposure}
    each_model = zip(*(values.tolist() for values in stored.values()), strict=True)
    common = crimedb.model_columns(
        kind=family,
        formula=formula,
        n=fits.n,
        n_dropped=fits.n_dropped,
        loglik=nothing if is_quasi else fits.loglik,
        parameters=len(design.names) + has_alpha + has_zeros,
        converged=fits.converged,
        terms=design.names,
        estimates=fits.coefficients,
        std_errors=np.sqrt(np.einsum("gii->gi", fits.covariance)),
        degrees_of_freedom=degrees if is_quasi else None,
        state=[shared | dict(zip(stored, values, strict=True)) for values in each_model],
    )
    alpha_se = np.sqrt(np.where(fits.alpha == 0, np.nan, fits.alpha_variance))
    gain = np.maximum(2 * (fits.loglik - fits.poisson_loglik), 0)
    gain = np.where(fits.converged & (has_alpha or has_zeros), gain, np.nan)
    return common | {
        "alpha": fits.alpha if has_alpha else nothing,
        "alpha_se": alpha_se,
        "wald_z": fits.alpha / alpha_se,
        "lr_statistic": gain,
        "lr_p": _against_poisson(family, gain),
        "dispersion": dispersion,
        "zero_share": fits.zero_share if has_zeros else nothing,
    }


def _against_poisson(family: str, statistic: crimedb.Numbers) -> Any:
    if family == "generalized_poisson":  # Its alpha can be negative, so 0 is no boundary.
        return chdtrc(1, statistic)
    # With two parameters on the boundary, this mixture is an upper bound.
    second = chdtrc(2, statistic) if family == "zero_inflated_nb" else 0
    return np.where(statistic == 0, 1, (chdtrc(1, statistic) + second) / 2)
