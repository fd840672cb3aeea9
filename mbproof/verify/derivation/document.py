"""A derivation as a JSON document and as a report."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import sympy

from mbproof.exact.listing import Listing, Renamed, leaves
from mbproof.exact.ring import Expr, nested
from mbproof.exact.text.notation import LINE_WIDTH, Notation, relation, width
from mbproof.exact.tidy import Tidier, substitute
from mbproof.files.models import DERIVATION_FORMAT, DERIVATION_VERSION
from mbproof.files.writing import json_text
from mbproof.model.numbers import exact_text, to_sympy
from mbproof.report.renderers.escape import Tex
from mbproof.report.renderers.tex import Part, Written, prefix_of, render, write_report
from mbproof.report.verdict import Check
from mbproof.verify.derivation.constant_section import (
    constant_checks,
    constant_section,
    constants_json,
)
from mbproof.verify.derivation.deriving import Derivation

# Nobody reads a formula past these sizes; the report then points to the JSON.
_MAX_TERMS = 50
_MAX_WIDTH = 12 * LINE_WIDTH
_MAX_DIGITS = 45
_MAX_ENTRIES = 16
_MAX_ROUNDED = 12
# A matrix may be shrunk a little to fit the line.
_MAX_MATRIX_WIDTH = 100


def write_derivation(
    derivation: Derivation, folder: Path, name: str, pdf: bool
) -> tuple[dict[str, Any], Written]:
    """Write derivations/NAME.json and the report; return that document and what was written."""
    document, path = derivation_document(derivation, name), folder / "derivations" / f"{name}.json"
    title = f"The exponential family of {name}"
    body = derivation_part(derivation, name)
    written = write_report(folder, name, title, body, pdf, beside={path: json_text(document)})
    return document, Written((path, *written.paths), written.note)


def all_checks(derivation: Derivation) -> tuple[Check, ...]:
    return (*derivation.checks, *constant_checks(derivation.model))


def derivation_document(derivation: Derivation, name: str) -> dict[str, Any]:
    model, listing, printed = derivation.model, derivation.listing, derivation.printed
    latex = Notation(listing.tilt)
    document = {
        "format": DERIVATION_FORMAT,
        "version": DERIVATION_VERSION,
        "name": name,
        "model": model.to_dict(),
        "symbols": printed.symbols,
        "definitions": [
            {
                "name": symbol.name,
                "kind": "largest real root" if symbol in listing.roots else "equals",
                "text": printed.definitions[symbol.name],
                "latex": definition_latex(listing, symbol, latex),
            }
            for symbol in listing.definitions
        ],
        "formulas": {
            key: {"text": printed.formulas[key], "latex": latex(formula)}
            for key, formula in listing.formulas.items()
        },
        "verdicts": [asdict(check) for check in all_checks(derivation)],
    }
    if model.has_values:
        document["conditions"] = [asdict(c) | {"holds": c.holds} for c in model.conditions]
        document["mean_range"] = [*map(exact_text, model.mean_range)]
        document["constants"] = constants_json(model)
    return document


def definition_latex(listing: Listing, symbol: Expr, latex: Notation) -> Tex:
    return Tex(f"{latex(symbol)} {relation(listing, symbol)} {latex(listing.definitions[symbol])}")


def derivation_part(derivation: Derivation, name: str) -> Part:
    model, tilt = derivation.model, derivation.listing.tilt
    page = _Page(derivation.listing)
    constant = constant_section(model, prefix_of(name))
    figures = dict(constant.figures)
    if model.has_values:
        from mbproof.verify.derivation.figure import family_figure

        figures["family"] = family_figure(model)
    values = {model.symbols[k]: to_sympy(v) for k, v in model.parameters.items() if v is not None}
    text = render(
        "derivation.tex",
        name=name,
        prefix=prefix_of(name),
        model=model,
        tilt=tilt,
        page=page,
        tex=page.latex,
        formulas=derivation.family.formulas,
        numbering=tuple(map(str, range(model.size))),
        factor=_written_factor(derivation),
        keys=derivation.listing.formulas,
        values=Tex(", ".join(f"${page.latex(k)} = {page.short(v)}$" for k, v in values.items())),
        mean_range=[page.short(to_sympy(end)) for end in model.mean_range]
        if model.has_values
        else [],
        constant=constant.text,
        checks=all_checks(derivation),
    )
    return Part(text, figures)


def _written_factor(derivation: Derivation) -> Any:
    """χ, with no name in it that the listing has written out."""
    listing, factor = derivation.listing, derivation.family.formulas.factor
    tilt = listing.tilt
    if len(factor) > _MAX_TERMS:
        return factor
    meanings = {
        name: value for name, value in tilt.meanings.items() if name not in listing.definitions
    }
    return substitute(Tidier(tilt, factor).polynomial(factor), meanings)


class _Page:
    """Sets formulas in turn, each after the definitions that it is the first to need."""

    def __init__(self, listing: Listing) -> None:
        self.listing, self.latex = listing, Notation(listing.tilt, macros=True)
        # Partial derivatives of χ are clear from their names.
        self.shown = {name for name in listing.definitions if name.name.startswith("chi_")}
        self.uses_partials = bool(self.shown)
        to_show = (value for name, value in listing.definitions.items() if name not in self.shown)
        polynomials = (value for value in to_show if not isinstance(value, sympy.Basic))
        self.summarised = not all(map(_readable, polynomials))

    @property
    def inlines_entries(self) -> bool:
        return not all(self.uses(f"{v}_{x}") for v in "ab" for x in range(len(self.listing.tilt.P)))

    def symbol(self, name: str) -> Tex:
        return self.latex(self.listing.tilt.name(name))

    def uses(self, name: str) -> bool:
        return self.listing.tilt.name(name) in self.listing.definitions

    def also_called(self, name: str) -> str:
        """Defines a name by adding it to the left side of the next equation."""
        self.shown.add(self.listing.tilt.name(name))
        return f" = {self.symbol(name)}" if self.uses(name) else ""

    def short(self, value: Expr) -> Tex:
        """A value for a table or a sentence, rounded if it is long."""
        if width(value) <= LINE_WIDTH // 2:
            return self.latex(value)
        return Tex(rf"{sympy.latex(value.evalf(8))}\ldots" if value.is_number else r"\ldots")

    def define_adjugate(self) -> Tex:
        tilt = self.listing.tilt
        return self._definitions([tilt.name(f"{v}_{x}") for v in "ab" for x in range(len(tilt.P))])

    def define_root(self) -> Tex:
        return self._definitions([self.listing.tilt.root])

    def define_variables(self) -> Tex:
        tilt = self.listing.tilt
        return self._definitions(list(tilt.meanings))

    def _definitions(self, formulas: list[Any]) -> Tex:
        lines, omitted = [], {}
        for name in self.listing.needed_by(formulas):
            if name in self.shown:
                continue
            self.shown.add(name)
            value, left = self.listing.definitions[name], self.latex(name)
            left = Tex(r"\chi") if name in self.listing.roots else left
            if isinstance(value, sympy.Basic) or not self.summarised:
                lines.append(self.equation(left, value))
            else:
                omitted[f"${left}$"] = len(value)
        if omitted:
            names, terms = list(omitted), f"{max(omitted.values()):,} terms"
            names = names if len(names) <= 4 else [names[0], r"\dots", names[-1]]
            size = f"up to {terms} each" if len(names) > 1 else terms
            lines.insert(0, Tex(f"The JSON file writes out {', '.join(names)}, with {size}."))
        return Tex("\n".join(lines))

    def show(self, key: str, left: str, define: bool = True) -> Tex:
        formula = self.listing.formulas[key]
        before = self._definitions([formula]) if define else ""
        return Tex(f"{before}\n{self.equation(left, formula)}".strip())

    def generator(self) -> Tex:
        """P, rounded if its exact entries do not fit the line."""
        model = self.listing.tilt.model
        rows = model.P.tolist()
        if model.P.free_symbols or not 2 < model.size <= _MAX_ROUNDED or _fits(rows):
            return self.equation(r"\mbP", rows)
        body = r" \\ ".join(" & ".join(sympy.latex(p.evalf(3)) for p in row) for row in rows)
        array = (
            rf"\left(\begin{{array}}{{@{{}}{'l' * model.size}@{{}}}} {body} \end{{array}}\right)"
        )
        return Tex(rf"\mbformula{{\mbfit[2em]{{$\mbP \approx {array}$}}}}")

    def equation(self, left: str, value: Any) -> Tex:
        if not all(map(_readable, leaves(value))):
            return Tex(rf"\mbformula{{{left}\text{{ is too long to print; see the JSON file.}}}}")
        if not isinstance(value, list):
            return Tex(rf"\mbformula{{{left} = {self.latex.breakable(value)}}}")
        rows = value if isinstance(value[0], list) else [value]
        if _fits(rows):
            return self._matrix(left, rows, is_vector=rows is not value)
        if rows is not value and max(map(width, value)) <= LINE_WIDTH // 3:
            entries = r",\allowbreak\ ".join(map(self.latex, value))
            return Tex(rf"\mbformula{{{left} = \Bigl({entries}\Bigr)}}")
        if len(rows) * len(rows[0]) > _MAX_ENTRIES:
            return Tex(rf"\mbformula{{{left}\text{{ is written out in the JSON file.}}}}")
        return Tex(
            "\n".join(
                self.equation(f"{left}({x}, {y})" if rows is value else f"{left}({y})", entry)
                for x, row in enumerate(rows)
                for y, entry in enumerate(row)
            )
        )

    def _matrix(self, left: str, rows: list[list[Expr]], is_vector: bool) -> Tex:
        cells = [[rf"\displaystyle {self.latex(entry)}" for entry in row] for row in rows]
        if is_vector:
            inside = r",\ ".join(cells[0])
        else:
            body = r" \\[2ex] ".join(" & ".join(row) for row in cells)
            inside = rf"\begin{{array}}{{@{{}}{'c' * len(rows)}@{{}}}} {body} \end{{array}}"
        return Tex(rf"\mbformula{{\mbfit[2em]{{${left} = \left({inside}\right)$}}}}")


def _fits(rows: list[list[Expr]]) -> bool:
    across = sum(max(column) + 3 for column in zip(*nested(width, rows), strict=True))
    return bool(across <= _MAX_MATRIX_WIDTH and len(rows) <= 20)


def _readable(value: Any) -> bool:
    if isinstance(value, sympy.Basic):
        return width(value) <= _MAX_WIDTH and all(width(n) <= _MAX_DIGITS for n in value.atoms())
    polynomial = value.polynomial if isinstance(value, Renamed) else value
    return len(polynomial) <= _MAX_TERMS and all(
        coefficient.height_bits() * 3 // 10 <= _MAX_DIGITS // 2
        for coefficient in polynomial.coeffs()
    )
