"""The columns of a fitted model's row, and its notes."""

import math
from typing import Any

import numpy as np

import crimedb
from crimedb_frontier import frontier, profile, shares, verdict, within
from crimedb_frontier.frontier import Frontier
from crimedb_frontier.sample import Sample
from crimedb_frontier.search import Summit

FIXED_EFFECTS = verdict.Reason(
    "fixed effects count every lasting difference as under-reporting",
    "fixed effects count every lasting difference from the best area as under-reporting, and take "
    "that area to report everything",
)


def of_frontier(
    fit: Frontier, source: crimedb.Table, formula: str, anchor: float | None
) -> dict[str, Any]:
    sample, estimate, likelihood = fit.sample, fit.estimate, fit.likelihood
    inflation = fit.inflation()
    p_value = verdict.lr_p_value(estimate, inflation)
    reasons = fit.reasons(p_value)
    summit, converged = estimate.best, verdict.is_converged(estimate.search, estimate.best)
    mean, low, high = math.nan, math.nan, math.nan
    ends: list[Summit] = []
    if anchor is not None:
        if reasons and reasons[0].label == verdict.NO_LOGARITHM:
            raise crimedb.CannotAnalyzeError(f"anchor can't be applied: {reasons[0].sentence}")
        summit, mean = _anchored(fit, anchor, inflation), 1 - anchor
        converged = verdict.is_converged(summit.search, summit)
    elif not reasons:
        (highest, one), (lowest, other) = fit.interval(inflation)
        mean, low, high = 1 - likelihood.reporting_rate(summit.theta)[0], 1 - highest, 1 - lowest
        ends = [one, other]
    found, errors = fit.parameters(summit), fit.standard_errors(summit)
    if not found["sigma_u"]:
        crimedb.note("sigma_u is 0 at the maximum, so the fit is that of the model without u.")

    terms, estimates, std_errors = (
        frontier.terms(sample),
        found["coefficients"],
        errors["coefficients"],
    )
    mu, mu_error = (0.0 if likelihood.shape == "truncated" else math.nan), math.nan
    if sample.determinants is not None:
        terms += [f"mu[{name}]" for name in sample.determinant_names]
        estimates = np.r_[estimates, found["mu_weights"]]
        std_errors = np.r_[std_errors, errors["mu_weights"]]
        mu = float(np.mean(sample.determinants @ found["mu_weights"]))
    elif len(found["mu_weights"]):
        mu, mu_error = found["mu_weights"][0], errors["mu_weights"][0]
    state: dict[str, Any] = {
        "sign": fit.sign,
        "shape": likelihood.shape,
        "anchored": anchor is not None,
        "parameters": found,
        "interval_ends": [fit.parameters(end) for end in ends],
        "first_stage": fit.first_coefficients,
    }
    if anchor is not None:
        mean_rate = float(shares.under_frontier(sample, state)[0].mean())
        state["toward_anchor"] = shares.toward_anchor(mean_rate, anchor)
    return _columns(
        sample,
        source,
        reasons,
        fit.first.f_statistics if fit.first else [],
        state,
        kind="sfa",
        formula=formula,
        loglik=fit.loglik(summit),
        parameters=int(estimate.search.free.sum()) - (anchor is not None),
        converged=converged,
        terms=terms,
        estimates=estimates,
        std_errors=std_errors,
    ) | {
        "sigma_u": found["sigma_u"],
        "sigma_v": found["sigma_v"],
        "sigma_area": found["sigma_area"],
        "mu": mu,
        "mu_se": mu_error,
        "eta_se": errors["eta"],
        "mean_unreported": mean,
        "mean_low": low,
        "mean_high": high,
        "anchor": math.nan if anchor is None else anchor,
        "lr_statistic": estimate.lr_statistic,
        "lr_p": p_value,
    }


def _anchored(fit: Frontier, anchor: float, inflation: float) -> Summit:
    summit = fit.estimate.at_rate(anchor)
    crimedb.note(
        f"The mean of {1 - anchor:.1%} unreported is the anchor's, not a finding. How it is shared "
        "among the areas rests on the assumed distribution."
    )
    if not verdict.is_converged(summit.search, summit):
        crimedb.note("With the anchor the likelihood has no interior maximum; try a simpler model.")
    statistic = 2 * (fit.estimate.best.loglik - summit.loglik)
    if statistic > profile.CHI_SQUARE_95 * inflation:
        crimedb.note(
            f"The data fit worse with the anchor than without (likelihood ratio {statistic:.1f}). "
            "Where some crime goes unreported everywhere, 'truncated_normal' may suit it better."
        )
    return summit


def of_fixed_effects(
    sample: Sample, source: crimedb.Table, formula: str, sign: int, cluster: Any
) -> dict[str, Any]:
    varies = within.varies_within(sample)
    if sample.age is not None and not sample.state["periods"]:
        raise crimedb.InputError(
            "time_varying needs the function's own period effects; leave period_effects true, and "
            "the period out of the formula"
        )
    absorbed = [sample.names[n] for n in np.flatnonzero(~varies)[1:]]
    if stuck := set(absorbed) & set(sample.state["endogenous"]):
        raise crimedb.CannotAnalyzeError(
            f"endogenous names {min(stuck)}, which never changes within an area; drop it"
        )
    if absorbed:
        crimedb.note(f"The area effects absorb what never changes: {', '.join(absorbed)}.")
    fit = within.fit(sample, varies, sign, sample.clusters(cluster))
    shown = [n for n, name in enumerate(sample.names) if name not in absorbed]
    unknown = ("sigma_u", "sigma_area", "mu", "mu_se", "anchor", "lr_statistic", "lr_p")
    return _columns(
        sample,
        source,
        [*verdict.against_outcome(sample), FIXED_EFFECTS],
        fit.f_statistics,
        {"sign": sign, "parameters": {"coefficients": fit.coefficients, "eta": fit.eta}},
        kind="sfa_within",
        formula=formula,
        loglik=fit.loglik,
        parameters=fit.parameters,
        converged=fit.converged,
        terms=[sample.names[n] for n in shown],
        estimates=fit.coefficients[shown],
        std_errors=fit.std_errors[shown],
    ) | {
        **dict.fromkeys((*unknown, "mean_unreported", "mean_low", "mean_high"), math.nan),
        "sigma_v": fit.sigma_v,
        "eta_se": fit.eta_error,
    }


def _columns(
    sample: Sample,
    source: crimedb.Table,
    reasons: list[verdict.Reason],
    f_statistics: list[float],
    state: dict[str, Any],
    **model: Any,
) -> dict[str, Any]:
    """What the rows of both kinds of model have in common."""
    note_reasons(reasons)
    verdict.note_cautions(sample, state["parameters"]["coefficients"], f_statistics)
    state |= {"sample": sample.state, "reasons": [reason.label for reason in reasons]}
    n, endogenous = len(sample.y), sample.state["endogenous"]
    return crimedb.model_columns(
        n=n,
        n_dropped=source.n_dropped + len(source) - n,
        state=state,
        version=shares.MODEL_VERSION,
        **model,
    ) | {
        "n_areas": len(sample.areas),
        "identified": not reasons,
        "eta": math.nan if sample.age is None else state["parameters"]["eta"],
        "first_stage_f": min(f_statistics, default=math.nan),
        "first_stage": [
            [{"term": term, "f": f} for term, f in zip(endogenous, f_statistics, strict=True)]
        ],
    }


def note_reasons(reasons: list[verdict.Reason]) -> None:
    for reason in reasons:
        crimedb.note(f"The level is not identified: {reason.sentence}.")
