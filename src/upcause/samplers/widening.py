"""Score further parent sets until those left out hold next to none of the posterior.

Graphs are drawn from the sets scored so far. Each drawn set has estimates for its unscored neighbours,
which tell both what to score next and how much probability is still missing.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from upcause.arrays import Bools
from upcause.graphs.features import ancestors, chained
from upcause.runtime.progress import Deadline, report
from upcause.runtime.threads import in_parallel
from upcause.samplers.catalogue import Shelf
from upcause.samplers.mcmc.ensemble import quick_draws
from upcause.samplers.orders import Ordering
from upcause.samplers.search import improve, search
from upcause.samplers.target import Target

# Up to this many parent sets in all, every one is scored.
FEW_SETS = 100
# The share of one variable's posterior that may stay unscored, and the share at which a run has failed.
WANTED_LOSS = 0.01
HIGHEST_LOSS = 0.1
# An edge whose reversal is open in this share of the graphs gets the reversal scored.
COMMON_REVERSAL = 0.02
# The fits that one variable may take, times the rows that each fit passes over.
WORK_PER_VARIABLE = 1_000_000


@dataclass(frozen=True)
class Coverage:
    scored: int
    possible: int
    loss: float
    """The estimated probability of the unscored sets, for the variable where that is highest."""

    @property
    def pruned(self) -> bool:
        return self.scored < self.possible

    @property
    def sufficient(self) -> bool:
        return self.loss <= HIGHEST_LOSS

    def __str__(self) -> str:
        if not self.pruned:
            return "Every parent set counts; none was pruned."
        possible = f"{self.possible:,}" if self.possible < 10**9 else f"over 10^{int(self.possible.bit_length() * 0.30103 - 0.31)}"
        sentence = (
            f"Parent sets were pruned: {self.scored:,} of {possible} were scored. The others near them hold "
            f"an estimated {self.loss:.0%} of a variable's probability at most."
        )
        remedy = ' That is too much: add rows or knowledge, use a sparser prior, or use the model "gaussian".'
        return sentence if self.sufficient else sentence + remedy


def choose_parent_sets(target: Target, rng: np.random.Generator, deadline: Deadline) -> tuple[list[Shelf], Ordering, Coverage]:
    """Score the parent sets that matter. Returns them, the best ordering on them, and how much they cover."""
    shelves = in_parallel(lambda child: Shelf(target, child), range(target.variables))
    possible = sum(1 << int(free) for free in (target.allowed & ~target.required).sum(axis=0))
    if possible <= FEW_SETS:
        in_parallel(partial(_add_every_set, deadline=deadline), shelves)
    thinned = target.score.thinned()
    if thinned:
        rough = replace(target, score=thinned)
        rough_shelves, best, _ = choose_parent_sets(rough, rng, deadline.share(0.5))
        graphs = quick_draws(rough, rough_shelves, best, 64, rng)
        in_parallel(lambda shelf: shelf.add_all(np.vstack([best.graph[:, shelf.child], graphs[:, :, shelf.child]]), deadline), shelves)
        best = improve(shelves, best.order, rng, deadline, look_around=False)
    else:
        best = search(target, shelves, rng, deadline)
    if target.closed_form:
        return shelves, best, Coverage(possible, possible, 0.0)

    most = [len(shelf) + max(100, WORK_PER_VARIABLE // (target.score.rows + 300)) for shelf in shelves]
    while True:
        scored = sum(map(len, shelves))
        report("Scoring parent sets", f"{scored:,} so far")
        graphs = quick_draws(target, shelves, best, int(np.clip(4e6 / target.variables**2, 16, 1024)), rng)
        paths = ancestors(graphs)
        reversible = graphs & ~chained(graphs, paths)
        losses = in_parallel(partial(_widen_shelf, graphs, paths, reversible, most, deadline), shelves)
        if sum(map(len, shelves)) == scored:
            return shelves, best, Coverage(scored, possible, max(losses))
        best = improve(shelves, best.order, rng, deadline, look_around=not thinned)


def _add_every_set(shelf: Shelf, deadline: Deadline) -> None:
    allowed, required = shelf.target.allowed[:, shelf.child], shelf.target.required[:, shelf.child]
    choices = ({bool(must), bool(may)} for must, may in zip(required, allowed, strict=True))
    shelf.add_all(np.array(list(product(*choices))), deadline)


def _widen_shelf(graphs: Bools, paths: Bools, reversible: Bools, most: list[int], deadline: Deadline, shelf: Shelf) -> float:
    """Score what one child lacks most. Returns the share of its posterior that was missing before that."""
    child = shelf.child
    rows, row_of_graph = np.unique(shelf.rows_of(graphs[:, :, child]), return_inverse=True)
    shares = (row_of_graph == np.arange(len(rows))[:, None]) / len(graphs)
    promises = shelf.promises[rows]
    missing = (shares @ ~paths[:, child] * np.exp(np.minimum(promises, 5.0))).ravel()
    reversals = (shares @ (reversible[:, child] | reversible[:, :, child]) > COMMON_REVERSAL) & (promises > -np.inf)

    wanted = np.flatnonzero(reversals)
    if missing.sum() > WANTED_LOSS:
        ascending = np.argsort(missing, kind="stable")
        wanted = np.append(wanted, ascending[np.cumsum(missing[ascending]) > WANTED_LOSS / 2][::-1])
    limit = min(most[child], 2 * len(shelf) + 20)
    for row, variable in zip(*np.unravel_index(wanted, promises.shape), strict=True):
        if deadline.passed or len(shelf) >= limit:
            break
        shelf.add_toggled(rows[row], variable)
    return float(missing.sum() / (1.0 + missing.sum()))
