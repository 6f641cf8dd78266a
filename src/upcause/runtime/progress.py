"""Progress reports and the time budget of one run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]
"""Receives the current stage in words, and the share of it that is done where that is known."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of runs inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, done: float | None = None) -> None:
    """Tell the listener, if there is one, how far the run has come."""
    if listener := _listener.get():
        listener(stage, done)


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
