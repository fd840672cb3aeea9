"""Closed intervals with exact ends that may be infinite, which a ball cannot be on one side only.

An operation encloses its values at the points where it is defined. That it is defined is shown
separately.
"""

import math
from collections.abc import Hashable

from flint import arb

from mbproof.bounds.enclosure import float_above, float_below

INFINITY, MINUS_INFINITY, ZERO = arb.pos_inf(), arb.neg_inf(), arb(0)


class Interval:
    __slots__ = ("high", "low")

    def __init__(self, low: arb, high: arb) -> None:
        """From the least point of the ball `low` to the greatest of the ball `high`."""
        low, high = low.lower(), high.upper()
        self.low = MINUS_INFINITY if low.is_nan() else low
        self.high = INFINITY if high.is_nan() else high

    @staticmethod
    def of(value: arb | float) -> "Interval":
        ball = arb(value)
        return Interval(ball, ball)

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __sub__(self, other: "Interval") -> "Interval":
        return Interval(self.low - other.high, self.high - other.low)

    def __mul__(self, other: "Interval") -> "Interval":
        a, b, c, d = self.low, self.high, other.low, other.high
        if a >= ZERO:
            return Interval(_times(a if c >= ZERO else b, c), _times(b if d >= ZERO else a, d))
        if b <= ZERO:
            return Interval(_times(a if d >= ZERO else b, d), _times(b if c >= ZERO else a, c))
        least = min(_times(a, d).lower(), _times(b, c).lower())
        return Interval(least, max(_times(a, c).upper(), _times(b, d).upper()))

    def __abs__(self) -> "Interval":
        return self.maximum(-self) & POSITIVE

    def __or__(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def __and__(self, other: "Interval") -> "Interval":
        """The common part; `other` if there is none, as then no point is defined."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(low, high) if low <= high else other

    def maximum(self, other: "Interval") -> "Interval":
        return Interval(max(self.low, other.low), max(self.high, other.high))

    def power(self, exponent: int) -> "Interval":
        if exponent < 0:
            return self.power(-exponent).inverse()
        base = self if exponent % 2 else abs(self)
        return Interval(base.low**exponent, base.high**exponent) if exponent > 1 else base

    def inverse(self) -> "Interval":
        if self.low < ZERO < self.high:
            return WHOLE
        # 1/0 is NaN, which becomes the infinity on that side.
        return Interval(1 / self.high, 1 / self.low)

    def exp(self) -> "Interval":
        return Interval(self.low.exp(), self.high.exp()) & POSITIVE

    def log(self) -> "Interval":
        return Interval(self.low.log(), self.high.log())

    def sqrt(self) -> "Interval":
        return Interval(self.low.sqrt(), self.high.sqrt()) & POSITIVE

    def is_above_zero(self, strictly: bool) -> bool:
        return bool(self.low > ZERO if strictly else self.low >= ZERO)

    @property
    def sign(self) -> int:
        """±1 if every point has that sign, else 0."""
        return (self.low > ZERO) - (self.high < ZERO)

    @property
    def is_bounded(self) -> bool:
        return bool(self.low.is_finite() and self.high.is_finite())

    @property
    def is_point(self) -> bool:
        """Whether it is as narrow as rounding leaves a single number."""
        return self.is_bounded and bool(self.high - self.low <= _POINT * (abs(self.low) + _POINT))

    @property
    def ball(self) -> arb:
        return self.low.union(self.high)

    @property
    def floats(self) -> tuple[float, float]:
        """The ends, rounded outward."""
        low, high = float(self.low), float(self.high)
        return (
            low if self.low == low else float_below(self.low),
            high if self.high == high else float_above(self.high),
        )

    @property
    def key(self) -> Hashable:
        return tuple(e.man_exp() if e.is_finite() else float(e) for e in (self.low, self.high))


def _times(first: arb, second: arb) -> arb:
    """An infinite end is never attained, so its product with 0 is 0."""
    product = first * second
    return ZERO if product.is_nan() else product


_POINT = arb(2.0**-56)
WHOLE, POSITIVE = Interval(MINUS_INFINITY, INFINITY), Interval(ZERO, INFINITY)
NOUGHT, UNIT = Interval.of(0), Interval(ZERO, arb(1))


def roundest(low: float, high: float) -> float | None:
    """Where to cut: the number between the ends with the fewest binary digits, if floats hold one.

    Cuts thus fall on one grid, whatever the range, and cached values are met again.
    """
    if low >= high:
        return None
    if low < 0 < high:
        return 0.0
    if high <= 0:
        mirrored = roundest(-high, -low)
        return mirrored and -mirrored
    if low < 1 and high > 2:
        return 1.0
    octave = math.frexp(low)[1]
    if high > 4 * low >= 4 and octave < 600:
        return 2.0 ** min(octave + octave // 4, math.frexp(min(high, 1e300))[1] - 2)
    step = 2.0 ** math.frexp(high)[1]
    while high < 1e300 and step >= math.ulp(high) and step > 1e-60:
        if (cut := (low // step + 1) * step) < high:
            return cut
        step /= 2
    return None
