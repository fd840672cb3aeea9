"""`mbproof appendix`: what it states is true of the chain, and fits a paper."""

import re
from fractions import Fraction

import pytest
from click.testing import CliRunner

from mbproof import load, tail_probability
from mbproof.cli.main import main
from mbproof.report.renderers import tex
from tests.reference_values import REFERENCE

QUEUE = ["--matrix", "1-a a 0; b 1-a-b a; 0 b 1-b", "--symbol", "a=1/5,b=3/10"]
EQUAL_ROWS = ["--matrix", "b 1-a-b a;" * 3, "--f=-1,0,1", "--symbol", "a=1/5,b=3/10"]
LUMPABLE = ["--matrix", "1-a a/2 a/2; b 1-b-c c; b c 1-b-c", "--f=1,h,h"]
LUMPABLE += ["--symbol", "a=.2,b=.3,c=.1,h=3"]
ARTICLE = r"\documentclass{article}\usepackage{amsmath,amssymb,graphicx}"
needs_tex = pytest.mark.skipif(tex.tex_engine() is None, reason="TeX is not installed")


@pytest.fixture
def appendix(tmp_path):
    def run(*arguments, status=0):
        given = ["appendix", *map(str, arguments), "--out", str(tmp_path), "--no-pdf"]
        result = CliRunner().invoke(main, given, catch_exceptions=False)
        assert result.exit_code == status, result.output
        written = list(tmp_path.glob("reports/*-appendix.body.tex"))
        assert len(written) == (status == 0)
        return " ".join(written[0].read_text().split()) if written else result.output

    run.source = lambda: next(tmp_path.glob("reports/*.body.tex")).read_text()
    return run


def pages(body, preamble=""):
    _, log = tex.run_tex(ARTICLE + preamble + r"\begin{document}" + body + r"\end{document}", {})
    assert not re.findall(r".*(?:Overfull|undefined|multiply.defined|Missing character).*", log)
    return int(re.search(r"\((\d+) pages?", log)[1])


@needs_tex
@pytest.mark.parametrize(
    "model",
    [
        [*QUEUE, "--means", "1.2,1,0.8"],
        [*EQUAL_ROWS, "--means", "0.5,0,-0.2"],
        [*LUMPABLE, "--means", "2.4,2,1.8"],
        ["two_state", "--means", "0.7,0.4"],
        ["land_of_oz", "--means", "1.2,1,0.8"],
        ["--matrix", "0 1; 1 0"],
    ],
    ids=["queue", "equal rows", "lumpable", "two_state", "land_of_oz", "linear"],
)
def test_it_fits_three_pages_and_speaks_of_mathematics_alone(appendix, model):
    text = appendix(*model)
    assert not re.search(r"tier|JSON|identit(y|ies) reduce|generator", text)
    assert text.count(r"\section") == text.count("we verified") == 1
    assert pages(appendix.source()) <= 3


@needs_tex
def test_awkward_names_and_a_papers_own_style(appendix, tmp_path):
    (path := tmp_path / "odd.csv").write_text("50%,1,1,0\nR&D_x,1,1,1\n\\input{x},0,1,1\n")
    assert r"50\%" in appendix(path, "--normalize")
    style = r"""\usepackage{amsthm}\newtheorem{mbproposition}{Theorem}\newcommand{\mbtheta}{\eta}
        \newenvironment{mbproof}{\begin{proof}}{\end{proof}}"""
    assert pages(appendix.source() + r"\ref{odd-appendix:tail}", style) <= 3
    assert not re.search(r"\\theta", appendix.source().partition(r"\begingroup")[2])


@pytest.mark.parametrize(
    ("name", "is_pointwise"), [("hamilton", True), ("land_of_oz", False), ("two_state", False)]
)
def test_the_tail_bound_that_applies_is_stated_and_its_example_holds(appendix, name, is_pointwise):
    text = appendix(name)
    assert ("does not apply" in text) == (r"\mbC^* = \infty" in text) == is_pointwise
    assert ("(\\mbC^*)^2" in text) != is_pointwise
    example = re.search(r"S_n/n \\ge ([\d.]+)\) \\le ([\d.]+)\\,\\exp\(-([\d.]+)", text)
    level, factor, rate = map(Fraction, example.groups())
    model = load(name)
    for n in (1, 7, 60):
        tails = [tail_probability(model, n, level, start=x) for x in range(model.size)]
        bound = factor * 2.718281828459045 ** -float(n * rate)
        assert bound / 100 < max(map(float, tails)) <= bound


