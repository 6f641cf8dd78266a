"""A column's features at any value, from those at the values that it has."""

import numpy as np

from upcause.arrays import Floats, Ints, Singles
from upcause.mechanisms.columns import SCORES

MOST_KNOTS = 2000
# Beyond the data, a line continues through the knots this share of the way in.
END_SHARE = 0.03


class FeatureMap:
    def __init__(self, values: Floats, features: Singles) -> None:
        """`features` has the shape (features, rows)."""
        rows = np.unique(values, return_index=True)[1]
        if len(rows) > MOST_KNOTS:  # Even in the ranks and in the scores, so that the tails keep their knots.
            scores = np.maximum.accumulate(features[SCORES, rows] * np.sign(np.diff(features[SCORES, rows[[0, -1]]])))
            in_tails = np.searchsorted(scores, np.linspace(scores[0], scores[-1], MOST_KNOTS // 2))
            even = np.linspace(0, len(rows) - 1, MOST_KNOTS // 2).astype(np.int64)
            rows = rows[np.union1d(even, in_tails.clip(max=len(rows) - 1))]
        self.levels, self._table = values[rows], features[:, rows].T.astype(np.float64)

    def __call__(self, values: Floats, which: Ints | int) -> Floats:
        """The features `which`, along a new last axis if they are several."""
        return along(values, self.levels, self._table[:, which])

    def inverse(self, feature: Floats, which: int) -> Floats:
        """The values at which a monotone feature is as given."""
        step = 1 if self._table[-1, which] > self._table[0, which] else -1
        return along(feature, self._table[::step, which], self.levels[::step])


def along(points: Floats, knots: Floats, heights: Floats) -> Floats:
    """A broken line through rising knots, which goes on straight beyond them. `heights` may have a second axis."""
    inside, reach = np.clip(points, knots[0], knots[-1]), max(1, int(END_SHARE * len(knots)))
    position = np.interp(inside, knots, np.arange(len(knots), dtype=np.float64))
    below = np.minimum(position.astype(np.int64), len(knots) - 2)
    widen = (..., *[None] * (heights.ndim - 1))
    result = heights[below] + (position - below)[widen] * np.diff(heights, axis=0)[below]
    for beyond, end, inner in ((points < inside, 0, reach), (points > inside, -1, -1 - reach)):
        if beyond.any():
            slope = (heights[end] - heights[inner]) / (knots[end] - knots[inner] or np.inf)
            result[beyond] += (points - inside)[beyond][widen] * slope
    return np.asarray(result)
