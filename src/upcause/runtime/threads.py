"""Independent tasks on all cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401  Loads the BLAS that Numba calls, so that it can be limited.
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)


@contextmanager
def all_cores() -> Iterator[None]:
    """Let `in_parallel` use one thread per core, or `NUMBA_NUM_THREADS`, inside the block."""
    if _pool.get():
        yield
        return
    pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)
    token = _pool.set(pool)
    with _blas().limit(limits=1, user_api="blas"):
        try:
            yield
        finally:
            _pool.reset(token)
            pool.shutdown(cancel_futures=True)


def in_parallel(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """Map `work` over `tasks`, keeping their order. Tasks started by a task run on its thread."""
    if _inside_task.get():
        return [work(task) for task in tasks]
    with all_cores():
        pool = _pool.get()
        assert pool is not None
        futures = [pool.submit(copy_context().run, _as_task, work, task) for task in tasks]
        return [future.result() for future in futures]


def _as_task(work: Callable[[Task], Outcome], task: Task) -> Outcome:
    _inside_task.set(True)
    return work(task)


@cache
def _blas() -> Any:
    return ThreadpoolController()
