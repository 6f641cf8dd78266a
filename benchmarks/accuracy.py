"""How many edges upcause and its peers get wrong."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import upcause
from benchmarks.contestants import PEERS, Outcome, Peers, run_upcause
from upcause import metrics
from upcause.data.simulation import GRAPHS, RECIPES

QUICK_PEERS = ("flop", "flop_on_normal_scores", "direct_lingam", "pc", "boss")
Case = tuple[pd.DataFrame, np.ndarray]


def simulated(peers: Peers, seeds: range) -> pd.DataFrame:
    """Mean SHD on 10 variables, 15 edges and 1,000 rows. A peer's undirected true link counts as right."""
    rows = {kind: _compare(peers, _simulations(kind, seeds)) for kind in RECIPES if "gaussian" not in kind}
    return pd.DataFrame(rows).T


def public(peers: Peers, data: Path) -> pd.DataFrame:
    """Mean SHD on public data with a known graph. A peer's undirected true link counts as right."""
    groups = {name: sorted(data.glob(f"pnl_graphs/{name}_*")) for name in ("gp_e10", "mult_e10", "gp_e40", "mult_e40")}
    return pd.DataFrame({name: _compare(peers, map(read_case, folders)) for name, folders in groups.items()}).T


def gaussian(peers: Peers, seeds: range) -> pd.DataFrame:
    """Wrong links on linear-Gaussian data, and what becomes of the edges that no data could orient."""
    rows = {}
    for kind, peer in (("linear-gaussian", "flop"), ("distorted-gaussian", "flop_on_normal_scores")):
        for parity, graph in enumerate(GRAPHS):
            runs = []
            for table, truth in _simulations(kind, [seed for seed in seeds if seed % 2 == parity]):
                ours, theirs = run_upcause(table), peers.run(peer, table).graph
                pattern = metrics.equivalence_class(truth)
                unorientable = pattern & pattern.T
                runs.append(
                    {
                        "wrong links": metrics.skeleton_shd(truth, ours.graph),
                        "FLOP's": metrics.skeleton_shd(truth, theirs),
                        "unorientable edges": unorientable.sum() / 2,
                        "of those, directed": (firm_arrows(ours) & unorientable).sum(),
                        "by FLOP": (theirs & ~theirs.T & unorientable).sum(),
                    }
                )
            rows[f"{kind}, {graph}"] = pd.DataFrame(runs).mean()
    return pd.DataFrame(rows).T


def more_rows(seeds: range) -> pd.DataFrame:
    """Mean SHD and seconds on the same graphs and mechanisms with 1,000 and 100,000 rows, over two seeds."""
    rows = {}
    for kind in ("linear", "distorted", "additive", "pnl", "interacting", "heteroscedastic"):
        rows[kind] = {}
        for count in (1000, 100_000):
            runs = [(truth, run_upcause(table)) for table, truth in _simulations(kind, seeds[:2], count)]
            rows[kind][f"SHD at {count:,}"] = np.mean([metrics.shd(truth, ours.graph) for truth, ours in runs])
            rows[kind][f"seconds at {count:,}"] = np.median([ours.wall for _, ours in runs])
    return pd.DataFrame(rows).T


def independent(seeds: range) -> pd.DataFrame:
    """The share of runs on 15 independent columns whose best graph has no edge, of five times the usual seeds."""
    shares = {}
    for count in (200, 1000):
        tables = (
            upcause.simulate("pnl", variables=15, rows=count, edges=0, seed=seed).data
            for seed in range(seeds.start, seeds.start + 5 * len(seeds))
        )
        shares[f"{count:,} rows"] = np.mean([not run_upcause(table).graph.any() for table in tables])
    return pd.DataFrame({"no edge": shares})


def _simulations(kind: str, seeds: Iterable[int], rows: int = 1000) -> Iterator[Case]:
    for seed in seeds:
        simulation = upcause.simulate(kind, rows=rows, graph=GRAPHS[seed % 2], seed=seed)
        yield simulation.data, simulation.adjacency.to_numpy()


def read_case(folder: Path, table_file: str = "data.csv", edge_file: str = "edges.csv") -> Case:
    table = pd.read_csv(folder / table_file)
    truth = pd.DataFrame(False, table.columns, table.columns)
    for cause, effect in pd.read_csv(folder / edge_file).itertuples(index=False):
        truth.loc[cause, effect] = True
    return table, truth.to_numpy()


def firm_arrows(outcome: Outcome) -> np.ndarray:
    links, names = outcome.result.edges().query("status == 'directed'"), outcome.result.names
    firm = np.zeros_like(outcome.graph)
    firm[list(map(names.index, links["cause"])), list(map(names.index, links["effect"]))] = True
    return firm


def _compare(peers: Peers, cases: Iterator[Case]) -> pd.Series:
    runs = []
    for table, truth in cases:
        ours = run_upcause(table)
        run = {"true edges": truth.sum(), "upcause": metrics.shd(truth, ours.graph)}
        firm = firm_arrows(ours)
        run |= {"directed, right": (firm & truth).sum(), "directed, backwards": (firm & truth.T).sum()}
        run["directed, no link"] = (firm & ~truth & ~truth.T).sum()
        for peer in QUICK_PEERS:
            graph = peers.run(peer, table).graph
            run[PEERS[peer]] = metrics.shd(truth, graph & ~(graph.T & truth.T))
        runs.append(run)
    return pd.DataFrame(runs).mean()
