"""The PC algorithm, in the form whose skeleton doesn't depend on the order of the variables."""

import itertools
import math

import numpy as np
from scipy.special import chdtrc

import crimedb
from crimedb import Booleans
from crimedb_networks.counting import Sample
from crimedb_networks.graphs import Rules, descends, mask_of, members
from crimedb_networks.scores import MAX_SEARCHED_CELLS, Score, Scorer

MAX_CONDITIONS = 500_000


def learn(sample: Sample, rules: Rules, alpha: float) -> list[int]:
    scorer = Scorer(sample, Score("loglik", sample.n))
    near, separators = skeleton(scorer, rules, alpha)
    parents = _orient(scorer, rules, near, separators)
    return _trim(scorer, rules, parents)


def skeleton(
    scorer: Scorer, rules: Rules, alpha: float
) -> tuple[list[int], dict[tuple[int, int], int]]:
    """Each variable's neighbours, and for other pairs a set given which they are independent."""
    variables = range(scorer.size)

    def either_way(masks: list[int], one: int) -> int:
        return masks[one] | mask_of(other for other in variables if masks[other] >> one & 1)

    near = [either_way(rules.allowed, one) & ~(1 << one) for one in variables]
    fixed = [either_way(rules.required, one) for one in variables]
    separators: dict[tuple[int, int], int] = {}
    for size in range(rules.max_parents + 1):
        sets = sum(math.comb(mask.bit_count(), size) for mask in near)
        if not sets:
            break
        remedy = f"use max_parents := {size - 1}, a lower alpha, or method := 'tabu'"
        crimedb.check_limit(sets, MAX_CONDITIONS, "sets of tests for PC", remedy)

        def separate(one: int, size: int = size) -> dict[int, int]:
            found: dict[int, int] = {}
            pending = near[one] & ~fixed[one]
            for given in map(mask_of, itertools.combinations(members(near[one]), size)):
                if tested := members(pending & ~given):
                    for other in np.compress(
                        _independent(scorer, one, given, tested, alpha), tested
                    ):
                        found[int(other)] = given
                        pending ^= 1 << int(other)
            return found

        for one, found in enumerate(crimedb.parallel_map(separate, variables)):
            for other, given in found.items():
                near[one] &= ~(1 << other)
                near[other] &= ~(1 << one)
                separators.setdefault((min(one, other), max(one, other)), given)
    return near, separators


def _independent(scorer: Scorer, one: int, given: int, others: list[int], alpha: float) -> Booleans:
    """The G test. A table too large to count is no evidence of independence."""
    scores, sizes = scorer.count_extended(one, given)[others], scorer.sample.sizes
    if np.isinf(scores).all():
        return np.zeros(len(others), dtype=bool)
    statistic = 2 * np.maximum(scores - scorer.family(one, given), 0)
    freedom = scorer.cells(one, given) // sizes[one] * (sizes[one] - 1) * (sizes[others] - 1)
    return np.asarray(np.isfinite(scores) & ~(chdtrc(freedom, statistic) <= alpha))


def _orient(
    scorer: Scorer, rules: Rules, near: list[int], separators: dict[tuple[int, int], int]
) -> list[int]:
    """Point the edges into the colliders, the strongest first, and the rest so as to add none."""
    parents = list(rules.required)
    variables = range(len(near))

    def can_point(parent: int, child: int) -> bool:
        return bool(rules.allowed[child] >> parent & 1) and not descends(
            parents, 1 << parent, child
        )

    for child in variables:
        for parent in members(near[child]):
            if not rules.allowed[parent] >> child & 1 and can_point(parent, child):
                parents[child] |= 1 << parent
    colliders = [
        (min(scorer.extended(child, 0)[[one, other]]) - scorer.family(child, 0), child, one, other)
        for child in variables
        for one, other in itertools.combinations(members(near[child]), 2)
        if not separators.get((one, other), -1) >> child & 1
    ]
    for _, child, one, other in sorted(colliders, reverse=True):
        if can_point(one, child) and can_point(other, child):
            parents[child] |= 1 << one | 1 << other

    def new_colliders(child: int) -> int:
        others = near[child] & remaining
        undirected = members(others & ~parents[child])
        return sum((others & ~near[each] & ~(1 << each)).bit_count() for each in undirected)

    # Dor and Tarsi's method: take away, one at a time, a variable that has no children left.
    remaining = mask_of(variables)
    while remaining:
        sinks = remaining
        for child in members(remaining):
            sinks &= ~parents[child]
        last = min(reversed(members(sinks)), key=new_colliders)
        parents[last] |= near[last] & remaining & rules.allowed[last]
        remaining ^= 1 << last
    return parents


def _trim(scorer: Scorer, rules: Rules, parents: list[int]) -> list[int]:
    """Keep each variable's strongest parents, as many as the limits allow."""
    trimmed = list(rules.required)
    for child, mask in enumerate(parents):
        strength = scorer.extended(child, 0)
        for parent in sorted(members(mask), key=lambda each: -strength[each]):
            more = trimmed[child] | 1 << parent
            fits = scorer.cells(child, more) <= MAX_SEARCHED_CELLS
            if fits and more.bit_count() <= rules.max_parents:
                trimmed[child] = more
    if dropped := sum((old ^ new).bit_count() for old, new in zip(parents, trimmed, strict=True)):
        crimedb.note(
            f"Of the edges that PC found, the {dropped} weakest were dropped to keep within "
            "max_parents and the size of a table."
        )
    return trimmed
