"""A conformance run as JSON and as JUnit XML."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from mbproof.conformance.judge import Outcome, Status
from mbproof.conformance.run import Report
from mbproof.conformance.vectors.document import case_entry, strict

FORMAT = "mbproof-conformance"
VERSION = 1

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def tally(outcomes: Sequence[Outcome]) -> dict[str, int]:
    counts = Counter(outcome.status for outcome in outcomes)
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
        "counts": tally(report.outcomes),
        "conventions": report.conventions,
        "problems": report.problems,
        "notes": report.notes,
        "methods": {
            method: {"counts": tally(own), "diagnosis": report.diagnoses.get(method)}
            for method, own in report.by_method().items()
        },
        "smallest_failure": smallest,
        "cases": [_outcome_entry(outcome) for outcome in report.outcomes],
    }


def _outcome_entry(outcome: Outcome) -> dict[str, Any]:
    entry: dict[str, Any] = {"id": outcome.case.id, "status": outcome.status.value}
    if outcome.finding:
        entry |= {"finding": outcome.finding, "detail": outcome.detail, "flags": outcome.case.flags}
        entry["value"] = strict(outcome.value)
    if math.isfinite(outcome.error):
        entry["error"] = outcome.error
    if outcome.printed:
        entry["printed"] = outcome.printed
    return entry


def junit_text(report: Report) -> str:
    """One test for each case, and one for coverage. What is not covered is skipped."""
    counts = tally(report.outcomes)
    root = ElementTree.Element("testsuites")
    suite = _add(
        root,
        "testsuite",
        name="mbproof conform",
        tests=len(report.outcomes) + 1,
        failures=counts[Status.FAILED] + bool(report.problems),
        errors=0,
        skipped=counts[Status.NOT_COVERED] + counts[Status.EXPECTED_FAILURE],
    )
    for outcome in report.outcomes:
        case, seconds = outcome.case, f"{outcome.seconds:.4f}"
        test = _add(suite, "testcase", classname=case.method, name=case.id, time=seconds)
        if outcome.status == Status.FAILED:
            lines = f"{case.call} with P = {case.model.P}, f = {case.model.f}"
            text = f"{lines}\n{report.diagnoses.get(case.method, '')}"
            _add(test, "failure", text, type=outcome.finding, message=outcome.detail)
        elif outcome.status != Status.PASSED:
            _add(test, "skipped", message=outcome.status.value)
    test = _add(suite, "testcase", classname="coverage", name="coverage")
    if report.problems:
        _add(test, "failure", type="coverage", message="; ".join(report.problems))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", **fields: object
) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {k: _legal(str(v)) for k, v in fields.items()})
    element.text = _legal(text) or None
    return element


def _legal(text: str) -> str:
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
