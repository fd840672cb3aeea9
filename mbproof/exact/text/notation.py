"""Formulas as LaTeX."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import sympy
from flint import fmpq

from mbproof.exact.names import VARIABLES
from mbproof.exact.ring import Expr, TiltedMatrix, to_rational
from mbproof.exact.text.printing import Printer
from mbproof.exact.tidy import product
from mbproof.report.numbers import exact_decimal
from mbproof.report.renderers.breaking import set_width
from mbproof.report.renderers.escape import GREEK, LETTERS, Tex, escape, letter_latex

# In digits. A fraction, radical or tall bracket cannot be broken, so none may be wider.
WIDEST_UNBROKEN = 46
_MAX_DECIMALS = 20
_OUR_LETTERS = LETTERS | {"phi": r"\varphi"}
_OUR_LETTERS |= {other: _OUR_LETTERS[usual] for usual, other in VARIABLES.items()}
# What a report's prose uses, so that a parameter of the same name must look different.
_RESERVED = {*"APSTXfnuvCDIexy", r"\theta", r"\lambda", r"\mu", r"\pi", r"\Gamma"}
_RESERVED |= {"P_{0}", "X_{0}", "X_{1}", "X_{n}", "S_{n}"}


def parameter_names(names: Iterable[str]) -> dict[str, str]:
    """LaTeX for the user's parameters, each unlike the others and unlike the family's notation."""
    usual = {name: letter_latex(name) for name in names}
    counts, written = Counter(usual.values()), {}
    for name, tex in usual.items():
        is_unique = tex and counts[tex] == 1 and not tex.startswith(r"\mu_")  # the arms' means
        # \mathord keeps a paper's macro for one of our letters from changing the user's.
        if is_unique and tex not in _RESERVED:
            written[name] = tex.replace(r"\rho", r"\mathord{\rho}")
        elif is_unique and tex in GREEK.values():
            written[name] = rf"\mathord{{{tex}}}_{{*}}"
        elif name in GREEK:
            written[name] = rf"\boldsymbol{{{GREEK[name]}}}"
        else:  # \textsf slants inside a proposition, but only it can set accents
            written[name] = rf"\{'math' if name.isascii() else 'text'}sf{{{escape(name)}}}"
    return written


class _Decimal(NamedTuple):
    """Stands in for a fraction p/q."""

    p: str
    q: int = 1


class Notation(Printer):
    def __init__(self, tilt: TiltedMatrix, widest: float = WIDEST_UNBROKEN) -> None:
        super().__init__(tilt)
        self.parameters, self.widest = parameter_names(tilt.model.symbols), widest
        self.is_small = False
        # Whoever typed 0.971 wants to read that, and not 971/1000.
        entries = [entry for row in tilt.model.symbolic_P for entry in row]
        self.is_decimal = all(map(exact_decimal, entries)) and any(
            entry.denominator % 5 == 0 for entry in entries
        )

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
        text = factors[0]
        for before, factor in pairwise(factors):
            is_word = any(part.startswith((r"\mathsf", r"\textsf")) for part in (before, factor))
            text += (r" \cdot " if factor[0].isdigit() else r"\, " if is_word else " ") + factor
        return text

    def fraction(self, size: Any, top: list[Expr], bottom: list[Expr], in_sum: bool) -> str:
        if self.is_decimal and size.q > 1 and 10**_MAX_DECIMALS % size.q == 0:
            sums = [index for index, factor in enumerate(top) if factor.is_Add]
            if len(sums) == 1:
                terms = (product(to_rational(size), term) for term in top[sums[0]].args)
                size, top[sums[0]] = fmpq(1), sympy.Add(*terms)
            elif decimal := exact_decimal(size):
                size = _Decimal(decimal)
        if size == 1 and len(top) == 1 and top[0].is_Add and not (bottom or in_sum):
            return self(top[0])
        is_plain = len(top) <= 1 and not any(
            factor.has(self.tilt.root, sympy.log) for factor in top
        )
        is_tall = not in_sum and is_plain and (size.p == 1 or not top)
        if not bottom and (size.q == 1 or not (self.is_small or is_tall)):
            number = [self.number(size)] * (size != 1 or not top)
            return self.product([*number, *map(self._factor, top)])
        if not self.is_small:
            with self._small():
                above, below = self._side(size.p, top), self._side(size.q, bottom)
            if max(map(set_width, (above, below))) <= self.widest or not (top or bottom):
                return rf"\frac{{{above}}}{{{below}}}"
        divisors = self._factors(size.q, bottom)
        below = divisors[0] if len(divisors) == 1 else self.bracket(self.product(divisors))
        slash = "/" if self.is_small else r" \big/ "
        return self.product(self._factors(size.p, top)) + slash + below

    def _side(self, number: Any, factors: list[Expr]) -> str:
        is_alone = number == 1 and len(factors) == 1
        return self(factors[0]) if is_alone else self.product(self._factors(number, factors))

    @contextmanager
    def _small(self) -> Iterator[None]:
        """Inside a fraction or an exponent, fractions are written with a slash."""
        before, self.is_small = self.is_small, True
        yield
        self.is_small = before

    def power(self, base: Expr, exponent: Expr) -> str:
        if exponent is sympy.S.Half and set_width(inside := self(base)) <= self.widest:
            return rf"\sqrt{{{inside}}}"
        below = self._factor(base) if base.is_Atom else self.bracket(self(base))
        return f"{below}^{{{exponent if exponent.is_Rational else self(exponent)}}}"

    def function(self, call: Expr) -> str:
        if isinstance(call, sympy.exp):
            with self._small():
                return f"e^{{{self(call.exp)}}}"
        inside, argument = r",\; ".join(map(self, call.args)), call.args[0]
        is_fraction = inside.startswith(r"\frac") and not argument.is_Add
        is_bare = len(call.args) == 1 and (argument.is_Atom or is_fraction)
        return rf"\{call.func.__name__.lower()}{' ' + inside if is_bare else self.bracket(inside)}"
