"""An interval of floats that is proved to hold a number."""

import math
import sys
from dataclasses import dataclass
from typing import Any

from flint import arb

from mbproof.model.precision import working_bits
from mbproof.report.blocks import Block, Paragraph
from mbproof.report.described import Described
from mbproof.report.numbers import interval


@dataclass(frozen=True)
class Enclosure(Described):
    """`lower` ≤ the number ≤ `upper`; `upper` is inf where nothing finite is proved."""

    lower: float
    upper: float

    @staticmethod
    def of(ball: arb) -> "Enclosure":
        return Enclosure(float_below(ball), float_above(ball))

    @property
    def relative_width(self) -> float:
        """The width over the end that is nearer to 0."""
        if self.lower == self.upper:
            return 0.0
        least = min(abs(self.lower), abs(self.upper))
        return (self.upper - self.lower) / least if least else math.inf

    def __contains__(self, number: Any) -> bool:
        return bool(self.lower <= number <= self.upper)

    def describe(self) -> list[Block]:
        """The interval, rounded outward."""
        return [Paragraph(interval(self.lower, self.upper, 15))]


def float_above(ball: arb) -> float:
    """A float that no point of `ball` exceeds, whatever FLINT's current precision."""
    if not ball.is_finite():
        return math.inf
    with working_bits(53):
        bound = max(float(ball.upper()), -sys.float_info.max)
    # A comparison of balls is true only if it holds at every point, so the loop is the proof.
    step = math.ulp(bound)
    while bound < math.inf and not ball <= arb(bound):
        bound, step = bound + step, 2 * step
    return bound


def float_below(ball: arb) -> float:
    """A float that exceeds no point of `ball`."""
    return 0.0 - float_above(ball.neg(exact=True))
