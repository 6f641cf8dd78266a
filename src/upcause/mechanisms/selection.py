"""Choose the terms of a mechanism's mean and scale, with Gaussian fits that alternate between the two."""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Floats, Ints, Singles
from upcause.mechanisms.columns import SCORES, VALUES, Response
from upcause.mechanisms.relevance import OPTIONAL, GaussianFit, Jacobian, fit_gaussian
from upcause.mechanisms.terms import (
    NOBODY,
    Terms,
    add_effect,
    add_group,
    add_interactions,
    add_parents,
    combine,
    features_of_mean,
    interaction_size,
    inverse_scales,
    new_terms,
)
from upcause.runtime.compiled import inner
from upcause.stats.linalg import gram

ROUNDS = 2
# A varying scale can mimic a line with skewed noise in the wrong direction, so it must gain this
# much, in nats and in nats per row, before it counts.
SCALE_COST = 3.0
SCALE_COST_PER_ROW = 0.015
# With fewer distinct values, the residuals' spread follows from their mean.
FEWEST_BINS_FOR_SCALE = 7


class Families(NamedTuple):
    """What a mechanism may do, beyond a line with noise of any shape."""

    curved: bool
    """Curves of each parent, and interactions between parents."""
    distorted: bool
    """A monotone transform of the effect."""
    heteroscedastic: bool
    """Noise whose scale depends on the parents."""


class Part(NamedTuple):
    """The mean or the scale of a mechanism: its Gaussian fit, and the values of the terms that this kept."""

    terms: Terms
    values: Singles
    fit: GaussianFit


@inner
def transform_at_edges(response: Response, line: int) -> tuple[Floats, Jacobian]:
    """The effect's terms at the bin edges: its `VALUES` alone, or its `SCORES` and their curves."""
    bins = len(response.counts)
    width = 1 if line == VALUES else response.edges.shape[1] - SCORES
    edges, slopes = np.empty((bins + 1, width)), np.empty((bins, width))
    for term in range(width):
        for b in range(bins + 1):
            edges[b, term] = response.edges[b, line + term]
        for b in range(bins):
            span = response.edges[b + 1, SCORES] - response.edges[b, SCORES]
            slopes[b, term] = (edges[b + 1, term] - edges[b, term]) / span
    return edges, Jacobian(slopes, response.counts)


