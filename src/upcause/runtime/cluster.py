"""Tasks on other processes and machines, through the joblib backend that the caller has chosen."""

import math
import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar, cast
from uuid import uuid4

from upcause.runtime.threads import as_task, each_in_parallel, is_inside_task

if TYPE_CHECKING:
    from upcause.runtime.dask_cluster import Cluster

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# A worker keeps this many parcels that came with tasks.
MOST_KEPT = 4


@dataclass
class _Deliveries:
    """One run's dealings with its workers."""

    cleanup: ExitStack
    parcels: dict[int, tuple[Callable[[bytes], Any], object]] = field(default_factory=dict)
    """By the identity of what tasks share: the function that runs a job on it, and the thing itself, kept alive."""
    end: float = math.inf
    cluster: "Cluster | None" = None


_deliveries: ContextVar[_Deliveries | None] = ContextVar("deliveries", default=None)
# In a worker: the parcels by name, as they came and once they are opened.
_received: dict[str, bytes] = {}
_opened: dict[str, Any] = {}
_opening = Lock()


@contextmanager
def delivering() -> Iterator[_Deliveries]:
    """Inside the block, whatever tasks share goes to a Dask worker once. It is removed there at the end."""
    if outer := _deliveries.get():
        yield outer
        return
    with ExitStack() as cleanup:
        deliveries = _Deliveries(cleanup)
        cleanup.callback(_deliveries.reset, _deliveries.set(deliveries))
        yield deliveries


def limit_waiting(seconds: float) -> None:
    """The run has this long, and so cannot wait longer for a cluster."""
    if deliveries := _deliveries.get():
        deliveries.end = time.monotonic() + seconds


def remote_backend() -> Any:
    """The backend of `joblib.parallel_config`, if it has workers in other processes."""
    if "joblib" not in sys.modules or is_inside_task():  # Then nobody has chosen one, and the import is spared.
        return None
    if (deliveries := _deliveries.get()) and deliveries.cluster and deliveries.cluster.is_lost:
        return None
    backend, jobs = sys.modules["joblib"].parallel.get_active_backend()
    return None if getattr(backend, "supports_sharedmem", False) or (jobs or backend.default_n_jobs) == 1 else backend


def spread(work: Callable[[Shared, Task], Outcome], shared: Shared, tasks: Iterable[Task]) -> Iterator[Outcome]:
    """The outcomes in the tasks' order. `work` must not change `shared`, and may get a copy of its task.

    Without a backend they run on threads, since joblib's polling would double the time of a small table.
    So do the tasks that a lost cluster leaves.
    """
    left = deque(tasks)
    if (backend := remote_backend()) is not None:
        jobs = (pickle.dumps((work, task)) for task in list(left))
        with delivering() as deliveries:
            for outcome in (_on_dask if hasattr(backend, "client") else _on_joblib)(backend, deliveries, shared, jobs):
                left.popleft()
                yield outcome
    yield from each_in_parallel(partial(work, shared), left)


def _on_dask(backend: Any, deliveries: _Deliveries, shared: object, jobs: Iterable[bytes]) -> Iterator[Any]:
    """Ends early if the cluster is lost."""
    from upcause.runtime.dask_cluster import Cluster, LostError

    cluster = deliveries.cluster = deliveries.cluster or Cluster(backend, deliveries.end)
    try:
        if id(shared) not in deliveries.parcels:
            name = _new_name()
            deliveries.cleanup.enter_context(cluster.keeping(name, pickle.dumps(shared), _keep))
            deliveries.parcels[id(shared)] = partial(_run, name, None), shared
        yield from cluster.outcomes(deliveries.parcels[id(shared)][0], list(jobs))
    except LostError as error:
        cluster.is_lost = True
        print(f"upcause gave up on the Dask cluster: {error}. The run continues on this machine.", file=sys.stderr)


def _on_joblib(backend: Any, deliveries: _Deliveries, shared: object, jobs: Iterable[bytes]) -> Iterable[Any]:
    from joblib import Parallel, delayed

    if id(shared) not in deliveries.parcels:
        _opened[name := _new_name()] = shared  # joblib runs the tasks right here when it has only one worker.
        deliveries.cleanup.callback(_opened.pop, name, None)
        deliveries.parcels[id(shared)] = partial(_run, name, pickle.dumps(shared)), shared
    parallel = Parallel(return_as="generator" if backend.supports_return_generator else "list")
    return cast(Iterable[Any], parallel(map(delayed(deliveries.parcels[id(shared)][0]), jobs)))


def _new_name() -> str:
    return f"upcause-{uuid4().hex}"


def _keep(name: str, content: bytes | None) -> None:
    """Store a parcel in this worker, or with None, drop it."""
    if content is None:
        _received.pop(name, None)
        _opened.pop(name, None)
    else:
        _received[name] = content


def _run(name: str, content: bytes | None, job: bytes) -> Any:
    with _opening:
        if name not in _opened:
            for old in [old for old in _opened if old not in _received][:-MOST_KEPT]:
                del _opened[old]
            _opened[name] = as_task(pickle.loads, content or _received[name])
        shared = _opened[name]
    work, task = pickle.loads(job)
    return as_task(work, shared, task)
