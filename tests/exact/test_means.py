"""Closed forms of θ(μ) beyond two states: found, proved, and right at other parameters too."""

from dataclasses import replace

import pytest
import sympy

from mbproof import ExactFamily, PreciseFamily, Verdict, load
from mbproof.exact.budget import Budget
from mbproof.exact.means import prove_mean_formulas

EQUAL_ROWS = {"matrix": "b 1-a-b a;" * 3, "f": "-1,0,1"}
CHAINS = {
    "equal rows": EQUAL_ROWS,
    "shared rewards": {"matrix": "a b/2 b/2 1-a-b;" * 4, "f": "0,1,1,2"},
    "lumpable": {"matrix": "1-a a/2 a/2; b 1-b 0; b 0 1-b", "f": "0,1,1"},
    "period two": {"matrix": "0 a b 1-a-b; 1 0 0 0; 1 0 0 0; 1 0 0 0"},
    "falling rewards": {"matrix": "1-a a; 1 0", "f": "b,-b"},
}
EXAMPLE = {"a": "1/5", "b": "3/10"}


def mean_proof(family, **changes):
    means = replace(family.mean_formulas, **changes)
    return prove_mean_formulas(family.formulas, means, Budget()).verdict


@pytest.mark.parametrize("chain", CHAINS)
def test_the_inverse_is_proved_and_right(chain):
    family = ExactFamily(load(**CHAINS[chain], symbols=EXAMPLE))
    assert {check.name: check.verdict for check in family.prove()}["mean_parameter"] == "proved"
    for values in ({"a": "7/10", "b": "1/100"}, {"a": "1/50", "b": "9/10"}):
        precise = PreciseFamily(load(**CHAINS[chain], parameters=values), 40)
        for theta in (-3, 2):
            point = {name: sympy.Rational(text) for name, text in values.items()}
            assert abs(family.theta_of(precise.mean(theta)).subs(point).evalf(30) - theta) < 1e-25


def test_mistakes_in_the_inverse_are_refuted():
    family = ExactFamily(load(**EQUAL_ROWS, symbols=EXAMPLE))
    means, s = family.mean_formulas, sympy.Symbol("s")
    known, (top, bottom) = means.definitions, means.square_root
    other_root = known | {means.z: known[means.z].subs(s, -s)}
    mistakes = [
        {"definitions": other_root},
        {"definitions": other_root, "square_root": (-top, bottom)},
        {"definitions": known | {s: -known[s]}},
        {"definitions": known | {s: sympy.sqrt(known[s] ** 2 + 1)}},
        {"theta_of": 2 * means.theta_of},
        {"logarithms": means.logarithms[::-1]},
    ]
    assert [mean_proof(family, **change) for change in mistakes] == [Verdict.REFUTED] * 6
