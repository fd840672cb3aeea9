"""Pull the arms in turn."""

from mbproof.bandit.compiling import Memory, Record, inlined
from mbproof.bandit.sampling.common import SamplingRule


@inlined
def _choose(memory: Memory, known: Memory, run: Record) -> bool:
    run.next_arm = run.neglected
    return False


class Sampling(SamplingRule):
    step = staticmethod(_choose)
