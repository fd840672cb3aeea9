"""What an audit returns. Arms go by the names that the log gives them."""

import math
from dataclasses import dataclass

from mbproof.audit.log import Label
from mbproof.bandit.decider import State
from mbproof.bandit.rule import Rule
from mbproof.report.blocks import Block, Paragraph, Table
from mbproof.report.described import Described
from mbproof.report.verdict import Check, Verdict


@dataclass(frozen=True)
class ArmState:
    """N, μ̂, w* and w* − N/t, with the Z and β of the leader against this arm; None if undefined."""

    arm: Label
    count: int
    mean: float | None
    weight: float | None
    score: float | None
    statistic: float | None
    threshold: float | None


def arm_states(state: State, labels: tuple[Label, ...]) -> tuple[ArmState, ...]:
    scores = state.weights - state.counts / state.time
    columns = (state.means, state.weights, scores, state.statistics, state.thresholds)
    return tuple(
        ArmState(label, int(count), *(None if math.isnan(x) else float(x) for x in numbers))
        for label, count, *numbers in zip(labels, state.counts, *columns, strict=True)
    )


@dataclass(frozen=True)
class Departure:
    """A decision that the rule rules out, taken when `arms` stood as shown, after `time` pulls.

    `kind` is "initial", "forced", "tracking" or "uniform" for a pull of the wrong arm; else "late
    stop", "early stop" or "answer". `pull` counts from 1: the pull at fault, or the log's last.
    """

    kind: str
    pull: int
    time: int
    statement: str
    arms: tuple[ArmState, ...]


@dataclass(frozen=True)
class Audit(Described):
    """Two separate findings: whether the log follows the rule, and whether its answer is justified.

    - `rule`: the rule replayed. Where C or Γ was not stated, it holds the least that can be valid.
    - `departure`: the first one, if any; `wrong_pulls` counts the pulls of a wrong arm.
    - `constants`: the range of C that gives the paper's rule this very stop, if C was not stated.
    - `answer`: the one given, else the arm with the highest mean; `arms` is the state at the end.
    - `justified`: whether the data show `answer` to be the best arm at δ, given the `assumptions`.
      `least_delta` is the least δ at which they do, and 1 if there is none.
    - `hints`: known mistakes or settings that would explain a departure.
    """

    pulls: int
    rule: Rule
    departure: Departure | None
    wrong_pulls: int
    constants: tuple[float, float] | None
    answer: Label | None
    justified: bool
    least_delta: float
    arms: tuple[ArmState, ...]
    checks: tuple[Check, ...]
    hints: tuple[str, ...]
    assumptions: tuple[str, ...]

    @property
    def follows_rule(self) -> bool:
        return self.departure is None

    @property
    def passed(self) -> bool:
        """Whether no check is refuted."""
        return all(check.verdict != Verdict.REFUTED for check in self.checks)

    def __str__(self) -> str:
        lines = [f"{check.verdict}: {check.statement}. {check.evidence}" for check in self.checks]
        return "\n".join([*lines, *self.hints])

    def describe(self) -> list[Block]:
        """The verdicts, the first departure from the rule, and hints at its cause."""
        rows = [(check.verdict, check.statement, check.evidence) for check in self.checks]
        first = [f"First departure: {self.departure.statement}"] if self.departure else []
        return [
            Table(("verdict", "statement", "evidence"), rows),
            *map(Paragraph, [*first, *self.hints]),
        ]
