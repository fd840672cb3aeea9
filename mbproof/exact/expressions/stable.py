"""Expressions whose `evalf` gives right digits, however much cancels.

SymPy gives up after 100 guard digits, and a float in `subs` rounds every term at once. At
θ = 800 the family's formulas cancel thousands of digits.
"""

import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy
from flint import arb, ctx

from mbproof.errors import InputError
from mbproof.exact.ring import Expr
from mbproof.model.balls import enclose
from mbproof.model.numbers import Exact, to_ball, to_exact, to_sympy
from mbproof.model.precision import PrecisionLimit, TooCoarse, with_enough_bits

MAX_BITS = 2**22


def refine(attempt: Callable[[], tuple[list[arb], list[arb]]], bits: int) -> list[arb]:
    """Raise the precision until the results of `attempt` have `bits` right bits.

    It returns (results, intermediate values). Balls cannot show that a result is zero; one is
    taken to be when it vanishes far below anything that those values' sizes could explain.
    """

    def narrow_results() -> list[arb]:
        results, steps = attempt()
        loose = [ball for ball in results if ball.rel_accuracy_bits() < bits]
        if not loose:
            return results
        if ctx.prec > 4096 + 8 * bits + 8 * max(map(_span, steps), default=0):
            if all(ball.is_finite() and ball.contains(0) for ball in loose):
                return [arb(0) if ball.contains(0) else ball for ball in results]
            if ctx.prec > MAX_BITS // 16:
                raise PrecisionLimit
        raise TooCoarse

    try:
        return with_enough_bits(narrow_results, bits + 64, MAX_BITS)
    except PrecisionLimit:
        raise InputError(
            "the formula is undefined there, or cancels too far; use PreciseFamily"
        ) from None


def _span(ball: arb) -> int:
    """How far the ball's size is from 1, in bits."""
    if not ball.is_finite() or ball.contains(0):
        return 0
    mantissa, exponent = ball.mid().man_exp()
    return abs(int(exponent) + int(mantissa.bit_length()))


def evaluate(expression: Expr, bits: int, point: Mapping[Expr, Exact] | None = None) -> Expr:
    """A SymPy float with `bits` right bits, or None if the expression is not a real constant."""

    def attempt() -> tuple[list[arb], list[arb]]:
        known = {symbol: to_ball(value) for symbol, value in (point or {}).items()}
        result = enclose(expression, known)
        exact = (arb(2) ** int(part.q).bit_length() for part in known if part.is_Rational)
        return [result], [*known.values(), *exact]

    try:
        (ball,) = refine(attempt, bits + 4)
    except TypeError:
        return None
    mantissa, exponent = map(int, ball.mid().man_exp())
    return sympy.Float((int(mantissa < 0), abs(mantissa), exponent), precision=bits)


def with_exact_floats(expression: Expr) -> Expr:
    """Each float replaced by the decimal that it prints as."""
    floats = [part for part in distinct_parts(expression) if part.is_Float]
    return expression.xreplace({number: to_sympy(to_exact(number)) for number in floats})


def distinct_parts(expression: Expr) -> set[Expr]:
    """SymPy's own searches would enter an implicit root each time that it occurs."""
    parts, waiting = set(), [expression]
    while waiting:
        if (part := waiting.pop()) not in parts:
            parts.add(part)
            waiting += part.args
    return parts


@lru_cache(maxsize=64)
def _unpickled(data: bytes) -> Any:
    return pickle.loads(data)


def numerically(expression: Expr, symbols: Sequence[Expr], values: Sequence[Any]) -> Any:
    """The expression at these floats, arrays or mpmath numbers, with right digits."""

    def at(bits: int, *point: Any) -> Any:
        if not all(map(mpmath.isfinite, point)):
            return sympy.nan
        exact = (to_exact(x if hasattr(x, "_mpf_") else float(x)) for x in point)
        value = evaluate(expression, bits, dict(zip(symbols, exact, strict=True)))
        return sympy.nan if value is None else value

    if any(isinstance(value, mpmath.mpf) for value in values):
        return mpmath.mpf(at(mpmath.mp.prec, *values))
    return np.vectorize(lambda *point: float(at(53, *point)), "d")(*values)[()]


