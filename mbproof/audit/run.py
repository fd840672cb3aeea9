"""A log with all that is said about it, and what a check of it finds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mbproof.audit.log import PullLog
from mbproof.audit.records import Departure, arm_states
from mbproof.audit.replay import Replay
from mbproof.bandit.decider import State
from mbproof.bandit.rule import Rule
from mbproof.model import Model
from mbproof.report.verdict import Verdict

FIRST_LOOK = 2000  # pulls; enough to discard most explanations


class AuditFinding(NamedTuple):
    verdict: Verdict
    evidence: str
    departure: Departure | None = None
    hints: tuple[str, ...] = ()
    constants: tuple[float, float] | None = None


@dataclass(frozen=True)
class Run:
    """`ending` is "stopped", "undecided" (at its cap), "misfit", "unconfirmed" or "open".

    Unless `stated`, the rule's C or Γ is the least valid one. `own` runs use mbproof's bound on r.
    A run that `confirms` goes on after its rule stops, until the intervals agree.
    """

    model: Model
    log: PullLog
    rule: Rule
    ending: str
    margin: float
    stated: bool = True
    own: bool = True
    count_first_reward: bool = False
    answer: int | None = None
    confirms: bool = False

    @property
    def is_iid(self) -> bool:
        return not np.ptp(self.model.float_P, axis=0).any()

    def name(self, arm: Any) -> str:
        return f"arm {self.log.labels[arm]}"

    def replay(self, pulls: int | None = None, **changes: Any) -> Replay:
        log = self.log
        settings: dict[str, Any] = {"count_first_reward": self.count_first_reward} | changes
        seen = log.arms[:pulls], log.levels[:pulls]
        return Replay(self.model, len(log.labels), self.rule, *seen, margin=self.margin, **settings)

    def refuted(
        self, kind: str, pull: int, state: State, statement: str, *hints: str
    ) -> AuditFinding:
        arms = arm_states(state, self.log.labels)
        departure = Departure(kind, pull, state.time, statement, arms)
        return AuditFinding(Verdict.REFUTED, statement, departure, hints)
