"""The family in terms of its mean, where that has a closed form."""

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd

import sympy

from mbproof.exact.budget import Budget
from mbproof.exact.field import ONE, Field, subtract
from mbproof.exact.formulas import Definitions, Formulas
from mbproof.exact.proofs import Residuals, decide
from mbproof.exact.ring import Expr, Ring
from mbproof.exact.tidy import is_small, product, substitute
from mbproof.report.verdict import Check

# More monomials in the root and z give an eliminant of high degree, at a cost with no bound.
_MAX_MONOMIALS = 6


@dataclass(frozen=True)
class MeanFormulas:
    """Formulas in `tilt.mu`, over `definitions`.

    `z` is e^{θh} at θ(μ). A*(μ) is the sum of weight · log(ratio) over `logarithms`.
    `transition` is given for two states with a positive matrix.
    """

    definitions: Definitions
    z: Expr
    theta_of: Expr
    logarithms: list[tuple[Expr, Expr]]
    transition: list[list[Expr]] | None = None

    @property
    def conjugate(self) -> Expr:
        return sympy.Add(*(weight * sympy.log(ratio) for weight, ratio in self.logarithms))

    def divergence(self, first: Callable[[Expr], Expr], second: Callable[[Expr], Expr]) -> Expr:
        """D(μ₁‖μ₂), given how to write a formula at each of the two means."""
        terms = (first(w) * sympy.log(first(r) / second(r)) for w, r in self.logarithms)
        return sympy.Add(*terms)


def derive_mean_formulas(formulas: Formulas) -> MeanFormulas | None:
    tilt = formulas.tilt
    if len(tilt.P) == 2 and tilt.model.is_positive:
        return _from_flow(formulas)
    if not (len(tilt.steps) == 1 and formulas.closed_root and is_small(formulas.factor)):
        return None
    is_sparse = len(tilt.collect(formulas.factor, 2)) <= _MAX_MONOMIALS
    return _by_elimination(formulas) if is_sparse else None


def _from_flow(formulas: Formulas) -> MeanFormulas:
    """The mean fixes π, so a member has one unknown left: the flow j from one state to the other.

    Tilting keeps the cross ratio k of the four entries, which makes j the root of a quadratic.
    """
    tilt = formulas.tilt
    P = [[tilt.expression(entry) for entry in row] for row in tilt.P]
    ((_, step),) = tilt.steps.items()
    low, high = (0, 1) if tilt.weights[0] == 1 else (1, 0)
    k, s, j, share = map(tilt.name, ("k", "s", "j", "w"))
    law = {high: share, low: 1 - share}
    equation = (law[0] - j) * (law[1] - j) - k * j**2
    a, b, c = map(sympy.factor, sympy.Poly(equation, j).all_coeffs())
    a, c = sympy.expand(a), share * sympy.cancel(c / share)
    definitions: Definitions = {
        share: (tilt.mu - tilt.base) / step,
        k: P[0][0] * P[1][1] / (P[0][1] * P[1][0]),
        s: sympy.sqrt(b**2 + product(sympy.Integer(4), -a, c)),
        j: 2 * c / (s - b),  # the root that leaves all four flows positive
    }
    member = [[1 - j / law[x] if x == y else j / law[x] for y in (0, 1)] for x in (0, 1)]
    plain: Definitions = {}
    for name, value in definitions.items():
        definitions[name] = value = substitute(value, plain)
        if value.is_Atom or (name == j and s in plain):
            plain[name] = value
    inlined = {name: value.doit() for name, value in plain.items()}
    member = [[entry.xreplace(inlined) for entry in row] for row in member]
    stays = [product(member[x][x], 1 / P[x][x]) for x in (0, 1)]
    z = product(stays[high], P[low][low], 1 / member[low][low])
    return MeanFormulas(
        {name: value for name, value in definitions.items() if name not in plain},
        z,
        sympy.log(z) / step,
        [(substitute(law[x], plain), stays[x]) for x in (low, high)],
        member,
    )


