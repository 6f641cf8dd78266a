"""Distances between graphs.

A graph is a `networkx.DiGraph`, a labelled square DataFrame or a square array, whose row is the cause
and whose column is the effect. Labelled graphs are matched by name. An edge given both ways is undirected.
"""

from typing import Any

import numpy as np
import pandas as pd

from upcause.arrays import Bools, Floats
from upcause.errors import InputError
from upcause.graphs.features import causal_order


def shd(truth: Any, estimate: Any) -> int:
    """The structural Hamming distance: pairs whose link is missing, extra or pointed differently."""
    first, second = _aligned(truth, estimate)
    differs = (first != 0) != (second != 0)
    return int(np.triu(differs | differs.T, 1).sum())


def skeleton_shd(truth: Any, estimate: Any) -> int:
    """The number of links that are missing or extra, whatever their direction."""
    first, second = (graph != 0 for graph in _aligned(truth, estimate))
    return shd(first | first.T, second | second.T)


def expected_shd(truth: Any, edge_probabilities: Any) -> float:
    """The mean structural Hamming distance of a posterior's DAGs from the true DAG."""
    true, probabilities = _aligned(truth, edge_probabilities)
    edge = true != 0
    return float((1.0 - probabilities[edge]).sum() + probabilities[~edge & ~edge.T].sum())


def auroc(truth: Any, edge_probabilities: Any) -> float:
    """The chance that a true edge outranks another ordered pair; NaN if either kind is absent."""
    true, probabilities = _aligned(truth, edge_probabilities)
    pairs = ~np.eye(len(true), dtype=bool)
    present, absent = probabilities[pairs & (true != 0)], np.sort(probabilities[pairs & (true == 0)])
    if not len(present) or not len(absent):
        return float("nan")
    below = np.searchsorted(absent, present, "left") + np.searchsorted(absent, present, "right")
    return float(below.mean() / (2 * len(absent)))


def edge_rmse(first: Any, second: Any) -> float:
    """The root mean square difference of two probability tables, off the diagonal."""
    difference = np.subtract(*_aligned(first, second))
    return float(np.sqrt(np.mean(difference[~np.eye(len(difference), dtype=bool)] ** 2)))


def equivalence_class(dag: Any) -> Bools:
    """The CPDAG of a DAG, in the DAG's own order: an edge that some equivalent DAG reverses goes both ways."""
    graph = _aligned(dag, dag)[0] != 0
    order = causal_order(graph)
    position = np.argsort(order)
    compelled = np.zeros_like(graph)
    # Chickering's labelling: the latest parent settles all the edges into a variable.
    for child in order[graph[:, order].any(axis=0)]:
        parents = graph[:, child]
        latest = np.where(parents, position, -1).argmax()
        unrelated = parents & ~graph[:, latest]
        forced = unrelated.sum() > 1 or (compelled[:, latest] & ~parents).any()
        compelled[:, child] = parents if forced else compelled[:, latest]
    return np.asarray(graph | (graph & ~compelled).T)


def _aligned(first: Any, second: Any) -> tuple[Floats, Floats]:
    first, second = _as_matrix(first), _as_matrix(second)
    if isinstance(first, pd.DataFrame) and isinstance(second, pd.DataFrame):
        if strangers := set(first.columns) ^ set(second.columns):
            raise InputError(f"Only one of the two graphs has {', '.join(sorted(map(repr, strangers)))}.")
        second = second.loc[first.columns, first.columns]
    first, second = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    if first.shape != second.shape or first.shape != (len(first), len(first)):
        raise InputError(f"Graphs must be square and of one size, not {first.shape} and {second.shape}.")
    return first, second


def _as_matrix(graph: Any) -> Any:
    if hasattr(graph, "adj"):
        import networkx as nx

        return nx.to_pandas_adjacency(graph, weight=None)
    if isinstance(graph, pd.DataFrame) and set(graph.index) == set(graph.columns):
        return graph.loc[graph.columns]
    return graph
