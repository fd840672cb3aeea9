"""lil'UCB with KL bounds: pull the arm with the highest upper bound, whose level ignores t.

That leaves the other arms with too few pulls to pass a threshold that grows with t. So whenever one
arm has the share of the pulls at which lil'UCB's own rule would stop, this pulls the leader or the
rival that keeps the run from stopping, whichever has had fewer.
"""

import math

import numpy as np

from mbproof.bandit.compiling import Memory, Record, Records, inlined
from mbproof.bandit.sampling.common import SamplingRule, must_explore, upper_bound

_BOUND = np.dtype([("count", np.int64), ("value", np.float64)])
_WIDENING = 1.5**2  # bounds half as wide again as the law of the iterated logarithm asks


@inlined
def _choose(memory: Memory, known: Memory, run: Record) -> bool:
    log_delta, bounds = memory
    cells, _, arms = known
    highest, most = -1.0, 0
    for index in range(len(arms)):
        count, bound = arms[index].count, bounds[index]
        if bound.count != count:
            level = _WIDENING * (math.log(math.log(count + 2)) - log_delta)
            bound.count, bound.value = count, upper_bound(cells, arms[index], level)
        if bound.value > highest:
            run.next_arm, highest = index, bound.value
        most = max(most, count + 1)
    if must_explore(arms, run):
        run.next_arm = run.neglected
    elif most >= 1 + (1 + 10 / len(arms)) * (run.time - most):
        is_behind = arms[run.leader].count < arms[run.blocker].count
        run.next_arm = run.leader if is_behind else run.blocker
    return False


class Sampling(SamplingRule):
    step = staticmethod(_choose)

    def constants(self) -> Memory:
        return (math.log(self.rule.delta) - math.log(5),)

    def state(self) -> tuple[Records, ...]:
        return (np.zeros(self.arms, _BOUND),)
