"""Run a method that finds one graph, and put its answer in the form of a posterior."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from upcause.arrays import Bools
from upcause.data.scaling import standardise
from upcause.data.table import Table
from upcause.demixing.checks import biased_links, with_fit_checked
from upcause.demixing.problem import Fit, Problem
from upcause.demixing.settings import DirectLiNGAM, ICALiNGAM, NetworkSettings, SingleGraph
from upcause.errors import InputError
from upcause.runtime.progress import Deadline
from upcause.runtime.threads import import_jax
from upcause.samplers.bootstrap import draw_among, resampled_rows, with_bootstrap
from upcause.samplers.posterior import Convergence, Posterior

FEWEST_ROWS_FOR_NETWORKS = 20
Fitter = Callable[[Problem, np.random.Generator, Deadline], Fit]


def check_table(settings: SingleGraph, table: Table) -> None:
    rows, variables = table.values.shape
    method = f'The method "{settings.name}"'
    fewest = FEWEST_ROWS_FOR_NETWORKS if isinstance(settings, NetworkSettings) else variables + 10
    if rows < fewest:
        raise InputError(f'{method} needs {fewest} rows for this table, which has {rows}. Use the method "auto".')
    if not table.observed.all() and not (isinstance(settings, NetworkSettings) and settings.acyclic):
        raise InputError(
            f"{method} unmixes all variables at once, and so cannot use `interventions`. "
            'Pass only the rows without any, or use "auto", "deep-pnl" or "linpnl" with their default settings.'
        )


def fitter_for(settings: SingleGraph) -> Fitter:
    if isinstance(settings, DirectLiNGAM | ICALiNGAM):
        from upcause.demixing.lingam.run import fit_lingam  # Imports SciPy's optimisers.

        return partial(fit_lingam, settings)
    import_jax()
    from upcause.demixing.networks.run import fit_networks

    return partial(fit_networks, settings)


def demix(
    settings: SingleGraph, problem: Problem, bootstrap: int, rng: np.random.Generator, deadline: Deadline
) -> tuple[Posterior, Fit]:
    """The fit on all rows, and a posterior that is either its graph or the graphs of resampled rows."""
    fitter = fitter_for(settings)
    fit = fitter(problem, rng, deadline)
    biased, on_bias = biased_links(problem, fit)
    convergence, draw = (
        Convergence(fit.converged, (*fit.reasons, *on_bias)),
        partial(draw_among, fit.graph[None]),
    )
    alone = Posterior(
        settings.name, fit.graph.astype(float), fit.graph, draw, convergence, unoriented=fit.unoriented | biased
    )
    alone = with_fit_checked(alone, problem, fit.equations)
    return with_bootstrap(alone, partial(_refit, fitter, problem), bootstrap, rng, deadline), fit


def _refit(fitter: Fitter, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Bools:
    rows = resampled_rows(problem.values, problem.observed, rng)
    values, observed = standardise(problem.values[rows]), problem.observed[rows]
    return fitter(replace(problem, values=values, observed=observed, copies=problem.copies + 1.0), rng, deadline).graph
