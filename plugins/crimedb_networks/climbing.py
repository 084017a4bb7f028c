"""Hill climbing and tabu search: add, remove or reverse one edge at a time."""

import numpy as np

import crimedb
from crimedb import Booleans, Integers, Numbers
from crimedb_networks.graphs import Rules, members, parents_first
from crimedb_networks.scores import TIE, Scorer

TABU_LENGTH = 20


def climb(scorer: Scorer, rules: Rules, start: list[int], patience: int = 0) -> list[int]:
    """Take the best move until none helps, and return the best graph that was seen.

    With `patience` it is a tabu search: it takes up to that many moves without a new best, and
    leaves alone the pairs of variables that it changed last.
    """
    graph = _Graph(scorer, rules, start)
    best, ahead, waited, step = list(start), 0.0, 0, 0
    tabu_until = np.zeros(graph.edges.shape, dtype=np.int64)
    while True:
        crimedb.checkpoint()
        gain, parent, child = _best_move(
            graph.gains, graph.edges, graph.above, tabu_until, step, TIE - ahead
        )
        ahead += gain
        if gain == -np.inf or (ahead <= TIE and (waited := waited + 1) > patience):
            return best
        if graph.edges[parent, child]:
            graph.toggle(child, parent)
        graph.toggle(parent, child)
        step += 1
        tabu_until[parent, child] = tabu_until[child, parent] = step + TABU_LENGTH
        if ahead > TIE:
            best, ahead, waited = list(graph.parents), 0.0, 0


class _Graph:
    """The matrices are indexed by child and parent.

    Attributes:
        gains: What adding an edge would bring, or removing it if it is there.
        above: Whether a path of two or more edges leads there.
    """

    def __init__(self, scorer: Scorer, rules: Rules, parents: list[int]) -> None:
        self.scorer, self.rules, self.parents = scorer, rules, list(parents)
        self.gains = np.empty((scorer.size, scorer.size))
        self.edges, self.above = np.zeros((2, scorer.size, scorer.size), dtype=bool)
        everyone = (1 << scorer.size) - 1
        self.barred = [members(everyone & ~allowed) for allowed in rules.allowed]
        for child, mask in enumerate(parents):
            self.edges[child, members(mask)] = True
            self._rescore(child)
        order = parents_first([members(mask) for mask in parents])
        _trace_paths(self.edges, self.above, np.array(order))

    def toggle(self, parent: int, child: int) -> None:
        below = np.flatnonzero(self.above[:, child] | self.edges[:, child])
        # A variable has more ancestors than any of its parents has.
        below = below[np.argsort((self.above[below] | self.edges[below]).sum(axis=1))]
        self.parents[child] ^= 1 << parent
        self.edges[child, parent] ^= True
        _trace_paths(self.edges, self.above, np.append(child, below))
        self._rescore(child)

    def _rescore(self, child: int) -> None:
        scorer, parents, gains = self.scorer, self.parents[child], self.gains[child]
        is_full = parents.bit_count() >= self.rules.max_parents
        gains[:] = -np.inf if is_full else scorer.extended(child, parents)
        gains[self.barred[child]] = -np.inf
        for parent in members(parents & ~self.rules.required[child]):
            gains[parent] = scorer.family(child, parents ^ 1 << parent)
        gains -= scorer.family(child, parents)


@crimedb.kernel
def _trace_paths(edges: Booleans, above: Booleans, order: Integers) -> None:
    for child in order:
        for other in range(len(edges)):
            above[child, other] = False
        for parent in range(len(edges)):
            if edges[child, parent]:
                for other in range(len(edges)):
                    above[child, other] |= above[parent, other] | edges[parent, other]


@crimedb.kernel
def _best_move(
    gains: Numbers, edges: Booleans, above: Booleans, tabu_until: Integers, step: int, record: float
) -> tuple[float, int, int]:
    """The gain, parent and child of the edge to toggle. Adding an edge removes its opposite.

    A tabu move is allowed if it gains more than `record`. Of two that tie, the first wins.
    """
    best, best_parent, best_child = -np.inf, 0, 0
    for parent in range(len(gains)):
        for child in range(len(gains)):
            if not above[parent, child]:
                gain = gains[child, parent]
                if edges[parent, child]:
                    gain += gains[parent, child]
                if gain > best + TIE and (tabu_until[parent, child] <= step or gain > record):
                    best, best_parent, best_child = gain, parent, child
    return best, best_parent, best_child
