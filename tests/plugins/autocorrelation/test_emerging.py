import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from crimedb_autocorrelation import histories
from support import column, create, create_lattice, one, refused, rows

CALL = "emerging_hotspots(panel, id, month, crimes, w)"


def create_panel(con, counts):
    side = counts.shape[0]
    create_lattice(con, side, np.zeros(side * side))
    id, month = np.indices((side * side, counts.shape[2])).reshape(2, -1)
    create(con, "panel", id=id, month=month, crimes=counts.ravel())


@given(st.lists(st.integers(0, 5), min_size=3, max_size=25))
def test_the_trend_is_kendalls_with_a_correction_for_continuity(values):
    values = [*values, -1]
    z, _ = histories.mann_kendall(np.array([[np.nan, *values]]))
    score = sum(np.sign(b - a) for i, a in enumerate(values) for b in values[i:])
    plain = stats.kendalltau(range(len(values)), values, method="asymptotic").pvalue
    expected = stats.norm.isf(plain / 2) * (score - np.sign(score)) / max(abs(score), 1)
    assert z[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("history", "trend", "pattern"),
    [
        (".........h", 1, "new"),
        (".......hhh", 1, "consecutive"),
        ("hhhh.hhhhh", 0, "persistent"),
        ("hhhhhhhhhh", 1, "intensifying"),
        ("hhhhhh....", -1, "fading"),
        ("..hh......", 0, "former"),
        (".h...h..h.", 0, "sporadic"),
        ("cccc.ccccc", 0, "cold"),
        ("....c.....", 1, "not significant"),
    ],
)
def test_the_labels(history, trend, pattern):
    marks = np.array([list(history)])
    found = histories.patterns(marks == "h", marks == "c", marks != "", np.array([trend]), 0.8)
    assert found[0] == pattern


@pytest.mark.parametrize(
    ("pattern", "spot"),
    [
        ("new", [4] * 11 + [25]),
        ("persistent", [25] * 12),
        ("fading", np.linspace(30, 4, 12)),
        ("intensifying", np.geomspace(15, 90, 12)),
    ],
)
def test_it_finds_a_planted_spot_with_the_gi_of_getis_ord(con, pattern, spot):
    means = np.full((16, 16, 12), 4.0)
    means[2:5, 2:5] = spot
    create_panel(con, np.random.default_rng(0).poisson(means))
    found = rows(con, f"FROM {CALL}")
    patterns = np.reshape([row["pattern"] for row in found], (16, 16))
    assert patterns[3, 3] == pattern
    assert (patterns[7:] == "not significant").mean() > 0.98
    last = "SELECT gi_z FROM getis_ord(panel, id, crimes, w, by := month) WHERE month = 11"
    assert [row["gi_z"] for row in found] == pytest.approx(column(con, last))


@pytest.mark.parametrize("zeros", [True, False])
@pytest.mark.parametrize("months", [[12], [230], [-900, 40, 230]])
def test_a_stray_date_is_not_the_present(con, months, zeros):
    means = np.full((10, 10, 12), 4.0)
    means[2:5, 2:5, -1] = 40
    create_panel(con, np.random.default_rng(0).poisson(means))
    call = f"SELECT * EXCLUDE (notes, n_dropped) FROM {CALL}"
    clean = rows(con, call)
    assert clean[33]["pattern"] == "new"
    con.execute(f"""INSERT INTO panel SELECT id, unnest({months}), id = 77 FROM t
        WHERE {zeros} OR id = 77""")
    assert rows(con, call) == clean
    assert "stray dates" in rows(con, f"FROM {CALL}")[0]["notes"][0]


def test_holes_and_repeats_are_named(con):
    counts = np.random.default_rng(0).poisson(5, (4, 4, 5))
    counts[:, :, 1] = 0
    create_panel(con, counts)
    con.execute("DELETE FROM panel WHERE id = 3 AND month = 4")
    row = one(con, f"FROM {CALL} WHERE id = 3")
    assert (row["pattern"], row["n_periods"], len(row["notes"])) == ("no data", 3, 2)
    con.execute("INSERT INTO panel VALUES (0, 0, 1)")
    with refused("repeated in 1 row"):
        con.execute(f"FROM {CALL}")
