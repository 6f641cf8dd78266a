"""How long upcause takes, beside its peers and on its own."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import upcause
from benchmarks.contestants import PEERS, Peers, run_upcause
from upcause import metrics


def beside_peers(peers: Peers, seeds: range) -> pd.DataFrame:
    """Medians over two PNL tables of 10 variables and 1,000 rows, warm. A ratio is the peer's time over ours."""
    simulations = [upcause.simulate("pnl", seed=seed) for seed in seeds[:2]]
    runs = {"upcause": [run_upcause(simulation.data) for simulation in simulations]}
    runs |= {name: [peers.run(peer, simulation.data) for simulation in simulations] for peer, name in PEERS.items()}
    table = pd.DataFrame(
        {
            name: {
                "SHD": np.mean([metrics.shd(s.adjacency, o.graph) for s, o in zip(simulations, outcomes, strict=True)]),
                "seconds": np.median([outcome.wall for outcome in outcomes]),
                "CPU seconds": np.median([outcome.cpu for outcome in outcomes]),
            }
            for name, outcomes in runs.items()
        }
    ).T
    return table.assign(
        **{
            "ratio": table["seconds"] / table.loc["upcause", "seconds"],
            "CPU ratio": table["CPU seconds"] / table.loc["upcause", "CPU seconds"],
        }
    )


def sizes(seeds: range) -> pd.DataFrame:
    """Default settings on PNL tables with 1.5 edges per variable, warm, over three seeds."""
    rows = {}
    for variables, count in ((5, 200), (10, 1000), (20, 2000), (50, 2000)):
        simulations = [upcause.simulate("pnl", variables=variables, rows=count, seed=seed) for seed in seeds[:3]]
        runs = [run_upcause(simulation.data) for simulation in simulations]
        rows[f"{variables} × {count:,}"] = {
            "median seconds": np.median([run.wall for run in runs]),
            "mean SHD": np.mean(
                [metrics.shd(s.adjacency, run.graph) for s, run in zip(simulations, runs, strict=True)]
            ),
            "converged": np.mean([run.result.diagnostics.converged for run in runs]),
        }
    return pd.DataFrame(rows).T


def samplers(seeds: range) -> pd.DataFrame:
    """`mcmc` against `exact` with BGe, on graphs with two edges per variable. The worse of two seeds."""
    rows = {}
    for variables in (16, 20):
        for shape, count, prior in (("flat", 100, "uniform"), ("peaked", 5000, "sparse")):
            runs = []
            for seed in seeds[:2]:
                table = upcause.simulate(
                    "linear-gaussian", variables=variables, rows=count, edges=2 * variables, seed=seed
                ).data
                exact, mcmc = (
                    run_upcause(table, model="gaussian", prior=prior, method=name) for name in ("exact", "mcmc")
                )
                error = metrics.edge_rmse(exact.result.edge_probabilities, mcmc.result.edge_probabilities)
                runs.append(
                    {
                        "exact, seconds": exact.wall,
                        "mcmc, seconds": mcmc.wall,
                        "edge RMSE": error,
                        "R-hat": mcmc.result.diagnostics.r_hat,
                    }
                )
            rows[f"{variables} variables, {shape}"] = pd.DataFrame(runs).max()
    return pd.DataFrame(rows).T


def command(data: Path | None) -> pd.DataFrame:
    """The whole process of the `upcause` command, starting with an empty cache of compiled code."""
    with tempfile.TemporaryDirectory() as folder:
        example = Path(folder) / "example.csv"
        upcause.simulate("pnl").data.to_csv(example, index=False)
        jobs = {"--help": ["--help"]}
        tables = {"10 × 1,000, first run": example, "10 × 1,000": example}
        if data:
            tables["Sachs, 11 × 853"] = data / "sachs/observational.csv"
            tables["red wine, 12 × 1,599"] = data / "wine/winequality-red.csv"
            tables["white wine, 12 × 4,898"] = data / "wine/winequality-white.csv"
        jobs |= {name: ["discover", path, "--out", folder] for name, path in tables.items()}
        seconds = {}
        for name, arguments in jobs.items():
            start = time.perf_counter()
            program = Path(sys.executable).with_name("upcause")
            subprocess.run(
                [program, *arguments], env=os.environ | {"NUMBA_CACHE_DIR": folder}, check=True, capture_output=True
            )
            seconds[name] = time.perf_counter() - start
    return pd.DataFrame({"seconds": seconds})
