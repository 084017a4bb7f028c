"""Whether the data tell under-reporting from other differences between areas, and why not."""

import math
import re
from dataclasses import dataclass

import numpy as np
from scipy import special

import crimedb
from crimedb import Integers, Numbers
from crimedb_frontier import chance
from crimedb_frontier.errors import outer_sum
from crimedb_frontier.estimation import Estimate
from crimedb_frontier.likelihood import AREA, LOCATION
from crimedb_frontier.sample import LAGGED, Sample
from crimedb_frontier.search import Search, Summit

LEVEL = 0.05
SPIKE_AREAS, SPIKE_SHARE = 3, 0.01
# No logarithm of a count or a rate is larger.
LARGEST_LOG = 50
# Another base, another transform, or a ratio with no logarithm at all.
OTHER_SCALE = re.compile(r"\b(log10|log2|scale)\(|^sqrt\(|^(?!.*log).*/")
# With mu this many sigma_u from 0, u is as good as normal, or as exponential.
FAR_LOCATION = 4
# Either moves sigma_u by a tenth.
CHANCE_SHARE, LEAST_GAIN = 0.25, 0.9
NEAR_ONE, WEAK_F = 0.8, 10
NO_LOGARITHM = "the outcome is not a natural logarithm"


@dataclass(frozen=True)
class Reason:
    label: str
    sentence: str


def is_converged(search: Search, summit: Summit) -> bool:
    """Whether there is a maximum with every parameter inside its range, but for no area effect."""
    on_bound = search.free & ~summit.moving
    on_bound[search.likelihood.k + AREA] = False
    return summit.is_stationary and not on_bound.any()


def lr_p_value(estimate: Estimate, inflation: float) -> float:
    """By Kodde and Palm's (1986) mixture, since sigma_u = 0 is a boundary."""
    statistic = estimate.lr_statistic / inflation
    if statistic < 1e-6:
        return 1.0
    df = 1 + estimate.search.likelihood.determinants.shape[1]
    return float(special.chdtrc(df, statistic) + (df > 1 and special.chdtrc(df - 1, statistic))) / 2


def against_fit(estimate: Estimate, p_value: float, clusters: Integers | None) -> list[Reason]:
    reasons, skew_z = [], _skew_z(estimate.residuals, clusters)
    if skew_z >= 0:
        sentence = "the residuals are skewed the wrong way, which is no sign of full reporting"
        reasons.append(Reason("wrong skew", sentence))
    if not estimate.collapsed and not is_converged(estimate.search, estimate.best):
        reasons.append(_no_maximum(estimate))
    if p_value >= LEVEL:
        sentence = (
            "a model with no one-sided term fits as well "
            f"(likelihood ratio {estimate.lr_statistic:.2f}, p = {p_value:.2g})"
        )
        reasons.append(Reason("a model with no one-sided term fits as well", sentence))
    if not reasons and special.ndtr(skew_z) >= LEVEL:
        sentence = (
            "the skew rests on a few outlying areas, and heavy tails on both sides could give it "
            f"(p = {special.ndtr(skew_z):.2g})"
        )
        reasons.append(Reason("the skew rests on a few areas", sentence))
    return reasons


def against_chance(
    sample: Sample, estimate: Estimate, sign: int, clusters: Integers | None
) -> list[Reason]:
    """For a fit that has passed every other test."""
    counts, residuals = chance.Counts.find(sample), estimate.residuals
    remedy = "sum the counts over longer periods, larger areas or more offences"
    if counts and counts.gain < LEAST_GAIN:
        sentence = (
            f"the counts are so small that {sample.design.response_name} shows only "
            f"{counts.gain:.0%} of a difference in crime; {remedy}"
        )
        return [Reason("the counts are too small", sentence)]
    expected = sign * chance.skew(sample, estimate.search.likelihood.x, counts)
    share = expected * residuals.std() ** 3 / np.mean((residuals - residuals.mean()) ** 3)
    if share > CHANCE_SHARE or special.ndtr(_skew_z(residuals, clusters, expected)) >= LEVEL:
        sentence = (
            f"noise, such as chance in small counts, gives {min(share, 1):.0%} of the skew with no "
            f"under-reporting; add periods, or {remedy}"
        )
        return [Reason("noise gives the skew", sentence)]
    if counts is None:
        crimedb.note(
            f"The level takes {sample.design.response_name} to be a natural logarithm (SQL's ln, "
            "not its log) of large counts. To have that checked, write log((count + 1) / "
            "population) in the formula."
        )
    return []


