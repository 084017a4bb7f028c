"""The ways to find a graph, and how often they find an edge again in resampled rows."""

from dataclasses import dataclass

import numpy as np

import crimedb
from crimedb import Integers
from crimedb_networks import climbing, orders
from crimedb_networks.counting import Sample
from crimedb_networks.graphs import Rules, descends, mask_of, members
from crimedb_networks.scores import TIE, Score, Scorer

PATIENCE = 10


@dataclass(frozen=True)
class Search:
    """All that decides a graph, but for the data and chance."""

    method: str
    score: Score
    rules: Rules
    target: int | None
    order: list[int]
    restarts: int | None
    alpha: float

    def run(self, sample: Sample, random: np.random.Generator) -> list[list[int]]:
        """Each variable's parents."""
        sample = sample.scaled()
        if self.method == "pc":
            from crimedb_networks import pc

            graph = pc.learn(sample, self.rules, self.alpha)
        elif self.method == "tan":
            graph = self._tree(Scorer(sample, Score("loglik", sample.n)))
        elif self.method == "k2":
            chooser = orders.ParentChooser(Scorer(sample, self.score), self.rules)
            before = {each: mask_of(self.order[:at]) for at, each in enumerate(self.order)}
            graph = [chooser.grow(each, before[each])[0] for each in sorted(before)]
        else:
            graph = self._climb(Scorer(sample, self.score), random)
        return [members(mask) for mask in graph]

    def bootstrap(self, sample: Sample, replicates: int, seed: int) -> Integers:
        """How many resamples have each edge, by parent and child."""
        found = np.zeros((len(sample.sizes),) * 2, dtype=np.int64)

        def learn_again(random: np.random.Generator) -> list[list[int]]:
            return self.run(sample.take(np.sort(random.integers(sample.n, size=sample.n))), random)

        for graph in crimedb.parallel_map(
            learn_again, np.random.default_rng(seed).spawn(replicates), portable=True
        ):
            for child, parents in enumerate(graph):
                found[parents, child] += 1
        return found

    def _climb(self, scorer: Scorer, random: np.random.Generator) -> list[int]:
        is_tabu, restarts = self.method == "tabu", self.restarts
        if restarts is None:
            restarts = int(np.clip(600 // scorer.size, 3, 12)) if is_tabu else 0
        patience = PATIENCE if is_tabu else 0
        graph = climbing.climb(scorer, self.rules, self.rules.required, patience)
        for _ in range(restarts):
            graph = orders.reorder(scorer, self.rules, graph, random)
            graph = climbing.climb(scorer, self.rules, graph, patience)
        return graph

    def _tree(self, scorer: Scorer) -> list[int]:
        """The target is a parent of all, and Prim's algorithm spans the rest with a tree."""
        assert self.target is not None
        rules, root = self.rules, 1 << self.target
        others = [each for each in range(scorer.size) if each != self.target]
        graph = list(rules.required)
        gains = np.full((scorer.size, scorer.size), -np.inf)
        for child in others:
            if graph[child].bit_count() < rules.max_parents and rules.allowed[child] & root:
                graph[child] |= 0 if descends(graph, root, child) else root
            if graph[child].bit_count() < rules.max_parents and not graph[child] & ~root:
                allowed = members(rules.allowed[child] & ~root)
                gain = scorer.extended(child, graph[child]) - scorer.family(child, graph[child])
                gains[child, allowed] = np.rint(gain[allowed] / TIE)
        best, sources = np.full(scorer.size, -np.inf), np.zeros(scorer.size, dtype=int)
        while others:
            child = max(others, key=best.__getitem__)
            others.remove(child)
            if best[child] > -np.inf and not descends(graph, 1 << int(sources[child]), child):
                graph[child] |= 1 << int(sources[child])
            sources[gains[:, child] > best] = child
            best = np.maximum(best, gains[:, child])
        return graph
