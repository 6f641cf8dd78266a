"""Independent tasks on all cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from importlib import import_module
from threading import Lock
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401  Loads the BLAS that Numba calls, so that it can be limited.
from threadpoolctl import ThreadpoolController

from upcause.runtime.progress import abandoning

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)
_calls, _counting, _shared_limit = 0, Lock(), ExitStack()


def thread_count() -> int:
    """One per core, unless `NUMBA_NUM_THREADS` says otherwise."""
    return int(numba.config.NUMBA_NUM_THREADS)


@contextmanager
def all_cores() -> Iterator[None]:
    """Give `in_parallel` its threads inside the block. Tasks that outlive it, as after Ctrl-C, are told to stop."""
    if _pool.get():
        yield
        return
    pool = ThreadPoolExecutor(thread_count())
    token = _pool.set(pool)
    with _one_blas_thread(), abandoning():
        try:
            yield
        finally:
            _pool.reset(token)
            pool.shutdown(wait=False, cancel_futures=True)


def in_parallel(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """Map `work` over `tasks`, keeping their order. Tasks started by a task run on its thread."""
    if is_inside_task():
        return [work(task) for task in tasks]
    with all_cores():
        return list(each_in_parallel(work, tasks))


def each_in_parallel(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
    """The same, with each outcome as soon as its turn comes. Outside `all_cores`, there are no threads."""
    if is_inside_task() or (pool := _pool.get()) is None:
        return map(work, tasks)
    return (future.result() for future in [pool.submit(copy_context().run, as_task, work, task) for task in tasks])


def import_jax() -> None:
    """On another thread, since Ctrl-C in the middle of that import can crash the process or leave JAX unusable."""
    in_parallel(import_module, ["optax"])


def is_inside_task() -> bool:
    return _inside_task.get()


def as_task(work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    token = _inside_task.set(True)
    try:
        return work(*arguments)
    finally:
        _inside_task.reset(token)


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Some libraries have a limit per process, which overlapping calls must share, and some have one per thread.

    The first call sets the former and the last one lifts it, both from a thread aside, where the latter does no harm.
    """
    global _calls
    limit = partial(_blas().limit, limits=1, user_api="blas")
    with _counting:
        if not _calls:
            _aside(lambda: _shared_limit.enter_context(limit()))
        _calls += 1
    try:
        with limit():
            yield
    finally:
        with _counting:
            _calls -= 1
            if not _calls:
                _aside(_shared_limit.close)


def _aside(work: Callable[[], object]) -> None:
    with ThreadPoolExecutor(1) as thread:
        thread.submit(work).result()


@cache
def _blas() -> Any:
    return ThreadpoolController()
