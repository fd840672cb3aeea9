"""An enclosure with mpmath ends, for probabilities that floats are too short or too large for."""

from dataclasses import dataclass
from typing import Any

import mpmath

from mbproof.bounds.enclosure import Enclosure
from mbproof.model.numbers import to_ball, to_exact
from mbproof.model.precision import working_bits
from mbproof.precise.digits import Real, ball_of
from mbproof.report.numbers import number_text

MAX_DIGITS = 10_000


@dataclass(frozen=True)
class TailEnclosure(Enclosure):
    """`lower` ≤ the probability ≤ `upper`. `float` and mpmath read it as its `midpoint`.

    Attributes
    ----------
    lower, upper : mpmath.mpf
        Rigorous ends, which carry all their digits whatever `mp.dps` is.
    midpoint : mpmath.mpf
    digits : int
        How many significant digits the ends share, up to a unit in the last.

    Examples
    --------
    >>> tail = tail_probability(load("two_state"), n=10, mean="4/5", exact=False)
    >>> float(tail), tail.digits >= 30, "4192479/78125000" in tail
    (0.0536637312, True, True)
    """

    lower: Real
    upper: Real

    @property
    def midpoint(self) -> Real:
        """The middle of the interval, as an mpmath number."""
        return mpmath.ldexp(mpmath.fadd(self.lower, self.upper, prec=self._bits), -1)

    @property
    def digits(self) -> int:
        """How many significant digits the ends share, up to a unit in the last; all, if equal."""
        if self.lower == self.upper:
            return MAX_DIGITS
        with working_bits(self._bits):
            ball = ball_of(self.lower).union(ball_of(self.upper))
            return max(0, int((ball.rel_accuracy_bits() - 1) * 0.30102))

    @property
    def _mpf_(self) -> Any:
        return self.midpoint._mpf_

    @property
    def _bits(self) -> int:
        return int(max(self.lower.bc, self.upper.bc)) + 64

    def __float__(self) -> float:
        return float(self.midpoint)

    def __contains__(self, number: Any) -> bool:
        with working_bits(2 * self._bits):
            ball = ball_of(number) if hasattr(number, "_mpf_") else to_ball(to_exact(number))
            return ball_of(self.lower) <= ball <= ball_of(self.upper)

    def __repr__(self) -> str:
        shown = min(self.digits + 4, self._bits // 3)
        ends = number_text(self.lower, shown, "down"), number_text(self.upper, shown, "up")
        return "TailEnclosure(lower={}, upper={})".format(*ends)
