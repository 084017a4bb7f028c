"""Scale a design's columns, and name those that the others make redundant."""

from collections.abc import Sequence

import numpy as np

from crimedb._declare.kinds import Numbers
from crimedb._errors import CannotAnalyzeError, listed

INTERCEPT = "Intercept"
# A column with less than this share of its variance to itself is a combination of the others.
COLLINEAR = 1e-11


def standardize(matrix: Numbers, names: Sequence[str]) -> Numbers:
    """Scale `matrix` in place, so that a fit needs no tuning, and check its rank.

    It is also centred if the first of `names` is `INTERCEPT`. Returns T: estimates on the new
    matrix become `T @ estimates`, and their covariance `T @ covariance @ T.T`.
    """
    size, width = matrix.shape
    if size <= width:
        raise CannotAnalyzeError(
            f"formula has {width} coefficients for {size} complete rows; drop terms or add rows"
        )
    means = np.zeros(width)
    if width and names[0] == INTERCEPT:
        means[1:] = matrix[:, 1:].sum(axis=0) / size
        matrix -= means
    gram = matrix.T @ matrix
    scales = np.sqrt(gram.diagonal() / size)
    # What is left of a constant after centring is rounding.
    is_constant = scales <= 1e-13 * np.abs(means)
    if is_constant.any():
        name = names[int(is_constant.argmax())]
        raise CannotAnalyzeError(f"{name} is constant in these rows; drop it from the formula")
    matrix /= scales
    _refuse_collinear(gram / np.outer(scales, scales * size), names)
    back = np.diag(1 / scales)
    back[0] -= means / scales
    return back


def _refuse_collinear(correlations: Numbers, names: Sequence[str]) -> None:
    from scipy.linalg import lapack

    root, failed_at = lapack.dpotrf(correlations)
    weak = np.flatnonzero(root.diagonal()[: failed_at - 1 if failed_at else None] ** 2 < COLLINEAR)
    if not (failed_at or len(weak)):
        return
    column = int(weak[0] if len(weak) else failed_at - 1)
    parts = np.linalg.solve(correlations[:column, :column], correlations[:column, column])
    others = [names[n] for n in np.flatnonzero(np.abs(parts) > 1e-5).tolist()]
    raise CannotAnalyzeError(
        f"{names[column]} is collinear with {listed(others, 8)}; drop one of them from the formula"
    )
