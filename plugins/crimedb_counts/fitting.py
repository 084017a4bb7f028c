"""From a formula to a model row: checks, errors, the elimination of terms, and notes."""

import math
from typing import Any

import numpy as np
from scipy import special

import crimedb
from crimedb import Numbers
from crimedb_counts import checks, estimates
from crimedb_counts.estimates import Counts, Estimate

WITH_ALPHA = ("negative_binomial", "nb1", "generalized_poisson", "zero_inflated_nb")
WITH_ZEROS = ("zero_inflated_poisson", "zero_inflated_nb")


def fit(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    family: str,
    exposure: Numbers | None,
    cluster: crimedb.Keys | None,
    robust: bool,
    eliminate: float | None,
) -> dict[str, Any]:
    design = formula.design(source)
    checks.refuse_non_counts(source, design)
    size = len(design.rows)
    offset = np.zeros(size) if design.offset is None else design.offset
    if exposure is not None:
        offset = offset + np.log(exposure[design.rows])
    groups = design.clusters(cluster)
    back = design.standardize()

    dropped = []
    while True:
        counts = Counts(design.matrix, design.response, offset, "Intercept" in design.terms)
        plain = estimates.poisson(counts)
        checks.refuse_separation(source, design, plain.mean)
        found = _estimate(family, counts, plain)
        pearson = float(((counts.y - plain.mean) ** 2 / np.maximum(plain.mean, 1e-300)).sum())
        dispersion = pearson / (size - len(design.names))
        covariance = _covariance(found, counts, robust, groups)
        if family == "quasi_poisson" and not robust and groups is None:
            covariance *= dispersion
        weakest = eliminate and _weakest_term(design, found, covariance, eliminate)
        if not weakest:
            break
        dropped.append(weakest)
        back = np.delete(np.delete(back, design.terms[weakest], 0), design.terms[weakest], 1)
        design = design.without(weakest)

    if eliminate:
        crimedb.note(
            f"Terms were chosen on these data (dropped: {', '.join(dropped) or 'none'}), so the "
            "p-values and intervals are optimistic."
        )
    if not found.converged:
        crimedb.note("The fit did not converge, so it has no errors; simplify the formula.")
    is_overdispersed = special.chdtrc(size - len(design.names), pearson) < 0.01
    if family == "poisson" and is_overdispersed and not robust and groups is None:
        crimedb.note(
            f"The counts vary {dispersion:.2f} times as much as Poisson allows, so these errors "
            "are too small; use nb_fit, robust or cluster."
        )
    width = len(design.names)
    own_covariance = back @ covariance[:width, :width] @ back.T
    coefficients = back @ found.coefficients
    own = _own_statistics(family, found, plain, covariance)
    is_quasi = family == "quasi_poisson"
    common = crimedb.model_columns(
        kind=family,
        formula=design.formula if dropped else formula.text,
        n=size,
        n_dropped=design.n_dropped,
        loglik=math.nan if is_quasi else found.loglik,
        parameters=width + (family in WITH_ALPHA) + (family in WITH_ZEROS),
        converged=found.converged,
        terms=design.names,
        estimates=coefficients,
        std_errors=np.sqrt(own_covariance.diagonal()),
        degrees_of_freedom=size - width if is_quasi else None,
        state={
            "design": design.state,
            "has_exposure": exposure is not None,
            "converged": found.converged,
            "coefficients": coefficients,
            "covariance": own_covariance,
            "alpha": found.extras.get("alpha", 0.0),
            "dispersion": dispersion,
            "zero_share": own["zero_share"] if family in WITH_ZEROS else 0.0,
        },
    )
    return common | own | {"dispersion": dispersion}


def _estimate(family: str, counts: Counts, plain: Estimate) -> Estimate:
    if family in ("poisson", "quasi_poisson"):
        return plain
    if family == "negative_binomial":
        return estimates.negative_binomial(counts, plain)
    from crimedb_counts import other_families

    return other_families.estimate(family, counts, plain)


def _covariance(
    found: Estimate, counts: Counts, robust: bool, groups: crimedb.Integers | None
) -> Numbers:
    if not found.converged:
        return np.full(found.information.shape, np.nan)
    bread = np.asarray(np.linalg.inv(found.information), dtype=np.float64)
    if groups is None and not robust:
        return bread
    size, parameters = len(counts.y), len(bread)
    scores = (*(column * found.linear_scores for column in counts.matrix.T), *found.extra_scores)
    if groups is None:
        sums, correction = np.array(scores), 1.0
    else:
        sums = np.array([np.bincount(groups, each) for each in scores])
        correction = sums.shape[1] / (sums.shape[1] - 1) * (size - 1) / max(size - parameters, 1)
    spread = bread @ sums
    return correction * spread @ spread.T


def _weakest_term(
    design: crimedb.Design, found: Estimate, covariance: Numbers, level: float
) -> str | None:
    """The term with the largest p-value, by a joint Wald test, if that is above `level`."""
    p_values = {}
    for term in design.removable_terms if found.converged else []:
        at = design.terms[term]
        solution, _, rank, _ = np.linalg.lstsq(covariance[np.ix_(at, at)], found.coefficients[at])
        p_values[term] = special.chdtrc(rank, found.coefficients[at] @ solution)
    weakest = max(p_values, key=p_values.__getitem__, default=None)
    return weakest if weakest and p_values[weakest] > level else None


def _own_statistics(
    family: str, found: Estimate, plain: Estimate, covariance: Numbers
) -> dict[str, float]:
    own = dict.fromkeys(
        ["alpha", "alpha_se", "wald_z", "lr_statistic", "lr_p", "zero_share"], math.nan
    )
    if family in WITH_ZEROS:
        own["zero_share"] = float(special.expit(found.extras.get("zero_logit", -math.inf)))
        if "zero_logit" not in found.extras:
            crimedb.note("There are no excess zeros, so zero_share is 0.")
    if "alpha" in found.extras:
        own["alpha"], own["alpha_se"] = found.extras["alpha"], math.sqrt(covariance[-1, -1])
        own["wald_z"] = own["alpha"] / own["alpha_se"]
    elif family in WITH_ALPHA:
        own["alpha"] = 0.0
        crimedb.note("There is no overdispersion, so alpha is 0 and this is the Poisson fit.")
    if family in WITH_ALPHA + WITH_ZEROS and found.converged:
        statistic = own["lr_statistic"] = max(2 * (found.loglik - plain.loglik), 0.0)
        tail = float(special.chdtrc(1, statistic))
        if family == "zero_inflated_nb":  # With two parameters on the boundary, this is a bound.
            tail += float(special.chdtrc(2, statistic))
        is_interior = family == "generalized_poisson"
        own["lr_p"] = tail if is_interior or not statistic else tail / 2
        own["lr_p"] = min(own["lr_p"], 1.0)
    return own
