"""Exact algebra on formulas: their factors, and a test for zero that is never wrong when it passes.

A formula is a rational function of its other parts. Exponentials are powers of a few variables,
each root is a variable with a relation, and a sum of logarithms is zero if a product is 1.
"""

from collections.abc import Callable, Iterator
from functools import cache
from math import comb, lcm, prod
from typing import Any

import sympy
from flint import fmpq_mat

from mbproof.exact.budget import Budget
from mbproof.exact.expressions.root import PerronRoot
from mbproof.exact.field import Field
from mbproof.exact.ring import Expr, Poly, Ring, to_rational
from mbproof.verify.checker.terms import Greater

_MAX_ROOTS = 24
_MAX_POWER = 5000
_MAX_TERMS = 3000
# Factoring cannot be interrupted, and past this it takes seconds.
_MAX_FACTORED_DEGREE = 256


class TooHard(Exception):
    """The exact reduction is out of reach."""


def is_small(expression: Expr) -> bool:
    """Whether multiplying it out is cheap."""

    @cache
    def terms(part: Expr) -> int:
        counts = [terms(argument) for argument in part.args]
        if part.is_Pow and part.exp.is_Rational:
            return comb(counts[0] + min(abs(int(part.exp)), _MAX_TERMS), counts[0] - 1)
        return sum(counts) if part.is_Add else prod(counts) if part.is_Mul else max([1, *counts])

    return terms(expression) <= _MAX_TERMS


def factors(expression: Expr) -> tuple[int, list[tuple[Expr, int]]]:
    """The sign of its constant factor, and the others with their exponents."""
    fractions = _Fractions(list(_leaves(expression, set())), {}, spare=1)
    constant, found = fractions.factors(expression)
    return int(sympy.sign(constant)), [(fractions.ring.expression(f), k) for f, k in found]


def vanishes(expression: Expr, sign: Callable[[Expr], int], depth: int = 0) -> bool:
    """Whether it is shown to be 0 wherever it is defined. `sign` gives ±1, or 0 if not known."""
    if expression.is_Rational or depth > 2:
        return bool(expression == 0)
    try:
        return _Reduction(expression, sign).vanishes(depth)
    except (TooHard, ZeroDivisionError):
        return False


def _leaves(expression: Expr, seen: set[Expr]) -> Iterator[Expr]:
    """The outermost parts that are not arithmetic."""
    if expression in seen or expression.is_Rational:
        return
    seen.add(expression)
    is_power = expression.is_Pow and expression.exp.is_Integer and abs(expression.exp) <= 200
    if expression.is_Add or expression.is_Mul or is_power:
        for part in expression.args:
            yield from _leaves(part, seen)
    else:
        yield expression


class _Fractions:
    """Rational functions of `leaves`, after `spare` variables that are kept for roots."""

    def __init__(self, leaves: list[Expr], definitions: dict[Expr, Expr], spare: int) -> None:
        self.ring = Ring([*(sympy.Dummy() for _ in range(spare)), *leaves])
        # The first variable is never used, so nothing is a multiple of it.
        first = self.ring.variables[self.ring.symbols[0]]
        self._field = Field(self.ring, first, definitions, Budget())

    def of(self, expression: Expr) -> tuple[Poly, Poly]:
        return self._field.fraction(self._field.of(expression))

    def factors(
        self, expression: Expr, reduced: Callable[[Poly], Poly] = lambda polynomial: polynomial
    ) -> tuple[Expr, list[tuple[Poly, int]]]:
        top, bottom = map(reduced, self.of(expression))
        if not bottom:
            raise ZeroDivisionError
        degree = max(top.total_degree(), bottom.total_degree())
        if len(top) + len(bottom) > _MAX_TERMS or degree > _MAX_FACTORED_DEGREE:
            raise TooHard
        common = top.gcd(bottom)
        (first, above), (second, below) = (top / common).factor(), (bottom / common).factor()
        found = [(f, int(k)) for f, k in above] + [(f, -int(k)) for f, k in below]
        return to_rational(first / second), found


