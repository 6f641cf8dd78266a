"""Hand a checked request to its family of methods. JAX is imported only by those that need it."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from upcause.arrays import Bools, Floats, Ints
from upcause.calibration.contradictions import contradictions
from upcause.calibration.faint import with_faint_links
from upcause.calibration.known_directions import with_known_directions
from upcause.calibration.link_cues import Rows
from upcause.calibration.run import calibrated
from upcause.data.artefacts import copies_per_row
from upcause.data.knowledge import Constraints
from upcause.data.scaling import Units
from upcause.data.table import Table
from upcause.data.thinning import fitted_row_count, fitted_rows
from upcause.demixing.checks import with_fit_checked
from upcause.demixing.lingam.pruning import fit_lines
from upcause.demixing.problem import Problem
from upcause.demixing.regression import gram_of
from upcause.demixing.run import demix
from upcause.demixing.settings import SingleGraph
from upcause.equations.system import System
from upcause.gflownets.equations import ParametricForm
from upcause.gflownets.settings import GraphSampler, WithParameters
from upcause.mechanisms.models import FAMILIES, score_of
from upcause.mechanisms.pnl import PNLScore
from upcause.queries.filling import charge_for_filling, filled
from upcause.results.mechanisms import Mechanisms
from upcause.results.parameters import Parameters
from upcause.runtime.progress import Deadline
from upcause.runtime.threads import import_jax
from upcause.samplers.best_graph import best_graph
from upcause.samplers.bootstrap import resampled_rows, with_bootstrap
from upcause.samplers.posterior import FIRM, Posterior
from upcause.samplers.sampling import rough_graph, sample_posterior
from upcause.samplers.settings import MCMC, Exact, Search
from upcause.samplers.target import Target

# The links are checked for this long even once the time is up, since they would otherwise get no direction.
SECONDS_TO_CHECK = 1.0


@dataclass(frozen=True)
class Rules:
    """The prior over graphs, and the user's knowledge."""

    log_prior: Floats
    constraints: Constraints

    @cached_property
    def edge_prior(self) -> Floats:
        """An edge's own odds take the place of those that the prior gives a first parent."""
        return np.asarray(np.nan_to_num(self.constraints.log_odds - (self.log_prior[1] - self.log_prior[0])))

    def target(self, table: Table, model: str) -> Target:
        allowed, required, _ = self.constraints
        bonus = self.edge_prior - charge_for_filling(table.missing)
        return Target(score_of(model, table), self.log_prior, allowed, required, bonus if bonus.any() else None)


@dataclass(frozen=True)
class Request:
    """Methods see the table's `rows` and `columns`, in that order. The rules are in that order already.

    For the flexible models, those are only part of a long table's rows.
    """

    table: Table
    rows: Ints
    columns: Ints
    rules: Rules
    seed: int
    deadline: Deadline
    _targets: dict[str, Target] = field(default_factory=dict, init=False)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def arranged(self) -> Table:
        return self.table.rearranged(self.rows, self.columns)

    def target(self, model: str) -> Target:
        if model not in self._targets:
            self._targets[model] = self.rules.target(self.arranged, model)
        return self._targets[model]

    def filled(self, model: str) -> "Request":
        """The same request, with the missing cells filled in under that model."""
        deadline = self.deadline.share(0.4)

        def find_graph(table: Table) -> Bools:
            sample = table.on_rows(fitted_rows(table)) if model in FAMILIES else table
            return rough_graph(self.rules.target(sample, model), deadline.share(0.4))

        order = np.append(self.rows, np.setdiff1d(np.arange(len(self.table.values)), self.rows))
        table = filled(self.table.rearranged(order, self.columns), model, find_graph, deadline)
        return replace(self, table=table.rearranged(np.argsort(order), np.argsort(self.columns)))

    def problem(self, values: Floats, observed: Bools, copies: float = 1.0) -> Problem:
        allowed, required, _ = self.rules.constraints
        return Problem(values, observed, self.rules.log_prior, allowed, required, copies)


def sample_graphs(request: Request, settings: Exact | MCMC | GraphSampler | None, model: str) -> Posterior:
    target, deadline = request.target(model), request.deadline.share(0.9)
    if isinstance(settings, GraphSampler):
        import_jax()
        from upcause.gflownets.run import sample_by_gflownet

        posterior = sample_by_gflownet(settings, target, request.rng, deadline)
    else:
        posterior = sample_posterior(target, settings, request.rng, deadline)
    return _with_faint_links(request, _calibrated(request, posterior, model), posterior.best_graph, model)


