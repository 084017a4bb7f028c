"""Read the evidence of a question, and answer it with the cautions that are due."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

import crimedb
from crimedb import Integers, Numbers
from crimedb_networks import inference
from crimedb_networks.network import Network
from crimedb_networks.rows import Rows
from crimedb_networks.variables import BLANK, UNKNOWN, Variable, few, label, nearest

Findings = dict[int, list[int]]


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
