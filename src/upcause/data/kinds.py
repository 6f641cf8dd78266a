"""Decide what kind of variable a column holds, and turn it into numbers."""

import re
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from pandas.api import types

from upcause.arrays import Floats
from upcause.data.cells import ALSO_CATEGORIES, MISSING, tidy, to_numbers
from upcause.errors import InputError

MOST_ORDINAL_LEVELS, MOST_CATEGORIES = 12, 50
_IDENTIFIER_NAME = re.compile(r"|unnamed: \d+|index|(.*[ _.])?id", re.IGNORECASE)


class Kind(StrEnum):
    CONTINUOUS = "continuous"
    ORDINAL = "ordinal"
    BINARY = "binary"
    CATEGORICAL = "categorical"


@dataclass(frozen=True)
class Unusable:
    """A column that cannot be a variable. The reason completes "it ..."."""

    reason: str


def kind_of(values: Floats) -> Kind:
    levels = len(np.unique(values))
    return Kind.BINARY if levels == 2 else Kind.ORDINAL if levels <= MOST_ORDINAL_LEVELS else Kind.CONTINUOUS


def as_numbers(column: pd.Series, decimal: str | None) -> Floats | Unusable:
    """The column's values, with NaN for missing cells."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        column = column.cat.codes.where(column.notna())
    elif types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if types.is_datetime64_any_dtype(column) or isinstance(column.dtype, pd.PeriodDtype):
        return Unusable("holds dates")
    if types.is_complex_dtype(column):
        raise InputError(f"Column {column.name!r} holds complex numbers. Split it into two columns, or exclude it.")
    if not types.is_numeric_dtype(column):
        read = _from_text(column, decimal)
        if isinstance(read, Unusable):
            return read
        column = read
    values: Floats = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if np.isinf(values).any():
        raise InputError(
            f"Column {column.name!r} holds an infinite value {_place(column, np.isinf(values).argmax())}. "
            "Correct or empty that cell, or exclude the column."
        )
    return values


def as_categories(column: pd.Series, decimal: str | None) -> Floats | Unusable:
    """A code for each distinct value, with NaN for missing cells."""
    try:
        values = as_numbers(column, decimal)
    except InputError:  # Words may stand beside numbers, as in 0, 1 and "2+".
        values = Unusable("")
    if types.is_numeric_dtype(column) or types.is_datetime64_any_dtype(column):
        return values
    cells = _tidied(column)
    codes, levels = pd.factorize(cells.where(~cells.isin(MISSING - ALSO_CATEGORIES)), sort=True)
    if len(levels) <= MOST_CATEGORIES:  # As text, so that "1.1" and "1.10" stay apart.
        return np.where(codes < 0, np.nan, codes)
    return Unusable(f"holds text with more than {MOST_CATEGORIES} values") if isinstance(values, Unusable) else values


def is_identifier(name: object, values: Floats, only_counter: bool) -> bool:
    """Whether a column numbers the rows. `only_counter` says that it alone runs through whole numbers."""
    if not only_counter and not _IDENTIFIER_NAME.fullmatch(str(name)):
        return False
    present = values[~np.isnan(values)]
    return bool((present == np.round(present)).all() and len(np.unique(present)) == len(present))


def is_counter(values: Floats) -> bool:
    """Whether the column holds twenty or more whole numbers from 0 or 1 up, each once, in any order."""
    return bool(len(values) >= 20 and values.min() in (0, 1) and (np.diff(np.sort(values)) == 1).all())


def _tidied(column: pd.Series) -> pd.Series:
    return column.astype(object).map(lambda cell: tidy(str(cell)), na_action="ignore").astype(object)


def _from_text(column: pd.Series, decimal: str | None) -> "pd.Series[float] | Unusable":
    cells = _tidied(column)
    texts = cells.where(~cells.isin(MISSING))
    # Cells that are numbers already, as in a spreadsheet, do not depend on the decimal mark.
    typed = column.astype(object).map(lambda cell: types.is_number(cell) and not types.is_bool(cell)).astype(bool)
    numbers = to_numbers(texts.where(~typed), decimal)
    numbers[typed.to_numpy()] = column[typed.to_numpy()].astype(float).to_numpy()
    words = (texts.notna() & numbers.isna()).to_numpy()
    if not words.any():
        return numbers
    if words.sum() < numbers.count() and texts.nunique() > 2:
        first = int(words.argmax())
        raise InputError(
            f"Column {column.name!r} holds numbers, but {str(column.iloc[first])[:40]!r} {_place(column, first)}"
            + (f" and other text in {words.sum() - 1:,} more cells" if words.sum() > 1 else "")
            + ". Correct or empty such cells, or exclude the column."
        )
    texts = cells.where(~cells.isin(MISSING - ALSO_CATEGORIES))
    levels = sorted(texts.dropna().unique())
    if len(levels) > 2:
        return Unusable("holds dates or other text, with more than two values that have no order")
    return texts.map({level: float(code) for code, level in enumerate(levels)}).astype(float)


def _place(column: pd.Series, position: int | np.integer) -> str:
    label = column.index[int(position)]
    return f"on line {label}" if column.index.name == "line" else f"in row {label}"
