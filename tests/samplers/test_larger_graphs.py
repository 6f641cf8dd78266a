import numpy as np
import pytest
from oracles import is_acyclic

import upcause
from upcause import metrics
from upcause.mechanisms.score import LocalScore
from upcause.samplers import widening


@pytest.mark.parametrize(("rows", "prior"), [(100, "uniform"), (5000, "sparse"), (100_000, "sparse")])
def test_exact_sums_their_draws_and_the_chains_agree_at_14_variables(rows, prior):
    table = upcause.simulate("linear-gaussian", variables=14, edges=26, rows=rows, seed=3).data
    exact, mcmc = (upcause.discover(table, model="gaussian", prior=prior, method=name) for name in ("exact", "mcmc"))
    assert metrics.edge_rmse(exact.edge_probabilities, mcmc.edge_probabilities) < 0.01
    assert metrics.edge_rmse(exact.edge_probabilities, exact.sample_graphs(5000).mean(axis=0)) < 0.01
    assert mcmc.diagnostics.converged
    assert mcmc.diagnostics.r_hat < 1.02
    assert mcmc.diagnostics.effective_sample_size > 100


def test_chains_that_are_stopped_early_say_so():
    table = upcause.simulate("linear-gaussian", variables=16, rows=100).data
    result = upcause.discover(table, model="gaussian", prior="uniform", method=upcause.MCMC(max_sweeps=100))
    assert not result.diagnostics.converged
    assert "did NOT converge" in str(result.diagnostics)


@pytest.mark.parametrize("model", ["auto", "gaussian"])
def test_a_run_out_of_time_gives_valid_graphs_and_says_so(model):
    knowledge = upcause.Knowledge(required=[("x3", "x1"), ("x1", "x0")])
    result = upcause.discover(upcause.simulate().data, model=model, knowledge=knowledge, max_seconds=1e-6)
    assert not result.diagnostics.converged
    assert "max_seconds" in str(result.diagnostics)
    graphs = result.sample_graphs(50)
    assert is_acyclic(graphs).all()
    assert graphs[:, [3, 1], [1, 0]].all()


@pytest.mark.parametrize("model", ["lingam", "gaussian"])
def test_parent_sets_reach_beyond_one_machine_word(model):
    simulation = upcause.simulate("linear", variables=70, edges=50, rows=400, seed=4)
    result = upcause.discover(simulation.data, model=model, method=upcause.MCMC(chains=2, max_sweeps=500))
    assert metrics.skeleton_shd(simulation.graph, result.graph) <= 5
    assert is_acyclic(result.sample_graphs(20)).all()


@pytest.mark.parametrize(("kind", "rows"), [("pnl", 80), ("pnl", 500), ("distorted-gaussian", 300)])
def test_pruning_is_reported_and_barely_moves_the_posterior(kind, rows, monkeypatch):
    table = upcause.simulate(kind, variables=7, rows=rows, seed=5).data
    pruned = upcause.discover(table)
    monkeypatch.setattr(LocalScore, "cheap_sets", 10_000)
    complete = upcause.discover(table)
    assert pruned.diagnostics.pruned
    assert "pruned" in str(pruned.diagnostics)
    assert not complete.diagnostics.pruned
    np.testing.assert_allclose(pruned.edge_probabilities, complete.edge_probabilities, atol=0.03)


def test_pruning_that_loses_too_much_does_not_count_as_converged(monkeypatch):
    monkeypatch.setattr(widening, "WORK_PER_VARIABLE", 0)
    result = upcause.discover(upcause.simulate("linear", variables=14, rows=20).data, model="lingam", prior="uniform")
    assert not result.diagnostics.converged
    assert "too much" in str(result.diagnostics)


def test_both_samplers_agree_on_the_default_model():
    table = upcause.simulate("distorted-gaussian", variables=9, rows=200, seed=6).data
    exact, mcmc = (upcause.discover(table, method=name) for name in ("exact", "mcmc"))
    assert (exact.run.method, mcmc.run.method) == ("exact", "mcmc")
    assert metrics.edge_rmse(exact.edge_probabilities, mcmc.edge_probabilities) < 0.01


def test_a_child_may_have_eleven_parents():
    rng = np.random.default_rng(0)
    causes = rng.uniform(-1, 1, size=(600, 11))
    result = upcause.discover(np.column_stack([causes, causes.sum(axis=1) + 0.3 * rng.laplace(size=600)]))
    assert result.graph.in_degree["x11"] == 11
