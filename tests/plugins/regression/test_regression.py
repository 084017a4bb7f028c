import json

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import sparse
from scipy.sparse.linalg import spsolve

from crimedb_regression import spatial
from support import column, create, create_lattice, one, refused, rows

FORMULA = "'crime ~ inc + hoval'"


def values(model, field="estimate"):
    return [each[field] for each in model["coefficients"]]


@pytest.fixture
def reference(con, shared):
    folder = shared / "reference"
    con.execute(f"""CREATE TABLE t AS FROM '{folder}/columbus.csv';
                    CREATE TABLE w AS SELECT id AS focal, neighbor
                    FROM '{folder}/columbus_queen.csv'""")
    return json.loads((folder / "columbus_regression.json").read_text())


@pytest.mark.parametrize(
    ("call", "name", "parameter"),
    [
        (f"ols_fit(t, {FORMULA})", "ols", None),
        (f"spatial_fit(t, id, {FORMULA}, w)", "lag_ml", "rho"),
        (f"spatial_fit(t, id, {FORMULA}, w, kind := 'error')", "error_ml", "lambda"),
    ],
)
def test_fits_match_r(con, reference, call, name, parameter):
    expected, model = reference[name], one(con, f"FROM {call}")
    assert values(model)[:3] == pytest.approx(list(expected["coef"].values()), rel=1e-6)
    assert values(model, "std_error")[:3] == pytest.approx(list(expected["se"].values()), rel=1e-6)
    assert [model["loglik"], model["converged"]] == pytest.approx(
        [expected["loglik"], True], rel=1e-10
    )
    if parameter is None:
        assert model["r2"] == pytest.approx(expected["r2"])
        return
    ours = [model["rho"], model["rho_se"], model["sigma"] ** 2, model["aic"]]
    assert ours == pytest.approx(
        [expected[key] for key in (parameter, f"{parameter}_se", "sigma2", "aic")], rel=1e-6
    )
    assert model["lr_statistic"] == pytest.approx(
        2 * (expected["loglik"] - reference["ols"]["loglik"])
    )
    assert values(model, "term")[-1] == parameter


def test_diagnostics_match_spdep(con, reference):
    moran, *tests = rows(con, f"FROM spatial_diagnostics(t, id, {FORMULA}, w)")
    expected = reference["residual_moran"]
    assert [moran["statistic"], moran["z"], moran["p_value"]] == pytest.approx(
        [expected[key] for key in ("statistic", "z", "p")], rel=1e-9
    )
    names = ["lm_error", "lm_lag", "robust_lm_error", "robust_lm_lag", "sarma"]
    _, *published = reference["lm_tests"].values()
    for row, name, test in zip(tests, names, published, strict=True):
        assert (row["test"], row["df"]) == (name, test["df"])
        assert [row["statistic"], row["p_value"]] == pytest.approx(
            [test["statistic"], test["p"]], rel=1e-9
        )


def test_robust_and_clustered_errors_match_statsmodels(con):
    panel = con.sql("FROM demo_data('nc_murders')").df()
    con.register("panel", panel)
    peer = smf.ols("murders ~ density + income", panel)
    for option, fit in [
        ("robust := true", peer.fit(cov_type="HC1", use_t=True)),
        (
            "cluster := fips",
            peer.fit(cov_type="cluster", cov_kwds={"groups": panel.fips}, use_t=True),
        ),
    ]:
        listed = con.sql(
            f"WITH m AS (FROM ols_fit(panel, 'murders ~ density + income', {option})) "
            "FROM coefficients(m)"
        )
        assert listed.columns[:8] == [
            "kind",
            "term",
            "estimate",
            "std_error",
            "z",
            "p_value",
            "ci_low",
            "ci_high",
        ]
        expected = np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()])
        assert np.array([row[2:8] for row in listed.fetchall()]) == pytest.approx(
            expected, rel=1e-7
        )


def lattice_matrix(con, side):
    create_lattice(con, side, np.zeros(side**2))
    focal, neighbor = np.array(con.execute("SELECT focal, neighbor FROM w").fetchall()).T
    return sparse.csc_array((1 / np.bincount(focal)[focal], (focal, neighbor)))


