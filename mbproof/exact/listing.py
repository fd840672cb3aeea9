"""Everything derived, as it is printed: named definitions in order, then the formulas over them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sympy

from mbproof.exact.formulas import Definitions, Formulas, at_lambda
from mbproof.exact.means import MeanFormulas
from mbproof.exact.ring import Expr, Tilt, nested
from mbproof.exact.tidy import substitute

IN_THETA = (
    "perron_root",
    "log_perron",
    "left_vector",
    "right_vector",
    "transition",
    "stationary",
    "mean",
    "variance",
)


@dataclass(frozen=True)
class Listing:
    """A name in `roots` is the largest real root of its definition; any other equals it."""

    tilt: Tilt
    definitions: Definitions
    roots: frozenset[Expr]
    formulas: dict[str, Any]

    def needed_by(self, formulas: Any) -> list[Expr]:
        """The names that a formula, or a nested list of them, rests on, in order."""
        wanted = {name for formula in leaves(formulas) for name in self.tilt.symbols_in(formula)}
        for name in reversed(self.definitions):
            if name in wanted:
                wanted |= self.tilt.symbols_in(self.definitions[name])
        return [name for name in self.definitions if name in wanted]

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
    results = {key: getattr(formulas, key) for key in (*IN_THETA, "kl_rate")}
    weights = {z: tilt.meanings[z] for z in tilt.steps}
    of_root = weights | (formulas.closed_root or {tilt.root: formulas.factor})
    to_lambda = {tilt.theta: tilt.lam} | {name: at_lambda(tilt, name) for name in of_root}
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
            {name: tilt.name(f"{name.name.rstrip('_')}_{i}") for name in (tilt.mu, *varying)}
            for i in (1, 2)
        )
        definitions |= _copies(tilt, varying, first) | _copies(tilt, varying, second)
        results["kl_mean"] = means.divergence(*(_replacer(names) for names in (first, second)))
    if constant is not None:
        results["explicit_constant"] = constant
    listing = _without_unused(Listing(tilt, definitions, frozenset(roots), results))
    if not all(isinstance(value, sympy.Expr) for value in listing.definitions.values()):
        return listing
    # With no large polynomial about, e^θ reads better than a name for it.
    return _inline(listing, [*tilt.meanings, *(to_lambda[z] for z in weights)])


def _replacer(values: Definitions) -> Callable[[Expr], Expr]:
    return lambda expression: substitute(expression, values)


def _copies(tilt: Tilt, definitions: Definitions, names: dict[Expr, Expr]) -> Definitions:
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


def _without_unused(listing: Listing) -> Listing:
    used = listing.needed_by(list(listing.formulas.values()))
    definitions = {name: listing.definitions[name] for name in used}
    return Listing(listing.tilt, definitions, listing.roots, listing.formulas)


def _inline(listing: Listing, names: Iterable[Expr]) -> Listing:
    values: Definitions = {}
    for name in names:
        if name in listing.definitions:
            values[name] = substitute(listing.definitions[name], values)
    replace = _replacer(values)
    return Listing(
        listing.tilt,
        {name: replace(value) for name, value in listing.definitions.items() if name not in values},
        listing.roots,
        {key: nested(replace, formula) for key, formula in listing.formulas.items()},
    )
