"""The setting that a run works in: threads, deliveries to a cluster, and word of compilation."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from numba.core import event

from upcause.runtime.cluster import delivering
from upcause.runtime.memory import require_address_space
from upcause.runtime.progress import report
from upcause.runtime.threads import all_cores

SPACE_TO_COMPILE = 2e8
_listeners: ContextVar[tuple[Callable[[str], None], ...]] = ContextVar("compilation_listeners", default=())


class _Compilations(event.Listener):  # type: ignore[misc]
    """Numba has one list of listeners for all threads. This one stays there, and tells only the call that compiles."""

    def on_start(self, started: Any) -> None:
        for listener in _listeners.get():
            if (module := started.data["dispatcher"].py_func.__module__).startswith("upcause."):
                listener(module)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method."""


event.register("numba:compile", _Compilations())


@contextmanager
def on_compiling(listener: Callable[[str], None]) -> Iterator[None]:
    """Inside the block, tell the listener the name of each module, once, as its compilation starts."""
    token = _listeners.set((*_listeners.get(), cache(listener)))
    try:
        yield
    finally:
        _listeners.reset(token)


def _report_compilation(module: str) -> None:
    require_address_space(SPACE_TO_COMPILE, "compile")
    if not report("Compiling, for the first run only", module.removeprefix("upcause.")):
        _say_once("upcause is compiling. That takes up to a minute, for the first run only.")


@cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def working() -> Iterator[None]:
    """What every front door does its work in."""
    with all_cores(), delivering(), on_compiling(_report_compilation):
        yield
