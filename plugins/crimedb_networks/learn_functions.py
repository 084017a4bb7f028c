"""The declarations that make a network. Each imports its numerics when it is first called."""

from typing import Annotated

import numpy as np

import crimedb
from crimedb_networks.arguments import (
    Bins,
    Count,
    Edges,
    MaxStates,
    Method,
    NetworkRow,
    Prior,
    ScoreName,
)

Restarts = Annotated[int, crimedb.Range(at_least=0, at_most=10_000)]
MAX_RESTARTS = 1_000_000


class Confidence(crimedb.Summary):
    parent: crimedb.Texts
    child: crimedb.Texts
    confidence: crimedb.Numbers
    direction: crimedb.Numbers


@crimedb.table_function
def bbn_learn(
    source: crimedb.Frame,
    method: Method = "tabu",
    score: ScoreName = "bic",
    max_parents: Count = 4,
    weight: crimedb.Amounts | None = None,
    required: Edges | None = None,
    forbidden: Edges | None = None,
    target: str | None = None,
    ordering: list[str] | None = None,
    prior: Prior = 1,
    restarts: Restarts | None = None,
    alpha: crimedb.Level = 0.01,
    max_states: MaxStates = 40,
    bins: Bins = 5,
    seed: crimedb.Seed = 0,
) -> NetworkRow:
    """Learn a Bayesian network over a table's columns: its graph, then its probabilities.

    A blank is a state of its own. Ids, constants and copies of another column are left out, and
    numbers with many values are binned, each with a note. A higher `score` is better.

    Args:
        source: One row for each respondent or incident.
        method: Tabu search, hill climbing (`hc` for short), K2, tree-augmented naive Bayes, or PC.
        score: What the search maximises, and the row reports.
        max_parents: The most parents of any variable.
        weight: Survey weights, which are scaled to sum to the number of rows.
        required: A table of `parent, child` edges that the graph must have.
        forbidden: A table of `parent, child` edges that it must not have.
        target: The variable that `tan` predicts. Any other method merely never leaves it out.
        ordering: For `k2`, the variables with causes first. Others follow in the table's order.
        prior: The imaginary rows spread over each table, also in `bdeu`. 0 is maximum likelihood.
        restarts: How often to search over orders and climb again. By default 3 to 12 times for
            `tabu`, more for fewer variables, and never for hill climbing.
        alpha: The level of the tests in `pc`.
        max_states: Numbers and dates with more distinct values are binned.
        bins: Into this many ranges of about equal size.
        seed: For the search over orders.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims'))
        FROM bbn_learn(survey, weight := weight)
    """
    from crimedb_networks.rows import Rows
    from crimedb_networks.stored import network_row
    from crimedb_networks.training import Training

    data = Training(Rows(source, weight), required, target, max_states=max_states, bins=bins)
    search = data.search(method, score, prior, max_parents, forbidden, ordering, restarts, alpha)
    parents = search.run(data.sample, np.random.default_rng(seed))
    return network_row(data.fit(parents, score, prior), data.rows.n_dropped)


@crimedb.table_function
def bbn_fit(
    source: crimedb.Frame,
    edges: Edges,
    prior: Prior = 1,
    weight: crimedb.Amounts | None = None,
    score: ScoreName = "bic",
    max_states: MaxStates = 40,
    bins: Bins = 5,
) -> NetworkRow:
    """Fit the probabilities of a network whose graph is given.

    Every column is a variable, whether or not an edge names it, except for ids, free text and
    lists. Blanks and numbers are treated as in `bbn_learn`.

    Args:
        source: One row for each respondent or incident.
        edges: A table of `parent, child`, each the name of a column. It may be empty.
        prior: The imaginary rows spread over each table, also in `bdeu`. 0 is maximum likelihood.
        weight: Survey weights, which are scaled to sum to the number of rows.
        score: The score that the row reports.
        max_states: Numbers and dates with more distinct values are binned.
        bins: Into this many ranges of about equal size.

    Example:
        WITH survey AS (SELECT sex, offender, injury, weapon FROM demo_data('simulated_victims')),
             edges(parent, child) AS (VALUES ('sex', 'offender'), ('weapon', 'injury'))
        FROM bbn_fit(survey, edges)
    """
    from crimedb_networks.rows import Rows
    from crimedb_networks.stored import network_row
    from crimedb_networks.training import Training

    rows = Rows(source, weight)
    data = Training(rows, edges, drop_redundant=False, max_states=max_states, bins=bins)
    return network_row(data.fit(data.required, score, prior), rows.n_dropped)


