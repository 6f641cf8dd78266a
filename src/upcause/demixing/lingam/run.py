"""Run either LiNGAM method: order the variables, obey the knowledge, prune."""

from collections.abc import Callable

import numpy as np

from upcause.arrays import Bools, Floats, Ints
from upcause.demixing.lingam.direct import direct_order, negentropies
from upcause.demixing.lingam.ica import order_from, unmix
from upcause.demixing.lingam.pruning import fit_lines, prune
from upcause.demixing.problem import Fit, Problem
from upcause.demixing.regression import Regression, gram_of
from upcause.demixing.settings import DirectLiNGAM, ICALiNGAM
from upcause.graphs.features import ancestors
from upcause.runtime.progress import Deadline
from upcause.samplers.equivalence import reversible_links

MOST_REORDERINGS = 8
# A direction is open if turning it round loses fewer nats than this.
AS_GOOD = 4.0
# Two normal noises seem further from normal than this many nats about once in a thousand times.
NORMAL_BY_CHANCE = 10.0


def fit_lingam(
    settings: DirectLiNGAM | ICALiNGAM, problem: Problem, rng: np.random.Generator, deadline: Deadline
) -> Fit:
    gram = gram_of(problem.values.T)
    unsettled = np.zeros(problem.variables, bool)
    if isinstance(settings, ICALiNGAM):
        unmixing, converged = unmix(problem.values, settings.max_iterations, rng, deadline)
        order = _obeying(problem, gram, lambda earlier: order_from(unmixing, problem.rows, earlier), deadline)
        reason = "The independent components settled."
        if not converged:
            limit = "max_seconds" if deadline.passed else "max_iterations"
            reason = (
                f'The independent components did not settle within {limit}. Raise that, or use "auto": '
                "they may never settle if several noises are nearly Gaussian."
            )
    else:

        def find_order(earlier: Bools) -> Ints:
            order, settled = direct_order(problem.values, earlier, deadline)
            unsettled[order] = np.arange(len(order)) >= settled
            return order

        order = _obeying(problem, gram, find_order, deadline)
        converged, reason = not unsettled.any(), "Every variable was placed in the causal order."
        if not converged:
            reason = f"max_seconds left {unsettled.sum()} variables unordered, so links among them have no direction."
    graph = prune(problem, gram, order, problem.allowed)
    unoriented = _unoriented(problem, gram, graph) | np.outer(unsettled, unsettled)
    return Fit(graph, order, fit_lines(gram, graph), unoriented, converged, (reason,))


def _obeying(problem: Problem, gram: Floats, find_order: Callable[[Bools], Ints], deadline: Deadline) -> Ints:
    """An order that has the required edges and, where the data want a forbidden edge, leaves room for its reverse."""
    earlier, one_way = problem.required.copy(), ~problem.allowed & problem.allowed.T
    order = find_order(earlier)
    for _ in range(MOST_REORDERINGS if one_way.any() else 0):
        known = earlier.sum()
        for cause, effect in np.argwhere(prune(problem, gram, order, problem.allowed | one_way) & one_way):
            earlier[effect, cause] |= not ancestors(earlier)[cause, effect]
        if earlier.sum() == known or deadline.passed:
            break
        order = find_order(earlier)
    return order


def _unoriented(problem: Problem, gram: Floats, graph: Bools) -> Bools:
    """Directions rest on how far the noises are from normal, and nothing else."""

    def non_normality(child: int, parents: Ints) -> float:
        weights = Regression(gram, 1, parents).weights(gram[child])
        noise = problem.values[:, child] - problem.values[:, parents] @ weights
        return float(problem.rows / problem.copies * negentropies(noise[None] / max(noise.std(), 1e-300))[0])

    own = np.array([non_normality(child, np.flatnonzero(parents)) for child, parents in enumerate(graph.T)])
    both_normal = (own[:, None] + own < NORMAL_BY_CHANCE) & problem.allowed & problem.allowed.T
    return np.asarray(both_normal | reversible_links(graph, problem.allowed, non_normality, AS_GOOD))
