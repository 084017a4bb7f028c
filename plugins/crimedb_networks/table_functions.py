"""The declarations that show a network's parts, draw from it, and exchange it as a file."""

from typing import Annotated, Any

import numpy as np

import crimedb
from crimedb_networks.arguments import NetworkRow

MAX_DRAWN = 50_000_000


class Strengths(crimedb.Summary, notes=False):
    parent: crimedb.Texts
    child: crimedb.Texts
    strength: crimedb.Numbers
    score_gain: crimedb.Numbers


class Cells(crimedb.Summary, notes=False):
    variable: crimedb.Texts
    given: Annotated[Any, crimedb.SqlType("MAP(VARCHAR, VARCHAR)")]
    state: crimedb.Texts
    probability: crimedb.Numbers
    n: crimedb.Numbers


class Blanket(crimedb.Summary, notes=False):
    variable: crimedb.Texts
    role: crimedb.Texts


class Draws(crimedb.Summary, notes=False):
    draw: crimedb.Integers
    variable: crimedb.Texts
    state: crimedb.Texts


class WrittenNetwork(crimedb.Summary):
    path: str
    variables: int
    edges: int


@crimedb.table_function
def bbn_edges(network: crimedb.Models) -> Strengths:
    """List a network's edges, the strongest first.

    `strength` is the information, in bits, that the parent gives about the child once its other
    parents are known. `score_gain` is how far the network's score would fall without the edge. An
    edge's direction need not be that of cause and effect.

    Args:
        network: A network.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight))
        FROM bbn_edges(net)
    """
    from crimedb_networks import strength
    from crimedb_networks.stored import open_network

    net = open_network(network)
    bits, gains = strength.of_edges(net)
    ranks = np.argsort(-bits, kind="stable")
    ends = np.array(net.names, dtype=object)[np.array(net.edges, dtype=int).reshape(-1, 2)[ranks]]
    return Strengths(
        parent=ends[:, 0], child=ends[:, 1], strength=bits[ranks], score_gain=gains[ranks]
    )


@crimedb.table_function
def bbn_tables(network: crimedb.Models, variable: str | None = None) -> Cells:
    """List the probability of each state of a variable, for each combination of its parents'.

    `given` maps the parents to their states, and `n` counts the rows that had those.

    Args:
        network: A network.
        variable: The name of one variable, in quotes. By default all are listed.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight))
        FROM bbn_tables(net, variable := 'reported_police')
    """
    import pyarrow as pa

    from crimedb_networks.stored import open_network

    net, parts = open_network(network), []
    for child in range(len(net.names)) if variable is None else [net.find("variable", variable)]:
        table, parents = net.tables[child], net.parents[child]
        codes = np.indices(table.shape).reshape(table.ndim, -1)
        labels = net.labels(np.array(net.families[child])[:, None], codes)
        totals = net.scaled_counts[child].sum(axis=-1) if net.n else np.nan
        cells = {
            "variable": pa.repeat(net.names[child], table.size),
            "given": pa.MapArray.from_arrays(
                np.arange(table.size + 1, dtype=np.int32) * len(parents),
                pa.array([net.names[parent] for parent in parents] * table.size, pa.string()),
                pa.array(labels[:-1].T.ravel(), pa.string()),
            ),
            "state": labels[-1],
            "probability": table.ravel(),
            "n": np.broadcast_to(totals, table.shape[:-1]).ravel().repeat(table.shape[-1]),
        }
        parts.append(pa.table(cells))
    whole = pa.concat_tables(parts)
    return Cells(**{name: whole[name] for name in whole.column_names})


@crimedb.table_function
def bbn_markov_blanket(network: crimedb.Models, target: str) -> Blanket:
    """List the variables that, once known, leave all others irrelevant to the target.

    Args:
        network: A network.
        target: The name of a variable, in quotes.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight))
        FROM bbn_markov_blanket(net, 'reported_police')
    """
    from crimedb_networks.graphs import markov_blanket
    from crimedb_networks.stored import open_network

    net = open_network(network)
    roles = markov_blanket(net.parents, net.find("target", target))
    return Blanket(
        variable=np.array([net.names[variable] for variable in roles], dtype=object),
        role=np.array(list(roles.values()), dtype=object),
    )


@crimedb.table_function
def bbn_sample(
    network: crimedb.Models, n: Annotated[int, crimedb.Range(at_least=1)], seed: crimedb.Seed = 0
) -> Draws:
    """Draw simulated respondents from a network, as a row for each draw and variable.

    For a row for each draw and a column for each variable, write
    `PIVOT bbn_sample(net, 1000) ON variable USING first(state)`.

    Args:
        network: A network.
        n: How many to draw.
        seed: The same seed gives the same draws.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight))
        FROM bbn_sample(net, 10)
    """
    import pyarrow as pa

    from crimedb_networks.stored import open_network

    net = open_network(network)
    remedy = "draw fewer at a time, each time with another seed"
    crimedb.check_limit(n * len(net.names), MAX_DRAWN, "drawn values", remedy)
    codes = net.sample(n, np.random.default_rng(seed)).T
    variables = np.tile(np.arange(len(net.names)), n)
    return Draws(
        draw=np.arange(1, n + 1).repeat(len(net.names)),
        variable=pa.array(net.names, pa.large_string()).take(variables),
        state=net.labels(variables, codes.ravel()),
    )


@crimedb.table_function
def read_bif(path: crimedb.InputPath) -> NetworkRow:
    """Read a network from a BIF or XMLBIF file, which may be gzipped.

    A file holds probabilities and no counts, so the row has no `n` or `score`.

    Args:
        path: The file.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight))
        FROM write_bif(net, 'victims.xml');
        FROM read_bif('victims.xml')
    """
    from crimedb_networks import bif
    from crimedb_networks.stored import network_row

    return network_row(bif.read(path))


@crimedb.table_function(by=False)
def write_bif(network: crimedb.Models, path: crimedb.OutputPath) -> WrittenNetwork:
    """Write a network as BIF, or as the XMLBIF that WEKA reads.

    A file of that name is replaced.

    Args:
        network: A network.
        path: It ends in `.bif` or `.xml`, and then in `.gz` to be gzipped.

    Example:
        WITH survey AS (FROM demo_data('simulated_victims')),
             net AS (FROM bbn_learn(survey, weight := weight))
        FROM write_bif(net, 'victims.xml')
    """
    from crimedb_networks import bif
    from crimedb_networks.stored import open_network

    net = open_network(network)
    bif.write(net, path)
    return WrittenNetwork(path=str(path), variables=len(net.names), edges=len(net.edges))
