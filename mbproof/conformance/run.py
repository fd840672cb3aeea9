"""Running cases on a subject."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mbproof.conformance.interface import Conventions, method_names, resolve_conventions
from mbproof.conformance.judge import CaseResult, Status, judge
from mbproof.conformance.subjects.in_process import Subject
from mbproof.conformance.summary import Report, by_method
from mbproof.conformance.vectors.cases import VectorCase
from mbproof.errors import InputError
from mbproof.files.text import Source
from mbproof.progress import Progress
from mbproof.report.numbers import number_text

TIMEOUT_SECONDS = 10.0
# Plain code solves for w* by three nested root searches around an eigensolver.
SOLVER_TIMEOUT_SECONDS = 60.0
_SOLVERS = ("weights", "characteristic_time", "next_arm")
# A method is given up after this many, since each costs a wait or a restart.
MAX_HANGS = 2
MAX_DEATHS = 8
_MOST_LOSSES = {"hang": MAX_HANGS, "crash": MAX_DEATHS}


@dataclass(frozen=True)
class Settings:
    """`expected_failures` holds ids, methods, or ids with `*`. `rtol` loosens every tolerance."""

    conventions: Mapping[str, object] | None = None
    require: Iterable[str] | str = ()
    expected_failures: Sequence[str] = ()
    timeout: float | None = None
    rtol: float = 0.0

    def __post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout <= 86_400:
            raise InputError("the timeout is a number of seconds, above 0 and at most 86,400")
        if not 0 <= self.rtol <= 0.1:
            raise InputError("rtol is a relative error between 0 and 0.1")
        object.__setattr__(self, "require", method_names(self.require))
        resolve_conventions(self.conventions)


class Runner:
    """Asks a subject one case at a time."""

    def __init__(self, subject: Subject, settings: Settings) -> None:
        self._subject, self._settings = subject, settings
        self.conventions = resolve_conventions(subject.conventions(), settings.conventions)
        self._first_arm = int(self.conventions["first_arm"])
        self._losses: Counter[tuple[str, str]] = Counter()
        self._given_up: set[str] = set()
        self._expected = dict.fromkeys(settings.expected_failures)
        self._wildcards = [pattern for pattern in self._expected if "*" in pattern]

    def run(self, case: VectorCase) -> CaseResult:
        method, settings = case.method, self._settings
        if method in self._given_up:
            return CaseResult(case, Status.NOT_COVERED, "not run", "it hung or died too often")
        usual = SOLVER_TIMEOUT_SECONDS if method in _SOLVERS else TIMEOUT_SECONDS
        start = time.perf_counter()
        reply = self._subject.ask(case, self._first_arm, settings.timeout or usual)
        seconds = time.perf_counter() - start
        if reply.kind in _MOST_LOSSES:
            self._losses[method, reply.kind] += 1
            if self._losses[method, reply.kind] >= _MOST_LOSSES[reply.kind]:
                self._given_up.add(method)
        result = judge(case, reply, self.conventions, settings.rtol)._replace(seconds=seconds)
        if result.status == Status.FAILED and self.excuses(case):
            return result._replace(status=Status.EXPECTED_FAILURE)
        return result

    def excuses(self, case: VectorCase) -> list[str]:
        """The entries of the expected failures that cover this case."""
        exact = [key for key in (case.id, case.method) if key in self._expected]
        return exact + [pattern for pattern in self._wildcards if case.matches(pattern)]


def run_cases(
    subject: Subject,
    cases: Sequence[VectorCase],
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Report:
    """Run the cases that apply under the subject's conventions, and close the subject."""
    settings = settings or Settings()
    results = []
    try:
        runner = Runner(subject, settings)
        cases = [case for case in cases if case.applies(runner.conventions)]
        for case in cases:
            results.append(runner.run(case))
            if progress:
                progress(len(results), len(cases))
    finally:
        subject.close()
    by_id = {result.case.id: result for result in results}
    faulty = {result.case.method for result in results if result.status == Status.FAILED}
    grouped = by_method(results)
    diagnoses = {
        method: diagnosis_of(method, lambda name: grouped.get(name, ()), runner.conventions)
        for method in grouped
    }
    return Report(
        tuple(results),
        runner.conventions,
        {method: text for method, text in diagnoses.items() if text},
        tuple(coverage_problems(cases, lambda case: by_id[case.id], settings.require)),
        tuple(_notes(results, faulty, runner, settings)),
    )


