"""A log's records, a block at a time, so that the text of a long log is never held whole.

The table reader decides what every cell is. Polars splits and converts the regular blocks of a
long file many times faster, but importing it would double the cost of a short one.
"""

import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from numpy.typing import NDArray

from mbproof.files.cells import split_cells
from mbproof.files.table import Layout, RecordTable, records_of
from mbproof.files.text import Source

if TYPE_CHECKING:
    import polars

Floats = NDArray[np.float64]
Lines = range | NDArray[Any]
EPOCH = datetime(1970, 1, 1)

_READ = 2**16  # characters, few enough to be decoded within the processor's cache
_READS_IN_A_BLOCK = 48
_HASHES = 2**18  # so many that a hundred names seldom share one
_TAIL = 2**13  # characters at the end, where totals and notes may stand


class Column:
    """Cells of text. Where a cell is no number, or no time, its conversion is NaN."""

    def __init__(self, cells: Any) -> None:
        self.cells = cells

    def __getitem__(self, index: int) -> str:
        return str(self.cells[int(index)])

    def take(self, indices: NDArray[np.intp]) -> "Column":
        return Column([self.cells[index] for index in indices.tolist()])

    def joined(self, other: "Column") -> "Column":
        return Column([*map(" ".join, zip(self.cells, other.cells, strict=True))])

    def distinct(self) -> tuple[list[str], NDArray[Any]]:
        """The different cells as they first appear, and the index among them of each cell."""
        seen: dict[str, int] = {}
        indices = np.array([seen.setdefault(cell, len(seen)) for cell in self.cells], np.intp)
        return list(seen), indices

    def numbers(self) -> Floats:
        return np.array([*map(as_float, self.cells)], float)

    def seconds(self, form: str) -> Floats:
        """Seconds since 1970, by a format of strptime's in which %3f is three decimals."""
        form = re.sub(r"%\df", "%f", form.replace("%.f", ".%f"))

        @cache
        def parse(cell: str) -> float:
            cell = re.sub(r"([.,]\d{6})\d+", r"\1", cell) if "%f" in form else cell
            try:
                time = datetime.strptime(cell, form)
            except (ValueError, re.error):
                return math.nan
            return time.timestamp() if time.tzinfo else (time - EPOCH).total_seconds()

        return np.array([*map(parse, self.cells)], float)


class _PolarsColumn(Column):
    cells: "polars.Series"

    def take(self, indices: NDArray[np.intp]) -> Column:
        return _PolarsColumn(self.cells.gather(indices))

    def joined(self, other: Column) -> Column:
        return _PolarsColumn(self.cells + " " + other.cells)

    def distinct(self) -> tuple[list[str], NDArray[Any]]:
        import polars

        # The first cells nearly always show every name, and a guess by hashes is quick to check.
        names = self.cells.head(2048).unique(maintain_order=True)
        by_hash = np.zeros(_HASHES, np.uint32)
        by_hash[_short_hashes(names)] = np.arange(len(names))
        indices = by_hash.take(_short_hashes(self.cells))
        if not (names.gather(polars.Series(indices)) == self.cells).all():
            names = self.cells.unique(maintain_order=True)
            indices = self.cells.cast(polars.Enum(names)).to_physical().to_numpy()
        return [unicodedata.normalize("NFC", name).strip() for name in names], indices

    def numbers(self) -> Floats:
        return self.cells.cast(float, strict=False).to_numpy(writable=True)

    def seconds(self, form: str) -> Floats:
        import polars

        is_slow = not re.fullmatch(r"%Y-%m-%d.%H:%M:%S(\.%\df)?[^%]*", form)
        try:
            times = self.cells.str.to_datetime(form, time_unit="us", strict=False, cache=is_slow)
        except polars.exceptions.PolarsError:  # it takes no hour without its minutes, for one
            return super().seconds(form)
        return np.asarray(times.to_physical().to_numpy() / 1e6)


def _short_hashes(cells: "polars.Series") -> NDArray[np.int64]:
    return cells.hash().to_numpy().view(np.int64) & (_HASHES - 1)


def as_float(cell: str) -> float:
    try:
        return math.nan if "_" in cell else float(cell)
    except ValueError:
        return math.nan


@dataclass(frozen=True)
class Block:
    """Records as columns, the line of each record, and how many rows of notes followed them."""

    columns: dict[int, Column]
    lines: Lines
    notes: int = 0


