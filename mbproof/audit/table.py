"""Finding the arms and the rewards in a table from R, pandas, Julia or a spreadsheet."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mbproof.errors import InputError, quoted
from mbproof.files.cells import split_cells
from mbproof.files.typed import with_decimal_point

Column = Sequence[str]

# Headings, in lower case and letters only; those of an earlier group win.
_ARM = (
    "arm arms armid armindex armnumber chosenarm armchosen pulledarm armpulled selectedarm",
    "action actions choice chosen pulled variant",
    "a at",
)
_REWARD = ("reward rewards observedreward", "payoff outcome observation obs", "r rt y yt")
_COUNTER = re.compile(
    r"(?i)|#|t|step|round|pull|index|iter|iteration|trial|row|unnamed: 0|time.?step"
)
_CLOCK = re.compile("time|timestamp|datetime|date")
_RUN = re.compile("(run|rep|replicate|replication|seed|simulation|sim|experiment)(id)?")
_VALUE = re.compile(r"[-+−]?[\d.,]*\d([-+eE\d.,/ %]*)|NA|NaN|nan|missing|(?i:true|false)")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]?[\d:.]*Z?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \xa0\u202f]\d{3})+")
_MOST_TITLE_ROWS = 100
NAME_THEM = "head the columns arm and reward, or name them with --columns"


@dataclass(frozen=True)
class Columns:
    """Unless `named`, the two columns are only in the order in which they came.

    `numbered` says that the first row reads 0, 1, …, as pandas heads columns that have no names.
    """

    arms: Column
    rewards: Column
    named: bool
    numbered: bool = False


def find_columns(text: str, chosen: Sequence[str] | None) -> Columns:
    """`chosen` gives the arms' and the rewards' column, by heading or by position from 1."""
    heading, rows = _split(split_cells(text).rows, chosen)
    heading = heading or _commented_heading(text, len(rows[0]), chosen)
    columns: list[Column] = list(zip(*rows, strict=True))
    names = [_plain(name) for name in heading] or [""] * len(columns)
    numbered = not heading and rows[0] == [str(index) for index in range(len(columns))]
    places = _chosen(heading, len(columns), chosen) if chosen else _named(names)
    others = [i for i, column in enumerate(columns) if i not in places and any(column)]
    counters = [i for i in others if heading and _COUNTER.fullmatch(heading[i])]
    clocks = counters + [i for i in others if _CLOCK.fullmatch(names[i])]
    named = places != (None, None)
    if None in places:
        spare, headed = len(others) - places.count(None), len(clocks)
        clocks = list(dict.fromkeys(clocks + [i for i in others if _is_clock(columns[i])]))
        clocks = clocks[: max(spare, 0)]
        if len(clocks) != spare or headed > spare:
            shown = ", ".join(map(quoted, heading[:8])) or f"{len(columns)} without headings"
            raise InputError(
                f"cannot tell the arms and rewards among its columns ({shown}); {NAME_THEM}"
            )
        left = (i for i in others if i not in clocks)
        places = tuple(next(left) if place is None else place for place in places)
    for index in others:
        if _RUN.fullmatch(names[index]) and len(set(columns[index])) > 1:
            raise InputError(
                f"the column {quoted(heading[index])} shows several runs; give each its own file"
            )
    for index in clocks:
        title = quoted(heading[index]) if heading and heading[index] else str(index + 1)
        _require_order(columns[index], numbered, index in counters, title)
    arms, rewards = (columns[place or 0] for place in places)
    return Columns(arms, rewards, named, numbered)


def _plain(heading: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W\d_]", "", heading.casefold())


def _is_heading(row: list[str], chosen: Sequence[str] | None) -> bool:
    if chosen and not any(map(str.isdecimal, chosen)):
        return set(chosen) <= set(row)
    return None not in _named([_plain(cell) for cell in row])


def _commented_heading(text: str, width: int, chosen: Sequence[str] | None) -> list[str]:
    """NumPy's savetxt writes the headings as a comment, split as its user typed them."""
    top = text.split("\n", _MOST_TITLE_ROWS)[:_MOST_TITLE_ROWS]
    for line in filter(lambda line: line.lstrip('" ').startswith("#"), top):
        names = line.lstrip('"# ')
        for cells in (re.split(r"[,;\t|]", names), names.split()):
            heading = [cell.strip(' "') for cell in cells]
            if len(heading) == width and _is_heading(heading, chosen):
                return heading
    return []


