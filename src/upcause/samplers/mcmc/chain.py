"""One Markov chain with parallel tempering: hotter copies roam more freely, and trade places with colder ones."""

from typing import Any

import numpy as np

from upcause.arrays import Bools, Floats, Ints, Words
from upcause.graphs.bitsets import assign, pack
from upcause.runtime.compiled import compiled
from upcause.samplers.catalogue import ParentSets
from upcause.samplers.mcmc.edge_moves import ClosedForm, edge_move
from upcause.samplers.mcmc.listed_moves import listed_move
from upcause.samplers.mcmc.state import Scratch, Walker, accepts, uniform

WANTED_TRADES = 0.3


class Chain:
    """Walkers on a ladder of heats. The one at heat 1 follows the posterior."""

    def __init__(
        self, source: ParentSets | ClosedForm, graph: Bools, log_weights: Floats, rng: np.random.Generator
    ) -> None:
        size = len(graph)
        listed = isinstance(source, ParentSets)
        longest = int(np.diff(source.starts).max()) if isinstance(source, ParentSets) else 0
        self._sources: tuple[Any, Any] = (source, None) if listed else (None, source)
        self._walkers = Walker(pack(graph.T)[None], pack(graph)[None], log_weights[None].copy())
        self._ladder = np.zeros(1, np.int64)
        self._log_gaps = np.empty(0)
        self._scratch = Scratch(
            np.zeros((4, self._walkers.parents.shape[2]), np.uint64),
            np.empty(size, np.int64),
            np.empty(size, np.int64),
            np.empty((size, size)),
            np.empty(longest),
            np.empty(longest, np.int64),
            rng.integers(1 << 63, size=16, dtype=np.uint64),
        )

    @property
    def rungs(self) -> int:
        return len(self._ladder)

    def extend_ladder(self, rungs: int) -> None:
        """Add copies of the hottest walker until there are `rungs`."""
        if rungs == self.rungs:
            return
        chosen = self._ladder[np.minimum(np.arange(rungs), self.rungs - 1)]
        self._walkers = Walker._make(array[chosen] for array in self._walkers)
        gap = self._log_gaps[-1] if self.rungs > 1 else 1.0 / np.sqrt(len(self._scratch.stack))
        self._log_gaps = np.append(self._log_gaps, np.full(rungs - self.rungs, gap))
        self._ladder = np.arange(rungs)

    def advance(self, draws: Words, log_weights: Floats, spacing: int, adapt: bool) -> None:
        """Fill `draws` with the cold walker's parent sets, `spacing` sweeps apart, and `log_weights` with their totals.

        With `adapt`, the ladder's gaps then move towards even trading. Such draws are only for warming up.
        """
        heats = np.exp(np.concatenate([[0.0], np.cumsum(self._log_gaps)]))
        trades = _advance(
            *self._sources, self._walkers, self._ladder, heats, self._scratch, draws, log_weights, spacing
        )
        if adapt:
            self._log_gaps = np.clip(
                self._log_gaps * np.exp(trades / (len(draws) * spacing) - WANTED_TRADES), 0.01, 1.0
            )


@compiled
def _advance(
    table: Any,
    form: Any,
    walkers: Walker,
    ladder: Ints,
    heats: Floats,
    scratch: Scratch,
    draws: Words,
    log_weights: Floats,
    spacing: int,
) -> Floats:
    """One of `table` and `form` is None, and its moves are compiled away."""
    size = walkers.parents.shape[1]
    trades, totals = np.zeros(len(ladder) - 1), np.empty(len(ladder))
    for draw in range(len(draws)):
        for _ in range(spacing):
            for rung, index in enumerate(ladder):
                walker = Walker(walkers.parents[index], walkers.children[index], walkers.log_weights[index])
                for _ in range(size):
                    child = int(uniform(scratch) * size)
                    if table is not None:
                        listed_move(table, walker, scratch, child, heats[rung])
                    if form is not None:
                        edge_move(form, walker, scratch, child, heats[rung])
                totals[index] = walker.log_weights.sum()
            for first in range(2):  # Even pairs, then odd ones: a walker keeps travelling the way it was going.
                for rung in range(first, len(ladder) - 1, 2):
                    cold, hot = ladder[rung], ladder[rung + 1]
                    if accepts(scratch, (1.0 / heats[rung] - 1.0 / heats[rung + 1]) * (totals[hot] - totals[cold])):
                        ladder[rung], ladder[rung + 1] = hot, cold
                        trades[rung] += 1.0
        for child in range(size):
            assign(draws[draw, child], walkers.parents[ladder[0], child])
        log_weights[draw] = totals[ladder[0]]
    return trades
