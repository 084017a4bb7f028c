"""The numerics against brute force, on random networks and samples."""

import itertools

import networkx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import crimedb
from crimedb_networks import inference, pc
from crimedb_networks.counting import Sample
from crimedb_networks.graphs import Rules, mask_of, members, parents_first
from crimedb_networks.layout import Layout
from crimedb_networks.learning import Search
from crimedb_networks.network import Network
from crimedb_networks.scores import Score, Scorer
from crimedb_networks.validation import Shares
from crimedb_networks.variables import UNKNOWN, Variable

seeds = st.integers(0, 10**6)


def network_of(sizes, parents, tables):
    variables = [Variable(f"v{at}", list(map(str, range(size)))) for at, size in enumerate(sizes)]
    return Network(variables, parents, tables)


def random_network(random, count=6, zeros=0.0):
    sizes, order = random.integers(2, 4, count), random.permutation(count).tolist()
    parents = [
        [other for other in order[: order.index(child)] if random.random() < 0.4]
        for child in range(count)
    ]
    tables = [random.gamma(0.7, size=sizes[[*each, at]]) for at, each in enumerate(parents)]
    return network_of(
        sizes, parents, [each * (random.random(each.shape) >= zeros) for each in tables]
    )


def sample_of(network, rows, random, weights=None):
    return Sample(network.sample(rows, random).astype(np.int16), np.array(network.sizes), weights)


def brute_force(network, target, evidence):
    operands = list(itertools.chain(*zip(network.tables, network.families, strict=True)))
    for variable, states in evidence.items():
        operands += [np.isin(range(network.sizes[variable]), states), [variable]]
    weights = np.einsum(*operands, [target])
    return weights / weights.sum() if weights.any() else weights * np.nan


def free_rules(count, max_parents=4):
    return Rules([0] * count, [mask_of(range(count)) ^ 1 << at for at in range(count)], max_parents)


def search(method, sample, rules, target=0):
    order = list(range(len(sample.sizes)))
    chosen = Search(method, Score("bic", sample.n), rules, target, order, None, 0.01)
    return chosen.run(sample, np.random.default_rng(0))


@given(seeds, st.sampled_from([0, 0.3]))
def test_a_query_equals_the_sum_over_the_joint_distribution(seed, zeros):
    random = np.random.default_rng(seed)
    network = random_network(random, zeros=zeros)
    target, *given = random.permutation(6)[: random.integers(1, 7)].tolist()
    evidence = {at: sorted(set(random.integers(network.sizes[at], size=2))) for at in given}
    answer = inference.ask(network, target, evidence)
    np.testing.assert_allclose(answer.posterior, brute_force(network, target, evidence), atol=1e-12)

    # A set of states is like a child whose state is known.
    graph = networkx.DiGraph([*network.edges, *((at, -1 - at) for at in range(6))])
    seen = {at: at if len(states) == 1 else -1 - at for at, states in evidence.items()}
    assert answer.ignored == [
        at
        for at, node in seen.items()
        if networkx.is_d_separator(graph, {target}, {node}, set(seen.values()) - {node})
    ]


@pytest.mark.parametrize("cells_per_plan", [0, 10**9], ids=["by pattern", "pooled"])
@pytest.mark.parametrize("seed", range(8))
def test_a_batch_with_gaps_equals_single_queries(seed, cells_per_plan, monkeypatch):
    monkeypatch.setattr(inference, "CELLS_PER_PLAN", cells_per_plan)
    monkeypatch.setattr(inference, "CELLS_PER_BLOCK", 300)
    random = np.random.default_rng(seed)
    network = random_network(random, zeros=0.2)
    codes = {at: random.integers(-(at > 2), network.sizes[at], 40) for at in range(1, 6)}
    expected = [
        brute_force(
            network, 0, {at: [each[row]] for at, each in codes.items() if each[row] != UNKNOWN}
        )
        for row in range(40)
    ]
    np.testing.assert_allclose(inference.posteriors(network, 0, codes, 40), expected, atol=1e-12)


def test_hundreds_of_rare_findings_do_not_underflow():
    tables = [np.ones(2)] + [np.array([[1e-3, 1 - 1e-3], [1.001e-3, 1 - 1.001e-3]])] * 500
    network = network_of([2] * 501, [[]] + [[0]] * 500, tables)
    posterior, _ = inference.ask(network, 0, {at: [0] for at in range(1, 501)})
    assert posterior[1] / posterior[0] == pytest.approx(1.001**500)


def test_a_query_too_wide_for_memory_is_refused():
    parents = [[]] * 12 + [list(pair) for pair in itertools.combinations(range(12), 2)]
    sizes = [8] * 12 + [2] * 66
    network = network_of(sizes, parents, [np.ones(8)] * 12 + [np.ones((8, 8, 2))] * 66)
    with pytest.raises(crimedb.InputError, match=r"cells for exact inference.*fewer variables"):
        inference.ask(network, 0, {at: [0] for at in range(12, 78)})


@given(seeds, st.sampled_from(["loglik", "bic", "aic", "k2", "bdeu"]), st.booleans())
def test_scoring_all_extensions_at_once_equals_scoring_each(seed, name, is_weighted):
    random = np.random.default_rng(seed)
    count = int(random.integers(1, 400))
    weights = random.gamma(2, size=count) if is_weighted else None
    sample = sample_of(random_network(random), count, random, weights)
    child, *parents = random.permutation(6)[: random.integers(1, 6)].tolist()
    score = Score(name, count, 2.5)
    extended = Scorer(sample, score).extended(child, mask_of(parents))
    for other in set(range(6)) - {child, *parents}:
        family = [*parents, other, child]
        table = np.zeros(sample.sizes[family])
        np.add.at(table, tuple(sample.codes[family]), 1 if weights is None else weights)
        assert extended[other] == pytest.approx(score.of_table(table), abs=1e-7)


