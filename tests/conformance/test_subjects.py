"""Programs, Python modules and results files that misbehave."""

import json
import math
import re
import sys
import textwrap
import time
from pathlib import Path

import pytest

from mbproof import InputError
from mbproof.conformance.run import Settings, read_expected_failures, run_cases
from mbproof.conformance.subjects.in_process import InProcess
from mbproof.conformance.subjects.program import Program
from mbproof.conformance.subjects.results import Results
from mbproof.conformance.vectors.cases import select
from mbproof.conformance.vectors.document import builtin_vectors

SAMPLES = Path(__file__).with_name("samples")
MEANS = select(builtin_vectors(), level="ordinary", only="mean", iid=True)[:4]  # θ = 0, .5, -1, 2
BAD = "mean/bernoulli/0.5"

PROGRAM = """
import json, math, os, sys, time
for line in sys.stdin:
    request = json.loads(line)
    reply = {{"id": request["id"], "unsupported": True}}
    if request["method"] == "mean":
        reply = {{"id": request["id"], "value": 1 / (1 + math.exp(-request["args"][0]))}}
    if request["id"] == "mean/bernoulli/0.5":
        {}
    print(json.dumps(reply), flush=True)
"""
MODULE = """
import math, os, sys, time
class Make:
    def __init__(self, P, f): pass
    def mean(self, theta):
        if theta == 0.5:
            {}
        return 1 / (1 + math.exp(-theta))
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def program(text):
    return Program([sys.executable, "-S", "-c", textwrap.dedent(text)])


def only_failure(subject, finding):
    report = run_cases(subject, MEANS, Settings(timeout=1 if finding == "hang" else 60))
    (failure,) = report.failures
    assert (failure.case.id, failure.finding) == (BAD, finding)
    assert sum(result.status == "passed" for result in report.results) == 3
    return failure.detail


@pytest.mark.parametrize(
    ("action", "finding", "detail"),
    [
        ("sys.exit('out of luck')", "crash", "status 1: out of luck"),
        ("os.kill(os.getpid(), 9)", "crash", "signal"),
        ("time.sleep(600)", "hang", "no reply in 1 s"),
        ("reply['id'] = 'other'", "hang", "no reply to this id"),
        ("print('debugging')", "stray output", "debugging"),
        ("print('step 1...', end='')", "stray output", "step 1"),
        ("os.write(1, b'\\xff\\xfe\\n')", "stray output", ""),
        ("while True: print('x' * 999)", "crash", "flood"),
        ("reply['value'] = math.nan", "NaN", "got nan"),
        ('print(\'{"id":"%s","value":-nan}\' % reply[\'id\'], flush=True); continue', "NaN", ""),
        ("reply['value'] = None", "no value", "null or left out"),
        ("reply['value'] = '9**9**9'", "wrong value", "9**9**9"),
        ("reply['value'] = 10**400", "wrong value", "inf"),
        ("reply['value'] = [0.5, 0.5]", "wrong shape", "2 entries"),
        ("del reply['value']", "no value", "left out"),
        ("reply['error'] = 'no memory'", "crash", "no memory"),
        ("reply['refused'] = 'too big'", "valid input refused", "too big"),
    ],
)
def test_a_programs_misbehaviour_is_a_finding_and_the_run_goes_on(action, finding, detail):
    assert detail in only_failure(program(PROGRAM.format(action)), finding)


@pytest.mark.parametrize(
    ("action", "finding", "detail"),
    [
        ("1 / 0", "crash", "ZeroDivisionError: division by zero (mine.py, line 7)"),
        ("sys.exit()", "crash", "SystemExit"),
        ("os._exit(3)", "crash", "status 3"),
        ("input()", "crash", "EOFError"),
        ("while True: pass", "hang", ""),
        ("return 0.6224593312018546 + 0.1j", "wrong value", "0.1j"),
    ],
)
def test_so_is_a_python_modules(action, finding, detail):
    Path("mine.py").write_text(MODULE.format(action))
    assert detail in only_failure(Program.of_python("mine:Make"), finding)


def test_what_python_code_prints_is_reported_but_spoils_nothing():
    Path("mine.py").write_text("print('loading')" + MODULE.format("print('hi'); os.write(1, b'{')"))
    report = run_cases(Program.of_python("mine.py:Make"), MEANS)
    assert report.passed and f"'hi' in {BAD}" in report.notes[0]


def test_a_hang_in_this_process_is_cut_short_even_if_exceptions_are_swallowed():
    scope = {}
    action = (
        "while True:\n                try: time.sleep(9)\n                except Exception: pass"
    )
    exec(MODULE.format(action), scope)
    only_failure(InProcess(scope["Make"]), "hang")


def test_a_method_that_always_hangs_is_given_up_and_not_counted_as_passed():
    class Stuck:
        def __init__(self, P, f):
            self.mean = lambda theta: time.sleep(600)

    report = run_cases(InProcess(Stuck), MEANS, Settings(timeout=0.05))
    assert [result.finding for result in report.results] == ["hang"] * 2 + ["not run"] * 2
    assert "--timeout" in report.notes[0] and "not run" in report.notes[1]


def test_much_text_on_standard_error_is_harmless():
    assert run_cases(program(PROGRAM.format("sys.stderr.write('x' * 10**6)")), MEANS).passed


def test_a_hung_subjects_children_end_with_it():
    beat = 'import time\\nwhile True: open("beat", "a").write("."); time.sleep(.01)'
    action = f"import subprocess; subprocess.run([sys.executable, '-S', '-c', '{beat}'])"
    only_failure(program(PROGRAM.format(action)), "hang")
    beats = Path("beat").read_text()
    time.sleep(0.1)
    assert Path("beat").read_text() == beats


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (lambda: Program("./no-such-program"), "cannot run"),
        (lambda: Program("a 'b"), "cannot read the command"),
        (lambda: program("raise SystemExit('no licence')"), "no licence"),
        (lambda: Program([sys.executable, "-c", "input(); input()"], startup=0.2), "flush"),
        (lambda: Program.of_python("absent:make"), "No module named 'absent'"),
        (lambda: Program.of_python("absent.py:make"), "no file absent.py"),
        (lambda: Program.of_python("math:absent"), "no attribute 'absent'"),
        (lambda: Program.of_python("math:pi"), "takes P and f"),
        (lambda: Program.of_python("math"), "module:name"),
        (lambda: Program.of_python("math:exp"), r"exp\(x\) cannot be called with P and f"),
        (lambda: InProcess(lambda family, arms, delta: None), "cannot be called with P and f"),
    ],
)
def test_a_subject_that_cannot_start_is_bad_input(start, message):
    with pytest.raises(InputError, match=message):
        run_cases(start(), MEANS)


@pytest.mark.parametrize("ending", ["sys.exit(1)", "time.sleep(600)"])
def test_both_ends_of_a_long_error_are_shown(ending):
    script = (
        f"import sys, time; print('CAUSE', *range(30), 'END', sep='\\n', file=sys.stderr); {ending}"
    )
    with pytest.raises(InputError, match=r"CAUSE \| 0 .* \.\.\. .* 29 \| END"):
        run_cases(Program([sys.executable, "-S", "-c", script], startup=2), MEANS)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (r"C:\Users\me\julia.exe run.jl", r"C:\Users\me\julia.exe"),
        (r'"C:\Program Files\R\Rscript.exe" a.R', r"C:\Program Files\R\Rscript.exe"),
        (r'C:\julia.exe --project=C:\work\ "D:\my data\"', r"C:\julia.exe"),
        (r"\\server\share\run#1.exe", r"\\server\share\run#1.exe"),
        (r"./my\ program", "./my program"),
    ],
)
def test_a_command_keeps_the_backslashes_of_a_windows_path(command, name):
    with pytest.raises(InputError, match=re.escape(f"cannot run {name}:")):
        Program(command)


def test_a_class_that_takes_nothing_is_asked_about_bernoulli_arms_alone():
    class Coins:
        def mean(self, theta):
            return 1 / (1 + math.exp(-theta))

    report = run_cases(InProcess(Coins), select(builtin_vectors(), level="ordinary"))
    assert report.passed
    assert [o.case for o in report.results if o.status != "not covered"] == select(
        builtin_vectors(), level="ordinary", only="mean", iid=True
    )


def test_covering_nothing_fails_even_if_bad_models_are_refused():
    from mbproof import Model

    report = run_cases(InProcess(lambda P, f: Model(P, f) and object()), builtin_vectors())
    assert not report.passed and not report.failures
    assert "nothing is covered" in report.problems[0]
    assert run_cases(InProcess(Model), select(builtin_vectors(), only="make")).passed


def test_refusing_a_model_earns_no_pass_for_a_method_that_was_never_reached():
    def refuse(P, f):
        raise ValueError("no")

    report = run_cases(InProcess(refuse), select(builtin_vectors(), only="theta_of"))
    assert {result.status for result in report.results} == {"failed", "not covered"}
    assert "lists of floats" in report.failures[0].detail


def replies(cases=MEANS):
    return [{"id": case.id, "value": case.expected} for case in cases]


def lines(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def results(text, encoding="utf-8"):
    Path("results.json").write_bytes(text.encode(encoding))
    return Results("results.json")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (lines(replies()), "utf-8"),
        ("\n" + lines(replies()).replace("\n", "\r\n\r\n"), "utf-16"),
        (json.dumps(replies(), indent=2), "utf-8-sig"),
        (lines({"id": [r["id"]], "value": [r["value"]]} for r in replies()), "utf-8"),
        (lines({"id": r["id"], "value": str(r["value"])} for r in replies()), "utf-8"),
        (lines({**r, "error": None, "refused": False} for r in replies()), "utf-8"),
        (lines({**r, "error": {}, "refused": ["NA"]} for r in replies()), "utf-8"),
        (
            "id,value\n-,-\n"
            + "".join("{id},{value}\n".format(**r) for r in replies())
            + "Total,2",
            "cp1252",
        ),
        (json.dumps({r["id"]: r["value"] for r in replies()}), "utf-8"),
        (json.dumps({r["id"]: {"value": [r["value"]]} for r in replies()}), "utf-8"),
        (json.dumps({key: [r[key] for r in replies()] for key in ("id", "value")}), "utf-8"),
    ],
)
def test_results_as_they_are_really_saved(text, encoding):
    assert run_cases(results(text, encoding), MEANS, Settings(require="mean")).passed


TABLE = [
    select(builtin_vectors(), patterns=[case_id])[0]
    for case_id in (
        "transition/two_state/0",
        "kl_mean/bernoulli/0.25,0.5",
        "kl_mean/bernoulli/0.25,0",
        "answer/bernoulli/skipped,tied,2,2,2",
    )
]


@pytest.mark.parametrize(
    "text",
    [
        '"","id","value"\n"1","{0}","0.7 0.3 0.4 0.6"\n"2","{1}",{x}\n"3","{2}",Inf\n"4","{3}",NA',
        '"id" "value"\n"1" "{0}" "c(0.7, 0.3, 0.4, 0.6)"\n"2" "{1}" {x}\n'
        '"3" "{2}" Inf\n"4" "{3}" NA',
        'id,value\n{0},[0.7 0.3; 0.4 0.6]\n"{1}",{x}\n"{2}",Inf\n"{3}",nothing',
        "Run 1;;;;\nID;V1;V2;V3;V4\n{0};0,7;0,3;0,4;0,6\n{1};{comma};NA;NA;NA\n{2};Inf\n{3};;;;",
        '{{"{0}": [0.7, 0.3, 0.4, 0.6], "{1}": {x}, "{2}": "Inf", "{3}": {{}}}}',
    ],
    ids=["write.csv", "write.table", "Julia", "spreadsheet", "jsonlite"],
)
def test_matrices_infinities_and_no_stop_as_other_languages_write_them(text):
    x = repr(math.log(0.5) / 4 + 3 * math.log(1.5) / 4)
    saved = results(text.format(*(case.id for case in TABLE), x=x, comma=x.replace(".", ",")))
    assert [result.status for result in run_cases(saved, TABLE).results] == ["passed"] * 4


@pytest.mark.parametrize("lost", [{}, {"value": None}], ids=["jsonlite", "Julia"])
def test_a_lost_value_is_no_stop_but_an_infinity_only_if_declared(lost):
    _, finite, infinite, going_on = TABLE
    text = json.dumps([*replies([finite]), {"id": infinite.id} | lost, {"id": going_on.id} | lost])
    report = run_cases(results(text), TABLE)
    (failure,) = report.failures
    assert failure.case == infinite and 'na = "string"' in failure.detail
    assert "infinity=null" in report.diagnoses["kl_mean"]
    declared = Settings(conventions={"infinity": "null"})
    assert run_cases(results(text), TABLE, declared).passed
    assert not run_cases(results(json.dumps([{"id": finite.id} | lost])), TABLE, declared).passed


def test_a_flat_matrix_in_column_order_is_named():
    report = run_cases(results(json.dumps({TABLE[0].id: [0.7, 0.4, 0.3, 0.6]})), TABLE)
    assert "transpose" in report.diagnoses["transition"]


def test_rounded_output_is_named():
    text = json.dumps({r["id"]: round(r["value"], 4) for r in replies()})
    assert "rounded to 4 decimal places" in run_cases(results(text), MEANS).diagnoses["mean"]


def test_conventions_may_be_boxed():
    text = lines([{"id": ["hello"], "conventions": {"first_arm": [1]}}, *replies()])
    assert run_cases(results(text), MEANS).conventions["first_arm"] == "1"


@pytest.mark.parametrize("spelling", ["inf", "Inf", "Infinity", '"Inf"', "1e999"])
def test_every_spelling_of_infinity(spelling):
    (case,) = select(builtin_vectors(), patterns=["kl_mean/bernoulli/0.25,0"])
    assert run_cases(results(f'{{"id": "{case.id}", "value": {spelling}}}'), [case]).passed


def test_version_1_results_open():
    report = run_cases(Results(SAMPLES / "results-1.json"), builtin_vectors())
    assert report.passed and report.conventions["threshold"] == "heuristic"
    assert sum(result.status == "passed" for result in report.results) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case,got\nmean/bernoulli/0,0.5\n", "nor a table with rows under id and value"),
        ("id,value\nkl_mean/bernoulli/0.9,0.2,1.1\n", "hold commas need quotes"),
        ('{"id": ["a", "b"], "value": [1]}', "as many entries"),
        ("[1,\n2", "neither JSON nor JSON Lines"),
        (lines(replies())[:-5], "line 4 is not valid JSON"),
        (lines(replies() * 2), "line 5: 'mean/bernoulli/0' has a result already"),
        ('{"id": "a", "value": 1, "value": 2}', "twice"),
        (" \n", "is empty"),
        ('[{"id": "answer/bernoulli/skipped,tied,2,2,2", "arm": 1}]', "no field named"),
        ("[1, 2]", "result 1: a result is"),
        ('{"format": "mbproof-vectors"}', "not a results file"),
        ('{"format": "mbproof-results", "version": 2}', "later mbproof"),
        ("[" * 100_000, "nested too deeply"),
    ],
)
def test_damaged_results_are_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        results(text)


def test_require_needs_every_case_of_the_method():
    assert run_cases(results(lines(replies()[:3])), MEANS).passed
    report = run_cases(results(lines(replies()[:3])), MEANS, Settings(require="mean,variance"))
    assert report.problems == (
        "mean is required, but 1 of its 4 cases are not covered",
        "variance is required, but no case ran",
    )


def test_expected_failures_excuse_their_cases_and_stale_ones_are_named():
    text = lines({**r, "value": 0.0} if r["id"] == BAD else r for r in replies())
    Path("known.txt").write_text("# known\n\nmean/*/0.5  # wrong\r\nmean/bernoulli/2\n")
    listed = read_expected_failures("known.txt")
    report = run_cases(results(text), MEANS, Settings(expected_failures=listed))
    assert report.passed and report.results[1].status == "expected failure"
    assert report.notes == ("mean/bernoulli/2 is listed as an expected failure, but passed.",)
    assert not run_cases(results(text), MEANS, Settings(expected_failures=listed[1:])).passed
