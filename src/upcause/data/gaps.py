"""Which values mark a gap: those that the user states, or else those that look like a code for one."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from upcause.arrays import Floats, Ints
from upcause.data.cells import ALSO_CATEGORIES, MISSING, is_number, plain, spelling, tidy
from upcause.data.kinds import MOST_ORDINAL_LEVELS
from upcause.data.names import as_names, find_column
from upcause.errors import InputError

Stated = tuple[Hashable, ...]

# Without its sign. Surveys put other reasons for a gap beside the nines, such as 98 for "does not know".
_CODE = re.compile(r"9+(\.9+)?|9+[678]|7+|8+|999\.25")
_NINES = re.compile(r"[9.]+")
# A code is far from the other values if their range fits between, or this many of their outer steps if several rows
# have it. It must also exceed them by this share of its size, as the year 99 does not exceed 95.
FAR_STEPS, OUTER_STEPS, SEVERAL, LEAST_DISTANCE = 8.0, 5, 3, 0.1
# Their range must fit this many times if no nines are among the codes, or the others may be the levels of a design.
VERY_FAR = 5.0
_FLAGS = frozenset({"yes", "no", "true", "false", "pos", "neg", "on", "off", "low", "high", "male", "good", "bad"})
_REGIONS = frozenset({"eu", "eur", "europe", "emea", "apac", "apj", "asia", "latam", "mena", "oceania", "africa"})


def stated_gaps(missing: object, names: Sequence[Hashable]) -> dict[int, Stated]:
    """By position, for the columns that `missing` covers."""
    if isinstance(missing, Mapping):
        return {find_column(name, names, "missing"): _values(own) for name, own in missing.items()}
    return {} if missing is None else dict.fromkeys(range(len(names)), _values(missing))


def columns_of(frame: pd.DataFrame, positions: Iterable[int]) -> Iterator[pd.Series]:
    """Each with only its own part of the `attrs` on gaps and codes, since pandas copies them at every step."""
    attrs, bare = frame.attrs, pd.DataFrame(frame, copy=False)
    if (texts := bare.select_dtypes(["object", "string"])).size and texts.isin(["NA"]).any().sum() > 1:
        attrs = attrs | {"writes_na": True}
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
    """A value with a label may be stated by that or by its code."""
    if not stated or types.is_bool_dtype(column) or is_nested(column):
        return column
    codes, spellings = column.attrs.get("value_codes", {}).get(column.name, {}), set(map(spelling, stated))
    if types.is_numeric_dtype(column):
        labelled = tuple(code for label, code in codes.items() if spelling(label) in spellings)
        return column.mask(column.isin(stated_numbers(stated + labelled)))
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
    if max(-np.fmin.reduce(values, initial=0.0), np.fmax.reduce(values, initial=0.0)) < 9:
        return []
    ordered = np.sort(values[~np.isnan(values)])
    if not any(_CODE.fullmatch(digits_of(own)) for own in [*ordered[:SEVERAL].tolist(), *ordered[-SEVERAL:].tolist()]):
        return []
    levels, repeats = np.unique(ordered, return_counts=True)
    ends = (_outer_codes(sign * levels[::sign], repeats[::sign], sign) for sign in (-1, 1))
    return sorted(code for end in ends for code in end)


def digits_of(value: float) -> str:
    """As it was typed, also if single precision has held it since."""
    return f"{abs(value):.0f}" if value % 1 == 0 else f"{abs(value):.7g}"


def _outer_codes(levels: Floats, repeats: Ints, sign: int) -> list[float]:
    """The codes at the upper end of rising levels, which are the column's times `sign`."""
    codes: list[float] = []
    far, rows, strays, nines = 0, 0, 0, set[int]()
    for at in range(len(levels) - 1, 1, -1):
        if levels[at] > 0 and _CODE.fullmatch(digits := digits_of(levels[at])):
            codes.append(float(sign * levels[at]))
            rows += repeats[at]
            nines |= {len(digits)} if _NINES.fullmatch(digits) else set()
            if _is_far(levels[at], levels[:at], rows, sign, has_nines=len(digits) in nines):
                far = len(codes)
        elif (strays := strays + repeats[at]) >= SEVERAL:  # A wild cell or two may lie beyond the codes.
            break
    return codes[:far]


def _is_far(code: float, others: Floats, rows: int, sign: int, has_nines: bool) -> bool:
    if others[0] <= -99 and _NINES.fullmatch(digits_of(others[0])):  # A code at the other end.
        others = others[1:]
    if len(others) < 2 or (distance := code - others[-1]) < max(LEAST_DISTANCE * code, 3):
        return False
    steps, is_very_far = np.diff(others), distance > VERY_FAR * np.ptp(others)
    if not has_nines:
        return bool(rows >= SEVERAL and code > 10 and is_very_far)
    is_negative_alone = sign < 0 and others[-1] <= 0 and rows >= SEVERAL
    is_design = len(others) <= MOST_ORDINAL_LEVELS and (steps != 1).any()
    if code < 10:
        is_rating = not is_design and len(others) <= MOST_ORDINAL_LEVELS
        return bool(rows >= 2 * SEVERAL and (is_rating or (is_negative_alone and not is_design)))
    are_prices = sign > 0 and others[0] > 0 and np.ptp(others) > 10 and np.mean(others % 10 >= 9) > 0.5
    if is_negative_alone or is_design or are_prices:
        return bool(is_negative_alone or is_very_far)
    return bool(distance > np.ptp(others) or (rows >= SEVERAL and distance > FAR_STEPS * steps[-OUTER_STEPS:].mean()))


def gap_words(column: pd.Series, stated: Stated | None) -> dict[str, bool]:
    """For each of a column's words that often marks a gap, whether it does here.

    "NA" does beside "male" and "female", but not beside "EU" and "APAC". A frame's own categories are values.
    """
    cells = sorted({str(plain(cell)) for cell in column.dropna().unique()} - {""})
    code = "-9{2,}" if sum(map(is_number, cells)) > 1 else "-9{2,}|9{3,}"
    marks = {cell: True for cell in cells if stated is None and re.fullmatch(code, cell)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        return marks
    is_guessed = stated is None or bool(stated and all(is_number(str(own)) for own in stated))
    markers = [cell for cell in cells if tidy(cell) in MISSING - ALSO_CATEGORIES]
    others = [cell for cell in cells if cell not in markers]
    writes_na = column.attrs.get("writes_na", False)
    return marks | {cell: is_guessed and not _is_like(cell, others, writes_na) for cell in markers}


def _is_like(marker: str, others: list[str], writes_na: bool) -> bool:
    """Whether it belongs among the others. If the table `writes_na` elsewhere too, that takes more than its look."""
    if marker == "*":
        return "**" in others
    words = {word for own in others for word in re.findall(r"\w+", tidy(own))}
    if tidy(marker) != "na" or words & _FLAGS:
        return False
    alike = [
        own
        for own in others
        if own.isalpha() and len(own) <= 5 and (own.isupper(), own.islower()) == (marker.isupper(), marker.islower())
    ]
    looks_alike = 2 * len(alike) >= len(others) and max(map(len, alike), default=0) > 1
    return bool(words & _REGIONS) or (looks_alike and not (writes_na and marker == "NA"))