class _Reduction:
    def __init__(self, expression: Expr, sign: Callable[[Expr], int]) -> None:
        self._expression, self._sign = expression, sign
        self._definitions: dict[Expr, Expr] = {}
        self._variables: list[Expr] = []
        self._roots: list[Expr] = []
        self._exponents: dict[Expr, list[tuple[Expr, Expr]]] = {}
        self._gather(expression)
        self._meanings = self._name_exponentials()
        leaves = [*self._variables, *self._meanings]
        self._fractions = _Fractions(leaves, self._definitions, 1 + _MAX_ROOTS * bool(self._roots))
        self._ring = self._fractions.ring
        # A later root leads an earlier one, in whose terms it is defined.
        self._spare = list(self._ring.symbols[1 : -len(leaves) or None])
        self._relations: list[Poly] = []
        self._radicals: dict[str, Expr] = {}
        for root in self._roots:
            define = self._perron_root if isinstance(root, PerronRoot) else self._square_root
            self._definitions[root] = define(root)

    def _sort(self, leaf: Expr) -> None:
        """Notes what kind of leaf it is. Inner roots come before outer ones."""
        if leaf in (*self._variables, *self._roots, *self._exponents, *self._definitions):
            return
        if isinstance(leaf, Greater):
            first, second = leaf.args
            distance = sympy.Pow((first - second) ** 2, sympy.S.Half, evaluate=False)
            self._define(leaf, (first + second + distance) / 2)
        elif isinstance(leaf, sympy.exp) or leaf is sympy.E:
            power = leaf.exp if leaf.args else sympy.S.One
            power = sympy.expand_mul(power, deep=False) if is_small(power) else power
            self._exponents[leaf] = [term.as_coeff_Mul() for term in sympy.Add.make_args(power)]
            for weight, term in self._exponents[leaf]:
                if _is_plain_power(weight, term):
                    self._gather(term.args[0] ** weight)
        elif leaf.is_Pow and leaf.exp.is_Rational and leaf.exp.q == 2 and leaf.exp != sympy.S.Half:
            root = sympy.Pow(leaf.base, sympy.S.Half, evaluate=False)
            if abs(leaf.exp) > _MAX_POWER:
                raise TooHard
            self._sort(root)
            self._definitions[leaf] = sympy.Pow(root, leaf.exp.p, evaluate=False)
        elif isinstance(leaf, PerronRoot) or (leaf.is_Pow and leaf.exp is sympy.S.Half):
            for part in leaf.args:
                self._gather(part)
            self._roots.append(leaf)
        else:
            self._variables.append(leaf)

    def _gather(self, expression: Expr) -> None:
        for leaf in list(_leaves(expression, set())):
            self._sort(leaf)

    def _define(self, leaf: Expr, value: Expr) -> None:
        self._gather(value)
        self._definitions[leaf] = value

    def _name_exponentials(self) -> dict[Expr, Expr]:
        """One variable for each term of an exponent, of which all others are even powers."""
        scales: dict[Expr, int] = {}
        for terms in self._exponents.values():
            for weight, term in terms:
                if not _is_plain_power(weight, term):
                    scales[term] = lcm(scales.get(term, 1), weight.q)
        halved = 2 if self._roots else 1
        names = {term: sympy.Dummy() for term in scales}
        for leaf, terms in self._exponents.items():
            if any(abs(w * scales.get(term, 1)) > _MAX_POWER for w, term in terms):
                raise TooHard
            self._definitions[leaf] = sympy.Mul(
                *(
                    term.args[0] ** weight
                    if _is_plain_power(weight, term)
                    else names[term] ** (weight * scales[term] * halved)
                    for weight, term in terms
                )
            )
        return {names[term]: sympy.exp(term / (scale * halved)) for term, scale in scales.items()}

    def _reduced(self, polynomial: Poly) -> Poly:
        for relation in reversed(self._relations):
            polynomial %= relation
        return polynomial

    def _adjoin(self, coefficients: list[Poly], meaning: Expr) -> Expr:
        """A variable for a root of the monic polynomial with these further coefficients."""
        if not self._spare:
            raise TooHard
        name, relation = self._spare.pop(), self._ring.one
        for coefficient in coefficients:
            relation = relation * self._ring.variables[name] + coefficient
        self._relations.append(relation)
        self._meanings[name] = meaning
        return name

    def _meaning(self, polynomial: Poly) -> Expr:
        return self._ring.expression(
            polynomial, [self._meanings.get(s, s) for s in self._ring.symbols]
        )

    def _perron_root(self, root: Expr) -> Expr:
        """Times the common denominator of its coefficients, it has a monic polynomial."""
        ratios = [self._fractions.of(coefficient) for coefficient in root.args]
        scale = self._ring.one
        for _, bottom in ratios:
            scale *= bottom / bottom.gcd(scale)
        coefficients = [top * (scale**k / bottom) for k, (top, bottom) in enumerate(ratios, 1)]
        return self._adjoin(coefficients, root * self._meaning(scale)) / self._ring.expression(
            scale
        )

    def _square_root(self, root: Expr) -> Expr:
        """Each factor of known sign gets its own root, and a square comes out with its sign.

        So every root is the positive one, and equal roots are written alike.
        """
        constant, found = self._fractions.factors(root.base, self._reduced)
        if constant == 0:
            return constant
        odd = [factor for factor, power in found if power % 2]
        result, rest = sympy.S.One, self._ring.one * int(sympy.sign(constant))
        for prime, power in sympy.factorrat(abs(constant), limit=1000).items():
            result *= self._radical(self._ring.one * int(prime)) ** power
        for factor, power in found:
            # A lone factor of odd power has the sign that makes the root real.
            is_lone = power % 2 and len(odd) == 1
            sign = int(sympy.sign(constant)) if is_lone else self._sign(self._meaning(factor))
            if half := power // 2:
                size = self._ring.expression(sign * factor) if sign else self._radical(factor**2)
                result *= size**half
            if power % 2:
                result *= self._radical(sign * factor) if sign else 1
                rest *= sign or factor
        return result * self._radical(rest)

    def _radical(self, radicand: Poly) -> Expr:
        if radicand == 1:
            return sympy.S.One
        if (key := str(radicand)) not in self._radicals:
            meaning = sympy.sqrt(self._meaning(radicand))
            self._radicals[key] = self._adjoin([self._ring.zero, -radicand], meaning)
        return self._radicals[key]

    def vanishes(self, depth: int) -> bool:
        top, bottom = map(self._reduced, self._fractions.of(self._expression))
        if not (top and bottom):
            return bool(bottom)
        products = self._products(top)
        return products is not None and all(
            vanishes(p - 1, self._sign, depth + 1) for p in products
        )

    def _products(self, polynomial: Poly) -> list[Expr] | None:
        """For a polynomial that is linear in logarithms, products that make it 0 if each is 1."""
        symbols = self._ring.symbols
        logs = [i for i, leaf in enumerate(symbols) if isinstance(leaf, sympy.log)]
        inside = set().union(*(e.free_symbols for i in logs for e in symbols[i].atoms(sympy.exp)))
        exponents = [i for i, leaf in enumerate(symbols) if leaf in inside]
        columns = [*logs, *exponents]
        rows: dict[tuple[int, ...], list[Any]] = {}
        for powers, coefficient in polynomial.terms():
            column = next((k for k, index in enumerate(columns) if powers[index]), None)
            if column is None:
                return None
            rest = tuple(int(p) - (i == columns[column]) for i, p in enumerate(powers))
            rows.setdefault(rest, [0] * len(columns))[column] = coefficient
        matrix, rank = fmpq_mat(list(rows.values())).rref()
        bases = [symbols[i].args[0] for i in logs] + [sympy.exp(symbols[i]) for i in exponents]
        products = []
        for row in matrix.tolist()[:rank]:
            scale = lcm(*(int(weight.q) for weight in row))
            if max(abs(weight * scale) for weight in row) > 200:
                return None
            products.append(prod(b ** int(w * scale) for b, w in zip(bases, row, strict=True)))
        return products


def _is_plain_power(weight: Expr, term: Expr) -> bool:
    return isinstance(term, sympy.log) and weight.q <= 2
