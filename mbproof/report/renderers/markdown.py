"""Blocks as the Markdown, with mathematics, that notebooks render."""

import base64
import re
from collections.abc import Iterable

from mbproof.report.blocks import (
    Block,
    Bullets,
    Code,
    Equations,
    Figure,
    Heading,
    Math,
    Paragraph,
    Strong,
    Table,
    Text,
    Verbatim,
    filled,
    pieces,
)

_TAGS: dict[type, str] = {Code: "code", Strong: "b"}


def markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, filled(blocks)))


def _block(block: Block) -> str:
    match block:
        case Heading(text, minor):
            return f"{'#' * (4 + minor)} {_text(text)}"
        case Paragraph(text):
            return _text(text)
        case Bullets(items):
            return "\n".join(f"- {_text(item)}" for item in items)
        case Equations(lines):
            body = r" \\[4pt] ".join(f"{left.latex} & {right.latex}" for left, right in lines)
            return rf"$$\begin{{aligned}} {body} \end{{aligned}}$$"
        case Verbatim(text):
            fence = "`" * (3 + max(map(len, re.findall("`+", text)), default=0))
            return f"{fence}\n{text}\n{fence}"
        case Table(columns, rows):
            rule = ["--:" if block.is_numeric(i) else ":--" for i in range(len(columns))]
            cells = [[*map(_text, columns)], rule, *([*map(_text, row)] for row in rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
        case Figure(_, caption):
            image = base64.b64encode(block.image("png")).decode()
            return f"![](data:image/png;base64,{image})\n\n{_text(caption)}"


def _text(text: Text) -> str:
    line = "".join(map(_piece, pieces(text))).strip()
    # These would begin a list or a rule.
    return re.sub(r"^([-+](?![\d.])|\d(?=\d*[.)]( |$)))", lambda sign: f"&#{ord(sign[0])};", line)


def _piece(piece: str | Math) -> str:
    if isinstance(piece, Math):
        # A bar would end a table's cell.
        return "$" + piece.latex.replace(r"\|", r"\Vert ").replace("|", r"\vert ").strip() + "$"
    # MathJax reads the page after Markdown has; an element of its own keeps a sign from pairing.
    signs = re.sub(r"[!#$&*<>\[\\\]_`|~]", lambda sign: f"&#{ord(sign[0])};", piece)
    text = re.sub(r"\s", " ", re.sub(r"&#(36|92);", r"<span>\g<0></span>", signs))
    tag = _TAGS.get(type(piece))
    return f"<{tag}>{text}</{tag}>" if tag else text
