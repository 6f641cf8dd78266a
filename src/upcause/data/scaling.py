"""Remove a column's units."""

import numpy as np

from upcause.arrays import Floats


def standardise(values: Floats) -> Floats:
    """Give each column mean 0 and population deviation 1, even where its squares would overflow."""
    centred = values / np.exp2(np.frexp(np.abs(values).max(axis=0))[1] - 1)
    centred -= centred.mean(axis=0)
    return np.asarray(centred / centred.std(axis=0))
