"""From a source's rows and the options of a call to a sample, a search and a fitted network."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

import crimedb
from crimedb_networks import survey
from crimedb_networks.arguments import Edges
from crimedb_networks.counting import Codes, Sample
from crimedb_networks.graphs import Rules, mask_of, refuse_cycle
from crimedb_networks.learning import Search
from crimedb_networks.network import Network, check_tables, find_variable
from crimedb_networks.rows import Rows
from crimedb_networks.scores import Score
from crimedb_networks.variables import MAX_STATES, Variable, few

MAX_VARIABLES = 2_000


class Training:
    """A source read as nominal variables, with the edges that the graph must have."""

    def __init__(
        self,
        rows: Rows,
        required: Edges | None,
        target: str | None = None,
        *,
        drop_redundant: bool = True,
        max_states: int,
        bins: int,
    ) -> None:
        self.rows, self.columns = rows, rows.source.other_names
        crimedb.check_limit(len(self.columns), MAX_VARIABLES, "variables", "select fewer columns")
        edges = self._named_edges(required)
        self.target = None if target is None else self._column("target", target)
        found = survey.read(
            dict(zip(self.columns, crimedb.parallel_map(rows.column, self.columns), strict=True)),
            {self.target or "", *(name for edge in edges for name in edge)},
            rows.weights,
            drop_redundant=drop_redundant,
            max_states=max_states,
            bins=bins,
        )
        if not found.variables:
            raise crimedb.CannotAnalyzeError(
                "source has only ids and constants; give it columns of answers that vary"
            )
        self.variables, self.left_out = found.variables, found.left_out
        self.places = {variable.name: place for place, variable in enumerate(self.variables)}
        self.sample = _sample(rows, self.variables, found.codes)
        self.required = self._parents(edges)
        if required is not None:
            refuse_cycle(self.required, list(self.places), required.name)
            check_tables(self.variables, self.required)
        rows.note_dropped()

    def search(
        self,
        method: str,
        score: str,
        prior: float,
        max_parents: int,
        forbidden: Edges | None,
        ordering: Sequence[str] | None,
        restarts: int | None,
        alpha: float,
    ) -> Search:
        _check_prior(score, prior)
        if method == "tan" and self.target is None:
            raise crimedb.InputError("method 'tan' needs the variable to predict; add target := ")
        if ordering is not None and method != "k2":
            raise crimedb.InputError("ordering is for method := 'k2'; add that, or drop ordering")
        names = list(self.places)
        barred = self._parents(self._named_edges(forbidden))
        listed = [self._column("ordering", name) for name in ordering or []]
        order = [self.places[name] for name in dict.fromkeys(listed + names) if name in self.places]
        for child, parents in enumerate(self.required):
            if len(parents) > max_parents:
                raise crimedb.InputError(
                    f"required gives {names[child]} {len(parents)} parents; raise max_parents"
                )
            for parent in parents:
                edge = f"required has the edge {names[parent]} -> {names[child]}"
                if parent in barred[child]:
                    raise crimedb.InputError(f"{edge} and so has forbidden; remove it from one")
                if method == "k2" and order.index(parent) > order.index(child):
                    raise crimedb.InputError(f"{edge}; put the parent first in ordering")
        everyone = mask_of(range(len(names)))
        rules = Rules(
            required=[mask_of(parents) for parents in self.required],
            allowed=[everyone & ~mask_of({at, *parents}) for at, parents in enumerate(barred)],
            max_parents=max_parents,
        )
        target = self.places.get(self.target or "")
        return Search(
            method, Score(score, self.rows.n, prior), rules, target, order, restarts, alpha
        )

    def fit(self, parents: list[list[int]], score: str, prior: float) -> Network:
        _check_prior(score, prior)
        check_tables(self.variables, parents)
        counts = [self.sample.table([*family, child]) for child, family in enumerate(parents)]
        is_weighted = self.rows.weights is not None
        return Network(
            self.variables, parents, counts, self.rows.n, prior, score, is_weighted, self.left_out
        )

    def _column(self, argument: str, name: str) -> str:
        used = dict.fromkeys(set(self.rows.source.names).difference(self.columns), "the weight")
        return self.columns[find_variable(argument, name, self.columns, used)]

    def _named_edges(self, edges: Edges | None) -> set[tuple[str, str]]:
        if edges is None:
            return set()
        named = {
            name: self._column(edges.name, name) for name in sorted({*edges.parent, *edges.child})
        }
        return {
            (named[one], named[other]) for one, other in zip(edges.parent, edges.child, strict=True)
        }

    def _parents(self, edges: Collection[tuple[str, str]]) -> list[list[int]]:
        parents: list[list[int]] = [[] for _ in self.variables]
        for parent, child in edges:
            if parent in self.places and child in self.places:
                parents[self.places[child]].append(self.places[parent])
        return [sorted(family) for family in parents]


def updated(network: Network, rows: Rows) -> Network:
    if network.is_weighted != (rows.weights is not None):
        was, remedy = ("with", "add") if network.is_weighted else ("without", "drop")
        raise crimedb.InputError(f"network was fitted {was} weights; {remedy} weight := ")
    variables, codes = [], []
    for old in network.variables:
        column = rows.column_of(old)
        variables.append(new := old.widened(column).including(column))
        remedy = f"recode {old.name} into fewer"
        crimedb.check_limit(len(new.states), MAX_STATES, "states of one variable", remedy)
        codes.append(new.lookup(column).astype(np.int16)[column.index])
        if added := [repr(state) for state in new.states if state not in old.states]:
            crimedb.note(f"{old.name} has new states: {few(added)}.")
    _note_kept(network, rows)
    network, sample = network.with_states(variables), _sample(rows, variables, codes)
    pairs = zip(network.counts, network.families, strict=True)
    counts = [earlier + sample.table(family) for earlier, family in pairs]
    return replace(network, counts=counts, n=network.n + rows.n)


def _note_kept(network: Network, rows: Rows) -> None:
    rows.note_dropped()
    if binned := [variable.name for variable in network.variables if variable.cuts]:
        crimedb.note(f"The bins stay as they were for {few(binned)}.")
    if constants := [name for name, why in network.left_out.items() if why == survey.CONSTANT]:
        crimedb.note(f"Still left out, having been constant at first: {few(constants)}.")


def _sample(rows: Rows, variables: list[Variable], codes: Sequence[Codes]) -> Sample:
    sizes = np.array([len(variable.states) for variable in variables])
    return Sample(np.array(codes), sizes, rows.weights)


def _check_prior(score: str, prior: float) -> None:
    if score == "bdeu" and not prior:
        raise crimedb.InputError("the score 'bdeu' is undefined with prior 0; raise prior")
