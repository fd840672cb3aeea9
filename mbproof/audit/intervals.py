"""What the data show with no generator: the intervals of `compare_arms`, and runs of `BestArm`."""

from collections import Counter
from typing import Any

from mbproof.audit.records import ArmState, Audit
from mbproof.bandit.live.comparing import compare_pulls
from mbproof.bandit.live.conclusions import conclude_from, notes_of
from mbproof.bandit.live.headers import ChainHeader
from mbproof.bandit.live.trace import Trace
from mbproof.errors import InputError
from mbproof.inference.comparison.result import Comparison
from mbproof.report.numbers import number
from mbproof.report.verdict import Check, Verdict


def judge_intervals(comparison: Comparison, answer: Any, is_promised: bool) -> Check:
    """`answer` is the one given, if any. If `is_promised`, the run waits for the intervals."""
    best, verdict = comparison.best, Verdict.UNDECIDED
    if comparison.status == "refuted" or (answer is not None and is_promised):
        verdict = Verdict.REFUTED
    if best is None:
        evidence = notes_of(comparison)
    else:
        agrees = answer is None or _as_set(answer) == _as_set(best)
        verdict = Verdict.CHECKED if agrees else Verdict.REFUTED
        evidence = f"The intervals choose {_arms(best)}."
    return intervals_check(answer, comparison.delta, verdict, evidence)


def intervals_check(answer: Any, delta: float, verdict: Verdict, evidence: str) -> Check:
    subject = "an answer" if answer is None else _arms(answer)
    statement = f"With no generator, the data show {subject} at δ = {number(delta)}"
    return Check("intervals", statement, verdict, evidence)


def audit_best_arm(trace: Trace, header: ChainHeader) -> Audit:
    """Its guarantee holds under any sampling and at any time, so only the answer is judged."""
    answer, pulls, delta = trace.answer, len(trace.arms), header.rule.delta
    assumptions: tuple[str, ...] = ()
    try:
        comparison = compare_pulls(header, trace.arms, trace.levels)
    except InputError as error:  # a step that is not allowed
        check = intervals_check(answer, delta, Verdict.REFUTED, f"In {error}.")
        counts = Counter(trace.arms)
        arms = [ArmState(arm, max(counts[arm] - 1, 0), *[None] * 5) for arm in range(header.arms)]
    else:
        check = judge_intervals(comparison, answer, is_promised=True)
        found = enumerate(comparison.intervals.values())
        arms = [ArmState(arm, i.steps, i.estimate, *[None] * 4) for arm, i in found]
        if check.verdict == Verdict.CHECKED:
            answer = comparison.best
            assumptions = conclude_from(comparison, pulls, header.rested).assumptions
    return Audit(
        pulls=pulls,
        rule=header.rule,
        stopped=trace.outcome == "answered",
        departure=None,
        wrong_pulls=0,
        constants=None,
        answer=answer,
        justified=bool(assumptions),
        least_delta=delta if assumptions else 1.0,
        arms=tuple(arms),
        checks=(check,),
        hints=(),
        assumptions=assumptions,
    )


def _as_set(answer: Any) -> set[Any]:
    """The order within the top few is no part of an answer."""
    return set(answer) if isinstance(answer, tuple) else {answer}


def _arms(answer: Any) -> str:
    return f"arms {', '.join(map(str, answer))}" if isinstance(answer, tuple) else f"arm {answer}"
