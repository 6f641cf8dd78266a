"""DirectLiNGAM's causal order, with the pairwise likelihood ratios of Hyvärinen and Smith (2013)."""

import numpy as np

from upcause.arrays import Bools, Floats, Ints
from upcause.runtime.compiled import compiled, innermost
from upcause.runtime.progress import Deadline, report

# Hyvärinen's (1998) approximation of negentropy.
TAIL_WEIGHT, NORMAL_LOG_COSH, SKEW_WEIGHT = 79.047, 0.37457, 7.4129
# The cells that one compiled call may pass over, which keeps it under a second.
CELLS_PER_CALL = 200_000_000
TINY = 1e-300


def direct_order(values: Floats, earlier: Bools, deadline: Deadline) -> tuple[Ints, int]:
    """A causal order in which i precedes j wherever `earlier[i, j]`, and how many places were settled in time."""
    left, residuals = np.arange(values.shape[1]), np.array(values.T, order="C")
    order: list[int] = []
    settled = 0
    while len(left):
        report("Ordering the variables", f"{len(order)} of {values.shape[1]}")
        candidates = earlier[np.ix_(left, left)].sum(axis=0) == 0
        source = _most_exogenous(residuals, candidates, deadline)
        settled += source is not None or len(left) == 1
        place = int(candidates.argmax()) if source is None else source
        order.append(left[place])
        left = np.delete(left, place)
        if source is not None:
            residuals = _without(residuals, source)
    return np.array(order), settled


def _most_exogenous(residuals: Floats, candidates: Bools, deadline: Deadline) -> int | None:
    if deadline.passed:
        return None
    if candidates.sum() == 1:
        return int(candidates.argmax())
    correlations, own = residuals @ residuals.T / residuals.shape[1], negentropies(residuals)
    faults, compared = np.where(candidates, 0.0, np.inf), np.eye(len(residuals), dtype=bool)
    while (source := _compare_lazily(residuals, correlations, own, faults, compared)) < 0:
        if deadline.passed:
            return None
    return source


@compiled
def _compare_lazily(residuals: Floats, correlations: Floats, own: Floats, faults: Floats, compared: Bools) -> int:
    """The variable with the least sum of squared evidence that another causes it, or -1 if it is not found yet.

    The sums only grow, so only the variable that leads needs another comparison, and most pairs need none.
    """
    size, rows = residuals.shape
    for _ in range(1 + CELLS_PER_CALL // (2 * rows + size)):
        leader = 0
        for variable in range(size):
            if faults[variable] < faults[leader]:
                leader = variable
        rival, strongest = -1, -1.0
        for variable in range(size):
            if not compared[leader, variable] and abs(correlations[leader, variable]) > strongest:
                rival, strongest = variable, abs(correlations[leader, variable])
        if rival < 0:
            return leader
        slope = correlations[leader, rival]
        scale = 1.0 / np.sqrt(max(1.0 - slope * slope, 1e-16))
        forward = own[leader] + _negentropy(residuals[rival], residuals[leader], slope, scale)
        backward = own[rival] + _negentropy(residuals[leader], residuals[rival], slope, scale)
        faults[leader if forward < backward else rival] += (forward - backward) ** 2
        compared[leader, rival] = compared[rival, leader] = True
    return -1


@compiled
def _without(residuals: Floats, source: int) -> Floats:
    """The other variables with `source` regressed out, standardised again."""
    size, rows = residuals.shape
    others = np.empty((size - 1, rows))
    for place in range(size - 1):
        cause, before, after = residuals[source], residuals[place + (place >= source)], others[place]
        slope, squares = 0.0, 0.0
        for row in range(rows):
            slope += before[row] * cause[row] / rows
        for row in range(rows):
            after[row] = before[row] - slope * cause[row]
            squares += after[row] * after[row]
        scale = np.sqrt(rows / max(squares, TINY))
        for row in range(rows):
            after[row] *= scale
    return others


@compiled
def negentropies(samples: Floats) -> Floats:
    """How far each standardised sample is from normal, in nats per value."""
    result = np.empty(len(samples))
    for index in range(len(samples)):
        result[index] = _negentropy(samples[index], samples[index], 0.0, 1.0)
    return result


@innermost
def _negentropy(effect: Floats, cause: Floats, slope: float, scale: float) -> float:
    rows = len(effect)
    log_cosh, skew = 0.0, 0.0
    for start in range(0, rows, 1000):
        # log cosh u = |u| + log(1 + exp(-2|u|)) - log 2, and a block's logarithms are one of a product.
        first, second, product = effect[start : start + 1000], cause[start : start + 1000], 1.0
        for row in range(len(first)):
            value = scale * (first[row] - slope * second[row])
            log_cosh += abs(value)
            product *= 1.0 + _decay(2.0 * abs(value))
            skew += value * _decay(0.5 * value * value)
        log_cosh += np.log(product)
    tails = log_cosh / rows - np.log(2.0) - NORMAL_LOG_COSH
    return float(TAIL_WEIGHT * tails**2 + SKEW_WEIGHT * (skew / rows) ** 2)


@innermost
def _decay(value: float) -> float:
    """exp(-value) to within 1e-13, in a form that vectorises: a Taylor series of its 64th root."""
    small = (value if value < 40.0 else 40.0) / -64.0
    root = 1.0
    for degree in (7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0):
        root = 1.0 + root * small / degree
    for _ in range(6):
        root *= root
    return root
