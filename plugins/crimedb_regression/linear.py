"""Least squares, and the model row that the spatial fits share with it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc
from statsmodels.regression.linear_model import OLS

import crimedb
from crimedb import Integers, Numbers


@dataclass(frozen=True)
class Fit:
    """In a spatial model the last of `names` is its spatial parameter."""

    names: list[str]
    estimates: Numbers
    covariance: Numbers
    loglik: float
    sigma: float
    r2: float = math.nan
    degrees_of_freedom: float | None = None
    plain_loglik: float | None = None
    converged: bool = True

    def columns(
        self, kind: str, formula: crimedb.Formula, design: crimedb.Design
    ) -> dict[str, Any]:
        errors = np.sqrt(self.covariance.diagonal())
        common = crimedb.model_columns(
            kind=kind,
            formula=formula.text,
            n=len(design.rows),
            n_dropped=design.n_dropped,
            loglik=self.loglik,
            parameters=len(self.names) + 1,
            converged=self.converged,
            terms=self.names,
            estimates=self.estimates,
            std_errors=errors,
            degrees_of_freedom=self.degrees_of_freedom,
            state={
                "design": design.state,
                "coefficients": self.estimates,
                "covariance": self.covariance,
                "sigma": self.sigma,
            },
        )
        spatial = dict.fromkeys(["rho", "rho_se", "lr_statistic", "lr_p"], math.nan)
        if self.plain_loglik is not None:
            gain = max(2 * (self.loglik - self.plain_loglik), 0)
            spatial = dict(
                zip(spatial, [self.estimates[-1], errors[-1], gain, chdtrc(1, gain)], strict=True)
            )
        return common | spatial | {"sigma": self.sigma, "r2": self.r2}


def outcome(design: crimedb.Design) -> Numbers:
    return design.response if design.offset is None else design.response - design.offset


def refuse_perfect_fit(design: crimedb.Design, residuals: Numbers) -> None:
    if np.abs(residuals).max() <= 1e-12 * np.abs(outcome(design)).max():
        raise crimedb.CannotAnalyzeError(
            f"{design.response_name} is constant or follows exactly from the formula, so there is "
            "no error to estimate; drop the term that repeats it"
        )


def least_squares(
    design: crimedb.Design, groups: Integers | None = None, robust: bool = False
) -> Fit:
    back = design.standardize()
    options: dict[str, Any] = {"cov_type": "HC1" if robust else "nonrobust"}
    degrees = len(design.rows) - len(design.names)
    if groups is not None:
        degrees = int(groups.max())
        options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    found = OLS(outcome(design), design.matrix).fit(**options)
    refuse_perfect_fit(design, found.resid)
    return Fit(
        names=design.names,
        estimates=back @ found.params,
        covariance=back @ found.cov_params() @ back.T,
        loglik=found.llf,
        sigma=math.sqrt(found.scale),
        r2=found.rsquared,
        degrees_of_freedom=degrees,
    )
