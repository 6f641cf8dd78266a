"""Clusters on loopback that lose their workers or their scheduler in the middle of a run."""

import json
import operator
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from threading import Event
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

import upcause
from upcause.cli import main
from upcause.runtime import cluster, dask_cluster
from upcause.runtime.working import working

TABLE = upcause.simulate("pnl", variables=5, rows=200, seed=4).data
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
GAVE_UP = "upcause gave up on the Dask cluster: "


@contextmanager
def in_this_process(workers):
    options = {"processes": False, "protocol": "tcp", "threads_per_worker": 1, "silence_logs": 50}
    with LocalCluster(n_workers=workers, **options, **LOCAL) as own, Client(own.scheduler_address) as client:
        yield own, client


@pytest.fixture
def in_third_task(monkeypatch):
    """Have something happen while a worker is in its third task, which it does not finish."""
    over, calls, as_task = Event(), count(), cluster.as_task

    def arrange(happen):
        def run(work, *arguments):
            if len(arguments) == 2 and next(calls) == 2:
                happen()
                over.wait()
            return as_task(work, *arguments)

        monkeypatch.setattr(cluster, "as_task", run)

    yield arrange
    over.set()


@pytest.fixture
def scheduler(tmp_path):
    """One in a process of its own, with no workers."""
    file = tmp_path / "scheduler.json"
    flags = ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--no-dashboard", *flags]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (file.exists() and file.read_text().endswith("}")):
            assert process.poll() is None
            time.sleep(0.05)
        yield process, json.loads(file.read_text())["address"]
        process.kill()


def close_worker(own):
    own.loop.add_callback(own.workers[0].close, executor_wait=False)


def assert_finishes_here(capsys, why, **options):
    with joblib.parallel_config(backend="dask", wait_for_workers_timeout=60 if "max_seconds" in options else 1):
        remote = upcause.discover(TABLE, **options)
    told = capsys.readouterr().err
    assert told.count(GAVE_UP) == 1
    assert GAVE_UP + why in told
    local = upcause.discover(TABLE, **options)
    np.testing.assert_array_equal(remote.edge_probabilities, local.edge_probabilities)
    np.testing.assert_array_equal(remote.sample_graphs(50), local.sample_graphs(50))


@pytest.mark.parametrize("options", [{}, {"method": "direct-lingam", "bootstrap": 9, "max_seconds": 10}])
def test_the_last_worker_dies(in_third_task, capsys, caplog, options):
    upcause.discover(TABLE, **options)  # Compiling would use up the time.
    with in_this_process(1) as (own, _):
        in_third_task(lambda: close_worker(own))
        assert_finishes_here(capsys, "it had no workers", **options)
        assert not [name for name in own.scheduler.worker_plugins if name.startswith("upcause")]
        assert not own.scheduler.tasks
    assert "never retrieved" not in caplog.text


def test_there_never_was_a_worker(capsys):
    with in_this_process(0):
        assert_finishes_here(capsys, "it had no workers")


def test_the_client_closes_between_two_rounds_of_tasks(capsys):
    with in_this_process(1) as (_, client), joblib.parallel_config(backend="dask"), working():
        assert list(cluster.spread(operator.add, 10, range(2))) == [10, 11]
        client.close()
        assert list(cluster.spread(operator.add, 10, range(2))) == [10, 11]
    assert GAVE_UP + "the connection to its scheduler was lost" in capsys.readouterr().err


def test_a_worker_that_joins_in_time_gets_the_tasks(capsys):
    with in_this_process(0) as (own, _), joblib.parallel_config(backend="dask", wait_for_workers_timeout=60):
        own.loop.add_callback(own.loop.call_later, 0.6, own.scale, 1)
        assert list(cluster.spread(operator.add, 10, range(3))) == [10, 11, 12]
        assert own.workers[0].state.executed_count == 3
    assert GAVE_UP not in capsys.readouterr().err


def test_a_batch_that_is_lost_is_done_again_in_order(in_third_task, capsys):
    with in_this_process(1) as (own, _), joblib.parallel_config(backend="dask", wait_for_workers_timeout=1):
        in_third_task(lambda: close_worker(own))
        assert list(cluster.spread(operator.add, 10, range(17))) == list(range(10, 27))
    assert GAVE_UP in capsys.readouterr().err


def test_a_stuck_worker_does_not_outlast_max_seconds(in_third_task, capsys):
    with in_this_process(1) as (own, _), joblib.parallel_config(backend="dask"), working():
        in_third_task(lambda: None)
        cluster.limit_waiting(0.1)
        assert list(cluster.spread(operator.add, 10, range(5))) == [10, 11, 12, 13, 14]
        own.sync(own.workers[0].close, executor_wait=False)
    assert GAVE_UP + "max_seconds had passed" in capsys.readouterr().err


def test_the_error_of_a_task_is_not_a_lost_cluster(capsys):
    with in_this_process(1), joblib.parallel_config(backend="dask"), pytest.raises(ZeroDivisionError):
        list(cluster.spread(operator.truediv, 1, [1, 0]))
    assert GAVE_UP not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fate", "why"),
    [(signal.SIGKILL, "the connection to its scheduler was lost"), (signal.SIGSTOP, "its scheduler did not answer")],
)
def test_the_command_outlives_its_scheduler(scheduler, fate, why, tmp_path, capsys, monkeypatch):
    (process, address), file = scheduler, tmp_path / "data.csv"
    TABLE.to_csv(file, index=False)
    arguments = ["discover", str(file), "--json", "--max-seconds", "1000"]
    assert main(arguments) == 0
    local, dumps = capsys.readouterr().out, cluster.pickle.dumps

    def strike_at_first_task(content):
        if isinstance(content, tuple):
            os.kill(process.pid, fate)
        return dumps(content)

    monkeypatch.setattr(cluster, "pickle", SimpleNamespace(dumps=strike_at_first_task))
    monkeypatch.setattr(dask_cluster, "SHARE_TO_WAIT", 0.001)
    assert main([*arguments, "--scheduler", address]) == 0
    printed, told = capsys.readouterr()
    assert printed == local
    assert GAVE_UP + why in told
