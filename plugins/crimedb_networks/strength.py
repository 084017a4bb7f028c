"""How much each edge matters."""

import numpy as np

from crimedb import Numbers
from crimedb_networks import inference
from crimedb_networks.network import Network
from crimedb_networks.scores import Score


def of_edges(network: Network) -> tuple[Numbers, Numbers]:
    """The bits that a parent tells of its child given the others, and what it adds to the score."""
    bits, gains = [], []
    likelihood, own = Score("loglik", 1), Score(network.score, network.n, network.prior)
    for child, family in enumerate(network.families):
        counts = network.scaled_counts[child]
        if not network.n and len(family) > 1:
            counts = inference.joint(network, family)
        for axis in range(len(family) - 1):
            without = counts.sum(axis=axis)
            nats = (likelihood.of_table(counts) - likelihood.of_table(without)) / counts.sum()
            bits.append(max(nats, 0) / np.log(2))
            gains.append(own.of_table(counts) - own.of_table(without) if network.n else np.nan)
    return np.array(bits), np.array(gains)
