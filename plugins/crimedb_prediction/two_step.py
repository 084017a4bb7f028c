"""Nested cross-validation of trees on features, then a Gaussian process on what they leave."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

import crimedb
from crimedb_prediction import learners
from crimedb_prediction.sample import Floats, Positions, Sample
from crimedb_prediction.threads import one_blas_thread

PARTS = 10
# Length scales as shares of the areas' root mean square distance, and ratios of signal to noise.
LENGTH_SCALES = np.geomspace(0.04, 2.5, 10)
RATIOS = np.append(0, np.geomspace(0.02, 200, 17))


@dataclass(frozen=True)
class HeldOut:
    """For each area, from models that never saw its fold's outcomes."""

    fold: Positions
    baseline: Floats
    step_1: Floats
    step_2: Floats
    learner: NDArray[Any]
    length_scale: Floats


def cross_validate(sample: Sample, fold: Positions, names: list[str], seed: int) -> HeldOut:
    x, y, weights = sample.features, sample.outcome, sample.weights
    tests = [np.flatnonzero(fold == number) for number in range(fold.max() + 1)]

    def predict(name: str, held: NDArray[np.bool_]) -> Floats:
        predictions = np.full(len(y), np.nan)
        model = learners.fit(name, x[~held], y[~held], weights[~held], False, seed)
        predictions[held] = model(x[held])
        return predictions

    # The rows fall into parts, and each outer fold within one side: a part, or a few of them. A
    # model without a side and a part gives out-of-fold residuals in that part which owe nothing to
    # that side. So the folds of a side share these fits, and so do the two orders of a pair.
    side = fold % PARTS
    ranks = np.argsort(np.argsort(side, kind="stable"))
    part = side if len(tests) >= PARTS // 2 else side + len(tests) * (ranks % 3)
    pairs = list(itertools.product(np.unique(side), np.unique(part)))
    masks = {(a, b): (side == a) | (part == b) for a, b in pairs}
    distinct = {mask.tobytes(): mask for mask in masks.values()}
    jobs = list(itertools.product(names, distinct))
    fits = crimedb.parallel_map(lambda job: predict(job[0], distinct[job[1]]), jobs, portable=True)
    fitted = dict(zip(jobs, fits, strict=True))
    inner = {(name, a): np.empty(len(y)) for name in names for a in np.unique(side)}
    for name, (a, b) in itertools.product(names, pairs):
        inner[name, a][part == b] = (y - fitted[name, masks[a, b].tobytes()])[part == b]

    def first_step(test: Positions) -> tuple[str, Floats, Floats]:
        held = fold == fold[test[0]]
        residuals = {name: np.where(held, 0, inner[name, side[test[0]]]) for name in names}
        best = min(names, key=lambda name: weights @ residuals[name] ** 2)
        return best, residuals[best], predict(best, held)[test]

    chosen, residuals, predictions = zip(
        *crimedb.parallel_map(first_step, tests, portable=True), strict=True
    )
    step_1 = np.empty(len(y))
    step_1[np.concatenate(tests)] = np.concatenate(predictions)
    step_2, lengths = krige(sample.places, weights, np.array(residuals), tests)
    baseline = [np.average(np.delete(y, test), weights=np.delete(weights, test)) for test in tests]
    return HeldOut(fold, np.array(baseline)[fold], step_1, step_2, np.array(chosen)[fold], lengths)


def krige(
    places: Floats, weights: Floats, residuals: Floats, tests: list[Positions]
) -> tuple[Floats, Floats]:
    """Predict each fold's rows from its row of `residuals`, which is zero on them.

    Each fold takes the length scale and ratio of highest marginal likelihood on the other rows,
    whose noise falls with their weights. Likelihood and prediction follow from the precision matrix
    of all rows by a block update, so one decomposition for each length scale serves every fold.
    """
    size = len(weights)
    squares = squareform(pdist(places, "sqeuclidean"))
    typical = np.sqrt(squares.mean())
    root = np.sqrt(weights / weights.mean())
    scaled = residuals * root

    def fit_all_folds(length: float) -> Floats:
        """The rows deviance, prediction and length scale, with a column for each area."""
        values, vectors = np.linalg.eigh(np.exp(-0.5 * squares / length**2) * np.outer(root, root))
        inverse = 1 / (1 + np.outer(RATIOS, np.maximum(values, 0)))
        log_determinant = -np.log(inverse).sum(axis=1)
        result = np.empty((3, size))
        for test, rotated in zip(tests, scaled @ vectors, strict=True):
            crimedb.checkpoint()
            own = vectors[test]
            block = np.array([(own * each) @ own.T for each in inverse])
            pull = (inverse * rotated) @ own.T
            predicted = -np.linalg.solve(block, pull[..., None])[..., 0]
            misfit = np.maximum(inverse @ rotated**2 + (pull * predicted).sum(axis=1), 1e-300)
            deviance = (size - len(test)) * np.log(misfit) + log_determinant
            deviance += np.linalg.slogdet(block)[1]
            best = deviance.argmin()
            result[0, test] = deviance[best]
            result[1, test] = predicted[best] / root[test] if best else 0
            result[2, test] = length if best else np.nan
        return result

    with one_blas_thread():
        results = np.array(crimedb.parallel_map(fit_all_folds, typical * LENGTH_SCALES))
    _, predictions, lengths = results[results[:, 0].argmin(axis=0), :, np.arange(size)].T
    return predictions, lengths
