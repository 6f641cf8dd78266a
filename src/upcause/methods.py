"""The methods that a user can name, and what each can take."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from upcause.data.artefacts import without_artefacts, without_wild_rows
from upcause.data.table import Table
from upcause.demixing.run import check_table
from upcause.demixing.settings import DeepPNL, DirectLiNGAM, ICALiNGAM, LinPNL, SingleGraph
from upcause.errors import InputError
from upcause.gflownets.settings import GraphSampler, WithParameters
from upcause.mechanisms.models import MODELS, MODELS_WITH_CATEGORIES, TEXTBOOK_MODELS
from upcause.samplers.settings import MCMC, Exact, Search

Settings = Exact | MCMC | Search | GraphSampler | WithParameters | SingleGraph
METHODS: dict[str, Settings | None] = {
    "auto": None,
    **{kind.name: kind() for kind in get_args(Settings)},
    **{f"{kind.name}-paper": kind.paper() for kind in (DeepPNL, LinPNL)},
}
# A table with more columns than this beyond a limit is refused without looking for artefacts among them.
MOST_SET_ASIDE = 20


def choose_method(method: object, model: str, bootstrap: int) -> Settings | None:
    """The method's settings, or None for "auto"."""
    _choice(dict.fromkeys(MODELS), model, "model")
    settings: Settings | None = method if isinstance(method, Settings) else _choice(METHODS, method, "method")
    own_models = settings.models if isinstance(settings, SingleGraph | WithParameters) else MODELS
    if settings and model not in own_models:
        raise InputError(
            f'The method "{settings.name}" brings its own mechanisms, and cannot fit the model "{model}". '
            f'Its models are {", ".join(own_models)}; the method "auto" takes them all.'
        )
    if bootstrap and not isinstance(settings, SingleGraph | Search):
        raise InputError("This method gives probabilities without resampling. Leave `bootstrap` at 0.")
    return settings


def with_checkpoint(method: str, path: Path) -> Settings:
    settings = _choice(METHODS, method, "method")
    if not isinstance(settings, GraphSampler | WithParameters):
        raise InputError(f'The method "{method}" has no training to resume. Only the GFlowNets take a checkpoint.')
    return replace(settings, checkpoint=path)


def equations_of(settings: Settings | None, model: str) -> str:
    """The model whose equations fill in cells and answer questions: the nearest to the method's own."""
    if isinstance(settings, WithParameters):
        return {"linear": "gaussian", "mlp": "additive", "pnl": "pnl"}[settings.models[model]]
    if isinstance(settings, SingleGraph):
        return "gaussian" if isinstance(settings, DirectLiNGAM | ICALiNGAM) else "pnl"
    return model


def prepared(table: Table, settings: Settings | None, model: str) -> Table:
    """The table without the artefacts that would mislead this method, if the method can take it."""
    table = _with_usable_kinds(table, settings, model)
    _check_size(table, settings, spare_columns=MOST_SET_ASIDE)
    if isinstance(settings, DirectLiNGAM | ICALiNGAM):  # Copied rows stay, and count less as evidence.
        table = without_wild_rows(table)
    elif model not in TEXTBOOK_MODELS:
        table = without_artefacts(table)
    _check_size(table, settings)
    if isinstance(settings, SingleGraph):
        check_table(settings, table)
    return table


def by_size(settings: Settings | None, table: Table) -> Settings | None:
    """Resolve "auto" to the search if the table is too wide for a posterior. The samplers settle the rest."""
    return settings or (Search() if len(table.names) > MCMC.most_variables else None)


def _check_size(table: Table, settings: Settings | None, spare_columns: int = 0) -> None:
    rows, size = table.values.shape
    if settings and size > settings.most_variables + spare_columns:
        wider = MCMC if size <= MCMC.most_variables else Search
        raise InputError(
            f'The method "{settings.name}" takes up to {settings.most_variables:,} variables, and the table has '
            f'{size:,}. Use "{wider.name}", or exclude some columns.'
        )
    if settings and rows > (most_rows := getattr(settings, "most_rows", rows)):
        raise InputError(
            f'The method "{settings.name}" takes up to {most_rows:,} rows, and the table has {rows:,}. '
            'Use "auto", or pass a sample of the rows.'
        )


def _with_usable_kinds(table: Table, settings: Settings | None, model: str) -> Table:
    """Set categories without an order aside if the method cannot take them."""
    if model in MODELS_WITH_CATEGORIES and not isinstance(settings, SingleGraph | WithParameters):
        return table
    columns = [at for at in np.flatnonzero(table.unordered).tolist() if len(np.unique(table.values[:, at])) > 2]
    reason = 'holds categories with more than two values, which need the model "auto" and a method such as "auto"'
    return table.without(dict.fromkeys(columns, reason))


def _choice(choices: dict[str, Any], name: object, what: str) -> Any:
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"There is no {what} {name!r}. Choose from {', '.join(choices)}.")
    return choices[name]
