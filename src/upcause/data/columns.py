"""Turn one column's cells into numbers of some kind."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from upcause.arrays import Bools, Floats
from upcause.data.cells import (
    ABOVE,
    ALSO_CATEGORIES,
    BELOW,
    MISSING,
    NAMED_LIMIT,
    plain,
    spelling,
    tidy,
    to_numbers,
    without_bound,
)
from upcause.data.censoring import at_interval_means, pooled
from upcause.data.gaps import (
    Stated,
    digits_of,
    gap_codes,
    gap_words,
    is_nested,
    stated_numbers,
    without_stated_gaps,
    without_values,
)
from upcause.data.kinds import FEWEST_ROWS_PER_CATEGORY, MOST_CATEGORIES, Kind, code_of, kind_of
from upcause.data.names import listing
from upcause.errors import InputError

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}.*|(?:19|20)\d\d[-/]\d\d|\d\d?:\d\d.*|(?:.*[-/., ])?{_MONTH}[-/., ]+\d.*"
)
_KEEP = "If that is a real value, say so with missing=[] or --missing none."


class Note(NamedTuple):
    """A sentence on how cells were read, in the two parts that stand around "in column ..."."""

    subject: str
    predicate: str


class Variable(NamedTuple):
    values: Floats
    """With NaN for missing cells."""
    kind: Kind
    levels: tuple[Hashable, ...] = ()
    """What the values 0, 1, ... stand for, unless they stand for themselves."""
    notes: tuple[Note, ...] = ()
    limits: Floats | None = None
    """As in `Table`."""


@dataclass(frozen=True)
class Unusable:
    """A column that cannot be a variable. The reason completes "it ..."."""

    reason: str


_WORDS = Unusable("holds text with more than two values that have no order")


def as_variable(column: pd.Series, wanted: object = None, gaps: Stated | None = None) -> Variable | Unusable:
    """Read a column as the kind that is `wanted`, as ordinal if that lists its values, or as what it looks like.

    `gaps` are the values that the user says mark one. The column's `attrs` hold what its file's reader knew.
    """
    if is_nested(column):
        is_stray = column.map(types.is_list_like)
        if 2 * is_stray.sum() > column.count():
            return Unusable("holds lists or records")
        column = column.mask(is_stray, column.map(str))
    if not (wanted is None or types.is_list_like(wanted) or wanted in list(Kind)):
        raise InputError(
            f"Column {column.name!r} cannot be of the kind {wanted!r}. "
            f"Choose from {', '.join(Kind)}, or list its values in order."
        )
    gaps = column.attrs.get("stated_gaps", {}).get(column.name) if gaps is None else gaps
    column, notes = _by_its_codes(without_stated_gaps(column, gaps or ()), wanted, gaps)
    read = _in_order(column, list(wanted), gaps) if types.is_list_like(wanted) else _as_kind(column, wanted, gaps)  # type: ignore[call-overload]
    return read if isinstance(read, Unusable) else read._replace(notes=notes + read.notes)


def as_discrete(column: pd.Series, wanted: object = None, gaps: Stated | None = None) -> Variable | Unusable:
    """Read a column whose every value is a category. Numbers keep standing for themselves."""
    is_text = not (types.is_numeric_dtype(column) or types.is_datetime64_any_dtype(column) or is_nested(column))
    is_few = wanted is None and is_text and _words(column, gaps)[0].nunique() <= MOST_CATEGORIES
    read = as_variable(column, Kind.CATEGORICAL if is_few else wanted, gaps)
    return read if isinstance(read, Unusable) else read._replace(kind=Kind.CATEGORICAL)


def as_numbers(column: pd.Series, gaps: Stated | None = None) -> Variable | Unusable:
    """Read a column that must have an order."""
    read = as_variable(column, None, gaps)
    return _WORDS if isinstance(read, Variable) and read.kind == Kind.CATEGORICAL else read


def notices_on(variables: Iterable[tuple[Hashable, Variable]]) -> list[str]:
    """Each note once, with the columns that it is about."""
    columns: dict[Note, list[Hashable]] = {}
    for name, variable in variables:
        for note in variable.notes:
            columns.setdefault(note, []).append(name)
    return [
        f"{note.subject} in column{'s' * (len(names) > 1)} {listing(names, most=5)} {note.predicate}"
        for note, names in columns.items()
    ]


def as_measured(values: Floats, gaps: Stated | None = None, sides: Floats | None = None) -> Variable:
    """From numbers. `sides` marks those that are only bounds."""
    codes = gap_codes(values if sides is None else values[sides == 0]) if gaps is None else []
    notes, limits = _notes_on(codes, values), None
    if codes or gaps:
        values = np.where(np.isin(values, stated_numbers(gaps) if gaps else codes), np.nan, values)
    if sides is not None and len(np.unique(values[(sides == 0) & ~np.isnan(values)])) > 1:
        values, limits = at_interval_means(values, sides), np.where(sides == 0, np.nan, values)
        notes += (Note("A cell with < or >", "counts as some value beyond that limit."),)
    if limits is not None and kind_of(values) == Kind.ORDINAL:  # Among few values, an interval is one more.
        values, limits = pooled(values, limits), None
    return Variable(values, kind_of(values), (), notes, limits)


def _notes_on(codes: list[float], values: Floats) -> tuple[Note, ...]:
    return tuple(
        Note(
            f"The {'value' if np.count_nonzero(values == code) == 1 else 'code'} {'-' * (code < 0)}{digits_of(code)}",
            f"is far from all others, and is read as a gap. {_KEEP}",
        )
        for code in codes
    )


def _by_its_codes(column: pd.Series, wanted: object, gaps: Stated | None) -> tuple[pd.Series, tuple[Note, ...]]:
    """Value labels have the order of their codes. They, and categories of numbers, lose the codes for a gap."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column, ()
    categories, codes = column.cat.categories, column.attrs.get("value_codes", {}).get(column.name, {})
    if not (is_labelled := set(categories) <= set(codes)):
        codes = {own: own for own in categories if types.is_number(own)}
    numbers = pd.to_numeric(column.astype(object).map(codes), errors="coerce")
    if is_labelled and wanted in (Kind.CONTINUOUS, Kind.COUNT):
        return numbers, ()
    found = gap_codes(numbers.to_numpy(float)) if gaps is None else []
    # A list of categories often ends with 99 for "other", which a scale or a flag does not.
    if not (column.cat.ordered or wanted == Kind.ORDINAL or (is_labelled and len(categories) - len(found) == 2)):
        found = [code for code in found if code < 0]
    column = without_values(column, [own for own in categories if codes.get(own) in found])
    is_scale = is_labelled and (wanted == Kind.ORDINAL or len(column.cat.categories) == 2)
    return column.cat.as_ordered() if is_scale else column, _notes_on(found, numbers.to_numpy(float))


