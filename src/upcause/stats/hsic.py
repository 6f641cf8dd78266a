"""A test of independence: HSIC on ranks, in time that is near-linear in the rows."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import chdtrc

from upcause.arrays import Bools, Floats
from upcause.stats.ranks import normal_scores

# Gaussian kernels on normal scores. The wide one sees trends, and the narrow one sees waves and rings.
BANDWIDTHS = (1.0, 0.35)
LANDMARKS = np.linspace(-3.5, 3.5, 57)
FEATURES = 20
BLOCK = 4096
# Permutations take over under this many rows, or this many in which both samples are expected to be unusual.
FEW_ROWS, FEW_MEETINGS = 80, 10
SHUFFLES, COMMON_TIE = 2000, 0.04


@dataclass(frozen=True)
class Independence:
    statistic: float
    """The number of rows times the Hilbert-Schmidt independence criterion."""
    p_value: float


def hsic(first: Floats, second: Floats) -> Independence:
    """Test two finite samples of one length. Only ranks count, so heavy tails and units do not matter."""
    rows = len(first)
    scores = normal_scores(first), normal_scores(second)
    products, sums = np.zeros((2 * FEATURES, 2 * FEATURES)), np.zeros(2 * FEATURES)
    for start in range(0, rows, BLOCK):
        features = np.hstack([kernel_features(sample[start : start + BLOCK]) for sample in scores])
        products += features.T @ features
        sums += features.sum(axis=0)
    covariance = (products - np.outer(sums, sums) / rows) / rows
    statistic = rows * float(np.sum(covariance[:FEATURES, FEATURES:] ** 2))
    spectra = (
        np.linalg.eigvalsh(block) for block in (covariance[:FEATURES, :FEATURES], covariance[FEATURES:, FEATURES:])
    )
    # Under independence the statistic is a sum of chi-squares with these weights. Three cumulants give its tail.
    weights = np.outer(*spectra) * rows / (rows - 1)
    mean, squares, cubes = (float(np.sum(weights**power)) for power in (1, 2, 3))
    if mean < 1e-12:  # A sample is constant.
        return Independence(0.0, 1.0)
    freedom = squares**3 / cubes**2
    p_value = float(chdtrc(freedom, max(freedom + (statistic - mean) * squares / cubes, 0.0)))
    return Independence(statistic, _by_shuffling(*scores) if _is_sparse(*scores) else p_value)


def _is_sparse(first: Floats, second: Floats) -> bool:
    """Whether too few rows carry the statistic for the chi-squares to hold."""
    rows = len(first)
    return rows < FEW_ROWS or _unusual(first).sum() * _unusual(second).sum() < FEW_MEETINGS * rows


def _unusual(scores: Floats) -> Bools:
    """The rows without the median, which is the commonest value wherever most rows share one."""
    return np.asarray(scores != np.quantile(scores, 0.5, method="lower"))


def _by_shuffling(first: Floats, second: Floats) -> float:
    """The p-value among a fixed set of permutations. Only the partners of the sparser sample's unusual rows matter."""
    first, second = sorted((first, second), key=lambda scores: _unusual(scores).sum())
    order = np.lexsort((second, first))
    first, partners, rng = first[order], kernel_features(second[order]), np.random.default_rng(0)
    partners -= partners.mean(axis=0)
    rows = np.flatnonzero(_unusual(first))
    offsets = (kernel_features(first[rows]) - kernel_features(first[~_unusual(first)][:1])).T
    pairings = [rows, *(rng.choice(len(first), len(rows), replace=False) for _ in range(SHUFFLES - 1))]
    statistics = np.array([np.square(offsets @ partners[pairing]).sum() for pairing in pairings])
    is_equal = np.isclose(statistics, statistics[0], rtol=1e-9)
    # Equal statistics count half, unless they are so common that this would reject far too often.
    equal = is_equal.mean() * (0.5 if is_equal.mean() < COMMON_TIE else 1.0)
    return float(np.mean((statistics > statistics[0]) & ~is_equal) + equal)


def kernel(first: Floats, second: Floats) -> Floats:
    distances = (first[:, None] - second) ** 2
    return np.asarray(np.mean([np.exp(-0.5 * distances / width**2) for width in BANDWIDTHS], axis=0))


def kernel_features(scores: Floats) -> Floats:
    """Features whose inner products approximate `kernel`."""
    thousandths = np.rint((np.clip(scores, LANDMARKS[0], LANDMARKS[-1]) - LANDMARKS[0]) * 1000)
    return np.asarray(_tabulated_features()[thousandths.astype(np.int64)])


@cache
def _tabulated_features() -> Floats:
    """Nyström's approximation, at every thousandth."""
    sizes, axes = np.linalg.eigh(kernel(LANDMARKS, LANDMARKS))
    grid = np.linspace(LANDMARKS[0], LANDMARKS[-1], 7001)
    return np.asarray(kernel(grid, LANDMARKS) @ (axes[:, -FEATURES:] / np.sqrt(sizes[-FEATURES:])))
