"""The likelihood of a whole mechanism, with its gradient.

The noise is `(coefficients @ terms) * exp(-scale_coefficients @ scale_terms)`, with a flexible density.
One vector holds all parameters: the coefficients, the scale's coefficients, and the density's shape.
"""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Floats, Singles
from upcause.mechanisms.columns import Response
from upcause.mechanisms.terms import combine, inverse_scales
from upcause.runtime.compiled import inner
from upcause.stats.density import DensityBasis, add_intervals, add_points, tabulate
from upcause.stats.linalg import dot, times

UNBOUNDED = 1e7


class Mechanism(NamedTuple):
    """The form of one mechanism, without its parameters."""

    terms: Singles
    scale_terms: Singles
    edges: Floats
    """The terms of the transformed effect at the bin edges."""
    slopes: Floats
    response: Response
    density: DensityBasis


class Evaluation(NamedTuple):
    value: float
    """The log likelihood, less the priors' penalty."""
    gradient: Floats
    counts: Floats
    """A histogram of the noise on the density's grid."""
    pulls: Singles
    """Per row, the slope of the log likelihood along the mean, and along the log scale."""
    information: float
    """The Fisher information of the noise about its location."""
    noise: Singles
    bounds: Floats
    """The lowest and the highest noise that each tied row can have."""


@inner
def evaluate(mechanism: Mechanism, parameters: Floats, precision: Floats) -> Evaluation:
    response = mechanism.response
    size, rows = mechanism.terms.shape
    shape_start, exact = size + len(mechanism.scale_terms), response.exact_rows
    log_density, mass = tabulate(mechanism.density, parameters[shape_start:])
    gradient, counts = np.zeros(len(parameters)), np.zeros(len(mass))
    pulls, bounds = np.empty((2, rows), np.float32), np.zeros((2, rows - exact))

    noise = combine(parameters[:size], mechanism.terms)
    log_scales = combine(parameters[size:shape_start], mechanism.scale_terms)
    weights = inverse_scales(log_scales) if shape_start > size else np.full(rows, 1.0, np.float32)
    for row in range(rows):
        noise[row] *= weights[row]
    value = add_points(noise[:exact], log_density, counts, pulls[0])
    for row in range(exact):
        value -= log_scales[row]
        pulls[1, row] = pulls[0, row] * noise[row] + np.float32(1.0)
    for b in range(len(response.counts)):
        slope = dot(mechanism.slopes[b], parameters)
        if not slope > 0.0:
            return Evaluation(-np.inf, gradient, counts, pulls, 1.0, noise, bounds)
        if not response.tied[b]:
            value += response.counts[b] * np.log(slope)
            for term in range(mechanism.slopes.shape[1]):
                gradient[term] += response.counts[b] / slope * mechanism.slopes[b, term]
    if exact < rows:
        value += _add_ties(mechanism, parameters, noise, weights, mass, counts, pulls, bounds, gradient)

    information = 0.0
    for row in range(rows):
        information += pulls[0, row] ** 2
        pulls[0, row] *= weights[row]
    for term in range(size):
        gradient[term] += dot(mechanism.terms[term], pulls[0])
    for term in range(size, shape_start):
        gradient[term] = -dot(mechanism.scale_terms[term - size], pulls[1])
    for node in range(len(mass)):
        mass[node] = counts[node] - rows * mass[node]
    along_bends = times(mechanism.density.bends, mass)
    for term in range(len(parameters)):
        if term >= shape_start:
            gradient[term] = along_bends[term - shape_start]
        gradient[term] -= precision[term] * parameters[term]
        value -= 0.5 * precision[term] * parameters[term] ** 2
    return Evaluation(value, gradient, counts, pulls, information / rows, noise, bounds)


@inner
def _add_ties(
    mechanism: Mechanism,
    parameters: Floats,
    noise: Singles,
    weights: Singles,
    mass: Floats,
    counts: Floats,
    pulls: Singles,
    bounds: Floats,
    gradient: Floats,
) -> float:
    """The log probability that each tied row falls into its bin. The outer bins are open-ended."""
    response = mechanism.response
    bins, width, exact = len(response.counts), mechanism.edges.shape[1], response.exact_rows
    ends = np.zeros((2, len(noise) - exact))
    reach = np.zeros((bins, 2, width))
    start = exact
    for b in range(bins):
        if response.tied[b] and response.counts[b] > 0:
            stop = start + int(response.counts[b])
            for side in range(2):
                for term in range(width):
                    reach[b, side, term] = mechanism.edges[b + side, term] - mechanism.terms[term, start]
                offset = dot(reach[b, side], parameters)
                if b + side == 0 or b + side == bins:
                    offset = (2 * side - 1) * UNBOUNDED
                for row in range(start, stop):
                    bounds[side, row - exact] = noise[row] + offset * weights[row]
            start = stop
    value = add_intervals(bounds[0], bounds[1], mass, counts, ends)
    start = exact
    for b in range(bins):
        if response.tied[b]:
            stop = start + int(response.counts[b])
            lower, upper = 0.0, 0.0
            for row in range(start, stop):
                low, high = ends[0, row - exact], ends[1, row - exact]
                pulls[0, row] = high - low
                pulls[1, row] = high * bounds[1, row - exact] - low * bounds[0, row - exact]
                lower += low * weights[row]
                upper += high * weights[row]
            for term in range(width):
                gradient[term] += upper * reach[b, 1, term] - lower * reach[b, 0, term]
            start = stop
    return value
