from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pydot
import pytest

import upcause

NOISE = np.random.default_rng(0).uniform(-1, 1, (3, 1000))
TABLE = pd.DataFrame({"z": NOISE[0], "x": NOISE[0] + NOISE[1], "y": 2 * NOISE[1] - NOISE[0] + NOISE[2]})
PAIR = pd.DataFrame(np.random.default_rng(2).normal(size=(1000, 2)).cumsum(axis=1), columns=["x", "y"])
NAMES = ["<script>", 'a"b', "=1+1", "back\\", "x &lt; y"]


@pytest.fixture(scope="module")
def result():
    return upcause.discover(TABLE)


@pytest.fixture(scope="module")
def awkward():
    noise = np.random.default_rng(1).normal(size=(500, 5))
    noise[:, 2] += noise[:, 0] + noise[:, 1]
    noise[:, 4] += noise[:, 3]
    return upcause.discover(pd.DataFrame(noise, columns=NAMES), model="gaussian")


@pytest.mark.filterwarnings("ignore")
def test_dowhy_finds_the_same_adjustment_and_effect(result):
    from dowhy import CausalModel

    model, effect = CausalModel(TABLE, "x", "y", graph=result.graph), result.effect("x", "y", 0, 1)
    estimand = model.identify_effect()
    assert tuple(estimand.get_backdoor_variables()) == effect.adjustment_set == ("z",)
    assert model.estimate_effect(estimand, "backdoor.linear_regression").value == pytest.approx(effect.mean, rel=0.05)


@pytest.mark.filterwarnings("ignore")
def test_pgmpy_reads_the_graph_and_finds_the_same_class(result):
    from pgmpy.base import DAG
    from pgmpy.models import LinearGaussianBayesianNetwork

    assert set(DAG.from_dagitty(result.to_dagitty()).edges) == set(result.graph.edges)
    assert set(DAG(result.graph.edges).to_pdag().edges) == set(result.equivalence_class().edges)
    fitted = LinearGaussianBayesianNetwork(result.graph.edges).fit(TABLE).get_cpds("y")
    assert fitted.beta[1 + fitted.evidence.index("x")] == pytest.approx(2, abs=0.1)


def test_names_stay_text_and_open_links_get_no_arrow(awkward):
    (dot,) = pydot.graph_from_dot_data(awkward.to_dot())
    assert [node.get_name()[1:-1].replace('\\"', '"').replace("\\\\", "\\") for node in dot.get_nodes()] == NAMES
    assert sorted(str(edge.get("dir")) for edge in dot.get_edges()) == ["None", "None", "none", "none"]
    graph = nx.parse_graphml(awkward.to_graphml())
    assert list(graph) == NAMES
    assert graph.edges["<script>", "=1+1"]["status"] == "directed"
    assert awkward.to_dagitty().startswith("pdag")
    assert '"a\\"b" -> "=1+1"' in awkward.to_dagitty()
    assert "<script" not in awkward._repr_html_()
    assert awkward.equivalence_class().number_of_edges() == 4


@pytest.fixture(scope="module")
def undecided():
    """The true x -> y has an effect of 1. With a prior that leans the other way, y comes first."""
    result = upcause.discover(PAIR, model="gaussian", knowledge=upcause.Knowledge(probabilities={("y", "x"): 0.6}))
    assert result.edges()[["cause", "status"]].to_numpy().tolist() == [["y", "undecided"]]
    return result


def by_dowhy(graph, table=PAIR, cause="x", outcome="y"):
    from dowhy import CausalModel

    model = CausalModel(table, cause, outcome, graph=graph)
    return model.estimate_effect(model.identify_effect(), "backdoor.linear_regression").value


@pytest.mark.filterwarnings("ignore")
def test_dowhy_takes_no_open_link_for_an_arrow(undecided, tmp_path):
    for text in (undecided.to_dot(), undecided.to_dagitty()):
        with pytest.raises(ValueError, match="Incorrect format"):
            by_dowhy(text)
    (tmp_path / "links.dot").write_text(undecided.to_dot())
    for graph in (str(tmp_path / "links.dot"), nx.parse_graphml(undecided.to_graphml()), undecided.equivalence_class()):
        assert by_dowhy(graph) is None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cause", ["x", "x.1", "edge"])
def test_dowhy_reads_every_export_once_knowledge_directs_the_link(cause):
    table = PAIR.rename(columns={"x": cause})
    result = upcause.discover(table, model="gaussian", knowledge=upcause.Knowledge(tiers=[[cause], ["y"]]))
    for graph in (result.graph, result.to_dot(), result.to_dagitty(), nx.parse_graphml(result.to_graphml())):
        assert by_dowhy(graph, table, cause) == pytest.approx(1, abs=0.1)


def test_an_open_link_goes_both_ways_where_there_are_only_arrows(undecided):
    (dot,) = pydot.graph_from_dot_data(undecided.to_dot())
    assert set(nx.nx_pydot.from_pydot(dot).edges()) == {("x", "y"), ("y", "x")}
    assert [edge.get("style") for edge in dot.get_edges()] == ["dashed", "invis"]
    probabilities = nx.to_pandas_adjacency(nx.parse_graphml(undecided.to_graphml()), weight="probability")
    pd.testing.assert_frame_equal(probabilities, undecided.edge_probabilities)


def test_an_arrow_of_the_best_graph_is_directed_only_if_the_links_say_so(undecided, result):
    assert list(undecided.graph.edges(data="status")) == [("y", "x", "undecided")]
    posterior = replace(result._contents.posterior, best_graph=result._contents.posterior.best_graph.T)
    turned = upcause.Result(replace(result._contents, posterior=posterior)).graph
    assert set(nx.get_edge_attributes(turned, "status").values()) == {"doubtful"}


def test_names_that_a_format_refuses_stay_apart():
    names = ["node", "node_", "graph", "constructor", "a\nb", "a b"]
    result = upcause.discover(
        pd.DataFrame(np.random.default_rng(0).normal(size=(99, 6)), columns=names), model="gaussian"
    )
    assert result.to_dagitty().splitlines()[1:7] == [
        'node__ [label="node"]',
        "node_",
        'graph_ [label="graph"]',
        'constructor_ [label="constructor"]',
        '"a b_"',
        '"a b"',
    ]
    assert list(nx.parse_graphml(result.to_graphml())) == [*names[:4], "a b_", "a b"]


def test_the_estimator_clones_and_fits_in_a_pipeline(result):
    from sklearn.base import clone
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from upcause.estimator import CausalDiscovery

    pipeline = clone(make_pipeline(StandardScaler().set_output(transform="pandas"), CausalDiscovery(seed=3))).fit(TABLE)
    assert set(pipeline[-1].graph_.edges) == set(result.graph.edges)
    assert list(pipeline[-1].feature_names_in_) == ["z", "x", "y"]