@inner
def choose_terms(
    response: Response, parents: Singles, layouts: Ints, line: int, families: Families
) -> tuple[Part, Part]:
    """The mean and the scale. The noise is the first's combination, over the exponential of the second's."""
    count, widest, rows = parents.shape
    feature_count = response.edges.shape[1]
    edges, jacobian = transform_at_edges(response, line)
    width = edges.shape[1]
    room = min(count * (count - 1) // 2, count + 1) if families.curved else 0
    terms = new_terms((count + 1) * widest + room * (interaction_size(feature_count) + 1), rows)
    add_effect(terms, response.features[line : line + width])
    add_parents(terms, parents, layouts, line, families.curved)
    offer, offered_pairs = np.arange(len(terms.groups)), np.zeros((count, count), np.bool_)
    offers = terms.size[0]

    scale = _constant_scale(terms)
    log_scales = combine(scale.fit.coefficients, scale.values)
    weights = inverse_scales(log_scales)
    known = offers
    for stage in range(ROUNDS + 1):
        mean = _fit_mean(terms, offer[:offers], weights, response, edges, jacobian)
        was_scaled = len(scale.values) > 0
        found_nothing = stage > 0 and not was_scaled and mean.fit.kept[-1] < known
        if stage == ROUNDS or count == 0 or not families.curved or found_nothing:
            break
        noise = combine(mean.fit.coefficients, mean.values)
        if families.heteroscedastic and len(response.counts) >= FEWEST_BINS_FOR_SCALE:
            fitted = combine(mean.fit.coefficients, mean.values[:width])
            for row in range(rows):
                fitted[row] -= noise[row]
            of_mean = features_of_mean(fitted, edges, mean.fit.coefficients, response.edges)
            scale = _fit_scale(parents, of_mean, noise, weights, log_scales)
            log_scales = combine(scale.fit.coefficients, scale.values)
            weights = inverse_scales(log_scales)
        known = terms.size[0]
        is_scaled = len(scale.values) > 0
        room -= add_interactions(terms, parents, noise, weights, offered_pairs, room, feature_count)
        if terms.size[0] == known and not is_scaled and not was_scaled:
            break
        if not (stage == 0 and is_scaled):  # Dropped terms get another chance when rows are first weighted.
            offers = len(mean.fit.kept)
            for index in range(offers):
                offer[index] = mean.fit.kept[index]
        for term in range(known, terms.size[0]):
            offer[offers] = term
            offers += 1
    return mean, scale


@inner
def _fit_mean(
    terms: Terms, offer: Ints, weights: Singles, response: Response, edges: Floats, jacobian: Jacobian
) -> Part:
    values = np.empty((len(offer), len(weights)), np.float32)
    for index, term in enumerate(offer):
        for row in range(len(weights)):
            values[index, row] = terms.values[term, row] * weights[row]
    products = gram(values)
    row = response.exact_rows
    for b in range(len(response.counts)):
        if response.tied[b]:  # A tied value could lie anywhere in its bin.
            variance = 0.0
            for _ in range(int(response.counts[b])):
                variance += weights[row] ** 2 / 12.0
                row += 1
            for i in range(edges.shape[1]):
                for j in range(edges.shape[1]):
                    products[i, j] += variance * (edges[b + 1, i] - edges[b, i]) * (edges[b + 1, j] - edges[b, j])
    fit = fit_gaussian(products, offer, terms.groups, terms.stiffest, jacobian)
    for index, term in enumerate(fit.kept):
        for row in range(len(weights)):
            values[index, row] = terms.values[term, row]
    return Part(terms, values[: len(fit.kept)], fit)


@inner
def _constant_scale(terms: Terms) -> Part:
    nothing = np.empty(0)
    return Part(terms, terms.values[:0], GaussianFit(terms.groups[:0], nothing, nothing, np.empty((0, 0)), 0.0, 0.0))


@inner
def _fit_scale(parents: Singles, of_mean: Singles, noise: Singles, weights: Singles, log_scales: Singles) -> Part:
    """One scoring step for the log scale, from the noise's square root, which outliers barely move."""
    count, _, rows = parents.shape
    target, total = np.empty((1, rows), np.float32), 1e-20
    for row in range(rows):
        target[0, row] = np.sqrt(abs(noise[row] * weights[row]))
        total += target[0, row]
    for row in range(rows):
        target[0, row] = log_scales[row] + 2.0 * (target[0, row] * rows / total - 1.0)
    terms = new_terms((count + 1) * len(of_mean) + 2, rows)
    add_effect(terms, target)
    for index in range(count):
        add_group(terms, parents[index], SCORES, SCORES + len(of_mean), OPTIONAL, index)
    if count > 1:
        add_group(terms, of_mean, 0, len(of_mean), OPTIONAL, NOBODY)
    products = gram(terms.values[: terms.size[0]])
    products[0, 0] += 1e-3 * rows
    jacobian = Jacobian(np.ones((1, 1)), np.full(1, float(rows)))
    fit = fit_gaussian(products, np.arange(len(products)), terms.groups, terms.stiffest, jacobian)

    size, unit = len(fit.kept) - 2, fit.coefficients[0]
    occam = fit.occam + SCALE_COST + SCALE_COST_PER_ROW * rows
    if not 0.5 * rows * np.log(unit**2 * products[0, 0] / rows) > occam:
        return _constant_scale(terms)
    # Divide by the target's own coefficient, and leave out the target and the constant.
    coefficients, precision, covariance = np.empty(size), np.empty(size), np.empty((size, size))
    for i, term in enumerate(fit.kept[2:]):
        coefficients[i], precision[i] = -fit.coefficients[i + 2] / unit, fit.precision[i + 2] * unit**2
        for j in range(size):
            covariance[i, j] = fit.covariance[i + 2, j + 2] / unit**2
        centre = np.float32(products[1, term] / rows)
        for row in range(rows):
            terms.values[i, row] = terms.values[term, row] - centre
    return Part(
        terms, terms.values[:size], GaussianFit(fit.kept[2:], coefficients, precision, covariance, fit.freedom, occam)
    )
