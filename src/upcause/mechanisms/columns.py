"""A table's columns in the form that mechanisms are fitted on."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from upcause.arrays import Bools, Floats, Ints, Singles
from upcause.data.scaling import standardise
from upcause.runtime.threads import in_parallel
from upcause.stats.linalg import gram
from upcause.stats.splines import curves

# A column's features, in order: its standardised values, its normal scores, then curves of the scores.
VALUES, SCORES, CURVES = 0, 1, 2

# A normal sample passes each of these limits about twice in a hundred.
NORMAL_DISTANCE = 4.2
NORMAL_MOMENTS = 8.0
# Those limits rise this many times for a column of which a line leaves under this share of the variance.
LENIENCY, TIGHT_LINE = 2.5, 0.1
# Tied values that span less than this many standard deviations count as exact.
WIDE_TIE = 0.15


class Response(NamedTuple):
    """One column as an effect: its rows, and bins of its values that carry the Jacobian and the ties."""

    rows: Ints
    """The rows that count, those with exact values first, then the others bin by bin."""
    features: Singles
    """On those rows, in that order."""
    exact_rows: int
    edges: Floats
    """The features at the bin edges, with shape (bins + 1, features)."""
    counts: Floats
    tied: Bools
    """Which bins hold a single repeated value, which stands for the whole bin."""
    baselines: Floats
    """For `VALUES` and `SCORES`, the log likelihood that counts as no gain: the normal scores' without parents."""


class Column(NamedTuple):
    features: Singles
    """With shape (features, rows)."""
    is_normal: bool
    """Whether the values look normal, and so serve as their own normal scores."""
    response: Response


def resolution(rows: int) -> int:
    """How many curves a column gets, which grows with the rows."""
    return int(np.clip(round(2.0 * rows**0.2), 4, 16))


def prepare_columns(values: Floats, curve_count: int) -> list[Column]:
    """Every column, on all rows. One that narrowly fails to look normal passes if it is a tight line of others.

    Its ranks would add more noise than the line leaves, and flexible fits would gain most of that back unevenly.
    """
    rows, variables = values.shape
    every_row = np.arange(rows)
    columns = in_parallel(lambda j: prepare_column(values[:, j], every_row, curve_count), range(variables))
    lines = np.array([column.features[:CURVES] for column in columns])
    distances = ((lines[:, VALUES] - lines[:, SCORES]) ** 2).sum(axis=1)
    near = [j for j, column in enumerate(columns) if not column.is_normal and distances[j] < LENIENCY * NORMAL_DISTANCE]
    if not near or rows < 4 * variables:
        return columns
    products = gram(lines.reshape(-1, rows)) + 1e-6 * rows * np.eye(CURVES * variables)
    for j in near:
        own, others = CURVES * j + np.arange(CURVES), np.delete(np.arange(variables), j) * CURVES + VALUES
        cross = products[np.ix_(others, own)]
        left = products[own, own] - (cross * np.linalg.solve(products[np.ix_(others, others)], cross)).sum(axis=0)
        if left[VALUES] < min(TIGHT_LINE * rows, left[SCORES]):
            columns[j] = prepare_column(values[:, j], every_row, curve_count, LENIENCY)
    return columns


