"""Fixed effects, Hausman's test and the first stage, against statsmodels and a known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from support import column, one, refused, rows

KEYS = "id := area, period := period"


def simulated(seed, areas=60, periods=8, feedback=0.0, correlated=0.0, eta=0.0):
    """x lasts from period to period, and with `feedback` it answers to the period's noise."""
    random = np.random.default_rng(seed)
    u = np.abs(random.normal(0, 0.5, (areas, 1)))
    shocks, noise = random.normal(size=(2, areas, periods))
    x = shocks.copy()
    for period in range(1, periods):
        x[:, period] += 0.8 * x[:, period - 1]
    x += correlated * u
    decayed = u * np.exp(eta * np.arange(periods)[::-1])
    y = 0.5 * x + 0.2 * noise + feedback * shocks - decayed
    area, period = np.divmod(np.arange(areas * periods), periods)
    columns = {"x": x, "y": y, "z": random.normal(size=x.shape), "u": decayed}
    frame = pd.DataFrame(
        {"area": area, "period": period} | {k: v.ravel() for k, v in columns.items()}
    )
    frame["fixed"] = np.sin(frame.area)
    for lag in (2, 3):
        frame[f"x{lag}"] = frame.groupby("area").x.shift(lag)
    return frame


def term(model, name):
    [found] = [each for each in model["coefficients"] if each["term"] == name]
    return found["estimate"], found["std_error"]


def test_fixed_effects_are_least_squares_with_dummies(con):
    frame = simulated(0).sample(frac=0.8, random_state=0)
    con.register("t", frame)
    con.execute(f"CREATE TABLE m AS FROM sfa_within_fit(t, 'y ~ x + fixed', {KEYS})")
    model, dummies = one(con, "FROM m"), smf.ols("y ~ 0 + C(area) + C(period) + x", frame)
    expected = dummies.fit()
    assert term(model, "x") == pytest.approx((expected.params.x, expected.bse.x))
    assert model["loglik"] == pytest.approx(expected.llf)
    assert not model["identified"]
    assert "absorb what never changes: fixed" in model["notes"][0]

    assert set(column(con, f"SELECT reporting_rate FROM underreporting(m, t, {KEYS})")) == {None}
    rates = f"SELECT reporting_rate FROM underreporting(m, t, {KEYS}, assume_identified := true)"
    effects = expected.params.to_numpy()[:60]
    assert column(con, rates) == pytest.approx(np.exp(effects - effects.max())[frame.area])

    clustered = one(con, f"FROM sfa_within_fit(t, 'y ~ x', {KEYS}, cluster := area)")
    settings = {"groups": frame.area, "use_correction": False}
    error = dummies.fit(cov_type="cluster", cov_kwds=settings).bse.x * np.sqrt(60 / 59)
    assert term(clustered, "x")[1] == pytest.approx(error)


@pytest.mark.parametrize("function", ["sfa_fit", "sfa_within_fit"])
@pytest.mark.parametrize("endogenous", [[], ["x"]])
def test_decay_is_recovered(con, function, endogenous):
    con.register("t", simulated(1, 500, 11, feedback=0.2 * len(endogenous), eta=0.1))
    options = f"{KEYS}, time_varying := true, endogenous := {endogenous}"
    con.execute(f"CREATE TABLE m AS FROM {function}(t, 'y ~ x', {options})")
    model = one(con, "FROM m")
    assert abs(model["eta"] - 0.1) < 3 * model["eta_se"] < 0.02
    shares = f"underreporting(m, t, {KEYS}, assume_identified := true)"
    # Feedback adds noise, and the lags take three periods.
    least = 0.95 if endogenous else 0.98
    assert column(con, f"SELECT corr(-ln(reporting_rate), u) FROM {shares}")[0] > least


