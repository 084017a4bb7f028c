import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.delay_coverage import CUTS, coverage
from support import column, create, one, refused, rows

START = np.datetime64("2021-01-04")


def create_reports(con, days, delays, **others):
    occurred = START + np.asarray(days)
    create(con, "t", o=occurred, r=occurred + np.asarray(delays), **others)


def lynden_bell(days, delays, as_of, within):
    """From the definition, one crime at a time."""
    share = 1.0
    for step in {delay for delay in delays if delay > within}:
        at_risk = sum(delay <= step <= as_of - day for day, delay in zip(days, delays, strict=True))
        share *= 1 - delays.count(step) / at_risk
    return share


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), max_size=30), st.integers(0, 9))
def test_the_share_follows_its_definition(module_con, crimes, within):
    days, delays = map(list, zip((0, 0), (0, 10), *crimes, strict=True))
    create_reports(module_con, days, delays)
    found = one(module_con, f"FROM delay_shares(t, o, r, within_days := {within})")
    as_of = max(np.add(days, delays))
    assert found["share"] == pytest.approx(lynden_bell(days, delays, as_of, within))
    assert found["comparable_share"] == pytest.approx(found["share"])
    assert 0 <= found["ci_low"] <= found["share"] <= found["ci_high"] <= 1
    assert found["longest_delay"] == as_of


def test_without_truncation_it_is_the_plain_share_with_wilsons_interval(con):
    delays = np.repeat([0, 3, 50], [12, 20, 8])
    create_reports(con, np.arange(40) % 5, delays)
    call = "(t, o, r, as_of := '2022-01-01'"
    for found, count in zip(
        rows(con, f"FROM delay_shares{call}, within_days := [1, 30, 60])"),
        (12, 32, 40),
        strict=True,
    ):
        assert found["share"] == pytest.approx(count / 40) == found["observed_share"]
        wilson = stats.binomtest(count, 40).proportion_ci(method="wilson")
        assert (found["ci_low"], found["ci_high"]) == pytest.approx(tuple(wilson))
    for found in rows(con, f"FROM delay_quantiles{call}, quantiles := [0.3, 0.5, 0.8, 0.9])"):
        plain = np.quantile(delays, found["quantile"], method="inverted_cdf")
        assert found["ci_low"] <= found["days"] == plain <= found["ci_high"]
        assert found["observed_days"] == plain


@pytest.mark.parametrize("cut", CUTS)
def test_intervals_hold_a_simulated_truth(con, cut):
    found = coverage(con, cut, a_year=1000, same_day=0.4, runs=200)
    assert 0.92 < found["share_covered"] < 0.98
    assert 0.93 < found["total_covered"] < 0.99
    assert abs(found["share_bias"]) < 0.01
    # Cut by report date, the late reports of older crimes stand in for those that are missing.
    assert found["plain_bias"] > 0.05 or cut == "report date"
    assert abs(found["total_bias"]) < 0.03
    assert found["count_bias"] < -0.25


def test_months_are_comparable_although_they_show_different_delays(con):
    random = np.random.default_rng(0)
    days = random.integers(0, 360, 60_000)
    delays = np.where(random.random(60_000) < 0.7, 0, random.integers(31, 200, 60_000))
    create_reports(con, days[days + delays < 360], delays[days + delays < 360])
    found = rows(con, "FROM delay_shares(t, o, r, within_days := 30, by := month(o))")
    assert found[10]["share"] > 0.9
    assert [month["comparable_share"] for month in found[:11]] == pytest.approx(
        [0.7] * 11, abs=0.02
    )
    assert found[11]["share"] is None
    assert "at most 28 days old" in found[11]["notes"][0]


def test_a_small_group_with_no_late_report_keeps_a_wide_interval(con):
    create_reports(con, [0] * 1000 + [50] * 5, [0] * 999 + [100] + [0] * 5)
    small = rows(con, "FROM delay_shares(t, o, r, within_days := 30, by := o)")[1]
    assert small["comparable_share"] == pytest.approx(0.999)
    assert small["comparable_low"] == pytest.approx(small["ci_low"], abs=0.01)


