"""The checked, numeric table that every method starts from."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from upcause.arrays import Floats, Ints
from upcause.data.cells import MISSING, tidy
from upcause.data.kinds import (
    MOST_CATEGORIES,
    Kind,
    Unusable,
    as_categories,
    as_numbers,
    is_counter,
    is_identifier,
    kind_of,
)
from upcause.data.names import find_column, listing
from upcause.data.reading import read_table
from upcause.data.scaling import standardise
from upcause.errors import InputError

FEWEST_ROWS = 5
MOST_COLUMNS = 1000


@dataclass(frozen=True)
class Table:
    """Complete, finite columns, none of them constant."""

    names: tuple[Hashable, ...]
    kinds: tuple[Kind, ...]
    values: Floats
    row_weights: Ints
    """How often each row counts towards each column's mechanism: 0 where that column was set from outside."""
    row_labels: pd.Index
    unused: tuple[Hashable, ...]
    """The columns that were excluded or set aside."""
    source: str
    form: str
    """How the file was laid out, as a phrase that follows `source`."""
    notices: tuple[str, ...]

    def rearranged(self, rows: Ints, columns: Ints) -> "Table":
        return replace(
            self,
            names=tuple(self.names[column] for column in columns),
            kinds=tuple(self.kinds[column] for column in columns),
            values=self.values[rows[:, None], columns],
            row_weights=self.row_weights[rows[:, None], columns],
            row_labels=self.row_labels[rows],
        )


def as_table(
    source: Any, *, exclude: Iterable[Hashable] = (), interventions: Hashable | None = None, discrete: bool = False
) -> Table:
    """Check a path, a pandas, polars or Arrow frame, or a 2-D array, and leave it unchanged.

    If `discrete`, every column holds categories.
    """
    frame = _without_blanks(_as_frame(source))
    everything: list[Hashable] = list(frame.columns)
    if repeated := [name for name, count in Counter(map(str, everything)).items() if count > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}. Give each column its own name.")
    excluded = {find_column(name, everything, "exclude") for name in _as_names(exclude)}
    if interventions is not None:
        excluded.add(marker := find_column(interventions, everything, "interventions"))
    if len(everything) - len(excluded) > MOST_COLUMNS:
        raise InputError(
            f"The table has {len(everything) - len(excluded):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Exclude some, or transpose the table if its variables are in rows."
        )
    _require_rows(len(frame), "")

    decimal, convert = frame.attrs.get("decimal"), as_categories if discrete else as_numbers
    read = {name: convert(frame.iloc[:, at], decimal) for at, name in enumerate(everything) if at not in excluded}
    columns, notices = _usable(read)
    values = np.column_stack(list(columns.values()))
    complete = np.asarray(~np.isnan(values).any(axis=1))
    if not complete.all():
        notices.append(_missing_notice(columns, int(complete.sum()), len(complete)))
        columns, more = _usable({name: column[complete] for name, column in columns.items()})
        notices += more
    columns, more = (_few_valued(columns), []) if discrete else _without_repeats(columns)

    names, values = list(columns), np.column_stack(list(columns.values()))
    weights = np.ones(values.shape, np.int64)
    if interventions is not None:
        weights = _observed(frame.iloc[:, marker][complete], everything)[:, [everything.index(name) for name in names]]
        for name, column, counts in zip(names, values.T, weights.T, strict=True):
            if counts.sum() < FEWEST_ROWS or np.ptp(column[counts > 0]) == 0:
                raise InputError(
                    f"Column {name!r} is set from outside in nearly every row where it varies. "
                    f"Leave it out of {interventions!r}, and put it in the first tier of `knowledge` instead."
                )
    unused = tuple(name for name in everything if name not in columns)
    source, form = frame.attrs.get("source", "the table"), frame.attrs.get("form", "")
    kinds = (Kind.CATEGORICAL,) * len(names) if discrete else tuple(map(kind_of, values.T))
    labels = frame.index[complete]
    return Table(tuple(names), kinds, values, weights, labels, unused, source, form, (*notices, *more))


def numbers_of(source: Any, names: Iterable[Hashable]) -> Floats:
    """The named columns of further rows, which must be complete. Nothing is set aside."""
    frame = _without_blanks(_as_frame(source))
    columns = []
    for name in names:
        cells = frame.iloc[:, find_column(name, list(frame.columns), "The fitted model")]
        values = as_numbers(cells, frame.attrs.get("decimal"))
        # Two words are coded by their order, which one word alone does not give.
        if isinstance(values, Unusable) or np.isnan(values).any() or _is_one_word(cells):
            raise InputError(f"Column {name!r} must hold a number in every row. Fill or drop the other rows.")
        columns.append(values)
    if not len(frame):
        raise InputError("The table has no rows.")
    return np.column_stack(columns)


