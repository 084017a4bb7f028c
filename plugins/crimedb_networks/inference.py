"""Exact inference by variable elimination, for many rows of evidence at once.

Every array has the rows as its last axis, of length 1 where they are all alike.
"""

import functools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

import crimedb
from crimedb import Integers, Numbers
from crimedb_networks.graphs import components, with_ancestors
from crimedb_networks.network import Network
from crimedb_networks.variables import UNKNOWN

MAX_CELLS = 50_000_000
CELLS_PER_BLOCK = 2_000_000
# Planning a query takes about as long as working through this many cells.
CELLS_PER_PLAN = 300_000
# A product of this many probabilities can't underflow.
FACTORS_PER_RESCALING = 8

Evidence = Mapping[int, Sequence[int]]
Factor = tuple[list[int], Numbers]


class Answer(NamedTuple):
    """`posterior` is NaN if the evidence is impossible."""

    posterior: Numbers
    ignored: list[int]


class Plan:
    """How to find the targets' joint distribution.

    Args:
        known: Variables whose state is given.
        narrowed: Variables of which only a set of possible states is given.

    Attributes:
        relevant: The variables that are not d-separated from the targets by the other evidence.
        cells: The work and memory for one row.
    """

    def __init__(
        self,
        network: Network,
        targets: Sequence[int],
        known: Collection[int] = (),
        narrowed: Collection[int] = (),
    ) -> None:
        self.network, self.targets = network, list(targets)
        ancestors = sorted(with_ancestors(network.parents, [*targets, *known, *narrowed]))
        scopes = {at: {v for v in network.families[at] if v not in known} for at in ancestors}
        parts = components([*scopes.values(), targets])
        linked = next(part for part in parts if targets[0] in part)
        self.relevant = {v for at in ancestors if scopes[at] & linked for v in network.families[at]}
        # The other tables cancel out, unless a zero in them makes the evidence impossible.
        doubted = {v for at in ancestors if network.has_zeros[at] for v in scopes[at]}
        free = linked.union(*(part for part in parts if part & doubted))
        self._tables = [at for at in ancestors if scopes[at] & free or network.has_zeros[at]]
        links = [*(scopes[at] for at in self._tables), set(targets)]
        order, self.cells = _elimination_order(links, network.sizes, targets)
        self._places = {variable: place for place, variable in enumerate([*order, *targets])}

    def check(self) -> None:
        remedy = "give evidence on fewer variables, or learn the network with a lower max_parents"
        crimedb.check_limit(self.cells, MAX_CELLS, "cells for exact inference", remedy)

    def run(self, known: Mapping[int, Integers], narrowed: Mapping[int, Numbers]) -> Numbers:
        """`narrowed` has 1 for each possible state. The result is NaN in impossible rows."""
        self.check()
        steps = len(self._places) - len(self.targets)
        buckets: list[list[Factor]] = [[] for _ in range(steps + 1)]

        def put(scope: list[int], values: Numbers) -> None:
            buckets[min(self._places[scope[0]], steps) if scope else steps].append((scope, values))

        for child in self._tables:
            put(*self._slice(child, known))
        for variable in narrowed.keys() & self._places.keys():
            put([variable], narrowed[variable])
        for bucket in buckets[:steps]:
            crimedb.checkpoint()
            scope, product = self._multiply(bucket)
            put(scope[1:], _normalized(product.sum(axis=0)))
            bucket.clear()
        joint = _normalized(self._multiply(buckets[steps])[1])
        return np.where(joint.any(axis=tuple(range(joint.ndim - 1))), joint, np.nan)

    def _slice(self, child: int, known: Mapping[int, Integers]) -> Factor:
        """A table at the known states, with its other axes in the order of elimination."""
        family = self.network.families[child]
        scope = sorted((v for v in family if v not in known), key=self._places.__getitem__)
        given = [variable for variable in family if variable in known]
        table = self.network.tables[child].transpose([family.index(v) for v in scope + given])
        cells = np.zeros(1, dtype=np.intp)
        for variable in given:
            cells = cells * self.network.sizes[variable] + known[variable]
        return scope, table.reshape(*table.shape[: len(scope)], -1).take(cells, axis=-1)

    def _multiply(self, factors: list[Factor]) -> Factor:
        scope = sorted({v for each, _ in factors for v in each}, key=self._places.__getitem__)
        product = np.ones(1)
        for done, (own, values) in enumerate(sorted(factors, key=lambda each: each[1].size), 1):
            shape = [self.network.sizes[v] if v in own else 1 for v in scope]
            product = product * values.reshape(*shape, -1)
            if done % FACTORS_PER_RESCALING == 0:
                product = _normalized(product)
        return scope, product


