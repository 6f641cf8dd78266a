"""How much more memory this process may take."""

import ctypes
import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from upcause.errors import InputError

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# glibc sets 64 MB of address space aside for each arena, and would make up to eight per core.
SPACE_PER_ARENA, _M_ARENA_MAX = 2e9, -8


def free_memory(reserved: float = 0.0) -> float:
    """In bytes: the least that the machine, the control groups and `ulimit` leave.

    `reserved` is address space that will be claimed but not used, which only `ulimit` counts.
    """
    import psutil

    used, free = psutil.Process().memory_info().rss, psutil.virtual_memory().available
    with suppress(OSError, RuntimeError):  # On Windows, if the performance counters are off.
        free += psutil.swap_memory().free
    return float(max(min(free, free_address_space() - reserved, *(limit - used for limit in _group_limits())), 0))


def _group_limits() -> Iterator[int]:
    """Those of this process's groups and all their ancestors. A container has its own group at the top."""
    try:
        lines = _MEMBERSHIPS.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers or "memory" in controllers.split(","):  # Version 2 names none.
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # Not mounted here, or "max".
                    yield int((_GROUPS / controllers / folder / file).read_text())


def _ulimits() -> dict[str, int]:
    """Those that are set of `ulimit -v` and `ulimit -d`, in bytes, by psutil's name for what they count."""
    if sys.platform != "linux":
        return {}
    import resource

    limits = {"vms": resource.getrlimit(resource.RLIMIT_AS)[0], "data": resource.getrlimit(resource.RLIMIT_DATA)[0]}
    return {counted: limit for counted, limit in limits.items() if limit != resource.RLIM_INFINITY}


def address_limit() -> float:
    return min(_ulimits().values(), default=math.inf)


def ulimit_remedy() -> str:
    """A sentence to add to a message about memory, if there is such a limit."""
    limit = address_limit()
    return "" if limit == math.inf else f" Or raise `ulimit`, which allows {limit / 1e6:,.0f} MB."


def free_address_space() -> float:
    if not (limits := _ulimits()):
        return math.inf
    import psutil

    used = psutil.Process().memory_info()
    return float(min(limit - getattr(used, counted) for counted, limit in limits.items()))


def require_address_space(needed: float, purpose: str) -> None:
    """Refuse in time, since LLVM, BLAS, XLA and glibc abort or hang when they get no memory."""
    if (lack := needed - free_address_space()) > 0:
        raise InputError(
            f"`ulimit` allows {address_limit() / 1e6:,.0f} MB of memory, which is {math.ceil(lack / 1e6):,} MB too "
            f"little to {purpose}. Raise the limit: the default method needs up to 1,300 MB for a small table."
        )


def limit_arenas() -> None:
    """Under `ulimit`, keep the allocator from setting aside what the run needs."""
    if (limit := address_limit()) < math.inf:
        with suppress(AttributeError):  # Another C library.
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, int(max(1, min(limit / SPACE_PER_ARENA, 1024))))