def test_bad_delays_are_counted_and_move_no_date(con):
    con.execute("""CREATE TABLE t AS SELECT o::DATE AS o, r::DATE AS r FROM (VALUES
        ('2020-01-01', '2020-01-01'), ('2020-01-01', '2020-03-01'), ('2020-02-01', NULL),
        ('2031-01-01', '2030-01-01'), ('1906-11-20', '2006-11-20'), ('2020-01-01', 'infinity'),
        ('9999-12-31', '9999-12-31')) t(o, r)""")
    found = one(con, "FROM delay_shares(t, o, r, within_days := 1)")
    assert (found["n"], found["n_dropped"], found["share"]) == (2, 5, 0.5)
    assert (str(found["since"]), str(found["as_of"])) == ("2020-01-01", "2020-03-01")
    assert "1 with a missing date, 1 reported before they occurred, 3 with" in found["notes"][0]


def steady_reports(days, a_day, seed=0):
    """70% come on the same day and the rest within 200. The extract is cut by report date."""
    random = np.random.default_rng(seed)
    size = int((days + 200) * a_day)
    occurred = random.integers(-200, days, size)
    delays = np.where(random.random(size) < 0.7, 0, random.integers(1, 200, size))
    is_in = (occurred + delays >= 0) & (occurred + delays < days)
    return occurred[is_in], delays[is_in]


@pytest.mark.parametrize("a_day", [2, 100])
@pytest.mark.parametrize(
    "strays", [[(-3650, 0)], [(-400, 2), (-900, 0)], [(100, 3650)], [(4000, 0), (-4000, 0)]]
)
def test_stray_report_dates_move_neither_end(con, a_day, strays):
    days, delays = steady_reports(360, a_day)
    wanted = "SELECT share, ci_low, since, as_of FROM delay_shares(t, o, r)"
    nowcast = "SELECT period_start, expected_total FROM delay_nowcast(t, o, r)"
    create_reports(con, days, delays)
    clean = rows(con, wanted), rows(con, nowcast)
    more_days, more_delays = zip(*strays, strict=True)
    create_reports(con, [*days, *more_days], [*delays, *more_delays])
    assert (rows(con, wanted), rows(con, nowcast)) == clean
    assert "stray" in " ".join(rows(con, "FROM delay_shares(t, o, r)")[0]["notes"])


def test_a_moved_as_of_is_named_with_its_remedy(con):
    create_reports(con, [*np.repeat(np.arange(100), 5), 3], [0] * 500 + [600])
    notes = one(con, "FROM delay_shares(t, o, r, within_days := 1)")["notes"]
    assert any("as_of is 2021-04-13" in note and "give as_of" in note for note in notes)


def test_quiet_weekends_are_not_the_end_of_an_extract(con):
    days = np.repeat(np.arange(1402), np.resize([500, 500, 500, 500, 500, 1, 1], 1402))
    create_reports(con, days, 0 * days)
    found = one(con, "FROM delay_shares(t, o, r, within_days := 1)")
    assert (found["n_since"], found["longest_delay"]) == (len(days), 1401)


def test_one_days_reports_need_no_correction(con):
    create_reports(con, *steady_reports(1, 3000))
    found = one(con, "FROM delay_shares(t, o, r, within_days := 0)")
    assert found["share"] == found["observed_share"]
    assert found["ci_low"] < 0.7 < found["ci_high"] < 0.73
    found = one(con, "FROM delay_quantiles(t, o, r, quantiles := 0.85)")
    assert found["ci_low"] < 100 < found["ci_high"] < 120


@pytest.mark.parametrize("a_day", [2, 50])
@pytest.mark.parametrize(
    ("by", "is_corrected"),
    [
        ("year(r)", False),
        ("month(r)", False),
        ("struct_pack(kind, quarter := date_trunc('quarter', r))", False),
        ("kind || ' ' || year(r)", False),
        ("kind", True),
        ("year(o)", True),
        ("struct_pack(kind, year := year(o))", True),
        ("r - o > 7", True),
    ],
)
def test_groups_made_from_the_report_date_get_no_corrected_share(con, a_day, by, is_corrected):
    days, delays = steady_reports(720, a_day)
    create_reports(con, days, delays, kind=np.arange(len(days)) % 3)
    found = rows(
        con, f"FROM delay_shares(t, o, r, within_days := 30, by := {by}) WHERE n_since > 0"
    )
    assert found
    for group in found:
        assert (group["share"] is not None) == is_corrected
        assert ("from the report date" in " ".join(group["notes"])) != is_corrected
        assert group["observed_share"] > 0
    totals = column(con, f"SELECT count(expected_total) FROM delay_nowcast(t, o, r, by := {by})")
    assert (totals[0] > 0) == is_corrected


