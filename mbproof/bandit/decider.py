"""The loop driven from Python, one pull at a time, with no guard and no end."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from mbproof.bandit.compiling import Floats, Integers, Memory, Record, Records, compiled, inlined
from mbproof.bandit.functions import OwnSampling, OwnThreshold, fill, view_memory
from mbproof.bandit.loop import NO_ARM, Loop, Part, Parts
from mbproof.bandit.rule import MAX_ARMS, Rule, is_function, name_of
from mbproof.bandit.table import table_of
from mbproof.errors import whole_number
from mbproof.model import Model


def parts_of(known: Any, rule: Rule, arms: int, live: bool = False) -> Parts:
    """The stopping and sampling rules that `rule` names, to run on the part `known`."""
    if is_function(rule.threshold):
        stopping: Part = OwnThreshold(rule, known, live)
    else:
        stopping = import_module(f"mbproof.bandit.stopping.{rule.kind.module}").Stopping(rule, arms)
    if is_function(rule.sampling):
        return Parts(known, stopping, OwnSampling(rule, known, live))
    module = import_module(f"mbproof.bandit.sampling.{name_of(rule.sampling).replace('-', '_')}")
    return Parts(known, stopping, module.Sampling(rule, arms))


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
        self.time = self._next_arm = 0
        self.answer: int | None = None

    @property
    def next_arm(self) -> int:
        """A sampling rule in plain Python is consulted only now, and once for each pull."""
        if self._next_arm == NO_ARM:
            self._next_arm = self.play()[0]
        return self._next_arm

    def observe(self, arm: int, observed: int) -> None:
        if not (0 <= arm < self.arms and 0 <= observed < self._outcomes):
            raise IndexError(f"no arm {arm} or no observation {observed}")
        reported = self.source[0]
        reported[0], reported[1] = arm, observed
        self.time += 1
        if self._next_arm == NO_ARM:  # nobody asked for that choice
            self.asking = 0
        self._next_arm, answer = self.play(False)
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
        self._means = table.known(arms)
        super().__init__(parts_of(self._means, rule, arms, True), arms, len(table.limbs), seed)

    def state(self) -> State:
        ends, _, columns, _ = memory = view_memory(self._means)
        records, thresholds = self.known[2], np.full(self.arms, np.nan)
        counts, leader = records["count"], int(self.run["leader"])
        if leader == NO_ARM:
            heights = np.where(counts < 1, np.nan, records["mean"])
            columns[0] = ends[0] * (1 - heights) + ends[1] * heights
        else:
            _fill(self.known, self.runs, memory)
            self.parts.stopping.fill_thresholds(self, thresholds)  # type: ignore[attr-defined]
        means, weights, statistics = columns
        known = (counts + 1, np.maximum(counts, 0), means, None if leader == NO_ARM else leader)
        return State(self.time, *known, weights, statistics, thresholds)


@compiled
def _fill(known: Memory, runs: Records, memory: Memory) -> None:
    fill(known, runs[0], memory, True, True)
