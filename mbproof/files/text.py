"""Users' files and standard input, as bytes, as text and as JSON."""

import io
import json
import logging
import os
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

from mbproof.errors import InputError, quoted

MAX_FILE_BYTES = 128 * 2**20
# The decoder warns of bytes that it replaced; `decode` refuses those files instead.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class Source:
    """A file, or standard input for "-", that can be read again and again.

    A pipe can be read only once, so its bytes are kept. A workbook's sheet is chosen as
    "book.xlsx#Sheet2".
    """

    def __init__(self, path: str | Path, max_bytes: int = MAX_FILE_BYTES) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self.path, self.sheet = split_sheet(path)
        self._piped: bytes | None = None
        try:
            if str(path) == "-":
                self._piped = sys.stdin.buffer.read(max_bytes + 1)
            elif not self.path.is_file():
                with self.path.open("rb") as pipe:
                    self._piped = pipe.read(max_bytes + 1)
            with self.open() as file:
                self.size = file.seek(0, os.SEEK_END)
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}") from None
        if self.size > max_bytes:
            raise InputError(f"{self.name} is larger than the limit of {max_bytes >> 20:,} MiB")

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def text(self) -> str:
        return decode(self.read(), self.name)[0]


SourceLike = Source | str | Path


def source_of(given: SourceLike) -> Source:
    return given if isinstance(given, Source) else Source(given)


def split_sheet(path: str | Path) -> tuple[Path, str | None]:
    """The file and the sheet that "book.xlsx#Sheet2" names."""
    book, _, sheet = str(path).rpartition("#")
    if book.lower().endswith((".xlsx", ".xlsm", ".xls", ".ods")) and not os.path.exists(path):
        return Path(book), sheet
    return Path(path), None


def decode(data: bytes, name: str) -> tuple[str, str]:
    """The text, with "\\n" for every line end, and its encoding."""
    from bs4.dammit import UnicodeDammit

    # A byte-order mark decides; without one, the first of these encodings that fits does.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup, decoded.original_encoding or "utf-8"
    if text is None or "\0" in text:
        raise InputError(f"{name} is not a text file; save it as .xlsx, or as CSV in UTF-8")
    is_guessed = not encoding.startswith(("utf", "windows-1252"))
    if text and (decoded.contains_replacement_characters or is_guessed):
        raise InputError(f"{name} is in neither UTF-8 nor Windows-1252; save it as CSV in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n"), encoding


def read_json(source: SourceLike) -> Any:
    """A JSON document, its decimals kept exactly as `Decimal`."""
    source = source_of(source)
    text = source.text()
    try:
        return json.loads(text, parse_float=Decimal, object_pairs_hook=without_repeats)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{source.name} is not valid JSON: {error}") from None


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {quoted(key)} is given twice")
    return found
