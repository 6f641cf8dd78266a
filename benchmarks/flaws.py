"""Simulated tables with the flaws that real ones have. None of these generators took part in training."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import upcause
from upcause.data.scaling import standardise
from upcause.data.simulation import GRAPHS

Generator = np.random.Generator
Case = tuple[np.ndarray, np.ndarray]
KINDS = ("pnl", "linear", "additive", "distorted")
CURVES = (lambda z: z, np.tanh, np.square, lambda z: np.sin(1.5 * z), lambda z: z**3, lambda z: np.exp(0.7 * z))


def sound(kind: str, rows: int, seed: int, variables: int = 10) -> Case:
    simulation = upcause.simulate(kind, variables=variables, rows=rows, graph=GRAPHS[seed % 2], seed=seed)
    return simulation.data.to_numpy(copy=True), simulation.adjacency.to_numpy()


def flawed(flaw: str, rows: int, seed: int) -> Case:
    return FLAWS[flaw](KINDS[seed // 2 % len(KINDS)], rows, seed, np.random.default_rng(seed))


def confounded_pair(rows: int, seed: int, others: int = 0) -> pd.DataFrame:
    """Two curves of one hidden cause, with like noise, as `a` and `b`. Each further column is a cause or an effect."""
    rng = np.random.default_rng(seed)

    def noise() -> np.ndarray:
        return standardise((rng.normal, rng.uniform, rng.laplace)[rng.integers(3)](size=rows))

    def curve(values: np.ndarray) -> np.ndarray:
        return standardise(CURVES[rng.integers(len(CURVES))](standardise(values)))

    hidden, level = noise(), rng.uniform(0.3, 0.8)
    columns = {name: curve(hidden) + level * rng.uniform(0.8, 1.25) * noise() for name in "ab"}
    for index in range(others):
        end = "ab"[index % 2]
        if index < others // 2:
            columns[f"cause {index}"] = noise()
            columns[end] = columns[end] + 0.7 * curve(columns[f"cause {index}"])
        else:
            columns[f"effect {index}"] = np.tanh(columns[end]) + 0.4 * noise()
    return pd.DataFrame(columns)


def _hidden_causes(kind: str, rows: int, seed: int, rng: Generator) -> Case:
    """The two variables without parents that have the most children are left out."""
    values, graph = sound(kind, rows, seed, 12)
    kept = np.sort(np.argsort(graph.sum(axis=1) * ~graph.any(axis=0), kind="stable")[:-2])
    return values[:, kept], graph[np.ix_(kept, kept)]


def _measurement_noise(kind: str, rows: int, seed: int, rng: Generator) -> Case:
    values, graph = sound(kind, rows, seed)
    return values + 0.3 * rng.normal(size=values.shape), graph


def _rounding(kind: str, rows: int, seed: int, rng: Generator) -> Case:
    values, graph = sound(kind, rows, seed)
    return np.round(values / 0.4), graph


def _outliers(kind: str, rows: int, seed: int, rng: Generator) -> Case:
    values, graph = sound(kind, rows, seed)
    return np.where(rng.random(values.shape) < 0.01, 5 * rng.normal(size=values.shape), values), graph


def _mixed_populations(kind: str, rows: int, seed: int, rng: Generator) -> Case:
    """Three rows in ten come from a population in which half of the columns are shifted."""
    values, graph = sound(kind, rows, seed)
    return values + (rng.random((rows, 1)) < 0.3) * rng.normal(size=10) * (rng.random(10) < 0.5), graph


def _autocorrelated_rows(kind: str, rows: int, seed: int, rng: Generator) -> Case:
    """Every noise keeps 0.8 of its last value."""
    _, graph = sound(kind, rows, seed)
    values = standardise(lfilter([1], [1, -0.8], rng.laplace(size=(rows, 10)), axis=0))
    for child in np.argsort(np.linalg.matrix_power(np.eye(10) + graph, 10).astype(bool).sum(axis=0)):
        parents = values[:, graph[:, child]]
        if parents.size:
            parts = parents if kind in ("linear", "distorted") else np.sin(1.5 * parents + rng.uniform(-1, 1))
            weights = rng.uniform(0.5, 1.5, parts.shape[1]) * rng.choice([-1, 1], parts.shape[1])
            values[:, child] = standardise(standardise(parts @ weights) + 0.6 * values[:, child])
    return values, graph


FLAWS: dict[str, Callable[[str, int, int, Generator], Case]] = {
    "hidden causes": _hidden_causes,
    "measurement noise": _measurement_noise,
    "rounding": _rounding,
    "outliers": _outliers,
    "mixed populations": _mixed_populations,
    "autocorrelated rows": _autocorrelated_rows,
}
