"""Fit the flexible families of mechanisms to any child and parents of one table, each set once."""

import numpy as np

from upcause.arrays import Bools, Floats, Ints, Singles
from upcause.mechanisms.columns import VALUES, Response, prepare_column, resolution
from upcause.mechanisms.evidence import finish_fit, start_fit, support_for_parent
from upcause.mechanisms.likelihood import Evaluation
from upcause.mechanisms.promise import PROBES, promise_of_parents
from upcause.mechanisms.score import NO_PARENTS, Assessment
from upcause.mechanisms.selection import Families, choose_terms
from upcause.runtime.compiled import compiled
from upcause.runtime.threads import in_parallel
from upcause.stats.density import DensityBasis, density_basis, quantiles
from upcause.stats.linalg import gram

# A parent with less support than this within a fit, in nats, gains no more than that support. Two
# separate fits can differ by as much for reasons that have nothing to do with the parent.
WEAK_SUPPORT = 12.0
# The family that starts further behind than this, in nats and in nats per row, is not fitted to the end.
HOPELESS, HOPELESS_PER_ROW = 30.0, 0.05


class FlexibleFits:
    """Evidence is relative to a normal distribution for the child's normal scores."""

    def __init__(self, values: Floats, row_weights: Ints, families: Families) -> None:
        rows, variables = values.shape
        curves, every_row = resolution(rows), np.arange(rows)
        as_parents = in_parallel(lambda j: prepare_column(values[:, j], every_row, curves), range(variables))
        # Values that were set from outside must not shape the scores that a column has as an effect.
        as_effects = [
            column if (counts == 1).all() else prepare_column(values[:, j], np.repeat(every_row, counts), curves)
            for j, (column, counts) in enumerate(zip(as_parents, row_weights.T, strict=True))
        ]
        self.features = np.stack([column.features for column in as_parents])
        self.responses = [column.response for column in as_effects]
        self._is_normal = np.array([column.is_normal for column in as_parents])
        self._overlap = gram(np.ascontiguousarray(self.features[:, :PROBES]).reshape(-1, rows))
        self._families, self._density = families, density_basis(2 * curves)
        self._known: dict[tuple[int, bytes], Assessment] = {}
        if families.distorted:
            in_parallel(self._align_scales, [j for j, column in enumerate(as_effects) if not column.is_normal])

    def assess(self, child: int, parents: Ints) -> Assessment:
        key = child, parents.tobytes()
        if key not in self._known:
            evidence, promise, _ = self._fit(child, parents)
            # The last digits depend on the table's units, and would steer the search through near ties.
            evidence, promise = round(evidence, 3), promise.round(3)
            if len(parents) and -promise[weakest := parents[promise[parents].argmax()]] < WEAK_SUPPORT:
                without = self.assess(child, parents[parents != weakest]).log_evidence
                evidence = min(evidence, without - promise[weakest])
            self._known[key] = Assessment(evidence, promise)
        return self._known[key]

    def known_sets(self) -> list[tuple[int, Ints]]:
        return [(child, np.frombuffer(parents, np.int64).copy()) for child, parents in sorted(self._known)]

    def noise_quantiles(self, child: int, parents: Ints) -> Floats:
        """Where each row's noise lies in its fitted distribution; NaN for rows that do not count.

        A tied row gets a pseudo-random point in its interval, so that the quantiles of a true model are uniform.
        """
        evaluation, response = self._fit(child, parents)[2], self.responses[child]
        exact = quantiles(evaluation.noise[: response.exact_rows].astype(np.float64), evaluation.counts)
        low, high = quantiles(evaluation.bounds, evaluation.counts)
        result = np.full(self.features.shape[2], np.nan)
        result[response.rows] = np.append(exact, low + np.random.default_rng(child).random(len(low)) * (high - low))
        return result

    def _align_scales(self, child: int) -> None:
        """Without parents, nothing truly beats the normal scores. What seems to is an error of the Jacobian's bins."""
        evidence, promise = self.assess(child, NO_PARENTS)
        if evidence > 0.0:
            self.responses[child].baselines[VALUES] += evidence
            self._known[child, b""] = Assessment(0.0, promise)

    def _fit(self, child: int, parents: Ints) -> tuple[float, Floats, Evaluation]:
        response = self.responses[child]
        return _fit_families(
            self.features, self._is_normal, self._overlap, child, parents, response, self._families, self._density
        )


@compiled
def _fit_families(
    features: Singles,
    is_normal: Bools,
    overlap: Floats,
    child: int,
    parents: Ints,
    response: Response,
    families: Families,
    density: DensityBasis,
) -> tuple[float, Floats, Evaluation]:
    count, rows = len(parents), len(response.rows)
    gathered, normal = np.empty((count, features.shape[1], rows), np.float32), np.empty(count, np.bool_)
    for index, variable in enumerate(parents):
        normal[index] = is_normal[variable]
        for feature in range(features.shape[1]):
            for position in range(rows):
                gathered[index, feature, position] = features[variable, feature, np.uint64(response.rows[position])]

    fits = []
    for line in range(2 if families.distorted else 1):  # VALUES, then SCORES.
        mean, scale = choose_terms(response, gathered, normal, line, families)
        fits.append(start_fit(mean, scale, response, line, density))
    first = int(fits[-1].evidence - response.baselines[len(fits) - 1] > fits[0].evidence - response.baselines[0])
    best, best_evidence, evidence = fits[first], -np.inf, -np.inf
    for turn in range(len(fits)):
        line = first ^ turn
        if fits[line].evidence - response.baselines[line] > best_evidence - HOPELESS - HOPELESS_PER_ROW * rows:
            fit = finish_fit(fits[line])
            own = fit.evidence - response.baselines[line]
            evidence = np.logaddexp(evidence, own)
            if own > best_evidence:
                best, best_evidence = fit, own

    promise = promise_of_parents(features, overlap, child, parents, response.rows, best.evaluation.pulls)
    for index, parent in enumerate(parents):
        promise[parent] = -support_for_parent(best, index)
    return evidence, promise, best.evaluation
