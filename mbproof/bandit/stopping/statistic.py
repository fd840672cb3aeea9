"""The stopping rule of every built-in threshold: stop when Z > max(0, β) against every rival."""

import math
from typing import TYPE_CHECKING

import numpy as np

from mbproof.bandit.arms.means import statistic
from mbproof.bandit.compiling import Floats, Memory, Record, Records, compiled, helper, inlined
from mbproof.bandit.loop import NO_ARM, Loop, Part
from mbproof.bandit.stopping.penalty import PENALTY, penalty, penalty_floor, renew_floor

if TYPE_CHECKING:
    from mbproof.bandit.rule import Rule

_TERMS = np.dtype(
    [
        *((name, np.float64) for name in ("offset", "log", "log_log", "penalties")),  # `Terms`
        ("scale", np.float64),
        ("floor", np.float64),  # below the part of β that all pairs share, from now on
    ]
)


def terms_record(rule: "Rule", arms: int) -> Records:
    return np.array([(*rule.terms(arms), rule.scale, 0.0)], _TERMS)


@inlined
def shared_threshold(terms: Record, time: int) -> float:
    log_time = math.log(time)
    shared = terms.offset + terms.log * log_time + terms.log_log * math.log(log_time + 1)
    return float(terms.scale * shared)


@helper
def threshold(memory: Memory, known: Memory, run: Record, rival: int) -> float:
    """β of the leader against a rival. Its shared part never falls, and is kept as a floor."""
    terms, penalties = memory[0][0], memory[1]
    cells, _, arms = known
    terms.floor, own = shared_threshold(terms, run.time), 0.0
    if terms.penalties:
        own = penalty(cells, arms[run.leader], penalties[run.leader])
        own += penalty(cells, arms[rival], penalties[rival])
    return float(terms.floor + terms.scale * own)


@inlined
def _stop(memory: Memory, known: Memory, run: Record) -> bool:
    terms, penalties = memory[0][0], memory[1]
    cells, _, arms = known
    leader, rival = run.leader, run.blocker
    run.answer = NO_ARM
    for _ in range(len(arms)):
        if rival != leader:
            run.blocker = rival
            z = statistic(cells, arms[leader], arms[rival])
            # Most pulls end here, at a lower bound on β that takes no logarithm.
            own = penalty_floor(arms[leader], penalties[leader])
            own += penalty_floor(arms[rival], penalties[rival])
            if z <= 0 or z <= terms.floor + terms.scale * own:
                return False
            slack = threshold(memory, known, run, rival) - z
            if slack >= 0:
                if terms.penalties:
                    renew_floor(cells, arms[leader], penalties[leader], slack / terms.scale)
                    renew_floor(cells, arms[rival], penalties[rival], slack / terms.scale)
                return False
        rival = rival + 1 if rival + 1 < len(arms) else 0
    run.answer = leader
    return False


@compiled
def _fill_thresholds(memory: Memory, known: Memory, runs: Records, thresholds: Floats) -> None:
    for rival in range(len(thresholds)):
        if rival != runs[0].leader:
            thresholds[rival] = threshold(memory, known, runs[0], rival)


class Stopping(Part):
    step = staticmethod(_stop)

    def __init__(self, rule: "Rule", arms: int) -> None:
        self.terms, self.arms = terms_record(rule, arms), arms

    def state(self) -> tuple[Records, ...]:
        return self.terms, np.zeros(self.arms, PENALTY)

    def fill_thresholds(self, loop: Loop, thresholds: Floats) -> None:
        """Write β of the leader against each rival."""
        _fill_thresholds(loop.stopping, loop.known, loop.runs, thresholds)
