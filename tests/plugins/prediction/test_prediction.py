from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import log_loss, roc_auc_score

from crimedb_prediction import held_out, learners, two_step
from crimedb_prediction.sample import Sample
from support import create, one, refused, rows


def create_rows(con, size, outcome, seed=0):
    """Features a and b, a category, and a place in a square of 20 km."""
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, size))
    x, y = random.random((2, size))
    kind = random.choice(["p", "q", "r"], size)
    create(con, "t", a=a, b=b, noise=noise, x=x, y=y, kind=kind)
    con.execute(f"""CREATE OR REPLACE TABLE t AS
        SELECT *, {outcome} AS v, ST_Point(4e5 + 2e4 * x, 1e5 + 2e4 * y) AS geom FROM t""")


def r2_of(con, call):
    return {row["model"]: row["r2"] for row in rows(con, f"FROM two_step_cv({call})")}


def sample_of(size, seed=0):
    random = np.random.default_rng(seed)
    features, places = random.normal(size=(2, size, 2))
    outcome = features[:, 0] + np.sin(2 * places[:, 0]) + random.normal(0, 0.3, size)
    weights = random.uniform(1, 5, size)
    return Sample(np.arange(size), 0, "v", outcome, features, weights, places, {}, {})


def test_noise_is_not_predicted(con):
    found = []
    for seed in range(3):
        create_rows(con, 77, "noise", seed)
        found.append(r2_of(con, "t, 'v ~ a + b', geom"))
    assert max(r2 for each in found for r2 in each.values()) < 0.1
    assert np.mean([each["both"] for each in found]) < 0
    assert found[0]["baseline"] == pytest.approx(1 - (77 / 76) ** 2)


def test_each_step_finds_its_own_signal(con):
    create_rows(con, 77, "a + 0.3 * noise")
    social = r2_of(con, "t, 'v ~ a + b', geom, folds := 5")
    assert social["step 1"] > 0.7
    assert social["step 2"] < 0.1
    create_rows(con, 77, "sin(6 * x) + cos(5 * y) + 0.3 * noise")
    spatial = r2_of(con, "t, 'v ~ a + b', geom")
    assert spatial["step 1"] < 0.1
    assert spatial["step 2"] > 0.5
    assert r2_of(con, "t, 'v ~ 1', geom")["both"] > 0.8


@pytest.mark.parametrize("folds", [3, 24])
def test_an_outcome_has_no_say_in_its_own_prediction(folds):
    sample, fold = sample_of(24), np.arange(24) % folds
    changed = replace(sample, outcome=sample.outcome + 50 * (fold == 1))
    one, other = (
        two_step.cross_validate(each, fold, ["forest", "boosting"], 0) for each in (sample, changed)
    )
    for name, values in vars(one).items():
        np.testing.assert_array_equal(values[fold == 1], vars(other)[name][fold == 1])
    assert not np.allclose(one.step_1, other.step_1)


@settings(max_examples=4)
@given(st.integers(0, 100), st.integers(1, 6))
def test_step_2_is_the_likeliest_gaussian_process(seed, held):
    sample = sample_of(30, seed)
    places, weights = sample.places, sample.weights / sample.weights.mean()
    values = sample.outcome - sample.features[:, 0]
    tests = [np.arange(held), np.arange(held, 30 - 10), np.arange(20, 30)]
    residuals = np.array([np.where(np.isin(np.arange(30), test), 0, values) for test in tests])
    predicted, lengths = two_step.krige(places, weights, residuals, tests)

    squares, known = cdist(places, places, "sqeuclidean"), values[held:]

    def deviance(prior):
        kernel = prior[1] * np.exp(-0.5 * squares[held:, held:] / prior[0] ** 2)
        covariance = kernel + np.diag(1 / weights[held:])
        misfit = known @ np.linalg.solve(covariance, known)
        return len(known) * np.log(misfit) + np.linalg.slogdet(covariance)[1]

    scales = np.sqrt(squares.mean()) * two_step.LENGTH_SCALES
    length, ratio = min(((a, b) for a in scales for b in two_step.RATIOS), key=deviance)
    process = GaussianProcessRegressor(
        ratio * RBF(length), alpha=1 / weights[held:], optimizer=None
    )
    assert predicted[:held] == pytest.approx(
        process.fit(places[held:], known).predict(places[:held])
    )
    assert lengths[0] == pytest.approx(length)


def test_scores_are_weighted_and_tell_the_binomial_noise(con):
    random = np.random.default_rng(1)
    trials, chance = random.integers(0, 40, 400), random.uniform(0.33, 0.67, 400)
    late, place = random.binomial(trials, chance), random.random(400)
    create(con, "t", trials=trials, v=late / np.maximum(trials, 1), x=place)
    call = "t, 'v ~ x', ST_Point(1e5 + 1e4 * x, 1e5), trials := trials, folds := 5"
    scores = rows(con, f"FROM two_step_cv({call})")
    noise = np.mean(chance * (1 - chance)) / trials.mean()
    assert scores[0]["noise_share"] == pytest.approx(noise / (noise + chance.var()), abs=0.08)
    assert scores[0]["n_dropped"] == (trials == 0).sum() > 0
    [by_area] = rows(
        con,
        f"""SELECT weighted_avg(residual ^ 2, trials) AS mse, count(learner) AS n
            FROM two_step_predictions({call})""",
    )
    assert (by_area["mse"], by_area["n"]) == pytest.approx((scores[3]["mse"], scores[3]["n"]))


