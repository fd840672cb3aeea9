"""Every proof holds on hard models, and fails when it is given a wrong formula."""

from dataclasses import replace

import numpy as np
import pytest
import sympy
from hypothesis import given

from mbproof import ExactFamily, InputError, Model, Verdict, derive_family, load, strategies
from mbproof.exact.budget import Budget
from mbproof.exact.means import prove_mean_formulas
from mbproof.exact.proofs import STATEMENTS, prove
from mbproof.model import BUILTINS
from mbproof.precise import PreciseFamily
from mbproof.verify.derivation.deriving import check_printed

HARD = {
    "flip": {"matrix": "0 1; 1 0"},
    "period two": {"matrix": "0 1 0; 1/4 0 3/4; 0 1 0"},
    "period three": {"matrix": "0 1/3 2/3 0; 0 0 0 1; 0 0 0 1; 1 0 0 0"},
    "equal rows": {"matrix": ".2 .3 .5; .2 .3 .5; .2 .3 .5"},
    "no self-loop": {"matrix": "0 1; .4 .6"},
    "lumpable": {"matrix": "2 1 1; 1 2 1; 1 1 2", "normalize": True, "f": "0,1,1"},
    "falling rewards": {"source": "two_state", "f": "3,-1"},
    "irrational": {"source": "three_state", "f": "-1,sqrt(2),log(3)"},
    "off the lattice": {"source": "three_state", "f": "0,.1234,1"},
    "linspace": {"matrix": "1 2 3 4 5;" * 2 + "5 1 1 1 1; 2 2 1 7 1; 1 1 3 1 1", "normalize": True}
    | {"f": np.linspace(0, 0.7, 5) ** 2},
    "shifted": {"source": "four_state", "f": "1e6,1e6+1e-6,1e6,1e6+3e-6"},
    "irrational entries": {"matrix": "(1+sqrt(2))^2/10 (7-2*sqrt(2))/10; exp(-1) 1-exp(-1)"},
    "symbolic rewards": {"source": "three_state", "f": "0,lambda,theta"}
    | {"symbols": {"lambda": 2, "theta": "1/3"}},
    "our own names": {"matrix": "1-rho rho; z/(z+R) R/(z+R)", "f": "E,S+N"}
    | {"symbols": {"rho": ".1", "z": 2, "R": 3, "E": 1, "S": 2, "N": 3}},
}


def verdicts(checks):
    return {check.verdict for check in checks}


@pytest.mark.parametrize("case", [*BUILTINS, *HARD])
def test_all_is_proved_and_checked(case):
    *proofs, checked = derive_family(load(**HARD.get(case, {"source": case}))).checks
    assert {check.name for check in proofs} >= set(STATEMENTS)
    assert verdicts(proofs) == {Verdict.PROVED}
    assert checked.verdict is Verdict.CHECKED


@given(strategies.models(max_states=5))
def test_random_models_are_proved_and_checked(model):
    assert verdicts(derive_family(model, digits=20).checks) == {Verdict.PROVED, Verdict.CHECKED}


def symbolic_chain(size):
    P = [[sympy.Symbol(f"p{x}{y}") * int(x != y) for y in range(size)] for x in range(size)]
    for x, row in enumerate(P):
        row[x] = 1 - sum(row)
    return Model(P)


def test_large_and_fully_symbolic_chains_finish():
    dense = Model(np.random.default_rng(0).integers(1, 20, (16, 16)), normalize=True)
    for model in (dense, symbolic_chain(4)):
        assert verdicts(ExactFamily(model).prove()) == {Verdict.PROVED}


def reversal(formulas):
    law, member = formulas.stationary, formulas.transition
    return [[law[y] * member[y][x] / law[x] for y in range(len(law))] for x in range(len(law))]


def row_normalised(formulas):
    tilt = formulas.tilt
    rows = [
        [tilt.expression(p * w) for p, w in zip(row, tilt.weights, strict=True)] for row in tilt.P
    ]
    return [[entry / sum(row) for entry in row] for row in rows]


def nudged(vector):
    return [vector[0] * (1 + sympy.Rational(1, 10**40)), *vector[1:]]


def swapped_rate(formulas):
    tilt = formulas.tilt
    return formulas.kl_rate.xreplace({tilt.theta: tilt.lam, tilt.lam: tilt.theta})