@pytest.mark.parametrize("rare", [[(100, 700)], [(100, 700), (30, 900), (200, 600)]])
def test_a_rare_kind_with_report_days_to_itself_is_no_cohort(con, rare):
    days, delays = steady_reports(360, 50)
    more_days, more_delays = zip(*rare, strict=True)
    kind = [*np.arange(len(days)) % 3, *[3] * len(rare)]
    create_reports(con, [*days, *more_days], [*delays, *more_delays], kind=np.array(kind))
    found = rows(con, "FROM delay_shares(t, o, r, within_days := 0, by := kind) WHERE grp < 3")
    assert [group["share"] for group in found] == pytest.approx([0.7] * 3, abs=0.03)


def test_every_report_day_is_a_cohort_however_quiet(con):
    create_reports(con, *steady_reports(360, 2))
    assert column(con, "SELECT count(share) FROM delay_shares(t, o, r, by := r)") == [0]


def test_one_days_late_reports_stand_in_for_those_to_come(con):
    create_reports(con, *steady_reports(1, 3000))
    found = one(con, "FROM delay_nowcast(t, o, r)")
    assert found["expected_total"] == column(con, "SELECT count(*) FROM t")[0]
    late = found["expected_total"] - found["reported_so_far"]
    assert found["ci_high"] - found["ci_low"] == pytest.approx(3.92 * (2 * late) ** 0.5, rel=0.03)


@pytest.mark.parametrize(("by", "shares"), [("o", 0), ("month(o)", 0), ("kind", 3)])
def test_one_days_reports_give_no_share_by_the_date_of_the_crime(con, by, shares):
    days, delays = steady_reports(1, 3000)
    create_reports(con, days, delays, kind=np.arange(len(days)) % 3)
    query = f"SELECT count(share) FROM delay_shares(t, o, r, within_days := 0, by := {by})"
    assert column(con, query) == [shares]


def test_no_share_where_nothing_links_short_delays_to_long(con):
    create_reports(con, [0, 95, 96], [100, 0, 0])
    found = one(con, "FROM delay_shares(t, o, r, within_days := 1, since := '2021-01-04')")
    assert found["share"] is None
    assert "larger groups" in found["notes"][0]


def test_the_nowcast_scales_each_day_by_its_share(con):
    # Each day has 4 crimes, reported after 0, 0, 1 and 2 days.
    create_reports(con, np.repeat(np.arange(28), 4), np.tile([0, 0, 1, 2], 28))
    found = rows(con, "FROM delay_nowcast(t, o, r, as_of := '2021-01-27')")
    assert [week["reported_so_far"] for week in found] == [28, 28, 28, 9]
    assert [week["expected_total"] for week in found] == pytest.approx([28, 28, 28, 12])
    assert [week["days_covered"] for week in found] == [7, 7, 7, 3]
    assert [week["is_whole"] for week in found] == [True, True, True, False]
    assert found[0]["period_start"] == datetime.date(2021, 1, 4)
    assert found[0]["ci_low"] == found[0]["ci_high"] == 28


def test_a_day_with_no_report_yet_takes_its_weeks_rate(con):
    create_reports(con, np.repeat(np.arange(28), 4), [2] * 112)
    options = "since := '2021-01-04', as_of := '2021-01-31'"
    weeks = column(con, f"SELECT expected_total FROM delay_nowcast(t, o, r, {options})")
    assert weeks == pytest.approx([28] * 4)
    days = column(
        con, f"SELECT expected_total FROM delay_nowcast(t, o, r, unit := 'day', {options})"
    )
    assert days[-3:] == [4, None, None]


