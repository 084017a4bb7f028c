"""p-values against full enumeration, and error rates on simulated maps."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import column, create, create_lattice, one, refused, rows

DRAWS = 99_999
LOCAL = ["local_moran", "getis_ord"]


def exact_p(null, observed):
    null = np.asarray(null)
    return min(1, 2 * min(np.mean(null >= observed - 1e-9), np.mean(null <= observed + 1e-9)))


@st.composite
def small_maps(draw):
    """Six areas with tied values and one-way links, some of unequal weight."""
    values = draw(
        st.lists(st.integers(0, 4), min_size=6, max_size=6).filter(lambda v: len(set(v)) > 1)
    )
    cells = st.sampled_from(draw(st.sampled_from([[0, 1], [0, 0, 1, 3]])))
    matrix = np.array(draw(st.lists(cells, min_size=36, max_size=36)), dtype=float).reshape(6, 6)
    np.fill_diagonal(matrix, 0)
    matrix[range(6), [1, 2, 3, 4, 5, 0]] = 1
    return np.array(values) / 10, matrix


def create_map(con, values, matrix):
    focal, neighbor = matrix.nonzero()
    create(con, "t", id=range(len(values)), v=values)
    create(con, "w", focal=focal, neighbor=neighbor, weight=matrix[focal, neighbor])


@given(small_maps())
def test_conditional_p_values_match_enumeration(module_con, small_map):
    values, matrix = small_map
    create_map(module_con, values, matrix)
    expected = [
        exact_p(
            np.array(list(itertools.permutations(np.delete(values, area)))) @ np.delete(row, area),
            row @ values,
        )
        for area, row in enumerate(matrix)
    ]
    ours = column(
        module_con, f"SELECT p_value FROM getis_ord(t, id, v, w, permutations := {DRAWS})"
    )
    assert ours == pytest.approx(expected, abs=0.015)


@given(small_maps())
def test_global_moments_and_p_values_match_enumeration(module_con, small_map):
    values, matrix = small_map
    create_map(module_con, values, matrix)
    z = (values - values.mean()) / values.std()
    shuffles = np.array(list(itertools.permutations(z)))
    gaps = (shuffles[:, :, None] - shuffles[:, None, :]) ** 2
    nulls = {
        "moran(t, id, v": np.einsum("pi,ij,pj->p", shuffles, matrix, shuffles) / matrix.sum(),
        "geary(t, id, v": 5 / 12 * np.einsum("pij,ij->p", gaps, matrix) / matrix.sum(),
        "moran_bivariate(t, id, v, v": shuffles @ (z @ matrix) / matrix.sum(),
    }
    for call, null in nulls.items():
        row = one(module_con, f"FROM {call}, w, permutations := {DRAWS}, standardize := false)")
        moments = [row["statistic"], row["expected"], row["variance"] or 0]
        assert moments == pytest.approx([null[0], null.mean(), null.var()], abs=1e-9)
        assert row["p_permutation"] == pytest.approx(exact_p(null, null[0]), abs=0.015)


@given(small_maps())
def test_join_counts_match_enumeration(module_con, small_map):
    values, matrix = small_map
    create_map(module_con, values, matrix)
    marks = np.array(list(itertools.permutations((values > values.min()).astype(int))))
    focal, neighbor = matrix.nonzero()
    result = rows(
        module_con, f"FROM join_counts(t, id, v > min(v) OVER (), w, permutations := {DRAWS})"
    )
    for row, marked_ends in zip(result, (2, 1, 0), strict=True):
        null = (marks[:, focal] + marks[:, neighbor] == marked_ends).sum(axis=1) / 2
        assert [row["joins"], row["expected"]] == pytest.approx([null[0], null.mean()])
        assert row["p_permutation"] == pytest.approx(exact_p(null, null[0]), abs=0.015)


@pytest.mark.parametrize("function", LOCAL)
@pytest.mark.parametrize("noise", ["normal", "lognormal", "poisson"])
@pytest.mark.parametrize("weight", ["1", "1 + neighbor % 4"])
def test_noise_holds_the_error_rate(con, function, noise, weight):
    create_lattice(con, 120, getattr(np.random.default_rng(3), noise)(size=14_400))
    con.execute(f"UPDATE w SET weight = {weight}")
    row = one(
        con,
        f"""SELECT avg((p_value < 0.05)::INT) AS share, max(p_value) AS largest,
                   count(*) FILTER (cluster <> 'not significant') AS labelled
            FROM {function}(t, id, v, w)""",
    )
    assert 0.01 < row["share"] <= 0.05 if noise == "poisson" else 0.042 < row["share"] < 0.058
    assert row["largest"] <= 1
    assert row["labelled"] <= 3


@pytest.mark.parametrize(
    ("function", "label"), [("local_moran", "high-high"), ("getis_ord", "hot")]
)
def test_a_small_block_among_100_000_areas_is_found(con, function, label):
    values = np.random.default_rng(4).normal(size=(317, 317))
    values[100:110, 100:110] += 8
    create_lattice(con, 317, values.ravel())
    in_block = "id // 317 BETWEEN 100 AND 109 AND id % 317 BETWEEN 100 AND 109"
    assert (
        column(con, f"SELECT cluster FROM {function}(t, id, v, w) WHERE {in_block}")
        == [label] * 100
    )
    fixed = rows(con, f"FROM {function}(t, id, v, w, permutations := 999) WHERE {in_block}")
    assert {row["cluster"] for row in fixed} == {"not significant"}
    assert all("raise permutations" in row["notes"][0] for row in fixed)


@pytest.mark.parametrize("function", LOCAL)
def test_labels_follow_the_correction(con, function):
    values = np.random.default_rng(5).normal(size=(20, 20)) + np.linspace(-2, 2, 20)
    create_lattice(con, 20, values.ravel())
    labelled = []
    for correction in ("bonferroni", "fdr", "none"):
        result = rows(
            con, f"FROM {function}(t, id, v, w, correction := '{correction}', alpha := 0.1)"
        )
        p_values, adjusted = (
            np.array([row[name] for row in result]) for name in ("p_value", "p_adjusted")
        )
        ranks = (p_values[:, None] >= p_values).sum(axis=1)
        fdr = [min(1, *(400 * p_values / ranks)[p_values >= p]) for p in p_values]
        expected = {"bonferroni": np.minimum(400 * p_values, 1), "fdr": fdr, "none": p_values}
        assert adjusted == pytest.approx(expected[correction])
        assert [row["cluster"] != "not significant" for row in result] == list(adjusted <= 0.1)
        labelled.append((adjusted <= 0.1).sum())
    assert labelled[0] < labelled[1] < labelled[2]


def test_an_outlier_elsewhere_does_not_make_a_hot_block_cold(con):
    values = np.random.default_rng(6).random((60, 60))
    values[10:20, 10:20] += 2
    values[50, 50] = 1e6
    create_lattice(con, 60, values.ravel())
    for function in LOCAL:
        row = one(
            con, f"FROM {function}(t, id, v, w, correction := 'none') WHERE id = 15 * 60 + 15"
        )
        assert row["p_adjusted"] < 0.05
        assert row["cluster"] == "not significant"
        assert "extreme value" in row["notes"][0]


def test_a_label_that_goes_against_the_areas_own_value_says_why(con):
    values = np.random.default_rng(6).random((30, 30))
    values[5:10, 5:10] += 2
    values[7, 7], values[20, 20] = 0, 9
    create_lattice(con, 30, values.ravel())
    hole, peak, inside = (
        one(con, f"FROM getis_ord(t, id, v, w, correction := 'none') WHERE id = {30 * y + x}")
        for y, x in [(7, 7), (20, 20), (6, 6)]
    )
    assert [each["cluster"] for each in (hole, peak, inside)] == ["hot", "not significant", "hot"]
    assert "other side of the mean" in hole["notes"][0]
    assert "own value is extreme" in peak["notes"][0]
    assert inside["notes"] == []


def test_islands_do_not_make_geary_find_clusters_in_noise(con):
    create_lattice(con, 30, np.random.default_rng(7).normal(size=900))
    con.execute("UPDATE w SET weight = 0 WHERE least(focal, neighbor) < 300")
    row = one(con, "FROM geary(t, id, v, w)")
    assert (row["n"], row["p_value"]) == (600, None)
    assert row["p_permutation"] > 0.05


def test_the_seed_matters_and_the_scale_does_not(con):
    create_lattice(con, 8, np.random.default_rng(8).poisson(2, 64))
    p_values = "SELECT p_value FROM local_moran(t, id, {}, w, seed := {})"
    expected = column(con, p_values.format("v", 0))
    assert column(con, p_values.format("v", 1)) != expected
    for rescaled in ("v * 1e-200", "v * 1e55", "v / 10 + 1e6"):
        assert column(con, p_values.format(rescaled, 0)) == expected


@pytest.mark.parametrize("function", ["moran", "geary", *LOCAL])
@pytest.mark.parametrize(
    ("condition", "value", "message"),
    [
        ("true", "0", "value is constant"),
        ("true", "(id + 0.1::DOUBLE) - id", "value is constant"),
        ("id = 0", "v", "at least 3 areas"),
        ("id % 2 = 0", "v", "none of these areas a neighbor"),
    ],
)
def test_what_cannot_be_tested_is_refused(con, function, condition, value, message):
    create_lattice(con, 3, np.arange(9.0))
    with refused(f"{function}: .*{message}"):
        rows(con, f"WITH s AS (FROM t WHERE {condition}) FROM {function}(s, id, {value}, w)")


def test_weights_are_standardized_after_dropping_and_self_links_are_ignored(con):
    create_lattice(con, 3, [1, None, 3, 10, 20, None, 7, 8, 9])
    con.execute("INSERT INTO w VALUES (0, 0, 5)")
    result = rows(con, "FROM spatial_lag(t, id, v, w)")
    assert [row["spatial_lag"] for row in result[:5]] == pytest.approx([10, None, None, 28 / 3, 9])
    assert "No neighbors have a value." in result[2]["notes"]


def test_rates_with_no_real_spread_become_the_overall_rate(con):
    create_lattice(con, 2, [0, 2, 20, 201])
    people = "[0, 100, 1000, 10000][id + 1]"
    result = rows(con, f"FROM smooth_rates(t, v, {people})")
    assert [row["smoothed_rate"] for row in result] == pytest.approx([None, *[223 / 11100] * 3])
    row = one(con, f"FROM moran_rate(t, id, v, {people}, w)")
    assert (row["n"], row["n_dropped"], row["p_value"]) == (3, 1, None)
    with refused(r"population is 0 but events is not in 1 row \(row 1\)"):
        rows(con, f"FROM smooth_rates(t, v + 1, {people})")
    with refused("events must be at least 0, but is -1"):
        rows(con, f"FROM smooth_rates(t, v - 1, {people})")
