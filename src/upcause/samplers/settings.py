"""Settings objects, which `method=` takes in place of a method's name."""

from dataclasses import dataclass
from typing import ClassVar

from upcause.errors import InputError


@dataclass(frozen=True)
class Exact:
    """Sum over all DAGs. It takes up to 20 variables, and its draws are independent."""

    name: ClassVar[str] = "exact"


@dataclass(frozen=True, kw_only=True)
class MCMC:
    """Markov chains over DAGs, which run until they agree."""

    name: ClassVar[str] = "mcmc"

    chains: int = 4
    """How many independent chains to compare."""
    max_sweeps: int | None = None
    """When to give up. A sweep is one move per variable. The default shrinks as the table gets wider."""

    def __post_init__(self) -> None:
        if not isinstance(self.chains, int) or self.chains < 2:
            raise InputError(f"MCMC needs 2 or more chains to compare, not {self.chains!r}.")
        if self.max_sweeps is not None and (not isinstance(self.max_sweeps, int) or self.max_sweeps < 1):
            raise InputError(f"max_sweeps must be a whole number, 1 or more, not {self.max_sweeps!r}.")
