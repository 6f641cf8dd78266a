"""The front door: check the request, prepare the table, and run the method."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from upcause.arrays import Ints
from upcause.calibration.contradictions import contradictions
from upcause.data.artefacts import without_artefacts, without_wild_rows
from upcause.data.intake import as_names, as_table
from upcause.data.knowledge import Knowledge
from upcause.data.knowledge_files import read_knowledge
from upcause.data.names import listing
from upcause.data.scaling import standardise
from upcause.data.table import Table
from upcause.demixing.run import check_table
from upcause.demixing.settings import DeepPNL, DirectLiNGAM, ICALiNGAM, LinPNL, SingleGraph
from upcause.dispatch import Request, find_one_graph, sample_graphs, sample_with_parameters
from upcause.errors import InputError, whole_number
from upcause.gflownets.settings import JSPGFN, Trained, WithParameters
from upcause.mechanisms.models import MODELS, MODELS_WITH_CATEGORIES, TEXTBOOK_MODELS
from upcause.results.contents import Contents, Run
from upcause.results.diagnostics import Diagnostics
from upcause.results.draws import Pool
from upcause.results.mechanisms import Mechanisms
from upcause.results.parameters import Parameters
from upcause.results.result import Result
from upcause.runtime.compiled import working
from upcause.runtime.progress import Deadline
from upcause.samplers.settings import MCMC, Exact
from upcause.samplers.target import log_prior_by_size

Settings = Exact | MCMC | Trained | WithParameters | SingleGraph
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
    knowledge: Knowledge | str | PathLike[str] | None = None,
    interventions: Hashable | None = None,
    context: Iterable[Hashable] = (),
    kinds: Mapping[Hashable, str | Sequence[Hashable]] | None = None,
    exclude: Iterable[Hashable] = (),
    bootstrap: int = 0,
    seed: int = 0,
    max_seconds: float | None = None,
) -> Result:
    """Find what causes what among a table's columns, and how sure that is.

    Args:
        table: A path, a pandas, polars or Arrow frame, or a 2-D array. It is not modified.
        model: "auto" averages over all families of mechanisms. "pnl", "additive", "lingam" and
            "gaussian" assume more, in that order. "discrete" takes every value for a category.
        method: "exact" or "mcmc" for a posterior, or "auto" for the faster of those. "gflownet",
            "dag-gflownet", "vbg" and "jsp-gfn" train a sampler of it. "deep-pnl", "linpnl",
            "ica-lingam" and "direct-lingam" fit one graph. A settings object such as `DeepPNL(hidden=32)` works too.
        prior: "sparse", "uniform" over DAGs, or the probability of an edge.
        knowledge: Required edges, forbidden edges and tiers, which hold in every graph, and priors for single
            edges. A path is read as JSON or as Tetrad's format.
        interventions: The column that names, per row, the variables that were set from outside.
        context: Columns that mark the site, batch or regime. Nothing causes them.
        kinds: For some columns, "continuous", "count", "ordinal", "binary" or "categorical", or a list of the
            column's values in order. The others' kinds are inferred.
        exclude: Columns to leave out.
        bootstrap: For a method that fits one graph, how many resamples of the rows give its edge probabilities.
        seed: The same seed gives the same result, unless `max_seconds` cuts the run short.
        max_seconds: Stop after about this long. `diagnostics` says whether that was too soon.

    Raises:
        InputError: The table or an argument cannot be used.
    """
    deadline = _checked_deadline(max_seconds)
    bootstrap, seed = whole_number(bootstrap, "`bootstrap`"), whole_number(seed, "The seed")
    _choice(dict.fromkeys(MODELS), model, "model")
    settings = method if isinstance(method, Settings) else _choice(METHODS, method, "method")
    _check_request(settings, model, bootstrap)
    if not isinstance(knowledge, Knowledge | str | PathLike | None):
        raise InputError(f"`knowledge` must be an upcause.Knowledge or a path, not a {type(knowledge).__name__}.")
    context, exclude = list(as_names(context)), list(as_names(exclude))
    columns_as: dict[str, Any] = {
        "interventions": interventions,
        "context": context,
        "kinds": kinds,
        "exclude": exclude,
    }
    if not isinstance(table, Table):
        table = as_table(table, **columns_as, discrete=model == "discrete")
    equations = _equations_of(settings, model)
    checked = _prepared(_with_usable_kinds(table, settings, model, [*context, *(kinds or ())]), settings, model)
    log_prior = log_prior_by_size(prior, len(checked.names))
    known = (
        knowledge
        if isinstance(knowledge, Knowledge | None)
        else read_knowledge(knowledge, (*checked.names, *checked.unused))
    )
    if known and known.probabilities and isinstance(settings, SingleGraph):
        raise InputError(f'The method "{settings.name}" takes no probabilities of single edges. Use the method "auto".')

    rows, columns = _canonical_order(checked)
    names = [checked.names[at] for at in columns]
    constraints = (known or Knowledge()).constraints(names, checked.unused, context)
    request = Request(checked, rows, columns, log_prior, constraints, seed, deadline)
    fitted: Mechanisms | Parameters | None = None
    with working():
        request = request.filled(equations) if checked.missing.any() else request
        if isinstance(settings, SingleGraph):
            posterior, fitted = find_one_graph(request, settings, bootstrap)
        elif isinstance(settings, WithParameters):
            posterior, fitted = sample_with_parameters(request, settings, model)
        else:
            posterior = sample_graphs(request, settings, model)
        objections = contradictions(request.target(equations), posterior.best_graph, names) if known or context else []
    checked, posterior = request.table.noting(*objections), posterior.rearranged(np.argsort(columns))
    given = {"knowledge": str(knowledge) if isinstance(knowledge, PathLike) else knowledge, **columns_as}
    given = {
        "model": model,
        "method": method,
        "prior": prior,
        **given,
        "bootstrap": bootstrap,
        "max_seconds": max_seconds,
    }
    call = _call(checked.source, given, seed)
    run = Run(
        checked.source, len(checked.values), model, posterior.method, prior, seed, bootstrap, call, version("upcause")
    )
    diagnostics = Diagnostics(**vars(posterior.convergence), notices=checked.notices)
    return Result(
        Contents(checked, posterior, Pool(posterior.draw, len(names), seed), diagnostics, run, equations, fitted)
    )


def with_checkpoint(method: str, path: Path) -> Settings:
    settings = _choice(METHODS, method, "method")
    if not isinstance(settings, Trained | WithParameters):
        raise InputError(f'The method "{method}" has no training to resume. Only the GFlowNets take a checkpoint.')
    return replace(settings, checkpoint=path)


def _choice(choices: dict[str, Any], name: object, what: str) -> Any:
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"There is no {what} {name!r}. Choose from {', '.join(choices)}.")
    return choices[name]


def _checked_deadline(max_seconds: float | None) -> Deadline:
    if max_seconds is not None and not (isinstance(max_seconds, Real) and float(max_seconds) > 0):
        raise InputError(f"max_seconds must be a number above 0, not {max_seconds!r}.")
    return Deadline(max_seconds)


def _check_request(settings: Settings | None, model: str, bootstrap: int) -> None:
    own_models = settings.models if isinstance(settings, SingleGraph | WithParameters) else MODELS
    if settings and model not in own_models:
        raise InputError(
            f'The method "{settings.name}" brings its own mechanisms, and cannot fit the model "{model}". '
            f'Its models are {", ".join(own_models)}; the method "auto" takes them all.'
        )
    if bootstrap and not isinstance(settings, SingleGraph):
        raise InputError("This method gives probabilities without resampling. Leave `bootstrap` at 0.")


def _equations_of(settings: Settings | None, model: str) -> str:
    """The model whose equations fill in cells and answer questions: the nearest to the method's own."""
    if isinstance(settings, WithParameters):
        return {"linear": "gaussian", "mlp": "additive", "pnl": "pnl"}[settings.models[model]]
    if isinstance(settings, SingleGraph):
        return "gaussian" if isinstance(settings, DirectLiNGAM | ICALiNGAM) else "pnl"
    return model


