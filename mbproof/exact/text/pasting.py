"""One formula as LaTeX to paste, on as many lines as it needs to stay on the page."""

import re
from collections.abc import Iterator

from mbproof.exact.listing import Listing, leaves
from mbproof.exact.ring import Expr
from mbproof.exact.text.notation import LINE_WIDTH, Notation, relation, width
from mbproof.report.renderers.escape import Tex

# In digits, of which an article's line holds 69; the rest is for the user's own left side.
_ROOM = 56
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\S")
_SHORT_BRACKET = re.compile(r"\\bigl\(([^()]{1,24})\\bigr\)")  # kept on one line
_OPENS, _CLOSES = ("{", r"\left", r"\begin"), ("}", r"\right", r"\end")
_BREAKS = ("+", "-", r"\cdot", r"\big")
_WIDTHS: dict[str, float] = {"+": 2.5, "-": 2.5, "=": 2.7, r"\sqrt": 2, r"\log": 3, r"\max": 4}
_WIDTHS |= dict.fromkeys([r"\left", r"\right", r"\bigl", r"\bigr", r"\big", r"\text"], 0.3)


def formula_latex(listing: Listing, key: str) -> Tex:
    """The formula whole if it fits a line, and else with the definitions that it needs below."""
    latex, formula = Notation(listing.tilt, line_width=_ROOM - 16), listing.formulas[key]
    whole = listing.inlined(formula)
    if whole is not None and sum(map(width, leaves(whole))) <= 2 * LINE_WIDTH:
        across = sum(map(width, whole[0])) if _is_matrix(whole) else max(map(width, leaves(whole)))
        if across <= _ROOM:
            return latex(whole)
    parts = [latex.breakable(formula)]
    for index, name in enumerate(listing.needed_by(formula)[::-1]):
        parts.append(Tex(r"\text{where } " * (index == 0) + _definition(listing, name, latex)))
    rows = (" \\\\\n&\\qquad {} ".join(_lines(part)) for part in parts)
    return Tex("\\begin{aligned}[t]\n&" + ", \\\\\n&".join(rows) + "\n\\end{aligned}")


def _is_matrix(formula: object) -> bool:
    return isinstance(formula, list) and isinstance(formula[0], list)


def _definition(listing: Listing, name: Expr, latex: Notation) -> str:
    return f"{latex(name)} {relation(listing, name)} {latex.breakable(listing.definitions[name])}"


def _lines(tex: str) -> Iterator[str]:
    line, used = "", 0.0
    for piece in _pieces(_SHORT_BRACKET.sub(r"\\left(\1\\right)", tex.replace(r"\allowbreak", ""))):
        size = _set_width(iter(_TOKEN.findall(piece)))
        if line and used + size > _ROOM:
            yield line.rstrip()
            line, used = "", 4
        line, used = line + piece, used + size
    yield line


def _pieces(tex: str) -> Iterator[str]:
    """Cut before each operator that stands outside all braces and matching brackets."""
    start = depth = 0
    for token in _TOKEN.finditer(tex):
        depth += (token[0] in _OPENS) - (token[0] in _CLOSES)
        is_sign = tex[max(start, token.start() - 2) : token.start()].strip() in ("", "=")
        if depth == 0 and token[0] in _BREAKS and not is_sign:
            yield tex[start : token.start()]
            start = token.start()
    yield tex[start:]


def _set_width(tokens: Iterator[str], one: bool = False) -> float:
    """About how many digits wide the tokens are up to a closing brace, or the first `one` is."""
    total = 0.0
    for token in tokens:
        if token == "}":
            break
        if token == "{":
            total += _set_width(tokens)
        elif token in ("^", "_"):
            total += 0.8 * _set_width(tokens, one=True)
        elif token in (r"\frac", r"\tfrac"):
            wider = max(_set_width(tokens, one=True), _set_width(tokens, one=True))
            total += 0.5 + wider * (0.8 if token == r"\tfrac" else 1)
        else:
            total += _WIDTHS.get(token, 1 if token.isdigit() else 1.15)
        if one:
            break
    return total
