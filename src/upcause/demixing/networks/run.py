"""Run Deep PNL or LinPNL."""

from dataclasses import replace

import numpy as np

from upcause.demixing.networks.design import Design
from upcause.demixing.networks.directions import most_credible, unoriented_links
from upcause.demixing.networks.equations import NetworkEquations
from upcause.demixing.networks.joining import joined
from upcause.demixing.networks.search import Restarts, find_best
from upcause.demixing.networks.training import MOST_ROWS
from upcause.demixing.problem import Fit, Problem
from upcause.demixing.settings import DeepPNL, LinPNL
from upcause.graphs.features import causal_order
from upcause.runtime.progress import Deadline
from upcause.stats.entropy import spread_ties


def fit_networks(settings: DeepPNL | LinPNL, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Fit:
    reasons = []
    if problem.rows > MOST_ROWS:
        reasons.append(f"The networks were trained on {MOST_ROWS:,} of the {problem.rows:,} rows, drawn at random.")
        problem = _thinned(problem, rng)
    design = Design(settings, problem, spread_ties(problem.values, rng))
    restarts = Restarts(design, rng, deadline)
    best = most_credible(restarts, joined(restarts, find_best(restarts)))

    rounds = f"{restarts.rounds} round{'s' * (restarts.rounds > 1)}"
    reasons.append(f"Networks were trained in {rounds} of {settings.restarts} restart{'s' * (settings.restarts > 1)}.")
    if restarts.diverged:
        reasons.append(f"{restarts.diverged} of the restarts diverged, and do not count.")
    if in_a_hurry := deadline.passed:
        reasons.append("max_seconds ended the training early, so better graphs may exist.")
    elif not best.settled:
        reasons.append(f"The loss was still falling after {settings.max_steps:,} steps. Raise `max_steps`.")
    equations = NetworkEquations(design, best.network, best.graph)
    converged = best.settled and not in_a_hurry
    return Fit(
        best.graph, causal_order(best.graph), equations, unoriented_links(restarts, best), converged, tuple(reasons)
    )


def _thinned(problem: Problem, rng: np.random.Generator) -> Problem:
    """Some of the rows, among them a few on which each variable was observed."""
    priority = rng.random(problem.rows)
    for observed in problem.observed.T:
        priority[rng.permutation(np.flatnonzero(observed))[:200] if not observed.all() else []] = -1.0
    rows = np.argsort(priority, kind="stable")[:MOST_ROWS]
    return replace(problem, values=problem.values[rows], observed=problem.observed[rows])
