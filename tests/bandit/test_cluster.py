"""Simulation on a real Dask cluster of local processes."""

import os
import signal
import socket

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
    assert np.array_equal(found.pulls, expected.pulls)
    assert np.array_equal(found.answers, expected.answers)


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 0.2)
    with socket.socket() as unused, pytest.raises(InputError, match="no Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        simulate(**SETTINGS, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
