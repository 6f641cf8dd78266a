"""Accuracy and time of the methods that find one graph, and the level of the independence test."""

import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import upcause
from benchmarks.accuracy import Case, firm_arrows, read_case
from benchmarks.contestants import Peers, run_upcause
from upcause import metrics

OWN_KINDS = {upcause.DeepPNL: "pnl", upcause.LinPNL: "distorted"}
CHANGES: dict[str, dict[str, Any]] = {
    "the defaults": {},
    "learned CDFs for mixtures": {"noise": "cdf"},
    "L1 for gates": {"sparsity": "l1"},
    "no causal order": {"acyclic": False},
    "1 restart for 4": {"restarts": 1},
    "a random start": {"start": "random"},
    "no early stopping": {"early_stopping": False},
}
# Our method, the simulation that it is timed on, and its peers.
RACES = [
    ("deep-pnl", "pnl", 2, 1000, {"gcastle_pnl": "gcastle", "andrey_pnl": "andrey-core"}),
    *(
        (f"{method}-lingam", "linear", *size, {f"{method}_lingam": "lingam", f"andrey_{method}_lingam": "andrey-core"})
        for method in ("direct", "ica")
        for size in ((10, 1000), (100, 2000))
    ),
]


def accuracy(seeds: range) -> pd.DataFrame:
    """Means on simulated tables with 1.5 edges per variable, warm. With 20 variables, a fifth of the seeds."""
    rows = {}
    for method, kind in (("deep-pnl", "pnl"), ("deep-pnl", "interacting"), ("linpnl", "distorted")):
        for variables, count in ((6, 300), (6, 2000), (20, 2000)):
            cases = _simulations(kind, seeds[: len(seeds) // (5 if variables > 6 else 1)], variables, count)
            rows[f"`{method}`, {kind}, {variables} × {count:,}"] = _measure(method, cases)
    for method in ("deep-pnl", "linpnl", "direct-lingam"):
        rows[f"`{method}`, linear-gaussian, 6 × 2,000"] = _measure(method, _simulations("linear-gaussian", seeds))
    return pd.DataFrame(rows).T


def public(data: Path) -> pd.DataFrame:
    """The same for `deep-pnl` on the public post-nonlinear sets, of 10 variables and 1,000 rows."""
    groups = {name: sorted(data.glob(f"pnl_graphs/{name}_*")) for name in ("gp_e10", "mult_e10")}
    return pd.DataFrame({name: _measure("deep-pnl", map(read_case, folders)) for name, folders in groups.items()}).T


def ablations(seeds: range) -> pd.DataFrame:
    """Mean SHD and median seconds with one default changed, on 6 × 2,000 with 9 edges, over half the seeds."""
    columns = {}
    for settings, kind in OWN_KINDS.items():
        variants = {label: replace(settings(), **change) for label, change in CHANGES.items()}
        variants["the start alone: 1 step"] = settings(max_steps=1, restarts=1)
        variants["the paper's recipe"] = settings.paper()
        half = seeds[: len(seeds) // 2]
        measured = pd.DataFrame({label: _measure(own, _simulations(kind, half)) for label, own in variants.items()})
        columns |= {f"`{settings.name}`, {measure}": measured.loc[measure] for measure in ("SHD", "seconds")}
    return pd.DataFrame(columns)


def beside_peers(peers: Peers, seeds: range) -> pd.DataFrame:
    """Warm, on two tables, or one of 100 variables. A ratio is the peer's median CPU time over ours."""
    rows = {}
    for method, kind, variables, count, rivals in RACES:
        cases = list(_simulations(kind, seeds[: 1 if variables > 10 else 2], variables, count))
        run_upcause(cases[0][0], method=method)
        runs = {"upcause": [run_upcause(table, method=method) for table, _ in cases]}
        for peer, name in rivals.items():
            peers.run(peer, cases[0][0].iloc[:100, :2])
            runs[name] = [peers.run(peer, table) for table, _ in cases]
        ours = [[int(name[1:]) for name in run.result.mechanisms.causal_order] for run in runs["upcause"]]
        for name, outcomes in runs.items():
            orders = [run.order for run in outcomes]
            rows[f"`{method}`, {variables} × {count:,}: {name}"] = {
                "SHD": np.mean(
                    [metrics.shd(truth, run.graph) for (_, truth), run in zip(cases, outcomes, strict=True)]
                ),
                "seconds": np.median([run.wall for run in outcomes]),
                "CPU seconds": (cpu := np.median([run.cpu for run in outcomes])),
                "ratio": cpu / np.median([run.cpu for run in runs["upcause"]]),
                "same order": "" if None in orders else "yes" if orders == ours else "no",
            }
    return pd.DataFrame(rows).T


def independence(seeds: range) -> pd.DataFrame:
    """The % of independent samples rejected at level 0.05, of a hundred times the usual seeds, by rows."""
    rng = np.random.default_rng(seeds.start)
    laws = {
        "normal": rng.standard_normal,
        "Cauchy": rng.standard_cauchy,
        "Poisson, mean 1": lambda size: rng.poisson(1, size),
        "binary": lambda size: rng.integers(2, size=size),
        "70% zeros": lambda size: np.maximum(rng.standard_normal(size) - 0.5, 0),
    }
    table = {}
    for count in (50, 200, 1000, 10_000):
        tests = {
            name: [upcause.independence_test(law(count), law(count)) for _ in range(100 * len(seeds))]
            for name, law in laws.items()
        }
        table[f"{count:,}"] = {
            name: 100 * np.mean([test.p_value < 0.05 for test in own]) for name, own in tests.items()
        }
    for count in (1000, 10_000, 1_000_000):
        pair, start = rng.standard_normal((2, count)), time.perf_counter()
        upcause.independence_test(*pair)
        table.setdefault(f"{count:,}", {})["milliseconds for one"] = round(1000 * (time.perf_counter() - start), 1)
    return pd.DataFrame(table)


def _simulations(kind: str, seeds: range, variables: int = 6, rows: int = 2000) -> Iterable[Case]:
    simulations = (upcause.simulate(kind, variables=variables, rows=rows, seed=seed) for seed in seeds)
    return ((simulation.data, simulation.adjacency.to_numpy()) for simulation in simulations)


def _measure(method: Any, cases: Iterable[Case]) -> pd.Series:
    runs = []
    for table, truth in cases:
        firm = firm_arrows(ours := run_upcause(table, method=method))
        runs.append(
            {
                "true edges": truth.sum(),
                "SHD": metrics.shd(truth, ours.graph),
                "directed, right": (firm & truth).sum(),
                "directed, backwards": (firm & truth.T).sum(),
                "directed, no link": (firm & ~truth & ~truth.T).sum(),
                "seconds": ours.wall,
            }
        )
    measures = pd.DataFrame(runs)
    return measures.agg(dict.fromkeys(measures, "mean") | {"seconds": "median"})
