"""A Bayesian network: its variables, graph and tables, and the form in which it is stored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

import crimedb
from crimedb import Integers, Numbers
from crimedb_networks.graphs import parents_first
from crimedb_networks.variables import Variable, nearest

MAX_CELLS = 5_000_000


@dataclass(frozen=True)
class Network:
    """Each table has an axis for each parent, and last one for the variable itself.

    Attributes:
        counts: The rows' weight in each cell, unscaled so that more can be added. In a network
            that comes from a file they are probabilities, and `n` is 0.
        prior: The imaginary rows that are spread evenly over each table.
        left_out: Why each of the source's other columns is not a variable.
    """

    variables: list[Variable]
    parents: list[list[int]]
    counts: list[Numbers]
    n: int = 0
    prior: float = 0.0
    score: str = "bic"
    is_weighted: bool = False
    left_out: dict[str, str] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @cached_property
    def sizes(self) -> list[int]:
        return [len(variable.states) for variable in self.variables]

    @cached_property
    def families(self) -> list[list[int]]:
        return [[*parents, child] for child, parents in enumerate(self.parents)]

    @property
    def edges(self) -> list[tuple[int, int]]:
        return [(parent, child) for child, each in enumerate(self.parents) for parent in each]

    @property
    def parameters(self) -> int:
        return sum(counts.size - counts.size // counts.shape[-1] for counts in self.counts)

    @cached_property
    def scaled_counts(self) -> list[Numbers]:
        """The counts, with weights that sum to the number of rows."""
        scale = self.n / self.counts[0].sum() if self.is_weighted else 1.0
        return [counts * scale for counts in self.counts]

    @cached_property
    def tables(self) -> list[Numbers]:
        """The probabilities. They are equal for parents' states that no row or prior speaks of."""
        tables = []
        for counts in self.scaled_counts:
            smoothed = counts + self.prior / counts.size
            totals = smoothed.sum(axis=-1, keepdims=True)
            even = np.full(counts.shape, 1 / counts.shape[-1])
            tables.append(np.divide(smoothed, totals, out=even, where=totals > 0))
        return tables

    @cached_property
    def has_zeros(self) -> list[bool]:
        return [not table.all() for table in self.tables]

    def find(self, argument: str, name: str) -> int:
        return find_variable(argument, name, self.names, self.left_out)

    def labels(self, variables: Integers, states: Integers) -> crimedb.Texts:
        """The names of these variables' states."""
        every = np.array([state for each in self.variables for state in each.states], dtype=object)
        return np.asarray(every[np.cumsum([0, *self.sizes])[variables] + states])

    def with_states(self, variables: Sequence[Variable]) -> "Network":
        """The same counts, in tables that have room for these variables' further states."""
        check_tables(variables, self.parents)
        pairs = zip(self.variables, variables, strict=True)
        places = [[new.find(state) for state in old.states] for old, new in pairs]
        counts = []
        for family, old_counts in zip(self.families, self.counts, strict=True):
            counts.append(np.zeros([len(variables[each].states) for each in family]))
            counts[-1][np.ix_(*(places[each] for each in family))] = old_counts
        return replace(self, variables=list(variables), counts=counts)

    def sample(self, count: int, random: np.random.Generator) -> Integers:
        """For each variable, the states of rows drawn from the network."""
        codes = np.zeros((len(self.variables), count), dtype=np.int64)
        for variable in parents_first(self.parents):
            given = tuple(codes[parent] for parent in self.parents[variable])
            bounds = self.tables[variable].cumsum(axis=-1)
            draws = random.random(count) * bounds[..., -1][given]
            for state in range(self.sizes[variable] - 1):
                codes[variable] += draws >= bounds[..., state][given]
        return codes

    def stored(self) -> dict[str, Any]:
        are_whole = self.n and not self.is_weighted
        return {
            "variables": [asdict(variable) for variable in self.variables],
            "parents": self.parents,
            "counts": [each.ravel().astype(int if are_whole else float) for each in self.counts],
            "n": self.n,
            "prior": self.prior,
            "score": self.score,
            "is_weighted": self.is_weighted,
            "left_out": self.left_out,
        }

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> "Network":
        """Raises ValueError, TypeError or LookupError if it is damaged."""
        variables = [Variable(**variable) for variable in stored["variables"]]
        counts = []
        for child, parents in zip(range(len(variables)), stored["parents"], strict=True):
            shape = [len(variables[each].states) for each in [*parents, child]]
            counts.append(np.array(stored["counts"][child], dtype=float).reshape(shape))
            if not counts[-1].min() >= 0 or min(parents, default=0) < 0:
                raise ValueError(child)
        parents_first(stored["parents"])
        if not (variables and stored["n"] >= 0 and stored["prior"] >= 0):
            raise ValueError(stored["n"])
        return cls(**{**stored, "variables": variables, "counts": counts})


def find_variable(
    argument: str, name: str, names: Sequence[str], left_out: Mapping[str, str] | None = None
) -> int:
    """Names are matched as SQL matches them, without regard to case."""
    if name in names:
        return names.index(name)
    for place, known in enumerate(names):
        if known.lower() == name.lower():
            return place
    for known, reason in (left_out or {}).items():
        if known.lower() == name.lower():
            raise crimedb.InputError(
                f"{argument} names {known}, which the network left out as {reason}; name one of "
                "its variables"
            )
    raise crimedb.InputError(
        f"{argument} names {name!r}, which is not a variable; the nearest names are "
        f"{nearest(name, names)}"
    )


def check_tables(variables: Sequence[Variable], parents: Sequence[Sequence[int]]) -> None:
    cells = [
        math.prod(len(variables[each].states) for each in [*family, child])
        for child, family in enumerate(parents)
    ]
    largest = variables[cells.index(max(cells))].name
    remedy = f"give {largest} fewer parents, or merge some states"
    crimedb.check_limit(sum(cells), MAX_CELLS, "cells of probability tables", remedy)
