"""The post-nonlinear score: the evidence for a parent set, averaged over families of mechanisms.

The plainest family is linear and Gaussian in the columns' normal scores. It scores Markov-equivalent
graphs alike, so a direction appears only where a flexible family beats it by more than that family's
own errors of approximation could.
"""

import numpy as np

from upcause.arrays import Bools, Floats, Ints, Singles
from upcause.mechanisms.bge import PRIOR_SCALE, BGeScore
from upcause.mechanisms.columns import SCORES, VALUES, Response, curve_count, normality_of_values, prepare_column
from upcause.mechanisms.evidence import finish_fit, start_fit, support_for_parent
from upcause.mechanisms.interpolation import InterpolatedScore
from upcause.mechanisms.likelihood import Evaluation
from upcause.mechanisms.promise import PROBES, promise_of_parents
from upcause.mechanisms.relevance import RIDGE
from upcause.mechanisms.score import Assessment, LocalScore
from upcause.mechanisms.selection import Families, choose_terms
from upcause.runtime.compiled import compiled
from upcause.runtime.threads import in_parallel
from upcause.stats.density import DensityBasis, density_basis, quantiles
from upcause.stats.dependence import excess_dependence
from upcause.stats.linalg import gram

# The log prior odds against the flexible families.
FLEXIBLE_COST = 3.0
# Each parent costs this share of a flexible fit's gain. Errors of approximation grow with the
# rows as the gain does, and a false parent could otherwise earn its place by patching them.
PARENT_SHARE = 0.004
# Normal scores are noisy, and a flexible fit gains about this many nats per unit of
# signal-to-noise ratio just by correcting that.
RANK_NOISE = 1.5
# A parent with less support than this within a fit, in nats, gains no more than that support. Two
# separate fits can differ by as much for reasons that have nothing to do with the parent.
WEAK_SUPPORT = 12.0
# The family that starts further behind than this, in nats and in nats per row, is not fitted to the end.
HOPELESS, HOPELESS_PER_ROW = 30.0, 0.05
# A table with over twice this many rows is first searched on this many.
THINNED_ROWS = 1500

GOLDEN_RATIO = (1 + 5**0.5) / 2
_NO_PARENTS = np.empty(0, np.int64)


