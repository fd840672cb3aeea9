"""The best constant: climb to where the claim is tightest, then certify a value just beside it.

The climb proves nothing. One end of the enclosure is a value at which the claim is certified, and
past the other it is shown to fail at the point that the climb found.
"""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from itertools import combinations, product

import sympy

from mbproof.bounds.ratio.scaled import OutOfWork
from mbproof.errors import InputError
from mbproof.exact.ring import Expr
from mbproof.model.numbers import to_exact, to_sympy
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict
from mbproof.verify.checker.deciding import Outcome, decide_inequality, is_certified
from mbproof.verify.checker.enclosing.formulas import Span
from mbproof.verify.checker.enclosing.intervals import Interval
from mbproof.verify.checker.points import counterexample
from mbproof.verify.checker.problem import Domain, Problem, Values
from mbproof.verify.checker.proving.regions import Side
from mbproof.verify.checker.terms import Greater

_OPPOSITES = {"<=": ">", "<": ">=", ">=": "<", ">": "<="}
_ROUNDS = 24
_MAX_MOVES = 400
_LARGEST = 1e15
Place = tuple[float, ...]


@dataclass
class Best:
    """The claim holds at `holds`, and fails at `tight` for every value beyond `fails`.

    `direction` is +1 if a larger constant is the safer. One that is not linear is taken positive.
    """

    direction: int = 1
    holds: Fraction | None = None
    fails: Fraction | None = None
    tight: dict[str, float] = field(default_factory=dict)
    is_positive: bool = False
    is_out_of_reach: bool = False


def best_constant(problem: Problem, tolerance: float) -> tuple[Outcome, Best]:
    search = _Search(problem, tolerance)
    try:
        search.run()
    except (OutOfWork, KeyboardInterrupt) as stop:
        search.outcome = Outcome(ran_out=True, interrupted=isinstance(stop, KeyboardInterrupt))
    return search.outcome, search.best


