"""`mbproof derive` and `mbproof eval`, as a user runs them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy
from click.testing import CliRunner

from mbproof import ExactFamily, Model, PreciseFamily, derive_family, load
from mbproof.cli.main import main
from mbproof.exact.text.notation import Notation
from mbproof.model import BUILTINS
from mbproof.report.renderers import tex
from mbproof.verify.derivation.document import derivation_part
from tests.reference_values import REFERENCE

ROOT = Path(__file__).parents[2]
SIX = "3 1 4 1 5 9; 2 6 5 3 5 8; 9 7 9 3 2 3; 8 4 6 2 6 4; 3 3 8 3 2 7; 9 5 1 2 8 8"
NAMES = ["a_b", "50%", "R&D", r"\input{x}", "été", "[red]~^"]
needs_tex = pytest.mark.skipif(tex.tex_engine() is None, reason="TeX is not installed")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def files_in(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def typeset(folder, document):
    figures = {
        f"figures/{path.name}": path.read_bytes() for path in folder.glob("reports/figures/*")
    }
    pdf, log = tex.run_tex(document, figures)
    assert not re.findall(r".*(?:Overfull|undefined|multiply.defined|Missing character).*\n.*", log)
    return pdf


@pytest.fixture(scope="module")
def builtins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builtins")
    for name in BUILTINS:
        run("derive", name, "--out", folder, "--no-pdf")
    return folder


@pytest.mark.parametrize("name", BUILTINS)
def test_the_stored_results_are_current(builtins, name):
    for path in (f"derivations/{name}.json", f"reports/{name}.tex", f"reports/{name}.body.tex"):
        assert (builtins / path).read_bytes() == (ROOT / path).read_bytes()


def test_the_first_command(builtins, tmp_path):
    code = "import runpy, sys, atexit; atexit.register(lambda: print('numba' in sys.modules));"
    code += "runpy.run_module('mbproof.derive', run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", code, "two_state"],
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
        env={"PATH": "", "HOME": str(Path.home()), "PYTHONHASHSEED": "7", "PYTHONPATH": str(ROOT)},
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.endswith("False\n") and "No PDF: install TeX" in done.stdout
    assert files_in(tmp_path).items() <= files_in(builtins).items()


@pytest.mark.parametrize("name", REFERENCE)
def test_another_parser_reads_the_json(name):
    document = json.loads((ROOT / "derivations" / f"{name}.json").read_text(encoding="utf-8"))
    values = {"theta": sympy.Rational(1, 2), "lam": -1} | dict.fromkeys(("mu", "mu_1", "mu_2"), 0.5)
    values |= {key: sympy.Rational(text) for key, text in document["model"]["parameters"].items()}
    for definition in document["definitions"]:
        value = sympy.N(sympy.sympify(definition["text"], locals=values), 50)
        if definition["kind"] == "largest real root":
            value = max(sympy.re(root) for root in sympy.Poly(value).nroots(50))
        values[definition["name"]] = value
    for key, reference in (("variance", "variance"), ("kl_rate", "kl_rate(1/2, -1)")):
        value = sympy.N(sympy.sympify(document["formulas"][key]["text"], locals=values), 50)
        assert abs(value / sympy.Float(REFERENCE[name][reference], 50) - 1) < 1e-28


def test_a_stored_derivation_opens_as_its_model():
    stored = load(Path(__file__).with_name("derivation-version-1.json"))
    assert stored.to_dict() == load("two_state").to_dict()


@needs_tex
@pytest.mark.parametrize("name", BUILTINS)
def test_builtin_reports_fit_the_page(builtins, name):
    typeset(builtins, (builtins / "reports" / f"{name}.tex").read_text())


@needs_tex
@pytest.mark.parametrize(
    "model",
    [
        ["--matrix", SIX, "--normalize"],
        ["--matrix", "5 3 2; 2 6 2; 1 3 6", "--normalize", "--f", "-1,sqrt(2),1e6"],
        ["--matrix", "0 1; 1 0"],
        ["--matrix", "1 2 3 4 5 6 7 8 9;" * 8 + "9 8 7 6 5 4 3 2 1", "--normalize"],
        ["--matrix", ".123456789012345 .876543210987655; .543210987654321 .456789012345679"],
        ["--matrix", "1-lambda lambda; s/(a_b+s) a_b/(a_b+s)", "--symbol", "lambda=.1,s=1,a_b=2"],
    ],
    ids=["dense six", "irrational", "linear", "nine", "long decimals", "parameters"],
)
def test_other_reports_fit_the_page(model, tmp_path):
    run("derive", *model, "--out", tmp_path, "--name", "my chain (1)_é", "--no-pdf")
    typeset(tmp_path, (tmp_path / "reports" / "my chain (1)_é.tex").read_text())


@needs_tex
def test_two_fragments_share_a_paper_with_its_own_notation(builtins):
    bodies = [(builtins / "reports" / f"{name}.body.tex").read_text() for name in BUILTINS[:2]]
    preamble = r"""\documentclass{article}\usepackage{amsmath,amssymb,booktabs,graphicx,longtable}
        \newcommand{\mbfigures}{figures}\newcommand{\mbtheta}{\eta}\begin{document}"""
    typeset(builtins, preamble + r"\ref{two_state:root}" + "\n".join(bodies) + r"\end{document}")


@needs_tex
def test_state_names_are_printed_as_typed(tmp_path):
    rows = [",".join([name, *row.split()]) for name, row in zip(NAMES, SIX.split(";"), strict=True)]
    (path := tmp_path / "chain.csv").write_text("\n".join(rows), encoding="utf-8")
    shown = run("derive", path, "--normalize", "--out", tmp_path).stdout
    command = ["pdftotext", tmp_path / "reports" / "chain.pdf", "-"]
    try:
        printed = subprocess.run(command, capture_output=True, encoding="utf-8").stdout
    except FileNotFoundError:
        pytest.skip("pdftotext is not installed")
    assert all(name in shown and name in printed for name in NAMES)


def test_short_polynomials_are_shown_and_large_models_indexed():
    symbols = {"p": 0.3, "q": 0.2, "a": 1}
    small = load(matrix="1-p p 0; q 1-p-q p; 0 q 1-q", f="-1,a,2", symbols=symbols)
    assert "Too long" not in derivation_part(derive_family(small, digits=5), "x").text
    large = Model(np.random.default_rng(0).random((7, 7)), normalize=True)
    text = derivation_part(derive_family(large, digits=5), "x").text
    assert r"P &\approx" in text and r"v_\theta(x) &= \frac{\varphi(x) \sum_y" in text


def test_a_failed_run_leaves_earlier_outputs_whole(tmp_path):
    run("derive", "bernoulli", "--out", tmp_path, "--name", "x", "--no-pdf")
    (tmp_path / "derivations" / "x.json").unlink()
    (tmp_path / "derivations" / "x.json").mkdir()
    before = files_in(tmp_path)
    failed = run("derive", "hamilton", "--out", tmp_path, "--name", "x", "--no-pdf", status=2)
    assert "it is a folder" in failed.stderr and files_in(tmp_path) == before


def test_an_altered_model_replaces_nothing(tmp_path):
    for reward in ("0,1", "0,2"):
        document = json.loads(
            run(
                "derive", "bernoulli", "--f", reward, "--out", tmp_path, "--no-pdf", "--json"
            ).stdout
        )
        assert document["model"]["f"] == reward.split(",")
    assert len(list(tmp_path.glob("derivations/bernoulli*.json"))) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["derive", "--matrix", "1 0; 0 1"], "reducible"),
        (["derive", "two_state", "--digits", "0"], "digits"),
        (["derive", "two_state", "--name", "../x"], "plain file name"),
        (["derive", "four_state", "--budget", "0"], "budget"),
        (["eval", "two_state", "--set", "p"], "NAME=VALUE"),
        (["eval", "two_state", "--mean", "2"], "range"),
        (["eval", "two_state", "--means", ".5,.4", "--delta", "1"], "between 0 and 1"),
        (["eval", "land_of_oz", "--latex", "C"], "no explicit C"),
        (["eval", "three_state", "--latex", "theta_of"], "no closed form"),
        (["eval", "\x1b[2J"], "neither a file"),
    ],
)
def test_bad_input_is_one_line(arguments, message):
    result = run(*arguments, status=2)
    assert message in result.stderr and result.stderr[:-1].isprintable() and not result.stdout


def test_eval_prints_the_reference_digits():
    expected = REFERENCE["four_state"]
    at = ["--theta", "1/2", "--lam", "-1", "--mean", "3/2", "--means", "3/2,5/4,1"]
    found = json.loads(run("eval", "four_state", *at, "--digits", 30, "--json").stdout)
    assert found["log_perron"] == expected["log_perron"]
    assert found["kl_rate"] == expected["kl_rate(1/2, -1)"]
    assert found["theta_of"] == expected["theta_of(3/2)"]
    assert found["characteristic_time"] == expected["bandit"]["characteristic_time"]
    assert "not a sample budget" in run("eval", "four_state", *at).stdout


def test_eval_at_the_extremes():
    found = json.loads(run("eval", "bernoulli", "--theta", 800, "--mean", 1, "--json").stdout)
    assert found["theta_of"] == "inf" and found["stationary"][0].endswith("e-348")
    assert "none is best" in run("eval", "bernoulli", "--means", ".5,.5,.4").stdout
    long = json.loads(run("eval", "bernoulli", "--theta", 1, "--digits", 5000, "--json").stdout)
    assert long["mean"].startswith(str(PreciseFamily(load("bernoulli")).mean(1))[:12])
    assert len(long["mean"]) == 5002


def test_eval_prints_a_formula_to_paste():
    assert (
        run("eval", "bernoulli", "--latex", "mean").stdout
        == "\\frac{e^{\\theta}}{1 + e^{\\theta}}\n"
    )
    assert "largest real root" in run("eval", "three_state", "--latex", "A").stdout


FROM_R = (
    "0.666666666666667 0.333333333333333; 0.142857142857143 0.857142857142857",
    "0.25 0.5 0.25; 0.142857142857143 0.571428571428571 0.285714285714286; 0.1 0.2 0.7",
)


@needs_tex
def test_pasted_formulas_stay_on_the_page(tmp_path):
    models = [["two_state"], ["four_state"], *(["--matrix", matrix] for matrix in FROM_R)]
    displays = (
        rf"\[ A(\theta) = {run('eval', *model, '--latex', key).stdout} \]" + "\n\n"
        for model in models
        for key in ("A", "variance", "P", "kl")
    )
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    assert typeset(tmp_path, preamble + "".join(displays) + r"\end{document}")


def test_breaking_a_pasted_formula_loses_no_term():
    document = json.loads(run("eval", "--matrix", FROM_R[1], "--latex", "A", "--json").stdout)
    listing = ExactFamily(load(matrix=FROM_R[1])).listing
    polynomial = Notation(listing.tilt)(listing.definitions[listing.tilt.root])
    assert polynomial not in document["latex"]
    assert polynomial in document["latex"].replace(" \\\\\n&\\qquad {}", "")


@needs_tex
def test_a_matrix_of_many_columns_is_valid_latex():
    chain = ["--matrix", "1 2 3 4 5 6 7 8 9 1 2;" * 11, "--normalize"]
    formula = run("eval", *chain, "--latex", "transition").stdout
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    pdf, _ = tex.run_tex(preamble + f"\\[{formula}\\]" + r"\end{document}", {})
    assert pdf.startswith(b"%PDF")
