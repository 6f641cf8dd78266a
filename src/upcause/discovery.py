"""The front door: check the request, choose a score and a sampler, and run them."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any

import numpy as np

from upcause.arrays import Ints
from upcause.data.artefacts import without_artefacts
from upcause.data.knowledge import Knowledge
from upcause.data.scaling import standardise
from upcause.data.table import Table, as_table
from upcause.errors import InputError, whole_number
from upcause.mechanisms.models import MODELS
from upcause.results.diagnostics import Diagnostics
from upcause.results.result import Result, Run
from upcause.runtime.compiled import reporting_compilation
from upcause.runtime.progress import Deadline
from upcause.runtime.threads import all_cores
from upcause.samplers.sampling import check_size, sample_posterior
from upcause.samplers.settings import MCMC, Exact
from upcause.samplers.target import Target, log_prior_by_size

METHODS: dict[str, Exact | MCMC | None] = {"auto": None, Exact.name: Exact(), MCMC.name: MCMC()}


def discover(
    table: Any,
    *,
    model: str = "auto",
    method: str | Exact | MCMC = "auto",
    prior: str | float = "sparse",
    knowledge: Knowledge | None = None,
    interventions: Hashable | None = None,
    exclude: Iterable[Hashable] = (),
    bootstrap: int = 0,
    seed: int = 0,
    max_seconds: float | None = None,
) -> Result:
    """Find the posterior over causal graphs for a table's columns.

    Args:
        table: A path, a pandas, polars or Arrow frame, or a 2-D array. It is not modified.
        model: "auto" averages over all families of mechanisms. "pnl", "additive", "lingam" and
            "gaussian" assume more, in that order.
        method: "exact", "mcmc", a settings object such as `MCMC(chains=8)`, or "auto" for the faster one.
        prior: "sparse", "uniform" over DAGs, or the probability of an edge.
        knowledge: Required edges, forbidden edges and tiers, which hold in every graph.
        interventions: The column that names, per row, the variables that were set from outside.
        exclude: Columns to leave out.
        bootstrap: Must be 0, since these methods give probabilities without resampling.
        seed: The same seed gives the same result, unless `max_seconds` cuts the run short.
        max_seconds: Stop after about this long. `diagnostics` says whether that was too soon.

    Raises:
        InputError: The table or an argument cannot be used.
    """
    _check_numbers(bootstrap, seed, max_seconds)
    deadline = Deadline(max_seconds)
    make_score = _choice(MODELS, model, "model")
    settings = method if isinstance(method, Exact | MCMC) else _choice(METHODS, method, "method")
    if not isinstance(knowledge, Knowledge | None):
        raise InputError(f"`knowledge` must be an upcause.Knowledge, not a {type(knowledge).__name__}.")
    checked = table if isinstance(table, Table) else as_table(table, exclude=exclude, interventions=interventions)
    if model != "gaussian":  # The textbook score takes the table as it is.
        checked = without_artefacts(checked)
    check_size(settings, len(checked.names))
    log_prior = log_prior_by_size(prior, len(checked.names))

    rows, columns = _canonical_order(checked)
    arranged = checked.rearranged(rows, columns)
    allowed, required = (knowledge or Knowledge()).constraints(arranged.names, arranged.unused)
    with all_cores(), reporting_compilation():
        target = Target(make_score(arranged.values, arranged.row_weights), log_prior, allowed, required)
        posterior = sample_posterior(target, settings, np.random.default_rng(seed), deadline)
    return Result(
        checked.names,
        posterior.rearranged(np.argsort(columns)),
        Diagnostics(**vars(posterior.convergence), notices=checked.notices),
        Run(checked.source, len(checked.values), model, posterior.method, prior, int(seed)),
    )


def _choice(choices: dict[str, Any], name: object, what: str) -> Any:
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"There is no {what} {name!r}. Choose from {', '.join(choices)}.")
    return choices[name]


def _check_numbers(bootstrap: object, seed: object, max_seconds: object) -> None:
    if bootstrap != 0:
        raise InputError("The methods exact and mcmc give probabilities without resampling. Leave `bootstrap` at 0.")
    whole_number(seed, "The seed")
    if max_seconds is not None and not (isinstance(max_seconds, Real) and float(max_seconds) > 0):
        raise InputError(f"max_seconds must be a number above 0, not {max_seconds!r}.")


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
