"""The formulas of a family, as short expressions over named subexpressions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy

from mbproof.exact.budget import Budget
from mbproof.exact.field import Field
from mbproof.exact.ring import Expr, Poly, TiltedMatrix
from mbproof.exact.spectrum import Spectrum, spectrum_of
from mbproof.exact.tidy import Tidier, quotient, readable

# Each name's value, in the order of their use.
Definitions = dict[Expr, Any]


@dataclass(frozen=True)
class Formulas:
    """What is proved, printed and evaluated.

    `tilt.root` is the largest real root of `factor`. Where it has a closed form, `closed_root`
    defines it, and `radical` gives the square root in that form as a polynomial in the root.
    `eigenvectors` are the spectrum's right and left ones, over the `definitions`.
    """

    tilt: TiltedMatrix
    factor: Poly
    spectrum: Spectrum
    closed_root: Definitions
    radical: Definitions
    definitions: Definitions
    eigenvectors: list[list[Expr]]
    perron_root: Expr
    log_perron: Expr
    left_vector: list[Expr]
    right_vector: list[Expr]
    transition: list[list[Expr]]
    stationary: list[Expr]
    mean: Expr
    variance: Expr
    kl_rate: Expr

    def field(self, budget: Budget) -> Field:
        return Field(self.tilt, self.factor, self.radical | self.definitions, budget)


@dataclass(frozen=True)
class MeanFormulas:
    """Formulas in `tilt.mu`, over `definitions`.

    `z` is e^{θh} at θ(μ). A*(μ) is the sum of weight · log(ratio) over `logarithms`.
    `transition` is given for two states with a positive matrix. Otherwise `square_root` gives the
    square root in `z`, if there is one, as a quotient of polynomials in z and the mean.
    """

    definitions: Definitions
    z: Expr
    theta_of: Expr
    logarithms: list[tuple[Expr, Expr]]
    transition: list[list[Expr]] | None = None
    square_root: tuple[Poly, Poly] | None = None

    @property
    def conjugate(self) -> Expr:
        return sympy.Add(*(weight * sympy.log(ratio) for weight, ratio in self.logarithms))

    def divergence(self, first: Callable[[Expr], Expr], second: Callable[[Expr], Expr]) -> Expr:
        """D(μ₁‖μ₂), given how to write a formula at each of the two means."""
        terms = (first(w) * sympy.log(first(r) / second(r)) for w, r in self.logarithms)
        return sympy.Add(*terms)


def derive_formulas(tilt: TiltedMatrix, budget: Budget) -> Formulas:
    spectrum = spectrum_of(tilt, budget)
    root, size = tilt.root, len(tilt.P)
    tidier = Tidier(tilt, spectrum.factor)
    definitions: Definitions = {}

    def named(name: str, value: Any) -> Expr:
        is_formula = isinstance(value, sympy.Expr)
        # A coefficient that is written out gets multiplied into every other number.
        if is_formula or len(value) > 1:
            is_short = is_formula and value.is_Atom
        else:
            is_short = bool(tidier.closed_root) or all(c == 1 for c in value.coeffs())
        if is_short:
            return tilt.expression(value)
        same = (n for n, old in definitions.items() if type(old) is type(value) and old == value)
        symbol = next(same, tilt.name(name))
        definitions[symbol] = value
        return symbol

    a = [named(f"phi_{x}", entry) for x, entry in enumerate(spectrum.right)]
    b = [named(f"psi_{x}", entry) for x, entry in enumerate(spectrum.left)]
    by = {"rho": root.name, "theta": tilt.theta.name}
    chi = {
        key: named("_".join(["chi", *(by[part] for part in key.split("_"))]), value)
        for key, value in _partials(tilt, spectrum).items()
    }
    total = named("Psi", sympy.Add(*b))
    # The adjugate has rank one and trace χ_ρ, which spares a sum of large products.
    pairing = a[0] * chi["rho"] if spectrum.whole else sum(a[x] * b[x] for x in range(size))
    pairing = pairing if spectrum.whole else named("N", pairing)
    slope = -chi["theta"] / (root * chi["rho"])
    nu = named("nu", slope)
    curvature = chi["theta_theta"] + 2 * root * nu * chi["rho_theta"]
    curvature += root**2 * nu**2 * chi["rho_rho"]
    weights = [tilt.expression(weight) for weight in tilt.weights]

    tidy = tidier.over(definitions, budget)
    nu = tidy(nu)
    results: dict[str, Any] = {
        "left_vector": [tidy(quotient([b[x]], [total])) for x in range(size)],
        "right_vector": [tidy(quotient([a[x], total], [pairing])) for x in range(size)],
        "transition": [
            [
                tidy(quotient([readable(tilt, p), weights[y], a[y]], [root, a[x]]))
                for y, p in enumerate(row)
            ]
            for x, row in enumerate(tilt.P)
        ],
        "stationary": [tidy(quotient([a[x], b[x]], [pairing])) for x in range(size)],
        "variance": tidy(-(nu**2) - curvature / (root * chi["rho"])),
    }
    at_lambda = tilt.name.indexed(root, "lam")
    return Formulas(
        tilt,
        spectrum.factor,
        spectrum,
        tidier.closed_root,
        tidier.radical,
        definitions,
        eigenvectors=[a, b],
        perron_root=sympy.exp(tilt.base * tilt.theta) * root,
        log_perron=tilt.base * tilt.theta + sympy.log(root),
        mean=tilt.base + (nu if tidier.applies else slope),
        kl_rate=sympy.log(at_lambda) - sympy.log(root) - (tilt.lam - tilt.theta) * nu,
        **results,
    )


def _partials(tilt: TiltedMatrix, spectrum: Spectrum) -> dict[str, Poly]:
    """What implicit differentiation of χ(ρ(θ), θ) = 0 needs."""
    by_rho, by_theta = spectrum.factor.derivative(0), tilt.by_theta(spectrum.factor)
    return {
        "rho": by_rho,
        "theta": by_theta,
        "rho_rho": by_rho.derivative(0),
        "rho_theta": by_theta.derivative(0),
        "theta_theta": tilt.by_theta(by_theta),
    }
