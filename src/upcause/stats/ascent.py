"""Pieces of a quasi-Newton ascent, for compiled loops that cannot call SciPy."""

from upcause.arrays import Floats
from upcause.runtime.compiled import inner
from upcause.stats.linalg import dot


@inner
def learn_curvature(covariance: Floats, step: Floats, fall: Floats) -> None:
    """The BFGS update of an inverse Hessian, after a `step` over which the gradient fell by `fall`."""
    curvature = dot(step, fall)
    if curvature <= 1e-10:
        return
    expected = covariance @ fall
    weight = 1.0 + dot(expected, fall) / curvature
    for i in range(len(step)):
        along, across = (weight * step[i] - expected[i]) / curvature, step[i] / curvature
        for j in range(len(step)):
            covariance[i, j] += along * step[j] - across * expected[j]
