"""The kinds of variable, and what a column's numbers say about its kind."""

import re
from collections.abc import Hashable, Sequence
from enum import StrEnum

import numpy as np

from upcause.arrays import Floats
from upcause.data.cells import spelling

MOST_ORDINAL_LEVELS, MOST_COARSE_LEVELS, MOST_CATEGORIES = 12, 40, 50
# A column whose commonest value holds this share of the rows looks like a cause to any flexible fit.
COARSE_SHARE = 0.06
# With fewer rows per value, text names the rows and does not group them.
FEWEST_ROWS_PER_CATEGORY = 4
_IDENTIFIER_NAME = re.compile(r"|unnamed: \d+|index|(.*[ _.])?id", re.IGNORECASE)


class Kind(StrEnum):
    CONTINUOUS = "continuous"
    COUNT = "count"
    ORDINAL = "ordinal"
    BINARY = "binary"
    CATEGORICAL = "categorical"


def kind_of(values: Floats) -> Kind:
    first = values[: 4 * MOST_ORDINAL_LEVELS].tolist()
    if len({value for value in first if value % 1 > 0}) > MOST_ORDINAL_LEVELS:  # Spares sorting most columns.
        return Kind.CONTINUOUS
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) <= MOST_ORDINAL_LEVELS:
        return Kind.BINARY if len(levels) == 2 else Kind.ORDINAL
    return Kind.COUNT if levels[0] >= 0 and (levels == np.round(levels)).all() else Kind.CONTINUOUS


def code_of(cell: object, levels: Sequence[Hashable]) -> float:
    """The place of a value among the levels, whatever its padding, letter case or type. NaN if it has none."""
    for spell in (str, spelling):
        if spell(cell) in (spelled := [spell(level) for level in levels]):
            return float(spelled.index(spell(cell)))
    return np.nan


def is_identifier(name: object, values: Floats, only_counter: bool) -> bool:
    """Whether a column numbers the rows. `only_counter` says that it alone runs through whole numbers."""
    if not only_counter and not _IDENTIFIER_NAME.fullmatch(str(name)):
        return False
    present = values[~np.isnan(values)]
    return bool((present == np.round(present)).all() and len(np.unique(present)) == len(present))


def is_counter(values: Floats) -> bool:
    """Whether the column holds twenty or more whole numbers from 0 or 1 up, each once, in any order."""
    return bool(
        len(values) >= 20 and values[0] % 1 == 0 and values.min() in (0, 1) and (np.diff(np.sort(values)) == 1).all()
    )
