"""Formulas as plain text for any algebra system, in the order in which a person writes them."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import sympy

from mbproof.exact.ring import Expr, TiltedMatrix, to_fmpq
from mbproof.exact.text.listing import Renamed


class Printer:
    """Uses only + - * / ^, sqrt, exp, log and Max. A subclass spells the same parts otherwise."""

    def __init__(self, tilt: TiltedMatrix) -> None:
        self.tilt = tilt
        self.constants = {*tilt.symbols[tilt.varying :]}
        self.root = tilt.root.name
        self.radicals = {tilt.name(letter).name for letter in "Rs"}
        self.variables = {tilt.name(n).name for n in ("z", "t", "theta", "lam", "mu")}
        self._place_in_product = cache(self._place_of_factor)

    def __call__(self, value: Any) -> str:
        if not isinstance(value, sympy.Basic):
            return self._polynomial(value)
        terms = sorted(value.args, key=self._place_in_sum) if value.is_Add else [value]
        if value.is_Add and not self._power_of_root(terms[0]):
            first = next((t for t in terms if not t.as_coeff_Mul()[0].is_negative), terms[0])
            terms.insert(0, terms.pop(terms.index(first)))
        parts = (term.as_coeff_Mul() for term in terms)
        return _sum(
            (c < 0, self._term(to_fmpq(abs(c)), rest, in_sum=bool(value.is_Add or c < 0)))
            for c, rest in parts
        )

    def _power_of_root(self, term: Expr) -> int:
        powers = (factor.as_base_exp() for factor in sympy.Mul.make_args(term))
        return sum(int(k) for base, k in powers if _letter(base) == self.root and k > 0)

    def _place_in_sum(self, term: Expr) -> tuple[Any, ...]:
        """Falling powers of the root, then rising powers of all else, and radicals last."""
        rest = term.as_coeff_Mul()[1]
        powers = [factor.as_base_exp() for factor in sympy.Mul.make_args(rest) if factor != 1]
        degrees = [0, 0]
        for base, exponent in powers:
            is_constant = (base**exponent).free_symbols <= self.constants
            degrees[is_constant] += abs(exponent.as_coeff_Mul()[0]) if base.is_Atom else 1
        is_radical = any(_letter(b) in self.radicals or k is sympy.S.Half for b, k in powers)
        factors = sorted(self._place_in_product(base**k) for base, k in powers)
        variables = [place for place in factors if place[0] >= 2]
        return -self._power_of_root(term), is_radical, degrees[0], variables, degrees[1], factors

    def _place_of_factor(self, factor: Expr) -> tuple[Any, ...]:
        """Constants, the variables, the root, other names; each kind before its sums."""
        base = factor.base if factor.is_Pow else factor
        letters = {_letter(symbol) for symbol in base.free_symbols - self.constants}
        if isinstance(base, sympy.log):
            kind = 7.0
        elif not letters:
            kind = (not base.is_number) + (not base.is_Atom) / 2
        elif isinstance(base, sympy.exp):
            kind = 3.5
        elif base.is_Symbol:
            kind = 2 if letters <= self.variables else 4 if letters == {self.root} else 5
        else:
            kind = 3 if letters <= self.variables else 6
        name = str(to_fmpq(base) if base.is_Rational else base if base.is_Atom else "")
        parts = sorted(map(self._place_in_product, base.args))
        return kind, _letter(base), len(name), name, parts  # phi_2 comes before phi_10

    def _term(self, size: Any, rest: Expr, in_sum: bool) -> str:
        top, bottom = [], []
        for factor in sorted(sympy.Mul.make_args(rest), key=self._place_in_product):
            if factor.is_Pow and factor.exp.is_negative:
                bottom.append(factor.base**-factor.exp)
            elif factor != 1:
                top.append(factor)
        return self.fraction(size, top, bottom, in_sum)

    def _factors(self, number: Any, factors: list[Expr]) -> list[str]:
        return [str(number)] * (number != 1 or not factors) + [*map(self._factor, factors)]

    def _factor(self, factor: Expr) -> str:
        if factor.is_Atom and not factor.is_Rational:
            return self.atom(factor)
        if factor.is_Pow:
            return self.power(factor.base, factor.exp)
        if factor.is_Function or isinstance(factor, sympy.Max):
            return self.function(factor)
        is_whole = factor.is_Integer and factor > 0
        return self(factor) if is_whole else self.bracket(self(factor))

    def _polynomial(self, value: Any) -> str:
        """Term by term; a SymPy expression of a large polynomial would cost 50 times as much."""
        value = value if isinstance(value, Renamed) else Renamed(value, self.tilt.symbols)
        powers = [
            [self._factor(symbol**k) for k in range(int(degree) + 1)]
            for symbol, degree in zip(value.symbols, value.polynomial.degrees(), strict=True)
        ]
        terms = []
        for exponents, coefficient in value.polynomial.terms():
            factors = [row[k] for row, k in zip(powers, map(int, exponents), strict=True) if k]
            number = [self.number(abs(coefficient))] * (abs(coefficient) != 1 or not factors)
            terms.append((coefficient < 0, self.product(number + factors[::-1])))
        return _sum(terms)

    # How each part is spelt.

    def number(self, size: Any) -> str:
        return str(size)  # FLINT's own; Python's stops at 4,300 digits

    def atom(self, atom: Expr) -> str:
        return "exp(1)" if atom is sympy.E else str(atom)

    def bracket(self, inside: str) -> str:
        return f"({inside})"

    def product(self, factors: list[str]) -> str:
        return "*".join(factors)

    def fraction(self, size: Any, top: list[Expr], bottom: list[Expr], in_sum: bool) -> str:
        above, below = self.product(self._factors(size.p, top)), self._factors(size.q, bottom)
        if below == ["1"]:
            return above
        return f"{above}/{below[0] if len(below) == 1 else self.bracket(self.product(below))}"

    def power(self, base: Expr, exponent: Expr) -> str:
        if exponent is sympy.S.Half:
            return f"sqrt({self(base)})"
        parts = (self.bracket(self(p)) if p.is_Pow else self._factor(p) for p in (base, exponent))
        return "^".join(parts)

    def function(self, call: Expr) -> str:
        return f"{call.func.__name__}({', '.join(map(self, call.args))})"


def _letter(symbol: Expr) -> str:
    return str(symbol.name.partition("_")[0]) if symbol.is_Symbol else ""


def _sum(terms: Iterable[tuple[bool, str]]) -> str:
    """Each term comes with whether it is subtracted."""
    text = "".join((" - " if is_negative else " + ") + term for is_negative, term in terms)
    return "-" * text.startswith(" - ") + text[3:] or "0"