@pytest.mark.parametrize("kind", ["lag", "error"])
def test_a_simulated_truth_is_recovered_and_diagnosed(con, kind, monkeypatch):
    matrix = lattice_matrix(con, 30)
    x, noise = np.random.default_rng(0).normal(size=(2, 900))
    spread = sparse.eye_array(900, format="csc") - 0.6 * matrix
    y = spsolve(spread, 2 * x + noise) if kind == "lag" else 2 * x + spsolve(spread, noise)
    create(con, "t", id=range(900), x=1e5 * x, y=y)
    call = f"FROM spatial_fit(t, id, 'y ~ x', w, kind := '{kind}')"
    model = one(con, call)
    assert np.abs((np.array(values(model)) - [0, 2e-5, 0.6]) / values(model, "std_error")).max() < 3
    tests = dict(
        con.execute("SELECT test, p_value FROM spatial_diagnostics(t, id, 'y ~ x', w)").fetchall()
    )
    assert [tests[f"robust_lm_{each}"] < 0.01 for each in ("lag", "error")] == [
        kind == "lag",
        kind == "error",
    ]
    monkeypatch.setattr(spatial, "EXACT_UP_TO", 0)
    assert values(one(con, call), "std_error") == pytest.approx(
        values(model, "std_error"), rel=0.005
    )


def test_a_panel_equals_one_map_of_separate_periods(con):
    lattice_matrix(con, 6)
    x, y = np.random.default_rng(1).normal(size=(2, 108))
    create(
        con,
        "p",
        id=np.arange(108) % 36,
        year=np.arange(108) // 36,
        x=x,
        y=np.where(x > 1.5, None, y).tolist(),
    )
    stacked = """WITH ws AS (SELECT focal + 36 * range AS focal, neighbor + 36 * range AS neighbor
                 FROM w, range(3)) FROM spatial_diagnostics(p, id + 36 * year, 'y ~ x', ws)"""
    panel = "FROM spatial_diagnostics(p, id, 'y ~ x', w, period := year)"
    assert column(con, f"SELECT statistic {panel}") == pytest.approx(
        column(con, f"SELECT statistic FROM ({stacked})")
    )
    with refused("id has duplicate values.*give period"):
        rows(con, "FROM spatial_diagnostics(p, id, 'y ~ x', w)")
    with refused("area_effects needs every area"):
        rows(con, panel.replace("year", "year, area_effects := true"))
    with refused("weights lacks 1 value of id"):
        rows(con, panel.replace("id,", "id + 1,"))


def test_area_effects_restore_the_level_of_panel_tests(con):
    lattice_matrix(con, 7)
    random = np.random.default_rng(2)
    run, year, area = np.indices((150, 5, 49)).reshape(3, -1)
    x, noise = random.normal(size=(2, len(run)))
    create(
        con,
        "p",
        run=run,
        year=year,
        id=area,
        x=x,
        y=x + noise + 2 * random.normal(size=(150, 49))[run, area],
    )
    share = """SELECT avg((p_value < 0.05)::INT) AS share, min(len(notes)) AS notes
        FROM spatial_diagnostics(p, id, 'y ~ x', w, period := year, area_effects := {}, by := run)
        WHERE test = 'lm_error'"""
    pooled, within = one(con, share.format("false")), one(con, share.format("true"))
    assert pooled["share"] > 0.2
    assert pooled["notes"] == 1
    assert 0.01 < within["share"] < 0.1


def test_what_cannot_be_estimated_is_null_or_named(con):
    create_lattice(con, 5, np.random.default_rng(3).normal(size=25))
    only_mean = column(con, "SELECT statistic FROM spatial_diagnostics(t, id, 'v ~ 1', w)")
    assert [each is None for each in only_mean] == [False] * 3 + [True] * 3
    for call in (
        "ols_fit(t, {})",
        "spatial_fit(t, id, {}, w)",
        "spatial_diagnostics(t, id, {}, w)",
    ):
        with refused("follows exactly from the formula"):
            rows(con, "FROM " + call.format("'I(2 * v) ~ v'"))
