"""Calls from two threads."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numba
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from upcause.runtime import threads
from upcause.runtime.filters import own_filters
from upcause.runtime.progress import listening
from upcause.runtime.working import working


class Caller(ThreadPoolExecutor):
    """A thread that enters and leaves blocks when it is told to."""

    def __init__(self):
        super().__init__(1)
        self.blocks = ExitStack()

    def call(self, function, *arguments):
        return self.submit(function, *arguments).result()

    def enter(self, block):
        self.call(self.blocks.enter_context, block)

    def leave(self):
        self.call(self.blocks.close)


@pytest.fixture
def callers():
    with Caller() as first, Caller() as second:
        yield first, second
        first.leave()
        second.leave()


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.parametrize("step", [1, -1])
def test_blas_has_one_thread_until_the_last_call_ends(callers, request, step):
    first, second = callers
    threads._blas.cache_clear()  # Other tests may have loaded a further BLAS.
    with Caller() as passing:  # While the thread that set a limit lives, threadpoolctl lets no other change it.
        limits = passing.call(threadpool_limits, 3, "blas")
    request.addfinalizer(lambda: threads._aside(limits.restore_original_limits))
    first.enter(working())
    second.enter(working())
    for caller in callers[::step]:
        assert caller.call(blas_threads) == {1}
        caller.leave()
    assert blas_threads() == {3}


def test_a_limit_that_the_caller_set_comes_back():
    threads._blas.cache_clear()
    with threadpool_limits(3, "blas"):
        with working():
            assert blas_threads() == {1}
        assert blas_threads() == {3}


def test_a_blas_with_a_limit_per_thread_is_restored_in_each(callers, monkeypatch):
    class PerThread(threading.local):
        """As MKL is."""

        count = 3

        def limit(self, limits, user_api):
            undo = ExitStack()
            undo.callback(setattr, self, "count", self.count)
            self.count = limits
            return undo

    blas = PerThread()
    monkeypatch.setattr(threads, "_blas", lambda: blas)
    for caller in callers:
        caller.enter(working())
    for caller in callers:
        assert caller.call(getattr, blas, "count") == 1
        caller.leave()
    assert [caller.call(getattr, blas, "count") for caller in callers] == [3, 3]


def test_a_compilation_is_told_once_and_to_its_own_call(callers):
    def one():
        return 1

    one.__module__, heard = "upcause.errors", ([], [])
    for caller, own in zip(callers, heard, strict=True):
        caller.enter(listening(lambda stage, detail, own=own: own.append(detail)))
        caller.enter(working())
    callers[1].call(numba.njit(one))
    assert heard == ([], ["errors"])


def test_the_filters_of_warnings_come_back_as_they_were(callers):
    @contextmanager
    def ignoring(message):
        with own_filters():
            warnings.filterwarnings("ignore", message)
            yield

    (first, second), before = callers, list(warnings.filters)
    first.enter(ignoring("first"))
    entering = second.submit(second.blocks.enter_context, ignoring("second"))
    with pytest.raises(TimeoutError):
        entering.result(0.1)
    first.leave()
    second.leave()
    assert warnings.filters == before
