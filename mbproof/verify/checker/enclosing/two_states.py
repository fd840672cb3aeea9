"""Closed forms for two states, which stay tight on boxes far larger than a cell.

With P = [[a, b], [c, d]], the lower reward first, let k = ad/(bc) and let h be the gap between the
rewards. All is written in w = π(high) − π(low), u = 1 − w² and s = √(1 + (k − 1)u).
"""

from collections.abc import Callable
from functools import cache, partial

import sympy

from mbproof.exact.ring import Expr
from mbproof.model import Model
from mbproof.verify.checker.enclosing.jets import Orders
from mbproof.verify.checker.terms import (
    Divergence,
    Greater,
    Log,
    Spectral,
    Term,
    ThetaOf,
    substituted,
)


class Arsinh(Term):
    """The inverse hyperbolic sine."""


class Exp(Term):
    """The exponential. SymPy's own spends milliseconds looking for logarithms to cancel."""


class Sqrt(Term):
    """The square root. SymPy's own factors numbers, and asks whether terms are infinite."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / (2 * self)


# SymPy would spend milliseconds on asking what each term is, and find nothing to simplify.
_sum = partial(sympy.Add, evaluate=False)
_product = partial(sympy.Mul, evaluate=False)
_inverse = partial(sympy.Pow, e=-1, evaluate=False)
_square = partial(sympy.Pow, e=2, evaluate=False)


class TwoStates:
    def __init__(self, model: Model, derivative: Callable[[Expr, Expr], Expr]) -> None:
        self._derivative, self._parameters = derivative, tuple(model.symbols.values())
        low, high = model.bottom_states[0], model.top_states[0]
        self._entries = a, b, c, d = [model.P[x, y] for x in (low, high) for y in (low, high)]
        self._least, self._gap = model.f[low], model.f[high] - model.f[low]
        self._w, self._u, self._k = sympy.Dummy("w"), sympy.Dummy("u"), a * d / (b * c)
        self._s = Sqrt(1 + (self._k - 1) * self._u)
        self._formula = cache(self._formula_of)

    def closed(self, term: Expr) -> Expr:
        """The term in elementary functions, or None."""
        is_tight = isinstance(term, ThetaOf) or (isinstance(term, Spectral) and term.orders[0] > 1)
        if not (self._parameters or is_tight):
            return None  # the corners of a range give these exactly
        if isinstance(term, Divergence):
            return Greater(term.spelled_out(), 0)
        is_root = isinstance(term, Spectral) and term.kind == "root" and not term.is_remainder
        if not (is_root or isinstance(term, ThetaOf)):
            return None
        at, gap = term.args[0], self._gap
        values = dict(zip(self._parameters, term.args[1:], strict=True))
        a, b, c, d, k = (part.xreplace(values) for part in (*self._entries, self._k))
        if not is_root:
            z = _product(Sqrt(at - self._least), _inverse(Sqrt(self._least + gap - at)))
            lean = _product(_sum(z, _product(-1, _inverse(z))), _inverse(Sqrt(4 * k)))
            return _product(_sum(_product(2, Arsinh(lean)), Log(a / d)), 1 / gap)
        z = Exp(gap * at / 2)
        if not any(term.orders):
            root = (a + d * z**2 + Sqrt((a - d * z**2) ** 2 + 4 * b * c * z**2)) / 2
            return self._least * at + Log(root)
        if isinstance(at, ThetaOf) and at.args[1:] == term.args[1:]:
            w = 2 * (at.args[0] - self._least) / gap - 1
            u = Greater(1 - w**2, 0)
        else:
            lean = _sum(_product(d, z), _product(-a, _inverse(z)))
            lean = _product(lean, _inverse(Sqrt(4 * b * c)))
            w = _sum(1, _product(-2, _inverse(_sum(1, Exp(_product(2, Arsinh(lean)))))))
            u = _inverse(_sum(1, _square(lean)))
        values |= {self._w: w, self._u: u}
        return substituted(self._formula(term.orders), values, evaluate=False)

    def _formula_of(self, orders: Orders) -> Expr:
        """That derivative of A, of order 1 or more."""
        (a, b, c, d), w, u, s = self._entries, self._w, self._u, self._s
        axis = max(axis for axis, order in enumerate(orders) if order)
        lower = tuple(order - (index == axis) for index, order in enumerate(orders))

        def slope(expression: Expr) -> Expr:
            return self._derivative(expression, self._parameters[axis - 1]) if axis else 0

        if not any(lower):
            if not axis:
                return self._least + self._gap * (1 + w) / 2
            # Each entry's logarithm counts as often as the member takes that step.
            flow = u / (2 * (1 + s))
            shares = (1 - w) / 2 - flow, flow, flow, (1 + w) / 2 - flow
            return sum(share * slope(Log(p)) for share, p in zip(shares, (a, b, c, d), strict=True))
        tilt = slope(Log(d) - Log(a)) if axis else self._gap
        stretch = slope(Log(a) + Log(d) - Log(b) - Log(c)) if axis else 0
        w_slope = u * (w * stretch + s * tilt) / 2
        known = self._formula(lower)
        by_w = self._derivative(known, w) - 2 * w * self._derivative(known, u)
        return slope(known) + by_w * w_slope
