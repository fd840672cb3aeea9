"""Exact values: a `Fraction` where rational, else a SymPy expression, which alone loads SymPy."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cmp_to_key, reduce
from itertools import pairwise
from math import comb, inf, nextafter, prod
from numbers import Rational, Real
from typing import TYPE_CHECKING, Any, TypeAlias

from mbproof.errors import InputError, quoted, require_at_most
from mbproof.files.syntax import parse

if TYPE_CHECKING:
    from flint import arb

# `Fraction | sympy.Expr`; SymPy has no types to check against.
Exact: TypeAlias = Any

MAX_EXPRESSION_LENGTH = 20_000
MAX_NUMBER_DIGITS = 20_000
MAX_DEGREE = 100
MAX_TERMS = 2_000
MAX_RADICAND_DIGITS = 300
_MAX_BITS = MAX_NUMBER_DIGITS * 10 // 3
_TOO_LARGE = f"it needs more than the limit of {MAX_NUMBER_DIGITS:,} digits"


def to_exact(value: Any, names: Mapping[str, Exact] | None = None) -> Exact:
    """`value` exactly. A float is the decimal that it prints as; `names` gives the parameters."""
    if isinstance(value, Fraction):
        return value
    if isinstance(value, Rational) and not isinstance(value, bool):
        return Fraction(int(value.numerator), int(value.denominator))
    arithmetic = _Arithmetic(names or {})
    if hasattr(value, "free_symbols"):
        return arithmetic.rebuild(value)
    if hasattr(value, "man_exp"):  # mpmath's numbers
        return _binary(value)
    if isinstance(value, bool) or not isinstance(value, str | Real | Decimal):
        raise InputError(f"{quoted(value)} is not a number")
    text = str(value)
    require_at_most("characters in one number", len(text), MAX_EXPRESSION_LENGTH)
    if not text.strip():
        raise InputError("a number is missing; write 0 if that is meant")
    try:
        return parse(text, arithmetic)
    except InputError as error:
        raise InputError(f"cannot read {quoted(text)}: {error}") from None


def to_sympy(value: Exact) -> Any:
    import sympy

    return sympy.Rational(*value.as_integer_ratio()) if isinstance(value, Fraction) else value


def to_ball(value: Exact) -> "arb":
    """A rigorous enclosure at FLINT's current precision."""
    from flint import arb, fmpq

    if isinstance(value, Fraction | int):
        return arb(fmpq(value.numerator, value.denominator))
    from mbproof.model.balls import enclose

    return enclose(value)


def exact_text(value: Exact) -> str:
    """Text that `to_exact` reads back, past Python's limit on the digits of an integer too."""
    if not isinstance(value, Fraction | int):
        import sympy

        # SymPy's "E" would be read as a parameter.
        return str(value.xreplace({sympy.E: sympy.Symbol("exp(1)")})).replace("**", "^")
    from gmpy2 import mpq

    return str(mpq(value))


def real_number(name: str, value: Any) -> float:
    """A setting such as δ, given as any kind of number or as text, as a finite float."""
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    try:
        exact = to_exact(value[()] if getattr(value, "ndim", None) == 0 else value)
        number = float(exact)
    except (InputError, TypeError, OverflowError) as error:
        raise InputError(f"{name} must be a finite number, not {value!r:.40}") from error
    if exact and not number:
        raise InputError(f"{name} is too small for floating point; the limit is about 1e-308")
    return number


def is_constant(value: Exact) -> bool:
    return isinstance(value, Fraction | int) or not value.free_symbols


def sign_of(value: Exact) -> int:
    """The sign of a constant, decided rigorously."""
    if isinstance(value, Fraction | int):
        return (value > 0) - (value < 0)
    from mbproof.model.precision import working_bits

    for bits in (128, 2048, 4 * _MAX_BITS):
        with working_bits(bits):
            ball = to_ball(value)
        if ball > 0 or ball < 0:
            return 1 if ball > 0 else -1
        if is_zero(value):
            return 0
    raise InputError(f"cannot decide whether {quoted(value)} is zero; write it more simply")


