"""A claim's tree as a formula in the family's terms, and what must hold for it to be defined."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce

import sympy

from mbproof.errors import InputError, require_at_most
from mbproof.exact.ring import Expr
from mbproof.model.numbers import to_exact, to_sympy
from mbproof.verify.checker.language import CONSTANTS, FUNCTIONS, TAILS, Node
from mbproof.verify.checker.proving.regions import Region
from mbproof.verify.checker.proving.search import Prover
from mbproof.verify.checker.proving.shapes import INFINITIES
from mbproof.verify.checker.terms import Greater, Log, Supremum, Tail, ThetaOf, log_perron, spectral

MAX_POWER = 1000
_MAX_BITS = 1_000_000
_ORDERS = {"log_perron": 0, "mean": 1, "variance": 2}
_OUTSIDE = "a mean is outside the family's range"


class Undefined(Exception):
    """The claim has no value; the message says why."""


@dataclass(frozen=True)
class Condition:
    """`expression` is positive, or if not `strict` at least 0. Otherwise `failure` happens."""

    expression: Expr
    strict: bool
    failure: str


class Meaning:
    """`values` has a symbol or a number for each variable and parameter.

    A value is infinite only where a mean is exactly at an end of its range.
    """

    def __init__(self, prover: Prover, values: Mapping[str, Expr]) -> None:
        self._prover, self._shapes, self._values = prover, prover.shapes, values
        self._model = prover.shapes.model
        self._parameters = tuple(values[name] for name in self._model.symbols)
        self.conditions: list[Condition] = []

    def require_stochastic(self, free: Collection[Expr] = ()) -> None:
        """Parameters that are `free` take only the values at which the entries are defined."""
        values = dict(zip(self._shapes.parameters, self._parameters, strict=True))
        for entry in self._shapes.entries:
            failure = f"the entry {entry} of P is undefined"
            for part in self._shapes.parts(entry, (sympy.Pow, sympy.log)):
                if not part.args[0].free_symbols or part.has(*free):
                    continue
                base = part.args[0].xreplace(values)
                if not (part.is_Pow and part.exp.is_Integer):
                    self._require(base, failure, strict=not (part.is_Pow and part.exp.is_positive))
                elif part.exp < 0:
                    self._nonzero(base, failure)
            self._require(entry.xreplace(values), f"the entry {entry} of P is not positive")

    def margin(self, left: Expr, relation: str, right: Expr) -> Expr:
        """The side that should be greater, less the other. For infinite sides, only its sign."""
        if left in INFINITIES or right in INFINITIES:
            left, right = (sympy.Integer(INFINITIES.get(side, 0)) for side in (left, right))
        return right - left if "<" in relation else left - right

    def of(self, node: Node) -> Expr:
        if node.kind == "number":
            return to_sympy(to_exact(node.text))
        if node.kind == "name":
            is_given = node.text in self._values
            return self._values[node.text] if is_given else self._constant(CONSTANTS[node.text])
        parts = [self.of(part) for part in node.parts]
        if node.kind == "+":
            return self._sum(parts)
        if node.kind == "*":
            return self._product(parts)
        if node.kind in ("^", "sqrt"):
            return self._power(parts[0], parts[1] if node.kind == "^" else sympy.S.Half)
        if node.kind == "exp":
            return sympy.exp(parts[0])
        if node.kind == "log":
            return self._log(parts[0])
        if node.kind in ("abs", "max", "min"):
            sign = -1 if node.kind == "min" else 1
            parts += [-parts[0]] * (node.kind == "abs")
            return sign * reduce(_greater, (sign * part for part in parts))
        indices = [self.of(index) for index in node.indices]
        if node.kind in TAILS:
            return self._tail(1 if node.kind == "tail" else -1, parts[0], parts[1], indices[0])
        if self._model.has_values or self._prover.bounds.family.is_usable:
            self._model.require_mean_varies()
        if "m" in FUNCTIONS[node.kind][0]:
            return self._of_means(node.kind, parts)
        return self._of_thetas(node.kind, parts, [self._state(index) for index in indices])

    def sign(self, number: Expr) -> int | None:
        """Of a constant; None if it is too near 0 to tell."""
        if number.is_Rational:
            return int(sympy.sign(number))
        sign = self._prover.bounds.over(number, {}).sign
        return sign or (0 if self._prover.is_zero(number, Region({})) else None)

    def _require(self, expression: Expr, failure: str, strict: bool = True) -> None:
        if expression.free_symbols:
            self.conditions.append(Condition(expression, strict, failure))
        elif (sign := self.sign(expression)) is None or sign < strict:
            raise Undefined(failure if sign is not None else f"it may be that {failure}")

    def _nonzero(self, expression: Expr, failure: str) -> int:
        """Its sign at one point, which it must then keep."""
        sign = self._prover.bounds.over(expression, self._prover.generic).sign or 1
        self._require(sign * expression, failure)
        return sign

    def _sum(self, terms: list[Expr]) -> Expr:
        infinite = {term for term in terms if term in INFINITIES}
        if len(infinite) > 1:
            raise Undefined("it subtracts one infinity from another")
        return infinite.pop() if infinite else sympy.Add(*terms)

    def _product(self, factors: list[Expr]) -> Expr:
        if not any(factor in INFINITIES for factor in factors):
            return sympy.Mul(*factors)
        signs = (INFINITIES.get(f) or self._nonzero(f, "it multiplies ∞ by 0") for f in factors)
        return sympy.Mul(*signs) * sympy.oo

    def _power(self, base: Expr, exponent: Expr) -> Expr:
        is_plain = exponent.is_Rational and abs(exponent.p) <= MAX_POWER and exponent.q <= 100
        if not is_plain:
            if base == 0:
                self._require(exponent, "it takes a power of 0 that is not positive")
                return base
            logarithm = self._log(base, "it takes a general power of a number that is not positive")
            return sympy.exp(self._product([exponent, logarithm]))
        if base is -sympy.oo and exponent.q > 1:
            raise Undefined("it takes a root of a negative number")
        if base in INFINITIES:
            return base**exponent
        if exponent.q > 1:
            self._require(base, "it takes a root of a negative number", strict=False)
        if exponent < 0:
            self._nonzero(base, "it divides by zero")
        sizes = [max(n.p, -n.p, n.q).bit_length() for n in base.atoms(sympy.Rational)]
        require_at_most("bits of a power", int(max([0, *sizes]) * abs(exponent)), _MAX_BITS)
        degrees = [abs(part.exp) for part in base.atoms(sympy.Pow) if part.exp.is_Rational]
        require_at_most("the degree of a power", int(max([1, *degrees]) * abs(exponent)), MAX_POWER)
        return base**exponent

    def _log(
        self,
        argument: Expr,
        failure: str = "it takes the logarithm of a number that is not positive",
    ) -> Expr:
        if argument is sympy.oo:
            return argument
        self._require(sympy.S.Zero if argument in INFINITIES else argument, failure)
        return Log(argument)

    def _constant(self, name: str) -> Expr:
        model = self._model
        if name in ("pi", "e"):
            return sympy.pi if name == "pi" else sympy.E
        is_explicit = model.is_positive and (name == "C" or model.size == 2)
        if name == "C" and not is_explicit:
            raise InputError("C is defined only if every entry of P is positive; use Cstar")
        if not is_explicit:
            if model.symbols:
                raise InputError(f"{name} needs one value for each parameter, past two states")
            supremum = Supremum(int(name == "Γ"))
            if not self._prover.bounds.over(supremum, {}).is_bounded:
                raise InputError(f"{name} is infinite for this model, or has no known bound")
            return supremum
        if name != "Γ" and not model.symbols and model.explicit_constant:
            return to_sympy(model.explicit_constant.value)
        states = range(model.size)
        P = [[self._shapes.entry(x, y, self._parameters) for y in states] for x in states]
        if name == "Γ":
            ratio = P[0][0] * P[1][1] / (P[0][1] * P[1][0])
            return _greater(ratio, 1 / ratio)
        ratios = (P[y][z] / P[x][z] for x in states for y in states for z in states if x != y)
        return reduce(_greater, ratios)

    def _state(self, index: Expr) -> int:
        if not (index.is_Integer and 0 <= index < self._model.size):
            raise Undefined(f"an index is not one of the states 0 to {self._model.size - 1}")
        return int(index)

    def _tail(self, sign: int, n: Expr, mean: Expr, start: Expr) -> Expr:
        tails = self._prover.bounds.tails(sign)
        for count in (n, start):
            terms = [term.as_coeff_Mul() for term in sympy.Add.make_args(count)]
            names = self._prover.whole_variables
            if not all(weight.is_Integer and (x == 1 or x in names) for weight, x in terms):
                raise InputError(
                    "a tail's n and start are whole numbers, or sums of whole variables"
                )
        if mean in INFINITIES:
            raise Undefined("a tail's mean is infinite")
        self._require(n - 1, "a tail's n is less than 1", strict=False)
        for room in (start, self._model.size - 1 - start):
            self._require(room, "a tail's start is not one of the states", strict=False)
        return Tail(
            sign, n, n * (sign * mean - to_sympy(tails.least)) / to_sympy(tails.step), start
        )

    def _of_means(self, function: str, means: list[Expr]) -> Expr:
        if any(mean in INFINITIES for mean in means):
            raise Undefined(_OUTSIDE)
        thetas = [self._shapes.theta_of(mean, self._parameters) for mean in means]
        for index, (mean, theta) in enumerate(zip(means, thetas, strict=True)):
            # The first argument of a divergence may reach an end and leave it finite.
            may_touch = function != "theta_of" and not index and thetas[-1] not in INFINITIES
            if isinstance(theta, ThetaOf) and theta.args[0] == mean:
                for sign in (-1, 1):
                    self._require(sign * (self._shapes.end(sign) - mean), _OUTSIDE, not may_touch)
        if function == "theta_of":
            return thetas[0]
        other = thetas[1] if function == "kl_mean" else sympy.S.Zero
        return self._shapes.divergence(thetas[0], other, self._parameters)

    def _of_thetas(self, function: str, thetas: list[Expr], states: list[int]) -> Expr:
        theta, parameters = thetas[0], self._parameters
        if function == "kl_rate":
            return self._shapes.divergence(theta, thetas[1], parameters)
        if sign := INFINITIES.get(theta):
            if function not in ("mean", "variance"):
                raise Undefined(f"{function} is taken at an infinite θ")
            return self._shapes.end(sign) if function == "mean" else sympy.S.Zero
        if function in _ORDERS:
            return log_perron(_ORDERS[function], theta, *parameters)
        root = log_perron(0, theta, *parameters)
        if function == "perron_root":
            return sympy.exp(root)
        origin = (0,) * (1 + len(parameters))
        left, right = (
            [spectral(kind, x, origin)(theta, *parameters) for x in range(self._model.size)]
            for kind in ("left", "right")
        )
        x, y = states[0], states[-1]
        if function == "transition":
            values = dict(zip(self._shapes.parameters, parameters, strict=True))
            weight = sympy.exp(theta * self._model.f[y].xreplace(values) - root)
            return self._shapes.entry(x, y, parameters) * weight * right[y] / right[x]
        if function == "left_vector":
            return left[x]
        overlap = sum(u * v for u, v in zip(left, right, strict=True))
        return right[x] / overlap * (left[x] if function == "stationary" else 1)


def _greater(first: Expr, second: Expr) -> Expr:
    if first in INFINITIES or second in INFINITIES:
        return max(first, second, key=lambda value: INFINITIES.get(value, 0))
    return Greater(first, second)
