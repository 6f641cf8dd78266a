"""A table's columns in the form that mechanisms are fitted on."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from upcause.arrays import Bools, Floats, Ints, Singles
from upcause.data.scaling import standardise
from upcause.stats.splines import curves

# A column's features, in order: its normal scores, its standardised values, then curves of the scores.
SCORES, VALUES, CURVES = 0, 1, 2

# For a normal sample, the squared distance from its normal scores passes this once in a thousand.
NORMAL_DISTANCE = 7.0
# Tied values that span less than this many standard deviations count as exact.
WIDE_TIE = 0.15


class Response(NamedTuple):
    """One column as an effect: its rows, and bins of its values that carry the Jacobian and the ties."""

    rows: Ints
    """The rows that count, those with exact values first, then the others bin by bin."""
    exact_rows: int
    edges: Floats
    """Every feature at every bin edge, with shape (bins + 1, features)."""
    counts: Floats
    tied: Bools
    """Which bins hold a single repeated value, which stands for the whole bin."""
    baseline: float
    """The log likelihood of the normal scores without parents."""
    values_bias: float
    """By how much the bins understate the log Jacobian of the standardised values."""


class Column(NamedTuple):
    features: Singles
    is_normal: bool
    """Whether the values look normal, and so serve as their own normal scores."""
    response: Response


def curve_count(rows: int) -> int:
    """The resolution of a mechanism, which grows with the rows."""
    return int(np.clip(round(2.0 * rows**0.2), 4, 20))


def prepare_column(values: Floats, row_weights: Ints) -> Column:
    """Compute a column's features over all rows, and its bins over the rows that its weights keep."""
    rows = len(values)
    levels, level_of_row, repeats = np.unique(standardise(values), return_inverse=True, return_counts=True)
    # Each distinct value owns an interval of the normal distribution, and its score is the mean there.
    bounds = ndtri(np.concatenate([[0], np.cumsum(repeats)]) / rows)
    scores = -np.diff(np.exp(-0.5 * bounds**2)) * rows / (np.sqrt(2 * np.pi) * repeats)
    wide = (np.diff(bounds) > WIDE_TIE) & (repeats >= max(2, rows / 100))
    is_normal = not wide.any() and repeats @ (scores - levels) ** 2 < NORMAL_DISTANCE
    value_bounds = _bounds_between(levels)
    if is_normal:
        scores, bounds = levels, value_bounds
    else:
        bounds[[0, -1]] = 2 * scores[[0, -1]] - bounds[[1, -2]]

    cell = np.round(scores * min(0.24 * np.sqrt(rows), 40.0))
    starts_bin = np.concatenate([[True], (np.diff(cell) > 0) | wide[1:] | wide[:-1]])
    cuts = np.flatnonzero(np.append(starts_bin, True))
    bin_of_row = (np.cumsum(starts_bin) - 1)[level_of_row]

    both = np.concatenate([scores, bounds[cuts]])
    features = np.vstack([both, np.concatenate([levels, value_bounds[cuts]]), curves(both, curve_count(rows))])
    share = repeats / rows
    features -= (features[:, : len(levels)] @ share)[:, None]
    along_scores = features[CURVES:, : len(levels)] @ (share * scores) / (share @ scores**2)
    features[CURVES:] -= np.outer(along_scores, features[SCORES])

    row_features = features.astype(np.float32).take(level_of_row, axis=1)
    edges = np.ascontiguousarray(features[:, len(levels) :].T)
    response = _response(row_features[SCORES], row_weights, bin_of_row, edges, wide[cuts[:-1]], is_normal)
    return Column(row_features, bool(is_normal), response)


def normality_of_values(column: Column) -> float:
    """The log likelihood of a normal distribution for the values, over that for the normal scores."""
    response = column.response
    widths = np.diff(response.edges[:, [SCORES, VALUES]], axis=0)
    variances = column.features[[SCORES, VALUES]][:, response.rows].var(axis=1, dtype=np.float64)
    jacobian = response.counts @ np.log(widths[:, 1] / widths[:, 0]) + response.values_bias
    return float(jacobian - 0.5 * len(response.rows) * np.log(variances[1] / variances[0]))


def _bounds_between(levels: Floats) -> Floats:
    middles = (levels[1:] + levels[:-1]) / 2
    return np.concatenate([[2 * levels[0] - middles[0]], middles, [2 * levels[-1] - middles[-1]]])


def _response(
    scores: Singles, row_weights: Ints, bin_of_row: Ints, edges: Floats, tied: Bools, is_normal: bool
) -> Response:
    rows = np.repeat(np.arange(len(scores)), row_weights)
    rows = rows[np.argsort(np.where(tied[bin_of_row[rows]], bin_of_row[rows], -1), kind="stable")]
    counts = np.bincount(bin_of_row[rows], minlength=len(tied)).astype(np.float64)
    exact_rows = int(counts[~tied].sum())

    kept = scores[rows].astype(np.float64)
    hidden_variance = max(0.0, 1.0 - float(scores.var(dtype=np.float64))) if tied.any() else 0.0
    mean, deviation = kept.mean(), np.sqrt(kept.var() + hidden_variance)
    exact = (kept[:exact_rows] - mean) / deviation
    bounds = np.concatenate([[-np.inf], (edges[1:-1, SCORES] - mean) / deviation, [np.inf]])
    baseline = -0.5 * exact @ exact - exact_rows * np.log(deviation * np.sqrt(2 * np.pi))
    baseline += counts[tied] @ np.log(np.maximum(np.diff(ndtr(bounds))[tied], 1e-300))

    # The width of a bin of m rows is a noisy estimate, whose logarithm falls short by about 1/(2m).
    values_bias = 0.0 if is_normal else np.sum(0.5 * counts[~tied] / (counts[~tied] + 1.0))
    return Response(rows, exact_rows, edges, counts, tied, float(baseline), float(values_bias))
