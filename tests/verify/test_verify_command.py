import json
import re
import shlex
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

from mbproof import Model, load, verify_claims
from mbproof.cli.main import main
from mbproof.report.renderers.tex import render, run_tex, tex_engine
from mbproof.verify import claims
from mbproof.verify.case import Case, Stated
from mbproof.verify.claims import CLAIMS, Verification
from mbproof.verify.document import verification_part

ROOT = Path(__file__).parents[2]
QUICK = ("--claim", "explicit-constant", "--no-pdf")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verify(*arguments):
    return CliRunner().invoke(main, ["verify", *arguments], catch_exceptions=False)


def test_list_needs_no_model():
    assert [row["name"] for row in json.loads(verify("--list", "--json").stdout)] == list(CLAIMS)
    assert "theorem-2" in verify("--list").stdout
    assert verify().exit_code == 2


def test_an_unknown_claim_is_bad_input():
    result = verify("two_state", "--claim", "lemma11")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "did you mean lemma-11" in result.stderr


def test_a_known_misstatement_does_not_fail_the_command():
    result = verify("two_state", "--claim", "markov-iff-injective,conditions", "--no-pdf")
    assert result.exit_code == 0
    assert "1 claim holds and none is refuted" in result.stdout


def test_the_summary_leads_with_what_holds_and_folds_the_rest():
    Path("queue.csv").write_text("0.8,0.2,0\n0.3,0.5,0.2\n0,0.3,0.7\n")
    printed = verify("queue.csv", "--no-pdf").stdout
    order = [
        "none is refuted",
        "What holds",
        "What does not apply",
        "What you can do",
        "other chains",
    ]
    assert sorted(order, key=printed.index) == order
    assert printed.count("refuted") == 1 and "not applicable" not in printed
    [folded] = [line for line in printed.splitlines() if "Theorem 3" in line]
    assert "since P fails the paper’s conditions (b), (d)" in folded
    assert "`mbproof tail`" in printed and "C ≈ 0.8/ε" in printed
    [body] = (path.read_text(encoding="utf-8") for path in Path("reports").glob("*.body.tex"))
    assert not re.search("generator|theorem-2|Ville|Track-and-Stop ends", body)
    [stored] = (json.loads(path.read_bytes()) for path in Path("reports").glob("*.json"))
    elsewhere = {claim["name"] for claim in stored["claims"] if claim["about"]}
    assert elsewhere == {
        "iid",
        "cramer-chernoff",
        "zeros-to-epsilon",
        "markov-iff-injective",
        "dominates",
    }


def test_a_counterexample_that_is_this_model_is_shown_as_such():
    printed = verify("two_state", "--claim", "dominates", "--no-pdf").stdout
    assert "1 is overstated" in printed and "other chains" not in printed


def test_the_terminal_and_python_print_the_same_summary():
    found = verify_claims(load("two_state"), "explicit-constant")
    assert " ".join(str(found).split()) in " ".join(verify("two_state", *QUICK).stdout.split())


def test_any_other_refutation_does(monkeypatch):
    halved = Stated(constant=Fraction(1, 2))
    monkeypatch.setattr(claims, "Case", lambda *settings: Case(*settings, halved))
    result = verify("two_state", *QUICK, "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["passed"] is False
    printed = verify("two_state", *QUICK).stdout
    assert "1 is refuted" in printed and "C = 1, but C* = 2" in printed


@pytest.mark.parametrize(
    "model",
    [
        ["two_state", "--set", "p=1/10", "--symbol", "q=1/5", "--seed", "7", "--thorough"],
        ["it's  a $chain.csv", "--f", "-1, 2", "--normalize", "--transpose"],
        ["--matrix", "1 - p  p\n0.4\t0.6", "--set", "p=0.3"],
    ],
)
def test_the_printed_command_reproduces_the_result(model):
    Path("it's  a $chain.csv").write_text("9,3\n1,7\n")
    first = verify(*model, *QUICK, "--json").stdout
    command = json.loads(first)["command"]
    assert command.isprintable()
    assert verify(*shlex.split(command)[2:], "--no-pdf", "--json").stdout == first
    [written] = Path("reports").glob("*.json")
    assert written.read_text(encoding="utf-8") == first


def test_different_results_get_different_files():
    for options in ([], ["--seed", "1"], ["--claim", "conditions"], ["--f", "0,2"]):
        verify("two_state", *QUICK, *options)
    assert len(list(Path("reports").glob("*.json"))) == 4


def test_the_committed_report_has_todays_claims_and_its_figures():
    stored = json.loads((ROOT / "reports/two_state-verify.json").read_text(encoding="utf-8"))
    assert (stored["format"], stored["version"]) == ("mbproof-verification", 1)
    assert Model(**stored["model"]).exact_P == load("two_state").exact_P
    statements = {claim["name"]: claim["statement"] for claim in stored["claims"]}
    assert statements == {name: claim.statement for name, claim in CLAIMS.items()}
    assert (ROOT / "reports/figures/two_state-verify-theorem-3.pdf").exists()


@pytest.mark.skipif(tex_engine() is None, reason="needs TeX")
@pytest.mark.parametrize(
    "model",
    [
        load("two_state"),
        Model(load("hamilton").exact_P, states=["\\input{x}", "[50% R&D]", "été_" + "x" * 60]),
    ],
    ids=["two_state", "awkward names"],
)
def test_the_report_fits_its_pages(model):
    case = Case(model)
    case.effort = 0.1
    found = Verification(model, False, 0, tuple(claim.run(case) for claim in CLAIMS.values()))
    part = verification_part(found, "mbproof verify 'a_b #1.csv' --seed 0", "report", proofs=True)
    document = render("document.tex", title="A", fragment=render("fragment.tex", body=part.text))
    figures = {f"figures/report-{key}.pdf": data for key, data in part.figures.items()}
    log = run_tex(document, figures)[1]
    assert "Overfull" not in log
    assert "undefined" not in log
    assert "Ville's inequality" in part.text
    assert ("theorem-3" in part.figures) == model.meets_conditions
