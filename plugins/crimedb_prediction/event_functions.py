"""The event model, and the importance of features."""

import re
from typing import Annotated, Any, Literal

import numpy as np

import crimedb
from crimedb_prediction.sample import Floats, Sample

Folds = Annotated[int, crimedb.Range(at_least=2, at_most=1000)]
Classifier = Literal["forest", "boosting", "gaussian process"]
PLACE, ALL, BASE_RATE, GEOM = "place", "all", "base rate", "geom"
MAX_EVENTS = 1_000_000


class Classified(crimedb.Summary):
    features: crimedb.Texts
    learner: crimedb.Texts
    log_loss: crimedb.Numbers
    auc: crimedb.Numbers
    gain: crimedb.Numbers
    gain_low: crimedb.Numbers
    gain_high: crimedb.Numbers
    n: int
    n_dropped: int
    base_rate: float


@crimedb.table_function
def classify_cv(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    geom: crimedb.Points | None = None,
    folds: Folds = 10,
    groups: dict[str, Any] | None = None,
    block_size: crimedb.Metres | None = None,
    learners: list[Classifier] = ["forest", "boosting", "gaussian process"],  # noqa: B006
    seed: crimedb.Seed = 0,
) -> Classified:
    """Measure how well each group of features predicts a yes-or-no outcome of events.

    There is a row for the `base rate`, and one for each learner on each group of `features` and on
    `all` together. `log_loss` and `auc` are from held-out rows. `gain` is the base rate's log-loss
    less the model's, with a 95% interval: where that holds 0, the model shows no skill.

    Args:
        source: One row for each event.
        formula: The outcome, true or false, and all the features.
        geom: The events' locations. Their coordinates join `all`, and the group `place`.
        folds: The number of folds.
        groups: Named lists of the formula's columns or terms, as in
            `{time: ['weekend', 'season'], victim: ['age']}`.
        block_size: Hold out whole squares with sides of this many metres, to test on new places.
        learners: Those to try. The Gaussian process is approximate.
        seed: For the folds and the learners.

    Example:
        WITH reports AS (
            SELECT *, reporting_delay(occurred_at, reported_at) > 30 AS late
            FROM demo_data('simulated_reports') WHERE incident_id <= 200)
        FROM classify_cv(reports, 'late ~ victim_age + premises', geom := geom, folds := 2,
            groups := {victim: ['victim_age']}, learners := ['boosting'])
    """
    from crimedb_prediction import held_out

    sample = Sample.read(source, formula, geom)
    name, outcome = sample.outcome_name, sample.outcome
    if not sample.is_binary:
        raise crimedb.InputError(
            f"{name} must be true or false, or 1 or 0; compare it in the formula, as in "
            f"I({name} > 30) ~ ..."
        )
    if not learners:
        raise crimedb.InputError("learners is an empty list; name at least one")
    crimedb.check_limit(len(outcome), MAX_EVENTS, "events", "take a sample with USING SAMPLE")
    if (rarer := int(min(outcome.sum(), len(outcome) - outcome.sum()))) < folds:
        raise crimedb.CannotAnalyzeError(
            f"the rarer value of {name} has a count of {rarer}, for {folds} folds; add rows or "
            "ask for fewer folds"
        )
    features, columns = _with_place(sample)
    sets = _groups(groups or {}, columns, sample.terms) | {ALL: list(range(features.shape[1]))}
    rows = [(BASE_RATE, "mean"), *((key, each) for key in sets for each in dict.fromkeys(learners))]
    fold = sample.folds(folds, seed, block_size)
    models = [(learner, sets.get(key, [])) for key, learner in rows]
    loss, right, pairs = held_out.classify(features, outcome, fold, models, seed).T
    sizes = np.bincount(fold).astype(float)
    gain, spread = held_out.mean_and_spread((loss[:, :1] - loss) / sizes[:, None], sizes)
    margin = held_out.margin(spread, folds)
    if not pairs.any():
        crimedb.note("No AUC: no fold holds both outcomes. Make block_size smaller.")
    return Classified(
        features=np.array([key for key, _ in rows], dtype=object),
        learner=np.array([learner for _, learner in rows], dtype=object),
        log_loss=loss.sum(axis=0) / len(outcome),
        auc=right.sum(axis=0) / (pairs[:, 0].sum() or np.nan),
        gain=gain,
        gain_low=gain - margin,
        gain_high=gain + margin,
        n=len(outcome),
        n_dropped=sample.n_dropped,
        base_rate=outcome.mean(),
    )


class Importances(crimedb.Summary):
    feature: crimedb.Texts
    importance: crimedb.Numbers
    std_dev: crimedb.Numbers
    ci_low: crimedb.Numbers
    ci_high: crimedb.Numbers
    metric: str
    loss: float
    baseline_loss: float
    n: int
    n_dropped: int


