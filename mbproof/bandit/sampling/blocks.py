"""For unknown chains: a block of whichever of the leader and its rival is more in the way."""

from mbproof.bandit.arms.unknown import find_pair, reach
from mbproof.bandit.compiling import Memory, Record, inlined
from mbproof.bandit.loop import Part

_LEAST_BLOCK = 8
_BLOCK_DIVISOR = 64  # of the arm's pulls so far
# An interval that reaches a possible trap does not narrow, and would otherwise take every pull.
_GREATEST_ODDS = 8


@inlined
def _choose(memory: Memory, known: Memory, run: Record) -> bool:
    arms, _, plans = known[-3:]
    find_pair(known, run)  # a look may have changed it
    leader, rival = arms[run.leader], arms[run.blocker]
    is_leader = reach(leader.below, leader) >= reach(rival.above, rival)
    if max(leader.pulls, rival.pulls) > _GREATEST_ODDS * min(leader.pulls, rival.pulls):
        is_leader = leader.pulls < rival.pulls
    run.next_arm = run.leader if is_leader else run.blocker
    plans[0].block_end = run.time + _LEAST_BLOCK + arms[run.next_arm].pulls // _BLOCK_DIVISOR
    return False


class Sampling(Part):
    step = staticmethod(_choose)