def test_classifiers_find_the_groups_that_matter_and_nothing_in_noise(con):
    create_rows(con, 1500, "a + 2 * (x > 0.5)::INTEGER + noise > 1.5")
    groups = "groups := {victim: ['A'], time: 'b + kind'}"
    found = rows(
        con, f"FROM classify_cv(t, 'v ~ a + b + kind', geom := geom, folds := 3, {groups})"
    )
    assert [row["features"] for row in found[::3]] == [
        "base rate",
        "place",
        "victim",
        "time",
        "all",
    ]
    rate = found[0]["base_rate"]
    entropy = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
    assert (found[0]["auc"], found[0]["log_loss"]) == pytest.approx((0.5, entropy), abs=1e-4)
    for row in found[1:]:
        if row["features"] == "time":
            assert row["auc"] == pytest.approx(0.5, abs=0.05)
            assert row["gain_low"] < 0
        else:
            assert row["auc"] > (0.85 if row["features"] == "all" else 0.7)
            assert row["gain"] > 0.05


def test_log_loss_and_auc_agree_with_scikit_learn():
    sample = sample_of(200)
    x, y, fold = sample.features, 1.0 * (sample.outcome > 0), np.arange(200) % 2
    [[(loss, right, pairs), _]] = held_out.classify(x, y, fold, [("boosting", [0, 1])], 0)
    chances = learners.fit("boosting", x[1::2], y[1::2], np.ones(100), True, 0)(x[::2])
    assert loss / 100 == pytest.approx(log_loss(y[::2], chances))
    assert right / pairs == pytest.approx(roc_auc_score(y[::2], chances))


def test_blocked_folds_expose_a_model_that_only_remembers_places(con):
    create_rows(con, 1500, "md5(concat(floor(8 * x), floor(8 * y))) < '8'")
    call = "FROM classify_cv(t, 'v ~ 1', geom := geom, folds := 4, learners := 'forest'{})"
    assert rows(con, call.format(""))[1]["auc"] > 0.7
    assert rows(con, call.format(", block_size := 5000"))[1]["auc"] < 0.6


@pytest.mark.parametrize(("outcome", "metric"), [("{}", "mse"), ("{} > 1", "log_loss")])
def test_importance_is_by_original_column(con, outcome, metric):
    create_rows(con, 800, outcome.format("a + 1.2 * (kind = 'q')::INTEGER + 0.3 * noise"))
    found = rows(con, "FROM feature_importance(t, 'v ~ b + kind + a + I(a^3)', folds := 5)")
    assert [row["feature"] for row in found] == ["a", "kind", "b"]
    assert found[0]["metric"] == metric
    assert found[1]["ci_low"] > 0 < found[1]["std_dev"]
    assert abs(found[2]["importance"]) < 0.02
    if metric == "mse":
        # Shuffling a term of an additive model adds twice its variance.
        assert [row["importance"] for row in found[:2]] == pytest.approx([2, 0.64], rel=0.2)


def test_importance_says_when_the_model_has_no_skill(con):
    create_rows(con, 100, "noise")
    [first, _] = rows(con, "FROM feature_importance(t, 'v ~ a + b')")
    assert "no better than the mean" in first["notes"][0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("two_step_cv(t, 'v ~ a', geom, folds := 'ten')", "folds must be 'loo' or"),
        ("two_step_cv(t, 'v ~ a', geom, folds := 50)", "only 30 rows"),
        ("two_step_cv(t, 'v ~ a', geom, trials := 10)", "must be a share"),
        ("two_step_cv(t, 'v ~ a + offset(b)', geom)", "offset"),
        ("two_step_cv(t, 'v ~ a', ST_Point(1e5, 1e5))", "one place"),
        ("two_step_cv(t, 'I(0 * v) ~ a', geom)", "constant"),
        ("classify_cv(t, 'v ~ a')", "true or false"),
        ("classify_cv(t, 'I(v > 1.5) ~ a')", "rarer value"),
        ("classify_cv(t, 'I(v > 0) ~ a', groups := {g: ['b']})", "'b', which is not a feature"),
        ("classify_cv(t, 'I(v > 0) ~ a', block_size := 100)", "give geom"),
        ("classify_cv(t, 'I(v > 0) ~ a', geom := geom, block_size := 1e4)", "4 blocks for 10"),
        ("feature_importance(t, 'v ~ 1')", "no features"),
    ],
)
def test_wrong_calls_are_explained(module_con, call, message):
    create_rows(module_con, 30, "noise")
    with refused(message):
        rows(module_con, f"FROM {call}")


@pytest.mark.parametrize(("points", "victims", "auc"), [(300, 3, 0.5), (20, 45, 1)])
def test_further_victims_stay_in_one_fold_but_an_areas_events_do_not(con, points, victims, auc):
    con.execute(f"""
        CREATE TABLE victims AS
        SELECT hash(i, 'late') % 2 = 0 AS late, (hash(i, j) % 60)::INTEGER AS age,
            ST_Point(hash(i, 'x') % 9999, hash(i, 'y') % 9999)::GEOMETRY('EPSG:32618') AS geom
        FROM range({points}) a(i), range({victims}) b(j)""")
    arguments = "victims, 'late ~ age', geom := geom, folds := 5"
    query = f"FROM classify_cv({arguments}, learners := ['forest']) WHERE features = 'place'"
    assert one(con, query)["auc"] == pytest.approx(auc, abs=0.1)
    found = one(con, f"FROM feature_importance({arguments}) WHERE feature = 'geom'")
    assert (found["ci_low"] > 0) == (auc == 1)
