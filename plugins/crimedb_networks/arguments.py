"""Turn the functions' arguments into what the numerics take, and a network into its row."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import crimedb
from crimedb import Integers, Numbers
from crimedb_networks import inference
from crimedb_networks.declarations import NetworkRow
from crimedb_networks.network import Network
from crimedb_networks.variables import BLANK, UNKNOWN, Column, Variable, few, label, nearest

KIND = "bayesian_network"
Findings = dict[int, list[int]]


class Rows:
    """A source's rows that have a weight above 0."""

    def __init__(self, source: crimedb.Frame, weight: Numbers | None = None) -> None:
        self.source = source
        self.kept = np.arange(len(source)) if weight is None else np.flatnonzero(weight)
        self.weights = None if weight is None else weight[self.kept]
        self.n = len(self.kept)
        self.n_dropped = source.n_dropped + len(source) - self.n
        if not self.n:
            raise crimedb.CannotAnalyzeError("weight is 0 in every row; check the column")

    @property
    def row_weights(self) -> Numbers:
        return np.ones(self.n) if self.weights is None else self.weights

    def note_dropped(self) -> None:
        if self.n_dropped:
            crimedb.note(f"Rows left out for a missing or zero weight: {self.n_dropped:,}.")

    def column(self, name: str) -> Column | None:
        """None if the column is of a type that has no states."""
        array = self.source.columns[name]
        array = array if self.n == len(array) else array.take(self.kept)
        if pa.types.is_floating(array.type) and pc.any(pc.is_inf(array)).as_py():
            rows = self.source.describe(self.kept[np.isinf(array.to_numpy())])
            raise crimedb.InputError(f"{name} is infinite in {rows}; make it NULL there")
        return Column(array) if Column.can_hold(array.type) else None

    def column_of(self, variable: Variable) -> Column:
        name = self.source.find(variable.name)
        if name is None:
            raise crimedb.InputError(
                f"source has no column {variable.name}, which is a variable of the network; add "
                f"it, or rename one of {nearest(variable.name, self.source.names)}"
            )
        if (column := self.column(name)) is None:
            raise crimedb.InputError(f"source.{name} is not text, a number or a date; cast it")
        return column

    def states_of(self, variable: Variable) -> Integers:
        column = self.column_of(variable)
        return np.asarray(variable.lookup(column)[column.index])


def open_network(models: crimedb.Models) -> Network:
    with models.opened(KIND, version=1) as stored:
        return Network.restore(stored["state"])


def network_row(network: Network, n_dropped: int = 0) -> NetworkRow:
    from crimedb_networks.scores import Score

    def total(name: str) -> float:
        if not network.n:
            return np.nan
        return sum(map(Score(name, network.n, network.prior).of_table, network.scaled_counts))

    common = crimedb.model_columns(
        kind=KIND,
        formula=None,
        n=network.n or 1,
        n_dropped=n_dropped,
        loglik=total("loglik"),
        parameters=network.parameters,
        converged=True,
        state=network.stored(),
    )
    own = {"score_type": network.score} if network.n else dict.fromkeys(["n", "score_type"])
    return NetworkRow(
        **common | own,
        score=total(network.score),
        variables=len(network.variables),
        edges=len(network.edges),
        parameters=network.parameters,
    )


def find_state(argument: str, variable: Variable, value: Any) -> int:
    text = label(value)
    state = variable.find(text)
    if state == UNKNOWN:
        raise crimedb.InputError(
            f"{argument} gives {variable.name} the state {text!r}, which it lacks; the nearest "
            f"are {nearest(text, variable.states)}"
        )
    if variable.cuts and variable.states[state] != text:
        crimedb.note(f"{variable.name} is binned: {text} stands for {variable.states[state]}.")
    return state


def read_evidence(network: Network, target: int, evidence: Mapping[str, Any] | None) -> Findings:
    """For each variable that the evidence names, its possible states."""
    findings: Findings = {}
    for name, given in (evidence or {}).items():
        variable = network.find("evidence", name)
        values = given if isinstance(given, list) else [given]
        if variable == target:
            raise crimedb.InputError(f"evidence names the target, {name}; take it out")
        if not values:
            raise crimedb.InputError(f"evidence gives {name} an empty list; list a state or more")
        states = {find_state("evidence", network.variables[variable], each) for each in values}
        findings[variable] = sorted(states)
    return findings


