"""Losses on held-out rows: of classifiers, and of a model whose features are shuffled."""

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

import crimedb
from crimedb_prediction import learners
from crimedb_prediction.sample import Floats, Positions, Sample
from crimedb_prediction.threads import one_blas_thread


def losses(outcome: Floats, predicted: Floats, is_binary: bool) -> Floats:
    if is_binary:
        return -np.log(np.where(outcome == 1, predicted, 1 - predicted))
    return (outcome - predicted) ** 2


def classify(
    features: Floats,
    outcome: Floats,
    fold: Positions,
    models: list[tuple[str, list[int]]],
    seed: int,
) -> Floats:
    """The axes are the models (a learner and its columns), the folds, and three sums.

    Those are the log-loss, the pairs of a true and a false row that are ranked rightly, and all
    such pairs. Pairs across folds would compare different models, and put even a constant below
    an AUC of 0.5.
    """

    def score(job: tuple[str, list[int], int]) -> tuple[float, float, float]:
        learner, columns, number = job
        own, test = features[:, columns], fold == number
        known, truth = outcome[~test], outcome[test]
        predict = learners.fit(learner, own[~test], known, np.ones(len(known)), True, seed)
        chances = predict(own[test])
        true = truth.sum()
        # Equal rows must tie, whatever BLAS did to their last digits.
        right = rankdata(chances.round(10)) @ truth - true * (true + 1) / 2
        return losses(truth, chances, True).sum(), right, true * (len(truth) - true)

    jobs = [(*model, number) for model in models for number in range(fold.max() + 1)]
    with one_blas_thread():
        return np.reshape(crimedb.parallel_map(score, jobs, portable=True), (len(models), -1, 3))


def shuffled_losses(
    sample: Sample,
    features: Floats,
    fold: Positions,
    sets: list[list[int]],
    learner: str,
    is_binary: bool,
    repeats: int,
    seed: int,
) -> Floats:
    """Each fold's mean loss: as it is, then with each set of columns taken from random rows."""
    outcome, weights = sample.outcome, sample.weights

    def score(number: int) -> list[float]:
        test = fold == number
        predict = learners.fit(
            learner, features[~test], outcome[~test], weights[~test], is_binary, seed
        )
        # From all rows, as a small or compact fold has too little variety of its own.
        donors = np.random.default_rng([seed, number]).integers(
            len(fold), size=repeats * test.sum()
        )

        def loss(columns: list[int]) -> float:
            crimedb.checkpoint()
            changed = np.tile(features[test], (repeats, 1))
            changed[:, columns] = features[np.ix_(donors, columns)]
            each = losses(outcome[test], predict(changed).reshape(repeats, -1), is_binary)
            return float(np.average(each.mean(axis=0), weights=weights[test]))

        return [loss(columns) for columns in [[], *sets]]

    return np.array(crimedb.parallel_map(score, range(fold.max() + 1), portable=True))


def mean_and_spread(values: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Over folds, which are the first axis."""
    mean = np.average(values, axis=0, weights=sizes)
    squares = np.average((values - mean) ** 2, axis=0, weights=sizes)
    return mean, np.sqrt(squares * len(sizes) / (len(sizes) - 1))


def margin(spread: Floats, folds: int) -> Floats:
    """Half of a 95% interval, widened as Nadeau and Bengio's since folds share training rows."""
    return np.asarray(stdtrit(folds - 1, 0.975) * spread * np.sqrt(1 / folds + 1 / (folds - 1)))
