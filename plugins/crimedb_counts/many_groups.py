"""Fit many small groups in one go. A group with anything unusual is left to `fitting`."""

from typing import Any

import numpy as np
from scipy.special import gammaln

import crimedb
from crimedb import Integers, Numbers
from crimedb_counts import checks, estimates, nb2
from crimedb_counts.rows import Fits, model_rows

ROWS_PER_BATCH = 10_000
LARGEST_MEAN_SIZE = 5_000
# Nearer to collinear than this, a group needs the full check.
WELL_CONDITIONED = 1e-7


def fit(
    groups: Integers,
    source: crimedb.Frame,
    formula: crimedb.Formula,
    family: str,
    exposure: Numbers | None,
    cluster: crimedb.Keys | None,
    robust: bool,
    eliminate: float | None,
) -> tuple[Integers, dict[str, Any]] | None:
    is_plain = cluster is None and not robust and not eliminate and formula.is_row_by_row
    are_small = len(groups) <= LARGEST_MEAN_SIZE * (groups[-1] + 1)
    if not (is_plain and are_small and family in ("poisson", "negative_binomial")):
        return None
    design = formula.design(source)
    checks.refuse_non_counts(source, design)
    numbers, starts, sizes = np.unique(groups[design.rows], return_index=True, return_counts=True)
    width, y, offset = len(design.names), design.response, estimates.whole_offset(design, exposure)
    if not design.has_intercept or sizes.mean() <= width:
        return None

    with np.errstate(all="ignore"):
        back, varies = _standardize(design.matrix, starts, sizes)
        bounds, points, mean = np.append(starts, len(y)), np.zeros((len(sizes), width + 1)), y * 0

        def maximize(points: Numbers, with_alpha: bool) -> list[Numbers]:
            def batch(first: int) -> tuple[Numbers, Numbers, Numbers]:
                runs, own = bounds[first : first + size + 1], points[first : first + size]
                return nb2.maximize_each(design.matrix, y, offset, runs, own, mean, with_alpha)

            size = max(1, ROWS_PER_BATCH * len(sizes) // len(y))
            found = crimedb.parallel_map(batch, range(0, len(sizes), size))
            return [np.concatenate(each) for each in zip(*found, strict=True)]

        plain, information, decrement = maximize(points, with_alpha=False)
        information[:, -1, :] = information[:, :, -1] = 0
        information[:, -1, -1] = information[:, 0, 0]
        usable = varies & (sizes > width) & (decrement < estimates.CONVERGED)
        usable &= np.minimum.reduceat(mean, starts) > checks.VANISHED
        spreads = np.linalg.eigvalsh(information[usable])
        usable[usable] = spreads[:, 0] > WELL_CONDITIONED * spreads[:, -1]
        loglik = plain
        if family == "negative_binomial":
            wider = points.copy()
            loglik, wider_information, decrement = maximize(wider, with_alpha=True)
            gains = loglik > plain + estimates.NO_GAIN
            usable &= ~gains | (decrement < estimates.CONVERGED)
            points[gains], information[gains] = wider[gains], wider_information[gains]
            loglik = np.where(gains, loglik, plain)

    factorials = np.add.reduceat(gammaln(y + 1), starts)[usable]
    covariance, back, points = np.linalg.inv(information[usable]), back[usable], points[usable]
    fits = Fits(
        n=sizes[usable],
        n_dropped=(np.bincount(groups)[numbers] - sizes)[usable],
        converged=usable[usable],
        loglik=loglik[usable] - factorials,
        poisson_loglik=plain[usable] - factorials,
        pearson=np.add.reduceat(estimates.pearson_terms(y, mean), starts)[usable],
        coefficients=np.einsum("gij,gj->gi", back, points[:, :-1]),
        covariance=back @ covariance[:, :-1, :-1] @ back.transpose(0, 2, 1),
        alpha=points[:, -1],
        alpha_variance=covariance[:, -1, -1],
        zero_share=np.zeros(len(points)),
    )
    rows = model_rows(fits, family, formula.text, design, exposure is not None, True)
    return numbers[usable], rows


def _standardize(matrix: Numbers, starts: Integers, sizes: Integers) -> tuple[Numbers, Any]:
    """`Design.standardize` within each group, and whether all the group's columns vary."""
    back = np.zeros((len(sizes), matrix.shape[1], matrix.shape[1]))
    back[:, 0, 0], varies = 1, np.ones(len(sizes), dtype=bool)
    for number, column in enumerate(matrix.T[1:], 1):
        means = np.add.reduceat(column, starts) / sizes
        column -= np.repeat(means, sizes)
        scales = np.sqrt(np.add.reduceat(column**2, starts) / sizes)
        column /= np.repeat(scales, sizes)
        back[:, 0, number], back[:, number, number] = -means / scales, 1 / scales
        varies &= scales > WELL_CONDITIONED * np.abs(means)
    return back, varies
