"""The parent sets that have been scored so far."""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Bools, Floats, Ints, Words
from upcause.graphs.bitsets import pack
from upcause.runtime.progress import Deadline
from upcause.samplers.target import Target


class ParentSets(NamedTuple):
    """All children's scored sets for compiled code. Each child's stand together, the heaviest first."""

    starts: Ints
    sets: Words
    log_weights: Floats


class Shelf:
    """One child's scored parent sets. Only one thread may use it at a time."""

    def __init__(self, target: Target, child: int) -> None:
        self.target, self.child = target, child
        self._position: dict[bytes, int] = {}
        self._members = np.empty((16, target.variables), dtype=bool)
        self._log_weights = np.empty(16)
        self._promises = np.empty((16, target.variables))
        self.add(target.required[:, child])

    def __len__(self) -> int:
        return len(self._position)

    def __contains__(self, members: Bools) -> bool:
        return members.tobytes() in self._position

    @property
    def members(self) -> Bools:
        return self._members[: len(self)]

    @property
    def log_weights(self) -> Floats:
        return self._log_weights[: len(self)]

    @property
    def promises(self) -> Floats:
        """Each set's estimated gain from toggling each variable; -inf if that is scored or ruled out."""
        return self._promises[: len(self)]

    def add(self, members: Bools) -> bool:
        """Score a set unless it is known or ruled out. Returns whether it was scored."""
        allowed, required = self.target.allowed[:, self.child], self.target.required[:, self.child]
        if members in self or (members & ~allowed | required & ~members).any():
            return False
        log_weight, promise = self.target.weigh(self.child, np.flatnonzero(members))
        differences = self.members != members
        neighbours = np.flatnonzero(differences.sum(axis=1) == 1)
        toggled = differences[neighbours].argmax(axis=1)
        self._promises[neighbours, toggled] = promise[toggled] = -np.inf
        row = len(self)
        if row == len(self._log_weights):
            self._members, self._log_weights, self._promises = (
                np.concatenate([array, array]) for array in (self._members, self._log_weights, self._promises)
            )
        self._members[row], self._log_weights[row], self._promises[row] = members, log_weight, promise
        self._position[members.tobytes()] = row
        return True

    def add_all(self, sets: Bools, deadline: Deadline) -> bool:
        """Score sets until the deadline. Returns whether any was new."""
        return sum(self.add(members) for members in sets if not deadline.passed) > 0

    def add_toggled(self, row: int, variable: int) -> None:
        """Score the set in `row` with `variable` added or removed."""
        members = self.members[row].copy()
        members[variable] ^= True
        self.add(members)

    def rows_of(self, sets: Bools) -> Ints:
        return np.array([self._position[members.tobytes()] for members in sets], dtype=np.int64)


def parent_sets(shelves: list[Shelf]) -> ParentSets:
    orders = [np.argsort(-shelf.log_weights, kind="stable") for shelf in shelves]
    return ParentSets(
        np.cumsum([0, *map(len, shelves)]),
        pack(np.concatenate([shelf.members[order] for shelf, order in zip(shelves, orders, strict=True)])),
        np.concatenate([shelf.log_weights[order] for shelf, order in zip(shelves, orders, strict=True)]),
    )
