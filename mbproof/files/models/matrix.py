"""Finding the matrix, state names and rewards in a table from R, pandas or a spreadsheet."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from mbproof.errors import InputError, quoted
from mbproof.files.cells import Row
from mbproof.files.models.labels import (
    column_order,
    comes_first,
    different_states,
    folded,
    is_numbering,
    state_names,
)
from mbproof.files.syntax import NUMBER
from mbproof.files.table import MISSING, is_units
from mbproof.files.typed import with_decimal_point

# Tells a label from an entry, which may hold parameters.
WordTest = Callable[[str], bool]

_TOTAL_HEADING = re.compile(
    r"(?i)(row |grand )?(totals?|sum)|all|summ?[ae]|som(m[ae])?|gesamt(ergebnis|summe)?"
    r"|(eind)?totaal|totale( complessivo)?|total (général|general|geral)"
)
_REWARD_HEADING = re.compile(r"(?i)(f|rewards?) ?([(\[].*[)\]])?")
_NOTE_HEADING = re.compile(r"(?i)(note|comment|remark|description)s?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?/\d\d?/\d{4}|\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d")
_DECIMALS = re.compile(r"(?:[0-9.;]++|[eE][-+]?)*+")
_ACCOUNTING = re.compile(r"\([\d.,]+\)")
_GROUPED_BY_SPACES = re.compile(r"\d{1,3}(\s\d{3})+([.,]\d+)?")
_MAX_TITLES = 10


def read_matrix(rows: list[Row], is_word: WordTest, from_workbook: bool) -> dict[str, Any]:
    """The contents of a model file, as `read_model` gives them."""
    titles = rows[:_MAX_TITLES]
    rows = without_margins(rows)
    if len(rows) < 2:
        raise InputError("the file holds no matrix; give one row of P on each line")
    axes, rows = _split_axes(titles, rows, is_word)
    heading, rows = _split_heading(_with_labels_first(rows, is_word), is_word)
    if heading:
        heading, *rows = _with_rewards_last(_without_notes([heading, *rows], is_word), is_word)
    corner, labels = "", None
    if _has_labels(heading, rows, is_word):
        labels, rows = [row[0] for row in rows], [row[1:] for row in rows]
        corner, heading = (heading[0], heading[1:]) if heading else ("", None)
        if not {*labels} & {*(heading or [])}:
            labels = [label.removesuffix(":") for label in labels]
    grid = _Grid(heading, labels, numbers_of(rows, from_workbook))
    grid.trim_to_square()
    heading, labels, rows = grid.heading, grid.labels, grid.rows
    ambiguity = None
    if heading and labels and all(len(row) == len(labels) for row in rows):
        if corner and all(map(str.isdecimal, heading + labels)) and {*heading} != {*labels}:
            raise different_states(heading, labels)  # a cross table's numbers are not made up
        try:
            order = column_order(heading, labels)
        except InputError as error:
            if {*heading} & {*labels}:
                raise
            order, ambiguity = list(range(len(labels))), str(error)
        heading, *rows = ([row[y] for y in order] for row in [heading, *rows])
        if comes_first(heading[0], labels[0]) is not None:
            axes = heading[0], labels[0]
    states = [re.sub(r"^\[(\d+),\]$", r"\1", name) for name in state_names(heading, labels) or ()]
    if ends_in_totals(rows):
        ambiguity = "the last row and column hold the totals of the others; remove them"
    if not (heading or labels) and _begins_with_numbering(rows):
        ambiguity = "the first row and column number the states; leave their corner empty"
    found = {"P": rows, "f": grid.rewards, "states": states or None}
    return found | {"ambiguity": ambiguity, "by_columns": comes_first(*axes)}


def _begins_with_numbering(rows: list[Row]) -> bool:
    """As when an array of numbers holds the labels too, and its corner had to be filled."""
    across, down = rows[0][1:], [row[0] for row in rows[1:]]
    return len(down) > 1 and rows[0][0] == "0" and across == down and is_numbering(down)


def ends_in_totals(rows: Any) -> bool:
    """Totals under a name that we do not know, or none. Small whole numbers add up by chance."""
    try:
        for line in chain(rows, zip(*rows, strict=True)):
            *parts, total = (float(str(cell).rstrip("%")) for cell in line)
            if len(parts) < 2 or not math.isclose(sum(parts), total, rel_tol=1e-4):
                return False
    except ValueError:
        return False
    return total >= 10 or any(float(str(cell).rstrip("%")) % 1 for row in rows for cell in row)


@dataclass
class _Grid:
    """Numbers, with the names of their columns and of their rows."""

    heading: Row | None
    labels: Row | None
    rows: list[Row]
    rewards: Row | None = None

    def trim_to_square(self) -> None:
        """Drop the row and the column of totals, and take out the column of rewards."""
        heading, rows = self.heading or [], self.rows
        last = (self.labels or (heading if len(heading) == len(rows) else []) or [""])[-1]
        if _is_total(last) and (heading or len(rows) > len(rows[-1])):
            _refuse_if_state(last, rows)
            self.labels, rows = self.labels and self.labels[:-1], rows[:-1]
        elif is_reward_heading(last) and len(rows) > len(rows[-1]):
            raise InputError(f"give the rewards as a column headed {quoted(last)}, not as a row")
        while len(heading) > len(rows) and all(len(row) == len(heading) for row in rows):
            if is_reward_heading(heading[-1]):
                self.rewards = [row[-1] for row in rows]
            elif not _is_total(heading[-1]):
                rowless = [name for name in heading if name not in (self.labels or [])] or heading
                raise InputError(
                    f"P must be square, but {len(rows)} rows have {len(heading)} columns; remove "
                    f"a column such as {quoted(rowless[-1])}, head it 'reward', or add its row"
                )
            heading, rows = heading[:-1], [row[:-1] for row in rows]
        self.heading, self.rows = heading or None, rows


def _has_labels(heading: Row | None, rows: list[Row], is_word: WordTest) -> bool:
    first = [row[0] for row in rows]
    extra = heading is not None and (is_reward_heading(heading[-1]) or _is_total(heading[-1]))
    has_spare_column = max(map(len, rows)) > len(rows) + extra
    if heading:
        return has_spare_column or not heading[0] or all(map(is_word, first))
    if _is_total(first[-1]):
        return True
    first = [cell.removesuffix(":") for cell in first]
    return has_spare_column and (any(map(is_word, first)) or is_numbering(first))


def is_reward_heading(name: str) -> bool:
    return bool(_REWARD_HEADING.fullmatch(name))


def _is_total(name: str) -> bool:
    return bool(_TOTAL_HEADING.fullmatch(name))


def numbers_of(rows: list[Row], from_workbook: bool) -> list[Row]:
    """The entries with decimal points. What may be a date or have grouped digits is refused."""
    _refuse_digit_grouping([cell for row in rows for cell in row], "," if from_workbook else ",.")
    return [row if _DECIMALS.fullmatch(";".join(row)) else [*map(_number, row)] for row in rows]


def _number(cell: str) -> str:
    if _DATE.fullmatch(cell):
        raise InputError(
            f"{quoted(cell)} is a date, which a spreadsheet makes of a fraction such as 1/2; "
            "type =1/2 there, or a decimal"
        )
    if _ACCOUNTING.fullmatch(cell):
        raise InputError(f"{quoted(cell)} may be negative; write it without brackets")
    return with_decimal_point("".join(cell.split()) if _GROUPED_BY_SPACES.fullmatch(cell) else cell)


def _split_axes(
    titles: list[Row], rows: list[Row], is_word: WordTest
) -> tuple[tuple[str, str], list[Row]]:
    """What the columns and the rows stand for, as "to" and "from", and the rows without that."""
    above = next((max(row) for row in titles if sum(map(bool, row)) == 1), "")
    beside = [row[0] for row in rows if row[0]]
    if len(beside) == 1 and is_word(beside[0]) and len(rows) > 2 and beside[0] not in rows[0]:
        return (above, beside[0]), [row[1:] for row in rows]  # a spreadsheet's merged cell
    top, (name, *rest) = rows[:2]
    if len(rows) > 3 and is_word(name) and not any(rest) and name not in top[1:]:
        return (top[0], name), [top, *rows[2:]]  # pandas names the rows on a line of their own
    if len(rows) > 3 and is_units(rows[1]) and ("-" in rows[1] or any(map(is_word, rows[1]))):
        rows = [top, *rows[2:]]
    if len(corner := re.split(r"[\\/]", top[0])) == 2:
        return (corner[1], corner[0]), rows
    # R's table() names the columns above them, and the rows in the corner.
    return (above, top[0]), rows


def _with_labels_first(rows: list[Row], is_word: WordTest) -> list[Row]:
    """Labels may stand last, or behind the row numbers that R, pandas or Julia add."""
    top, *body = rows
    if any(len(row) != len(body[0]) for row in body) or min(len(top) + 1, len(body[0])) < 3:
        return rows
    if is_numbering([row[0] for row in body]) and len(body[0]) > len(body) + 1:
        names = [row[1] for row in body]
        if all(map(is_word, names)) or (
            is_word(top[1]) and set(names) == set(top[2 : len(body) + 2])
        ):
            return [top[len(top) == len(body[0]) :], *(row[1:] for row in body)]
    are_last = all(is_word(row[-1]) and not is_word(row[0]) for row in body)
    if are_last and len(top) == len(body[0]) and body[-1][-1] in top:
        return [[row[-1], *row[:-1]] for row in rows]
    return rows


def _without_notes(table: list[Row], is_word: WordTest) -> list[Row]:
    """Without the columns of remarks, where there are more columns than a square needs."""
    heading, *rows = table
    first = [row[0] for row in rows]
    if len(heading) <= len(rows) + (not heading[0] or all(map(is_word, first))):
        return table

    def is_note(y: int) -> bool:
        if not y or heading[y] in first or is_reward_heading(heading[y]):
            return False
        cells = [cell for row in rows for cell in row[y : y + 1] if cell]
        # "3 EUR" and "NA" are not remarks.
        is_prose = any(cell[0].isalpha() and cell.lower() not in MISSING for cell in cells)
        return bool(_NOTE_HEADING.fullmatch(heading[y])) or (is_prose and all(map(is_word, cells)))

    notes = set(filter(is_note, range(len(heading))))
    return [[cell for y, cell in enumerate(row) if y not in notes] for row in table]


def _split_heading(rows: list[Row], is_word: WordTest) -> tuple[Row | None, list[Row]]:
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
        is_heading = sorted(folded(across)) == sorted(folded(down))
        is_labelled_row = bool(corner) and is_word(down[0]) and len(across) > len(down)
        is_heading |= is_numbering(across[: len(down)]) and not is_labelled_row
    is_data = is_word(body[-1][0]) and not is_heading and len(top) >= width and body[0][0]
    if is_word(corner) and 0 <= len(body) - width - is_heading < _MAX_TITLES and not is_data:
        return _split_heading(body, is_word)  # a title with a comma in it
    if is_heading and len(top) != width + bool(top[width:] and _NOTE_HEADING.fullmatch(top[-1])):
        raise InputError(f"there are {len(top)} headings for {width} columns")
    return (top, body) if is_heading else (None, rows)


def _with_rewards_last(table: list[Row], is_word: WordTest) -> list[Row]:
    heading, *rows = table
    first = [row[0] for row in rows]
    are_labels = any(map(is_word, first)) or sorted(first) == sorted(heading[1:])
    places = [y for y, name in enumerate(heading) if is_reward_heading(name)]
    places = [y for y in places if heading[y] not in first and (y or not are_labels)]
    has_labels = 0 not in places and (are_labels or is_numbering(first) or not heading[0])
    spare = len(heading) - len(rows) - has_labels
    if len(places) != 1 or spare < 1 or any(len(row) != len(heading) for row in rows):
        return table
    (y,) = places
    return [[*row[:y], *row[y + 1 :], row[y]] for row in table]


def without_margins(rows: list[Row]) -> list[Row]:
    """Without a title above, notes below, and empty columns."""

    def is_number(cell: str) -> bool:
        return bool(NUMBER.fullmatch(with_decimal_point(cell)))

    def is_caption(row: Row) -> bool:
        filled = [cell for cell in row if cell]
        is_remark = filled[0][-1] == ":" and not (filled[2:] and all(map(is_number, filled[1:])))
        return not is_number(filled[0]) and (len(filled) < max(usual - 1, 2) or is_remark)

    usual = sorted(sum(map(bool, row)) for row in rows)[len(rows) * 2 // 3] if rows else 0
    body = [index for index, row in enumerate(rows) if not is_caption(row)]
    rows = rows[body[0] : body[-1] + 1] if body else []
    used = {index for row in rows for index, cell in enumerate(row) if cell}
    return [[cell for index, cell in enumerate(row) if index in used] for row in rows]


def _refuse_if_state(label: str, rows: list[Row]) -> None:
    """A last row called "total" is dropped only if it does hold the columns' totals."""
    try:
        column = [float(row[0].rstrip("%")) for row in rows]
    except (ValueError, IndexError):
        column = [1.0]
    if abs(sum(column[:-1]) - column[-1]) > 1e-2 * column[-1]:
        raise InputError(f"the row {quoted(label)} does not hold totals; remove or rename it")


def _refuse_digit_grouping(cells: list[str], marks: str) -> None:
    for mark in marks:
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
