"""What the text in a cell means: a number as people write it, a missing value, or neither."""

import re
import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from upcause.errors import InputError

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nil", "missing", "<na>", "nat", "\\n"}
    | {"?", "*", ".", "-", "--", "–", "—", "#n/a", "#na", "#value!", "#div/0!", "#num!", "#null!"}
)
# Among words, these are values like any other.
ALSO_CATEGORIES = frozenset({"none", "nil", "-", "--", "–", "—"})
# A limit of measurement stands before a number, or is named without one.
BELOW, ABOVE = r"(?:<=?|≤) ?", r"(?:>=?|≥) ?"
NAMED_LIMIT = r"(?:< ?|b|below )(?:lod|ll?oq|m?dl)|> ?uloq"
_BOUND = re.compile(f"^(?:{BELOW}|{ABOVE})")
_UNITS = "%$€£¥"
_UNIT = re.compile(r"[0-9]( ?[^\W\d][^\s\d]*| ?°\w?)$")
_SPELLINGS = str.maketrans({"−": "-", "’": "'"} | {chr(code + 0xFEE0): chr(code) for code in range(33, 127)})


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+"
    return re.compile(
        f"[-+]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+]?[0-9]+)?|[-+]?inf(?:inity)?"
    )


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def tidy(text: str) -> str:
    """Remove what does not change a cell's meaning: padding, letter case, and other spellings of a character."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_SPELLINGS).split()).lower()


def is_number(text: str) -> bool:
    return bool(_readings(text))


def is_measurement(text: str) -> bool:
    """Whether the cell is a number, or a bound on one such as <2.9."""
    return is_number(without_bound(text))


def without_bound(text: str) -> str:
    return _BOUND.sub("", text.lstrip())


def spelling(cell: object) -> str:
    """Text that is the same for cells that mean the same."""
    return tidy(str(plain(cell)))


def plain(cell: object) -> Hashable:
    """A number, a truth value or text, which any file can hold."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if isinstance(cell, int | float) else str(cell).strip()


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that more of the cells can only be read with, if any."""
    votes = [readings[0] for text in texts if len(readings := _readings(text)) == 1]
    return max(".,", key=votes.count) if votes else None


def is_ambiguous(text: str) -> bool:
    """Whether the cell is one number with a decimal point and another with a decimal comma, like 1,234."""
    return len(_readings(text)) == 2 and ("," in text or "." in text)


def to_numbers(texts: "pd.Series[str]", decimal: str | None) -> "pd.Series[float]":
    """Read a column's cells, giving NaN where one is not a number. `decimal` is the mark to assume."""
    distinct = [text for text in texts.unique() if isinstance(text, str)]
    units = {match[1] if (match := _UNIT.search(text)) else "" for text in distinct}
    if len(units) == 1 and (unit := units.pop()):  # The same unit in every cell.
        return to_numbers(texts.str.removesuffix(unit), decimal)
    mark = decimal_mark(distinct) or decimal
    if mark is None and (unclear := next((text for text in distinct if "," in text and is_ambiguous(text)), None)):
        raise ambiguity(unclear, f"column {texts.name!r}")
    mark = mark or "."
    marks = str.maketrans({mark: ".", ".,".replace(mark, ""): None, " ": None, "'": None})
    numbers = {text: float(_bare(text).translate(marks)) for text in distinct if mark in _readings(text)}
    return texts.map(numbers).astype(float)


def ambiguity(text: str, place: str) -> InputError:
    return InputError(
        f"The mark in {text.strip()!r} ({place}) could be a decimal mark or a thousands mark. "
        "Name the decimal mark with --decimal, or with upcause.read_table(path, decimal=...)."
    )


def _bare(text: str) -> str:
    bare = tidy(text)
    if bare.startswith("(") and bare.endswith(")"):  # An accountant's minus.
        bare = "-" + bare[1:-1]
    elif bare.endswith("-"):
        bare = "-" + bare[:-1]
    sign, rest = ("-", bare[1:]) if bare.startswith("-") else ("", bare)
    return sign + rest.strip(_UNITS + " ")


def _readings(text: str) -> list[str]:
    bare = _bare(text)
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(bare)]
