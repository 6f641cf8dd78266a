"""Ranks, in which equal values share their middle place."""

import numpy as np
from scipy.special import ndtri

from upcause.arrays import Floats


def ranks(values: Floats) -> Floats:
    """Between 0 and 1."""
    _, level_of_row, repeats = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(((np.cumsum(repeats) - repeats / 2) / len(values))[level_of_row])


def normal_scores(values: Floats) -> Floats:
    return np.asarray(ndtri(ranks(values)))
