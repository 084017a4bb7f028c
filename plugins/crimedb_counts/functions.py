"""The declarations. Each imports its numerics when it is first called."""

import contextlib
import typing
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

import crimedb
from crimedb import Range

Family = Literal[
    "negative_binomial",
    "poisson",
    "quasi_poisson",
    "nb1",
    "generalized_poisson",
    "zero_inflated_poisson",
    "zero_inflated_nb",
]
FAMILIES = typing.get_args(Family)
Exposure = Annotated[crimedb.Numbers, Range(above=0)] | None


class CountModel(crimedb.Model):
    alpha: float
    alpha_se: float
    wald_z: float
    lr_statistic: float
    lr_p: float
    dispersion: float
    zero_share: float


class Prediction(crimedb.PerRow):
    expected: crimedb.Numbers
    expected_rate: crimedb.Numbers
    residual: crimedb.Numbers
    pearson_residual: crimedb.Numbers
    prediction_low: crimedb.Numbers
    prediction_high: crimedb.Numbers


def _many_groups(groups: crimedb.Integers, **arguments: Any) -> tuple[Any, CountModel] | None:
    from crimedb_counts import many_groups

    found = many_groups.fit(groups, **arguments)
    return found and (found[0], CountModel(**found[1]))


@crimedb.table_function(shortcut=partial(_many_groups, family="negative_binomial"))
def nb_fit(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    exposure: Exposure = None,
    cluster: crimedb.Keys | None = None,
    robust: bool = False,
    eliminate: crimedb.Level | None = None,
) -> CountModel:
    """Fit a negative binomial regression (NB2), with its dispersion estimated.

    The mean is exposure * exp(x'b) and the variance mean + alpha * mean². `lr_p` tests alpha = 0
    against half a chi-square, since that lies on the boundary, and `wald_z` is alpha over its
    error. Without overdispersion the result is the Poisson fit, with alpha 0 and a note.

    Args:
        source: One row for each count.
        formula: The count and its predictors.
        exposure: The size of what is at risk, such as the population. Not its logarithm.
        cluster: Makes the errors allow for any dependence among rows with the same value.
        robust: Gives sandwich errors in place of those from the observed Hessian.
        eliminate: Drops whole terms, the weakest first, until each has a p-value under this.

    Example:
        WITH panel AS (FROM demo_data('nc_murders'))
        FROM nb_fit(panel, 'murders ~ log(density) + tertile(income)',
                    exposure := population, cluster := fips)
    """
    return count_fit(source, formula, "negative_binomial", exposure, cluster, robust, eliminate)


@crimedb.table_function(shortcut=partial(_many_groups, family="poisson"))
def poisson_fit(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    exposure: Exposure = None,
    cluster: crimedb.Keys | None = None,
    robust: bool = False,
    eliminate: crimedb.Level | None = None,
) -> CountModel:
    """Fit a Poisson regression.

    `dispersion` is Pearson's chi-square per degree of freedom. Well above 1, it means that the
    plain errors are too small, and a note says so.

    Args:
        source: One row for each count.
        formula: The count and its predictors.
        exposure: The size of what is at risk, such as the population. Not its logarithm.
        cluster: As for `nb_fit`.
        robust: As for `nb_fit`.
        eliminate: As for `nb_fit`.

    Example:
        WITH panel AS (FROM demo_data('nc_murders'))
        FROM poisson_fit(panel, 'murders ~ log(density)', exposure := population, by := year)
    """
    return count_fit(source, formula, "poisson", exposure, cluster, robust, eliminate)


@crimedb.table_function(shortcut=_many_groups)
def count_fit(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    family: Family = "negative_binomial",
    exposure: Exposure = None,
    cluster: crimedb.Keys | None = None,
    robust: bool = False,
    eliminate: crimedb.Level | None = None,
) -> CountModel:
    """Fit a count regression of any family.

    All the fits return the same columns, so `UNION ALL` compares them by `aic` and `bic`.
    `lr_statistic` and `lr_p` test each against Poisson. `zero_share` is the share of rows that a
    zero-inflated model takes to be always zero.

    Args:
        source: One row for each count.
        formula: The count and its predictors.
        family: How the counts vary around their mean.
        exposure: The size of what is at risk, such as the population. Not its logarithm.
        cluster: As for `nb_fit`.
        robust: As for `nb_fit`.
        eliminate: As for `nb_fit`.

    Example:
        WITH recent AS (FROM demo_data('nc_murders') WHERE year = 1996)
        FROM count_fit(recent, 'murders ~ log(density)', family := 'nb1', exposure := population)
    """
    from crimedb_counts import fitting

    return CountModel(**fitting.fit(source, formula, family, exposure, cluster, robust, eliminate))