def _as_kind(column: pd.Series, wanted: object, gaps: Stated | None) -> Variable | Unusable:
    is_unordered = isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered and column.nunique() > 2
    read = _WORDS if wanted == Kind.CATEGORICAL or (is_unordered and not wanted) else _read(column, gaps)
    if read is _WORDS and wanted in (None, Kind.CATEGORICAL):
        read = _as_categories(column, gaps, is_sure=wanted is not None)
    if wanted is None:
        return read
    if isinstance(read, Unusable):
        remedy = "List its values in order" if read is _WORDS else "Mend or exclude it"
        raise InputError(f"Column {column.name!r} cannot be {wanted}: it {read.reason}. {remedy}.")
    present = np.unique(read.values[~np.isnan(read.values)])
    if wanted == Kind.BINARY and len(present) > 2:
        raise InputError(f"Column {column.name!r} cannot be binary: it has {len(present):,} values.")
    if wanted == Kind.COUNT and (present != np.abs(np.round(present))).any():
        raise InputError(f"Column {column.name!r} cannot be a count: not all its values are whole numbers from 0 up.")
    return read if wanted == Kind.CATEGORICAL else read._replace(kind=Kind(str(wanted)))


def _read(column: pd.Series, gaps: Stated | None) -> Variable | Unusable:
    """Numbers, flags, ordered categories, or text with two values."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        values = np.asarray(column.cat.codes.where(column.notna()), np.float64)
        levels = tuple(map(plain, column.cat.categories))
        return Variable(values, Kind.ORDINAL if len(levels) > 2 else kind_of(values), levels)
    if types.is_datetime64_any_dtype(column) or isinstance(column.dtype, pd.PeriodDtype):
        return Unusable("holds dates")
    if types.is_complex_dtype(column):
        raise InputError(f"Column {column.name!r} holds complex numbers. Split it into two columns, or exclude it.")
    sides = None
    if types.is_timedelta64_dtype(column):
        column, gaps = column.dt.total_seconds(), ()
    elif not types.is_numeric_dtype(column):
        if (read := _from_text(column)) is None:
            words, notes = _words(column, gaps)
            return _WORDS if words.nunique() > 2 else _coded(column, words, notes)
        column, sides = read
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if np.isinf(values).any():
        raise InputError(
            f"Column {column.name!r} holds an infinite value {_place(column, np.isinf(values).argmax())}. "
            "Correct or empty that cell, or exclude the column."
        )
    return as_measured(values, gaps, sides)._replace(levels=(False, True) if types.is_bool_dtype(column) else ())


def _as_categories(column: pd.Series, gaps: Stated | None, is_sure: bool) -> Variable | Unusable:
    """Unless the user `is_sure`, text must look like groups."""
    words, notes = _words(column, gaps)
    distinct = words.dropna().unique()
    if not is_sure and np.mean([bool(_DATE.fullmatch(word)) for word in distinct]) > 0.8:
        return Unusable("holds dates")
    if len(distinct) > MOST_CATEGORIES or not (is_sure or FEWEST_ROWS_PER_CATEGORY * len(distinct) <= words.count()):
        limit = f", and categories take up to {MOST_CATEGORIES}" * (len(distinct) > MOST_CATEGORIES)
        return Unusable(f"holds free text or names, with {len(distinct):,} values{limit}")
    return _coded(column, words, notes)


def _coded(column: pd.Series, words: pd.Series, notes: tuple[Note, ...]) -> Variable:
    """Each word gets a code, in alphabetical order, and is shown as its first cell spells it."""
    codes, distinct = pd.factorize(words, sort=True)
    levels = tuple(plain(column.iloc[int((codes == code).argmax())]) for code in range(len(distinct)))
    kind = Kind.CATEGORICAL if len(levels) > 2 else Kind.BINARY
    return Variable(np.where(codes < 0, np.nan, codes), kind, levels, notes)


def _in_order(column: pd.Series, levels: list[Hashable], gaps: Stated | None) -> Variable:
    """The usual marks of a gap are gaps unless they are listed, and so are far codes."""
    words = _tidied(column)
    numbers = pd.to_numeric(words, errors="coerce").to_numpy(np.float64)
    codes = [code for code in (gap_codes(numbers) if gaps is None else []) if np.isnan(code_of(code, levels))]
    words = words.mask(words.isin(MISSING - ALSO_CATEGORIES - set(map(spelling, levels))) | np.isin(numbers, codes))
    values = words.map({word: code_of(word, levels) for word in words.dropna().unique()}).to_numpy(np.float64)
    if (is_unknown := np.isnan(values) & words.notna().to_numpy()).any():
        first = int(is_unknown.argmax())
        raise InputError(
            f"Column {column.name!r} holds {str(column.iloc[first])[:40]!r} {_place(column, first)}, which is not "
            f"among {listing(levels)}. Add it to them, or correct the cell."
        )
    kind = Kind.ORDINAL if len(levels) > 2 else Kind.BINARY
    return Variable(values, kind, tuple(map(plain, levels)), _notes_on(codes, numbers))


def _words(column: pd.Series, gaps: Stated | None) -> tuple[pd.Series, tuple[Note, ...]]:
    """The tidied cells, with NaN for gaps."""
    cells = _tidied(column)
    marks = gap_words(column, gaps) if cells.nunique() <= 2 * MOST_CATEGORIES else {}
    notes = tuple(
        Note(
            f"The text {cell!r}",
            f"is read as a gap. {_KEEP}"
            if is_gap
            else f"is read as a value. If it marks a gap, say so with missing={cell!r} or --missing.",
        )
        for cell, is_gap in marks.items()
    )
    return cells.mask(cells.isin(["", *(tidy(cell) for cell, is_gap in marks.items() if is_gap)])), notes


def _tidied(column: pd.Series) -> pd.Series:
    """Each distinct cell is spelled once, unless types are mixed: True and 1 would count as the same."""
    if types.infer_dtype(column).startswith("mixed"):
        return column.astype(object).map(spelling, na_action="ignore").astype(object)
    codes, distinct = pd.factorize(column)
    spellings = np.array([*map(spelling, distinct), np.nan], object)
    return pd.Series(spellings[codes], column.index, object, column.name)


def _from_text(column: pd.Series) -> "tuple[pd.Series[float], Floats | None] | None":
    """The cells as numbers, and on which side of its number each lies if some are bounds. None if they are words."""
    cells = _tidied(column)
    texts = cells.where(~cells.isin(MISSING))
    # Cells that are numbers already, as in a spreadsheet, do not depend on the decimal mark.
    typed = np.zeros(len(column), bool)
    if types.infer_dtype(column) != "string":
        typed[:] = [types.is_number(cell) and not types.is_bool(cell) for cell in column.astype(object)]
    sides, is_named = _sides(texts)
    bare = texts if sides is None else texts.map(without_bound, na_action="ignore").astype(object)
    numbers = to_numbers(bare.where(~typed & ~is_named), column.attrs.get("decimal"))
    numbers[typed] = column[typed].astype(object).astype(float).to_numpy()
    if sides is not None:
        numbers[is_named] = np.where(sides[is_named] < 0, numbers[sides == 0].min(), numbers[sides == 0].max())
        if numbers[sides == 0].nunique() < 2:  # Bounds alone name categories.
            numbers[sides != 0] = np.nan
    words = (texts.notna() & numbers.isna()).to_numpy()
    if not words.any():
        return numbers, sides
    if words.sum() < (numbers if sides is None else numbers[sides == 0]).count() and texts.nunique() > 2:
        first = int(words.argmax())
        raise InputError(
            f"Column {column.name!r} holds numbers, but {str(column.iloc[first])[:40]!r} {_place(column, first)}"
            + (f" and other text in {words.sum() - 1:,} more cells" if words.sum() > 1 else "")
            + ". Correct such cells, name them with missing= or --missing if they mark a gap, exclude the column, "
            "or give it the kind categorical."
        )
    return None


def _sides(texts: pd.Series) -> tuple[Floats | None, Bools]:
    """For each cell, -1 if it gives an upper bound and 1 if a lower one; and which name a limit without its number."""
    codes, distinct = pd.factorize(texts)
    named, below, above = (
        np.array([*(bool(re.match(pattern, text)) for text in distinct), False])[codes]
        for pattern in (f"(?:{NAMED_LIMIT})$", BELOW, ABOVE)
    )
    sides = np.where(above, 1.0, -1.0 * (below | named))
    return sides if sides.any() else None, named


def _place(column: pd.Series, position: int | np.integer) -> str:
    label = column.index[int(position)]
    return f"on line {label}" if column.index.name == "line" else f"in row {label}"
