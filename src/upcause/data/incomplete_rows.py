"""Leave out the rows with a gap where that cannot change the answer, which spares filling them in."""

from collections.abc import Hashable

import numpy as np

from upcause.arrays import Bools, Floats
from upcause.data.kinds import Kind
from upcause.data.names import listing
from upcause.data.scaling import standardise
from upcause.data.table import Table

# In standard errors: the most that the rows left out may move a correlation, or the share of a value.
MOST_INFLUENCE = 0.5


def without_negligible_rows(table: Table) -> Table:
    """Rows with no value at all go in any case."""
    if not table.missing.any():
        return table
    empty, incomplete = np.asarray(table.missing.all(axis=1)), np.asarray(table.missing.any(axis=1))
    dropped = incomplete if _are_negligible(table, incomplete & ~empty, ~empty) else empty
    if not dropped.any():
        return table
    where = gappiest(table.names, table.missing[dropped])
    notice = f"{dropped.sum():,} of {dropped.size:,} rows are left out, for missing cells in {where}."
    return table.on_rows(np.flatnonzero(~dropped)).noting(notice)


def gappiest(names: tuple[Hashable, ...], missing: Bools) -> str:
    gaps = missing.sum(axis=0)
    return listing([names[column] for column in np.argsort(-gaps, kind="stable") if gaps[column]], most=5)


def _are_negligible(table: Table, rows: Bools, among: Bools) -> bool:
    """Of n rows, some move a correlation by at most their sum of squared standard scores over n.

    Its standard error is 1 / √n. So a death, a rare category or an extreme value counts for many ordinary rows.
    """
    limit = MOST_INFLUENCE * np.sqrt(among.sum())
    if rows.sum() > limit:
        return False
    for kind, values, missing, observed in zip(
        table.kinds, table.values.T, table.missing.T, table.observed.T, strict=True
    ):
        squares = [_squared_scores(values[~missing], rows[~missing], kind)]
        squares += [] if observed.all() else [_squared_scores(1.0 * observed, rows, Kind.BINARY)]
        if rows.sum() + max(np.maximum(own - 1.0, 0.0).sum() for own in squares) > limit:
            return False
    return True


def _squared_scores(values: Floats, rows: Bools, kind: Kind) -> Floats:
    """Of those rows. Among few values, that of the flag for the row's own."""
    if kind in (Kind.CONTINUOUS, Kind.COUNT):
        return standardise(values)[rows] ** 2
    levels, repeats = np.unique(values, return_counts=True)
    return np.asarray(len(values) / repeats[np.searchsorted(levels, values[rows])] - 1.0)
