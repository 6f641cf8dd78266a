"""What every sampler hands back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upcause.arrays import Bools, Floats, Ints

Draw = Callable[[int, np.random.Generator], Bools]
"""Draws that many graphs, as an array of shape (count, d, d)."""
JointDraws = Callable[[int, np.random.Generator], tuple[Bools, Floats]]
"""Draws graphs, and for each a vector of parameters per variable."""


@dataclass(frozen=True)
class Convergence:
    """Whether a sampler's numbers can be relied on, with the reasons as plain sentences."""

    converged: bool
    reasons: tuple[str, ...]
    pruned: bool = False
    discount: float = 1.0
    r_hat: float | None = None
    effective_sample_size: float | None = None
    single_graph: bool = False
    log_evidence: float | None = None
    elbo: float | None = None


@dataclass(frozen=True)
class Posterior:
    """A distribution over DAGs. In every matrix, the row is the cause and the column the effect."""

    method: str
    edge_probabilities: Floats
    best_graph: Bools
    draw: Draw
    convergence: Convergence
    doubtful: Bools | None = None
    """The links whose mechanism does not fit, where that was checked."""
    unoriented: Bools | None = None
    """The links that a graph as good as the best one reverses."""

    def rearranged(self, order: Ints) -> "Posterior":
        """The same posterior, with variable `order[k]` in place `k`."""
        return replace(
            self,
            edge_probabilities=_take(self.edge_probabilities, order),
            best_graph=_take(self.best_graph, order),
            doubtful=None if self.doubtful is None else _take(self.doubtful, order),
            unoriented=None if self.unoriented is None else _take(self.unoriented, order),
            draw=partial(_draw_rearranged, self.draw, order),
        )


def _draw_rearranged(draw: Draw, order: Ints, count: int, rng: np.random.Generator) -> Bools:
    return _take(draw(count, rng), order)


def _take(matrices: NDArray[Any], order: Ints) -> NDArray[Any]:
    return matrices.take(order, axis=-2).take(order, axis=-1)
