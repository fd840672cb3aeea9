"""Branch and bound: show a formula positive on a region, or find a point where it is not."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

import sympy

from mbproof.bounds.ratio.scaled import OutOfWork, WorkBudget
from mbproof.errors import InputError
from mbproof.exact.ring import Expr
from mbproof.progress import Progress
from mbproof.verify.checker.enclosing.formulas import Bounds, Box, Span
from mbproof.verify.checker.enclosing.intervals import Interval
from mbproof.verify.checker.proving.identities import Identities
from mbproof.verify.checker.proving.regions import Point, Region, Side, Sides
from mbproof.verify.checker.proving.rules import Rules
from mbproof.verify.checker.proving.shapes import Shapes
from mbproof.verify.checker.terms import Greater, Spectral, Tail, is_positive_term

_MAX_NESTING = 9
# A lemma in fewer variables than its claim may be cut this often; any other is not cut at all.
_LEMMA_CUTS = 400
# After this many cuts of real variables, whole numbers and tails are put in exactly.
_EXACT_AFTER = 24
# What a question on the side may cost, such as the sign of a factor in an identity.
SIDE_WORK = 3000
_STEPS_ASIDE = [sign * 2.0**-power for power in (4, 12, 20, 28) for sign in (1, -1)]
_EARLY = 4
_TINY = 2.0**-70


@dataclass(frozen=True)
class Goal:
    """`expression` ≥ 0, or > 0 if `strict`, on `region`. `fixed` gives its lost variables."""

    expression: Expr
    strict: bool
    region: Region
    fixed: tuple[tuple[Expr, Expr], ...] = ()
    cuts: int = 0

    def point(self, values: dict[Expr, Side]) -> Point:
        point = {x: side.low for x, side in (self.region.centre | values).items()}
        for x, value in reversed(self.fixed):
            point[x] = value.xreplace(point)
        return point


@dataclass
class Findings:
    """Points at which a goal seems to fail, and the goals that are neither shown nor refuted."""

    points: list[Point] = field(default_factory=list)
    left: deque[Goal] = field(default_factory=deque)

    @property
    def is_proof(self) -> bool:
        return not (self.points or self.left)


@contextmanager
def at_most(budget: WorkBudget, work: int) -> Iterator[None]:
    """Leaves the block, quietly, once it has spent that much."""
    total = budget.total
    budget.total = min(total, budget.spent + work)
    try:
        yield
    except OutOfWork:
        if budget.spent > total:
            raise
    finally:
        budget.total = total


class Prover:
    """Whatever it shows, it shows for the points of the region at which the formula is defined."""

    def __init__(self, bounds: Bounds, shapes: Shapes, progress: Progress) -> None:
        self.bounds, self.shapes, self.sides = bounds, shapes, Sides(bounds)
        self.identities, self._progress = Identities(bounds), progress
        self._rules = Rules(bounds, shapes, self.sides, self)
        # A point with nothing special about it, and the ends of the ranges; the claim sets both.
        self.generic: dict[Expr, Side] = {}
        self.landmarks: list[Expr] = []
        self.whole_variables: set[Expr] = set()
        self.meetings = cache(self._meetings)
        self._lemmas: dict[object, tuple[bool, int]] = {}
        self._nesting = 0
        # Points at which lemmas have lately failed.
        self._hints: list[Point] = []

    def search(
        self, goals: list[Goal], findings: Findings, cuts: int | None = None, gather: bool = False
    ) -> None:
        """Breadth first, so that a hard place does not hide a violation elsewhere.

        `findings` is right at every moment, should work run out. To `gather` is to go on for a
        while after the first violation.
        """
        waiting, stuck, done, last = findings.left, 0, 0, None
        waiting.extend(goals)
        while len(waiting) > stuck and done != last:
            self.bounds.budget.spend(1)
            if done % 16 == 0:
                self._progress(self.bounds.budget.spent, self.bounds.budget.total)
            goal, done = waiting[stuck], done + 1
            pieces = self._step(goal, findings, may_cut=cuts is None or done <= cuts)
            if pieces is None:
                stuck += 1
            else:
                waiting.extend(pieces)
                del waiting[stuck]
            if last is None and (findings.points or (stuck and cuts is not None)):
                last = 2 * done + 50 if gather else done

    def holds(
        self, expression: Expr, strict: bool, region: Region, is_lemma: bool = True, cuts: int = 0
    ) -> bool:
        """Whether a short search shows it. One that is no lemma may not recur without end."""
        variables = self.bounds.variables(expression)
        if self._is_plain(expression, strict, region):
            return True
        cuts = _LEMMA_CUTS if len(variables) < len(region.box) else cuts
        region = region.seen_by(variables)
        key = expression, strict, cuts, region.positive, *(region.box[x] for x in variables)
        nesting = self._nesting + is_lemma
        shown, tried_at = self._lemmas.get(key, (False, _MAX_NESTING + 1))
        if shown or tried_at <= nesting or nesting > _MAX_NESTING:
            return shown
        self._lemmas[key], findings = (False, 0), Findings()
        before, self._nesting = self._nesting, nesting
        try:
            self.search([Goal(expression, strict, region)], findings, cuts)
        except (OutOfWork, KeyboardInterrupt):
            del self._lemmas[key]
            raise
        finally:
            self._nesting = before
        self._lemmas[key] = findings.is_proof, nesting
        self._hints += findings.points * bool(cuts)
        return findings.is_proof

    def sign(self, expression: Expr, region: Region, strict: bool = False) -> int:
        """±1 if it is shown to have that sign, where 0 counts as either unless `strict`."""
        for sign in (1, -1):
            if self._is_plain(sign * expression, strict, region):
                return sign
        return next((s for s in (1, -1) if self.holds(s * expression, strict, region, False)), 0)

    def is_zero(
        self, expression: Expr, region: Region, unsettled: list[Expr] | None = None
    ) -> bool:
        """`unsettled` gathers the factors under square roots whose sign is not shown."""

        def sign(factor: Expr) -> int:
            if not factor.free_symbols <= region.box.keys():
                return 0
            signs = (
                s for s in (1, -1) if self.holds(s * factor, False, region, False, _LEMMA_CUTS)
            )
            with at_most(self.bounds.budget, SIDE_WORK):
                if found := next(signs, 0):
                    return found
            if unsettled is not None:
                unsettled.append(factor)
            return 0

        return self.identities.is_zero(expression, sign)

    def _is_plain(self, expression: Expr, strict: bool, region: Region) -> bool:
        if is_positive_term(expression):
            # Rewards that depend on a parameter may all be equal, and the variance is then 0.
            is_variance = isinstance(expression, Spectral) and expression.is_nth(2)
            return self.bounds.family.is_usable or not (strict and is_variance)
        if expression in region.positive or self._is_gap_to_an_end(expression):
            return True
        value = self.bounds.over(expression, region.box)
        if value.is_above_zero(strict) or not value.is_above_zero(False):
            return value.is_above_zero(strict)
        # The bound is 0, which may be only a limit.
        parts, variables = expression.args, self.bounds.variables(expression)
        if expression.as_coeff_Add()[1].as_coeff_Mul()[1].is_Symbol:
            return region.box[variables[0]].is_open
        if expression.is_Mul or expression.is_Pow:
            return all(
                self._is_plain(p, True, region) for p in parts[: 1 if expression.is_Pow else None]
            )
        return bool(expression.is_Add) and any(
            self._is_plain(part, True, region) and self._is_plain(expression - part, False, region)
            for part in parts
        )

    def _is_gap_to_an_end(self, expression: Expr) -> bool:
        """Of the range of means from a member's mean, which never reaches it."""
        sign, mean = expression.as_coeff_Add()[1].as_coeff_Mul()
        if not (isinstance(mean, Spectral) and mean.is_nth(1) and self.bounds.family.is_usable):
            return False
        return bool(abs(sign) == 1 and expression == sign * (mean - self.shapes.end(-int(sign))))

    def _step(self, goal: Goal, findings: Findings, may_cut: bool) -> list[Goal] | None:
        """The goals that remain in place of this one; None if nothing more can be done with it."""
        bounds, expression, strict, region = self.bounds, goal.expression, goal.strict, goal.region
        if region.is_empty(bounds) or self._is_plain(expression, strict, region):
            return []
        if not goal.cuts and (pieces := self._rules.divided(goal)) is not None:
            return pieces
        if (sample := region.sample(bounds)) is not None:
            value = bounds.over(expression, sample)
            fails = value.high <= 0 if strict else value.high < 0
            is_tie = not (fails or value.sign) and _is_tiny(value)
            if is_tie and not goal.cuts and self._vanishes(expression, region):
                if not strict:
                    return []
                fails = True
            if fails:
                findings.points.append(goal.point(sample))
                return []
        if (simpler := self._simplified(goal)) is not None:
            return [simpler]
        costs: dict[Expr, float] = {}
        if not self.shapes.parts(expression, Tail):
            if self._is_smooth_on_box(expression, region):
                least, costs = bounds.to_second_order(expression, region.box, region.centre)
                if least > 0 or (least >= 0 and not strict):
                    return []
            # A false lemma would otherwise be pursued through ever more lemmas of its own.
            for corner in region.corners(bounds) if self._nesting and len(region.box) < 3 else ():
                if bounds.over(expression, corner).high < 0:
                    findings.points.append(goal.point(corner))
                    return []
            hints = len(self._hints)
            # On a line, a few cuts cost less than a lemma about a long stretch of it.
            is_early = may_cut and not self._nesting and len(region.box) == 1 and goal.cuts < _EARLY
            is_early = is_early and all(s.is_open and s.halves for s in region.box.values())
            if self._rules.show(expression, strict, region, is_early):
                return []
            if may_cut and (point := self._beside_meeting(goal, self._hints[hints:][-3:])):
                findings.points.append(point)
                return []
        return self._halves(goal, costs) if may_cut else None

    def _beside_meeting(self, goal: Goal, hints: list[Point]) -> Point | None:
        """Where a lemma about a derivative fails, the goal may fail just beside a meeting."""
        bounds, region = self.bounds, goal.region
        for hint, (x, place) in product(hints, self.meetings(goal.expression)):
            if x in hint or not place.free_symbols:
                continue
            point = region.centre | {
                y: self.sides.at(at) for y, at in hint.items() if y in region.box
            }
            there = bounds.over(place, point)
            for step in _STEPS_ASIDE if there.is_point else ():
                point[x] = self.sides.at(sympy.Rational(float(there.low) + step))
                if region.has(bounds, point) and bounds.over(goal.expression, point).high < 0:
                    return goal.point(point)
        return None

    def _vanishes(self, expression: Expr, region: Region) -> bool:
        is_likely = _is_tiny(self.bounds.over(expression, region.generic))
        return is_likely and self.is_zero(expression, region)

    def _is_smooth_on_box(self, expression: Expr, region: Region) -> bool:
        if not all(region.box[x].interval.is_bounded for x in self.bounds.variables(expression)):
            return False
        guards = self.shapes.guards(expression, True)
        signs = ((self.bounds.over(guard, region.box).sign, either) for guard, either in guards)
        return all(sign > 0 or (sign and either) for sign, either in signs)

    def _simplified(self, goal: Goal) -> Goal | None:
        """The same goal without a maximum that is settled here, or with exact tails."""
        expression, region = goal.expression, goal.region
        has_tails = bool(self.shapes.parts(expression, Tail))
        for kink in self.shapes.parts(expression, Greater) if not has_tails else []:
            if sign := self.sign(kink.args[0] - kink.args[1], region):
                chosen = expression.xreplace({kink: kink.args[sign < 0]})
                return replace(goal, expression=chosen, cuts=0)
        singles = {x: side.low for x, side in region.box.items() if side.is_single}
        is_due = goal.cuts >= _EXACT_AFTER or len(singles) == len(region.box)
        if not (is_due and (singles or has_tails)):
            return None
        expression = expression.xreplace(singles)
        for tail in self.shapes.parts(expression, Tail):
            sign, n, level, start = tail.args
            if not (n.is_Integer and start.is_Integer):
                return None
            tails, levels = self.bounds.tails(int(sign)), self.bounds.over(level, region.box)
            ends = {tails.whole_level(int(n), end) for end in (levels.low, levels.high)}
            if level.is_Rational:
                ends = {int(sympy.ceiling(level))}
            if len(ends) > 1:
                return None
            try:
                expression = expression.xreplace({tail: self.identities.exact_tail(tail, *ends)})
            except InputError:
                return None
        box = {x: side for x, side in region.box.items() if x not in singles}
        region = Region(box, tuple(e.xreplace(singles) for e in region.positive))
        return Goal(expression, goal.strict, region, (*goal.fixed, *singles.items()))

    def _halves(self, goal: Goal, costs: dict[Expr, float]) -> list[Goal] | None:
        region, used = goal.region, set(self.bounds.variables(goal.expression))
        used.update(*map(self.bounds.variables, region.positive))
        sides = {x: side for x, side in region.box.items() if x in used and side.halves}
        reals = [x for x, side in sides.items() if side.is_open]
        wholes = [x for x, side in sides.items() if side.is_whole]
        if wholes:
            point = region.box | {x: sides[x].centre for x in reals}
            is_fine = self.bounds.over(goal.expression, point).is_above_zero(goal.strict)
            if not (reals and is_fine and goal.cuts < _EXACT_AFTER):
                halves = sides[wholes[0]].halves
                return [
                    replace(goal, region=region.having(wholes[0], h), cuts=goal.cuts or 1)
                    for h in halves
                ]
        if not reals:
            return None
        x = reals[goal.cuts % len(reals)]
        if all(0 <= costs.get(y, -1) < float("inf") for y in reals):
            x = max(reals, key=costs.__getitem__)
        pieces = [*sides[x].halves]
        if goal.strict:
            # The bounds on the two open halves say nothing of the point between them.
            pieces.append(sides[x].centre)
        return [replace(goal, region=region.having(x, p), cuts=goal.cuts + 1) for p in pieces]

    def _meetings(self, expression: Expr) -> list[tuple[Expr, Expr]]:
        """Where the formula, its slope or one of its kinks seems to vanish. This proves nothing."""
        kinks = [kink.args[0] - kink.args[1] for kink in self.shapes.parts(expression, Greater)]
        if self.shapes.parts(expression, Tail):
            return []
        self.bounds.budget.spend(30)
        found = []
        for x, place in self.shapes.meetings(expression, self.landmarks):
            there = self.bounds.over(place, self.generic)
            point: Box = {**self.generic, x: Span(there)}
            # Along a valley the sides may come close without meeting. On a line, cutting will do.
            is_valley = not kinks and len(expression.free_symbols) > 1
            slopes = [self.bounds.derivative(expression, x)] if is_valley else []
            tests = (self.bounds.over(e, point) for e in (expression, *kinks, *slopes))
            if there.is_point and any(map(_is_tiny, tests)):
                found.append((x, place))
        return found


def _is_tiny(value: Interval) -> bool:
    return not value.sign and bool(value.high - value.low < _TINY)
