"""Proofs, for all θ and all values of the parameters, that the formulas are the family's.

Each takes the formulas as they are printed, and lists differences that must reduce to zero modulo
the root's polynomial. Denominators divide products of entries of P, of the adjugate, of ρ and of
∂χ/∂ρ, none of which vanishes at the Perron root.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from math import lcm

import sympy

from mbproof.exact.budget import Budget, BudgetError
from mbproof.exact.field import ONE, Element, Field, NotAlgebraicError, add, multiply, subtract
from mbproof.exact.formulas import Formulas
from mbproof.exact.pairing import pairing_lemma
from mbproof.exact.ring import Expr, Poly
from mbproof.report.verdict import Check, Verdict

# Smaller products are multiplied out, which needs no lemma.
_LARGE_TERMS = 200
# Pairs of (what is claimed, a difference that is zero if the claim holds).
Residuals = Iterator[tuple[str, Element]]


def decide(name: str, statement: str, field: Field, residuals: Callable[[], Residuals]) -> Check:
    count = 0
    try:
        for claim, residual in residuals():
            if not field.is_zero(residual):
                return Check(name, statement, Verdict.REFUTED, f"{claim} does not reduce to 0")
            count += 1
    except ZeroDivisionError:
        return Check(name, statement, Verdict.REFUTED, "a formula divides by zero")
    except NotAlgebraicError as error:
        return Check(name, statement, Verdict.UNDECIDED, f"{error} is not algebraic in the root")
    except BudgetError as error:
        return Check(name, statement, Verdict.UNDECIDED, str(error))
    counted = "1 identity reduces" if count == 1 else f"{count} identities reduce"
    return Check(name, statement, Verdict.PROVED, f"{counted} to 0 exactly")


def prove(formulas: Formulas, budget: Budget | None = None) -> tuple[Check, ...]:
    family = _Identities(formulas, budget or Budget())
    return tuple(
        decide(name, statement, family.field, getattr(family, name))
        for name, statement in STATEMENTS.items()
    )


STATEMENTS = {
    "perron_root": "the Perron root is as stated, and A is its logarithm",
    "right_eigenvector": "v is a right Perron vector of the tilted matrix, and Σ uv = 1",
    "left_eigenvector": "u is a left Perron vector of the tilted matrix, and Σ u = 1",
    "stochastic": "each member is stochastic: its rows sum to 1",
    "stationary": "π is stationary for the member, and sums to 1",
    "generator": "the member at θ = 0 is P",
    "mean": "A′ = μ = Σ fπ",
    "variance": "A″ is the variance as stated",
    "kl_rate": "the KL rate's definition equals its Bregman form",
}


def is_principal_root(value: Expr) -> bool:
    """Whether it is a product of positive numbers and principal roots, and so not negative."""
    factors = sympy.Mul.make_args(value)
    return all(f.is_positive or (f.is_Pow and not f.exp.is_Integer) for f in factors)


class _Identities:
    """Everything is divided by e^{θb}, so the root stands for ρ, and the weights for e^{θf}."""

    def __init__(self, formulas: Formulas, budget: Budget) -> None:
        self.formulas, self.tilt = formulas, formulas.tilt
        self.field = formulas.field(budget)
        self.of = self.field.of
        self.states = range(len(self.tilt.P))
        self.root = self.of(self.tilt.root)
        if len(formulas.factor) > _LARGE_TERMS:
            with suppress(BudgetError):  # the proofs that need the lemma then say so
                for zero in pairing_lemma(formulas, self.field):
                    self.field.learn_zero(zero)

    @cached_property
    def tilted(self) -> list[list[Element]]:
        return [[*map(self.of, row)] for row in self.tilt.entries]

    @cached_property
    def member(self) -> list[list[Element]]:
        return [[*map(self.of, row)] for row in self.formulas.transition]

    @cached_property
    def law(self) -> list[Element]:
        return [*map(self.of, self.formulas.stationary)]

    def perron_root(self) -> Residuals:
        formulas, tilt = self.formulas, self.tilt
        yield "χ at ρ = 1, θ = 0", self.of(tilt.at_zero(formulas.factor))
        shift = tilt.base * tilt.theta
        yield "ρ", subtract(self.of(formulas.perron_root * sympy.exp(-shift)), self.root)
        yield "A − log ρ", self.of(formulas.log_perron - shift - sympy.log(tilt.root))
        for name, value in formulas.closed_root.items():
            order = lcm(*(int(power.exp.q) for power in value.atoms(sympy.Pow)))
            yield f"the closed form of {name}", self.of(value**order - name**order)
            # The other branch has the same power. At the Perron root, ρ and ∂χ/∂ρ are positive.
            if order > 1:
                yield f"the sign of {name}", {} if self._is_principal(name, value) else ONE

    def _is_principal(self, name: Expr, value: Expr) -> bool:
        """Whether a closed form in radicals is positive, as is the name that it stands for."""
        if not is_principal_root(value):
            return False
        if name not in self.formulas.radical:
            return bool(name == self.tilt.root)
        ratio, rest = divmod(self.formulas.factor.derivative(0), self.formulas.radical[name])
        return not rest and len(ratio) == 1 and ratio.leading_coefficient() > 0

    def right_eigenvector(self) -> Residuals:
        u, v = ([*map(self.of, w)] for w in (self.formulas.left_vector, self.formulas.right_vector))
        for x in self.states:
            image = add(*map(multiply, self.tilted[x], v))
            yield f"row {x}", subtract(image, multiply(self.root, v[x]))
        yield "Σ uv − 1", subtract(add(*map(multiply, u, v)), ONE)

    def left_eigenvector(self) -> Residuals:
        u = [*map(self.of, self.formulas.left_vector)]
        for y in self.states:
            image = add(*(multiply(u[x], self.tilted[x][y]) for x in self.states))
            yield f"column {y}", subtract(image, multiply(self.root, u[y]))
        yield "Σ u − 1", subtract(add(*u), ONE)

    def stochastic(self) -> Residuals:
        for x in self.states:
            yield f"the sum of row {x}, less 1,", subtract(add(*self.member[x]), ONE)

    def stationary(self) -> Residuals:
        for y in self.states:
            inflow = add(*(multiply(self.law[x], self.member[x][y]) for x in self.states))
            yield f"the balance at state {y}", subtract(inflow, self.law[y])
        yield "Σ π − 1", subtract(add(*self.law), ONE)

    def generator(self) -> Residuals:
        at_zero = self.field.substitution(self.tilt.at_zero)
        for x in self.states:
            for y, entry in enumerate(self.tilt.P[x]):
                yield f"entry ({x}, {y})", subtract(at_zero(self.member[x][y]), self.of(entry))

    @cached_property
    def root_slope(self) -> Element:
        factor = self.formulas.factor
        by_theta, by_root = self.of(-self.tilt.by_theta(factor)), self.of(factor.derivative(0))
        return multiply(by_theta, self.field.power(by_root, -1))

    def _derivative(self, polynomial: Poly) -> Element:
        through_root = multiply(self.of(polynomial.derivative(0)), self.root_slope)
        return add(self.of(self.tilt.by_theta(polynomial)), through_root)

    def mean(self) -> Residuals:
        mean, log_root = self.of(self.formulas.mean), sympy.log(self.tilt.root)
        slopes = {
            self.tilt.theta: ONE,
            log_root: multiply(self.root_slope, self.field.power(self.root, -1)),
        }
        form = self.field.linear_form(self.formulas.log_perron, slopes)
        for term, coefficient in form.items():
            if drift := self.field.derivative(coefficient, self._derivative):
                yield f"the derivative of the coefficient of {term} in A", drift
        slope = add(*(multiply(form.get(term, {}), rate) for term, rate in slopes.items()))
        yield "A′ − μ", subtract(slope, mean)
        yield "Σ π − 1", subtract(add(*self.law), ONE)
        yield "μ − Σ fπ", subtract(subtract(mean, self.of(self.tilt.base)), self.excess)

    @cached_property
    def excess(self) -> Element:
        """Σ (f − b)π."""
        base = self.tilt.poly(self.tilt.base)
        return add(*map(multiply, (self.of(f - base) for f in self.tilt.rewards), self.law))

    def variance(self) -> Residuals:
        slope = self.field.derivative(self.of(self.formulas.mean), self._derivative)
        yield "μ′ − A″", subtract(slope, self.of(self.formulas.variance))

    def kl_rate(self) -> Residuals:
        """Once the member is the normalised tilt, at θ and so at λ, the logarithm of their ratio
        is (θ − λ)(f(y) − b) − log r(θ) + log r(λ) + g(y) − g(x), with g = log(v_θ/v_λ). Both sides
        are then linear in those terms, and each coefficient must agree.
        """
        tilt, v = self.tilt, [*map(self.of, self.formulas.right_vector)]
        for x in self.states:
            for y in self.states:
                normalised = multiply(self.member[x][y], self.root, v[x])
                yield f"entry ({x}, {y})", subtract(normalised, multiply(self.tilted[x][y], v[y]))
        # With rows that sum to 1 and a stationary π, the flows into and out of y both equal π(y),
        # so g(y) has coefficient zero, and each other term is averaged under π.
        yield from self.stochastic()
        yield from self.stationary()
        definition: dict[Expr, Element] = {
            tilt.theta: self.excess,
            tilt.lam: subtract({}, self.excess),
            sympy.log(tilt.root): subtract({}, ONE),
            sympy.log(tilt.name.indexed(tilt.root, "lam")): ONE,
        }
        stated = self.field.linear_form(self.formulas.kl_rate, definition)
        for term in (*definition, 1):
            difference = subtract(stated.get(term, {}), definition.get(term, {}))
            yield "a coefficient of θ, λ, A(θ), A(λ) or 1", difference
