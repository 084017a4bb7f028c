"""The maximum-likelihood estimates that the families share: Poisson and NB2."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammaln

from crimedb import Design, InputError, Numbers
from crimedb_counts import checks, nb2

CONVERGED = 1e-8
# A fit on a sample of a large table leaves only two or three passes over all of it.
SAMPLE_ABOVE, SAMPLE_SHARE = 100_000, 16
# A gain in log-likelihood below this is rounding.
NO_GAIN = 1e-7


@dataclass(frozen=True)
class Counts:
    """`matrix` is column-major and standardised, with its rows in no meaningful order."""

    matrix: Numbers
    y: Numbers
    offset: Numbers
    has_intercept: bool


@dataclass(frozen=True)
class Estimate:
    """The coefficients are followed, in `information` and the scores, by `extras`.

    Attributes:
        mean: Each row's mean, before any zero inflation.
        linear_scores: Each row's derivative by its linear predictor.
        extra_scores: The same for each extra parameter.
    """

    coefficients: Numbers
    loglik: float
    information: Numbers
    converged: bool
    mean: Numbers
    linear_scores: Numbers
    extras: dict[str, float] = field(default_factory=dict)
    extra_scores: tuple[Numbers, ...] = ()


def whole_offset(design: Design, exposure: Numbers | None) -> Numbers:
    offset = np.zeros(len(design.rows)) if design.offset is None else design.offset
    if exposure is None:
        return offset
    checks.refuse_logged(exposure[design.rows])
    logs = np.log(exposure[design.rows])
    if offset.any() and np.allclose(offset, logs):
        raise InputError("exposure repeats the formula's offset() and would count twice; drop one")
    return np.asarray(offset + logs)


def pearson_terms(y: Numbers, mean: Numbers) -> Numbers:
    return np.asarray((y - mean) ** 2 / np.maximum(mean, 1e-300))


def poisson(counts: Counts) -> Estimate:
    width = counts.matrix.shape[1]
    start = np.zeros(width + 1)
    if counts.has_intercept:
        start[0] = nb2.first_intercept(counts.y, counts.offset)
    else:
        start[:width] = np.linalg.lstsq(counts.matrix, np.log(counts.y + 0.5) - counts.offset)[0]
    return _newton(counts, start, 0.0)


def negative_binomial(counts: Counts, plain: Estimate) -> Estimate:
    """NB2, or the Poisson fit `plain` where that is the maximum."""
    alpha, floor = nb2.first_alpha(counts.y, plain.mean)
    found = _newton(counts, np.append(plain.coefficients, alpha), floor)
    return found if found.loglik > plain.loglik + NO_GAIN else plain


def _newton(counts: Counts, point: Numbers, floor: float) -> Estimate:
    columns, y, offset = counts.matrix.T, counts.y, counts.offset
    if len(y) > SAMPLE_ABOVE:
        few = [np.ascontiguousarray(each[..., ::SAMPLE_SHARE]) for each in (columns, y, offset)]
        rough, scratch = point.copy(), np.empty((3, len(y) // SAMPLE_SHARE + 1))
        _, information, decrement = nb2.maximize(few[0], few[1], few[2], rough, scratch, floor)
        # A rare level can be all zeros in the sample, which sends its coefficient far off.
        if decrement < CONVERGED and np.linalg.eigvalsh(information[:-1, :-1])[0] > 1e-3:
            point = rough
    rows = np.empty((3, len(y)))
    loglik, information, decrement = nb2.maximize(columns, y, offset, point, rows, floor)
    size = len(point) - int(point[-1] == 0)
    return Estimate(
        coefficients=point[:-1],
        loglik=loglik - gammaln(y + 1).sum(),
        information=information[:size, :size],
        converged=bool(decrement < CONVERGED),
        mean=rows[0],
        linear_scores=rows[1],
        extras={"alpha": point[-1]} if point[-1] else {},
        extra_scores=(rows[2],) if point[-1] else (),
    )
