"""What the routes to a tail share: the limit on work, and tilting towards the threshold."""

from collections.abc import Callable, Sequence
from math import sqrt
from operator import mul

from flint import arb, arb_mat

from mbproof.errors import InputError
from mbproof.model.precision import with_enough_bits
from mbproof.precise.digits import accurate
from mbproof.precise.perron import enclose_perron


class TooMuchWork(InputError):
    """A route to the tail needs more work than it was allowed."""


def tilted_rows(matrix: arb_mat, steps: Sequence[int], damping: float) -> list[list[arb]]:
    """The matrix with each column y multiplied by exp(damping · steps[y])."""
    gains = [(arb(damping) * step).exp() for step in steps]
    return [list(map(mul, row, gains)) for row in matrix.tolist()]


def balanced(rows: list[list[arb]]) -> tuple[arb_mat, list[arb], arb]:
    """B, s and g with rows[x][y] = g · s[x] · B[x, y] / s[y], where no row of B sums past 1.

    Any positive s would be valid. The Perron vector gives the least g.
    """
    largest = max(sum(row, arb(0)).upper() for row in rows)
    rough = [[(entry / largest).mid() for entry in row] for row in rows]
    scales = with_enough_bits(
        lambda: [accurate(v, 50).mid() for v in enclose_perron(rough).column.entries()], 96
    )
    similar = [
        [e * s / own for e, s in zip(row, scales, strict=True)]
        for row, own in zip(rows, scales, strict=True)
    ]
    growth = max(sum(row, arb(0)).upper() for row in similar)
    return arb_mat(similar) / growth, scales, growth


def golden_section(height: Callable[[float], float], low: float, high: float) -> float:
    """A place where a unimodal function is within about 1 of its least value."""
    ratio = (sqrt(5) - 1) / 2
    places = low, high - ratio * (high - low), low + ratio * (high - low), high
    points = [(height(place), place) for place in places]
    while max(points)[0] - min(points)[0] > 1 and abs(points[3][1] - points[0][1]) > 1e-12:
        end, best, other_end, _ = points if points[1] <= points[2] else points[::-1]
        place = other_end[1] - ratio * (other_end[1] - end[1])
        points = [end, (height(place), place), best, other_end]
    return min(points)[1]
