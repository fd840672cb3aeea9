"""Blocks as text for a terminal. No text is read as markup, and no control character gets out."""

import io
import sys
import textwrap
from collections.abc import Iterable

from mbproof.report.blocks import (
    Block,
    Bullets,
    Equations,
    Figure,
    Heading,
    Paragraph,
    Table,
    Text,
    Verbatim,
    pieces,
)
from mbproof.report.verdict import Verdict

_COLOURS = {
    Verdict.PROVED: "green",
    Verdict.CERTIFIED: "green",
    Verdict.CHECKED: "cyan",
    Verdict.EVIDENCE: "blue",
    Verdict.REFUTED: "bold red",
    Verdict.UNDECIDED: "yellow",
    Verdict.NOT_APPLICABLE: "dim",
}
_WIDEST_UNASKED = 120


def plain(blocks: Iterable[Block], width: int = sys.maxsize, colour: bool = False) -> str:
    """Figures are left out. With no `width`, only tables wrap. `str(result)` can return this."""
    shown = (_block(block, width, colour) for block in blocks if not isinstance(block, Figure))
    return "\n\n".join(shown)


def printable(text: str, keep: str = "\n") -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def wrapped(text: str, width: int, indent: str = "") -> str:
    """Numbers and other words are never broken, so that they can be copied whole."""
    if len(text) <= width:
        return text
    return textwrap.fill(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _text(text: Text) -> str:
    return printable("".join(map(str, pieces(text))), keep="")


def _block(block: Block, width: int, colour: bool) -> str:
    match block:
        case Heading(text):
            line = wrapped(_text(text), width)
            return f"\x1b[1m{line}\x1b[0m" if colour else line
        case Paragraph(text) | Figure(_, text):
            return wrapped(_text(text), width)
        case Bullets(items):
            return "\n".join(wrapped(f"- {_text(item)}", width, "  ") for item in items)
        case Equations(lines):
            side = max((len(_text(left)) for left, _ in lines), default=0)
            # A matrix takes several lines, which stand under its first.
            below = "\n" + " " * (side + 5)
            rows = (
                f"  {_text(a):<{side}} " + printable(b.plain).replace("\n", below) for a, b in lines
            )
            return "\n".join(rows)
        case Verbatim(text):
            return textwrap.indent(printable(text), "  ")
        case Table():
            return _table(block, _WIDEST_UNASKED if width == sys.maxsize else width, colour)


def _table(block: Table, width: int, colour: bool) -> str:
    """Long cells wrap, and are never cut."""
    from rich import box, console, table, text

    laid = table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(block.columns)
    )
    for index, column in enumerate(block.columns):
        laid.add_column(
            text.Text(_text(column)),
            overflow="fold",
            justify="right" if block.is_numeric(index) else "left",
        )
    for row in block.rows:
        styles = [_COLOURS[cell] if isinstance(cell, Verdict) else "" for cell in row]
        laid.add_row(*map(text.Text, map(_text, row), styles))
    page = io.StringIO()
    console.Console(file=page, width=width, force_terminal=colour, force_jupyter=False).print(laid)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())
