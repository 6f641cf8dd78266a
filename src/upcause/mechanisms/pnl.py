"""The post-nonlinear score: the evidence for a parent set, averaged over families of mechanisms."""

import os

import numpy as np

from upcause.arrays import Bools, Floats, Ints, Singles
from upcause.mechanisms.bge import BGeScore
from upcause.mechanisms.columns import SCORES, VALUES, Response, curve_count, normality_of_values, prepare_column
from upcause.mechanisms.fitting import Families, finish_fit, start_fit, support_for_parents
from upcause.mechanisms.promise import PROBES, promise_of_parents
from upcause.mechanisms.score import Assessment, LocalScore
from upcause.runtime.compiled import compiled
from upcause.runtime.threads import in_parallel
from upcause.stats.density import DensityBasis, density_basis
from upcause.stats.linalg import gram

TUNE = np.array([2, 1, 0.1, 1.0, 30, 0.05, 3.0, 0.004, 1.5, 0, 0, 12, 0, 3, 0.015, 0.0])
for item in os.environ.get("TUNE", "").split():
    TUNE[int(item.split("=")[0])] = float(item.split("=")[1])


class PNLScore(LocalScore):
    """`row_weights[row, child]` is how often a row counts for a child."""

    def __init__(self, values: Floats, row_weights: Ints, families: Families) -> None:
        self.rows, self.variables = values.shape
        columns = in_parallel(lambda j: prepare_column(values[:, j], row_weights[:, j]), range(self.variables))
        self._features = np.stack([column.features for column in columns])
        self._is_normal = np.array([column.is_normal for column in columns])
        self._responses = [column.response for column in columns]
        self._overlap = gram(np.ascontiguousarray(self._features[:, :PROBES]).reshape(-1, self.rows))
        self._density = density_basis(2 * curve_count(self.rows))
        self._families = families
        line = SCORES if families.distorted else VALUES
        self._gaussian = BGeScore(self._features[:, line].T.astype(np.float64), row_weights)
        alone = np.empty(0, np.int64)
        self._gaussian_alone = [self._gaussian.assess(j, alone).log_evidence for j in range(self.variables)]
        if not families.distorted:
            self._gaussian_alone = [a - normality_of_values(c) for a, c in zip(self._gaussian_alone, columns)]

        self._fits: dict[tuple[int, bytes], tuple[float, Floats]] = {}

    def suggest(self, child: int, pools: Bools, incumbents: Bools) -> Bools:
        return self._gaussian.suggest(child, pools, incumbents)

    def assess(self, child: int, parents: Ints) -> Assessment:
        gaussian, gaussian_promise = self._gaussian.assess(child, parents)
        gaussian -= self._gaussian_alone[child]
        flexible, promise = self._flexible(child, parents)
        discount = TUNE[7] * max(flexible, 0.0)
        flexible -= TUNE[6] + discount * len(parents)
        doubt = TUNE[8] * self._gaussian.signal_to_noise(child, parents)
        flexible -= min(max(2 * doubt - (flexible - gaussian), 0.0), doubt)
        evidence = np.logaddexp(gaussian, flexible)
        promise = promise + (max(flexible, gaussian - 3) - discount)
        promise[parents] += 2 * discount
        return Assessment(float(evidence), np.maximum(gaussian + gaussian_promise, promise) - evidence)

    def _flexible(self, child: int, parents: Ints) -> tuple[float, Floats]:
        key = child, parents.tobytes()
        if key not in self._fits:
            evidence, promise = _flexible_evidence(
                self._features,
                self._is_normal,
                self._overlap,
                child,
                parents,
                self._responses[child],
                self._families,
                self._density,
            )
            if len(parents):
                weakest = parents[promise[parents].argmax()]
                if -promise[weakest] < TUNE[11]:
                    evidence = self._flexible(child, parents[parents != weakest])[0] - promise[weakest]
            self._fits[key] = evidence, promise
        return self._fits[key]


@compiled
def _flexible_evidence(
    features: Singles,
    is_normal: Bools,
    overlap: Floats,
    child: int,
    parents: Ints,
    response: Response,
    families: Families,
    density: DensityBasis,
) -> tuple[float, Floats]:
    gathered = np.empty((len(parents) + 1, features.shape[1], len(response.rows)), np.float32)
    for index in range(len(gathered)):
        for feature in range(features.shape[1]):
            source = features[parents[index - 1] if index else child, feature]
            target = gathered[index, feature]
            for position, row in enumerate(response.rows):
                target[position] = source[np.uint64(row)]
    effect, causes, normal = gathered[0], gathered[1:], is_normal[parents]
    best = start_fit(effect, response, causes, normal, np.int64(VALUES), families, density)
    evidence = -np.inf
    if families.distorted:
        other = start_fit(effect, response, causes, normal, np.int64(SCORES), families, density)
        if other.evidence > best.evidence:
            best, other = other, best
        best = finish_fit(best, families)
        if other.evidence > best.evidence - families.tune[4] - families.tune[5] * len(response.rows):
            other = finish_fit(other, families)
        if other.evidence > best.evidence:
            best, other = other, best
        evidence = other.evidence
    else:
        best = finish_fit(best, families)
    promise = promise_of_parents(features, overlap, child, parents, response.rows, best.evaluation.pulls)
    for parent, support in zip(parents, support_for_parents(best, len(parents))):
        promise[parent] = -support
    return np.logaddexp(evidence, best.evidence), promise
