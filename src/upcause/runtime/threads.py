"""Independent tasks on all cores."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from importlib import import_module
from threading import Lock
from typing import Any, TypeVar

import numba
import numpy as np
import scipy.linalg  # Loads the BLAS that Numba calls, so that it can be limited.
from threadpoolctl import ThreadpoolController

from upcause.errors import InputError
from upcause.runtime.memory import address_limit, free_address_space, limit_arenas, require_address_space
from upcause.runtime.progress import abandoning

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Address space, in bytes. A thread has a stack and a buffer in each BLAS, and must leave room for the work.
SPACE_FOR_BLAS, SPACE_TO_RUN, SPACE_PER_THREAD = 7e7, 1e8, 4e8
SPACE_FOR_JAX = 8e8 + 5e7 * (os.cpu_count() or 1)

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)
_calls, _counting, _shared_limit = 0, Lock(), ExitStack()


def thread_count() -> int:
    """One per core, unless `NUMBA_NUM_THREADS` says otherwise or `ulimit` leaves no room for them."""
    return int(max(1, min(numba.config.NUMBA_NUM_THREADS, free_address_space() / SPACE_PER_THREAD)))


@contextmanager
def all_cores() -> Iterator[None]:
    """Give `in_parallel` its threads inside the block. Tasks that outlive it, as after Ctrl-C, are told to stop."""
    if _pool.get():
        yield
        return
    if address_limit() < math.inf:
        _claim_buffers()
    pool = ThreadPoolExecutor(thread_count())
    with _one_blas_thread(), abandoning():
        token = _pool.set(pool)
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
    if "optax" not in sys.modules:
        require_address_space(SPACE_FOR_JAX, "load JAX")
    try:
        for module in ("jax", "optax"):
            in_parallel(import_module, [module])
    except ModuleNotFoundError:
        raise InputError(
            "This method needs JAX. Install it with: pip install jax optax. On Intel Macs and Windows on ARM, which "
            'JAX does not support, use the method "auto", "search", "direct-lingam" or "ica-lingam".'
        ) from None


def is_inside_task() -> bool:
    return _inside_task.get()


def as_task(work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    token = _inside_task.set(True)
    try:
        return work(*arguments)
    finally:
        _inside_task.reset(token)


@cache
def _claim_buffers() -> None:
    """OpenBLAS takes its buffer at the first large product, and some releases try for ever if there is no room then."""
    limit_arenas()
    require_address_space(SPACE_FOR_BLAS + SPACE_TO_RUN, "start a run")
    square = np.ones((256, 256))
    scipy.linalg.blas.dgemm(1.0, square @ square, square)


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Some libraries have a limit per process, which overlapping calls must share, and some have one per thread.

    If the first call ends before others, it leaves the former for the last one to lift. Both do that from a thread
    aside, where the latter does no harm.
    """
    global _calls
    limit, own = partial(_blas().limit, limits=1, user_api="blas"), ExitStack()
    with _counting:
        own.enter_context(limit())
        is_first, _calls = not _calls, _calls + 1
    try:
        yield
    finally:
        with _counting:
            _calls -= 1
            own.close()
            if is_first and _calls:
                _aside(lambda: _shared_limit.enter_context(limit()))
            elif not is_first and not _calls:
                _aside(_shared_limit.close)


def _aside(work: Callable[[], object]) -> None:
    with ThreadPoolExecutor(1) as thread:
        thread.submit(work).result()


@cache
def _blas() -> Any:
    return ThreadpoolController()
