"""The front door for a pair: which of two columns causes the other."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from upcause.arrays import Floats, Ints
from upcause.calibration.checks import DOUBTFUL_INFLATION
from upcause.calibration.coarseness import rests_on_coarseness
from upcause.calibration.network import load_network
from upcause.calibration.pair_cues import PairCues, measure_pair
from upcause.data.artefacts import without_artefacts
from upcause.data.pair import as_pair, names_of
from upcause.data.scaling import Units
from upcause.data.table import Table
from upcause.data.thinning import fitted_rows
from upcause.mechanisms.score import NO_PARENTS
from upcause.results.direction import Direction, Verdict
from upcause.runtime.working import working
from upcause.samplers.posterior import FIRM
from upcause.stats.hsic import hsic
from upcause.stats.serial import inflation, memory, sort_keys

FEWEST_ROWS = 10
# No probability passes this unless the mechanisms' own evidence names the same arrow, and none passes that.
UNSUPPORTED, SUREST = 0.89, 0.999
INDEPENDENCE_LEVEL = 0.005
# Probabilities are multiples of this, so that 1 - p is exact.
GRAIN = 2.0**-20


class ArrangedPair(NamedTuple):
    """A pair without artefacts or units, with its rows and columns in an order that follows from the values."""

    values: Floats
    is_swapped: bool
    is_symmetric: bool
    """Whether nothing tells the columns apart, or either is an exact monotone function of the other."""
    rows: Ints
    """Where each row stands in the table."""
    table: Table
    """In the order and the units given."""


def direction(x: Any, y: Any, *, missing: Any = None) -> Direction:
    """Weigh whether x causes y or y causes x.

    Args:
        x: A column of numbers, or of text with two values. Rows with a missing value are left out.
        y: Another, of the same length. Swapping the two turns the probability p into exactly 1 - p.
        missing: The values that mark a gap, as in `discover`.

    Raises:
        InputError: The columns cannot be used.
    """
    values, notices = as_pair(x, y, FEWEST_ROWS, missing)
    pair = arrange_pair(values)
    rows = fitted_rows(Table.of(("x", "y"), pair.values))
    with working():
        measured = measure_pair(pair.values[rows])
    is_sorted = sort_keys(pair.table.values).any()
    as_given = np.argsort(pair.rows[rows])
    discount = 1.0 if is_sorted else inflation(*(memory(noise[as_given]) for noise in measured.noises))
    step = -1 if pair.is_swapped else 1
    lead = step * (measured.gains[0] - measured.gains[1]) / discount
    probability = 0.5 if pair.is_symmetric else _probability(measured, discount)
    probability = 1.0 - probability if pair.is_swapped else probability
    verdict: Verdict = "x->y" if probability >= FIRM else "y->x" if 1.0 - probability >= FIRM else "undecided"
    if _looks_independent(pair.values, measured.gains, discount):
        verdict = "independent"
    return Direction(probability, verdict, lead, discount, names_of(x, y), pair.table.noting(*notices))


def arrange_pair(values: Floats) -> ArrangedPair:
    table = without_artefacts(Table.of(("x", "y"), values))
    standard = np.column_stack([Units.of(column[:, None]).remove(column[:, None]) for column in table.values.T])
    orders = [np.lexsort(standard.T[::step]) for step in (-1, 1)]
    # Compare the two arrangements at the first cell in which they differ by more than rounding.
    difference = (standard[orders[0]] - standard[orders[1], ::-1]).T.ravel()
    telling = difference[np.abs(difference) > 1e-9]
    is_swapped = bool(len(telling) and telling[0] > 0)
    rows = orders[is_swapped]
    arranged = np.ascontiguousarray(standard[rows, :: -1 if is_swapped else 1])
    steps = np.sign(np.diff(arranged, axis=0))
    is_exact = any(np.array_equal(steps[:, 0], sign * steps[:, 1]) for sign in (1, -1))
    return ArrangedPair(arranged, is_swapped, is_exact or not len(telling), rows, table)


def _probability(measured: PairCues, discount: float) -> float:
    first, second = load_network("pairs")(measured.cues)[:, 0]
    lead = (measured.gains[0] - measured.gains[1]) / discount
    is_supported = expit(lead * np.sign(first - second)) >= FIRM and max(measured.gains) > discount * logit(FIRM)
    cause, effect = (len(np.unique(column)) for column in measured.score.values.T[:: 1 if first > second else -1])
    is_hollow = rests_on_coarseness(cause, effect, measured.score.gaussian.gain(1, NO_PARENTS, 0), max(measured.gains))
    is_supported = is_supported and discount < DOUBTFUL_INFLATION and not is_hollow
    surest = SUREST if is_supported else UNSUPPORTED
    return float(np.round(np.clip(expit(first - second), 1.0 - surest, surest) / GRAIN) * GRAIN)


def _looks_independent(values: Floats, gains: list[float], discount: float) -> bool:
    """Whether no link is likelier than either, and a test that assumes no mechanism agrees."""
    # Dividing the evidence must not divide what a parameter costs, which is about half the log of the rows.
    cost = 0.5 * np.log(len(values)) * (discount - 1.0)
    if np.logaddexp.reduce(gains) - np.log(2) > cost:
        return False
    return discount > 1.0 or hsic(*values.T).p_value > INDEPENDENCE_LEVEL
