"""Which further parents are worth a full fit, judged by what is left in a fit's residuals."""

import numpy as np

from upcause.arrays import Floats, Ints, Singles
from upcause.mechanisms.columns import SCORES
from upcause.runtime.compiled import inner
from upcause.stats.linalg import dot, extend_cholesky

# How many of each column's features are compared with the residuals.
PROBES = 6
LATER_PROBE_COST = 1.5


@inner
def promise_of_parents(
    features: Singles, overlap: Floats, child: int, parents: Ints, rows: Ints, pulls: Singles
) -> Floats:
    """Estimate the gain in log evidence from adding each variable, by score tests.

    A candidate may move the mean, the scale, or the slope of a parent. `overlap` is the Gram matrix of
    all columns' probes: only the part of a candidate's probes that the parents' do not explain counts.
    """
    variables, _, all_rows = features.shape
    residuals = np.zeros((2 + len(parents), all_rows), np.float32)
    for side in range(len(residuals)):
        residual = residuals[side]
        if side < 2:
            for index, row in enumerate(rows):
                residual[row] += pulls[side, index]
        else:
            for row in range(all_rows):
                residual[row] = residuals[0, row] * features[parents[side - 2], SCORES, row]
        energy = 1e-30
        for row in range(all_rows):
            energy += residual[row] ** 2 / all_rows
        for row in range(all_rows):
            residual[row] /= np.sqrt(energy)

    known = len(parents) * PROBES
    size = known + PROBES
    probes, factor, solved = (np.empty(size, np.int64), np.empty((size, size)), np.empty((len(residuals), size)))
    promise = np.zeros(variables)
    promise[child] = -np.inf
    for index, parent in enumerate(parents):
        promise[parent] = -np.inf
        _append(features, overlap, residuals, parent, index * PROBES, probes, factor, solved)
    for variable in range(variables):
        if promise[variable] == 0.0:
            _append(features, overlap, residuals, variable, known, probes, factor, solved)
            for side in range(len(residuals)):
                # The best of using the first probe, the first two, and so on. Only the mean must be used.
                gain, best = 0.0, -np.inf if side == 0 else 0.0
                for k in range(known, size):
                    cost = np.log(factor[k, k])
                    gain += 0.5 * solved[side, k] ** 2 - (cost if k == known else min(cost, LATER_PROBE_COST))
                    best = max(best, gain)
                promise[variable] += best
    return promise


@inner
def _append(
    features: Singles,
    overlap: Floats,
    residuals: Singles,
    variable: int,
    start: int,
    probes: Ints,
    factor: Floats,
    solved: Floats,
) -> None:
    """Extend the Cholesky factor and the whitened products by one variable's probes."""
    for i in range(start, start + PROBES):
        probes[i] = variable * PROBES + i - start
        for j in range(i + 1):
            factor[i, j] = overlap[probes[i], probes[j]]
        factor[i, i] += 1.0
    extend_cholesky(factor, start, start + PROBES)
    for side in range(len(residuals)):
        for i in range(start, start + PROBES):
            value = np.float64(dot(features[variable, i - start], residuals[side]))
            for j in range(i):
                value -= factor[i, j] * solved[side, j]
            solved[side, i] = value / factor[i, i]
