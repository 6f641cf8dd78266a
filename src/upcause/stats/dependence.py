"""How much two samples depend on each other, in any smooth way."""

import numpy as np

from upcause.arrays import Floats

DEGREE = 5
# The standard deviation of `excess_dependence` for independent, continuous samples.
NULL_DEVIATION = DEGREE / np.sqrt(2)


def rank_polynomials(values: Floats) -> Floats:
    """Orthonormal polynomials of the ranks, one per column, without the constant. Ties leave fewer."""
    _, level_of_row, repeats = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (2 * np.cumsum(repeats) - repeats) / len(values) - 1.0
    powers = np.polynomial.legendre.legvander(ranks[level_of_row], min(DEGREE, len(repeats) - 1))
    return np.asarray(np.linalg.qr(powers)[0][:, 1:] * np.sqrt(len(values)))


def excess_dependence(first: Floats, second: Floats) -> float:
    """The log likelihood, in nats, that modelling the dependence would gain beyond chance.

    This is half of Neyman's smooth chi-square statistic, less its degrees of freedom. Pairs with a NaN are skipped.
    """
    known = ~np.isnan(first + second)
    first, second = first[known], second[known]
    if len(first) < 2:
        return 0.0
    products = rank_polynomials(first).T @ rank_polynomials(second)
    return float((products**2).sum() / len(first) - products.size) / 2
