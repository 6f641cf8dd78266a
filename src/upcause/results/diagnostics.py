"""How far a result can be relied on."""

from dataclasses import dataclass

from upcause.calibration.known_directions import ONLY_KNOWN
from upcause.samplers.posterior import Convergence


@dataclass(frozen=True)
class Diagnostics(Convergence):
    """The verdict on a run. Printing it gives plain sentences."""

    notices: tuple[str, ...] = ()
    """What was done to the table, such as columns set aside."""

    @property
    def verdict(self) -> str:
        return "The run converged." if self.converged else "The run did NOT converge."

    @property
    def on_known_directions(self) -> tuple[str, ...]:
        """Those of the reasons that name the links which knowledge directs although a check failed."""
        return tuple(reason for reason in self.reasons if reason.startswith(ONLY_KNOWN))

    def __str__(self) -> str:
        return "\n".join((self.verdict, *self.reasons, *self.notices))
