"""θ(μ) where eliminating the root from χ = 0 and A′ = μ leaves at most a quadratic in a power of z.

The square root s in its solution is, along the family, a rational function of z and μ. Its square
has no repeated factor and is never negative, so it has no zero inside the range of the means.
The sign of s is therefore the same for all θ, and can be read off at θ = −∞ or at θ = 0.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import combinations
from math import gcd, lcm, prod

import sympy
from flint import fmpq

from mbproof.exact.budget import Budget
from mbproof.exact.field import ONE, Field
from mbproof.exact.formulas import Definitions, Formulas, MeanFormulas
from mbproof.exact.proofs import Residuals, decide, is_principal_root
from mbproof.exact.ring import Expr, Poly, Ring, to_fmpq, to_rational
from mbproof.exact.tidy import divide, is_small, product, readable, substitute, weight
from mbproof.report.verdict import Check

# More monomials in the root and z give an eliminant of high degree, at a cost with no bound.
_MAX_MONOMIALS = 6
_Z, _MEAN = 1, 2


class _MeanRing(Ring):
    """Polynomials in the root, z, the mean and the parameters.

    Unless the rewards are rational, t = (μ − base)/step stands in for the mean.
    """

    def __init__(self, formulas: Formulas) -> None:
        self.formulas, tilt = formulas, formulas.tilt
        ((self.z, self.step),) = tilt.steps.items()
        self.share = product(tilt.mu - tilt.base, 1 / self.step)
        is_plain = tilt.base.is_Rational and self.step.is_Rational
        self.mean = tilt.mu if is_plain else tilt.name("t")
        self.definitions: Definitions = {} if is_plain else {self.mean: self.share}
        super().__init__([tilt.root, self.z, self.mean, *tilt.symbols[2:]], varying=3)
        offset, scale = map(to_fmpq, (tilt.base, self.step)) if is_plain else (0, 1)
        self.chi = chi = self.poly(tilt.expression(formulas.factor))
        by_root, by_z = (self.variables[self.symbols[i]] * chi.derivative(i) for i in (0, _Z))
        self.mean_fraction = offset * by_root - scale * by_z, by_root
        # The root grows like a power of z at each end, which χ's Newton polygon gives.
        (degree, *_), *lower = chi.monoms()
        means = [offset + scale * fmpq(j, degree - i) for i, j, *_ in lower]
        self.ends = min(means), max(means)

    def field(self, definitions: Definitions, budget: Budget) -> Field:
        """The functions of θ, in which the mean is A′."""
        formulas = self.formulas
        known = formulas.radical | formulas.definitions | {formulas.tilt.mu: formulas.mean}
        return Field(formulas.tilt, formulas.factor, known | self.definitions | definitions, budget)

    @cached_property
    def positives(self) -> list[Poly]:
        """P's entries, its rows summed over equal rewards, and the sums of two of those."""
        tilt = self.formulas.tilt
        parts = [p for row in tilt.P for p in row]
        for row in tilt.P:
            pairs = list(zip(row, tilt.weights, strict=True))
            parts += [sum(p for p, w in pairs if w == level) for level in tilt.weights]
        found = [*map(self.poly, dict.fromkeys(tilt.expression(p) for p in parts if p))]
        found += [p + q for p, q in combinations(found, 2)]
        return [p for p in found if not p.is_constant()]

    def sign(self, polynomial: Poly) -> int:
        """Of a polynomial in the parameters, for all their values; 0 if none can be shown."""
        for positive in [] if polynomial.is_constant() else self.positives:
            while not polynomial % positive:
                polynomial /= positive
        if not (polynomial and polynomial.is_constant()):
            return 0
        return 1 if polynomial.leading_coefficient() > 0 else -1

    def sign_along_family(self, top: Poly, bottom: Poly) -> int:
        """Of a quotient in z and the mean that keeps one sign; 0 if it cannot be shown."""
        least = prod(self.sign(p.subs({_Z: 0, _MEAN: self.ends[0]})) for p in (top, bottom))
        start = [p.subs({0: 1, _Z: 1}) for p in self.mean_fraction]
        if least or not all(p.is_constant() for p in start):
            return least
        mean = (start[0] / start[1]).coeffs() or [0]
        return prod(self.sign(p.subs({_Z: 1, _MEAN: mean[0]})) for p in (top, bottom))

    def is_never_zero(self, polynomial: Poly) -> bool:
        """Inside the range of the means, for all values of the parameters."""
        for factor, _ in polynomial.factor()[1]:
            if self.symbols_in(factor) == {self.mean}:
                roots = sympy.Poly(self.expression(factor), self.mean).real_roots()
                low, high = map(to_rational, self.ends)
                if any(low < root < high for root in roots):
                    return False
            elif all(positive % factor for positive in self.positives):
                return False
        return True


def derive(formulas: Formulas) -> MeanFormulas | None:
    tilt = formulas.tilt
    if not (len(tilt.steps) == 1 and formulas.closed_root and is_small(formulas.factor)):
        return None
    if len(tilt.collect(formulas.factor, 2)) > _MAX_MONOMIALS:
        return None
    ring = _MeanRing(formulas)
    top, bottom = ring.mean_fraction
    eliminant = ring.chi.resultant(ring.variables[ring.mean] * bottom - top, 0)
    field = ring.field({}, Budget())
    for equation, _ in eliminant.factor()[1]:
        degrees = equation.degrees()
        period = gcd(*(int(powers[_Z]) for powers in equation.monoms()))
        is_solvable = degrees[_MEAN] and 0 < degrees[_Z] <= 2 * period
        if is_solvable and field.is_zero(field.of(ring.expression(equation))):
            return _solved(ring, equation, period)
    return None


