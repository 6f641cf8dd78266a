"""Remove accidents of record keeping that flexible mechanisms would take for causal structure."""

from dataclasses import replace

import numpy as np
import pandas as pd

from upcause.arrays import Floats
from upcause.data.limits import FEWEST_ROWS
from upcause.data.names import listing
from upcause.data.scaling import standardise
from upcause.data.table import Table
from upcause.stats.ranks import ranks
from upcause.stats.serial import sort_keys

# Copies need a column in which two rows agree less often than this.
FINE_COLUMN = 0.02
# A cell is wild if it lies this many times the other values' range beyond them.
WILD_DISTANCE = 20.0
FEWEST_LEVELS = 20
FEWEST_ROWS_FOR_TRANSFORM, MOST_SCREENED_ROWS = 100, 20_000
# Over this many points, a curve leaves a polynomial of this degree by no more than this share of its rise.
STRETCH, DEGREE, BEND = 64, 5, 0.002


def without_artefacts(table: Table) -> Table:
    return _with_wild_cells_tamed(_without_transformed_columns(_without_copied_rows(table)))


def _without_copied_rows(table: Table) -> Table:
    """Keep one of each set of equal rows, if there are too many for chance to have made them."""
    if np.diff(np.sort(table.values[:, 0])).all():
        return table
    cells = pd.DataFrame(dict(enumerate([*table.values.T, *table.observed.T])), copy=False)
    rows = pd.util.hash_pandas_object(cells, index=False)
    repeats = rows.value_counts()
    # A row that is far commoner than the rest, such as all zeros, is a real outcome.
    copied = (rows.duplicated() & (rows.map(repeats) <= 10 * repeats.median())).to_numpy()
    if not copied.any() or len(repeats) < FEWEST_ROWS:
        return table
    chances = [np.sum(pd.Series(column).value_counts(normalize=True) ** 2) for column in table.values.T]
    # The square root allows for dependence between the columns.
    by_chance = len(repeats) ** 2 / 2 * np.sqrt(np.prod(chances))
    if min(chances) > FINE_COLUMN or copied.sum() <= 10 * by_chance:
        return table
    notice = f"{copied.sum():,} rows are exact copies of other rows, and do not count again."
    return table.on_rows(np.flatnonzero(~copied)).noting(notice)


