"""A lemma that spares the proofs every product of two large polynomials.

Let M = ρI − T, and let Ma and bM be multiples of χ. Differentiate Ma = 0 along the root and
multiply by b: this gives ρχ_ρ Σ fab + χ_θ Σ ab = 0. If Ma = χe₀ as polynomials, differentiating
in ρ alone gives Σ ab = b₀χ_ρ too. The premises are linear in a and b, so cheap to check exactly.
"""

from mbproof.exact.field import Element, Field, add, multiply, subtract
from mbproof.exact.formulas import Formulas


def pairing_lemma(formulas: Formulas, field: Field) -> list[Element]:
    """Elements that are zero modulo χ; none if a premise fails."""
    tilt, chi, of, times = formulas.tilt, formulas.factor, field.of, field.budget.multiply
    a, b, states = formulas.spectrum.right, formulas.spectrum.left, range(len(tilt.P))
    root, T = tilt.variables[tilt.root], tilt.entries
    is_adjugate = True
    for x in states:
        column = root * a[x] - sum(times(T[x][y], a[y]) for y in states)
        row = root * b[x] - sum(times(T[y][x], b[y]) for y in states)
        if not (field.is_zero(of(column)) and field.is_zero(of(row))):
            return []
        is_adjugate &= column == (tilt.zero if x else chi)
    pairs = [multiply(of(a[x]), of(b[x])) for x in states]
    rewards = [of(tilt.by_theta(weight) / weight) for weight in tilt.weights]
    moment = multiply(of(root), add(*map(multiply, rewards, pairs)))
    by_root, by_theta = of(chi.derivative(0)), of(tilt.by_theta(chi))
    total = multiply(of(b[0]), by_root) if is_adjugate else field.collapse(add(*pairs))
    return [subtract(add(*pairs), total), add(multiply(moment, by_root), multiply(by_theta, total))]
