"""Columns that others give exactly, which leave no noise for a mechanism to explain."""

import numpy as np
import pandas as pd

from upcause.arrays import Floats
from upcause.data.kinds import MOST_CATEGORIES, Kind
from upcause.data.names import listing
from upcause.data.scaling import Standardised
from upcause.data.table import Table

EXACT = 1e-12


def without_repeats(table: Table) -> Table:
    """Set aside each column that is a sum of those to its left, or renames another's values."""
    values = table.values[~table.missing.any(axis=1)] if table.missing.any() else table.values
    if len(values) < len(table.names) + 10:  # With few rows, any column is a sum of the others.
        return table
    reasons = _recoded(table, values)
    columns = [at for at in np.flatnonzero(np.ptp(values, axis=0) * ~table.unordered).tolist() if at not in reasons]
    correlations = Standardised(values if len(columns) == values.shape[1] else values[:, columns]).correlations()
    factor = np.zeros_like(correlations)
    for at, column in enumerate(columns):
        left = correlations[at:, at] - factor[at:, :at] @ factor[at, :at]
        if left[0] > EXACT:
            factor[at:, at] = left / np.sqrt(left[0])
            continue
        earlier = np.flatnonzero(factor.diagonal())
        weights = np.linalg.solve(correlations[np.ix_(earlier, earlier)], correlations[earlier, at])
        sources = [columns[other] for other in earlier[np.abs(weights) > 1e-6]]
        if len(values) == len(table.values) or _is_sum(_known(table, [*sources, column])):
            names = listing([table.names[source] for source in sources])
            reasons[column] = f"follows exactly from {names}. If one of those is the derived column, exclude that"
    return table.without(dict(sorted(reasons.items())))


def _known(table: Table, columns: list[int]) -> Floats:
    """A relation must also hold in the rows whose gaps are in other columns."""
    return table.values[:, columns][~table.missing[:, columns].any(axis=1)]


def _is_sum(values: Floats) -> bool:
    return bool(np.linalg.eigvalsh(Standardised(values).correlations())[0] <= EXACT)


def _recoded(table: Table, values: Floats) -> dict[int, str]:
    """The columns that only rename the values of another, where either holds categories. A declared one stays."""
    if not table.unordered.any():
        return {}
    order = sorted(range(len(table.names)), key=lambda at: table.names[at] not in table.declared)
    codes = {at: pd.factorize(values[:, at])[0] for at in order if table.kinds[at] != Kind.CONTINUOUS}
    first: dict[bytes, int] = {}
    sources = {at: first.setdefault(own.tobytes(), at) for at, own in codes.items() if 0 < own.max() < MOST_CATEGORIES}
    return {
        at: f"follows exactly from {str(table.names[source])!r}, whose values it only renames"
        for at, source in sources.items()
        if source != at
        and table.unordered[[at, source]].any()
        and np.array_equal(*(pd.factorize(own)[0] for own in _known(table, [at, source]).T))
    }
