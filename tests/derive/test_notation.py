"""The LaTeX says what the formula says."""

import re

import pytest
import sympy

from mbproof import ExactFamily, load
from mbproof.exact.text import notation
from mbproof.exact.text.listing import leaves
from mbproof.exact.text.printing import Printer
from mbproof.report.renderers.escape import escape, mathy


def read_latex(text, names):
    """A reader of the little LaTeX that we write, which shares nothing with the writer."""
    for index, written in enumerate(sorted(names, key=len, reverse=True)):
        pattern = r"(?<![\\A-Za-z])" + re.escape(written) + r"(?![A-Za-z_])"
        text = re.sub(pattern, chr(0xE000 + index), text)
    order = [names[written] for written in sorted(names, key=len, reverse=True)]
    text = re.sub(r"\\log (\\frac(?:\{(?:[^{}]|\{[^{}]*\})*\}){2}|.)", r"\\log(\1)", text)
    text = re.sub(r"\\(left|right|bigl|bigr|big|allowbreak|,|;)", "", text).replace(r"\cdot", "*")
    text = re.sub(r"\\t?frac", "FRAC", text).replace("e^", "exp").replace(r"\max", "Max")
    text = text.replace("\\", "").replace("}{", "),(").replace("{", "(").replace("}", ")")
    while (start := text.rfind("FRAC")) >= 0:
        depth, closed = 0, 0
        for end in range(start + 4, len(text)):
            depth += {"(": 1, ")": -1}.get(text[end], 0)
            closed += text[end] == ")" and depth == 0
            if closed == 2:
                break
        text = f"{text[:start]}over({text[start + 4 : end + 1]}){text[end + 1 :]}"
    text = re.sub(
        r"(?<=[\d)\ue000-\uf000])\s*(?=[(a-zM\ue000-\uf000])|(?<=[)\ue000-\uf000])\s*(?=\d)",
        "*",
        text,
    )
    text = re.sub(r"[\ue000-\uf000]", lambda match: order[ord(match[0]) - 0xE000].name, text)
    known = {s.name: s for s in order} | {"over": lambda a, b: a / b}
    return sympy.sympify(text, locals=known, rational=True)


@pytest.mark.parametrize("widest", [46, 3])
@pytest.mark.parametrize(
    ("name", "f"),
    [
        ("two_state", None),
        ("two_state", "3,-1"),
        ("three_state", None),
        ("hamilton", "-1/2,0,1/2"),
        ("land_of_oz", "0,1,0"),
    ],
)
def test_latex_and_text_agree(name, f, widest):
    listing = ExactFamily(load(name, f=f)).listing
    latex = notation.Notation(listing.tilt, widest)
    values = [*listing.definitions.values(), *leaves(list(listing.formulas.values()))]
    symbols = sorted(set().union(*map(listing.tilt.symbols_in, values)), key=str)
    point = {symbol: sympy.Rational(1, 5 + index) for index, symbol in enumerate(symbols)}
    for value in values:
        from_latex = read_latex(latex(value), {latex(s): s for s in symbols})
        from_text = sympy.sympify(Printer(listing.tilt)(value), {s.name: s for s in symbols})
        assert abs((from_latex - from_text).subs(point).evalf(30)) < 1e-20, latex(value)


def test_parameters_never_look_like_anything_else():
    names = notation.parameter_names(
        ["p", "beta", "lambda", "θ", "theta", "a1", "a_1", "p_on", "P"]
    )
    assert (names["p"], names["beta"]) == ("p", r"\beta")
    assert (names["lambda"], names["p_on"]) == (r"\mathord{\lambda}_{*}", r"p_{\mathrm{on}}")
    taken = notation.parameter_names(["mu3", "P0", "rate"])
    assert all(tex.startswith(r"\mathsf") for tex in taken.values())
    assert len(set(names.values())) == len(names)


def test_text_cannot_become_a_command():
    for convert in (escape, mathy):
        written = convert("\\input{x} ^^5c $y$ % \x00")
        assert r"\input" not in written and "^^" not in written and "U+0000" in written
        assert not re.search(r"(?<!\\)[$%]", written.replace("$y$", "y"))
