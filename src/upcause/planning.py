"""What a run will cost, worked out before it starts. The constants are fitted to sparse simulated tables."""

import math
from typing import NamedTuple

import numpy as np

from upcause.data.table import Table
from upcause.data.thinning import fitted_row_count
from upcause.demixing.settings import DirectLiNGAM, ICALiNGAM, NetworkSettings
from upcause.errors import InputError
from upcause.gflownets.settings import GraphSampler, WithParameters
from upcause.mechanisms.columns import CURVES, resolution
from upcause.mechanisms.models import FAMILIES
from upcause.mechanisms.pnl import THINNED_ROWS
from upcause.methods import Settings
from upcause.runtime.cluster import limit_waiting
from upcause.runtime.memory import free_memory, require_address_space, ulimit_remedy
from upcause.runtime.progress import announce_estimate
from upcause.runtime.threads import SPACE_TO_RUN, import_jax, thread_count
from upcause.samplers.settings import MCMC, Exact, Search

LONG_SECONDS, MUCH_MEMORY = 20.0, 2e8
# A run is refused only if this share of the estimate is more than there is.
SURE_SHARE = 0.7


class Cost(NamedTuple):
    seconds: float
    """On one core."""
    memory: float
    """In bytes, beyond the table."""


def plan(table: Table, settings: Settings | None, model: str, bootstrap: int, max_seconds: float | None) -> None:
    """Say what a long run will take, and refuse one that lacks JAX or cannot fit into memory."""
    limit_waiting(max_seconds or math.inf)
    if isinstance(settings, GraphSampler | WithParameters | NetworkSettings):
        import_jax()
    seconds, memory = estimate(table, settings, model)
    seconds *= (1 + bootstrap) / thread_count()
    if memory > MUCH_MEMORY and SURE_SHARE * memory > (free := free_memory(SPACE_TO_RUN)):
        is_leanest = isinstance(settings, Search) and model == "gaussian"
        raise InputError(
            f"This run needs about {memory / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free. Exclude some "
            "columns or pass fewer rows"
            + ("." if is_leanest else ', or use the model "gaussian" with "search".')
            + ulimit_remedy()
        )
    require_address_space(SPACE_TO_RUN, "start a run")
    if seconds > LONG_SECONDS:
        limit = f", so max_seconds={max_seconds:g} will cut it short" if max_seconds and max_seconds < seconds else ""
        announce_estimate(
            f"about {_in_words(seconds)} on this machine and {memory / 1e9:.1f} GB beyond the table{limit}. "
            "A densely linked table takes longer",
        )


def estimate(table: Table, settings: Settings | None, model: str) -> Cost:
    rows, size = table.values.shape
    cells = float(rows * size)
    if isinstance(settings, DirectLiNGAM):
        return Cost(4e-9 * cells * size + 1e-6 * cells, 60 * cells)
    if isinstance(settings, ICALiNGAM):
        return Cost(2e-8 * cells * size + 1e-6 * cells, 60 * cells)
    if isinstance(settings, NetworkSettings):
        return Cost(0.04 * size**2 + 1e-5 * cells, 6e8 + 300 * cells)
    score = _of_score(table, "gaussian" if isinstance(settings, WithParameters) else model)
    sampler = _of_sampler(settings, size, model)
    return Cost(score.seconds + sampler.seconds, score.memory + sampler.memory)


def _of_score(table: Table, model: str) -> Cost:
    rows, size = table.values.shape
    cells, shelves = float(rows * size), 1000.0 * size**2
    scatter = 8.0 * size**2 * (3 + np.count_nonzero(~table.observed.all(axis=0)))
    if model == "discrete":
        return Cost(1e-6 * cells + 5e-7 * cells * size, 40 * cells + shelves)
    if model not in FAMILIES:
        return Cost(1e-7 * cells + 1e-10 * cells * size, 10 * cells + scatter)
    fitted = fitted_row_count(rows, size)
    searched = THINNED_ROWS if fitted > 2 * THINNED_ROWS else fitted
    seconds = size * (searched + 300) * (1.2e-4 + 3e-7 * size)
    seconds += (searched < fitted) * size * fitted * (3e-5 + 5e-8 * size)
    seconds += (fitted < rows) * cells * (7e-7 + 1e-9 * size)
    features = 8.0 * (CURVES + resolution(fitted)) * fitted * size
    return Cost(seconds, features + shelves + scatter + 300.0 * size**2 * (1 + 4 * (fitted < rows)))


def _of_sampler(settings: Settings | None, size: int, model: str) -> Cost:
    if isinstance(settings, GraphSampler | WithParameters):
        return Cost(30.0 + 4.0 * size, 1e9)
    if isinstance(settings, Search):
        return Cost(4e-6 * size**2, 100.0 * size**2)
    if isinstance(settings, MCMC) or size > Exact.most_variables:
        return Cost(min(0.6 * size, 150.0) if model == "gaussian" else 0.02 * size, 2e8)
    return Cost(3e-9 * 3.0**size, 20.0 * size * 2.0**size)


def _in_words(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.0f} hours"
