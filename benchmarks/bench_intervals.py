"""Intervals for unknown chains, against a local search for the same ends and against counting."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from benchmarks.timing import Row, best_time
from mbproof import compare_arms, mean_interval
from mbproof.inference.chain import UnknownChain
from mbproof.verify.claims.adversary import poisson_increments, row_allowance
from tests.inference import references as ref


def local_search(counts: np.ndarray, f: np.ndarray) -> list[float]:
    """The likelihood interval by SciPy's SLSQP, which may stop at a local optimum."""
    budget = row_allowance(counts, counts >= 0, 0.05)

    def chain(logits: np.ndarray) -> np.ndarray:
        return softmax(logits.reshape(counts.shape), axis=1)

    def signed_mean(logits: np.ndarray, sign: int) -> float:
        return sign * poisson_increments(chain(logits), f)[0]

    fits = {"type": "ineq", "fun": lambda logits: budget - ref.misfit(counts, chain(logits))}
    start = np.log(counts + 0.5).ravel()
    return [s * minimize(signed_mean, start, (s,), "SLSQP", constraints=fits).fun for s in (1, -1)]


def count_by_hand(states: np.ndarray, size: int) -> np.ndarray:
    counts, is_step = np.zeros((size, size), int), ~np.isnan(states[:-1] + states[1:])
    np.add.at(counts, (states[:-1][is_step].astype(int), states[1:][is_step].astype(int)), 1)
    return counts


def rows() -> Iterator[Row]:
    for size, steps in (2, 10**3), (2, 10**9), (10, 10**3), (10, 10**6):
        counts, f = ref.expected_counts(ref.dense(size), steps), np.arange(size, dtype=float)
        ours = best_time(partial(mean_interval, counts=counts, f=f), 20)
        theirs = best_time(partial(local_search, counts, f))
        yield Row(
            f"`mean_interval`, {size} states, {steps:,} steps", "SLSQP, no bound", ours, theirs
        )

    for name, P in ("dense", ref.dense(30)), ("sticky", 0.01 * ref.dense(30) + 0.99 * np.eye(30)):
        tables = [ref.expected_counts(P, 10**power) for power in range(2, 10)]
        slowest = max(best_time(partial(mean_interval, counts=n, f=range(30)), 2) for n in tables)
        yield Row(f"`mean_interval`, 30 {name} states, slowest n", "one second", slowest, 1.0, 1)

    chain, random = UnknownChain([0, 1]), np.random.default_rng(0)
    tables = random.poisson(np.geomspace(100, 30_000, 500)[:, None, None] * ref.flows(ref.dense(2)))
    ours = best_time(lambda: chain.bounds(tables, 0.05))
    theirs = best_time(lambda: [chain.bounds(table, 0.05) for table in tables])
    yield Row("500 two-state intervals at once", "one by one", ours, theirs)

    for size in 2, 50:
        codes = random.integers(size, size=10**7).astype(np.int8)
        with_gaps = np.where(np.arange(len(codes)) % 1000, codes, np.nan)
        masked = np.ma.masked_array(codes, np.isnan(with_gaps))
        ours = best_time(partial(compare_arms, {"a": masked}, range(size)))
        theirs = best_time(partial(count_by_hand, with_gaps, size))
        task = f"`compare_arms` with its tests, 10⁷ steps with gaps, {size} states"
        yield Row(task, "counting alone, by `np.add.at`", ours, theirs, 0)
