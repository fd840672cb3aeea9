"""Bounds on a whole formula over a box: operation by operation, and to second order."""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from math import factorial, prod
from operator import add, attrgetter, itemgetter, mul
from typing import Any, Protocol, TypeAlias

import sympy
from flint import arb

from mbproof.bounds.ratio.scaled import WorkBudget
from mbproof.bounds.sharp import MIN_TOLERANCE, constants
from mbproof.exact.ring import Expr, to_fmpq
from mbproof.model import Model
from mbproof.model.numbers import to_sympy
from mbproof.model.precision import TooCoarse
from mbproof.verify.checker.enclosing.family import FamilyBounds, Parameters
from mbproof.verify.checker.enclosing.intervals import NOUGHT, POSITIVE, WHOLE, ZERO, Interval
from mbproof.verify.checker.enclosing.jets import Orders
from mbproof.verify.checker.enclosing.tails import Tails
from mbproof.verify.checker.enclosing.two_states import Arsinh, Exp, Sqrt, TwoStates
from mbproof.verify.checker.terms import (
    Between,
    Divergence,
    EndRate,
    Greater,
    Log,
    Spectral,
    Supremum,
    Tail,
    ThetaOf,
)

_REMEMBERED = 4096
_OPERATIONS_A_UNIT = 32
_NAME = attrgetter("name")
_HALF = Interval.of(0.5)


class Extent(Protocol):
    """The values of one variable. Results are cached by its identity."""

    interval: Interval


class Span:
    """The plainest `Extent`."""

    def __init__(self, interval: Interval) -> None:
        self.interval = interval


Box: TypeAlias = Mapping[Expr, Extent]


