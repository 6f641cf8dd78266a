"""The front door: check the request, prepare the table, and run the method."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any, get_args

import numpy as np

from upcause.arrays import Floats, Ints
from upcause.data.artefacts import copies_per_row, without_artefacts, without_wild_rows
from upcause.data.knowledge import Constraints, Knowledge
from upcause.data.scaling import Units, standardise
from upcause.data.table import Table, as_table
from upcause.demixing.problem import Problem
from upcause.demixing.run import check_table, demix
from upcause.demixing.settings import DeepPNL, DirectLiNGAM, ICALiNGAM, LinPNL, SingleGraph
from upcause.errors import InputError, whole_number
from upcause.mechanisms.models import MODELS
from upcause.results.diagnostics import Diagnostics
from upcause.results.mechanisms import Mechanisms
from upcause.results.result import Result, Run
from upcause.runtime.compiled import reporting_compilation
from upcause.runtime.progress import Deadline
from upcause.runtime.threads import all_cores
from upcause.samplers.sampling import check_size, sample_posterior
from upcause.samplers.settings import MCMC, Exact
from upcause.samplers.target import Target, log_prior_by_size

Settings = Exact | MCMC | SingleGraph
METHODS: dict[str, Settings | None] = {
    "auto": None,
    **{kind.name: kind() for kind in get_args(Settings)},
    **{f"{kind.name}-paper": kind.paper() for kind in (DeepPNL, LinPNL)},
}


def discover(
    table: Any,
    *,
    model: str = "auto",
    method: str | Settings = "auto",
    prior: str | float = "sparse",
    knowledge: Knowledge | None = None,
    interventions: Hashable | None = None,
    exclude: Iterable[Hashable] = (),
    bootstrap: int = 0,
    seed: int = 0,
    max_seconds: float | None = None,
) -> Result:
    """Find what causes what among a table's columns, and how sure that is.

    Args:
        table: A path, a pandas, polars or Arrow frame, or a 2-D array. It is not modified.
        model: "auto" averages over all families of mechanisms. "pnl", "additive", "lingam" and
            "gaussian" assume more, in that order.
        method: "exact" or "mcmc" for a posterior, or "auto" for the faster of those. "deep-pnl", "linpnl",
            "ica-lingam" and "direct-lingam" fit one graph. A settings object such as `DeepPNL(hidden=32)` works too.
        prior: "sparse", "uniform" over DAGs, or the probability of an edge.
        knowledge: Required edges, forbidden edges and tiers, which hold in every graph.
        interventions: The column that names, per row, the variables that were set from outside.
        exclude: Columns to leave out.
        bootstrap: For a method that fits one graph, how many resamples of the rows give its edge probabilities.
        seed: The same seed gives the same result, unless `max_seconds` cuts the run short.
        max_seconds: Stop after about this long. `diagnostics` says whether that was too soon.

    Raises:
        InputError: The table or an argument cannot be used.
    """
    deadline = _checked_deadline(max_seconds)
    bootstrap, seed = whole_number(bootstrap, "`bootstrap`"), whole_number(seed, "The seed")
    make_score = _choice(MODELS, model, "model")
    settings = method if isinstance(method, Settings) else _choice(METHODS, method, "method")
    _check_request(settings, model, bootstrap)
    if not isinstance(knowledge, Knowledge | None):
        raise InputError(f"`knowledge` must be an upcause.Knowledge, not a {type(knowledge).__name__}.")
    checked = table if isinstance(table, Table) else as_table(table, exclude=exclude, interventions=interventions)
    checked = _prepared(checked, settings, model)
    log_prior = log_prior_by_size(prior, len(checked.names))

    rows, columns = _canonical_order(checked)
    arranged = checked.rearranged(rows, columns)
    constraints = (knowledge or Knowledge()).constraints(arranged.names, arranged.unused)
    rng, mechanisms = np.random.default_rng(seed), None
    with all_cores(), reporting_compilation():
        if isinstance(settings, SingleGraph):
            units = Units.of(arranged.values)
            problem = _as_problem(arranged, units, log_prior, constraints)
            posterior, fit = demix(settings, problem, bootstrap, rng, deadline)
            mechanisms = Mechanisms(checked.names, checked.rearranged(np.arange(len(rows)), columns), units, fit)
        else:
            target = Target(make_score(arranged.values, arranged.row_weights), log_prior, *constraints)
            posterior = sample_posterior(target, settings, rng, deadline)
    return Result(
        checked.names,
        posterior.rearranged(np.argsort(columns)),
        Diagnostics(**vars(posterior.convergence), notices=checked.notices),
        Run(checked.source, len(checked.values), model, posterior.method, prior, seed, bootstrap),
        mechanisms,
    )


def _choice(choices: dict[str, Any], name: object, what: str) -> Any:
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"There is no {what} {name!r}. Choose from {', '.join(choices)}.")
    return choices[name]


def _checked_deadline(max_seconds: float | None) -> Deadline:
    if max_seconds is not None and not (isinstance(max_seconds, Real) and float(max_seconds) > 0):
        raise InputError(f"max_seconds must be a number above 0, not {max_seconds!r}.")
    return Deadline(max_seconds)


def _check_request(settings: Settings | None, model: str, bootstrap: int) -> None:
    if isinstance(settings, SingleGraph) and model not in settings.models:
        raise InputError(
            f'The method "{settings.name}" brings its own mechanisms, and cannot fit the model "{model}". '
            'Leave `model` at "auto", or use the method "auto".'
        )
    if bootstrap and not isinstance(settings, SingleGraph):
        raise InputError("The methods exact and mcmc give probabilities without resampling. Leave `bootstrap` at 0.")


def _prepared(table: Table, settings: Settings | None, model: str) -> Table:
    """The table without the artefacts that would mislead this method, if the method can take it."""
    if isinstance(settings, DirectLiNGAM | ICALiNGAM):  # Copied rows stay, and count less as evidence.
        table = without_wild_rows(table)
    elif model != "gaussian":  # The textbook score takes the table as it is.
        table = without_artefacts(table)
    if isinstance(settings, SingleGraph):
        check_table(settings, table)
    else:
        check_size(settings, len(table.names))
    return table


def _as_problem(table: Table, units: Units, log_prior: Floats, constraints: Constraints) -> Problem:
    values = units.remove(table.values)
    rows = np.argsort(
        np.round(values @ np.sqrt(2.0 + np.arange(len(table.names))), 9), kind="stable"
    )  # Signs count now.
    return Problem(values[rows], table.row_weights[rows] > 0, log_prior, *constraints, copies_per_row(table))


def _canonical_order(table: Table) -> tuple[Ints, Ints]:
    """Orders of the rows and columns that follow from the values alone, whatever their units.

    The search then takes the same path, and breaks ties the same way, however the table was arranged.
    """
    values = standardise(table.values)
    squares = values**2
    connectedness = ((values.T @ values / len(values)) ** 2).sum(axis=0)
    columns = np.lexsort(np.round([(squares**2).mean(axis=0), connectedness], 7))
    mixture = np.sqrt(2.0 + np.argsort(columns))
    return np.argsort(squares @ mixture, kind="stable"), columns
