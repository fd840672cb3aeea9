"""Simulation on a real Dask cluster of local processes."""

import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

from mbproof import Family, InputError, load, simulate
from mbproof.bandit.simulation import workers

distributed = pytest.importorskip("distributed")

SETTINGS = {"family": Family(load("two_state")), "means": [0.7, 0.4, 0.3], "runs": 600, "seed": 5}


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(tmp_path):
    expected = simulate(**SETTINGS, workers=1)
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
        silence_logs=50,
    ) as cluster:
        victims = [cluster.workers[0].pid]
        lost = cluster.workers[0].worker_address

        def kill_one(done, total):
            if victims and done > total // 10:
                os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

        found = simulate(**SETTINGS, scheduler=cluster.scheduler_address, progress=kill_one)
        assert not victims and lost not in cluster.scheduler.workers
        assert cluster.scheduler.n_tasks > 10
        unknown = SETTINGS | {"threshold": "intervals", "runs": 20}
        remote = simulate(**unknown, scheduler=cluster.scheduler_address)
    assert np.array_equal(remote.pulls, simulate(**unknown, workers=1).pulls)
    assert np.array_equal(found.pulls, expected.pulls)
    assert np.array_equal(found.answers, expected.answers)


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 0.2)
    with socket.socket() as unused, pytest.raises(InputError, match="no Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        simulate(**SETTINGS, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """The address of a scheduler with one worker, and their two processes."""
    monkeypatch.setattr(workers, "PATIENCE", 1.0)
    file = tmp_path / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared += ["--scheduler-file", str(file)]
    commands = (["scheduler", "--port", "0"], ["worker", "--no-nanny", "--nthreads", "1"])
    options = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *shared], **options)
        for command in commands
    ]
    try:
        with distributed.Client(scheduler_file=file, set_as_default=False, timeout=60) as client:
            client.wait_for_workers(1, timeout=60)
            address = client.scheduler.address
        yield address, *processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize(
    "victim, message", [(1, "scheduler .* was lost"), (2, "has had no worker")]
)
def test_a_cluster_that_dies_leaves_the_finished_runs(cluster, victim, message):
    settings = SETTINGS | {"runs": 64, "sampling": lambda state, rng: rng.integers(3)}
    settings |= {"threshold": "heuristic"}
    with pytest.raises(InputError, match=message) as caught:
        simulate(**settings, scheduler=cluster[0], progress=lambda *_: cluster[victim].kill())
    (kept,) = caught.value.simulations
    assert 0 < kept.runs < 64
    assert np.array_equal(kept.pulls, simulate(**settings).pulls[kept.numbers])


def test_a_worker_without_mbproof(cluster):
    with distributed.Client(cluster[0], set_as_default=False) as client:
        client.run(lambda: sys.modules.update(mbproof=None))
    with pytest.raises(InputError, match="install this release of mbproof"):
        simulate(**SETTINGS, scheduler=cluster[0])
