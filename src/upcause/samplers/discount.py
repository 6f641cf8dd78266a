"""Trust directions less where the mechanisms do not fit.

Between two wrong models the likelihood still picks a winner, by a margin that grows with the rows. The
existence of a link survives such a misfit far better than its direction. So the links keep the odds
that the data gave them, and all other evidence is divided by a discount that follows the misfit.
"""

from dataclasses import dataclass, replace

import numpy as np

from upcause.arrays import Bools, Floats
from upcause.samplers.target import Target
from upcause.stats.dependence import NULL_DEVIATION

# The misfit per link, in nats, that well-specified mechanisms show through errors of approximation.
USUAL_MISFIT = 1.0
# How many standard deviations of misfit are put down to chance, over all links and for one link.
BY_CHANCE, BY_CHANCE_FOR_ONE = 2.0, 3.5
# The checks see a small part of what is wrong, so each nat that they find adds this much to the discount.
DISCOUNT_PER_NAT = 6.0
# The log odds that a link keeps, at the least and at the most.
LINK_ODDS = -8.0, 6.0
# A discounted log weight may be an estimate with this standard error.
TOLERANCE = 0.5


@dataclass(frozen=True)
class Misfit:
    discount: float
    doubtful: Bools
    """The links, marked both ways, whose own mechanism plainly does not fit."""

    def __str__(self) -> str:
        if self.discount == 1.0:
            return "The mechanisms' residuals look independent overall, so the evidence for directions counts in full."
        return (
            "The mechanisms do not fit well: their residuals are not independent, as with hidden causes or mixed "
            f"populations. The evidence for directions is therefore divided by {self.discount:.1f}."
        )


def judge_misfit(graph: Bools, misfits: Floats) -> Misfit:
    """Sum up the misfit of each edge of the best graph."""
    limit, links = USUAL_MISFIT + BY_CHANCE_FOR_ONE * NULL_DEVIATION, misfits[graph]
    doubtful = graph & (misfits > limit)
    if not len(links):
        return Misfit(1.0, doubtful)
    # A few links that fit terribly, such as a column and its logarithm, must not discount all the others.
    typical = np.minimum(links, max(limit, np.quantile(links, 0.75, method="higher"))).mean()
    beyond_chance = typical - USUAL_MISFIT - BY_CHANCE * NULL_DEVIATION / np.sqrt(len(links))
    return Misfit(round(1.0 + DISCOUNT_PER_NAT * max(float(beyond_chance), 0.0), 3), doubtful | doubtful.T)


def discounted(target: Target, discount: float, graphs: Bools) -> Target:
    """The target whose links are as probable as in `graphs`, and whose other evidence is discounted."""
    edges = graphs.mean(axis=0)
    with np.errstate(divide="ignore"):
        odds = np.log(np.maximum(edges, edges.T)) - np.log(np.maximum(1.0 - edges - edges.T, 0.0))
    bonus = (1.0 - 1.0 / discount) * np.clip(odds, *LINK_ODDS)
    return replace(target, score=target.score.coarsened(TOLERANCE * discount), discount=discount, link_bonus=bonus)
