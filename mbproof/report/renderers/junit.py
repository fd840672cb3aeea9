"""Test results as JUnit XML, which continuous-integration services display."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class JUnitCase(NamedTuple):
    """One test. Unless it passed, `message` says why in a line, and `details` at length."""

    group: str
    name: str
    status: Literal["passed", "failure", "error", "skipped"] = "passed"
    message: str = ""
    details: str = ""
    kind: str = ""
    seconds: float = 0.0


def junit_text(suite_name: str, cases: Sequence[JUnitCase]) -> str:
    """One suite. Characters that XML cannot hold are written as escapes."""
    statuses = [case.status for case in cases]
    root = ElementTree.Element("testsuites")
    suite = _add(
        root,
        "testsuite",
        name=suite_name,
        tests=len(cases),
        failures=statuses.count("failure"),
        errors=statuses.count("error"),
        skipped=statuses.count("skipped"),
    )
    for case in cases:
        test = _add(
            suite, "testcase", classname=case.group, name=case.name, time=f"{case.seconds:.4f}"
        )
        if case.status != "passed":
            kind = {"type": case.kind} if case.kind else {}
            _add(test, case.status, case.details, **kind, message=case.message)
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
