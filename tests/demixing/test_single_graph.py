"""What all four methods promise."""

import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import upcause
from upcause.cli import main

METHODS = ["deep-pnl", "linpnl", "ica-lingam", "direct-lingam"]
NAMES = [f"x{column}" for column in range(6)]


@pytest.fixture(scope="module")
def table():
    return upcause.simulate("linear", variables=6, seed=2).data


@pytest.mark.parametrize("method", METHODS)
def test_one_graph_is_marked_and_ignores_units_and_orders(method, table):
    result = upcause.discover(table, method=method)
    graph = result.edge_probabilities
    assert result.diagnostics.single_graph
    assert "single graph" in str(result)
    assert (graph == nx.to_pandas_adjacency(result.graph, weight=None)).all(axis=None)
    assert (result.sample_graphs(3) == graph.to_numpy()).all()
    closure = nx.to_pandas_adjacency(nx.transitive_closure_dag(result.graph), weight=None)
    assert (result.ancestor_probabilities == closure).all(axis=None)

    changed = (table * [1e-9, -1, 5, -1e12, 1, 3] + [0, 7, 1000, 0, -2, 0]).sample(frac=1, random_state=0).iloc[:, ::-1]
    again = upcause.discover(changed, method=method)
    assert again.edge_probabilities.loc[NAMES, NAMES].equals(graph)
    assert np.abs(again.mechanisms.noises.corrwith(result.mechanisms.noises)).min() > 0.999


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=3)
@given(order=st.permutations(NAMES), forbidden=st.lists(st.permutations(NAMES), min_size=3, max_size=6))
def test_knowledge_holds(method, table, order, forbidden):
    required = [(order[0], order[3]), (order[4], order[5])]
    forbidden = [edge for names in forbidden if (edge := tuple(names[:2])) not in required]
    knowledge = upcause.Knowledge(required, forbidden, [order[:2], order[2:4]])
    graph = upcause.discover(table, method=method, knowledge=knowledge).graph
    assert nx.is_directed_acyclic_graph(graph)
    assert set(required) <= set(graph.edges)
    assert not set(graph.edges) & {*forbidden, *((late, early) for late in order[2:4] for early in order[:2])}


@pytest.mark.parametrize(
    ("method", "draws"), [("deep-pnl", 8), ("linpnl", 8), ("ica-lingam", 40), ("direct-lingam", 40)]
)
def test_the_bootstrap_is_sure_only_where_the_data_are(method, draws):
    clear = upcause.simulate("linear", variables=2, seed=2)
    result = upcause.discover(clear.data, method=method, bootstrap=draws)
    assert result.edge_probabilities.to_numpy()[clear.adjacency.to_numpy()] >= 0.85
    assert not result.diagnostics.single_graph

    unclear = upcause.simulate("linear-gaussian", variables=2, seed=2).data
    result = upcause.discover(unclear, method=method, bootstrap=draws)
    assert result.edges()[["adjacency", "status"]].to_numpy().tolist() == [[1.0, "undecided"]]
    np.testing.assert_allclose(result.sample_graphs(5 * draws).mean(axis=0), result.edge_probabilities)


def test_the_bootstrap_varies_and_repeats_with_the_seed():
    table = upcause.simulate("linear", variables=5, rows=60).data
    first, same, other = (
        upcause.discover(table, method="direct-lingam", bootstrap=50, seed=seed).edge_probabilities
        for seed in (1, 1, 2)
    )
    assert first.equals(same)
    assert not first.equals(other)
    assert ((first > 0.1) & (first < 0.9)).any(axis=None)


@pytest.mark.parametrize("method", METHODS)
def test_max_seconds_gives_a_dag_marked_as_unfinished(method, table):
    result = upcause.discover(table, method=method, bootstrap=1000, max_seconds=1e-6)
    assert nx.is_directed_acyclic_graph(result.graph)
    assert not result.diagnostics.converged
    assert "only 0 of the 1,000 resamples" in str(result.diagnostics)


@pytest.mark.parametrize(
    ("options", "rows", "columns", "message"),
    [
        ({"method": "direct-lingam", "model": "pnl"}, 50, 3, 'cannot fit the model "pnl"'),
        ({"method": "deep-pnl", "model": "gaussian"}, 50, 3, "brings its own mechanisms"),
        ({"method": "linpnl", "bootstrap": -1}, 50, 3, "`bootstrap` must be a whole number"),
        ({"method": "deep-pnl"}, 100, 51, "up to 50 variables"),
        ({"method": "linpnl"}, 10, 3, "needs 20 rows"),
        ({"method": "ica-lingam"}, 20, 30, "needs 40 rows"),
    ],
)
def test_requests_that_cannot_be_met_are_refused(options, rows, columns, message):
    with pytest.raises(upcause.InputError, match=message):
        upcause.discover(np.random.default_rng(0).normal(size=(rows, columns)), **options)


def test_lingam_refuses_interventions(table):
    with pytest.raises(upcause.InputError, match="cannot use `interventions`"):
        upcause.discover(table.assign(set=["x0", ""] * 500), method="direct-lingam", interventions="set")


@pytest.mark.parametrize(
    "options", [{"hidden": 0}, {"noise": "normal"}, {"acyclic": "yes"}, {"learning_rate": -1}, {"networks": "paper"}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(upcause.InputError):
        upcause.DeepPNL(**options)


def test_the_command_gives_equations(table, tmp_path, capsys):
    table.rename(columns={"x0": "<b>$x$"}).to_csv(path := tmp_path / "data.csv", index=False)
    assert main(["discover", str(path), "--method", "direct-lingam", "--bootstrap", "20", "--json"]) == 0
    printed, expected = (
        json.loads(capsys.readouterr().out),
        upcause.discover(path, method="direct-lingam", bootstrap=20),
    )
    assert printed["edge_probabilities"] == expected.edge_probabilities.to_numpy().tolist()
    assert printed["coefficients"] == expected.mechanisms.coefficients.to_numpy().tolist()
    assert printed["causal_order"] == expected.mechanisms.causal_order

    assert main(["discover", str(path), "--method", "linpnl", "--out", str(tmp_path)]) == 0
    assert "single graph" in capsys.readouterr().out
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "data:image/png" in report
    assert "g⁻¹(&lt;b&gt;$x$) =" in report


@pytest.mark.parametrize("method", METHODS)
def test_coarse_and_heteroscedastic_effects_get_no_backwards_arrow(method):
    cause, noise = np.random.default_rng(0).normal(size=(2, 1000))
    for effect in (cause + noise > 0, np.round((cause + noise) / 2), np.exp(0.6 * cause) * noise):
        links = upcause.discover(np.c_[cause, effect], method=method).edges()
        assert links.query("cause == 'x1' and status == 'directed'").empty
