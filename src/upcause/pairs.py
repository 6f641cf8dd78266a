"""Tests for a pair of samples."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from upcause.arrays import Floats
from upcause.data.pair import as_pair
from upcause.data.scaling import Units
from upcause.demixing.checks import noises_of
from upcause.demixing.problem import Problem
from upcause.demixing.run import FEWEST_ROWS_FOR_NETWORKS, fitter_for
from upcause.demixing.settings import DeepPNL, LinPNL
from upcause.errors import InputError, whole_number
from upcause.runtime.progress import Deadline
from upcause.runtime.threads import in_parallel
from upcause.runtime.working import working
from upcause.stats.hsic import Independence, hsic

FEWEST_ROWS_FOR_INDEPENDENCE = 10


@dataclass(frozen=True)
class PNLTest:
    """The p-values of three tests of independence, and what they say together."""

    verdict: Literal["x->y", "y->x", "undecided", "neither", "independent"]
    """"undecided" if the model fits both ways, and "neither" if it fits no way."""
    p_forward: float
    """For x against the noise of y, as fitted from x."""
    p_backward: float
    p_independent: float
    """For x against y."""


def independence_test(x: Any, y: Any, *, missing: Any = None) -> Independence:
    """Test whether two samples are independent, by HSIC on their ranks.

    Rows with a gap are left out. `missing` has the values that mark one, as in `discover`.
    """
    return hsic(*_complete_rows(x, y, FEWEST_ROWS_FOR_INDEPENDENCE, missing).T)


def pnl_test(
    x: Any, y: Any, *, level: float = 0.05, method: DeepPNL | LinPNL | None = None, missing: Any = None, seed: int = 0
) -> PNLTest:
    """Fit a post-nonlinear model in both directions, and test each one's noise against its cause.

    Args:
        x: A sample of numbers. Rows with a missing value are left out.
        y: Another, of the same length.
        level: A p-value below this rejects independence.
        method: The networks to fit; `DeepPNL(restarts=2)` unless given.
        missing: The values that mark a gap, as in `discover`.
        seed: The same seed gives the same result.
    """
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"The level must lie between 0 and 1, not {level!r}.")
    if not isinstance(method, DeepPNL | LinPNL | None):
        raise InputError(f"`method` must be an upcause.DeepPNL or upcause.LinPNL, not {method!r}.")
    whole_number(seed, "The seed")
    pair = _complete_rows(x, y, FEWEST_ROWS_FOR_NETWORKS, missing)
    pair = Units.of(pair).remove(pair)
    fit, edge = fitter_for(method or DeepPNL(restarts=2)), np.array([[False, True], [False, False]])

    def p_value(values: Floats) -> float:
        rng, values = np.random.default_rng(seed), values[np.lexsort(values.T)]
        equations = fit(
            Problem(values, np.ones(values.shape, bool), np.zeros(2), edge, edge), rng, Deadline()
        ).equations
        return hsic(values[:, 0], noises_of(equations, values, rng)[:, 1]).p_value

    with working():
        forward, backward = in_parallel(p_value, [pair, pair[:, ::-1]])
    p_values = forward, backward, (independent := hsic(*pair.T).p_value)
    if independent >= level:
        return PNLTest("independent", *p_values)
    if (forward >= level) == (backward >= level):
        return PNLTest("undecided" if forward >= level else "neither", *p_values)
    return PNLTest("x->y" if forward >= level else "y->x", *p_values)


def _complete_rows(x: Any, y: Any, fewest: int, missing: Any) -> Floats:
    """A test's answer has no notices, so whatever was guessed of the cells is a warning."""
    pair, notices = as_pair(x, y, fewest, missing)
    for notice in notices:
        warnings.warn(notice, stacklevel=3)
    return pair
