"""Random curves, distortions and distributions."""

import numpy as np
from scipy.special import expit

Generator = np.random.Generator


def standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)


def between(low: float, high: float, rng: Generator) -> float:
    """A draw that is uniform on a log scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def surface(inputs: np.ndarray, widths: float | np.ndarray, rng: Generator) -> np.ndarray:
    """A draw of a Gaussian process at each row of `inputs`, by random waves."""
    frequencies = rng.normal(size=(inputs.shape[1], 48))
    return np.cos(inputs / widths @ frequencies + rng.uniform(0, 2 * np.pi, 48)) @ rng.normal(size=48) / np.sqrt(24)


def warp(values: np.ndarray, width: float, rng: Generator) -> np.ndarray:
    """An increasing curve whose log slope is a Gaussian process."""
    grid = np.linspace(values.min(), values.max() + 1e-9, 400)
    slopes = np.exp(rng.uniform(0.5, 1.5) * surface(grid[:, None], width, rng))
    return standard(np.interp(values, grid, np.cumsum(slopes)))


def distort(values: np.ndarray, rng: Generator) -> np.ndarray:
    """An increasing curve of standardised values."""
    match rng.integers(5):
        case 0:
            sign = rng.choice([-1, 1])
            return standard(sign * np.exp(sign * rng.uniform(0.3, 1.0) * np.clip(values, -6, 6)))
        case 1:
            return standard(expit(rng.uniform(0.8, 2.5) * (values - rng.uniform(-1, 1))) + 1e-3 * values)
        case 2:
            return standard(values + rng.uniform(0.05, 0.6) * values**3)
    return warp(values, rng.uniform(1.5, 4), rng)


def curve(values: np.ndarray, rng: Generator) -> np.ndarray:
    """A smooth curve that need not be monotone."""
    if rng.random() < 0.2:
        return standard(np.hypot(rng.uniform(0.5, 3), values + rng.uniform(-1, 1)))
    return standard(surface(values[:, None], between(0.6, 2.5, rng), rng))


def noise(rows: int, rng: Generator, normal_share: float) -> np.ndarray:
    if rng.random() < normal_share:
        return rng.normal(size=rows)
    shapes = (
        lambda: rng.uniform(size=rows),
        lambda: rng.laplace(size=rows),
        lambda: rng.gamma(between(1, 8, rng), size=rows) * rng.choice([-1, 1]),
        lambda: rng.standard_t(between(3, 10, rng), size=rows),
        lambda: warp(rng.normal(size=rows), between(1, 5, rng), rng),
    )
    return standard(shapes[rng.integers(len(shapes))]())


def source(rows: int, rng: Generator, normal_share: float) -> np.ndarray:
    """A variable without causes, which may also be a mixture."""
    if rng.random() > 0.2 * (1 - normal_share):
        return noise(rows, rng, normal_share)
    count = rng.integers(2, 5)
    group = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 3.0)))
    return standard(rng.normal(0, 2, count)[group] + rng.uniform(0.4, 1.5, count)[group] * rng.normal(size=rows))
