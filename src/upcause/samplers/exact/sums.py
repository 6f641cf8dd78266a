"""Sums over all DAGs in 3^d steps, by inclusion and exclusion over sources and sinks.

With `α_j(T)` the total weight of child j's parent sets within T, and `φ(T, S) = ±Π_{j∈S} α_j(T)`:

    before(U) = Σ_S φ(U∖S, S) before(U∖S)    the weight of all DAGs on U
    after(T)  = Σ_S φ(T, S) after(T∪S)       the weight of all ways to attach the other variables to T

These span thousands of orders of magnitude, so each is a mantissa with an integer exponent of its own.
The exponent is that of the best order, which is known beforehand and is within a factor d! of the sum.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from upcause.arrays import Bools, Floats, Ints
from upcause.graphs.bitsets import lowest_bit
from upcause.runtime.compiled import compiled, inner, innermost
from upcause.runtime.progress import Deadline, report
from upcause.runtime.threads import in_parallel
from upcause.samplers.exact.subsets import best_placements, without

# Subsets that are closed under parents with a probability below exp(-UNLIKELY) are skipped.
UNLIKELY = 50.0
# Terms are summed in an inner loop over this many variables, whose products fit in the fastest cache.
INNER_VARIABLES = 9
# Work is split into 2^3 tasks, whatever the number of cores, so that rounding does not depend on it.
TASK_BITS = 3
LOWEST_SHIFT = -160
POWERS_OF_TWO = np.concatenate([[0.0], np.exp2(np.arange(LOWEST_SHIFT + 1, 96.0))])
NO_EXPONENT = -(1 << 50)


class Scaled(NamedTuple):
    """Per subset, the number `mantissas * 2**exponents`."""

    mantissas: Floats
    exponents: Ints


class Products(NamedTuple):
    """For each subset S of some variables: its mask, and the product of `-α_j(T)` over it."""

    masks: Ints
    mantissas: Floats
    exponents: Ints


class Sums(NamedTuple):
    edge_probabilities: Floats
    after: Scaled


def sum_over_dags(log_alpha: Floats, deadline: Deadline) -> Sums | None:
    """Edge probabilities from each child's table of log α. Returns None if the deadline passes first."""
    size = len(log_alpha)
    best_before, best_after = in_parallel(partial(best_placements, log_alpha), (False, True))
    sizes = np.bitwise_count(np.arange(1 << size))
    orders = gammaln(np.arange(size + 1) + 1) + gammaln(size - np.arange(size + 1) + 1)
    matters = best_before + best_after + orders[sizes] > best_before[-1] - UNLIKELY
    layers = [np.flatnonzero(matters & (sizes == count)) for count in range(size)]
    before, after = _scaled(best_before, matters), _scaled(best_after, matters)
    before.mantissas[0] = after.mantissas[-1] = 1.0

    task_bits = TASK_BITS if size > 10 else 0
    tasks = range(1 << task_bits)
    costs = [len(layer) << (size - count) for count, layer in enumerate(layers)]
    edges, done = np.zeros((size, size)), 0
    for count in [*range(size), *range(-1, -size - 1, -1)]:
        if deadline.passed:
            return None
        report("Summing over all graphs", f"{done / (2 * sum(costs)):.0%}")
        if count >= 0:
            in_parallel(partial(_push, log_alpha, before, layers[count], task_bits), tasks)
        else:
            shares = np.array_split(layers[count], len(tasks))
            edges += sum(in_parallel(partial(_pull, log_alpha, before, after), shares))
        done += costs[count]
    return Sums(np.clip(edges, 0.0, 1.0), after)


def _scaled(best: Floats, matters: Bools) -> Scaled:
    return Scaled(np.zeros(len(best)), np.rint(np.where(matters, best, 0.0) / np.log(2)).astype(np.int64))


@inner
def new_products(variables: int) -> Products:
    count = 1 << variables
    return Products(np.zeros(count, np.int64), np.ones(count), np.zeros(count, np.int64))


@innermost
def fill_products(products: Products, log_alpha: Floats, placed: int, variables: int, most: int) -> tuple[int, int]:
    """Tabulate the subsets of up to `most` of `variables`. Returns their number and the variables left."""
    count = 1
    while variables and count < 1 << most:
        child = lowest_bit(variables)
        variables &= variables - 1
        power = log_alpha[child, without(placed, child)] / np.log(2.0)
        exponent = int(np.floor(power)) if power > -np.inf else NO_EXPONENT
        mantissa = -np.exp2(power - exponent)
        masks, mantissas, exponents = (products.masks[count:], products.mantissas[count:], products.exponents[count:])
        for index in range(count):
            masks[index] = products.masks[index] | 1 << child
        for index in range(count):
            mantissas[index] = products.mantissas[index] * mantissa
        for index in range(count):
            exponents[index] = products.exponents[index] + exponent
        count *= 2
    return count, variables


