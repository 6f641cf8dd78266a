import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import all_dags, bge_of, enumerate_posterior, expectation, is_acyclic
from scipy import stats

import upcause
from upcause.mechanisms.score import Assessment, LocalScore
from upcause.runtime.progress import Deadline
from upcause.samplers.sampling import sample_posterior
from upcause.samplers.target import Target

PRIORS = {
    "uniform": lambda count: 0.0,
    "sparse": lambda count: -math.log(math.comb(4, count) * 2**count),
    0.2: lambda count: count * math.log(0.2) + (4 - count) * math.log(0.8),
}


def gaussian_table(rows, seed=0, variables=5):
    return upcause.simulate("linear-gaussian", variables=variables, rows=rows, seed=seed).data


def test_the_oracle_knows_the_number_of_dags():
    assert [len(all_dags(size)) for size in (2, 3, 4, 5)] == [3, 25, 543, 29_281]


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("rows", [10, 100, 100_000])
def test_exact_equals_enumeration(rows, prior):
    table = gaussian_table(rows)
    graphs, probabilities = enumerate_posterior(5, bge_of(table), PRIORS[prior])
    result = upcause.discover(table, model="gaussian", method="exact", prior=prior)
    # At 100,000 rows the scores themselves carry rounding errors of about 1e-9.
    tolerance = 1e-9 if rows <= 100 else 1e-7
    np.testing.assert_allclose(result.edge_probabilities, expectation(graphs, probabilities), rtol=0, atol=tolerance)
    best = nx.to_numpy_array(result.graph, weight=None) > 0
    assert probabilities[(graphs == best).all(axis=(1, 2))] == pytest.approx(probabilities.max(), rel=1e-6)
    assert result.diagnostics.converged
    assert not result.diagnostics.pruned


@pytest.mark.parametrize("method", ["exact", "mcmc"])
def test_paths_and_blankets_match_enumeration(method):
    table = gaussian_table(20, seed=1, variables=4)
    graphs, probabilities = enumerate_posterior(4, bge_of(table))
    result = upcause.discover(table, model="gaussian", method=method, prior="uniform")
    networks = [nx.DiGraph(graph) for graph in graphs]
    paths = np.array([nx.to_numpy_array(nx.transitive_closure(network), weight=None) for network in networks])
    blankets = np.array([nx.to_numpy_array(nx.moral_graph(network), weight=None) for network in networks])
    np.testing.assert_allclose(result.edge_probabilities, expectation(graphs, probabilities), atol=0.02)
    np.testing.assert_allclose(result.ancestor_probabilities, expectation(paths, probabilities), atol=0.02)
    np.testing.assert_allclose(result.markov_blanket_probabilities, expectation(blankets, probabilities), atol=0.02)


def test_exact_draws_follow_the_posterior_graph_by_graph():
    table = gaussian_table(8, variables=4)
    graphs, probabilities = enumerate_posterior(4, bge_of(table))
    draws = upcause.discover(table, model="gaussian", method="exact", prior="uniform").sample_graphs(100_000)
    codes = 1 << np.arange(16)
    counts = np.bincount(draws.reshape(-1, 16) @ codes, minlength=1 << 16)[graphs.reshape(-1, 16) @ codes]
    assert counts.sum() == len(draws)
    common = probabilities * len(draws) > 10
    expected = probabilities[common] / probabilities[common].sum() * counts[common].sum()
    assert stats.chisquare(counts[common], expected).pvalue > 1e-3


@pytest.mark.parametrize(("method", "tolerance"), [("exact", 1e-9), ("mcmc", 0.025)])
def test_knowledge_conditions_the_posterior(method, tolerance):
    table = gaussian_table(30, seed=2)
    knowledge = upcause.Knowledge(required=[("x0", "x1")], forbidden=[("x2", "x1")], tiers=[["x3"], ["x4", "x0"]])

    def keep(graphs):
        return graphs[:, 0, 1] & ~graphs[:, 2, 1] & ~graphs[:, 4, 3] & ~graphs[:, 0, 3]

    graphs, probabilities = enumerate_posterior(5, bge_of(table), keep=keep)
    result = upcause.discover(table, model="gaussian", method=method, prior="uniform", knowledge=knowledge)
    np.testing.assert_allclose(result.edge_probabilities, expectation(graphs, probabilities), rtol=0, atol=tolerance)
    assert keep(result.sample_graphs(2000)).all()


class ArbitraryScore(LocalScore):
    """Any numbers at all, for samplers that only see the score interface."""

    rows, variables = 100, 4

    def __init__(self, spread, seed):
        self.table = np.random.default_rng(seed).normal(scale=spread, size=(4, 16))

    def __call__(self, child, parents):
        return self.table[child, (1 << parents).sum()]

    def assess(self, child, parents):
        return Assessment(
            self(child, parents), self.table[child, (1 << parents).sum() ^ 1 << np.arange(4)] - self(child, parents)
        )

    def posterior(self, method):
        target = Target(self, np.zeros(4), ~np.eye(4, dtype=bool), np.zeros((4, 4), dtype=bool))
        return sample_posterior(target, method, np.random.default_rng(0), Deadline())


@given(spread=st.sampled_from([0.0, 1.0, 30.0, 1e3, 1e6]), seed=st.integers(0, 10_000))
def test_exact_is_sound_for_scores_of_any_range(spread, seed):
    score = ArbitraryScore(spread, seed)
    posterior = score.posterior(upcause.Exact())
    expected = expectation(*enumerate_posterior(4, score))
    np.testing.assert_allclose(posterior.edge_probabilities, expected, rtol=0, atol=1e-8)
    draws = posterior.draw(4000, np.random.default_rng(seed))
    assert is_acyclic(draws).all()
    np.testing.assert_allclose(draws.mean(axis=0), expected, atol=0.04)


@pytest.mark.parametrize("spread", [0.0, 1.0, 4.0])
def test_chains_over_listed_sets_have_no_bias_towards_graphs_with_many_orders(spread):
    score = ArbitraryScore(spread, 0)
    posterior = score.posterior(upcause.MCMC())
    np.testing.assert_allclose(posterior.edge_probabilities, expectation(*enumerate_posterior(4, score)), atol=0.02)
