"""Classes, against mapclassify and against what their legend says."""

import re

import mapclassify
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

from crimedb_pictures import classing, ground
from crimedb_pictures.classing import Style, of_labels, of_numbers

SCHEMES = st.sampled_from(["quantiles", "equal_interval", "geometric"])
VALUES = st.lists(st.integers(-50, 5000), min_size=1) | st.lists(
    st.floats(-1e6, 1e6).map(lambda x: round(x, 5)), min_size=1
)


def bounds(label):
    label = label.removeprefix("over ")
    ends = re.split(" to | \N{EN DASH} ", label.replace(",", "").replace("\N{MINUS SIGN}", "-"))
    return float(ends[0]), float(ends[-1])


@given(VALUES, SCHEMES, st.integers(2, 9), st.none() | st.just(1.0))
def test_every_value_lies_in_the_range_that_its_legend_gives(values, scheme, count, center):
    classes = of_numbers(np.array([*values, np.nan]), Style(scheme, count, center=center))
    assert classes.of_row[-1] == classing.NO_CLASS
    assert len(set(classes.colors)) == len(classes.labels)
    ranges = [bounds(label) for label in classes.labels]
    assert all(low <= high for low, high in ranges)
    for value, entry in zip(values, classes.of_row, strict=False):
        low, high = ranges[entry]
        assert low <= value <= high or low == high == pytest.approx(value, rel=0.005)


@pytest.mark.parametrize(
    ("scheme", "peer"),
    [("quantiles", mapclassify.Quantiles), ("natural_breaks", mapclassify.FisherJenks)],
)
def test_classes_differ_from_mapclassify_only_by_rounding(scheme, peer):
    values = np.random.default_rng(0).gamma(3, 2, 300)
    ours, theirs = 4 - of_numbers(values, Style(scheme, 5)).of_row, peer(values, 5).yb
    assert np.abs(ours - theirs).max() <= 1
    assert np.mean(ours == theirs) > 0.88


def test_both_signs_diverge_evenly_from_a_neutral_zero():
    classes = of_numbers(np.arange(-20.0, 21), Style())
    assert (classes.of_row + classes.of_row[::-1] == 6).all()
    low, zero, high = (to_rgb(classes.colors[classes.of_row[at]]) for at in (0, 20, 40))
    assert low[2] > low[0] and high[0] > high[2] and min(zero) > 0.95


@pytest.mark.parametrize("count", [2, 5, 9])
def test_natural_breaks_are_those_of_mapclassify(count):
    values = np.sort(np.random.default_rng(count).gamma(3, 2, 60))
    expected = mapclassify.FisherJenks(values, count).bins[:-1]
    assert classing._natural_breaks(values + 1e9, count) - 1e9 == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "values",
    [range(-50, -9), range(10, 51), [-3.5], [-1, 1], [-5, 5, 10], [-9, -8.5, -7, 0], [0, 7, 8.5]],
)
@pytest.mark.parametrize("center", [0, 100])
def test_a_clear_fall_is_blue_a_rise_red_and_only_no_change_neutral(values, center):
    classes = of_numbers(np.array(values, float) + center, Style(center=center))
    for value, entry in zip(values, classes.of_row, strict=True):
        red, _, blue = to_rgb(classes.colors[entry])
        assert np.sign(round(red - blue, 1)) == np.sign(value)


def test_zero_and_given_breaks_have_classes_of_their_own():
    values = np.array([0, 0, 0.01, 1.5, 2, 3, 4, 5, 6.5])
    assert of_numbers(values, Style()).labels[-1] == "0"
    assert list(of_numbers(values, Style(breaks=[5, 2])).of_row) == [2, 2, 2, 2, 1, 1, 1, 0, 0]


def test_a_long_tail_is_not_lumped_into_one_class():
    values = np.round(np.random.default_rng(0).pareto(0.8, 800))
    classes = of_numbers(values, Style(classing.fitting_scheme(values, is_grid=False)))
    assert np.mean(classes.of_row == 0) < 0.02


def test_labels_get_their_customary_colours_and_the_rarest_share_one():
    names = ["Cold", "high-high", "no data", *"abcdefghij"]
    classes = of_labels(names, np.array([*range(13), 12, -1]), Style(colors={"A": "tan"}))
    colors = dict(zip(classes.labels, classes.colors, strict=True))
    assert (colors["high-high"], colors["Cold"], colors["a"]) == ("#d7191c", "#2c7bb6", "#d2b48c")
    assert classes.labels[classes.of_row[11]] == "1 other" and "j" in colors
    assert classes.of_row[2] == classes.of_row[-1] == classing.NO_CLASS


def test_each_point_falls_in_its_hexagon():
    import shapely

    x, y = np.random.default_rng(0).uniform(-900, 900, (2, 2000))
    cells = ground.hexagons(*ground.nearest_hexagon(x, y, 200), 200)
    assert shapely.intersects_xy(cells, x, y).all()
    assert shapely.area(cells) == pytest.approx(200**2 * 3**0.5 / 2)


def test_the_far_tail_of_a_density_reads_as_zero():
    values = np.array([1.52e-8, *np.linspace(0.5, 99.5, 30)])
    style = Style("equal_interval", 3)
    assert of_numbers(values, style).labels[-1] == "0 \N{EN DASH} 30"
    with_zeros = of_numbers(np.append(values, [0] * 9), style)
    assert with_zeros.labels[-2:] == ["over 0 \N{EN DASH} 50", "0"]