class _Search:
    """A point's `need` is the least safety, `direction` × constant, that it is shown to ask for."""

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._problem, self._tolerance, self._bounds = problem, tolerance, problem.prover.bounds
        self._name, self._relation = str(problem.best), problem.statement.relation
        self._constant = sympy.Symbol(self._name)
        self.outcome, self.best = Outcome(), Best()
        self._sides = {problem.values[name]: d.side for name, d in problem.domains.items()}
        problem.prover.generic[self._constant] = problem.prover.sides.at(sympy.S.One)
        self._spans: dict[float, Span] = {}
        self._slope = cache(self._slope_of)
        # A need past this suggests that no constant will do.
        self._ceiling = _LARGEST

    def run(self) -> None:
        problem, best = self._problem, self.best
        values = problem.values | {self._name: self._constant}
        inner = {name: Domain(domain.side) for name, domain in problem.domains.items()}
        inner[self._name] = Domain(problem.prover.sides.between(sympy.S.Zero, sympy.oo))
        problem.values[self._name] = self._constant
        self._pieces = [
            p
            for p in problem.pieces("<=" if "<" in self._relation else ">=", values, inner)
            if p.margin is not None
        ]
        slopes = [self._slope(piece.margin) for piece in self._pieces]
        best.is_positive = any(slope is None for slope in slopes)
        starts = [self._place(point) for point in self._first_points()]
        best.direction = self._direction(starts)
        need, place, gap = -math.inf, starts[0], self._tolerance
        centre = self._place({name: d.side.centre.low for name, d in problem.domains.items()})
        needs = map(self._need, (centre, *starts))
        self._ceiling *= max([1, *(abs(need) for need in needs if math.isfinite(need))])
        for attempt in range(_ROUNDS):
            start = max(starts, key=self._need)
            if self._need(start) > need:
                need, place = self._climb(start)
                self._certify_failure(place, need)
            elif attempt:
                gap *= 100
            if gap > 1:
                break
            # Where no constant seems to do, one point may show that none does.
            best.is_out_of_reach = is_hopeless = need > self._ceiling / 10
            trial = Fraction(1) if is_hopeless else self._beside(need, gap, attempt)
            self.outcome = decide_inequality(
                problem,
                self._relation,
                values | {self._name: to_sympy(trial)},
                problem.domains,
                True,
            )
            if self.outcome.verdict is Verdict.CERTIFIED:
                best.holds, best.is_out_of_reach = trial, False
                self.outcome.verdict = (
                    Verdict.CERTIFIED if best.fails is not None else Verdict.UNDECIDED
                )
                return
            if self.outcome.ran_out or self.outcome.undefined:
                return
            starts = [self._place(point) for point in self.outcome.points] or [place]
            if is_hopeless and not self._refute(self.outcome.points):
                self.outcome = Outcome()
            if is_hopeless:
                return
            if self._need(max(starts, key=self._need)) <= need and self._refute(
                self.outcome.points
            ):
                return
        self.outcome = Outcome(left=self.outcome.left)

    def _slope_of(self, margin: Expr) -> Expr:
        """Of the margin in the constant, if it is linear in it."""
        if any(kink.has(self._constant) for kink in margin.atoms(Greater)):
            return None
        slope = self._bounds.derivative(margin, self._constant)
        return None if slope.has(self._constant) else slope

    def _first_points(self) -> list[Values]:
        choices = [
            [side.somewhere(share).low for share in (0.25, 0.625)] for side in self._sides.values()
        ]
        for index, side in enumerate(self._sides.values()):
            choices[index] += [side.low] * (side.is_whole and side.low.is_Integer)
        return [dict(zip(self._problem.domains, point, strict=True)) for point in product(*choices)]

    def _place(self, point: Values) -> Place:
        ends = (self._bounds.over(point[name], {}).ball.mid() for name in self._problem.domains)
        return tuple(map(self._inside, self._sides.values(), map(float, ends)))

    def _inside(self, side: Side, value: float) -> float:
        low, high = side.inner
        if side.is_open:
            inset = min(1e-30, (high - low) * 2.0**-60)
            low, high = math.nextafter(low, high) + inset, math.nextafter(high, low) - inset
        value = min(max(value, low, min(-_LARGEST, 16 * high)), high, max(_LARGEST, 16 * low))
        return float(round(value)) if side.is_whole else value

    def _at(self, expression: Expr, place: Place, constant: float) -> Interval:
        spans = [
            self._spans.get(v) or self._spans.setdefault(v, Span(Interval.of(v)))
            for v in (*place, constant)
        ]
        return self._bounds.over(
            expression, dict(zip((*self._sides, self._constant), spans, strict=True))
        )

    def _direction(self, places: list[Place]) -> int:
        for piece, place, constant in product(self._pieces, places, (1.0, 1e-3, 1e3)):
            slope = None if self.best.is_positive else self._slope(piece.margin)
            if slope is None:
                change = self._at(piece.margin, place, 2 * constant) - self._at(
                    piece.margin, place, constant
                )
            else:
                change = self._at(slope, place, constant)
            if change.sign:
                return change.sign
        raise InputError(f"the claim does not seem to depend on {self._name}, so no value is best")

    def _need(self, place: Place, least: float = -math.inf) -> float:
        """−∞ if the point is not shown to need more than `least`."""
        return max(self._need_of(piece.margin, place, least) for piece in self._pieces)

    def _need_of(self, margin: Expr, place: Place, least: float) -> float:
        direction = self.best.direction
        if not self.best.is_positive:
            slope = self._at(self._slope(margin), place, 0.0) * Interval.of(direction)
            if slope.sign <= 0:
                return -math.inf
            return (-self._at(margin, place, 0.0) * slope.inverse()).floats[0]
        failing, holding = sorted((direction / _LARGEST, direction * _LARGEST * 2))
        failing = max(failing, least)
        if not self._at(margin, place, abs(failing)).high < 0:
            return -math.inf
        while abs(holding / failing - 1) > self._tolerance / 200:
            middle = direction * math.sqrt(failing * holding)
            if self._at(margin, place, abs(middle)).high < 0:
                failing = middle
            else:
                holding = middle
        return failing

    def _climb(self, place: Place) -> tuple[float, Place]:
        """Compass search, along the axes and their diagonals."""
        sides, need = list(self._sides.values()), self._need(place)
        axes = range(len(sides))
        moves = [{i: sign} for i in axes for sign in (1, -1)]
        pairs = combinations([i for i in axes if sides[i].is_open], 2)
        moves += [{i: sign, j: sign} for i, j in pairs for sign in (1, -1)]
        widths = [side.interval.floats[1] - side.interval.floats[0] for side in sides]
        units = [
            2.0 ** math.frexp(w if w < math.inf else max(4, abs(x)))[1]
            for w, x in zip(widths, place, strict=True)
        ]
        scale = 2.0**-4
        for _ in range(_MAX_MOVES):
            steps = [
                max(unit * scale, side.is_whole) for unit, side in zip(units, sides, strict=True)
            ]
            near = [
                tuple(
                    self._inside(sides[i], x + move.get(i, 0) * steps[i])
                    for i, x in enumerate(place)
                )
                for move in moves
            ]
            needs, slack = [], abs(need) * self._tolerance / 100
            for index, other in enumerate(near):
                needs.append(self._need(other, need - 8 * slack) if other != place else need)
                if needs[-1] > need + slack:
                    need, place = needs[-1], other
                    scale *= 1 if index else 2
                    moves.insert(0, moves.pop(index))
                    break
            else:
                drops = [
                    need - n
                    for n, move in zip(needs, moves, strict=True)
                    if all(sides[i].is_open for i in move)
                ]
                if scale < 2.0**-50 or all(drop < 8 * slack for drop in drops):
                    break
                scale /= 4
            if abs(need) > self._ceiling or 0 < abs(need) < 1e-30:
                break
        return need, place

    def _beside(self, need: float, gap: float, attempt: int) -> Fraction:
        """A short decimal on the safe side."""
        if need == -math.inf:
            return Fraction(1)
        # A constant that keeps shrinking has the best value 0, which no relative gap reaches.
        if (-1e-12 if attempt > 1 else -1e-29) < need <= 0 and not self.best.is_positive:
            return Fraction(0)
        digits = 2 - math.floor(math.log10(gap))
        safety = to_exact(number_text(need + 0.75 * gap * abs(need), digits, "down"))
        return Fraction(self.best.direction * safety)

    def _certify_failure(self, place: Place, need: float) -> None:
        problem, best = self._problem, self.best
        if not math.isfinite(need):
            return
        digits = 2 - math.floor(math.log10(self._tolerance))
        safety = number_text(math.nextafter(need, -math.inf), digits, "down")
        fails = best.direction * to_exact(safety)
        low = sympy.S.Zero if best.is_positive else -sympy.oo
        ends = (low, to_sympy(fails)) if best.direction > 0 else (to_sympy(fails), sympy.oo)
        piece = max(self._pieces, key=lambda p: self._need_of(p.margin, place, -math.inf))
        point = dict(zip(self._sides, map(sympy.Rational, place), strict=True))
        values = {name: value.xreplace(point) for name, value in piece.values.items()}
        # The climb is in floats, which a narrow range may not hold.
        is_inside = all(problem.contains(name, values[name]) for name in problem.domains)
        if is_inside and self._fails_throughout(values | {self._name: self._constant}, ends):
            limits = zip(problem.domains.items(), self._limits(place, need), strict=True)
            best.tight = {k: int(values[k]) if d.side.is_whole else x for (k, d), x in limits}
            best.fails = fails

    def _fails_throughout(self, values: Values, ends: tuple[Expr, Expr]) -> bool:
        """Whether the claim fails at this point for every constant between the ends."""
        domain = {self._name: Domain(self._problem.prover.sides.between(*ends))}
        return is_certified(self._problem, _OPPOSITES[self._relation], values, domain)

    def _limits(self, place: Place, need: float) -> list[float]:
        """The point, with ±∞ for a coordinate along which the claim stays tight."""
        found = list(place)
        for index, (x, side) in enumerate(zip(place, self._sides.values(), strict=True)):
            further = (*place[:index], 4 * x, *place[index + 1 :])
            is_endless = math.isinf(side.interval.floats[x > 0]) and abs(x) >= 1
            if is_endless and self._need(further) >= need - abs(need) * self._tolerance:
                found[index] = math.copysign(math.inf, x)
        return found

    def _refute(self, points: list[Values]) -> bool:
        """Whether one point fails whatever the constant is."""
        low = sympy.S.Zero if self.best.is_positive else -sympy.oo
        for point in points[:8]:
            if reading := counterexample(self._problem, point):
                values = reading.values | {self._name: self._constant}
                if self._fails_throughout(values, (low, sympy.oo)):
                    self.outcome = Outcome(Verdict.REFUTED, reading)
                    return True
        return False
