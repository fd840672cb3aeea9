import json
import shlex
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

from mbproof import Model, load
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
    assert "1 proved, 1 refuted. Nothing is refuted but the known misstatements" in result.stdout


def test_any_other_refutation_does(monkeypatch):
    halved = Stated(constant=Fraction(1, 2))
    monkeypatch.setattr(claims, "Case", lambda *settings: Case(*settings, halved))
    result = verify("two_state", *QUICK, "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["passed"] is False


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
    part = verification_part(found, "mbproof verify 'a_b #1.csv' --seed 0", "report")
    document = render("document.tex", title="A", fragment=render("fragment.tex", body=part.text))
    figures = {f"figures/report-{key}.pdf": data for key, data in part.figures.items()}
    log = run_tex(document, figures)[1]
    assert "Overfull" not in log
    assert "undefined" not in log
    assert "Ville's inequality" in part.text
    assert ("theorem-3" in part.figures) == model.meets_conditions
