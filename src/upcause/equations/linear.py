"""A line with normal noise, and the posterior of least squares."""

import numpy as np

from upcause.arrays import Bools, Floats
from upcause.equations.base import counted


class LinearEquation:
    """The parameters are a constant and a slope per parent, all on standardised columns."""

    def __init__(self, parents: list[Floats], own: Floats, known: Bools) -> None:
        self._units = [(column.mean(), column.std() or 1.0) for column in (*parents, own)]
        design, target = (
            np.column_stack([np.ones(len(own)), *self._standard(parents)]),
            self._standard([*parents, own])[-1],
        )
        # The ridge only matters with more parents than rows.
        ridge = np.eye(design.shape[1]) * (1e-8 if len(own) > len(parents) + 2 else 1.0)
        self._best = np.linalg.solve(design.T @ design + ridge, design.T @ target)
        self._freedom = max(len(own) - design.shape[1], 3)
        self._deviation = np.sqrt(np.sum((target - design @ self._best) ** 2) / self._freedom + 1e-24)
        design *= counted(known)[:, None]
        self._spread = self._deviation * np.linalg.inv(np.linalg.cholesky(design.T @ design + ridge))

    def draw(self, count: int, rng: np.random.Generator | None) -> Floats:
        if rng is None:
            return np.asarray(self._best[None])
        widths = np.sqrt(self._freedom / rng.chisquare(self._freedom, (count, 1)))
        return np.asarray(self._best + widths * rng.normal(size=(count, len(self._best))) @ self._spread)

    def noise(self, parameters: Floats, parents: list[Floats], own: Floats, spots: Floats) -> Floats:
        return self._standard([*parents, own])[-1] - self._mean(parameters, parents)

    def value(self, parameters: Floats, parents: list[Floats], noise: Floats) -> Floats:
        centre, scale = self._units[-1]
        return np.asarray(centre + scale * (self._mean(parameters, parents) + noise))

    def log_density(self, parameters: Floats, parents: list[Floats], own: Floats) -> Floats:
        return np.asarray(-0.5 * (self.noise(parameters, parents, own, own) / self._deviation) ** 2)

    def _standard(self, columns: list[Floats]) -> list[Floats]:
        return [(column - centre) / scale for column, (centre, scale) in zip(columns, self._units, strict=False)]

    def _mean(self, parameters: Floats, parents: list[Floats]) -> Floats:
        terms = (parameters[:, at, None] * parent for at, parent in enumerate(self._standard(parents), 1))
        return np.asarray(sum(terms, parameters[:, :1]))
