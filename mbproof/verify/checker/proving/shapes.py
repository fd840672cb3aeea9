"""What the shape of a formula says: where it is smooth, where it may vanish, its value there."""

from functools import cache
from itertools import combinations

import sympy

from mbproof.exact.expressions.stable import distinct_parts
from mbproof.exact.ring import Expr
from mbproof.model import Model
from mbproof.model.numbers import is_constant, to_sympy
from mbproof.verify.checker.terms import (
    Divergence,
    EndRate,
    Greater,
    Log,
    Spectral,
    Tail,
    ThetaOf,
    is_positive_term,
    log_perron,
)

INFINITIES = {sympy.oo: 1, -sympy.oo: -1}


def parts_of(expression: Expr, kind: type | tuple[type, ...]) -> list[Expr]:
    """In an order that does not change from run to run."""
    found = (part for part in distinct_parts(expression) if isinstance(part, kind))
    return sorted(found, key=sympy.default_sort_key)


class Shapes:
    def __init__(self, model: Model) -> None:
        self.model, self.parameters = model, tuple(model.symbols.values())
        self.guards, self.parts, self.at = cache(self._guards), cache(parts_of), cache(self._at)
        varying = {to_sympy(p) for row in model.symbolic_P for p in row if not is_constant(p)}
        self.entries = sorted(varying, key=sympy.default_sort_key)

    def end(self, sign: int) -> Expr:
        """That end of the range of means."""
        return to_sympy(self.model.mean_range[sign > 0])

    def lone_state(self, sign: int) -> int | None:
        """The one state of the extreme reward, if it is alone and has a self-loop."""
        if not all(map(is_constant, self.model.symbolic_f)):
            return None
        states = self.model.top_states if sign > 0 else self.model.bottom_states
        return states[0] if len(states) == 1 and self.model.support[states[0], states[0]] else None

    def entry(self, x: int, y: int, parameters: tuple[Expr, ...]) -> Expr:
        values = dict(zip(self.parameters, parameters, strict=True))
        return to_sympy(self.model.symbolic_P[x][y]).xreplace(values)

    def end_rate(self, sign: int, parameters: tuple[Expr, ...]) -> Expr:
        state = self.lone_state(sign)
        if state is None:
            return EndRate(sign, *parameters)
        return -Log(self.entry(state, state, parameters))

    def theta_of(self, mean: Expr, parameters: tuple[Expr, ...]) -> Expr:
        infinite = [infinity for infinity, sign in INFINITIES.items() if mean == self.end(sign)]
        return infinite[0] if infinite else ThetaOf(mean, *parameters)

    def divergence(self, theta: Expr, lam: Expr, parameters: tuple[Expr, ...]) -> Expr:
        if lam in INFINITIES:
            return sympy.S.Zero if theta == lam else sympy.oo
        if sign := INFINITIES.get(theta):
            there = log_perron(0, lam, *parameters) - self.end(sign) * lam
            return self.end_rate(sign, parameters) + there
        return Divergence(theta, lam, *parameters)

    def _at(self, expression: Expr, variable: Expr, value: Expr) -> Expr:
        """With that value put in; NaN if a part is then infinite or not real."""

        def put(part: Expr, may_be_infinite: bool = False) -> Expr:
            if variable not in part.free_symbols:
                return part
            if part == variable:
                return value
            is_rate = isinstance(part, Divergence)
            arguments = [put(inner, is_rate and not i) for i, inner in enumerate(part.args)]
            if sympy.nan in arguments:
                return sympy.nan
            if is_rate:
                return self.divergence(arguments[0], arguments[1], tuple(arguments[2:]))
            if isinstance(part, ThetaOf):
                theta = self.theta_of(arguments[0], tuple(arguments[1:]))
                return theta if may_be_infinite or theta not in INFINITIES else sympy.nan
            result = part.func(*arguments)
            return sympy.nan if result.has(sympy.I, sympy.zoo, *INFINITIES) else result

        return put(expression)

    def _guards(self, expression: Expr, smooth: bool) -> list[tuple[Expr, bool]]:
        """It is continuous, or `smooth`, where each of these is positive, or if marked, not 0."""
        if not expression.args or not expression.free_symbols:
            return []
        # The rate at an end has a kink where one extreme cycle overtakes another.
        if isinstance(expression, Tail) or (smooth and isinstance(expression, EndRate)):
            return [(sympy.S.Zero, False)]
        inner, own = list(expression.args), []
        first = inner[0]
        if expression.is_Pow and not (expression.exp.is_Integer and expression.exp > 0):
            if smooth or not (expression.exp.is_Rational and expression.exp > 0):
                own = [(first, bool(expression.exp.is_Integer))]
        elif isinstance(expression, Log | sympy.log):
            own = [(first, False)]
        elif isinstance(expression, Greater) and smooth:
            own = [(first - inner[1], True)]
        elif isinstance(expression, ThetaOf):
            own = [(first - self.end(-1), False), (self.end(1) - first, False)]
        elif isinstance(expression, Divergence) and isinstance(first, ThetaOf) and not smooth:
            inner[0] = first.args[0]  # A* is continuous up to the ends
        if self.parameters and isinstance(expression, Spectral | ThetaOf | Divergence | EndRate):
            values = dict(zip(self.parameters, inner[-len(self.parameters) :], strict=True))
            entries = [entry.xreplace(values) for entry in self.entries]
            inner += entries
            own += [(entry, False) for entry in entries]
        found = [guard for part in inner for guard in self.guards(part, smooth)] + own
        return [guard for guard in dict.fromkeys(found) if not is_positive_term(guard[0])]

    def meetings(self, expression: Expr, landmarks: list[Expr]) -> list[tuple[Expr, Expr]]:
        """Each (x, e) such that x = e is a likely place for two sides to meet."""
        variables = sorted(expression.free_symbols, key=sympy.default_sort_key)
        thetas = [part.args[0] for part in self.parts(expression, Spectral)]
        thetas += [theta for part in self.parts(expression, Divergence) for theta in part.args[:2]]
        thetas += self.parts(expression, ThetaOf)
        equations = []
        for first, second in combinations(dict.fromkeys([*thetas[:8], sympy.S.Zero]), 2):
            if isinstance(first, ThetaOf) or isinstance(second, ThetaOf):
                means = [log_perron(1, theta, *self.parameters) for theta in (first, second)]
                equations.append(means[0] - means[1])
            equations.append(first - second)
        equations += [part.args[0] - part.args[1] for part in self.parts(expression, Greater)]
        equations += [part.base for part in self.parts(expression, sympy.Pow)]
        equations += [part.args[0] - 1 for part in self.parts(expression, Log)]
        equations += [factor for part in self.parts(expression, sympy.Mul) for factor in part.args]
        equations += [x + sign * y for x, y in combinations(variables, 2) for sign in (-1, 1)]
        equations += [expression, *(x - landmark for x in variables for landmark in landmarks)]
        found = []
        for equation in dict.fromkeys(equations):
            for x in variables:
                rest, term = equation.as_independent(x, as_Add=True)
                slope, factor = term.as_coeff_Mul()
                if factor == x and rest.free_symbols <= expression.free_symbols:
                    found.append((x, -rest / slope))
        return list(dict.fromkeys(found))