def _split(
    rows: list[list[str]], chosen: Sequence[str] | None
) -> tuple[list[str], list[list[str]]]:
    """The headings, if any, and the pulls: without titles above, or notes and totals below."""

    def is_pull(row: list[str]) -> bool:
        values = [bool(_VALUE.fullmatch(cell)) for cell in row if cell]
        return values[0] or sum(values) > 1

    is_heading = partial(_is_heading, chosen=chosen)

    def is_note(row: list[str]) -> bool:
        if re.fullmatch(r"(?i)(grand )?total|sum|mean|average", row[0]):
            return True
        return not any(_VALUE.fullmatch(cell) or _TIME.fullmatch(cell) for cell in row)

    top = rows[:_MOST_TITLE_ROWS]
    start = next((i + 1 for i, row in enumerate(top) if is_heading(row)), None)
    if start is None:
        start = next((i for i, row in enumerate(top) if is_pull(row)), len(rows))
    end = len(rows)
    while end > start and is_note(rows[end - 1]):
        end -= 1
    heading, rows = rows[start - 1] if start else [], rows[start:end]
    if not rows:
        raise InputError("it holds no pulls; give one on each row, under the headings arm,reward")
    if not rows[0][0] and rows[0][1:] == [str(i) for i in range(len(rows[0]) - 1)] and rows[1:]:
        heading, rows = rows[0], rows[1:]  # pandas, with its index
    widths = Counter(map(len, rows))
    width = widths.most_common(1)[0][0]
    if len(widths) > 1:
        rows = [_fitted(row, width, pull) for pull, row in enumerate(rows, 1)]
    if sum(map(bool, heading)) < 2:
        return [], rows
    if len(heading) == width - 1 and any(row[-1] for row in rows):
        if not _is_clock([row[0] for row in rows]):
            raise InputError(
                f"its rows have {width} cells for {len(heading)} headings; "
                "decimal commas need quotes, or semicolons between the cells"
            )
        heading = ["", *heading]  # R's write.table leaves the corner out
    if len(heading) > width and any(heading[width:]) and not is_heading(heading[:width]):
        raise InputError(f"its rows have {width} cells for {len(heading)} headings")
    return (heading + [""] * width)[:width], rows


def _fitted(row: list[str], width: int, pull: int) -> list[str]:
    if any(row[width:]):
        raise InputError(
            f"pull {pull:,} has {len(row)} cells where most have {width}: {quoted(' '.join(row))}; "
            "decimal commas need quotes, or semicolons between the cells"
        )
    return row if len(row) == width else (row + [""] * width)[:width]


def _named(names: list[str]) -> tuple[int | None, ...]:
    def place(groups: tuple[str, ...]) -> int | None:
        for group in groups:
            found = [index for index, name in enumerate(names) if name in group.split()]
            if found:
                return found[0] if len(found) == 1 else None
        return None

    return place(_ARM), place(_REWARD)


def _chosen(heading: list[str], width: int, chosen: Sequence[str]) -> tuple[int | None, ...]:
    places = {str(index + 1): index for index in range(width)}
    places |= {name: index for index, name in enumerate(heading) if not name.isdecimal()}
    if len(chosen) != 2 or len({places[name] for name in chosen if name in places}) != 2:
        raise InputError(
            "--columns takes the arms' column and then the rewards', as two of "
            + ", ".join(map(quoted, filter(None, itertools.islice(places, 24))))
        )
    return tuple(places[name] for name in chosen)


def _is_clock(column: Column) -> bool:
    """Arms and rewards repeat; an index or a time hardly does."""
    return len(set(column)) > 0.9 * len(column) - 1 or bool(_TIME.fullmatch(column[-1]))


def _require_order(column: Column, numbered: bool, counts: bool, title: str) -> None:
    """The guarantee fails if pulls are missing or shuffled, and this column would show it."""
    column = column[numbered:]
    try:
        times = np.array(column, dtype=float)
    except ValueError:
        times = None
    if times is None or np.any(times % 1):
        times = _times(column)
    if times is None or len(times) < 2:
        return
    steps = np.diff(times)
    whole = not np.any(times % 1) and times[0] < 1e9
    faults = steps != 1 if whole and (counts or np.mean(steps == 1) > 0.9) else steps < 0
    if faults.any():
        at = int(faults.argmax())
        raise InputError(
            f"column {title} goes from {quoted(column[at])} to {quoted(column[at + 1])} at pull "
            f"{at + 2 + numbered:,}, so pulls are missing, repeated or out of order; give one "
            "whole run in order, or remove the column if it means something else"
        )


def _times(column: Column) -> "np.ndarray | None":
    """Numbers with digit grouping or decimal commas, or ISO dates; None for anything else."""
    try:
        plain_at_first = all(map(str.isdecimal, column[:100]))
        if plain_at_first and all(cell.isdecimal() or _GROUPED.fullmatch(cell) for cell in column):
            return np.array([re.sub(r"\D", "", cell) for cell in column], dtype=float)
        if _TIME.fullmatch(column[0]):
            dates = np.array([cell.removesuffix("Z") for cell in column], dtype="datetime64[us]")
            return dates.astype(float)
        times = np.array([with_decimal_point(cell) for cell in column], dtype=float)
    except ValueError:
        return None
    return times if np.isfinite(times).all() else None
