"""The area model: features first, then location."""

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import crimedb
from crimedb_prediction.sample import Floats, Sample

if TYPE_CHECKING:
    from crimedb_prediction.two_step import HeldOut

Learner = Literal["best", "forest", "boosting"]
MAX_AREAS = 5_000


class Scores(crimedb.Summary):
    model: crimedb.Texts
    mse: crimedb.Numbers
    r2: crimedb.Numbers
    n: int
    n_dropped: int
    noise_share: float
    learner: str
    learner_share: float
    length_scale: float


@crimedb.table_function
def two_step_cv(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    geom: crimedb.Points,
    trials: crimedb.Amounts | None = None,
    folds: Any = "loo",
    learner: Learner = "best",
    seed: crimedb.Seed = 0,
) -> Scores:
    """Measure how well the features of areas predict an outcome, and what location adds.

    Step 1 is a random forest or gradient boosting on the formula's features. Step 2 is a Gaussian
    process on its out-of-fold residuals, over the centroids. Every choice is made inside the folds.

    There is a row for each `model`: `baseline` (the mean), `step 1`, `step 2` and `both`. `r2` is
    the share of the variance that is predicted, and for `step 2` the share of what step 1 left.
    Below 0 it is worse than no model. `noise_share` is the part of the variance that is binomial
    noise, so no model can expect an `r2` above 1 less that. `learner` won `learner_share` of the
    folds, and `length_scale` is the process's median in metres.

    Args:
        source: One row for each area.
        formula: The outcome and the features, as in `'late ~ income + crowding'`.
        geom: The areas, or their centres.
        trials: The count that the outcome is a share of. Fits and scores are weighted by it.
        folds: `'loo'` to leave out one area at a time, or a number of folds.
        learner: For step 1.
        seed: For the folds and the trees.

    Example:
        WITH areas AS (
            FROM demo_data('nc_counties') JOIN demo_data('nc_murders') USING (fips)
            WHERE year = 1996)
        FROM two_step_cv(areas, 'I(murders / population) ~ income + density', geom,
            trials := population, folds := 2, learner := 'boosting')
    """
    sample = Sample.read(source, formula, geom, trials)
    held = _cross_validate(sample, folds, learner, seed)
    y, weights = sample.outcome, sample.weights
    variance, baseline, first, both = (
        np.average((y - predicted) ** 2, weights=weights)
        for predicted in (
            np.average(y, weights=weights),
            held.baseline,
            held.step_1,
            held.step_1 + held.step_2,
        )
    )
    mse = np.array([baseline, first, both, both])
    noise_share = np.nan if trials is None else _noise_share(y, weights, variance)
    if noise_share >= 0.5:
        crimedb.note(
            f"About {noise_share:.0%} of the variance is binomial noise, which no model can "
            "predict. Use larger areas or a longer period."
        )
    firsts = np.unique(held.fold, return_index=True)[1]
    names, wins = np.unique(held.learner[firsts], return_counts=True)
    lengths = held.length_scale[np.isfinite(held.length_scale)]
    return Scores(
        model=np.array(["baseline", "step 1", "step 2", "both"], dtype=object),
        mse=mse,
        r2=1 - mse / [variance, variance, first or np.nan, variance],
        n=len(y),
        n_dropped=sample.n_dropped,
        noise_share=noise_share,
        learner=str(names[wins.argmax()]),
        learner_share=wins.max() / wins.sum(),
        length_scale=float(np.median(lengths)) if 2 * len(lengths) > len(y) else np.nan,
    )


class Predictions(crimedb.PerRow):
    fold: crimedb.Integers
    baseline: crimedb.Numbers
    step_1: crimedb.Numbers
    step_2: crimedb.Numbers
    predicted: crimedb.Numbers
    residual: crimedb.Numbers
    learner: crimedb.Texts


@crimedb.table_function
def two_step_predictions(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    geom: crimedb.Points,
    trials: crimedb.Amounts | None = None,
    folds: Any = "loo",
    learner: Learner = "best",
    seed: crimedb.Seed = 0,
) -> Predictions:
    """Give each area the out-of-fold predictions that `two_step_cv` scores.

    `predicted` is `step_1`, from the features, plus `step_2`, from the location.

    Args:
        source: One row for each area.
        formula: The outcome and the features.
        geom: The areas, or their centres.
        trials: The count that the outcome is a share of.
        folds: `'loo'`, or a number of folds.
        learner: For step 1.
        seed: For the folds and the trees.

    Example:
        WITH areas AS (
            FROM demo_data('nc_counties') JOIN demo_data('nc_murders') USING (fips)
            WHERE year = 1996)
        FROM two_step_predictions(areas, 'I(murders / population) ~ income + density', geom,
            folds := 2, learner := 'boosting')
    """
    sample = Sample.read(source, formula, geom, trials)
    held = _cross_validate(sample, folds, learner, seed)
    on_all_rows = partial(source.on_all_rows, sample.rows)
    is_left_out = ~np.isin(np.arange(len(source)), sample.rows)
    crimedb.note("Left out: a value of the formula is missing, or trials is 0.", is_left_out)
    predicted = held.step_1 + held.step_2
    return Predictions(
        fold=on_all_rows(held.fold + 1),
        baseline=on_all_rows(held.baseline),
        step_1=on_all_rows(held.step_1),
        step_2=on_all_rows(held.step_2),
        predicted=on_all_rows(predicted),
        residual=on_all_rows(sample.outcome - predicted),
        learner=on_all_rows(held.learner),
    )


def _cross_validate(sample: Sample, folds: Any, learner: Learner, seed: int) -> "HeldOut":
    from crimedb_prediction import two_step

    size = len(sample.rows)
    count = size if str(folds).lower() == "loo" else folds
    if type(count) is not int or count < 2:
        raise crimedb.InputError(
            f"folds must be 'loo' or a whole number of at least 2, not {crimedb.literal(folds)}"
        )
    crimedb.check_limit(size, MAX_AREAS, "areas", "use larger areas, or by := region")
    distinct = len(np.unique(sample.places, axis=0))
    if distinct == 1:
        raise crimedb.CannotAnalyzeError("all rows are at one place; give each area its own geom")
    if distinct < size:
        crimedb.note(
            f"The {size:,} rows are at {distinct:,} places, so a held-out row can be predicted "
            "from its own area. For a panel, add by := year."
        )
    names: list[str] = ["forest", "boosting"] if learner == "best" else [learner]
    fold = sample.folds(count, seed, by_row=True)
    return two_step.cross_validate(sample, fold, names if sample.columns else ["mean"], seed)


def _noise_share(shares: Floats, trials: Floats, variance: float) -> float:
    """The mean square within areas over that between them, as in an analysis of variance."""
    spare = np.maximum(trials - 1, 0).sum()
    if not spare:
        return np.nan
    within = trials @ (shares * (1 - shares)) / spare
    return float(min(1, within * (len(shares) - 1) / trials.sum() / variance))
