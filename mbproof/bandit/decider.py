"""The loop driven from Python, one pull at a time, with no guard and no end."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from mbproof.bandit.arms.means import Means, statistic
from mbproof.bandit.arms.table import table_of
from mbproof.bandit.compiling import Floats, Integers, Memory, Record, Records, compiled, inlined
from mbproof.bandit.loop import NO_ARM, Loop, Part, Parts
from mbproof.bandit.rule import MAX_ARMS, Rule
from mbproof.bandit.sampling.weights import new_search, track
from mbproof.errors import whole_number
from mbproof.model import Model


def parts_of(known: Part, rule: Rule, arms: int) -> Parts:
    """The stopping and sampling rules that `rule` names, to run on what is `known`."""
    stopping = import_module(f"mbproof.bandit.stopping.{rule.kind.module}")
    sampling = import_module(f"mbproof.bandit.sampling.{rule.sampling.replace('-', '_')}")
    return Parts(known, stopping.Stopping(rule, arms), sampling.Sampling(rule, arms))


@inlined
def _take_reported(source: Memory, known: Memory, run: Record) -> tuple[int, int]:
    reported = source[0]
    arm, reported[0] = reported[0], NO_ARM
    return arm, reported[1]


class LiveLoop(Loop):
    """After each `observe`, `answer` is the arm that the rule would name, or None, and `next_arm`
    the one it would pull otherwise. An observation is a number below `outcomes`."""

    draw = staticmethod(_take_reported)

    def __init__(self, parts: Parts, arms: int, outcomes: int, seed: int | None = None) -> None:
        super().__init__(parts, seed)
        self.arms, self._outcomes = arms, outcomes
        self.source = (np.array([NO_ARM, 0], np.int64),)
        self.time = self.next_arm = 0
        self.answer: int | None = None

    def observe(self, arm: int, observed: int) -> None:
        if not (0 <= arm < self.arms and 0 <= observed < self._outcomes):
            raise IndexError(f"no arm {arm} or no observation {observed}")
        reported = self.source[0]
        reported[0], reported[1] = arm, observed
        self.time += 1
        self.next_arm, answer = self.play()
        self.answer = None if answer == NO_ARM else answer


@dataclass(frozen=True, eq=False)
class State:
    """What the rule sees after `time` pulls, an entry for each arm.

    `counts` holds N, the pulls less the first, and `means` the means of those rewards. `statistics`
    and `thresholds` hold Z and β of the leader against each rival, and NaN at the leader itself.
    Until every arm has two pulls there is no leader, and they and the `weights` w* are NaN.
    """

    time: int
    pulls: Integers
    counts: Integers
    means: Floats
    leader: int | None
    weights: Floats
    statistics: Floats
    thresholds: Floats


class Decider(LiveLoop):
    """The live loop on arms of a known family. It observes levels of reward (see `Rewards`)."""

    def __init__(self, model: Model, arms: int, rule: Rule, seed: int | None = None) -> None:
        arms = whole_number("the number of arms", arms, 2, MAX_ARMS)
        self.table = table = table_of(model)
        parts = parts_of(Means(table.cells, table.limbs, arms), rule, arms)
        super().__init__(parts, arms, len(table.limbs), seed)

    def state(self) -> State:
        records, leader = self.known[2], int(self.run["leader"])
        counts, columns = records["count"], np.full((3, self.arms), np.nan)
        rewards = self.table.rewards
        means = rewards.values[0] * (1 - records["mean"]) + rewards.values[-1] * records["mean"]
        means[counts < 1] = np.nan
        if leader != NO_ARM:
            _describe(self.known, new_search(self.arms), self.runs, columns)
            stopping: Any = self.parts.stopping
            stopping.fill_thresholds(self, columns[2])
        known = (counts + 1, np.maximum(counts, 0), means)
        return State(self.time, *known, None if leader == NO_ARM else leader, *columns)


@compiled
def _describe(known: Memory, search: Records, runs: Records, columns: Floats) -> None:
    cells, _, arms = known
    run = runs[0]
    track(cells, arms, search, run.leader, run.runner_up, run.time, 0.0)
    for index in range(len(arms)):
        columns[0, index] = search[index].weight
        if index != run.leader:
            columns[1, index] = statistic(cells, arms[run.leader], arms[index])
