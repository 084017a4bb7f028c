import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import create, refused, rows


def gini(counts):
    return np.abs(np.subtract.outer(counts, counts)).mean() / (2 * np.mean(counts))


def ranked(con, counts, options=""):
    create(con, "t", id=np.arange(len(counts)), crimes=counts)
    return rows(con, f"FROM concentration(t, id, crimes{options}) ORDER BY place_share")


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30), st.integers(0, 200))
def test_it_follows_the_definitions(module_con, some, empty):
    listed = [2, *some]
    counts = np.sort(listed + [0] * empty)[::-1]
    table = ranked(module_con, listed, f", places := {len(counts)}, simulations := 1")
    for position, row in enumerate(table):
        assert row["rank"] == (counts > row["crimes"]).sum() + 1
        assert row["cumulative_share"] == pytest.approx(counts[: position + 1].sum() / counts.sum())
        assert row["place_share"] == (position + 1) / len(counts)
    # The Lorenz curve against the most even one: the plain Gini of the top min(n, c) places.
    assert table[0]["gini"] == pytest.approx(gini(counts[: counts.sum()]), abs=1e-9)
    assert table[0]["plain_gini"] == pytest.approx(gini(counts), abs=1e-9)


@pytest.mark.parametrize(("crimes", "places"), [(3, 5), (40, 200), (3000, 30)])
def test_chance_is_that_of_crimes_scattered_one_by_one(con, crimes, places):
    draws = -np.sort(-np.random.default_rng(0).multinomial(crimes, [1 / places] * places, 4000))
    table = ranked(con, draws[0], ", simulations := 4000")
    ginis = np.array([gini(each[:crimes]) for each in draws]).round(9)
    tail = min((ginis >= ginis[0]).mean(), (ginis <= ginis[0]).mean())
    assert table[0]["chance_gini"] == pytest.approx(ginis.mean(), rel=0.04)
    assert table[0]["p_value"] == pytest.approx(min(2 * tail, 1), abs=0.05)
    shares = draws.mean(axis=0).cumsum() / crimes
    assert [row["chance_share"] for row in table] == pytest.approx(shares, rel=0.02)


def test_few_crimes_are_not_concentration_and_a_few_bad_places_are(con):
    even = ranked(con, [1] * 50, ", places := 10000")[0]
    assert even["plain_gini"] > 0.99 and even["gini"] < 1e-9 and even["p_value"] == 1
    assert ranked(con, [1] * 50 + [4, 5], ", places := 10000")[0]["p_value"] == 0.002
    assert "Every place has a crime" in ranked(con, [1] * 50)[0]["notes"][0]
    with refused("source lists 50"):
        ranked(con, [1] * 50, ", places := 10")
