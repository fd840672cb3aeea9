import pickle

import mpmath
import numpy as np
import pytest
import sympy
from sympy import Rational, exp, log, sqrt

from mbproof import ExactFamily, InputError, Model, PreciseFamily, load
from mbproof.verify.compare import Tolerance, compare_families, compare_values, worst
from tests.interface_calls import interface_calls
from tests.reference_values import REFERENCE

theta, mu, p, q = sympy.symbols("theta mu p q")
VALUES = {p: Rational(3, 10), q: Rational(2, 5)}


def numeric(name):
    return load(name, parameters=load(name).parameters)


def agrees(actual, expected, digits=28):
    return compare_values(actual, expected, Tolerance.of_digits(digits)).passed


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_values(name):
    family, expected = ExactFamily(numeric(name)), REFERENCE[name]
    member = family.member("1/2")
    for key in ("log_perron", "mean", "variance", "stationary", "transition"):
        assert agrees(getattr(member, key), expected[key])
    assert agrees(family.kl_rate("1/2", -1), expected["kl_rate(1/2, -1)"])


@pytest.mark.parametrize("name", ["two_state", "bernoulli", "four_state"])
def test_right_digits_despite_cancellation(name):
    model = numeric(name)
    calls = interface_calls([-800, "1e-150", 50.0, 800])
    found = compare_families(ExactFamily(model), PreciseFamily(model, 30), calls, Tolerance(1e-28))
    assert worst(found).passed, worst(found)


@pytest.mark.parametrize("name", ["two_state", "three_state"])
@pytest.mark.parametrize("value", [50.0, 800, -800.0])
def test_substituting_afterwards_keeps_the_digits(name, value):
    formula = ExactFamily(load(name)).transition(theta)
    expected = PreciseFamily(load(name)).transition(value)
    assert agrees(formula.subs({theta: value, p: 0.3, q: 0.4}).evalf(30), expected)
    assert agrees(formula.evalf(30, subs={theta: value} | VALUES), expected)


def test_a_difference_of_results_keeps_its_digits():
    family = ExactFamily(load("three_state"))
    near = Rational(1, 10**200)
    slope = (family.log_perron(1 + near) - family.log_perron(1)) / near
    assert agrees(slope.evalf(30), PreciseFamily(family.model).mean(1))
    assert family.kl_rate(1, 1) == 0
    assert (sum(family.stationary(3)) - 1).evalf() == 0


def test_the_implicit_root_differentiates_prints_and_lambdifies():
    family, precise = ExactFamily(load("four_state")), PreciseFamily(load("four_state"))
    A = family.log_perron(theta)
    assert agrees(A.diff(theta, 2).subs(theta, 2).evalf(30), precise.variance(2))
    on_arrays = sympy.lambdify(theta, 2 * A.diff(theta), "numpy")(np.array([-1.0, 0.5]))
    assert agrees(on_arrays / 2, [precise.mean(-1), precise.mean(0.5)], digits=13)
    with mpmath.workdps(40):
        assert agrees(sympy.lambdify(theta, A, "mpmath")(mpmath.mpf(2)), precise.log_perron(2), 38)
    assert r"\max" in sympy.latex(A) and "Stable" not in sympy.latex(A) + str(A) + sympy.pretty(A)
    assert A.subs(theta, 0) == 0
    assert pickle.loads(pickle.dumps(A)) == A


def test_two_state_closed_forms():
    family = ExactFamily(load("two_state"))
    z = exp(theta)
    root = (1 - p + (1 - q) * z + sqrt((1 - p - (1 - q) * z) ** 2 + 4 * p * q * z)) / 2
    assert sympy.simplify(family.perron_root(theta) - root) == 0
    s = sqrt(1 + 4 * ((1 - p) * (1 - q) / (p * q) - 1) * mu * (1 - mu))
    assert sympy.simplify(family.transition_of(mu)[0, 1] - 2 * mu / (1 + s)) == 0
    assert family.transition(0).expand() == family.model.P
    assert family.explicit_constant.subs(VALUES) == 2
    assert agrees(family.theta_of("4/5").subs(VALUES), REFERENCE["two_state"]["theta_of(4/5)"])
    assert agrees(family.conjugate("4/5").subs(VALUES), REFERENCE["two_state"]["conjugate(4/5)"])
    assert family.conjugate(1).doit() == -log(1 - q)


def test_formulas_hold_where_the_other_eigenvalue_vanishes():
    member = ExactFamily(load("two_state")).member(1)
    precise = PreciseFamily(load("bernoulli")).member(1)
    for key in ("transition", "stationary", "left_vector", "right_vector", "variance"):
        assert agrees(getattr(member, key).subs({p: 0.5, q: 0.5}), getattr(precise, key))


@pytest.mark.parametrize(
    ("matrix", "means"),
    [
        (".7 .3; .4 .6", [0, "1/3", "9/10", 1]),
        (".2 .3 .5; .2 .3 .5; .2 .3 .5", [0, "1/7", "3/2", 2]),
        ("0 1 0; 1/4 0 3/4; 0 1 0", ["1/2", "2/3", "5/4", "3/2"]),
        ("0 1; .4 .6", ["1/2", "2/3", "9/10", 1]),
    ],
)
def test_closed_forms_in_the_mean_to_its_ends(matrix, means):
    model = load(matrix=matrix)
    calls = interface_calls([], means)
    found = compare_families(ExactFamily(model), PreciseFamily(model), calls, Tolerance(1e-40))
    assert worst(found).passed, worst(found)
    assert ExactFamily(model).conjugate(3) == sympy.oo


def test_refusals_in_the_mean():
    flip = ExactFamily(load(matrix="0 1; 1 0"))
    assert flip.log_perron(theta) == theta / 2
    with pytest.raises(InputError, match="linear"):
        flip.theta_of("1/2")
    with pytest.raises(InputError, match="no closed form"):
        ExactFamily(load("three_state")).theta_of(mu)
    with pytest.raises(InputError, match="outside"):
        ExactFamily(load("bernoulli")).kl_mean(2, "1/2")


def test_a_parameter_named_theta_is_not_ours():
    family = ExactFamily(Model([["1-theta", "theta"], [0.5, 0.5]], parameters={"theta": 0.25}))
    assert family.theta != theta
    value = family.mean().subs({theta: 0.25, family.theta: 2})
    assert agrees(value, PreciseFamily(family.model).mean(2))


def test_pickles_and_limits():
    family = ExactFamily(load("two_state"))
    assert pickle.loads(pickle.dumps(family)).mean() == family.mean()
    with pytest.raises(InputError, match="limit of 40"):
        ExactFamily(Model(np.ones((41, 41)), normalize=True))


def test_sums_that_sympy_builds_keep_their_digits_and_brackets():
    family = ExactFamily(load("three_state"))
    law = family.stationary(800).T
    assert (law * family.transition(800) - law).evalf().is_zero_matrix
    total = ExactFamily(load("bernoulli")).perron_root(theta) * 2 + p
    assert sympy.latex((q - mu).subs(mu, total)) == sympy.latex((q - total).doit())
