import json
import re

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from support import column, create, one, refused, rows

PANEL = "t, 'deaths ~ nonwhite + period + region', exposure := births"


def estimates(model, field="estimate"):
    return {each["term"]: each[field] for each in model["coefficients"]}


def values(model, field="estimate"):
    return list(estimates(model, field).values())


@pytest.fixture
def reference(con, shared):
    con.execute(f"CREATE TABLE t AS FROM '{shared}/reference/nc_sids_panel.csv'")
    return [
        json.loads((shared / f"reference/counts_{name}.json").read_text())
        for name in ("statsmodels", "r")
    ]


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("poisson_fit({})", "poisson"),
        ("nb_fit({})", "negbin"),
        ("nb_fit({}, cluster := county)", "negbin_cluster"),
    ],
)
def test_statsmodels_reference(con, reference, call, name):
    expected, model = reference[0][name], one(con, f"FROM {call.format(PANEL)}")
    alpha = {} if name == "poisson" else {"alpha": (model["alpha"], model["alpha_se"])}
    for position, (field, key) in enumerate([("estimate", "coef"), ("std_error", "se")]):
        ours = estimates(model, field) | {term: pair[position] for term, pair in alpha.items()}
        assert ours == pytest.approx(expected[key], rel=1e-6)
    for statistic in ("loglik", "aic", "bic", "converged"):
        assert model[statistic] == pytest.approx(expected[statistic], rel=1e-10)


def test_r_reference(con, reference):
    r = reference[1]
    model = one(con, f"FROM nb_fit({PANEL})")
    test = r["overdispersion_lr"]
    assert [model["lr_statistic"], model["lr_p"]] == pytest.approx(
        [test["statistic"], test["p"]], rel=1e-6
    )
    robust = one(con, f"FROM poisson_fit({PANEL}, robust := true)")
    assert values(robust, "std_error") == pytest.approx(
        list(r["poisson_hc0"]["se"].values()), rel=1e-6
    )
    offset = "t, 'deaths ~ nonwhite + period + region + offset(log(births))'"
    assert values(one(con, f"FROM nb_fit({offset})")) == pytest.approx(
        list(r["negbin"]["coef"].values())
    )
    fitted = f"WITH m AS (FROM nb_fit({offset})) SELECT expected FROM count_predict(m, t) LIMIT 5"
    assert column(con, fitted) == pytest.approx(r["negbin"]["fitted_first5"])
    quasi = one(con, f"FROM count_fit({PANEL}, family := 'quasi_poisson')")
    dispersion = r["poisson"]["pearson_chi2"] / r["poisson"]["df_residual"]
    assert [quasi["dispersion"], quasi["aic"]] == [pytest.approx(dispersion), None]
    errors = np.array(list(r["poisson"]["se"].values())) * dispersion**0.5
    assert values(quasi, "std_error") == pytest.approx(errors)


def simulate(con, size, alpha=0.5, scale=3.0, zeros=0.0, seed=0):
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(2, size))
    mean = scale * np.exp(0.4 * x)
    y = random.poisson(mean * random.gamma(1 / alpha, alpha, size) if alpha else mean)
    y *= random.random(size) >= zeros
    create(con, "t", y=y, x=x, noise=noise, kind=random.choice(list("abc"), size))
    return y, x


@given(st.sampled_from([0.02, 0.5, 8]), st.sampled_from([0.7, 20, 300, 1e6]), st.integers(0, 999))
def test_nb_is_the_maximum_of_scipys_likelihood(module_con, alpha, scale, seed):
    y, x = simulate(module_con, 80, alpha, scale, seed=seed)
    model = one(module_con, "FROM nb_fit(t, 'y ~ x')")

    def loglik(point):
        mean, size = np.exp(point[0] + point[1] * x), np.exp(-max(point[2], -12))
        return stats.nbinom.logpmf(y, size, size / (size + mean)).sum()

    point = [*values(model), np.log(model["alpha"] or 1e-9)]
    assert model["converged"]
    assert model["loglik"] == pytest.approx(loglik(point), abs=1e-5 if model["alpha"] else 1e-2)
    start = [np.log(scale), 0.4, np.log(alpha)]
    assert (
        -optimize.minimize(lambda at: -loglik(at), start, method="Nelder-Mead").fun
        < model["loglik"] + 1e-4
    )


