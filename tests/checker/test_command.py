"""The language's messages, the command, suites, lemmas and figures."""

import json
import pickle
import shlex
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from mbproof import InputError, Model, check_claim
from mbproof.cli.main import main
from mbproof.report.renderers.tex import run_tex, tex_engine
from tests.checker.chains import MODELS

SUITE = """
[pinsker]
claim = "kl_mean(a, b) >= c*(a - b)^2"
for = { a = [0, 1], b = "0:1" }
best = "c"
tolerance = 1e-3

["mean <&> at 0"]
claim = "mean(0) == p/(p + q)"
"""


def run(*words):
    return CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("claim", "at", "message"),
    [
        ("1 >= varience(t)", "varience", "did you mean variance?"),
        ("variance(t) <= Gama", "Gama", "did you mean Gamma?"),
        ("variance(tt) <= 1", "tt", "did you mean t?"),
        ("ln(t) <= t", "ln", "did you mean log?"),
        ("t <= kl_mean(0.5, q)", "q", "the names clash"),
        ("mean(t) = 1", "= 1", "=="),
        ("0 <= mean(t) <= 1", "<= 1", "one comparison"),
        ("mean(t <= 1", "<= 1", "closing )"),
        ("2t <= 1", "t", "operator"),
        ("t <= kl_mean(t)", "kl_mean", "two arguments"),
        ("transition(t)[0] <= 1", "[0]", "two indices"),
        ("0 <= stationary(t)[2]", "stationary", "no state 2"),
        ("t <= __import__('os')", "__import__", "not a function"),
    ],
)
def test_a_mistake_gets_a_caret(claim, at, message):
    with pytest.raises(InputError) as error:
        check_claim(MODELS["two_state"], claim, {"t": (0, 1)})
    words, shown, caret = str(error.value).split("\n")
    assert message in words
    assert shown[caret.index("^") :].startswith(at)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mean(t) <= 1", "--for", "t=1:0"], "empty"),
        (["mean(t) <= 1", "--for", "t=0:1:0.1"], "no step"),
        (["mean(t) <= 1", "--for", "t"], "NAME=LOW:HIGH"),
        (["mean(t) <= mean(s)", "--for", "s=0:1", "--for", "t=0:s"], "constant ends"),
        (["mean(t) <= 1", "--for", "t=0:1", "--best", "c"], "neither in the claim"),
        (["tail(n, 1) <= 1"], "give n a range"),
        (["tail(n, 1) <= 1", "--for", "n=1..inf"], "limit"),
        (["tail(n/2, 1) <= 1", "--for", "n=2..4"], "whole numbers"),
        (["mean(t) <= (((3^999)^999)^999)"], "limit"),
        (["mean(t) <= 1", "--plot", "margin.gif"], ".png"),
        (["claims.toml"], "--claims"),
        ([], "give one claim"),
    ],
)
def test_bad_input(words, message):
    result = run("check", "two_state", *words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["two_state", "kl_mean(a, b) >= 2*(a - b)^2"],
        ["two_state", "mean(0) == 3/7"],
        ["two_state", "--set", "p=0.1", "variance(t) <= 0.8", "--for", "q=0.1:0.5"],
        ["--matrix", ".7 .3; .4 .6", "-tail(n,m) >= -0.5", "--for", "n=1..9,m=mean(0):1"],
        ["hamilton", "conjugate(a) > 0"],
    ],
)
def test_the_printed_command_reproduces_the_counterexample(words):
    first = run("check", *words)
    again = run(*shlex.split(first.stdout.splitlines()[-1])[1:])
    assert first.exit_code == again.exit_code == 1
    sides = [r.stdout.split("It fails")[1].split(":")[1].split("\n")[0] for r in (first, again)]
    assert sides[0] == sides[1]


def test_a_model_from_python_is_named_by_its_matrix():
    command = check_claim(MODELS["queue"], "stationary(0)[1] == 8/19").command()
    assert "Refuted" in run(*shlex.split(command)[1:]).stdout


