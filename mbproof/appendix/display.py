"""Displayed formulas as a paper sets them: side by side where they fit, and punctuated."""

from collections.abc import Sequence

from mbproof.exact.text.page import Line
from mbproof.report.blocks import Equations, Math
from mbproof.report.renderers.breaking import set_width
from mbproof.report.renderers.escape import Tex
from mbproof.report.renderers.latex import latex

_ROOM = 62


def width(lines: Sequence[Line]) -> float:
    """In digits, were they set side by side."""
    texts = (left.latex + right.latex for left, right in lines)
    # A matrix is somewhat wider than its average row.
    rows = ((text, max(1, 0.8 * (1 + text.count("\\\\")))) for text in texts)
    return sum(set_width(text) / count + 4 for text, count in rows) - 4


def height(lines: Sequence[Line]) -> float:
    """About how many lines of text their display takes, with the words that lead to it."""
    rows = display(lines).split("\\\\") if lines else []
    return sum(2.3 if r"\frac" in row else 1.4 for row in rows) + 2.5 * bool(rows)


def display(lines: Sequence[Line], end: str = ".") -> Tex:
    marks = [*"," * (len(lines) - 1), end]
    marked = [
        (left, Math(right.plain, right.latex + mark))
        for (left, right), mark in zip(lines, marks, strict=True)
    ]
    rows: list[list[Line]] = []
    for line in marked:
        if rows and width([*rows[-1], line]) <= _ROOM:
            rows[-1].append(line)
        else:
            rows.append([line])
    if any(width(row) > _ROOM for row in rows) or len(rows) > max(1, 2 * len(lines) / 3):
        return latex([Equations(marked)]).text
    body = " \\\\[3pt]\n".join(
        r" \qquad ".join(f"{left.latex} {right.latex}" for left, right in row) for row in rows
    )
    return Tex(f"\\[\\mbfit{{$\\begin{{gathered}}\n{body}\n\\end{{gathered}}$}}\\]")
