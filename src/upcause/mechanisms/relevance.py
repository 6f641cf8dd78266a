"""The Gaussian fit of a mechanism from one Gram matrix, which also chooses how much each term may do.

The noise is `coefficients @ terms`. The first terms make up the transformed effect, the next is a
constant, and the others are functions of the parents. Each group of terms has a zero-mean normal prior
whose precision is set by the evidence, and a group that does not pay for itself is dropped.
"""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Floats, Ints
from upcause.runtime.compiled import inner
from upcause.stats.linalg import dot, invert, products_of_columns, times

# What choosing a group and its precision costs, in nats.
GROUP_COST = 1.5
# Keeps the fit finite where a column is an exact function of its parents.
RIDGE = 2e-6
MOST_STEPS = 16
# Limits on a precision: none, so that the group may be dropped; and zero.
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
def fit_gaussian(products: Floats, offer: Ints, groups: Ints, stiffest: Floats, jacobian: Jacobian) -> GaussianFit:
    """Maximise the evidence, given the Gram matrix of the terms on offer.

    For every term, on offer or not, `groups` names its group and `stiffest` the highest precision
    that it may get. A group's terms are adjacent.
    """
    bins, width = jacobian.slopes.shape
    size, rows = len(offer), 0.0
    for count in jacobian.counts:
        rows += count
    kept, places, coefficients, precision = offer.copy(), np.arange(size), np.zeros(size), np.empty(size)
    coefficients[0] = np.sqrt(rows / products[0, 0])
    for i in range(size):
        precision[i] = min(stiffest[kept[i]], 1.0)
    scaled = np.empty((bins, width))
    for iteration in range(MOST_STEPS):
        quadratic, gradient = np.empty((size, size)), np.empty(size)
        for i in range(size):
            for j in range(size):
                quadratic[i, j] = products[places[i], places[j]]
            quadratic[i, i] += precision[i] + RIDGE * quadratic[i, i]
            gradient[i] = -dot(quadratic[i], coefficients)
        for b in range(bins):
            root = np.sqrt(jacobian.counts[b])
            weight = root / dot(jacobian.slopes[b], coefficients)
            for i in range(width):
                scaled[b, i] = weight * jacobian.slopes[b, i]
                gradient[i] += root * scaled[b, i]
        hessian, curvature = quadratic.copy(), products_of_columns(scaled)
        for i in range(width):
            for j in range(width):
                hessian[i, j] += curvature[i, j]
        covariance, log_determinant = invert(hessian)
        step, length = times(covariance, gradient), 1.0
        for b in range(bins):  # Stay monotone.
            change = dot(jacobian.slopes[b], step) / dot(jacobian.slopes[b], coefficients)
            if change < -0.8:
                length = min(length, -0.8 / change)
        for i in range(size):
            coefficients[i] += length * step[i]
        best_scale = np.sqrt(rows / dot(times(quadratic, coefficients), coefficients))
        for i in range(size):
            coefficients[i] *= best_scale

        fit = GaussianFit(kept[:size], coefficients[:size], precision[:size], covariance, 0.0, 0.0)
        wanted, freedom, occam, unrest = _review_groups(fit, groups, stiffest, iteration)
        if iteration == MOST_STEPS - 1 or (unrest < 0.5 and dot(step, gradient) < 1.0):
            break
        size = 0
        for i in range(len(wanted)):
            if wanted[i] != np.inf:
                kept[size], places[size], coefficients[size], precision[size] = (
                    kept[i],
                    places[i],
                    coefficients[i],
                    wanted[i],
                )
                size += 1
    # The constant and the overall scale are in every model, and cost nothing here.
    occam += 0.5 * (log_determinant - np.log(2.0 * (rows / coefficients[0]) ** 2))
    return GaussianFit(fit.kept, fit.coefficients, fit.precision, covariance, freedom, occam)


@inner
def _review_groups(
    fit: GaussianFit, groups: Ints, stiffest: Floats, iteration: int
) -> tuple[Floats, float, float, float]:
    """MacKay's update of each term's precision, which is infinite for a term to drop.

    Also returns the fit's degrees of freedom, its priors' part of the Occam cost, and how far it is from rest.
    """
    wanted = fit.precision.copy()
    all_freedom, occam, unrest = 0.0, 0.0, 0.0
    start = 0
    while start < len(wanted):
        limit, precision = stiffest[fit.kept[start]], fit.precision[start]
        stop, freedom, energy, gain = start, 0.0, 1e-30, 0.0
        while stop < len(wanted) and groups[fit.kept[stop]] == groups[fit.kept[start]]:
            variance = fit.covariance[stop, stop]
            freedom += max(1.0 - precision * variance, 1e-9)
            energy += fit.coefficients[stop] ** 2
            gain += 0.5 * (fit.coefficients[stop] ** 2 / variance + np.log(precision * variance))
            stop += 1
        if limit != UNPENALISED:
            target = min(freedom / energy, limit)
            all_freedom += freedom
            unrest = max(unrest, freedom * np.log(target / precision) ** 2)
            occam += (GROUP_COST if limit == OPTIONAL else 0.0) - 0.5 * (stop - start) * np.log(precision)
            if limit == OPTIONAL and iteration > 0:
                fading = freedom < 0.3 or (gain < 0.0 and energy * precision < 0.5 * freedom)
                if fading or gain < GROUP_COST:
                    unrest = np.inf
                    # Neighbouring groups can stand in for each other, so two doubtful ones do not go together.
                    if fading or (iteration > 1 and wanted[start - 1] != np.inf):
                        target = np.inf
            for term in range(start, stop):
                wanted[term] = target
        start = stop
    return wanted, all_freedom, occam, unrest