def search_graph(request: Request, settings: Search, model: str, bootstrap: int) -> Posterior:
    """Only the arrows that are firm in the rough posterior count as directed, however the resamples fall."""
    found = best_graph(settings, request.target(model), request.rng, request.deadline.share(0.9))
    rough = _calibrated(request, found, model)
    firm, lost = rough.best_graph & (rough.edge_probabilities >= FIRM), found.best_graph & ~rough.best_graph
    rough = replace(rough, unoriented=rough.unoriented | ~(firm | firm.T), doubtful=rough.doubtful | lost | lost.T)
    refit = partial(_search_resample, settings, request.rules, request.arranged, model)
    resampled = partial(with_bootstrap, refit=refit, draws=bootstrap, rng=request.rng, deadline=request.deadline)
    if bootstrap:  # The resamples are of the fitted rows, and so lack the faint links.
        return _with_faint_links(request, resampled(rough), found.best_graph, model)
    return resampled(_with_faint_links(request, rough, found.best_graph, model))


def _search_resample(
    settings: Search, rules: Rules, table: Table, model: str, rng: np.random.Generator, deadline: Deadline
) -> Bools:
    """A row that is drawn twice counts once, since a score would take the copy for evidence."""
    rows = np.unique(resampled_rows(table.values, table.observed, rng))
    return best_graph(settings, rules.target(table.on_rows(rows), model), rng, deadline).best_graph


def _calibrated(request: Request, posterior: Posterior, model: str) -> Posterior:
    """Textbook posteriors stay as they are."""
    if model not in FAMILIES:
        return posterior
    table, deadline = request.arranged, request.deadline.at_least(SECONDS_TO_CHECK)
    rows = Rows(np.argsort(request.rows), table.missing)
    return calibrated(posterior, request.target(model), request.rules.edge_prior, table.names, rows, deadline)


def _with_faint_links(request: Request, posterior: Posterior, graph: Bools, model: str) -> Posterior:
    """Add the links that only the rows left out can show. `graph` is the best one under the model."""
    if len(request.rows) == len(request.table.values):
        return posterior
    target, deadline = request.target(model), request.deadline.at_least(SECONDS_TO_CHECK)
    assert isinstance(target.score, PNLScore)
    system = System(request.arranged, model, target.score.fits)
    return with_faint_links(posterior, graph, system, target, request.table, request.columns, deadline)


def sample_with_parameters(request: Request, settings: WithParameters, model: str) -> tuple[Posterior, Parameters]:
    import_jax()
    from upcause.gflownets.joint import sample_jointly

    table, signed = request.arranged, Units.of(request.arranged.values)
    # A known level of noise is in the table's units.
    units = Units(
        signed.centres, np.abs(signed.scales) if settings.noise_variance is None else np.ones(len(table.names))
    )
    equation = ParametricForm(settings.models[model], len(table.names), settings.noise_variance)
    data = units.remove(table.values), table.observed
    posterior, draw = sample_jointly(
        settings, equation, *data, request.target("gaussian"), request.rng, request.deadline
    )
    posterior = _in_units(posterior, -float(table.observed.sum(axis=0) @ np.log(units.scales)))
    if equation.kind == "linear" and table.observed.all():
        problem = request.problem(signed.remove(table.values), table.observed)
        posterior = with_fit_checked(posterior, problem, fit_lines(gram_of(problem.values.T), posterior.best_graph))
    return posterior, Parameters(table.names, units, equation, draw, np.argsort(request.columns), request.seed)


def _in_units(posterior: Posterior, log_jacobian: float) -> Posterior:
    estimates = {name: getattr(posterior.convergence, name) + log_jacobian for name in ("log_evidence", "elbo")}
    return posterior.noting(**estimates)


def held_to_knowledge(request: Request, posterior: Posterior, model: str) -> tuple[Table, Posterior]:
    """Every method's last step: the knowledge directs links, and notices say where the data speak against it."""
    notices = _contradicted(request, model, posterior.best_graph)
    posterior = posterior if notices else posterior.noting(*posterior.all_clear)
    names = [request.table.names[column] for column in request.columns]
    return request.table.noting(*notices), with_known_directions(posterior, request.rules.constraints.allowed, names)


def _contradicted(request: Request, model: str, graph: Bools) -> list[str]:
    """On no more rows than the model is fitted on."""
    size = len(request.columns)
    if request.rules.constraints.allowed.sum() == size * (size - 1):
        return []
    if model in FAMILIES and len(request.rows) == len(request.table.values) > fitted_row_count(len(request.rows), size):
        request = replace(request, rows=fitted_rows(request.table, request.rows))
    return contradictions(request.target(model), graph, request.arranged)


def find_one_graph(request: Request, settings: SingleGraph, bootstrap: int) -> tuple[Posterior, Mechanisms]:
    table, units = request.arranged, Units.of(request.arranged.values)
    values = units.remove(table.values)
    # Each column's sign is settled now, so rows that differ only in signs can be ordered too.
    rows = np.argsort(np.round(values @ np.sqrt(2.0 + np.arange(len(table.names))), 9), kind="stable")
    observed = table.observed[rows]
    problem = request.problem(values[rows], observed, copies_per_row(table))
    posterior, fit = demix(settings, problem, bootstrap, request.rng, request.deadline)
    in_own_row_order = request.table.rearranged(np.arange(len(rows)), request.columns)
    return posterior, Mechanisms(request.table.names, in_own_row_order, units, fit)
