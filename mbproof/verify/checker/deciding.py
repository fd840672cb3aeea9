"""The verdict on an inequality, and on an identity."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import cycle, islice
from operator import or_

import sympy

from mbproof.bounds.ratio.scaled import OutOfWork
from mbproof.errors import InputError
from mbproof.exact.expressions.stable import distinct_parts
from mbproof.exact.ring import Expr
from mbproof.model.numbers import to_sympy
from mbproof.report.verdict import Verdict
from mbproof.verify.checker.meaning import Undefined
from mbproof.verify.checker.points import FINE_BITS, Reading, counterexample, probes, read, rounded
from mbproof.verify.checker.problem import Domain, Piece, Problem, Values
from mbproof.verify.checker.proving.regions import Point, Side
from mbproof.verify.checker.proving.search import SIDE_WORK, Findings, Goal, at_most
from mbproof.verify.checker.terms import Divergence, Greater, Spectral, Tail

CHECKED_DIGITS = 60
# A term this small would go unseen at the points checked.
_HIDDEN = 2.0**-80
# Parts within this factor of 1, and their products in pairs, show at `FINE_BITS`.
_SCALE = 2.0**400
_MOST_BITS = 8192
_CHECKED_POINTS = 24
_SHORT_SEARCH = 300
_POINTS_TRIED = 8
# Probes are tried after this much search, and may cost as much again.
_FIRST_WORK = 10_000


@dataclass
class Outcome:
    """`undefined` is a failure and, if one is known, a point where it happens.

    `left` has the boxes that are not settled; `points`, where a search saw the claim fail, or
    where an identity was checked.
    """

    verdict: Verdict = Verdict.UNDECIDED
    reading: Reading | None = None
    undefined: tuple[str, Values | None] | None = None
    left: list[dict[str, Side]] = field(default_factory=list)
    points: list[Values] = field(default_factory=list)
    ran_out: bool = False
    interrupted: bool = False
    # Of an identity: variables at whose ends nothing is shown, and whether it is surely defined.
    open_ends: set[str] = field(default_factory=set)
    is_defined: bool = True

    def remaining(self, problem: Problem) -> dict[str, tuple[float, float]]:
        """The ends of each variable over what is left."""
        if self.verdict is not Verdict.UNDECIDED:
            return {}
        boxes = self.left or [{name: domain.side for name, domain in problem.domains.items()}]
        return {
            name: reduce(or_, (box[name].interval for box in boxes)).floats for name in boxes[0]
        }


def decide_inequality(
    problem: Problem,
    relation: str,
    values: Values,
    domains: dict[str, Domain],
    gather: bool = False,
) -> Outcome:
    """With `gather`, several violations are sought, and none is confirmed."""
    outcome, findings, strict = Outcome(), Findings(), relation in ("<", ">")
    try:
        pieces = list(problem.pieces(relation, values, domains))
        outcome.undefined = _undefined(problem, pieces, None)
        goals = [_goal(problem, p, p.margin, strict) for p in pieces if p.margin is not None]
        cuts = _SHORT_SEARCH if outcome.undefined else None
        findings.left.extend(goals)
        if not gather:
            is_over = False
            with at_most(problem.budget, _FIRST_WORK):
                problem.prover.search([], findings, cuts)
                is_over = True
            if findings.left and not findings.points:
                hidden = _probed(problem, [*islice(findings.left, 2), *goals], values, False)
                if hidden:
                    return hidden
        if gather or not is_over:
            problem.prover.search([], findings, cuts, gather)
        for goal in [goal for goal in findings.left if not goal.region.box][:_POINTS_TRIED]:
            # At a single point, more digits may tell the sides apart.
            with suppress(Undefined, InputError):
                if (
                    read(problem, _named(problem, goal.point({}), values), _MOST_BITS, False).sign
                    == 1
                ):
                    findings.left.remove(goal)
        if findings.is_proof and not outcome.undefined:
            return Outcome(Verdict.CERTIFIED)
    except (OutOfWork, KeyboardInterrupt) as stop:
        outcome.ran_out, outcome.interrupted = True, isinstance(stop, KeyboardInterrupt)
        problem.budget.total += problem.budget.total // 20
    outcome.points = [_named(problem, point, values) for point in findings.points]
    outcome.left = [_box(problem, goal) for goal in findings.left]
    if not (outcome.points or outcome.interrupted):
        # A violation may be narrower than the narrowest box.
        ends = [*findings.left][: _POINTS_TRIED // 2]
        centres = [_named(problem, goal.point({}), values) for goal in ends]
        outcome.points = [rounded(problem, point, 12) for point in centres]
    if gather and findings.points:
        return outcome
    return _refuted(problem, outcome.points[:_POINTS_TRIED]) or outcome


def is_certified(
    problem: Problem, relation: str, values: Values, domains: dict[str, Domain]
) -> bool:
    """By a short search."""
    goals, strict = [], relation in ("<", ">")
    for piece in problem.pieces(relation, values, domains):
        if piece.margin is None:
            return False
        goals += [Goal(c.expression, c.strict, piece.region) for c in piece.conditions]
        goals.append(Goal(piece.margin, strict, piece.region))
    problem.prover.search(goals, findings := Findings(), _SHORT_SEARCH)
    return findings.is_proof


def decide_identity(problem: Problem) -> Outcome:
    pieces = list(problem.pieces("==", problem.values, problem.domains))
    samples = list(_samples(problem, pieces))
    outcome = Outcome(Verdict.PROVED)
    if refutation := _refuted(problem, samples[:2], exactly=False):
        return refutation
    inner = []
    for piece in pieces:
        ends = {k for k, d in problem.domains.items() if piece.values[k] in d.ends}
        undefined: tuple[str, Values | None] | None = "", None
        with at_most(problem.budget, 2 * SIDE_WORK):
            undefined = _undefined(problem, [piece], _SHORT_SEARCH)
        if undefined and ends:
            outcome.open_ends |= ends
        elif undefined and undefined[1] is not None:
            return _refuted(problem, samples, exactly=False) or Outcome(undefined=undefined)
        else:
            outcome.is_defined &= not undefined
            inner.append(piece)
    unproved: list[Piece] = []
    suspects, is_visible = [], True
    for piece in inner:
        branches: list[Expr] = []
        if problem.prover.is_zero(piece.margin, piece.region, branches):
            continue
        goal = _goal(problem, piece, piece.margin, False)
        if any(tail.free_symbols for tail in problem.prover.shapes.parts(piece.margin, Tail)):
            # A tail jumps, so points say nothing of the rest. Both inequalities are the identity.
            found = _both_signs(problem, goal, 0)
            if all(findings.is_proof for findings in found):
                continue
            is_visible = False
        else:
            found, is_plain = _looked_over(problem, goal, branches)
            is_visible &= is_plain
        suspects += [_named(problem, point, piece.values) for f in found for point in f.points]
        goals = [*(left for f in found for left in islice(f.left, not is_visible)), goal]
        is_early = len(unproved) < _POINTS_TRIED
        if is_early and (refutation := _probed(problem, goals, piece.values, True)):
            return refutation
        unproved.append(piece)
    if not unproved:
        return outcome
    outcome.verdict = Verdict.CHECKED
    outcome = _checked(problem, [*suspects, *_samples(problem, unproved)], outcome)
    return outcome if is_visible or outcome.verdict is Verdict.REFUTED else Outcome()


def _both_signs(problem: Problem, goal: Goal, level: float) -> list[Findings]:
    """Short searches for where the goal's formula is below −`level`, and above `level`."""
    found = []
    for sign in (1, -1):
        bounded = replace(goal, expression=sympy.Rational(level) + sign * goal.expression)
        found.append(Findings(left=deque([bounded])))
        with at_most(problem.budget, SIDE_WORK):
            problem.prover.search([], found[-1], _SHORT_SEARCH)
    return found


