"""From a causal order to a sparse linear model."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from upcause.arrays import Bools, Floats, Ints
from upcause.demixing.problem import Problem
from upcause.demixing.regression import Regression

# The search starts from the predecessors that have at least this t-value beside all the others.
FIRST_T_VALUE = 2.5
FEWEST_ROWS_FOR_SHAPE, SHAPE_RIDGE = 500, 2e-4


@dataclass(frozen=True)
class Lines:
    """Linear equations without a distortion."""

    coefficients: Floats
    distorted: bool = False

    def undistort(self, values: Floats) -> Floats:
        return values

    def drive(self, values: Floats) -> Floats:
        return values @ self.coefficients


def prune(problem: Problem, gram: Floats, order: Ints, allowed: Bools) -> Bools:
    """Choose each variable's parents among its predecessors, stepwise, by BIC and the prior."""
    position, values = np.argsort(order), problem.values
    free = allowed & (position[:, None] < position) & ~problem.required
    graph: Bools = problem.required | free & (_t_values(gram, order, problem.rows) > FIRST_T_VALUE)
    for child in np.flatnonzero(free.any(axis=0)):
        parents = graph[:, child]
        _stepwise(problem, gram, gram[child], gram[child, child], parents, free[:, child])
        if problem.rows >= FEWEST_ROWS_FOR_SHAPE:
            fitted = values[:, parents] @ Regression(gram, 1, np.flatnonzero(parents)).weights(gram[child])
            response = fitted + _sharpened(values[:, child] - fitted)
            _stepwise(problem, gram, response @ values, float(response @ response), parents, free[:, child])
    return graph


def _stepwise(problem: Problem, gram: Floats, cross: Floats, squares: float, parents: Bools, free: Bools) -> None:
    """Toggle the free variable that gains most, in place, until none gains."""
    charges = np.append(0.5 * np.log(problem.rows) * np.arange(problem.variables) - problem.log_prior, np.inf)
    for _ in range(4 * problem.variables):
        regression, count = Regression(gram, 1, np.flatnonzero(parents)), parents.sum()
        gains = regression.toggle_gains(cross, squares, problem.rows - count) / problem.copies
        gains += charges[count] - charges[np.where(parents, count - 1, count + 1)]
        gains[~free] = 0.0
        if gains.max() <= 1e-6:
            return
        parents[gains.argmax()] ^= True


def _sharpened(noise: Floats) -> Floats:
    """The noise's score over its Fisher information, by score matching.

    Least squares on this is a Newton step towards maximum likelihood, and so sees weaker edges than on the noise.
    """
    spread = max(float(noise.std()), 1e-300)
    standard = noise / spread
    gentle, steep = np.tanh(0.5 * standard), np.tanh(2.0 * standard)
    square, slope = gentle * gentle, 0.5 * (1.0 - gentle * gentle)
    shapes = np.array([standard, steep, gentle, square, square * gentle, square * square])
    slopes = [
        np.ones(1),
        2.0 * (1.0 - steep * steep),
        slope,
        *(np.array([2 * gentle, 3 * square, 4 * square * gentle]) * slope),
    ]
    shapes -= shapes.mean(axis=1, keepdims=True)
    mean_slopes = np.array([own.mean() for own in slopes])
    # The ridge keeps noise with few distinct values from looking infinitely informative.
    weights = np.linalg.solve(shapes @ shapes.T / len(noise) + np.diag([0.0] + [SHAPE_RIDGE] * 5), mean_slopes)
    return np.asarray(weights @ shapes * spread / (weights @ mean_slopes))


def fit_lines(gram: Floats, graph: Bools) -> Lines:
    coefficients = np.zeros(graph.shape)
    for child in np.flatnonzero(graph.any(axis=0)):
        parents = np.flatnonzero(graph[:, child])
        coefficients[parents, child] = Regression(gram, 1, parents).weights(gram[child])
    return Lines(coefficients)


def _t_values(gram: Floats, order: Ints, rows: int) -> Floats:
    """By [cause, effect], from regressing every variable on all before it. One Cholesky factor holds them all."""
    root = solve_triangular(np.linalg.cholesky(gram[np.ix_(order, order)]), np.eye(len(order)), lower=True)
    variances = np.cumsum(root**2, axis=0) - root**2
    t_values = np.abs(root) * np.sqrt((rows - np.arange(len(order))[:, None]) / np.maximum(variances, 1e-300))
    position = np.argsort(order)
    return np.asarray(t_values.T[np.ix_(position, position)])
