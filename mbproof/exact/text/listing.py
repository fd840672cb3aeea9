"""Everything derived, as it is printed: named definitions in order, then the formulas over them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sympy
from flint import fmpq_mpoly

from mbproof.exact.formulas import Definitions, Formulas, MeanFormulas
from mbproof.exact.ring import Expr, Poly, TiltedMatrix, nested
from mbproof.exact.tidy import MAX_READABLE_TERMS, collected, readable, substitute
from mbproof.model.member import THETA_METHODS

# A dozen lines. Nobody reads more, and tidying costs more than deriving.
_MAX_CHARACTERS = 800


@dataclass(frozen=True)
class Listing:
    """A name in `roots` is the largest real root of its definition; any other equals it.

    `written_out` holds the names that are not printed, with what stands in their place.
    """

    tilt: TiltedMatrix
    definitions: Definitions
    roots: frozenset[Expr]
    formulas: dict[str, Any]
    written_out: Definitions

    def needed_by(self, formulas: Any) -> list[Expr]:
        """The names that a formula, or a nested list of them, rests on, in order."""
        wanted = {name for formula in leaves(formulas) for name in self.tilt.symbols_in(formula)}
        for name in reversed(self.definitions):
            if name in wanted:
                wanted |= self.tilt.symbols_in(self.definitions[name])
        return [name for name in self.definitions if name in wanted]

    def polynomial(self, polynomial: Poly) -> Any:
        """A polynomial of the model's, written like the definitions."""
        value = _written(self.tilt, polynomial)
        return substitute(value, self.written_out) if isinstance(value, sympy.Expr) else value

    def inlined(self, formula: Any) -> Any:
        """The formula with no names left in it, or None if one of them cannot be written out."""
        values: Definitions = {}
        for name in self.needed_by(formula):
            if name in self.roots or not isinstance(self.definitions[name], sympy.Expr):
                return None
            values[name] = substitute(self.definitions[name], values)
        return nested(lambda entry: substitute(entry, values), formula)


@dataclass(frozen=True)
class Renamed:
    """A large polynomial with other symbols for its variables."""

    polynomial: Any
    symbols: tuple[Expr, ...]

    @property
    def free_symbols(self) -> set[Expr]:
        return {s for s, k in zip(self.symbols, self.polynomial.degrees(), strict=True) if k > 0}


def leaves(values: Any) -> Iterator[Any]:
    if isinstance(values, list):
        for value in values:
            yield from leaves(value)
    else:
        yield values


def listing_of(formulas: Formulas, means: MeanFormulas | None, constant: Expr | None) -> Listing:
    tilt = formulas.tilt
    results = {key: getattr(formulas, key) for key in ("perron_root", *THETA_METHODS, "kl_rate")}
    # Where χ is too long to read, tidying the rest would only cost time.
    written = partial(_written, tilt, is_wanted=_is_readable(formulas.factor))
    weights = {z: tilt.meanings[z] for z in tilt.steps}
    of_root = weights | (formulas.closed_root or {tilt.root: written(formulas.factor)})
    to_lambda = {tilt.theta: tilt.lam} | {name: tilt.name.indexed(name, "lam") for name in of_root}
    definitions = tilt.meanings | of_root | formulas.definitions | _copies(tilt, of_root, to_lambda)
    roots = () if formulas.closed_root else (tilt.root, to_lambda[tilt.root])
    if means:
        definitions |= means.definitions
        results["theta_of"] = means.theta_of
        if means.transition:
            results["transition_of"] = means.transition
        results["conjugate"] = means.conjugate
        varying = _depending_on(tilt.mu, means.definitions)
        first, second = (
            {name: tilt.name.indexed(name, i) for name in varying} | {tilt.mu: tilt.name(f"mu_{i}")}
            for i in (1, 2)
        )
        definitions |= _copies(tilt, varying, first) | _copies(tilt, varying, second)
        results["kl_mean"] = means.divergence(
            partial(substitute, values=first), partial(substitute, values=second)
        )
    if constant is not None:
        results["explicit_constant"] = constant
    listing = Listing(tilt, definitions, frozenset(roots), results, {})
    used = {name: definitions[name] for name in listing.needed_by(list(results.values()))}
    listing = replace(listing, definitions={n: written(value) for n, value in used.items()})
    if not all(isinstance(value, sympy.Expr) for value in listing.definitions.values()):
        return listing
    # Where no polynomial has a name, e^θ reads better than z.
    is_closed = not roots and all(isinstance(value, sympy.Expr) for value in used.values())
    steps = [*weights, *(to_lambda[z] for z in weights)] if is_closed else []
    return _write_out(listing, definitions, [*tilt.atoms.values(), *steps])


def _is_readable(polynomial: Poly) -> bool:
    if len(polynomial) > MAX_READABLE_TERMS:
        return False
    return bool(sum(5 + 0.6 * c.height_bits() for c in polynomial.coeffs()) <= _MAX_CHARACTERS)


def _written(tilt: TiltedMatrix, value: Any, is_wanted: bool = True) -> Any:
    """A short polynomial as a person would write it. χ stays monic in the root."""
    if not (is_wanted and isinstance(value, fmpq_mpoly) and _is_readable(value)):
        return value
    is_monic = value and not any(value.monomial(0)[1:]) and value.leading_coefficient() == 1
    keeps_whole = is_monic and [multiplicity for _, multiplicity in value.factor()[1]] == [1]
    written = (collected if keeps_whole else readable)(tilt, value)
    # The proofs are about the polynomial, so they cover its text only if the two are equal.
    if tilt.poly(written) != value:
        raise ArithmeticError(f"{written} is not the polynomial that it stands for")
    return written


def _copies(tilt: TiltedMatrix, definitions: Definitions, names: dict[Expr, Expr]) -> Definitions:
    symbols = tuple(names.get(symbol, symbol) for symbol in tilt.symbols)
    return {
        names[name]: substitute(value, names)
        if isinstance(value, sympy.Expr)
        else Renamed(value, symbols)
        for name, value in definitions.items()
    }


def _depending_on(symbol: Expr, definitions: Definitions) -> Definitions:
    found: Definitions = {}
    for name, value in definitions.items():
        if value.free_symbols & {symbol, *found}:
            found[name] = value
    return found


def _write_out(listing: Listing, definitions: Definitions, names: list[Expr]) -> Listing:
    """Without those names, and without any that would only stand for another name or a number."""
    values: Definitions = {}
    for name in names:
        values[name] = substitute(definitions[name], values)
    kept: Definitions = {}
    for name, value in listing.definitions.items():
        if name not in values:
            value = substitute(value, values)
            (values if value.is_Atom and name != listing.tilt.root else kept)[name] = value
    write = partial(substitute, values=values)
    formulas = {key: nested(write, formula) for key, formula in listing.formulas.items()}
    return replace(listing, definitions=kept, formulas=formulas, written_out=values)
