"""The exact tier's formulas for the terms of a claim, and the test for zero that uses them."""

from collections.abc import Callable
from functools import cache, cached_property

import sympy

from mbproof.bounds.tails import tail_probability
from mbproof.errors import InputError
from mbproof.exact import ExactFamily
from mbproof.exact.expressions.root import PerronRoot
from mbproof.exact.expressions.stable import Stable, distinct_parts
from mbproof.exact.ring import Expr
from mbproof.model.numbers import to_sympy
from mbproof.verify.checker.enclosing.formulas import Bounds
from mbproof.verify.checker.proving.algebra import vanishes
from mbproof.verify.checker.proving.shapes import parts_of
from mbproof.verify.checker.terms import (
    Divergence,
    EndRate,
    Log,
    Spectral,
    Supremum,
    Tail,
    ThetaOf,
    log_perron,
    substituted,
)

_METHODS = ("log_perron", "mean", "variance")
# SymPy asks for the signs of constants, and the exponentials of a much larger θ overflow.
_LARGEST_THETA = 10**6


class Identities:
    def __init__(self, bounds: Bounds) -> None:
        self._bounds, self._model = bounds, bounds.model
        self._theta, self._mean = sympy.Dummy("theta"), sympy.Dummy("mu")
        self._exact = cache(self._formula_of)
        self._in_theta, self._in_mean = cache(self._by_theta), cache(self._by_mean)

    def is_zero(self, expression: Expr, sign: Callable[[Expr], int]) -> bool:
        """Whether it is shown to be 0 wherever it is defined. `sign` settles square roots."""
        self._bounds.budget.spend(50)
        expression = expression.replace(Divergence, lambda *at: Divergence(*at).spelled_out())
        expression = expression.replace(Log, lambda argument: sympy.log(argument))
        try:
            if vanishes(expression, sign):
                return True
            if not expression.has(Spectral, ThetaOf, EndRate, Tail):
                return False
            self._bounds.budget.spend(20 * self._model.size**2)
            if self._family.mean_formulas:
                in_means = self._with_means_as_variables(expression)
                if in_means != expression and vanishes(self._exact(in_means), lambda _: 0):
                    return True
            elif (in_thetas := self._with_thetas_as_variables(expression)) != expression:
                return vanishes(self._exact(in_thetas), lambda _: 0)
            return vanishes(self._exact(expression), sign)
        except InputError:  # past the exact tier's limits
            return False

    def _with_means_as_variables(self, expression: Expr) -> Expr:
        """Every θ is that of some mean. This spares a root inside a root."""
        for root in parts_of(expression, sympy.Pow):
            for term in parts_of(root.base, Spectral) if not root.exp.is_Integer else []:
                if term.is_nth(1) and term.args[0].is_Symbol:
                    theta = ThetaOf(sympy.Dummy(), *term.args[1:])
                    expression = expression.xreplace({term.args[0]: theta})
        return expression

    def _with_thetas_as_variables(self, expression: Expr) -> Expr:
        """Every mean is that of some θ. This needs no closed form for the inverse."""
        for inverse in parts_of(expression, ThetaOf):
            if inverse.args[0].is_Symbol:
                mean = log_perron(1, sympy.Dummy(), *inverse.args[1:])
                expression = expression.xreplace({inverse.args[0]: mean})
        return expression

    def exact_tail(self, tail: Expr, level: int) -> Expr:
        """The tail's value at a whole level, given whole numbers for its length and start."""
        sign, n, _, start = map(int, (tail.args[0], tail.args[1], 0, tail.args[3]))
        tails = self._bounds.tails(sign)
        mean = sign * (tails.least + tails.step * level / n)
        self._bounds.budget.spend(20 + n)
        found = tail_probability(self._model, n, mean, 0, start, lower=sign < 0, exact=True)
        return to_sympy(found)

    @cached_property
    def _family(self) -> ExactFamily:
        return ExactFamily(self._model)

    def _formula_of(self, term: Expr) -> Expr:
        if not term.args or isinstance(term, Supremum):
            return term
        if isinstance(term, Tail):
            is_known = all(part.is_Rational for part in term.args)
            return self.exact_tail(term, int(sympy.ceiling(term.args[2]))) if is_known else term
        if not isinstance(term, Spectral | ThetaOf | EndRate):
            return term.func(*map(self._exact, term.args))
        at, *parameters = term.args
        if isinstance(term, Spectral) and at.is_Rational and abs(at) > _LARGEST_THETA:
            return term
        values = dict(zip(self._bounds.parameters, map(self._exact, parameters), strict=True))
        if isinstance(term, EndRate):
            end = to_sympy(self._model.mean_range[bool(at > 0)])
            return substituted(_bare(self._family.conjugate(end)), values)
        if isinstance(term, ThetaOf):
            if self._is_stationary_mean(term):
                return sympy.S.Zero
            if not self._family.mean_formulas:
                return term
            formula = _bare(self._family.theta_of(self._mean))
            return substituted(formula, values | {self._mean: self._exact(at)})
        if isinstance(at, ThetaOf) and at.args[1:] == term.args[1:] and self._exact(at) != 0:
            formula = self._in_mean(term.kind, term.state, term.orders)
            if formula is not None:
                return substituted(formula, values | {self._mean: self._exact(at.args[0])})
        formula = self._in_theta(term.kind, term.state, term.orders)
        if self._exact(at) == 0:
            roots = [part for part in distinct_parts(formula) if isinstance(part, PerronRoot)]
            values |= dict.fromkeys(roots, sympy.S.One)
        return substituted(formula, values | {self._theta: self._exact(at)})

    def _is_stationary_mean(self, inverse: Expr) -> bool:
        mean, *parameters = inverse.args
        gap = mean - log_perron(1, sympy.S.Zero, *parameters)
        is_near = not gap.free_symbols and not self._bounds.over(gap, {}).sign
        return is_near and vanishes(self._exact(gap), lambda _: 0)

    def _by_theta(self, kind: str, state: int | None, orders: tuple[int, ...]) -> Expr:
        if kind == "root" and sum(orders) == orders[0] < len(_METHODS):
            return _bare(getattr(self._family, _METHODS[orders[0]])(self._theta))
        if not any(orders):
            vector = [*map(_bare, getattr(self._family, f"{kind}_vector")(self._theta))]
            return vector[state or 0] / (sum(vector) if kind == "right" else 1)
        axis = max(axis for axis, order in enumerate(orders) if order)
        lower = tuple(order - (index == axis) for index, order in enumerate(orders))
        variable = (self._theta, *self._bounds.parameters)[axis]
        return self._bounds.derivative(self._in_theta(kind, state, lower), variable)

    def _by_mean(self, kind: str, state: int | None, orders: tuple[int, ...]) -> Expr:
        """The same at θ(μ), with no root inside a root; None where there is no such form."""
        family, mean, derivative = self._family, self._mean, self._bounds.derivative
        if not family.mean_formulas or sum(orders) > orders[0]:
            return None
        theta = _bare(family.theta_of(mean))
        has_member = bool(family.mean_formulas.transition)
        if kind == "root" and not orders[0] and not has_member:
            return theta * mean - _bare(family.conjugate(mean))
        if orders[0]:
            if kind == "root" and orders[0] == 1:
                return mean
            lower = self._in_mean(kind, state, (orders[0] - 1, *orders[1:]))
            return lower and derivative(lower, mean) / derivative(theta, mean)
        if not has_member:
            return None
        # On two states the member's entries give the root and both vectors.
        member, P, f = family.transition_of(mean).applyfunc(_bare), self._model.P, self._model.f
        if kind == "root":
            return theta * f[0] + sympy.log(P[0, 0] / member[0, 0])
        ratio = member[0, 1] * P[0, 0] / (member[0, 0] * P[0, 1] * sympy.exp(theta * (f[1] - f[0])))
        if kind == "left":
            ratio = member[0, 1] / (member[1, 0] * ratio)
        return (ratio if state else 1) / (1 + ratio)


def _bare(formula: Expr) -> Expr:
    return formula.args[0] if isinstance(formula, Stable) else formula
