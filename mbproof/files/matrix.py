"""Finding the matrix, state names and rewards in a table from R, pandas or a spreadsheet."""

import re
from collections.abc import Callable, Collection
from typing import Any

from mbproof.errors import InputError, quoted
from mbproof.files.labels import column_order, is_numbering, state_names
from mbproof.files.syntax import NUMBER, names_in
from mbproof.files.typed import with_decimal_point

_REWARD_HEADINGS = ("f", "reward", "rewards")
_TOTAL_HEADINGS = ("total", "sum", "all", "row sum", "grand total")
_PAIR_HEADINGS = (["from", "to"], ["source", "target"], ["var1", "var2"])
_MAX_TITLES = 10


def read_matrix(rows: list[list[str]], parameters: Collection[str]) -> dict[str, Any]:
    """`P`, and `states` and `f` where the table has them."""

    def is_word(cell: str) -> bool:
        return not names_in(cell) <= {"sqrt", "exp", "log", "pi", *parameters}

    rows = _without_margins(rows)
    if len(rows) < 2:
        raise InputError("the file holds no matrix; give one row of P on each line")
    if [cell.lower() for cell in rows[0][-3:-1]] in _PAIR_HEADINGS:
        raise InputError("the file lists one transition on each line; give P as a square table")
    if all(
        len(row) == len(rows[0]) and is_word(row[-1]) and not is_word(row[0]) for row in rows[1:]
    ):
        rows = [[row[-1], *row[:-1]] for row in rows] if rows[-1][-1] in rows[0] else rows
    heading, rows = _split_heading(rows, is_word)
    if heading:
        heading, *rows = _with_rewards_last([heading, *rows], is_word)
    labels, first = None, [row[0] for row in rows]
    extra = heading is not None and heading[-1].lower() in _REWARD_HEADINGS + _TOTAL_HEADINGS
    spare = max(map(len, rows)) > len(rows) + extra
    if (heading and (spare or not heading[0] or all(map(is_word, first)))) or (
        spare and (any(map(is_word, first)) or is_numbering(first))
    ):
        labels, rows, heading = first, [row[1:] for row in rows], heading and heading[1:]
    _refuse_digit_grouping([cell for row in rows for cell in row])
    rows = [[with_decimal_point(cell) for cell in row] for row in rows]
    found: dict[str, Any] = {}
    if heading and labels and labels[-1].lower() in _TOTAL_HEADINGS:
        _refuse_if_state(labels[-1], rows)
        labels, rows = labels[:-1], rows[:-1]
    while heading and len(heading) > len(rows) and all(len(row) == len(heading) for row in rows):
        if heading[-1].lower() in _REWARD_HEADINGS:
            found["f"] = [row[-1] for row in rows]
        elif heading[-1].lower() not in _TOTAL_HEADINGS:
            rowless = [name for name in heading if name not in (labels or [])] or heading
            raise InputError(
                f"P must be square, but {len(rows)} rows have {len(heading)} columns; "
                f"remove a column such as {quoted(rowless[-1])}, or add its row"
            )
        heading, rows = heading[:-1], [row[:-1] for row in rows]
    if heading and labels and all(len(row) == len(labels) for row in rows):
        order = column_order(heading, labels)
        rows = [[row[y] for y in order] for row in rows]
    labels = state_names(heading, labels)
    labels = labels and [re.sub(r"^\[(\d+),\]$", r"\1", label) for label in labels]
    return found | {"P": rows} | ({"states": labels} if labels else {})


def _split_heading(
    rows: list[list[str]], is_word: Callable[[str], bool]
) -> tuple[list[str] | None, list[list[str]]]:
    """The row of column names, if there is one, and the rows below it."""
    (top, *body), width = rows, max(map(len, rows[1:]))
    if len(top) == width - 1 and len(body) < width and all(len(row) == width for row in body):
        top = ["", *top]  # R's write.table leaves the corner out
    corner, *across = top
    down = [row[0] for row in body]
    if is_numbering(top) and len(body) == width:
        is_heading = True
    elif len(body) < 2 or (corner and not is_word(corner)):
        is_heading = False
    elif any(map(is_word, across)):
        is_heading = not corner or all(map(is_word, across)) or set(across) >= set(down)
    else:
        # Numbers name the columns only if they name the rows too, or merely count them.
        is_heading = sorted(across) == sorted(down) or is_numbering(across[: len(down)])
    is_data = is_word(body[-1][0]) and not is_heading
    if is_word(corner) and 0 <= len(body) - width - is_heading < _MAX_TITLES and not is_data:
        return _split_heading(body, is_word)  # a title with a comma in it
    if is_heading and len(top) != width:
        raise InputError(f"there are {len(top)} headings for {width} columns")
    return (top, body) if is_heading else (None, rows)


def _with_rewards_last(table: list[list[str]], is_word: Callable[[str], bool]) -> list[list[str]]:
    heading, *rows = table
    first = [row[0] for row in rows]
    are_labels = any(map(is_word, first)) or sorted(first) == sorted(heading[1:])
    places = [y for y, name in enumerate(heading) if name.lower() in _REWARD_HEADINGS]
    places = [y for y in places if heading[y] not in first and (y or not are_labels)]
    has_labels = 0 not in places and (are_labels or is_numbering(first) or not heading[0])
    spare = len(heading) - len(rows) - has_labels
    if len(places) != 1 or spare < 1 or any(len(row) != len(heading) for row in rows):
        return table
    (y,) = places
    return [[*row[:y], *row[y + 1 :], row[y]] for row in table]


def _without_margins(rows: list[list[str]]) -> list[list[str]]:
    """Without a title above, notes below, and empty columns."""

    def is_caption(row: list[str]) -> bool:
        filled = [cell for cell in row if cell]
        words = not any(NUMBER.fullmatch(with_decimal_point(cell)) for cell in filled[:1])
        return words and (len(filled) == 1 or (len(filled) < usual - 1) or filled[0][-1] == ":")

    usual = sorted(sum(map(bool, row)) for row in rows)[len(rows) * 2 // 3] if rows else 0
    body = [index for index, row in enumerate(rows) if not is_caption(row)]
    rows = rows[body[0] : body[-1] + 1] if body else []
    used = {index for row in rows for index, cell in enumerate(row) if cell}
    return [[cell for index, cell in enumerate(row) if index in used] for row in rows]


def _refuse_if_state(label: str, rows: list[list[str]]) -> None:
    """A last row called "total" is dropped only if it does hold the columns' totals."""
    try:
        column = [float(row[0].rstrip("%")) for row in rows]
    except (ValueError, IndexError):
        column = [1.0]
    if abs(sum(column[:-1]) - column[-1]) > 1e-2 * column[-1]:
        raise InputError(f"the row {quoted(label)} does not hold totals; remove or rename it")


def _refuse_digit_grouping(cells: list[str]) -> None:
    for mark in ",.":
        marked = (cell for cell in cells if mark in cell)
        first = next(marked, "")
        grouped = re.compile(rf"[1-9]\d{{0,2}}(\{mark}\d{{3}})+").fullmatch
        if not (grouped(first) and all(map(grouped, marked))):
            continue
        if mark == "," or any(cell.isdecimal() and len(cell) > 1 for cell in cells):
            raise InputError(
                f"{quoted(first)} may be a decimal or have a thousands separator; "
                "save the numbers without digit grouping, or with a fourth decimal"
            )
