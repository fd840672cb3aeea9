"""Blocks as text for a terminal. No text is read as markup, and no control character gets out."""

import sys
import textwrap
from collections.abc import Iterable
from itertools import zip_longest

import click

from mbproof.report.blocks import (
    Block,
    Bullets,
    Code,
    Equations,
    Figure,
    Heading,
    Paragraph,
    Table,
    Text,
    Verbatim,
    filled,
    pieces,
)
from mbproof.report.verdict import Verdict

_COLOURS = {
    Verdict.PROVED: "green",
    Verdict.CERTIFIED: "green",
    Verdict.CHECKED: "cyan",
    Verdict.EVIDENCE: "blue",
    Verdict.REFUTED: "red",
    Verdict.UNDECIDED: "yellow",
    Verdict.NOT_APPLICABLE: "bright_black",
}
_WIDEST_UNASKED = 120
_LONGEST_WORD = 32
_GAP = 3


def plain(blocks: Iterable[Block], width: int = sys.maxsize, colour: bool = False) -> str:
    """Figures are left out. With no `width`, only tables wrap."""
    shown = (
        _block(block, width, colour) for block in filled(blocks) if not isinstance(block, Figure)
    )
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
    return printable(
        "".join(f"`{p}`" if isinstance(p, Code) else str(p) for p in pieces(text)), keep=""
    )


def _block(block: Block, width: int, colour: bool) -> str:
    match block:
        case Heading(text):
            line = wrapped(_text(text), width)
            return click.style(line, bold=True) if colour else line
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
    """Words wrap, and numbers stay whole even where the table is then too wide."""
    has_head = any(block.columns)
    rows = [block.columns] * has_head + list(block.rows)
    texts = [[*map(_text, row)] for row in rows]
    columns = list(zip(*texts, strict=True))
    numeric = [block.is_numeric(index) for index in range(len(columns))]
    widths = [max(map(_cells, column)) for column in columns]
    least = [
        max(*map(_cells, column[has_head:]), *map(_cells, column[0].split()), 1)
        if is_numeric
        else min(max(map(_cells, " ".join(column).split()), default=0), _LONGEST_WORD)
        for column, is_numeric in zip(columns, numeric, strict=True)
    ]
    for _ in range(sum(widths) + _GAP * (len(widths) - 1) - width):
        slack = [now - floor for now, floor in zip(widths, least, strict=True)]
        widths[slack.index(max(slack))] -= max(slack) > 0
    lines = []
    for row, text in zip(rows, texts, strict=True):
        cells = []
        for cell, words, room, is_numeric in zip(row, text, widths, numeric, strict=True):
            parts = (
                [words]
                if _cells(words) <= room
                else textwrap.wrap(words, room, break_on_hyphens=False)
            )
            gaps = [" " * (room - _cells(part)) for part in parts]
            if colour and isinstance(cell, Verdict):
                parts = [click.style(part, _COLOURS[cell]) for part in parts]
            cells.append([g + p if is_numeric else p + g for p, g in zip(parts, gaps, strict=True)])
        for line in zip_longest(*cells):
            spaced = (part or " " * room for part, room in zip(line, widths, strict=True))
            lines.append((" " * _GAP).join(spaced).rstrip())
        if has_head and text is texts[0]:
            lines.append("─" * (sum(widths) + _GAP * (len(widths) - 1)))
    return "\n".join(lines)


def _cells(text: str) -> int:
    """The columns that it takes on a terminal, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
