"""The state of one Markov chain: a DAG with its weights, and room for the moves to work in."""

from typing import NamedTuple

import numpy as np

from upcause.arrays import Floats, Ints, Words
from upcause.graphs.bitsets import assign, drop_lowest, list_members, lowest_bit, toggle
from upcause.runtime.compiled import innermost


class Walker(NamedTuple):
    parents: Words
    children: Words
    log_weights: Floats
    """Of each variable's parent set."""


class Scratch(NamedTuple):
    sets: Words
    members: Ints
    stack: Ints
    square: Floats
    cumulative: Floats
    entries: Ints
    random: Words
    """The state of the chain's random numbers."""


@innermost
def set_parents(walker: Walker, child: int, parents: Words, log_weight: float) -> None:
    for word in range(len(parents)):
        changed = walker.parents[child, word] ^ parents[word]
        while changed:
            toggle(walker.children[64 * word + lowest_bit(changed)], child)
            changed = drop_lowest(changed)
    assign(walker.parents[child], parents)
    walker.log_weights[child] = log_weight


@innermost
def uniform(scratch: Scratch) -> float:
    """The next number of a SplitMix64 stream, which costs a tenth of a call to NumPy's generators."""
    scratch.random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = scratch.random[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53)


@innermost
def accepts(scratch: Scratch, log_ratio: float) -> bool:
    return bool(log_ratio >= 0.0 or (log_ratio > -40.0 and uniform(scratch) < np.exp(log_ratio)))


@innermost
def pick_parent(parents: Words, scratch: Scratch) -> tuple[int, int]:
    """One of the parents at random, or -1 if there is none, and their number."""
    count = list_members(parents, scratch.members)
    return (scratch.members[int(uniform(scratch) * count)] if count else -1), count
