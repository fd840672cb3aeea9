"""C-tracking: explore if need be, else pull the arm furthest behind the sum of all past w*(μ̂)."""

import math

import numpy as np

from mbproof.bandit.compiling import Memory, Record, Records, inlined
from mbproof.bandit.sampling.common import SamplingRule, must_explore
from mbproof.bandit.sampling.weights import TIE, new_search, track


@inlined
def _choose(memory: Memory, known: Memory, run: Record) -> bool:
    search, due = memory
    cells, _, arms = known
    track(cells, arms, search, run.leader, run.runner_up, run.time, 0.0)
    most = -math.inf
    for index in range(len(arms)):
        due[index] += search[index].weight
        if due[index] - arms[index].count > most + TIE:
            run.next_arm, most = index, due[index] - arms[index].count
    if must_explore(arms, run):
        run.next_arm = run.neglected
    return False


class Sampling(SamplingRule):
    step = staticmethod(_choose)

    def state(self) -> tuple[Records, ...]:
        return new_search(self.arms), np.ones(self.arms)
