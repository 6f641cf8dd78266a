"""The functions of the parents that a mechanism's mean and scale are built from."""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Bools, Floats, Ints, Singles
from upcause.mechanisms.columns import CURVES, SCORES, VALUES
from upcause.mechanisms.relevance import OPTIONAL, UNPENALISED
from upcause.runtime.compiled import inner, innermost

# The tightest priors of the terms that are never dropped, as precisions in units of the noise.
LINEAR_PRECISION = 1.0
TRANSFORM_PRECISION = 10.0
# A pair of parents is offered an interaction when a product's chi-square statistic reaches this.
INTERACTION_SIGNAL = 5.0
NOBODY = -1


class Terms(NamedTuple):
    """A growing list of terms, of which `size[0]` are filled in."""

    values: Singles
    groups: Ints
    stiffest: Floats
    owners: Ints
    """The positions of the one or two parents that each term is a function of, or `NOBODY`."""
    size: Ints


@inner
def new_terms(capacity: int, rows: int) -> Terms:
    return Terms(
        np.empty((capacity, rows), np.float32),
        np.empty(capacity, np.int64),
        np.empty(capacity),
        np.empty((capacity, 2), np.int64),
        np.zeros(1, np.int64),
    )


@inner
def new_group(terms: Terms, count: int, stiffest: float, owner: int, partner: int) -> Singles:
    """Append a group of terms, and return the space for their values."""
    start = terms.size[0]
    for term in range(start, start + count):
        terms.groups[term], terms.stiffest[term] = start, stiffest
        terms.owners[term, 0], terms.owners[term, 1] = owner, partner
    terms.size[0] += count
    return terms.values[start : start + count]


@innermost
def copy_rows(target: Singles, source: Singles) -> None:
    for term in range(len(target)):
        for row in range(target.shape[1]):
            target[term, row] = source[term, row]


@inner
def add_effect(terms: Terms, effect: Singles, line: int) -> None:
    """Start with the effect's values, or with its scores and curves, and then the constant."""
    copy_rows(new_group(terms, 1, UNPENALISED, NOBODY, NOBODY), effect[line:])
    if line == SCORES:
        copy_rows(new_group(terms, len(effect) - CURVES, TRANSFORM_PRECISION, NOBODY, NOBODY), effect[CURVES:])
    new_group(terms, 1, UNPENALISED, NOBODY, NOBODY).fill(1.0)


@inner
def add_parents(terms: Terms, parents: Singles, is_normal: Bools, line: int, curved: bool) -> None:
    """Give each parent a line in its scores or values, and optionally the other line and a curve."""
    for index in range(len(parents)):
        parent = parents[index]
        copy_rows(new_group(terms, 1, LINEAR_PRECISION, index, index), parent[line:])
        if curved:
            if not is_normal[index]:
                copy_rows(new_group(terms, 1, OPTIONAL, index, index), parent[SCORES + VALUES - line :])
            copy_rows(new_group(terms, len(parent) - CURVES, OPTIONAL, index, index), parent[CURVES:])


@inner
def add_gentle_curve(terms: Terms, features: Singles, owner: int) -> None:
    """One optional group: the scores and the smoother half of the curves."""
    group = new_group(terms, 1 + (len(features) - CURVES) // 2, OPTIONAL, owner, owner)
    copy_rows(group[:1], features[SCORES:])
    copy_rows(group[1:], features[CURVES:])


@inner
def add_link(terms: Terms, of_mean: Singles, mean: Singles) -> None:
    """Let the parents act through a curve of their fitted sum, less the line that they already have."""
    start, rows = terms.size[0], len(mean)
    add_gentle_curve(terms, of_mean, NOBODY)
    centre, variance = 0.0, 1e-20
    for row in range(rows):
        centre += mean[row] / rows
    for row in range(rows):
        variance += (mean[row] - centre) ** 2
    for term in range(start, terms.size[0]):
        slope = 0.0
        for row in range(rows):
            slope += terms.values[term, row] * (mean[row] - centre) / variance
        for row in range(rows):
            terms.values[term, row] -= slope * (mean[row] - centre)


@inner
def interaction_size(feature_count: int) -> tuple[int, int]:
    """The highest total order of an interaction's products, and how many terms one pair takes."""
    order = feature_count // 2
    return order, order * (order - 1) // 2 + 1


@inner
def add_interactions(terms: Terms, parents: Singles, pull: Singles, offered: Bools, room: int) -> int:
    """Add products for the pairs of parents that `pull`, the weighted residual, depends on most."""
    count, feature_count, rows = parents.shape
    order, _ = interaction_size(feature_count)
    signal = np.zeros((count, count))
    for a in range(count):
        for b in range(a):
            if not offered[a, b]:
                for i, j in ((SCORES, SCORES), (VALUES, VALUES), (SCORES, CURVES), (CURVES, SCORES), (CURVES, CURVES)):
                    first, second = parents[a, i], parents[b, j]
                    total, spread = np.float32(0.0), np.float32(1e-20)
                    for row in range(rows):
                        product = first[row] * second[row] * pull[row]
                        total += product
                        spread += product * product
                    signal[a, b] = max(signal[a, b], total * total / spread)
    added = 0
    while added < room:
        a, b = divmod(signal.argmax(), count)
        if signal[a, b] < INTERACTION_SIGNAL:
            break
        signal[a, b], offered[a, b] = 0.0, True
        added += 1
        _multiply(new_group(terms, 1, OPTIONAL, a, b)[0], parents[a, VALUES], parents[b, VALUES])
        products = new_group(terms, order * (order - 1) // 2, OPTIONAL, a, b)
        term = 0
        for i in range(1, order):
            for j in range(1, order - i + 1):
                _multiply(products[term], parents[a, i if i >= CURVES else SCORES], parents[b, j if j >= CURVES else SCORES])
                term += 1
    return added


@innermost
def _multiply(target: Singles, first: Singles, second: Singles) -> None:
    for row in range(len(target)):
        target[row] = first[row] * second[row]


@inner
def features_of_mean(mean: Singles, positions: Floats, edges: Floats) -> Singles:
    """The effect's features at its fitted mean, where the bin edges lie at `positions`."""
    count, rows = CURVES + (edges.shape[1] - CURVES) // 2, len(mean)
    features = np.zeros((edges.shape[1], rows), np.float32)
    bins, shares = np.empty(rows, np.uint32), np.empty(rows)
    for row in range(rows):
        low, span = 0, len(positions) - 1
        while span > 1:
            half = span >> 1
            low += half * (positions[low + half] <= mean[row])
            span -= half
        bins[row] = low
        shares[row] = min(max((mean[row] - positions[low]) / (positions[low + 1] - positions[low]), 0.0), 1.0)
    for feature in range(count):
        start = edges[:, feature].copy()
        rise = start[1:] - start[:-1]
        for row in range(rows):
            features[feature, row] = start[bins[row]] + shares[row] * rise[bins[row]]
    return features
