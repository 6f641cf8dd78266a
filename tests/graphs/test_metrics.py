import gadjid
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import all_dags
from scipy import stats

from upcause import InputError, metrics

DAGS = st.integers(0, 29_280).map(lambda index: all_dags(5)[index])


@given(DAGS, DAGS)
def test_shd_matches_gadjid(first, second):
    expected = gadjid.shd(first.astype(np.int8), second.astype(np.int8))[1]
    assert metrics.shd(first, second) == expected
    assert metrics.skeleton_shd(first, second) == expected - (first & second.T).sum()


@given(DAGS, st.lists(DAGS, min_size=1, max_size=5))
def test_expected_shd_is_the_mean_over_graphs(truth, graphs):
    expected = np.mean([metrics.shd(truth, graph) for graph in graphs])
    assert metrics.expected_shd(truth, np.mean(graphs, axis=0)) == pytest.approx(expected)


@given(DAGS)
def test_the_equivalence_class_is_the_union_of_dags_with_the_same_links_and_colliders(dag):
    links = dag | dag.T
    rivals = all_dags(5)[((all_dags(5) | all_dags(5).swapaxes(1, 2)) == links).all(axis=(1, 2))]

    def colliders(graph):
        return graph[:, None, :] & graph[None, :, :] & ~(links | np.eye(5, dtype=bool))[:, :, None]

    equivalent = [rival for rival in rivals if np.array_equal(colliders(rival), colliders(dag))]
    assert np.array_equal(metrics.equivalence_class(dag), np.any(equivalent, axis=0))


def test_auroc_is_the_mann_whitney_statistic():
    truth, scores = all_dags(5)[12_345], np.random.default_rng(0).random((5, 5)).round(1)
    present, absent = scores[truth], scores[~truth & ~np.eye(5, dtype=bool)]
    expected = stats.mannwhitneyu(present, absent).statistic / (len(present) * len(absent))
    assert metrics.auroc(truth, scores) == pytest.approx(expected)


def test_labelled_graphs_are_matched_by_name():
    table = pd.DataFrame([[0, 0], [1, 0]], index=["b", "a"], columns=["b", "a"])
    assert metrics.shd(nx.DiGraph([("a", "b")]), table) == 0
    assert metrics.edge_rmse(nx.DiGraph([("b", "a")]), table) == 1
    with pytest.raises(InputError, match="'b', 'c'"):
        metrics.shd(nx.DiGraph([("a", "c")]), table)
