"""Whether the default probabilities mean what they say."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import upcause
from benchmarks.accuracy import read_case
from benchmarks.contestants import Peers, run_upcause
from benchmarks.flaws import FLAWS, confounded_pair, flawed, sound
from upcause import metrics
from upcause.data.simulation import RECIPES
from upcause.runtime.threads import in_parallel

FIRM, LEAST, SIZES = 0.9, 0.1, (100, 1000)
TIERED = ("auto_mpg", "abalone", "airfoil")


def reliability(seeds: range, plots: Path) -> pd.DataFrame:
    """Calibration error over the arrows given 0.1 or more, and the firm arrows, on 10 variables."""
    cases = {kind: partial(sound, kind) for kind in RECIPES} | {flaw: partial(flawed, flaw) for flaw in FLAWS}
    arrows = {
        (name, rows): np.hstack(in_parallel(lambda seed, make=make, rows=rows: _arrows(*make(rows, seed)), seeds))
        for name, make in cases.items()
        for rows in SIZES
    }
    for label, names in (("all sound", RECIPES), ("all flawed", FLAWS), ("all", cases)):
        arrows |= {(label, rows): np.hstack([arrows[name, rows] for name in names]) for rows in SIZES}
    _plot(arrows, ["all sound", "all flawed", *FLAWS], plots / "reliability.png")
    table: dict[str, dict[str, float]] = {}
    for (name, rows), (probability, truth, reverse) in arrows.items():
        firm, (predicted, found, counts) = probability >= FIRM, _bins(probability, truth)
        table.setdefault(name, {})[f"error, {rows:,} rows"] = np.abs(predicted - found) @ counts / counts.sum()
        if rows == SIZES[-1]:
            table[name] |= {"true edges firm": firm @ truth / truth.sum(), "firm, backwards": reverse[firm].mean()}
            table[name]["firm, no link"] = 1 - (truth + reverse)[firm].mean()
    return pd.DataFrame(table).T


def hidden_cause(seeds: range) -> pd.DataFrame:
    """The share of runs with a firm arrow between two children of a hidden cause, of ten times the usual seeds."""

    def firm(rows: int, others: int, seed: int) -> tuple[bool, bool]:
        table = confounded_pair(rows, seed, others)
        edges = upcause.discover(table).edge_probabilities
        return max(edges.loc["a", "b"], edges.loc["b", "a"]) >= FIRM, "->" in upcause.direction(
            table["a"], table["b"]
        ).verdict

    many, shares = range(seeds.start, seeds.start + 10 * len(seeds)), {}
    for rows in (300, 1000, 3000):
        alone, among = (np.mean(in_parallel(partial(firm, rows, others), many), axis=0) for others in (0, 4))
        shares[f"{rows:,} rows"] = {"two columns": alone[0], "six columns": among[0], "direction": alone[1]}
    return pd.DataFrame(shares).T


def real_tables(peers: Peers, data: Path) -> pd.DataFrame:
    """Real tables and SynTReN. Known tiers are withheld, and an arrow against them is backwards."""
    sachs = data / "sachs"
    cases = {
        "Sachs": read_case(sachs, "observational.csv", "edges_17.csv"),
        "light tunnel": read_case(data / "light_tunnel"),
    }
    cases |= {f"SynTReN {at}": read_case(folder) for at, folder in enumerate(sorted(data.glob("syntren/*")), 1)}
    table = {}
    for name, (values, truth) in cases.items():
        ours, flop = run_upcause(values), peers.run("flop", values).graph
        edges = ours.result.edge_probabilities.to_numpy()
        firm = edges >= FIRM
        table[name] = {"true edges": truth.sum(), "firm": firm.sum(), "right": (firm & truth).sum()}
        table[name] |= {"backwards": (firm & truth.T & ~truth).sum(), "no link": (firm & ~truth & ~truth.T).sum()}
        table[name] |= {"AUROC": metrics.auroc(truth, edges), "SHD": metrics.shd(truth, ours.graph)}
        table[name]["FLOP's SHD"] = metrics.shd(truth, flop & ~(flop.T & truth.T))
        table[name] |= {"F1": _link_f1(truth, edges + edges.T >= 0.5), "FLOP's F1": _link_f1(truth, flop)}
    for name in TIERED:
        result = upcause.discover(data / name / "data.csv")
        allowed = upcause.read_knowledge(data / name / "knowledge.json").constraints(result.names).allowed
        firm = result.edge_probabilities.to_numpy() >= FIRM
        table[name] = {"firm": firm.sum(), "backwards": (firm & ~allowed & allowed.T).sum()}
        table[name]["no link"] = (firm & ~allowed & ~allowed.T).sum()
    frame = pd.DataFrame(table).T
    counted = ["true edges", "firm", "right", "backwards", "no link"]
    frame.loc["sum or mean"] = pd.concat([frame[counted].sum(), frame.drop(columns=counted).mean()])
    return frame


def _arrows(values: np.ndarray, truth: np.ndarray) -> np.ndarray:
    edges = upcause.discover(values).edge_probabilities.to_numpy()
    return np.array([edges.ravel(), truth.ravel(), truth.T.ravel()])


def _bins(probability: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each tenth that has arrows: their mean probability, the share that are true, and their number."""
    kept = probability >= LEAST
    tenths = np.minimum(probability[kept] * 10, 9).astype(int)
    counts = np.bincount(tenths)
    predicted, found = (np.bincount(tenths, own[kept])[counts > 0] / counts[counts > 0] for own in (probability, truth))
    return predicted, found, counts[counts > 0]


def _link_f1(truth: np.ndarray, found: np.ndarray) -> float:
    truth, found = truth | truth.T, found | found.T
    return 2 * (truth & found).sum() / (truth.sum() + found.sum())


def _plot(arrows: dict[tuple[str, int], np.ndarray], names: list[str], path: Path) -> None:
    figure = Figure((10, 5.2), layout="constrained")
    for axes, name in zip(figure.subplots(2, 4, sharex=True, sharey=True).flat, names, strict=True):
        axes.plot([0, 1], [0, 1], color="#aab3bf", linewidth=1)
        for rows, colour in zip(SIZES, ("#b5651d", "#1f4e8c"), strict=True):
            predicted, found, counts = _bins(*arrows[name, rows][:2])
            axes.plot(predicted, found, color=colour, linewidth=1, label=f"{rows:,} rows")
            axes.scatter(predicted, found, 120 * counts / counts.sum() + 3, color=colour)
        axes.set_title(name, size=10)
    figure.axes[0].legend(frameon=False)
    figure.supxlabel("probability given to an arrow", size=10)
    figure.supylabel("share of those arrows that are true", size=10)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
