"""Run the exact sampler."""

from functools import partial

import numpy as np

from upcause.arrays import Floats
from upcause.graphs.bitsets import unpack
from upcause.mechanisms.bge import BGeScore
from upcause.runtime.progress import Deadline, report
from upcause.runtime.threads import in_parallel
from upcause.samplers.catalogue import Shelf
from upcause.samplers.exact.draws import draw_graphs
from upcause.samplers.exact.subsets import best_parents, spread_to_supersets
from upcause.samplers.exact.sums import sum_over_dags
from upcause.samplers.posterior import Convergence, Posterior
from upcause.samplers.settings import Exact
from upcause.samplers.target import Target

MOST_VARIABLES = 20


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
        score = target.closed_form
        weights = _all_weights(target, score, child) if score else _shelved_weights(shelves[child])
        log_alpha[child] = maxima[child] = weights - weights.max()
        spread_to_supersets(log_alpha[child], True)
        spread_to_supersets(maxima[child], False)

    in_parallel(tabulate, range(size))
    if deadline.passed or (sums := sum_over_dags(log_alpha, deadline)) is None:
        return None
    return Posterior(
        Exact.name,
        np.where(target.required, 1.0, sums.edge_probabilities),
        unpack(best_parents(maxima).view(np.uint64)[:, None], size).T,
        partial(draw_graphs, log_alpha, sums.after),
        Convergence(True, ("The edge probabilities are exact sums over graphs, without sampling error.",)),
    )


def _all_weights(target: Target, score: BGeScore, child: int) -> Floats:
    bits = 1 << np.arange(target.variables)
    subsets = np.arange(2 * bits[-1]).reshape(-1, 2, bits[child])[:, 0].ravel()
    required, barred = bits @ target.required[:, child], bits @ ~target.allowed[:, child]
    weights = score.score_all(child)[subsets] + target.log_prior[np.bitwise_count(subsets)]
    return np.where(subsets & (required | barred) == required, weights, -np.inf)


def _shelved_weights(shelf: Shelf) -> Floats:
    others = np.delete(shelf.members, shelf.child, axis=1)
    weights = np.full(1 << others.shape[1], -np.inf)
    weights[others @ (1 << np.arange(others.shape[1]))] = shelf.log_weights
    return weights
