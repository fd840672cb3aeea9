"""Closed forms, and the shortest way to write a formula that has one.

A form is allowed only if its denominator cannot vanish. Rationalising freely would divide by the
other eigenvalue, say, and give 0/0 for a chain with equal rows.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from math import gcd
from typing import Any

import sympy

from mbproof.exact.budget import Budget
from mbproof.exact.field import Field
from mbproof.exact.ring import Expr, Poly, Ring, TiltedMatrix, monomial, to_fmpq, to_rational

# Past these sizes nobody reads the formulas, and named subexpressions serve better.
_MAX_TERMS = 24
MAX_READABLE_TERMS = 96
_MAX_REGROUPED_TERMS = 8
_MAX_STATES = 6
_MAX_BITS = 700
_MAX_REWRITTEN_TERMS = 200


def product(*factors: Expr) -> Expr:
    """The product, without SymPy's habit of multiplying a number into a sum."""
    coefficient, rest = sympy.S.One, []
    for factor in factors:
        number, others = factor.as_coeff_Mul()
        coefficient *= number
        rest.append(others)
    number, whole = sympy.Mul(*rest).as_coeff_Mul()
    coefficient *= number
    if whole.is_Add and coefficient.is_Rational and coefficient not in (0, 1):
        return sympy.Mul(coefficient, whole, evaluate=False)
    return coefficient * whole


def quotient(top: list[Expr], bottom: list[Expr]) -> Expr:
    """The product of `top` over the product of `bottom`."""
    coefficient, powers = sympy.S.One, []
    for side, sign in ((top, 1), (bottom, -1)):
        for factor in (factor for whole in side for factor in sympy.Mul.make_args(whole)):
            if factor.is_Rational:
                coefficient *= factor if sign > 0 else 1 / factor
            elif factor.is_Pow and factor.exp.is_Integer:
                powers.append((factor.base, sign * int(factor.exp)))
            else:
                powers.append((factor, sign))
    return monomial(coefficient, powers)


