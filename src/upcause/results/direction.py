"""The answer to `direction`."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from upcause.calibration.checks import NOTABLE_INFLATION
from upcause.data.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["x->y", "y->x", "undecided", "independent"]


@dataclass(frozen=True)
class Direction:
    probability: float
    """That x causes y, given that one of them causes the other."""
    verdict: Verdict
    """An arrow is named at a probability of 0.9."""
    lead: float
    """By how many nats the mechanisms of `discover` fit x -> y better than y -> x."""
    discount: float
    """What the evidence was divided by, because rows resemble their neighbours."""
    names: tuple[Hashable, ...]
    _table: Table = field(compare=False)

    @property
    def notices(self) -> tuple[str, ...]:
        """What was done to the columns."""
        series = f"The rows look like a time series, so the evidence is divided by {self.discount:.1f}."
        return (*self._table.notices, *[series] * (self.discount >= NOTABLE_INFLATION))

    @property
    def summary(self) -> str:
        x, y = (repr(str(name)) for name in self.names)
        cause, effect, probability = (
            (x, y, self.probability) if self.probability >= 0.5 else (y, x, 1 - self.probability)
        )
        if self.verdict == "independent":
            return f"{x} and {y} look independent."
        if self.verdict == "undecided":
            return f"Undecided: if one causes the other, {cause} causes {effect} with probability {probability:.2f}."
        return f"{cause} causes {effect} with probability {min(probability, 0.99):.2f}, if one causes the other."

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Draw the fit and the residuals of both directions, on `figure` or on a new one."""
        from upcause.results.direction_plot import plot_direction

        return plot_direction(self._table, self.names, self.probability, figure)

    def __repr__(self) -> str:
        return "\n".join((self.summary, *self.notices))
