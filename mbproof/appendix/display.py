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
    return sum(set_width(text) / (1 + text.count("\\\\")) + 4 for text in texts) - 4


def display(lines: Sequence[Line], end: str = ".") -> Tex:
    marks = [*"," * (len(lines) - 1), end]
    marked = [
        (left, Math(right.plain, right.latex + mark))
        for (left, right), mark in zip(lines, marks, strict=True)
    ]
    if width(marked) > _ROOM:
        return latex([Equations(marked)]).text
    row = r" \qquad ".join(f"{left.latex} {right.latex}" for left, right in marked)
    return Tex(rf"\[\mbfit{{$\displaystyle {row}$}}\]")
