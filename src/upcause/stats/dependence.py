"""How much two samples depend on each other, in any smooth way."""

from functools import lru_cache

import numpy as np

from upcause.arrays import Floats, Ints

DEGREE = 5
# The standard deviation of `excess_between` for independent, continuous samples.
NULL_DEVIATION = DEGREE / np.sqrt(2)
# What a fit's errors of approximation leave, and what is clearly more.
USUAL_DEPENDENCE = 1.0
CLEAR_DEPENDENCE = USUAL_DEPENDENCE + 3.5 * NULL_DEVIATION


def rank_polynomials(values: Floats) -> Floats:
    """Orthonormal polynomials of the ranks, one per column, without the constant. Ties leave fewer."""
    _, level_of_row, repeats = np.unique(values, return_inverse=True, return_counts=True)
    if len(repeats) == len(values):
        return np.asarray(_without_ties(len(values))[level_of_row])
    return _polynomials(repeats, level_of_row)


@lru_cache(maxsize=2)
def _without_ties(rows: int) -> Floats:
    return _polynomials(np.ones(rows, np.int64), np.arange(rows))


def _polynomials(repeats: Ints, level_of_row: Ints) -> Floats:
    ranks = (2 * np.cumsum(repeats) - repeats) / len(level_of_row) - 1.0
    powers = np.polynomial.legendre.legvander(ranks[level_of_row], min(DEGREE, len(repeats) - 1))
    return np.asarray(np.linalg.qr(powers)[0][:, 1:] * np.sqrt(len(level_of_row)))


def excess_between(first: Floats, second: Floats) -> float:
    """From two samples' `rank_polynomials`, the nats that modelling their dependence would gain beyond chance.

    This is half of Neyman's smooth chi-square statistic, less its degrees of freedom.
    """
    products = first.T @ second
    return float((products**2).sum() / len(first) - products.size) / 2
