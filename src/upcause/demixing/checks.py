"""Check a fitted graph's noises against its causes."""

from dataclasses import replace

import numpy as np

from upcause.arrays import Bools, Floats
from upcause.data.kinds import COARSE_SHARE
from upcause.demixing.problem import Equations, Fit, Problem
from upcause.samplers.posterior import Posterior
from upcause.stats.dependence import (
    CLEAR_DEPENDENCE,
    NULL_DEVIATION,
    USUAL_DEPENDENCE,
    excess_between,
    rank_polynomials,
)
from upcause.stats.entropy import spread_ties

MOST_ROWS = 5000
# With this many nats more than usual on the typical edge, the model is so far off that no direction can be relied on.
HOPELESS = 1.5
# A column is coarse only if this many rows have one value.
FEWEST_TIES = 5
NEAR_COPY = 0.995


def noises_of(equations: Equations, values: Floats, rng: np.random.Generator) -> Floats:
    """The noises with each effect's ties spread out. Otherwise rounding alone would tie them to their causes."""
    return equations.undistort(spread_ties(values, rng)) - equations.drive(values)


def edge_misfits(values: Floats, noises: Floats, observed: Bools, graph: Bools) -> Floats:
    """For each edge, by how many nats beyond chance the effect's noise depends on the cause."""
    misfits = np.zeros(graph.shape)
    whole = {cause: rank_polynomials(values[:, cause]) for cause in np.flatnonzero(graph.any(axis=1))}
    for effect in np.flatnonzero(graph.any(axis=0) & (observed.sum(axis=0) > 1)):
        kept, parents = observed[:, effect], np.flatnonzero(graph[:, effect])
        noise, causes = rank_polynomials(noises[kept, effect]), values[:, parents][kept]
        lines = np.linalg.qr(causes - causes.mean(axis=0))[0]
        for cause in parents:
            curves = whole[cause] if kept.all() else rank_polynomials(values[kept, cause])
            misfits[cause, effect] = excess_between(noise, _beside(curves, lines))
    return misfits


def with_fit_checked(posterior: Posterior, problem: Problem, equations: Equations) -> Posterior:
    """Doubt the best graph's links at each equation whose noise depends on a parent."""
    graph, rng = posterior.best_graph, np.random.default_rng(0)
    rows = rng.permutation(problem.rows)[:MOST_ROWS]
    values = problem.values[rows]
    misfits = edge_misfits(values, noises_of(equations, values, rng), problem.observed[rows], graph)
    misfits /= problem.copies
    doubtful = graph & ((misfits > CLEAR_DEPENDENCE).any(axis=0) | _is_hopeless(misfits[graph]))
    if not doubtful.any():
        return replace(posterior, all_clear=("No noise clearly depends on its variable's parents.",))
    reason = (
        f"The model does not fit: noises depend on their parents at {doubtful.sum()} of {graph.sum()} links. "
        'The method "auto" allows for more.'
    )
    return replace(posterior.noting(reason), doubtful=doubtful | doubtful.T)


def biased_links(problem: Problem, fit: Fit) -> tuple[Bools, list[str]]:
    """The links, marked both ways, that the method would have pointed this way whatever the truth, and why."""
    graph, untouched = fit.graph, np.asarray(problem.observed.all(axis=0))
    open_edges = graph & problem.allowed.T & untouched & untouched[:, None]
    # Almost anything fits well given a flag or a count, and those fit badly as effects.
    coarse = np.array([np.unique(column, return_counts=True)[1].max() for column in problem.values.T])
    from_coarse = open_edges & (coarse >= max(COARSE_SHARE * problem.rows, FEWEST_TIES))[:, None]
    # Either of two near copies could hold the other's links.
    with np.errstate(invalid="ignore", divide="ignore"):
        alike = (
            np.abs(np.corrcoef(fit.equations.undistort(problem.values[:: 1 + problem.rows // MOST_ROWS]).T)) > NEAR_COPY
        )
    twins = np.asarray((alike & fit.unoriented & (graph | graph.T)).any(axis=0))
    biased = from_coarse | open_edges & (twins | twins[:, None])
    sentence = (
        "Links from a column with few values, or many ties, are left undecided: this method favours it as a cause."
    )
    return biased | biased.T, [sentence] if from_coarse.any() else []


def _is_hopeless(misfits: Floats) -> bool:
    if not len(misfits):
        return False
    # A few edges that fit terribly must not condemn all the others.
    typical = np.minimum(misfits, max(CLEAR_DEPENDENCE, np.quantile(misfits, 0.75, method="higher"))).mean()
    return bool(typical - USUAL_DEPENDENCE - 2.0 * NULL_DEVIATION / np.sqrt(len(misfits)) >= HOPELESS)


def _beside(curves: Floats, lines: Floats) -> Floats:
    """Orthonormal curves without their part along the lines.

    A slope's error of estimation tilts the noise, and at a sharp edge of its density ranks would show that.
    """
    curves = curves - lines @ (lines.T @ curves)
    variances, axes = np.linalg.eigh(curves.T @ curves / len(curves))
    return np.asarray(curves @ (axes[:, variances > 1e-6] / np.sqrt(variances[variances > 1e-6])))