@pytest.mark.parametrize("method", ["tabu", "hc", "k2", "tan", "pc"])
@given(seed=seeds)
def test_every_method_obeys_the_rules(method, seed):
    random = np.random.default_rng(seed)
    sample, limit = sample_of(random_network(random), 300, random), int(random.integers(1, 4))
    required = [
        1 << int(random.integers(at)) if at and random.random() < 0.3 else 0 for at in range(6)
    ]
    allowed = [int(random.integers(64)) & ~(1 << at) | required[at] for at in range(6)]
    graph = search(method, sample, Rules(required, allowed, limit), int(random.integers(6)))
    assert len(parents_first(graph)) == 6
    for child, parents in enumerate(graph):
        assert len(parents) <= limit
        assert set(members(required[child])) <= set(parents) <= set(members(allowed[child]))


@pytest.mark.parametrize("seed", range(6))
def test_the_default_search_finds_the_best_of_all_graphs(seed):
    random = np.random.default_rng(seed)
    sample = sample_of(random_network(random, 5), 2000, random)
    scorer = Scorer(sample, Score("bic", sample.n))

    def best_family(child, before):
        return max(scorer.family(child, mask) for mask in range(32) if mask | before == before)

    best = max(
        sum(best_family(child, mask_of(order[:at])) for at, child in enumerate(order))
        for order in itertools.permutations(range(5))
    )
    found = search("tabu", sample, free_rules(5))
    assert scorer.graph(map(mask_of, found)) == pytest.approx(best, abs=1e-6)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_tree_of_tan_is_pgmpys():
    from pgmpy.estimators import TreeSearch

    random = np.random.default_rng(1)
    sample = sample_of(random_network(random, 7), 1000, random)
    peer = TreeSearch(pd.DataFrame(sample.codes.T, columns=list("abcdefg")), "b", n_jobs=1)
    expected = peer.estimate("tan", class_node="a", show_progress=False).edges
    found = search("tan", sample, free_rules(7))
    edges = {("abcdefg"[one], "abcdefg"[at]) for at, each in enumerate(found) for one in each}
    assert edges == set(expected)


def test_pc_finds_the_collider_and_what_follows_from_it():
    noisy = np.array([[0.85, 0.15], [0.15, 0.85]])
    both = np.array([[[0.9, 0.1], [0.5, 0.5]], [[0.5, 0.5], [0.1, 0.9]]])
    truth = [[1], [2], [3, 4], [], []]
    network = network_of([2] * 5, truth, [noisy, noisy, both, np.ones(2), np.ones(2)])
    sample = sample_of(network, 5000, np.random.default_rng(0))
    assert search("pc", sample, free_rules(5)) == truth


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("seed", range(3))
def test_the_skeleton_of_pc_is_pgmpys(seed):
    from pgmpy.estimators import PC

    random = np.random.default_rng(seed)
    network = random_network(random)
    # Without rare cells, pgmpy counts the degrees of freedom in the textbook's way.
    network = network_of(network.sizes, network.parents, [each + 0.3 for each in network.tables])
    sample = sample_of(network, 5000, random)
    expected, _ = PC(pd.DataFrame(sample.codes.T)).build_skeleton(
        variant="stable", ci_test="g_sq", significance_level=0.01, show_progress=False
    )
    near, _ = pc.skeleton(Scorer(sample, Score("loglik", sample.n)), free_rules(6), 0.01)
    assert [members(mask) for mask in near] == [sorted(expected[at]) for at in range(6)]


def test_draws_follow_the_joint_distribution():
    random = np.random.default_rng(0)
    network = random_network(random, zeros=0.2)
    shares = sample_of(network, 100_000, random).table([0, 3, 5]) / 100_000
    expected = inference.joint(network, [0, 3, 5])
    np.testing.assert_allclose(shares, expected, atol=0.005)
    assert not shares[expected == 0].any()


@given(st.integers(0, 30), st.integers(1, 30))
def test_the_interval_is_wilsons(hits, misses):
    shares = Shares.of(np.repeat([0, 1], [hits, misses]), np.full(hits + misses, 7.0), 2)
    expected = binomtest(hits, hits + misses).proportion_ci(method="wilson")
    assert (shares.low[0], shares.high[0]) == pytest.approx(tuple(expected), abs=1e-12)


def test_the_interval_keeps_its_level_under_unequal_weights():
    random = np.random.default_rng(0)
    held = [
        Shares.of(random.binomial(1, 0.3, 300), random.gamma(1, size=300), 2).contain([0.7, 0.3])[1]
        for _ in range(2000)
    ]
    assert 0.935 < np.mean(held) < 0.965


@given(seeds)
def test_a_layout_runs_left_to_right_and_overlaps_nothing(seed):
    edges = random_network(np.random.default_rng(seed), 8).edges or [(0, 1)]
    linked = sorted({node for edge in edges for node in edge})
    layout = Layout([1] * len(linked), [(linked.index(a), linked.index(b)) for a, b in edges])
    for route in layout.routes:
        assert set(np.diff([layout.columns[node] for node in route])) == {1}
    for one, other in itertools.combinations(range(len(linked)), 2):
        is_apart = abs(layout.heights[one] - layout.heights[other]) > 1 - 1e-9
        assert is_apart or layout.columns[one] != layout.columns[other]
