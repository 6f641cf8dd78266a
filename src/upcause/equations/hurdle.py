"""A variable that is often at its least value, such as a cost of 0: whether it is, and if not, how large it is."""

import numpy as np

from upcause.arrays import Bools, Floats
from upcause.equations.flexible import FlexibleEquation

LEAST_SHARE, FEWEST_ABOVE, FEWEST_LEVELS = 0.1, 30, 8
Both = tuple[Floats, Floats]


def has_hurdle(values: Floats) -> bool:
    above = values[values > values.min()]
    is_common = len(above) <= (1 - LEAST_SHARE) * len(values)
    return is_common and len(above) >= FEWEST_ABOVE and len(np.unique(above)) >= FEWEST_LEVELS


class HurdleEquation:
    """Each part has a noise of its own. They travel together, as the two parts of a complex number."""

    def __init__(self, floor: float, least_above: float, flag: FlexibleEquation, amount: FlexibleEquation) -> None:
        self._floor, self._least_above, self._flag, self._amount = floor, least_above, flag, amount

    def draw(self, count: int, rng: np.random.Generator | None) -> Both:
        return self._flag.draw(count, rng), self._amount.draw(count, rng)

    def noise(self, parameters: Both, parents: list[Floats], own: Floats, spots: Floats) -> Floats:
        is_above, other_spots = self._is_above(own), spots * 1009 % 1.0
        amount = self._amount.noise(parameters[1], parents, np.maximum(own, self._least_above), other_spots)
        amount = np.where(is_above, amount, self._amount.noise_at(other_spots))
        return np.asarray(self._flag.noise(parameters[0], parents, is_above.astype(np.float64), spots) + 1j * amount)

    def value(self, parameters: Both, parents: list[Floats], noise: Floats) -> Floats:
        amount = np.maximum(self._amount.value(parameters[1], parents, noise.imag), self._least_above)
        return np.where(self._flag.value(parameters[0], parents, noise.real) > 0.5, amount, self._floor)

    def log_density(self, parameters: Both, parents: list[Floats], own: Floats) -> Floats:
        is_above = self._is_above(own)
        amount = self._amount.log_density(parameters[1], parents, np.maximum(own, self._least_above))
        return self._flag.log_density(parameters[0], parents, is_above.astype(np.float64)) + is_above * amount

    def _is_above(self, own: Floats) -> Bools:
        return own > self._floor
