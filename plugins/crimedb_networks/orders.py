"""Search over orders of the variables, in which each takes its parents from those before it.

Moving one variable can turn many edges round at once, which a search over single edges can't do
without passing through much worse graphs.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

import crimedb
from crimedb_networks.graphs import Rules, components, descends, mask_of, members, parents_first
from crimedb_networks.scores import TIE, Scorer

# The temperature of each pass over the variables, for each row of data.
HEATS = (4e-3, 1e-3, 0, 0)


class Choice(NamedTuple):
    """A variable's parents. Only the variables in `considered` had a part in choosing them."""

    score: float
    parents: int
    considered: int


class ParentChooser:
    """Adds the best parent while one helps, as K2 does, then drops those that no longer do."""

    def __init__(self, scorer: Scorer, rules: Rules) -> None:
        self.scorer, self.rules = scorer, rules
        self._helpful: dict[tuple[int, int], list[int]] = {}
        self._pruned: dict[tuple[int, int], tuple[float, int]] = {}

    def grow(self, child: int, candidates: int) -> tuple[int, int]:
        """The parents, and the variables that were considered."""
        parents, considered = self.rules.required[child], 0
        while True:
            if (helpful := self._helpful.get((child, parents))) is None:
                helpful = self._helpful[child, parents] = self._rank(child, parents)
            for bit in helpful:
                considered |= bit
                if bit & candidates:
                    parents |= bit
                    break
            else:
                return parents, considered

    def choose(self, child: int, candidates: int) -> Choice:
        parents, considered = self.grow(child, candidates)
        if (pruned := self._pruned.get((child, parents))) is None:
            pruned = self._pruned[child, parents] = self._prune(child, parents)
        return Choice(*pruned, considered)

    def _rank(self, child: int, parents: int) -> list[int]:
        if parents.bit_count() >= self.rules.max_parents:
            return []
        gains = self.scorer.extended(child, parents) - self.scorer.family(child, parents)
        helpful = np.flatnonzero(gains > TIE)
        ranked = helpful[np.argsort(-np.round(gains[helpful] / TIE), kind="stable")].tolist()
        return [1 << each for each in ranked if self.rules.allowed[child] >> each & 1]

    def _prune(self, child: int, parents: int) -> tuple[float, int]:
        score = self.scorer.family(child, parents)
        for parent in members(parents & ~self.rules.required[child]):
            if self.scorer.family(child, parents ^ 1 << parent) > score + TIE:
                return self._prune(child, parents ^ 1 << parent)
        return score, parents


def reorder(
    scorer: Scorer, rules: Rules, parents: list[int], random: np.random.Generator
) -> list[int]:
    """Anneal an order that fits this graph, and return a graph that scores at least as well.

    A variable may take as parents only those with which it now shares a family, counting the one
    more parent that would help each family most. That spares most of the counting.
    """
    near = [0] * len(parents)
    for child, mask in enumerate(parents):
        gains = scorer.extended(child, mask) - scorer.family(child, mask)
        wanted = int(np.rint(gains / TIE).argmax())
        family = mask | 1 << child | bool(gains[wanted] > TIE) << wanted
        for variable in members(family):
            near[variable] |= family & rules.allowed[variable]
    chooser = ParentChooser(scorer, replace(rules, allowed=near))
    search = _Search(chooser, _random_order(parents, random))
    for heat in HEATS:
        crimedb.checkpoint()
        for variable in random.permutation(len(parents)).tolist():
            search.move(variable, max(heat * scorer.sample.n, TIE), random)
    return _best_parts(scorer, parents, [choice.parents for choice in search.choices])


def _random_order(parents: list[int], random: np.random.Generator) -> list[int]:
    """An order that puts parents first, and is otherwise left to chance."""
    shuffled = random.permutation(len(parents))
    places = np.argsort(shuffled)
    renamed = [places[members(parents[variable])].tolist() for variable in shuffled]
    return list(shuffled[parents_first(renamed)].tolist())


def _best_parts(scorer: Scorer, old: list[int], new: list[int]) -> list[int]:
    """Where two graphs differ in separate regions, take the better one's parents in each."""
    changed = {child for child in range(len(old)) if old[child] != new[child]}
    links = [{child, *members(old[child] ^ new[child])} & changed for child in sorted(changed)]
    if scorer.graph(new) > scorer.graph(old) + TIE:
        old, new = new, old
    for region in components(links):
        gain = sum(scorer.family(at, new[at]) - scorer.family(at, old[at]) for at in region)
        mixed = [new[at] if at in region else old[at] for at in range(len(old))]
        if gain > TIE and not any(descends(mixed, mixed[at], at) for at in region):
            old = mixed
    return old


class _Search:
    """A place is a real number. Only the order among variables that can be linked matters."""

    def __init__(self, chooser: ParentChooser, order: list[int]) -> None:
        self.choose, self.required = chooser.choose, chooser.rules.required
        self.places = {variable: float(place) for place, variable in enumerate(order)}
        self.near: list[set[int]] = [set() for _ in order]
        for child, allowed in enumerate(chooser.rules.allowed):
            for parent in members(allowed):
                self.near[child].add(parent)
                self.near[parent].add(child)
        self.before = [
            mask_of(other for other in near if self.places[other] < self.places[variable])
            for variable, near in enumerate(self.near)
        ]
        self.choices = [self.choose(*each) for each in enumerate(self.before)]

    def move(self, variable: int, heat: float, random: np.random.Generator) -> None:
        """Draw a new place, with odds of exp(gain / heat)."""
        order = sorted(self.near[variable], key=self.places.__getitem__)
        start = self.before[variable].bit_count()
        earlier, later = order[:start][::-1], order[start:]
        back = self._gains(variable, earlier)
        gains = [*back[::-1], 0.0, *self._gains(variable, later)]
        steps = int((gains + random.gumbel(scale=heat, size=len(gains))).argmax()) - len(back)
        for other in later[:steps] if steps > 0 else earlier[:-steps]:
            self.before[variable] ^= 1 << other
            self.before[other] ^= 1 << variable
            if self.choices[other].considered >> variable & 1:
                self.choices[other] = self.choose(other, self.before[other])
        self.choices[variable] = self.choose(variable, self.before[variable])
        bounds = [-1.0, *(self.places[other] for other in order), len(self.places)]
        self.places[variable] = random.uniform(bounds[start + steps], bounds[start + steps + 1])

    def _gains(self, variable: int, passed: list[int]) -> list[float]:
        """The change in the graph's score as the variable passes each of these in turn."""
        choices, required, bit = self.choices, self.required, 1 << variable
        own, before = choices[variable], self.before[variable]
        gains, gain = [], 0.0
        for other in passed:
            other_bit = 1 << other
            if required[variable] & other_bit or required[other] & bit:
                break
            before ^= other_bit
            if own.considered & other_bit:
                gain -= own.score
                own = self.choose(variable, before)
                gain += own.score
            if choices[other].considered & bit:
                gain += self.choose(other, self.before[other] ^ bit).score - choices[other].score
            gains.append(gain)
        return gains
