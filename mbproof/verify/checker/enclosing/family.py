"""The family over any range of θ and any box of parameters, as a union of cells."""

import math
from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import cache
from typing import Any, TypeAlias

from flint import arb

from mbproof.bounds.ratio.scaled import WorkBudget
from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.model.numbers import Exact, is_constant, to_ball
from mbproof.model.precision import TooCoarse
from mbproof.precise.enclosures import Enclosures
from mbproof.precise.member import BallMember
from mbproof.verify.checker.enclosing.cells import Cell, Gauge
from mbproof.verify.checker.enclosing.intervals import (
    INFINITY,
    POSITIVE,
    UNIT,
    WHOLE,
    ZERO,
    Interval,
    roundest,
)
from mbproof.verify.checker.enclosing.jets import Orders
from mbproof.verify.checker.terms import model_at

Parameters: TypeAlias = tuple[Interval, ...]
# The ends of θ, and then of each parameter.
Sides: TypeAlias = tuple[tuple[float, float], ...]
_LOOSENESS = 0.25
# Past this rate·|θ| the matrix is at its limit, so a cell out to infinity will never succeed.
_HOPELESS = 2000
_MAX_SPLITS = 48
_LARGEST_THETA = 2.0**50


class FamilyBounds:
    """`probabilities(orders, box)` encloses the Taylor coefficients of P in its parameters."""

    def __init__(
        self,
        model: Model,
        probabilities: Callable[[Orders, Parameters], list[arb]],
        budget: WorkBudget,
    ) -> None:
        self.model, self._budget, self._probabilities = model, budget, probabilities
        self._work = 4 + model.size + model.size**3 // 100
        self.gauge = cache(lambda kind, sign: Gauge(model, kind, sign))
        self._precise, self._union = cache(self._precise_at), cache(self._union_of)
        self._cell, self._dual = cache(self._cell_of), cache(self._dual_of)
        self._known: dict[Hashable, Any] = {}
        self._too_wide: set[tuple[str, Sides]] = set()
        self.is_usable = all(map(is_constant, model.symbolic_f))
        self._ends = [Interval.of(to_ball(end)) for end in model.mean_range] * self.is_usable

    def derivative(
        self, kind: str, state: int | None, orders: Orders, theta: Interval, box: Parameters
    ) -> Interval:
        """Of A, or of an entry of the "right" or "left" vector scaled to sum to 1."""
        if not self.is_usable:
            return WHOLE
        if orders[0] != sum(orders):
            limits = WHOLE
        elif kind != "root":
            limits = WHOLE if orders[0] else UNIT
        else:
            limits = {1: self._ends[0] | self._ends[1], 2: POSITIVE}.get(orders[0], WHOLE)
        try:
            if theta.is_point and all(side.is_point for side in box):
                return self._at_point(kind, state, orders, theta, box) & limits
            if kind == "root" and orders == (1,):  # the mean rises with θ
                low, high = (self._mean(end, limits) for end in theta.floats)
                return (low | high) & limits
            if kind == "root" and orders == (0,):
                return self._log_perron(*theta.floats)
            sides = theta.floats, *(side.floats for side in box)
            return self._union(kind, state, orders, sides, False) & limits
        except TooCoarse:
            return limits

    def remainder(
        self, kind: str, state: int | None, orders: Orders, theta: Interval, box: Parameters
    ) -> Interval:
        """A derivative's distance from its limit, over exp(−rate·|θ|), on the side of `theta`."""
        if not (theta.sign and self.is_usable):
            return WHOLE
        if not orders[0]:
            # The distance is the integral of the next derivative out to infinity.
            slope = self.remainder(kind, state, (1, *orders[1:]), theta, box)
            return slope * Interval.of(-theta.sign / to_ball(self.gauge(kind, theta.sign).rate))
        low, high = theta.floats
        far = (
            (min(low, _LARGEST_THETA), math.inf)
            if low > 0
            else (-math.inf, max(high, -_LARGEST_THETA))
        )
        try:
            return self._union(kind, state, orders, (far, *(side.floats for side in box)), True)
        except TooCoarse:
            return WHOLE

    def theta_of(self, mean: Interval, box: Parameters) -> Interval:
        """Infinite at the ends of the range of means."""
        if not self.is_usable:
            return WHOLE
        if mean.is_point and not box and (dual := self._dual(_fraction(mean.low), ())) is not None:
            # θ(μ) moves by at most the width of `mean` over the least variance near it.
            reach = Interval(ZERO, mean.high - mean.low)
            if reach.high == 0:
                return dual
            step = reach * self.derivative("root", None, (2,), dual, ()).inverse()
            trial = dual + step + step
            if (
                reach * self.derivative("root", None, (2,), trial, ()).inverse()
            ).high <= 2 * step.high:
                return trial
        return Interval(self._beyond(mean.low, -1, box), self._beyond(mean.high, 1, box))

    def end_rate(self, sign: int) -> Interval:
        """A* at an end of the range of means."""
        try:
            return Interval.of(self._precise(()).dual(self.model.mean_range[sign > 0]).conjugate)
        except (TooCoarse, InputError):
            return POSITIVE

    def divergence(self, first: Interval, second: Interval, box: Parameters) -> Interval:
        """D(θ‖λ), which grows as either argument moves away from the other."""
        if not self.is_usable:
            return POSITIVE
        if first.is_point and second.is_point:
            return self._rate(first, second, box) & POSITIVE
        lows, highs = zip(*map(_corners, (first, second)), strict=True)
        corners = [(lows[0], highs[1]), (highs[0], lows[1])]
        values = [self._rate(theta, lam, box) for theta, lam in corners]
        is_apart = first.low > second.high or second.low > first.high
        hull = values[0] | values[1]
        return Interval(hull.low if is_apart else ZERO, hull.high) & POSITIVE

    def _rate(self, theta: Interval, lam: Interval, box: Parameters) -> Interval:
        origin = (0,) * len(box)
        if not lam.is_bounded:
            return Interval(INFINITY, INFINITY)
        there = self.derivative("root", None, (0, *origin), lam, box)
        if not theta.is_bounded:
            rate = POSITIVE if box else self.end_rate(theta.sign)
            return rate + there - self._ends[theta.sign > 0] * lam
        here, mean = (self.derivative("root", None, (k, *origin), theta, box) for k in (0, 1))
        return there - here - mean * (lam - theta)

    def _beyond(self, mean: arb, side: int, box: Parameters) -> arb:
        """A θ past which, on this side, every member's mean is past `mean`."""
        for sign, end in zip((-1, 1), self._ends, strict=True):
            if mean >= end.high if sign > 0 else mean <= end.low:
                return sign * INFINITY
        if (dual := self._dual(_fraction(mean), _centre(box))) is None:
            return side * INFINITY
        theta = dual.high if side > 0 else dual.low
        if not box:
            return theta
        step = max(2.0**-90, *(float(side.high - side.low) for side in box))
        for _ in range(12):
            trial = Interval.of((theta + side * step).mid())
            means = self.derivative("root", None, (1, *[0] * len(box)), trial, box)
            if means.low >= mean if side > 0 else means.high <= mean:
                return trial.low
            step *= 2
        return side * INFINITY

    def _dual_of(self, mean: Fraction, values: tuple[Fraction, ...]) -> Interval | None:
        if not self._ends[0].high < to_ball(mean) < self._ends[1].low:
            return None
        self._budget.spend(2 * self._work)
        try:
            return Interval.of(self._precise(values).dual(mean).theta)
        except TooCoarse:
            return None

    def _mean(self, theta: float, limits: Interval) -> Interval:
        if abs(theta) == math.inf:
            return self._ends[theta > 0]
        return self.derivative("root", None, (1,), Interval.of(theta), ())

    def _log_perron(self, low: float, high: float) -> Interval:
        """A is convex, and A − θ·end falls towards that end of the range of means."""
        if low < 0 < high:
            return self._log_perron(low, 0.0) | self._log_perron(0.0, high)
        theta, sign = Interval(arb(low), arb(high)), 1 if high > 0 else -1
        places = [Interval.of(place) for place in (low, high) if math.isfinite(place)]
        values = [self.derivative("root", None, (0,), place, ()) for place in places]
        if not places:
            return WHOLE
        slopes, end = self.derivative("root", None, (1,), theta, ()), self._ends[sign > 0]
        bound = values[0] + slopes * (theta - places[0])
        if len(places) == 1:
            return bound & (end * theta + ((values[0] - end * places[0]) | -self.end_rate(sign)))
        least = (values[1] + slopes * (theta - places[1])).low
        return bound & Interval(least, max(value.high for value in values))

    def _precise_at(self, values: tuple[Fraction, ...]) -> Enclosures:
        self._budget.spend(self._work)
        try:
            model = model_at(self.model, dict(zip(self.model.symbols, values, strict=True)))
        except InputError:
            raise TooCoarse from None
        if (model.support != self.model.support).any():
            raise TooCoarse
        return Enclosures(model)

    def _member(self, theta: Interval, values: tuple[Fraction, ...]) -> BallMember:
        key = theta.key, values
        if key not in self._known:
            if not abs(theta.ball) < 2 * _LARGEST_THETA:
                raise TooCoarse
            self._budget.spend(self._work // 3)
            self._known[key] = self._precise(values).tilt(theta.ball)
        member: BallMember = self._known[key]
        return member

    def _at_point(
        self, kind: str, state: int | None, orders: Orders, theta: Interval, box: Parameters
    ) -> Interval:
        if kind == "root" and not box and orders[0] <= 2:
            name = ("log_perron", "mean", "variance")[orders[0]]
            return Interval.of(getattr(self._member(theta, ()), name))
        key = kind, theta.key, *(side.key for side in box)
        if key not in self._known:
            self._known[key] = self._new_cell(kind, theta, box, theta.ball.mid())
        cell: Cell = self._known[key]
        return cell.derivative(state, orders)

    def _new_cell(self, kind: str, theta: Interval, box: Parameters, centre: arb) -> Cell:
        self._budget.spend(self._work)
        gauge = self.gauge(kind, -1 if centre < 0 or theta.low == -INFINITY else 1)
        member = self._member(Interval.of(centre), _centre(box))
        return Cell(gauge, theta, box, member, lambda orders: self._probabilities(orders, box))

    def _cell_of(self, kind: str, sides: Sides) -> Cell | None:
        (low, high), parameters = sides[0], sides[1:]
        centre = low if high == math.inf else high if low == -math.inf else (low + high) / 2
        if not all(map(math.isfinite, (centre, *sum(parameters, ())))):
            raise TooCoarse
        theta, *box = (Interval(arb(low), arb(high)) for low, high in sides)
        try:
            return self._new_cell(kind, theta, tuple(box), arb(centre))
        except TooCoarse:
            return None

    def _union_of(
        self, kind: str, state: int | None, orders: Orders, sides: Sides, scaled: bool
    ) -> Interval:
        """Cells are cut until each is tight enough. A cell that cannot be fails the whole union."""
        total, waiting, widest = None, [(sides, 0)], math.inf
        while waiting:
            sides, depth = waiting.pop()
            low, high = sides[0]
            if low < 0 < high or widest < high - low < math.inf:
                self._too_wide.add((kind, sides))
            cell = None if (kind, sides) in self._too_wide else self._cell(kind, sides)
            if cell and cell.jet.looseness < _LOOSENESS * min(len(sides), 2):
                # Looseness grows with the width, so one cell tells how wide its neighbour may be.
                if len(sides) == 1 and cell.jet.looseness > _LOOSENESS / 8:
                    widest = (high - low) * _LOOSENESS / cell.jet.looseness
                else:
                    widest = math.inf
                self._budget.spend(1)
                key = id(cell), state, orders, scaled
                if key not in self._known:
                    value = Interval.of(cell.jet.derivative(state, orders)) if scaled else None
                    self._known[key] = value or self._expanded(cell, state, orders)
                total = total | self._known[key] if total else self._known[key]
                continue
            axis = self._loosest(kind, sides)
            cut = roundest(*sides[axis])
            if cut is None or depth > _MAX_SPLITS or (scaled and not axis):
                return WHOLE
            halves = (sides[axis][0], cut), (cut, sides[axis][1])
            if not axis and math.inf in map(abs, sides[0]):
                rate = float(self.gauge(kind, 1 if sides[0][1] == math.inf else -1).rate)
                if abs(cut) * rate > _HOPELESS:
                    return WHOLE
            # The half that is further out goes first, as it is the likelier to fail.
            for half in halves if cut >= 0 else reversed(halves):
                waiting.append(((*sides[:axis], half, *sides[axis + 1 :]), depth + 1))
        return total or WHOLE

    def _loosest(self, kind: str, sides: Sides) -> int:
        if len(sides) == 1 or sides[0][0] < 0 < sides[0][1]:
            return 0
        points = [Interval.of((low + high) / 2) for low, high in sides[1:]]
        cell = self._cell(kind, (sides[0], *(point.floats for point in points)))
        if not (cell and cell.jet.looseness < _LOOSENESS):
            return 0

        def spread(axis: int) -> float:
            box = (*points[: axis - 1], Interval(*map(arb, sides[axis])), *points[axis:])
            entries = self._probabilities((0,) * len(box), box)
            return max(float(entry.rad() / entry.mid()) for entry in entries if entry.mid() != 0)

        return max(range(1, len(sides)), key=spread)

    def _expanded(self, cell: Cell, state: int | None, orders: Orders, degree: int = 1) -> Interval:
        """Taylor's formula about the cell's centre, as the cell's own bounds are loose."""
        value = cell.derivative(state, orders)
        if degree > (1 if cell.parameters else 3) or not cell.theta.is_bounded:
            return value
        sides = cell.theta, *cell.parameters
        centre = Interval.of(cell.member.theta), *(Interval.of(p.ball.mid()) for p in sides[1:])
        total = self._at_point(cell.gauge.kind, state, orders, centre[0], centre[1:])
        for axis, (side, middle) in enumerate(zip(sides, centre, strict=True)):
            if not side.is_point:
                raised = (*orders[:axis], orders[axis] + 1, *orders[axis + 1 :])
                slope = self._expanded(cell, state, raised, degree + 1)
                total += (side - middle) * slope * Interval.of(arb(1) / degree)
            elif side.low != side.high:
                return value
        return value & total


def _fraction(point: arb) -> Fraction:
    mantissa, exponent = map(int, point.man_exp())
    if abs(exponent) > 4000:
        raise TooCoarse
    return mantissa * Fraction(2) ** exponent


def _centre(box: Parameters) -> tuple[Exact, ...]:
    if not all(side.is_bounded for side in box):
        raise TooCoarse
    return tuple(_fraction(side.ball.mid()) for side in box)


def _corners(side: Interval) -> tuple[Interval, Interval]:
    return (side, side) if side.is_point else (Interval.of(side.low), Interval.of(side.high))
