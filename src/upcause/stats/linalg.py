"""Linear algebra on small matrices, for use inside compiled loops, where LAPACK's call costs dominate."""

import numpy as np

from upcause.arrays import Floats, Singles
from upcause.runtime.compiled import compiled, inner, innermost

SMALLEST_PIVOT = 1e-12
GRAM_BLOCK = 2048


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
    return products_of_columns(root), log_determinant


@inner
def products_of_columns(matrix: Floats) -> Floats:
    return matrix.T @ matrix


@compiled
def gram(rows: Singles) -> Floats:
    """All inner products of the rows, added up in blocks so that rounding does not grow with their length."""
    size, length = rows.shape
    total = np.zeros((size, size))
    for start in range(0, length, GRAM_BLOCK):
        block = rows
        if length > GRAM_BLOCK:
            block = np.empty((size, min(GRAM_BLOCK, length - start)), np.float32)
            for i in range(size):
                source = rows[i, start:]
                for j in range(block.shape[1]):
                    block[i, j] = source[j]
        part = block @ block.T
        for i in range(size):
            for j in range(size):
                total[i, j] += part[i, j]
    return total


@innermost
def dot(first: Floats | Singles, second: Floats | Singles) -> float:
    """The inner product over the length of `first`, in its precision."""
    total = first.dtype.type(0.0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return float(total)


@inner
def times(matrix: Floats, vector: Floats) -> Floats:
    """The product of a matrix and the start of a vector."""
    product = np.empty(len(matrix))
    for row in range(len(matrix)):
        product[row] = dot(matrix[row], vector)
    return product


@inner
def learn_curvature(inverse_hessian: Floats, step: Floats, fall: Floats) -> None:
    """The BFGS update, in place, after a `step` uphill over which the gradient fell by `fall`."""
    curvature = dot(step, fall)
    if curvature <= 1e-10:
        return
    expected = times(inverse_hessian, fall)
    weight = 1.0 + dot(expected, fall) / curvature
    for i in range(len(step)):
        along, across = (weight * step[i] - expected[i]) / curvature, step[i] / curvature
        for j in range(len(step)):
            inverse_hessian[i, j] += along * step[j] - across * expected[j]
