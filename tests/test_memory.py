"""Limits on memory: control groups in mock folders, and real `ulimit`s on processes of their own."""

import os
import resource
import signal
import subprocess
import sys
from types import SimpleNamespace

import numba
import psutil
import pytest

import upcause
from upcause.runtime import memory
from upcause.runtime.working import working

UNLIMITED = 2**63 - 4096


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """9,000 bytes are free, and 1,000 of swap. The process uses 100."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=9000))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=1000))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=100, vms=0, data=0))
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("memberships", "limits", "free"),
    [
        ("0::/slurm/job/step", {"slurm/job/step": "max", "slurm/job": 600, "slurm": 800, "slurm/other": 200}, 500),
        ("0::/user.slice/a:b.scope", {"user.slice/a:b.scope": 300, "user.slice": "max"}, 200),
        ("0::/", {"": 700}, 600),
        ("0::/free", {"free": "max"}, 10_000),
        ("0::/full", {"full": 50}, 0),
        ("5:cpu:/x\n4:memory:/job/step\n0::/", {"memory/job/step": UNLIMITED, "memory/job": 400, "memory/x": 200}, 300),
        ("4:memory:/docker/path/on/host", {"memory": 900}, 800),
    ],
)
def test_the_tightest_of_the_nested_groups_counts(machine, memberships, limits, free):
    (machine / "memberships").write_text(memberships + "\n")
    for group, limit in limits.items():
        (machine / group).mkdir(parents=True, exist_ok=True)
        (machine / group / ("memory.max" if memberships[0] == "0" else "memory.limit_in_bytes")).write_text(
            f"{limit}\n"
        )
    assert memory.free_memory() == free


@pytest.mark.parametrize("error", [RuntimeError("PdhAddEnglishCounterW failed"), OSError()])
def test_a_system_without_groups_that_cannot_tell_its_swap(machine, monkeypatch, error):
    def fail():
        raise error

    monkeypatch.setattr(psutil, "swap_memory", fail)
    assert memory.free_memory() == 9000


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "data.csv"
    upcause.simulate("linear", variables=4, rows=200, seed=1).data.to_csv(path, index=False)
    upcause.discover(path)  # So that the commands find the compiled code.
    return path


def start(megabytes, *arguments, prelude="pass", kind=resource.RLIMIT_AS):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job would ignore it.
        resource.setrlimit(kind, (megabytes * 10**6,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    command = [sys.executable, "-c", f"import os, time, upcause.cli as cli; {prelude}; cli.run()", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes, preexec_fn=prepare, process_group=0)


def finish(process):
    try:
        printed, told = process.communicate(timeout=200)
    finally:
        process.kill()
    assert "Traceback" not in told
    return process.returncode, printed, told


@pytest.mark.parametrize(("megabytes", "kind"), [(450, "AS"), (660, "AS"), (820, "AS"), (300, "DATA")])
def test_a_tight_limit_gives_the_result_or_a_refusal(table, megabytes, kind):
    code, printed, told = finish(start(megabytes, "discover", table, kind=getattr(resource, f"RLIMIT_{kind}")))
    assert (code, "The run converged." in printed, "Raise the limit" in told) in [(0, True, False), (2, False, True)]


def test_the_limit_that_the_refusal_names_is_enough(table):
    code, printed, _ = finish(start(1300, "discover", table))
    assert (code, upcause.discover(table).summary in printed) == (0, True)


def test_help_needs_little():
    assert finish(start(100, "discover", "--help"))[0] == 0


def test_neither_jax_nor_the_compiler_starts_without_room(table, monkeypatch):
    def one():
        return 1

    one.__module__ = "upcause.errors"
    monkeypatch.setattr(memory, "free_address_space", lambda: 1.5e8)
    monkeypatch.delitem(sys.modules, "optax", raising=False)
    with pytest.raises(upcause.InputError, match="too little to load JAX"):
        upcause.discover(table, method="deep-pnl")
    with working(), pytest.raises(upcause.InputError, match="50 MB too little to compile"):
        numba.njit(one)()


@pytest.mark.parametrize("end", ["os.abort()", "os._exit(127)"])
def test_an_abort_under_a_limit_is_explained(end):
    code, _, told = finish(start(1000, prelude=f"cli.main = lambda: {end}"))
    assert (code, "the memory ran out" in told, "allows 1,000 MB" in told) == (1, True, True)


@pytest.mark.parametrize(
    ("send", "number", "code"),
    [(os.kill, signal.SIGINT, 130), (os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -signal.SIGKILL)],
)
def test_a_signal_ends_the_work_under_a_limit_too(send, number, code):
    process = start(1000, prelude="cli.app = lambda *_, **__: (print(flush=True), time.sleep(1000))")
    process.stdout.readline()
    send(process.pid, number)
    assert finish(process)[0] == code  # The pipes close only once the child has ended.
