"""The characteristic polynomial of the tilted matrix, and its eigenvectors from the adjugate."""

from dataclasses import dataclass
from math import lcm, prod
from operator import mul

from flint import fmpq_mpoly, fmpz_mpoly_ctx

from mbproof.exact.budget import Budget, size_of
from mbproof.exact.ring import Poly, TiltedMatrix


@dataclass(frozen=True)
class Spectrum:
    """`factor` is the monic irreducible factor of det(ρI − P̃) that holds the Perron root.

    At that root, `right` and `left` are eigenvectors with no zero entry. Where the factor is the
    `whole` determinant, they are exactly column 0 and row 0 of the adjugate.
    """

    factor: Poly
    right: list[Poly]
    left: list[Poly]
    whole: bool


def spectrum_of(tilt: TiltedMatrix, budget: Budget) -> Spectrum:
    determinant, right, left = _faddeev_leverrier(tilt, budget)
    factor = _perron_factor(tilt, determinant, budget)
    if factor == determinant:
        return Spectrum(factor, right, left, whole=True)
    right, left = (_lowest_terms(vector, factor, budget) for vector in (right, left))
    return Spectrum(factor, right, left, whole=False)


def _faddeev_leverrier(tilt: TiltedMatrix, budget: Budget) -> tuple[Poly, list[Poly], list[Poly]]:
    """The determinant, and the first column and row of the adjugate.

    Each step multiplies by the matrix's own small entries, never by another large polynomial.
    Every term is a sum of minors, so the product of the rows' denominators makes it whole, and
    whole numbers need no gcd.
    """
    states = range(len(tilt.P))
    integers = fmpz_mpoly_ctx.get(("x", len(tilt.symbols)), "lex")

    def whole(polynomial: Poly) -> Poly:
        return integers.from_dict({powers: c.p for powers, c in polynomial.terms()})

    denominators = [lcm(*(int(c.q) for p in row for c in p.coeffs())) for row in tilt.P]
    rows = [
        [(k, whole(p * denominator)) for k, p in enumerate(row) if p]
        for row, denominator in zip(tilt.P, denominators, strict=True)
    ]
    weights, root = [*map(whole, tilt.weights)], integers.gen(0)
    zero, scale = integers.constant(0), prod(denominators)
    times = budget.multiply if any(len(p) > 1 for row in tilt.P for p in row) else mul
    determinant, column, first_row = zero + scale, [zero for _ in states], [zero for _ in states]
    term = [[determinant if x == y else zero for y in states] for x in states]
    for step in range(1, len(states) + 1):
        column = [root * column[x] + term[x][0] for x in states]
        first_row = [root * first_row[y] + term[0][y] for y in states]
        size = 0
        for y in states:
            weighted = [weights[k] * term[k][y] for k in states]
            # The last step is needed only for its trace.
            for x in states if step < len(states) else [y]:
                total = sum([times(p, weighted[k]) for k, p in rows[x]], zero)
                term[x][y] = total / denominators[x]
            size += size_of(term[y][y]) * len(states)
            budget.check(size)
        coefficient = -sum((term[x][x] for x in states), zero) / step
        determinant = root * determinant + coefficient
        for x in states:
            term[x][x] += coefficient
        budget.finished = f"{step} of the determinant's {len(states)} steps"

    def exact(polynomial: Poly) -> Poly:
        return fmpq_mpoly(polynomial, tilt.context) / scale

    budget.finished = "the determinant"
    return exact(determinant), [*map(exact, column)], [*map(exact, first_row)]


def _perron_factor(tilt: TiltedMatrix, determinant: Poly, budget: Budget) -> Poly:
    determinant /= determinant.term_content()  # the eigenvalue 0
    # A monic polynomial that is irreducible at one point is irreducible: the usual, cheap case.
    point = {index: index * index + 1 for index in range(1, len(tilt.symbols))}
    _, factors = determinant.subs(point).factor()
    if [multiplicity for _, multiplicity in factors] == [1]:
        return determinant
    budget.check(20 * size_of(determinant))
    # The Perron root is simple and analytic in θ, so it stays in the factor where it starts.
    (factor,) = (factor for factor, _ in determinant.factor()[1] if not tilt.at_zero(factor))
    return factor / factor.leading_coefficient()


def _lowest_terms(vector: list[Poly], factor: Poly, budget: Budget) -> list[Poly]:
    def checked(polynomial: Poly) -> Poly:
        budget.check(20 * size_of(polynomial))
        return polynomial

    for _ in range(2):
        common = vector[0]
        for entry in vector:
            common = common.gcd(checked(entry))
        vector = [checked(entry / common) % factor for entry in vector]
    return [entry / vector[0].leading_coefficient() for entry in vector]
