"""The declarations that test a network. Each imports its numerics when it is first called."""

from typing import Annotated, Any

import numpy as np

import crimedb
from crimedb_networks.arguments import Names


class Check(crimedb.Summary):
    state: crimedb.Texts
    probability: crimedb.Numbers
    observed: crimedb.Numbers
    n: int
    ci_low: crimedb.Numbers
    ci_high: crimedb.Numbers
    agrees: crimedb.Booleans | None
    ignored_evidence: Names


class Findings(crimedb.Summary):
    measure: crimedb.Texts
    variable: crimedb.Texts
    state: crimedb.Texts
    evidence: crimedb.Texts
    n: crimedb.Integers
    network: crimedb.Numbers
    baseline: crimedb.Numbers
    observed: crimedb.Numbers
    ci_low: crimedb.Numbers
    ci_high: crimedb.Numbers


@crimedb.table_function
def bbn_check(
    network: crimedb.Models,
    source: crimedb.Frame,
    target: str,
    evidence: dict[str, Any] | None = None,
    weight: crimedb.Amounts | None = None,
) -> Check:
    """Put the share that the data show beside the network's answer to a query.

    `observed` is each state's share of the `n` rows that fit the evidence. `agrees` says whether
    the network's `probability` lies in its 95% interval, which allows for unequal weights but not
    for a survey's clusters.

    Args:
        network: A network.
        source: Rows with columns for the target and the evidence.
        target: The name of the variable to ask about, in quotes.
        evidence: As in `bbn_query`.
        weight: Survey weights.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight))
        FROM bbn_check(net, survey, 'reported_police',
                       evidence := {sex: 'Female', crime_type: 'Assault'}, weight := weight)
    """
    from crimedb_networks import questions, validation
    from crimedb_networks.rows import Rows, note_weights
    from crimedb_networks.stored import open_network
    from crimedb_networks.variables import UNKNOWN

    net, rows = open_network(network), Rows(source, weight)
    asked = net.find("target", target)
    findings = questions.read_evidence(net, asked, evidence)
    posterior, ignored = questions.answer(net, asked, findings)
    note_weights(net, rows)
    fits = np.ones(rows.n, dtype=bool)
    for variable, possible in findings.items():
        fits &= np.isin(rows.states_of(net.variables[variable]), possible)
    states = rows.states_of(net.variables[asked])
    if strange := np.count_nonzero(fits & (states == UNKNOWN)):
        crimedb.note(f"Rows left out since the network lacks their {target}: {strange:,}.")
    fits &= states != UNKNOWN
    shares = validation.Shares.of(states[fits], rows.row_weights[fits], len(posterior))
    if not shares.n:
        crimedb.note("No row fits the evidence.")
    elif not shares.contain(posterior).all():
        crimedb.note(
            "The network's answer is outside the interval of the observed share.",
            ~shares.contain(posterior),
        )
    return Check(
        state=np.array(net.variables[asked].states, dtype=object),
        probability=posterior,
        observed=shares.observed,
        n=shares.n,
        ci_low=shares.low,
        ci_high=shares.high,
        agrees=shares.contain(posterior) if shares.n else None,
        ignored_evidence=questions.on_each_row(ignored, len(posterior)),
    )


@crimedb.table_function
def bbn_validate(
    network: crimedb.Models,
    source: crimedb.Frame,
    weight: crimedb.Amounts | None = None,
    queries: Annotated[int, crimedb.Range(at_least=0, at_most=100_000)] = 200,
    seed: crimedb.Seed = 0,
) -> Findings:
    """Test a network on rows that it has not seen, against a baseline in which nothing is linked.

    Each row is a `measure`, for the `network` and the `baseline`: `log_likelihood` per row; the
    `accuracy` and `log_loss` of each variable given all the others; each random query's `share`,
    beside the `observed` one; and over those queries the mean absolute `share_error` and the
    `share_coverage` of the 95% intervals.

    Args:
        network: A network.
        source: Held-out rows, with a column for each variable.
        weight: Survey weights.
        queries: How many to draw. Each has one to three pieces of evidence and 30 rows or more.
        seed: For drawing the queries.

    Example:
        WITH training AS (FROM demo_data('simulated_victims') WHERE id % 4 > 0),
             held_out AS (FROM demo_data('simulated_victims') WHERE id % 4 = 0),
             net AS (FROM bbn_learn(training, weight := weight))
        FROM bbn_validate(net, held_out, weight := weight, queries := 20)
    """
    from crimedb_networks import validation
    from crimedb_networks.rows import Rows, complete_rows, note_weights
    from crimedb_networks.stored import open_network

    net, rows = open_network(network), Rows(source, weight)
    note_weights(net, rows)
    tests = validation.Validation(net, *complete_rows(net, rows))
    shares = list(tests.shares(queries, np.random.default_rng(seed)))
    if len(shares) < queries:
        crimedb.note(f"Only {len(shares)} different queries with enough rows were found.")
    by_variable = crimedb.parallel_map(tests.predictions, range(len(net.variables)))
    findings = [tests.log_likelihood(), *validation.summarize(shares)]
    findings += [finding for pair in by_variable for finding in pair] + shares
    crimedb.note(
        "There is no figure, because the network calls a row impossible (fit it with a prior "
        "above 0) or the query is too wide for exact inference.",
        [np.isnan(finding.network) for finding in findings],
    )
    columns: dict[str, Any] = {
        name: [getattr(finding, name) for finding in findings] for name in vars(findings[0])
    }
    return Findings(**columns)
