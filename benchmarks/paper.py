"""The three experiments of Chung, Kim, Yan and Zhou (2019), "Post-nonlinear Causal Model with Deep Neural Networks"."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import Lasso

import upcause
from upcause.data.scaling import standardise
from upcause.runtime.threads import in_parallel

METHODS = {
    "Deep PNL, the paper's recipe": "deep-pnl-paper",
    "Deep PNL": "deep-pnl",
    "LinPNL, the paper's recipe": "linpnl-paper",
    "LinPNL": "linpnl",
    "ICA-LiNGAM": "ica-lingam",
    "DirectLiNGAM": "direct-lingam",
}
WITHOUT_PRIOR = {
    "Deep PNL, `shape_prior=False`": upcause.DeepPNL(shape_prior=False),
    "LinPNL, `shape_prior=False`": upcause.LinPNL(shape_prior=False),
}
LINEAR_METHODS = {label: method for label, method in METHODS.items() if "deep" not in method}
# The paper's tables 2 and 3. Its LiNGAM is the one by ICA.
PRINTED_RIGHT = {"LinPNL, the paper's recipe": 39, "ICA-LiNGAM": 36}
PRINTED_LASSO = {
    "volatile acidity": -0.017,
    "chlorides": -0.001,
    "total sulfur dioxide": -0.003,
    "sulphates": -0.006,
    "alcohol": -0.030,
}
PRINTED_LINGAM_CAUSES = ("volatile acidity", "chlorides", "density")
# Pairs with several columns on a side, or with a binary one. That leaves the paper's 99.
LEFT_OUT = {47, 52, 53, 54, 55, 70, 71, 105, 107}
PLOTTED_PAIRS = 4
# The experiment takes the link for granted. A method that finds none is asked again with this prior.
SURELY_LINKED = 1 - 1e-15


def cause_effect_pairs(data: Path, plots: Path) -> pd.DataFrame:
    """Experiment 1: the 99 Tübingen pairs, with columns swapped at random. Weighted is by the benchmark's weights."""
    pairs, weights = zip(*tuebingen(data), strict=True)
    rows = {}
    for label, method in (METHODS | WITHOUT_PRIOR).items():
        results = in_parallel(partial(upcause.discover, method=method), pairs)
        unlinked = [index for index, result in enumerate(results) if not result.graph.edges]
        for index in unlinked:
            results[index] = upcause.discover(pairs[index], method=method, prior=SURELY_LINKED)
        right, wrong = (
            np.array([result.graph.has_edge(*edge) for result in results])
            for edge in (("cause", "effect"), ("effect", "cause"))
        )
        firm = np.array([(result.edges()["status"] == "directed").any() for result in results])
        rows[label] = {
            "right in the paper": PRINTED_RIGHT.get(label, np.nan),
            "right": right.sum(),
            "wrong": wrong.sum(),
            "no answer": (~right & ~wrong).sum(),
            "asked again": len(unlinked),
            "weighted, %": round(100 * np.average(right, weights=weights)),
            "directed, right": (firm & right).sum(),
            "directed, wrong": (firm & wrong).sum(),
        }
    _plot_pairs(pairs[:: len(pairs) // PLOTTED_PAIRS][:PLOTTED_PAIRS], plots / "paper-pairs.png")
    return pd.DataFrame(rows).T


def linear_data(seeds: range, plots: Path) -> pd.DataFrame:
    """Experiment 2: the % of true edges found in their direction, over five times the usual seeds, by variables."""
    trials = range(seeds.start, seeds.start + 5 * len(seeds))
    rows = {}
    for label, method in LINEAR_METHODS.items():
        shares = {
            size: np.mean(in_parallel(partial(_linear_trial, method, size), trials), axis=0) for size in range(2, 7)
        }
        rows[label] = {str(size): round(100 * share[0], 1) for size, share in shares.items()}
        rows[label]["6, as paths"] = round(100 * shares[6][1], 1)
    table = pd.DataFrame(rows).T
    axes = Figure(figsize=(6.4, 3.2), layout="constrained").add_subplot()
    table.iloc[:, :-1].T.plot(ax=axes, marker="o", xlabel="Variables", ylabel="Directions right, %", ylim=(40, 102))
    axes.legend(frameon=False, loc="lower left", ncols=2)
    _save(axes.figure, plots / "paper-linear.png")
    return table


def red_wine(data: Path) -> pd.DataFrame:
    """Experiment 3: each property's place relative to quality. A bracket means a path, and "?" a link not directed."""
    wine = upcause.read_table(data / "wine/winequality-red.csv")
    properties, quality = wine.drop(columns="quality"), wine["quality"]
    lasso = Lasso(alpha=0.005).fit(standardise(properties.to_numpy(float)), quality / 10)
    columns = {
        "LASSO in the paper": [f"{PRINTED_LASSO.get(name, 0.0):.3f}" for name in properties],
        "LASSO": [f"{weight + 0.0:.3f}" for weight in lasso.coef_],
        "LiNGAM in the paper": ["cause" if name in PRINTED_LINGAM_CAUSES else "effect" for name in properties],
        "LinPNL in the paper": "cause",
    }
    for label, method in METHODS.items():
        if method != "deep-pnl-paper":
            result = upcause.discover(wine, method=method)
            columns[label] = [_role(result, name) for name in properties]
    return pd.DataFrame(columns, index=properties.columns)


def tuebingen(data: Path) -> Iterator[tuple[pd.DataFrame, float]]:
    rng = np.random.default_rng(1000)
    for number, cause, _, effect, _, weight in np.loadtxt(data / "tuebingen/pairmeta.txt"):
        if number not in LEFT_OUT:
            values = np.loadtxt(data / f"tuebingen/pair{int(number):04}.txt", usecols=(int(cause) - 1, int(effect) - 1))
            yield pd.DataFrame(values, columns=["cause", "effect"]).iloc[:, rng.permutation(2)], weight


def _linear_trial(method: str, size: int, seed: int) -> tuple[float, float]:
    """The paper's generator, with columns standardised and shuffled. Returns the shares found as edges and as paths."""
    rng = np.random.default_rng([seed, size])
    weights = np.triu(rng.uniform(0, 10, (size, size)), 1)
    values = rng.uniform(0, 0.1, (2000, size)) @ np.linalg.inv(np.eye(size) - weights)
    order = rng.permutation(size)
    result, truth = upcause.discover(standardise(values)[:, order], method=method), order[:, None] < order
    return result.edge_probabilities.to_numpy()[truth].mean(), result.ancestor_probabilities.to_numpy()[truth].mean()


def _role(result: upcause.Result, name: str) -> str:
    links = result.edges().set_index(["cause", "effect"])["status"]
    for role, ends in (("cause", (name, "quality")), ("effect", ("quality", name))):
        if ends in links:
            return role if links[ends] == "directed" else f"{role}?"
        if result.ancestor_probabilities.loc[ends]:
            return f"({role})"
    return ""


def _plot_pairs(pairs: tuple[pd.DataFrame, ...], path: Path) -> None:
    """The paper's figure 5 compares the two f of its recipe. Below it is the one f that the defaults keep."""
    figure = Figure(figsize=(2.7 * len(pairs), 4.8), layout="constrained")
    for (above, below), pair in zip(figure.subplots(2, len(pairs)).T, pairs, strict=True):
        drives = _paper_drives(pair)
        for name, other in (("effect", "cause"), ("cause", "effect")):
            above.plot(*drives[name].T, label=f"f of the {name}, from the {other}")
        above.set(xlabel="input, standardised", ylim=(-0.05, 1.05))
        result = upcause.discover(pair, method="deep-pnl")
        for cause, effect in result.graph.edges:
            below.plot(
                result.mechanisms.partial_residuals(cause, effect).iloc[:2000], ".", markersize=2, color="#9fb0c5"
            )
            below.plot(result.mechanisms.curve(cause, effect), color="#1f4e8c")
            below.set(
                xlabel=f"the true {cause}",
                title=f"{'right' if cause == 'cause' else 'wrong'}, {result.edges()['status'][0]}",
            )
    figure.axes[0].legend(frameon=False, fontsize=8)
    figure.axes[0].set_ylabel("The paper's recipe")
    figure.axes[len(pairs)].set_ylabel("f with the defaults")
    _save(figure, path)


def _paper_drives(pair: pd.DataFrame) -> dict[str, np.ndarray]:
    """Both sigmoid outputs of the paper's network, before its rule drops one, as (input, output) in order."""
    from upcause.demixing.networks.design import Design
    from upcause.demixing.networks.search import Restarts, find_best
    from upcause.demixing.problem import Problem, spread_ties
    from upcause.runtime.progress import Deadline

    values, both, rng = standardise(pair.to_numpy()), ~np.eye(2, dtype=bool), np.random.default_rng(0)
    problem = Problem(values, np.ones(values.shape, bool), np.zeros(2), both, both & False)
    design = Design(upcause.DeepPNL.paper(), problem, spread_ties(values, rng))
    drives = find_best(Restarts(design, rng, Deadline())).network.driven(design.causes, both)
    return {name: np.c_[values[:, 1 - at], drives[at]][np.argsort(values[:, 1 - at])] for at, name in enumerate(pair)}


def _save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
