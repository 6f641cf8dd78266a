"""A mechanism seen along one parent."""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Floats, Ints
from upcause.equations.categorical import Categorical
from upcause.equations.system import System
from upcause.queries.effects import INTERVAL

POINTS, MOST_ROWS = 40, 500


class Curve(NamedTuple):
    doses: Floats
    middle: Floats
    """The effect's mean at each dose. For categories, the probability of each, along a first axis."""
    low: Floats
    high: Floats
    """Nine rows in ten lie between these two."""


def residuals(system: System, effect: int, parents: Ints, rows: Ints) -> Floats:
    """The noises of some rows under the best parameters."""
    equation, units = system.equation(effect, parents), system.table.values[rows].T[:, None]
    spots = np.random.default_rng(0).random((1, len(rows)))
    return np.asarray(equation.noise(equation.draw(1, None), list(units[parents]), units[effect], spots)[0])


def mechanism_curve(system: System, cause: int, effect: int, parents: Ints) -> Curve:
    """The other parents stay at their medians, or at their commonest categories."""
    table, equation = system.table, system.equation(effect, parents)
    doses, best = (
        _doses(table.values[:, cause], bool(table.levels[cause]) or table.unordered[cause]),
        equation.draw(1, None),
    )
    inputs = [doses[None] if at == cause else np.full((1, 1), _typical(system, at)) for at in parents.tolist()]
    if isinstance(equation, Categorical) and table.levels[effect]:
        chances = np.broadcast_to(equation.chances(best, inputs)[0], (len(doses), len(equation.levels))).T
        return Curve(doses, chances, chances, chances)
    rows = system.natural_rows(effect)
    noises = residuals(system, effect, parents, rows[:: 1 + len(rows) // MOST_ROWS])
    values = system.value(effect, parents, best, inputs, np.tile(noises[:, None], len(doses)))
    return Curve(doses, values.mean(axis=0), *np.quantile(values, INTERVAL, axis=0))


def _doses(values: Floats, are_named: bool) -> Floats:
    """A picture's ends leave out the outermost rows, whose cells it would otherwise show."""
    levels, skipped = np.unique(values), max(len(values) // 200, 2)
    low, high = np.sort(values)[[skipped, -1 - skipped]]
    if are_named or low == high:
        return levels
    return np.linspace(low, high, POINTS) if len(levels) > POINTS else levels[(levels >= low) & (levels <= high)]


def _typical(system: System, column: int) -> float:
    values = system.table.values[:, column]
    if system.table.unordered[column]:
        levels, repeats = np.unique(values, return_counts=True)
        return float(levels[repeats.argmax()])
    return float(np.quantile(values, 0.5, method="lower"))
