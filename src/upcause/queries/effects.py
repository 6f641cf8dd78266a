"""The effect of one variable on another, in the user's terms."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from upcause.arrays import Bools, Floats
from upcause.data.kinds import MOST_ORDINAL_LEVELS, Kind
from upcause.data.names import listing
from upcause.data.table import Table
from upcause.equations.system import System
from upcause.errors import InputError
from upcause.graphs.features import downstream
from upcause.queries.interventions import adjustment_sets, mean_outcomes

INTERVAL = 0.05, 0.95
CURVE_POINTS = 15


@dataclass(frozen=True)
class Estimate:
    """A posterior mean with its 90% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Floats) -> "Estimate":
        return Estimate(float(draws.mean()), *np.quantile(draws, INTERVAL).tolist())

    def __str__(self) -> str:
        return f"{shown(self.mean)} (90% interval {shown(self.low)} to {shown(self.high)})"


@dataclass(frozen=True, repr=False)
class Effect(Estimate):
    """The total effect: how the outcome's mean changes when the cause is set to `end` in place of `start`."""

    cause: Hashable
    outcome: Hashable
    start: Hashable
    end: Hashable
    level: Hashable | None
    """For an outcome with named values, the one whose probability changes."""
    direct: Estimate
    """With the outcome's other parents held at their values."""
    probability_of_no_effect: float
    """That no directed path leads from the cause to the outcome."""
    if_any: Estimate | None
    """The total effect over the graphs that have such a path, if any does."""
    adjustment_set: tuple[Hashable, ...]
    adjustment_probability: float
    """The share of those graphs that call for exactly this set."""
    outside_data: bool
    notes: tuple[str, ...]
    draws: Floats = field(compare=False)

    def __str__(self) -> str:
        cause, outcome = repr(str(self.cause)), repr(str(self.outcome))
        what = outcome if self.level is None else f"the probability that {outcome} is {self.level!r}"
        total = Estimate(self.mean, self.low, self.high)
        lines = [
            f"Setting {cause} to {shown(self.end)} in place of {shown(self.start)} changes {what} by {total}.",
            f"The direct effect is {self.direct}.",
            f"The probability of no effect at all is {self.probability_of_no_effect:.2f}.",
        ]
        if self.if_any and self.probability_of_no_effect >= INTERVAL[0]:
            lines.append(f"If there is an effect, it is {self.if_any}.")
        if self.if_any:
            adjusted = listing(self.adjustment_set) or "nothing"
            lines.append(f"A regression should likeliest adjust for {adjusted} ({self.adjustment_probability:.2f}).")
        return "\n".join((*lines, *self.notes))

    __repr__ = __str__


@dataclass(frozen=True)
class Question:
    """A cause and an outcome, as places in a table."""

    table: Table
    cause: int
    outcome: int
    level: float | None

    @classmethod
    def of(cls, table: Table, cause: Hashable, outcome: Hashable, level: object) -> "Question":
        ends = table.place(cause, "The cause"), table.place(outcome, "The outcome")
        if ends[0] == ends[1]:
            raise InputError(f"The cause and the outcome are both {cause!r}. Name two different columns.")
        levels, kind = table.levels[ends[1]], table.kinds[ends[1]]
        if level is None and len(levels) > 2 and kind == Kind.CATEGORICAL:
            raise InputError(
                f"Column {outcome!r} holds categories, which have no mean. As the level, name the one whose "
                f"probability you want: {listing(levels)}."
            )
        if level is None:
            return cls(table, *ends, 1.0 if len(levels) == 2 else None)
        value = table.encode(ends[1], level)
        if np.mean(table.values[:, ends[1]] == value) <= (0.01 if kind in (Kind.CONTINUOUS, Kind.COUNT) else 0.0):
            raise InputError(f"Column {outcome!r} hardly ever has the value {level!r}. Name another level, or none.")
        return cls(table, *ends, value)

    def usual_change(self) -> tuple[float, float]:
        """From the lower to the upper quartile, or between the two commonest values if that is no change."""
        column = self.table.values[:, self.cause]
        low, high = np.quantile(column, [0.25, 0.75], method="nearest").tolist()
        if low == high or self.table.unordered[self.cause]:
            levels, repeats = np.unique(column, return_counts=True)
            low, high = np.sort(levels[np.argsort(-repeats, kind="stable")[:2]]).tolist()
        return low, high

    def usual_doses(self) -> list[float]:
        column = self.table.values[:, self.cause]
        levels = np.unique(column)
        if len(levels) <= MOST_ORDINAL_LEVELS or self.table.unordered[self.cause]:
            return list(levels.tolist())
        doses = np.linspace(np.quantile(column, 0.02), np.quantile(column, 0.98), CURVE_POINTS)
        return list(np.unique(np.rint(doses) if self.table.kinds[self.cause] == Kind.COUNT else doses).tolist())

    def means(
        self, system: System, graphs: Bools, doses: list[float], rng: np.random.Generator, direct: bool
    ) -> Floats:
        return mean_outcomes(system, graphs, (self.cause, self.outcome), doses, rng, level=self.level, direct=direct)

    def cell(self, column: int, value: float) -> Hashable:
        cell: Hashable = self.table.decode(column, np.array([value])).tolist()[0]
        return cell


