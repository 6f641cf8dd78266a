"""Arrange a connected DAG in layers, with few crossings.

fast-sugiyama, the one small library for this, aborts the process on some valid graphs.
"""

from itertools import pairwise

import numpy as np

from upcause.arrays import Floats

SWEEPS = 24


def arrange_layers(edges: list[tuple[int, int]], widths: list[float], gap: float) -> tuple[Floats, list[list[int]]]:
    """Place nodes that are numbered in causal order. An edge gets a bend in each layer that it passes.

    Returns the (x, layer) of each node and then of each bend, and the points that each edge runs through.
    """
    depths = [0] * len(widths)
    for upper, lower in sorted(edges):
        depths[lower] = max(depths[lower], depths[upper] + 1)
    for source in {upper for upper, _ in edges} - {lower for _, lower in edges}:
        depths[source] = min(depths[lower] for upper, lower in edges if upper == source) - 1
    routes = []
    for upper, lower in edges:
        passed = range(depths[upper] + 1, depths[lower])
        routes.append([upper, *range(len(depths), len(depths) + len(passed)), lower])
        depths += passed
    depth, room = np.array(depths), np.append(widths, np.zeros(len(depths) - len(widths))) + gap
    layers = [np.flatnonzero(depth == level) for level in range(depth.max() + 1)]
    steps = np.array([step for route in routes for step in pairwise(route)], dtype=np.int64).reshape(-1, 2)

    x = np.zeros(len(depth))
    for sweep in range(SWEEPS):
        # Each point moves to the mean of its neighbours: those above, those below, and at last all of them.
        pulls = np.vstack([steps, steps[:, ::-1]]) if sweep >= SWEEPS - 6 else steps[:, :: 1 if sweep % 2 else -1]
        counts = np.bincount(pulls[:, 1], minlength=len(x))
        for layer in layers[:: 1 if sweep % 2 else -1]:
            totals = np.bincount(pulls[:, 1], x[pulls[:, 0]], len(x))[layer]
            wanted = np.where(counts[layer], totals / np.maximum(counts[layer], 1), x[layer])
            order = np.lexsort((x[layer], wanted))
            x[layer[order]] = _push_apart(wanted[order], room[layer[order]])
    return np.column_stack([x - (x - room / 2).min(), depth]), routes


def _push_apart(wanted: Floats, room: Floats) -> Floats:
    """Positions near the sorted `wanted` ones that give each point its room."""
    packed = np.cumsum(room) - room / 2
    slack = wanted - packed
    return np.asarray(packed + (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2)
