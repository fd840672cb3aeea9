import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from click.testing import CliRunner

from mbproof.cli.main import main
from mbproof.conformance.vectors.cases import select
from mbproof.conformance.vectors.document import builtin_vectors

EXAMPLES = Path(__file__).parents[2] / "examples"
SWAPPED = """
from math import log
conventions = {"threshold": "heuristic"}
class make:
    def __init__(self, P, f):
        if P[0] != P[1] or len(P) > 2:
            raise NotImplementedError
    def kl_mean(self, y, x):
        return x * log(x / y) + (1 - x) * log((1 - x) / (1 - y))
    def threshold(self, t, arms, delta, alpha, constant):
        return log((log(t) + 1) / delta)
    def variance(self, theta):
        raise KeyError("<&>") if theta else RuntimeError("\\x1b[31m\\0\\ud800")
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SWAPPED)


def mbproof(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_the_report_names_the_mistake_and_its_command_reproduces_it():
    Path("it's here").mkdir()
    shutil.copy("mine.py", "it's here/my code.py")
    result = mbproof("conform", "--python", "it's here/my code.py:make", "--only", "kl_mean")
    assert result.exit_code == 1 and "arguments swapped" in result.stdout
    command = result.stdout.split("To reproduce it:\n\n")[1].split("\n")[0]
    again = mbproof(*shlex.split(command)[1:], "--json")
    (case,) = json.loads(again.stdout)["cases"]
    assert again.exit_code == 1 and case["status"] == "failed" and case["id"] in command


def test_json_junit_and_the_terminal_agree_and_escape_the_subjects_text():
    words = "conform", "--python", "mine:make", "--require", "mean"
    document = json.loads(mbproof(*words, "--json", "--junit", "out/junit.xml").stdout)
    assert not document["passed"] and document["conventions"]["threshold"] == "heuristic"
    assert document["methods"]["threshold"]["counts"]["passed"] == 4
    assert document["methods"]["mean"]["counts"]["passed"] == 0
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert len(suite) == int(suite.get("tests")) == len(document["cases"]) + 1
    assert len(suite.findall("*/failure")) == document["counts"]["failed"] + 1
    assert len(suite.findall("*/skipped")) == document["counts"]["not covered"]
    text = mbproof(*words).stdout
    assert (
        f"{document['counts']['failed']} failed" in text
        and "\\x1b[31m" in text
        and "mean is required" in text
    )


def test_vectors_answered_in_a_file_pass_for_the_users_model():
    model = "--matrix", "0.9 0.1; 0.25 0.75", "--only", "mean,kl_mean", "--level", "ordinary"
    assert mbproof("vectors", *model, "-o", "v.json").exit_code == 0
    document = json.loads(Path("v.json").read_text())
    jsonschema.validate(document, json.loads(mbproof("vectors", "--schema").stdout))
    assert document["cases"][0]["expected"] == pytest.approx(2 / 7, rel=1e-15)
    answers = [{"id": case["id"], "value": case["expected"]} for case in document["cases"]]
    Path("r.json").write_text(json.dumps(answers))
    assert mbproof("conform", "--results", "r.json", "--vectors", "v.json").exit_code == 0
    assert mbproof("conform", "--results", "r.json", *model).exit_code == 0
    result = mbproof("conform", "--results", "r.json")
    assert result.exit_code == 2 and "r.json: no case has the id" in result.stderr


def test_results_that_are_not_judged_are_counted():
    ids = "threshold/bernoulli/heuristic,10,2,0.1,2,1", "kl_mean/bernoulli/0.25,0"
    Path("r.json").write_text(json.dumps({"mean/bernoulli/0": 0.5} | dict.fromkeys(ids, 7)))
    text = mbproof("conform", "--results", "r.json").stdout
    assert "needs --convention threshold=heuristic" in text and "of other levels" in text
    assert (
        "PASSED on the chosen cases" in mbproof("conform", "--results=r.json", "--case=mean").stdout
    )


def test_pytest_takes_a_users_model():
    from examples.textbook import Textbook
    from mbproof import load
    from mbproof.conformance.testing import conformance_tests

    test = conformance_tests(Textbook, model=load("three_state"), only="mean")
    (cases,) = (mark.args[1] for mark in test.pytestmark)
    assert cases[0] == "mean/three_state/0" and cases[-1] == "coverage"
    assert all(case.startswith("mean/three_state/") for case in cases[:-1])
    for case in cases:
        test(case)


def test_vectors_hold_one_convention_and_iid_one_model():
    document = json.loads(mbproof("vectors", "--iid", "--convention", "threshold=heuristic").stdout)
    assert list(document["models"]) == ["bernoulli"]
    named = {n for case in document["cases"] for n in case.get("when", {}).get("threshold", [])}
    assert named == {"heuristic"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give one subject"),
        ("--python mine:make --results r.json", "give one subject"),
        ("--python mine:make --require klmean", "did you mean kl_mean?"),
        ("--python mine:make --convention first_reward=yes", "skipped, counted"),
        ("--python mine:make --case mean/nowhere", "no case has the id"),
        ("--python mine:make --expected-failures mine.py", "mine.py: no case has the id"),
        ("--python mine:make --only make", "--level all"),
        ("--python mine:make --iid two_state", "not both"),
        ("--python mine:make --timeout 0", "seconds"),
        ("--python mine:make --rtol nan", "rtol"),
        ("--results mine.py --junit mine.py", "would overwrite"),
    ],
)
def test_bad_options(words, message):
    result = mbproof("conform", *words.split())
    assert result.exit_code == 2 and message in result.stderr


def test_the_python_adapter_for_scipy():
    words = "conform", "--python", f"{EXAMPLES}/libraries.py:RelEntr", "--iid", "--json"
    document = json.loads(mbproof(*words, "--level", "all").stdout)
    failed = {case["id"] for case in document["cases"] if case["status"] == "failed"}
    assert failed == {f"kl_mean/bernoulli/{x}" for x in ("0.5,0.499999", "-0.5,0.5", "0.5,1.5")}


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_c_adapter_as_a_program_and_through_files():
    subprocess.run(["cc", "-o", "bernoulli", EXAMPLES / "bernoulli.c", "-lm"], check=True)
    required = "--iid", "--require", "mean,theta_of,kl_mean,statistic,threshold"
    assert mbproof("conform", "--command", "./bernoulli", *required).exit_code == 0
    requests = mbproof("vectors", "--requests").stdout
    answers = subprocess.run("./bernoulli", input=requests, text=True, capture_output=True)
    Path("r.jsonl").write_text(answers.stdout)
    assert mbproof("conform", "--results", "r.jsonl", *required).exit_code == 0


@pytest.mark.skipif(not shutil.which("julia"), reason="needs Julia")
def test_the_julia_adapter():
    command = shlex.join(["julia", str(EXAMPLES / "family.jl")])
    assert mbproof("conform", "--command", command, "--require", "transition,answer").exit_code == 0


def test_another_projects_pytest_gets_one_test_for_each_case():
    Path("test_mine.py").write_text(
        "from mbproof.conformance.testing import conformance_tests\n"
        "import mine\n"
        "test_a = conformance_tests(mine.make, iid=True, only='kl_mean threshold mean',\n"
        "    expected_failures=['kl_mean/bernoulli/0.9,0.2'])\n"
        "test_b = conformance_tests('mine:make', iid=True, only='mean')\n"
    )
    words = sys.executable, "-m", "pytest", "--junitxml=j.xml"
    subprocess.run(
        words, env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True
    )
    tests = {test.get("name"): test for test in ElementTree.parse("j.xml").iter("testcase")}
    failed = {name for name, test in tests.items() if test.find("failure") is not None}
    swapped = "test_a[kl_mean/bernoulli/0.25,0.5]"
    asked = select(builtin_vectors(), level="ordinary", only="kl_mean mean", iid=True)
    unequal = {f"test_a[{case.id}]" for case in asked if len(set(case.args)) == 2}
    assert failed - {"test_a[kl_mean/bernoulli/0,0]"} == {*unequal, "test_b[coverage]"} - {
        "test_a[kl_mean/bernoulli/0.9,0.2]"
    }
    assert {f"test_a[{case.id}]" for case in asked} < tests.keys()
    assert "arguments swapped" in tests[swapped].find("failure").text
    assert tests["test_a[kl_mean/bernoulli/0.9,0.2]"][0].get("type") == "pytest.xfail"
    assert "not covered" in tests["test_a[mean/bernoulli/0]"][0].get("message")
