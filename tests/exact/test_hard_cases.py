"""Large formulas, wrong branches, and models that once broke a step of the derivation."""

from dataclasses import replace
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy

from mbproof import ExactFamily, InputError, Model, PreciseFamily, Verdict, derive_family, load
from mbproof.exact import budget
from mbproof.exact.budget import Budget
from mbproof.exact.means import prove_mean_formulas
from mbproof.exact.pairing import pairing_lemma
from mbproof.exact.proofs import prove
from mbproof.model.numbers import to_ball
from mbproof.verify.derivation.deriving import check_printed

EQUAL_ROWS = ".2 .3 .5;" * 3
theta = sympy.Symbol("theta")


def dense(size, repeated_row=False):
    counts = np.random.default_rng(0).integers(1, 20, (size, size))
    counts[1] = counts[0] if repeated_row else counts[1]
    return Model(counts, np.linspace(0, 1, size) ** 2, normalize=True)


def outcome(formulas, **changes):
    return {check.name: check.verdict for check in prove(replace(formulas, **changes))}


@pytest.mark.parametrize(
    "options",
    [
        {"matrix": EQUAL_ROWS, "f": "sqrt(2),sqrt(2)+1,sqrt(2)+2"},
        {"matrix": EQUAL_ROWS, "f": "a,a+1,a+2", "symbols": {"a": 1}},
        {"matrix": EQUAL_ROWS, "f": "0,a,2*a", "symbols": {"a": -2}},
        {"matrix": "(1+sqrt(2))^2/10 (7-2*sqrt(2))/10; (3+2*sqrt(2))/10 (7-2*sqrt(2))/10"},
        {"matrix": "1-1e-100 1e-100; .4 .6"},
        {"matrix": "7^5200 3^9300; 1 2", "normalize": True},
    ],
    ids=["irrational base", "symbolic base", "negative step", "equal entries", "sticky", "long"],
)
def test_formulas_in_the_mean_are_found_and_checked(options):
    derivation = derive_family(load(**options), digits=20)
    assert "theta_of" in derivation.printed.formulas
    assert {check.verdict for check in derivation.checks} == {Verdict.PROVED, Verdict.CHECKED}


def test_the_other_branch_of_a_square_root_is_refuted():
    family = ExactFamily(load("two_state"))
    formulas, means = family.formulas, family.mean_formulas
    (radical, value), (root, closed) = formulas.closed_root.items()
    negative = {radical: -value, root: closed}
    assert outcome(formulas, closed_root=negative)["perron_root"] is Verdict.REFUTED
    smaller = {radical: value, root: closed.subs(radical, -radical)}
    both = outcome(formulas, closed_root=smaller, radical={radical: -formulas.radical[radical]})
    assert both["perron_root"] is Verdict.REFUTED
    s = formulas.tilt.name("s")
    other = replace(means, definitions=means.definitions | {s: -means.definitions[s]})
    assert prove_mean_formulas(formulas, other, Budget()).verdict is Verdict.REFUTED


@pytest.mark.parametrize("repeated_row", [False, True])
def test_the_lemma_agrees_with_multiplying_out(repeated_row):
    formulas = ExactFamily(dense(5, repeated_row)).formulas
    field = formulas.field(Budget())
    zeros = pairing_lemma(formulas, field)
    assert len(zeros) == 2 and all(zeros) and all(map(field.is_zero, zeros))
    swapped = replace(formulas.spectrum, left=formulas.spectrum.right)
    assert not pairing_lemma(replace(formulas, spectrum=swapped), field)


def test_large_formulas_are_proved_and_their_mistakes_refuted():
    derivation = derive_family(dense(8), digits=20)
    assert {check.verdict for check in derivation.checks} == {Verdict.PROVED, Verdict.CHECKED}
    formulas, printed = derivation.family.formulas, derivation.printed
    doubled = [2 * share for share in formulas.stationary]
    assert outcome(formulas, stationary=doubled)["stationary"] is Verdict.REFUTED
    assert outcome(formulas, mean=2 * formulas.mean)["mean"] is Verdict.REFUTED
    misprint = {"phi_1": printed.definitions["phi_1"].replace(" - ", " + ", 1)}
    printed = replace(printed, definitions=printed.definitions | misprint)
    reference = PreciseFamily(derivation.model, 20)
    assert check_printed(printed, reference, Budget()).verdict is Verdict.REFUTED


@pytest.mark.parametrize("stray", ["-.1234", "sqrt(2)"])
def test_one_reward_off_the_grid_costs_one_variable(stray):
    model = Model(dense(7).P, [stray, "1/2", 1, 1, "3/2", 2, 3])
    derivation = derive_family(model, digits=20)
    assert len(derivation.family.listing.tilt.steps) == 2
    assert {check.verdict for check in derivation.checks} == {Verdict.PROVED, Verdict.CHECKED}


def test_a_square_that_vanishes_at_the_example_values():
    model = load(matrix="1-p p; q 1-q", f="0,1+(p-q)^2", symbols={"p": "1/3", "q": "1/3"})
    assert derive_family(model, digits=20).checks[-1].verdict is Verdict.CHECKED
    one = load("bernoulli", f="0,1+(log(6)-log(2)-log(3))^2").exact_f[1]
    assert 1 in to_ball(one) and to_ball(one).is_finite()


def test_growth_is_stopped_and_says_what_finished(monkeypatch):
    monkeypatch.setattr(budget, "MAX_WORDS", 100_000)
    with pytest.raises(InputError, match=r"after \d of the determinant's 20 steps.*PreciseFamily"):
        ExactFamily(dense(20))


def test_lambdify_keeps_the_digits_of_an_implicit_root():
    model = load("three_state")
    function = sympy.lambdify(theta, ExactFamily(model).transition(theta))
    expected = np.array(PreciseFamily(model).transition(50).tolist(), dtype=float)
    np.testing.assert_allclose(function(50.0), expected, rtol=1e-15)


def test_the_exponential_of_a_result_evaluates():
    model = load("three_state")
    found = sympy.exp(ExactFamily(model).log_perron(800)).evalf()
    assert abs(found / mpmath.exp(PreciseFamily(model).log_perron(800)) - 1) < 1e-12


def test_what_cannot_be_given_is_refused():
    with pytest.raises(InputError, match="end of the range"):
        ExactFamily(load("two_state", f="0,a", symbols={"a": 2})).conjugate(0)
    with pytest.raises(InputError, match="limit of 10,000"):
        derive_family(load("bernoulli"), digits=100_000)
    with pytest.raises(InputError, match="rescale"):
        derive_family(load("bernoulli", f=[0, Fraction(1, 10**400)]))