def test_the_nowcast_ends_where_an_extract_was_cut_and_has_empty_periods(con):
    create_reports(con, [*range(14), 0, 0], [0] * 14 + [0, 300], kind=[0] * 14 + [1, 1])
    found = rows(con, "FROM delay_nowcast(t, o, r, by := kind)")
    assert [week["reported_so_far"] for week in found] == [7, 7, 2, 0]


def test_times_and_iso_text_are_read_as_calendar_days(con):
    late = "'2020-01-01 23:59', '2020-01-02 00:01'"
    assert column(con, f"SELECT reporting_delay({late})") == [1]
    con.execute(f"CREATE TABLE t AS FROM (VALUES ({late}), ('', '2020-01-05')) t(o, r)")
    found = one(con, "FROM delay_quantiles(t, o, r::TIMESTAMP, quantiles := 0.5)")
    assert (found["observed_days"], found["n_dropped"]) == (1, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("t, strftime(o, '%m/%d/%y'), r", "occurred must be a date, not '01/0"),
        ("t, o, 44000", "reported must be a date"),
        ("t, r, o", "occurred comes before reported"),
        ("t, o, r, since := '2022-01-01', as_of := '2021-01-01'", "is after as_of"),
        ("t, o, r, within_days := []", "empty list"),
        ("t, o, r, within_days := [-1]", "at least 0"),
    ],
)
def test_wrong_calls_are_explained(con, call, message):
    create_reports(con, [0, 1], [1, 2])
    with refused(f"delay_shares: .*{message}"):
        rows(con, f"FROM delay_shares({call})")


@pytest.mark.parametrize(
    ("day", "country", "expected"),
    [
        ("2017-11-23", "US", {"holiday": "Thanksgiving Day", "public_holiday": True}),
        ("2017-10-31", "us", {"special_day": "Halloween", "public_holiday": False}),
        ("2017-12-01", "US-NY", {"season": "winter", "first_or_15th": True, "weekend": False}),
        ("2017-12-02", "AU", {"season": "summer", "weekend": True, "weekday": "saturday"}),
        ("2020-01-03", "SA", {"weekend": True}),
        ("1017-07-04", "US", {"public_holiday": None}),
    ],
)
def test_calendar_features(con, day, country, expected):
    [found] = column(con, f"SELECT calendar_features('{day}', '{country}')")
    assert {name: found[name] for name in expected} == expected


def test_a_year_of_two_digits_is_refused(con):
    with refused("reporting_delay: occurred holds '01/02/17', which is not a date; read the file"):
        rows(con, "SELECT reporting_delay('01/02/17', '03/02/17')")


@pytest.mark.parametrize("country", ["Narnia", "US-ZZ"])
def test_an_unknown_country_is_refused(con, country):
    with refused(f"calendar_features: country '{country}'"):
        rows(con, f"SELECT calendar_features('2020-01-01', '{country}')")


@pytest.mark.parametrize(
    ("file", "plain", "corrected"),
    [
        ("nypd_rape_2017.csv", 0.863, 0.774),
        ("nypd_historic_sample10k.csv.gz", 0.957, 0.958),
        ("nypd_old_24col_layout.csv.gz", 0.999, 0.999),
    ],
)
def test_new_york_files(con, shared, file, plain, corrected):
    con.execute(f"CREATE TABLE t AS FROM read_table('{shared}/data/nyc_incidents/{file}')")
    found = one(con, "FROM delay_shares(t, cmplnt_fr_dt, rpt_dt, within_days := 30)")
    assert (found["observed_share"], found["share"]) == pytest.approx((plain, corrected), abs=1e-3)


def test_a_days_export_with_a_few_older_rows(con, shared):
    file = f"{shared}/data/nyc_incidents/nypd_old_24col_layout.csv.gz"
    con.execute(f"CREATE TABLE t AS FROM read_table('{file}')")
    found = one(con, "FROM delay_shares(t, cmplnt_fr_dt, rpt_dt, within_days := 1)")
    assert found["share"] == pytest.approx(989 / 997)
    assert str(found["since"]) == "2016-09-30"
