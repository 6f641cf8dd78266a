"""Features of a stack of DAGs, given as boolean matrices with `[..., cause, effect]`."""

import numpy as np

from upcause.arrays import Bools, Ints


def ancestors(graphs: Bools) -> Bools:
    """Whether a directed path leads from the row to the column."""
    reach = np.array(graphs, dtype=bool)
    while True:
        longer = reach | chained(reach, reach)
        if np.array_equal(longer, reach):
            return reach
        reach = longer


def markov_blankets(graphs: Bools) -> Bools:
    """Whether the row is a parent, a child or a co-parent of the column."""
    reverse = np.swapaxes(graphs, -1, -2)
    return (graphs | reverse | chained(graphs, reverse)) & ~np.eye(graphs.shape[-1], dtype=bool)


def chained(first: Bools, second: Bools) -> Bools:
    """Whether a step in `first` and then one in `second` lead from the row to the column."""
    # Floats, because NumPy's boolean product does not use BLAS.
    return (first.astype(np.float32) @ second.astype(np.float32)) > 0


def causal_order(graph: Bools) -> Ints:
    """The variables of one DAG, with every cause before its effects."""
    return np.argsort(ancestors(graph).sum(axis=0), kind="stable")


def downstream(graphs: Bools, starts: Bools) -> Bools:
    """In each graph of a stack, the variables marked in `starts` and all that they lead to."""
    reached = np.array(np.broadcast_to(starts, graphs.shape[:2]))
    newest = reached
    while newest.any():
        graph, variable = np.nonzero(newest)
        newest = np.zeros_like(reached)
        np.logical_or.at(newest, graph, graphs[graph, variable])
        newest &= ~reached
        reached |= newest
    return reached
