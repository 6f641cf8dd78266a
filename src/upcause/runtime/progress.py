"""Progress reports and the time budget of one run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, str], None]
"""Receives the current stage and how far it has come, both in words."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of runs inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, detail: str = "") -> bool:
    """Tell the listener how far the run has come. Returns whether there is one."""
    if listener := _listener.get():
        listener(stage, detail)
    return listener is not None


class Deadline:
    """The moment at which a run must hand over what it has."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = time.monotonic() + (float("inf") if seconds is None else seconds)

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._end

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, after `fraction` of the time that is left."""
        return Deadline(fraction * (self._end - time.monotonic()))

    def at_least(self, seconds: float) -> "Deadline":
        """This deadline, or `seconds` from now if that is later."""
        return Deadline(max(seconds, self._end - time.monotonic()))