@pytest.mark.parametrize("scale", [3, 5000])
def test_errors_match_statsmodels_for_small_and_large_counts(con, scale):
    y, x = simulate(con, 300, scale=scale)
    for option, kind in [("false", "nonrobust"), ("true", "HC0")]:
        model = one(con, f"FROM nb_fit(t, 'y ~ x', robust := {option})")
        start = [*values(model), model["alpha"]]
        peer = sm.NegativeBinomial(y, sm.add_constant(x)).fit(
            start, "newton", disp=0, cov_type=kind
        )
        assert start == pytest.approx(peer.params, rel=1e-7)
        assert [*values(model, "std_error"), model["alpha_se"]] == pytest.approx(peer.bse, rel=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("family", "peer"),
    [
        ("nb1", lambda y, x: sm.NegativeBinomial(y, x, "nb1")),
        ("generalized_poisson", sm.GeneralizedPoisson),
        ("zero_inflated_poisson", sm.ZeroInflatedPoisson),
        ("zero_inflated_nb", sm.ZeroInflatedNegativeBinomialP),
    ],
)
def test_other_families_match_statsmodels_on_an_unscaled_column(con, family, peer):
    y, x = simulate(con, 500, scale=6, zeros=0.2)
    model = one(con, f"FROM count_fit(t, 'y ~ I(1e4 * x)', family := '{family}')")
    expected = peer(y, sm.add_constant(x)).fit(method="bfgs", gtol=1e-9, maxiter=500, disp=0)
    first = family.startswith("zero")
    assert model["converged"]
    assert [model["loglik"], model["aic"]] == pytest.approx(
        [expected.llf, -2 * expected.llf + 2 * len(expected.params)]
    )
    assert values(model) == pytest.approx(expected.params[first : first + 2] / [1, 1e4], rel=1e-5)
    hessian = sm.tools.numdiff.approx_hess(expected.params, expected.model.loglike)
    errors = np.sqrt(np.linalg.inv(-hessian).diagonal())[first : first + 2]
    assert values(model, "std_error") == pytest.approx(errors / [1, 1e4], rel=1e-4)


def test_aic_picks_the_true_family(con):
    families = [
        "poisson",
        "quasi_poisson",
        "nb1",
        "negative_binomial",
        "zero_inflated_poisson",
        "zero_inflated_nb",
    ]
    union = " UNION ALL ".join(
        f"FROM count_fit(t, 'y ~ x', family := '{each}')" for each in families
    )
    for truth, alpha, zeros in [
        ("poisson", 0, 0),
        ("negative_binomial", 0.6, 0),
        ("zero_inflated_nb", 0.3, 0.3),
    ]:
        simulate(con, 2000, alpha, 8, zeros)
        assert column(con, f"SELECT kind FROM ({union}) ORDER BY bic LIMIT 1") == [truth]


@pytest.mark.parametrize(
    "family", ["negative_binomial", "nb1", "zero_inflated_poisson", "zero_inflated_nb"]
)
def test_without_overdispersion_the_fit_is_poissons(con, family):
    create(con, "t", y=np.random.default_rng(0).binomial(6, 0.3, 300), x=np.arange(300))
    model, plain = (
        one(con, f"FROM count_fit(t, 'y ~ x', family := '{f}')") for f in (family, "poisson")
    )
    assert model["coefficients"] == plain["coefficients"]
    assert (model["lr_statistic"], model["lr_p"], model["converged"]) == (0, 1, True)
    assert not model["alpha"] and not model["zero_share"] and model["notes"]


def test_one_huge_area_does_not_hide_the_overdispersion_of_the_rest(con):
    y = np.random.default_rng(1).negative_binomial(1, 0.2, 60)
    create(con, "t", y=[*y, round(y.mean() * 1e4)], size=[*[1] * 60, 1e4])
    assert one(con, "FROM nb_fit(t, 'y ~ 1', exposure := size)")["alpha"] > 0.5


def test_tests_and_intervals_hold_their_level(con):
    for alpha in (0, 0.5):
        simulate(con, 60_000, alpha)
        fits = "FROM nb_fit(t, 'y ~ x', by := hash(noise) % 400)"
        covered = f"""WITH m AS ({fits}) SELECT avg((0.4 BETWEEN ci_low AND ci_high)::INT)
                      FROM coefficients(m) WHERE term = 'x'"""
        assert 0.92 < column(con, covered)[0] < 0.98
        [rejected] = column(con, f"SELECT avg((lr_p < 0.05)::INT) {fits}")
        assert rejected > 0.99 if alpha else 0.01 < rejected < 0.07


def test_a_large_table_with_a_rare_level_and_raw_years(con):
    simulate(con, 120_000)
    con.execute("""CREATE TABLE big AS SELECT y, 4e4 + 1e4 * x AS income, 1990 + rowid % 20 AS year,
                   if(rowid < 5, 'rare', 'common') AS kind FROM t""")
    model = one(con, "FROM nb_fit(big, 'y ~ income + year + I(year^2) + kind')")
    assert model["converged"]
    assert [estimates(model)["income"], model["alpha"]] == pytest.approx([4e-5, 0.5], rel=0.02)


def test_elimination_drops_whole_terms_and_keeps_the_rows(con):
    simulate(con, 400, seed=2)
    con.execute("UPDATE t SET noise = NULL WHERE rowid < 7")
    model = one(con, "FROM nb_fit(t, 'y ~ x * kind + tertile(noise)', eliminate := 0.01)")
    direct = one(con, "WITH s AS (FROM t WHERE noise NOT NULL) FROM nb_fit(s, 'y ~ x')")
    assert (model["formula"], model["n_dropped"]) == ("y ~ x", 7)
    assert values(model) + values(model, "std_error") == pytest.approx(
        values(direct) + values(direct, "std_error")
    )
    assert "optimistic" in model["notes"][0]
    reduced = "FROM nb_fit(t, 'y ~ x + noise', eliminate := 0.05)"
    assert (
        len(rows(con, f"WITH m AS ({reduced}), s AS (SELECT x FROM t) FROM count_predict(m, s)"))
        == 400
    )