def block_of(table: RecordTable, wanted: Sequence[int]) -> Block:
    """A heading that comes again, where logs were joined, is no record."""
    kept = [i for i, row in enumerate(table.rows) if row != table.heading]
    columns = {y: Column([table.rows[i][y] for i in kept]) for y in wanted}
    return Block(columns, np.asarray(table.lines)[kept], len(table.notes))


def blocks_of(
    source: Source, layout: Layout, wanted: Sequence[int], integers: Sequence[int]
) -> Iterator[Block]:
    """The `wanted` columns of a long text file. Of `integers`, only the values are needed."""
    encoding = "utf-8" if layout.encoding in (None, "ascii") else layout.encoding
    with io.TextIOWrapper(source.open(), encoding, errors="backslashreplace") as file:
        line = layout.first_line
        for _ in range(line - 1):
            file.readline()
        for text, is_last in _pieces(file):
            block = None if is_last else _regular_block(text, layout, wanted, integers, line)
            if block is None:
                cells = split_cells(text, layout.delimiter, line)
                table = records_of(cells, source.name, layout, 0, None if is_last else bool)
                block = block_of(table, wanted)
            line += len(block.lines) if isinstance(block.lines, range) else text.count("\n")
            yield block


def _pieces(file: TextIO) -> Iterator[tuple[str, bool]]:
    """Whole records, and whether they are the last."""
    text = _whole_records(file).removeprefix("\ufeff")
    while len(following := _whole_records(file)) > _TAIL:
        yield text, False
        text = following
    text += following
    cut = text.rfind("\n", 0, -_TAIL) + 1
    if cut and text.count('"', cut) % 2 == 0:
        yield text[:cut], False
        text = text[cut:]
    yield text, True


def _whole_records(file: TextIO) -> str:
    lines = ["".join([*(file.read(_READ) for _ in range(_READS_IN_A_BLOCK)), file.readline()])]
    quotes = lines[0].count('"') if '"' in lines[0] else 0
    while quotes % 2 and len(lines) < 1000:  # a quoted cell may hold line ends
        lines.append(file.readline())
        quotes += lines[-1].count('"')
    return "".join(lines)


def _regular_block(
    text: str, layout: Layout, wanted: Sequence[int], integers: Sequence[int], line: int
) -> Block | None:
    """None unless each line is one record, which Polars splits as the table reader would."""
    has_quotes = '"' in text
    if (has_quotes and f'{layout.delimiter} "' in text) or (
        "#" in text and re.search(r"(?m)^\s*#+\s", text)
    ):
        return None
    if layout.delimiter == " " and (text[0] == " " or any(s in text for s in ("  ", "\n ", "\t"))):
        return None
    if (frame := _split(text.encode(), layout, integers)) is None:
        return None
    series = frame.get_columns()
    if len(series) < layout.width or any(s.null_count() < len(s) for s in series[layout.width :]):
        return None
    if has_quotes and text.count("\n") != frame.height:
        return None
    if layout.heading and (series[wanted[-1]] == layout.heading[wanted[-1]]).any():
        return None  # the table reader tells a repeated heading from a state of that name
    lines: Lines = range(line, line + frame.height)
    if all(s.has_nulls() for s in series[1:]) and not series[0].dtype.is_integer():
        is_filled = series[0].str.strip_chars().fill_null("") != ""
        for cells in series[1:]:
            is_filled |= cells.is_not_null()
        if not is_filled.all():
            series = frame.filter(is_filled).get_columns()
            lines = line + is_filled.arg_true().to_numpy().astype(np.int32)
    filled = {y: series[y].fill_null("") if series[y].has_nulls() else series[y] for y in wanted}
    return Block({y: _PolarsColumn(cells) for y, cells in filled.items()}, lines)


def _split(data: bytes, layout: Layout, integers: Sequence[int]) -> "polars.DataFrame | None":
    """All the cells are text, unless each of those in the columns of `integers` is one."""
    import polars

    types = [polars.Int64 if y in integers else polars.String for y in range(layout.width)]
    with suppress(polars.exceptions.PolarsError):
        frame = polars.read_csv(
            data,
            has_header=False,
            separator=layout.delimiter or ",",
            infer_schema=False,
            schema_overrides=types if integers else None,
        )
        if not any(frame.to_series(y).has_nulls() for y in integers):
            return frame
    return _split(data, layout, ()) if integers else None
