"""From a target to its posterior: find the parent sets that matter, then sum or sample over graphs."""

from dataclasses import replace

import numpy as np

from upcause.errors import InputError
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


def check_size(method: Exact | MCMC | None, variables: int) -> None:
    if isinstance(method, Exact) and variables > MOST_VARIABLES:
        raise InputError(
            f'The method "exact" takes up to {MOST_VARIABLES} variables, and the table has {variables}. '
            'Use "mcmc", or exclude some columns.'
        )


def sample_posterior(
    target: Target, method: Exact | MCMC | None, rng: np.random.Generator, deadline: Deadline
) -> Posterior:
    """Run `method`. None means exact sums where they fit: chains only catch up with them at 20 variables."""
    wants_exact = isinstance(method, Exact) or (method is None and target.variables <= MOST_VARIABLES)
    if wants_exact and target.closed_form and (posterior := run_exact(target, [], deadline.share(0.7))):
        return _complete(posterior, target, COMPLETE, [], True)

    scoring = deadline.share(0.3 if target.closed_form else 0.8)
    target, (shelves, best, coverage), misfit = _prepare(target, scoring)
    cut_short = scoring.passed and coverage.pruned

    posterior = run_exact(target, shelves, deadline.share(0.7)) if wants_exact and not target.closed_form else None
    reasons = []
    if posterior is None:
        posterior = run_mcmc(method if isinstance(method, MCMC) else MCMC(), target, shelves, best, rng, deadline)
        if wants_exact:
            reasons.append("The exact sums did not fit into max_seconds, so the chains stand in for them.")
    if cut_short:
        reasons.append("max_seconds ended the search for parent sets early, so better graphs may exist.")
    if misfit:
        reasons.append(str(misfit))
        posterior = replace(posterior, doubtful=misfit.doubtful)
    return _complete(posterior, target, coverage, reasons, not cut_short)


def _prepare(target: Target, deadline: Deadline) -> tuple[Target, Choice, Misfit | None]:
    """Choose parent sets, check the best graph's fit, and choose again if that calls for a discount."""
    rng = np.random.default_rng(0)  # The seed is for sampling: it must not change which posterior is sampled.
    choice = choose_parent_sets(target, rng, deadline)
    misfits = target.score.misfits(choice.best.graph)
    if misfits is None:
        return target, choice, None
    misfit = judge_misfit(choice.best.graph, misfits)
    if misfit.discount > 1.0:
        count = int(np.clip(4e7 / target.variables**2, 256, 16384))
        target = discounted(target, misfit.discount, quick_draws(choice.shelves, choice.best, count, rng))
        choice = choose_again(target, choice, rng, deadline)
    return target, choice, misfit


def _complete(posterior: Posterior, target: Target, coverage: Coverage, reasons: list[str], in_time: bool) -> Posterior:
    """Add what the sampler cannot know: what was pruned or discounted, and which links have no direction."""
    sampled = posterior.convergence
    convergence = replace(
        sampled,
        converged=sampled.converged and coverage.sufficient and in_time,
        reasons=(*sampled.reasons, str(coverage), *reasons),
        pruned=coverage.pruned,
        discount=target.discount,
    )
    return replace(posterior, convergence=convergence, unoriented=unoriented_links(target, posterior.best_graph))
