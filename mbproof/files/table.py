"""A table of records under headings, as R, pandas, Julia, NumPy and spreadsheets write it.

`read_layout` looks only at a file's first lines, so that a long log can go to a faster parser.
`read_table` gives every cell.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mbproof.errors import InputError, quoted
from mbproof.files.cells import Cells, Row, read_cells
from mbproof.files.text import SourceLike, source_of

RowTest = Callable[[Row], bool]

MISSING = frozenset({"", "na", "nan", "missing", "none", "null", "n/a", "#n/a", "<na>"})
_MAX_TITLE_ROWS = 100
_VALUE = re.compile(r"(?i)[-+−]?(?:[.,]?\d[-+e\d.,/:%'tz\s]*|inf)|true|false|na|nan|missing")
TOTAL = re.compile(r"(?i)(grand )?total|sum|mean|average")
_UNIT = re.compile(r"|[(\[].*[)\]]|[-%]")
_COMMA_HINT = "cells that hold commas need quotes, or semicolons between the cells"


@dataclass(frozen=True)
class Layout:
    """What the first lines of a table show.

    `heading` has `width` names, or none at all. R's and pandas' index column is headed "".
    Records begin on `first_line`, counted from 1, and `sample` holds the first of them.
    `delimiter` and `encoding` are as in `Cells`.
    """

    heading: Row
    width: int
    first_line: int
    sample: list[Row]
    delimiter: str | None
    encoding: str | None


@dataclass(frozen=True)
class RecordTable:
    """Records of equal length. `rows[i]` is on line `lines[i]`; `notes` stood below them."""

    name: str
    heading: Row
    rows: list[Row]
    lines: Sequence[int]
    notes: list[Row]

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]

    def place(self, record: int) -> str:
        """Where a record stands, to begin a message."""
        return f"{self.name}, line {self.lines[record]:,}"


def read_layout(source: SourceLike, is_heading: RowTest | None = None) -> Layout:
    """The layout, from the first lines alone. `is_heading` is as in `read_table`."""
    return _layout(read_cells(source, head_only=True), is_heading)[0]


def read_table(
    source: SourceLike, is_heading: RowTest | None = None, is_record: RowTest | None = None
) -> RecordTable:
    """The records of a file or of standard input ("-"), without titles, units, totals and notes.

    The heading is the first row that `is_heading` accepts, or else the row of words above the
    records, if there is one. Where `is_record` is given, it alone tells records from the rows
    above and below them. Short rows are filled with "", and there may be no rows at all.
    """
    source = source_of(source)
    return table_of(read_cells(source), source.name, is_heading, is_record)


def table_of(
    cells: Cells, name: str, is_heading: RowTest | None = None, is_record: RowTest | None = None
) -> RecordTable:
    """As `read_table`, for cells that are at hand."""
    layout, start = _layout(cells, is_heading, is_record)
    return records_of(cells, name, layout, start, is_record)


def records_of(
    cells: Cells, name: str, layout: Layout, start: int = 0, is_record: RowTest | None = None
) -> RecordTable:
    """The rows from `start` on, of a table whose layout is known."""
    rows, end = cells.rows, len(cells.rows)
    while end > start and (
        not is_record(rows[end - 1]) if is_record else is_note(rows[end - 1], layout)
    ):
        end -= 1
    table = RecordTable(name, layout.heading, rows[start:end], cells.lines[start:end], rows[end:])
    for record, row in enumerate(table.rows):
        if any(row[layout.width :]):
            raise InputError(
                f"{table.place(record)} has {len(row)} cells for {layout.width} "
                f"{'headings' if layout.heading else 'columns'}: {quoted(' '.join(row))}; "
                + _COMMA_HINT
            )
        if len(row) != layout.width:
            table.rows[record] = _fitted(row, layout.width)
    return table


def is_value(cell: str) -> bool:
    """Whether this is a number, a date, a time, a truth value or NA, rather than a word."""
    return bool(_VALUE.fullmatch(cell))


def is_units(row: Row) -> bool:
    """Whether a row holds only units, such as "(mm)" and "%"."""
    return all(map(_UNIT.fullmatch, row))


def is_note(row: Row, layout: Layout) -> bool:
    """Whether a row at the end of a table holds totals or a remark, rather than a record."""
    first = next(filter(None, row), "")
    if sum(first in record for record in layout.sample) > 1:
        return False
    if TOTAL.fullmatch(first):
        return True
    if any(map(is_value, row[: layout.width])) and len(row) <= layout.width:
        return False
    has_values = any(map(is_value, layout.sample[0]))
    is_sentence = len(row) > layout.width or (layout.width > 1 and sum(map(bool, row)) == 1)
    return not is_value(first) and not any(map(is_value, row[:2])) and (has_values or is_sentence)


def require_distinct(names: Iterable[str], what: str) -> None:
    """Refuse two names that differ only in case or spaces, as one is probably a slip."""
    seen: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        other = seen.setdefault("".join(plain.split()), name)
        if other != name:
            raise InputError(
                f"the {what} {quoted(other)} and {quoted(name)} differ only in case or spaces; "
                "spell them alike, or give them different names"
            )


def _layout(
    cells: Cells, is_heading: RowTest | None, is_record: RowTest | None = None
) -> tuple[Layout, int]:
    """The layout, and the index of the first record."""
    rows = cells.rows[: 10 * _MAX_TITLE_ROWS]
    known = (i for i, row in enumerate(rows[:_MAX_TITLE_ROWS]) if is_heading and is_heading(row))
    if (at := next(known, None)) is not None:
        heading, start = rows[at], at + 1
    else:
        heading, start = _guess_heading(rows)
    if is_record:
        start = next((i for i in range(start, len(rows)) if is_record(rows[i])), len(rows))
    elif heading[1:] and rows[start + 1 :] and is_units(rows[start]):
        start += not is_units(rows[start + 1])
    sample = rows[start:]
    width = _usual(map(len, sample))
    heading = heading or _commented_heading(cells.comments, width, is_heading)
    if heading and len(heading) == width - 1 and _has_row_names(sample, width, cells.delimiter):
        heading = ["", *heading]  # R's write.table leaves the corner out
    width = len(heading) or width
    first_line = cells.lines[start] if start < len(cells.lines) else 0
    sample = [_fitted(row, width) for row in sample]
    return Layout(heading, width, first_line, sample, cells.delimiter, cells.encoding), start


def _guess_heading(rows: list[Row]) -> tuple[Row, int]:
    """The heading, which may be empty, and the index of the row that follows it and any titles."""
    width = _usual(map(len, rows))
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    filled = _usual(sum(map(bool, row)) for row in body)
    numeric = [y for y in range(width) if 2 * sum(is_value(row[y]) for row in body) > len(body)]

    def is_title(row: Row) -> bool:
        words = [cell for cell in row if cell]
        if is_value(words[0]) or any(words[0] == other[0] for other in body if other is not row):
            return False
        return len(words) == 1 < filled or not width - 1 <= len(row) <= width

    def is_names(index: int) -> bool:
        row, below = rows[index], rows[index + 1 :]
        if not row[0] and row[1:] == [*map(str, range(len(row) - 1))]:
            return bool(below)  # pandas numbers the columns that have no names
        counts = width > 2 and row[1:] in ([*map(str, range(n, n + width - 1))] for n in (0, 1))
        if counts and 0 in numeric and not is_value(row[0]):
            return True  # as "day,1,2,3"
        if any(map(is_value, row)) or is_units(row) or is_title(row):
            return False
        recurs = any(a and a == b for other in below for a, b in zip(row, other, strict=False))
        return not recurs

    start = next((i for i, row in enumerate(rows[:_MAX_TITLE_ROWS]) if not is_title(row)), 0)
    # A title with a comma in it can be as wide as the table, so look one row further.
    if numeric and start + 2 < len(rows) and not is_value(rows[start][0]) and is_names(start + 1):
        start += 1
    return (rows[start], start + 1) if rows and is_names(start) else ([], start)


def _commented_heading(comments: list[str], width: int, is_heading: RowTest | None) -> Row:
    """NumPy's savetxt writes the heading as a comment, split as its user typed it."""
    for line in reversed(comments):
        names = line.lstrip('"# ')
        for cells in (re.split(r"[,;\t|]", names), names.split()):
            heading = [cell.strip(' "') for cell in cells]
            if len(heading) == width and is_heading and is_heading(heading):
                return heading
    return []


def _has_row_names(rows: list[Row], width: int, delimiter: str | None) -> bool:
    """A decimal comma also makes a row one cell too long, so commas call for more evidence."""
    rows = [row for row in rows if len(row) == width]
    distinct = len({row[0] for row in rows}) == len(rows)
    plain = delimiter != "," or all(row[0].isdecimal() or row[0] == row[1] for row in rows)
    return distinct and plain and any(row[-1] for row in rows)


def _usual(counts: Iterable[int]) -> int:
    """The most frequent count; of several, the greatest."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def _fitted(row: Row, width: int) -> Row:
    return (row + [""] * width)[:width]
