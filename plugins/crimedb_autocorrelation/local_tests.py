"""The test behind local Moran and Gi*: p-values, their correction, and the labels that follow.

With an area's own value held fixed, both statistics move with the weighted sum of its neighbours,
so one test serves both.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

import crimedb
from crimedb import Booleans, Integers, Numbers, Texts
from crimedb_autocorrelation.conditional import Sampler
from crimedb_autocorrelation.statistics import check_work

FIRST_DRAWS = 9_999
MAX_DRAWS = 999_999_999
# With this many draws as extreme as the observed sum, the floor no longer shapes a p-value.
ENOUGH_EXTREMES = 10


@dataclass(frozen=True)
class LocalTest:
    p_value: Numbers
    p_adjusted: Numbers
    is_island: Booleans
    is_significant: Booleans
    neighbors_are_high: Booleans
    needs_more_draws: Booleans

    def clusters(
        self, names: list[str], codes: Integers | Booleans, claims_high: Booleans
    ) -> Texts:
        """Label the significant areas with `names[codes]`.

        `claims_high` says where that name claims high surroundings. An outlier can pull the mean so
        far that the test finds the opposite, and then the label would be false.
        """
        crimedb.note(
            "No permutation was as extreme, yet so few can't make this area significant; raise "
            "permutations or leave it out.",
            self.needs_more_draws,
        )
        contradicts = self.is_significant & (claims_high != self.neighbors_are_high)
        crimedb.note(
            "Not labelled: the neighbors are unusual, but an extreme value puts this area on the "
            "other side of the mean.",
            contradicts,
        )
        chosen = np.where(self.is_significant & ~contradicts, codes, len(names) + self.is_island)
        return np.array([*names, "not significant", "no neighbors"], dtype=object)[chosen]


def test(
    maps: list[tuple[Numbers, Any]],
    permutations: int | None,
    alpha: float,
    correction: str,
    seed: int,
    always_ties: Booleans | None = None,
) -> LocalTest:
    """Test every area that has neighbours, on maps of values and weights, under one correction.

    Each map's areas follow those of the one before. Where `always_ties` holds, p is 1.
    """
    samplers = [Sampler(values, matrix, seed) for values, matrix in maps]
    check_work(permutations or 0, sum(each.unequal_links for each in samplers))
    starts = np.cumsum([0, *(len(values) for values, _ in maps)])
    is_island = np.concatenate([np.diff(matrix.indptr) == 0 for _, matrix in maps])
    tested = np.flatnonzero(~is_island)
    at_least, at_most, draws = np.zeros((3, len(is_island)), dtype=np.int64)
    p_adjusted = np.full(len(is_island), np.nan)
    # This many draws let one area be significant by itself.
    strictest = alpha if correction == "none" else alpha / len(tested)
    ceiling = permutations or int(min(2 * ENOUGH_EXTREMES / strictest, MAX_DRAWS))
    undecided, more = tested, permutations or FIRST_DRAWS

    def draw_more(number: int) -> None:
        areas = undecided[slice(*np.searchsorted(undecided, starts[number : number + 2]))]
        high, low = samplers[number].count_tails(areas - starts[number], more)
        at_least[areas] += high
        at_most[areas] += low

    while len(undecided):
        crimedb.parallel_map(draw_more, range(len(maps)))
        draws[undecided] += more
        if always_ties is not None:
            at_least[always_ties] = at_most[always_ties] = draws[always_ties]
        p_value = np.where(is_island, np.nan, crimedb.stats.two_sided_p(at_least, at_most, draws))
        p_adjusted[tested] = _adjust(p_value[tested], correction)
        extremes = np.where(p_adjusted > alpha, np.minimum(at_least, at_most), ENOUGH_EXTREMES)
        undecided = np.flatnonzero((extremes < ENOUGH_EXTREMES) & (draws < ceiling))
        so_far = int(draws[undecided].min(initial=ceiling))
        more = min(9 * (so_far + 1), ceiling - so_far)

    return LocalTest(
        p_value, p_adjusted, is_island, p_adjusted <= alpha, at_least < at_most, extremes == 0
    )


def _adjust(p_values: Numbers, correction: str) -> Numbers:
    if correction == "fdr":
        return crimedb.stats.fdr(p_values)
    return p_values if correction == "none" else np.minimum(p_values * len(p_values), 1)
