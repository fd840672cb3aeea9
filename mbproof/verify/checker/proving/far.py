"""The sign of a formula where a variable, or the θ of a mean, is far out or runs to infinity.

Each term of the family is written as its limit plus exp(−rate·|θ|) times a bounded remainder.
Limits then cancel exactly, and the rest is divided by the term that grows fastest.
"""

from dataclasses import dataclass
from functools import cache
from math import prod

import sympy
from flint import arb

from mbproof.exact.ring import Expr
from mbproof.model.numbers import to_sympy
from mbproof.verify.checker.enclosing.formulas import Bounds, Box, Span
from mbproof.verify.checker.enclosing.intervals import INFINITY, NOUGHT, ZERO, Interval
from mbproof.verify.checker.proving.algebra import is_small
from mbproof.verify.checker.proving.shapes import Shapes
from mbproof.verify.checker.terms import (
    Between,
    Divergence,
    Log,
    Spectral,
    ThetaOf,
    log_perron,
    spectral,
)

_FAR = 8
# For each large variable Y, the k and j of exp(kY)·Y^j.
Growth = tuple[tuple[Expr, Expr], ...]
Signs = tuple[tuple[Expr, int], ...]


@dataclass(frozen=True)
class _Expansion:
    """`sums` are a numerator and a denominator, each divided by its fastest growth."""

    large: list[Expr]
    sums: list[dict[Growth, Expr]]


