"""Categories without an order. They are split in two again and again, and each split acts as a flag.

As a cause, a category has one contrast per split. As an effect, each split has a mechanism of its own.
"""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Bools, Floats, Singles
from upcause.mechanisms.columns import SCORES


class Split(NamedTuple):
    """Marks on the rows."""

    inside: Bools
    upper: Bools


def splits_of(values: Floats, counted: Bools) -> list[Split]:
    """The splits of the categories that the `counted` rows have, the largest first. Each halves its rows."""
    levels, repeats = np.unique(values[counted], return_counts=True)
    groups, splits = [np.argsort(-repeats, kind="stable")], []
    for group in groups:
        below = np.cumsum(repeats[group])
        cut = 1 + int(np.abs(2 * below[:-1] - below[-1]).argmin())
        splits.append(Split(np.isin(values, levels[group]), np.isin(values, levels[group[cut:]])))
        groups += [part for part in (group[:cut], group[cut:]) if len(part) > 1]
    return splits


def contrasts(values: Floats) -> Singles:
    """A column's features. The first contrast stands for both its values and its scores, and the rest are curves."""
    splits = splits_of(values, np.ones(len(values), bool))
    features = np.array([2 * (upper - upper.sum() / inside.sum() * inside) for inside, upper in splits], np.float32)
    features[0] /= features[0].std()
    return np.vstack([features[:SCORES], features])


def over_splits(gains: Floats) -> Floats:
    """The log evidence that the parents act on some of the splits, from each split's gain along the first axis."""
    log_any = np.logaddexp(0.0, gains).sum(axis=0)
    with np.errstate(divide="ignore"):
        return np.asarray(log_any + np.log(-np.expm1(-log_any)) - np.log(2.0 ** len(gains) - 1))