class PNLScore(LocalScore):
    """Its evidence is relative to a normal distribution for the child's normal scores."""

    def __init__(self, values: Floats, row_weights: Ints, families: Families) -> None:
        self.rows, self.variables = values.shape
        self._table, self._families = (values, row_weights), families
        columns = in_parallel(lambda j: prepare_column(values[:, j], row_weights[:, j]), range(self.variables))
        self._features = np.stack([column.features for column in columns])
        self._is_normal = np.array([column.is_normal for column in columns])
        self._responses = [column.response for column in columns]
        self._overlap = gram(np.ascontiguousarray(self._features[:, :PROBES]).reshape(-1, self.rows))
        self._density = density_basis(2 * curve_count(self.rows))
        self._fits: dict[tuple[int, bytes], tuple[float, Floats]] = {}

        # BGe's own ridge would hand every tight relation to the flexible families.
        ridge = max(PRIOR_SCALE * min(1.0, 100 / self.rows) ** 2, RIDGE * self.rows)
        line = SCORES if families.distorted else VALUES
        self._gaussian = BGeScore(self._features[:, line].T.astype(np.float64), row_weights, ridge)
        self._gaussian_offsets = [
            (0.0 if families.distorted else normality_of_values(column)) - self._gaussian.assess(j, _NO_PARENTS)[0]
            for j, column in enumerate(columns)
        ]
        if families.distorted:
            in_parallel(self._align_scales, np.flatnonzero(~self._is_normal).tolist())

    def assess(self, child: int, parents: Ints) -> Assessment:
        gaussian, gaussian_promise = self._gaussian.assess(child, parents)
        gaussian += self._gaussian_offsets[child]
        flexible, promise = self._flexible(child, parents)
        parent_cost = PARENT_SHARE * max(flexible, 0.0)
        flexible -= FLEXIBLE_COST + parent_cost * len(parents)
        # A lead within the rank noise is forfeited, and one of twice that counts in full.
        doubt = RANK_NOISE * self._gaussian.signal_to_noise(child, parents)
        flexible -= min(max(2 * doubt - (flexible - gaussian), 0.0), doubt)
        evidence = float(np.logaddexp(gaussian, flexible))

        promise = promise + (max(flexible, gaussian - FLEXIBLE_COST) - parent_cost)
        promise[parents] += 2 * parent_cost
        return Assessment(evidence, np.fmax(gaussian + gaussian_promise, promise) - evidence)

    def suggest(self, child: int, pools: Bools, incumbents: Bools) -> Bools:
        return self._gaussian.suggest(child, pools, incumbents)

    def misfits(self, graph: Bools) -> Floats:
        noises = in_parallel(lambda j: self._noise_quantiles(j, np.flatnonzero(graph[:, j])), range(self.variables))

        def misfit(edge: Ints) -> float:
            cause, effect = edge
            rivals = self._table[0][:, cause], noises[cause]
            known = [~np.isnan(rival + noises[effect]) for rival in rivals]
            return float(
                np.mean(
                    [
                        excess_dependence(rival[rows], noises[effect][rows])
                        for rival, rows in zip(rivals, known, strict=True)
                    ]
                )
            )

        misfits = np.zeros(graph.shape)
        misfits[graph] = in_parallel(misfit, np.argwhere(graph))
        return misfits

    def coarsened(self, tolerance: float) -> LocalScore:
        known = [(child, np.frombuffer(parents, np.int64).copy()) for child, parents in sorted(self._fits)]
        return InterpolatedScore(self, self._gaussian, known, tolerance)

    def thinned(self) -> LocalScore | None:
        if self.rows <= 2 * THINNED_ROWS:
            return None
        chosen = ((np.arange(THINNED_ROWS) + 0.5) * self.rows / THINNED_ROWS).astype(np.int64)
        values, row_weights = self._table[0][chosen], self._table[1][chosen]
        if any(len(np.unique(column[counts > 0])) < 2 for column, counts in zip(values.T, row_weights.T, strict=True)):
            return None
        return PNLScore(values, row_weights, self._families)

    def _align_scales(self, child: int) -> None:
        """Without parents, nothing truly beats the normal scores. What seems to is an error of the Jacobian's bins."""
        evidence, promise = self._flexible(child, _NO_PARENTS)
        if evidence > 0.0:
            self._responses[child].baselines[VALUES] += evidence
            self._fits[child, b""] = 0.0, promise

    def _flexible(self, child: int, parents: Ints) -> tuple[float, Floats]:
        """The evidence over the flexible families, and its estimated change on toggling each variable."""
        key = child, parents.tobytes()
        if key not in self._fits:
            evidence, promise, _ = self._fit(child, parents)
            if len(parents) and -promise[weakest := parents[promise[parents].argmax()]] < WEAK_SUPPORT:
                evidence = min(evidence, self._flexible(child, parents[parents != weakest])[0] - promise[weakest])
            self._fits[key] = evidence, promise
        return self._fits[key]

    def _fit(self, child: int, parents: Ints) -> tuple[float, Floats, Evaluation]:
        response = self._responses[child]
        return _fit_families(
            self._features, self._is_normal, self._overlap, child, parents, response, self._families, self._density
        )

    def _noise_quantiles(self, child: int, parents: Ints) -> Floats:
        """Where each row's noise lies in its fitted distribution; NaN for rows that do not count."""
        evaluation, response = self._fit(child, parents)[2], self._responses[child]
        exact = quantiles(evaluation.noise[: response.exact_rows].astype(np.float64), evaluation.counts)
        low, high = quantiles(evaluation.bounds, evaluation.counts)
        spread = np.arange(len(low)) * GOLDEN_RATIO % 1.0  # Fills the intervals of tied rows evenly.
        result = np.full(self.rows, np.nan)
        result[response.rows] = np.append(exact, low + spread * (high - low))
        return result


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
    gathered, normal = (np.empty((count + 1, features.shape[1], rows), np.float32), np.empty(count + 1, np.bool_))
    for index in range(count + 1):
        variable = parents[index] if index < count else child
        normal[index] = is_normal[variable]
        for feature in range(features.shape[1]):
            for position in range(rows):
                gathered[index, feature, position] = features[variable, feature, np.uint64(response.rows[position])]

    fits = []
    for line in range(2 if families.distorted else 1):  # VALUES, then SCORES.
        mean, scale = choose_terms(gathered[count], response, gathered[:count], normal, line, families)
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
