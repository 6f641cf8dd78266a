"""Runs in the peers' environment. Each line in asks for one fit, and each line out answers it.

A graph comes back with `[cause, effect]`, and with an undirected edge given both ways.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

Peer = Callable[[np.ndarray], np.ndarray | tuple[np.ndarray, list[int]]]
"""Gives a graph, or a graph and its causal order."""


def flop() -> Peer:
    import flopsearch

    return lambda values: flopsearch.flop(values, 2.0, restarts=20) != 0


def flop_on_normal_scores() -> Peer:
    from scipy.stats import norm, rankdata

    search = flop()
    return lambda values: search(np.ascontiguousarray(norm.ppf(rankdata(values, axis=0) / (len(values) + 1))))


def direct_lingam() -> Peer:
    import lingam

    def fit(values: np.ndarray) -> tuple[np.ndarray, list[int]]:
        model = lingam.DirectLiNGAM().fit(values)
        return model.adjacency_matrix_.T != 0, [int(variable) for variable in model.causal_order_]

    return fit


def ica_lingam() -> Peer:
    import lingam

    return lambda values: lingam.ICALiNGAM(random_state=0).fit(values).adjacency_matrix_.T != 0


def andrey_peer(name: str, **options: int) -> Peer:
    import andrey

    return lambda values: getattr(andrey, name)(values, **options).structure.to_numpy() == 1  # 1: a tail at the row.


def gcastle_pnl() -> Peer:
    from castle.algorithms import PNL

    return lambda values: _learn(PNL(), values.astype(np.float32))


def resit() -> Peer:
    import lingam
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(max_depth=4, random_state=0)  # As in lingam's tutorial.
    return lambda values: lingam.RESIT(forest).fit(values).adjacency_matrix_.T != 0


def pc() -> Peer:
    from causallearn.search.ConstraintBased.PC import pc

    def fit(values: np.ndarray) -> np.ndarray:
        marks = pc(values, show_progress=False).G.graph  # -1 at [i, j] is a tail at i.
        return (marks == -1) | ((marks == 1) & (marks.T == 1))

    return fit


def gran_dag() -> Peer:
    from castle.algorithms import GraNDAG

    return lambda values: _learn(GraNDAG(input_dim=values.shape[1]), values)


def _learn(gcastle_model: Any, values: np.ndarray) -> np.ndarray:
    gcastle_model.learn(values)
    return np.asarray(gcastle_model.causal_matrix) != 0


@cache
def load(name: str) -> Peer:
    own = (flop, flop_on_normal_scores, direct_lingam, ica_lingam, resit, pc, gcastle_pnl, gran_dag)
    peers = {peer.__name__: peer for peer in own} | {"boss": partial(andrey_peer, "boss", seed=0)}
    peers |= {f"andrey_{method}": partial(andrey_peer, method) for method in ("direct_lingam", "ica_lingam", "pnl")}
    return peers[name]()


def serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Some peers print as they go.
    for line in sys.stdin:
        request = json.loads(line)
        peer, values = load(request["peer"]), np.array(request["values"])
        wall, cpu = time.perf_counter(), time.process_time()
        graph = peer(values)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        graph, order = graph if isinstance(graph, tuple) else (graph, None)
        print(json.dumps({"graph": graph.tolist(), "order": order, "wall": wall, "cpu": cpu}), file=answers, flush=True)


if __name__ == "__main__":
    serve()