def diagnosis_of(
    method: str, results_of: Callable[[str], Sequence[CaseResult]], conventions: Conventions
) -> str:
    """What explains the failures among one method's results, if anything does."""
    if all(result.status != Status.FAILED for result in results_of(method)):
        return ""
    from mbproof.conformance.mistakes.diagnosis import diagnose  # it loads the precise tier

    return diagnose(method, results_of, conventions)


def coverage_problems(
    cases: Sequence[VectorCase],
    result_of: Callable[[VectorCase], CaseResult],
    required: Iterable[str],
) -> list[str]:
    """Asks for no more results than it needs."""
    problems = []
    # Refusing bad input does not show that anything is computed, unless nothing else was asked.
    telling = [case for case in cases if case.check != "refused"] or cases
    if not any(result_of(case).status in (Status.PASSED, Status.FAILED) for case in telling):
        problems.append("nothing is covered: no method of the interface gave a result to check")
    for method in required:
        own = [result_of(case) for case in cases if case.method == method]
        missing = sum(result.status == Status.NOT_COVERED for result in own)
        if missing or not own:
            cause = f"{missing} of its {len(own)} cases are not covered" if own else "no case ran"
            problems.append(f"{method} is required, but {cause}")
    return problems


def _notes(
    results: Sequence[CaseResult], faulty: set[str], runner: Runner, settings: Settings
) -> list[str]:
    notes = []
    if settings.rtol:
        notes.append(f"Relative errors up to {number_text(settings.rtol)} were allowed on request.")
    if noisy := [result for result in results if result.printed]:
        notes.append(
            f"Stray output in {len(noisy)} of the cases, first {noisy[0].printed.strip()!r} in "
            f"{noisy[0].case.id}; it was set aside."
        )
    if faulty and _right_for_bernoulli_only([o for o in results if o.case.method in faulty]):
        notes.append(
            "Only Bernoulli arms came out right; if the code is for those alone, add --iid."
        )
    if any(result.finding == "hang" for result in results):
        notes.append("If the code is only slow, allow each case more seconds with --timeout.")
    given_up = Counter(result.case.method for result in results if result.finding == "not run")
    for method, count in given_up.items():
        notes.append(f"{method} hung or died too often, so {count} of its cases were not run.")
    seen: dict[str, set[Status]] = {}
    for result in results if settings.expected_failures else ():
        for entry in runner.excuses(result.case):
            seen.setdefault(entry, set()).add(result.status)
    for entry, statuses in seen.items():
        if statuses == {Status.PASSED}:
            notes.append(f"{entry} is listed as an expected failure, but passed.")
    return notes


def _right_for_bernoulli_only(results: Sequence[CaseResult]) -> bool:
    """Decisions, zeros and values at θ = 0 can be right by luck, so they do not count."""
    telling = [
        (o.case.model.name == "bernoulli", o.status == Status.PASSED)
        for o in results
        if o.status != Status.NOT_COVERED and o.case.check in ("value", "up_to_scale")
        if o.case.level == "ordinary" and o.case.expected and o.case.args != [0]
    ]
    return set(telling) == {(True, True), (False, False)}


def read_expected_failures(path: str | Path) -> list[str]:
    """One id, method or pattern a line; `#` begins a comment."""
    lines = Source(path).text().split("\n")
    entries = (line.partition("#")[0].strip().strip("\"'") for line in lines)
    return list(dict.fromkeys(filter(None, entries)))
