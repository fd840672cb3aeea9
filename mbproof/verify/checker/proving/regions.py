"""Where a formula is examined: a box with exact sides, and what is known to be positive there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import TypeAlias

import sympy

from mbproof.exact.ring import Expr
from mbproof.verify.checker.enclosing.formulas import Bounds
from mbproof.verify.checker.enclosing.intervals import INFINITY, Interval, roundest

# An exact value for each variable.
Point: TypeAlias = dict[Expr, Expr]


class Sides:
    """Makes sides. Equal ones are one object, so that bounds over them are found once."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._made = cache(lambda low, high, is_whole: Side(self, low, high, is_whole))

    def between(self, low: Expr, high: Expr, is_whole: bool = False) -> "Side":
        return self._made(low, high, is_whole and low != high)

    def at(self, value: Expr) -> "Side":
        return self.between(value, value)

    def enclose(self, end: Expr) -> Interval:
        if end is sympy.oo or end is sympy.S.NegativeInfinity:
            return Interval.of(INFINITY if end is sympy.oo else -INFINITY)
        return self._bounds.over(end, {})


class Side:
    """One value, the whole numbers from `low` to `high`, or the open interval between them."""

    def __init__(self, sides: Sides, low: Expr, high: Expr, is_whole: bool) -> None:
        self._sides, self.low, self.high, self.is_whole = sides, low, high, is_whole
        self.ends = sides.enclose(low), sides.enclose(high)
        self.interval = Interval(self.ends[0].low, self.ends[1].high)
        self.is_single = low == high
        self.is_open = not (is_whole or self.is_single)

    @cached_property
    def inner(self) -> tuple[float, float]:
        """The ends, rounded inward."""
        return self.ends[0].floats[1], self.ends[1].floats[0]

    @cached_property
    def _cut(self) -> Expr:
        if self.is_whole:
            low, high = self.interval.floats
            if math.isinf(high - low):
                return sympy.floor(sympy.Rational(roundest(low - 0.5, high) or 0))
            return (self.low + self.high) // 2
        cut = roundest(*self.inner)
        return None if self.is_single or cut is None else sympy.Rational(*cut.as_integer_ratio())

    @cached_property
    def halves(self) -> tuple["Side", ...]:
        """Empty if the side is too narrow to cut."""
        if self._cut is None or not (self.is_open or self.low <= self._cut < self.high):
            return ()
        between, cut, whole = self._sides.between, self._cut, self.is_whole
        return between(self.low, cut, whole), between(cut + int(whole), self.high, whole)

    @cached_property
    def centre(self) -> "Side":
        if self.halves:
            return self._sides.at(self._cut)
        if self.interval.is_bounded:
            return self._sides.at((self.low + self.high) / 2)
        return self._sides.at(self.low + 1 if self.high is sympy.oo else self.high - 1)

    def somewhere(self, share: float) -> "Side":
        """A point with nothing special about it, that share of the way along."""
        low, high = self.interval.floats
        if not self.is_open:
            return self.centre
        if math.isinf(high - low):
            start = low if low > -math.inf else high - 2 if high < math.inf else -0.7
            return self._sides.at(sympy.Rational(start + 2 * share))
        return self._sides.at(self.low + (self.high - self.low) * sympy.Rational(share))


@dataclass(frozen=True, eq=False)
class Region:
    """The points of the box at which each formula of `positive` is.

    A statement about an open side extends to a cut of it by continuity, or is put there anew.
    """

    box: dict[Expr, Side]
    positive: tuple[Expr, ...] = ()

    def having(self, variable: Expr, side: Side) -> "Region":
        return replace(self, box=self.box | {variable: side})

    def seen_by(self, variables: tuple[Expr, ...]) -> "Region":
        """Without the other variables, and so perhaps larger."""
        if len(variables) == len(self.box):
            return self
        positive = tuple(e for e in self.positive if e.free_symbols <= {*variables})
        return Region({x: self.box[x] for x in variables}, positive)

    @property
    def centre(self) -> dict[Expr, Side]:
        return {x: side.centre for x, side in self.box.items()}

    @property
    def generic(self) -> dict[Expr, Side]:
        shares = (0.2 + (0.2371 + 0.3819 * index) % 0.6 for index in range(len(self.box)))
        return {x: side.somewhere(s) for (x, side), s in zip(self.box.items(), shares, strict=True)}

    def sample(self, bounds: Bounds) -> dict[Expr, Side] | None:
        """A point of the region, if one of a few tried is."""
        if self.holds(bounds, centre := self.centre):
            return centre
        for halves in product(*(side.halves or [side] for side in self.box.values())):
            point = {x: half.centre for x, half in zip(self.box, halves, strict=True)}
            if self.holds(bounds, point):
                return point
        return None

    def corners(self, bounds: Bounds) -> Iterator[dict[Expr, Side]]:
        """The points of the region among those just inside the corners of the box."""
        shares = ((1 + index / 3) / 50 for index in range(len(self.box)))
        sides = zip(self.box.values(), shares, strict=True)
        for corner in product(*((s.somewhere(k), s.somewhere(1 - k)) for s, k in sides)):
            if self.holds(bounds, point := dict(zip(self.box, corner, strict=True))):
                yield point

    def holds(self, bounds: Bounds, point: dict[Expr, Side]) -> bool:
        return all(bounds.over(e, point).sign > 0 for e in self.positive)

    def has(self, bounds: Bounds, point: dict[Expr, Side]) -> bool:
        """Whether the point is surely inside."""
        pairs = ((side, point[x].interval) for x, side in self.box.items() if point[x] is not side)
        is_in_box = all(s.ends[0].high < at.low and at.high < s.ends[1].low for s, at in pairs)
        return is_in_box and self.holds(bounds, point)

    def is_empty(self, bounds: Bounds) -> bool:
        return any(bounds.over(e, self.box).high <= 0 for e in self.positive)
