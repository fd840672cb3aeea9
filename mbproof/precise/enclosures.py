"""The family as balls at FLINT's current precision, from exact arguments."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain
from operator import mul

import numpy as np
from flint import arb, ctx, fmpq, fmpq_mat

from mbproof.model import Model
from mbproof.model.graph import closure
from mbproof.model.numbers import Exact, to_ball
from mbproof.model.precision import TooCoarse, per_precision, working_bits
from mbproof.precise.digits import GUARD_BITS, around, balls_of, power_of_two
from mbproof.precise.member import Anchor, BallMember
from mbproof.precise.perron import enclose_perron
from mbproof.precise.roots import approach_root

_COLD_START_BITS = 320
_ENTRIES_KEPT = 4096
_ZERO = arb(0)


@dataclass(frozen=True)
class Dual:
    """θ(μ) and A*(μ) at one mean."""

    theta: arb
    conjugate: arb


class Enclosures:
    """Results depend on the arguments and the precision alone, never on earlier calls."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._generator = per_precision(lambda: balls_of(chain(*model.exact_P)), 12)
        self._gap = per_precision(lambda mean, sign: to_ball(mean - self._end(sign)), 256)
        self.anchor = per_precision(lambda sign: Anchor(model, sign, self._generator()), 24)
        self.dual = per_precision(self._dual, 2**15)
        members_kept = max(3, _ENTRIES_KEPT // model.size**2)
        self.at = per_precision(lambda theta: self.tilt(to_ball(theta)), members_kept)

    def width(self) -> arb:
        """The length of the mean range."""
        return self._gap(self._end(1), -1)

    def tilt(self, theta: arb, near: BallMember | None = None) -> BallMember:
        anchor = self.anchor(-1 if theta.mid() < _ZERO else 1)
        return BallMember(anchor, theta, near if near and near.anchor.sign == anchor.sign else None)

    def mean(self, tilt: BallMember) -> arb:
        mean = tilt.mean
        vanishes = (
            mean.contains(_ZERO) and tilt.theta == 0 and self._is_stationary_mean(Fraction(0))
        )
        return _ZERO if vanishes else mean

    def kl_rate(self, theta: Exact, lam: Exact) -> arb:
        if not self.model.mean_varies:  # every member is P
            return arb(0)
        first, second = self.at(theta), self.at(lam)
        if first.anchor.sign == second.anchor.sign:
            step = to_ball(lam - theta)
            return first.log_growth(second, step) - first.offset * step
        return second.log_perron - first.log_perron - first.mean * (second.theta - first.theta)

    def kl_mean(self, first: Exact, second: Exact) -> arb:
        """For two different means in the closed range, the second not at an end."""
        dual = self.dual(second)
        return self.dual(first).conjugate - dual.conjugate - dual.theta * to_ball(first - second)

    def excess(self, tilt: BallMember, mean: Exact) -> arb:
        """μ(θ) − mean, accurate even when both are beside an end."""
        return tilt.offset - self._gap(mean, tilt.anchor.sign)

    def divergence(self, mean: Exact, tilt: BallMember) -> arb:
        """D(mean‖μ(θ))."""
        return self.dual(mean).conjugate - self._lead(tilt, mean)

    def room(self, tilt: BallMember) -> tuple[arb, arb]:
        """How far μ(θ) is from the lower and from the upper end."""
        if tilt.anchor.sign > 0:
            return self.width() + tilt.offset, -tilt.offset
        return tilt.offset, self.width() - tilt.offset

    def _end(self, sign: int) -> Exact:
        return self.model.extreme_cycles(sign).mean

    def _dual(self, mean: Exact) -> Dual:
        for sign in (-1, 1):
            if mean == self._end(sign):
                return Dual(sign * arb.pos_inf(), -self._root_on_extreme_cycles(sign).log())
        if self._is_stationary_mean(mean):
            return Dual(arb(0), arb(0))
        visited = [arb(0)]
        try:
            return self._enclose_dual(mean, self._approach(mean, visited))
        except TooCoarse:
            return self._bracket_dual(mean, visited[-1])

    def _bracket_dual(self, mean: Exact, theta: arb) -> Dual:
        """Where μ leaps past `mean` within the resolution of θ, signs either side enclose it."""
        reach = (abs(theta) * power_of_two(GUARD_BITS // 2 - ctx.prec)).mid()
        before, after = (self.tilt((theta + side * reach).mid()) for side in (-1, 1))
        excess = self.excess(before, mean)
        if not excess < 0 < self.excess(after, mean):
            raise TooCoarse
        conjugate = around(self._lead(before, mean), excess * (after.theta - before.theta))
        return Dual(before.theta.union(after.theta), conjugate)

    def _lead(self, tilt: BallMember, mean: Exact) -> arb:
        """θ mean − A(θ), whose maximum is A*(mean)."""
        return tilt.theta * self._gap(mean, tilt.anchor.sign) - tilt.root.log()

    def _enclose_dual(self, mean: Exact, tilt: BallMember) -> Dual:
        """One interval Newton step, with A″ enclosed over a ball that proves to hold the root."""
        excess = self.excess(tilt, mean)
        radius = (2 * excess / tilt.variance).abs_upper()
        if not radius.is_finite():
            raise TooCoarse
        curvature = self.tilt(around(tilt.theta, radius), tilt).variance
        step = -excess / curvature
        if not abs(step) <= radius:
            raise TooCoarse
        # A* has second derivative 1/A″, so it exceeds its tangent by excess²/2A″.
        return Dual(tilt.theta + step, self._lead(tilt, mean) - excess * step / 2)

    def _approach(self, mean: Exact, visited: list[arb]) -> BallMember:
        """Solve μ(θ) = mean in log odds, which are nearly linear in θ at both extremes."""
        odds = -self._gap(mean, -1) / self._gap(mean, 1)
        tilt = self.at(Fraction(0))

        def evaluate(theta: arb) -> tuple[arb, arb, BallMember]:
            nonlocal tilt
            visited.append(theta)
            if theta != tilt.theta:
                tilt = self.tilt(theta, tilt)
            below, above = self.room(tilt)
            return (below / (above * odds)).log(), tilt.variance * (1 / below + 1 / above), tilt

        start = arb(0)
        if ctx.prec > _COLD_START_BITS:
            try:
                with working_bits(ctx.prec // 64 * 32):
                    start = self.dual(mean).theta
            except TooCoarse:
                pass
        approach_root(evaluate, start, arb.neg_inf(), arb.pos_inf(), 1 / self.width())
        return tilt

    def _root_on_extreme_cycles(self, sign: int) -> arb:
        """The largest Perron root among the classes that the extreme cycles form."""
        edges = self.model.extreme_cycles(sign).edges
        size, generator = self.model.size, self.anchor(sign).generator
        reach, largest = closure(edges), arb(0)
        for states in sorted({tuple(np.flatnonzero(row).tolist()) for row in reach if row.any()}):
            rows = [[generator[x * size + y] * int(edges[x, y]) for y in states] for x in states]
            largest = largest.max(enclose_perron(rows).root)
        return largest

    def _is_stationary_mean(self, mean: Exact) -> bool:
        """Whether μ(0) = mean, which for rational data is the only source of exact zeros."""
        return (
            self.model.is_rational
            and self.excess(self.at(Fraction(0)), mean).contains(0)
            and mean == sum(map(mul, self.exact_stationary, self.model.exact_f))
        )

    @cached_property
    def exact_stationary(self) -> list[Fraction]:
        """π for a rational P, as the one solution of π (I − P + 11ᵀ) = 1ᵀ."""
        size = self.model.size
        P = [[fmpq(*p.as_integer_ratio()) for p in row] for row in self.model.exact_P]
        system = fmpq_mat([[1 + (x == y) - P[x][y] for x in range(size)] for y in range(size)])
        shares = system.solve(fmpq_mat(size, 1, [1] * size)).entries()
        return [Fraction(int(share.p), int(share.q)) for share in shares]
