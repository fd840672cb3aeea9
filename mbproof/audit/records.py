"""What an audit returns. Arms go by the names that the log gives them."""

import math
from dataclasses import astuple, dataclass

from mbproof.audit.log import Label
from mbproof.bandit.decider import State
from mbproof.bandit.rule import INTERVALS, Rule
from mbproof.report.blocks import Block, Bullets, Heading, Paragraph, Table
from mbproof.report.numbers import number
from mbproof.report.printable import Printable
from mbproof.report.verdict import Check, Verdict

_MOST_ARMS_SHOWN = 30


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
class Audit(Printable):
    """Two separate findings: whether the log follows the rule, and whether its answer is justified.

    Attributes
    ----------
    pulls : int
        The length of the log.
    rule : Rule
        The rule replayed. Where C or Γ was not stated, it holds the least that can be valid.
    stopped : bool
        Whether the run claims to have stopped with an answer.
    departure : Departure or None
        The first decision that the rule rules out.
    wrong_pulls : int
        How many pulls were of a wrong arm.
    constants : (float, float) or None
        The range of C that gives the paper's rule this very stop, if C was not stated.
    answer : int, str or None
        The answer given, or else the arm with the highest mean.
    justified : bool
        Whether the data show `answer` to be the best arm at δ, given the `assumptions`.
    least_delta : float
        The least δ at which they do given the generator, and 1 if there is none.
    arms : tuple of ArmState
        Each arm at the end of the log.
    checks : tuple of Check
        Verdicts on sampling, stopping, a stated constant, the intervals, the fit and the answer.
    hints : tuple of str
        Known mistakes or settings that would explain a departure.
    assumptions : tuple of str
        What a justified answer rests on.

    Examples
    --------
    >>> pulls = [(0, 1), (1, 0), (0, 1), (1, 0)]
    >>> audit = audit_trace(pulls, load("bernoulli"), 0.1)
    >>> audit.departure.kind, audit.justified
    ('early stop', False)
    """

    pulls: int
    rule: Rule
    stopped: bool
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
        """Whether no pull, stop or answer is shown to depart from the rule.

        Examples
        --------
        >>> audit_trace([(0, 1), (1, 0)], load("bernoulli"), 0.1, unfinished=True).follows_rule
        True
        """
        return self.departure is None

    @property
    def passed(self) -> bool:
        """Whether no check is refuted, and the check of the stop is not left undecided.

        Examples
        --------
        >>> audit_trace([(0, 1), (1, 0)], load("bernoulli"), 0.1).passed
        False
        """
        return not self._named(Verdict.REFUTED) and "stopping" not in self._named(Verdict.UNDECIDED)

    def describe(self) -> list[Block]:
        """The verdicts, the first departure from the rule, hints at its cause, and the outcome."""
        rule, first = self.rule, self.departure
        against = f"{rule.sampling} with the {rule.threshold} threshold"
        if rule.threshold == INTERVALS:
            against = "the rule of BestArm"
        blocks: list[Block] = [
            Paragraph(
                f"{self.pulls:,} pulls of {len(self.arms):,} arms ({self.arms[0].arm} to "
                f"{self.arms[-1].arm}), against {against} at δ = {number(rule.delta)}"
            ),
            Table(
                ("verdict", "statement", "evidence"),
                [(check.verdict, check.statement, check.evidence) for check in self.checks],
            ),
        ]
        if first:
            blocks.append(Heading(f"First departure: pull {first.pull:,} ({first.kind})"))
            blocks.append(Paragraph(first.statement))
        time, arms = (first.time, first.arms) if first else (self.pulls, self.arms)
        rows = [
            (str(arm), *("" if value is None else number(value) for value in values))
            for arm, *values in map(astuple, arms[:_MOST_ARMS_SHOWN])
        ]
        shown = f", for the first {len(rows)} arms" * (len(arms) > len(rows))
        width = 3 if rule.threshold == INTERVALS else None
        shown += "" if width else " (Z and β are the leader's against each)"
        columns = ("arm", "N", "mean", "w*", "w* − N/t", "Z", "β")
        blocks += [
            Paragraph(f"After t = {time:,} pulls{shown}:"),
            Table(columns[:width], [row[:width] for row in rows]),
            *map(Paragraph, self.hints),
        ]
        if self.assumptions:
            subject = "The answer" if isinstance(self.answer, tuple) else f"Arm {self.answer}"
            blocks.append(Paragraph(f"{subject} is justified on the assumptions that:"))
        return [*blocks, Bullets(self.assumptions), Paragraph(self._outcome())]

    def _named(self, verdict: Verdict) -> list[str]:
        return [check.name for check in self.checks if check.verdict == verdict]

    def _outcome(self) -> str:
        if refuted := self._named(Verdict.REFUTED):
            return f"Failed. Refuted: {', '.join(refuted)}."
        if not self.passed:
            return "Not passed: it is undecided whether the run stops when the rule does."
        if not self.stopped:
            return "No fault so far. The run has given no answer."
        rest = self._named(Verdict.UNDECIDED) + self._named(Verdict.NOT_APPLICABLE)
        return "Passed." + f" Left open: {', '.join(rest)}." * bool(rest)
