"""Bounds on log v_θ(y)/v_θ(x) at one θ, and on a whole cell of θ from three such points.

Let G(t, a) be the logarithm of T_t's pinned solution at the root e^a. It is the logarithm of a sum
over paths of exponentials of linear forms, so it is convex in (t, a), and it falls with a. The
log-Perron root A(t) is convex too, and G(t, A(t)) is log v/v(pin). With a line in place of A, G is
convex in t alone, and is bounded by lines through its values at three points.
"""

from dataclasses import dataclass

import numpy as np

from mbproof.bounds.ratio.floats import FloatMatrix
from mbproof.bounds.ratio.scaled import (
    BallMatrix,
    Floats,
    HalfLine,
    Place,
    RootBounds,
    ScaledMatrix,
)
from mbproof.model.precision import PrecisionLimit, TooCoarse, with_enough_bits, working_bits

# Up to this size every step is in balls; past it floats come first.
BALL_STATES = 10
MAX_BALL_STATES = 60
_FIRST_BITS = 128
MAX_BITS = 16_384
_POINT_WIDTH = 1e-7


@dataclass(frozen=True)
class Point:
    """`below` ≤ log v/v(pin) ≤ `above` at one place on a half-line."""

    place: Place
    matrix: ScaledMatrix
    perron: RootBounds
    below: Floats
    above: Floats

    def least_ratios(self) -> Floats:
        """[x, y]: a lower bound on log v(y)/v(x)."""
        return self.below[None, :] - self.above[:, None]

    def is_narrow(self) -> bool:
        return bool((self.above - self.below).max() <= _POINT_WIDTH)

    def above_from(self, pin: int) -> Floats:
        bound: Floats = self.above - self.below[pin]
        return bound


def working_precision(*points: Point) -> int:
    return max([_FIRST_BITS, *(point.matrix.bits for point in points)])


def solve_point(line: HalfLine, place: Place, *near: Point) -> Point | None:
    """Raises the precision until the bounds are narrow; None if no precision allowed does it."""
    size = line.model.size
    guess = sum((point.above / len(near) for point in near), np.zeros(size))
    if size > BALL_STATES and all(point.matrix.bits == FloatMatrix.bits for point in near):
        with working_bits(_FIRST_BITS):
            point = _point(FloatMatrix(line, place), place, guess)
        if size > MAX_BALL_STATES or (point and point.is_narrow()):
            return point

    def narrow_point() -> Point:
        point = _point(BallMatrix(line, place), place, guess)
        if not (point and point.is_narrow()):
            raise TooCoarse
        return point

    try:
        return with_enough_bits(narrow_point, working_precision(*near), MAX_BITS)
    except PrecisionLimit:
        return None


def _point(matrix: ScaledMatrix, place: Place, guess: Floats) -> Point | None:
    if (perron := matrix.perron(guess)) is None or (logs := matrix.around(perron)) is None:
        return None
    return Point(place, matrix, perron, *logs)


def bound_by_convexity(start: Point, middle: Point, end: Point) -> Floats | None:
    """[x, y]: an upper bound on log v(y)/v(x) from `start` to `end`, exact to second order.

    A convex function lies under its chord, and over the chord lowered by twice the gap at the
    middle. That gives lines over and under A, and through them lines over and under log v.
    """
    pin = middle.perron.pin
    with working_bits(working_precision(start, middle, end)):
        square = middle.perron.least**2
        if (above_start := start.matrix.above(square / end.perron.greatest, pin)) is None:
            return None
        if (above_end := end.matrix.above(square / start.perron.greatest, pin)) is None:
            return None
        chord = (start.perron.greatest * end.perron.greatest).sqrt()
        if (below_middle := middle.matrix.below(chord, pin)) is None:
            return None
    below_start = 2 * below_middle - end.above_from(pin)
    below_end = 2 * below_middle - start.above_from(pin)
    return np.maximum(above_start - below_start[:, None], above_end - below_end[:, None])


def bound_by_monotonicity(start: Point, end: Point) -> Floats | None:
    """The same to first order, as the entries of T_t and its root only fall; `end` may be ∞."""
    pin = end.perron.pin
    with working_bits(working_precision(start, end)):
        if (above := start.matrix.above(end.perron.least, pin)) is None:
            return None
        if (below := end.matrix.below(start.perron.greatest, pin)) is None:
            return None
    return above - below[:, None]
