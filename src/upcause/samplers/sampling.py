"""From a target to its posterior: find the parent sets that matter, then sum or sample over graphs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from upcause.runtime.progress import Deadline
from upcause.samplers.discount import Misfit, discounted, judge_misfit
from upcause.samplers.equivalence import unoriented_links
from upcause.samplers.exact.run import MOST_VARIABLES, run_exact
from upcause.samplers.mcmc.ensemble import quick_draws
from upcause.samplers.mcmc.run import run_mcmc
from upcause.samplers.posterior import Posterior
from upcause.samplers.settings import MCMC, Exact
from upcause.samplers.target import Target
from upcause.samplers.widening import COMPLETE, Choice, Coverage, choose_again, choose_parent_sets


class Prepared(NamedTuple):
    """A target, discounted if need be, with the parent sets that matter."""

    target: Target
    choice: Choice
    misfit: Misfit | None
    cut_short: bool


def sample_posterior(
    target: Target, method: Exact | MCMC | None, rng: np.random.Generator, deadline: Deadline
) -> Posterior:
    """Run `method`. None means exact sums where they fit: chains only catch up with them at 20 variables."""
    wants_exact = isinstance(method, Exact) or (method is None and target.variables <= MOST_VARIABLES)
    if wants_exact and target.closed_form and (posterior := run_exact(target, [], deadline.share(0.7))):
        return _annotated(posterior, target, COMPLETE, [], True)

    prepared = prepare(target, deadline.share(0.3 if target.closed_form else 0.8))
    target, (shelves, best, _) = prepared.target, prepared.choice
    posterior = run_exact(target, shelves, deadline.share(0.7)) if wants_exact and not target.closed_form else None
    reasons = []
    if posterior is None:
        posterior = run_mcmc(method if isinstance(method, MCMC) else MCMC(), target, shelves, best, rng, deadline)
        if wants_exact:
            reasons.append("The exact sums did not fit into max_seconds, so the chains stand in for them.")
    return complete(posterior, prepared, reasons)


def prepare(target: Target, deadline: Deadline) -> Prepared:
    """Choose parent sets, check the best graph's fit, and choose again if that calls for a discount."""
    rng = np.random.default_rng(0)  # The seed is for sampling: it must not change which posterior is sampled.
    choice = choose_parent_sets(target, rng, deadline)
    misfits = target.score.misfits(choice.best.graph)
    misfit = None if misfits is None else judge_misfit(choice.best.graph, misfits)
    if misfit and misfit.discount > 1.0:
        count = int(np.clip(4e7 / target.variables**2, 256, 16384))
        target = discounted(target, misfit.discount, quick_draws(choice.shelves, choice.best, count, rng))
        choice = choose_again(target, choice, rng, deadline)
    return Prepared(target, choice, misfit, deadline.passed and choice.coverage.pruned)


def complete(posterior: Posterior, prepared: Prepared, reasons: list[str]) -> Posterior:
    """Add what the sampler cannot know: what was pruned or discounted, and which links have no direction."""
    if prepared.cut_short:
        reasons = [*reasons, "max_seconds ended the search for parent sets early, so better graphs may exist."]
    if prepared.misfit:
        reasons, posterior = [*reasons, str(prepared.misfit)], replace(posterior, doubtful=prepared.misfit.doubtful)
    return _annotated(posterior, prepared.target, prepared.choice.coverage, reasons, not prepared.cut_short)


def _annotated(
    posterior: Posterior, target: Target, coverage: Coverage, reasons: list[str], in_time: bool
) -> Posterior:
    sampled = posterior.convergence
    convergence = replace(
        sampled,
        converged=sampled.converged and coverage.sufficient and in_time,
        reasons=(*sampled.reasons, str(coverage), *reasons),
        pruned=coverage.pruned,
        discount=target.discount,
    )
    return replace(posterior, convergence=convergence, unoriented=unoriented_links(target, posterior.best_graph))
