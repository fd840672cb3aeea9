"""Blocks as LaTeX, with the figures that it includes."""

from collections.abc import Iterator, Sequence

from mbproof.report.blocks import (
    Block,
    Bullets,
    Equations,
    Figure,
    Heading,
    Math,
    Paragraph,
    Table,
    Verbatim,
    filled,
    pieces,
)
from mbproof.report.renderers.breaking import broken, set_width
from mbproof.report.renderers.escape import Tex, escape, latex_text
from mbproof.report.renderers.tex import TexPart

_LONGEST_UNWRAPPED = 24
_LINE_WIDTH = 68
_ROWS_A_DISPLAY = 6


def latex(blocks: Sequence[Block], prefix: str = "") -> TexPart:
    """`prefix`, from `prefix_of`, begins the names of the figures' files."""
    text = ""
    for block in filled(blocks):
        # A blank line before a display would leave a gap above it.
        text += ("\n" if isinstance(block, Equations) else "\n\n") + _block(block, prefix)
    return TexPart(Tex(text.lstrip()), {b.key: b.image() for b in blocks if isinstance(b, Figure)})


def _block(block: Block, prefix: str) -> str:
    match block:
        case Heading(text, minor):
            return rf"\{'sub' * minor}subsection*{{{latex_text(text)}}}"
        case Paragraph(text):
            return rf"\smallskip\noindent {latex_text(text)}"
        case Bullets(items):
            return _environment("itemize", [rf"\item {latex_text(item)}" for item in items])
        case Equations(lines):
            return "\n".join(map(_display, _displays(lines)))
        case Verbatim(text):
            typed = r"\par ".join(
                r"\strut " + r"\ ".join(map(escape, line.split(" "))) for line in text.splitlines()
            )
            return _environment("flushleft", [rf"\small\ttfamily {typed}"])
        case Table():
            return _table(block)
        case Figure(key, caption):
            return rf"\mbfigure{{{prefix}}}{{{key}}}{{{latex_text(caption)}}}"


def _displays(lines: Sequence[tuple[Math, Math]]) -> Iterator[list[str]]:
    """Short lines share a display. A matrix or a broken line has one of its own."""
    shared: list[str] = []
    for left, right in lines:
        is_matrix = r"\begin" in right.latex
        rows = broken(right.latex, _LINE_WIDTH - set_width(left.latex))
        rows = [f"{{}}{left.latex} &{rows[0]}", *(f"&{row}" for row in rows[1:])]
        stands_alone = is_matrix or len(rows) > 1
        if shared and (stands_alone or len(shared) == _ROWS_A_DISPLAY):
            yield shared
            shared = []
        if stands_alone:
            yield rows
        else:
            shared += rows
    if shared:
        yield shared


def _display(rows: list[str]) -> str:
    aligned = _environment("aligned", [" \\\\\n".join(rows)])
    return rf"\[\mbfit{{${aligned}$}}\]"


def _table(table: Table) -> str:
    """Columns of long text share the width that the others leave, the longer getting more."""
    lengths = [
        max(sum(len(str(piece)) for piece in pieces(cell)) for cell in column)
        for column in zip(table.columns, *table.rows, strict=True)
    ]
    long = {i: min(n, 90) ** 0.75 for i, n in enumerate(lengths) if n > _LONGEST_UNWRAPPED}
    room = max(0.3, 1 - sum(3 + (0 if i in long else n) for i, n in enumerate(lengths)) / 80)
    layout = "".join(
        rf"p{{{room * long[i] / sum(long.values()):.2f}\linewidth}}"
        if i in long
        else "lr"[table.is_numeric(i)]
        for i in range(len(lengths))
    )
    head, *body = (
        " & ".join(r"\raggedright " * (i in long) + latex_text(cell) for i, cell in enumerate(row))
        + r"\tabularnewline"
        for row in (table.columns, *table.rows)
    )
    top = [head, r"\midrule\endhead"] if any(table.columns) else []
    lines = [f"{{@{{}}{layout}@{{}}}}", r"\toprule", *top, *body]
    return r"{\small" + _environment("longtable", [*lines, r"\bottomrule"]) + "}"


def _environment(name: str, lines: list[str]) -> str:
    return "\n".join([rf"\begin{{{name}}}", *lines, rf"\end{{{name}}}"])
