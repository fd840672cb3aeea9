"""One formula as LaTeX to paste, on as many lines as it needs to stay on the page."""

from mbproof.exact.ring import Expr
from mbproof.exact.text.listing import Listing
from mbproof.exact.text.notation import Notation
from mbproof.exact.text.page import table_width
from mbproof.report.renderers.breaking import broken
from mbproof.report.renderers.escape import Tex

# In digits, of which an article's line holds 69; the rest is for the user's own left side.
_ROOM = 56


def formula_latex(listing: Listing, key: str) -> Tex:
    """The formula whole if it fits a line, and else with the definitions that it needs below."""
    latex, formula = Notation(listing.tilt, widest=_ROOM - 16), listing.formulas[key]
    if (whole := listing.inlined(formula)) is not None:
        column = whole if isinstance(whole, list) else [whole]
        rows = [[*map(latex, row if isinstance(row, list) else [row])] for row in column]
        if table_width(rows) <= _ROOM:
            return latex(whole)
    parts = [latex(formula)]
    for index, name in enumerate(listing.needed_by(formula)[::-1]):
        parts.append(Tex(r"\text{where } " * (index == 0) + definition_latex(listing, name, latex)))
    body = ", \\\\\n&".join(" \\\\\n&".join(broken(part, _ROOM)) for part in parts)
    return Tex(f"\\begin{{aligned}}[t]\n&{body}\n\\end{{aligned}}")


def definition_latex(listing: Listing, name: Expr, latex: Notation) -> Tex:
    relation = r"\text{ is the largest real root of } \;" if name in listing.roots else "="
    return Tex(f"{latex(name)} {relation} {latex(listing.definitions[name])}")
