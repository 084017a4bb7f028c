"""Small counts and skewed noise must not pass for under-reporting."""

import numpy as np
import pandas as pd
import pytest

from support import rows

PAPER = "log((count + 1) / population)"


def fits(con, periods, rate, outcome=PAPER, sigma_area=0.15, sigma_u=0.0, dispersion=0.0):
    """Five panels of counts in 853 areas: most are small, and a few are cities."""
    runs = []
    for run in range(5):
        random = np.random.default_rng(run)
        area, period = np.divmod(np.arange(853 * periods), periods)
        x = random.normal(0, 0.5, len(area))
        population = np.round(1_500 * np.exp(random.gamma(4, 0.5, 853)))[area]
        lasting = random.normal(0, sigma_area, 853) - np.abs(random.normal(0, sigma_u, 853))
        mean = rate * population * np.exp(0.3 * x + lasting[area])
        if dispersion:
            mean *= random.gamma(1 / dispersion, dispersion, len(area))
        count = random.poisson(mean)
        columns = {"area": area, "period": period, "x": x, "population": population}
        columns |= {"count": count, "thefts": count // 3, "Other Crimes": count - count // 3}
        runs.append(pd.DataFrame(columns).assign(run=run))
    con.register("t", pd.concat(runs).assign(some=lambda t: t["count"].where(t["count"] > 0)))
    return rows(con, f"FROM sfa_fit(t, '{outcome} ~ x', id := area, period := period, by := run)")


def assert_withheld(models, reason):
    assert not any(model["identified"] for model in models)
    assert sum(reason in " ".join(model["notes"]) for model in models) >= 3


@pytest.mark.parametrize(
    "outcome",
    [
        PAPER,
        "log(100000 * (count + 0.5) / population)",
        "I(log(some) - log(population))",
        "log((THEFTS + `other crimes` + 1) / population)",
    ],
)
def test_chance_in_a_cross_section_of_counts_is_no_finding(con, outcome):
    assert_withheld(fits(con, 1, 2e-3, outcome), "chance in small counts")


def test_a_rare_crime_is_no_finding(con):
    assert_withheld(fits(con, 7, 8e-5, sigma_area=0.6), "counts are so small")


def test_a_level_that_adding_one_would_shrink_is_withheld(con):
    assert_withheld(fits(con, 7, 5e-4, sigma_u=0.55), "counts are so small")


def test_skewed_noise_in_a_short_panel_is_no_finding(con):
    assert_withheld(fits(con, 3, 0.05, dispersion=0.5), "of the skew with no under-reporting")


@pytest.mark.parametrize(("periods", "rate"), [(7, 5e-3), (1, 0.05)])
def test_a_true_level_is_still_found_in_counts(con, periods, rate):
    for model in fits(con, periods, rate, sigma_u=0.55):
        assert model["mean_unreported"] == pytest.approx(0.32, abs=0.04)
        assert not model["notes"]
