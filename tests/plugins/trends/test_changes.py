import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from crimedb_trends.count_tests import Baseline
from support import column, create, one, refused, rows

CITY = "CREATE TABLE t AS FROM demo_data('simulated_city')"


def daily(con, counts, first="2023-01-01"):
    create(con, "t", day=np.repeat(np.datetime64(first) + np.arange(len(counts)), counts))


@given(st.integers(0, 300), st.integers(1, 300), st.sampled_from([1, 0.25, 366 / 365]))
def test_with_known_poisson_variance_it_is_the_exact_test(now, before, exposure):
    baseline, share = Baseline(before, exposure, 1, 1e12), exposure / (1 + exposure)
    tails = [stats.binomtest(now, now + before, share, side).pvalue for side in ("less", "greater")]
    assert baseline.p_value(now) == pytest.approx(min(2 * min(tails), 1), rel=1e-5)
    ends = np.array(stats.binomtest(now, now + before).proportion_ci())
    assert baseline.ratio_interval(now, 0.05) == pytest.approx(ends / (1 - ends) / exposure, 1e-6)


def test_the_counts_are_those_of_plain_sql(con):
    con.execute(CITY)
    changes = rows(
        con,
        """SELECT c.*, count_if(occurred_at::DATE BETWEEN period_start AND period_end) AS now,
            count_if(occurred_at::DATE BETWEEN previous_start AND previous_end
                AND reported_at::DATE <= previous_end) AS before
        FROM period_change(t, occurred_at, area := area, offence := offence,
            reported := reported_at) c JOIN t USING (area, offence) GROUP BY ALL""",
    )
    assert len(changes) == 4 * 4 * 3
    for row in changes:
        assert (row["current"], row["previous"]) == (row["now"], row["before"])
        assert (row["p_value"] <= 0.05) == (not row["ci_low"] <= 1 <= (row["ci_high"] or np.inf))
    adjusted = stats.false_discovery_control([row["p_value"] for row in changes])
    assert [row["p_adjusted"] for row in changes] == pytest.approx(adjusted)
    found = {(r["area"], r["offence"], r["period"], r["direction"]) for r in changes}
    assert ("North-east", "Vehicle theft", "28 days", "up") in found
    assert ("South-east", "Robbery", "year to date", "down") in found


def test_the_dispersion_is_that_of_the_past(con):
    counts = np.random.default_rng(0).negative_binomial(5, 1 / 4, 735)
    daily(con, counts)
    weeks = counts[:-7].reshape(-1, 7).sum(axis=1)
    expected = (np.diff(weeks) ** 2).sum() / (weeks[1:] + weeks[:-1]).sum()
    row = one(con, "FROM period_change(t, day) WHERE period = '7 days'")
    assert row["dispersion"] == pytest.approx(expected) == pytest.approx(4, rel=0.3)


def test_late_reports_are_no_fall(con):
    con.execute("""CREATE TABLE t AS SELECT DATE '2024-01-01' + (i // 100)::INT AS day,
        day + (i % 10)::INT AS known FROM range(20000) r(i) WHERE known < '2024-07-01'""")
    call = "SELECT direction, ratio FROM period_change(t, day{}) WHERE period = '7 days'"
    assert one(con, call.format(""))["direction"] == "down"
    assert one(con, call.format(", reported := known"))["ratio"] == 1


def test_a_leap_year_is_no_rise(con):
    daily(con, [10] * (365 + 60))
    row = one(con, "FROM period_change(t, day) WHERE period = 'year to date'")
    assert (row["current"], row["previous"], row["ratio"]) == (600, 590, pytest.approx(1))
    assert row["previous_end"] == datetime.date(2023, 2, 28)
    row = one(con, "FROM period_change(t, day, baseline := 'last year') WHERE period = '7 days'")
    assert (row["period_end"] - row["previous_end"]).days == 364


