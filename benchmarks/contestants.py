"""Time upcause and its peers on one table."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

import upcause

PEERS = {
    "flop": "FLOP",
    "flop_on_normal_scores": "FLOP, normal scores",
    "direct_lingam": "DirectLiNGAM",
    "pc": "PC",
    "boss": "BOSS",
    "resit": "RESIT",
    "gran_dag": "GraN-DAG",
}


@dataclass(frozen=True)
class Outcome:
    graph: np.ndarray
    wall: float
    cpu: float
    result: upcause.Result | None = None
    order: list[int] | None = None
    """The causal order, from the peers that give one."""


def run_upcause(table: Any, **options: Any) -> Outcome:
    wall, cpu = time.perf_counter(), time.process_time()
    result = upcause.discover(table, **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return Outcome(nx.to_numpy_array(result.graph, weight=None) > 0, wall, cpu, result)


class Peers:
    """The peers, in a process of their own environment. Only their fits are timed."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def run(self, peer: str, table: Any) -> Outcome:
        values = np.asarray(table, dtype=float)
        values = (values - values.mean(axis=0)) / values.std(axis=0)
        answer = self.ask({"peer": peer, "values": values.tolist()})
        return Outcome(np.array(answer["graph"]), answer["wall"], answer["cpu"], order=answer["order"])

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise RuntimeError("A peer failed. Its output is above.")
        return json.loads(line)


@contextmanager
def peers_at(python: Path) -> Iterator[Peers]:
    command = [python, "-W", "ignore", Path(__file__).with_name("peer_server.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Peers(process)
