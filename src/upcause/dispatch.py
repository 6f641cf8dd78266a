"""Hand a checked request to its family of methods. JAX is imported only by those that need it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upcause.arrays import Floats, Ints
from upcause.data.artefacts import copies_per_row
from upcause.data.knowledge import Constraints
from upcause.data.scaling import Units
from upcause.data.table import Table
from upcause.demixing.checks import doubtful_links
from upcause.demixing.lingam.pruning import fit_lines
from upcause.demixing.problem import Problem
from upcause.demixing.regression import gram_of
from upcause.demixing.run import demix
from upcause.demixing.settings import SingleGraph
from upcause.gflownets.equations import Equation
from upcause.gflownets.settings import Trained, WithParameters
from upcause.mechanisms.models import MODELS
from upcause.results.mechanisms import Mechanisms
from upcause.results.parameters import Parameters
from upcause.runtime.progress import Deadline
from upcause.samplers.posterior import Posterior
from upcause.samplers.sampling import sample_posterior
from upcause.samplers.settings import MCMC, Exact
from upcause.samplers.target import Target


@dataclass(frozen=True)
class Request:
    """Methods see the table in the order of `rows` and `columns`. The constraints are in that order already."""

    table: Table
    rows: Ints
    columns: Ints
    log_prior: Floats
    constraints: Constraints
    rng: np.random.Generator
    deadline: Deadline

    @cached_property
    def arranged(self) -> Table:
        return self.table.rearranged(self.rows, self.columns)

    def target(self, model: str) -> Target:
        return Target(MODELS[model](self.arranged.values, self.arranged.row_weights), self.log_prior, *self.constraints)


def sample_graphs(request: Request, settings: Exact | MCMC | Trained | None, model: str) -> Posterior:
    if isinstance(settings, Trained):
        from upcause.gflownets.run import sample_by_gflownet

        return sample_by_gflownet(settings, request.target(model), request.rng, request.deadline)
    return sample_posterior(request.target(model), settings, request.rng, request.deadline)


def sample_with_parameters(request: Request, settings: WithParameters, model: str) -> tuple[Posterior, Parameters]:
    from upcause.gflownets.joint import sample_jointly

    table, signed = request.arranged, Units.of(request.arranged.values)
    # A known level of noise is in the table's units.
    units = Units(
        signed.centres, np.abs(signed.scales) if settings.noise_variance is None else np.ones(len(table.names))
    )
    equation = Equation(settings.models[model], len(table.names), settings.noise_variance)
    data = units.remove(table.values), table.row_weights > 0
    posterior, draw = sample_jointly(
        settings, equation, *data, request.target("gaussian"), request.rng, request.deadline
    )
    in_units, checked = -float(table.row_weights.sum(axis=0) @ np.log(units.scales)), posterior.convergence
    assert checked.log_evidence is not None
    assert checked.elbo is not None
    checked = replace(checked, log_evidence=checked.log_evidence + in_units, elbo=checked.elbo + in_units)
    if equation.kind == "linear" and table.row_weights.all():
        values, graph = signed.remove(table.values), posterior.best_graph
        problem = Problem(values, table.row_weights > 0, request.log_prior, *request.constraints)
        doubtful, on_fit = doubtful_links(problem, graph, fit_lines(gram_of(values.T), graph))
        posterior, checked = replace(posterior, doubtful=doubtful), replace(checked, reasons=(*checked.reasons, on_fit))
    return replace(posterior, convergence=checked), Parameters(
        table.names, units, equation, draw, np.argsort(request.columns)
    )


def find_one_graph(request: Request, settings: SingleGraph, bootstrap: int) -> tuple[Posterior, Mechanisms]:
    table, units = request.arranged, Units.of(request.arranged.values)
    values = units.remove(table.values)
    # Each column's sign is settled now, so rows that differ only in signs can be ordered too.
    rows = np.argsort(np.round(values @ np.sqrt(2.0 + np.arange(len(table.names))), 9), kind="stable")
    observed = table.row_weights[rows] > 0
    problem = Problem(values[rows], observed, request.log_prior, *request.constraints, copies_per_row(table))
    posterior, fit = demix(settings, problem, bootstrap, request.rng, request.deadline)
    in_own_row_order = request.table.rearranged(np.arange(len(rows)), request.columns)
    return posterior, Mechanisms(request.table.names, in_own_row_order, units, fit)
