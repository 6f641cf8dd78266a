"""Tables with a known graph, about half of them with the flaws that real ones have."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

import upcause
from training.functions import Generator, between, curve, distort, noise, source, standard, surface
from upcause.data.simulation import GRAPHS, RECIPES

# Narrow tables are many, since they are cheap and each has few links.
WIDTHS = {2: 0.58, 3: 0.14, 4: 0.08, 5: 0.05, 6: 0.05, 8: 0.045, 10: 0.04, 14: 0.015}
# The seeds of the tables for training.
GENERAL, DESIGNED = range(8000), range(8300, 8500)
FLAWS = {"hidden": 4, "measurement": 3, "rounding": 1.5, "outliers": 1.5, "mixed": 1.5, "serial": 1.5, "tangled": 1.5}


class Example(NamedTuple):
    values: np.ndarray
    graph: np.ndarray
    confounded: np.ndarray
    """The pairs with a hidden common cause and no edge, marked both ways."""
    observed: np.ndarray
    """False where a value was set from outside."""
    flaws: tuple[str, ...]


class Style(NamedTuple):
    """What one table's mechanisms have in common."""

    shapes: np.ndarray
    """How often a parent acts through a line, a monotone curve, and any curve."""
    normal_share: float
    noise_level: float
    weakest: float
    distorted: bool
    interacting: bool
    heteroscedastic: bool
    coarse_share: float


def draw_example(seed: int) -> Example:
    rng = np.random.default_rng([seed, 5])
    if seed in DESIGNED:
        return _designed(rng)
    variables = int(rng.choice(list(WIDTHS), p=list(WIDTHS.values())))
    rows = int(between(3000, 12_000, rng) if rng.random() < 0.05 and variables < 7 else between(50, 2500, rng))
    count = 0 if rng.random() < 0.45 else rng.choice([1, 2, 3], p=[0.65, 0.25, 0.1])
    weights = np.array([weight * (2 if flaw == "hidden" and variables < 4 else 1) for flaw, weight in FLAWS.items()])
    flaws = tuple(rng.choice(list(FLAWS), count, replace=False, p=weights / weights.sum()).tolist())
    if not flaws and rng.random() < 0.3:
        kind, shape = rng.choice(list(RECIPES)), rng.choice(GRAPHS)
        simulation = upcause.simulate(kind, variables=variables, rows=rows, graph=shape, seed=seed % 500)
        values, graph = simulation.data.to_numpy(), simulation.adjacency.to_numpy()
        return Example(values, graph, np.zeros_like(graph), np.ones(values.shape, bool), ())

    graph, hidden = _draw_graph(variables, "hidden" in flaws, rng)
    values, observed = _draw_values(graph, hidden, rows, flaws, rng)
    seen = graph[hidden:, hidden:]
    siblings = graph[:hidden, hidden:].T @ graph[:hidden, hidden:]
    confounded = siblings & ~seen & ~seen.T & ~np.eye(variables, dtype=bool)
    return Example(_as_recorded(values[:, hidden:], flaws, rng), seen, confounded, observed[:, hidden:], flaws)


def _designed(rng: Generator) -> Example:
    """Settings that are drawn independently, and instruments that respond to them in ways that no family has."""
    settings, size, rows = int(rng.integers(2, 6)), int(rng.integers(6, 10)), int(between(400, 8000, rng))
    values, graph = standard(rng.uniform(size=(rows, size))), np.zeros((size, size), bool)
    values[:, :settings] = np.round(values[:, :settings] * rng.choice([1.5, 10, 1000], settings))
    for child in range(settings, size):
        graph[rng.choice(settings, rng.integers(1, settings + 1), replace=False), child] = True
        parents = standard(values[:, graph[:, child]])
        weights = np.array([between(0.03, 1, rng) for _ in parents.T])
        signal = standard(parents @ weights)
        if rng.random() < 0.7:
            signal = (signal + 3) * np.exp(between(0.03, 0.6, rng) * surface(parents, between(0.6, 2, rng), rng))
        scale = between(0.01, 0.4, rng) * np.exp(rng.uniform(0, 0.6) * np.tanh(standard(signal)))
        values[:, child] = standard(signal) + scale * noise(rows, rng, 0.6)
    return Example(values, graph, np.zeros_like(graph), np.ones(values.shape, bool), ("designed",))


