"""Formulas as LaTeX."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import sympy

from mbproof.exact.names import VARIABLES
from mbproof.exact.ring import Expr, TiltedMatrix
from mbproof.exact.text.printing import Printer
from mbproof.report.renderers.breaking import set_width
from mbproof.report.renderers.escape import GREEK, Tex, escape

# In digits. A fraction, radical or tall bracket cannot be broken, so none may be wider.
WIDEST_UNBROKEN = 46
_LETTERS = GREEK | {command[1:]: command for command in GREEK.values()}
_LETTERS |= {"epsilon": r"\epsilon", "eps": r"\varepsilon", "phi": r"\phi"}
_OUR_LETTERS = _LETTERS | {"lam": r"\lambda", "phi": r"\varphi"}
_OUR_LETTERS |= {other: _OUR_LETTERS[usual] for usual, other in VARIABLES.items()}
# What a report's prose uses, so that a parameter of the same name must look different.
_RESERVED = {*"APSTXfnuvCDIexy", r"\theta", r"\lambda", r"\mu", r"\pi", r"\Gamma"}
_RESERVED |= {r"\mu_{1}", r"\mu_{2}"}


def parameter_names(names: Iterable[str]) -> dict[str, Tex]:
    """LaTeX for the user's parameters, each unlike the others and unlike the family's notation."""
    usual = {}
    for name in names:
        match = re.fullmatch(r"([^\W\d_]+)(?:_?([0-9]+)|_([A-Za-z0-9]))?", name)
        letter = match and _LETTERS.get(
            match[1], match[1] if re.fullmatch("[A-Za-z]", match[1]) else ""
        )
        index = match and (match[2] or match[3])
        usual[name] = f"{letter}_{{{index}}}" if letter and index else letter or ""
    taken = Counter([*usual.values(), *_RESERVED, ""])
    upright = {
        name: rf"\boldsymbol{{{GREEK[name]}}}" if name in GREEK else rf"\textsf{{{escape(name)}}}"
        for name in usual
    }
    chosen = {name: tex if taken[tex] == 1 else upright[name] for name, tex in usual.items()}
    # A paper's macro for our ρ must not change the user's.
    return {name: Tex(tex.replace(r"\rho", r"\mathord{\rho}")) for name, tex in chosen.items()}


class Notation(Printer):
    def __init__(self, tilt: TiltedMatrix, widest: float = WIDEST_UNBROKEN) -> None:
        super().__init__(tilt)
        self.parameters, self.widest = parameter_names(tilt.model.symbols), widest

    def __call__(self, value: Any) -> Tex:
        """A formula, or a list of them as a column, or a list of rows as a matrix."""
        if not isinstance(value, list):
            return Tex(super().__call__(value))
        rows = [[*map(self, row if isinstance(row, list) else [row])] for row in value]
        body = r" \\ ".join(map(" & ".join, rows))
        if len(rows[0]) > 10:  # where pmatrix stops
            return Tex(
                rf"\left(\begin{{array}}{{{'c' * len(rows[0])}}} {body} \end{{array}}\right)"
            )
        return Tex(rf"\begin{{pmatrix}} {body} \end{{pmatrix}}")

    def number(self, size: Any) -> str:
        return str(size.p) if size.q == 1 else rf"\tfrac{{{size.p}}}{{{size.q}}}"

    def atom(self, atom: Expr) -> str:
        if not atom.is_Symbol:
            return r"\mathord{\pi}" if atom is sympy.pi else str(sympy.latex(atom))
        if atom.name in self.parameters:
            return self.parameters[atom.name]
        letter, *indices = (_OUR_LETTERS.get(p, p) for p in atom.name.rstrip("_").split("_"))
        is_derivative = atom.name.startswith(self.tilt.name("chi").name + "_")
        return letter + f"_{{{(' ' if is_derivative else ',').join(indices)}}}" * bool(indices)

    def bracket(self, inside: str) -> str:
        if re.search(r"\\frac|\\sqrt", inside) and set_width(inside) <= self.widest:
            return rf"\left({inside}\right)"
        return rf"\bigl({inside}\bigr)" if re.search(r"\(|frac", inside) else f"({inside})"

    def product(self, factors: list[str]) -> str:
        first, *others = factors
        return " ".join([first, *(r"\cdot " * f[0].isdigit() + f for f in others)])

    def fraction(self, size: Any, top: list[Expr], bottom: list[Expr], in_sum: bool) -> str:
        if not bottom and (size.q == 1 or in_sum or len(top) > 1):
            number = [self.number(size)] * (size != 1 or not top)
            return self.product([*number, *map(self._factor, top)])
        above, below = (
            self(factors[0])
            if number == 1 and len(factors) == 1
            else self.product(self._factors(number, factors))
            for number, factors in ((size.p, top), (size.q, bottom))
        )
        if max(map(set_width, (above, below))) <= self.widest or not (top or bottom):
            return rf"\frac{{{above}}}{{{below}}}"
        below = self.bracket(below) if " " in below else below
        return rf"{self.product(self._factors(size.p, top))} \big/ {below}"

    def power(self, base: Expr, exponent: Expr) -> str:
        if exponent is sympy.S.Half and set_width(inside := self(base)) <= self.widest:
            return rf"\sqrt{{{inside}}}"
        below = self._factor(base) if base.is_Atom else self.bracket(self(base))
        return f"{below}^{{{exponent if exponent.is_Rational else self(exponent)}}}"

    def function(self, call: Expr) -> str:
        inside = r",\; ".join(map(self, call.args))
        if isinstance(call, sympy.exp):
            return "e^{" + re.sub(r"^(-?)\\frac\{([^{}+-]+)\}\{(\d+)\}$", r"\1\2/\3", inside) + "}"
        is_bare = call.args[0].is_Symbol and len(call.args) == 1
        return rf"\{call.func.__name__.lower()}{' ' + inside if is_bare else self.bracket(inside)}"
