"""The one way that a function gets compiled."""

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from upcause.runtime.progress import report
from upcause.runtime.threads import all_cores

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """Compile an entry point on first call. It releases the GIL, and its machine code is kept on disk."""
    dispatcher = numba.njit(_stamped(function), nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
    with suppress(RuntimeError):  # No folder is writable: compile in each process.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile into the entry points that call it. Called from Python, it runs as Python."""
    return cast(Function, register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(_stamped(function)))


def innermost(function: Function) -> Function:
    """Like `inner`, for a function that creates no array and so can skip reference counting."""
    return cast(Function, register_jitable(no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)(_stamped(function)))


def _stamped(function: Function) -> Function:
    # Numba only notices edits to a function's own file. Naming the cache entry after the
    # compiled functions that the module imports makes an edit to those expire it as well.
    imported = sorted(
        value.__qualname__
        for value in function.__globals__.values()
        if callable(value) and getattr(value, "__module__", None) != function.__module__ and hasattr(value, "stamp")
    )
    stamp = zlib.crc32("".join(imported).encode(), _checksum(function.__code__.co_filename))
    function.__qualname__ += f"_{stamp:08x}"
    function.__dict__["stamp"] = stamp
    return function


@cache
def _checksum(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())


class _CompilationReporter(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._has_spoken = False

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if function.__module__.startswith("upcause."):
            heard = report("Compiling, for the first run only", function.__module__.removeprefix("upcause."))
            if not heard and not self._has_spoken:
                self._has_spoken = True
                print("upcause is compiling. That takes up to a minute, for the first run only.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method."""


@contextmanager
def reporting_compilation() -> Iterator[None]:
    """Report compilation inside the block as progress, or with one line if nobody listens to that."""
    with event.install_listener("numba:compile", _CompilationReporter()):
        yield


@contextmanager
def working() -> Iterator[None]:
    """What every front door does its work in."""
    with all_cores(), reporting_compilation():
        yield