@crimedb.table_function
def feature_importance(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    geom: crimedb.Points | None = None,
    trials: crimedb.Amounts | None = None,
    learner: Literal["forest", "boosting"] = "forest",
    folds: Folds = 10,
    repeats: Annotated[int, crimedb.Range(at_least=1, at_most=100)] = 5,
    block_size: crimedb.Metres | None = None,
    seed: crimedb.Seed = 0,
) -> Importances:
    """Rank features by how much held-out predictions suffer when each is shuffled.

    There is a row for each original column, whose categories and transforms are shuffled together.
    `importance` is the rise in the `metric`: `log_loss` for a yes-or-no outcome, else `mse`.
    `std_dev` is its spread over the folds, and `ci_low` to `ci_high` a 95% interval. `loss` is the
    model's own, and `baseline_loss` that of the mean.

    Args:
        source: One row for each area or event.
        formula: The outcome and the features.
        geom: The rows' locations, which become the feature `geom`.
        trials: The count that the outcome is a share of. Fits and losses are weighted by it.
        learner: The model.
        folds: The number of folds.
        repeats: How often each feature is shuffled.
        block_size: Hold out whole squares with sides of this many metres.
        seed: For the folds, the trees and the shuffles.

    Example:
        WITH areas AS (FROM demo_data('nc_murders') WHERE year = 1996)
        FROM feature_importance(areas, 'murders ~ population + income + percent_male', folds := 3)
    """
    from crimedb_prediction import held_out

    sample = Sample.read(source, formula, geom, trials)
    features, columns = _with_place(sample)
    is_binary = sample.is_binary and trials is None
    fold = sample.folds(folds, seed, block_size)
    sizes = np.bincount(fold, sample.weights).astype(float)
    found, baseline = (
        held_out.shuffled_losses(sample, features, fold, sets, name, is_binary, repeats, seed)
        for name, sets in ((learner, list(columns.values())), ("mean", []))
    )
    importance, spread = held_out.mean_and_spread(found[:, 1:] - found[:, :1], sizes)
    margin = held_out.margin(spread, folds)
    loss, baseline_loss = (np.average(each[:, 0], weights=sizes) for each in (found, baseline))
    if loss >= baseline_loss:
        crimedb.note("The model predicts no better than the mean, so these ranks say nothing.")
    order = np.argsort(-importance, kind="stable")
    uses = np.bincount(np.concatenate(list(columns.values())))
    crimedb.note(
        "It shares a term with another column, and each is credited with the whole term.",
        np.array([uses[at].max() > 1 for at in columns.values()])[order],
    )
    return Importances(
        feature=np.array(list(columns), dtype=object)[order],
        importance=importance[order],
        std_dev=spread[order],
        ci_low=(importance - margin)[order],
        ci_high=(importance + margin)[order],
        metric="log_loss" if is_binary else "mse",
        loss=loss,
        baseline_loss=baseline_loss,
        n=len(fold),
        n_dropped=sample.n_dropped,
    )


def _with_place(sample: Sample) -> tuple[Floats, dict[str, list[int]]]:
    """The features with the coordinates after them, and the positions of each column."""
    features = np.hstack([sample.features, sample.plane])
    if not features.shape[1]:
        raise crimedb.InputError("formula has no features; name some on its right, or give geom")
    coordinates = list(range(sample.features.shape[1], features.shape[1]))
    return features, sample.columns | ({GEOM: coordinates} if coordinates else {})


def _groups(
    groups: dict[str, Any], columns: dict[str, list[int]], terms: dict[str, list[int]]
) -> dict[str, list[int]]:
    def plain(name: str) -> str:
        return re.sub(r'[\s`"]', "", name.lower())

    known = {plain(name): at for name, at in (terms | columns).items()}
    sets = {PLACE: set(columns[GEOM])} if GEOM in columns else {}
    for group, members in groups.items():
        if group.lower() in (ALL, BASE_RATE):
            raise crimedb.InputError(f"groups has the name {group!r}, which is taken; rename it")
        if isinstance(members, str):
            members = [members] if plain(members) in known else re.split("[+,]", members)
        if not (isinstance(members, list) and members):
            raise crimedb.InputError(
                f"groups gives no names for {group!r}; write a list, as in {{victim: ['age']}}"
            )
        for member in members:
            if plain(str(member)) not in known:
                raise crimedb.InputError(
                    f"groups names {member!r}, which is not a feature; add it to the formula, or "
                    f"choose from {', '.join(columns)}"
                )
            key = PLACE if group.lower() == PLACE else group
            sets.setdefault(key, set()).update(known[plain(member)])
    return {group: sorted(at) for group, at in sets.items()}
