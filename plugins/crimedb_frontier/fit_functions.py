"""The declarations that fit a model or test one."""

from typing import Annotated, Any, Literal

import numpy as np

import crimedb
from crimedb import Range

Distribution = Literal["half_normal", "truncated_normal", "exponential"]
Side = Literal["upper", "lower"]
Lags = list[Annotated[int, Range(at_least=1, at_most=1_000)]]
Share = Annotated[float, Range(at_least=0.001, at_most=0.999)]

DEFAULT_LAGS = [2, 3]


class FrontierModel(crimedb.Model):
    n_areas: int
    sigma_u: float
    sigma_v: float
    sigma_area: float
    mu: float
    eta: float
    identified: bool
    mean_unreported: float
    mean_low: float
    mean_high: float
    anchor: float
    lr_statistic: float
    lr_p: float
    mu_se: float
    eta_se: float
    first_stage_f: float
    first_stage: Annotated[Any, crimedb.SqlType("STRUCT(term VARCHAR, f DOUBLE)[]")]


class Profile(crimedb.Summary):
    mean_unreported: crimedb.Numbers
    loglik: crimedb.Numbers
    lr_statistic: crimedb.Numbers
    in_interval: crimedb.Booleans
    cutoff: float
    sigma_u: crimedb.Numbers
    sigma_area: crimedb.Numbers


class Hausman(crimedb.Summary):
    statistic: float
    df: int
    p_value: float
    preferred: str
    n: int
    n_dropped: int


@crimedb.table_function
def sfa_fit(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    id: crimedb.Keys | None = None,
    period: crimedb.Keys | None = None,
    distribution: Distribution = "half_normal",
    time_varying: bool = False,
    area_effects: bool = True,
    period_effects: bool = True,
    frontier: Side = "upper",
    endogenous: list[str] | None = None,
    instrument_lags: Lags = DEFAULT_LAGS,
    anchor: Share | None = None,
    cluster: crimedb.Keys | None = None,
    determinants: crimedb.Terms | None = None,
) -> FrontierModel:
    """Estimate under-reporting with a stochastic frontier, or say that the data can't.

    The log of recorded crime is the formula, plus noise and a symmetric area effect, less a
    one-sided term u; exp(-u) is the share that is reported. `mean_low` and `mean_high` are a 95%
    profile-likelihood interval for `mean_unreported`. Where `identified` is false, `notes` says why
    and the three are NULL. `lr_statistic` compares the fit with the best that has no u.

    Args:
        source: One row for each area, or for each area and period.
        formula: With a natural logarithm on the left, such as `log((count + 1) / population)`.
        id: The area. Without it each row is an area of its own.
        period: A whole number or a date.
        distribution: That of u; `'exponential'` is for cross-sections.
        time_varying: Whether u is multiplied by exp(eta times the periods before the last), as in
            Battese and Coelli (1992).
        area_effects: Whether areas in a panel also differ symmetrically.
        period_effects: Whether each period of a panel has its own intercept. With both false this
            is the classic model.
        frontier: `'lower'` adds u instead, for a cost frontier.
        endogenous: Terms, or their columns, to instrument by their own lags. Their first-stage
            residuals join the formula. `first_stage_f` is the weakest of `first_stage`.
        instrument_lags: The lags that serve as instruments.
        anchor: The mean reporting rate, from a victimisation survey. The rest is estimated, and
            `mean_unreported` is 1 less this even where `identified` is false.
        cluster: Groups of whole areas, for clustered errors.
        determinants: Terms that move mu in a cross-section, as in Battese and Coelli (1995), such
            as `'log(income) + rural'`. u is then truncated normal.

    Example:
        WITH panel AS (FROM demo_data('simulated_underreporting'))
        FROM sfa_fit(panel, 'log(recorded / population) ~ log(density) + log(income)',
                     id := fips, period := year)
    """
    from crimedb_frontier import rows, sample
    from crimedb_frontier.frontier import Frontier
    from crimedb_frontier.panel import Panel

    data = sample.build(
        source,
        formula,
        Panel.read(source, id, period),
        period_effects,
        time_varying,
        endogenous,
        instrument_lags,
        determinants,
    )
    fit = Frontier.fit(data, distribution, frontier, area_effects, cluster)
    return FrontierModel(**rows.of_frontier(fit, source, formula.text, anchor))


@crimedb.table_function
def sfa_within_fit(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    id: crimedb.Keys,
    period: crimedb.Keys | None = None,
    time_varying: bool = False,
    period_effects: bool = True,
    frontier: Side = "upper",
    endogenous: list[str] | None = None,
    instrument_lags: Lags = DEFAULT_LAGS,
    cluster: crimedb.Keys | None = None,
) -> FrontierModel:
    """Fit the fixed-effects frontier: the within estimator, and each area's distance to the best.

    The slopes allow the areas' effects to be correlated with the terms. The level is never
    `identified`, since every lasting difference between areas counts as under-reporting. The
    columns are those of `sfa_fit`.

    Args:
        source: One row for each area and period.
        formula: As for `sfa_fit`.
        id: The area.
        period: As for `sfa_fit`.
        time_varying: Whether the distances decay as in `sfa_fit`. It needs `period_effects`.
        period_effects: As for `sfa_fit`.
        frontier: As for `sfa_fit`.
        endogenous: Terms to instrument by their own lags, as in Arellano and Bover (1995).
        instrument_lags: As for `sfa_fit`.
        cluster: As for `sfa_fit`.

    Example:
        WITH panel AS (FROM demo_data('simulated_underreporting'))
        FROM sfa_within_fit(panel, 'log(recorded / population) ~ log(income)', fips, period := year)
    """
    from crimedb_frontier import rows, sample
    from crimedb_frontier.panel import Panel

    panel = Panel.read(source, id, period)
    data = sample.build(
        source, formula, panel, period_effects, time_varying, endogenous, instrument_lags
    )
    sign = 1 if frontier == "upper" else -1
    return FrontierModel(**rows.of_fixed_effects(data, source, formula.text, sign, cluster))


