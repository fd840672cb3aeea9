import json
from fractions import Fraction

import mpmath
import pytest
from click.testing import CliRunner
from gmpy2 import mpq

from mbproof import Model, load, tail_probability
from mbproof.bounds.study import study_tail
from mbproof.cli.main import main


def run(*arguments):
    return CliRunner().invoke(main, ["tail", *arguments])


def document(*arguments):
    result = run(*arguments, "--json", "--no-figure")
    assert (result.exit_code, result.stderr) == (0, "")
    return json.loads(result.stdout)


def test_planning_needs_no_n(tmp_path):
    result = run("hamilton", "--mean", "1/2", "--delta", "1e-6", "--out", str(tmp_path))
    assert "Pr(S_n / n ≥ 0.5) ≤ 1e-6 for every n ≥ 1,001" in result.stdout
    assert "(pointwise) gives 1,255" in result.stdout
    assert "explicit C: not applicable, as P has a zero entry" in result.stdout
    pdf, png = (path.read_bytes() for path in sorted((tmp_path / "reports").iterdir()))
    assert (pdf[:4], png[1:4]) == (b"%PDF", b"PNG")
    hamilton = load("hamilton")
    assert tail_probability(hamilton, 1001, "1/2") < 1e-6 < tail_probability(hamilton, 1000, "1/2")


def test_a_notebook_shows_what_the_terminal_does():
    study = study_tail(load("two_state"), "4/5", n=10, delta=1e-3)
    printed = run("two_state", "--mean", "4/5", "--n", "10", "--delta", "1e-3", "--no-figure")
    assert str(study) in printed.stdout
    assert all(part in study._repr_markdown_() for part in ("0.0536637", "| rate |", "image/png"))


def test_json():
    found = document("two_state", "--mean", "0.8", "--n", "10", "--delta", "0.001")
    assert found["tail"] == {
        "verdict": "proved",
        "exact": "4192479/78125000",
        "lower": "0.0536637",
        "upper": "0.0536638",
    }
    assert found["bounds"]["explicit"]["prefactor"] == "2"
    assert found["bounds"]["explicit"]["steps"] == 49  # log(2000) / 0.157462 = 48.3
    assert found["plan"]["steps"] < found["bounds"][found["plan"]["best_bound"]]["steps"]


def test_the_rewards_and_the_start_are_named():
    printed = run("land_of_oz", "--mean", "3/2", "--delta", "1e-3", "--no-figure").stdout
    assert "rain → 0, nice → 1, snow → 2" in printed
    assert "From state rain, Pr(" in printed


def test_the_figure_has_every_point_of_a_large_chain():
    counts = [[1 + (x * y + x) % 7 for y in range(30)] for x in range(30)]
    study = study_tail(Model(counts, [x % 2 for x in range(30)], normalize=True), "3/5", n=10)
    curve = study.curve(400)
    assert len(curve) == 40
    assert tail_probability(study.model, 11, "3/5") in curve[11]


def test_the_decimal_comes_first_and_a_long_fraction_only_on_request():
    short = run("two_state", "--mean", "4/5", "--n", "10", "--no-figure").stdout
    assert "Pr(S_10 / 10 ≥ 0.8) ≈ 0.0536637 (exactly 4192479/78125000)" in short
    arguments = "hamilton", "--mean", "1/2", "--n", "2000", "--no-figure"
    assert max(map(len, run(*arguments).stdout.split())) < 100
    printed = max(run(*arguments, "--exact").stdout.split(), key=len)
    assert len(printed) > 2 * 4300
    assert mpq(printed) == tail_probability(load("hamilton"), 2000, "1/2")


@pytest.mark.parametrize("n", ["100000", "1e5", "100,000"])
def test_a_tail_far_below_the_floats(n):
    tail = document("two_state", "--mean", "0,8", "--n", n)["tail"]
    low, high = mpmath.mpf(tail["lower"]), mpmath.mpf(tail["upper"])
    assert tail["verdict"] == "certified"
    assert low < tail_probability(load("two_state"), 100_000, "4/5").lower < high
    assert high < 1.0001 * low < mpmath.mpf("1e-6000")


def test_the_side_is_the_one_away_from_the_stationary_mean():
    assert document("two_state", "--mean", "0.1", "--n", "5")["side"] == "lower"
    forced = document("two_state", "--mean", "0.1", "--delta", "0.1", "--upper")
    assert forced["plan"]["steps"] is forced["tail"] is None
    assert "take the lower tail" in forced["bounds"]["sharp"]["reason"]


@pytest.mark.parametrize(
    ("typed", "start"),
    [("severe", 2), ("1", 1), ("0.5,0.5,0", ["1/2", "1/2", 0]), ("stationary", "stationary")],
)
def test_starts(typed, start):
    found = document("hamilton", "--mean", "1", "--n", "6", "--start", typed)
    assert Fraction(found["tail"]["exact"]) == tail_probability(load("hamilton"), 6, 1, 0, start)


@pytest.mark.parametrize(
    "arguments",
    [
        ("--matrix", "0 1; 1 0", "--mean", "1", "--n", "4"),
        ("two_state", "--mean", "3/7", "--delta", "0.1"),
        ("two_state", "--mean", "0", "--upper", "--n", "1"),
    ],
)
def test_questions_with_nothing_to_bound_are_still_drawn(arguments, tmp_path):
    assert run(*arguments, "--no-pdf", "--out", str(tmp_path)).exit_code == 0
    assert len(list(tmp_path.glob("reports/*.png"))) == 1


def test_bounds_are_given_where_the_tail_is_out_of_reach():
    found = document("two_state", "--mean", "4/5", "--n", "1e12", "--f", "0,1", "--digits", "9")
    assert found["tail"]["verdict"] == "certified"
    rows = "; ".join(["1 " * 40] * 40)
    found = document("--matrix", rows, "--normalize", "--mean", "25", "--n", "1e12")
    assert found["tail"]["verdict"] == "undecided"
    assert found["bounds"]["sharp"]["verdict"] == "certified"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "give --n"),
        (("--n", "0"), "at least 1"),
        (("--n", "2.5"), "whole number"),
        (("--n", "2.000"), "ambiguous"),
        (("--n", "1e13"), "past the limit"),
        (("--n", "1e6", "--exact"), "limit on work"),
        (("--delta", "2"), "between 0 and 1"),
        (("--n", "10", "--mean", "8"), "not the sum"),
        (("--n", "10", "--start", "nowhere"), "no state is named"),
        (("--n", "10", "--digits", "0"), "at least 1"),
    ],
)
def test_bad_input(arguments, message):
    result = run("two_state", "--mean", "4/5", "--no-figure", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_long_path_is_enclosed_unless_a_fraction_is_asked_for():
    arguments = ["two_state", "--mean", "0.6", "--n", "4200"]
    enclosed, exact = document(*arguments)["tail"], document(*arguments, "--exact")["tail"]
    assert (enclosed["verdict"], exact["verdict"]) == ("certified", "proved")
    assert (enclosed["lower"], enclosed["upper"]) == (exact["lower"], exact["upper"])


def test_the_parameters_values_are_stated():
    printed = run("two_state", "--mean", "4/5", "--n", "10", "--no-figure").stdout
    assert "at p = 3/10, q = 2/5, θ = 0" in printed
