"""Fit one family of mechanisms to an effect and its parents, and estimate the evidence for it.

A Gaussian fit chooses the terms of the mean, and a fit to its residuals those of the scale. Then all
coefficients and the noise density are fitted together, and Laplace's method gives the evidence.
"""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Bools, Floats, Ints, Singles
from upcause.mechanisms.columns import CURVES, SCORES, VALUES, Response
from upcause.mechanisms.likelihood import (
    Evaluation,
    Mechanism,
    combine,
    evaluate,
    inverse_scales,
    maximise,
)
from upcause.mechanisms.relevance import GROUP_COST, OPTIONAL, UNPENALISED, GaussianFit, Jacobian, fit_gaussian
from upcause.mechanisms.terms import (
    NOBODY,
    Terms,
    add_effect,
    add_gentle_curve,
    add_interactions,
    add_link,
    add_parents,
    features_of_mean,
    interaction_size,
    new_group,
    new_terms,
)
from upcause.runtime.compiled import inner
from upcause.stats.density import DensityBasis, fit_shape
from upcause.stats.linalg import dot, gram, invert


class Families(NamedTuple):
    """What a mechanism may do, beyond a line with noise of any shape."""

    curved: bool
    """Curves of each parent, and interactions between parents."""
    distorted: bool
    """A monotone transform of the effect."""
    heteroscedastic: bool
    """Noise whose scale depends on the parents."""
    tune: Floats


class Scale(NamedTuple):
    terms: Singles
    owners: Ints
    coefficients: Floats
    precision: Floats
    covariance: Floats
    occam: float


class Fit(NamedTuple):
    mechanism: Mechanism
    parameters: Floats
    precision: Floats
    covariance: Floats
    evaluation: Evaluation
    occam: float
    """The Occam cost of the mean and the scale, less the baseline."""
    freedom: float
    evidence: float
    """The log evidence, over that of normal scores without parents."""


