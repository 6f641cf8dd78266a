"""Run a method that finds one graph, and put its answer in the form of a posterior."""

from functools import partial

import numpy as np

from upcause.data.table import Table
from upcause.demixing.bootstrap import Fitter, bootstrap_graphs, draw_among
from upcause.demixing.checks import biased_links, doubtful_links
from upcause.demixing.lingam.run import fit_lingam
from upcause.demixing.problem import Fit, Problem
from upcause.demixing.settings import DirectLiNGAM, ICALiNGAM, NetworkSettings, SingleGraph
from upcause.errors import InputError
from upcause.runtime.progress import Deadline
from upcause.samplers.posterior import Convergence, Posterior

FEWEST_ROWS_FOR_NETWORKS = 20


def check_table(settings: SingleGraph, table: Table) -> None:
    rows, variables = table.values.shape
    method = f'The method "{settings.name}"'
    fewest = FEWEST_ROWS_FOR_NETWORKS if isinstance(settings, NetworkSettings) else variables + 10
    if rows < fewest:
        raise InputError(f'{method} needs {fewest} rows for this table, which has {rows}. Use the method "auto".')
    if not table.row_weights.all() and not (isinstance(settings, NetworkSettings) and settings.acyclic):
        raise InputError(
            f"{method} unmixes all variables at once, and so cannot use `interventions`. "
            'Pass only the rows without any, or use "auto", "deep-pnl" or "linpnl" with their default settings.'
        )


def fitter_for(settings: SingleGraph) -> Fitter:
    if isinstance(settings, DirectLiNGAM | ICALiNGAM):
        return partial(fit_lingam, settings)
    from upcause.demixing.networks.run import fit_networks  # Imports JAX.

    return partial(fit_networks, settings)


def demix(
    settings: SingleGraph, problem: Problem, bootstrap: int, rng: np.random.Generator, deadline: Deadline
) -> tuple[Posterior, Fit]:
    """The fit on all rows, and a posterior that is either its graph or the graphs of resampled rows."""
    fitter = fitter_for(settings)
    fit = fitter(problem, rng, deadline)
    graphs = bootstrap_graphs(fitter, problem, bootstrap, rng, deadline)
    doubtful, on_fit = doubtful_links(problem, fit.graph, fit.equations)
    biased, on_bias = biased_links(problem, fit)
    reasons = [*fit.reasons, on_fit, *on_bias]
    if not (in_time := len(graphs) == bootstrap):
        reasons.append(f"max_seconds allowed only {len(graphs):,} of the {bootstrap:,} resamples.")
    if single_graph := len(graphs) == 0:
        graphs = fit.graph[None]
        reasons.append(
            "This is a single graph, so its probabilities are only 0 and 1. `bootstrap` shows how sure it is."
        )
    else:
        reasons.append(f"A probability is the share of {len(graphs):,} bootstrap resamples that gave the edge.")
    convergence = Convergence(fit.converged and in_time, tuple(reasons), single_graph=single_graph)
    draw = partial(draw_among, graphs)
    return Posterior(
        settings.name, graphs.mean(axis=0), fit.graph, draw, convergence, doubtful, fit.unoriented | biased
    ), fit
