"""The declarations. Each imports its numerics when it is first called."""

from typing import Annotated, Any, Literal

import crimedb


class LinearModel(crimedb.Model):
    sigma: float
    r2: float
    rho: float
    rho_se: float
    lr_statistic: float
    lr_p: float


class Diagnostics(crimedb.Summary):
    test: crimedb.Texts
    statistic: crimedb.Numbers
    df: Annotated[list[int | None], crimedb.SqlType("BIGINT")]
    p_value: crimedb.Numbers
    z: crimedb.Numbers
    n: int
    n_dropped: int


@crimedb.table_function(by=False)
def coefficients(models: crimedb.Relation) -> crimedb.Query[Any]:
    """List the coefficients of any models, one row each.

    Returns `kind, term, estimate, std_error, z, p_value, ci_low, ci_high, notes`, after `grp` if
    the models have it. The interval is 95%. For least squares and quasi-Poisson, `z` is Student's
    t. A model without coefficients gives one row of NULLs.

    Args:
        models: Rows from any `*_fit` function.

    Example:
        WITH panel AS (FROM demo_data('nc_murders')),
             m AS (FROM ols_fit(panel, 'log(income) ~ log(density)', by := year))
        FROM coefficients(m)
    """
    return crimedb.Query(f"""
        SELECT COLUMNS(lambda c: c IN ('grp', 'kind')),
               unnest(if(len(coefficients) > 0, coefficients, [NULL]), recursive := true), notes
        FROM {models}""")


@crimedb.table_function
def ols_fit(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    cluster: crimedb.Keys | None = None,
    robust: bool = False,
) -> LinearModel:
    """Fit a linear regression by least squares.

    It returns the columns of `spatial_fit`, with the spatial ones NULL, so `UNION ALL` compares
    them. As in R, `aic` and `bic` count `sigma` as a parameter.

    Args:
        source: The rows.
        formula: The outcome and its predictors.
        cluster: Makes the errors allow for any dependence among rows with the same value.
        robust: Makes the errors allow for unequal variances (HC1).

    Example:
        WITH recent AS (FROM demo_data('nc_murders') WHERE year = 1996)
        FROM ols_fit(recent, 'I(1e5 * murders / population) ~ log(density) + income')
    """
    from crimedb_regression import linear

    design = formula.design(source)
    found = linear.least_squares(design, design.clusters(cluster), robust)
    return LinearModel(**found.columns("ols", formula, design))


@crimedb.table_function
def spatial_fit(
    source: crimedb.Frame,
    id: crimedb.Ids,
    formula: crimedb.Formula,
    weights: crimedb.Weights,
    kind: Literal["lag", "error"] = "lag",
) -> LinearModel:
    """Fit a spatial lag or spatial error regression by maximum likelihood.

    The lag model is y = rho * Wy + Xb + e, and the error model y = Xb + u with u = rho * Wu + e.
    Among the coefficients, rho is named `rho` in the first and `lambda` in the second. `lr_p`
    tests against least squares. In a lag model a coefficient is not the whole effect: with the
    feedback through neighbours, a change everywhere has 1 / (1 - rho) times as much.

    Args:
        source: One row for each area.
        id: The area's id in `weights`.
        formula: The outcome and its predictors.
        weights: Who neighbours whom. Each row is scaled to add up to 1.
        kind: Where the dependence lies.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             recent AS (FROM demo_data('nc_murders') WHERE year = 1996)
        FROM spatial_fit(recent, fips, 'log(income) ~ log(density)', w, kind := 'error')
    """
    from crimedb_regression import spatial

    design = formula.design(source)
    found = spatial.fit(design, weights.subset(design.rows).standardized().matrix, kind)
    return LinearModel(**found.columns(f"spatial_{kind}", formula, design))


@crimedb.table_function
def spatial_diagnostics(
    source: crimedb.Frame,
    id: crimedb.Keys,
    formula: crimedb.Formula,
    weights: crimedb.Weights,
    period: crimedb.Keys | None = None,
    area_effects: bool = False,
) -> Diagnostics:
    """Test the residuals of a least-squares fit for spatial dependence, and for its kind.

    The tests are `residual_moran` and the Lagrange multiplier tests `lm_error, lm_lag,
    robust_lm_error, robust_lm_lag, sarma` (Anselin and others 1996). If both plain tests reject,
    prefer the model whose robust test is larger.

    Args:
        source: One row for each area, or for each area and period.
        id: The area's id in `weights`.
        formula: The outcome and its predictors.
        weights: Who neighbours whom. Each row is scaled to add up to 1.
        period: Makes it a pooled panel, in which areas are neighbours within each period.
        area_effects: Removes each area's own level first. The panel must be balanced.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom)),
             panel AS (FROM demo_data('nc_murders'))
        FROM spatial_diagnostics(panel, fips, 'log(income) ~ log(density)', w, period := year)
    """
    from crimedb_regression import diagnostics
    from crimedb_regression.panel import Panel

    panel, design = Panel(source, id, period), formula.design(source)
    columns = diagnostics.run(design, weights, id, panel, area_effects)
    return Diagnostics(**columns, n=len(design.rows), n_dropped=design.n_dropped)
