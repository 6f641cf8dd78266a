"""The Gaussian fit of a mechanism from one Gram matrix, which also chooses how much each term may do.

The noise is `coefficients @ terms`. The first terms make up the transformed effect, the next is a
constant, and the others are functions of the parents. Each group of terms has a zero-mean normal prior
whose precision is set by the evidence, and a group that does not pay for itself is dropped.
"""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Floats, Ints
from upcause.runtime.compiled import inner
from upcause.stats.linalg import dot, invert

# What choosing a group and its precision costs, in nats.
GROUP_COST = 1.5
# Keeps the fit finite where a column is an exact function of its parents.
RIDGE = 2e-6
OPTIONAL, UNPENALISED = np.inf, 0.0


class Jacobian(NamedTuple):
    """The effect's transform has the log Jacobian `counts @ log(slopes @ coefficients)`."""

    slopes: Floats
    counts: Floats


class GaussianFit(NamedTuple):
    kept: Ints
    """The terms that the other fields refer to."""
    coefficients: Floats
    precision: Floats
    covariance: Floats
    freedom: float
    """The effective number of penalised coefficients."""
    occam: float
    """What the evidence loses against the penalised likelihood."""


@inner
def fit_gaussian(products: Floats, groups: Ints, stiffest: Floats, jacobian: Jacobian) -> GaussianFit:
    """Maximise the evidence, given the terms' Gram matrix.

    A group's terms are adjacent. `stiffest` is the highest precision that each term may get.
    """
    bins, width = jacobian.slopes.shape
    rows = jacobian.counts.sum()
    size = len(groups)
    kept, coefficients, precision = np.arange(size), np.zeros(size), np.empty(size)
    coefficients[0] = np.sqrt(rows / products[0, 0])
    for term in range(size):
        precision[term] = min(stiffest[term], 1.0)
    scaled = np.empty((bins, width))
    for iteration in range(16):
        size = len(kept)
        hessian = np.empty((size, size))
        for i in range(size):
            for j in range(size):
                hessian[i, j] = products[kept[i], kept[j]]
            hessian[i, i] += precision[i] + RIDGE * hessian[i, i]
        quadratic = hessian.copy()
        gradient = -(hessian @ coefficients)
        for b in range(bins):
            root = np.sqrt(jacobian.counts[b])
            weight = root / dot(jacobian.slopes[b], coefficients)
            for i in range(width):
                scaled[b, i] = weight * jacobian.slopes[b, i]
                gradient[i] += root * scaled[b, i]
        curvature = scaled.T @ scaled
        for i in range(width):
            for j in range(width):
                hessian[i, j] += curvature[i, j]
        covariance, log_determinant = invert(hessian)
        step = covariance @ gradient
        length = 1.0
        for b in range(bins):  # Stay monotone.
            change = dot(jacobian.slopes[b], step) / dot(jacobian.slopes[b], coefficients)
            if change < -0.8:
                length = min(length, -0.8 / change)
        for i in range(size):
            coefficients[i] += length * step[i]
        coefficients *= np.sqrt(rows / dot(quadratic @ coefficients, coefficients))

        wanted, freedom, occam, unrest = _review_groups(
            groups[kept], stiffest[kept], coefficients, precision, covariance, iteration
        )
        if iteration == 15 or (unrest < 0.5 and dot(step, gradient) < 1.0):
            break
        survivors = np.flatnonzero(wanted < np.inf)
        kept, coefficients, precision = kept[survivors], coefficients[survivors], wanted[survivors]
    # The constant and the overall scale are in every model, and cost nothing here.
    occam += 0.5 * (log_determinant - np.log(2.0 * (rows / coefficients[0]) ** 2))
    return GaussianFit(kept, coefficients, precision, covariance, freedom, occam)


@inner
def _review_groups(
    groups: Ints, stiffest: Floats, coefficients: Floats, precision: Floats, covariance: Floats, iteration: int
) -> tuple[Floats, float, float, float]:
    """MacKay's update of each group's precision, which is infinite for a group to drop."""
    wanted = precision.copy()
    all_freedom, occam, unrest = 0.0, 0.0, 0.0
    weakest, weakest_gain = -1, GROUP_COST
    start = 0
    while start < len(groups):
        stop = start
        freedom, energy, gain = 0.0, 1e-30, 0.0
        while stop < len(groups) and groups[stop] == groups[start]:
            shrinkage = precision[stop] * covariance[stop, stop]
            freedom += max(1.0 - shrinkage, 1e-9)
            energy += coefficients[stop] ** 2
            gain += 0.5 * (coefficients[stop] ** 2 / covariance[stop, stop] + np.log(shrinkage))
            stop += 1
        if stiffest[start] != UNPENALISED:
            target = min(freedom / energy, stiffest[start])
            all_freedom += freedom
            unrest = max(unrest, freedom * np.log(target / precision[start]) ** 2)
            occam -= 0.5 * (stop - start) * np.log(precision[start])
            if stiffest[start] == OPTIONAL:
                occam += GROUP_COST
                if iteration >= 1 and (freedom < 0.3 or (gain < 0.0 and energy * precision[start] < 0.5 * freedom)):
                    target, unrest = np.inf, np.inf
                elif gain < weakest_gain:
                    weakest, weakest_gain = groups[start], gain
            wanted[start:stop] = target
        start = stop
    if weakest >= 0 and unrest < np.inf and iteration >= 1:
        # Groups can stand in for each other, so the doubtful ones go one at a time.
        unrest = np.inf
        for term in range(len(groups)):
            if groups[term] == weakest:
                wanted[term] = np.inf
    return wanted, all_freedom, occam, unrest
