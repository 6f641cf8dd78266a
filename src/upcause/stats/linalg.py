"""Linear algebra on small matrices, for use inside compiled loops, where LAPACK's call costs dominate."""

import numpy as np

from upcause.arrays import Floats, Singles
from upcause.runtime.compiled import compiled, inner, innermost

SMALLEST_PIVOT = 1e-12


@innermost
def extend_cholesky(matrix: Floats, start: int, stop: int) -> float:
    """Turn rows `start:stop` of the lower triangle into their Cholesky factor, in place.

    Earlier rows must be factored already. Returns what these rows add to the log determinant.
    """
    log_determinant, product = 0.0, 1.0
    for column in range(stop):  # By columns, so that the processor can overlap the rows.
        above = matrix[column]
        if column >= start:
            pivot = above[column]
            for k in range(column):
                pivot -= above[k] * above[k]
            pivot = max(pivot, SMALLEST_PIVOT * above[column])
            above[column] = np.sqrt(pivot)
            product *= pivot
            if not 1e-200 < product < 1e200:
                log_determinant, product = log_determinant + np.log(product), 1.0
        inverse = 1.0 / above[column]
        for row in range(max(start, column + 1), stop):
            line = matrix[row]
            value = line[column]
            for k in range(column):
                value -= line[k] * above[k]
            line[column] = value * inverse
    return float(log_determinant + np.log(product))


@inner
def invert(matrix: Floats) -> tuple[Floats, float]:
    """The inverse and log determinant of a positive definite matrix, whose lower triangle is used up."""
    size = len(matrix)
    log_determinant = extend_cholesky(matrix, 0, size)
    root = np.zeros((size, size))  # The inverse of the factor.
    for row in range(size):
        root[row, row] = 1.0 / matrix[row, row]
        for k in range(row):
            weight = matrix[row, k] * root[row, row]
            for column in range(k + 1):
                root[row, column] -= weight * root[k, column]
    return root.T @ root, log_determinant


@compiled
def gram(rows: Singles) -> Floats:
    """All inner products of the rows, added up in blocks so that rounding does not grow with their length."""
    size, length = rows.shape
    total = np.zeros((size, size))
    for start in range(0, length, 8192):
        block = rows if length <= 8192 else np.ascontiguousarray(rows[:, start : start + 8192])
        part = block @ block.T
        for i in range(size):
            for j in range(size):
                total[i, j] += part[i, j]
    return total


@innermost
def dot(first: Floats, second: Floats) -> float:
    """The inner product over the length of `first`."""
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total
