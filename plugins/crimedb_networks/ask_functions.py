"""The declarations that ask a network. Each imports its numerics when it is first called."""

from typing import Annotated, Any

import numpy as np

import crimedb
from crimedb_networks.arguments import Names


class Posterior(crimedb.Summary):
    state: crimedb.Texts
    probability: crimedb.Numbers
    baseline: crimedb.Numbers
    ignored_evidence: Names


class Influence(crimedb.Summary):
    rank: crimedb.Integers
    variable: crimedb.Texts
    value: crimedb.Texts
    state: crimedb.Texts
    probability: crimedb.Numbers
    without: crimedb.Numbers
    change: crimedb.Numbers
    alone: crimedb.Numbers
    distance: crimedb.Numbers
    ignored: crimedb.Booleans


class Prediction(crimedb.PerRow):
    predicted: crimedb.Texts
    probability: crimedb.Numbers
    posterior: Annotated[Any, crimedb.SqlType("MAP(VARCHAR, DOUBLE)")]


@crimedb.table_function
def bbn_query(
    network: crimedb.Models, target: str, evidence: dict[str, Any] | None = None
) -> Posterior:
    """Give the exact probability of each state of a variable, given evidence on others.

    `baseline` is the probability without evidence. `ignored_evidence` lists the variables that the
    graph makes irrelevant to this question, whatever their states.

    Args:
        network: A network.
        target: The name of the variable to ask about, in quotes.
        evidence: A struct that gives variables a state, or a list of states of which one holds.
            NULL is the blank state, and a number stands for its bin.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight))
        FROM bbn_query(net, 'reported_police',
                       evidence := {sex: 'Female', crime_type: ['Robbery', 'Assault']})
    """
    from crimedb_networks import inference, questions
    from crimedb_networks.stored import open_network

    net = open_network(network)
    asked = net.find("target", target)
    findings = questions.read_evidence(net, asked, evidence)
    posterior, ignored = questions.answer(net, asked, findings)
    return Posterior(
        state=np.array(net.variables[asked].states, dtype=object),
        probability=posterior,
        baseline=inference.joint(net, [asked]),
        ignored_evidence=questions.on_each_row(ignored, len(posterior)),
    )


@crimedb.table_function
def bbn_explain(
    network: crimedb.Models, target: str, evidence: dict[str, Any], state: Any = None
) -> Influence:
    """Rank the pieces of evidence by how far each moves the answer.

    `without` is the state's probability given all the other evidence, and `change` what this piece
    adds to that. `alone` is the probability given this piece only. `distance` is the total
    probability that the piece moves between the target's states, and sets the rank.

    Args:
        network: A network.
        target: The name of the variable to ask about, in quotes.
        evidence: As in `bbn_query`.
        state: The state to report and rank by. By default the one that the evidence raises most
            is reported.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight))
        FROM bbn_explain(net, 'reported_police', {sex: 'Male', area: 'City', injury: 'Yes'})
    """
    from crimedb_networks import inference, questions
    from crimedb_networks.stored import open_network

    net = open_network(network)
    asked = net.find("target", target)
    findings = questions.read_evidence(net, asked, evidence)
    if not findings:
        raise crimedb.InputError("evidence is empty; give a variable a state")
    posterior, ignored = questions.answer(net, asked, findings)
    without, alone = np.empty((2, len(findings), len(posterior)))
    for place, (variable, states) in enumerate(findings.items()):
        others = {at: each for at, each in findings.items() if at != variable}
        is_ignored = net.names[variable] in ignored
        without[place] = posterior if is_ignored else inference.ask(net, asked, others).posterior
        alone[place] = inference.ask(net, asked, {variable: states}).posterior
    distance = np.abs(posterior - without).sum(axis=1) / 2
    if state is None:
        shown, moved = int(np.argmax(posterior - inference.joint(net, [asked]))), distance
    else:
        shown = questions.find_state("state", net.variables[asked], state)
        moved = np.abs(posterior - without)[:, shown]
    ranks = np.argsort(-moved, kind="stable")
    variables = np.array(list(findings))[ranks].tolist()
    return Influence(
        rank=np.arange(len(ranks)) + 1,
        variable=np.array([net.names[at] for at in variables], dtype=object),
        value=np.array([questions.describe(net, findings, at) for at in variables], dtype=object),
        state=np.full(len(ranks), net.variables[asked].states[shown], dtype=object),
        probability=np.full(len(ranks), posterior[shown]),
        without=without[ranks, shown],
        change=posterior[shown] - without[ranks, shown],
        alone=alone[ranks, shown],
        distance=distance[ranks],
        ignored=np.array([net.names[at] in ignored for at in variables]),
    )


@crimedb.table_function
def bbn_predict(network: crimedb.Models, source: crimedb.Frame, target: str) -> Prediction:
    """Add to each row the target's likeliest state, its probability, and those of all its states.

    The evidence is every column named after a variable, except the target's own. A blank is
    evidence if the variable has that state; otherwise the variable is unknown in that row, as it is
    where the network lacks the row's value.

    Args:
        network: A network.
        source: The rows, with columns for any of the variables.
        target: The name of the variable to predict, in quotes.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight)),
             victims AS (SELECT id, crime_type, injury FROM survey WHERE id <= 100)
        FROM bbn_predict(net, victims, 'reported_police')
    """
    import pyarrow as pa

    from crimedb_networks import inference, questions
    from crimedb_networks.stored import open_network

    net = open_network(network)
    asked = net.find("target", target)
    codes = questions.evidence_by_row(net, asked, source)
    posterior = inference.posteriors(net, asked, codes, len(source))
    is_impossible = np.isnan(posterior[:, 0])
    crimedb.note("The network gives this row's evidence a probability of 0.", is_impossible)
    states = pa.array(net.variables[asked].states)
    return Prediction(
        predicted=states.take(pa.array(posterior.argmax(axis=1), mask=is_impossible)),
        probability=posterior.max(axis=1),
        posterior=pa.MapArray.from_arrays(
            np.arange(len(source) + 1, dtype=np.int32) * len(states),
            states.take(np.tile(np.arange(len(states)), len(source))),
            posterior.ravel(),
        ).take(pa.array(np.arange(len(source)), mask=is_impossible)),
    )
