"""The checked, numeric table that every method starts from."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from upcause.arrays import Bools, Floats, Ints
from upcause.data.cells import is_number
from upcause.data.kinds import Kind, code_of, kind_of
from upcause.data.names import find_column, listing
from upcause.data.scaling import CELLS_PER_BLOCK
from upcause.errors import InputError

# The least share of complete rows that evidence is weighed by.
LEAST_COMPLETE = 0.05


@dataclass(frozen=True)
class Table:
    """Finite columns, none of them constant."""

    names: tuple[Hashable, ...]
    kinds: tuple[Kind, ...]
    levels: tuple[tuple[Hashable, ...], ...]
    """For each column, what its values 0, 1, ... stand for. Empty if they stand for themselves."""
    values: Floats
    missing: Bools
    """The cells whose values are stand-ins."""
    observed: Bools
    """False where a column was set from outside, so that the row does not count towards its mechanism."""
    row_labels: pd.Index
    unused: tuple[Hashable, ...] = ()
    """The columns that were excluded or set aside."""
    source: str = "the table"
    form: str = ""
    """How the file was laid out, as a phrase that follows `source`."""
    notices: tuple[str, ...] = ()
    declared: tuple[Hashable, ...] = ()
    """The columns that the user gave a kind or a role, which are never set aside."""
    limits: Floats | None = None
    """For a cell that is only known to lie beyond a limit, that limit; else NaN. Its value is on the right side."""
    options: str = ""
    """The arguments that `read_table` was given after the path, as they would be typed."""

    @classmethod
    def of(cls, names: tuple[Hashable, ...], values: Floats) -> "Table":
        """From complete numbers that were all observed."""
        kinds, observed = tuple(map(kind_of, values.T)), np.ones(values.shape, bool)
        return cls(names, kinds, ((),) * len(names), values, ~observed, observed, pd.RangeIndex(len(values)))

    @property
    def unordered(self) -> Bools:
        """Which columns hold categories without an order."""
        return np.array([kind == Kind.CATEGORICAL for kind in self.kinds])

    @property
    def censored(self) -> Bools:
        """Which cells have a limit, in a shape that broadcasts to theirs."""
        return np.zeros((1, 1), bool) if self.limits is None else ~np.isnan(self.limits)

    def rearranged(self, rows: Ints, columns: Ints) -> "Table":
        return replace(
            self,
            names=tuple(self.names[column] for column in columns),
            kinds=tuple(self.kinds[column] for column in columns),
            levels=tuple(self.levels[column] for column in columns),
            values=_gathered(self.values, rows, columns),
            missing=_gathered(self.missing, rows, columns),
            observed=_gathered(self.observed, rows, columns),
            row_labels=self.row_labels[rows],
            limits=None if self.limits is None else _gathered(self.limits, rows, columns),
        )

    def on_rows(self, rows: Ints) -> "Table":
        return self.rearranged(rows, np.arange(len(self.names)))

    def noting(self, *notices: str) -> "Table":
        return replace(self, notices=(*self.notices, *notices))

    def without(self, reasons: dict[int, str]) -> "Table":
        """Set columns aside. Each reason completes "it ..."."""
        if not reasons:
            return self
        names = {self.names[column]: reason for column, reason in reasons.items()}
        kept = np.setdiff1d(np.arange(len(self.names)), list(reasons))
        narrower = self.rearranged(np.arange(len(self.values)), kept).noting(
            *set_aside(names, len(kept), self.declared)
        )
        return replace(narrower, unused=(*self.unused, *names))

    def place(self, name: Hashable, where: str) -> int:
        """The position of the column that a user names. `where` says who named it, for the error."""
        if str(name) in map(str, self.unused):
            raise InputError(f"{where} names {name!r}, which was excluded or set aside, and so is not in the result.")
        return find_column(name, self.names, where)

    def encode(self, column: int, cell: object) -> float:
        """The value for a cell as the user writes it."""
        name, levels = self.names[column], self.levels[column]
        value = code_of(cell, levels) if levels else np.nan
        if np.isnan(value) and self.kinds[column] == Kind.CATEGORICAL and levels:
            raise InputError(f"Column {name!r} has no value {cell!r}. Its values are {listing(levels)}.")
        if np.isnan(value):  # The place among ordered words serves too.
            value = float(pd.to_numeric(cell, errors="coerce")) if np.isscalar(cell) else np.nan  # type: ignore[call-overload]
            if not np.isfinite(value) or (levels and not (value in range(len(levels)) and _are_words(levels))):
                wanted = f"one of {listing(levels)}" if levels else "a finite number"
                raise InputError(f"Column {name!r} cannot be {cell!r}. Give {wanted}.")
        if self.kinds[column] == Kind.CATEGORICAL and value not in self.values[:, column]:
            raise InputError(
                f"Column {name!r} never has the value {cell!r} in the rows used, so it cannot be set to it."
            )
        return value

    def decode(self, column: int, values: Floats) -> Any:
        """The cells that values stand for."""
        if levels := self.levels[column]:
            return pd.Series(levels).to_numpy()[np.clip(np.rint(values), 0, len(levels) - 1).astype(np.int64)]
        return values

    def as_frame(self, values: Floats) -> pd.DataFrame:
        cells = pd.DataFrame({column: self.decode(column, own) for column, own in enumerate(values.T)})
        return cells.set_axis(pd.Index(list(self.names)), axis=1)


def _gathered(cells: NDArray[Any], rows: Ints, columns: Ints) -> NDArray[Any]:
    """In blocks, between which Ctrl-C gets through."""
    gathered, step = np.empty((len(rows), len(columns)), cells.dtype), CELLS_PER_BLOCK // max(len(columns), 1)
    for start in range(0, len(rows), step):
        gathered[start : start + step] = cells.T[columns[:, None], rows[start : start + step]].T
    return gathered


def _are_words(levels: tuple[Hashable, ...]) -> bool:
    """Whether a number can only mean a place among the levels."""
    return all(isinstance(level, bool) or not is_number(str(level)) for level in levels)


def varying_columns(values: Floats, counted: Bools) -> Bools:
    """Which columns have more than one value among the cells that are counted."""
    highest = values.max(axis=0, where=counted, initial=-np.inf)
    return np.asarray(highest > values.min(axis=0, where=counted, initial=np.inf))


def complete_share(missing: Bools) -> float:
    """The share of the rows with none of these cells missing."""
    return max(1.0 - float(np.mean(missing.any(axis=1))), LEAST_COMPLETE)


def set_aside(reasons: dict[Hashable, str], kept: int, declared: tuple[Hashable, ...]) -> list[str]:
    """A notice for each column, or an error if too few are `kept` or one was `declared`."""
    for name in filter(declared.__contains__, reasons):
        raise InputError(
            f"Column {str(name)!r} {reasons[name]}. It is named in `kinds` or `context`, so it is not set aside "
            "unasked. Mend that, or exclude the column."
        )
    notices = [f"Column {str(name)!r} is set aside: it {reason}." for name, reason in reasons.items()]
    if kept < 2:
        raise InputError(" ".join([f"At least 2 usable columns are needed, and the table has {kept}.", *notices[:5]]))
    return notices