def _looked_over(problem: Problem, goal: Goal, branches: list[Expr]) -> tuple[list[Findings], bool]:
    """Searches for what points would miss, and whether agreement at points would mean something.

    It would if the formula is analytic throughout, and no part of it is too small to be seen.
    """
    prover, margin, region = problem.prover, goal.expression, goal.region

    def size(term: Expr) -> float:
        return abs(prover.bounds.over(term, region.generic)).floats[1]

    def searched(expression: Expr, level: float) -> list[Findings]:
        return _both_signs(problem, replace(goal, expression=expression), level)

    terms = sympy.Add.make_args(margin)
    parts = {
        *terms,
        *(term for part in prover.shapes.parts(margin, sympy.Add) for term in part.args),
    }
    hidden = [term for term in parts if size(term) < _HIDDEN and not term.has(Greater)]
    kinks = [kink.args[0] - kink.args[1] for kink in prover.shapes.parts(margin, Greater)]
    found = [findings for kink in kinks for findings in searched(kink, 0)]
    found += [findings for branch in branches for findings in searched(branch, 0)]
    found += [f for term in sorted(hidden, key=str) for f in searched(term, _HIDDEN)]
    found += searched(margin, 2.0**-10 * min(1, max(map(size, terms))))
    is_plain = False
    with at_most(problem.budget, 2 * SIDE_WORK):
        is_plain = not (hidden or _is_out_of_scale(problem, goal)) and all(
            prover.sign(guard, region, strict=True) in (1, -1 if either else 1)
            for guard, either in prover.shapes.guards(margin, True)
        )
    with at_most(problem.budget, SIDE_WORK):
        # The sides may differ everywhere, by less than any point shows.
        is_plain = is_plain and not prover.sign(margin, region, strict=True)
    return found, is_plain


def _is_out_of_scale(problem: Problem, goal: Goal) -> bool:
    """Whether a part is lost beside the others, or the family is at its limit over the range."""
    bounds, region = problem.prover.bounds, goal.region
    for part in distinct_parts(goal.expression):
        size = abs(bounds.over(part, region.generic))
        if size.sign and not (size.high > 1 / _SCALE and size.low < _SCALE):
            return True
        if isinstance(part, Spectral | Divergence) and bounds.family.is_usable:
            least, greatest = map(to_sympy, problem.model.reward_range)
            for theta in part.args[: 1 + isinstance(part, Divergence)]:
                if abs(bounds.over((greatest - least) * theta, region.box)).exp().low > _SCALE:
                    return True
    return False


