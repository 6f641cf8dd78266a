"""Choose which graphs to train next, from the sketch's guesses and the equations trained so far.

An untrained parent set is given the benefit of the doubt. So the best graph under these weights holds
the sets that could still win, and the search is over once it holds none.
"""

import numpy as np

from upcause.arrays import Bools, Floats, Ints
from upcause.graphs.features import causal_order
from upcause.runtime.progress import Deadline
from upcause.samplers.catalogue import Shelf, parent_sets_of
from upcause.samplers.orders import Ordering, best_ordering
from upcause.samplers.search import look_around

SHAKES = 20
Weights = dict[bytes, float]


class Ledger:
    def __init__(self, shelves: list[Shelf], order: Ints, rng: np.random.Generator) -> None:
        self._shelves, self._order, self._rng = shelves, order, rng
        self._tried: list[set[bytes]] = [set() for _ in shelves]
        self._trained: list[Weights] = [{} for _ in shelves]
        self._read_shelves()

    def propose(self, benefit: float) -> Ordering | None:
        """The best graph if untried sets gain `benefit` nats, or None if it has no untried set."""
        best = _best(self._weights(benefit), self._order, self._rng)
        fresh = any(parents.tobytes() not in tried for tried, parents in zip(self._tried, best.graph.T, strict=True))
        self.mark_tried(best.graph)
        return best if fresh else None

    def mark_tried(self, graph: Bools) -> None:
        for tried, parents in zip(self._tried, graph.T, strict=True):
            tried.add(parents.tobytes())

    def forget_attempts(self) -> None:
        """Let a set be proposed again if its gates made another of it."""
        self._tried = [set(trained) for trained in self._trained]

    def record(self, graph: Bools, log_weights: Floats) -> None:
        self.mark_tried(graph)
        _keep_best(self._trained, graph, log_weights)
        for shelf, parents in zip(self._shelves, graph.T, strict=True):
            shelf.add(parents)

    def leader(self, incumbent: Bools, deadline: Deadline) -> Ordering:
        """The best graph of trained equations. The sets around it are sketched, for the next proposals."""
        best = _best(self._trained, causal_order(incumbent), self._rng)
        self._order = best.order
        for shelf in self._shelves:
            look_around(shelf, best, deadline)
        self._read_shelves()
        return best

    def _read_shelves(self) -> None:
        self._sketched = [
            dict(zip(map(np.ndarray.tobytes, s.members), s.log_weights, strict=True)) for s in self._shelves
        ]
        # A set that loses to one of its subsets is left to the gates.
        self._hopeful = [list(map(np.ndarray.tobytes, s.members[s.undominated()])) for s in self._shelves]

    def _weights(self, benefit: float) -> list[Weights]:
        leads = [
            [weight - sketched[key] for key, weight in trained.items()] or [0.0]
            for sketched, trained in zip(self._sketched, self._trained, strict=True)
        ]
        # The more the networks gain on the sketch in some equations, the less it can rule out in others.
        benefit += np.std(np.concatenate(leads))
        weights = []
        for child, lead in enumerate(map(np.median, leads)):
            sketched, tried = self._sketched[child], self._tried[child]
            guesses = {key: sketched[key] + lead + benefit for key in self._hopeful[child] if key not in tried}
            weights.append({key: sketched[key] + lead for key in tried} | guesses | self._trained[child])
        return weights


def close_calls(graph: Bools, fits: list[tuple[Bools, Floats]], margin: float, rng: np.random.Generator) -> Bools:
    """The links, marked both ways, that the equations of `fits` can turn round at a loss under `margin` nats."""
    weights: list[Weights] = [{} for _ in graph]
    for fit in fits:
        _keep_best(weights, *fit)
    own = sum(weights[child][parents.tobytes()] for child, parents in enumerate(graph.T))
    close, order = np.zeros_like(graph), causal_order(graph)
    for cause, effect in np.argwhere(graph):
        if turned := {key: weight for key, weight in weights[cause].items() if key[effect]}:
            rival = _best([*weights[:cause], turned, *weights[cause + 1 :]], order, rng)
            close[cause, effect] = close[effect, cause] = rival.log_weight > own - margin
    return close


def _keep_best(weights: list[Weights], graph: Bools, log_weights: Floats) -> None:
    for known, parents, weight in zip(weights, graph.T, log_weights, strict=True):
        known[parents.tobytes()] = max(known.get(parents.tobytes(), -np.inf), weight)


def _best(weights: list[Weights], start: Ints, rng: np.random.Generator) -> Ordering:
    members = [np.array([np.frombuffer(key, bool) for key in own]) for own in weights]
    return best_ordering(parent_sets_of(members, [np.array(list(own.values())) for own in weights]), start, SHAKES, rng)
