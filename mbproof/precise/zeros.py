"""When a ball that still holds 0 at the last precision may be called 0.

With rational data every zero is known exactly. With irrational data none can be told from a tiny
number, so one is accepted only if nothing in the input is fine enough to make a number that tiny.
"""

from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import chain

from mbproof.model import Model
from mbproof.model.numbers import Exact, to_ball
from mbproof.model.precision import working_bits

_MARGIN = 4  # a square of the finest input, times a scale as coarse, with as much to spare


@lru_cache(maxsize=8)
def data_bits(model: Model) -> int:
    return explainable_bits(chain(model.exact_f, *model.exact_P))


def explainable_bits(numbers: Iterable[Exact]) -> int:
    """How many bits below 1 a result might plausibly be, given these numbers."""
    return _MARGIN * max(map(_bits, set(numbers)))


def _bits(number: Exact) -> int:
    """The most bits in any fraction within `number`, or in the scale of any part of it."""
    if isinstance(number, Fraction) or number.is_Rational:
        return max(int(number.numerator).bit_length(), int(number.denominator).bit_length())
    with working_bits(64):
        mantissa, exponent = to_ball(number).abs_upper().man_exp()
    return max([abs(int(exponent) + int(mantissa).bit_length()), *map(_bits, number.args)])