MISTAKES = [
    ("perron_root", "log_perron", lambda f: f.log_perron + 1),
    ("perron_root", "perron_root", lambda f: 2 * f.perron_root),
    ("right_eigenvector", "right_vector", lambda f: f.left_vector),
    ("right_eigenvector", "right_vector", lambda f: [2 * v for v in f.right_vector]),
    ("left_eigenvector", "left_vector", lambda f: f.stationary),
    ("left_eigenvector", "left_vector", lambda f: nudged(f.left_vector)),
    ("stochastic", "transition", lambda f: [nudged(f.transition[0]), *f.transition[1:]]),
    ("stationary", "stationary", lambda f: f.left_vector),
    ("stationary", "stationary", lambda f: [2 * p for p in f.stationary]),
    ("stationary", "transition", row_normalised),
    ("generator", "transition", lambda f: f.transition[::-1]),
    ("mean", "mean", lambda f: f.mean * f.tilt.root),
    ("mean", "log_perron", lambda f: f.log_perron + f.tilt.theta),
    ("variance", "variance", lambda f: f.variance + f.mean**2),
    ("kl_rate", "kl_rate", swapped_rate),
    ("kl_rate", "kl_rate", lambda f: f.kl_rate + 1),
    ("kl_rate", "transition", row_normalised),
]


@pytest.fixture(scope="module", params=["two_state", "four_state"])
def formulas(request):
    return ExactFamily(load(request.param)).formulas


def outcome(formulas, **changes):
    return {check.name: check.verdict for check in prove(replace(formulas, **changes))}


@pytest.mark.parametrize(("proof", "formula", "mistake"), MISTAKES)
def test_a_wrong_formula_is_refuted(formulas, proof, formula, mistake):
    assert outcome(formulas, **{formula: mistake(formulas)})[proof] is Verdict.REFUTED


def test_every_proof_has_a_mistake():
    assert {proof for proof, _, _ in MISTAKES} == set(STATEMENTS)


def test_time_reversal_is_caught_only_where_it_is_wrong(formulas):
    found = outcome(formulas, transition=reversal(formulas))
    expected = Verdict.PROVED if formulas.tilt.model.size == 2 else Verdict.REFUTED
    assert (found["stochastic"], found["stationary"]) == (Verdict.PROVED, Verdict.PROVED)
    assert (found["generator"], found["kl_rate"]) == (expected, expected)


def test_the_other_root_is_refuted():
    formulas = ExactFamily(load("two_state")).formulas
    (radical, value), (root, closed) = formulas.closed_root.items()
    smaller = {radical: value, root: closed.subs(radical, -radical)}
    assert outcome(formulas, closed_root=smaller)["perron_root"] is Verdict.REFUTED


def test_a_wrong_formula_in_the_mean_is_refuted():
    family = ExactFamily(load("two_state"))
    means = family.mean_formulas
    for change in ({"z": 1 / means.z}, {"transition": means.transition[::-1]}):
        check = prove_mean_formulas(family.formulas, replace(means, **change), Budget())
        assert check.verdict is Verdict.REFUTED


@pytest.mark.parametrize(
    ("name", "key", "old", "new"),
    [
        ("two_state", "variance", "R^3", "R^2"),
        ("two_state", "conjugate", "(1 - q)", "(1 - p)"),
        ("four_state", "mean", "-chi", "-(1 + 1/10^49)*chi"),
        ("four_state", "explicit_constant", "6", "5"),
    ],
)
def test_a_misprint_is_refuted(name, key, old, new):
    model = load(name)
    printed = derive_family(model).printed
    assert old in printed.formulas[key]
    wrong = replace(
        printed, formulas=printed.formulas | {key: printed.formulas[key].replace(old, new)}
    )
    assert check_printed(wrong, PreciseFamily(model), Budget()).verdict is Verdict.REFUTED


def test_a_spent_budget_is_never_a_proof():
    family = ExactFamily(load("four_state"))
    assert verdicts(prove(family.formulas, Budget(0))) == {Verdict.UNDECIDED}
    with pytest.raises(InputError, match=r"budget.*PreciseFamily"):
        ExactFamily(symbolic_chain(9), seconds=0.2)
