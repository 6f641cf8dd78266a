"""Read the rows, settings and doses that a user asks about."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from upcause.arrays import Bools, Floats
from upcause.data.names import as_names, listing
from upcause.data.table import Table
from upcause.errors import InputError


def setting_of(table: Table, settings: object) -> dict[int, float]:
    if not isinstance(settings, Mapping):
        raise InputError(f"The settings must be like {{'dose': 2}}, not {settings!r}.")
    places = {table.place(name, "A setting"): cell for name, cell in settings.items()}
    return {place: table.encode(place, cell) for place, cell in places.items()}


def doses_of(table: Table, cause: int, doses: Any) -> list[float]:
    return [table.encode(cause, dose) for dose in as_names(doses)]


def marked(table: Table, names: Iterable[Hashable] | None) -> Bools:
    """Which columns are named; all, if none is."""
    places = [table.place(name, "`among`") for name in as_names(names)]
    return np.isin(np.arange(len(table.names)), places) | (names is None)


def unit_of(table: Table, row: Any) -> tuple[Floats, Bools]:
    """A row's values, and which of them were set from outside."""
    if isinstance(row, pd.DataFrame) and len(row) == 1:
        row = row.astype(object).iloc[0]
    if isinstance(row, Mapping | pd.Series):
        cells = {str(name): cell for name, cell in row.items()}
        if lacking := [name for name in table.names if np.all(pd.isna(cells.get(str(name))))]:
            raise InputError(f"The row needs a value for every column, and lacks {listing(lacking)}.")
        values = [table.encode(place, cells[str(name)]) for place, name in enumerate(table.names)]
        return np.array(values), np.zeros(len(values), bool)
    places = [place for place, label in enumerate(table.row_labels.tolist()) if str(label) == str(row)]
    if len(places) != 1:
        what = "line of the file" if table.row_labels.name == "line" else "label"
        raise InputError(
            f"{len(places) or 'None'} of the rows that were used have {row!r} as their {what}. "
            "Give the label of one, or the row's values as a mapping."
        )
    return table.values[places[0]], ~table.observed[places[0]]
