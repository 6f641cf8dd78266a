import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upcause import InputError, simulate
from upcause.data.simulation import GRAPHS, RECIPES


@given(
    st.sampled_from(list(RECIPES)), st.sampled_from(GRAPHS), st.integers(2, 12), st.floats(0, 1), st.integers(0, 999)
)
def test_the_graph_is_a_dag_of_the_size_asked_for_and_columns_are_standardised(kind, graph, variables, density, seed):
    edges = int(density * variables * (variables - 1) / 2)
    simulation = simulate(kind, variables=variables, rows=50, edges=edges, graph=graph, seed=seed)
    assert nx.is_directed_acyclic_graph(simulation.graph)
    assert simulation.graph.number_of_edges() == edges
    np.testing.assert_allclose(simulation.data.std(ddof=0), 1.0)


def test_column_order_does_not_give_the_causal_order_away():
    edges = np.vstack([np.argwhere(simulate(rows=5, seed=seed).adjacency) for seed in range(100)])
    assert np.mean(edges[:, 0] < edges[:, 1]) == pytest.approx(0.5, abs=0.06)


def test_scale_free_graphs_have_hubs():
    hubs = {graph: max(dict(simulate(variables=200, rows=5, graph=graph).graph.degree).values()) for graph in GRAPHS}
    assert hubs["scale-free"] > 1.5 * hubs["erdos-renyi"]


def test_linear_data_depend_on_the_true_parents_alone():
    simulation = simulate("linear-gaussian", variables=6, rows=20_000)
    order = list(nx.topological_sort(simulation.graph))
    for place, child in enumerate(order[1:], 1):
        weights = np.linalg.lstsq(simulation.data[order[:place]], simulation.data[child])[0]
        assert list(np.abs(weights) > 0.06) == list(simulation.adjacency.loc[order[:place], child])


@pytest.mark.parametrize("options", [{"kind": "cubic"}, {"graph": "ring"}, {"edges": 46}, {"variables": 1}])
def test_bad_requests_are_refused(options):
    with pytest.raises(InputError):
        simulate(**options)
