"""The decision kernel driven from Python, with no guard and no end, for live runs and replays."""

from dataclasses import dataclass

import numpy as np

from mbproof.bandit import kernel
from mbproof.bandit.arms.table import Floats, table_of
from mbproof.bandit.layout import ARM, RUN, Arms
from mbproof.bandit.rule import MAX_ARMS, THRESHOLDS, Rule
from mbproof.errors import whole_number
from mbproof.model import Model


@dataclass(frozen=True, eq=False)
class State:
    """What the rule sees after `time` pulls, an entry for each arm.

    `counts` holds N, the pulls less the first, and `means` the means of those rewards. `statistics`
    and `thresholds` hold Z and β of the leader against each rival, and NaN at the leader itself.
    Until every arm has two pulls there is no leader, and they and the `weights` w* are NaN.
    """

    time: int
    pulls: Arms
    counts: Arms
    means: Floats
    leader: int | None
    weights: Floats
    statistics: Floats
    thresholds: Floats


def kernel_memory(arms: int, rule: Rule) -> tuple[Arms, Arms]:
    """The kernel's record of each arm, and of the run, before any pull."""
    records, run = np.zeros(arms, ARM), np.zeros(1, RUN)
    records["count"] = -1
    run["threshold"], run["uniform"] = THRESHOLDS.index(rule.threshold), rule.sampling == "uniform"
    run["offset"], run["slope"] = rule.coefficients(arms)
    run["scale"] = rule.scale
    return records, run


class Decider:
    """After each `observe`, `answer` is the arm that the rule would name, or None, and `next_arm`
    the one it would pull otherwise."""

    def __init__(self, model: Model, arms: int, rule: Rule) -> None:
        self.arms = whole_number("the number of arms", arms, 2, MAX_ARMS)
        self.table = table_of(model)
        self.time = self.next_arm = 0
        self.answer: int | None = None
        self._levels = len(self.table.limbs)
        self._memory = (self.table.cells, self.table.limbs, *kernel_memory(self.arms, rule))
        # Compile now, and not half-way through recording the first pull.
        kernel.observe(*self._memory[:2], *kernel_memory(2, rule), 0, 0)

    def observe(self, arm: int, level: int) -> None:
        """Count a pull of `arm` whose reward has this level (see `table.rewards`)."""
        if not (0 <= arm < self.arms and 0 <= level < self._levels):
            raise IndexError(f"no arm {arm} or no reward level {level}")
        self.next_arm, answer = kernel.observe(*self._memory, arm, level)
        self.answer = None if answer < 0 else answer
        self.time += 1

    def state(self) -> State:
        cells, _, records, run = self._memory
        counts = records["count"]
        leader, columns = None, np.full((3, self.arms), np.nan)
        if counts.min() >= 1:
            leader = kernel.describe(cells, records, run, columns)
        rewards = self.table.rewards
        means = rewards.values[0] * (1 - records["mean"]) + rewards.values[-1] * records["mean"]
        if leader is None:
            means[counts < 1] = np.nan
        return State(self.time, counts + 1, np.maximum(counts, 0), means, leader, *columns)