def _without_transformed_columns(table: Table) -> Table:
    """Set aside a column that is a monotone curve of one to its left, such as its logarithm."""
    complete, sources = np.flatnonzero(~table.missing.any(axis=1)), dict[int, int]()
    values = table.values[complete[:: 1 + len(complete) // MOST_SCREENED_ROWS]]
    if len(values) < FEWEST_ROWS_FOR_TRANSFORM or len(table.names) == 2:
        return table
    fine = np.array([len(np.unique(column)) >= FEWEST_LEVELS for column in values.T]) & ~table.unordered
    centred = np.array([ranks(column) - 0.5 for column in values.T])
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-300
    agreement, totals = centred @ centred.T, set[int]()
    for source, copy in np.argwhere(np.triu(np.abs(agreement) > 0.999, 1) & fine & fine[:, None]).tolist():
        pair = standardise(table.values[:, [source, copy]][complete]) * [1.0, np.sign(agreement[source, copy])]
        is_monotone = (np.diff(pair[np.lexsort(pair.T[::-1]), 1]) >= 0).all()
        is_line = np.mean(pair[:, 0] * pair[:, 1]) >= 0.9999  # A tight line is a finding.
        if is_monotone and not is_line and (_is_smooth(pair) or _holds_ranks(pair)):
            sources.setdefault(copy, source)
        elif is_monotone and sort_keys(pair).all() and not _is_smooth(pair):
            totals |= {source, copy}
    if totals:
        table = table.noting(
            f"Columns {listing([table.names[at] for at in sorted(totals)])} move one way along the rows, as running "
            "totals do, and so are linked whether or not one causes another. Pass their steps from row to row instead."
        )
    reasons = {copy: f"is a monotone function of {str(table.names[source])!r}" for copy, source in sources.items()}
    return table.without(reasons) if len(reasons) < len(fine) - 1 else table


def _is_smooth(pair: Floats) -> bool:
    """Whether short stretches of the points follow a polynomial, up to rounding.

    Two running totals rise together too, but each by steps of its own.
    """
    points = np.unique(pair, axis=0)
    grains, stretches = np.array([*map(_grain, points.T)]), np.array_split(points, max(len(points) // STRETCH, 1))
    fits = [
        any(_follows(*stretch.T[::step], *grains[::step]) for step in (1, -1))
        for stretch in stretches[:: 1 + len(stretches) // STRETCH]
    ]
    return bool(np.mean(fits) > 0.5)


def _follows(x: Floats, y: Floats, x_grain: float, y_grain: float) -> bool:
    powers = np.vander((x - x.mean()) / (np.ptp(x) or 1.0), DEGREE + 1)
    rounding = np.hypot(y_grain, x_grain * np.ptp(y) / (np.ptp(x) or 1.0)) / np.sqrt(12)
    return bool(np.std(y - powers @ np.linalg.lstsq(powers, y)[0]) <= 1.2 * rounding + BEND * np.ptp(y))


def _grain(values: Floats) -> float:
    """The step that the values were rounded to, or 0."""
    steps = np.diff(np.unique(values))
    return float(steps.min()) if np.allclose(steps / steps.min(), np.round(steps / steps.min()), 0, 1e-3) else 0.0


def _holds_ranks(pair: Floats) -> bool:
    """Whether one column ranks the other. In the rows' own order, it may only count the days of a total."""
    is_ranked = any(np.corrcoef(own, ranks(own))[0, 1] > 1 - 1e-6 for own in pair.T)
    return is_ranked and not sort_keys(pair).any()


def _with_wild_cells_tamed(table: Table) -> Table:
    """Move values such as a misplaced decimal point to just beyond the others, which keeps their rank."""
    values, notices = table.values, list[str]()
    for at, name in enumerate(table.names):
        levels = np.unique(values[:, at])
        low, high, spread = _tame_range(levels)
        for level in levels[(levels < low) | (levels > high)]:
            steps = np.searchsorted(levels, level) - np.searchsorted(levels, np.clip(level, low, high))
            values = values.copy(order="K") if values is table.values else values
            values[values[:, at] == level, at] = np.clip(level, low, high) + 0.05 * spread * steps
            notices.append(f"The value {level:g} in column {str(name)!r} is far from all others. Only its rank counts.")
    return replace(table, values=values).noting(*notices)


def without_wild_rows(table: Table) -> Table:
    """For linear methods, drop the rows with a single wild cell. A real shock would show in other columns too."""
    lows, highs, _ = np.array([_tame_range(np.unique(column)) for column in table.values.T]).T
    wild = (table.values < lows) | (table.values > highs)
    lone = wild.sum(axis=1) == 1
    kept = table.on_rows(np.flatnonzero(~lone))
    if not lone.any() or (np.ptp(kept.values, axis=0) == 0).any():
        return table
    names = listing([name for name, has in zip(table.names, wild[lone].any(axis=0), strict=True) if has], most=5)
    notice = f"{lone.sum():,} of {len(lone):,} rows are left out, for a value far from all others in {names}."
    return kept.noting(notice)


def copies_per_row(table: Table) -> float:
    return len(table.values) / len(_without_copied_rows(table).values)


def _tame_range(levels: Floats) -> tuple[float, float, float]:
    """The least and the greatest of a column's sorted values that are not wild, and the spread of the inner ones."""
    if len(levels) < FEWEST_LEVELS:
        return levels[0], levels[-1], 0.0
    spread = levels[-3] - levels[2]
    tame = levels[(levels >= levels[2] - WILD_DISTANCE * spread) & (levels <= levels[-3] + WILD_DISTANCE * spread)]
    return tame[0], tame[-1], spread
