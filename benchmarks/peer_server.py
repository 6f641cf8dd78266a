"""Runs in the peers' environment. Each line in asks for one fit, and each line out answers it.

A graph comes back with `[cause, effect]`, and with an undirected edge given both ways.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import cache

import numpy as np

Peer = Callable[[np.ndarray], np.ndarray]


def flop() -> Peer:
    import flopsearch

    return lambda values: flopsearch.flop(values, 2.0, restarts=20) != 0


def flop_on_normal_scores() -> Peer:
    from scipy.stats import norm, rankdata

    search = flop()
    return lambda values: search(np.ascontiguousarray(norm.ppf(rankdata(values, axis=0) / (len(values) + 1))))


def direct_lingam() -> Peer:
    import lingam

    return lambda values: lingam.DirectLiNGAM().fit(values).adjacency_matrix_.T != 0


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


def boss() -> Peer:
    import andrey

    return lambda values: andrey.boss(values, seed=0).structure.to_numpy() == 1  # 1 at [i, j] is a tail at i.


def gran_dag() -> Peer:
    from castle.algorithms import GraNDAG

    def fit(values: np.ndarray) -> np.ndarray:
        model = GraNDAG(input_dim=values.shape[1])
        model.learn(values)
        return np.asarray(model.causal_matrix) != 0

    return fit


@cache
def load(name: str) -> Peer:
    peers = (flop, flop_on_normal_scores, direct_lingam, resit, pc, boss, gran_dag)
    return {peer.__name__: peer for peer in peers}[name]()


def serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Some peers print as they go.
    for line in sys.stdin:
        request = json.loads(line)
        peer, values = load(request["peer"]), np.array(request["values"])
        wall, cpu = time.perf_counter(), time.process_time()
        graph = peer(values)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(json.dumps({"graph": graph.tolist(), "wall": wall, "cpu": cpu}), file=answers, flush=True)


if __name__ == "__main__":
    serve()
