"""Set a network's answers beside what rows of data show."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

import crimedb
from crimedb import Integers, Numbers
from crimedb_networks import inference
from crimedb_networks.graphs import markov_blanket
from crimedb_networks.network import Network

Z = NormalDist().inv_cdf(0.975)
MIN_ROWS_OF_A_QUERY = 30
TRIES_PER_QUERY = 10


@dataclass(frozen=True)
class Shares:
    """Each state's weighted share of `n` rows, with Wilson's interval on Kish's effective size."""

    n: int
    observed: Numbers
    low: Numbers
    high: Numbers

    @classmethod
    def of(cls, states: Integers, weights: Numbers, size: int) -> "Shares":
        if not len(states):
            return cls(0, *np.full((3, size), np.nan))
        share = np.bincount(states, weights, minlength=size) / weights.sum()
        effective = 1 / np.sum((weights / weights.sum()) ** 2)
        return cls(len(states), share, *crimedb.stats.wilson_interval(share, effective, Z))

    def contain(self, probabilities: Numbers) -> crimedb.Booleans:
        return (self.low <= probabilities) & (probabilities <= self.high)


@dataclass(frozen=True)
class Finding:
    measure: str
    n: int
    network: float
    baseline: float
    variable: str | None = None
    state: str | None = None
    evidence: str | None = None
    observed: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan


class Validation:
    """`codes` holds each variable's states in rows that have them all."""

    def __init__(self, network: Network, codes: Integers, weights: Numbers) -> None:
        self.network, self.codes, self.weights = network, codes, weights
        self.n = len(weights)
        self.base_rates = [self._base_rate(variable) for variable in range(len(codes))]

    def log_likelihood(self) -> Finding:
        network, codes = self.network, self.codes
        own = sum(
            self._mean_log(table[tuple(codes[family])])
            for table, family in zip(network.tables, network.families, strict=True)
        )
        apart = sum(self._mean_log(rate[codes[at]]) for at, rate in enumerate(self.base_rates))
        return Finding("log_likelihood", self.n, own, apart)

    def predictions(self, target: int) -> list[Finding]:
        """How well all the other variables tell this one."""
        others = {at: states for at, states in enumerate(self.codes) if at != target}
        truth, rate, name = self.codes[target], self.base_rates[target], self.network.names[target]
        posterior = inference.posteriors(self.network, target, others, self.n)
        is_right = (posterior.argmax(axis=1) == truth) & ~np.isnan(posterior[:, 0])
        hits = (self._mean(is_right), self._mean(truth == rate.argmax()))
        losses = (
            -self._mean_log(posterior[np.arange(self.n), truth]),
            -self._mean_log(rate[truth]),
        )
        return [
            Finding("accuracy", self.n, *hits, name),
            Finding("log_loss", self.n, *losses, name),
        ]

    def shares(self, count: int, random: np.random.Generator) -> Iterator[Finding]:
        """Random queries. The evidence is one row's answers, and the state asked for another's."""
        network, asked = self.network, set[tuple[int, int, str]]()
        for _ in range(count * TRIES_PER_QUERY):
            if len(asked) == count:
                return
            crimedb.checkpoint()
            target, given = self._draw_variables(random)
            row, other_row = random.integers(self.n, size=2)
            state = int(self.codes[target, other_row])
            evidence = {at: [int(self.codes[at, row])] for at in given}
            text = ", ".join(
                f"{network.names[at]} = {network.variables[at].states[value]}"
                for at, [value] in evidence.items()
            )
            rows = (self.codes[given] == self.codes[given, row, None]).all(axis=0)
            if (target, state, text) in asked or rows.sum() < MIN_ROWS_OF_A_QUERY:
                continue
            asked.add((target, state, text))
            shares = Shares.of(self.codes[target, rows], self.weights[rows], network.sizes[target])
            try:
                answer = inference.ask(network, target, evidence).posterior[state]
            except crimedb.InputError:
                answer = np.nan
            yield Finding(
                "share",
                shares.n,
                answer,
                self.base_rates[target][state],
                network.names[target],
                network.variables[target].states[state],
                text,
                shares.observed[state],
                shares.low[state],
                shares.high[state],
            )

    def _draw_variables(self, random: np.random.Generator) -> tuple[int, list[int]]:
        """A target and up to three others, each as likely from its Markov blanket as from all."""
        target = int(random.integers(len(self.codes)))
        others = [variable for variable in range(len(self.codes)) if variable != target]
        pools = [others, list(markov_blanket(self.network.parents, target)) or others]
        count = random.integers(1, 4) if others else 0
        return target, sorted({int(random.choice(pools[random.integers(2)])) for _ in range(count)})

    def _base_rate(self, variable: int) -> Numbers:
        network = self.network
        if not network.n:
            return inference.joint(network, [variable])
        counts = network.scaled_counts[variable].reshape(-1, network.sizes[variable]).sum(axis=0)
        return np.asarray((counts + network.prior / len(counts)) / (network.n + network.prior))

    def _mean(self, values: Numbers | crimedb.Booleans) -> float:
        return float(np.average(values, weights=self.weights))

    def _mean_log(self, probabilities: Numbers) -> float:
        """NaN if any is zero."""
        return self._mean(np.log(probabilities)) if (probabilities > 0).all() else np.nan


def summarize(shares: list[Finding]) -> list[Finding]:
    """Over the queries: the mean gap to the observed share, and how often its interval holds."""
    answered = [each for each in shares if not np.isnan(each.network)]
    if not answered:
        return []
    answers = np.array([[each.network, each.baseline] for each in answered]).T
    observed, low, high = np.array([[e.observed, e.ci_low, e.ci_high] for e in answered]).T
    gaps = np.abs(answers - observed).mean(axis=1)
    inside = ((low <= answers) & (answers <= high)).mean(axis=1)
    return [
        Finding("share_error", len(answered), *gaps),
        Finding("share_coverage", len(answered), *inside),
    ]
