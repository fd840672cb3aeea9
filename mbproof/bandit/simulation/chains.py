"""Simulated Markov arms, from any transition matrices, as the loop's source of pulls.

Each arm of each run has a random stream of its own (SplitMix64), fixed by the seed and the two
indices. So no result depends on how runs are shared out, and all rules meet the same rewards.
"""

from dataclasses import dataclass
from threading import Event

import numpy as np

from mbproof.bandit.compiling import Floats, Integers, Memory, Record, inlined
from mbproof.bandit.loop import NO_ARM, Loop, Parts

# A run's results are a row of integers: these, then the pulls of each arm, then the arms named if
# there are several.
STOPPING_TIME, ANSWER, PULLS = range(3)

_CHAIN = np.dtype([("stream", np.uint64), ("state", np.int64), ("pulls", np.int64)])
_BATCH = np.dtype(
    [
        ("key", np.uint64, 2),
        ("first", np.int64),  # the number of its first run
        ("max_pulls", np.int64),
        ("done", np.int64),  # runs that have ended
        ("budget", np.int64),  # pulls before the loop returns to Python
    ]
)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ARM_STEPS_AT_ONCE = 1_000_000  # between two looks at whether the job is cancelled
_INTERPRETED_PULLS_AT_ONCE = 100
_MARGIN = 6  # records, so that no cache line is shared with another thread's memory


def cumulative_laws(transitions: Floats, starts: Floats) -> Floats:
    """Entry [a, x] is the distribution function of arm a's step from x; the last, of its start."""
    cumulative = np.concatenate([transitions, starts[:, None]], axis=1).cumsum(axis=2)
    # Dividing makes the last step up end at exactly 1, so no state of probability 0 is drawn.
    return np.ascontiguousarray(cumulative / cumulative[..., -1:])


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs. The parts observe states, drawn from `cumulative_laws`.

    `length` is about how many pulls a run takes, and only sets the size of batches. A stopping rule
    that names several arms, `top` of them, keeps them last in its memory.
    """

    parts: Parts
    cumulative: Floats
    seed: int
    max_pulls: int
    length: float
    top: int = 1

    @property
    def is_interpreted(self) -> bool:
        return any(part.is_interpreted for part in self.parts)

    def compile(self) -> None:
        _SimulatedLoop(self, 0, np.zeros((0, PULLS), np.int64)).play()

    def run(self, first: int, results: Integers, cancelled: Event | None = None) -> Integers:
        """Fill `results` with the runs numbered from `first`, each as soon as it ends."""
        stopping, budget = self.parts.stopping, _ARM_STEPS_AT_ONCE // len(self.cumulative)
        size = -(-len(results) // stopping.lanes)
        starts = range(0, len(results), size)
        loops = [_SimulatedLoop(self, first + at, results[at : at + size]) for at in starts]
        while loops and not (cancelled and cancelled.is_set()):
            for loop in loops:
                loop.batch["budget"] = _INTERPRETED_PULLS_AT_ONCE if self.is_interpreted else budget
            if stopping.lanes == 1:
                loops[0].play()
            elif asking := [loop for loop in loops if loop.advance()]:
                stopping.consult_all(asking)
            loops = [loop for loop in loops if loop.batch["done"] < loop.wanted]
        return results


@inlined
def _scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def _draw(source: Memory, known: Memory, run: Record) -> tuple[int, int]:
    cumulative, chains, batches, results, named, block, fresh = source
    batch = batches[0]
    if run.answer != NO_ARM or run.time >= batch.max_pulls:
        for arm in range(len(chains)):
            results[batch.done, PULLS + arm] = chains[arm].pulls
        for place in range(len(named)):
            arm = NO_ARM if run.answer == NO_ARM else named[place]
            results[batch.done, PULLS + len(chains) + place] = arm
        results[batch.done, ANSWER] = run.answer
        results[batch.done, STOPPING_TIME] = run.time  # last, since it marks the row as whole
        batch.done += 1
        for word in range(len(block)):
            block[word] = fresh[word]
    if batch.done == len(results) or batch.budget == 0:
        return NO_ARM, 0
    batch.budget -= 1
    if run.time == 0:
        run.number = batch.first + batch.done
        seed = _scramble(batch.key[0] + np.uint64(run.number) * _GOLDEN) ^ batch.key[1]
        for arm in range(len(chains)):
            chains[arm].stream = _scramble(seed + np.uint64(arm) * _GOLDEN)
            chains[arm].state, chains[arm].pulls = cumulative.shape[2], 0

    arm = run.next_arm
    chain = chains[arm]
    chain.stream += _GOLDEN
    uniform = np.int64(_scramble(chain.stream) >> np.uint64(11)) * 2.0**-53
    state, length = 0, cumulative.shape[2]
    while length > 1:  # a binary search with no branch to mispredict
        half = length // 2
        state += half * (cumulative[arm, chain.state, state + half - 1] <= uniform)
        length -= half
    chain.state = state
    chain.pulls += 1
    return arm, state


class _SimulatedLoop(Loop):
    draw = staticmethod(_draw)

    def __init__(self, job: Job, first: int, results: Integers) -> None:
        super().__init__(job.parts, job.seed)
        chains, batches = (
            np.zeros(length + 2 * _MARGIN, kind)[_MARGIN:-_MARGIN]
            for length, kind in ((len(job.cumulative), _CHAIN), (1, _BATCH))
        )
        batches[0] = (self.seed.generate_state(2, np.uint64), first, job.max_pulls, 0, 0)
        self.batch, self.wanted = batches[0], len(results)
        named = self.stopping[-1] if job.top > 1 else np.zeros(0, np.int64)
        self.source = (job.cumulative, chains, batches, results, named, self.block, self.fresh)
