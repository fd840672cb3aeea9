"""The formulas that the proposition on the family states."""

from dataclasses import dataclass, field, replace
from typing import Any

from mbproof.appendix.display import height, width
from mbproof.errors import UnverifiedError
from mbproof.exact.budget import Budget
from mbproof.exact.pairing import pairing_lemma
from mbproof.exact.ring import nested
from mbproof.exact.text.page import Line, Page
from mbproof.model import Model
from mbproof.report.blocks import Math
from mbproof.report.values import SYMBOLS
from mbproof.report.verdict import Verdict
from mbproof.verify.derivation.deriving import derive_family

# Past this many states, or this many digits of width, a reader is better served by a determinant.
_MAX_STATES = 8
_MAX_WIDTH = 450
_MAX_EXPLICIT_WIDTH = 85
_MAX_HEIGHT = 39


@dataclass
class FamilyFormulas:
    """Each list is empty where its formulas are too long for a paper, or were not found."""

    is_whole_determinant: bool = True
    is_linear: bool = False
    variables: list[Line] = field(default_factory=list)
    polynomial: list[Line] = field(default_factory=list)
    closed_root: list[Line] = field(default_factory=list)
    vectors: list[Line] = field(default_factory=list)
    entries: list[Line] = field(default_factory=list)
    explicit: list[Line] = field(default_factory=list)
    has_explicit_mean: bool = False
    in_mean: list[Line] = field(default_factory=list)
    names_in_mean: list[Line] = field(default_factory=list)


def family_formulas(model: Model, seconds: float) -> FamilyFormulas:
    if model.size > _MAX_STATES:
        return FamilyFormulas()
    page = _proved_page(model, seconds)
    listing, formulas, tilt = page.listing, page.formulas, page.tilt

    def lines(equations: list[tuple[Math, Any]]) -> list[Line]:
        found = [page.lines(left, value) for left, value in equations]
        whole = [line for some in found for line in some or ()]
        return whole if all(found) and width(whole) <= _MAX_WIDTH else []

    page.shown |= listing.roots
    chi = listing.polynomial(formulas.factor)
    found = FamilyFormulas(formulas.spectrum.whole, formulas.factor.degrees()[0] == 1)
    variables = page.definitions(list(tilt.meanings))
    found.variables = lines(variables)
    found.polynomial = lines([(page.symbol("chi"), chi)])
    if not found.polynomial or len(found.variables) < len(variables):
        return FamilyFormulas()
    found.closed_root = lines(page.definitions(tilt.root))
    if formulas.closed_root and not found.closed_root:
        return found

    spectrum = [formulas.spectrum.right, formulas.spectrum.left]
    vectors = page.vectors if page.names_vectors else nested(listing.polynomial, spectrum)
    entries = page.definitions(vectors) if page.names_vectors else []
    sides = (SYMBOLS["right_vector"], SYMBOLS["left_vector"])
    if lines([*zip(sides, vectors, strict=True), *entries]):
        found.vectors, found.entries = lines([*zip(sides, vectors, strict=True)]), lines(entries)
    else:
        page.shown -= set(formulas.definitions)

    for key in ("transition", "stationary", "mean"):
        formula = listing.formulas[key]
        is_plain = set(listing.needed_by(formula)) <= page.shown - page.partials
        written = lines([(SYMBOLS[key], formula)]) if is_plain else []
        if len(written) == 1 and width(written) <= _MAX_EXPLICIT_WIDTH:
            found.explicit += written
            found.has_explicit_mean |= key == "mean"

    if "theta_of" in listing.formulas:
        results = [(SYMBOLS[key], listing.formulas[key]) for key in ("theta_of", "conjugate")]
        names = page.definitions([formula for _, formula in results])
        if lines(results + names):
            found.in_mean, found.names_in_mean = lines(results), lines(names)
    return _shortened(found)


def _shortened(found: FamilyFormulas) -> FamilyFormulas:
    """Without the formulas that matter least, until the section will fit three pages."""
    spare: list[dict[str, Any]] = [
        {"explicit": [], "has_explicit_mean": False},
        {"in_mean": [], "names_in_mean": []},
        {"vectors": [], "entries": []},
    ]
    for emptied in spare:
        displays = [lines for lines in vars(found).values() if isinstance(lines, list)]
        if sum(map(height, displays)) > _MAX_HEIGHT:
            found = replace(found, **emptied)
    return found


def _proved_page(model: Model, seconds: float) -> Page:
    derivation = derive_family(model, seconds=seconds)
    for check in derivation.checks:
        if check.verdict in (Verdict.REFUTED, Verdict.UNDECIDED):
            raise UnverifiedError(
                f"It is {check.verdict} that {check.statement}: {check.evidence}."
            )
    formulas = derivation.family.formulas
    # Its premises are that the unscaled vectors, which the proposition shows, are eigenvectors.
    if not pairing_lemma(formulas, formulas.field(Budget(seconds))):
        raise UnverifiedError("The vectors from the adjugate were not shown to be eigenvectors.")
    return Page(derivation.family.listing, formulas)
