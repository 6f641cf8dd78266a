"""Remove a column's units."""

from dataclasses import dataclass

import numpy as np

from upcause.arrays import Floats


def standardise(values: Floats) -> Floats:
    """Give each column mean 0 and population deviation 1, even where its squares would overflow."""
    centred = values / np.exp2(np.frexp(np.abs(values).max(axis=0))[1] - 1)
    centred -= centred.mean(axis=0)
    return np.asarray(centred / centred.std(axis=0))


@dataclass(frozen=True)
class Units:
    """A centre and a scale for each column."""

    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, values: Floats) -> "Units":
        """Those that standardise the columns and skew each to the right, so that no fit depends on a sign."""
        standard = standardise(values)
        scales = np.ptp(values / 4, axis=0) / np.ptp(standard / 4, axis=0)
        centres = values.min(axis=0) - scales * standard.min(axis=0)
        squares = standard * standard
        # The other columns settle the sign of one that is exactly symmetric.
        skews = (standard * (squares + 1e-6 * squares.sum(axis=1, keepdims=True))).sum(axis=0)
        return cls(centres, np.where(skews < 0, -scales, scales))

    def remove(self, values: Floats) -> Floats:
        return (values - self.centres) / self.scales

    def restore(self, standard: Floats) -> Floats:
        return self.centres + self.scales * standard