class FarSigns:
    def __init__(self, bounds: Bounds, shapes: Shapes) -> None:
        self._bounds, self._shapes = bounds, shapes
        self._expansion = cache(self._expanded)

    def candidates(self, expression: Expr, box: Box) -> tuple[Signs, Signs]:
        """The variables that are far out, and the arguments of the family that are."""
        parts = self._shapes.parts
        thetas = [part.args[0] for part in parts(expression, Spectral)]
        thetas += [theta for part in parts(expression, Divergence) for theta in part.args[:2]]
        inverses = [part for part in parts(expression, ThetaOf) if part.args[0].is_Symbol]

        def far(terms: list[Expr]) -> Signs:
            values = ((term, self._bounds.over(term, box)) for term in dict.fromkeys(terms))
            return tuple((t, v.sign) for t, v in values if t.free_symbols and _is_far(v))

        return far([*self._bounds.variables(expression), *inverses]), far(thetas)

    def is_positive(
        self, expression: Expr, strictly: bool, box: Box, far: tuple[Signs, Signs]
    ) -> bool:
        """The formula must be smooth on the box, and `far` its `candidates`."""
        if (expansion := self._expansion(expression, *far)) is None:
            return False
        sizes = [abs(self._bounds.over(term, box)) for term, _ in far[0]]
        wider = {**box, **dict(zip(expansion.large, map(Span, sizes), strict=True))}
        values = []
        for terms in expansion.sums:
            total = NOUGHT
            for growth, coefficient in terms.items():
                envelopes = (
                    self._envelope(y, *pair) for y, pair in zip(sizes, growth, strict=True)
                )
                total += prod(envelopes, start=self._bounds.over(coefficient, wider))
            values.append(total)
        top, bottom = values
        if bottom.high <= 0:
            top, bottom = -top, -bottom
        return bottom.is_above_zero(False) and top.is_above_zero(strictly)

    def _envelope(self, size: Interval, rate: Expr, power: Expr) -> Interval:
        """exp(rate·Y)·Y^power, whose logarithm has at most one turning point."""
        k, j = (self._bounds.over(number, {}) for number in (rate, power))
        places = [Interval.of(end) for end in (size.low, size.high) if end.is_finite()]
        if k.sign * j.sign < 0:
            turn = -j * k.inverse()
            places += [turn] * bool(turn.high >= size.low and turn.low <= size.high)
        values = [(k * y + j * y.log()).exp() for y in places]
        if not size.is_bounded:
            trend = 0 if rate == 0 == power else k.sign or (j.sign if rate == 0 else 2)
            values.append(
                {0: values[0], -1: Interval.of(ZERO), 1: Interval.of(INFINITY)}.get(
                    trend, Interval(ZERO, INFINITY)
                )
            )
        return Interval(min(v.low for v in values), max(v.high for v in values))

    def _expanded(self, expression: Expr, variables: Signs, thetas: Signs) -> _Expansion | None:
        self._bounds.budget.spend(100)
        large = [sympy.Dummy(positive=True) for _ in variables]
        signed = {term: sign * y for (term, sign), y in zip(variables, large, strict=True)}
        # A mean near its end is the mean of a large θ.
        means = {t.args[0]: log_perron(1, y, *t.args[1:]) for t, y in signed.items() if t.args}
        signs = {theta.xreplace(signed | means): sign for theta, sign in (*thetas, *variables)}
        # Rewards that depend on a parameter have no fixed extreme.
        has_limits = self._bounds.family.is_usable
        expression = expression.replace(Divergence, lambda *at: Divergence(*at).spelled_out())
        expression = expression.xreplace(signed | means).replace(
            lambda part: isinstance(part, Spectral) and part.args[0] in signs and has_limits,
            lambda part: self._near_limit(part, signs[part.args[0]]),
        )
        if not is_small(expression):
            return None
        expression = expression.replace(
            lambda part: isinstance(part, Log) or (part.is_Pow and not part.exp.is_Integer),
            lambda part: self._with_growth_outside(part, large),
        )
        expression = expression.replace(sympy.exp, lambda power: self._with_limit(power, large))
        fraction = expression.as_numer_denom()
        if not all(map(is_small, fraction)):
            return None
        self._bounds.budget.spend(sum(map(sympy.count_ops, fraction)) * 4)
        return _Expansion(large, [self._relative(_grouped(part, large))[1] for part in fraction])

    def _near_limit(self, term: Expr, sign: int) -> Expr:
        theta, parameters, shapes = term.args[0], term.args[1:], self._shapes
        gauge, lone = self._bounds.family.gauge(term.kind, sign), shapes.lone_state(sign)
        if term.orders[0]:
            limit = to_sympy(gauge.end) * int(term.is_nth(1))
        elif term.is_nth(0):
            limit = to_sympy(gauge.end) * theta - shapes.end_rate(sign, parameters)
        elif lone is None or any(term.orders):
            return term
        elif term.kind == "left":
            limit = sympy.Integer(term.state == lone)
        else:
            column = [shapes.entry(x, lone, parameters) for x in range(shapes.model.size)]
            limit = column[term.state] / sum(column)
        remainder = spectral(term.kind, term.state, term.orders, remainder=True)(*term.args)
        return limit + sympy.exp(-sign * to_sympy(gauge.rate) * theta) * remainder

    def _with_growth_outside(self, term: Expr, large: list[Expr]) -> Expr:
        """log(1 + e^Y) as Y + log(1 + e^−Y), and a root likewise."""
        if not (term.args[0].has(*large) and is_small(term.args[0])):
            return term
        fastest, rest = self._relative(_grouped(term.args[0], large))
        inside = sum(_term(growth, large) * coefficient for growth, coefficient in rest.items())
        if term.is_Pow:
            return _term(fastest, large) ** term.exp * inside**term.exp
        logs = (k * y + j * Log(y) for y, (k, j) in zip(large, fastest, strict=True))
        return sum(logs) + Log(inside)

    def _with_limit(self, power: Expr, large: list[Expr]) -> Expr:
        """exp(`power`), with the terms that fade taken out so that its limit can cancel."""
        terms = _grouped(power, large).items()
        fading = sum(
            _term(growth, large) * coefficient
            for growth, coefficient in terms
            if any(rate.is_negative for rate, _ in growth)
        )
        if fading == 0:
            return sympy.exp(power)
        lasting = sympy.expand(power - fading).replace(Log, lambda inner: sympy.log(inner))
        return sympy.exp(lasting) * (1 + fading * sympy.exp(Between(fading)))

    def _relative(self, terms: dict[Growth, Expr]) -> tuple[Growth, dict[Growth, Expr]]:
        def size(growth: Growth) -> list[float]:
            return [float(self._bounds.over(n, {}).low) for pair in growth for n in pair]

        self._bounds.budget.spend(5 * sum(len(rest.args) for rest in terms.values()))
        fastest = max(terms, key=size)
        return fastest, {
            tuple((k - k0, j - j0) for (k, j), (k0, j0) in zip(growth, fastest, strict=True)): rest
            for growth, rest in terms.items()
        }


def _is_far(value: Interval) -> bool:
    size = abs(value)
    return bool(size.low.is_finite() and size.low >= (arb(_FAR) if size.is_bounded else 2.0**-10))


def _term(growth: Growth, large: list[Expr]) -> Expr:
    return sympy.Mul(*(sympy.exp(k * y) * y**j for y, (k, j) in zip(large, growth, strict=True)))


def _grouped(expression: Expr, large: list[Expr]) -> dict[Growth, Expr]:
    """The coefficient of each growth, once the formula is multiplied out."""
    groups: dict[Growth, Expr] = {}
    for term in sympy.Add.make_args(sympy.expand(expression, log=False, power_base=False)):
        rates, powers, rest = (
            dict.fromkeys(large, sympy.S.Zero),
            dict.fromkeys(large, sympy.S.Zero),
            [],
        )
        for factor in sympy.Mul.make_args(term):
            base, exponent = factor.as_base_exp()
            (y, *others) = exponent.free_symbols or [None]
            if base in powers and exponent.is_Rational:
                powers[base] += exponent
            elif base is sympy.E and y in rates and not others and not (exponent / y).free_symbols:
                rates[y] += exponent / y
            else:
                rest.append(factor)
        growth = tuple((rates[y], powers[y]) for y in large)
        groups[growth] = groups.get(growth, 0) + sympy.Mul(*rest)
    return groups
