"""What is known of arms from one known family: each one's count and mean.

Rewards are mapped onto [0, 1], which changes no KL rate.
"""

from dataclasses import dataclass

import numpy as np

from mbproof.bandit.arms.divergence import conjugate_at, find_cell, pooled_divergences
from mbproof.bandit.compiling import Floats, Integers, Memory, Record, Records, inlined
from mbproof.bandit.loop import Part

LIMB_BITS = 30
_LIMB = 2.0**-LIMB_BITS

ARM = np.dtype(
    [
        ("count", np.int64),  # N: pulls minus one, so -1 before the first
        ("sum_high", np.int64),  # the sum of the counted rewards, as three fixed-point limbs
        ("sum_middle", np.int64),
        ("sum_low", np.int64),
        ("mean", np.float64),
        ("cell", np.int64),  # the table's cell that holds the mean
        ("conjugate", np.float64),  # A* at the mean
        ("pooled_cell", np.int64),  # the cell that held the pooled mean in Z last
    ]
)


@inlined
def _count(known: Memory, run: Record, pulled: int, reward: int) -> bool:
    """Sums are integers, divided to 90 bits and rounded once, so equal means are equal floats."""
    cells, limbs, arms = known
    arm = arms[pulled]
    arm.count += 1
    count = np.uint64(arm.count)
    if count > 0:
        arm.sum_high += limbs[reward, 0]
        arm.sum_middle += limbs[reward, 1]
        arm.sum_low += limbs[reward, 2]
        bits = np.uint64(LIMB_BITS)
        high, rest = divmod(np.uint64(arm.sum_high), count)
        middle, rest = divmod((rest << bits) + np.uint64(arm.sum_middle), count)
        low = np.int64((middle << bits) + ((rest << bits) + np.uint64(arm.sum_low)) // count)
        carry = low >> 2 * LIMB_BITS
        arm.mean = (np.int64(high) + carry) * _LIMB + (low - (carry << 2 * LIMB_BITS)) * _LIMB**3
        arm.cell = find_cell(cells, arm.cell, arm.mean)
        arm.conjugate = conjugate_at(cells, arm.cell, arm.mean, 0.0)[0]

    leader = runner_up = neglected = 0
    first = second = -1.0
    fewest = arms[0].count
    for index in range(len(arms)):
        mean = arms[index].mean
        if mean > first:
            leader, first, runner_up, second = index, mean, leader, first
        elif mean > second:
            runner_up, second = index, mean
        if arms[index].count < fewest:
            neglected, fewest = index, arms[index].count
    if fewest < 1:
        while arms[run.next_arm].count >= 1:
            run.next_arm += 1
        return False
    run.leader, run.runner_up, run.neglected = leader, runner_up, neglected
    return True


@inlined
def statistic(cells: Floats, leader: Record, rival: Record) -> float:
    """Z of the leader against a rival."""
    if leader.mean == rival.mean:
        return 0.0
    share, odds = rival.count / (leader.count + rival.count), rival.count / leader.count
    above, below, _, rival.pooled_cell = pooled_divergences(
        cells, leader, rival, share, odds, rival.pooled_cell
    )
    return float(leader.count * above + rival.count * below)


@dataclass(frozen=True, eq=False)
class Means(Part):
    """Its memory is the table's `cells`, `limbs` with a row for each observation, and the arms."""

    cells: Floats
    limbs: Integers
    arms: int
    ends: tuple[float, float]  # the least and the greatest reward
    step = staticmethod(_count)

    def constants(self) -> Memory:
        return self.cells, self.limbs

    def state(self) -> tuple[Records, ...]:
        arms = np.zeros(self.arms, ARM)
        arms["count"] = -1
        return (arms,)
