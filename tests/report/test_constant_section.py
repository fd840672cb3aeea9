import json
import math
from fractions import Fraction

import pytest

from mbproof import Model, PreciseFamily, Verdict, constants, load
from mbproof.bounds.ratio.curve import ratio_curve
from mbproof.exact.ring import TiltedMatrix
from mbproof.exact.text.page import Typist
from mbproof.report.renderers.escape import Tex
from mbproof.report.renderers.tex import render, run_tex, tex_engine
from mbproof.verify.derivation.constant_section import (
    constant_checks,
    constant_section,
    constants_json,
)
from tests.reference_values import REFERENCE

SLACK = Model(
    [[".5", ".001", ".499"], [".3", ".4", ".3"], [".4", ".1", ".5"]], states=["a_b", "50%", "R&D"]
)
NO_VALUES = Model([["1-a", "a"], ["a", "1-a"]], parameters=["a"])
STICKY = Model([[10**9, 1, 2], [3, 10**9, 1], [1, 5, 10**9]], normalize=True)
UNDECIDED = Model([[4, 3, 3], [5, 5, 0], [7, 0, 3]], [0, 1, 1], normalize=True)
SECTIONS = [
    (load("two_state"), r"\frac{1 - q}{p}"),
    (load("land_of_oz"), "no explicit constant"),
    (load("hamilton"), r"C^*=\Gamma=\infty"),
    (SLACK, "about $240$ times"),
    (NO_VALUES, "example value"),
    (STICKY, r"\times 10^{"),
    (UNDECIDED, "no finite bound was proved"),
]


def test_sections_say_what_applies_and_typeset():
    body, figures = "", {}
    for number, (model, phrase) in enumerate(SECTIONS):
        part = constant_section(Typist(TiltedMatrix(model)), Tex(f"m{number}"))
        assert phrase in part.text
        assert bool(part.figures) == model.has_values
        body += part.text
        figures |= {f"figures/m{number}-{key}.pdf": data for key, data in part.figures.items()}
    if tex_engine() is None:
        pytest.skip("TeX is not installed")
    fragment = render("fragment.tex", body=Tex(body))
    _, log = run_tex(render("document.tex", title="Constants", fragment=fragment), figures)
    assert "Overfull" not in log
    assert "undefined" not in log


@pytest.mark.parametrize("model", [load("three_state"), SLACK, STICKY])
def test_the_curve_is_right_and_climbs_to_the_constant(model):
    sharp, family = constants(model).sharp, PreciseFamily(model, 20)
    curve = ratio_curve(model, True, [sharp.attained[0].theta])
    for theta, log_ratio in list(zip(curve.thetas, curve.log_ratios, strict=True))[::12]:
        vector = family.right_vector(theta)
        assert log_ratio == pytest.approx(math.log(max(vector) / min(vector)), abs=1e-9)
    assert 0.97 * math.log(sharp.lower) <= max(curve.log_ratios) <= math.log(sharp.upper)


def test_the_json_holds_the_true_values():
    stored = json.loads(json.dumps(constants_json(load("three_state")), allow_nan=False))
    assert stored["explicit"] == {"value": "8", "x": 0, "y": 1, "z": 1}
    for key in ("sharp", "spread"):
        true = Fraction(REFERENCE["three_state"]["constants"][key])
        assert Fraction(stored[key]["lower"]) <= true <= Fraction(stored[key]["upper"])
    assert constants_json(load("hamilton"))["sharp"]["upper"] == "inf"
    assert constants_json(load("hamilton"))["failed_conditions"] == ["b", "d"]
    assert constants_json(NO_VALUES) is None


def test_printed_ends_are_rounded_outward():
    assert constant_checks(SLACK)[0].statement == "1.666666 ≤ C* ≤ 1.666667"


@pytest.mark.parametrize(
    ("model", "verdicts"),
    [
        (load("two_state"), [Verdict.PROVED, Verdict.CERTIFIED, Verdict.CERTIFIED]),
        (NO_VALUES, [Verdict.PROVED]),
        (load("hamilton"), [Verdict.PROVED] * 2),
        (UNDECIDED, [Verdict.UNDECIDED] * 2),
    ],
)
def test_verdicts(model, verdicts):
    assert [check.verdict for check in constant_checks(model)] == verdicts