@crimedb.table_function
def bbn_update(
    network: crimedb.Models, source: crimedb.Frame, weight: crimedb.Amounts | None = None
) -> NetworkRow:
    """Add rows to a network, as if its probabilities had been fitted on the old and new together.

    New states are added. The variables, the graph and the bins stay as they are.

    Args:
        network: A network that was fitted to data.
        source: The new rows, with a column for each variable.
        weight: Their weights, if the network has weights, on the scale of the old ones.

    Example:
        WITH earlier AS (FROM demo_data('simulated_victims') WHERE id <= 2000),
             later AS (FROM demo_data('simulated_victims') WHERE id > 2000),
             net AS (FROM bbn_learn(earlier, weight := weight))
        FROM bbn_update(net, later, weight := weight)
    """
    from crimedb_networks import training
    from crimedb_networks.rows import Rows
    from crimedb_networks.stored import network_row, open_network

    net, rows = open_network(network), Rows(source, weight)
    if not net.n:
        raise crimedb.InputError(
            "network was read from a file, which holds no counts to add to; give its bbn_edges "
            "and the rows to bbn_fit"
        )
    return network_row(training.updated(net, rows), rows.n_dropped)


@crimedb.table_function
def bbn_bootstrap(
    source: crimedb.Frame,
    replicates: Annotated[int, crimedb.Range(at_least=1, at_most=10_000)] = 100,
    method: Method = "tabu",
    score: ScoreName = "bic",
    max_parents: Count = 4,
    weight: crimedb.Amounts | None = None,
    required: Edges | None = None,
    forbidden: Edges | None = None,
    target: str | None = None,
    ordering: list[str] | None = None,
    prior: Prior = 1,
    restarts: Restarts | None = None,
    alpha: crimedb.Level = 0.01,
    max_states: MaxStates = 40,
    bins: Bins = 5,
    seed: crimedb.Seed = 0,
) -> Confidence:
    """Say how sure each edge is, by learning the graph again from resampled rows.

    `confidence` is the share of the graphs that link two variables either way, and `direction` the
    share of those that point from `parent` to `child`. A linked pair has a row for each way, so
    the result can be joined to `bbn_edges`.

    Args:
        source: One row for each respondent or incident.
        replicates: How many graphs to learn.
        method: As in `bbn_learn`.
        score: As in `bbn_learn`.
        max_parents: As in `bbn_learn`.
        weight: As in `bbn_learn`.
        required: As in `bbn_learn`.
        forbidden: As in `bbn_learn`.
        target: As in `bbn_learn`.
        ordering: As in `bbn_learn`.
        prior: As in `bbn_learn`.
        restarts: As in `bbn_learn`.
        alpha: As in `bbn_learn`.
        max_states: As in `bbn_learn`.
        bins: As in `bbn_learn`.
        seed: For the resampling and the searches.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims'))
        FROM bbn_bootstrap(survey, replicates := 5, restarts := 0, weight := weight)
    """
    from crimedb_networks.rows import Rows
    from crimedb_networks.training import Training

    climbs = replicates * (restarts or 0)
    crimedb.check_limit(climbs, MAX_RESTARTS, "restarts in all", "lower replicates or restarts")
    data = Training(Rows(source, weight), required, target, max_states=max_states, bins=bins)
    search = data.search(method, score, prior, max_parents, forbidden, ordering, restarts, alpha)
    found = search.bootstrap(data.sample, replicates, seed)
    linked = found + found.T
    parents, children = np.nonzero(linked)
    ranks = np.lexsort((-found[parents, children], -linked[parents, children]))
    edges, names = (parents[ranks], children[ranks]), np.array(list(data.places), dtype=object)
    return Confidence(
        parent=names[edges[0]],
        child=names[edges[1]],
        confidence=linked[edges] / replicates,
        direction=found[edges] / linked[edges],
    )
