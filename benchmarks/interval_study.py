"""Tables of docs/measurements.md: python -m benchmarks.interval_study [RUNS]

Widths, steps saved, the exact chance of ever missing on two states, and misses in simulated runs.
With the default 100,000 runs a chain, this takes a few minutes on one core.
"""

import itertools
import sys

import numba
import numpy as np
from scipy.optimize import brentq

from mbproof import load, mean_interval
from mbproof.inference.chain import UnknownChain
from mbproof.verify.claims.adversary import poisson_increments
from tests.inference import references as ref

ORDINARY = {
    "`two_state`": load("two_state").float_P,
    "two states, p = q = .01": ref.two_state(0.01, 0.01),
    "5 dense states": ref.dense(5),
    "10 dense states": ref.dense(10),
    "a queue of 6 states, up .25, down .4": ref.queue(6),
}
HARD = {
    "sticky: p = q = .01": ref.two_state(0.01, 0.01),
    "sticky and lopsided: p = .001, q = .05": ref.two_state(0.001, 0.05),
    "nearly periodic: p = 1, q = .95": ref.two_state(1, 0.95),
    "trapped: p = .001, q = 0": ref.two_state(0.001, 0),
    "periodic, 3 states": [[0, 1, 0], [0.25, 0, 0.75], [0, 1, 0]],
    "trapped at rate .001, 3 states": [[0.7, 0.3, 0], [0.3, 0.699, 0.001], [0, 0, 1]],
    "nearly reducible at rate .002, 3 states": [
        [0.5, 0.5, 0],
        [0.5, 0.498, 0.002],
        [0.002, 0, 0.998],
    ],
}
# A large δ, so that there are misses to count.
DELTA = 0.5
LAST_STEP, LOOKS = 20_000, {2: 50, 3: 6}
HORIZON = 300


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def width(P: np.ndarray, f: np.ndarray, steps: int) -> float:
    found = mean_interval(counts=ref.expected_counts(P, steps), f=f, delta=0.05)
    return found.upper - found.lower


def steps_saved(P: np.ndarray, f: np.ndarray, steps: int) -> float:
    ours = width(P, f, steps)
    return brentq(lambda factor: ref.published_width(P, f, factor * steps, 0.05) - ours, 1, 1000)


@numba.njit
def simulated_counts(cumulative, runs, looks, random):
    """The count table of each run at each look. Every run starts in state 0."""
    size = len(cumulative)
    tables = np.zeros((runs, len(looks), size, size), np.int32)
    for run in range(runs):
        counts, state, time = np.zeros((size, size), np.int32), 0, 0
        for look, until in enumerate(looks):
            for _ in range(until - time):
                draw, following = random.random(), 0
                for y in range(size - 1):
                    following += draw >= cumulative[state, y]
                counts[state, following] += 1
                state = following
            tables[run, look], time = counts, until
    return tables


def misses(P: np.ndarray, runs: int) -> int:
    f, random = np.linspace(0, 1, len(P)), np.random.default_rng(0)
    chain, mean = UnknownChain(f), np.clip(poisson_increments(P, f)[0].round(12), 0, 1)
    looks = np.geomspace(20, LAST_STEP, LOOKS[len(P)]).astype(int)
    tables, missed = simulated_counts(P.cumsum(axis=1), runs, looks, random), np.zeros(runs, bool)
    for look in range(len(looks)):
        distinct, which = np.unique(tables[:, look], axis=0, return_inverse=True)
        lower, upper, *_ = chain.bounds(distinct, DELTA)
        missed |= ((mean < lower) | (mean > upper))[which.ravel()]
    return int(missed.sum())


def main(runs: int) -> None:
    sizes = [10**k for k in range(3, 7)]
    show("chain", *(f"{n:,}" for n in sizes), "steps saved")
    for name, P in ORDINARY.items():
        f = np.arange(len(P), dtype=float)
        ratios = (f"{width(P, f, n) / ref.normal_width(P, f, n):.2f}" for n in sizes)
        show(name, *ratios, f"{steps_saved(P, f, 10**4):.1f}×")

    show("δ", f"greatest chance of a miss in {HORIZON} steps", "at (p, q)")
    chain, grid = UnknownChain([0, 1]), (0.003, 0.02, 0.1, 0.3, 0.6, 0.9, 1)
    pairs = [*itertools.product(grid, (0, *grid))]
    missed = ref.chance_of_ever_missing(lambda n: chain.bounds(n, DELTA)[:2], pairs, HORIZON)
    show(DELTA, f"{missed.max():.4f}", pairs[missed.argmax()])

    show("chain", "looks", f"runs that missed, of {runs:,}")
    for name, P in HARD.items():
        show(name, LOOKS[len(P)], f"{misses(np.array(P, float), runs):,}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
