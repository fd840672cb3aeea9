"""Track-and-Stop's cost a pull, beside nested bisection in Numba, and how it scales."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import nested_bisection
from benchmarks.timing import Row, best_time
from mbproof import BestArm, Family, Model, TrackAndStop, load, simulate
from mbproof.bandit.rule import Rule

BASELINE = "nested bisection, Numba"
BERNOULLI = Family(Model([[0.5, 0.5], [0.5, 0.5]]))
MEANS = [0.5, 0.45, 0.43, 0.4]
DELTA = 0.1


def baseline_pull(means: list[float], runs: int = 1) -> float:
    settings = (np.array(means), *Rule(DELTA, constant=1).coefficients(len(means)))
    nested_bisection.play(*settings, 20, 0)
    start = time.perf_counter()
    pulls = sum(nested_bisection.play(*settings, 10_000, seed) for seed in range(runs))
    return (time.perf_counter() - start) / pulls


def simulated_pull(family: Family, means: list[float], runs: int, **options: object) -> float:
    """The whole call's time, over its pulls."""

    def play() -> int:
        found = simulate(family, means, DELTA, runs, **({"workers": 1} | options))
        return int(found.stopping_times.sum())

    pulls = play()
    return best_time(play, repeats=3, budget=1.0) / pulls


def live_pull(run: BestArm | TrackAndStop, pulls: int = 100_000) -> float:
    rewards = (np.random.default_rng(0).random((len(MEANS), pulls)).T < MEANS).astype(int).tolist()
    start = time.perf_counter()
    for row in rewards:
        arm = run.next_arm()
        run.observe(arm, row[arm])
    return (time.perf_counter() - start) / pulls


def command_pull(folder: str) -> float:
    command = [sys.executable, "-m", "mbproof", "simulate", "bernoulli", "--workers", "1", "--json"]
    command += ["--means", ",".join(map(str, MEANS)), "--delta", str(DELTA), "--out", folder]
    start = time.perf_counter()
    results = json.loads(subprocess.check_output(command))["results"]
    return (time.perf_counter() - start) / sum(sum(found["stopping_times"]) for found in results)


def rows() -> Iterator[Row]:
    baseline = min(baseline_pull(MEANS) for _ in range(2))
    for threshold in ("paper", "mixture"):
        ours = simulated_pull(BERNOULLI, MEANS, 100, threshold=threshold)
        yield Row(f"a simulated pull, .5 .45 .43 .4, {threshold}", BASELINE, ours, baseline, 300)
    for task, means, runs, threshold in (
        (".3 .21 .2 .19 .18", [0.3, 0.21, 0.2, 0.19, 0.18], 200, "paper"),
        ("rare rewards, .004 .002 .001", [0.004, 0.002, 0.001], 20, "mixture"),
        ("short runs, .9 .4 .2", [0.9, 0.4, 0.2], 5000, "mixture"),
    ):
        ours = simulated_pull(BERNOULLI, means, runs, threshold=threshold)
        theirs = baseline_pull(means, 1 + runs // 200)
        yield Row(f"a simulated pull, {task}, {threshold}", BASELINE, ours, theirs)

    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "run.jsonl")
        live = partial(TrackAndStop, BERNOULLI, len(MEANS), 1e-100)
        for task, run in (
            ("a live next_arm and observe", live()),
            ("the same, with a trace", live(trace=trace)),
            ("the same, of `BestArm`", BestArm(len(MEANS), [0, 1], 1e-100)),
        ):
            yield Row(task, BASELINE, live_pull(run), baseline, 10)
        resumed = best_time(lambda: TrackAndStop.resume(trace)) / 100_000
        yield Row("resuming 100,000 pulls, a pull", BASELINE, resumed, baseline)
        task = "`mbproof simulate`, 1,000 runs of each threshold, with start-up and figure, a pull"
        yield Row(task, BASELINE, command_pull(folder), baseline, 300)

    two_states = Family(load("two_state"))
    for means, runs in (([0.5, 0.45, 0.4], 256), ([0.7, 0.4, 0.3], 1000)):
        ours, mixture = (
            simulated_pull(two_states, means, runs, threshold=name)
            for name in ("intervals", "mixture")
        )
        task = f"a simulated pull of `BestArm`, `two_state`, {' '.join(map(str, means))}"
        yield Row(task, "ours, mixture", ours, mixture, 0.2)

    P = np.random.default_rng(0).random((20, 20))
    twenty_states = Family(Model(P, np.arange(20) / 19, normalize=True))
    small = simulated_pull(two_states, MEANS, 40)
    large = simulated_pull(twenty_states, MEANS, 200)
    yield Row("a simulated pull, 20 states", "ours on 2 states", large, small, 0.5)

    def pull_an_arm(arms: int) -> float:
        means = [0.6, *np.linspace(0.55, 0.3, arms - 1)]
        runs = max(1, 300 // arms)
        return simulated_pull(twenty_states, means, runs, max_pulls=50_000) / arms

    few = pull_an_arm(4)
    for arms in (100, 1000):
        yield Row(f"a pull, over K = {arms:,} arms", "ours at K = 4", pull_an_arm(arms), few, 1)

    one, two = (simulated_pull(BERNOULLI, MEANS, 300, workers=workers) for workers in (1, 2))
    yield Row("a simulated pull, two workers", "ours on one", two, one, 1.8)
