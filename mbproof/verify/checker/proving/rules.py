"""Arguments that settle a box where bounds alone cannot, as the two sides meet or are infinite.

Each reduces the goal to lemmas of the same form, which the search takes in turn.
"""

from dataclasses import replace
from functools import cache
from typing import Any, Protocol

import sympy

from mbproof.errors import InputError
from mbproof.exact.ring import Expr
from mbproof.verify.checker.enclosing.formulas import Bounds
from mbproof.verify.checker.proving.algebra import TooHard, factors, is_small
from mbproof.verify.checker.proving.far import FarSigns
from mbproof.verify.checker.proving.regions import Region, Sides
from mbproof.verify.checker.proving.shapes import INFINITIES, Shapes
from mbproof.verify.checker.terms import Greater, Log, Spectral, ThetaOf, log_perron

# No lemma is about a higher derivative of the family.
_MAX_ORDER = 5


class Lemmas(Protocol):
    meetings: Any

    def holds(
        self, expression: Expr, strict: bool, region: Region, is_lemma: bool = ...
    ) -> bool: ...
    def sign(self, expression: Expr, region: Region, strict: bool = ...) -> int: ...
    def is_zero(self, expression: Expr, region: Region) -> bool: ...


def _gap(x: Expr, place: Expr) -> Expr:
    """Has the sign of x − `place`, and is written alike whichever variable was solved for."""
    if isinstance(place, ThetaOf):
        x, place = log_perron(1, x, *place.args[1:]), place.args[0]
    return (x - place).as_content_primitive()[1]


def _is_irreducible(expression: Expr) -> bool:
    """Whether it is a sum with no denominator, in which a term of the family occurs alone."""
    if not expression.is_Add or any(power.exp.is_negative for power in expression.atoms(sympy.Pow)):
        return False
    parts = [term.as_coeff_Mul()[1] for term in expression.args]
    alone = (part for part in parts if isinstance(part, Spectral))
    return any(sum(other.has(part) for other in parts) == 1 for part in alone)


