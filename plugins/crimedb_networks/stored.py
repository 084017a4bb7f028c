"""A network as a model row, and back."""

import numpy as np

import crimedb
from crimedb_networks.arguments import NetworkRow
from crimedb_networks.network import Network

KIND = "bayesian_network"
# Version 1 lacks the variables' spans, and opens without them.
VERSION = 2


def open_network(models: crimedb.Models) -> Network:
    with models.opened(KIND, version=VERSION) as stored:
        return Network.restore(stored["state"])


def network_row(network: Network, n_dropped: int = 0) -> NetworkRow:
    from crimedb_networks.scores import Score

    def total(name: str) -> float:
        if not network.n:
            return np.nan
        return sum(map(Score(name, network.n, network.prior).of_table, network.scaled_counts))

    common = crimedb.model_columns(
        kind=KIND,
        version=VERSION,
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
