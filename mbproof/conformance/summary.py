"""The report of a run: as blocks for people, and as JSON and JUnit tests for programs."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mbproof.conformance.interface import METHODS
from mbproof.conformance.judge import CaseResult, Status
from mbproof.conformance.vectors.document import case_entry
from mbproof.files.writing import strict_json
from mbproof.report.blocks import Block, Heading, Paragraph, Table, Text, Verbatim
from mbproof.report.described import Described
from mbproof.report.numbers import number
from mbproof.report.renderers.junit import JUnitCase

FORMAT = "mbproof-conformance"
VERSION = 1

_EXPLAINED = ("wrong value", "wrong decision", "infinity lost in JSON")


@dataclass(frozen=True)
class Report(Described):
    """`problems` are the failures of the run as a whole: nothing covered, or less than required.

    `level` is None if cases were chosen by id. `command` runs the smallest failing case.
    """

    results: tuple[CaseResult, ...]
    conventions: dict[str, str]
    diagnoses: dict[str, str]
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    level: str | None = None
    command: str | None = None

    @property
    def failures(self) -> list[CaseResult]:
        """Smallest first."""
        failed = (result for result in self.results if result.status == Status.FAILED)
        return sorted(failed, key=lambda result: result.case.size)

    @property
    def passed(self) -> bool:
        return not (self.problems or self.failures)

    def describe(self) -> list[Block]:
        counts = _tally(self.results)
        columns = [status for status in Status if counts[status] or status == Status.PASSED]
        rows: list[list[Text]] = []
        absent = []
        for method, own in by_method(self.results).items():
            if (tally := _tally(own))[Status.NOT_COVERED] == len(own):
                absent.append(method)
            else:
                cells = [number(tally[status]) if tally[status] else "" for status in columns]
                rows.append([method, *cells, _findings(own, self.diagnoses.get(method))])
        headings = "method", *columns, "finding" if self.failures else ""
        blocks: list[Block] = [Table(headings, rows)] if rows else []
        blocks += [Paragraph("Not covered: " + ", ".join(absent))] if absent else []
        blocks += [*map(Paragraph, self.notes), *self._smallest(), *map(Paragraph, self.problems)]
        totals = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
        scopes = {None: "on the chosen cases", "all": "on the three levels together"}
        scope = scopes.get(self.level, f"at the {self.level} level")
        verdict = "PASSED" if self.passed else "FAILED"
        blocks.append(Heading(f"{verdict} {scope}: {totals or 'no case applies'}"))
        if self.passed and self.level == "ordinary":
            blocks.append(Paragraph("Add --level all for overflow, cancellation and bad input."))
        return blocks

    def _smallest(self) -> Iterator[Block]:
        for result in self.failures[:1]:
            case, size = result.case, len(result.case.model.f)
            lines = [case.model if size <= 6 else f"{size} states", case.call, result]
            if result.finding.startswith("wrong") and case.method in self.diagnoses:
                lines.append(self.diagnoses[case.method])
            yield Heading(f"Smallest failing case: {case.id}")
            yield Verbatim("\n".join(str(line).replace("\n", " ") for line in lines))
        if self.command:
            yield from (Paragraph("To reproduce it:"), Verbatim(self.command))

    def document(self) -> dict[str, Any]:
        smallest = None
        for case in (result.case for result in self.failures[:1]):
            model = {"P": case.model.P, "f": case.model.f}
            smallest = case_entry(case) | model | {"command": self.command}
        return {
            "format": FORMAT,
            "version": VERSION,
            "passed": self.passed,
            "counts": _tally(self.results),
            "conventions": self.conventions,
            "problems": self.problems,
            "notes": self.notes,
            "methods": {
                method: {"counts": _tally(own), "diagnosis": self.diagnoses.get(method)}
                for method, own in by_method(self.results).items()
            },
            "smallest_failure": smallest,
            "cases": [_result_entry(result) for result in self.results],
        }

    def junit_cases(self) -> Iterator[JUnitCase]:
        """One test for each case, and one for coverage. What is not covered is skipped."""
        for result in self.results:
            case = result.case
            test = JUnitCase(case.method, case.id, kind=result.finding, seconds=result.seconds)
            if result.status == Status.FAILED:
                details = f"{case.call} with {case.model}\n{self.diagnoses.get(case.method, '')}"
                test = test._replace(status="failure", message=result.detail, details=details)
            elif result.status != Status.PASSED:
                test = test._replace(status="skipped", message=result.status.value)
            yield test
        test = JUnitCase("coverage", "coverage", message="; ".join(self.problems), kind="coverage")
        yield test._replace(status="failure") if self.problems else test


def by_method(results: Iterable[CaseResult]) -> dict[str, list[CaseResult]]:
    groups: dict[str, list[CaseResult]] = {method: [] for method in METHODS}
    for result in results:
        groups[result.case.method].append(result)
    return {method: own for method, own in groups.items() if own}


def _tally(results: Sequence[CaseResult]) -> dict[str, int]:
    counts = Counter(result.status for result in results)
    return {status.value: counts[status] for status in Status}


def _findings(results: Sequence[CaseResult], diagnosis: str | None) -> str:
    kinds = Counter(result.finding for result in results if result.status == Status.FAILED)
    explained = _EXPLAINED if diagnosis else ()
    rest = [k if len(kinds) == 1 else f"{k} ({kinds[k]})" for k in kinds if k not in explained]
    return "; ".join([diagnosis, *rest] if diagnosis else rest)


def _result_entry(result: CaseResult) -> dict[str, Any]:
    entry: dict[str, Any] = {"id": result.case.id, "status": result.status.value}
    if result.finding:
        entry |= {"finding": result.finding, "detail": result.detail, "flags": result.case.flags}
        entry["value"] = strict_json(result.value)
    if math.isfinite(result.error):
        entry["error"] = result.error
    if result.printed:
        entry["printed"] = result.printed
    return entry
