"""On simulated panels with a known truth. benchmarks/underreporting.py runs many more."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from benchmarks.underreporting import SCENARIOS, Scenario, outcomes, panel
from support import column, create, one, refused, rows

KEYS = "id := area, period := period"
CLASSIC = "area_effects := false, period_effects := false"
UNDERREPORTED = Scenario(0.15, underreported=True)


def fit(con, scenario, options="", formula="y ~ x1 + x2", areas=400, seed=0):
    con.register("t", panel(scenario, areas, seed))
    arguments = ", ".join(filter(None, [KEYS, options]))
    con.execute(f"CREATE OR REPLACE TABLE m AS FROM sfa_fit(t, '{formula}', {arguments})")
    return one(con, "FROM m")


def said(model):
    return " ".join(model["notes"])


@pytest.mark.parametrize("name", list(SCENARIOS)[:7])
def test_area_effects_alone_seldom_give_a_level(con, name):
    assert outcomes(con, SCENARIOS[name], 853, runs=10)["reported"] <= 0.1


def test_a_true_level_is_found(con):
    found = outcomes(con, SCENARIOS["32% unreported"], 853, runs=10)
    assert found["close"] >= 0.9
    assert found["areas"] == pytest.approx(0.95, abs=0.02)


def test_with_both_the_truth_is_covered_or_withheld(con):
    assert outcomes(con, SCENARIOS["32%, and area effects of SD 0.3"], 853, 20)["honest"] >= 0.85


@pytest.mark.parametrize("distribution", ["half_normal", "truncated_normal"])
@pytest.mark.parametrize("decay", ["false", "true"])
def test_the_classic_model_is_not_believed(con, distribution, decay):
    """The panel has a trend, which decay can mimic."""
    options = f"{CLASSIC}, distribution := '{distribution}', time_varying := {decay}"
    model = fit(con, Scenario(0.5), options)
    assert not model["identified"]
    assert "a model with no one-sided term fits as well" in said(model)
    withheld = one(con, f"FROM underreporting(m, t, {KEYS}) LIMIT 1")
    assert withheld["basis"].startswith("not identified: ")
    assert withheld["reporting_rate"] is withheld["correction_factor"] is withheld["share_low"]
    assert withheld["reporting_rate"] is None
    assumed = f"underreporting(m, t, {KEYS}, assume_identified := true) WHERE basis = 'assumed'"
    assert column(con, f"SELECT avg(unreported_share) FROM {assumed}")[0] > 0.4


def test_the_model_nests_random_effects_and_the_classic_one(con):
    full = fit(con, UNDERREPORTED, "period_effects := false", areas=60)
    # The full model may end on the classic one, and then they differ by rounding alone.
    assert full["loglik"] >= fit(con, UNDERREPORTED, CLASSIC, areas=60)["loglik"] - 1e-9
    y, x1, x2 = (panel(UNDERREPORTED, 60, 0)[name].to_numpy() for name in ("y", "x1", "x2"))

    def misfit(p):
        residuals = (y - p[0] - p[1] * x1 - p[2] * x2).reshape(-1, 7)
        return -stats.multivariate_normal.logpdf(
            residuals, cov=p[3] ** 2 * np.eye(7) + p[4] ** 2
        ).sum()

    random_effects = -optimize.minimize(misfit, [0, 0, 0, 0.3, 0.3]).fun
    assert full["lr_statistic"] == pytest.approx(2 * (full["loglik"] - random_effects), abs=1e-5)
    assert full["lr_p"] == pytest.approx(stats.chi2.sf(full["lr_statistic"], 1) / 2)


def test_zero_counts_are_caught_and_the_remedy_given(con):
    scenario = SCENARIOS["Counts, 10, as `log(1 + rate)`"]
    model = fit(con, scenario, formula=f"{scenario.outcome} ~ x1 + x2")
    assert model["lr_p"] < 0.001
    assert not model["identified"]
    assert "use log((count + 1) / population)" in said(model)
    for remedy in (
        "log((count + 1) / population) ~ x1",
        "log(count + 1) ~ offset(log(population))",
    ):
        assert "spike" not in said(fit(con, scenario, formula=remedy))


@pytest.mark.parametrize(
    "outcome",
    ["I(1000 * exp(y))", "log10(exp(y))", "I(1 + log2(exp(y)))", "scale(y)", "I(exp(y) / 10)"],
)
def test_an_outcome_that_is_no_natural_logarithm_gives_no_level(con, outcome):
    model = fit(con, UNDERREPORTED, formula=f"{outcome} ~ x1 + x2")
    assert not model["identified"]
    assert "not a natural logarithm" in said(model)
    with refused("anchor can't be applied"):
        fit(con, UNDERREPORTED, "anchor := 0.5", f"{outcome} ~ x1 + x2")


def test_one_outlying_area_is_no_finding(con):
    model = fit(con, Scenario(0.3), formula="I(y - 4 * (area == 0)) ~ x1 + x2")
    assert model["lr_p"] < 0.01
    assert not model["identified"]
    assert "few outlying areas" in said(model)


def test_copies_of_rows_add_no_evidence_once_clustered(con):
    random = np.random.default_rng(1)
    y = random.normal(0, 0.2, 300) - np.abs(random.normal(0, 0.55, 300))
    create(con, "once", area=np.arange(300), y=y)
    con.execute("CREATE TABLE copied AS FROM once, range(9)")
    once, copied = (
        one(con, f"FROM sfa_fit({t}, 'y ~ 1', cluster := area)") for t in ("once", "copied")
    )
    for name in ("mean_unreported", "mean_low", "mean_high"):
        assert copied[name] == pytest.approx(once[name], abs=0.005)
    errors = [model["coefficients"][0]["std_error"] for model in (once, copied)]
    assert errors[0] == pytest.approx(errors[1])


@pytest.mark.parametrize(
    "options", ["area_effects := true", "time_varying := true, distribution := 'truncated_normal'"]
)
def test_the_interval_ends_where_the_profile_crosses_its_cutoff(con, options):
    model = fit(con, Scenario(underreported=True), options)
    shares = [model[f"mean_{name}"] for name in ("low", "unreported", "high")]
    call = f"sfa_profile(t, 'y ~ x1 + x2', {KEYS}, {options}, shares := {shares})"
    assert column(con, f"SELECT lr_statistic FROM {call}") == pytest.approx(
        [3.841, 0, 3.841], abs=0.005
    )


def test_the_profile_is_flat_toward_zero_without_a_level(con):
    fit(con, Scenario(0.5), areas=200)
    profile = rows(con, f"FROM sfa_profile(t, 'y ~ x1 + x2', {KEYS})")
    assert all(row["in_interval"] for row in profile if row["mean_unreported"] < 0.15)
    assert not profile[-1]["in_interval"]
    assert "not identified" in said(profile[0])


def test_the_profile_shows_when_no_one_sided_term_beats_the_classic_model(con):
    fit(con, Scenario(0.5), areas=200)
    call = f"sfa_profile(t, 'y ~ x1 + x2', {KEYS}, {CLASSIC})"
    assert column(con, f"SELECT mean_unreported FROM {call} WHERE in_interval") == [0]


def test_the_profile_has_a_chart(con, tmp_path):
    fit(con, UNDERREPORTED, areas=100)
    con.execute(f"CREATE TABLE p AS FROM sfa_profile(t, 'y ~ x1 + x2', {KEYS})")
    rows(con, f"FROM save_chart(p, 'likelihood_profile', '{tmp_path}/p.svg')")
    assert "30.0% unreported" in (tmp_path / "p.svg").read_text()


def test_an_anchor_sets_the_level(con):
    model = fit(con, Scenario(0.5), "anchor := 0.57")
    assert (model["identified"], model["converged"], model["mean_low"]) == (False, True, None)
    assert model["mean_unreported"] == pytest.approx(0.43)
    assert special.erfcx(model["sigma_u"] / np.sqrt(2)) == pytest.approx(0.57)
    shares = (
        f"SELECT avg(reporting_rate) AS rate, basis FROM underreporting(m, t, {KEYS}) GROUP BY 2"
    )
    assert one(con, shares) == {"rate": pytest.approx(0.57, abs=0.02), "basis": "anchored"}


@pytest.mark.parametrize("options", ["anchor := 0.3", "anchor := 0.8, area_effects := false"])
def test_the_areas_average_to_an_anchor_that_the_records_contradict(con, options):
    anchor = fit(con, UNDERREPORTED, options)["anchor"]
    shares = rows(con, f"FROM underreporting(m, t, {KEYS})")
    assert np.mean([row["reporting_rate"] for row in shares]) == pytest.approx(anchor)
    assert all(
        0 <= row["share_low"] < row["unreported_share"] < row["share_high"] < 1 for row in shares
    )
    alone = f"WITH few AS (FROM t WHERE area = 0) FROM underreporting(m, few, {KEYS})"
    assert rows(con, alone)[0]["reporting_rate"] == pytest.approx(shares[0]["reporting_rate"])


def test_an_anchor_recovers_what_all_areas_miss_alike(con):
    fit(con, Scenario(underreported=True), "anchor := 0.34")
    error = "avg(abs(reporting_rate - (1 - true_share) / 2))"
    assert column(con, f"SELECT {error} FROM underreporting(m, t, {KEYS})")[0] < 0.04


def test_an_anchor_at_the_estimate_changes_nothing_and_a_far_one_is_noted(con):
    options = "time_varying := true"
    free = fit(con, UNDERREPORTED, options)
    held = fit(con, UNDERREPORTED, f"{options}, anchor := {1 - free['mean_unreported']}")
    for name in ("loglik", "sigma_u", "sigma_area", "eta"):
        assert held[name] == pytest.approx(free[name], abs=1e-6)
    assert "fit worse" not in said(held)
    assert "fit worse" in said(fit(con, UNDERREPORTED, "anchor := 0.3"))


def test_a_lower_frontier_mirrors_the_upper(con):
    upper = fit(con, UNDERREPORTED)
    lower = fit(con, UNDERREPORTED, "frontier := 'lower'", "I(-y) ~ x1 + x2")
    assert lower["mean_high"] == pytest.approx(upper["mean_high"])
    assert lower["coefficients"][1]["z"] == pytest.approx(-upper["coefficients"][1]["z"])
    assert "wrong way" in said(fit(con, UNDERREPORTED, "frontier := 'lower'"))


def test_lagged_outcomes_and_large_spatial_coefficients_are_noted(con):
    [unchecked] = fit(con, UNDERREPORTED)["notes"]
    assert "takes y to be a natural logarithm" in unchecked
    assert "lag(y) is a lagged outcome" in said(fit(con, UNDERREPORTED, formula="y ~ x1 + lag(y)"))
    con.execute("""
        CREATE TABLE wider AS
        SELECT *, lag(exp(y)) OVER (PARTITION BY area ORDER BY period) AS before,
            0.3 * x1 AS spatial_lag
        FROM t""")
    notes = said(one(con, f"FROM sfa_fit(wider, 'y ~ before + x2', {KEYS})"))
    assert "before is a lagged outcome" in notes
    notes = said(one(con, f"FROM sfa_fit(wider, 'y ~ spatial_lag + x2', {KEYS})"))
    assert "on spatial_lag, is near or above 1" in notes
