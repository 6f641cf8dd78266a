"""Smooth curves of a standard normal variable, ordered from the gentlest to the most wiggly."""

from functools import cache

import numpy as np

from upcause.arrays import Floats

_GRID = np.linspace(-6.5, 6.5, 5201)


def curves(scores: Floats, count: int) -> Floats:
    """Evaluate `count` natural cubic splines at `scores`, as an array of shape (count, len(scores)).

    Under a standard normal they are uncorrelated with each other and with a line. All have the same
    curvature, so one ridge on their coefficients is a curvature penalty. The first has unit variance.
    """
    position = (np.clip(scores, _GRID[0], _GRID[-2]) - _GRID[0]) / (_GRID[1] - _GRID[0])
    cell = position.astype(np.int64)
    table = _tabulate(count)
    return np.asarray(table[:, cell] + np.diff(table)[:, cell] * (position - cell))


@cache
def _tabulate(count: int) -> Floats:
    reach = 1.9 + 0.07 * count
    knots = np.linspace(-reach, reach, count + 2)
    # A natural spline's second derivative is a sum of hats on the inner knots.
    hats = np.maximum(0.0, 1.0 - np.abs(_GRID - knots[1:-1, None]) / (knots[1] - knots[0]))
    splines = np.cumsum(np.cumsum(hats, axis=1) - hats, axis=1)
    mass = np.exp(-0.5 * _GRID**2)
    mass /= mass.sum()
    splines -= (splines @ mass)[:, None] + np.outer(splines @ (mass * _GRID), _GRID)
    splines = np.linalg.solve(np.linalg.cholesky(hats @ hats.T), splines)
    variances, rotation = np.linalg.eigh((splines * mass) @ splines.T)
    table: Floats = rotation[:, ::-1].T @ splines / np.sqrt(variances[-1])
    return table * np.sign(table[:, -1:])
