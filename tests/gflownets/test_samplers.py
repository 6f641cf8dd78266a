"""Most tests use four variables, and so share compiled code."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import bdeu_row_by_row, bge_of, enumerate_posterior, expectation, is_acyclic, known_noise_of
from scipy import stats

import upcause
from upcause import JSPGFN, VBG, DAGGFlowNet, GFlowNet
from upcause.cli import main
from upcause.runtime.progress import listening

NAMES = ["x0", "x1", "x2", "x3"]


def draw_rows(rows, seed):
    weights = np.array([[0, 0.9, 0.3, 0], [0, 0, -0.6, 0], [0, 0, 0, 0.25], [0, 0, 0, 0]])
    return np.random.default_rng(seed).normal(0, np.sqrt(0.1), (rows, 4)) @ np.linalg.inv(np.eye(4) - weights)


@pytest.fixture(scope="module")
def values():
    return draw_rows(60, 0)


def error(result, score, **options):
    graphs, probabilities = enumerate_posterior(4, score, **options)
    return upcause.metrics.edge_rmse(expectation(graphs, probabilities), result.edge_probabilities.to_numpy())


@pytest.mark.parametrize(
    "method",
    [
        GFlowNet(),
        DAGGFlowNet(),
        DAGGFlowNet(loss="trajectory-balance", guided=False),
        DAGGFlowNet(loss="flow-matching", tolerance=0.01),
    ],
)
def test_draws_and_evidence_match_enumeration(method, values):
    result, score = upcause.discover(values, model="gaussian", method=method, prior=0.3), bge_of(values)
    assert result.diagnostics.converged
    assert error(result, score, log_prior=lambda count: count * np.log(3 / 7)) < (0.016 if method.tolerance else 0.01)
    graphs, probabilities = enumerate_posterior(4, score, lambda count: count * np.log(3 / 7))
    best = graphs[probabilities.argmax()]
    log_weight = sum(score(child, np.flatnonzero(best[:, child])) for child in range(4)) + best.sum() * np.log(3 / 7)
    assert result.diagnostics.log_evidence == pytest.approx(log_weight - np.log(probabilities.max()), abs=0.05)
    assert result.diagnostics.elbo < result.diagnostics.log_evidence
    further = result.sample_graphs(5001, seed=7)
    assert further.shape == (5001, 4, 4)
    assert np.abs(further.mean(axis=0) - result.edge_probabilities).max(axis=None) < 0.03


@pytest.mark.parametrize("method", ["gflownet", "dag-gflownet"])
def test_other_scores_work_too(method, values):
    categories = np.digitize(values, [-0.2, 0.2])
    result = upcause.discover(categories, model="discrete", method=method, prior="uniform")
    assert error(result, lambda child, parents: bdeu_row_by_row(categories, child, parents)) < 0.012
    curved = upcause.simulate("pnl", variables=4, rows=300, seed=1).data
    exact, trained = (upcause.discover(curved, method=name).edge_probabilities for name in ("exact", method))
    assert upcause.metrics.edge_rmse(exact, trained) < 0.012


def test_beyond_twenty_variables_the_lost_mass_is_measured():
    table = upcause.simulate("linear-gaussian", variables=34, edges=25, seed=1).data
    result = upcause.discover(table, model="gaussian", method=GFlowNet(max_steps=200, hidden=32))
    assert result.diagnostics.pruned
    chains = upcause.discover(table, model="gaussian", method=upcause.MCMC(max_sweeps=3000))
    assert upcause.metrics.edge_rmse(chains.edge_probabilities, result.edge_probabilities) < 0.02
    assert is_acyclic(result.sample_graphs(200)).all()


@pytest.mark.parametrize("kind", [GFlowNet, DAGGFlowNet, VBG])
@settings(max_examples=4)
@given(order=st.permutations(range(4)), barred=st.permutations(range(4)), seed=st.integers(0, 99))
def test_even_untrained_draws_are_acyclic_and_obey_knowledge(kind, values, order, barred, seed):
    required = [(order[0], order[2])]
    forbidden = [edge for edge in (tuple(barred[:2]), tuple(barred[2:])) if edge not in required]
    named = ([(NAMES[cause], NAMES[effect]) for cause, effect in edges] for edges in (required, forbidden))
    knowledge = upcause.Knowledge(*named, tiers=[[NAMES[order[1]]], [NAMES[order[3]]]])
    graphs = upcause.discover(
        values, model="gaussian", method=kind(max_steps=1), knowledge=knowledge, seed=seed
    ).sample_graphs(2000)
    assert is_acyclic(graphs).all()
    assert graphs[:, *required[0]].all()
    assert not any(graphs[:, *edge].any() for edge in [*forbidden, (order[3], order[1])])


@pytest.mark.parametrize("kind", [GFlowNet, DAGGFlowNet, VBG])
def test_an_undertrained_sampler_is_not_converged(kind, values):
    diagnostics = upcause.discover(values, model="gaussian", method=kind(max_steps=3), prior="uniform").diagnostics
    assert not diagnostics.converged
    assert "before the check passed. Raise max_steps" in str(diagnostics)


@pytest.mark.parametrize(
    "method", [VBG(noise_variance=0.1, weight_variance=1.0), JSPGFN(noise_variance=0.1, minibatch=40)]
)
def test_known_noise_gives_the_closed_form(method, values):
    result = upcause.discover(values, method=method, prior="uniform")
    assert error(result, known_noise_of(values, 0.1)) < 0.02
    drawn, centred = result.sample_parameters(8000), values - values.mean(axis=0)
    assert not drawn["weights"][~drawn["graphs"]].any()
    weights = drawn["weights"][(drawn["graphs"][:, :, 2] == [True, True, False, False]).all(axis=1), :2, 2]
    covariance = np.linalg.inv(np.eye(2) + centred[:, :2].T @ centred[:, :2] / 0.1)
    np.testing.assert_allclose(weights.mean(axis=0), covariance @ centred[:, :2].T @ centred[:, 2] / 0.1, atol=0.03)
    np.testing.assert_allclose(np.cov(weights.T), covariance, rtol=0.25)


def test_vbg_estimates_each_noise_level_in_the_tables_units():
    scales, rng = np.array([1, 100, 0.01, 5]), np.random.default_rng(0)
    result = upcause.discover(
        draw_rows(2000, 1) * scales + 7, method="vbg", knowledge=upcause.Knowledge(tiers=[[name] for name in NAMES])
    )
    drawn = result.sample_parameters(500)
    np.testing.assert_allclose(drawn["noise_deviations"].mean(axis=0), np.sqrt(0.1) * scales, rtol=0.05)
    assert drawn["weights"][:, 0, 1].mean() == pytest.approx(90, rel=0.05)
    best_possible = (
        4 * stats.norm(scale=np.sqrt(0.1)).logpdf(rng.normal(0, np.sqrt(0.1), 10**5)).mean() - np.log(scales).sum()
    )
    assert result.held_out_log_likelihood(draw_rows(5000, 2) * scales + 7) == pytest.approx(best_possible, abs=0.06)
    with pytest.raises(upcause.InputError, match="'x3'"):
        result.held_out_log_likelihood(draw_rows(50, 2)[:, :3])


def test_vbg_leaves_a_gaussian_chain_undecided():
    chain = np.cumsum(np.random.default_rng(0).normal(size=(1000, 4)) * [1, 0.03, 0.03, 0.03], axis=1)
    result = upcause.discover(chain, method=VBG(tolerance=0.02))
    assert result.diagnostics.converged
    assert result.edges().query("adjacency > 0.5")["status"].tolist() == ["undecided"] * 3


def test_a_shift_by_intervention_is_no_link():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), columns=NAMES).assign(
        set=["", "x1", "x2"] * 200
    )
    table[["x1", "x2"]] += 4 * (table[["set"]].to_numpy() == ["x1", "x2"])
    result = upcause.discover(table, method=VBG(tolerance=0.02), interventions="set")
    assert not result.graph.edges
    drawn = result.sample_parameters(300)
    np.testing.assert_allclose(
        [drawn["noise_deviations"].mean(axis=0) - 1, drawn["intercepts"].mean(axis=0)], 0, atol=0.15
    )
    assert np.isfinite(result.held_out_log_likelihood(table[:1]))


def test_jsp_gfn_orients_a_post_nonlinear_pair():
    cause, noise = np.random.default_rng(0).normal(size=(2, 800))
    table = pd.DataFrame({"effect": np.sinh(np.abs(cause) + 0.3 * noise), "cause": cause})
    result = upcause.discover(table[:400], model="pnl", method=JSPGFN(max_steps=800, minibatch=64))
    assert result.edge_probabilities.loc["cause", "effect"] > 0.95
    truth = stats.norm.logpdf(cause) + stats.norm.logpdf(noise) - np.log(0.3 * np.hypot(1, table["effect"]))
    assert truth[400:].mean() - 0.2 < result.held_out_log_likelihood(table[400:]) < truth[400:].mean() + 0.03
    assert [result.sample_parameters(count)["first"].shape for count in (0, 3)] == [(0, 2, 2, 5), (3, 2, 2, 5)]


def test_an_interrupted_run_resumes_from_its_checkpoint(values, tmp_path):
    def run(table=values, **options):
        return upcause.discover(table, model="gaussian", method=DAGGFlowNet(max_steps=390, tolerance=1e-9, **options))

    def interrupt(stage, detail):
        if stage.startswith("Checking"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), listening(interrupt):
        run(checkpoint=(path := tmp_path / "training.npz"))
    resumed = run(checkpoint=path)
    assert "200 of them from the checkpoint" in str(resumed.diagnostics)
    assert resumed.edge_probabilities.equals(run().edge_probabilities)

    saved = path.read_bytes()
    with pytest.raises(upcause.InputError, match="for another table"):
        run(draw_rows(60, 5), checkpoint=path)
    assert path.read_bytes() == saved
    path.write_text("notes")
    with pytest.raises(upcause.InputError, match="not a checkpoint"):
        run(checkpoint=path)
    assert path.read_text() == "notes"


def test_the_command_trains_and_shows_progress(values, tmp_path, capsys):
    pd.DataFrame(values, columns=NAMES).to_csv(path := tmp_path / "data.csv", index=False)
    flags = ["discover", str(path), "--model", "gaussian", "--checkpoint", str(tmp_path / "training.npz")]
    assert main([*flags, "--method", "gflownet"]) == 0
    printed = capsys.readouterr()
    assert "Training: step" in printed.err
    assert "when the check passed" in printed.out
    assert (tmp_path / "training.npz").exists()
    assert main(flags) == 2


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({"method": "vbg", "model": "pnl"}, 3, "cannot fit"),
        ({"method": "dag-gflownet"}, 21, "up to 20 variables"),
        ({"method": "gflownet", "bootstrap": 5}, 3, "without resampling"),
    ],
)
def test_requests_that_cannot_be_met_are_refused(options, columns, message):
    with pytest.raises(upcause.InputError, match=message):
        upcause.discover(np.random.default_rng(0).normal(size=(50, columns)), **options)


def test_vbg_directs_no_link_where_lines_do_not_fit():
    curved = upcause.simulate("pnl", variables=4, seed=1).data
    statuses = set(upcause.discover(curved, method=VBG(tolerance=0.02)).edges()["status"])
    assert "doubtful" in statuses
    assert "directed" not in statuses
