"""Users' rules and the baselines beside the built-in one, and a first simulation beside a later."""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numba

from benchmarks.bench_bandit import BERNOULLI, DELTA, MEANS, live_pull, simulated_pull
from benchmarks.timing import Row, best_time
from mbproof import TrackAndStop
from mbproof.bandit.sampling import SAMPLINGS

BUILT_IN = "the built-in rule"


def tracking(state: Any, rng: Any) -> int:
    """Much as the built-in rule, so it needs w* at every pull."""
    choice, most = 0, -math.inf
    for arm in range(len(state.counts)):
        if (state.counts[arm] + 2) ** 2 < state.time:
            return arm
        score = state.weights[arm] - state.counts[arm] / state.time
        if score > most:
            choice, most = arm, score
    return choice


def challenger(state: Any, rng: Any) -> int:
    """The leader or the rival with the least Z, at random."""
    choice, least = state.leader, math.inf
    if rng.random() < 0.5:
        for arm in range(len(state.counts)):
            if state.statistics[arm] + math.log(state.counts[arm]) < least:
                choice, least = arm, state.statistics[arm] + math.log(state.counts[arm])
    return int(choice)


def threshold(state: Any, a: int, b: int) -> float:
    return 2 * math.log(88 * state.time**1.1 / DELTA)


def command_time(cache: str) -> float:
    command = [sys.executable, "-m", "mbproof", "simulate", "two_state", "--means", "0.7,0.4"]
    command += ["--runs", "200", "--out", cache]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return best_time(lambda: subprocess.check_output(command, env=environment), repeats=1)


def rows() -> Iterator[Row]:
    built_in = simulated_pull(BERNOULLI, MEANS, 40)
    for role, function in (
        ("sampling", tracking),
        ("sampling", challenger),
        ("threshold", threshold),
    ):
        task = f"a simulated pull, {role}={function.__name__}"
        plain = simulated_pull(BERNOULLI, MEANS, 2, **{role: function})
        yield Row(f"{task} in plain Python", "10 µs", plain, 10e-6, 1)
        compiled = simulated_pull(BERNOULLI, MEANS, 40, **{role: numba.njit(function)})
        yield Row(f"{task} in Numba", BUILT_IN, compiled, built_in, 0.5)
    run = TrackAndStop(BERNOULLI, len(MEANS), 1e-300, sampling=tracking)
    yield Row("a live pull, sampling in plain Python", "10 µs", live_pull(run), 1e-5, 1)
    for name in SAMPLINGS[1:]:
        ours = simulated_pull(BERNOULLI, MEANS, 20, sampling=name)
        yield Row(f"a simulated pull, {name}", BUILT_IN, ours, built_in, 0)

    with tempfile.TemporaryDirectory() as cache:
        first, *later = (command_time(cache) for _ in range(4))
    task = "the first `mbproof simulate two_state --means 0.7,0.4 --runs 200`"
    yield Row(task, "a later one", first, min(later), 1 / 4.5)
