"""An implicit Perron root that SymPy can differentiate, evaluate and print."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import sympy
from flint import arb, arb_poly, ctx

from mbproof.exact.expressions.stable import distinct_parts, evaluate, numerically
from mbproof.exact.ring import Expr


def largest_root(coefficients: Sequence[arb]) -> arb:
    """An enclosure of the largest real root of xⁿ + c₁xⁿ⁻¹ + … + cₙ; NaN if none is shown.

    No root of a Perron polynomial lies to the right of that one, so Newton's method falls to it
    from above, and every derivative is positive there.
    """
    polynomial = arb_poly([*reversed(coefficients), arb(1)])
    if not all(c.is_finite() for c in coefficients):
        return arb.nan()
    slope = polynomial.derivative()
    # Fujiwara's bound on the modulus of the roots.
    point = max(
        (2 * c.abs_upper().root(k)).upper() for k, c in enumerate(coefficients, start=1) if c != 0
    )
    for _ in range(100 * len(coefficients) + 2 * ctx.prec):
        step = polynomial(point) / slope(point)
        if not (step > 0 and (point - step).mid() < point):
            break
        point = (point - step).mid()
    width = (4 * step.abs_upper() + abs(point) * arb(2) ** (4 - ctx.prec)).upper()
    low, high = (point - width).lower(), (point + width).upper()
    # By Descartes' rule, one change of sign leaves exactly one root above `low`.
    constant, *rest = polynomial(arb_poly([low, arb(1)])).coeffs()
    if constant < 0 and all(c > 0 for c in rest) and polynomial(high) > 0:
        return low.union(high)
    return arb.nan()


class PerronRoot(sympy.Function):  # type: ignore[misc]
    """PerronRoot(c₁, …, cₙ) is the largest real root of xⁿ + c₁xⁿ⁻¹ + … + cₙ."""

    is_positive = True

    @classmethod
    def eval(cls, *coefficients: Expr) -> Expr:
        if all(c.is_Rational for c in coefficients) and sum(coefficients) == -1:
            shifted = sympy.Poly([1, *coefficients], sympy.Dummy()).shift(1)
            if all(c >= 0 for c in shifted.all_coeffs()):
                return sympy.S.One
        return None

    # A formula holds the same root hundreds of times, and SymPy would search each.
    @cached_property
    def _symbols(self) -> frozenset[Expr]:
        return frozenset(part for part in distinct_parts(self) if part.is_Symbol)

    @property
    def free_symbols(self) -> set[Expr]:
        return set(self._symbols)

    @property
    def is_number(self) -> bool:
        return not self._symbols

    def fdiff(self, argindex: int = 1) -> Expr:
        degree = len(self.args)
        terms = enumerate([1, *self.args[:-1]])
        slope = sympy.Add(*((degree - k) * c * self ** (degree - k - 1) for k, c in terms))
        return -(self ** (degree - argindex)) / slope

    @staticmethod
    def ball(*coefficients: arb) -> arb:
        return largest_root(coefficients)

    def _eval_evalf(self, prec: int) -> Expr:
        return evaluate(self, prec)

    @staticmethod
    def _imp_(*coefficients: Any) -> Any:
        """What `lambdify` calls, on floats, arrays or mpmath numbers."""
        names = sympy.symbols(f"c:{len(coefficients)}")
        return numerically(PerronRoot(*names), names, coefficients)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        x = sympy.Symbol("x")
        while x.name in {symbol.name for symbol in self.free_symbols}:
            x = sympy.Symbol(x.name + "'")
        powers = (c * x**k for k, c in enumerate([*reversed(self.args), 1]))
        polynomial = printer._print(sympy.Add(*powers))
        root = rf"\max\left\{{{printer._print(x)} : {polynomial} = 0\right\}}"
        return root if exp is None else rf"\left({root}\right)^{{{exp}}}"
