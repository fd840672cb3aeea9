"""Models, families and results display as mathematics."""

import numpy as np
import pytest

import mbproof
from mbproof import ExactFamily, Family, Model, PreciseFamily, load
from mbproof.report.renderers import tex
from mbproof.report.renderers.latex import latex

MODEL = load("two_state")
SHOWN = {
    "model": (lambda: MODEL, "1 - p & p"),
    "names": (lambda: Model(np.ones((2, 2)) / 2, states=["50%", r"\x{$"]), "50%, <span>"),
    "large": (lambda: Model(np.ones((50, 50)), normalize=True), r"\vdots"),
    "exact": (lambda: ExactFamily(MODEL), r"\sqrt"),
    "implicit": (lambda: ExactFamily(load("four_state")), "largest real root"),
    "precise": (lambda: PreciseFamily(MODEL), r"\frac{3}{10}"),
    "float": (lambda: Family(MODEL), r"\frac{3}{10}"),
    "exact member": (lambda: ExactFamily(load("bernoulli")).member(), r"e^{\theta}"),
    "precise member": (lambda: PreciseFamily(MODEL).member("1/2"), "0.2718077846"),
    "float members": (lambda: Family(MODEL).member(np.array([0.5, 800])), "0.2718077846"),
    "derivation": (lambda: mbproof.derive_family(MODEL), "proved"),
    "constants": (lambda: mbproof.constants(load("three_state")), "2.6927"),
    "infinite constants": (lambda: mbproof.constants(load("hamilton")), r"\infty"),
    "tail": (lambda: mbproof.tail_probability(MODEL, 9000, "4/5", theta=-1), r"\times 10^{-"),
    "bound": (lambda: mbproof.tail_bounds(MODEL, "4/5")["explicit"], "0.1574623089"),
    "allocation": (lambda: mbproof.optimal_allocation(Family(MODEL), [0.5, 0.45, 0.4]), "1596.4"),
    "simulation": (lambda: mbproof.simulate(Family(MODEL), [0.8, 0.2], 0.1, 5), r"\bar\tau"),
    "verification": (lambda: mbproof.verify_claims(MODEL, ["theorem-2"]), "certified"),
}


@pytest.mark.parametrize("kind", SHOWN)
def test_the_display_holds_the_value(kind):
    make, expected = SHOWN[kind]
    assert expected in make()._repr_markdown_()


@pytest.mark.skipif(tex.tex_engine() is None, reason="TeX is not installed")
def test_the_displays_are_valid_latex(tmp_path):
    body = latex([block for make, _ in SHOWN.values() for block in make().describe()])
    assert tex.write_report(tmp_path, "all", "All", body, pdf=True).note == ""