def substitute(expression: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """As `xreplace`, but a tidy formula stays tidy."""
    if expression in values:
        return values[expression]
    parts = [substitute(part, values) for part in expression.args]
    if all(new is old for new, old in zip(parts, expression.args, strict=True)):
        return expression
    # Every exponent here is real, which SymPy cannot know.
    if isinstance(parts[0], sympy.exp) and isinstance(expression, sympy.log):
        return parts[0].exp
    if isinstance(parts[0], sympy.exp) and expression.is_Pow:
        return sympy.exp(parts[0].exp * parts[1])
    if expression.is_Add and any(p.is_Rational and p not in expression.args for p in parts):
        return sympy.Add(*(sympy.Mul(*p.as_coeff_Mul()) for p in parts))  # q, not 1 − (1 − q)
    return product(*parts) if expression.is_Mul else expression.func(*parts)


def weight(expression: Expr) -> float:
    """Roughly how much there is to read."""
    if expression.is_Rational:
        return 0.5 + (int(expression.p) * int(expression.q)).bit_length() / 8
    return 1 + sum(map(weight, expression.args)) if expression.args else 2


def is_small(polynomial: Poly) -> bool:
    """Whether it is worth factoring and rewriting, which no budget can cut short."""
    return len(polynomial) <= _MAX_TERMS and all(
        c.height_bits() <= _MAX_BITS for c in polynomial.coeffs()
    )


def readable(ring: Ring, polynomial: Poly, symbols: Sequence[Expr] | None = None) -> Expr:
    """Factored, with each factor `collected`. `symbols` replace the ring's."""
    if len(polynomial) <= 1 or len(polynomial) > MAX_READABLE_TERMS:
        return ring.expression(polynomial, symbols)
    return _factored(ring, _Hashable(str(polynomial), polynomial), tuple(symbols or ring.symbols))


@dataclass(frozen=True)
class _Hashable:
    text: str
    polynomial: Poly = field(compare=False)


@lru_cache(maxsize=512)  # the forms of one formula share most of their coefficients
def _factored(ring: Ring, key: _Hashable, symbols: tuple[Expr, ...]) -> Expr:
    content, factors = key.polynomial.factor()
    written = []
    for factor, multiplicity in factors:
        # 1 − p, not p − 1; but ρ − 1 + p.
        if _first_coefficient(ring, factor) < 0:
            factor, content = -factor, content * (-1) ** multiplicity
        written.append(collected(ring, factor, symbols) ** multiplicity)
    return product(to_rational(content), *written)


def _first_coefficient(ring: Ring, polynomial: Poly) -> Any:
    """As it is printed: powers of the root fall, and all others rise."""

    def place(term: Any) -> tuple[int, int, int]:
        return -term[0][0], sum(term[0][: ring.varying]), sum(term[0])

    return min(polynomial.terms(), key=place)[1]


def collected(ring: Ring, polynomial: Poly, symbols: Sequence[Expr] | None = None) -> Expr:
    """In powers of the root, or else of the other variables, with `readable` coefficients.

    A short polynomial in the parameters is split in two if that shortens it: (1 − a)² − b.
    """
    symbols = symbols or ring.symbols
    for leading in (1, ring.varying):
        if len(groups := ring.collect(polynomial, leading)) > 1:
            terms = (
                product(readable(ring, coefficient, symbols), *map(sympy.Pow, symbols, powers))
                for powers, coefficient in groups.items()
            )
            return sympy.Add(*terms)
    forms = [ring.expression(polynomial, symbols)]
    if len(polynomial) <= _MAX_REGROUPED_TERMS and polynomial.total_degree() > 1:
        for index in (i for i, degree in enumerate(polynomial.degrees()) if degree):
            if (without := polynomial.subs({index: 0})) and len(without) > 1:
                parts = (readable(ring, part, symbols) for part in (without, polynomial - without))
                forms.append(sympy.Add(*parts))
    return min(forms, key=weight)


class Tidier:
    """Finds the root's closed form, if `factor` is at most quadratic in a power of the root."""

    def __init__(self, tilt: TiltedMatrix, factor: Poly) -> None:
        self.tilt, self.factor = tilt, factor
        self.write = partial(readable, tilt)
        self.closed_root: dict[Expr, Any] = {}
        self.radical: dict[Expr, Any] = {}
        self.degree = int(factor.degrees()[0])
        small = is_small(factor)
        self.applies = self.degree <= 2 and small and len(tilt.P) <= _MAX_STATES
        period = gcd(*(int(powers[0]) for powers in factor.monoms()))
        if self.degree > 2 * period:
            return
        write = self.write if small else tilt.expression
        coefficients = tilt.collect(factor)
        self.trace = tilt.zero - coefficients.get((self.degree - period,), 0)
        if self.degree == period:
            value = write(self.trace)
        else:
            radical = tilt.name("R")
            whole = sympy.sqrt(self._discriminant(coefficients[(0,)], write))
            scale, self.closed_root[radical] = whole.as_coeff_Mul()
            self.scale = to_fmpq(scale)
            gap = 2 * tilt.variables[tilt.root] ** period - self.trace
            self.radical[radical] = gap / self.scale
            value = product(scale / 2, radical + write(self.trace / self.scale))
        self.closed_root[tilt.root] = value ** sympy.Rational(1, period)

    def _discriminant(self, constant: Poly, write: Callable[[Poly], Expr]) -> Expr:
        """t² − 4c as it stands, or with the square completed about a diagonal entry."""
        trace = self.trace
        forms = [write(trace**2 - 4 * constant)]
        for centre in (row[x] for x, row in enumerate(self.tilt.entries)):
            rest = 4 * (trace * centre - centre**2 - constant)
            square = write(2 * centre - trace)
            # With its fraction outside, which then leaves the radical too.
            size = abs(square.as_coeff_Mul()[0]) or sympy.S.One
            inside = product(1 / size, square) ** 2 + write(rest / to_fmpq(size**2))
            forms.append(product(size**2, inside))
        return min(forms, key=weight)

    def over(self, definitions: Mapping[Expr, Any], budget: Budget) -> Callable[[Expr], Expr]:
        """A function that rewrites a formula over these names in its shortest safe form."""
        if not self.applies:
            return lambda formula: formula
        fractions = Field(self.tilt, self.factor, {**self.radical, **definitions}, budget)

        def shortest(formula: Expr) -> Expr:
            top, bottom = fractions.fraction(fractions.of(formula))
            if len(top) + len(bottom) > _MAX_REWRITTEN_TERMS:
                return formula
            best = min(self._forms(top, bottom), key=weight)
            if best.is_Number or self.degree == 1:
                return best
            # A probability is often best written as one less its complement.
            rest = min(self._forms(bottom - top, bottom), key=weight)
            is_simpler = not sympy.numer(rest).has(self.tilt.root)
            return min(best, 1 - rest, key=weight) if is_simpler else best

        return shortest

    def _forms(self, top: Poly, bottom: Poly) -> Iterator[Expr]:
        top, bottom = _cancel(top, bottom)
        if self.degree == 2:
            yield self._quotient(top, bottom)
        top, bottom = _cancel(top % self.factor, bottom % self.factor)
        yield self._quotient(top, bottom)
        tilt, root = self.tilt, self.tilt.variables[self.tilt.root]
        if self.degree == 1:
            # The root is the trace, and has the shorter name.
            while len(self.trace) > 2 and not bottom % self.trace:
                bottom = bottom / self.trace * root
            yield self._quotient(top, bottom)
            return
        others = list(tilt.variables.values())[1:]
        trace = self.trace if self.radical else tilt.zero
        conjugate = bottom.compose(trace - root, *others)
        top, norm = top * conjugate % self.factor, bottom * conjugate % self.factor
        divisors = [(sympy.S.One, tilt.one), (tilt.root, root)]
        for radical, value in self.radical.items():
            divisors += [(radical**k, value**k) for k in (1, 2, 3)]
        for written, value in divisors:
            numerator, denominator = _cancel(top * value % self.factor, norm)
            if self._cannot_vanish(denominator):
                below = product(written, self.write(denominator))
                yield divide(self.write(numerator), below)
                for radical in self.radical:
                    in_radical = numerator.compose((trace + self.scale * root) / 2, *others)
                    yield divide(self.write(in_radical, [radical, *tilt.symbols[1:]]), below)

    def _quotient(self, top: Poly, bottom: Poly) -> Expr:
        return divide(self.write(top), self.write(bottom))

    def _cannot_vanish(self, polynomial: Poly) -> bool:
        """Whether each factor divides an entry of the tilt, or is a positive sum of powers of z."""
        tilt = self.tilt
        positive = [entry for row in tilt.entries for entry in row if entry]
        _, factors = polynomial.factor()
        return all(
            (tilt.symbols_in(factor) <= set(tilt.steps) and min(factor.coeffs()) > 0)
            or any(not entry % factor for entry in positive)
            for factor, _ in factors
        )


def _cancel(top: Poly, bottom: Poly) -> tuple[Poly, Poly]:
    common = top.gcd(bottom)
    return top / common, bottom / common


def divide(top: Expr, bottom: Expr) -> Expr:
    return product(top, *(1 / factor for factor in sympy.Mul.make_args(bottom)))
