"""A claim at one point: whether it fails there, a simpler point that does, and the confirmation."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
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
from mbproof.verify.checker.proving.search import Prover
from mbproof.verify.checker.terms import Spectral, ThetaOf, spectral

_DIGITS = 60
_AGREEMENT = Interval.of(-1e-25) | Interval.of(1e-25)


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
        if reading and _is_confirmed(problem, reading):
            return reading
    return None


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


def _is_confirmed(problem: Problem, reading: Reading) -> bool:
    """Whether the tree, evaluated on the precise tier as it was typed, gives the same two sides."""
    prover = _prover(problem, reading.values, BITS)
    values = {
        name: as_fraction_if_rational(value)
        if value.is_Rational
        else real_of(prover.bounds.over(value, {}).ball)
        for name, value in _without_parameters(reading.values).items()
    }
    with mpmath.workdps(_DIGITS):
        precise = _Precise(prover.shapes.model, values)
        try:
            sides = [precise.of(side) for side in (problem.statement.left, problem.statement.right)]
        except (InputError, ArithmeticError, TypeError):
            return False
        for side, enclosure in zip(sides, (reading.left, reading.right), strict=True):
            value = Interval.of(ball_of(_real(side)))
            slack = _AGREEMENT * (abs(value) + Interval.of(1)) if value.is_bounded else _AGREEMENT
            if value.is_bounded != enclosure.is_bounded or (value - enclosure + slack).sign:
                return False
    return True


class _Precise:
    """Rational values stay exact, so that the end of a range is met exactly."""

    def __init__(self, model: Model, values: dict[str, Any]) -> None:
        self._model, self._values, self._family = model, values, PreciseFamily(model, _DIGITS)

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
    return mpmath.mpf(value.evalf(_DIGITS) if hasattr(value, "evalf") else value)
