"""The one way to print a number."""

import math
from decimal import (
    MAX_EMAX,
    MIN_EMIN,
    ROUND_CEILING,
    ROUND_FLOOR,
    ROUND_HALF_EVEN,
    Context,
    Decimal,
)
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal

from mbproof.report.blocks import Math

Rounding = Literal["nearest", "down", "up"]
_MODES = {"nearest": ROUND_HALF_EVEN, "down": ROUND_FLOOR, "up": ROUND_CEILING}
_LARGEST_EXACT_POWER = 100_000


def number_text(
    value: Any, digits: int = 6, rounding: Rounding = "nearest", *, zeros: bool = False
) -> str:
    """A real number of any size, to that many significant digits: 0.25, 20009.8, 1.5e-700.

    It takes an integer, float, `Fraction`, `mpf`, FLINT ball or SymPy constant. Round a bound
    "down" or "up", so that the printed one holds too. `zeros` keeps trailing zeros.
    """
    if hasattr(value, "rad"):
        value = _point_of_ball(value, rounding)
    elif hasattr(value, "evalf"):
        value = _point_of_constant(value, digits)
    if not abs(value) < math.inf:
        return str(float(value))
    if value == 0:
        return "0"
    ratio, power = _as_ratio(value, digits, rounding)
    sign, figures, exponent = _rounded(ratio, digits, rounding).as_tuple()
    text = "".join(map(str, figures))
    exponent = int(exponent) + len(text) - 1 + power
    text = text.ljust(digits, "0") if zeros else text.rstrip("0")
    if -5 < exponent < 0:
        return "-" * sign + "0." + "0" * (-exponent - 1) + text
    is_fixed = 0 <= exponent < (digits if zeros else max(digits, 6))
    point = exponent + 1 if is_fixed else 1
    fixed = f"{text[:point].ljust(point, '0')}.{text[point:]}".rstrip(".")
    return "-" * sign + (fixed if is_fixed else f"{fixed}e{exponent}")


def rounded(value: Any, digits: int, rounding: Rounding = "nearest") -> float:
    """The float that prints with only that many significant digits."""
    return float(number_text(value, digits, rounding))


def exact_decimal(value: Any) -> str | None:
    """The rational number as a decimal, if about 20 digits give it exactly."""
    if not hasattr(value, "denominator"):
        return None
    ratio = Fraction(int(value.numerator), int(value.denominator))
    text = format(Decimal(number_text(ratio, 20)), "f")
    return text if len(text) <= 26 and Fraction(text) == ratio else None


def number(value: Any, digits: int = 6, rounding: Rounding = "nearest") -> Math:
    """`number_text` as a piece of a block. An integer is a count, and is shown whole."""
    if isinstance(value, Integral) and abs(int(value)) < 10**18:
        return Math(f"{value:,}", f"{value:,}".replace(",", "{,}"))
    return number_of_text(number_text(value, digits, rounding))


def number_of_text(text: str) -> Math:
    """What `number_text` has written, as a piece of a block."""
    if text == "nan":
        return Math(text, r"\mathrm{nan}")
    mantissa, _, exponent = text.partition("e")
    power = rf" \times 10^{{{exponent}}}" if exponent else ""
    return Math(text, (mantissa.replace("inf", r"\infty") + power).removeprefix(r"1 \times "))


def interval(lower: Any, upper: Any, digits: int = 6) -> Math:
    """An interval with its ends rounded outward."""
    low, high = number(lower, digits, "down"), number(upper, digits, "up")
    return Math(f"[{low}, {high}]", rf"[{low.latex},\ {high.latex}]")


def _point_of_ball(ball: Any, rounding: Rounding) -> Any:
    import mpmath

    if not ball.is_finite():
        return {"nearest": float(ball.mid()), "down": -math.inf, "up": math.inf}[rounding]
    middle, radius = (
        mpmath.mpf(tuple(map(int, part.man_exp())), prec=part.bits() + 1)
        for part in (ball.mid(), ball.rad())
    )
    if rounding == "nearest":
        return middle
    move, mode = (mpmath.fadd, "c") if rounding == "up" else (mpmath.fsub, "f")
    return move(middle, radius, prec=ball.bits() + 64, rounding=mode)


def _point_of_constant(constant: Any, digits: int) -> Any:
    import mpmath

    if constant.is_Rational:
        return Fraction(constant.p, constant.q)
    if not constant.is_finite:
        return float(constant)
    return mpmath.mpf(str(constant.evalf(digits + 20)), dps=digits + 20)


def _as_ratio(value: Any, digits: int, rounding: Rounding) -> tuple[Fraction, int]:
    """`value` as a fraction times a power of ten."""
    if hasattr(value, "q"):  # FLINT's fractions
        return Fraction(int(value.p), int(value.q)), 0
    if not hasattr(value, "man_exp"):
        return Fraction(value.item() if hasattr(value, "item") else value), 0
    mantissa, exponent = map(int, value.man_exp)
    mantissa = abs(mantissa) * (1 if value > 0 else -1)
    if abs(exponent) <= _LARGEST_EXACT_POWER:
        return mantissa * Fraction(2) ** exponent, 0
    # 2**exponent would not fit in memory. Its logarithm does, and the margin covers the rounding.
    context = Context(digits + exponent.bit_length() + 30)
    logarithm = context.multiply(exponent, context.log10(2))
    power = math.floor(logarithm)
    ratio = mantissa * Fraction(context.power(10, context.subtract(logarithm, power)))
    margin = {"nearest": 0, "down": -1, "up": 1}[rounding] * abs(ratio) / 10 ** (digits + 20)
    return ratio + margin, power


def _rounded(ratio: Fraction, digits: int, rounding: Rounding) -> Decimal:
    top, bottom = abs(ratio.numerator), ratio.denominator
    # Dividing as integers first spares converting terms of a million digits.
    shift = digits + 3 - int((top.bit_length() - bottom.bit_length()) * math.log10(2))
    whole, rest = divmod(top * 10 ** max(shift, 0), bottom * 10 ** max(-shift, 0))
    marked = (10 * whole + (rest > 0)) * (1 if ratio > 0 else -1)
    context = Context(digits, _MODES[rounding], MIN_EMIN, MAX_EMAX)
    return context.scaleb(Decimal(marked), -shift - 1)
