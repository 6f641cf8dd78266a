"""Run the exact sampler."""

from functools import partial

import numpy as np

from upcause.arrays import Floats
from upcause.runtime.progress import Deadline, report
from upcause.runtime.threads import in_parallel
from upcause.samplers.catalogue import Shelf
from upcause.samplers.exact.draws import draw_graphs
from upcause.samplers.exact.subsets import best_graph, sets_without, spread_to_supersets
from upcause.samplers.exact.sums import sum_over_dags
from upcause.samplers.posterior import Convergence, Posterior
from upcause.samplers.settings import Exact
from upcause.samplers.target import Target

MOST_VARIABLES = Exact.most_variables


def run_exact(target: Target, shelves: list[Shelf], deadline: Deadline) -> Posterior | None:
    """The posterior over all parent sets if the score has a closed form, or else over those on the shelves.

    Returns None if the deadline passes first.
    """
    size = target.variables
    report("Tabulating parent sets")
    log_alpha, maxima = (np.empty((size, 1 << (size - 1))) for _ in range(2))

    def tabulate(child: int) -> None:
        if deadline.passed:
            return
        weights = weight_table(target, child, shelves)
        log_alpha[child] = maxima[child] = weights - weights.max()
        spread_to_supersets(log_alpha[child], True)
        spread_to_supersets(maxima[child], False)

    in_parallel(tabulate, range(size))
    if deadline.passed or (sums := sum_over_dags(log_alpha, deadline)) is None:
        return None
    return Posterior(
        Exact.name,
        np.where(target.required, 1.0, sums.edge_probabilities),
        best_graph(maxima),
        partial(draw_graphs, log_alpha, sums.after),
        Convergence(True, ("The edge probabilities are exact sums over graphs, without sampling error.",)),
    )


def weight_table(target: Target, child: int, shelves: list[Shelf]) -> Floats:
    """The log weight of each of the child's parent sets, and -inf for those ruled out or pruned."""
    if score := target.closed_form:
        return score.score_all(child)[sets_without(child, target.variables)] + prior_table(target, child)
    return _shelved_weights(shelves[child])


def prior_table(target: Target, child: int) -> Floats:
    """The same for the prior and the knowledge alone."""
    bits, subsets = 1 << np.arange(target.variables), sets_without(child, target.variables)
    required, barred = bits @ target.required[:, child], bits @ ~target.allowed[:, child]
    log_priors = target.log_prior[np.bitwise_count(subsets)]
    if target.bonus is not None:
        for parent in np.flatnonzero(target.bonus[:, child]):
            log_priors += target.bonus[parent, child] * (subsets >> parent & 1)
    return np.where(subsets & (required | barred) == required, log_priors, -np.inf)


def _shelved_weights(shelf: Shelf) -> Floats:
    others = np.delete(shelf.members, shelf.child, axis=1)
    weights = np.full(1 << others.shape[1], -np.inf)
    weights[others @ (1 << np.arange(others.shape[1]))] = shelf.log_weights
    return weights
