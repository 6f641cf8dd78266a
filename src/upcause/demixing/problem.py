"""What a method that finds one graph is given, and what it hands back."""

from dataclasses import dataclass
from typing import Protocol

from upcause.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Problem:
    values: Floats
    """Standardised, with shape (rows, variables)."""
    observed: Bools
    """False where a cell was set from outside."""
    log_prior: Floats
    """By the number of parents."""
    allowed: Bools
    required: Bools
    """Both are indexed by [cause, effect]."""
    copies: float = 1.0
    """How many times over a chance pattern counts, because rows were copied or resampled."""

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def variables(self) -> int:
        return int(self.values.shape[1])


class Equations(Protocol):
    """`g⁻¹(x) = f(parents) + noise` for every variable. Values are standardised, with shape (rows, variables)."""

    @property
    def coefficients(self) -> Floats | None:
        """Where `f` is linear in the parents' `g⁻¹`, its weights by [cause, effect]."""

    @property
    def distorted(self) -> bool:
        """False if `g` is the identity."""

    def undistort(self, values: Floats) -> Floats:
        """`g⁻¹`, which has mean 0 and variance 1 on the rows that were fitted."""

    def drive(self, values: Floats) -> Floats:
        """`f`."""


@dataclass(frozen=True)
class Fit:
    graph: Bools
    order: Ints
    equations: Equations
    unoriented: Bools
    """The links, marked both ways, that fit about as well reversed."""
    converged: bool
    reasons: tuple[str, ...]
