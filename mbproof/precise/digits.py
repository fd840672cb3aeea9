"""From balls to digits: raise the working precision until every ball is narrow enough."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from math import ceil, log2
from typing import Any, TypeAlias

import mpmath
from flint import arb, ctx, fmpq
from mpmath.libmp import MPZ, from_man_exp

from mbproof.model.numbers import Exact, to_ball
from mbproof.model.precision import TooCoarse, with_enough_bits

Real: TypeAlias = Any  # mpmath.mpf
Matrix: TypeAlias = Any  # mpmath.matrix

MAX_EXTRA_BITS = 2**16
GUARD_BITS = 28


def accurate(ball: arb, bits: int) -> arb:
    """The ball, if that many of its leading bits are known."""
    reached = ball.rel_accuracy_bits() if ball.is_finite() else 0
    if reached < bits:
        raise TooCoarse(bits - reached if reached > 0 else 0)
    return ball


def balls_of(numbers: Iterable[Exact]) -> list[arb]:
    return [
        arb(fmpq(*x.as_integer_ratio())) if type(x) is Fraction else to_ball(x) for x in numbers
    ]


def power_of_two(exponent: int) -> arb:
    return arb((1, exponent))


def around(centre: arb, radius: arb) -> arb:
    """The ball of all points within |radius| of `centre`."""
    return centre + arb(0, radius.abs_upper())


def real_of(ball: arb) -> Real:
    """The ball's midpoint, with all its bits."""
    mantissa, exponent = map(int, ball.mid().man_exp())
    return mpmath.mpf((mantissa, exponent), prec=mantissa.bit_length() + 1)


def real_below(ball: arb) -> Real:
    """An mpf that exceeds no point of a finite ball, whatever `mp.dps` is."""
    return real_of(ball.lower())


def real_above(ball: arb) -> Real:
    return real_of(ball.upper())


def floor_of(point: arb) -> int:
    """The floor of an exact ball, at any precision."""
    mantissa, exponent = map(int, point.man_exp())
    return mantissa << exponent if exponent >= 0 else mantissa >> -exponent


def ball_of(number: Real) -> arb:
    """An mpf, or anything else with its `_mpf_` field, as an exact ball."""
    sign, mantissa, exponent, _ = number._mpf_
    if not mantissa:  # 0, an infinity or NaN
        return arb(float(number))
    return arb((-int(mantissa) if sign else int(mantissa), int(exponent)))


@dataclass(frozen=True)
class Accuracy:
    """How many bits a result carries, and how many more may be spent on cancellation."""

    bits: int
    extra_bits: int

    @classmethod
    def of(cls, digits: int, states: int) -> "Accuracy":
        affordable = min(MAX_EXTRA_BITS, max(2**12, 2**25 // states**2))
        return cls(ceil(digits * log2(10)) + 10, affordable)

    def refine(self, enclose: Callable[[], Sequence[arb]], may_vanish: int = 0) -> list[Real]:
        """The numbers that `enclose` surrounds, each within one unit of its last bit.

        No precision tells 0 from tiny, so `enclose` must return known zeros exactly. If it cannot
        know for its first `may_vanish` balls, those that still hold 0 at the last precision,
        thousands of bits past the ones asked for, are taken to be 0.
        """
        needed = self.bits + 4
        first = -(-(needed + GUARD_BITS) // 32) * 32
        last = 2 * first + self.extra_bits

        def attempt() -> list[Real]:
            balls = list(enclose())
            if ctx.prec == last:
                floor = power_of_two(-self.vanishing_bits)
                for index, ball in enumerate(balls[:may_vanish]):
                    if ball.contains(0) and ball.rad() < floor:
                        balls[index] = arb(0)
            accurate(min(balls, key=arb.rel_accuracy_bits), needed)
            return self._rounded(balls)

        return with_enough_bits(attempt, first, last)

    @property
    def vanishing_bits(self) -> int:
        """A ball about 0 must be this many bits narrow before it is taken for 0."""
        return self.bits + self.extra_bits // 2

    def rounded(self, ball: arb) -> Real:
        return self._rounded([ball])[0]

    def _rounded(self, balls: Sequence[arb]) -> list[Real]:
        make, bits = mpmath.mp.make_mpf, self.bits  # mpf() would round to the caller's precision
        return [
            make(from_man_exp(MPZ(int(mantissa)), int(exponent), bits, "n"))
            for mantissa, exponent in map(arb.man_exp, map(arb.mid, balls))
        ]


FLOAT_ACCURACY = Accuracy(bits=53, extra_bits=0)


class PicklingMatrix(mpmath.matrix):  # type: ignore[misc]
    """An mpmath matrix that pickles, which those of mpmath 1.3 do not."""

    def __reduce__(self) -> tuple[Any, ...]:
        return matrix_of, (list(self), self.cols)


def matrix_of(entries: Sequence[Real], columns: int = 1) -> Matrix:
    matrix = PicklingMatrix(len(entries) // columns, columns)
    for place, entry in zip(product(range(matrix.rows), range(columns)), entries, strict=True):
        matrix[place] = entry
    return matrix
