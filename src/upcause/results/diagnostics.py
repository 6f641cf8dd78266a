"""How far a result can be relied on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostics:
    """The verdict on a run. Printing it gives plain sentences."""

    converged: bool
    reasons: tuple[str, ...]
    """Why the run did or did not converge, whether parent sets were pruned, and how well the model fits."""
    notices: tuple[str, ...] = ()
    """What was done to the table, such as columns set aside."""
    pruned: bool = False
    """Whether some parent sets were left out of the posterior."""
    discount: float = 1.0
    """What the evidence for directions was divided by, because the mechanisms did not fit."""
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

    @property
    def verdict(self) -> str:
        return "The run converged." if self.converged else "The run did NOT converge."

    def __str__(self) -> str:
        return "\n".join((self.verdict, *self.reasons, *self.notices))