def estimate_effect(
    question: Question,
    system: System,
    graphs: Bools,
    doses: list[float],
    notes: Iterable[str],
    rng: np.random.Generator,
) -> Effect:
    table, cause, outcome = question.table, question.cause, question.outcome
    total, direct = (np.diff(question.means(system, graphs, doses, rng, own))[:, 0] for own in (False, True))
    has_path = downstream(graphs, np.arange(len(table.names)) == cause)[:, outcome]
    sets, counts = np.unique(adjustment_sets(graphs[has_path], cause, outcome), axis=0, return_counts=True)
    likeliest = np.flatnonzero(sets[counts.argmax()]).tolist() if has_path.any() else []
    outside = outside_notes(table, [(cause, dose) for dose in doses])
    if table.levels[outcome] and question.level is None:
        outside = [*outside, f"The outcome is counted in steps along {listing(table.levels[outcome])}."]
    return Effect(
        **vars(Estimate.of(total)),
        cause=table.names[cause],
        outcome=table.names[outcome],
        start=question.cell(cause, doses[0]),
        end=question.cell(cause, doses[1]),
        level=None if question.level is None else question.cell(outcome, question.level),
        direct=Estimate.of(direct),
        probability_of_no_effect=float(1.0 - has_path.mean()),
        if_any=Estimate.of(total[has_path]) if has_path.any() else None,
        adjustment_set=tuple(table.names[at] for at in likeliest),
        adjustment_probability=float(counts.max(initial=0) / max(has_path.sum(), 1)),
        outside_data=any(is_outside(table, cause, dose) for dose in doses),
        notes=(*outside, *notes),
        draws=total,
    )


def estimate_curve(
    question: Question, system: System, graphs: Bools, doses: list[float], rng: np.random.Generator
) -> pd.DataFrame:
    means, cause = question.means(system, graphs, doses, rng, False), question.cause
    curve = pd.DataFrame([vars(Estimate.of(own)) for own in means.T], columns=["mean", "low", "high"])
    curve.insert(0, "dose", question.table.decode(cause, np.array(doses)))
    return curve.assign(outside_data=[is_outside(question.table, cause, dose) for dose in doses])


def is_outside(table: Table, column: int, value: float) -> bool:
    return not table.values[:, column].min() <= value <= table.values[:, column].max()


def outside_notes(table: Table, settings: Iterable[tuple[int, float]]) -> list[str]:
    return [
        f"{value:g} lies outside the data, in which {str(table.names[column])!r} runs from "
        f"{table.values[:, column].min():g} to {table.values[:, column].max():g}. The answer is an extrapolation, "
        "and may be far off."
        for column, value in settings
        if is_outside(table, column, value)
    ]


def shown(cell: Hashable) -> str:
    """A number to three digits, or to its whole part if that has more. Text is quoted."""
    if not isinstance(cell, float):
        return repr(cell)
    return f"{cell:.0f}" if 1000 <= abs(cell) < 1e9 else f"{cell + 0.0:.3g}"
