"""Independent draws from the exact posterior.

A DAG splits in one way only into layers: its sources, the sources of the rest, and so on. The layers
are drawn in turn, and then each variable's parents, of which one at least lies in the layer before.
"""

from functools import partial

import numpy as np

from upcause.arrays import Bools, Floats, Ints
from upcause.graphs.bitsets import bit_count, lowest_bit, unpack
from upcause.runtime.compiled import compiled, innermost
from upcause.runtime.threads import all_cores, in_parallel
from upcause.samplers.exact.subsets import NEGLIGIBLE, without
from upcause.samplers.exact.sums import Scaled, fill_products, new_products, power_of_two

# Probabilities below this are rounding error of the alternating sums.
ROUNDING = 1e-12
TASKS = 16


def draw_graphs(log_alpha: Floats, after: Scaled, count: int, rng: np.random.Generator) -> Bools:
    size = len(log_alpha)
    # Per draw: the variables placed so far, and those placed before the latest layer.
    state = np.zeros((count, 2), np.int64)
    state_when_placed = np.zeros((size, count, 2), np.int64)
    with all_cores():
        while (placed := np.bitwise_count(state[:, 0])).min(initial=size) < size:
            # Draws in the same state share their work, so those that lag behind go first.
            draws = np.flatnonzero(placed == placed.min())
            draws = draws[np.lexsort(state[draws].T[::-1])]
            starts = np.flatnonzero(np.diff(state[draws, 0], prepend=-1))
            shares = np.split(draws, starts[:: -(-len(starts) // TASKS)][1:])
            in_parallel(partial(_add_layers, log_alpha, after, state, state_when_placed, rng.random(count)), shares)
        seeds = rng.spawn(size)
        parents = in_parallel(
            lambda child: _draw_parents(
                log_alpha[child], child, state_when_placed[child], seeds[child].random((count, size))
            ),
            range(size),
        )
    masks = np.stack(parents, axis=1).view(np.uint64)
    return np.ascontiguousarray(unpack(masks[..., None], size).swapaxes(1, 2))


@compiled
def _add_layers(
    log_alpha: Floats, after: Scaled, state: Ints, state_when_placed: Ints, uniforms: Floats, draws: Ints
) -> None:
    """Give each draw its next layer. The draws are sorted by state, and have placed equally many variables."""
    size = len(log_alpha)
    everything = (1 << size) - 1
    left = size - bit_count(state[draws[0], 0])
    products = new_products(left)
    chances, cumulative = np.empty(1 << left), np.empty(1 << left)
    layers, half = np.empty(1 << left, np.int64), left // 2
    low_needs, high_needs = np.ones(1 << half), np.ones(1 << (left - half))
    placed, earlier, possible = -1, -1, 0
    for draw in draws:
        if state[draw, 0] != placed:
            placed, earlier = state[draw, 0], -1
            fill_products(products, log_alpha, placed, everything & ~placed, size)
            for index in range(len(chances)):  # The chance that these are all sources of the rest.
                subset = placed | products.masks[index]
                scale = power_of_two(products.exponents[index] + after.exponents[subset] - after.exponents[placed])
                chances[index] = (
                    abs(products.mantissas[index]) * scale * after.mantissas[subset] / after.mantissas[placed]
                )
            _subtract_supersets(chances)  # And now, that no others are.
            possible = 0
            for index in range(1, len(chances)):
                if chances[index] > ROUNDING:
                    layers[possible], chances[possible] = index, chances[index]
                    possible += 1
        if state[draw, 1] != earlier:
            earlier = state[draw, 1]
            _fill_needs(low_needs, log_alpha, placed, earlier, products.masks, 0)
            _fill_needs(high_needs, log_alpha, placed, earlier, products.masks, half)
            total = 0.0
            for index in range(possible):
                total += (
                    chances[index] * low_needs[layers[index] & ((1 << half) - 1)] * high_needs[layers[index] >> half]
                )
                cumulative[index] = total
        if possible == 0 or not cumulative[possible - 1] > 0.0:  # Rounding led here: start again.
            state[draw, 0] = state[draw, 1] = 0
            continue
        chosen = np.searchsorted(cumulative[:possible], uniforms[draw] * cumulative[possible - 1], side="right")
        layer = products.masks[layers[min(chosen, possible - 1)]]
        state[draw, 0], state[draw, 1] = placed | layer, placed
        for child in range(size):
            if layer >> child & 1:
                state_when_placed[child, draw, 0], state_when_placed[child, draw, 1] = placed, earlier


@innermost
def _subtract_supersets(chances: Floats) -> None:
    bit = 1
    while bit < len(chances):
        for start in range(0, len(chances), 2 * bit):
            lower, upper = chances[start : start + bit], chances[start + bit :]
            for index in range(bit):
                lower[index] -= upper[index]
        bit *= 2


@innermost
def _fill_needs(needs: Floats, log_alpha: Floats, placed: int, earlier: int, masks: Ints, first: int) -> None:
    """For subsets of the variables from position `first`: the chance that each has a parent in the latest layer."""
    count = 1
    while count < len(needs):
        child = lowest_bit(masks[count << first])
        within, within_earlier = (log_alpha[child, without(placed, child)], log_alpha[child, without(earlier, child)])
        need = 1.0 if placed == 0 or within == -np.inf else -np.expm1(within_earlier - within)
        for index in range(count):
            needs[count + index] = needs[index] * need
        count *= 2


@compiled
def _draw_parents(log_alpha: Floats, child: int, states: Ints, uniforms: Floats) -> Ints:
    """Decide on one candidate at a time, those of the latest layer first."""
    parents = np.zeros(len(states), np.int64)
    for draw in range(len(states)):
        pool, earlier = states[draw, 0], states[draw, 1]
        unit, chosen = log_alpha[without(pool, child)], 0
        # The weight of the sets that are still possible, and of those that miss the latest layer.
        missing = np.exp(log_alpha[without(earlier, child)] - unit)
        weight = 1.0 - missing
        for rest in (pool & ~earlier, earlier):
            while rest:
                candidate = lowest_bit(rest)
                rest &= rest - 1
                fewer = pool ^ 1 << candidate
                gap = log_alpha[without(fewer, child)] - log_alpha[without(pool, child)]
                if gap < -NEGLIGIBLE:  # Every set of any weight has it, so the sums need not require it.
                    parents[draw] |= 1 << candidate
                    missing = 0.0
                    continue
                lacking = weight if gap == 0.0 else _weight_between(log_alpha, child, chosen, fewer, unit) - missing
                if uniforms[draw, candidate] * weight <= lacking:
                    pool, weight = fewer, lacking
                else:
                    chosen, weight, missing = chosen | 1 << candidate, weight - lacking, 0.0
        parents[draw] |= chosen
    return parents


@innermost
def _weight_between(log_alpha: Floats, child: int, chosen: int, pool: int, unit: float) -> float:
    """The weight of the sets within `pool` that hold all of `chosen`, by inclusion and exclusion."""
    total, dropped = 0.0, chosen
    while True:
        term = np.exp(log_alpha[without(pool ^ dropped, child)] - unit)
        total += -term if bit_count(dropped) & 1 else term
        if dropped == 0:
            return float(total)
        dropped = (dropped - 1) & chosen
