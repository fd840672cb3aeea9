"""A file of results, as JSON or as a table, as R, Julia and pandas write them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mbproof.conformance.interface import METHODS, unboxed
from mbproof.conformance.subjects.replies import UNSUPPORTED, Reply, parse_json, reply_from
from mbproof.conformance.vectors.cases import VectorCase
from mbproof.errors import InputError, quoted
from mbproof.files.cells import is_workbook
from mbproof.files.table import read_table
from mbproof.files.text import Source
from mbproof.files.typed import with_decimal_point

FORMAT = "mbproof-results"
VERSION = 1

_VALUE_HEADING = re.compile(r"(?i)(values?|results?|v|x)[ ._]?\d*")
_REPLY_FIELDS = {"value", "unsupported", "refused", "error"}
_EMPTY_CELLS = ("", "NA", "missing")

Messages = Iterator[tuple[str, Any]]


class Results:
    """Replies saved earlier. A case without one is not covered."""

    def __init__(self, path: str | Path) -> None:
        self._conventions: object = None
        self.replies: dict[str, Reply] = {}
        messages = list(self._messages(Source(path)))
        for place, message in messages:
            case_id = unboxed(message.get("id")) if isinstance(message, dict) else None
            if not isinstance(case_id, str):
                raise InputError(f'{path}, {place}: a result is {{"id": "...", "value": ...}}')
            if (case_id := case_id.strip()) in self.replies:
                raise InputError(f"{path}, {place}: {quoted(case_id)} has a result already")
            if case_id == "hello":
                self._conventions = message.get("conventions", self._conventions)
            else:
                self.replies[case_id] = reply_from(message)
        fields = {name for _, message in messages for name in message}
        if not fields & _REPLY_FIELDS and (unknown := fields - {"id", "conventions"}):
            raise InputError(f'{path} has no field named "value"; it has {quoted(min(unknown))}')

    def _messages(self, source: Source) -> Messages:
        path = source.name
        if is_workbook(source):
            return _table(source)
        if not (text := source.text()).strip():
            raise InputError(f"{path} is empty; it should hold one result for each case")
        try:
            document = parse_json(text)
        except ValueError as error:
            is_json = text.lstrip().startswith(("{", "["))
            return _lines(text, path, error) if is_json else _table(source)
        if isinstance(document, dict) and "id" not in document and not _is_by_id(document):
            if unboxed(document.get("format")) != FORMAT:
                raise InputError(f'{path} is not a results file: "format" is not {FORMAT}')
            if str(unboxed(document.get("version"))) != str(VERSION):
                raise InputError(f'{path} must have "version": 1, or needs a later mbproof')
            self._conventions, document = document.get("conventions"), document.get("results")
        records = _records(document, path)
        return ((f"result {number}", message) for number, message in enumerate(records, 1))

    def conventions(self) -> object:
        return self._conventions

    def ask(self, case: VectorCase, first_arm: int, timeout: float) -> Reply:
        return self.replies.get(case.id, UNSUPPORTED)

    def close(self) -> None:
        """The file was read whole."""


def _is_by_id(document: dict[str, Any]) -> bool:
    return any("/" in key and key.partition("/")[0] in METHODS for key in document)


def _records(document: Any, path: str | Path) -> list[Any]:
    """From a list of replies, a map from ids to values or replies, or a data frame's columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if _is_by_id(document):
        return [
            (value if value and isinstance(value, dict) else {"value": value}) | {"id": case_id}
            for case_id, value in document.items()
        ]
    if not isinstance(ids := unboxed(document.get("id")), list):
        return [document]
    if not all(isinstance(cells, list) and len(cells) == len(ids) for cells in document.values()):
        raise InputError(f"{path} has {len(ids)} ids, so each other column needs as many entries")
    return [dict(zip(document, row, strict=True)) for row in zip(*document.values(), strict=True)]


def _lines(text: str, path: str | Path, as_document: ValueError) -> Messages:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    for number, line in lines:
        try:
            message = parse_json(line)
        except ValueError as error:
            if number == lines[0][0]:
                raise InputError(f"{path} is neither JSON nor JSON Lines: {as_document}") from None
            reason = getattr(error, "msg", error)
            raise InputError(f"{path}, line {number} is not valid JSON: {reason}") from None
        yield f"line {number}", message


def _table(source: Source) -> Messages:
    """Under the headings id and value. A vector takes several such columns, or one cell."""
    table = read_table(
        source,
        is_heading=lambda row: "id" in map(str.lower, row),
        is_record=lambda row: any("/" in cell for cell in row),  # every id has a slash
    )
    heading = [name.lower() for name in table.heading]
    columns = [index for index, name in enumerate(heading) if _VALUE_HEADING.fullmatch(name)]
    if not ("id" in heading and columns and table.rows):
        raise InputError(f"{source.name} is neither JSON nor a table with rows under id and value")
    for line, row in zip(table.lines, table.rows, strict=True):
        cells = [row[index] for index in columns]
        while cells and cells[-1] in _EMPTY_CELLS:
            cells.pop()
        entries = [entry for cell in cells for entry in _entries(cell)]
        yield f"line {line}", {"id": row[heading.index("id")], "value": entries}


def _entries(cell: str) -> list[str]:
    """Of 0,5 or 0.5 0.5, or of a vector as R, Julia and NumPy print it."""
    if bracketed := re.fullmatch(r"(?s)c\((.*)\)|\[(.*)\]", cell):
        return re.sub(r"[][,;]", " ", bracketed[1] or bracketed[2] or "").split()
    return [with_decimal_point(entry) for entry in re.split(r",?\s+", cell)]