class Rules:
    def __init__(self, bounds: Bounds, shapes: Shapes, sides: Sides, lemmas: Lemmas) -> None:
        self._bounds, self._shapes, self._sides, self._lemmas = bounds, shapes, sides, lemmas
        self._far = FarSigns(bounds, shapes)
        self._factors, self._are_equal = cache(self._factored), cache(self._coincide)
        self._gap = cache(_gap)

    def divided(self, goal: Any) -> list[Any] | None:
        """The goal on each side of a meeting that crosses its region, and on the meeting itself."""
        region = goal.region
        for x, place in self._lemmas.meetings(goal.expression):
            side = region.box[x]
            if not side.is_open or self._side_of(x, place, region):
                continue
            if place.free_symbols:
                gap = self._gap(x, place)
                if any(known.free_symbols == gap.free_symbols for known in region.positive):
                    continue
                regions = [replace(region, positive=(*region.positive, s * gap)) for s in (1, -1)]
            else:
                there = self._bounds.over(place, {})
                if not side.ends[0].high < there.low <= there.high < side.ends[1].low:
                    continue
                halves = self._sides.between(side.low, place), self._sides.between(place, side.high)
                regions = [region.having(x, half) for half in halves]
            pieces = [replace(goal, region=part) for part in regions]
            if not goal.strict:  # the meeting follows by continuity
                return pieces
            value, *known = (
                self._shapes.at(e, x, place) for e in (goal.expression, *region.positive)
            )
            if sympy.nan in (value, *known):
                continue
            inside = [
                gap for gap in (place - side.low, side.high - place) if not gap.has(*INFINITIES)
            ]
            rest = Region({y: s for y, s in region.box.items() if y != x}, (*known, *inside))
            fixed = (*goal.fixed, (x, place))
            return [replace(goal, expression=value, region=rest, fixed=fixed), *pieces]
        return None

    def show(self, expression: Expr, strict: bool, region: Region, is_early: bool) -> bool:
        """If it `is_early`, a cut is still cheap, and only a plain slope far out is tried."""
        rules = self._by_factors, self._by_squaring, self._by_logarithms, self._from_meeting
        is_shown = not is_early and any(rule(expression, strict, region) for rule in rules)
        return is_shown or self._far_out(expression, strict, region, is_early)

    def _by_factors(self, expression: Expr, strict: bool, region: Region) -> bool:
        sign, found = self._factors(expression)
        for factor, power in found:
            needs_strict = strict and power > 0
            if sign and (power % 2 or needs_strict):
                sign *= self._lemmas.sign(factor, region, needs_strict) ** abs(power)
        return bool(sign > 0)

    def _factored(self, expression: Expr) -> tuple[int, list[tuple[Expr, int]]]:
        """The sign is 0 where there is nothing to gain."""
        if _is_irreducible(expression):
            return 0, []
        self._bounds.budget.spend(20)
        try:
            sign, found = factors(expression) if is_small(expression) else (0, [])
        except (TooHard, ZeroDivisionError, InputError):
            return 0, []
        is_itself = len(found) == 1 and found[0][1] == 1
        if is_itself and sign * found[0][0] != expression and expression.is_Mul:
            return sign, found
        return (0, []) if is_itself else (sign, sorted(found, key=lambda f: len(f[0].args)))

    def _by_squaring(self, expression: Expr, strict: bool, region: Region) -> bool:
        """α + β√u, where the root has no derivative because u reaches 0."""
        holds, name = self._lemmas.holds, sympy.Dummy()
        for root in self._shapes.parts(expression, sympy.Pow):
            if root.exp is sympy.S.Half and not self._bounds.over(root.base, region.box).sign:
                linear = expression.xreplace({root: name})
                alpha, beta = linear.xreplace({name: 0}), linear.diff(name)
                if linear.is_polynomial(name) and not (beta.has(name) or linear.has(Greater)):
                    excess = beta**2 * root.base - sympy.S(alpha) ** 2
                    pairs = (beta, excess), (sympy.S(alpha), -excess)
                    return any(
                        holds(a, False, region) and holds(b, strict, region) for a, b in pairs
                    )
        return False

    def _by_logarithms(self, expression: Expr, strict: bool, region: Region) -> bool:
        """j·exp(u) − k·exp(v), for positive numbers j and k."""
        if not (expression.is_Add and len(expression.args) == 2):
            return False
        logs = {}
        for term in expression.args:
            weight, rest = term.as_coeff_Mul()
            if rest == 1 or isinstance(rest, sympy.exp):
                logs[bool(weight > 0)] = Log(abs(weight)) + (rest.exp if rest.args else 0)
        return len(logs) == 2 and self._lemmas.holds(logs[True] - logs[False], strict, region)

    def _from_meeting(self, expression: Expr, strict: bool, region: Region) -> bool:
        if self._shapes.parts(expression, Greater):
            return False
        for x, place in self._lemmas.meetings(expression):
            direction = region.box[x].is_open and self._side_of(x, place, region)
            if direction and self._rises(expression, strict, region, x, place, direction):
                return True
        return False

    def _far_out(self, expression: Expr, strict: bool, region: Region, is_early: bool) -> bool:
        far = self._far.candidates(expression, region.box)
        if not far[0] or self._shapes.parts(expression, Greater):
            return False
        # Where infinities clash, the slope often settles it, for less than an expansion costs.
        is_unbounded = not self._bounds.over(expression, region.box).low.is_finite()
        for x, direction in far[0] if is_unbounded else ():
            side = region.box.get(x)
            if side and not side.interval.is_bounded:
                start = side.low if direction > 0 else side.high
                slope = self._bounds.derivative(expression, x)
                if is_early and self._bounds.over(slope, region.box).sign != direction:
                    continue
                if self._rises(expression, strict, region, x, start, direction):
                    return True
        if is_early or not self._is_guarded(expression, True, region):
            return False
        return self._far.is_positive(expression, strict, region.box, far)

    def _rises(
        self, expression: Expr, strict: bool, region: Region, x: Expr, place: Expr, direction: int
    ) -> bool:
        """It holds at x = `place`, and the formula only grows from there to the region."""
        holds, side = self._lemmas.holds, region.box[x]
        value = self._shapes.at(expression, x, place)
        orders = (sum(term.orders) for term in self._shapes.parts(expression, Spectral))
        if value is sympy.nan or max(orders, default=0) >= _MAX_ORDER:
            return False
        start = self._furthest(place, region, -direction)
        ends = (start, side.high) if direction > 0 else (side.low, start)
        known = tuple(e for e in region.positive if x not in e.free_symbols)
        there = Region({y: s for y, s in region.box.items() if y != x}, known)
        known += (direction * self._gap(x, place),) * bool(place.free_symbols)
        way = Region(region.box | {x: self._sides.between(*ends)}, known)
        slope = direction * self._bounds.derivative(expression, x)
        if not (self._is_guarded(expression, True, way) and holds(slope, False, way)):
            return False
        for guard, either in self._shapes.guards(expression, False):
            if not self._is_nonzero(self._shapes.at(guard, x, place), either, there):
                return False
        is_strict_here = strict and not (side.is_open and holds(slope, True, way))
        return holds(value, is_strict_here, there, False)

    def _is_guarded(self, expression: Expr, smooth: bool, region: Region) -> bool:
        guards = self._shapes.guards(expression, smooth)
        return all(self._is_nonzero(guard, either, region) for guard, either in guards)

    def _is_nonzero(self, guard: Expr, either: bool, region: Region) -> bool:
        if guard is sympy.nan:
            return False
        if either:
            return bool(self._lemmas.sign(guard, region, True))
        return self._lemmas.holds(guard, True, region, False)

    def _furthest(self, place: Expr, region: Region, direction: int) -> Expr:
        """A number that `place` does not pass in this direction."""
        if place.is_Symbol:
            return region.box[place].high if direction > 0 else region.box[place].low
        if not place.free_symbols:
            return place
        end = self._bounds.over(place, region.box).floats[direction > 0]
        return sympy.Rational(end) if abs(end) < float("inf") else direction * sympy.oo

    def _side_of(self, x: Expr, place: Expr, region: Region) -> int:
        """+1 if x exceeds `place` throughout the region, −1 if the reverse, else 0."""
        side, there = region.box[x], self._bounds.over(place, region.box)
        for direction, end, near in ((1, side.low, side.ends[0]), (-1, side.high, side.ends[1])):
            if near.low >= there.high if direction > 0 else near.high <= there.low:
                return direction
            if place.free_symbols and direction * self._gap(x, place) in region.positive:
                return direction
            if end not in INFINITIES and self._are_equal(
                end, self._furthest(place, region, direction)
            ):
                return direction
        return 0

    def _coincide(self, first: Expr, second: Expr) -> bool:
        if second in INFINITIES or self._bounds.over(first - second, {}).sign:
            return False
        return self._lemmas.is_zero(first - second, Region({}))