def _probed(
    problem: Problem, goals: list[Goal], values: Values, is_identity: bool
) -> Outcome | None:
    with at_most(problem.budget, SIDE_WORK if is_identity else _FIRST_WORK):
        for goal in goals[:_POINTS_TRIED]:
            points = probes(problem, goal, is_identity) if goal.region.box else [goal.point({})]
            for point in islice(points, _POINTS_TRIED):
                if reading := counterexample(problem, _named(problem, point, values), FINE_BITS):
                    return Outcome(Verdict.REFUTED, reading)
    return None


def _checked(problem: Problem, samples: list[Values], outcome: Outcome) -> Outcome:
    if refutation := _refuted(problem, samples, exactly=False):
        return refutation
    for values in samples:
        with suppress(Undefined, InputError):
            reading = read(problem, values, FINE_BITS, exactly=False)
            if reading.violates("=="):
                found = counterexample(problem, values, FINE_BITS, exactly=False)
                return Outcome(Verdict.REFUTED, found) if found else Outcome()
            size = abs(reading.left).maximum(abs(reading.right)).low.max(1)
            is_new = values not in outcome.points
            if is_new and abs(reading.margin).high < size * 10.0**-CHECKED_DIGITS:
                outcome.points.append(values)
    return outcome if 2 * len(outcome.points) >= len(samples) else Outcome()


def _samples(problem: Problem, pieces: list[Piece]) -> Iterator[Values]:
    """Short decimals, the model's own parameters first, spread over the range and far out in it.

    Every piece has one, and those with the most variables share the rest.
    """
    seen = []
    own = {k: to_sympy(v) for k, v in problem.model.parameters.items() if v is not None}
    own = {k: v for k, v in own.items() if k in problem.domains and problem.contains(k, v)}
    widest = [piece for piece in pieces if len(piece.region.box) == len(pieces[0].region.box)]
    for step, piece in enumerate([*islice(cycle(widest), _CHECKED_POINTS), *pieces[1:]]):
        point = {}
        for index, (x, side) in enumerate(piece.region.box.items()):
            for _ in range((0, 1, 2, 3, 5, 7)[step % 6]):
                side = side.halves[(step // 6 >> index % 2) % 2] if side.halves else side
            point[x] = side.somewhere(0.1 + (0.55 + 0.618 * step + 0.414 * index) % 0.8).low
        values = rounded(problem, _named(problem, point, piece.values), 3 + step % 6)
        if not step or not piece.region.holds(problem.prover.bounds, _sides(problem, values)):
            values |= own
        if values not in seen:
            seen.append(values)
            yield values


def _sides(problem: Problem, values: Values) -> dict[Expr, Side]:
    return {problem.values[k]: problem.prover.sides.at(values[k]) for k in problem.domains}


def _refuted(problem: Problem, points: Iterable[Values], exactly: bool = True) -> Outcome | None:
    with suppress(OutOfWork):
        for point in points:
            if reading := counterexample(problem, point, exactly=exactly):
                return Outcome(Verdict.REFUTED, reading)
    return None


def _undefined(
    problem: Problem, pieces: list[Piece], cuts: int | None
) -> tuple[str, Values | None] | None:
    """None if the claim is shown to be defined on all these pieces."""
    for piece in pieces:
        if piece.margin is None:
            return piece.failure, _named(
                problem, Goal(0, False, piece.region).point({}), piece.values
            )
        for condition in piece.conditions:
            goal, findings = (
                _goal(problem, piece, condition.expression, condition.strict),
                Findings(),
            )
            problem.prover.search([goal], findings, cuts or 20 * _SHORT_SEARCH)
            if findings.is_proof:
                continue
            points = [*findings.points, *(left.point({}) for left in [*findings.left][:2])]
            for values in (_named(problem, point, piece.values) for point in points):
                try:
                    with suppress(InputError):
                        read(problem, values, exactly=False)
                except Undefined as error:
                    return str(error), values
            is_shown = bool(findings.points)
            return condition.failure, ({} if is_shown else None)
    return None


def _goal(problem: Problem, piece: Piece, expression: Expr, strict: bool) -> Goal:
    """It remembers the piece's own values, so that its points are points of the claim."""
    names = [name for name in problem.domains if not piece.values[name].is_Symbol]
    fixed = tuple((problem.values[name], piece.values[name]) for name in names)
    return Goal(expression, strict, piece.region, fixed)


def _named(problem: Problem, point: Point, values: Values) -> Values:
    return {
        name: point.get(problem.values.get(name), value.xreplace(point))
        for name, value in values.items()
    }


def _box(problem: Problem, goal: Goal) -> dict[str, Side]:
    at = problem.prover.sides.at
    box = {x: at(value) for x, value in goal.fixed if not value.free_symbols} | goal.region.box
    return {name: box.get(problem.values[name], d.side) for name, d in problem.domains.items()}
