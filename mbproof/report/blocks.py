"""The blocks in which a result describes itself, for the terminal, LaTeX and notebooks alike.

A `str` is always plain text, which each renderer escapes. Only `Math` carries LaTeX.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Math:
    """A formula or a number, as the terminal shows it and as LaTeX without dollar signs."""

    plain: str
    latex: str

    def __str__(self) -> str:
        return self.plain


class Code(str):
    """Something to type, inside a sentence."""

    __slots__ = ()


class Strong(str):
    """Words that stand out on a page."""

    __slots__ = ()


# Running text: one piece, or several that are joined with nothing between them.
Text: TypeAlias = str | Math | tuple[str | Math, ...]


def pieces(text: Text) -> tuple[str | Math, ...]:
    """The pieces that are not empty. Neighbouring formulas are joined, as "$$" would display."""
    joined: list[str | Math] = []
    for piece in text if isinstance(text, tuple) else (text,):
        if piece in ("", Math("", "")):
            continue
        if isinstance(piece, Math) and joined and isinstance(last := joined[-1], Math):
            joined[-1] = Math(last.plain + piece.plain, f"{last.latex} {piece.latex}")
        else:
            joined.append(piece)
    return tuple(joined)


@dataclass(frozen=True)
class Heading:
    """A `minor` heading stands under the last one that is not."""

    text: Text
    minor: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class Equations:
    """Displayed lines, each a left side and the rest, which begins with its relation."""

    lines: Sequence[tuple[Math, Math]]


@dataclass(frozen=True)
class Verbatim:
    """A command or data to copy, never wrapped."""

    text: str


@dataclass(frozen=True)
class Table:
    """A column whose cells are all `Math` is set flush right; a `Verdict` gets its colour."""

    columns: Sequence[Text]
    rows: Sequence[Sequence[Text]]

    def is_numeric(self, column: int) -> bool:
        return all(isinstance(row[column], Math) or row[column] == "" for row in self.rows)


@dataclass(frozen=True)
class Figure:
    """`draw` fills a Matplotlib figure of `size` inches. It runs only where figures are shown."""

    key: str
    caption: Text
    draw: Callable[[Any], None]
    size: tuple[float, float] = (6.3, 3.0)

    def image(self, kind: str = "pdf") -> bytes:
        """The figure as "pdf", "png" or "svg"."""
        from mbproof.report.figures.style import drawing, save

        with drawing(*self.size) as figure:
            self.draw(figure)
            return save(figure, kind)


Block: TypeAlias = Heading | Paragraph | Bullets | Equations | Verbatim | Table | Figure


def filled(blocks: Iterable[Block]) -> Iterator[Block]:
    """Without the lists, equations and tables that have no lines."""
    for block in blocks:
        match block:
            case Bullets([]) | Equations([]) | Table(_, []):
                continue
        yield block
