"""Formulas are written as a person would write them."""

import re

import pytest
import sympy

from mbproof import ExactFamily, Verdict, derive_family, load
from mbproof.exact.names import Names, stem
from mbproof.exact.text.pasting import formula_latex
from mbproof.model.loading import title_of
from mbproof.report.renderers.macros import with_macros
from mbproof.report.renderers.terminal import plain


def birth_and_death(up, down, size=3, **options):
    rows = [["0"] * size for _ in range(size)]
    for x, row in enumerate(rows):
        moves = {y: rate for y, rate in ((x + 1, up), (x - 1, down)) if 0 <= y < size}
        row[x] = "-".join(["1", *moves.values()])
        for y, rate in moves.items():
            row[y] = rate
    return load(matrix=";".join(map(" ".join, rows)), symbols={up: 0.2, down: 0.3}, **options)


def test_polynomials_are_collected_and_factored():
    definitions = derive_family(birth_and_death("a", "b"), digits=10).printed.definitions
    assert definitions["phi_1"] == "b*(rho - (1 - b)*z^2)"
    assert definitions["rho"].startswith(
        "rho^3 - (1 - a + (1 - a - b)*z + (1 - b)*z^2)*rho^2 + z*("
    )
    assert re.findall(r"rho(?:\^\d)?", definitions["rho"]) == ["rho^3", "rho^2", "rho"]


@pytest.mark.parametrize(
    ("up", "down"), [("a", "b"), ("phi", "psi_1"), ("ρ", "Z"), ("nu0", "chi"), ("r", "rho")]
)
@pytest.mark.parametrize("size", [2, 3, 5])
def test_names_are_new_and_each_defines_something(up, down, size):
    derivation = derive_family(birth_and_death(up, down, size), digits=10)
    definitions = derivation.printed.definitions
    assert {check.verdict for check in derivation.checks} == {Verdict.PROVED, Verdict.CHECKED}
    assert not {stem(name) for name in definitions} & {stem(up), stem(down)}
    assert not [text for text in definitions.values() if re.fullmatch(r"\w+", text)]
    values = [text for name, text in definitions.items() if not re.search(r"_[12]$", name)]
    assert len(set(values)) == len(values)


def test_names_never_run_out():
    taken = [*"abcdefghijklmnopqrstuvwxyz", "phi", "psi", "xi", "zeta", "nu", "chi", "xx"]
    names = Names(taken)
    chosen = [names(usual).name for usual in ("z", "r", "R", "phi", "psi", "N", "k", "s", "j", "t")]
    assert len(set(chosen)) == len(chosen) and not set(map(stem, chosen)) & set(taken)


def test_decimals_stay_decimals():
    pasted = formula_latex(ExactFamily(load("hamilton")).listing, "log_perron")
    assert r"(0.971 + 0.778 z + 0.492 z^{2}) \rho^{2}" in pasted and "frac" not in pasted
    rare = ExactFamily(load(matrix="0.999999 0.000001; 0.3 0.7"))
    assert "0.0000035 R" in formula_latex(rare.listing, "log_perron")


def test_a_title_has_no_fingerprint():
    assert title_of(load("two_state", f="0,2")) == "two_state"
    assert title_of(birth_and_death("a", "b")) == "a chain on 3 states"


def test_the_terminal_and_a_notebook_show_the_same_formulas():
    derivation = derive_family(birth_and_death("a", "b"), digits=10)
    assert "b*(rho - (1 - b)*z^2)" in plain(derivation.describe())
    assert r"b \bigl(\rho - (1 - b) z^{2}\bigr)" in derivation._repr_markdown_()


def test_a_value_at_zero_is_simplified():
    p, q = sympy.symbols("p q")
    assert ExactFamily(load("two_state")).stationary(0)[0] == q / (p + q)


def test_macros_replace_the_notation_and_nothing_else():
    body = r"P and \$u\$: $N_aD(\mu(\theta)\,\|\,x)+\text{of } Pf \mathord{\rho}$ \[v_\theta\]"
    assert with_macros(body) == (
        r"P and \$u\$: $N_a\mbKL{\mbmu(\mbtheta)}{x}+\text{of } \mbP \mbf \mathord{\rho}$"
        r" \[\mbv_\mbtheta\]"
    )


def test_a_parameter_called_theta_is_not_the_one_differentiated_by():
    derivation = derive_family(birth_and_death("theta", "b"), digits=10)
    assert derivation.printed.formulas["mean"] == "-chi_tilt/(rho*chi_rho)"
    assert "has tilt for the family’s θ" in plain(derivation.describe())


def test_minus_signs_cancel():
    model = load(matrix="0 w 1-w 0; 0 0 0 1; 0 0 0 1; 1 0 0 0", f="0,1,-1,0", symbols={"w": 0.3})
    z = derive_family(model, digits=10).printed.definitions["z_mu"]
    assert z == "sqrt((1 - w)*(1 + 3*mu)/(w*(1 - 3*mu)))"
