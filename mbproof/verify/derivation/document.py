"""A derivation as a JSON document and as a report."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from mbproof.exact.text.notation import Notation
from mbproof.exact.text.page import Page
from mbproof.exact.text.pasting import definition_latex
from mbproof.files.models import DERIVATION_FORMAT, DERIVATION_VERSION
from mbproof.files.writing import json_text
from mbproof.model.loading import title_of
from mbproof.model.numbers import exact_text
from mbproof.report.renderers.latex import latex
from mbproof.report.renderers.tex import TexPart, Written, prefix_of, render, write_report
from mbproof.verify.derivation.constant_section import constant_section, constants_json
from mbproof.verify.derivation.curves import family_figure
from mbproof.verify.derivation.deriving import Derivation
from mbproof.verify.derivation.model_section import example_values, model_blocks

_CAPTION = (
    "The log-Perron root, the mean between the ends of its range (dotted), the stationary law and "
    "the rate function"
)


def write_derivation(
    derivation: Derivation, folder: Path, name: str, pdf: bool
) -> tuple[dict[str, Any], Written]:
    """Write derivations/NAME.json and the report; return that document and what was written."""
    document, path = derivation_document(derivation, name), folder / "derivations" / f"{name}.json"
    title = f"The exponential family of {title_of(derivation.model)}"
    body = derivation_part(derivation, name)
    return document, write_report(
        folder, name, title, body, pdf, beside={path: json_text(document)}
    )


def derivation_document(derivation: Derivation, name: str) -> dict[str, Any]:
    model, listing, printed = derivation.model, derivation.family.listing, derivation.printed
    notation = Notation(listing.tilt)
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
                "latex": definition_latex(listing, symbol, notation),
            }
            for symbol in listing.definitions
        ],
        "formulas": {
            key: {"text": printed.formulas[key], "latex": notation(formula)}
            for key, formula in listing.formulas.items()
        },
        "verdicts": [asdict(check) for check in derivation.verdicts],
    }
    if model.has_values:
        document["conditions"] = [asdict(c) | {"holds": c.holds} for c in model.conditions]
        document["mean_range"] = [*map(exact_text, model.mean_range)]
        document["constants"] = constants_json(model)
    return document


def derivation_part(derivation: Derivation, name: str) -> TexPart:
    """The blocks that the derivation describes itself with, and the template's explanations."""
    family, model, prefix = derivation.family, derivation.model, prefix_of(name)
    page = Page(family.listing, family.formulas)
    constant, figure = constant_section(page, prefix), latex([])
    if model.has_values:
        values = (", at ", *example_values(page)) if model.parameters else ()
        figure = latex([family_figure(model, (_CAPTION, *values, "."))], prefix)
    text = render(
        "derivation.tex",
        name=name,
        prefix=prefix,
        model=model,
        page=page,
        typeset=lambda blocks: latex(blocks).text,
        is_numbered=model.states == tuple(map(str, range(model.size))),
        model_blocks=model_blocks(page.tilt),
        figure=figure.text,
        constant=constant.text,
        verdicts=derivation.verdict_table(),
    )
    return TexPart(text, {**constant.figures, **figure.figures})
