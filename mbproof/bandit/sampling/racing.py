"""Successive elimination: pull the remaining arms in turn, and drop the worst once it is beaten.

The stopping rule says when: it tests `run.blocker` first, and moves on only if the leader beats
that rival. A dropped arm comes back if it takes the lead, or if it blocks the stop when no other
rival remains; thresholds grow, so a rival that was beaten need not stay so.
"""

import math

import numpy as np

from mbproof.bandit.compiling import Memory, Record, Records, inlined
from mbproof.bandit.loop import NO_ARM
from mbproof.bandit.sampling.common import SamplingRule, must_explore


@inlined
def _choose(memory: Memory, known: Memory, run: Record) -> bool:
    remains, tested = memory
    arms = known[2]
    if tested[0] != NO_ARM and tested[0] != run.blocker:
        remains[tested[0]] = 0
    remains[run.leader] = 1
    worst, lowest = run.blocker, math.inf
    for index in range(len(arms)):
        if remains[index] and index != run.leader and arms[index].mean < lowest:
            worst, lowest = index, arms[index].mean
    remains[worst] = 1
    run.blocker = tested[0] = worst

    fewest = run.time
    for index in range(len(arms)):
        if remains[index] and arms[index].count < fewest:
            run.next_arm, fewest = index, arms[index].count
    if must_explore(arms, run):
        run.next_arm = run.neglected
    return False


class Sampling(SamplingRule):
    step = staticmethod(_choose)

    def state(self) -> tuple[Records, ...]:
        return np.ones(self.arms, np.int64), np.full(1, NO_ARM, np.int64)
