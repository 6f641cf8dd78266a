"""The command as a process of its own, when something goes wrong around it."""

import resource
import signal
import subprocess
import sys

import pytest

import upcause
from upcause.cli import main

PROGRAM = "from upcause.cli import run; run()"


@pytest.fixture
def table(tmp_path):
    upcause.simulate("linear", variables=4, rows=300, seed=1).data.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def start(table, *flags, prelude="pass", limit=None):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job would ignore it.
        if limit:
            resource.setrlimit(limit[0], (limit[1], limit[1]))

    command = [sys.executable, "-c", f"{prelude}; {PROGRAM}", "discover", table, "--model", "gaussian", *flags]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=prepare)


def finish(process):
    printed, told = process.communicate()
    assert "Traceback" not in told
    return process.returncode, printed, told


@pytest.fixture
def out(table):
    """A folder with the output of an earlier run."""
    folder = table.parent / "out"
    assert main(["discover", str(table), "--model", "gaussian", "--exclude", "x0", "--out", str(folder)]) == 0
    return folder


def contents(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


@pytest.fixture
def earlier(out):
    assert len(contents(out)) == 3
    return contents(out)


def test_ctrl_c_stops_the_chains_and_leaves_the_earlier_output(table, out, earlier):
    upcause.simulate("linear-gaussian", variables=60, rows=50, seed=1).data.to_csv(table, index=False)
    process = start(table, "--method", "mcmc", "--out", out)
    assert any("Sampling graphs" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert finish(process)[:2] == (130, "")
    assert contents(out) == earlier


def test_a_full_disk_costs_neither_the_earlier_output_nor_the_printed_links(table, out, earlier):
    code, printed, told = finish(start(table, "--out", out, limit=(resource.RLIMIT_FSIZE, 5000)))
    assert code == 2
    assert "Cannot write" in told
    assert "The run converged." in printed
    assert contents(out) == earlier


def test_a_kill_while_writing_leaves_the_earlier_output(table, out, earlier):
    prelude = "import os, upcause; upcause.Result.report = lambda *_: os.kill(os.getpid(), 9)"
    assert finish(start(table, "--out", out, prelude=prelude))[0] == -signal.SIGKILL
    assert contents(out, "[!.]*") == earlier


def test_two_runs_at_once_share_a_folder(table, out):
    first, second = map(finish, [start(table, "--out", out) for _ in range(2)])
    assert first[:2] == second[:2] == (0, first[1])
    assert len(upcause.load(out).edges()) == len((out / "edges.csv").read_text().splitlines()) - 1


def test_it_runs_where_no_compiled_code_can_be_kept(table):
    prelude = "from numba.core import caching; caching.CacheImpl._locator_classes = []"
    code, printed, told = finish(start(table, "--method", "exact", prelude=prelude))
    assert (code, "The run converged." in printed, "Compiling" in told) == (0, True, True)


def test_a_cut_cache_of_compiled_code_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = "import numpy, upcause.graphs.features as f; print(f.ancestors(numpy.eye(3, k=1) > 0).sum())"
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3\n"
        assert [path.write_bytes(b"") for path in tmp_path.rglob("*.nbi")]
