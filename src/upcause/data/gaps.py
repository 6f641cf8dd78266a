"""Which values mark a gap: those that the user states, or else those that look like a code for one."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from upcause.arrays import Floats, Ints
from upcause.data.cells import ALSO_CATEGORIES, MISSING, is_number, plain, spelling, tidy
from upcause.data.names import as_names, find_column
from upcause.errors import InputError

Stated = tuple[Hashable, ...]

_FRACTIONS = np.array([99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99])
_NINES = np.outer([-1, 1], [*10.0 ** np.arange(1, 10) - 1, *_FRACTIONS, *_FRACTIONS.astype(np.float32)]).ravel()
# Surveys put other reasons for a gap beside the nines, such as 98 for "does not know" and 77 for "refused".
_CODE = re.compile(r"-?(9*[6-9]|7+|8+|9+\.9+)|-[1-5]")
# A code is far from the other values if their range would fit between, or this many of their outer steps if several
# rows have it. It must also exceed them by this share of its size, as the year 99 does not exceed 95.
FAR_STEPS, OUTER_STEPS, SEVERAL, LEAST_DISTANCE = 8.0, 5, 3, 0.1
_FLAGS = frozenset({"yes", "no", "true", "false", "pos", "neg", "on", "off", "low", "high", "male", "good", "bad"})


def stated_gaps(missing: object, names: Sequence[Hashable]) -> dict[int, Stated]:
    """By position, for the columns that `missing` covers."""
    if isinstance(missing, Mapping):
        return {find_column(name, names, "missing"): _values(own) for name, own in missing.items()}
    return {} if missing is None else dict.fromkeys(range(len(names)), _values(missing))


def columns_of(frame: pd.DataFrame, positions: Iterable[int]) -> Iterator[pd.Series]:
    """Each with only its own part of the `attrs` on gaps and codes, since pandas copies them at every step."""
    attrs, bare = frame.attrs, pd.DataFrame(frame, copy=False)
    for at in positions:
        column = bare.iloc[:, at]
        column.attrs = attrs | {
            key: {column.name: attrs[key][column.name]} if column.name in attrs[key] else {}
            for key in attrs.keys() & {"stated_gaps", "value_codes"}
        }
        yield column


def _values(given: Any) -> Stated:
    values = tuple(as_names(given))
    if not all(types.is_scalar(own) and not types.is_bool(own) for own in values):
        raise InputError(f"`missing` must be like [-999, 'refused'], {{'age': 99}} or [] for none, not {given!r}.")
    return tuple(map(plain, values))


def stated_numbers(stated: Stated) -> Floats:
    numbers = np.asarray(pd.to_numeric(pd.Series(stated, dtype=object), errors="coerce"), np.float64)
    return np.append(numbers, numbers.astype(np.float32))  # As a file of single precision holds them.


def without_stated_gaps(column: pd.Series, stated: Stated) -> pd.Series:
    """A column of value labels also loses those whose codes are stated."""
    if not stated or types.is_bool_dtype(column) or is_nested(column):
        return column
    if types.is_numeric_dtype(column):
        return column.mask(column.isin(stated_numbers(stated)))
    codes, spellings = column.attrs.get("value_codes", {}).get(column.name, {}), set(map(spelling, stated))
    gaps = [cell for cell in column.dropna().unique() if {spelling(cell), spelling(codes.get(cell, cell))} & spellings]
    return without_values(column, gaps)


def without_values(column: pd.Series, gaps: Sequence[Any]) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories(list(gaps))
    return column.mask(column.isin(gaps))


def is_nested(column: pd.Series) -> bool:
    is_mixed = column.dtype == object and types.infer_dtype(column).startswith("mixed")
    return is_mixed and any(isinstance(cell, list | dict | set | np.ndarray) for cell in column)


def gap_codes(values: Floats) -> list[float]:
    """Values such as -999 that lie far from the column's others, with any codes beside them."""
    low, high = np.fmin.reduce(values, initial=0.0), np.fmax.reduce(values, initial=0.0)
    if max(-low, high) < 9 or not np.isin(values, _NINES[(low <= _NINES) & (high >= _NINES)]).any():
        return []
    levels, repeats = np.unique(values[~np.isnan(values)], return_counts=True)
    ordinary = levels[~np.isin(levels, _NINES)]
    are_prices = (
        len(ordinary) > 2 and ordinary[0] > 0 and len(set(ordinary // 10)) > 2 and np.mean(ordinary % 10 >= 9) > 0.5
    )
    ends = (_outer_codes(sign * levels[::sign], repeats[::sign], sign) for sign in ((-1,) if are_prices else (-1, 1)))
    return sorted(code for end in ends for code in end)


def _outer_codes(levels: Floats, repeats: Ints, sign: int) -> list[float]:
    """The codes at the upper end of rising levels, which are the column's times `sign`."""
    codes: list[float] = []
    far, rows, strays = 0, 0, 0
    for at in range(len(levels) - 1, 1, -1):
        if levels[at] > 0 and _CODE.fullmatch(f"{sign * round(levels[at], 3):.9g}"):
            codes.append(float(sign * levels[at]))
            rows += repeats[at]
            if np.isin(codes, _NINES).any() and _is_far(levels[at], levels[:at], rows, sign):
                far = len(codes)
        elif (strays := strays + repeats[at]) >= SEVERAL:  # A wild cell or two may lie beyond the codes.
            break
    return codes[:far]


def _is_far(code: float, others: Floats, rows: int, sign: int) -> bool:
    others = others[(others >= 0) | ~np.isin(others, _NINES)]  # Without the codes at the other end.
    if len(others) < 2 or (distance := code - others[-1]) < LEAST_DISTANCE * code:
        return False
    if sign < 0 and others[-1] <= 0 and rows >= SEVERAL:  # No other value is negative.
        return True
    if sign > 0 and code < 10:  # Beside a flag or a rating, whose values leave no step out.
        return bool(rows >= 2 * SEVERAL and distance >= 3 and (np.diff(others) == 1).all())
    step = np.diff(others[-1 - OUTER_STEPS :]).mean()
    return bool(distance > np.ptp(others) or (rows >= SEVERAL and distance > FAR_STEPS * step))


def gap_words(cells: Sequence[str], stated: Stated | None) -> set[str]:
    """Which of a column's distinct words, tidied, mark a gap.

    "NA" does beside "male" and "female", but not beside "EU" and "APAC", which are spelled as it is.
    """
    markers = {cell for cell in cells if tidy(cell) in MISSING - ALSO_CATEGORIES}
    if stated is not None and not (stated and all(is_number(str(own)) for own in stated)):
        return {""}
    others = [cell for cell in cells if cell not in markers]
    return {""} | {tidy(cell) for cell in markers if not _is_spelled_like(cell, others)}


def _is_spelled_like(marker: str, others: list[str]) -> bool:
    if marker == "*":
        return "**" in others
    if tidy(marker) not in ("na", "nat") or _FLAGS.intersection(map(tidy, others)):
        return False
    alike = [
        own
        for own in others
        if own.isalpha() and len(own) <= 5 and (own.isupper(), own.islower()) == (marker.isupper(), marker.islower())
    ]
    return 2 * len(alike) >= len(others) and max(map(len, alike), default=0) > 1
