"""Link the parts of a graph that it calls independent, where the data plainly are not.

The likelihood misses a dependence that the model cannot express, such as one of spread alone.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from upcause.arrays import Bools
from upcause.demixing.networks.search import Restarts
from upcause.demixing.networks.starts import sketched_start
from upcause.demixing.networks.training import Trained
from upcause.demixing.problem import Problem
from upcause.stats.hsic import hsic

# The chance of joining any parts that are in truth independent.
LEVEL = 0.01
MOST_JOINS, FEWEST_ROWS = 4, 10


def joined(restarts: Restarts, best: Trained) -> Trained:
    design, problem = restarts.design, restarts.design.problem
    if design.settings.start == "random":
        return best
    p_values = {pair: _p_value(problem, *pair) for pair in _separate_pairs(problem, best.graph)}
    level = (LEVEL / max(len(p_values), 1)) ** (problem.copies**2)
    for _ in range(MOST_JOINS):
        pair = min(_separate_pairs(problem, best.graph), key=lambda pair: p_values.get(pair, 1.0), default=None)
        if pair is None or p_values.get(pair, 1.0) > level or restarts.deadline.passed:
            break
        graphs = [_with_edge(best.graph, edge) for edge in (pair, pair[::-1]) if problem.allowed[edge]]
        sketch, count = restarts.sketch_behind(best), design.settings.restarts
        candidates = []
        for first in range(0, len(graphs), count):
            batch = (graphs[first:] * count)[:count]
            starts = [sketched_start(design, sketch, graph, None, restarts.rng) for graph in batch]
            candidates += restarts.train(starts, sketch)
        best = max(candidates, key=restarts.total)
    return best


def _separate_pairs(problem: Problem, graph: Bools) -> list[tuple[int, int]]:
    parts = connected_components(graph, directed=False)[1]
    pairs = np.argwhere(np.triu((parts[:, None] != parts) & (problem.allowed | problem.allowed.T)))
    return [(first, second) for first, second in pairs.tolist()]


def _p_value(problem: Problem, first: int, second: int) -> float:
    rows = problem.observed[:, first] & problem.observed[:, second]
    return hsic(problem.values[rows, first], problem.values[rows, second]).p_value if rows.sum() >= FEWEST_ROWS else 1.0


def _with_edge(graph: Bools, edge: tuple[int, int]) -> Bools:
    larger = graph.copy()
    larger[edge] = True
    return larger
