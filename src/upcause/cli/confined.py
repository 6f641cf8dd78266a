"""The command under `ulimit -v` or `ulimit -d`, where libraries end the process if they get no memory."""

import ctypes
import os
import signal
import sys

from upcause.runtime.memory import limit_arenas

_PR_SET_PDEATHSIG, _LOADER_GAVE_UP = 1, 127


def spare_address_space() -> None:
    """Before the imports. Each BLAS would take 40 MB per core, though runs use one thread of it, and Arrow 1 GB."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    limit_arenas()


def continue_in_child() -> int | None:
    """Returns None in a child that goes on with the work, and its exit code in the parent.

    Raises:
        MemoryError: In the parent, if the child was aborted.
    """
    if sys.platform != "linux":
        return None
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGCHLD])  # The parent takes them in turn.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, the child's end would go unseen.
    if not (child := os.fork()):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # Whatever ends the parent ends the child.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT, signal.SIGCHLD])
        return None
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if signal.sigwait([signal.SIGINT, signal.SIGCHLD]) == signal.SIGINT:
            os.kill(child, signal.SIGINT)
    code = os.waitstatus_to_exitcode(ended[1])
    if code in (-signal.SIGABRT, -signal.SIGSEGV, _LOADER_GAVE_UP):
        raise MemoryError
    return code if code >= 0 else 128 - code
