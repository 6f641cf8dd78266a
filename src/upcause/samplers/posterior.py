"""What every sampler hands back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from upcause.arrays import Bools, Floats


@dataclass(frozen=True)
class Convergence:
    """Whether a sampler's numbers can be relied on, with the reasons as plain sentences."""

    converged: bool
    reasons: tuple[str, ...]
    r_hat: float | None = None
    effective_sample_size: float | None = None


@dataclass(frozen=True)
class Posterior:
    """A distribution over DAGs. In every matrix, the row is the cause and the column the effect."""

    edge_probabilities: Floats
    best_graph: Bools
    draw: Callable[[int, np.random.Generator], Bools]
    """Draws that many graphs, as an array of shape (count, d, d)."""
    convergence: Convergence