def _by_elimination(formulas: Formulas) -> MeanFormulas | None:
    """Eliminate the root from χ = 0 and A′ = μ, and solve for z if a square root is enough."""
    tilt = formulas.tilt
    ((z, step),) = tilt.steps.items()
    share = tilt.name("w")
    ring = Ring([*tilt.symbols, share])
    chi = ring.poly(tilt.expression(formulas.factor))
    by_root, by_z = (ring.variables[ring.symbols[i]] * chi.derivative(i) for i in (0, 1))
    eliminant = chi.resultant(by_z + ring.variables[share] * by_root, 0)
    top, bottom = (ring.expression(p.subs({0: 1, 1: 1})) for p in (-by_z, by_root))
    start = {z: sympy.S.One, share: top / bottom}
    factors = [ring.expression(factor) for factor, _ in eliminant.factor()[1]]
    through = [f for f in factors if f.has(z) and f.has(share) and not sympy.cancel(f.subs(start))]
    if len(through) != 1:
        return None
    terms = sympy.Poly(through[0], z).as_dict()
    period = gcd(*(power for (power,) in terms))
    coefficients = [terms.get((k,), sympy.S.Zero) for k in range(max(terms)[0], -1, -period)]
    if len(coefficients) == 2:
        solution = sympy.factor(-coefficients[1] / coefficients[0])
    elif (
        len(coefficients) == 3
        and through[0].free_symbols == {z, share}
        and start[share].is_Rational
    ):
        # The root grows like a power of z at each end, which χ's Newton polygon gives.
        (degree, *_), *lower = chi.monoms()
        slopes = [sympy.Rational(int(j), int(degree - i)) for i, j, *_ in lower]
        solution = _analytic_root(coefficients, share, start[share], [min(slopes), max(slopes)])
    else:
        return None
    if solution is None:
        return None
    scaled = (tilt.mu - tilt.base) / step
    value = substitute(solution, {share: scaled}) ** sympy.Rational(1, period)
    at_mean = {
        name: tilt.name(f"{name.name.rstrip('_')}_mu") for name in (z, *formulas.closed_root)
    }
    definitions: Definitions = {at_mean[z]: value}
    for name, closed in formulas.closed_root.items():
        definitions[at_mean[name]] = substitute(closed, at_mean)
    logarithms = [(scaled, at_mean[z]), (-sympy.S.One, at_mean[tilt.root])]
    return MeanFormulas(definitions, at_mean[z], sympy.log(at_mean[z]) / step, logarithms)


def _analytic_root(coefficients: list[Expr], w: Expr, start: Expr, ends: list[Expr]) -> Expr:
    """The root of a quadratic that is 1 at `start`, in a form with no 0/0 between the `ends`."""
    a, b, c = coefficients
    radicand, factors = sympy.factor_list(b**2 - 4 * a * c)
    outside = sympy.S.One
    for factor, multiplicity in factors:
        # Squares come out with their sign, which keeps the root analytic where they vanish.
        outside *= factor ** (multiplicity // 2)
        radicand *= factor ** (multiplicity % 2)

    def vanishes_inside(polynomial: Expr) -> bool:
        roots = sympy.Poly(polynomial, w).real_roots()
        return any(ends[0] < root < ends[1] for root in roots)

    radical = outside * sympy.sqrt(radicand)
    signs = [sign for sign in (1, -1) if (sign * radical - b - 2 * a).subs(w, start) == 0]
    if len(signs) != 1:
        return None
    if not vanishes_inside(a):
        return (signs[0] * radical - b) / sympy.factor(2 * a)
    return None if vanishes_inside(c) else sympy.factor(2 * c) / (-signs[0] * radical - b)


def prove_mean_formulas(formulas: Formulas, means: MeanFormulas, budget: Budget) -> Check:
    """For two states: putting z(μ) and ρ(μ) into the formulas in θ gives back μ and P_μ."""
    tilt, member = formulas.tilt, means.transition
    assert member is not None
    ((z, _),) = tilt.steps.items()
    s = tilt.name("s")
    ring = Ring([s, tilt.mu, *tilt.symbols[2:]])
    (low_weight, low_ratio), (high_weight, high_ratio) = means.logarithms
    in_theta = {k: tilt.expression(v) for k, v in (formulas.radical | formulas.definitions).items()}
    definitions = means.definitions | in_theta | {z: means.z, tilt.root: 1 / low_ratio}
    field = Field(ring, ring.variables[s], definitions, budget)
    if s in means.definitions:
        field = Field(
            ring, field.fraction(field.of(s**2 - definitions[s] ** 2))[0], definitions, budget
        )

    def residuals() -> Residuals:
        yield "χ at z(μ) and ρ(μ)", field.of(tilt.expression(formulas.factor))
        # The other root of the quadratic passes every other test, but has a flow where π is 0.
        low = tilt.weights.index(tilt.one)
        flow = member[low][1 - low]
        for name in reversed(means.definitions):
            flow = flow.xreplace({name: means.definitions[name]})
        yield "the flow at the end of the range", {} if flow.subs(tilt.mu, tilt.base) == 0 else ONE
        yield "the mean at θ(μ), less μ,", field.of(formulas.mean - tilt.mu)
        for x in (0, 1):
            for y in (0, 1):
                in_z = field.of(formulas.transition[x][y])
                yield f"entry ({x}, {y})", subtract(in_z, field.of(member[x][y]))
        # A* = θμ − A = w log z − log ρ, where w = (μ − b)/h and ρ is one over the first ratio.
        yield "θ(μ)", field.of(sympy.exp(means.theta_of * tilt.steps[z]) - z)
        yield "the second ratio in A*", field.of(high_ratio - z * low_ratio)
        yield "the sum of the weights in A*", field.of(low_weight + high_weight - 1)
        yield "the weight of log z", field.of(high_weight * tilt.steps[z] + tilt.base - tilt.mu)

    statement = "the member at θ(μ) is as stated and has mean μ, and A*(μ) = θμ − A(θ) there"
    return decide("mean_parameter", statement, field, residuals)
