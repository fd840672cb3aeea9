"""Reference tests, beside what one would write without them: mpmath, NumPy's asserts and pytest."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import mpmath
import numpy as np

from benchmarks.timing import Row, best_time
from examples.textbook import Textbook

ROOT = Path(__file__).parents[1]
METHODS = "log_perron", "transition", "stationary", "mean"
HAND_WRITTEN = "mpmath.eig and assert_allclose"

OUR_TESTS = f"""
from examples.textbook import Textbook
from mbproof.conformance.testing import conformance_tests
test_family = conformance_tests(Textbook, only={METHODS})
"""
THEIR_TESTS = """
import pytest
from benchmarks.bench_conformance import check_against_mpmath
@pytest.mark.parametrize("call", {})
def test_family(call):
    check_against_mpmath(*call)
"""
# No tester under pytest can be quicker than this.
EMPTY_TESTS = """
import pytest, examples.textbook
@pytest.mark.parametrize("call", range({}))
def test_nothing(call):
    pass
"""


@cache
def mpmath_member(P: tuple, f: tuple, theta: float) -> dict:
    with mpmath.workdps(25):
        size = len(f)
        tilt = mpmath.matrix(P) * mpmath.diag([mpmath.exp(mpmath.mpf(theta) * x) for x in f])
        values, left, right = mpmath.eig(tilt, left=True)
        top = max(range(size), key=lambda k: mpmath.re(values[k]))
        root, v = abs(values[top]), [abs(right[x, top]) for x in range(size)]
        law = [abs(left[top, x]) * v[x] for x in range(size)]
        law = [mass / sum(law) for mass in law]
        return {
            "log_perron": mpmath.log(root),
            "transition": [
                [tilt[x, y] * v[y] / v[x] / root for y in range(size)] for x in range(size)
            ],
            "stationary": law,
            "mean": mpmath.fdot(law, f),
        }


def check_against_mpmath(method: str, P: tuple, f: tuple, theta: float) -> None:
    expected = np.array(mpmath_member(P, f, theta)[method], float)
    np.testing.assert_allclose(getattr(Textbook(P, f), method)(theta), expected, 1e-9, 1e-12)


def _call(case) -> tuple:
    return case.method, tuple(map(tuple, case.model.P)), tuple(case.model.f), *case.args


def _python(*words: object, stdin: str | None = None) -> None:
    command = [sys.executable, *map(str, words)]
    subprocess.run(command, cwd=ROOT, input=stdin, text=True, check=True, capture_output=True)


def _running(cases: list, folder: Path) -> Iterator[Row]:
    from mbproof.conformance.run import run_cases
    from mbproof.conformance.subjects.program import Program
    from mbproof.conformance.subjects.replies import request_for, request_line

    calls, count = [_call(case) for case in cases], len(cases)

    (folder / "test_ours.py").write_text(OUR_TESTS)
    (folder / "test_theirs.py").write_text(THEIR_TESTS.format(calls))
    pytest = "-m", "pytest", "-p", "no:cacheprovider"
    theirs = best_time(lambda: _python(*pytest, folder / "test_theirs.py"), 3, 6)
    under_pytest = best_time(lambda: _python(*pytest, folder / "test_ours.py"), 3, 6)
    yield Row(f"test {count} cases, under pytest", f"pytest, {HAND_WRITTEN}", under_pytest, theirs)
    target = "examples/textbook.py:Textbook"
    conform = "-m", "mbproof", "conform", "--python", target, "--only", ",".join(METHODS)
    ours = best_time(lambda: _python(*conform), 3, 6)
    yield Row(f"test {count} cases, `mbproof conform`", f"pytest, {HAND_WRITTEN}", ours, theirs)
    (folder / "test_empty.py").write_text(EMPTY_TESTS.format(count))
    empty = best_time(lambda: _python(*pytest, folder / "test_empty.py"), 3, 6)
    yield Row(f"test {count} cases, under pytest", "as many empty tests", under_pytest, empty, 0)
    bare = best_time(lambda: _python("-c", "import examples.textbook"), 3, 6)
    yield Row(f"test {count} cases, `mbproof conform`", "only importing the subject", ours, bare, 0)

    few, serve = cases[:8], ROOT / "mbproof" / "conformance" / "subjects" / "serve.py"

    def a_process_each() -> None:
        for case in few:
            _python(serve, target, stdin=request_line(request_for(case)))

    ours = best_time(lambda: run_cases(Program.of_python(str(ROOT / target)), few), 2)
    task = f"{len(few)} cases, safe from crashes and hangs"
    yield Row(task, "a process for each case", ours, best_time(a_process_each, 1))


def _generating(states: int) -> Row:
    from mbproof import Model
    from mbproof.conformance.vectors.generate import cases_for

    random = np.random.default_rng(states)
    made = []

    def ours() -> None:
        model = Model(random.random((states, states)), normalize=True)
        made[:] = cases_for(model, level="ordinary", only=METHODS)

    def with_mpmath() -> None:
        """One solve for the value and, as in ours, one more with rounded inputs."""
        mpmath_member.cache_clear()
        for P, f, theta in {_call(case)[1:] for case in made}:
            for _ in range(2):
                moved = np.array(P) * (1 + 2e-16 * random.integers(-2, 3, (states, states)))
                mpmath_member.__wrapped__(tuple(map(tuple, moved.tolist())), f, theta)

    task = f"vectors with their conditioning, {states} states"
    return Row(task, "mpmath.eig", best_time(ours, 3), best_time(with_mpmath, 1))


def rows() -> Iterator[Row]:
    from mbproof.conformance.vectors.cases import select
    from mbproof.conformance.vectors.document import builtin_vectors

    with tempfile.TemporaryDirectory() as name:
        yield from _running(select(builtin_vectors(), level="ordinary", only=METHODS), Path(name))
    yield _generating(8)