def test_a_suite_passes_only_if_every_claim_holds(tmp_path):
    claims, junit = tmp_path / "claims.toml", tmp_path / "junit.xml"
    claims.write_text(SUITE)
    assert run("check", "two_state", "--claims", claims).exit_code == 0
    claims.write_text(SUITE + '[unknown]\nclaim = "1/mean(t)/t >= 1/mean(t)/t"\n')
    result = run("check", "two_state", "--claims", claims, "--junit", junit, "--json")
    verdicts = [claim["verdict"] for claim in json.loads(result.stdout)["claims"]]
    assert (result.exit_code, verdicts) == (1, ["certified", "proved", "undecided"])
    cases = {case.get("name"): len(case) for case in ElementTree.parse(junit).iter("testcase")}
    assert cases == {"pinsker": 0, "mean <&> at 0": 0, "unknown": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no claims"),
        ('claim = "1 <= 2"', "its own heading"),
        ('[a]\nclam = "1 <= 2"', "did you mean claim?"),
        ('[a]\nclaim = "1 <= 2"\n[b]\nclaim = "1 <="', "claim 'b'"),
        ('[a]\nclaim = "1 <= c"\nbest = 3', "claim 'a'"),
    ],
)
def test_a_bad_suite(tmp_path, text, message):
    (tmp_path / "claims.toml").write_text(text)
    result = run("check", "two_state", "--claims", tmp_path / "claims.toml")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("claim", "latex"),
    [
        ("-(t + 1)*t/2/(t - 3) <= 2*3", r"-\frac{\left(t + 1\right)\, t}{2\, \left(t - 3\right)}"),
        ("t - (1 - t) - -t <= 9", r"t - \left(1 - t\right) + t"),
        ("(-t)^2 - t^2^2 <= 9", r"\left(-t\right)^{2} - t^{2^{2}}"),
        ("variance(t)^2 <= C*^2", r"\left(A''(t)\right)^{2} \le \left(C^*\right)^{2}"),
    ],
)
def test_a_lemma_keeps_the_claim_s_structure(claim, latex):
    assert latex in check_claim(MODELS["two_state"], claim, {"t": (0, 1)}).lemma()


@pytest.mark.skipif(not tex_engine(), reason="needs TeX")
def test_lemmas_compile():
    model = MODELS["two_state"]
    results = [
        check_claim(model, "kl_mean(μ1, mu_2) >= my_c*(μ1 - mu_2)^2", best="my_c"),
        check_claim(model, "tail(n, größe) <= min(C*, Γ, 0.5)", {"n": (1, 5), "größe": (0, 1)}),
        check_claim(model, "transition(0)[0,1] == abs(p)*sqrt(1e0)"),
        check_claim(model, "1/t >= 1/t", {"t": (-1, 1)}),
    ]
    body = "\n\n".join(result.lemma("100% [sure] & $o_n") for result in results)
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}\newtheorem{lemma}{Lemma}"
    assert run_tex(f"{preamble}\\begin{{document}}\n{body}\n\\end{{document}}", {})[0]
    assert body.count(r"\begin{lemma}") == 3
    assert "It fails for every" in results[0].lemma()
    assert "It is not true" in results[1].lemma()


def test_plots_and_notebooks(tmp_path):
    plot = tmp_path / "margin.png"
    assert run("check", "two_state", "kl_mean(a, b) >= (a - b)^2", "--plot", plot).exit_code == 0
    assert plot.read_bytes().startswith(b"\x89PNG")
    result = pickle.loads(
        pickle.dumps(check_claim(MODELS["hamilton"], "variance(t) <= c", best="c"))
    )
    assert "data:image/png" in result._repr_markdown_()
    assert check_claim(MODELS["hamilton"], "mean(0) <= 1").figure() is None


def test_the_reproducing_command_reads_the_matrix_the_same_way():
    model = "--matrix", "0.5 0.8; 0.5 0.2", "--normalize", "--by-rows"
    printed = run("check", *model, "mean(t) <= 0").output
    again = run(*shlex.split(printed.strip().splitlines()[-1])[1:])
    assert (again.exit_code, "Refuted" in again.output) == (1, True)


def test_a_lemma_never_rounds_the_matrix():
    model = Model([["1 - 1e-21", "1e-21"], ["1/2", "1/2"]], name="sticky")
    assert "the rewards of sticky" in check_claim(model, "mean(0) <= 1").lemma()
