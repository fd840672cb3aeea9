"""A model as a matrix of polynomials, so that no radical is ever needed.

With the rewards shifted by a base b, each weight e^{θ(f(y) − b)} is a power of a variable z.
Parameters, and whatever else is not a polynomial, such as √2, are further variables: an identity
that holds for all their values holds for the true ones.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, cmp_to_key
from math import gcd, lcm
from typing import Any, TypeAlias

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from mbproof.exact.names import Names
from mbproof.model import Model

# SymPy has no types to check against, and python-flint's leave out mixed arithmetic.
Expr: TypeAlias = Any
Poly: TypeAlias = Any
_MIN_GRID = 5


class Ring:
    """Polynomials over the rationals in these SymPy symbols, the first of which leads.

    The first `varying` symbols change with θ, and the rest are parameters and constants.
    """

    def __init__(self, symbols: Sequence[Expr], varying: int = 1) -> None:
        self.symbols, self.varying = tuple(symbols), varying
        self.context = fmpq_mpoly_ctx.get(("x", len(symbols)), "lex")
        self.variables: dict[Expr, Poly] = dict(zip(symbols, self.context.gens(), strict=True))
        self.zero: Poly = self.context.constant(0)
        self.one: Poly = self.context.constant(1)

    def poly(self, expression: Expr) -> Poly:
        if expression.is_Rational:
            return self.context.constant(to_fmpq(expression))
        if expression.is_Symbol:
            return self.variables[expression]
        if expression.is_Pow:
            return self.poly(expression.base) ** int(expression.exp)
        result = self.zero if expression.is_Add else self.one
        for part in map(self.poly, expression.args):
            result = result + part if expression.is_Add else result * part
        return result

    def expression(self, value: Poly | Expr, values: Sequence[Expr] | None = None) -> Expr:
        """In SymPy, with the variables replaced by `values` if they are given."""
        if not isinstance(value, fmpq_mpoly):
            return value
        bases = values or self.symbols
        return sympy.Add(
            *(
                monomial(to_rational(coefficient), zip(bases, map(int, powers), strict=True))
                for powers, coefficient in value.terms()
            )
        )

    def symbols_in(self, value: Poly | Expr) -> set[Expr]:
        if isinstance(value, fmpq_mpoly):
            return {s for s, k in zip(self.symbols, value.degrees(), strict=True) if k > 0}
        return set(value.free_symbols)

    def collect(self, polynomial: Poly, leading: int = 1) -> dict[tuple[int, ...], Poly]:
        """The coefficients of the monomials in the first `leading` variables."""
        groups: dict[tuple[int, ...], dict[tuple[int, ...], Any]] = {}
        for powers, coefficient in polynomial.terms():
            rest = (0,) * leading + tuple(powers[leading:])
            groups.setdefault(tuple(map(int, powers[:leading])), {})[rest] = coefficient
        return {powers: self.context.from_dict(terms) for powers, terms in groups.items()}


def monomial(coefficient: Expr, powers: Iterable[tuple[Expr, int]]) -> Expr:
    """The product of these powers. Of plain symbols, it is built without SymPy's costly rules."""
    exponents: dict[Expr, int] = {}
    for base, exponent in powers:
        exponents[base] = exponents.get(base, 0) + exponent
    exponents = {base: k for base, k in exponents.items() if k}
    if not (
        coefficient.is_Rational and coefficient.p and all(base.is_Symbol for base in exponents)
    ):
        return sympy.Mul(coefficient, *(base**k for base, k in exponents.items()))
    factors = [
        base if k == 1 else sympy.Pow(base, k, evaluate=False) for base, k in exponents.items()
    ]
    factors.sort(key=cmp_to_key(sympy.Basic.compare))
    return sympy.Mul(
        *([] if coefficient is sympy.S.One else [coefficient]), *factors, evaluate=False
    )


def to_fmpq(number: Expr) -> Any:
    return fmpq(int(number.p), int(number.q))


def to_rational(number: Any) -> Expr:
    return sympy.Rational(int(number.p), int(number.q))


def nested(convert: Callable[[Any], Any], values: Any) -> Any:
    """`convert` applied to a formula, or to each entry of a vector or matrix of them."""
    return [nested(convert, v) for v in values] if isinstance(values, list) else convert(values)


