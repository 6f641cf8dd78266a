"""The filters of warnings, which all threads share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

_turn = RLock()


@contextmanager
def own_filters() -> Iterator[None]:
    """`warnings.catch_warnings`, one thread at a time. Blocks that overlap would leave each other's filters behind."""
    with _turn, warnings.catch_warnings():
        yield
