"""Formulas as LaTeX: names for the symbols, and places to break what is wider than a line."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from mbproof.exact.listing import Listing
from mbproof.exact.ring import Expr, Tilt
from mbproof.exact.text.printing import reading_order, write_polynomial
from mbproof.report.renderers.escape import GREEK, Tex, escape

# In characters, of which a line holds about 80.
LINE_WIDTH = 66
_CORE = {"theta": "theta", "lam": "lambda", "mu": "mu", "rho": "rho"}
_LETTERS = GREEK | {command[1:]: command for command in GREEK.values()}
_LETTERS |= {"epsilon": r"\epsilon", "eps": r"\varepsilon", "phi": r"\phi"}
# What a report's prose uses, so that a parameter of the same name must look different.
_RESERVED = {*"APfuvCDJIexy", r"\theta", r"\lambda", r"\mu", r"\rho", r"\pi", r"\chi", r"\Gamma"}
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
    return {name: Tex(tex if taken[tex] == 1 else upright[name]) for name, tex in usual.items()}


def relation(listing: Listing, name: Expr) -> str:
    """What stands between a name and its definition."""
    return r"\text{ is the largest real root of }" if name in listing.roots else "="


def width(expression: Expr) -> int:
    """About how many characters wide a formula is set."""
    if expression.is_Rational:
        return 1 + max(int(expression.p).bit_length(), int(expression.q).bit_length()) * 3 // 10
    if expression.is_Symbol:
        return 2 if "_" in expression.name[1:] else max(2, len(expression.name) // 2)
    if expression.is_Mul or expression.is_Pow:
        top, bottom = _over(expression)
        if bottom:
            return 1 + max(sum(map(width, top)), sum(map(width, bottom)))
    return sum(map(width, expression.args)) + (2 * len(expression.args) if expression.is_Add else 1)


def _over(expression: Expr) -> tuple[list[Expr], list[Expr]]:
    """The factors above and below the fraction bar."""
    top, bottom = [], []
    for factor in sympy.Mul.make_args(expression):
        if factor.is_Rational:
            top += [sympy.Integer(factor.p)] * (factor.p != 1)
            bottom += [sympy.Integer(factor.q)] * (factor.q != 1)
        elif factor.is_Pow and factor.exp.is_negative:
            bottom.append(factor.base**-factor.exp)
        else:
            top.append(factor)
    return top, bottom


class Notation(LatexPrinter):  # type: ignore[misc]
    """With `macros`, θ, λ, μ and ρ are written with the report's redefinable commands."""

    def __init__(self, tilt: Tilt, macros: bool = False, line_width: int = LINE_WIDTH) -> None:
        super().__init__()
        self.tilt, self.line_width = tilt, line_width
        self.parameters = parameter_names(tilt.model.symbols)
        self.letters = _LETTERS | {k: rf"\mb{v}" if macros else "\\" + v for k, v in _CORE.items()}

    def __call__(self, value: Any) -> Tex:
        """A formula, or a list of them as a column, or a list of rows as a matrix."""
        if isinstance(value, list):
            rows = (" & ".join(map(self, row if isinstance(row, list) else [row])) for row in value)
            body, columns = r" \\ ".join(rows), len(value[0]) if isinstance(value[0], list) else 1
            if columns > 10:  # where pmatrix stops
                return Tex(rf"\left(\begin{{array}}{{{'c' * columns}}} {body} \end{{array}}\right)")
            return Tex(rf"\begin{{pmatrix}} {body} \end{{pmatrix}}")
        if isinstance(value, sympy.Basic):
            return Tex(self._print(value))
        return Tex(write_polynomial(self.tilt, value, self._power, _term))

    def breakable(self, value: Any) -> Tex:
        """The same formula, with brackets for those bars and radicals that would not fit a line."""
        if not isinstance(value, sympy.Basic) or value.is_Atom or width(value) <= self.line_width:
            return self(value)
        if value.is_Add:
            terms = (self._signed(term) for term in reading_order(self.tilt, value))
            return Tex(" ".join(terms).removeprefix("+ "))
        top, bottom = _over(value)
        if bottom:
            return Tex(
                rf"{self._product(top)} \big/ \allowbreak \bigl({self._product(bottom)}\bigr)"
            )
        if value.is_Mul:
            return Tex(self._product(top))
        inside = r",\allowbreak\, ".join(
            map(self.breakable, value.args[: 1 if value.is_Pow else None])
        )
        if value.is_Pow:
            return Tex(rf"\bigl({inside}\bigr)^{{{value.exp}}}")
        return Tex(rf"\{value.func.__name__.lower()}\bigl({inside}\bigr)")

    def _signed(self, term: Expr) -> str:
        if not term.as_coeff_Mul()[0].is_negative:
            return f"+ {self.breakable(term)}"
        return f"- {self._product([-term])}"

    def _product(self, factors: list[Expr]) -> str:
        written = (
            rf"\bigl({self.breakable(factor)}\bigr)"
            if factor.is_Add or factor.is_negative
            else self.breakable(factor)
            for factor in factors
        )
        return r" \cdot ".join(written) or "1"

    def _power(self, symbol: Expr, exponent: int) -> str:
        return self(symbol) if exponent == 1 else f"{self(symbol)}^{{{exponent}}}"

    def _as_ordered_terms(self, expr: Expr, order: Any = None) -> list[Expr]:
        return reading_order(self.tilt, expr)

    def _print_Symbol(self, expr: Expr, style: str = "plain") -> str:
        if expr.name in self.parameters:
            return self.parameters[expr.name]
        letter, *indices = expr.name.rstrip("_").split("_")
        if letter == "chi":
            root = self(self.tilt.root)
            index = " ".join(root if part == "rho" else self.letters[part] for part in indices)
        else:
            index = ",".join(self.letters.get(part, part) for part in indices)
        below = f"_{{{index}}}" if index else ""
        letter = self.letters.get(letter, letter)
        return (
            rf"\hat{{{letter}}}" if letter + below in self.parameters.values() else letter
        ) + below


def _term(size: Any, factors: list[str]) -> str:
    number = str(size.p) if size.q == 1 else rf"\tfrac{{{size.p}}}{{{size.q}}}"
    return " ".join(factors if size == 1 and factors else [number, *factors])
