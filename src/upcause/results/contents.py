"""Everything that a result holds."""

from dataclasses import dataclass

from upcause.data.table import Table
from upcause.results.diagnostics import Diagnostics
from upcause.results.draws import Pool
from upcause.results.mechanisms import Mechanisms
from upcause.results.parameters import Parameters
from upcause.samplers.posterior import Posterior


@dataclass(frozen=True)
class Run:
    """What was asked for, with `auto` resolved for the method."""

    source: str
    rows: int
    model: str
    method: str
    prior: str | float
    seed: int
    bootstrap: int = 0
    call: str = ""
    """The call that repeats the run."""
    version: str = ""


@dataclass(frozen=True)
class Contents:
    """The table and the posterior have the user's order of the columns."""

    table: Table
    posterior: Posterior
    pool: Pool
    diagnostics: Diagnostics
    run: Run
    equations: str
    """The model whose equations answer questions about interventions."""
    fitted: Mechanisms | Parameters | None = None
