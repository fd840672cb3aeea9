"""Each job on an input and on one ten times as large, as a command and from Python."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.bench_commands import process_time
from benchmarks.timing import Row, best_time
from mbproof import BestArm, Model, check_claim, compare_arms, load, simulate

SMALL = "a tenth of the size"
VARIANCE = "variance(t) <= c"
HOEFFDING = "tail(n, m) <= exp(-n*(m - mean(0))^2)"


def counts(states: int) -> np.ndarray:
    return np.random.default_rng(states).integers(1, 30, (states, states))


def model(states: int) -> Model:
    return Model(counts(states), normalize=True)


def coins(arms: int) -> list[float]:
    return [0.6, *np.linspace(0.5, 0.2, arms - 1).round(3).tolist()]


def walks(steps: int, states: int) -> np.ndarray:
    """Three arms, one a column, which go round a ring of states."""
    return np.random.default_rng(1).integers(-1, 2, (steps, 3)).cumsum(axis=0) % states


def live(arms: int) -> None:
    run, means, random = BestArm(arms, [0, 1], 0.05), coins(arms), np.random.default_rng(2)
    while not run.done:
        arm = run.next_arm()
        run.observe(arm, int(random.random() < means[arm]))


def in_python(scale: int) -> dict[str, partial]:
    coin, size = load("bernoulli"), 3 * scale
    hoeffding = {"n": range(1, 20 * scale + 1), "m": ("mean(0)", 1)}
    members = {"means": [size * 0.55, size * 0.45, size * 0.3], "delta": 0.1, "runs": 5}
    return {
        "`check_claim`, best bound on the variance, 20 states": partial(
            lambda: check_claim(model(2 * scale), VARIANCE, best="c")
        ),
        "`check_claim`, a tail bound to n = 200": partial(
            lambda: check_claim(load("two_state"), HOEFFDING, hoeffding)
        ),
        "`compare_arms`, 3 × 10⁶ steps": partial(
            compare_arms, dict(enumerate(walks(100_000 * scale, 3).T)), range(3)
        ),
        "`compare_arms`, 30 states": partial(
            compare_arms, dict(enumerate(walks(100_000, size).T)), range(size)
        ),
        "a live `BestArm` to its answer, 30 arms": partial(live, size),
        "200 simulated runs of `BestArm`, 30 arms": partial(
            simulate, coin, coins(size), 0.1, 200, threshold="intervals", workers=1
        ),
        "5 simulated runs of `BestArm`, 30 states": partial(
            simulate, model(size), **members, threshold="intervals", workers=1
        ),
    }


def commands(folder: Path, scale: int) -> dict[str, list[str]]:
    for states in (2 * scale, 3 * scale):
        np.savetxt(folder / f"{states}.csv", counts(states), "%d", ",")
    log = f"log{scale}.csv"
    np.savetxt(folder / log, walks(10_000 * scale, 3), "%d", ",", header="a,b,c", comments="")
    rules = [f"--sampling={name}" for name in ("tracking", "top-two", "lucb")]
    race = ["simulate", "bernoulli", "--means", ",".join(map(str, coins(3 * scale))), "--runs=50"]
    return {
        "`check`, best bound on the variance, 20 states": [
            *("check", f"{2 * scale}.csv", "--normalize", VARIANCE, "--best=c")
        ],
        "`appendix`, 30 states": ["appendix", f"{3 * scale}.csv", "--normalize"],
        "`eval`, a table of 10,000 θ": ["eval", "four_state", f"--theta=0:{scale}:0.001", "--csv"],
        "`best`, 100,000 rows of 3 arms, with a figure": ["best", log, "--plot=best.png"],
        "`fit`, 100,000 rows": ["fit", log, "--only=a"],
        "`simulate`, 50 runs of 6 rules, 30 arms": [*race, *rules],
    }


def rows() -> Iterator[Row]:
    small, large = in_python(1), in_python(10)
    for task in large:
        small[task]()  # compiles
        yield Row(task, SMALL, best_time(large[task]), best_time(small[task]), 0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        inputs = commands(folder, 10), commands(folder, 1)
        for task in inputs[0]:
            times = (process_time(folder, "-m", "mbproof", *i[task], repeats=3) for i in inputs)
            yield Row(task, SMALL, *times, 0)
