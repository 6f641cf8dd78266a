"""Networks of switches, such as genes: levels saturate, have a floor, and are read with noise."""

import numpy as np
from scipy.special import expit

from training.functions import Generator, between


def draw_switches(size: int, rows: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Readings and their graph. Every level is jolted at random in every row."""
    jolt = between(0.12, 0.3, rng)
    levels, graph = np.empty((rows, size)), np.zeros((size, size), bool)
    for child in range(size):
        count = min(child, rng.choice([0, 1, 1, 1, 2, 2, 3, 4]))
        parents = rng.choice(child, count, replace=False, p=np.ones(child) / child) if count else []
        graph[parents, child] = True
        switches = [_switch(levels[:, parent], rng) for parent in parents]
        active = (np.prod if rng.random() < 0.4 else np.mean)(switches, axis=0) if switches else 1.0
        floor = abs(rng.normal(0, 0.08))
        levels[:, child] = np.clip(floor + (1 - floor) * active + jolt * rng.normal(size=rows), 0, 1)
    readings = levels * np.exp(between(0.04, 0.2, rng) * rng.normal(size=levels.shape))
    return np.abs(readings + between(0.001, 0.03, rng) * rng.normal(size=levels.shape)), graph


def _switch(level: np.ndarray, rng: Generator) -> np.ndarray:
    """Hill's curve, rising or falling."""
    rising = expit(np.clip(rng.normal(2, 2), 1, 10) * np.log((level + 1e-6) / rng.uniform(0.01, 1)))
    return rising if rng.random() < 0.55 else 1 - rising