def describe(network: Network, findings: Findings, variable: int) -> str:
    return " or ".join(network.variables[variable].states[state] for state in findings[variable])


def answer(network: Network, target: int, findings: Findings) -> tuple[Numbers, list[str]]:
    """The posterior, and the names of the evidence that the graph makes irrelevant."""
    posterior, ignored = inference.ask(network, target, findings)
    if np.isnan(posterior[0]):
        for variable in list(findings):
            fewer = {at: states for at, states in findings.items() if at != variable}
            if np.isnan(inference.ask(network, target, fewer).posterior[0]):
                findings = fewer
        clash = _in_words(network, findings, findings)
        raise crimedb.CannotAnalyzeError(
            f"evidence is impossible: the network gives {clash} a probability of 0; change the "
            "evidence, or fit with a prior above 0"
        )
    _note_unseen(network, findings)
    names = [network.names[variable] for variable in ignored]
    if names:
        others = " once the other evidence is known" * (len(findings) > len(names))
        crimedb.note(
            f"In this network's graph, {network.names[target]} doesn't depend on "
            f"{few(names)}{others}. The data may still show a difference: see bbn_check."
        )
    return posterior, names


def on_each_row(names: list[str], rows: int) -> Any:
    return pa.array([names] * rows, pa.list_(pa.string()))


def evidence_by_row(network: Network, target: int, source: crimedb.Frame) -> dict[int, Integers]:
    """The states of the variables that have a column. A blank that isn't a state is unknown."""
    rows, codes = Rows(source), {}
    for place, variable in enumerate(network.variables):
        if place == target or source.find(variable.name) is None:
            continue
        column = rows.column_of(variable)
        states = variable.lookup(column)
        codes[place] = states.astype(np.int16)[column.index]
        unknown = np.flatnonzero(states == UNKNOWN).tolist()
        if strange := [at for at in unknown if column.labels[at] != BLANK]:
            crimedb.note(
                f"{variable.name} is taken as unknown, since its value is not one of the "
                f"network's states ({crimedb.listed(variable.states)}).",
                np.isin(column.index, strange),
            )
    if not codes:
        others = [name for name in network.names if name != network.names[target]]
        raise crimedb.InputError(
            "source has no column of evidence; name its columns after the network's variables, "
            f"such as {crimedb.listed(others)}"
        )
    return codes


def complete_rows(network: Network, rows: Rows) -> tuple[Integers, Numbers]:
    """Each variable's states, and the weights, in the rows where the network knows every value."""
    codes = np.array([rows.states_of(variable).astype(np.int16) for variable in network.variables])
    is_unknown = codes == UNKNOWN
    is_whole = ~is_unknown.any(axis=0)
    lacking = few([network.names[at] for at in np.flatnonzero(is_unknown.any(axis=1))])
    if not is_whole.any():
        raise crimedb.CannotAnalyzeError(
            f"every row of source has a state that the network lacks, in {lacking}; code the "
            "columns as they were when it was fitted"
        )
    if not is_whole.all():
        crimedb.note(
            f"Rows left out for a state that the network lacks, in {lacking}: "
            f"{np.count_nonzero(~is_whole):,}."
        )
    return codes.compress(is_whole, axis=1), rows.row_weights[is_whole]


def note_weights(network: Network, rows: Rows) -> None:
    rows.note_dropped()
    if network.is_weighted and rows.weights is None:
        crimedb.note("The network was fitted with weights and these rows have none: add weight.")


def _in_words(network: Network, findings: Findings, variables: Iterable[int]) -> str:
    return " with ".join(
        f"{network.names[at]} = {describe(network, findings, at)}" for at in variables
    )


def _note_unseen(network: Network, findings: Findings) -> None:
    """Say so if the rows behind the network never had a part of the evidence together."""
    for family, counts in zip(network.families, network.counts, strict=True):
        if network.n and (given := [variable for variable in family if variable in findings]):
            cells = np.ix_(*(findings.get(at, range(network.sizes[at])) for at in family))
            if not counts[cells].any():
                unseen = _in_words(network, findings, given)
                crimedb.note(f"No row of the data had {unseen}, so the answer may be arbitrary.")
                return
