"""Fit one model: its checks, its errors, and the elimination of terms."""

from typing import Any

import numpy as np
from scipy import special

import crimedb
from crimedb import Numbers
from crimedb_counts import checks, estimates
from crimedb_counts.estimates import Counts, Estimate
from crimedb_counts.rows import Fits, model_rows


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
    offset = estimates.whole_offset(design, exposure)
    groups = design.clusters(cluster)
    back = design.standardize()

    dropped = []
    while True:
        counts = Counts(design.matrix, design.response, offset, design.has_intercept)
        plain = estimates.poisson(counts)
        checks.refuse_separation(source, design, plain.mean)
        found = _estimate(family, counts, plain)
        pearson = estimates.pearson_terms(counts.y, plain.mean).sum()
        covariance = _covariance(found, counts, robust, groups)
        if family == "quasi_poisson" and not robust and groups is None:
            covariance *= pearson / (size - len(design.names))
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
    width = len(design.names)
    fit = Fits(
        n=size,
        n_dropped=design.n_dropped,
        converged=found.converged,
        loglik=found.loglik,
        poisson_loglik=plain.loglik,
        pearson=pearson,
        coefficients=back @ found.coefficients,
        covariance=back @ covariance[:width, :width] @ back.T,
        alpha=found.extras.get("alpha", 0.0),
        alpha_variance=covariance[-1, -1],
        zero_share=special.expit(found.extras.get("zero_logit", -np.inf)),
    )
    return model_rows(
        Fits(*(np.array([each]) for each in fit)),
        family,
        design.formula if dropped else formula.text,
        design,
        has_exposure=exposure is not None,
        has_plain_errors=not robust and groups is None,
    )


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
