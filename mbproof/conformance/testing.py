"""The cases as pytest tests, for another project's test suite."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from mbproof.conformance.interface import LEVELS, method_names, one_of
from mbproof.conformance.judge import CaseResult, Status
from mbproof.conformance.run import (
    Runner,
    Settings,
    coverage_problems,
    diagnosis_of,
    read_expected_failures,
)
from mbproof.conformance.subjects.in_process import InProcess, Subject
from mbproof.conformance.subjects.program import Program
from mbproof.conformance.vectors.cases import needed_methods, require_known, select
from mbproof.conformance.vectors.document import builtin_vectors
from mbproof.errors import InputError

if TYPE_CHECKING:
    from mbproof.model import ModelLike

COVERAGE = "coverage"


def conformance_tests(
    subject: Callable[..., Any] | str | None = None,
    *,
    command: str | Sequence[str] | None = None,
    model: "ModelLike | None" = None,
    level: str = "ordinary",
    iid: bool = False,
    only: Iterable[str] | str = (),
    require: Iterable[str] | str = (),
    conventions: Mapping[str, object] | None = None,
    expected_failures: Sequence[str] | Path = (),
    rtol: float = 0.0,
    timeout: float | None = None,
) -> Callable[[str], None]:
    """Make a pytest test for each conformance case, and one for coverage.

    Parameters
    ----------
    subject : callable or str, optional
        A class or function ``make(P, f)``, which runs in pytest's process, or the text
        ``"module:name"``, which runs in its own.
    command : str or sequence of str, optional
        A program that speaks the line protocol, in place of `subject`.
    model : Model or family, optional
        Compute the cases for this model, in place of the built-in ones.
    level : {"ordinary", "extreme", "invalid", "all"}
        The cases to run.
    iid : bool
        Ask about Bernoulli arms only.
    only, require : str or iterable of str
        The methods to run, and those whose cases must all be covered.
    conventions : mapping, optional
        How the code differs from the paper, as ``{"first_reward": "counted"}``.
    expected_failures : sequence of str, or Path
        Ids, methods or patterns with ``*`` that may fail, or a file of them.
    rtol : float
        A relative error to allow, where that is looser than a case's own.
    timeout : float, optional
        Seconds for one case.

    Returns
    -------
    function
        A parametrised test. Give it a name that begins with ``test_``, for pytest to collect.

    Examples
    --------
    >>> import math
    >>> from mbproof.conformance.testing import conformance_tests
    >>> class Coins:
    ...     def mean(self, theta):
    ...         return 1 / (1 + math.exp(-theta))
    >>> test_coins = conformance_tests(Coins, iid=True, require="mean")
    >>> test_coins("mean/bernoulli/0.5")  # as pytest calls it, once for each case
    """
    if isinstance(expected_failures, str | Path):
        expected_failures = read_expected_failures(expected_failures)
    settings = Settings(conventions, require, expected_failures, timeout, rtol)
    opened = _open(subject, command)
    weakref.finalize(settings, opened.close)
    runner, known = Runner(opened, settings), list(builtin_vectors())
    if model is not None:
        from mbproof.conformance.vectors.generate import cases_for

        methods = needed_methods(method_names(only), (), expected_failures)
        if expected_failures:  # they may name cases of any level and convention
            known = cases_for(model, only=methods)
        else:
            level = one_of("level", level, [*LEVELS, "all"])
            known = cases_for(model, only=methods, level=level, conventions=runner.conventions)
    require_known(known, expected_failures)
    chosen = select(known, level=level, only=only, iid=iid)
    chosen = [case for case in chosen if case.applies(runner.conventions)]
    cases = {case.id: case for case in chosen}

    @cache
    def result_of(case_id: str) -> CaseResult:
        return runner.run(cases[case_id])

    def results_of(method: str) -> list[CaseResult]:
        return [result_of(case.id) for case in chosen if case.method == method]

    @cache
    def explain(method: str) -> str:
        return diagnosis_of(method, results_of, runner.conventions)

    def check_coverage() -> None:
        # It asks for what it needs, so it holds whichever other tests this process has run.
        if problems := coverage_problems(chosen, lambda c: result_of(c.id), settings.require):
            pytest.fail("; ".join(problems), pytrace=False)

    @pytest.mark.parametrize("case", [*cases, COVERAGE])
    def test_conformance(case: str) -> None:
        if case == COVERAGE:
            check_coverage()
            return
        result = result_of(case)
        if result.status == Status.NOT_COVERED:
            pytest.skip(f"not covered: {result.case.method} {result.detail}".strip())
        if result.status == Status.EXPECTED_FAILURE:
            pytest.xfail(str(result))
        if result.status == Status.FAILED:
            failed = result.case
            lines = [result, explain(failed.method), failed.call, failed.model]
            pytest.fail("\n".join(filter(None, map(str, lines))), pytrace=False)

    return test_conformance


def _open(subject: Callable[..., Any] | str | None, command: str | Sequence[str] | None) -> Subject:
    if subject is None and command is not None:
        return Program(command)
    if subject is None or command is not None:
        raise InputError("give one subject: make(P, f), the text 'module:name', or command=")
    return Program.of_python(subject) if isinstance(subject, str) else InProcess(subject)
