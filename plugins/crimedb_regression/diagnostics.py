"""Moran's I of residuals and the Lagrange multiplier tests, over spreg."""

from typing import Any

import numpy as np
from libpysal.weights import WSP
from scipy import sparse, special
from scipy.linalg import helmert
from spreg.diagnostics_sp import LMtests, MoranRes
from spreg.ols import BaseOLS

import crimedb
from crimedb import Numbers
from crimedb_regression.linear import outcome, refuse_perfect_fit
from crimedb_regression.panel import Panel

TESTS = {"lm_error": "lme", "lm_lag": "lml", "robust_lm_error": "rlme", "robust_lm_lag": "rlml"}
TESTS |= {"sarma": "sarma"}
LASTING_SHARE = 0.1


def run(
    design: crimedb.Design,
    weights: crimedb.Weights,
    ids: crimedb.Keys,
    panel: Panel,
    area_effects: bool,
) -> dict[str, Any]:
    design.standardize()
    areas, periods = panel.areas[design.rows], panel.periods[design.rows]
    order = np.lexsort((areas, periods))
    by_period = np.split(design.rows[order], np.flatnonzero(np.diff(periods[order])) + 1)
    blocks = [weights.among(ids.take(rows)).standardized().matrix for rows in by_period]
    x, y = design.matrix[order], outcome(design)[order]
    if area_effects:
        if len(blocks) < 2 or len(y) != len(blocks) * len(np.unique(areas)):
            raise crimedb.CannotAnalyzeError(
                "area_effects needs every area in each of at least 2 periods; give period, and "
                "filter out the areas with gaps"
            )
        x, y = _within(x, len(blocks)), _within(y, len(blocks)).ravel()
        x = _independent_columns(x)
        blocks = blocks[1:]
    links = sparse.csr_matrix(sparse.block_diag(blocks))
    if not links.nnz:
        raise crimedb.CannotAnalyzeError("weights gives none of these areas a neighbor; widen it")

    fit, neighbors = BaseOLS(y[:, None], x), WSP(links)
    neighbors.s1 = neighbors.trcWtW_WW  # The same sum, which only libpysal's slow class has.
    refuse_perfect_fit(design, fit.u)
    if len(by_period) > 1 and not area_effects:
        _note_lasting_residuals(fit.u.ravel(), areas[order])
    with np.errstate(all="ignore"):
        moran, multipliers = (
            MoranRes(fit, neighbors, z=True),
            LMtests(fit, neighbors, list(TESTS.values())),
        )
    statistics = np.array([getattr(multipliers, name)[0] for name in TESTS.values()], dtype=float)
    # Without a predictor whose lag is new, the two models can't be told apart.
    lagged = links @ fit.predy
    if np.abs(lagged - x @ np.linalg.lstsq(x, lagged)[0]).max() <= 1e-9 * np.abs(y).max():
        statistics[2:] = np.nan
        crimedb.note("Lag and error can't be told apart without a predictor.", np.arange(6) > 2)
    degrees = [1, 1, 1, 1, 2]
    # As in `moran`, islands are left out of n; that scales I and leaves its z-score as it is.
    z = float(np.ravel(moran.zI)[0])
    return {
        "test": np.array(["residual_moran", *TESTS], dtype=object),
        "statistic": np.append(moran.I * np.mean(np.diff(links.indptr) > 0), statistics),
        "df": [None, *degrees],
        "p_value": np.append(2 * special.ndtr(-abs(z)), special.chdtrc(degrees, statistics)),
        "z": np.append(z, np.full(5, np.nan)),
    }


def _within(values: Numbers, periods: int) -> Numbers:
    """Spend a period on each area's level, keeping the errors independent (Lee and Yu 2010)."""
    contrasts = helmert(periods) @ values.reshape(periods, -1)
    return np.asarray(contrasts.reshape(len(values) // periods * (periods - 1), -1))


def _independent_columns(x: Numbers) -> Numbers:
    """A basis for what the predictors, which are standardised, still vary by."""
    basis, spreads, _ = np.linalg.svd(x, full_matrices=False)
    if not (varies := spreads > 1e-8 * len(x) ** 0.5).any():
        raise crimedb.CannotAnalyzeError("no predictor varies within an area; drop area_effects")
    return np.asarray(basis[:, varies])


def _note_lasting_residuals(residuals: Numbers, areas: crimedb.Integers) -> None:
    sizes, sums = np.bincount(areas), np.bincount(areas, residuals)
    pairs, squares = np.sum(sizes * (sizes - 1)), np.sum(residuals**2)
    share = (np.sum(sums**2) - squares) / max(pairs, 1) / (squares / len(residuals))
    if share > LASTING_SHARE:
        crimedb.note(
            f"An area's residuals are correlated over time ({share:.2f}), which makes pooled tests "
            "reject too often; compare area_effects := true."
        )
