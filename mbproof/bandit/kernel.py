"""The one decision kernel of live and simulated runs: count a pull, then stop or choose."""

import math

import numpy as np
from numpy.typing import NDArray

from mbproof.bandit.arms.divergence import conjugate_at, find_cell, pooled_divergences
from mbproof.bandit.layout import Arms, Cells, Record, compiled, helper, inlined
from mbproof.bandit.rule import THRESHOLDS
from mbproof.bandit.sampling.tracking import track
from mbproof.bandit.stopping.mixture import penalty, penalty_floor, renew_floor

LIMB_BITS = 30
Limbs = NDArray[np.int64]  # a row a reward: its three limbs, the highest first

_PAPER, _MIXTURE = THRESHOLDS.index("paper"), THRESHOLDS.index("mixture")
_LIMB = 2.0**-LIMB_BITS


@inlined
def reset(arms: Arms, run: Record) -> None:
    run.time = run.leader = run.blocker = run.next_arm = 0
    run.answer = -1
    run.floor = 0.0
    for index in range(len(arms)):
        arm = arms[index]
        arm.count = -1
        arm.sum_high = arm.sum_middle = arm.sum_low = arm.penalty_count = 0
        arm.cell = arm.pooled_cell = arm.statistic_cell = 0
        arm.share = arm.shape = 1 / (1 + math.sqrt(len(arms) - 1))
        arm.penalty_floor, arm.floor_from, arm.floor_to = 0.0, 1.0, 0.0


@inlined
def _count_reward(cells: Cells, arm: Record, limbs: Limbs, reward: int) -> None:
    """Sums are integers, divided to 90 bits and rounded once, so equal means are equal floats."""
    arm.count += 1
    count = np.uint64(arm.count)
    if count == 0:
        return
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


@inlined
def _ranking(arms: Arms) -> tuple[int, int, int]:
    """The arms with the highest mean, the next highest, and the least count; ties to the lowest."""
    leader = nearest = neglected = 0
    first = second = -1.0
    fewest = arms[0].count
    for index in range(len(arms)):
        mean, count = arms[index].mean, arms[index].count
        if mean > first:
            leader, first, nearest, second = index, mean, leader, first
        elif mean > second:
            nearest, second = index, mean
        if count < fewest:
            neglected, fewest = index, count
    return leader, nearest, neglected


@helper
def _statistic(cells: Cells, leader: Record, rival: Record) -> float:
    """Z of the leader against a rival."""
    if leader.mean == rival.mean:
        return 0.0
    share, odds = rival.count / (leader.count + rival.count), rival.count / leader.count
    above, below, _, rival.statistic_cell = pooled_divergences(
        cells, leader, rival, share, odds, rival.statistic_cell
    )
    return float(leader.count * above + rival.count * below)


@helper
def _threshold(cells: Cells, run: Record, leader: Record, rival: Record) -> float:
    """β of the leader against a rival. Its shared part never falls, and is kept as a floor."""
    own = 0.0
    if run.threshold == _MIXTURE:
        run.floor = run.scale * run.offset
        own = run.scale * (penalty(cells, leader) + penalty(cells, rival))
    elif run.threshold == _PAPER:
        run.floor = run.scale * (run.offset + run.slope * math.log(run.time))
    else:
        run.floor = run.scale * (run.offset + math.log(math.log(run.time) + 1))
    return float(run.floor + own)


@inlined
def _threshold_floor(run: Record, leader: Record, rival: Record) -> float:
    """A lower bound on max(0, β) that takes no logarithm."""
    own = penalty_floor(leader) + penalty_floor(rival)
    return max(0.0, run.floor + run.scale * own)


@helper
def _beats_all(cells: Cells, arms: Arms, run: Record) -> bool:
    """Whether Z > max(0, β) against every rival; if not, remember one to ask first next time."""
    best = arms[run.leader]
    weakest, least = 0, math.inf
    for index in range(len(arms)):
        if index != run.leader:
            arms[index].statistic = _statistic(cells, best, arms[index])
            if arms[index].statistic < least:
                weakest, least = index, arms[index].statistic
    for turn in range(len(arms)):
        run.blocker = (weakest + turn) % len(arms)
        if run.blocker == run.leader:
            continue
        rival = arms[run.blocker]
        if rival.statistic <= _threshold_floor(run, best, rival):
            return False
        slack = _threshold(cells, run, best, rival) - rival.statistic
        if slack >= 0:
            if run.threshold == _MIXTURE:
                renew_floor(cells, best, slack / run.scale)
                renew_floor(cells, rival, slack / run.scale)
            return False
    return True


@helper
def advance(cells: Cells, limbs: Limbs, arms: Arms, run: Record, pulled: int, reward: int) -> None:
    """Count a pull whose reward is row `reward` of `limbs`; set `run.answer` and `run.next_arm`."""
    _count_reward(cells, arms[pulled], limbs, reward)
    run.time += 1
    leader, nearest, neglected = _ranking(arms)
    fewest = arms[neglected].count
    if fewest < 1:
        while arms[run.next_arm].count >= 1:
            run.next_arm += 1
        return

    run.leader = leader
    best, rival = arms[leader], arms[nearest if run.blocker == leader else run.blocker]
    blocked = _statistic(cells, best, rival) <= _threshold_floor(run, best, rival)
    run.answer = -1 if blocked or not _beats_all(cells, arms, run) else leader

    if run.uniform or (fewest + len(arms) / 2) ** 2 < run.time:
        run.next_arm = neglected
    else:
        run.next_arm = track(cells, arms, leader, nearest, run.time, 1.0)


@compiled
def observe(
    cells: Cells, limbs: Limbs, arms: Arms, runs: Arms, pulled: int, reward: int
) -> tuple[int, int]:
    """`advance` for Python: the next arm and the answer."""
    run = runs[0]
    if run.time == 0:
        reset(arms, run)
    advance(cells, limbs, arms, run, pulled, reward)
    return run.next_arm, run.answer


@compiled
def describe(cells: Cells, arms: Arms, runs: Arms, columns: Cells) -> int:
    """The leader, with w* and each rival's Z and β as the rows of `columns`. Needs every N ≥ 1."""
    run = runs[0]
    leader, nearest, _ = _ranking(arms)
    track(cells, arms, leader, nearest, run.time, 0.0)
    for index in range(len(arms)):
        columns[0, index] = arms[index].weight
        if index != leader:
            columns[1, index] = _statistic(cells, arms[leader], arms[index])
            columns[2, index] = _threshold(cells, run, arms[leader], arms[index])
    return leader