def _with_usable_kinds(table: Table, settings: Settings | None, model: str, declared: list[Hashable]) -> Table:
    """Set categories without an order aside if the method cannot take them, unless the user `declared` them."""
    if model in MODELS_WITH_CATEGORIES and not isinstance(settings, SingleGraph | WithParameters):
        return table
    columns = [at for at in np.flatnonzero(table.unordered).tolist() if len(np.unique(table.values[:, at])) > 2]
    reason = 'holds categories with more than two values, which need the model "auto" and a method such as "auto"'
    if refused := [table.names[at] for at in columns if str(table.names[at]) in map(str, declared)]:
        raise InputError(f"Column {listing(refused)} {reason}. Use those, or exclude it.")
    return table.without(dict.fromkeys(columns, reason))


def _call(source: str, arguments: dict[str, Any], seed: int) -> str:
    defaults = discover.__kwdefaults__ or {}
    given = [f"{name}={value!r}" for name, value in arguments.items() if value and value != defaults[name]]
    table = "table" if source in ("the table", "standard input") else repr(source)
    return f"discover({', '.join([table, *given, f'seed={seed}'])})"


def _prepared(table: Table, settings: Settings | None, model: str) -> Table:
    """The table without the artefacts that would mislead this method, if the method can take it."""
    if isinstance(settings, DirectLiNGAM | ICALiNGAM):  # Copied rows stay, and count less as evidence.
        table = without_wild_rows(table)
    elif model not in TEXTBOOK_MODELS:
        table = without_artefacts(table)
    if settings and len(table.names) > settings.most_variables:
        raise InputError(
            f'The method "{settings.name}" takes up to {settings.most_variables} variables, and the table has '
            f'{len(table.names)}. Use "mcmc", or exclude some columns.'
        )
    if isinstance(settings, JSPGFN) and len(table.values) > settings.most_rows:
        raise InputError(
            f'The method "jsp-gfn" takes up to {settings.most_rows:,} rows, and the table has {len(table.values):,}. '
            'Use "vbg" or "auto", or pass a sample of the rows.'
        )
    if isinstance(settings, SingleGraph):
        check_table(settings, table)
    return table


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
