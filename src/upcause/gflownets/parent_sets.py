"""Draw a child's parents from among the placed variables, in proportion to their tilted weights.

A tilt multiplies a set's weight by a factor for each of its edges. Tilts are [cause, effect].
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from upcause.arrays import Floats
from upcause.gflownets.parts import NEVER, Array, pick
from upcause.graphs.bitsets import pack
from upcause.samplers.catalogue import Shelf

BITS_PER_DRAW = 5
# The sets per child that the policy is shown the best of.
LEADING_SETS = 32


def table_index(child: Array, members: Array) -> Array:
    """A set's place in the child's table, which leaves the child's own bit out."""
    mask, low = jnp.sum(members * (1 << jnp.arange(members.shape[-1])), axis=-1), (1 << child) - 1
    return mask & low | mask >> 1 & ~low


class AllSets(NamedTuple):
    """Every parent set, in a table per child."""

    log_weights: Array
    sums: tuple[Array, ...] = ()
    """Entry k is tilted, and summed over the subsets of its lowest `k * BITS_PER_DRAW` bits."""

    @property
    def draws_needed(self) -> int:
        return -(-(len(self.log_weights) - 1) // BITS_PER_DRAW)

    def tilted(self, tilts: Array) -> Self:
        return self._replace(sums=_partial_sums(self.log_weights, tilts))

    def options(self, child: Array) -> tuple[Array, Array]:
        """The child's sets, and their log weights."""
        size = len(self.log_weights)
        members = np.arange(1 << size)[:, None] >> np.arange(size) & 1 == 1
        return members, self.log_weights[child, table_index(child, members)]

    def prospects(self, placed: Array) -> Array:
        """The log weight that each variable would have, were it placed next."""
        children = jnp.arange(len(placed))
        return self.sums[-1][children, table_index(children, placed)]

    def draw(self, child: Array, placed: Array, uniforms: Array) -> tuple[Array, Array]:
        """The parents, and the log weight of all the sets that they were drawn from."""
        index, bits = table_index(child, placed), len(placed) - 1
        total = self.sums[-1][child, index]
        for stage in reversed(range(self.draws_needed)):
            shift = stage * BITS_PER_DRAW
            options = jnp.arange(1 << min(BITS_PER_DRAW, bits - shift)) << shift
            indices = index & ~options[-1] | options
            weights = jnp.where(options & ~index == 0, self.sums[stage][child, indices], -jnp.inf)
            index = indices[pick(weights, uniforms[stage])]
        variables = jnp.arange(len(placed))
        return (index >> (variables - (variables > child)) & 1 == 1) & (variables != child), total


@jax.jit
def _partial_sums(log_weights: Array, tilts: Array) -> tuple[Array, ...]:
    size = len(log_weights)
    own_tilts = tilts.T[~np.eye(size, dtype=bool)].reshape(size, size - 1)
    tilt = jnp.zeros((size, 1), log_weights.dtype)
    for bit in range(size - 1):
        tilt = jnp.hstack([tilt, tilt + own_tilts[:, bit, None]])
    stages = [table := log_weights + tilt]
    for bit in range(size - 1):
        halves = table.reshape(size, -1, 2, 1 << bit)
        table = jnp.stack([halves[:, :, 0], jnp.logaddexp(halves[:, :, 0], halves[:, :, 1])], axis=2).reshape(size, -1)
        if (bit + 1) % BITS_PER_DRAW == 0 or bit == size - 2:
            stages.append(table)
    return tuple(stages)


class ListedSets(NamedTuple):
    """The scored parent sets, padded to one length. Those that beat all their subsets come first."""

    members: Array
    words: Array
    """The same, with shape (children, 32-bit words, sets)."""
    log_weights: Array
    tilted_weights: Array = None

    @classmethod
    def of(cls, shelves: list[Shelf], references: Floats) -> "ListedSets":
        length = -(-max(map(len, shelves)) // LEADING_SETS) * LEADING_SETS
        members, log_weights = (
            np.zeros((len(shelves), length, len(shelves)), bool),
            np.full((len(shelves), length), NEVER),
        )
        for child, shelf in enumerate(shelves):
            # The first set on a shelf holds the required parents alone, so one set is always within reach.
            order = np.lexsort((-shelf.log_weights, ~shelf.undominated(), np.arange(len(shelf)) > 0))
            members[child, : len(shelf)] = shelf.members[order]
            log_weights[child, : len(shelf)] = shelf.log_weights[order] - references[child]
        words = pack(members).view(np.uint32)[..., : -(-len(shelves) // 32)].swapaxes(1, 2)
        return cls(members, np.ascontiguousarray(words), log_weights.astype(np.float32))

    @property
    def draws_needed(self) -> int:
        return 1

    def tilted(self, tilts: Array) -> Self:
        tilt = np.einsum("jki,ij->jk", np.asarray(self.members), np.asarray(tilts))
        return self._replace(tilted_weights=jnp.asarray(self.log_weights + tilt, jnp.float32))

    def options(self, child: Array) -> tuple[Array, Array]:
        return self.members[child], self.log_weights[child]

    def prospects(self, placed: Array) -> Array:
        """The log weight of each variable's best set, were it placed next."""
        within = _within(self.words[..., :LEADING_SETS], placed)
        return jnp.where(within, self.log_weights[:, :LEADING_SETS], NEVER).max(axis=1)

    def draw(self, child: Array, placed: Array, uniforms: Array) -> tuple[Array, Array]:
        weights = jnp.where(_within(self.words[child], placed), self.tilted_weights[child], NEVER)
        return self.members[child, pick(weights, uniforms[0])], jax.nn.logsumexp(weights)


def _within(words: Array, placed: Array) -> Array:
    absent = jnp.pad(~placed, (0, -len(placed) % 32)).reshape(-1, 32).astype(jnp.uint32)
    barred = jnp.sum(absent << jnp.arange(32, dtype=jnp.uint32), axis=1, dtype=jnp.uint32)
    overlap = words[..., 0, :] & barred[0]
    for word in range(1, len(barred)):
        overlap |= words[..., word, :] & barred[word]
    return overlap == 0
