"""KL-LUCB: in rounds of two, pull the leader and then the rival with the highest upper bound.

The bounds are taken at the stopping rule's β, with log t in place of the mixture's penalties.
"""

import numpy as np

from mbproof.bandit.compiling import Memory, Record, Records, inlined
from mbproof.bandit.loop import NO_ARM
from mbproof.bandit.sampling.common import SamplingRule, must_explore, upper_bound
from mbproof.bandit.stopping.statistic import shared_threshold, terms_record


@inlined
def _choose(memory: Memory, known: Memory, run: Record) -> bool:
    terms, waiting = memory
    cells, _, arms = known
    if waiting[0] != NO_ARM:
        run.next_arm, waiting[0] = waiting[0], NO_ARM
    elif must_explore(arms, run):
        run.next_arm = run.neglected
    else:
        run.next_arm, level, highest = run.leader, shared_threshold(terms[0], run.time), -1.0
        for rival in range(len(arms)):
            if rival != run.leader:
                bound = upper_bound(cells, arms[rival], level)
                if bound > highest:
                    waiting[0], highest = rival, bound
    return False


class Sampling(SamplingRule):
    step = staticmethod(_choose)

    def state(self) -> tuple[Records, ...]:
        terms = terms_record(self.rule, self.arms)
        terms["log"] += terms["penalties"]
        return terms, np.full(1, NO_ARM, np.int64)
