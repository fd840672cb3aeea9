"""Top two: half of a leader's turns go to itself, and half to the rival with the least Z."""

import math

import numpy as np

from mbproof.bandit.arms.means import statistic
from mbproof.bandit.compiling import Memory, Record, Records, inlined
from mbproof.bandit.sampling.common import SamplingRule, must_explore


@inlined
def _choose(memory: Memory, known: Memory, run: Record) -> bool:
    turns = memory[0]  # how often each arm has led
    cells, _, arms = known
    if must_explore(arms, run):
        run.next_arm = run.neglected
        return False
    turns[run.leader] += 1
    run.next_arm, least = run.leader, math.inf
    if turns[run.leader] % 2:
        for rival in range(len(arms)):
            if rival != run.leader:
                z = statistic(cells, arms[run.leader], arms[rival])
                if z < least:
                    run.next_arm, least = rival, z
    return False


class Sampling(SamplingRule):
    step = staticmethod(_choose)

    def state(self) -> tuple[Records, ...]:
        return (np.zeros(self.arms, np.int64),)
