"""Look up the columns that a user names."""

from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import pandas as pd

from upcause.errors import InputError


def find_column(name: Hashable, columns: Sequence[Hashable], where: str) -> int:
    """The position of a column. `where` says who named it, for the error."""
    texts = [str(column) for column in columns]
    if str(name) in texts:
        return texts.index(str(name))
    by_lower_case = {text.lower(): text for text in texts}
    if nearest := get_close_matches(str(name).lower(), by_lower_case, n=1):
        remedy = f"Did you mean {by_lower_case[nearest[0]]!r}?"
    else:
        remedy = f"The columns are {listing(texts)}."
    raise InputError(f"{where} names {name!r}, which is not a column. {remedy}")


def as_name(label: Hashable) -> Hashable:
    """None and NaN become text, since pandas would take them for gaps in a list of names."""
    return str(label) if pd.api.types.is_scalar(label) and pd.isna(label) else label


def as_names(names: Any) -> Iterable[Hashable]:
    """One name, several, or None for none."""
    return () if names is None else names if pd.api.types.is_list_like(names) else [names]


def listing(names: Sequence[Hashable], most: int = 12) -> str:
    """Quoted names with commas, cut short where there are many."""
    return first_few([repr(str(name)) for name in names], most)


def first_few(texts: Sequence[str], most: int, separator: str = ", ") -> str:
    return separator.join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