def test_a_period_before_the_data_is_not_zero(con):
    daily(con, [50] * 16)
    week, month, year = rows(con, "FROM period_change(t, day)")
    assert (week["previous"], week["direction"]) == (350, "not significant")
    assert "past is short" in week["notes"][0]
    for row in month, year:
        assert (row["previous"], row["p_value"], row["direction"]) == (None, None, "not tested")
        assert "before the data does" in row["notes"][0]


def test_a_few_stray_old_incidents_make_no_baseline(con):
    daily(con, [3] + [0] * 30 + [100] * 7)
    call = "SELECT direction FROM period_change(t, day{}) WHERE period = '7 days'"
    assert column(con, call.format("")) == ["not tested"]
    assert column(con, call.format(", since := '2023-01-01'")) == ["up"]


def test_groups_share_the_last_day_of_the_whole_input(con):
    con.execute(CITY + " WHERE offence <> 'Robbery' OR occurred_at < '2024-06-01'")
    ends = "SELECT DISTINCT period_end FROM period_change(t, occurred_at, by := offence)"
    assert column(con, ends) == [datetime.date(2024, 12, 30)]


def test_bad_calls_name_their_cause(con):
    con.execute(CITY)
    for arguments, message in [
        ("offence", "period_change: occurred must be a date, not '"),
        ("strftime(occurred_at, '%d/%m/%y')", "occurred must be a date, not '"),
        ("occurred_at, reported := 'infinity'::DATE", "reported holds an infinite date"),
        ("date_trunc('month', occurred_at)", "holds months"),
        ("occurred_at, as_of := '2001-01-01'", "before the data begins"),
        ("occurred_at, area := premises", "every row lacks"),
        ("occurred_at, days := [], year_to_date := false", "ask for a period"),
    ]:
        with refused(message):
            con.execute(f"FROM period_change(t, {arguments})").fetchall()


@given(st.lists(st.integers(0, 60), min_size=7, max_size=30))
def test_a_count_is_outside_its_band_just_when_it_signals(module_con, counts):
    create(module_con, "t", week=np.arange(len(counts)), crimes=counts)
    bands = rows(module_con, "FROM control_bands(t, week, crimes, history := 8)")
    if any("only in part" in note for note in bands[0]["notes"]):
        assert 2 * counts[0] < min(counts[1:9])
        bands, counts = bands[1:], counts[1:]
    assert {row["signal"] for row in bands[:6]} == {"not tested"}
    for week, row in enumerate(bands[6:], 6):
        assert row["expected"] == pytest.approx(np.mean(counts[max(week - 8, 0) : week]))
        assert (row["signal"] == "above") == (row["crimes"] > row["band_high"])
        assert (row["signal"] == "below") == (row["crimes"] < row["band_low"])


def test_bands_of_large_counts_are_the_normal_prediction_interval(con):
    counts = np.random.default_rng(0).normal(1e6, 5000, 27).round()
    counts[-1] += 40_000
    create(con, "t", week=np.datetime64("2024-01-01") + 7 * np.arange(27), crimes=counts)
    row = rows(con, "FROM control_bands(t, week, crimes)")[-1]
    past = counts[:-1]
    ends = stats.t.interval(0.99, 25, past.mean(), past.std(ddof=1) * (1 + 1 / 26) ** 0.5)
    assert (row["band_low"], row["band_high"]) == pytest.approx(ends, abs=100)
    assert row["signal"] == "above"


def test_bands_need_one_ordered_series(con):
    create(con, "t", week=[1, 2, 3, 4, 5, 6, 9], crimes=[3] * 7)
    assert "no row" in rows(con, "FROM control_bands(t, week, crimes)")[0]["notes"][0]
    with refused("repeated"):
        con.execute("FROM control_bands(t, week // 2, crimes)")
    with refused("date or a number"):
        con.execute("FROM control_bands(t, week::VARCHAR, crimes)")
