"""The front door: check the request, prepare the table, and run the method."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from importlib.metadata import version
from inspect import signature
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from upcause.arrays import Ints
from upcause.data.intake import as_table
from upcause.data.knowledge import Knowledge
from upcause.data.knowledge_files import read_knowledge
from upcause.data.names import as_names
from upcause.data.scaling import Standardised
from upcause.data.table import Table
from upcause.data.thinning import fitted_rows
from upcause.demixing.settings import SingleGraph
from upcause.dispatch import (
    Request,
    Rules,
    find_one_graph,
    held_to_knowledge,
    sample_graphs,
    sample_with_parameters,
    search_graph,
)
from upcause.errors import InputError, whole_number
from upcause.gflownets.settings import WithParameters
from upcause.mechanisms.models import FAMILIES
from upcause.methods import Settings, by_size, choose_method, equations_of, prepared
from upcause.planning import plan
from upcause.results.contents import Contents, Run
from upcause.results.diagnostics import Diagnostics
from upcause.results.draws import Pool
from upcause.results.mechanisms import Mechanisms
from upcause.results.parameters import Parameters
from upcause.results.result import Result
from upcause.runtime.progress import Deadline
from upcause.runtime.working import working
from upcause.samplers.posterior import Posterior
from upcause.samplers.settings import Search
from upcause.samplers.target import log_prior_by_size


@working()
def discover(
    table: Any,
    *,
    model: str = "auto",
    method: str | Settings = "auto",
    prior: str | float = "sparse",
    knowledge: Knowledge | str | PathLike[str] | None = None,
    interventions: Hashable | None = None,
    context: Iterable[Hashable] = (),
    kinds: Mapping[Hashable, str | Sequence[Hashable]] | None = None,
    exclude: Iterable[Hashable] = (),
    missing: Any = None,
    bootstrap: int = 0,
    seed: int = 0,
    max_seconds: float | None = None,
) -> Result:
    """Find what causes what among a table's columns, and how sure that is.

    Args:
        table: A path, a pandas, polars or Arrow frame, or a 2-D array. It is not modified.
        model: "auto" averages over all families of mechanisms. "pnl", "additive", "lingam" and
            "gaussian" assume more, in that order. "discrete" takes every value for a category.
        method: "exact" or "mcmc" for a posterior, "search" for the best graph, or "auto" to choose by size.
            "gflownet", "dag-gflownet", "vbg" and "jsp-gfn" train a sampler of the posterior. "deep-pnl", "linpnl",
            "ica-lingam" and "direct-lingam" fit one graph. A settings object such as `DeepPNL(hidden=32)` works too.
        prior: "sparse", "uniform" over DAGs, or the probability of an edge.
        knowledge: Required edges, forbidden edges and tiers, which hold in every graph, and priors for single
            edges. A path is read as JSON or as Tetrad's format.
        interventions: The column that names, per row, the variables that were set from outside.
        context: Columns that mark the site, batch or regime. Nothing causes them.
        kinds: For some columns, "continuous", "count", "ordinal", "binary" or "categorical", or a list of the
            column's values in order. The others' kinds are inferred.
        exclude: Columns to leave out.
        missing: The values that mark a gap, such as `[-999, "refused"]`, or `{"age": 99}` for single columns.
            Unless given, a code such as -999 is a gap if it is far from its column's other values. `[]` says none is.
        bootstrap: For a method that fits one graph, how many resamples of the rows give its edge probabilities.
        seed: The same seed gives the same result, unless `max_seconds` cuts the run short.
        max_seconds: Stop after about this long. `diagnostics` says whether that was too soon.

    Raises:
        InputError: The table or an argument cannot be used.
    """
    deadline = _checked_deadline(max_seconds)
    bootstrap, seed = whole_number(bootstrap, "`bootstrap`"), whole_number(seed, "The seed")
    settings, context, exclude = (
        choose_method(method, model, bootstrap),
        list(as_names(context)),
        list(as_names(exclude)),
    )
    reading: dict[str, Any] = {"interventions": interventions, "context": context, "kinds": kinds, "exclude": exclude}
    reading |= {} if missing is None else {"missing": missing}
    if not isinstance(table, Table):
        table = as_table(table, **reading, discrete=model == "discrete")
    table = prepared(table, settings, model)
    known, log_prior = _checked_knowledge(knowledge, table, settings), log_prior_by_size(prior, len(table.names))
    settings = by_size(settings, table)
    plan(table, settings, model, bootstrap, max_seconds)
    rows, columns = _canonical_order(table)
    if model in FAMILIES and not isinstance(settings, SingleGraph | WithParameters):
        rows = fitted_rows(table, rows)
    constraints = known.constraints([table.names[at] for at in columns], table.unused, context)
    request = Request(table, rows, columns, Rules(log_prior, constraints), seed, deadline)
    table, posterior, fitted = _answer(request, settings, model, bootstrap)

    choices = {"model": model, "method": method, "prior": prior, "knowledge": knowledge, "bootstrap": bootstrap}
    call = _call(table, choices | reading | {"max_seconds": max_seconds, "seed": seed})
    run = Run(
        table.source, len(table.values), model, posterior.method, prior, seed, bootstrap, call, version("upcause")
    )
    diagnostics, pool = (
        Diagnostics(**vars(posterior.convergence), notices=table.notices),
        Pool(posterior.draw, len(columns), seed),
    )
    return Result(Contents(table, posterior, pool, diagnostics, run, equations_of(settings, model), fitted))


def _answer(
    request: Request, settings: Settings | None, model: str, bootstrap: int
) -> tuple[Table, Posterior, Mechanisms | Parameters | None]:
    """The table as it was used, and the method's answer, both in the user's order."""
    equations = equations_of(settings, model)
    fitted: Mechanisms | Parameters | None = None
    if request.table.missing.any() or request.table.censored.any():
        request = request.filled(equations)
    if isinstance(settings, SingleGraph):
        posterior, fitted = find_one_graph(request, settings, bootstrap)
    elif isinstance(settings, WithParameters):
        posterior, fitted = sample_with_parameters(request, settings, model)
    elif isinstance(settings, Search):
        posterior = search_graph(request, settings, model, bootstrap)
    else:
        posterior = sample_graphs(request, settings, model)
    table, posterior = held_to_knowledge(request, posterior, equations)
    return table, posterior.rearranged(np.argsort(request.columns)), fitted


def _checked_deadline(max_seconds: float | None) -> Deadline:
    if max_seconds is not None and not (isinstance(max_seconds, Real) and float(max_seconds) > 0):
        raise InputError(f"max_seconds must be a number above 0, not {max_seconds!r}.")
    return Deadline(max_seconds)


def _checked_knowledge(knowledge: object, table: Table, settings: Settings | None) -> Knowledge:
    if isinstance(knowledge, str | PathLike):
        knowledge = read_knowledge(knowledge, (*table.names, *table.unused))
    if not isinstance(knowledge, Knowledge | None):
        raise InputError(f"`knowledge` must be an upcause.Knowledge or a path, not a {type(knowledge).__name__}.")
    if knowledge and knowledge.probabilities and isinstance(settings, SingleGraph):
        raise InputError(f'The method "{settings.name}" takes no probabilities of single edges. Use the method "auto".')
    return knowledge or Knowledge()


def _call(table: Table, arguments: dict[str, Any]) -> str:
    defaults = {name: own.default for name, own in signature(discover).parameters.items()}
    given = [
        f"{name}={str(value) if isinstance(value, PathLike) else value!r}"
        for name, value in arguments.items()
        if name in ("seed", "missing") or value not in (defaults[name], [], {})
    ]
    file = f"read_table({table.source!r}{table.options})" if table.options else repr(table.source)
    return f"discover({', '.join(['table' if table.source in ('the table', 'standard input') else file, *given])})"


def _canonical_order(table: Table) -> tuple[Ints, Ints]:
    """Orders of the rows and columns that follow from the values alone, whatever their units.

    The search then takes the same path, and breaks ties the same way, however the table was arranged.
    """
    values = Standardised(table.values)
    kurtosis = sum(np.einsum("ij,ij->j", *[block**2] * 2) for block in values.blocks()) / len(table.values)
    columns = np.lexsort(np.round([kurtosis, (values.correlations() ** 2).sum(axis=0)], 7))
    mixture = np.sqrt(2.0 + np.argsort(columns))
    return np.argsort(np.concatenate([block**2 @ mixture for block in values.blocks()]), kind="stable"), columns
