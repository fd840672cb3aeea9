"""One cell: a range of θ of one sign, a box of parameters, and the family's derivatives on it."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import factorial, prod
from operator import mul

from flint import arb

from mbproof.model import Model
from mbproof.model.numbers import Exact, as_fraction_if_rational, ranks, to_ball
from mbproof.precise.member import BallMember
from mbproof.verify.checker.enclosing.intervals import ZERO, Interval
from mbproof.verify.checker.enclosing.jets import Jet, Orders


class Gauge:
    """The tilted matrix seen from one end: P(x, y)·exp(θ·level), with no level beyond 0.

    The levels are f less `end`, moved by a potential for the root so that they are 0 on the
    extreme cycles. `kind` is "root", "right" or "left". Everything approaches its limit at least
    as fast as exp(−`rate`·|θ|).
    """

    def __init__(self, model: Model, kind: str, sign: int) -> None:
        self.kind, self.sign = kind, sign
        f, states = model.symbolic_f, range(model.size)
        if kind == "root":
            cycles = model.extreme_cycles(sign)
            self.end, heights = cycles.mean, [sign * height for height in cycles.potential]
        else:
            self.end, heights = model.reward_range[sign > 0], [Fraction(0)] * model.size
        edges = [(y, x) if kind == "left" else (x, y) for x in states for y in states]
        self.places = [x * model.size + y for x, y in edges]
        levels = [
            as_fraction_if_rational(f[y] - self.end + heights[y] - heights[x])
            if model.support[x, y]
            else Fraction(0)
            for x, y in edges
        ]
        depths = [Fraction(0), *(-sign * level for level in levels)]
        order = ranks(depths)
        by_rank = dict(zip(order, depths, strict=True)) | {0: Fraction(0)}
        self.rate: Exact = by_rank.get(1, Fraction(1))
        self.level_of = order[1:]
        self.levels = [to_ball(-sign * by_rank[rank]) for rank in range(len(by_rank))]
        self.heights, self.end_ball = [*map(to_ball, heights)], to_ball(self.end)

    def eigenpair(self, member: BallMember) -> tuple[arb, list[arb]]:
        left, right = member.vectors
        gap = member.anchor.end - self.end_ball
        is_same = self.kind == "root" and member.anchor.sign == self.sign
        root = member.root if is_same else member.root * (member.theta * gap).exp()
        if self.kind == "left":
            return root, left
        scales = [(-member.theta * height).exp() for height in self.heights]
        return root, list(map(mul, right, scales))


@dataclass
class Cell:
    """`member` is the family at a point of the cell; `probabilities` gives P's coefficients."""

    gauge: Gauge
    theta: Interval
    parameters: tuple[Interval, ...]
    member: BallMember
    probabilities: Callable[[Orders], list[arb]]

    def __post_init__(self) -> None:
        gauge, centre = self.gauge, self.member.theta
        self._is_far = not self.theta.is_bounded
        if self._is_far:
            self._shift = ZERO
            self.decay = (centre * -gauge.sign * to_ball(gauge.rate)).exp().union(ZERO)
            self._weights = self._fading(gauge.levels, 0)
        else:
            # Measured from the local mean, the weights of the likely states hardly move.
            self._shift = (self.member.offset + (self.member.anchor.end - gauge.end_ball)).mid()
            self.decay, self._step = arb(1), self.theta - Interval.of(centre)
            ends = self._step.low, self._step.high
            self._weights = [
                arb.union(*((centre * level + end * (level - self._shift)).exp() for end in ends))
                for level in gauge.levels
            ]
        origin = (0,) * (1 + len(self.parameters))
        self.jet = Jet(self._entries, origin, *gauge.eigenpair(self.member), self.decay)

    def _fading(self, levels: list[arb], constant: int) -> list[arb]:
        """exp(θ·level) from the centre out to infinity. The level of rank `constant` is 0."""
        weights = [(self.member.theta * level).exp().union(ZERO) for level in levels]
        return [arb(1) if rank <= constant else weight for rank, weight in enumerate(weights)]

    @cached_property
    def _scaled_weights(self) -> list[arb]:
        levels = self.gauge.levels
        return self._fading([level - levels[:2][-1] for level in levels], 1)

    def _entries(self, orders: Orders) -> list[arb]:
        order, gauge = orders[0], self.gauge
        weights = self._scaled_weights if order and self._is_far else self._weights
        if order:
            slopes = (prod([level - self._shift] * order) for level in gauge.levels)
            scale = factorial(order)
            weights = [w * slope / scale for w, slope in zip(weights, slopes, strict=True)]
        entries = self.probabilities(orders[1:])
        return [entries[i] * weights[k] for i, k in zip(gauge.places, gauge.level_of, strict=True)]

    def derivative(self, state: int | None, orders: Orders) -> Interval:
        """Of A for None, else of that entry of the vector."""
        ball = self.jet.derivative(state, orders)
        value = Interval.of(ball * self.decay if orders[0] else ball)
        if state is not None or sum(orders) > orders[0] or orders[0] > 1:
            return value
        end, shift = Interval.of(self.gauge.end_ball), Interval.of(self._shift)
        if orders[0]:
            return value + end + shift
        return value + end * self.theta + (shift if self._is_far else shift * self._step)
