"""Whether Markov chains agree, for many yes-or-no features at once."""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Floats


class Agreement(NamedTuple):
    """One value per feature. A feature that never changes has R-hat 1 and no error."""

    mean: Floats
    r_hat: Floats
    effective_sample_size: Floats
    standard_error: Floats


def agreement(batch_means: Floats, batch_size: int) -> Agreement:
    """Split R-hat and batch-means effective sample size, from means of shape (chains, batches, features).

    The number of batches is even, and each holds `batch_size` draws.
    """
    chains, batches, features = batch_means.shape
    mean = batch_means.mean(axis=(0, 1))
    halves = batch_means.reshape(2 * chains, batches // 2, features).mean(axis=1)
    length = batch_size * batches // 2
    within = (halves * (1.0 - halves)).mean(axis=0) * length / (length - 1)
    between = halves.var(axis=0, ddof=1)
    # Batches that are shorter than the chain's memory understate the error, which the halves then show.
    error = np.maximum(batch_means.var(axis=(0, 1), ddof=1) / (chains * batches), between / (4 * chains))
    draws = chains * batches * batch_size
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = np.where(between > 0, np.sqrt((length - 1) / length + between / within), 1.0)
        effective = np.where(error > 0, np.minimum(mean * (1.0 - mean) / error, draws), draws)
    return Agreement(mean, r_hat, effective, np.sqrt(error))
