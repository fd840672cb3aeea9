"""Sentences with mathematics in them, as the pieces of blocks."""

import re
from collections.abc import Iterable

from mbproof.report.blocks import Block, Code, Equations, Math, Paragraph
from mbproof.report.numbers import number_of_text

_EDGE = "A-Za-zÀ-ž0-9_'’"
_SYMBOL = re.compile(
    rf'(`[^`]+`| "[^"]+"|'
    rf"(?<![{_EDGE}.\\{{-])"
    r"(?!(?<= \()[a-d]\))"  # the labels of the conditions
    r"(?:\d+(?:\.\d+)?e-?\d+|[B-HJ-Zb-z]\*?|A\*?(?! [a-z]{2})|a(?= =))"
    rf"(?![{_EDGE}]|\.[a-z]))"
)


def joined(items: Iterable[str], comma: str = "") -> str:
    """As in "a, b and c"; `comma` goes before the "and"."""
    *others, last = list(items) or [""]
    return f"{', '.join(others)}{comma} and {last}" if others else last


def with_symbols(sentence: str) -> tuple[str | Math, ...]:
    """Plain text whose lone letters, powers of ten and minus signs are set as mathematics.

    What stands between backticks is `Code`. The terminal shows the sentence unchanged.
    """
    found: list[str | Math] = []
    for index, piece in enumerate(_SYMBOL.split(sentence)):
        if index % 2 == 0:
            parts = re.split(r"(?<=[\s(\[‖])(-)(?=[\d∞ ]|$)", piece)
            found += [Math("-", "-") if i % 2 else part for i, part in enumerate(parts)]
        elif piece.startswith(" "):  # a name in quotation marks
            found.append(piece)
        elif piece.startswith("`"):
            found.append(Code(piece.strip("`")))
        elif piece[0].isdigit():
            found.append(number_of_text(piece))
        else:
            found.append(Math(piece, piece.replace("*", "^*")))
    return tuple(found)


def paragraphs(source: str) -> list[Block]:
    """Our own prose, never a user's, with LaTeX between $ or $$, and code between backticks."""
    blocks: list[Block] = []
    for index, part in enumerate(" ".join(source.split()).split("$$")):
        if index % 2:
            blocks.append(Equations([(Math("", ""), Math(part, part))]))
        elif part.strip():
            pieces = re.split(r"(\$.+?\$|`.+?`)", part.strip())
            blocks.append(Paragraph(tuple(map(_marked, pieces))))
    return blocks


def _marked(piece: str) -> str | Math:
    inside = piece[1:-1]
    if piece.startswith("$"):
        return Math(inside, inside)
    return Code(inside) if piece.startswith("`") else piece