def prepare_column(values: Floats, chosen: Ints, curve_count: int, leniency: float = 1.0) -> Column:
    """Compute a column's features and bins from the chosen rows. `leniency` raises the limits for looking normal."""
    rows = len(chosen)
    values = standardise(values[chosen])
    values *= -1.0 if np.mean(values**3) < 0 else 1.0  # So that not even rounding depends on a column's sign.
    levels, level_of_row, repeats = np.unique(values, return_inverse=True, return_counts=True)
    shares = repeats / rows
    # Each distinct value owns an interval of the normal distribution, and its score is the mean there.
    bounds = ndtri(np.concatenate([[0], np.cumsum(repeats)]) / rows)
    scores = -np.diff(np.exp(-0.5 * bounds**2)) / (np.sqrt(2 * np.pi) * shares)
    wide = (np.diff(bounds) > WIDE_TIE) & (repeats >= max(2, rows / 100))
    is_normal = not wide.any() and _oddness(levels, scores, repeats) < leniency
    value_bounds = _mirror_ends(np.pad((levels[1:] + levels[:-1]) / 2, 1), levels)
    scores, bounds = (levels, value_bounds) if is_normal else (scores, _mirror_ends(bounds, scores))

    cell = np.round(scores * min(0.24 * np.sqrt(rows), 40.0))
    starts_bin = np.concatenate([[True], (np.diff(cell) > 0) | wide[1:] | wide[:-1]])
    cuts = np.flatnonzero(np.append(starts_bin, True))
    bin_of_row = (np.cumsum(starts_bin) - 1)[level_of_row]

    # The features of each distinct value, followed by those of the bin edges.
    known, at_scores = len(levels), np.append(scores, bounds[cuts])
    table = np.vstack([np.append(levels, value_bounds[cuts]), at_scores, curves(at_scores, curve_count)])
    table -= (table[:, :known] @ shares)[:, None]
    along_scores = table[:, :known] @ (shares * table[SCORES, :known])
    table[CURVES:] -= np.outer(along_scores[CURVES:] / along_scores[SCORES], table[SCORES])

    features = table.astype(np.float32).take(level_of_row, axis=1)
    edges = np.ascontiguousarray(table[:, known:].T)
    response = _response(features, chosen, bin_of_row, edges, wide[cuts[:-1]], is_normal)
    return Column(features, is_normal, response)


def normality_of_values(response: Response) -> float:
    """The log likelihood of a normal distribution for the values, over that for the normal scores."""
    widths = np.diff(response.edges[:, :CURVES], axis=0)
    variances = response.features[:CURVES].var(axis=1, dtype=np.float64)
    log_likelihoods = (
        response.counts @ np.log(widths) - 0.5 * len(response.rows) * np.log(variances) - response.baselines
    )
    return float(log_likelihoods[VALUES] - log_likelihoods[SCORES])


def _oddness(levels: Floats, scores: Floats, repeats: Ints) -> float:
    """How far the values are from looking normal. The limit is 1."""
    rows = repeats.sum()
    # Jarque and Bera's statistic, with the kurtosis on a log scale, where light tails stand out too.
    moments = rows * ((repeats @ levels**3 / rows) ** 2 / 6 + 3 / 8 * np.log(repeats @ levels**4 / (3 * rows)) ** 2)
    return float(max(repeats @ (scores - levels) ** 2 / NORMAL_DISTANCE, moments / NORMAL_MOMENTS))


def _mirror_ends(bounds: Floats, centres: Floats) -> Floats:
    """Put the two outer bounds as far from their centres as the inner ones."""
    return np.concatenate([[2 * centres[0] - bounds[1]], bounds[1:-1], [2 * centres[-1] - bounds[-2]]])


def _response(features: Singles, rows: Ints, bin_of_row: Ints, edges: Floats, tied: Bools, is_normal: bool) -> Response:
    order = np.argsort(np.where(tied[bin_of_row], bin_of_row, -1), kind="stable")
    counts = np.bincount(bin_of_row).astype(np.float64)
    exact = features[SCORES, ~tied[bin_of_row]].astype(np.float64)
    baseline = -0.5 * (exact @ exact + len(exact) * np.log(2 * np.pi)) + counts[tied] @ np.log(counts[tied] / len(rows))
    # The width in values of a bin of m rows is a noisy estimate, whose logarithm falls short by about 1/(2m).
    shortfall = 0.0 if is_normal else np.sum(0.5 * counts[~tied] / (counts[~tied] + 1.0))
    baselines = np.array([baseline - shortfall, baseline])
    return Response(rows[order], features.take(order, axis=1), len(exact), edges, counts, tied, baselines)
