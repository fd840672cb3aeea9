"""A claim at one point: whether it fails there, a simpler point that does, and the confirmation."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import product
from operator import add, mul
from typing import Any

import mpmath
import sympy

from mbproof.bounds.sharp import MIN_TOLERANCE, constants
from mbproof.bounds.tails import tail_probability
from mbproof.errors import InputError
from mbproof.exact.ring import Expr
from mbproof.model import Model
from mbproof.model.numbers import as_fraction_if_rational, to_exact, to_sympy
from mbproof.model.precision import working_bits
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import ball_of, real_of
from mbproof.report.numbers import number_text
from mbproof.verify.checker.enclosing.intervals import Interval
from mbproof.verify.checker.language import CONSTANTS, TAILS, Node
from mbproof.verify.checker.meaning import Meaning, Undefined
from mbproof.verify.checker.problem import BITS, Problem, Values
from mbproof.verify.checker.proving.regions import Point
from mbproof.verify.checker.proving.search import Goal, Prover
from mbproof.verify.checker.terms import Spectral, Tail, ThetaOf, spectral

FINE_BITS = 1024
_DIGITS = (60, 700)
_AGREEMENT = Interval.of(-1e-25) | Interval.of(1e-25)
_NEARLY_ONE = Interval.of(0.99) | Interval.of(1.01)
_ASIDE = [sign * sympy.Rational(1, 10**k) for k in (3, 6, 12, 24, 48, 96) for sign in (1, -1)]
_FAR_OUT = [sympy.Integer(sign * 10**k) for k in (2, 3, 4, 6, 9, 12, 14) for sign in (1, -1)]


@dataclass(frozen=True)
class Reading:
    """Both sides at a point. `sign` is that of the margin, or None if it is too small to tell."""

    values: Values
    left: Interval
    right: Interval
    margin: Interval
    sign: int | None

    def violates(self, relation: str) -> bool:
        return self.sign in {"==": (-1, 1), "<": (-1, 0), ">": (-1, 0)}.get(relation, (-1,))


def read(problem: Problem, values: Values, bits: int = BITS, exactly: bool = True) -> Reading:
    """Raises `Undefined`. Unless `exactly`, no attempt is made to show that the sides are equal."""
    statement = problem.statement
    with working_bits(bits):
        Meaning(problem.prover, values).require_stochastic()
        prover = _prover(problem, values, bits)
        meaning = Meaning(prover, _without_parameters(values))
        left, right = meaning.of(statement.left), meaning.of(statement.right)
        margin = meaning.margin(left, statement.relation, right)
        size = prover.bounds.over(margin, {})
        sign = meaning.sign(margin) if exactly or margin.is_Rational else size.sign or None
        return Reading(values, prover.sides.enclose(left), prover.sides.enclose(right), size, sign)


def counterexample(
    problem: Problem, values: Values, bits: int = BITS, exactly: bool = True
) -> Reading | None:
    """The simplest point nearby at which the claim is shown to fail on both routes."""
    if not _violation(problem, values, bits, exactly):
        return None
    for name, domain in problem.domains.items():
        counts = (0, 1, 2, 5, 10) if domain.side.is_whole else ()
        smaller = (values | {name: sympy.Integer(k)} for k in counts if k < abs(values[name]))
        values = next((v for v in smaller if _violation(problem, v, bits, exactly)), values)
    simpler = [
        v for v in _simpler(problem, values) if all(v[k].is_Rational for k in problem.domains)
    ]
    for candidate in (*simpler, values):
        reading = _violation(problem, candidate, bits, exactly)
        if reading and any(_is_confirmed(problem, reading, digits) for digits in _DIGITS):
            return reading
    return None


def probes(problem: Problem, goal: Goal, either_sign: bool = False) -> Iterator[Point]:
    """Points at which the goal's formula is negative, among those that a search is slow to reach.

    They lie far out, at a simple fraction, or at and just beside an end or a likely meeting.
    """
    prover, box = problem.prover, goal.region.box
    reals = [x for x in prover.bounds.variables(goal.expression) if box[x].is_open]
    meetings = prover.shapes.meetings(goal.expression, prover.landmarks)
    has_tails = goal.expression.has(Tail)
    centre = {x: side.centre.low for x, side in box.items()}
    moves = [(x, centre[x].limit_denominator(10**6)) for x in reals if centre[x].is_Rational]
    moves += product(reals, _FAR_OUT)
    moves += [(x, at + step) for step in (0, *_ASIDE) for x, at in meetings if x in reals]
    for base, (x, place) in product((goal.region.centre, goal.region.generic), moves):
        point = {y: side.low for y, side in base.items()}
        point[x] = place.xreplace(point)
        if not problem.contains(x.name, point[x]):
            continue
        with working_bits(FINE_BITS):
            fine = problem.prover_at((), FINE_BITS)
            sides = {y: fine.sides.at(value) for y, value in point.items()}
            # Only exact arithmetic tells whether a mean is attainable.
            formula = goal.expression.xreplace(point) if has_tails else goal.expression
            sign = fine.bounds.over(formula, sides).sign
        if sign < 0 or (sign and either_sign):
            yield goal.point(sides)


def _violation(problem: Problem, values: Values, bits: int, exactly: bool) -> Reading | None:
    if not all(problem.contains(name, values[name]) for name in problem.domains):
        return None
    try:
        reading = read(problem, values, bits, exactly)
    except (Undefined, InputError):
        return None
    return reading if reading.violates(problem.statement.relation) else None


def _prover(problem: Problem, values: Values, bits: int) -> Prover:
    parameters = tuple(
        (name, as_fraction_if_rational(values[name])) for name in problem.model.symbols
    )
    return problem.prover_at(parameters, bits)


def _without_parameters(values: Values) -> Values:
    """Values such as mean(0), for the model in which the parameters have been put."""

    def bare(term: Expr) -> Expr:
        is_spectral = isinstance(term, Spectral)
        function = spectral(term.kind, term.state, term.orders[:1]) if is_spectral else ThetaOf
        return function(term.args[0])

    return {
        k: x.replace(lambda t: isinstance(t, Spectral | ThetaOf), bare) for k, x in values.items()
    }


def rounded(problem: Problem, values: Values, digits: int, anywhere: bool = False) -> Values:
    """Each variable to that many significant digits, or to a whole number, if its range allows."""
    found = dict(values)
    for name in problem.domains:
        middle = problem.prover.bounds.over(values[name], {}).ball.mid()
        for way in ("nearest", "up", "down") if middle.is_finite() else ():
            short = to_exact(number_text(middle, digits, way)) if digits else round(float(middle))
            if anywhere or problem.contains(name, to_sympy(Fraction(short))):
                found[name] = to_sympy(Fraction(short))
                break
    return found


def _simpler(problem: Problem, values: Values) -> Iterator[Values]:
    for tail in (node for node in problem.statement.walk() if node.kind in TAILS):
        # A tail is constant up to the next attainable mean.
        if (name := tail.parts[1].text) in problem.domains and values[name].is_Rational:
            sign = 1 if tail.kind == "tail" else -1
            tails = problem.prover.bounds.tails(sign)
            n = Meaning(problem.prover, values).of(tail.parts[0])
            level = sympy.ceiling(n * (sign * values[name] - tails.least) / tails.step)
            yield values | {name: sign * (level * tails.step / n + tails.least)}
    for digits in (0, 1, 2, 3, 4, 6, 8, 12, 17):
        yield rounded(problem, values, digits)
    # A value such as mean(0) may be a plain fraction.
    short = rounded(problem, values, 30, anywhere=True)
    yield short | {name: short[name].limit_denominator(10**6) for name in problem.domains}


def _is_confirmed(problem: Problem, reading: Reading, digits: int) -> bool:
    """Whether the tree, evaluated on the precise tier as typed, has the same two sides."""
    with working_bits(FINE_BITS), mpmath.workdps(digits):
        prover, statement = _prover(problem, reading.values, FINE_BITS), problem.statement
        values = {
            name: to_exact(x) if x.is_Rational else real_of(prover.bounds.over(x, {}).ball)
            for name, x in _without_parameters(reading.values).items()
        }
        precise = _Precise(prover.shapes.model, values, digits)
        try:
            left, right = (_real(precise.of(side)) for side in (statement.left, statement.right))
        except (InputError, ArithmeticError, TypeError):
            return False
        for side, enclosure in ((left, reading.left), (right, reading.right)):
            value = Interval.of(ball_of(side))
            slack = _AGREEMENT * (abs(value) + Interval.of(1)) if value.is_bounded else _AGREEMENT
            if value.is_bounded != enclosure.is_bounded or (value - enclosure + slack).sign:
                return False
        # The gap must be the same too, or rounding could confirm a violation too small to see.
        gap = right - left if "<" in statement.relation else left - right
        if not (reading.sign and mpmath.isfinite(gap)):
            return not reading.sign or bool(gap * reading.sign > 0)
        return not (Interval.of(ball_of(gap)) * _NEARLY_ONE - reading.margin).sign


class _Precise:
    """Rational values stay exact, so that the end of a range is met exactly."""

    def __init__(self, model: Model, values: dict[str, Any], digits: int) -> None:
        self._model, self._values, self._family = model, values, PreciseFamily(model, digits)

    def of(self, node: Node) -> Any:
        if node.kind in ("number", "name"):
            return to_exact(node.text) if node.kind == "number" else self._named(node.text)
        parts, states = ([self.of(part) for part in some] for some in (node.parts, node.indices))
        is_exact = all(isinstance(part, Fraction) for part in parts)
        if node.kind == "^" and is_exact and parts[1].denominator == 1 and abs(parts[1]) <= 1000:
            return parts[0] ** parts[1]
        reals = parts if is_exact and node.kind != "^" else [*map(_real, parts)]
        if node.kind in _ARITHMETIC:
            return abs(reals[0]) if node.kind == "abs" else reduce(_ARITHMETIC[node.kind], reals)
        if node.kind in ("sqrt", "exp", "log"):
            return getattr(mpmath, node.kind)(_real(parts[0]))
        if node.kind in TAILS:
            is_lower, start = node.kind != "tail", int(states[0])
            tail = tail_probability(self._model, int(parts[0]), parts[1], 0, start, lower=is_lower)
            return getattr(tail, "upper", tail)
        if node.kind == "perron_root":
            return mpmath.exp(self._family.log_perron(*parts))
        if mpmath.isinf(_real(parts[0])) and node.kind in ("mean", "variance"):
            return self._model.mean_range[parts[0] > 0] if node.kind == "mean" else Fraction(0)
        value = getattr(self._family, node.kind)(*parts)
        return value[(*map(int, states), 0)[:2]] if states else value

    def _named(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        if (name := CONSTANTS[name]) in ("pi", "e"):
            return +getattr(mpmath, name)
        found, P = constants(self._model, tolerance=MIN_TOLERANCE), self._model.exact_P
        if name == "C" or (found.explicit and self._model.size == 2):
            ratio = P[0][0] * P[1][1] / (P[0][1] * P[1][0])
            return found.explicit if name != "Γ" else max(ratio, 1 / ratio)
        return mpmath.mpf((found.spread if name == "Γ" else found.sharp).lower)


_ARITHMETIC: dict[str, Any] = {"+": add, "*": mul, "^": pow, "min": min, "max": max, "abs": abs}


def _real(value: Any) -> Any:
    if isinstance(value, Fraction):
        return mpmath.mpf(value.numerator) / value.denominator
    return mpmath.mpf(value.evalf(mpmath.mp.dps) if hasattr(value, "evalf") else value)
