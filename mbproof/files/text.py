"""Reading users' files: as text, as JSON, and as rows of cells."""

import csv
import io
import json
import re
from collections import Counter
from decimal import Decimal
from itertools import filterfalse
from pathlib import Path
from typing import Any

from mbproof.errors import InputError, quoted

MAX_FILE_BYTES = 128 * 2**20
_NO_DATA = re.compile(r'\s*(?:$|#+(?:\s|$)|"?sep=."?\s*$|(?:\| *:?-{3,}:? *)+\|\s*$)')


def read_text(path: str | Path) -> str:
    """The file's text, with "\\n" for every line end."""
    from charset_normalizer import from_bytes

    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path} is not a text file; save it as CSV or text, in UTF-8")
    return io.StringIO(str(text).removeprefix("\ufeff"), newline=None).read()


def read_json(path: str | Path) -> Any:
    """A JSON document, its decimals kept exactly as `Decimal`."""
    text = read_text(path)
    try:
        return json.loads(text, parse_float=Decimal, object_pairs_hook=without_repeats)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(key)} is given twice")
    return found


def read_rows(text: str) -> list[list[str]]:
    """The trimmed cells of a table split by tabs, semicolons, commas, bars or spaces.

    Blank rows, lines that begin with "# ", a "sep=" line and Markdown's rule are left out.
    """
    lines = list(filterfalse(_NO_DATA.match, text.split("\n")))
    # Titles come first and notes last, so the rows in between tell the delimiter.
    sample = [re.sub(r'"[^"]*"|\[\d*,\d*\]', "0", line) for line in lines[:200]]
    delimiter = " "
    for candidate in "\t;,|":
        splits = sum(candidate in line.strip(" " + candidate) for line in sample)
        if splits >= 2 and 2 * splits >= sum(bool(re.search(r"\d", line)) for line in sample):
            delimiter = candidate
            break
    if delimiter == " ":
        lines = [line.strip().expandtabs() for line in lines]
    try:
        reader = csv.reader(
            (line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True
        )
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise InputError(f"cannot read the table: {error}; check its quotes") from None
    return [row for row in rows if any(row)]