@inner
def start_fit(
    effect: Singles,
    response: Response,
    parents: Singles,
    is_normal: Bools,
    line: int,
    families: Families,
    density: DensityBasis,
) -> Fit:
    """Choose the terms. The effect enters as its `VALUES`, or as a transform of its `SCORES`."""
    count, feature_count, rows = parents.shape
    edges, jacobian = _transform_at_edges(response, line)
    width = edges.shape[1]
    room = min(count * (count - 1) // 2, count + 1) if families.curved else 0
    terms = new_terms((count + 2) * feature_count + room * interaction_size(feature_count)[1], rows)
    add_effect(terms, effect, line)
    add_parents(terms, parents, is_normal, line, families.curved)

    scale = _constant_scale(rows)
    log_scales, weights = np.zeros(rows, np.float32), np.ones(rows, np.float32)
    offered = np.zeros((count, count), np.bool_)
    fit, chosen = _fit_mean(terms, np.arange(terms.size[0]), weights, response, edges, jacobian)
    for stage in range(int(families.tune[0]) if count > 0 and families.curved else 0):
        noise = combine(fit.coefficients, chosen)
        mean = combine(fit.coefficients[:width], chosen[:width]) - noise
        of_mean = features_of_mean(mean, edges @ fit.coefficients[:width], response.edges)
        known = terms.size[0]
        was_scaled = len(scale.terms) > 0
        if families.heteroscedastic:
            scale = _fit_scale(parents, of_mean, noise * weights, log_scales)
            log_scales = combine(scale.coefficients, scale.terms)
            weights = inverse_scales(log_scales)
        if count > 1:
            room -= add_interactions(terms, parents, noise * weights * weights, offered, room)
            if stage == 0 and families.tune[1] > 0:
                add_link(terms, of_mean, mean)
        if terms.size[0] == known and len(scale.terms) == 0 and not was_scaled:
            break
        # Terms that were dropped get a second chance once, when the rows are first weighted.
        earlier = np.arange(known) if stage == 0 and len(scale.terms) > 0 else fit.kept
        offer = np.concatenate((earlier, np.arange(known, terms.size[0])))
        fit, chosen = _fit_mean(terms, offer, weights, response, edges, jacobian)
        if len(scale.terms) == 0 and fit.kept[-1] < known and not was_scaled:
            break

    owners = np.concatenate((_owners(terms, fit.kept), scale.owners))
    mechanism = Mechanism(chosen, scale.terms, owners, edges, jacobian.slopes, response, density)
    occam = fit.occam + scale.occam + response.baseline - (response.values_bias if line == VALUES else 0.0)
    if len(scale.terms) > 0:
        occam += families.tune[13] + families.tune[14] * rows
    return _add_density(mechanism, fit, scale, weights, occam, families)


@inner
def finish_fit(fit: Fit, families: Families) -> Fit:
    """Fit all parameters together."""
    parameters, evaluation, evaluations = maximise(
        fit.mechanism, fit.parameters, fit.precision, fit.covariance.copy(), fit.evaluation, families.tune[2]
    )
    families.tune[9] += evaluations
    families.tune[10] += 1
    return _refit_density(
        Fit(fit.mechanism, parameters, fit.precision, fit.covariance, evaluation, fit.occam, fit.freedom, 0.0),
        1e3,
    )


@inner
def _transform_at_edges(response: Response, line: int) -> tuple[Floats, Jacobian]:
    bins, feature_count = len(response.counts), response.edges.shape[1]
    width = 1 if line == VALUES else 1 + feature_count - CURVES
    edges, slopes = np.empty((bins + 1, width)), np.empty((bins, width))
    for term in range(width):
        for b in range(bins + 1):
            edges[b, term] = response.edges[b, line if term == 0 else CURVES + term - 1]
        for b in range(bins):
            span = response.edges[b + 1, SCORES] - response.edges[b, SCORES]
            slopes[b, term] = (edges[b + 1, term] - edges[b, term]) / span
    return edges, Jacobian(slopes, response.counts)


@inner
def _fit_mean(
    terms: Terms, offer: Ints, weights: Singles, response: Response, edges: Floats, jacobian: Jacobian
) -> tuple[GaussianFit, Singles]:
    """The weighted Gaussian fit on the terms on offer, and the values of those that it keeps."""
    values = np.empty((len(offer), len(weights)), np.float32)
    for index, term in enumerate(offer):
        for row in range(len(weights)):
            values[index, row] = terms.values[term, row] * weights[row]
    products = gram(values)
    # A tied value could lie anywhere in its bin.
    row = response.exact_rows
    for b in range(len(response.counts)):
        if response.tied[b]:
            variance = 0.0
            for _ in range(int(response.counts[b])):
                variance += weights[row] ** 2 / 12.0
                row += 1
            for i in range(edges.shape[1]):
                for j in range(edges.shape[1]):
                    products[i, j] += variance * (edges[b + 1, i] - edges[b, i]) * (edges[b + 1, j] - edges[b, j])
    fit = fit_gaussian(products, terms.groups[offer], terms.stiffest[offer], jacobian)
    kept = offer[fit.kept]
    for index, term in enumerate(kept):
        for row in range(len(weights)):
            values[index, row] = terms.values[term, row]
    fit = GaussianFit(kept, fit.coefficients, fit.precision, fit.covariance, fit.freedom, fit.occam)
    return fit, values[: len(kept)]


@inner
def _owners(terms: Terms, kept: Ints) -> Ints:
    owners = np.empty((len(kept), 3), np.int64)
    for index, term in enumerate(kept):
        owners[index, 0], owners[index, 1] = terms.owners[term, 0], terms.owners[term, 1]
        owners[index, 2] = terms.groups[term] == term and terms.stiffest[term] == OPTIONAL
    return owners


@inner
def support_for_parents(fit: Fit, count: int) -> Floats:
    """The log Bayes factor for each parent's terms within this fit, by the Savage-Dickey ratio."""
    owners, support = fit.mechanism.owners, np.zeros(count)
    own = np.empty(len(owners), np.int64)
    for parent in range(count):
        size = 0
        for term in range(len(owners)):
            if owners[term, 0] == parent or owners[term, 1] == parent:
                own[size] = term
                size += 1
                support[parent] += 0.5 * np.log(fit.precision[term]) - GROUP_COST * owners[term, 2]
        block, values = np.empty((size, size)), np.empty(size)
        for i in range(size):
            values[i] = fit.parameters[own[i]]
            for j in range(size):
                block[i, j] = fit.covariance[own[i], own[j]]
        inverse, log_determinant = invert(block)
        support[parent] += 0.5 * (dot(inverse @ values, values) + log_determinant)
    return support


@inner
def _constant_scale(rows: int) -> Scale:
    return Scale(np.empty((0, rows), np.float32), np.empty((0, 3), np.int64), np.empty(0), np.empty(0), np.empty((0, 0)), 0.0)


@inner
def _fit_scale(parents: Singles, of_mean: Singles, noise: Singles, log_scales: Singles) -> Scale:
    """One scoring step for the log scale, from the noise's square root, which outliers barely move."""
    count, feature_count, rows = parents.shape
    terms = new_terms((count + 2) * feature_count, rows)
    target = new_group(terms, 1, UNPENALISED, NOBODY, NOBODY)[0]
    total = 1e-20
    for row in range(rows):
        target[row] = np.sqrt(abs(noise[row]))
        total += target[row]
    for row in range(rows):
        target[row] = log_scales[row] + 2.0 * (target[row] * rows / total - 1.0)
    new_group(terms, 1, UNPENALISED, NOBODY, NOBODY).fill(1.0)
    for index in range(count):
        add_gentle_curve(terms, parents[index], index)
    if count > 1:
        add_gentle_curve(terms, of_mean, NOBODY)
    size = terms.size[0]
    products = gram(terms.values[:size])
    products[0, 0] += 1e-3 * rows
    jacobian = Jacobian(np.ones((1, 1)), np.full(1, float(rows)))
    fit = fit_gaussian(products, terms.groups[:size], terms.stiffest[:size], jacobian)
    size, unit = len(fit.kept) - 2, fit.coefficients[0]
    if size == 0:
        return _constant_scale(rows)
    for index in range(size):
        term = fit.kept[index + 2]
        centre = np.float32(products[1, term] / rows)
        for row in range(rows):
            terms.values[index, row] = terms.values[term, row] - centre
    return Scale(
        terms.values[:size],
        _owners(terms, fit.kept[2:]),
        fit.coefficients[2:] * (-1.0 / unit),
        fit.precision[2:] * unit**2,
        fit.covariance[2:, 2:] * unit**-2,
        fit.occam,
    )


@inner
def _add_density(
    mechanism: Mechanism, mean: GaussianFit, scale: Scale, weights: Singles, occam: float, families: Families
) -> Fit:
    """Put the parameters into one vector, and fit the noise density to the residuals."""
    size, shape_start = len(mean.kept), len(mean.kept) + len(scale.terms)
    total = shape_start + len(mechanism.density.bends)
    parameters, precision, covariance = np.zeros(total), np.ones(total), np.zeros((total, total))
    # Outliers inflate a Gaussian fit's scale, and would crowd the other rows into a few grid cells.
    noise = combine(mean.coefficients, mechanism.terms)
    spread = 0.0
    for row in range(len(noise)):
        spread += np.sqrt(abs(noise[row] * weights[row])) / len(noise)
    zoom = 1.0 if mechanism.response.exact_rows < len(noise) else min(max(0.8 / spread, 1.0) ** 2, 100.0)
    for i in range(size):
        parameters[i], precision[i] = mean.coefficients[i] * zoom, mean.precision[i] / zoom**2
        for j in range(size):
            covariance[i, j] = mean.covariance[i, j] * zoom**2
    for i in range(size, shape_start):
        parameters[i], precision[i] = scale.coefficients[i - size], scale.precision[i - size]
        for j in range(size, shape_start):
            covariance[i, j] = scale.covariance[i - size, j - size]
    precision[shape_start + 1 :] = 0.1
    evaluation = evaluate(mechanism, parameters, precision)
    fit = _refit_density(
        Fit(mechanism, parameters, precision, covariance, evaluation, occam, mean.freedom, 0.0), families.tune[3]
    )
    sharpness = max(fit.evaluation.information * zoom**2, 1.0)
    for i in range(size):
        for j in range(size):
            covariance[i, j] /= sharpness
    return fit


@inner
def _refit_density(fit: Fit, stiffest: float) -> Fit:
    """Fit the density to the current noise, in place, and work out the evidence."""
    mechanism = fit.mechanism
    start = len(mechanism.terms) + len(mechanism.scale_terms)
    shape = fit_shape(mechanism.density, fit.evaluation.counts, fit.parameters[start:], fit.precision[-1], stiffest)
    for i in range(len(shape.coefficients)):
        fit.parameters[start + i], fit.precision[start + i] = shape.coefficients[i], shape.precision[i]
        for j in range(len(shape.coefficients)):
            fit.covariance[start + i, start + j] = shape.covariance[i, j]
    evaluation = evaluate(mechanism, fit.parameters, fit.precision)
    # Noise with sharp features pins the coefficients down more than normal noise does.
    sharpness = 0.5 * fit.freedom * np.log(max(evaluation.information, 1.0))
    evidence = evaluation.value - fit.occam - shape.occam - sharpness
    if not evidence < np.inf:
        evidence = -np.inf
    return Fit(mechanism, fit.parameters, fit.precision, fit.covariance, evaluation, fit.occam, fit.freedom, evidence)
