"""The scores of a family: a variable with its parents. A graph's score is the sum of these."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

import crimedb
from crimedb import Integers, Numbers
from crimedb_networks.counting import Sample
from crimedb_networks.graphs import members

# A search tries no family whose table has more cells.
MAX_SEARCHED_CELLS = 50_000
# Smaller differences are rounding, as between two graphs that the data can't tell apart.
TIE = 1e-6


@dataclass(frozen=True)
class Score:
    """`name` is loglik, bic, aic, k2 or bdeu, whose imaginary sample size is `prior`."""

    name: str
    n: int
    prior: float = 1.0

    def of_table(self, counts: Numbers) -> float:
        """The last axis is the child's."""
        return float(self.of_split(counts.reshape(-1, counts.shape[-1], 1), np.arange(2))[0])

    def of_split(self, counts: Numbers, starts: Integers) -> Numbers:
        """The score with each variable as one more parent.

        The axes are the parents' states, the child's, and those of all the variables.
        """
        states = counts.shape[1]
        rows = len(counts) * (starts[1:] - starts[:-1])
        if self.name == "bdeu":
            return _sum_terms(counts, starts, self.prior / (rows * states))
        fit = _sum_terms(counts, starts, np.full(len(rows), float(self.name == "k2")))
        return np.asarray(fit - self.penalty * (states - 1) * rows)

    @property
    def penalty(self) -> float:
        """What each parameter costs."""
        return {"bic": math.log(self.n) / 2, "aic": 1.0}.get(self.name, 0.0)


class Scorer:
    """Scores families on one sample, and remembers them. A set of parents is a bit mask."""

    def __init__(self, sample: Sample, score: Score) -> None:
        self.sample, self.score = sample, score
        self.size = len(sample.sizes)
        self._families: dict[tuple[int, int], float] = {}
        self._extended: dict[tuple[int, int], Numbers] = {}

    def family(self, child: int, parents: int) -> float:
        if (found := self._families.get((child, parents))) is None:
            found = self._families[child, parents] = self._look_up_or_count(child, parents)
        return found

    def graph(self, parents: Iterable[int]) -> float:
        return sum(self.family(child, mask) for child, mask in enumerate(parents))

    def extended(self, child: int, parents: int) -> Numbers:
        """The score with each variable as one more parent; -inf where it can't be one."""
        if (found := self._extended.get((child, parents))) is None:
            found = self._extended[child, parents] = self.count_extended(child, parents)
        return found

    def count_extended(self, child: int, parents: int) -> Numbers:
        crimedb.checkpoint()
        sizes, family = self.sample.sizes, [*members(parents), child]
        cells = self.cells(child, parents)
        if 2 * cells > MAX_SEARCHED_CELLS:
            return np.full(self.size, -np.inf)
        counts = self.sample.split_tables(family)
        scores = self.score.of_split(
            counts.reshape(cells // sizes[child], sizes[child], -1), self.sample.starts
        )
        scores[cells * sizes > MAX_SEARCHED_CELLS] = scores[family] = -np.inf
        return scores

    def cells(self, child: int, parents: int) -> int:
        return math.prod(self.sample.sizes[[*members(parents), child]].tolist())

    def _look_up_or_count(self, child: int, parents: int) -> float:
        for parent in members(parents):
            scores = self._extended.get((child, parents ^ 1 << parent))
            if scores is not None and scores[parent] > -np.inf:
                return float(scores[parent])
        return self.score.of_table(self.sample.table([*members(parents), child]))


@crimedb.kernel
def _sum_terms(counts: Numbers, starts: Integers, pseudocounts: Numbers) -> Numbers:
    """The log of the Dirichlet marginal likelihood, or with no pseudocount of the likelihood."""
    rows, states, columns = counts.shape
    scores, totals = np.zeros(len(pseudocounts)), np.zeros(columns)
    for row in range(rows):
        for column in range(columns):
            totals[column] = 0.0
        for state in range(states):
            for column in range(columns):
                totals[column] += counts[row, state, column]
        for variable in range(len(scores)):
            alpha, term = pseudocounts[variable], 0.0
            for column in range(starts[variable], starts[variable + 1]):
                total = totals[column]
                if total == 0:
                    continue
                if alpha:
                    term += math.lgamma(states * alpha) - math.lgamma(states * alpha + total)
                for state in range(states):
                    count = counts[row, state, column]
                    if count and alpha:
                        term += math.lgamma(alpha + count) - math.lgamma(alpha)
                    elif count and count != total:
                        term += count * math.log(count / total)
            scores[variable] += term
    return scores
