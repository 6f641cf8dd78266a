"""What every sampler hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upcause.arrays import Bools, Floats, Ints

# An arrow with this probability, or this share of its link's, is firm.
FIRM = 0.9
# A link with this probability, in either direction, is likely.
LIKELY_ADJACENCY = 0.5

Draw = Callable[[int, np.random.Generator], Bools]
"""Draws that many graphs, as an array of shape (count, d, d)."""
JointDraws = Callable[[int, np.random.Generator], tuple[Bools, Floats]]
"""Draws graphs, and for each a vector of parameters per variable."""


@dataclass(frozen=True)
class Convergence:
    """Whether a sampler's numbers can be relied on, with the reasons as plain sentences."""

    converged: bool
    reasons: tuple[str, ...]
    """Why the run did or did not converge, whether parent sets were pruned, and how well the model fits."""
    pruned: bool = False
    """Whether some parent sets were left out of the posterior."""
    discount: float = 1.0
    """The most that a link's evidence was divided by, because rows resemble their neighbours."""
    r_hat: float | None = None
    """The worst split R-hat over the edges, for `mcmc`."""
    effective_sample_size: float | None = None
    """The smallest effective sample size over the edges, for `mcmc`; that of the importance weights, for a GFlowNet."""
    single_graph: bool = False
    """Whether the method found one graph, so that its probabilities are only 0 and 1."""
    log_evidence: float | None = None
    """A GFlowNet's estimate of the log of the sum of all graphs' weights."""
    elbo: float | None = None
    """The mean log importance weight, which bounds that from below."""


@dataclass(frozen=True)
class Posterior:
    """A distribution over DAGs. In every matrix, the row is the cause and the column the effect."""

    method: str
    edge_probabilities: Floats
    best_graph: Bools
    draw: Draw
    convergence: Convergence
    doubtful: Bools = field(default_factory=lambda: np.array(False))
    """The links whose direction a failed check puts in doubt."""
    unoriented: Bools = field(default_factory=lambda: np.array(False))
    """The links that a graph as good as the best one reverses."""
    all_clear: tuple[str, ...] = ()
    """What the checks say if they found nothing. It joins the reasons unless the data contradict the knowledge."""

    def __post_init__(self) -> None:
        for marks in ("doubtful", "unoriented"):  # Unless given, no link is marked.
            object.__setattr__(self, marks, np.broadcast_to(getattr(self, marks), self.best_graph.shape))

    def noting(self, *reasons: str, converged: bool = True, **fields: Any) -> "Posterior":
        """With more reasons in its convergence, and these other fields. A run that had not converged stays so."""
        before = self.convergence
        after = replace(before, converged=before.converged and converged, reasons=before.reasons + reasons, **fields)
        return replace(self, convergence=after)

    def rearranged(self, order: Ints) -> "Posterior":
        """The same posterior, with variable `order[k]` in place `k`."""
        return replace(
            self,
            edge_probabilities=_take(self.edge_probabilities, order),
            best_graph=_take(self.best_graph, order),
            doubtful=_take(self.doubtful, order),
            unoriented=_take(self.unoriented, order),
            draw=partial(_draw_rearranged, self.draw, order),
        )


def _draw_rearranged(draw: Draw, order: Ints, count: int, rng: np.random.Generator) -> Bools:
    return _take(draw(count, rng), order)


def _take(matrices: NDArray[Any], order: Ints) -> NDArray[Any]:
    return matrices.take(order, axis=-2).take(order, axis=-1)
