import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import column, create, one, refused

MONDAY = np.datetime64("2024-01-01T00:00:00")
MINUTE = np.timedelta64(60, "s")
WEEK = 7 * 24 * 60
lengths = st.one_of(
    st.integers(0, 600), st.integers(WEEK - 70, WEEK + 70), st.integers(0, 3 * WEEK)
)


@given(st.lists(st.tuples(st.integers(-2 * WEEK, 2 * WEEK), lengths, st.integers(1, 3))))
def test_it_equals_a_count_minute_by_minute(module_con, windows):
    start, length, weight = np.array([(61, 0, 1), *windows]).T
    expected = np.zeros(168)
    for first, minutes, counts_for in zip(start, np.maximum(length, 1), weight, strict=True):
        np.add.at(expected, np.arange(first, first + minutes) // 60 % 168, counts_for / minutes)
    began = MONDAY + start * MINUTE
    create(module_con, "t", began=began, ended=began + length * MINUTE, w=weight)
    found = column(module_con, "SELECT incidents FROM aoristic(t, began, ended, weight := w)")
    assert found == pytest.approx(expected, abs=1e-7)


def test_an_open_end_is_exact_and_bad_windows_are_counted(con):
    con.execute("""CREATE TABLE t AS FROM (VALUES
        (TIMESTAMP '2024-03-10 23:30', NULL), ('2024-03-10 10:00', TIMESTAMP '2024-03-10 09:00'),
        ('2024-03-01 10:00', '2024-03-09 10:00'), (NULL, NULL)) v(began, ended)""")
    row = one(con, "FROM aoristic(t, began, ended, max_hours := 48) WHERE incidents > 0")
    assert (row["weekday"], row["weekday_number"], row["hour"], row["share"]) == (
        "Sunday",
        7,
        23,
        1,
    )
    assert (row["n"], row["n_dropped"], len(row["notes"])) == (1, 3, 3)
    with refused("dates alone"):
        con.execute("FROM aoristic(t, began::DATE, NULL)")


def test_it_finds_the_planted_working_day(con):
    con.execute("CREATE TABLE t AS FROM demo_data('simulated_city') WHERE offence = 'Burglary'")
    week = "aoristic(t, occurred_at, occurred_until)"
    high = set(column(con, f"SELECT hour FROM {week} WHERE level = 'high'"))
    assert {9, 10, 11} <= high <= set(range(7, 17))


def test_a_weekday_that_comes_twice_is_not_busier(con):
    create(con, "t", began=MONDAY + np.arange(8 * 24 * 60) * MINUTE)
    hours = "aoristic(t, began, NULL)"
    assert set(column(con, f"SELECT level FROM {hours}")) == {"not significant"}
    assert column(con, f"SELECT expected FROM {hours} WHERE hour = 0") == pytest.approx(
        [120] + [60] * 6
    )