class TiltedMatrix(Ring):
    """The tilted matrix, e^{θb} · P[x][y] · weights[y], in the variables (root, z…, atoms…)."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.name = Names(model.symbols)
        self.theta, self.lam, self.mu = map(self.name, ("theta", "lam", "mu"))
        self.atoms: dict[Expr, Expr] = {}
        rows = [[self._atomize(entry) for entry in row] for row in model.P.tolist()]
        rewards = [sympy.expand(self._atomize(sympy.expand(reward))) for reward in model.f]
        self.base, steps, exponents = _lattice(rewards)
        self.root = self.name("rho" if self.base == 0 and self.name("rho").name == "rho" else "r")
        labels = ["z"] if len(steps) == 1 else [f"z_{i + 1}" for i in range(len(steps))]
        self.steps = dict(zip(map(self.name, labels), steps, strict=True))
        constants = [*model.symbols.values(), *self.atoms.values()]
        super().__init__([self.root, *self.steps, *constants], varying=1 + len(steps))
        self.meanings = {name: atom for atom, name in self.atoms.items()}
        for z, step in self.steps.items():
            self.meanings[z] = sympy.exp(step.xreplace(self.meanings) * self.theta)
        self.rewards = [self.poly(reward) for reward in rewards]
        self.weights = [self.variables[self.symbols[1 + i]] ** k for i, k in exponents]
        self.P = [[self.poly(entry) for entry in row] for row in rows]
        for row in self.P:
            # The row sums to 1, but perhaps only through a relation such as √2² = 2.
            last = max(y for y, entry in enumerate(row) if entry)
            row[last] += 1 - sum(row, self.zero)

    def _atomize(self, expression: Expr) -> Expr:
        if expression.is_Rational or expression.is_Symbol:
            return expression
        if expression.is_Add:
            return sympy.Add(*map(self._atomize, expression.args))
        factors = [factor.as_base_exp() for factor in sympy.Mul.make_args(expression)]
        if all(
            k.is_Integer and k > 0 and (base.is_Rational or base.is_Symbol or base.is_Add)
            for base, k in factors
        ):
            return sympy.Mul(*(self._atomize(base) ** k for base, k in factors))
        coefficient, atom = expression.as_coeff_Mul()
        return coefficient * self.atoms.setdefault(atom, self.name(f"c_{len(self.atoms) + 1}"))

    @cached_property
    def entries(self) -> list[list[Poly]]:
        """The matrix, without its factor e^{θb}."""
        return [[p * weight for p, weight in zip(row, self.weights, strict=True)] for row in self.P]

    def by_theta(self, polynomial: Poly) -> Poly:
        """The partial derivative in θ, with the root held fixed."""
        total = self.zero
        for index, (z, step) in enumerate(self.steps.items(), start=1):
            total += polynomial.derivative(index) * (self.variables[z] * self.poly(step))
        return total

    def at_zero(self, polynomial: Poly) -> Poly:
        """The value at θ = 0, where the root and every z are 1."""
        return polynomial.subs(dict.fromkeys(range(self.varying), 1))


def _lattice(rewards: list[Expr]) -> tuple[Expr, list[Expr], list[tuple[int, int]]]:
    """The base b, the step of each variable, and each weight as (variable, exponent)."""
    distinct = list(dict.fromkeys(rewards))
    unit = (distinct[1] - distinct[0]).as_content_primitive()[1]
    unit = -unit if unit.could_extract_minus_sign() else unit
    places = [reward - distinct[0] for reward in rewards]
    places = places if unit == 1 else [sympy.cancel(place / unit) for place in places]
    if not all(place.is_Rational for place in places):
        base = sympy.S.Zero if 0 in distinct else distinct[0]
    else:
        lowest = min(places)
        base = rewards[places.index(lowest)]
        scale = lcm(*(int(place.q) for place in places))
        multiples = [int((place - lowest) * scale) for place in places]
        step = gcd(*multiples)
        # One variable is better until its degree passes the number of subsets of the rewards.
        if sum(multiples) // step <= min(5_000, max(20 * len(rewards), 2 ** len(distinct))):
            return base, [unit * sympy.Rational(step, scale)], [(0, k // step) for k in multiples]
    # Each further variable doubles the formulas, so rewards that do share a grid share one.
    grid, spacing = _on_a_grid(rewards)
    base, steps = (min(grid), [spacing]) if grid else (base, [])
    others = [reward for reward in distinct if reward != base and reward not in grid]
    place = {base: (0, 0)} | {reward: (0, int((reward - base) / spacing)) for reward in grid}
    place |= {reward: (index, 1) for index, reward in enumerate(others, start=len(steps))}
    return base, steps + [reward - base for reward in others], [place[r] for r in rewards]


def _on_a_grid(rewards: list[Expr]) -> tuple[list[Expr], Expr]:
    """The roundest rewards that share a coarse grid, if there are many, and its spacing."""
    grid: list[Expr] = []
    spacing = sympy.S.Zero
    for reward in sorted({r for r in rewards if r.is_Rational}, key=lambda r: (r.q, abs(r), r)):
        wider = [*grid, reward]
        finer = spacing.gcd(reward - wider[0])
        if sum(r - min(wider) for r in rewards if r in wider) <= 20 * len(rewards) * finer:
            grid, spacing = wider, finer
    return (grid if len(grid) >= _MIN_GRID else []), spacing
