"""Estimate a costly score from similar parent sets, where a rough value is enough."""

from collections.abc import Iterable

import numpy as np

from upcause.arrays import Bools, Floats, Ints
from upcause.mechanisms.score import Assessment, LocalScore

# Each parent has an effect of its own, whose prior variance is this many times that of the rest.
OWN_EFFECT_VARIANCE = 900.0
# The rest is this much alike for sets that differ by one parent, apart from some noise.
LIKENESS, NOISE = 0.8, 0.05
# Until the known sets say otherwise, the rest has this deviation in nats, worth this many sets.
PRIOR_DEVIATION, PRIOR_SETS = 20.0, 5


class InterpolatedScore(LocalScore):
    """A cheap score plus a Gaussian process for the costly score's lead over it.

    A set goes to the costly score whenever the process is less sure of it than `tolerance`, in nats.
    Each child must be scored by one thread at a time.
    """

    def __init__(
        self, costly: LocalScore, cheap: LocalScore, known: Iterable[tuple[int, Ints]], tolerance: float
    ) -> None:
        self.rows, self.variables = costly.rows, costly.variables
        self._costly, self._cheap, self._tolerance = costly, cheap, tolerance
        self._processes = [_Process() for _ in range(self.variables)]
        for child, parents in known:
            self._learn(child, parents)

    def assess(self, child: int, parents: Ints) -> Assessment:
        members, process = self._members(parents), self._processes[child]
        leads, deviation = process.predict(members)
        cheap = self._cheap.assess(child, parents)
        estimate = Assessment(cheap.log_evidence + leads[0], cheap.promise + leads[1:] - leads[0])
        if deviation > self._tolerance or members in process:
            return estimate._replace(log_evidence=self._learn(child, parents))
        return estimate

    def _learn(self, child: int, parents: Ints) -> float:
        log_evidence = self._costly.assess(child, parents).log_evidence
        lead = log_evidence - self._cheap.assess(child, parents).log_evidence
        self._processes[child].add(self._members(parents), lead)
        return log_evidence

    def _members(self, parents: Ints) -> Bools:
        members = np.zeros(self.variables, dtype=bool)
        members[parents] = True
        return members


class _Process:
    """A Gaussian process over sets."""

    def __init__(self) -> None:
        self._values: dict[bytes, float] = {}
        self._is_solved = False

    def __contains__(self, members: Bools) -> bool:
        return members.tobytes() in self._values

    def add(self, members: Bools, value: float) -> None:
        if members not in self:
            self._values[members.tobytes()], self._is_solved = value, False

    def predict(self, members: Bools) -> tuple[Floats, float]:
        """The means at the set and then at each set one toggle away, and the deviation at the set."""
        if not self._is_solved:
            self._solve()
        queries = np.vstack([members, members ^ np.eye(len(members), dtype=bool)]).astype(float)
        covariances = _kernel(queries, self._sets)
        variance = _kernel(queries[:1], queries[:1])[0, 0] + NOISE
        variance -= covariances[0] @ self._inverse @ covariances[0]
        return self._mean + covariances @ self._weights, float(np.sqrt(self._scale * max(variance, 0.0)))

    def _solve(self) -> None:
        self._sets = np.array([np.frombuffer(key, dtype=bool) for key in self._values], dtype=float)
        values = np.array(list(self._values.values()))
        self._mean = values.mean()
        self._inverse = np.linalg.inv(_kernel(self._sets, self._sets) + NOISE * np.eye(len(values)))
        self._weights = self._inverse @ (values - self._mean)
        spare_sets = max(len(values) - 1 - int(self._sets.any(axis=0).sum()), 0)
        squares = (values - self._mean) @ self._weights + PRIOR_SETS * PRIOR_DEVIATION**2
        self._scale, self._is_solved = squares / (spare_sets + PRIOR_SETS), True


def _kernel(first: Floats, second: Floats) -> Floats:
    shared = first @ second.T
    distance = first.sum(axis=1)[:, None] + second.sum(axis=1) - 2 * shared
    return np.asarray(OWN_EFFECT_VARIANCE * (1.0 + shared) + LIKENESS**distance)