def is_zero(value: Exact) -> bool:
    """Whether `value` is shown to vanish, for all values of its parameters."""
    if isinstance(value, Fraction | int):
        return value == 0
    import sympy

    from mbproof.model.balls import enclose

    # One evaluation rules out nearly every value that is not zero, without expanding it.
    point = {symbol: to_ball(Fraction(1, 11 + i)) for i, symbol in enumerate(value.free_symbols)}
    if enclose(value, point) != 0:
        return False
    return bool(sympy.cancel(sympy.expand_log(value, factor=True)) == 0)


def _compare(first: Exact, second: Exact) -> int:
    return sign_of(first - second)


def ranks(values: Iterable[Exact]) -> list[int]:
    """Each constant's place among the distinct values, from 0 for the least."""
    values = list(values)
    if all(isinstance(value, Fraction) for value in values):
        place = {value: index for index, value in enumerate(sorted(set(values)))}
        return [place[value] for value in values]
    order = sorted(set(values), key=cmp_to_key(_compare))
    place = {order[0]: 0}
    for lower, upper in pairwise(order):
        place[upper] = place[lower] + sign_of(upper - lower)
    return [place[value] for value in values]


def least_and_greatest(values: Iterable[Exact]) -> tuple[int, int]:
    """The index of the first least and of the first greatest of these constants."""
    values = list(values)
    if values.count(values[0]) == len(values):  # quick, and usual for the columns of a large P
        return 0, 0
    order = ranks(values)
    return order.index(0), order.index(max(order))


def to_float(value: Exact) -> float:
    try:
        return float(value if isinstance(value, Fraction) else value.evalf(30, maxn=5000))
    except OverflowError:
        raise InputError("a number is too large for floating point; rescale it") from None


def as_fraction_if_rational(value: Exact) -> Exact:
    """The result of arithmetic on exact values, as a `Fraction` if it has become rational."""
    if isinstance(value, Fraction):
        return value
    return Fraction(int(value.p), int(value.q)) if value.is_Rational else value


def float_at_least(value: Exact) -> float:
    """The least float that is not below `value`."""
    nearest = to_float(value)
    return nextafter(nearest, inf) if sign_of(value - Fraction(nearest)) > 0 else nearest


def part_way(ends: tuple[Exact, Exact], share: Fraction) -> Exact:
    """The point that lies this share of the way from the first end to the second."""
    low, high = ends
    return as_fraction_if_rational(low + share * (high - low))


def exact_delta(delta: object) -> Exact:
    exact = to_exact(delta)
    if sign_of(exact) <= 0 or sign_of(1 - exact) <= 0:
        raise InputError("δ must lie strictly between 0 and 1, as 1e-6 does")
    return exact


def _binary(value: Any) -> Fraction:
    import mpmath

    value = mpmath.mpmathify(value)  # which, unlike mpf, does not round
    mantissa, exponent = value.man_exp
    if not mantissa and exponent:
        raise InputError("a finite number is needed")
    if abs(exponent) > 100 * _MAX_BITS:
        raise InputError(_TOO_LARGE)
    return (-1 if value < 0 else 1) * abs(int(mantissa)) * Fraction(2) ** int(exponent)


def _bits(value: Exact) -> int:
    if isinstance(value, Fraction):
        return max(value.numerator.bit_length(), value.denominator.bit_length())
    if value.is_Rational:
        return _bits(as_fraction_if_rational(value))
    return max(map(_bits, value.args), default=1)


def _degree(value: Any) -> int:
    if value.is_Pow and value.exp.is_Rational:
        return int(abs(value.exp.p)) * max(1, _degree(value.base))
    return max(map(_degree, value.args), default=0)


def _terms(value: Any) -> int:
    """A bound on the number of terms once `value` is multiplied out."""
    counts = [_terms(part) for part in value.args]
    if value.is_Pow and value.exp.is_Rational:
        return (
            comb(counts[0] - 1 + abs(int(value.exp)), counts[0] - 1)
            if abs(value.exp) > 1
            else counts[0]
        )
    return sum(counts) if value.is_Add else prod(counts)