def _is_one_word(cells: pd.Series) -> bool:
    return cells.nunique() == 1 and str(cells.iloc[0])[:1].isalpha() and not pd.api.types.is_bool_dtype(cells)


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, str | PathLike):
        return read_table(source)
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, np.ndarray | list | tuple):
        cells = source if isinstance(source, np.ndarray) else np.array(source, dtype=object)
        if cells.ndim != 2:
            raise InputError(f"An array needs rows and columns, but this one has the shape {cells.shape}.")
        return pd.DataFrame(cells, columns=[f"x{column}" for column in range(cells.shape[1])]).infer_objects()
    import narwhals

    frame = narwhals.from_native(source, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            f"A {type(source).__name__} is not a table. Pass a path, a pandas, polars or Arrow frame, or a 2-D array."
        )
    return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows, and empty columns that have no name."""
    filled = frame.notna().to_numpy()
    unnamed = np.array([str(name) == "" for name in frame.columns], dtype=bool)
    rows, columns = filled.any(axis=1), filled.any(axis=0) | ~unnamed
    return frame if rows.all() and columns.all() else frame.iloc[np.flatnonzero(rows), np.flatnonzero(columns)]


def _as_names(names: Any) -> Iterable[Hashable]:
    return () if names is None else names if pd.api.types.is_list_like(names) else [names]


def _require_rows(rows: int, which: str) -> None:
    if rows < FEWEST_ROWS:
        raise InputError(f"At least {FEWEST_ROWS} rows are needed, and the table has {rows}{which}.")


def _usable(read: dict[Hashable, Floats | Unusable]) -> tuple[dict[Hashable, Floats], list[str]]:
    counters = [name for name, values in read.items() if not isinstance(values, Unusable) and is_counter(values)]
    reasons = {}
    for name, values in read.items():
        if isinstance(values, Unusable):
            reasons[name] = values.reason
        elif np.isnan(values).all():
            reasons[name] = "is empty"
        elif np.nanmin(values) == np.nanmax(values):
            reasons[name] = "is constant"
        elif is_identifier(name, values, counters == [name] and len(read) > 2):
            reasons[name] = "numbers the rows"
    return _set_aside({name: values for name, values in read.items() if isinstance(values, np.ndarray)}, reasons)


def _few_valued(columns: dict[Hashable, Floats]) -> dict[Hashable, Floats]:
    if fine := [name for name, values in columns.items() if len(np.unique(values)) > MOST_CATEGORIES]:
        raise InputError(
            f'The model "discrete" takes up to {MOST_CATEGORIES} values in a column, and there are more in '
            f'{listing(fine, most=5)}. Cut those into bins, exclude them, or use the model "auto".'
        )
    return columns


def _without_repeats(columns: dict[Hashable, Floats]) -> tuple[dict[Hashable, Floats], list[str]]:
    """Set aside each column that those to its left give exactly, since no mechanism has noise to explain there."""
    values = np.column_stack(list(columns.values()))
    if len(values) < len(columns) + 10:  # With few rows, any column is a sum of the others.
        return columns, []
    correlations, names = np.asarray(np.corrcoef(standardise(values).T)), list(columns)
    left, reasons = correlations.copy(), {}
    for at, name in enumerate(names):
        if left[at, at] > 1e-12:
            left[at + 1 :, at + 1 :] -= np.outer(left[at + 1 :, at], left[at, at + 1 :] / left[at, at])
            continue
        earlier = [column for column in range(at) if names[column] not in reasons]
        weights = np.linalg.solve(correlations[np.ix_(earlier, earlier)], correlations[earlier, at])
        sources = [names[column] for column, weight in zip(earlier, weights, strict=True) if abs(weight) > 1e-6]
        reasons[name] = f"follows exactly from {listing(sources)}. If one of those is the derived column, exclude that"
    return _set_aside(columns, reasons)


def _set_aside(
    columns: dict[Hashable, Floats], reasons: dict[Hashable, str]
) -> tuple[dict[Hashable, Floats], list[str]]:
    kept = {name: values for name, values in columns.items() if name not in reasons}
    notices = [f"Column {str(name)!r} is set aside: it {reason}." for name, reason in reasons.items()]
    if len(kept) < 2:
        raise InputError(
            " ".join([f"At least 2 usable columns are needed, and the table has {len(kept)}.", *notices[:5]])
        )
    return kept, notices


def _missing_notice(columns: dict[Hashable, Floats], complete: int, rows: int) -> str:
    gaps = {name: int(np.isnan(values).sum()) for name, values in columns.items()}
    worst = listing(sorted((name for name in gaps if gaps[name]), key=lambda name: -gaps[name]), most=5)
    if 2 * complete < rows:
        raise InputError(
            f"Only {complete:,} of {rows:,} rows are complete, and rows with missing cells cannot be used. "
            f"Exclude the columns with the most gaps ({worst}), or pass the complete rows alone."
        )
    _require_rows(complete, " without missing cells")
    return f"{rows - complete:,} of {rows:,} rows are left out, for missing cells in {worst}."


def _observed(targets: pd.Series, names: list[Hashable]) -> Ints:
    """Per row and column: 0 if the row's cell in `targets` names that column, else 1."""
    codes, cells = pd.factorize(targets.map(lambda cell: tuple(cell) if pd.api.types.is_list_like(cell) else cell))
    patterns = np.ones((len(cells) + 1, len(names)), np.int64)  # The last is for empty cells.
    for code, cell in enumerate(cells):
        text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
        if isinstance(cell, tuple):
            parts = list(cell)
        elif text in map(str, names):
            parts = [text]
        else:
            parts = [part.strip() for part in re.split("[,;|+]", text) if tidy(part) not in MISSING]
        for part in parts:
            patterns[code, find_column(part, names, f"Column {targets.name!r}")] = 0
    return patterns[codes]