@innermost
def power_of_two(shift: int) -> float:
    """Zero for a shift so low that the term cannot matter. Shifts above the table only meet skipped subsets."""
    return float(POWERS_OF_TWO[np.uint64(min(max(shift - LOWEST_SHIFT, 0), len(POWERS_OF_TWO) - 1))])


@compiled
def _push(log_alpha: Floats, before: Scaled, layer: Ints, task_bits: int, task: int) -> None:
    """Add the terms of each subset in the layer to its supersets whose highest bits spell `task`."""
    size = len(log_alpha)
    everything, top = (1 << size) - 1, task << (size - task_bits)
    low_bits = everything >> task_bits
    low, high, fixed = (
        new_products(INNER_VARIABLES),
        new_products(max(size - INNER_VARIABLES, 0)),
        new_products(task_bits),
    )
    for placed in layer:
        if placed & ~low_bits & ~top:
            continue
        last = fill_products(fixed, log_alpha, placed, top & ~placed, task_bits)[0] - 1
        lows, rest = fill_products(low, log_alpha, placed, low_bits & ~placed, INNER_VARIABLES)
        highs, _ = fill_products(high, log_alpha, placed, rest, size)
        own = -before.mantissas[placed] * fixed.mantissas[last]
        for outer in range(highs):
            base = placed | top | high.masks[outer]
            mantissa = own * high.mantissas[outer]
            exponent = before.exponents[placed] + fixed.exponents[last] + high.exponents[outer]
            masks, mantissas, exponents = low.masks, low.mantissas, low.exponents
            for index in range(np.uint64(base == placed), np.uint64(lows)):
                subset = np.uint64(base | masks[index])
                scale = power_of_two(exponent + exponents[index] - before.exponents[subset])
                before.mantissas[subset] += mantissa * mantissas[index] * scale


@compiled
def _pull(log_alpha: Floats, before: Scaled, after: Scaled, layer: Ints) -> Floats:
    """Work out `after` for each subset in the layer. Returns their part of the edge probabilities."""
    size = len(log_alpha)
    everything = (1 << size) - 1
    low, high = new_products(INNER_VARIABLES), new_products(max(size - INNER_VARIABLES, 0))
    by_low, by_high = np.empty(len(low.masks)), np.empty(len(high.masks))
    edges = np.zeros((size, size))
    for placed in layer:
        lows, rest = fill_products(low, log_alpha, placed, everything & ~placed, INNER_VARIABLES)
        highs, _ = fill_products(high, log_alpha, placed, rest, size)
        by_low[:lows] = 0.0
        total = 0.0
        for outer in range(highs):  # The term of the empty set is zero, since `after` is not yet set there.
            base, mantissa = placed | high.masks[outer], -high.mantissas[outer]
            exponent = high.exponents[outer] - after.exponents[placed]
            subtotal = 0.0
            for index in range(lows):
                subset = np.uint64(base | low.masks[index])
                scale = power_of_two(exponent + low.exponents[index] + after.exponents[subset])
                term = mantissa * low.mantissas[index] * scale * after.mantissas[subset]
                by_low[index] += term
                subtotal += term
            by_high[outer] = subtotal
            total += subtotal
        after.mantissas[placed] = total
        shift = before.exponents[placed] + after.exponents[placed] - before.exponents[everything]
        weight = power_of_two(shift) * before.mantissas[placed] / before.mantissas[everything]
        _credit_edges(edges, log_alpha, placed, weight, low.masks, by_low, lows)
        _credit_edges(edges, log_alpha, placed, weight, high.masks, by_high, highs)
    return edges


@innermost
def _credit_edges(
    edges: Floats, log_alpha: Floats, placed: int, weight: float, masks: Ints, terms: Floats, count: int
) -> None:
    """Fold the terms in half, once per child, to find the chance that `placed` is its set of non-descendants."""
    while count > 1:
        count //= 2
        child, chance = lowest_bit(masks[count]), 0.0
        for index in range(count):
            chance += terms[count + index]
            terms[index] += terms[count + index]
        chance *= weight
        own, rest = log_alpha[child, without(placed, child)], placed
        while rest and abs(chance) > 1e-20 and own > -np.inf:
            parent = lowest_bit(rest)
            rest &= rest - 1
            edges[parent, child] += chance * (
                1.0 - np.exp(log_alpha[child, without(placed ^ 1 << parent, child)] - own)
            )
