"""The spatial lag and error models, on spreg's concentrated likelihoods.

spreg's own fits invert an n x n matrix for their errors, which stops at a few thousand areas. The
three traces that the errors need come here from a sparse factorisation instead.
"""

import math
from typing import Any

import numpy as np
from scipy import optimize, sparse
from scipy.linalg import block_diag
from scipy.sparse.linalg import splu
from spreg.ml_error import err_c_loglik_sp
from spreg.ml_lag import lag_c_loglik_sp

import crimedb
from crimedb import Numbers
from crimedb_regression.linear import Fit, outcome, refuse_perfect_fit

EDGE = 1 - 1e-6
MAX_LINKS = 10_000_000
# Above this many areas the traces are averaged over random vectors, to about 0.1%.
EXACT_UP_TO = 4000
PROBES, PROBES_PER_BATCH = 512, 64


def fit(design: crimedb.Design, matrix: Any, kind: str) -> Fit:
    crimedb.check_limit(matrix.nnz, MAX_LINKS, "links", "use sparser weights, such as knn_weights")
    if not matrix.nnz:
        raise crimedb.CannotAnalyzeError("weights gives none of these areas a neighbor; widen it")
    if islands := int((np.diff(matrix.indptr) == 0).sum()):
        crimedb.note(f"Areas with no neighbors, whose lag counts as 0: {islands:,}.")
    back = design.standardize()
    x, y, size = design.matrix, outcome(design), len(design.rows)
    links, identity = sparse.csc_matrix(matrix), sparse.identity(size, format="csc")
    # An offset is no part of what spills over in the error model, and is in the lag model.
    y_lag, x_lag = links @ (design.response if kind == "lag" else y), links @ x
    both = np.column_stack([y, y_lag])
    rest = both - x @ np.linalg.lstsq(x, both)[0]
    refuse_perfect_fit(design, rest[:, 0])

    def loglik(rho: float) -> float:
        crimedb.checkpoint()
        if kind == "lag":
            loss = lag_c_loglik_sp(rho, size, rest[:, :1], rest[:, 1:], identity, links)
        else:
            loss = err_c_loglik_sp(rho, size, both[:, :1], both[:, 1:], x, x_lag, identity, links)
        return float(-np.ravel(loss)[0] - size / 2 * (math.log(2 * math.pi) + 1))

    rho = optimize.minimize_scalar(
        lambda rho: -loglik(rho), bounds=(-EDGE, EDGE), method="bounded", options={"xatol": 1e-9}
    ).x
    step = min(1e-4, (1 - abs(rho)) / 2)
    below, at, above = (loglik(rho + change) for change in (-step, 0, step))
    slope, curvature = (above - below) / (2 * step), (2 * at - above - below) / step**2
    converged = bool(abs(rho) < 0.99999 and curvature > 0 and slope**2 / curvature < 1e-6)
    if not converged:
        crimedb.note("The spatial parameter is at its limit, so there are no errors; add a trend.")

    filtered = x if kind == "lag" else x - rho * x_lag
    coefficients = np.linalg.lstsq(filtered, y - rho * y_lag)[0]
    variance = float(np.mean((y - rho * y_lag - filtered @ coefficients) ** 2))
    solve = splu(identity - rho * links).solve
    # How the mean moves with rho, which it does only in the lag model.
    systematic = x @ coefficients + (design.response - y)
    pull = links @ solve(systematic) if kind == "lag" else np.zeros(size)
    first, second = _traces(links, solve)
    slopes = np.column_stack([filtered, pull]) / math.sqrt(variance)
    information = slopes.T @ slopes
    information[-1, -1] += second - 2 * first**2 / size
    back = block_diag(back, 1)
    return Fit(
        names=[*design.names, "rho" if kind == "lag" else "lambda"],
        estimates=back @ np.append(coefficients, rho),
        covariance=back @ np.linalg.inv(information) @ back.T * (1 if converged else math.nan),
        loglik=at,
        sigma=math.sqrt(variance),
        plain_loglik=loglik(0.0),
        converged=converged,
    )


def _traces(links: Any, solve: Any) -> Numbers:
    """With B = W (I - rho W)⁻¹: the trace of B, and that of BB + B'B."""
    size = links.shape[0]
    count = size if size <= EXACT_UP_TO else PROBES

    def batch(first: int) -> list[float]:
        width = min(PROBES_PER_BATCH, count - first)
        if size <= EXACT_UP_TO:
            probes = np.eye(size, width, -first)
        else:
            probes = np.random.default_rng(first).choice([-1, 1], (size, width)) / math.sqrt(count)
        once = links @ solve(probes)
        return [np.sum(probes * once), np.sum(probes * (links @ solve(once))) + np.sum(once**2)]

    return np.asarray(
        np.sum(crimedb.parallel_map(batch, range(0, count, PROBES_PER_BATCH)), axis=0)
    )