def test_residual_inclusion_is_the_fit_with_the_first_stage_residual(con):
    frame = simulated(3, feedback=0.2)
    kept = frame.dropna()
    first = smf.ols("x ~ z + C(period) + x2 + x3", kept)
    first = first.fit(cov_type="cluster", cov_kwds={"groups": kept.area})
    con.register("t", frame)
    con.register("by_hand", kept.assign(control=first.resid))
    model = one(con, f"FROM sfa_fit(t, 'y ~ x + z', {KEYS}, endogenous := ['x'])")
    expected = one(con, f"FROM sfa_fit(by_hand, 'y ~ x + z + control', {KEYS})")
    assert (model["n"], model["loglik"]) == (300, pytest.approx(expected["loglik"]))
    assert term(model, "residual(x)")[0] == pytest.approx(term(expected, "control")[0])
    assert model["first_stage_f"] == pytest.approx(first.f_test("x2 = 0, x3 = 0").fvalue)

    weak = one(con, f"FROM sfa_fit(t, 'y ~ x + z + lag(y)', {KEYS}, endogenous := ['z', 'lag(y)'])")
    assert [each["term"] for each in weak["first_stage"]] == ["z", "lag(y)"]
    assert weak["n"] == 300
    assert "weak instruments for z" in " ".join(weak["notes"])


def fits(con, function, options):
    runs = [simulated(seed, areas=150, feedback=0.5).assign(run=seed) for seed in range(50)]
    con.register("t", pd.concat(runs))
    return rows(con, f"FROM {function}(t, 'y ~ x', {KEYS}, {options}, by := run)")


@pytest.mark.parametrize(("function", "lags"), [("sfa_fit", [1]), ("sfa_within_fit", [2, 3])])
def test_instruments_remove_the_bias_and_errors_allow_for_them(con, function, lags):
    """Without instruments the slope is about 0.8."""
    models = fits(con, function, f"endogenous := ['x'], instrument_lags := {lags}")
    estimates, errors = np.array([term(model, "x") for model in models]).T
    assert estimates.mean() == pytest.approx(0.5, abs=3 * estimates.std() / np.sqrt(50))
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.25)


def test_later_lags_remove_most_of_the_bias(con):
    models = fits(con, "sfa_fit", "endogenous := ['x']")
    assert np.mean([term(model, "x")[0] for model in models]) == pytest.approx(0.5, abs=0.05)


def test_hausman_is_the_contrast_of_the_two_estimators(con):
    frame = simulated(4, correlated=1)
    con.register("t", frame)
    within = smf.ols("y ~ x + z + C(area)", frame).fit()
    means = frame.groupby("area").transform("mean")
    between = smf.ols("y ~ x + z + fixed", frame.groupby("area").mean()).fit()
    pooled = 1 - np.sqrt(within.scale / (8 * between.scale))
    random = smf.ols("y ~ x + z + fixed", frame[means.columns] - pooled * means).fit()
    names = ["x", "z"]
    gap = within.params[names] - random.params[names]
    variance = within.cov_params() - random.cov_params() * within.scale / random.scale
    expected = gap @ np.linalg.inv(variance.loc[names, names]) @ gap
    found = one(con, "FROM hausman(t, 'y ~ x + z + fixed', area)")
    assert (found["statistic"], found["df"]) == (pytest.approx(expected), 2)


@pytest.mark.parametrize("robust", [False, True])
def test_hausman_holds_its_level_and_has_power(con, robust):
    for correlated, low, high in [(0, 0.01, 0.1), (6, 0.9, 1)]:
        runs = [simulated(seed, correlated=correlated).assign(run=seed) for seed in range(100)]
        con.register("t", pd.concat(runs).sample(frac=0.9, random_state=0))
        test = f"hausman(t, 'y ~ x + z', area, period := period, robust := {robust}, by := run)"
        [share] = column(con, f"SELECT avg((preferred = 'fixed effects')::INT) FROM {test}")
        assert low <= share <= high


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("hausman(t, 'y ~ fixed', area)", "nothing to compare"),
        ("hausman(t, 'y ~ x', area * 100 + period)", "seen in several periods"),
        (f"sfa_within_fit(t, 'y ~ x + I(x + fixed)', {KEYS})", "collinear with x"),
        (f"sfa_within_fit(t, 'y ~ fixed', {KEYS}, endogenous := 'fixed')", "never changes"),
        (f"sfa_within_fit(t, 'y ~ C(period)', {KEYS}, time_varying := true)", "own period effects"),
    ],
)
def test_refusals(con, call, message):
    con.register("t", simulated(0))
    with refused(message):
        rows(con, f"FROM {call}")
