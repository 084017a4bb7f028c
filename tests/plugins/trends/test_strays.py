"""Mistyped dates, unfinished days and placeholder times leave the results as they should be."""

import datetime

import numpy as np
import pytest

from crimedb_trends import coverage
from support import column, create, one, rows

FIRST, DAY = np.datetime64("2023-03-15"), np.timedelta64(1, "D")
CHANGES = "SELECT * EXCLUDE (notes) FROM period_change(t, day{})"


def daily(con, counts, strays=()):
    days = np.repeat(FIRST + np.arange(len(counts)), counts)
    create(con, "t", day=np.append(days, np.array(strays, dtype="datetime64[D]")))


@pytest.mark.parametrize("options", ["", ", reported := day", ", by := 1"])
@pytest.mark.parametrize(
    "strays",
    [
        ["2042-03-01"],
        ["9999-12-31"] * 20,
        ["2024-08-02"],
        ["2024-08-07", "2024-11-07", "2025-07-01", "2204-07-01"],
        ["2002-03-20"],
        ["1900-01-01", "2022-11-01", "2042-03-01"],
    ],
)
def test_stray_dates_change_no_comparison(module_con, strays, options):
    counts = np.random.default_rng(0).poisson(10, 500)
    daily(module_con, counts)
    clean = rows(module_con, CHANGES.format(options))
    assert clean[0]["period_end"] == datetime.date(2024, 7, 26)
    assert clean[2]["direction"] == "not tested"
    daily(module_con, counts, strays)
    assert rows(module_con, CHANGES.format(options)) == clean
    [note, *_] = column(module_con, "SELECT notes FROM period_change(t, day)")[0] or [""]
    assert ("Stray" in note) == (max(strays) > "2024")


@pytest.mark.parametrize("rate", [0.02, 0.3, 3, 100])
def test_ordinary_data_has_no_strays(rate):
    random = np.random.default_rng(0)
    for _ in range(100):
        counts = random.negative_binomial(rate / 2, 1 / 3, 700)
        days = np.flatnonzero(counts)
        assert not len(days) or coverage.ends(days, counts[days]) == (days[0], days[-1])


def test_an_unfinished_last_day_is_no_fall(con):
    daily(con, [600] * 99 + [150])
    call = "FROM period_change(t, day{}) WHERE period = '7 days'"
    row = one(con, call.format(""))
    assert (row["ratio"], row["period_end"]) == (1, (FIRST + 98 * DAY).item())
    assert "seems unfinished" in row["notes"][0]
    assert one(con, call.format(f", as_of := '{FIRST + 99 * DAY}'"))["direction"] == "down"
    assert "before as_of" in one(con, call.format(f", as_of := '{FIRST + 102 * DAY}'"))["notes"][0]


def test_stray_periods_neither_signal_nor_widen_the_bands(con):
    counts, weeks = np.random.default_rng(0).poisson(50, 30), FIRST + 7 * np.arange(30)
    counts[-1] = 2
    call = "SELECT band_low, band_high, signal FROM control_bands(t, week, crimes)"
    create(con, "t", week=weeks, crimes=counts)
    clean, untested = rows(con, call), {"band_low": None, "band_high": None, "signal": "not tested"}
    assert clean[-1]["signal"] == "below"
    strays = np.array(["1906-11-19", "2024-01-03", "2042-03-03"], dtype="datetime64[D]")
    create(con, "t", week=np.append(weeks, strays), crimes=np.append(counts, [1, 1, 1]))
    assert rows(con, call) == clean + [untested] * 3


def test_a_first_period_of_one_day_does_not_widen_the_bands(con):
    counts = np.random.default_rng(0).poisson(180, 20)
    call = "SELECT band_low, band_high FROM control_bands(t, week, crimes) WHERE week >= 0"
    create(con, "t", week=np.arange(20), crimes=counts)
    clean = rows(con, call)
    con.execute("INSERT INTO t VALUES (-1, 25)")
    assert rows(con, call) == clean


def test_a_stray_date_makes_no_weekday_busier(con):
    minutes = np.datetime64("2024-01-01T00:00:00") + 60 * np.arange(8 * 24 * 60)
    create(con, "t", began=np.append(minutes, np.datetime64("2042-03-01T10:30:00")))
    assert set(column(con, "SELECT level FROM aoristic(t, began, NULL)")) == {"not significant"}


@pytest.mark.parametrize("minute", [0, 1, 720])
def test_unknown_times_make_no_busy_hour(con, minute):
    monday = np.datetime64("2024-01-01T00:00:00")
    known = monday + 1800 * np.arange(70 * 48)
    unknown = monday + 86_400 * np.repeat(np.arange(70), 3) + np.timedelta64(minute, "m")
    create(con, "t", began=np.append(known, unknown))
    hours = rows(con, "FROM aoristic(t, began, NULL)")
    assert [row["incidents"] for row in hours] == pytest.approx([20 + 30 / 24] * 168)
    assert "210 of those" in hours[0]["notes"][0]
    plain = "SELECT max(incidents) FROM aoristic(t, began, NULL, spread_heaps := false)"
    assert column(con, plain) == [50]


def test_a_stray_period_does_not_lengthen_an_operation(con):
    zone, week = np.divmod(np.arange(24), 12)
    crimes = np.random.default_rng(0).poisson(30, 24)
    create(con, "t", zone=np.array(["treated", "control"])[zone], week=week, crimes=crimes)
    call = (
        "SELECT * EXCLUDE (notes) FROM displacement_test(t, zone, week > 5, crimes, period := week)"
    )
    clean = rows(con, call)
    con.execute("INSERT INTO t VALUES ('treated', 900, 1)")
    assert rows(con, call) == clean
