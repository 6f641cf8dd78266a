"""How often `direction` is right, how well it knows that, and how fast it is."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import upcause
from benchmarks.accuracy import read_case
from benchmarks.contestants import Peers
from benchmarks.paper import tuebingen
from upcause.runtime.threads import in_parallel

Pair = tuple[np.ndarray, np.ndarray]


def public_pairs(data: Path) -> pd.DataFrame:
    """Every pair is answered, with its columns in a random order. A tie counts half. Tübingen is weighted."""
    table = {path.stem: _judge(_stored_pairs(path)) for path in sorted(data.glob("pairs/*.npz"))}
    table["mean of those"] = pd.DataFrame(table).mean(axis=1)
    frames, weights = zip(*tuebingen(data), strict=True)
    table["Tübingen"] = _judge(((frame["cause"], frame["effect"]) for frame in frames), weights)
    networks = {"DREAM4 edges": sorted(data.glob("dream4/size100_*")), "SynTReN edges": sorted(data.glob("syntren/*"))}
    for name, folders in (networks | {"light tunnel edges": [data / "light_tunnel"]}).items():
        table[name] = _judge(pair for folder in folders for pair in _edges(*read_case(folder)))
    table["Sachs edges"] = _judge(_edges(*read_case(data / "sachs", "observational.csv", "edges_17.csv")))
    return pd.DataFrame(table).T


def nothing_to_find(seeds: range) -> pd.DataFrame:
    """The share of right verdicts, of five times the usual seeds: undecided, and independent for unrelated columns."""
    many, table = range(seeds.start, seeds.start + 5 * len(seeds)), {}
    for label, kind, edges in (
        ("linear-gaussian",) * 2 + (1,),
        ("distorted-gaussian",) * 2 + (1,),
        ("unrelated", "pnl", 0),
    ):
        table[label] = {}
        for rows in (100, 1000, 20_000):
            pairs = (upcause.simulate(kind, variables=2, edges=edges, rows=rows, seed=seed).data for seed in many)
            verdicts = in_parallel(lambda pair: upcause.direction(pair["x0"], pair["x1"]).verdict, pairs)
            table[label][f"{rows:,} rows"] = np.mean(np.equal(verdicts, "undecided" if edges else "independent"))
    return pd.DataFrame(table).T


def beside_peer(peers: Peers, seeds: range) -> pd.DataFrame:
    """Median CPU seconds on a post-nonlinear pair, warm."""
    table = {}
    for rows in (200, 1000, 10_000):
        times = []
        for seed in seeds[:9]:
            pair, start = upcause.simulate(variables=2, rows=rows, seed=seed).data, time.process_time()
            upcause.direction(pair["x0"], pair["x1"])
            times.append((time.process_time() - start, peers.run("andrey_pnl", pair).cpu))
        ours, theirs = np.median(times, axis=0)
        table[f"{rows:,} rows"] = {"upcause": ours, "andrey-core": theirs, "ratio": theirs / ours}
    return pd.DataFrame(table).T


def _judge(pairs: Iterable[Pair], weights: Iterable[float] | None = None) -> pd.Series:
    """From pairs of a cause and its effect."""

    def for_the_truth(job: tuple[int, Pair]) -> tuple[float, bool]:
        step = np.random.default_rng(job[0]).choice([-1, 1])
        answer = upcause.direction(*job[1][::step])
        return answer.probability if step > 0 else 1 - answer.probability, "->" in answer.verdict

    chances, firm = np.array(in_parallel(for_the_truth, enumerate(pairs))).T
    accuracy, brier = np.average([(np.sign(chances - 0.5) + 1) / 2, (1 - chances) ** 2], axis=1, weights=weights)
    counts = {"firm, right": firm @ (chances > 0.5), "firm, wrong": firm @ (chances < 0.5)}
    return pd.Series({"pairs": len(chances), "right, %": round(100 * accuracy, 1), "Brier": brier} | counts)


def _stored_pairs(path: Path) -> Iterator[Pair]:
    stored = dict(np.load(path))
    for start, stop, label in zip(stored["offsets"], stored["offsets"][1:], stored["label"], strict=False):
        yield (stored["x"][start:stop], stored["y"][start:stop])[:: int(label)]


def _edges(table: pd.DataFrame, truth: np.ndarray) -> Iterator[Pair]:
    return ((table.iloc[:, cause], table.iloc[:, effect]) for cause, effect in np.argwhere(truth & ~truth.T))
