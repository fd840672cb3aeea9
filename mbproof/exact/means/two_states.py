"""The formulas in the mean for a positive matrix on two states."""

import sympy

from mbproof.exact.budget import Budget
from mbproof.exact.field import ONE, Field, subtract
from mbproof.exact.formulas import Definitions, Formulas, MeanFormulas
from mbproof.exact.proofs import Residuals, decide
from mbproof.exact.ring import Ring
from mbproof.exact.tidy import product, substitute
from mbproof.report.verdict import Check


def derive(formulas: Formulas) -> MeanFormulas:
    """The mean fixes π, so a member has one unknown left: the flow j from one state to the other.

    Tilting keeps the cross ratio k of the four entries, which makes j the root of a quadratic.
    """
    tilt = formulas.tilt
    P = [[tilt.expression(entry) for entry in row] for row in tilt.P]
    ((_, step),) = tilt.steps.items()
    low, high = (0, 1) if tilt.weights[0] == 1 else (1, 0)
    k, s, j, share = map(tilt.name, ("k", "s", "j", "t"))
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


def prove(formulas: Formulas, means: MeanFormulas, budget: Budget) -> Check:
    """Putting z(μ) and ρ(μ) into the formulas in θ gives back μ and P_μ."""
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
