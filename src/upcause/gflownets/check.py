"""Judge trained samplers from their own draws, without knowing the posterior.

Importance weights show what a policy gets wrong among the graphs that it draws. On large graphs they are too
uneven to use, and then the agreement of independent runs decides.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from upcause.arrays import Bools, Floats

# Weights can measure a policy's error if they are worth this many independent draws.
ENOUGH_EFFECTIVE = 100
# An error is a root mean square over at most this many pairs, so that absent edges cannot dilute it.
MOST_PAIRS = 400
WORST_EDGE = 0.2
# Untrained runs agree too, but their log weights spread by more than this per root of the variables.
SPREAD_PER_ROOT_VARIABLE = 0.5
FEWEST_VARIABLES_WITHOUT_WEIGHTS = 21


@dataclass(frozen=True)
class Check:
    variables: int
    draws: int
    effective_draws: float
    log_evidence: float
    elbo: float
    spread: float
    """The standard deviation of the log weights, as their deciles give it."""
    bias: float | None
    """How far weighting moves the edge probabilities, if the weights can tell."""
    disagreement: float
    """How far each run's edge probabilities are from their mean."""
    worst_gap: float
    tolerance: float

    @property
    def passed(self) -> bool:
        weights_agree = (
            self.variables >= FEWEST_VARIABLES_WITHOUT_WEIGHTS if self.bias is None else self.bias <= self.tolerance
        )
        even = self.spread <= SPREAD_PER_ROOT_VARIABLE * np.sqrt(self.variables)
        return bool(weights_agree and even and self.disagreement <= self.tolerance and self.worst_gap <= WORST_EDGE)

    @property
    def brief(self) -> str:
        error = max(self.bias or 0.0, self.disagreement)
        return f"error about {error:.3f}, efficiency {self.effective_draws / self.draws:.1%}"

    def __str__(self) -> str:
        weighting = (
            "They are too uneven to measure the error."
            if self.bias is None
            else f"Weighting would move the edge probabilities by {self.bias:.3f}."
        )
        return (
            f"The importance weights of {self.draws:,} draws have an effective sample size of "
            f"{self.effective_draws:,.0f}, and their logarithms spread by {self.spread:.2f}. {weighting} Independent "
            f"runs are {self.disagreement:.3f} from their mean, and {self.worst_gap:.2f} apart on the worst edge. "
            f"The tolerance is {self.tolerance:.3f}."
        )


def default_tolerance(variables: int) -> float:
    return float(np.clip(0.0006 * variables, 0.005, 0.03))


def check_draws(graphs: Bools, log_weights: Floats, tolerance: float) -> Check:
    """Judge draws with shape (runs, draws, ...). Each error has what chance alone would give taken off."""
    runs, count, size, _ = graphs.shape
    edges = graphs[:, :, graphs.any(axis=(0, 1))].astype(np.float32)
    pairs = min(size * (size - 1), MOST_PAIRS)
    own = edges.mean(axis=1, dtype=np.float64)
    mean = own.mean(axis=0)
    apart = np.sum(own.var(axis=0) - mean * (1.0 - mean) * (runs - 1) / (runs * count))

    log_weights = np.nan_to_num(log_weights.ravel(), nan=-1e30, posinf=-1e30, neginf=-1e30)
    log_total = logsumexp(log_weights)
    weights, pooled = np.exp(log_weights - log_total), edges.reshape(runs * count, -1)
    weighted, effective = weights @ pooled, 1.0 / (weights @ weights)
    unevenness = (weights - 1.0 / len(weights)) ** 2
    by_chance = (unevenness @ pooled) * (1.0 - 2.0 * weighted) + unevenness.sum() * weighted**2
    moved = np.sum((weighted - mean) ** 2 - by_chance)
    return Check(
        variables=size,
        draws=len(weights),
        effective_draws=float(effective),
        log_evidence=float(log_total - np.log(len(weights))),
        elbo=float(log_weights.mean()),
        spread=float(np.ptp(np.quantile(log_weights, [0.1, 0.9])) / 2.56),
        bias=float(np.sqrt(max(moved, 0.0) / pairs)) if effective >= ENOUGH_EFFECTIVE else None,
        disagreement=float(np.sqrt(max(apart, 0.0) / pairs)),
        worst_gap=float(np.ptp(own, axis=0).max(initial=0.0)),
        tolerance=tolerance,
    )