def _draw_graph(variables: int, has_hidden: bool, rng: Generator) -> tuple[np.ndarray, int]:
    """A DAG in causal order, whose first variables are hidden, and their number."""
    hidden = int(rng.integers(1, 2 + variables // 5)) if has_hidden else 0
    graph = np.zeros((hidden + variables, hidden + variables), bool)
    seen = graph[hidden:, hidden:]
    if variables > 4 and rng.random() < 0.25:  # A few regulators with many targets.
        for child in range(1, variables):
            pull = (0.3 + seen[:child].sum(axis=1)) ** 1.5
            seen[rng.choice(child, min(child, rng.choice([1, 1, 1, 2, 3])), False, pull / pull.sum()), child] = True
    else:
        share = min(2 * between(0.4, 2.2, rng) / (variables - 1), 0.85)
        seen[:] = np.triu(rng.random(seen.shape) < share, 1)
    for cause in range(hidden):
        children = np.sort(rng.choice(variables, min(variables, rng.choice([2, 2, 2, 3, 4])), replace=False))
        graph[cause, hidden + children] = True
        seen[children[0], children[1]] &= rng.random() < 0.25
    return graph, hidden


def _draw_style(rng: Generator) -> Style:
    shapes = [(1, 0, 0), (0.3, 0.7, 0), (0.3, 0.3, 0.4), (0, 0.2, 0.8)][rng.choice(4, p=[0.25, 0.25, 0.2, 0.3])]
    return Style(
        np.array(shapes),
        normal_share=rng.choice([0.0, 0.35, 1.0], p=[0.25, 0.5, 0.25]),
        noise_level=between(0.2, 1.2, rng) if rng.random() < 0.93 else between(0.01, 0.2, rng),
        weakest=rng.choice([0.4, 0.08], p=[0.65, 0.35]),
        distorted=rng.random() < 0.3,
        interacting=rng.random() < 0.15,
        heteroscedastic=rng.random() < 0.15,
        coarse_share=rng.choice([0.0, 0.3], p=[0.85, 0.15]),
    )


def _draw_values(
    graph: np.ndarray, hidden: int, rows: int, flaws: tuple[str, ...], rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    style, size = _draw_style(rng), len(graph)
    values, observed = np.empty((rows, size)), np.ones((rows, size), bool)
    if rng.random() < 0.07:
        for target, block in zip(rng.permutation(size)[:2], np.array_split(rng.permutation(rows), 4), strict=False):
            observed[block, target] = False
    group = rng.choice(3, rows, p=rng.dirichlet([4, 3, 0.7]))
    memory, mixing = rng.uniform(0.5, 0.97), rng.uniform(0.3, 1.0)
    for child in range(size):
        parents = values[:, graph[:, child]]
        own = (noise if parents.size else source)(rows, rng, style.normal_share)
        if "serial" in flaws and rng.random() < 0.85:
            own = standard(lfilter([1], [1, -memory], own))
        if "mixed" in flaws and rng.random() < mixing:
            own = standard(own + rng.normal(0, 1.2, 3)[group])
            parents = parents * (rng.normal(1, 0.5, 3)[group, None] if rng.random() < 0.4 else 1)
        value = _effect_of(parents, own, style, "tangled" in flaws, rng) if parents.size else own
        if style.distorted:
            value = distort(value, rng)
        if rng.random() < style.coarse_share and child >= hidden:
            value = _coarsened(value, rng)
        forced = rng.choice(value, rows) if rng.random() < 0.5 else rng.normal(rng.normal(), 1, rows)
        values[:, child] = np.where(observed[:, child], value, forced)
    return values, observed


def _effect_of(parents: np.ndarray, own: np.ndarray, style: Style, is_tangled: bool, rng: Generator) -> np.ndarray:
    shapes = (lambda values, _: values, distort, curve)
    parts = np.array([shapes[rng.choice(3, p=style.shapes)](parent, rng) for parent in parents.T])
    weights = np.array([between(style.weakest, 1.2, rng) * rng.choice([-1, 1]) for _ in parts])
    signal = weights @ parts
    if style.interacting and len(parts) > 1:
        signal += rng.uniform(0.4, 1) * standard(surface(parents[:, :3], 1.8, rng))
    if style.heteroscedastic:
        own = standard(own * np.exp(rng.uniform(0.2, 0.7) * np.tanh(curve(rng.choice(parents.T), rng))))
    if is_tangled:  # The noise enters in no form that a family has.
        own = standard(own + 1.5 * surface(np.column_stack([standard(signal), own]), 1.5, rng))
    return standard(signal + 0.75 * style.noise_level * between(0.7, 1.4, rng) * own)


def _coarsened(value: np.ndarray, rng: Generator) -> np.ndarray:
    """A flag, a rating or a count."""
    match rng.integers(3):
        case 0:
            return standard(1.0 * (value > np.quantile(value, rng.uniform(0.2, 0.8))))
        case 1:
            return standard(rng.binomial(rng.integers(3, 8), expit(1.5 * value)).astype(float))
    return standard(rng.poisson(between(1, 10, rng) * np.exp(0.7 * np.clip(value, -3, 3))).astype(float))


def _as_recorded(values: np.ndarray, flaws: tuple[str, ...], rng: Generator) -> np.ndarray:
    if "measurement" in flaws:
        levels = between(0.12, 0.7, rng) * rng.uniform(0.6, 1.4, values.shape[1])
        if rng.random() < 0.3:  # In proportion to the reading.
            values = values - values.min(axis=0) + rng.uniform(0.02, 0.5)
            values = standard(values * np.exp(0.5 * levels * rng.normal(size=values.shape)))
        else:
            values = standard(values + levels * rng.normal(size=values.shape))
    if rng.random() < 0.2:
        values = np.column_stack([distort(standard(column), rng) for column in values.T])
    if "outliers" in flaws:
        shape = values.shape if rng.random() < 0.6 else (len(values), 1)
        is_wild = rng.random(shape) < between(0.003, 0.05, rng)
        values = np.where(is_wild, between(2, 8, rng) * rng.normal(size=values.shape), values)
    if "rounding" in flaws:
        steps = between(0.1, 0.8, rng) * rng.uniform(0.5, 1.5, values.shape[1])
        values = np.round(values / steps)
    return values