def _skew_z(residuals: Numbers, clusters: Integers | None, expected: float = 0.0) -> float:
    """The third moment over its own standard error. The likelihood ratio trusts normal tails."""
    centred = residuals - residuals.mean()
    parts = centred**3 - 3 * centred.var() * centred - expected * centred.std() ** 3
    variance = outer_sum((parts - parts.mean())[:, None], clusters).item()
    return float(parts.sum()) / math.sqrt(variance) if variance > 0 else 0.0


def _no_maximum(estimate: Estimate) -> Reason:
    likelihood = estimate.search.likelihood
    m = likelihood.determinants @ estimate.best.theta[likelihood.k + LOCATION :]
    if np.abs(m).max() < FAR_LOCATION:
        sentence = "the likelihood has no interior maximum, as when there is next to no noise"
        return Reason("no interior maximum", sentence)
    if m.max() > FAR_LOCATION:
        return Reason("mu runs off", "mu runs off upward, where any level fits as well")
    other = "half_normal" if likelihood.areas.is_panel else "exponential"
    return Reason("mu runs off", f"mu runs off downward; try distribution := '{other}'")


def against_outcome(sample: Sample) -> list[Reason]:
    y, name = sample.y, sample.design.response_name
    is_spelled_otherwise = not sample.source.find(name) and OTHER_SCALE.search(name)
    if is_spelled_otherwise or np.abs(y).max() > LARGEST_LOG:
        sentence = f"{name} is not a natural logarithm, so u is no share; put log() around the rate"
        return [Reason(NO_LOGARITHM, sentence)]
    is_lowest = y == y.min()
    ties, next_lowest = int(is_lowest.sum()), y[~is_lowest].min()
    is_crowded = np.count_nonzero(sample.areas.sums(is_lowest * 1.0)) >= SPIKE_AREAS and (
        ties >= SPIKE_SHARE * len(y) or ties > 2 * (y == next_lowest).sum()
    )
    # Even one zero count lies far below the rest of log(1 + rate).
    if is_crowded or (y.min() == 0 and next_lowest > y.std()):
        sentence = (
            f"{name} has a spike at its minimum ({ties:,} of {len(y):,} rows), and zero counts "
            "fake the skew; use log((count + 1) / population)"
        )
        return [Reason("the outcome has a spike at its minimum", sentence)]
    return []


def note_cautions(sample: Sample, coefficients: Numbers, f_statistics: list[float]) -> None:
    """Note the terms that change what the level means. `coefficients` follow `sample.names`."""
    lagged_outcomes = _lagged_outcomes(sample)
    for column, name in enumerate(sample.design.names):
        if name in lagged_outcomes:
            crimedb.note(
                f"{name} is a lagged outcome. It absorbs most of what lasts in an area, "
                "under-reporting included, so the level comes out too low."
            )
        elif "spatial_lag" in name.lower() and coefficients[column] > NEAR_ONE:
            crimedb.note(
                f"The spatial coefficient, {coefficients[column]:.2f} on {name}, is near or "
                "above 1. The neighbors stand in for the frontier, so what they too fail to report "
                "is missed."
            )
    for name, f in zip(sample.state["endogenous"], f_statistics, strict=True):
        if f < WEAK_F:
            crimedb.note(
                f"The lags are weak instruments for {name} (first-stage F {f:.1f}), so its "
                "coefficient and the level are unreliable."
            )


def _lagged_outcomes(sample: Sample) -> list[str]:
    """The terms that repeat an earlier outcome, by their spelling or, if made in SQL, by value."""
    follows = np.setdiff1d(np.arange(len(sample.y)), sample.areas.starts, assume_unique=True)
    # The same order also catches the lag of the rate before its logarithm.
    ordered = follows[np.unique(sample.response[follows - 1], return_index=True)[1]]
    rises = (np.diff(sample.x[ordered], axis=0) > 0).sum(axis=0)
    return [
        name
        for name, count in zip(sample.design.names, rises, strict=False)
        if count > max(0.9 * len(ordered), 20)
        or ((lag := LAGGED.fullmatch(name)) and lag["inner"] == sample.design.response_name)
    ]
