import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from support import create, refused, rows

ZONES = ["Treated", "control", "buffer", "buffer_control"]
CALL = "FROM displacement_test(t, zone, after, crimes{})"


def totals(con, counts):
    zones = np.repeat(ZONES, 2)[: len(counts)]
    create(con, "t", zone=zones, after=np.arange(len(counts)) % 2 == 1, crimes=counts)


def weekly(con, counts, start):
    zone, week = np.indices(counts.shape).reshape(2, -1)
    create(
        con, "t", zone=np.array(ZONES)[zone], week=week, after=week >= start, crimes=counts.ravel()
    )


@given(st.lists(st.integers(1, 500), min_size=8, max_size=8))
def test_it_is_the_published_formula(module_con, counts):
    totals(module_con, counts)
    direct, moved, total = rows(module_con, CALL.format(", scale_controls := false"))
    treated, control, buffer, buffer_control = np.diff(np.reshape(counts, (4, 2)))[:, 0]
    assert (direct["estimate"], moved["estimate"]) == (treated - control, buffer - buffer_control)
    assert total["estimate"] == direct["estimate"] + moved["estimate"]
    law = stats.norm(total["estimate"], sum(counts) ** 0.5)
    assert (total["ci_low"], total["ci_high"]) == pytest.approx(law.interval(0.95))
    assert total["p_value"] == pytest.approx(2 * min(law.cdf(0), law.sf(0)))


def test_with_periods_it_is_near_a_t_test_on_the_gaps(con):
    counts = np.random.default_rng(0).negative_binomial(20, 1 / 6, (2, 60))
    weekly(con, counts, 40)
    direct, _ = rows(con, CALL.format(", period := week"))
    gaps = counts[0] - counts[1]
    test = stats.ttest_ind(gaps[40:], gaps[:40])
    assert direct["estimate"] == pytest.approx(20 * (gaps[40:].mean() - gaps[:40].mean()))
    assert direct["estimate"] / direct["std_error"] == pytest.approx(test.statistic, rel=0.02)


def test_it_finds_crime_that_moved_next_door(con):
    means = np.full((4, 52), 30)
    means[0, 26:], means[2, 26:] = 18, 42
    weekly(con, np.random.default_rng(0).poisson(means), 26)
    found = rows(con, CALL.format(", period := week"))
    assert [row["direction"] for row in found] == ["down", "up", "not significant"]
    assert found[0]["ci_low"] < -12 * 26 < found[0]["ci_high"]


def test_a_large_control_must_be_scaled(con):
    totals(con, [100, 80, 2000, 1600])
    with refused("scale_controls := true"):
        con.execute(CALL.format(""))
    assert rows(con, CALL.format(", scale_controls := true"))[0]["estimate"] == 0


def test_bad_tables_name_their_cause(con):
    totals(con, [10, 8, 12, 11, 5, 6])
    with refused("'buffer control' has no row before"):
        con.execute(CALL.format(""))
    with refused("both before and after"):
        con.execute(CALL.format(", period := zone"))
    with refused(r"zone is '.*x' in 2 rows"):
        con.execute("FROM displacement_test(t, zone || 'x', after, crimes)")
