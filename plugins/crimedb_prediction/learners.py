"""Each learner fits features to an outcome, and returns the function that predicts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression

import crimedb
from crimedb_prediction.sample import Floats

try:
    import lightgbm
except OSError as error:
    raise crimedb.InputError(
        "LightGBM needs the system's OpenMP library; install libgomp1 on Linux, or libomp on macOS"
    ) from error

Predictor = Callable[[Floats], Floats]
TREES = 100
# The Gaussian process: its landmarks, the rows that choose its prior, and the priors tried.
LANDMARKS = 150
TUNING_ROWS = 3000
LENGTH_SCALES = (0.3, 0.8, 2.0, 5.0)
AMPLITUDES = np.geomspace(1e-3, 30, 10)


def fit(
    learner: str, features: Floats, outcome: Floats, weights: Floats, is_binary: bool, seed: int
) -> Predictor:
    """With `is_binary` the predictions are chances, and never quite 0 or 1."""
    crimedb.checkpoint()
    mean, seed = float(np.average(outcome, weights=weights)), seed % 2**31
    if learner == "mean" or not np.ptp(outcome) or not np.ptp(features, axis=0).any():
        predict: Predictor = lambda new: np.full(len(new), mean)  # noqa: E731
    elif learner == "gaussian process":
        predict = _gaussian_process(features, outcome, seed)
    elif learner == "boosting" and is_binary:
        predict = _trees(_boosting(len(outcome), is_binary), features, outcome, weights, seed)
    else:
        # LightGBM holds outcomes in single precision, so it gets them standardised.
        scale = outcome.std()
        settings = (_forest if learner == "forest" else _boosting)(len(outcome), is_binary)
        standard = _trees(settings, features, (outcome - mean) / scale, weights, seed)
        predict = lambda new: mean + scale * standard(new)  # noqa: E731
    least = max(0.5 / (len(outcome) + 1), min(mean, 1 - mean) / 50)
    return (lambda new: np.clip(predict(new), least, 1 - least)) if is_binary else predict


def _forest(size: int, is_binary: bool) -> dict[str, Any]:
    return {
        "boosting": "rf",
        "bagging_fraction": 0.632,
        "bagging_freq": 1,
        "feature_fraction_bynode": 0.5 if is_binary else 0.8,
        # A chance needs more rows than a mean does.
        "min_data_in_leaf": max(4, int(size**0.5 / (2 if is_binary else 8))),
        "num_leaves": int(np.clip(size // 4, 4, 255)),
    }


def _boosting(size: int, is_binary: bool) -> dict[str, Any]:
    return {
        "objective": "binary" if is_binary else "regression",
        "learning_rate": 0.05,
        "lambda_l2": 5 if is_binary else 0,
        "min_data_in_leaf": int(np.clip(size // 50, 3, 20)),
        "num_leaves": int(np.clip(size // 500, 4, 63)),
    }


def _trees(
    settings: dict[str, Any], features: Floats, outcome: Floats, weights: Floats, seed: int
) -> Predictor:
    settings = settings | {
        "seed": seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "verbosity": -1,
    }
    rows = lightgbm.Dataset(features, outcome, weight=weights / weights.mean(), params=settings)
    booster = lightgbm.Booster(settings, rows)
    for _ in range(TREES):
        crimedb.checkpoint()
        booster.update()
    return lambda new: np.asarray(booster.predict(new, num_threads=1))


def _gaussian_process(features: Floats, outcome: Floats, seed: int) -> Predictor:
    """The posterior mode of a logistic process with an RBF kernel, in Nystroem's approximation."""
    # Scaling would make a rare category seem far from everything.
    is_flag = np.isin(features, (0, 1)).all(axis=0)
    center = features.mean(axis=0)
    scale = np.where(is_flag | (np.ptp(features, axis=0) == 0), 1, features.std(axis=0))
    chosen = np.random.default_rng(seed).permutation(len(outcome))[:TUNING_ROWS]
    tuning = (features[chosen] - center) / scale
    spread = max(tuning.var(axis=0).sum(), 1e-3)
    rate = outcome.mean()

    def candidate(length: float) -> tuple[float, float, Any]:
        """The best amplitude, by the evidence in a quadratic approximation at the base rate."""
        basis = Nystroem(
            gamma=0.5 / (length**2 * spread),
            n_components=min(LANDMARKS, len(tuning)),
            random_state=seed,
        )
        mapped = basis.fit_transform(tuning)
        mapped -= mapped.mean(axis=0)
        values, vectors = np.linalg.eigh(rate * (1 - rate) * mapped.T @ mapped)
        signal = (vectors.T @ (mapped.T @ outcome[chosen])) ** 2
        growth = 1 + np.outer(AMPLITUDES, np.maximum(values, 0))
        evidence = (AMPLITUDES[:, None] * signal / growth - np.log(growth)).sum(axis=1)
        return evidence.max(), AMPLITUDES[evidence.argmax()], basis

    _, amplitude, basis = max(map(candidate, LENGTH_SCALES), key=lambda each: each[0])

    def mapped(rows: Floats) -> Floats:
        # The amplitude goes into the features, since scikit-learn is renaming its penalty.
        return np.asarray(np.sqrt(amplitude) * basis.transform((rows - center) / scale))

    model = LogisticRegression(solver="newton-cholesky").fit(mapped(features), outcome)
    return lambda new: np.asarray(expit(model.decision_function(mapped(new))))