class _Arithmetic:
    """Exact arithmetic that refuses a huge result before computing it."""

    def __init__(self, names: Mapping[str, Exact]) -> None:
        self.names = names

    def number(self, digits: str) -> Fraction:
        exponent = digits.lower().partition("e")[2]
        if len(exponent) > 12 or abs(int(exponent or 0)) > MAX_NUMBER_DIGITS:
            raise InputError(_TOO_LARGE)
        return Fraction(Decimal(digits))

    def name(self, name: str) -> Exact:
        if name in self.names:
            return self.names[name]
        if name == "pi":
            import sympy

            return sympy.pi
        if name.lower() in ("nan", "na", "inf", "infinity"):
            raise InputError("a finite number is needed")
        raise InputError(f"{quoted(name)} is neither a number nor a declared parameter")

    def add(self, terms: list[Exact]) -> Exact:
        return reduce(lambda total, term: self.bounded(total + term), terms)

    def multiply(self, left: Exact, right: Exact) -> Exact:
        return self.bounded(left * right)

    def power(self, base: Exact, exponent: Exact) -> Exact:
        if not isinstance(exponent, Fraction):
            return self.call("exp", self.multiply(exponent, self.call("log", base)))
        if abs(exponent) * max(1, _bits(base) - 1) > _MAX_BITS:
            raise InputError(_TOO_LARGE)
        if exponent < 0 and (sign_of(base) == 0 if is_constant(base) else is_zero(base)):
            raise InputError("it divides by zero")
        if exponent.denominator > 1:
            require_at_most("the order of a root", exponent.denominator, MAX_DEGREE)
            require_at_most("digits under a root", _bits(base) * 3 // 10, MAX_RADICAND_DIGITS)
            if is_constant(base) and sign_of(base) < 0:
                raise InputError("it takes a root of a negative number")
        elif isinstance(base, Fraction):
            return base**exponent.numerator
        return self.bounded(to_sympy(base) ** to_sympy(exponent))

    def call(self, function: str, argument: Exact) -> Exact:
        import sympy

        if function == "sqrt":
            return self.power(argument, Fraction(1, 2))
        if function == "log":
            if is_constant(argument) and sign_of(argument) <= 0:
                raise InputError("it takes the logarithm of a number that is not positive")
            return as_fraction_if_rational(sympy.log(to_sympy(argument)))
        argument = to_sympy(argument)
        # SymPy turns exp(c log b) into b^c at once, so each term must be small, not just the sum.
        for term in sympy.Add.make_args(argument):
            size = term.as_independent(*term.free_symbols, as_Add=False)[0]
            if max(abs(size), abs(size.as_coeff_Mul()[0])) > MAX_NUMBER_DIGITS:
                raise InputError(_TOO_LARGE)
        return self.bounded(sympy.exp(argument))

    def bounded(self, value: Exact) -> Exact:
        value = as_fraction_if_rational(value)
        if _bits(value) > _MAX_BITS:
            raise InputError(_TOO_LARGE)
        if not isinstance(value, Fraction):
            require_at_most("the degree of a power", _degree(value), MAX_DEGREE)
            require_at_most("terms when multiplied out", _terms(value), MAX_TERMS)
        return value

    def rebuild(self, expression: Any) -> Exact:
        """A SymPy expression with its parameters replaced, under the same guards as text."""
        import sympy

        if isinstance(expression, sympy.Basic):
            if expression.is_Symbol:
                return self.name(expression.name)
            if expression.is_Float:
                is_double = expression == sympy.Float(float(expression))
                return to_exact(float(expression)) if is_double else _binary(expression)
            if expression.is_Rational or expression in (sympy.pi, sympy.E):
                return as_fraction_if_rational(expression)
            parts = [self.rebuild(part) for part in expression.args]
            if expression.is_Add:
                return self.add(parts)
            if expression.is_Mul:
                return reduce(self.multiply, parts)
            if expression.is_Pow:
                return self.power(*parts)
            if isinstance(expression, sympy.exp | sympy.log):
                return self.call(expression.func.__name__, parts[0])
        raise InputError(f"{quoted(expression)} is not finite arithmetic with sqrt, exp and log")