def test_poisson_says_when_its_errors_are_too_small(con):
    simulate(con, 300)
    assert "use nb_fit" in one(con, "FROM poisson_fit(t, 'y ~ x')")["notes"][0]
    assert one(con, "FROM poisson_fit(t, 'y ~ x', robust := true)")["notes"] == []


@pytest.mark.parametrize(
    ("y", "rest", "message"),
    [
        ("y - 1", "x'", "y is negative in"),
        ("y / 2", "x'", "y is fractional in"),
        ("0", "x'", "y is 0 in every row"),
        ("y", "x', exposure := (rowid > 0)::INT", r"exposure must be above 0, but is 0 in 1 row"),
        ("y", "x + I(2 * x)'", r"I\(2 \* x\) is collinear with x"),
        ("if(kind = 'b', 0, y)", "x + kind'", r"kind\[T.b\] has only zeros"),
        ("if(kind = 'a', 0, y)", "x + kind'", r"kind\[a\] has only zeros"),
        ("if(x < 0, 0, y)", "I(x * (x < 0))'", "a combination of the terms has only zeros"),
        ("y", "x', cluster := 1", "cluster has only one value"),
    ],
)
def test_what_cannot_be_fitted_is_named(con, y, rest, message):
    simulate(con, 100)
    with refused(f"nb_fit: {message}"):
        rows(
            con,
            f"WITH s AS (SELECT rowid, * REPLACE ({y} AS y) FROM t) FROM nb_fit(s, 'y ~ {rest})",
        )


@pytest.mark.parametrize("function", ["nb_fit", "poisson_fit"])
@pytest.mark.parametrize("formula", ["y ~ x + kind", "y ~ x:kind + offset(noise / 9)", "y ~ 0 + x"])
def test_many_groups_at_once_equal_separate_calls(con, function, formula):
    simulate(con, 260, alpha=0.3, scale=1.5)
    con.execute("""CREATE TABLE s AS SELECT sqrt(rowid)::INT AS g, nullif(rowid, 200) + 1 AS size,
                   * REPLACE (if(rowid = 250, NULL, 1e4 * x) AS x) FROM t""")
    call = f"{function}({{}}, '{formula}', exposure := size{{}})"
    for together in rows(con, "FROM " + call.format("s", ", by := g")):
        alone = f"WITH a AS (FROM s WHERE g = {together.pop('grp')}) FROM " + call.format("a", "")
        if together["kind"] is None:
            with refused(re.escape(together["notes"][0].removeprefix("Not analysed: ")[:25])):
                rows(con, alone)
            continue
        expected = one(con, alone)
        assert values(together, "z") == pytest.approx(values(expected, "z"), rel=1e-6)
        stored, other = (json.loads(each.pop("model"))["state"] for each in (together, expected))
        assert stored["design"] == other["design"]
        assert stored["coefficients"] == pytest.approx(other["coefficients"], rel=1e-8)
        for name in ("coefficients", "notes"):
            assert len(together.pop(name)) == len(expected.pop(name))
        for name, value in expected.items():
            assert together[name] == (pytest.approx(value, 1e-6) if type(value) is float else value)


def test_a_group_of_zeros_is_noted_and_stays_visible(con):
    simulate(con, 300)
    con.execute(
        "UPDATE t SET y = 0 WHERE kind = 'b'; CREATE TABLE m AS FROM nb_fit(t, 'y ~ x', by := kind)"
    )
    ratios = rows(con, "FROM rate_ratios(m)")
    assert [(row["grp"], row["term"]) for row in ratios] == [("a", "x"), ("b", None), ("c", "x")]
    assert "y is 0 in every row" in ratios[1]["notes"][0]
    first = one(con, "FROM coefficients(m) WHERE grp = 'a' AND term = 'x'")
    assert [ratios[0]["rate_ratio"], ratios[0]["ci_low"]] == pytest.approx(
        np.exp([first["estimate"], first["ci_low"]])
    )
    with refused("of kind ols, which has no rates"):
        rows(con, "WITH o AS (FROM ols_fit(t, 'y ~ x')) FROM rate_ratios(o)")


@pytest.mark.parametrize("log", ["ln", "log10"])
@pytest.mark.parametrize("by", ["", ", by := year"])
def test_a_logged_exposure_is_refused(con, log, by):
    con.execute("CREATE TABLE t AS FROM demo_data('nc_murders')")
    fit = f"nb_fit(t, 'murders ~ log(density)', exposure := {{}}{by})"
    with refused("exposure is a logarithm"):
        rows(con, f"FROM {fit.format(f'{log}(population)')}")
    con.execute(f"CREATE TABLE m AS FROM {fit.format('population / 1e5')}")
    with refused("exposure is a logarithm"):
        rows(con, f"FROM count_predict(m, t, exposure := {log}(population){by})")
