"""The paper's rule, D-tracking: explore if need be, else pull the largest w*(μ̂) − N/t."""

from mbproof.bandit.compiling import Memory, Record, Records, inlined
from mbproof.bandit.sampling.common import SamplingRule, must_explore
from mbproof.bandit.sampling.weights import new_search, track


@inlined
def _choose(memory: Memory, known: Memory, run: Record) -> bool:
    cells, _, arms = known
    if must_explore(arms, run):
        run.next_arm = run.neglected
    else:
        run.next_arm = track(cells, arms, memory[0], run.leader, run.runner_up, run.time, 1.0)
    return False


class Sampling(SamplingRule):
    step = staticmethod(_choose)

    def state(self) -> tuple[Records, ...]:
        return (new_search(self.arms),)
