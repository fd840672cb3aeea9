"""Simulated Markov arms, pulled by the decision kernel.

Each arm of each run has a random stream of its own (SplitMix64), fixed by the seed and the two
indices. So no result depends on how runs are shared out, and all rules meet the same rewards.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mbproof.bandit.decider import kernel_memory
from mbproof.bandit.kernel import Limbs, advance, reset
from mbproof.bandit.layout import Arms, Cells, compiled, inlined
from mbproof.bandit.rule import Rule

Integers = NDArray[np.int64]
Words = NDArray[np.uint64]
# A run's results are a row of integers: these, then the pulls of each arm.
STOPPING_TIME, ANSWER, PULLS = range(3)

_CHAIN = np.dtype([("stream", np.uint64), ("state", np.int64)])
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ARM_STEPS_AT_ONCE = 1_000_000  # between two looks at whether the job is called off


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs. `cumulative[a, x]` is the distribution function of arm a's next
    state from x; row x = size is that of its first. `limbs` has a row for each state."""

    cells: Cells
    limbs: Limbs
    cumulative: NDArray[np.float64]
    key: Words
    rule: Rule
    max_pulls: int
    called_off: list[bool] = field(default_factory=list)

    def run(self, first: int, results: Integers) -> Integers:
        """Fill `results` with the runs numbered from `first`, each as soon as it ends."""
        arms = len(self.cumulative)
        records, run = map(_set_apart, kernel_memory(arms, self.rule))
        state = (records, run, _set_apart(np.zeros(arms, _CHAIN)))
        tables = (self.cells, self.limbs, self.cumulative, self.key)
        done, budget = 0, _ARM_STEPS_AT_ONCE // arms
        while done < len(results) and not self.called_off:
            done += _play(*tables, *state, first + done, self.max_pulls, budget, results[done:])
        return results


def _set_apart(records: Arms) -> Arms:
    """A copy that shares no cache line with another thread's memory."""
    margin = 128 // records.itemsize + 1
    copy = np.zeros(len(records) + 2 * margin, records.dtype)[margin:-margin]
    copy[:] = records
    return copy


@inlined
def _scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def _pull(cumulative: NDArray[np.float64], chains: Arms, arm: int) -> int:
    chain = chains[arm]
    chain.stream += _GOLDEN
    uniform = np.int64(_scramble(chain.stream) >> np.uint64(11)) * 2.0**-53
    state, length = 0, cumulative.shape[2]
    while length > 1:  # a binary search with no branch to mispredict
        half = length // 2
        state += half * (cumulative[arm, chain.state, state + half - 1] <= uniform)
        length -= half
    chain.state = state
    return state


@compiled
def _play(
    cells: Cells,
    limbs: Limbs,
    cumulative: NDArray[np.float64],
    key: Words,
    arms: Arms,
    runs: Arms,
    chains: Arms,
    first: int,
    max_pulls: int,
    budget: int,
    results: Integers,
) -> int:
    """Make up to `budget` pulls, going on with a run in progress; return how many runs ended."""
    run, done = runs[0], 0
    for _ in range(budget):
        if run.time == 0:
            reset(arms, run)
            seed = _scramble(key[0] + np.uint64(first + done) * _GOLDEN) ^ key[1]
            for arm in range(len(chains)):
                chains[arm].stream = _scramble(seed + np.uint64(arm) * _GOLDEN)
                chains[arm].state = cumulative.shape[2]
        advance(cells, limbs, arms, run, run.next_arm, _pull(cumulative, chains, run.next_arm))
        if run.answer >= 0 or run.time >= max_pulls:
            for arm in range(len(arms)):
                results[done, PULLS + arm] = arms[arm].count + 1
            results[done, ANSWER] = run.answer
            results[done, STOPPING_TIME] = run.time  # last, since it marks the row as whole
            run.time = 0
            done += 1
            if done == len(results):
                break
    return done
