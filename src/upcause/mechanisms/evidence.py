"""The evidence for one family of mechanisms: a joint fit of all parameters, and Laplace's method."""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Floats
from upcause.mechanisms.columns import Response
from upcause.mechanisms.likelihood import Evaluation, Mechanism, evaluate
from upcause.mechanisms.relevance import GROUP_COST, OPTIONAL
from upcause.mechanisms.selection import Part, transform_at_edges
from upcause.mechanisms.terms import combine, inverse_scales
from upcause.runtime.compiled import inner
from upcause.stats.density import DensityBasis, fit_shape
from upcause.stats.linalg import dot, invert, learn_curvature, times

MOST_STEPS = 60
# The climb ends after two steps in a row that gain less than this, in nats per thousand rows.
TOLERANCE = 0.1
# The density stays this pliable during the climb, so that it can change along with the transform.
PLIABLE, STIFF = 1.0, 1e3
ROWS_PER_PARAMETER = 4.0


class Fit(NamedTuple):
    """A mechanism with its parameters, their prior precision, and their covariance in blocks."""

    mean: Part
    scale: Part
    mechanism: Mechanism
    parameters: Floats
    precision: Floats
    covariance: Floats
    evaluation: Evaluation
    evidence: float
    """The log evidence, on the scale of the effect's normal scores."""


@inner
def start_fit(mean: Part, scale: Part, response: Response, line: int, density: DensityBasis) -> Fit:
    """Put the Gaussian fits' parameters into one vector, and fit the noise density to their residuals."""
    edges, jacobian = transform_at_edges(response, line)
    mechanism = Mechanism(mean.values, scale.values, edges, jacobian.slopes, response, density)
    size, shape_start = len(mean.values), len(mean.values) + len(scale.values)
    total = shape_start + len(density.bends)
    parameters, precision, covariance = np.zeros(total), np.full(total, 0.1), np.zeros((total, total))
    zoom = _zoom(mean, scale) if response.exact_rows == len(response.rows) else 1.0
    for start, part, unit in ((0, mean.fit, zoom), (size, scale.fit, 1.0)):
        for i in range(len(part.kept)):
            parameters[start + i], precision[start + i] = (part.coefficients[i] * unit, part.precision[i] / unit**2)
            for j in range(len(part.kept)):
                covariance[start + i, start + j] = part.covariance[i, j] * unit**2
    evaluation = evaluate(mechanism, parameters, precision)
    fit = _refit_density(
        Fit(mean, scale, mechanism, parameters, precision, covariance, evaluation, 0.0), evaluation, PLIABLE
    )
    sharpness = max(fit.evaluation.information * zoom**2, 1.0)
    for i in range(size):
        for j in range(size):
            covariance[i, j] /= sharpness
    return fit


@inner
def _zoom(mean: Part, scale: Part) -> float:
    """Outliers inflate a Gaussian fit's scale, which would crowd the other rows into a few grid cells."""
    noise = combine(mean.fit.coefficients, mean.values)
    weights = inverse_scales(combine(scale.fit.coefficients, scale.values))
    spread = 0.0
    for row in range(len(noise)):
        spread += np.sqrt(abs(noise[row] * weights[row])) / len(noise)
    return min(max(0.8 / spread, 1.0) ** 2, 100.0)  # The spread of a standard normal is 0.82.


@inner
def finish_fit(fit: Fit) -> Fit:
    """Fit all parameters together, in place, by BFGS."""
    size, here, inverse_hessian = len(fit.parameters), fit.evaluation, fit.covariance.copy()
    tolerance = TOLERANCE * max(1.0, fit.mechanism.terms.shape[1] / 1000)
    trial, direction = np.empty(size), times(inverse_hessian, here.gradient)
    slow_steps, length = 0, 1.0
    for _ in range(MOST_STEPS):
        for i in range(size):
            trial[i] = fit.parameters[i] + length * direction[i]
        there = evaluate(fit.mechanism, trial, fit.precision)
        gain = there.value - here.value
        if not gain > 0.0:  # Go back to the top of the parabola through both points, within safe limits.
            promised = length * dot(direction, here.gradient)
            if not promised > 0.1 * tolerance:
                break
            length *= max(0.5 * promised / (promised - gain), 0.15) if gain > -np.inf else 0.3
            continue
        for i in range(size):
            fit.parameters[i] = trial[i]
            direction[i] *= length
            here.gradient[i] -= there.gradient[i]
        learn_curvature(inverse_hessian, direction, here.gradient)
        here, slow_steps = there, slow_steps + 1 if gain < tolerance else 0
        if slow_steps == 2:
            break
        direction, length = times(inverse_hessian, here.gradient), min(1.0, 3.0 * length)
    return _refit_density(fit, here, STIFF)


@inner
def _refit_density(fit: Fit, noise: Evaluation, stiffest: float) -> Fit:
    """Fit the density to the noise's histogram, in place, and work out the evidence."""
    start = len(fit.mean.values) + len(fit.scale.values)
    shape, precision = fit.parameters[start:], fit.precision[start:]
    covariance, occam = fit_shape(fit.mechanism.density, noise.counts, shape, precision, stiffest)
    for i in range(len(shape)):
        for j in range(len(shape)):
            fit.covariance[start + i, start + j] = covariance[i, j]
    evaluation = evaluate(fit.mechanism, fit.parameters, fit.precision)
    # Noise with sharp features pins the coefficients down more than normal noise does.
    occam += 0.5 * fit.mean.fit.freedom * np.log(max(evaluation.information, 1.0))
    # Laplace's method flatters a fit whose parameters are many for its rows.
    freedom = 2.0 + fit.mean.fit.freedom + fit.scale.fit.freedom
    occam += freedom**2 / max(len(evaluation.noise) - ROWS_PER_PARAMETER * freedom, 0.0)
    evidence = evaluation.value - occam - fit.mean.fit.occam - fit.scale.fit.occam
    evidence = evidence if evidence < np.inf else -np.inf  # A fit that broke down does not count.
    return Fit(fit.mean, fit.scale, fit.mechanism, fit.parameters, fit.precision, fit.covariance, evaluation, evidence)


@inner
def support_for_parent(fit: Fit, parent: int) -> float:
    """The log Bayes factor for the terms of the parent in that position, by the Savage-Dickey ratio."""
    own, size, support = np.empty(len(fit.parameters), np.int64), 0, 0.0
    for start, part in ((0, fit.mean), (len(fit.mean.values), fit.scale)):
        for index, term in enumerate(part.fit.kept):
            if part.terms.owners[term, 0] == parent or part.terms.owners[term, 1] == parent:
                own[size] = start + index
                size += 1
                support += 0.5 * np.log(fit.precision[start + index])
                if part.terms.groups[term] == term and part.terms.stiffest[term] == OPTIONAL:
                    support -= GROUP_COST
    block, values = np.empty((size, size)), np.empty(size)
    for i in range(size):
        values[i] = fit.parameters[own[i]]
        for j in range(size):
            block[i, j] = fit.covariance[own[i], own[j]]
    inverse, log_determinant = invert(block)
    return support + 0.5 * (dot(times(inverse, values), values) + log_determinant)
