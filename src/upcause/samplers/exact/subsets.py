"""Tables with one entry per subset of the variables, indexed by bit mask.

A child's table leaves the child's own bit out, which halves its size.
"""

import numpy as np

from upcause.arrays import Bools, Floats, Ints
from upcause.graphs.bitsets import lowest_bit
from upcause.runtime.compiled import compiled, innermost
from upcause.samplers.orders import NOTICEABLE

# A term this far below a sum, in nats, cannot change it in double precision.
NEGLIGIBLE = 37.0


@innermost
def without(subset: int, child: int) -> int:
    """The index of a subset in the child's table."""
    low = (1 << child) - 1
    return (subset & low) | (subset >> 1 & ~low)


def place_in_table(child: int, parents: Ints) -> int:
    return without(int(np.sum(1 << parents)), child)


def sets_without(child: int, variables: int) -> Ints:
    """The mask of each entry in the child's table."""
    return np.arange(1 << variables).reshape(-1, 2, 1 << child)[:, 0].ravel()


@compiled
def spread_to_supersets(table: Floats, add: bool) -> None:
    """Replace each log weight with the log sum, or the maximum, over the entry's subsets."""
    bit = 1
    while bit < len(table):
        for start in range(0, len(table), 2 * bit):
            for subset in range(start, start + bit):
                first, second = table[subset], table[subset + bit]
                larger = max(first, second)
                gap = min(first, second) - larger
                table[subset + bit] = larger + np.log(1.0 + np.exp(gap)) if add and gap > -NEGLIGIBLE else larger
        bit *= 2


@compiled
def best_placements(tables: Floats, backward: bool) -> Floats:
    """For each subset, the most weight that any order of it gets, where a child has its table's entry for
    the variables before it. `backward` gives the same for the other variables, placed after the subset.
    """
    size = len(tables)
    everything = (1 << size) - 1
    best = np.zeros(everything + 1)
    for count in range(1, everything + 1):
        subset = everything - count if backward else count
        value, rest = -np.inf, count
        while rest:
            child = lowest_bit(rest)
            rest &= rest - 1
            value = max(value, best[subset ^ 1 << child] + tables[child, without(subset, child)])
        best[subset] = value
    return best


def heaviest_graph(log_weights: Floats) -> Bools:
    """The best DAG, from each child's table of log weights."""
    maxima = log_weights.copy()
    for table in maxima:
        spread_to_supersets(table, False)
    return best_graph(maxima)


def best_graph(maxima: Floats) -> Bools:
    """The best DAG, from each child's table of maxima."""
    size = len(maxima)
    best = best_placements(maxima, False)
    parents, subset = np.zeros(size, np.int64), len(best) - 1
    while subset:
        child = next(
            last
            for last in reversed(range(size))
            if subset >> last & 1
            and best[subset ^ 1 << last] + maxima[last, without(subset, last)] >= best[subset] - NOTICEABLE
        )
        subset ^= 1 << child
        chosen = subset
        for variable in range(size):
            fewer = chosen & ~(1 << variable)
            if maxima[child, without(fewer, child)] == maxima[child, without(chosen, child)]:
                chosen = fewer
        parents[child] = chosen
    return np.asarray(parents >> np.arange(size)[:, None] & 1 == 1)
