"""Cells such as "<2.9", which give only a bound on a value."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from upcause.arrays import Floats, Ints
from upcause.stats.ranks import normal_scores, ranks

Scale = Callable[[Floats], Floats]


class Interval(NamedTuple):
    """The cells of a column that lie beyond one limit."""

    rows: Ints
    side: float
    limit: float
    quantiles: Floats
    """One for each of the rows, in rising order."""


def intervals(values: Floats, sides: Floats) -> Iterator[Interval]:
    """`sides` is -1 where the true value lies below the given one, 1 where above, and 0 where it was measured.

    The quantiles come from regression on order statistics: a normal or a log-normal through the measured values.
    """
    known = ~np.isnan(values)
    given, own_sides = values[known], sides[known]
    measured = own_sides == 0
    scores = normal_scores(ranks(given) + 0.1 * own_sides / len(given))[measured]
    scales: list[tuple[Scale, Scale]] = [(np.asarray, np.asarray), (np.log, np.exp)]
    to, back = max(scales[: 1 + (given.min() > 0)], key=lambda own: np.corrcoef(scores, own[0](given[measured]))[0, 1])
    spread, centre = np.polyfit(scores, to(given[measured]), 1)
    for limit, side in np.unique(np.column_stack([given, own_sides])[~measured], axis=0):
        rows = np.flatnonzero((values == limit) & (sides == side))
        shares = (np.arange(len(rows)) + 0.5) / len(rows)
        quantiles = back(normal_beyond(centre, spread, to(limit), side, shares))
        if not (given % 1).any():
            quantiles = side * np.maximum(np.round(side * quantiles), side * limit + 1)
        yield Interval(rows, side, limit, np.sort(quantiles.clip(0) if given.min() >= 0 and limit > 0 else quantiles))


def normal_beyond(mean: Floats, deviation: float, limit: Floats | float, side: float, shares: Floats) -> Floats:
    """Quantiles of a normal that is cut off at the limit, counted from its far end."""
    return np.asarray(mean - side * deviation * ndtri_exp(np.log(shares) + log_ndtr(side * (mean - limit) / deviation)))


def at_interval_means(values: Floats, sides: Floats) -> Floats:
    """The cells beyond one limit share a value, until mechanisms can draw each its own."""
    means = values.copy()
    for rows, *_, quantiles in intervals(values, sides):
        means[rows] = quantiles.mean() if (quantiles % 1).any() else quantiles.mean().round()
    return means


def pooled(values: Floats, limits: Floats) -> Floats:
    """Where limits differ, every value up to the innermost is one, or else the limit would pass for a finding."""
    sides, values = np.sign(values - limits), values.copy()
    for side in (-1, 1):
        own = side * limits[sides == side]
        if len(own) and (np.ptp(own) or (side * values[np.isnan(limits)] > own.min()).any()):
            is_beyond = side * values >= own.min()
            values[is_beyond] = values[is_beyond].mean()
    return values
