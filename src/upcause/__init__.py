"""Causal discovery: what causes what in a table, and how sure that is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from upcause.data.knowledge import Knowledge
    from upcause.data.reading import read_table
    from upcause.data.simulation import simulate
    from upcause.discovery import discover
    from upcause.errors import InputError
    from upcause.graphs import metrics
    from upcause.results.result import Result
    from upcause.samplers.settings import MCMC, Exact

__all__ = ["MCMC", "Exact", "InputError", "Knowledge", "Result", "discover", "metrics", "read_table", "simulate"]

# Names load on first use, so that `upcause --help` does not wait for NumPy and Numba.
_HOMES = {
    "MCMC": "samplers.settings",
    "Exact": "samplers.settings",
    "InputError": "errors",
    "Knowledge": "data.knowledge",
    "Result": "results.result",
    "discover": "discovery",
    "read_table": "data.reading",
    "simulate": "data.simulation",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("upcause.graphs.metrics")
    if name == "__version__":
        return import_module("importlib.metadata").version("upcause")
    if name not in _HOMES:
        raise AttributeError(f"module 'upcause' has no attribute {name!r}")
    return getattr(import_module(f"upcause.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
