"""Draws of graphs together with their parameters, under the table's names and in its units."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from upcause.arrays import Ints
from upcause.data.scaling import Units
from upcause.data.table import numbers_of
from upcause.gflownets.equations import Equation
from upcause.samplers.posterior import JointDraws

PREDICTIVE_DRAWS = 256


@dataclass(frozen=True)
class Parameters:
    names: tuple[Hashable, ...]
    units: Units
    equation: Equation
    draw: JointDraws
    """All four share one order of the variables, and `order` leads from that to the table's."""
    order: Ints

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
        graphs, drawn = self.draw(count, rng)
        parts, scales = self.equation.parts(drawn), self.units.scales
        deviations = np.exp(self.equation.log_deviation(parts.pop("noise")))
        if "weights" in parts:
            by_edge = {"graphs": graphs, "weights": parts.pop("weights").mT * scales / scales[:, None]}
            parts["intercepts"] = self.units.restore(parts.pop("offset")) - self.units.centres @ by_edge["weights"]
            deviations *= scales
        else:
            by_edge = {"graphs": graphs, "first": parts.pop("first").swapaxes(1, 2)}
        by_variable = {"noise_deviations": deviations} | parts
        return {name: part[:, self.order][:, :, self.order] for name, part in by_edge.items()} | {
            name: part[:, self.order] for name, part in by_variable.items()
        }

    def log_likelihood(self, table: Any, rng: np.random.Generator) -> float:
        values = self.units.remove(numbers_of(table, self.names))
        by_draw = [
            sum(self.equation.log_likelihoods(own, values, column) for own, column in zip(drawn, values.T, strict=True))
            for drawn in self.draw(PREDICTIVE_DRAWS, rng)[1]
        ]
        return float(np.mean(logsumexp(by_draw, axis=0)) - np.log(PREDICTIVE_DRAWS) - np.log(self.units.scales).sum())
