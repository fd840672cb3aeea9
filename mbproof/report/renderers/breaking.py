"""Breaking a displayed LaTeX formula into lines, by an estimate of its width."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\S")
_OPENS, _CLOSES = ("{", r"\left", r"\begin"), ("}", r"\right", r"\end")
_BREAKS = ("+", "-", r"\big", r"\;", r"\qquad")
_WIDTHS: dict[str, float] = {"+": 2.5, "-": 2.5, "=": 2.7, r"\sqrt": 2, r"\log": 3, r"\max": 4}
_WIDTHS |= dict.fromkeys([r"\left", r"\right", r"\bigl", r"\bigr", r"\big", r"\text", r"\,"], 0.3)
_WIDTHS |= {"(": 0.8, ")": 0.8, r"\qquad": 4}
_WIDTHS |= dict.fromkeys([r"\textsf", r"\mathsf", r"\mathrm", r"\mathord"], 0)
_INDENT = 4
_DEEPEST_BRACKET = 4


def set_width(tex: str) -> float:
    """About how many digits wide a formula is set. An article's line holds 69."""
    return _width(iter(_TOKEN.findall(tex)))


def broken(tex: str, room: float) -> list[str]:
    """The rows of an `aligned` column. Brackets are kept whole where they fit a line."""
    lines, used = [""], 0.0
    for piece in _fitting_pieces(tex, room - _INDENT):
        size = set_width(piece)
        if used > _INDENT and used + size > room:
            lines[-1], used = lines[-1].rstrip(), _INDENT
            lines.append(r"\qquad {} ")
        lines[-1], used = lines[-1] + piece, used + size
    return lines


def _fitting_pieces(tex: str, room: float, level: int = 0) -> Iterator[str]:
    for piece in _pieces(tex, level):
        if set_width(piece) > room and level < _DEEPEST_BRACKET:
            yield from _fitting_pieces(piece, room, level + 1)
        else:
            yield piece


def _pieces(tex: str, level: int) -> Iterator[str]:
    """Cut before each operator that is in no group, and in at most `level` brackets."""
    start = groups = brackets = 0
    for token in _TOKEN.finditer(tex):
        groups += (token[0] in _OPENS) - (token[0] in _CLOSES)
        brackets += (token[0] == "(") - (token[0] == ")")
        is_sign = tex[max(start, token.start() - 2) : token.start()].strip()[-1:] in ("", "=", "(")
        if token[0] in _BREAKS and groups == 0 and brackets <= level and not is_sign:
            yield tex[start : token.start()]
            start = token.start()
    yield tex[start:]


def _width(tokens: Iterator[str], one: bool = False) -> float:
    """Of the tokens up to a closing brace, or of the first `one`."""
    total = 0.0
    for token in tokens:
        if token == "}":
            break
        if token == "{":
            total += _width(tokens)
        elif token in ("^", "_"):
            total += 0.8 * _width(tokens, one=True)
        elif token in (r"\frac", r"\tfrac"):
            wider = max(_width(tokens, one=True), _width(tokens, one=True))
            total += 0.5 + wider * (0.8 if token == r"\tfrac" else 1)
        else:
            total += _WIDTHS.get(token, 1 if token.isdigit() else 1.15)
        if one:
            break
    return total