@crimedb.table_function
def count_predict(
    models: crimedb.Models,
    source: crimedb.Frame,
    exposure: crimedb.Amounts | None = None,
    level: crimedb.Level = 0.95,
) -> Prediction:
    """Add each row's expected count, and the range in which its count should fall.

    `expected_rate` is per unit of exposure. The residuals are NULL where the count is unknown, and
    `pearson_residual` is in standard deviations. The range allows for chance and for the error of
    the coefficients.

    Args:
        models: A model from `nb_fit`, `poisson_fit` or `count_fit`; with `by`, one for each group.
        source: Any rows with the formula's predictors.
        exposure: Needed if, and only if, the model was fitted with one.
        level: The share of counts that the range should hold.

    Example:
        WITH past AS (FROM demo_data('nc_murders') WHERE year < 1996),
             recent AS (FROM demo_data('nc_murders') WHERE year = 1996),
             m AS (FROM nb_fit(past, 'murders ~ tertile(density)', exposure := population))
        FROM count_predict(m, recent, exposure := population)
    """
    from crimedb_counts import prediction

    columns = {name: np.full(len(source), np.nan) for name in Prediction.__annotations__}
    is_left_out = np.ones(len(source), dtype=bool)
    with models.opened(*FAMILIES) as stored:
        state = stored["state"]
        if state["has_exposure"] != (exposure is not None):
            raise crimedb.InputError(
                "the model was fitted with an exposure; give it too, or exposure := 1 for rates"
                if exposure is None
                else "the model was fitted without an exposure; drop it here, or fit again with it"
            )
        with contextlib.suppress(crimedb.NoCompleteRowsError):
            design = crimedb.Design.restore(state["design"], source)
            size = np.ones(len(design.rows)) if exposure is None else exposure[design.rows]
            predicted = prediction.predict(stored["kind"], state, design, size, level)
            for name, values in predicted.items():
                columns[name][design.rows] = values
            is_left_out[design.rows] = False
    crimedb.note("Left out: a predictor is missing.", is_left_out)
    crimedb.note(
        "The predictors are too extreme to predict from.",
        ~is_left_out & np.isnan(columns["expected"]),
    )
    if not state["converged"]:
        crimedb.note("The model did not converge.")
    return Prediction(**columns)


@crimedb.table_function(by=False)
def rate_ratios(models: crimedb.Relation) -> crimedb.Query[Any]:
    """List the factor by which each term of a count model multiplies the rate.

    Returns `kind, term, rate_ratio, ci_low, ci_high, p_value, notes`, after `grp` if the models
    have it. The interval is 95%. A ratio is per unit of its term, or against the base level.

    Args:
        models: Rows from `nb_fit`, `poisson_fit` or `count_fit`.

    Example:
        WITH panel AS (FROM demo_data('nc_murders')),
             m AS (FROM nb_fit(panel, 'murders ~ tertile(density)', exposure := population))
        FROM rate_ratios(m)
    """
    no_rates = crimedb.refusal(
        "'models holds one of kind '", "kind", "', which has no rates; use coefficients'"
    )
    return crimedb.Query(f"""
        SELECT COLUMNS(lambda c: c IN ('grp', 'kind')), each.term AS term,
               exp(each.estimate) AS rate_ratio, exp(each.ci_low) AS ci_low,
               exp(each.ci_high) AS ci_high, each.p_value AS p_value, notes
        FROM (SELECT *, unnest(coalesce(coefficients, [NULL])) AS each FROM {models})
        WHERE each.term IS DISTINCT FROM {crimedb.literal(crimedb.INTERCEPT)} AND if(
            kind IS NULL OR list_contains({crimedb.literal(FAMILIES)}, kind), true, {no_rates})""")
