"""Against R's frontier and sfaR."""

import json
import math
import re

import numpy as np
import pytest

from support import column, one

INTERIOR = {
    "front41": ["half_normal", "truncated_normal"],
    "rice": [
        "pooled_half",
        "bc92_invariant_half",
        "bc92_invariant_truncated",
        "bc92_decay_half",
        "bc92_decay_truncated",
        "bc95",
        "bc95_no_intercept",
    ],
    "nc_crime": [
        "bc92_invariant_half",
        "bc92_invariant_truncated",
        "bc92_decay_half",
        "bc92_decay_truncated_production",
        "bc92_decay_half_production",
    ],
}
DISTRIBUTIONS = {"half": "half_normal", "truncated": "truncated_normal"}


def reference(shared, name):
    return json.loads((shared / f"reference/sfa_{name}.json").read_text())


def fit(con, shared, data, call, distribution=None):
    """Fit what an R call fits. Returns the model's row, and the classic efficiencies."""
    formula, _, determinants = re.search(r"\((log.*?), (?:data|udist)=", call)[1].partition("|")
    keys = ", id := id, period := t" * ("pdata" in call)
    truncated = "truncated_normal" if "truncNorm=TRUE" in call else "half_normal"
    con.execute(f"CREATE TABLE t AS FROM '{shared}/reference/{data}.csv'")
    con.execute(f"""
        CREATE TABLE m AS FROM sfa_fit(t, '{formula}'{keys},
            distribution := '{distribution or truncated}', time_varying := {"Effect=TRUE" in call},
            frontier := '{"lower" if "Decrease=FALSE" in call else "upper"}',
            determinants := {repr(determinants) if determinants else "NULL"},
            area_effects := false, period_effects := false)""")
    rates = f"SELECT reporting_rate FROM underreporting(m, t{keys}, assume_identified := true)"
    return one(con, "FROM m"), column(con, rates)


def test_every_interior_case_is_listed(shared):
    for data, names in INTERIOR.items():
        cases = reference(shared, data).items()
        assert names == [n for n, c in cases if isinstance(c, dict) and c["refined"]["interior"]]


@pytest.mark.parametrize(("data", "name"), [(d, n) for d in INTERIOR for n in INTERIOR[d]])
def test_interior_maxima(con, shared, data, name):
    case = reference(shared, data)[name]
    model, rates = fit(con, shared, data, case["call"])
    expected = case["refined"]
    assert model["converged"]
    assert model["loglik"] == pytest.approx(expected["loglik"], abs=1e-6)
    assert rates == pytest.approx(expected["efficiency"], abs=1e-4)

    total = model["sigma_u"] ** 2 + model["sigma_v"] ** 2
    found = {"sigmaSq": (total, None), "gamma": (model["sigma_u"] ** 2 / total, None)}
    found |= {"mu": (model["mu"], model["mu_se"]), "time": (model["eta"], model["eta_se"])}
    for each in model["coefficients"]:
        term = re.sub(r"mu\[(.*)\]", r"Z_\1", each["term"]).replace("Intercept", "(Intercept)")
        found[term] = each["estimate"], each["std_error"]
    for term, value in expected["coef"].items():
        estimate, error = found[term]
        assert estimate == pytest.approx(value, abs=1e-4), term
        # The reference's Hessian is numerical, and poor along a ridge that is almost flat.
        if term not in ("sigmaSq", "gamma"):
            wanted = expected["se_hessian"][term]
            assert error == pytest.approx(wanted, rel=1e-3 if wanted < 20 else 0.05), term


@pytest.mark.parametrize(
    ("data", "name", "reason"),
    [
        ("front41", "wrong_skew", "skewed the wrong way"),
        ("nc_crime", "pooled_half", "skewed the wrong way"),
        ("rice", "pooled_truncated", "mu runs off downward; try distribution := 'exponential'"),
        ("nc_crime", "bc92_decay_truncated", "mu runs off upward"),
    ],
)
def test_no_interior_maximum_is_flagged(con, shared, data, name, reason):
    case = reference(shared, data)[name]
    model, rates = fit(con, shared, data, case["call"])
    assert model["loglik"] >= case["refined"]["loglik"]
    assert (model["converged"], model["identified"]) == (False, False)
    assert [model[f"mean_{part}"] for part in ("unreported", "low", "high")] == [None] * 3
    assert reason in " ".join(model["notes"])
    if "skew" in reason:
        assert set(rates) == {None}


@pytest.mark.parametrize(
    "name",
    ["front41_exponential", "front41_half", "front41_truncated", "rice_exponential", "rice_half"],
)
def test_cross_sections(con, shared, name):
    case, (data, kind) = reference(shared, "sfar")[name], name.split("_")
    model, rates = fit(con, shared, data, case["call"], DISTRIBUTIONS.get(kind, kind))
    slopes = [(each["estimate"], each["std_error"]) for each in model["coefficients"]]
    expected = list(zip(case["coef"].values(), case["se"].values(), strict=True))
    np.testing.assert_allclose(slopes, expected[: len(slopes)], atol=1e-5)
    assert model["loglik"] == pytest.approx(case["loglik"], abs=1e-6)
    assert 2 * math.log(model["sigma_u"]) == pytest.approx(case["coef"]["Zu_(Intercept)"], abs=1e-4)
    assert rates == pytest.approx(case["efficiency"], abs=1e-6)
    assert model["identified"] or data == "front41"