def _solved(ring: _MeanRing, equation: Poly, period: int) -> MeanFormulas | None:
    tilt, terms = ring.formulas.tilt, ring.collect(equation, 2)
    a, b, c = (ring.zero + terms.get((0, k * period), 0) for k in (2, 1, 0))
    write, definitions, square_root = partial(readable, ring), dict(ring.definitions), None
    sign = -1 if write(b).as_coeff_Mul()[0] < 0 else 1
    forms = [(_without_minus(write(-sign * c), ring.mean), write(sign * b))]
    if a:
        slope = 2 * a * ring.variables[ring.z] ** period + b
        outside = _square_part(b**2 - 4 * a * c)
        outside *= ring.sign_along_family(slope, outside)
        if not outside:
            return None
        s, square_root = tilt.name("s"), (slope, outside)
        definitions[s] = sympy.sqrt(min(_radicands(ring, a, b, c, outside), key=weight))
        scale = gcd(*(int(k.p) for part in (2 * a, b, outside) for k in part.coeffs()))
        scale *= -1 if write(a).could_extract_minus_sign() else 1
        radical = product(write(outside / scale), s)
        forms = [
            (radical + write(-b / scale), write(2 * a / scale)),
            (write(-2 * c / scale), radical + write(b / scale)),
        ]
    safe = [value for value in (divide(*form) for form in forms) if _is_defined(ring, value)]
    if not safe:
        return None
    at_mean = {name: tilt.name.indexed(name, "mu") for name in (ring.z, *ring.formulas.closed_root)}
    z = at_mean[ring.z]
    definitions[z] = safe[0] ** sympy.Rational(1, period)
    for name, closed in ring.formulas.closed_root.items():
        definitions[at_mean[name]] = substitute(closed, at_mean)
    logarithms = [(ring.share, z), (-sympy.S.One, at_mean[tilt.root])]
    return MeanFormulas(definitions, z, sympy.log(z) / ring.step, logarithms, None, square_root)


def _square_part(polynomial: Poly) -> Poly:
    """Squares come out with their sign, which keeps the root analytic where they vanish."""
    content, factors = polynomial.factor()
    number = to_fmpq(sympy.sqrt(abs(to_rational(content))).as_coeff_Mul()[0])
    return prod((factor ** (k // 2) for factor, k in factors), start=polynomial**0 * number)


def _radicands(ring: Ring, a: Poly, b: Poly, c: Poly, outside: Poly) -> Iterator[Expr]:
    """Ways to write (b² − 4ac)/outside²."""
    radicand = (b**2 - 4 * a * c) / outside**2
    constant = radicand.subs({_MEAN: 0})
    yield readable(ring, radicand)
    yield readable(ring, constant) + readable(ring, radicand - constant)
    if outside.is_constant():
        yield readable(ring, b / outside) ** 2 + readable(ring, -4 * a * c / outside**2)


def _without_minus(value: Expr, mean: Expr) -> Expr:
    """2μ − 1, not −(1 − 2μ)."""
    number, factors = value.as_coeff_mul()
    sums = [factor for factor in factors if factor.is_Add and factor.has(mean)]
    if number > 0 or not sums:
        return value
    return product(-number, *(-factor if factor == sums[0] else factor for factor in factors))


def _is_defined(ring: _MeanRing, value: Expr) -> bool:
    """Since z is finite and positive, the two sides of its fraction can only vanish together."""
    parts = (part for part in sympy.fraction(value) if part.free_symbols <= set(ring.symbols))
    return any(ring.is_never_zero(ring.poly(part)) for part in parts)


def prove(formulas: Formulas, means: MeanFormulas, budget: Budget) -> Check:
    """At μ = A′(θ), each name in the mean takes the value that it has at θ."""
    tilt, ring = formulas.tilt, _MeanRing(formulas)
    s, of_theta = tilt.name("s"), [ring.z, *formulas.closed_root]
    meant = {tilt.name.indexed(name, "mu"): name for name in of_theta}
    if means.square_root:
        meant[s] = divide(*map(ring.expression, means.square_root))
    field = ring.field(
        meant | {n: v for n, v in means.definitions.items() if n not in meant}, budget
    )

    def residuals() -> Residuals:
        for name in meant:
            value = means.definitions[name]
            order = lcm(*(int(power.exp.q) for power in value.atoms(sympy.Pow)))
            yield f"the closed form of {name}", field.of(value**order - name**order)
            yield f"the sign of {name}", {} if order == 1 or is_principal_root(value) else ONE
            if name == means.z:
                power = sympy.Mul(*(factor**order for factor in sympy.Mul.make_args(value)))
                yield f"the denominator of {name}", {} if _is_defined(ring, power) else ONE
        if means.square_root:
            _, factors = ring.poly(means.definitions[s] ** 2).factor()
            is_positive = ring.sign_along_family(*means.square_root) > 0
            yield (
                f"the branch of {s}",
                {} if is_positive and all(k == 1 for _, k in factors) else ONE,
            )
        # A* = θμ − A = (μ − base)/step · log z − log ρ.
        yield "θ(μ)", field.of(sympy.exp(sympy.cancel(means.theta_of * ring.step)) - ring.z)
        expected = [(ring.share, ring.z), (-1, tilt.root)]
        for stated, true in zip(means.logarithms, expected, strict=True):
            yield "a weight in A*", field.of(stated[0] - true[0])
            yield "a ratio in A*", field.of(stated[1] - true[1])

    statement = "the member at θ(μ) has mean μ, and A*(μ) = θμ − A(θ) there"
    return decide("mean_parameter", statement, field, residuals)
