"""The contents of a model file: TOML, JSON, a table, a list of transitions or a typed matrix."""

import re
import tomllib
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from mbproof.errors import InputError, quoted
from mbproof.files.cells import Cells, is_workbook, read_cells, split_cells
from mbproof.files.models.matrix import read_matrix
from mbproof.files.models.printouts import unwrapped, without_console_text
from mbproof.files.models.transitions import find_transitions, refuse_sequence
from mbproof.files.syntax import names_in
from mbproof.files.text import Source, read_json
from mbproof.files.typed import is_typed, split_latex, split_list

DERIVATION_FORMAT = "mbproof-derivation"
DERIVATION_VERSION = 1
KEYS = {"p": "P", "f": "f", "states": "states", "parameters": "parameters"}
_REMARKS = ("name", "description", "$schema")
_REWARDS = re.compile(r"(?m)^(?:f|rewards?) *(?:=|<-) *((?:c\(|\[)?[-\d.][-\d./, ]*[])]?)[;,]*$")


def read_model(source: Source, parameters: Collection[str]) -> dict[str, Any]:
    """`P`, as rows or as typed text, and `f`, `states` and `parameters` where the file has them.

    `by_columns` is True or False where the labels say whether columns or rows are the states' laws.
    `ambiguity` says why the cells may not be the matrix that they seem.
    """
    if is_workbook(source):
        return _from_cells(read_cells(source), parameters)
    text, suffix = source.text(), source.path.suffix.lower()
    if suffix == ".json" or re.match(r'\s*\{\s*"[^"]*"\s*:', text):
        return _model_keys(read_json(source), source.name)
    if suffix == ".toml" or re.search(r"^(f|states) *= *\[.*,|^\[parameters]", text, re.MULTILINE):
        return _model_keys(read_toml(text, source.name), source.name)
    if "\\begin{tabular}" in text:
        rows = split_latex(text)
        return _from_cells(Cells(rows, range(len(rows)), "&"), parameters)
    text = without_console_text(text)
    rewards = {}
    if line := _REWARDS.search(text):
        text, rewards = text[: line.start()] + text[line.end() :], {"f": line[1].strip()}
    if is_typed(text):
        if not re.search(r"[][;(){}\n]", text.strip()):
            refuse_sequence([split_list(text)], str.isalpha)
        return {"P": text} | rewards
    found = _from_cells(split_cells(text), parameters)
    return found if found.get("f") else found | rewards


def _from_cells(cells: Cells, parameters: Collection[str]) -> dict[str, Any]:
    known = {"sqrt", "exp", "log", "pi", *parameters}

    def is_word(cell: str) -> bool:
        has_no_digit = not re.search(r"[\w.]|^[-–—]*$", cell)  # as "€" or "↑"
        return has_no_digit or not names_in(cell) <= known

    listed = find_transitions(cells, is_word)
    if listed and listed.is_certain:
        return listed.contents()
    rows = unwrapped(cells.rows) if cells.delimiter == " " else cells.rows
    try:
        found = read_matrix(rows, is_word, cells.delimiter is None)
    except InputError:
        if listed:
            return listed.contents()
        refuse_sequence(rows, is_word)
        raise
    is_square = all(len(row) == len(found["P"]) for row in found["P"])
    if not listed:
        if not is_square:
            refuse_sequence(rows, is_word)
        return found
    if is_square and not any(is_word(cell) for row in found["P"] for cell in row):
        ambiguity = "the file may hold a matrix or one transition on each line"
        return found | {"ambiguity": ambiguity + "; head a list from,to,count"}
    return listed.contents()


def read_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(
            f'{name} is not valid TOML: {error}; fractions and expressions need quotes: "1/2"'
        ) from None


def _model_keys(document: Any, name: str) -> dict[str, Any]:
    if isinstance(document, list):
        return {"P": document}
    if isinstance(document, dict) and document.get("format") == DERIVATION_FORMAT:
        if document.get("version") != DERIVATION_VERSION:
            raise InputError(f"{name} was written by a later mbproof; upgrade to read it")
        document = document.get("model")
    if not isinstance(document, dict):
        raise InputError(f"{name} holds no model; give the matrix under the key P")
    contents = {}
    for key, value in document.items():
        if key.lower() in KEYS and KEYS[key.lower()] not in contents:
            contents[KEYS[key.lower()]] = value
        elif key not in _REMARKS:
            raise InputError(
                f"{name} has a stray key {quoted(key)}; a model has P, f, states and parameters"
            )
    if "P" not in contents:
        raise InputError(f"{name} has no key P; give the matrix there, above [parameters]")
    return contents
