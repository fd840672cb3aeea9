"""A conformance run as JSON and as JUnit XML."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mbproof.conformance.judge import CaseResult, Status
from mbproof.conformance.run import Report
from mbproof.conformance.vectors.document import case_entry, strict
from mbproof.report.renderers.junit import JUnitCase

FORMAT = "mbproof-conformance"
VERSION = 1


def tally(results: Sequence[CaseResult]) -> dict[str, int]:
    counts = Counter(result.status for result in results)
    return {status.value: counts[status] for status in Status}


def conformance_document(report: Report, reproduce: str | None) -> dict[str, Any]:
    """`reproduce` is the command that runs the smallest failing case."""
    smallest = None
    if failures := report.failures:
        case = failures[0].case
        smallest = case_entry(case) | {"P": case.model.P, "f": case.model.f, "command": reproduce}
    return {
        "format": FORMAT,
        "version": VERSION,
        "passed": report.passed,
        "counts": tally(report.results),
        "conventions": report.conventions,
        "problems": report.problems,
        "notes": report.notes,
        "methods": {
            method: {"counts": tally(own), "diagnosis": report.diagnoses.get(method)}
            for method, own in report.by_method().items()
        },
        "smallest_failure": smallest,
        "cases": [_result_entry(result) for result in report.results],
    }


def _result_entry(result: CaseResult) -> dict[str, Any]:
    entry: dict[str, Any] = {"id": result.case.id, "status": result.status.value}
    if result.finding:
        entry |= {"finding": result.finding, "detail": result.detail, "flags": result.case.flags}
        entry["value"] = strict(result.value)
    if math.isfinite(result.error):
        entry["error"] = result.error
    if result.printed:
        entry["printed"] = result.printed
    return entry


def junit_cases(report: Report) -> Iterator[JUnitCase]:
    """One test for each case, and one for coverage. What is not covered is skipped."""
    for result in report.results:
        case = result.case
        test = JUnitCase(case.method, case.id, seconds=result.seconds)
        if result.status == Status.FAILED:
            call = f"{case.call} with P = {case.model.P}, f = {case.model.f}"
            details = f"{call}\n{report.diagnoses.get(case.method, '')}"
            yield JUnitCase(
                *test[:2], "failure", result.detail, details, result.finding, test.seconds
            )
        elif result.status == Status.PASSED:
            yield test
        else:
            yield test._replace(status="skipped", message=result.status.value)
    status: Any = "failure" if report.problems else "passed"
    yield JUnitCase("coverage", "coverage", status, "; ".join(report.problems), kind="coverage")