def ask(network: Network, target: int, evidence: Evidence) -> Answer:
    """The evidence gives each of some variables one or more possible states."""
    known = {at: np.array(states) for at, states in evidence.items() if len(states) == 1}
    narrowed = {
        at: np.isin(np.arange(network.sizes[at]), states)[:, None].astype(float)
        for at, states in evidence.items()
        if at not in known
    }
    plan = Plan(network, [target], known, narrowed)
    ignored = [variable for variable in evidence if variable not in plan.relevant]
    return Answer(plan.run(known, narrowed)[:, 0], ignored)


def joint(network: Network, variables: Sequence[int]) -> Numbers:
    return Plan(network, variables).run({}, {})[..., 0]


def posteriors(network: Network, target: int, codes: Mapping[int, Integers], rows: int) -> Numbers:
    """The target's distribution in each row, whose states may be UNKNOWN for any variable."""
    result = np.empty((rows, network.sizes[target]))
    batches = _batches(network, target, codes, rows)
    for plan, *_ in batches:
        plan.check()
    blocks = [
        (plan, known, narrowed, block)
        for plan, known, narrowed, chosen in batches
        for block in np.array_split(
            chosen, min(len(chosen), math.ceil(len(chosen) * plan.cells / CELLS_PER_BLOCK))
        )
    ]

    def solve(number: int) -> None:
        plan, known, narrowed, block = blocks[number]
        possible = {}
        for at in narrowed:
            # UNKNOWN picks the last column, which allows every state.
            choices = np.column_stack([np.eye(network.sizes[at]), np.ones(network.sizes[at])])
            possible[at] = choices.take(codes[at][block], axis=1)
        result[block] = plan.run(_Rows(codes, known, block), possible).T

    crimedb.parallel_map(solve, range(len(blocks)))
    return result


class _Rows(dict[int, Integers]):
    """Some rows of the known variables, copied when a table first needs them."""

    def __init__(self, codes: Mapping[int, Integers], known: set[int], rows: Integers) -> None:
        self._codes, self._known, self._rows = codes, known, rows

    def __contains__(self, variable: object) -> bool:
        return variable in self._known

    def __missing__(self, variable: int) -> Integers:
        return self.setdefault(variable, self._codes[variable][self._rows])


def _batches(
    network: Network, target: int, codes: Mapping[int, Integers], rows: int
) -> list[tuple[Plan, set[int], list[int], Integers]]:
    """One plan for all the rows, or one for each pattern of gaps if that is cheaper."""
    gaps = {at: states == UNKNOWN for at, states in codes.items() if states.min() == UNKNOWN}
    known = codes.keys() - gaps.keys()
    partial = [at for at, is_gap in gaps.items() if not is_gap.all()]
    pooled = Plan(network, [target], known, partial)
    everything = [(pooled, known, partial, np.arange(rows))]
    if not partial:
        return everything
    packed = np.ascontiguousarray(np.packbits([gaps[at] for at in partial], axis=0).T)
    _, pattern, sizes = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True, return_counts=True
    )
    if pooled.cells <= min(MAX_CELLS, len(sizes) * CELLS_PER_PLAN / rows):
        return everything
    batches: list[tuple[Plan, set[int], list[int], Integers]] = []
    for chosen in np.split(np.argsort(pattern, kind="stable"), np.cumsum(sizes)[:-1]):
        crimedb.checkpoint()
        given = known | {at for at in partial if not gaps[at][chosen[0]]}
        batches.append((Plan(network, [target], given), given, [], chosen))
    return batches


def _normalized(values: Numbers) -> Numbers:
    totals = values.reshape(-1, values.shape[-1]).sum(axis=0)
    return values / np.where(totals > 0, totals, 1)


def _elimination_order(
    links: Sequence[set[int]], sizes: Sequence[int], targets: Sequence[int]
) -> tuple[list[int], int]:
    """Greedily, the variable that ties the fewest new pairs of states; and the cells in all."""
    near: dict[int, set[int]] = {}
    for link in links:
        for variable in link:
            near.setdefault(variable, set()).update(link - {variable})

    def cost(variable: int) -> tuple[int, int, int]:
        others = near[variable]
        fill = sum(sizes[v] * sizes[w] for v in others for w in others - near[v] if v < w)
        return fill, math.prod(sizes[v] for v in others) * sizes[variable], variable

    costs = {variable: cost(variable) for variable in near if variable not in targets}
    order, cells = [], math.prod(sizes[target] for target in targets)
    while costs and cells <= MAX_CELLS:
        fill, width, variable = min(costs.values())
        order.append(variable)
        cells += width
        del costs[variable]
        others = near.pop(variable)
        for other in others:
            near[other] = (near[other] | others) - {other, variable}
        changed = functools.reduce(set.union, (near[v] for v in others if fill), others)
        costs |= {other: cost(other) for other in changed & costs.keys()}
    return order, cells