class Stable(sympy.Function):  # type: ignore[misc]
    """Equal to its argument, and printed like it; `doit()` returns the bare expression.

    Sums, products and powers move inside, so they too are evaluated and simplified as a whole.
    """

    @classmethod
    def eval(cls, body: Expr) -> Expr:
        parts = distinct_parts(body)
        if any(isinstance(part, cls) for part in parts):
            return cls(_bare(body))
        inexact = (p.is_Function or (p.is_Pow and not p.exp.is_Integer) for p in parts)
        return None if any(inexact) else body

    @staticmethod
    def ball(body: arb) -> arb:
        return body

    def _eval_evalf(self, prec: int) -> Expr:
        value = evaluate(self.args[0], prec)
        return self.args[0]._eval_evalf(prec) if value is None and self.is_number else value

    def _eval_subs(self, old: Expr, new: Expr) -> Expr:
        return Stable(self.args[0]._subs(old, with_exact_floats(new)))

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return Stable(self.args[0].diff(symbol))

    def _eval_simplify(self, **options: Any) -> Expr:
        return Stable(sympy.simplify(self.args[0], **options))

    def _eval_is_extended_real(self) -> bool | None:
        return None if self.has(sympy.I) else True

    def _eval_nseries(self, x: Expr, n: int, logx: Expr, cdir: int = 0) -> Expr:
        return self.args[0]._eval_nseries(x, n=n, logx=logx, cdir=cdir)

    def _eval_as_leading_term(self, x: Expr, logx: Expr, cdir: int) -> Expr:
        return self.args[0].as_leading_term(x, logx=logx, cdir=cdir)

    def _eval_rewrite(self, rule: Any, args: Any, **hints: Any) -> Expr:
        return args[0]

    def doit(self, **hints: Any) -> Expr:
        return self.args[0].doit(**hints) if hints.get("deep", True) else self.args[0]

    def _print_body(self, printer: Any, exp: str | None = None) -> Any:
        return printer._print(self.args[0])

    def _print_code(self, printer: Any) -> str:
        body = self.args[0]
        # Only `lambdify` knows `_imp_`. In floats, a formula over an implicit root loses all its
        # digits at modest θ, so the generated function hands it back to us whole.
        called = "Stable" in getattr(printer, "known_functions", ())
        symbols = sorted(body.free_symbols, key=str) if called else []
        if symbols and any(hasattr(part, "ball") for part in distinct_parts(body)):
            values = ", ".join(map(printer._print, symbols))
            return f"Stable({pickle.dumps((body, symbols))!r}, {values})"
        return f"({printer._print(body)})"

    @staticmethod
    def _imp_(formula: Any, *values: Any) -> Any:
        # SymPy's evalf also tries this, with the body alone.
        if not values:
            return None
        body, symbols = _unpickled(formula)
        return numerically(body, symbols, values)

    _sympystr = _latex = _pretty = _print_body
    _pythoncode = _mpmathcode = _numpycode = _lambdacode = _sympycode = _print_code
    _ccode = _cxxcode = _fcode = _julia = _octave = _rcode = _mcode = _print_code


def _bare(expression: Expr) -> Expr:
    if isinstance(expression, Stable):
        return expression.args[0]
    if not any(isinstance(part, Stable) for part in distinct_parts(expression)):
        return expression
    return expression.func(*map(_bare, expression.args))


def _absorb(whole: Expr) -> Expr:
    # SymPy evaluates exp(x) by building the power E^x, and needs it to stay one.
    return whole if whole.is_Pow and whole.base is sympy.E else Stable(_bare(whole))


# SymPy has no public hook for this. Overloaded operators would miss the sums and products that it
# builds itself, as `subs` does, and x − (a + b) would then be typeset as x − a + b. The entry
# applies only to expressions that hold a `Stable`.
sympy.Basic._constructor_postprocessor_mapping[Stable] = {
    operation: [_absorb] for operation in ("Add", "Mul", "Pow")
}
