"""Delimited text and workbooks, as rows of cells that keep their line numbers."""

import csv
import re
import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mbproof.errors import InputError, listed
from mbproof.files.text import Source, SourceLike, decode, source_of
from mbproof.files.typed import with_decimal_point

Row = list[str]

_HEAD_BYTES = 2**16
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Quoted text, R's [,1] and an interval such as (0,5] hold no delimiter.
_ONE_CELL = re.compile(r'"[^"]*"|[(\[][-\w.+]*, ?[-\w.+]*[)\]]')
_NOT_DATA = re.compile(r'\s*(?:$|#+(?:\s|$)|"?sep=."?\s*$|(?:\| *:?-{3,}:? *)+\|\s*$)')


@dataclass(frozen=True)
class Cells:
    """`rows[i]` begins on line `lines[i]`, counted from 1. Cells are trimmed, in Unicode's NFC.

    Blank rows, a "sep=" line and Markdown's rule are left out, and lines that begin with "# " are
    kept apart as `comments`. A `delimiter` of " " means any run of spaces. A workbook has neither
    a delimiter nor an encoding.
    """

    rows: list[Row]
    lines: Sequence[int]
    delimiter: str | None = None
    encoding: str | None = None
    comments: list[str] = field(default_factory=list)


def is_workbook(source: Source) -> bool:
    return source.read(4) in _WORKBOOK_SIGNATURES


def read_cells(source: SourceLike, head_only: bool = False) -> Cells:
    """The cells of a file: all of them, or those of the lines that fill its first 64 KiB."""
    source = source_of(source)
    if is_workbook(source):
        return _workbook_cells(source)
    data = _head(source) if head_only else source.read()
    text, encoding = decode(data, source.name)
    return replace(split_cells(text), encoding=encoding)


def split_cells(text: str, delimiter: str | None = None, first_line: int = 1) -> Cells:
    """The cells of text that is split by tabs, semicolons, commas, bars or spaces."""
    lines = unicodedata.normalize("NFC", text).split("\n")
    comments = [line for line in lines[:100] if line.lstrip('" ').startswith("#")]
    lines = ["" if _NOT_DATA.match(line) else line for line in lines]
    delimiter = delimiter or _delimiter([line for line in lines[:1000] if line][:200])
    if delimiter == " ":
        lines = [line.strip().expandtabs() for line in lines]
    word = lines[0].strip()
    if len(word) > csv.field_size_limit() and word.isalnum() and not any(lines[1:]):
        return Cells([[word]], [first_line], delimiter)  # a long sequence such as HHTH
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows, numbers, line = [], array("l"), first_line
    try:
        for raw in reader:
            if any(row := [*map(str.strip, raw)]):
                rows.append(row)
                numbers.append(line)
            line = reader.line_num + first_line
    except csv.Error as error:
        raise InputError(f"cannot read line {line:,}: {error}; check its quotes") from None
    return Cells(rows, numbers, delimiter, comments=comments)


def _head(source: Source) -> bytes:
    """Whole lines only, since a character that is cut in two would change the encoding."""
    data = source.read(_HEAD_BYTES)
    if len(data) == source.size:
        return data
    end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    return data[: end + (end % 2 if b"\0" in data else 0)] if end else source.read()


def _delimiter(lines: list[str]) -> str:
    """Titles come first and notes last, so most lines with a number decide."""
    sample = [_ONE_CELL.sub("0", line[:2000]) for line in lines]
    sample = ["0 0" if _has_spaced_decimal_commas(line) else line for line in sample]
    numeric = sum(bool(re.search(r"\d", line)) for line in sample)
    for candidate in "\t;,|":
        splits = sum(candidate in line.strip(" " + candidate) for line in sample)
        if len(sample) > 4 and all(line.endswith(candidate) for line in sample):
            splits = len(sample)  # one column, with a delimiter after each cell
        if splits >= min(2, len(sample)) and 2 * splits >= numeric:
            return candidate
    # One name on each line, such as "sun" and "light rain", is a single column.
    is_one_column = 2 * numeric < len(sample) and sum(len(s.split()) == 1 for s in sample[1:-1]) > 1
    return "\t" if is_one_column else " "


def _has_spaced_decimal_commas(line: str) -> bool:
    marked = [word for word in line.split(" ", 50)[:50] if "," in word]
    return len(marked) > 1 and all(with_decimal_point(word) != word for word in marked)


def _workbook_cells(source: Source) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with source.open() as file:
            book = CalamineWorkbook.from_filelike(file)
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = [name for name in book.sheet_names if name == source.sheet] or visible
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        sheets = [sheet for sheet in sheets if sheet.height]
    except CalamineError as error:
        raise InputError(
            f"{source.name} is not a text file or a workbook that can be opened ({error}); "
            "save it as .xlsx without a password, or as CSV"
        ) from None
    if len(sheets) > 1 or source.sheet not in (None, *names):
        raise InputError(
            f"{source.path} has the sheets {listed(visible, 8)}; "
            f'choose one, as "{source.path}#{visible[0]}"'
        )
    values = sheets[0].to_python(skip_empty_area=False) if sheets else []
    rows = [[*map(_cell_text, row)] for row in values]
    lines = [line for line, row in enumerate(rows, 1) if any(row)]
    return Cells([rows[line - 1] for line in lines], lines)


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return unicodedata.normalize("NFC", str(value)).strip()