def test_the_numbers_are_the_reference_values(appendix):
    expected = REFERENCE["four_state"]
    text = appendix("four_state", "--means", "1,3/2,5/4")
    time = float(expected["bandit"]["characteristic_time"])
    assert f"T^* = {time:.5g}" in text and "arm~2 is best" in text and r"\liminf" in text


def test_the_enclosure_holds_the_constant(appendix):
    text, expected = appendix("three_state"), REFERENCE["three_state"]
    low, high = re.search(r"([\d.]+) \\le \\mbC\^\* \\le ([\d.]+)", text).groups()
    assert Fraction(low) <= Fraction(expected["constants"]["sharp"]) <= Fraction(high)


def test_theorem_one_is_not_claimed_without_its_conditions(appendix):
    text = appendix(*QUEUE, "--means", "1.2,1,0.8", "--parts", "none")
    assert "do not claim" in text and r"\liminf" not in text
    assert r"\begin{mbproposition}" not in text and "exact arithmetic" not in text


CLAIMS = """
["50% of it"]
claim = "variance(t) <= 1/2"
[duality]
claim = "kl_rate(t, 0) == t*mean(t) - log_perron(t)"
"""


def test_claims_become_lemmas_that_say_where_they_hold(appendix, tmp_path):
    (path := tmp_path / "claims.toml").write_text(CLAIMS)
    text = appendix("two_state", "--claims", path, "--parts", "none")
    bound, identity = re.findall(r"\\begin\{mblemma\}(.*?)\\end\{mblemma\}", text)
    assert bound.startswith(r"[50\% of it]") and r"Let $p = \frac{3}{10}$" in bound
    assert "all $p$ and $q$" in identity and "Let" not in identity
    assert re.search(r"lemma-2\} by exact .*lemma-1\} in interval", text)
    assert tex.tex_engine() is None or pages(appendix.source()) == 1


def test_a_false_claim_is_no_lemma(appendix, tmp_path):
    (path := tmp_path / "claims.toml").write_text(CLAIMS.replace("1/2", "1/4"))
    said = appendix("two_state", "--claims", path, status=1)
    assert "'50% of it' is no lemma. Refuted" in said and "duality" not in said


def test_parameters_need_no_values(appendix, tmp_path):
    (path := tmp_path / "free.toml").write_text('P = "1-p p; q 1-q"\nparameters = ["p", "q"]')
    text = appendix(path)
    assert text.count(r"\begin{mbproposition}") == 3 and "interval arithmetic" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--parts", "family,tails"], "no part is called 'tails'"),
        (["--means", "0.5"], "at least 2 arms"),
        (["--means", "0.5,0.5,0.1"], "none is best"),
        (["--means", "0.5,1"], "strictly between 0 and 1"),
        (["--budget", "0"], "budget"),
    ],
)
def test_bad_input_writes_nothing(appendix, arguments, message):
    assert message in appendix("two_state", *arguments, status=2)


@pytest.mark.parametrize(
    ("matrix", "f", "witness"),
    [
        ("1/2 1/2; 1 0", "0,1", "state 1, the only one of greatest reward, has no self-loop"),
        (".8 .2 0; .3 .2 .5; .5 0 .5", "2,0,0", "state 1 within the states of least reward"),
    ],
)
def test_a_failed_condition_is_explained_in_full(appendix, matrix, f, witness):
    text = appendix("--matrix", matrix, "--f", f)
    assert witness in text
    assert ("prefactor is at most" in text) != (r"\mbC^* = \infty" in text)


def test_no_letter_has_two_meanings_or_two_shapes(appendix):
    model = ["--matrix", "1-n n; x 1-x", "--f=-1,1", "--symbol", "n=.2,x=.3"]
    text = appendix(*model, "--means", "0.5,0")
    assert r"\mathsf{n}" in text and r"\textsf{n}" not in text
    assert set(re.findall(r"(?<![A-Za-z])T(?![a-z])(..)", text)) == {"^*"}


def test_lemmas_define_what_they_add_and_no_more(appendix, tmp_path):
    (path := tmp_path / "claims.toml").write_text(
        '[one]\nclaim = "right_vector(0)[0] + mean(0) <= c*Gamma"\nbest = "c"\n'
        '[two]\nclaim = "mean(C) <= 1"\nfor = { C = "0:1" }'
    )
    text = appendix("two_state", "--claims", path, "--parts", "none")
    notation = text.partition("In what follows")[2].partition(r"\begin")[0]
    assert "Perron vectors" in notation and r"\mbGamma = \sup" in notation
    assert r"\mbC" not in notation and r"\mbmu" not in notation
    assert re.search(r"With \$c = [\d.]+\$, \\\[", text)
