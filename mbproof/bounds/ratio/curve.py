"""The largest ratio v_θ(y)/v_θ(x) as a function of θ, over the range where it moves."""

import math
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from mbproof.bounds.ratio.cells import Point, solve_point
from mbproof.bounds.ratio.scaled import HalfLine, OutOfWork, WorkBudget
from mbproof.model import Model
from mbproof.model.numbers import to_ball
from mbproof.model.precision import working_bits

_WORK = 400_000
_STEPS = 48
_MAX_OCTAVES = 70


class RatioCurve(NamedTuple):
    """Points to draw, in order of θ. The curve first leaves 1 at about |θ| = `inner_scale`."""

    thetas: tuple[float, ...]
    log_ratios: tuple[float, ...]
    inner_scale: float


def ratio_curve(model: Model, is_bounded: bool, through: Iterable[float] = ()) -> RatioCurve:
    """Follows a bounded curve until it nears its limits, and past each finite θ in `through`."""
    with working_bits(128), np.errstate(all="ignore"):
        sides = {sign: _Side(HalfLine(model, sign, WorkBudget(_WORK))) for sign in (-1, 1)}
        span = float(to_ball(sides[1].line.span))
        marks = [theta * span for theta in through if math.isfinite(theta * span)]
        inner, outer = 1.0, max([4.0, *(1.5 * abs(mark) for mark in marks)])
        with suppress(OutOfWork):
            for side in sides.values():
                while is_bounded and outer < 2**_MAX_OCTAVES and not side.has_converged(outer):
                    outer *= 1.5
                while inner > 2**-_MAX_OCTAVES and side.at(inner) > side.at(outer) / 8 + 1e-6:
                    inner /= 2
        grid = inner * np.sinh(np.linspace(0, math.asinh(outer / inner), _STEPS + 1))
        points = {0.0: 0.0}
        for sign, side in sides.items():
            side.line.budget.spent = 0
            with suppress(OutOfWork):
                for t in sorted({*grid[1:].tolist(), *(sign * m for m in marks if sign * m > 0)}):
                    points[side.line.theta(Fraction(t))] = side.at(t)
    thetas = sorted(theta for theta in points if math.isfinite(theta + points[theta]))
    inner_scale = inner / span if 0 < span < math.inf else 1.0
    return RatioCurve(tuple(thetas), tuple(points[theta] for theta in thetas), inner_scale)


class _Side:
    def __init__(self, line: HalfLine) -> None:
        self.line = line
        self._near: list[Point] = []
        self.at = cache(self._at)

    def _at(self, t: float) -> float:
        """The logarithm of the largest ratio, or NaN where it cannot be found."""
        place = Fraction(t) if t < math.inf else None
        if (point := solve_point(self.line, place, *self._near)) is None:
            return math.nan
        self._near = [point]
        return float(np.ptp(point.above))

    def has_converged(self, t: float) -> bool:
        limit = self.at(math.inf)
        return not any(abs(self.at(near) - limit) > limit / 50 + 1e-6 for near in (t / 1.5, t))
