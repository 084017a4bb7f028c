"""Periods, lags, stored models and bad input."""

import numpy as np
import pytest

import crimedb
from support import column, one, refused, rows

FORMULA = "log(recorded / population) ~ log(density) + log(income)"
KEYS = "id := fips, period := year"


@pytest.fixture(scope="module")
def con():
    with crimedb.connect() as connection:
        connection.execute("CREATE TABLE t AS FROM demo_data('simulated_underreporting')")
        connection.execute(f"CREATE TABLE m AS FROM sfa_fit(t, '{FORMULA}', {KEYS})")
        yield connection


def estimates(model):
    return [each["estimate"] for each in model["coefficients"]]


def test_the_bundled_truth_is_recovered(con):
    [truth], model = column(con, "SELECT 1 - avg(true_reporting_rate) FROM t"), one(con, "FROM m")
    assert model["mean_low"] < truth < model["mean_high"]
    shares = rows(con, f"FROM underreporting(m, t, {KEYS})")
    rates = [[row["reporting_rate"], row["true_reporting_rate"]] for row in shares]
    assert np.corrcoef(rates, rowvar=False)[0, 1] > 0.9
    for row in shares:
        assert row["basis"] == "identified"
        assert 0 <= row["share_low"] < row["unreported_share"] < row["share_high"] < 1
        assert row["correction_factor"] == pytest.approx(1 / (1 - row["unreported_share"]))


@pytest.mark.parametrize(
    "period",
    [
        "year::DOUBLE",
        "year::VARCHAR",
        "10 * (year - 1990)",
        "make_date(year, 1, 1)",
        "make_date(year, 12, 31)::TIMESTAMP",
        "last_day(DATE '2019-08-01' + to_months(year - 1987))",
        "strftime(DATE '2019-08-01' + to_months(year - 1987), '%Y-%m')",
        "strftime(DATE '2019-08-01' + to_months(year - 1987), '%Y%m')::INT",
        "DATE '2019-08-01' + 7 * year::INT",
        "(year - 1986)::DOUBLE",
        "(2000 + (year - 1985) // 4) * 10 + (year - 1985) % 4 + 1",
        "strftime(DATE '2019-08-01' + to_months(year - 1987), '%Y%m%d')::INT",
        "strftime(DATE '2019-12-01' + 7 * (year - 1987)::INT, '%Y%m%d')",
        "strftime(DATE '2019-08-28' + (year - 1987)::INT, '%Y%m%d')",
    ],
)
def test_lags_and_decay_respect_gaps_however_periods_are_written(con, period):
    con.execute("""
        CREATE OR REPLACE TABLE gaps AS FROM t WHERE year <> 1990 AND (fips + year) % 11 > 0;
        CREATE OR REPLACE TABLE joined AS
        SELECT gaps.*, earlier.income AS before
        FROM gaps JOIN gaps earlier ON earlier.fips = gaps.fips AND earlier.year = gaps.year - 1""")
    left, options = "log(recorded / population) ~", "id := fips, time_varying := true"
    found = one(con, f"FROM sfa_fit(gaps, '{left} lag(income)', {options}, period := {period})")
    expected = one(con, f"FROM sfa_fit(joined, '{left} before', {options}, period := year)")
    assert found["n"] == expected["n"]
    assert any("unevenly spaced" in note for note in found["notes"])
    assert found["n"] + found["n_dropped"] == column(con, "SELECT count(*) FROM gaps")[0]
    assert [*estimates(found), found["eta"]] == pytest.approx(
        [*estimates(expected), expected["eta"]]
    )


@pytest.mark.parametrize("function", ["sfa_fit", "sfa_within_fit"])
def test_the_type_of_a_period_changes_nothing(con, function):
    call = f"""SELECT coefficients FROM {function}(t, '{FORMULA}', id := fips,
        endogenous := ['income'], period := (year - 1982)::{{}})"""
    if function == "sfa_within_fit":
        call = call.replace("id := fips", "fips")
    expected = column(con, call.format("INTEGER"))[0]
    for kind in "DOUBLE", "VARCHAR", "DECIMAL(4, 1)":
        assert column(con, call.format(kind))[0] == [pytest.approx(each) for each in expected]


@pytest.mark.parametrize(
    "period",
    [
        "if(year < 1992, 202048 - 1987, 202101 - 1992) + year",
        "if(year < 1992, 2020362 - 1987, 2021001 - 1992) + year",
        "if(year < 1992, 2408 - 1987, 2501 - 1992) + year",
        "(1000 + year // 2) * 10 + year % 2 + 1",
        "(1500 + year // 4) * 100 + year % 4 + 1",
    ],
)
def test_codes_that_hide_the_length_of_a_year_serve_only_as_labels(con, period):
    keys = f"id := fips, period := {period}"
    with refused("give period as dates"):
        rows(con, f"FROM sfa_fit(t, '{FORMULA}', {keys}, time_varying := true)")
    model = one(con, f"FROM sfa_fit(t, '{FORMULA}', {keys})")
    assert estimates(model) == pytest.approx(estimates(one(con, "FROM m")))


