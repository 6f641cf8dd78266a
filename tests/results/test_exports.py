import networkx as nx
import numpy as np
import pandas as pd
import pydot
import pytest

import upcause

NOISE = np.random.default_rng(0).uniform(-1, 1, (3, 1000))
TABLE = pd.DataFrame({"z": NOISE[0], "x": NOISE[0] + NOISE[1], "y": 2 * NOISE[1] - NOISE[0] + NOISE[2]})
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
    assert sorted(str(edge.get("dir")) for edge in dot.get_edges()) == ["None", "None", "none"]
    graph = nx.parse_graphml(awkward.to_graphml())
    assert list(graph) == NAMES
    assert graph.edges["<script>", "=1+1"]["status"] == "directed"
    assert awkward.to_dagitty().startswith("pdag")
    assert '"a\\"b" -> "=1+1"' in awkward.to_dagitty()
    assert "<script" not in awkward._repr_html_()
    assert awkward.equivalence_class().number_of_edges() == 4


def test_the_estimator_clones_and_fits_in_a_pipeline(result):
    from sklearn.base import clone
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from upcause.estimator import CausalDiscovery

    pipeline = clone(make_pipeline(StandardScaler().set_output(transform="pandas"), CausalDiscovery(seed=3))).fit(TABLE)
    assert set(pipeline[-1].graph_.edges) == set(result.graph.edges)
    assert list(pipeline[-1].feature_names_in_) == ["z", "x", "y"]
