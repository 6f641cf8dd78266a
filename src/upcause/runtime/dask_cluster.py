"""What is particular to Dask. Importing this module needs it."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from itertools import islice, takewhile
from typing import Any

import joblib
from distributed import Client, KilledWorker, WorkerPlugin
from distributed.utils import silence_logging_cmgr

from upcause.errors import InputError
from upcause.runtime.progress import report

SECONDS_TO_CONNECT, SECONDS_TO_CLOSE, SECONDS_BETWEEN_LOOKS = 10, 2, 0.25
# The wait for a cluster takes at most this share of the run's time, and at least this many seconds.
SHARE_TO_WAIT, LEAST_PATIENCE = 0.2, 1.0
BATCHES_PER_THREAD = 8
Keeper = Callable[[str, bytes | None], None]


class LostError(Exception):
    """The cluster will not finish the tasks. The message says why."""


class _Courier(WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin to each worker once, also to those that join later.

    Scattered data would not do: Dask drops its spare copies, and the last one dies with its worker.
    """

    def __init__(self, name: str, content: bytes, keep: Keeper) -> None:
        self.name, self._content, self._keep, self._version = name, content, keep, version("upcause")

    def setup(self, worker: Any) -> None:
        if version("upcause") != self._version:
            raise ImportError(f"it has upcause {version('upcause')}")
        self._keep(self.name, self._content)

    def teardown(self, worker: Any) -> None:
        self._keep(self.name, None)


class Cluster:
    """The cluster behind a joblib backend. Dask would wait for it for ever, so every wait goes through here."""

    def __init__(self, backend: Any, end: float) -> None:
        """`end` is when the run's time is up, on the monotonic clock."""
        self._client, self._options, self._end = backend.client, backend.submit_kwargs, end
        allowed = SHARE_TO_WAIT * (end - time.monotonic())
        self._patience = max(LEAST_PATIENCE, min(backend.wait_for_workers_timeout or 0, allowed))
        self.is_lost = False

    @contextmanager
    def keeping(self, name: str, content: bytes, keep: Keeper) -> Iterator[None]:
        """Inside the block, every worker holds the content."""
        try:
            try:
                self._answer(partial(self._client.register_plugin, _Courier(name, content, keep), name=name))
            except ImportError as error:
                raise InputError(
                    f"A worker cannot run the tasks: {error}. Install upcause {version('upcause')} on every worker."
                ) from None
            yield
        finally:
            with suppress(Exception):  # The cluster may be gone, or a worker may never have got it.
                removal = self._start(partial(self._client.unregister_worker_plugin, name))
                removal.result(LEAST_PATIENCE if self.is_lost else self._patience)

    def outcomes(self, run: Callable[[bytes], Any], jobs: list[bytes]) -> Iterator[Any]:
        """In the jobs' order. Many jobs go in batches, and those that are ready come back in one message."""
        threads = sum(self._answer(self._client.nthreads).values()) if len(jobs) > BATCHES_PER_THREAD else 0
        size = max(1, len(jobs) // (BATCHES_PER_THREAD * threads)) if threads else 1
        submit = partial(self._client.submit, _run_each, run, pure=False, **self._options)
        with self._noticing_loss():
            left = deque(submit(jobs[start : start + size]) for start in range(0, len(jobs), size))
        try:
            while left:
                ready = [left[0], *takewhile(lambda future: future.status == "finished", islice(left, 1, None))]
                for outcomes in self._answer(partial(self._client.gather, ready)):
                    left.popleft()
                    yield from outcomes
        finally:
            for future in left:
                future.release()

    def _answer(self, call: Callable[[], Awaitable[Any]]) -> Any:
        with self._noticing_loss():
            self._watch(answer := self._start(call))
            return answer.result()

    @contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        """Tell the cluster's failures from a task's own error. A client that is closing may raise anything."""
        try:
            yield
        except KilledWorker:
            raise LostError("its workers keep dying") from None
        except (Exception, asyncio.CancelledError) as error:
            self._check_connection()
            if isinstance(error, CancelledError | asyncio.CancelledError | OSError):
                raise LostError(f"it failed with {error!r}") from None
            raise

    def _watch(self, answer: Future[Any]) -> None:
        """Wait for as long as the scheduler says that it has workers, and the run has time."""
        hopeful, census, why = time.monotonic(), None, "its scheduler did not answer"
        while not wait([answer], SECONDS_BETWEEN_LOOKS).done:
            self._check_connection()
            if census and census.done():
                if not census.result():
                    why = "it had no workers"
                    report("Waiting for a worker")
                elif time.monotonic() > self._end:
                    why = "max_seconds had passed, and it gave no result"
                else:
                    hopeful, why = time.monotonic(), "its scheduler did not answer"
                census = None
            census = census or self._start(self._client.nthreads)
            if time.monotonic() - hopeful > self._patience:
                raise LostError(f"{why} for {self._patience:.0f} s")

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise LostError("the connection to its scheduler was lost")

    def _start(self, call: Callable[[], Awaitable[Any]]) -> Future[Any]:
        """On the client's own thread, where its methods do not block."""

        async def awaited() -> Any:
            return await call()

        self._check_connection()
        return asyncio.run_coroutine_threadsafe(awaited(), self._client.loop.asyncio_loop)


def _run_each(run: Callable[[bytes], Any], jobs: list[bytes]) -> list[Any]:
    return [run(job) for job in jobs]


@contextmanager
def on_scheduler(address: str) -> Iterator[None]:
    """Run the tasks inside the block on the cluster of that scheduler."""
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r}: {error}. Give an address such as tcp://127.0.0.1:8786."
        ) from None
    try:
        with joblib.parallel_config(backend="dask", client=client):
            yield
    finally:
        # A scheduler that is gone must neither cost the result nor bury it under Dask's tracebacks.
        with suppress(OSError), silence_logging_cmgr(logging.CRITICAL):
            client.close(SECONDS_TO_CLOSE)
