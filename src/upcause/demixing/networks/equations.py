"""A trained network as equations that NumPy evaluates."""

from collections.abc import Callable

import numpy as np

from upcause.arrays import Bools, Floats
from upcause.demixing.networks.design import Design
from upcause.demixing.networks.layers import Linear, Network

ROWS_AT_ONCE = 4096


class NetworkEquations:
    """Scaled so that each `g⁻¹` has mean 0 and variance 1, and each noise has mean 0."""

    distorted = True

    def __init__(self, design: Design, network: Network, graph: Bools) -> None:
        self._network, self._gates = network, graph.T
        self._effect_features, self._cause_features = design.effect_features, design.cause_features
        undistorted = network.distortion(self._effect_features(design.problem.values))
        self._means, self._spreads = undistorted.mean(axis=1), np.maximum(undistorted.std(axis=1), 1e-12)
        noises = undistorted - network.driven(design.causes, self._gates)
        self._intercepts = noises.mean(axis=1, where=design.problem.observed.T) - self._means

    @property
    def coefficients(self) -> Floats | None:
        if not isinstance(self._network.drive, Linear):
            return None
        return np.asarray(
            np.where(self._gates, self._network.drive.weights, 0.0).T * self._spreads[:, None] / self._spreads
        )

    def undistort(self, values: Floats) -> Floats:
        raw = _in_blocks(lambda block: self._network.distortion(self._effect_features(block)), values)
        return np.asarray((raw - self._means) / self._spreads)

    def drive(self, values: Floats) -> Floats:
        raw = _in_blocks(lambda block: self._network.driven(self._cause_features(block), self._gates), values)
        return np.asarray((raw + self._intercepts) / self._spreads)


def _in_blocks(evaluate: Callable[[Floats], Floats], values: Floats) -> Floats:
    return np.hstack(
        [evaluate(values[start : start + ROWS_AT_ONCE]) for start in range(0, len(values), ROWS_AT_ONCE)]
    ).T