class Bounds:
    """For one model, whose parameters are variables like any other. Use it at one precision."""

    def __init__(self, model: Model, budget: WorkBudget) -> None:
        self.model, self.budget = model, budget
        self.parameters = tuple(model.symbols.values())
        self.family = FamilyBounds(model, self._probabilities, budget)
        self.tails = cache(lambda sign: Tails(model, sign))
        self.variables = cache(self._variables)
        self.derivative = cache(self._derivative)
        is_closed = model.size == 2 and model.is_positive and self.family.is_usable
        self._two_states = TwoStates(model, self.derivative) if is_closed else None
        self._compiled = cache(self._compile)
        self._coefficients = cache(self._taylor_coefficients)
        self._entries: dict[Any, list[arb]] = {}
        self._operations = 0

    def over(self, expression: Expr, box: Box) -> Interval:
        value = self._compiled(expression)(box)
        work, self._operations = divmod(self._operations, _OPERATIONS_A_UNIT)
        self.budget.spend(work)
        return value

    def to_second_order(
        self, expression: Expr, box: Box, centre: Box
    ) -> tuple[arb, dict[Expr, float]]:
        """A lower bound by Taylor's formula, and what each variable's width costs it.

        The formula must be smooth throughout the box.
        """
        steps = {x: box[x].interval - centre[x].interval for x in self.variables(expression)}
        steps = {x: step for x, step in steps.items() if box[x] is not centre[x]}
        total, costs = self.over(expression, centre).low, dict.fromkeys(steps, 0.0)
        for index, (x, step) in enumerate(steps.items()):
            first = self.derivative(expression, x)
            bend = self.over(self.derivative(first, x), box)
            loss = _least_of_parabola(self.over(first, centre), bend, step)
            costs[x] -= float(loss)
            total += loss
            for y in [*steps][:index]:
                loss = (self.over(self.derivative(first, y), box) * step * steps[y]).low
                costs[x], costs[y] = costs[x] - float(loss) / 2, costs[y] - float(loss) / 2
                total += loss
        return Interval.of(total).low, costs

    def _variables(self, expression: Expr) -> tuple[Expr, ...]:
        if expression.is_Symbol:
            return (expression,)
        return tuple(
            sorted({x for part in expression.args for x in self.variables(part)}, key=_NAME)
        )

    def _derivative(self, expression: Expr, variable: Expr) -> Expr:
        """SymPy's own `diff` spends most of its time asking whether terms are zero."""
        if variable not in self.variables(expression):
            return sympy.S.Zero
        if expression.is_Symbol:
            return sympy.S.One
        self.budget.spend(2 * len(expression.args))
        parts = expression.args
        slopes = [
            (i, d) for i, part in enumerate(parts) if (d := self.derivative(part, variable)) != 0
        ]
        if expression.is_Add:
            return sympy.Add(*(slope for _, slope in slopes))
        if expression.is_Mul:
            return sympy.Add(*(sympy.Mul(*parts[:i], d, *parts[i + 1 :]) for i, d in slopes))
        if expression.is_Pow:
            base, power = parts
            outer = (lambda: power * base ** (power - 1), lambda: expression * Log(base))
            return sympy.Add(*(outer[i]() * slope for i, slope in slopes))
        return sympy.Add(*(expression.fdiff(i + 1) * slope for i, slope in slopes))

    def _compile(self, expression: Expr) -> Callable[[Box], Interval]:
        if expression.is_Symbol:
            return lambda box: box[expression].interval
        if expression.is_Rational:
            number = Interval.of(arb(to_fmpq(expression)))
            return lambda _: number
        if self._two_states and (closed := self._two_states.closed(expression)) is not None:
            return self._compiled(closed)
        operation, parts = self._operation(expression), [*map(self._compiled, expression.args)]
        variables = self.variables(expression)
        self._operations += _OPERATIONS_A_UNIT
        extents: Any = itemgetter(*variables) if variables else lambda _: None
        known: dict[Any, Interval] = {}

        def evaluate(box: Box) -> Interval:
            value = known.get(key := extents(box))
            if value is None:
                if len(known) > _REMEMBERED:
                    known.clear()
                try:
                    value = operation(*[part(box) for part in parts])
                except TooCoarse:
                    value = WHOLE
                known[key] = value
                self._operations += len(parts)
            return value

        return evaluate

    def _operation(self, term: Expr) -> Callable[..., Interval]:
        family = self.family
        if term is sympy.pi or term is sympy.E:
            return lambda: Interval.of(arb.pi() if term is sympy.pi else arb.const_e())
        if term.is_Add or term.is_Mul:
            combine = add if term.is_Add else mul
            return lambda *parts: reduce(combine, parts)
        if term.is_Pow and term.exp.is_Rational and term.exp.q <= 2:
            whole, is_root = int(term.exp.p), term.exp.q == 2
            return lambda base, _: (base.sqrt() if is_root else base).power(whole)
        if term.is_Pow:
            return lambda base, power: (base.log() * power).exp()
        if isinstance(term, Spectral):
            method = family.remainder if term.is_remainder else family.derivative
            return lambda theta, *box: method(term.kind, term.state, term.orders, theta, box)
        operations: dict[Any, Callable[..., Interval]] = {
            sympy.exp: Interval.exp,
            Exp: Interval.exp,
            Sqrt: Interval.sqrt,
            sympy.log: Interval.log,
            Log: Interval.log,
            Between: lambda small: small | NOUGHT,
            Arsinh: lambda x: Interval(
                *(e.asinh() if e.is_finite() else e for e in (x.low, x.high))
            ),
            Greater: _greater(term),
            ThetaOf: lambda mean, *box: family.theta_of(mean, box),
            Divergence: lambda theta, lam, *box: family.divergence(theta, lam, box),
            EndRate: lambda sign, *box: POSITIVE if box else family.end_rate(sign.sign),
            Supremum: lambda which: self._supremum(which.sign),
            Tail: lambda sign, *rest: self.tails(sign.sign).between(*rest),
        }
        return operations.get(term.func, lambda *_: WHOLE)

    def _supremum(self, is_spread: int) -> Interval:
        found = constants(self.model, tolerance=MIN_TOLERANCE)
        enclosure = found.spread if is_spread else found.sharp
        return Interval(arb(enclosure.lower), arb(enclosure.upper))

    def _taylor_coefficients(self, orders: Orders) -> list[Expr]:
        entries = [to_sympy(entry) for row in self.model.symbolic_P for entry in row]
        for parameter, order in zip(self.parameters, orders, strict=True):
            for _ in range(order):
                entries = [self.derivative(entry, parameter) for entry in entries]
        return [entry / prod(map(factorial, orders)) for entry in entries]

    def _probabilities(self, orders: Orders, parameters: Parameters) -> list[arb]:
        key = orders, *(side.key for side in parameters)
        if key not in self._entries:
            box = dict(zip(self.parameters, map(Span, parameters), strict=True))
            self._entries[key] = [self.over(e, box).ball for e in self._coefficients(orders)]
        return self._entries[key]


def _greater(term: Expr) -> Callable[[Interval, Interval], Interval]:
    is_absolute = isinstance(term, Greater) and sum(term.args) == 0
    return (lambda first, _: abs(first)) if is_absolute else Interval.maximum


def _least_of_parabola(slope: Interval, bend: Interval, step: Interval) -> arb:
    """A lower bound on slope·s + bend·s²/2 for s in `step`, which holds 0."""
    least, curve = ZERO, Interval(bend.low, bend.low) * _HALF
    if not (bend.low.is_finite() and slope.is_bounded):
        return WHOLE.low
    for end, descent in ((step.low, slope.high), (step.high, -slope.low)):
        reach, fall = abs(Interval.of(end)), Interval.of(descent)
        if 0 < descent < bend.low * reach.low:
            value = NOUGHT - fall.power(2) * _HALF * _HALF * curve.inverse()
        elif descent > 0 and not descent >= bend.low * reach.high:
            return WHOLE.low
        else:
            value = (curve * reach - fall) * reach
        least = min(least, value.low)
    return least
