"""Fit two samples as curves of one hidden normal variable, each with noise of its own."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from upcause.arrays import Floats
from upcause.runtime.compiled import compiled, inner
from upcause.stats.linalg import dot, invert, times
from upcause.stats.ranks import normal_scores
from upcause.stats.splines import curves

BINS, REACH, ROUNDS = 56, 3.2, 30
GRID = np.linspace(-3.2, 3.2, 40)
CURVES, STIFFNESS = 6, 0.3
# Without noise, the first sample would be the cause itself. The limits are shares of the robust spread.
LEAST_NOISE = (0.22, 0.1)
OUTLIER_DENSITY = 1e-4


class HiddenCause(NamedTuple):
    gain: float
    """The log likelihood of the fitted dependence, over independence, in nats per row."""
    misfit: float
    """What the fitted margins lose against the samples' own, in nats per row."""
    noise: float
    """The first sample's noise, as a share of its spread."""


def fit_hidden_cause(first: Floats, second: Floats) -> HiddenCause:
    """The samples must have no wide ties. The fit starts from the first as the hidden variable."""
    cells, centres, widths = np.empty((2, len(first)), np.int64), np.empty((2, BINS)), np.empty((2, BINS))
    for side, sample in enumerate((first, second)):
        cells[side] = np.clip((normal_scores(sample) / REACH + 1) * BINS / 2, 0, BINS - 1)
        edges = np.quantile(sample, ndtr(np.linspace(-REACH, REACH, BINS + 1)))
        edges = edges / max((edges[BINS * 3 // 4] - edges[BINS // 4]) / REACH, 0.2 * sample.std(), 1e-300)
        centres[side], widths[side] = (edges[1:] + edges[:-1]) / 2, np.diff(edges) + 1e-6
    counts = np.bincount(cells[0] * BINS + cells[1], minlength=BINS**2).reshape(BINS, BINS) / len(first)
    return HiddenCause(*_fit(counts, centres, widths, _basis(), STIFFNESS / len(first)))


@cache
def _basis() -> Floats:
    return np.column_stack([np.ones(len(GRID)), GRID, *curves(GRID, CURVES)])


@compiled
def _fit(counts: Floats, centres: Floats, widths: Floats, basis: Floats, ridge: float) -> tuple[float, float, float]:
    """Expectation and maximisation, on the shares of the rows in each pair of bins."""
    size = len(GRID)
    prior, margins = np.empty(size), np.zeros((2, BINS))
    shares, chances = np.zeros((2, BINS, size)), np.empty((2, BINS, size))
    for k in range(size):
        prior[k] = np.exp(-0.5 * GRID[k] ** 2) * (GRID[1] - GRID[0]) / np.sqrt(2 * np.pi)
    for i in range(BINS):
        for k in range(size):
            chances[0, i, k] = np.exp(-0.5 * ((((2 * i + 1) / BINS - 1) * REACH - GRID[k]) / 0.35) ** 2)
            for j in range(BINS):
                chances[1, j, k] = 1.0
    noise = 0.0
    for _ in range(ROUNDS):
        _share_out(counts, prior, chances, shares)
        noise = _refit(shares[0], centres[0], widths[0], basis, ridge, LEAST_NOISE[0], chances[0])
        _refit(shares[1], centres[1], widths[1], basis, ridge, LEAST_NOISE[1], chances[1])
    gain, misfit = _share_out(counts, prior, chances, shares), 0.0
    for i in range(BINS):
        for j in range(BINS):
            margins[0, i] += counts[i, j]
            margins[1, j] += counts[i, j]
    for side in range(2):
        for b in range(BINS):
            fitted = np.log(dot(chances[side, b], prior))
            gain -= margins[side, b] * fitted
            misfit += margins[side, b] * (np.log(margins[side, b] + 1e-12) - fitted)
    return gain, misfit, noise


@inner
def _share_out(counts: Floats, prior: Floats, chances: Floats, shares: Floats) -> float:
    """Share each bin's rows among the hidden values. Returns the mean log likelihood."""
    total, joint = 0.0, np.empty(len(prior))
    shares.fill(0.0)
    for i in range(BINS):
        for j in range(BINS):
            if counts[i, j] > 0:
                likelihood = 1e-300
                for k in range(len(prior)):
                    joint[k] = prior[k] * chances[0, i, k] * chances[1, j, k]
                    likelihood += joint[k]
                total += counts[i, j] * np.log(likelihood)
                for k in range(len(prior)):
                    shares[0, i, k] += joint[k] * (counts[i, j] / likelihood)
                    shares[1, j, k] += joint[k] * (counts[i, j] / likelihood)
    return total


@inner
def _refit(
    shares: Floats, centres: Floats, widths: Floats, basis: Floats, ridge: float, least: float, chances: Floats
) -> float:
    """Fit one sample's curve and noise, and write each bin's chance under each hidden value. Returns the noise."""
    size, terms = basis.shape
    products, along = np.zeros((terms, terms)), np.zeros(terms)
    for k in range(size):
        mass, total = 0.0, 0.0
        for b in range(BINS):
            mass += shares[b, k]
            total += shares[b, k] * centres[b]
        for i in range(terms):
            along[i] += total * basis[k, i]
            for j in range(terms):
                products[i, j] += mass * basis[k, i] * basis[k, j]
    for i in range(terms):
        products[i, i] += ridge * (0.1 if i > 1 else 1e-6)
    curve, variance = times(basis, times(invert(products)[0], along)), 0.0
    for b in range(BINS):
        for k in range(size):
            variance += shares[b, k] * max((centres[b] - curve[k]) ** 2 - widths[b] ** 2 / 6, 0.0)
    variance = max(variance, least**2)
    for k in range(size):
        total = 0.0
        for b in range(BINS):
            blurred = variance + widths[b] ** 2 / 12
            distance = 0.5 * (centres[b] - curve[k]) ** 2 / blurred
            density = np.exp(-distance) / np.sqrt(2 * np.pi * blurred) if distance < 14.0 else 0.0
            chances[b, k] = widths[b] * (density + OUTLIER_DENSITY / (1.0 + widths[b]))
            total += chances[b, k]
        for b in range(BINS):
            chances[b, k] /= total
    return float(np.sqrt(variance))