@crimedb.table_function
def sfa_profile(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    id: crimedb.Keys | None = None,
    period: crimedb.Keys | None = None,
    distribution: Distribution = "half_normal",
    time_varying: bool = False,
    area_effects: bool = True,
    period_effects: bool = True,
    frontier: Side = "upper",
    endogenous: list[str] | None = None,
    instrument_lags: Lags = DEFAULT_LAGS,
    cluster: crimedb.Keys | None = None,
    determinants: crimedb.Terms | None = None,
    shares: list[Share] | None = None,
) -> Profile:
    """Trace the likelihood of `sfa_fit`'s model against the mean share that goes unreported.

    `lr_statistic` is twice the fall from the best fit, and `in_interval` says whether `loglik`
    reaches `cutoff`, that of the 95% interval. A curve that stays above it toward 0 means that the
    level is not identified. `save_chart` draws it as `'likelihood_profile'`.

    Args:
        source: As for `sfa_fit`.
        formula: As for `sfa_fit`.
        id: As for `sfa_fit`.
        period: As for `sfa_fit`.
        distribution: As for `sfa_fit`.
        time_varying: As for `sfa_fit`.
        area_effects: As for `sfa_fit`.
        period_effects: As for `sfa_fit`.
        frontier: As for `sfa_fit`.
        endogenous: As for `sfa_fit`.
        instrument_lags: As for `sfa_fit`.
        cluster: As for `sfa_fit`.
        determinants: As for `sfa_fit`.
        shares: The values of `mean_unreported` to try. NULL takes 2% to 98%, the best, and 0 for
            the best model with no one-sided term.

    Example:
        WITH panel AS (FROM demo_data('simulated_underreporting'))
        FROM sfa_profile(panel, 'log(recorded / population) ~ log(density) + log(income)',
                         id := fips, period := year, shares := [0.1, 0.3, 0.5])
    """
    from crimedb_frontier import profile, rows, sample, verdict
    from crimedb_frontier.frontier import Frontier
    from crimedb_frontier.panel import Panel

    if shares == []:
        raise crimedb.InputError("shares is empty; list some, or leave it out")
    data = sample.build(
        source,
        formula,
        Panel.read(source, id, period),
        period_effects,
        time_varying,
        endogenous,
        instrument_lags,
        determinants,
    )
    fit = Frontier.fit(data, distribution, frontier, area_effects, cluster)
    inflation = fit.inflation()
    rows.note_reasons(fit.reasons(verdict.lr_p_value(fit.estimate, inflation)))
    tried = np.unique(shares or profile.default_shares(fit.estimate))
    summits = profile.along(fit.estimate, 1 - tried)
    if shares is None:
        tried, summits = np.r_[0, tried], [fit.estimate.rival, *summits]
    loglik = np.array([fit.loglik(summit) for summit in summits])
    best = max(fit.loglik(fit.estimate.best), fit.loglik(fit.estimate.rival), *loglik)
    cutoff = best - profile.CHI_SQUARE_95 * inflation / 2
    sigma_u, _, sigma_area = np.array([fit.sigmas(summit) for summit in summits]).T
    return Profile(
        mean_unreported=tried,
        loglik=loglik,
        lr_statistic=2 * (best - loglik),
        in_interval=loglik >= cutoff,
        cutoff=cutoff,
        sigma_u=sigma_u,
        sigma_area=sigma_area,
    )


@crimedb.table_function
def hausman(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    id: crimedb.Keys,
    period: crimedb.Keys | None = None,
    period_effects: bool = True,
    robust: bool = False,
) -> Hausman:
    """Test whether the areas' effects are correlated with the terms (Hausman 1978).

    If they are, random effects, and so `sfa_fit`, give biased slopes. `preferred` is
    `fixed effects` where `p_value` is under 0.05, and otherwise `random effects`.

    Args:
        source: One row for each area and period.
        formula: The model.
        id: The area.
        period: For `lag()` and the period effects.
        period_effects: Whether both models give each period its own intercept.
        robust: Whether to allow for unequal and serially correlated noise.

    Example:
        WITH panel AS (FROM demo_data('nc_murders'))
        FROM hausman(panel, 'log((murders + 1) / population) ~ log(income)', fips)
    """
    from scipy import special

    from crimedb_frontier import sample, within
    from crimedb_frontier.panel import Panel

    data = sample.build(source, formula, Panel.read(source, id, period), period_effects)
    statistic, df = within.hausman(data, robust)
    p_value = float(special.chdtrc(df, statistic))
    return Hausman(
        statistic=statistic,
        df=df,
        p_value=p_value,
        preferred="fixed effects" if p_value < 0.05 else "random effects",
        n=len(data.y),
        n_dropped=source.n_dropped + len(source) - len(data.y),
    )