def test_period_effects_are_those_of_a_factor(con):
    model = one(con, "FROM m")
    assert model["coefficients"][3]["term"] == "period[T.1988]"
    for keys in (KEYS, "id := fips"):
        written = one(con, f"FROM sfa_fit(t, '{FORMULA} + C(year)', {keys})")
        assert estimates(written) == pytest.approx(estimates(model))


def test_an_offset_and_a_change_of_units_leave_the_level(con):
    formula = "log(recorded) ~ I(1e6 * log(density) + 1e9) + log(income) + offset(log(population))"
    found = one(con, f"FROM sfa_fit(t, '{formula}', {KEYS})")
    assert found["mean_low"] == pytest.approx(one(con, "FROM m")["mean_low"])


def test_one_row_an_area_is_a_cross_section(con):
    con.execute("CREATE OR REPLACE TABLE last AS FROM t WHERE year = 1996")
    keyed, plain = (one(con, f"FROM sfa_fit(last, '{FORMULA}'{k})") for k in (f", {KEYS}", ""))
    assert (keyed["loglik"], keyed["sigma_area"]) == (pytest.approx(plain["loglik"]), 0)


def test_a_model_outlives_parquet_and_serves_a_few_areas(con, tmp_path):
    fit = f"sfa_fit(t, '{FORMULA}', {KEYS}, time_varying := true, endogenous := ['INCOME'])"
    con.execute(f"COPY (FROM {fit}) TO '{tmp_path}/m.parquet'")
    apply = f"SELECT share_low, basis FROM underreporting('{tmp_path}/m.parquet', {{}}, {KEYS})"
    whole = rows(con, apply.format("t") + " WHERE fips = 37005")
    with crimedb.connect() as other:
        other.execute(
            "CREATE TABLE few AS FROM demo_data('simulated_underreporting') WHERE fips = 37005"
        )
        found = rows(other, apply.format("few"))
    assert [row["basis"] for row in found] == ["no data"] * 3 + ["identified"] * 7
    assert found == [pytest.approx(row) for row in whole]


def test_a_group_that_cannot_be_fitted_leaves_the_others(con):
    grouped = f"{KEYS}, by := fips < 37005"
    con.execute(f"CREATE OR REPLACE TABLE two AS FROM sfa_fit(t, '{FORMULA}', {grouped})")
    assert column(con, "SELECT identified FROM two ORDER BY grp") == [True, None]
    rates = f"SELECT count(reporting_rate) FROM underreporting(two, t, {grouped})"
    assert column(con, rates) == [920]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"'{FORMULA}', period := year", "period needs id"),
        (f"'{FORMULA}', id := fips, period := year // 2", "id and period repeat in"),
        (f"'{FORMULA}', id := fips, time_varying := true", "time_varying needs id and period"),
        (f"'{FORMULA} + lag(income)', id := fips, period := 'FY' || year", "like 'FY1987'"),
        (f"'{FORMULA} - 1'", "no intercept"),
        (f"'{FORMULA} + year', {KEYS}", "period effects hold it already"),
        (f"'{FORMULA} + I(2 * log(income))'", "collinear with log.income"),
        (f"'{FORMULA}', {KEYS}, distribution := 'exponential'", "for cross-sections"),
        (f"'{FORMULA}', {KEYS}, determinants := 'income'", "for cross-sections"),
        (f"'{FORMULA}', {KEYS}, cluster := year", "cluster changes within an area"),
        (f"'{FORMULA}', {KEYS}, cluster := fips > 0", "cluster has only one value"),
        (f"'{FORMULA}', {KEYS}, endogenous := ['police']", "not a term of the formula"),
        (f"'{FORMULA}', endogenous := ['income']", "endogenous needs id and period"),
        (f"'{FORMULA}', {KEYS}, endogenous := 'income', instrument_lags := [12]", "no row has"),
        (f"'{FORMULA}', {KEYS}, endogenous := 'income', instrument_lags := []", "further back"),
        (f"'{FORMULA} + tertile(income)', {KEYS}, endogenous := 'income'", "not a single number"),
        (f"'{FORMULA}', anchor := 57", "anchor must be"),
        ("'log(homicides / population) ~ 1'", "infinite or undefined"),
        ("'log(2 * income) ~ log(income)'", "fitted exactly"),
    ],
)
def test_a_bad_fit_is_refused(con, arguments, message):
    with refused(message):
        rows(con, f"FROM sfa_fit(t, {arguments})")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("id := fips", "give id and period as in the fit"),
        ("id := fips, period := year + 1", "1997, which the model never saw"),
        ("id := fips, period := make_date(year, 1, 1)", "unlike the periods"),
    ],
)
def test_a_bad_application_is_refused(con, keys, message):
    with refused(message):
        rows(con, f"FROM underreporting(m, t, {keys})")


def test_shares_need_the_outcome(con):
    call = f"WITH s AS (SELECT * EXCLUDE (recorded) FROM t) FROM underreporting(m, s, {KEYS})"
    with refused("no values of log.recorded / population."):
        rows(con, call)


def test_rows_that_all_lack_a_predictor_have_no_data(con):
    query = f"""WITH new AS (SELECT * REPLACE (NULL AS income) FROM t LIMIT 2)
        SELECT reporting_rate, basis FROM underreporting(m, new, {KEYS})"""
    assert rows(con, query) == [{"reporting_rate": None, "basis": "no data"}] * 2
