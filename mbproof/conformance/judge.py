"""The verdict on one reply."""

import math
from enum import StrEnum
from typing import Any, NamedTuple

from mbproof.conformance.interface import Conventions
from mbproof.conformance.subjects.replies import Reply
from mbproof.conformance.vectors.cases import VectorCase
from mbproof.report.numbers import number_text
from mbproof.verify.compare import Tolerance, ValueComparison, compare_values


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    EXPECTED_FAILURE = "expected failure"
    NOT_COVERED = "not covered"


class CaseResult(NamedTuple):
    """`finding` is the kind of failure, such as "wrong value" or "hang", and `detail` its numbers.

    `value` is the subject's result, with arms from 0, and `error` its worst relative error.
    """

    case: VectorCase
    status: Status
    finding: str = ""
    detail: str = ""
    value: Any = None
    error: float = math.inf
    printed: str = ""
    seconds: float = 0.0

    def __str__(self) -> str:
        return f"{self.finding}: {self.detail}"


def judge(
    case: VectorCase, reply: Reply, conventions: Conventions, rtol: float = 0.0
) -> CaseResult:
    """`rtol` is an accuracy that the subject settles for, if looser than the case's own."""
    result = _judge(case, reply, conventions, rtol)
    if reply.printed:
        result = result._replace(printed=reply.printed)
    if reply.stray and result.status == Status.PASSED:
        detail = f"{reply.stray.strip()!r} is no reply; write such text to standard error"
        return result._replace(status=Status.FAILED, finding="stray output", detail=detail)
    return result


def _judge(case: VectorCase, reply: Reply, conventions: Conventions, rtol: float) -> CaseResult:
    unreached = reply.in_make and case.method != "make"
    if reply.kind == "unsupported" or (unreached and case.check == "refused"):
        return CaseResult(case, Status.NOT_COVERED)
    if reply.kind == "refused" and not unreached:
        excused = conventions["infinity"] == "refused" and case.expected in (math.inf, -math.inf)
        if case.check == "refused" or excused:
            return CaseResult(case, Status.PASSED)
    if reply.kind != "value":
        finding = {"refused": "valid input refused", "hang": "hang"}.get(reply.kind, "crash")
        place = ", on being given P and f as lists of floats" if unreached else ""
        return CaseResult(case, Status.FAILED, finding, reply.value + place)
    if case.check == "refused":
        gave = "" if case.method == "make" else f", yet it gave {str(reply.value)[:80]}"
        detail = f"this must be refused ({' '.join(case.flags).replace('_', ' ')}){gave}"
        return CaseResult(case, Status.FAILED, "invalid input accepted", detail)
    if case.check == "one_of":
        return _judge_decision(case, reply.value, int(conventions["first_arm"]))
    if reply.value is None:
        return _judge_absence(case, conventions)
    return _judge_value(case, reply.value, rtol)


def _judge_absence(case: VectorCase, conventions: Conventions) -> CaseResult:
    """JSON writers lose NaN and both infinities alike, so only the user can say which was meant."""
    if case.expected not in (math.inf, -math.inf):
        detail = (
            "the value is null or left out, as NaN and NA are; omit a case that you do not cover"
        )
        return CaseResult(case, Status.FAILED, "no value", detail)
    if conventions["infinity"] == "null":
        return CaseResult(case, Status.PASSED)
    detail = (
        f"expected {case.expected}, but the value is null or left out, which could as well be NaN; "
        'write Inf as text (na = "string" in R\'s jsonlite, string(x) in Julia), '
        "or declare infinity=null"
    )
    return CaseResult(case, Status.FAILED, "infinity lost in JSON", detail)


def _judge_decision(case: VectorCase, value: Any, first_arm: int) -> CaseResult:
    arm = value - first_arm if isinstance(value, float) else value
    if not isinstance(arm, bool) and arm in case.expected:
        return CaseResult(case, Status.PASSED, value=arm)

    def shown(choice: Any) -> str:
        if not isinstance(choice, int | float) or isinstance(choice, bool):
            return "no stop" if choice is None and case.method == "answer" else repr(choice)[:80]
        return f"{'stop with ' * (case.method == 'answer')}arm {number_text(choice + first_arm)}"

    detail = f"got {shown(arm)}, expected {' or '.join(map(shown, case.expected))}"
    return CaseResult(case, Status.FAILED, "wrong decision", detail, arm)


def _judge_value(case: VectorCase, value: Any, rtol: float) -> CaseResult:
    if case.method == "transition":
        value = _in_rows(value, len(case.model.f))
    comparison = compare(case, value, case.expected, rtol)
    is_bound = case.check == "at_least" and not comparison.fault
    if comparison.passed or (is_bound and value > case.expected):
        return CaseResult(case, Status.PASSED, value=value)
    place = f"at {list(comparison.path)} " if comparison.path else ""
    detail = (
        f"{place}got {comparison.actual}, expected {'at least ' * is_bound}{comparison.expected}"
    )
    if not comparison.fault:
        error = float(comparison.error)
        kind = "absolute" if float(comparison.expected) == 0 else "relative"
        how = ", up to scale" * (case.check == "up_to_scale")
        allowed = number_text(error / comparison.excess, 1)
        detail += f" ({kind} error {number_text(error, 2)}, allowed {allowed}{how})"
    finding = comparison.fault if comparison.fault in ("NaN", "wrong shape") else "wrong value"
    return CaseResult(case, Status.FAILED, finding, detail, value, float(comparison.error))


def _in_rows(value: Any, size: int) -> Any:
    """A matrix may come as one flat list, row after row."""
    if isinstance(value, list) and len(value) == size**2 and not isinstance(value[0], list):
        return [value[start : start + size] for start in range(0, size**2, size)]
    return value


def compare(case: VectorCase, value: Any, expected: Any, rtol: float = 0.0) -> ValueComparison:
    tolerance = Tolerance(max(case.relative, rtol), case.absolute)
    return compare_values(value, expected, tolerance, up_to_scale=case.check == "up_to_scale")
