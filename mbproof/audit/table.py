"""Which columns of a table hold the arms and the rewards, and whether it is one run in order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mbproof.errors import InputError, located, quoted, require_at_most
from mbproof.files import columns
from mbproof.files.cells import is_workbook
from mbproof.files.columns import ANSWER, ARM, REWARD, STATE, TIME, TRAJECTORY, column_for
from mbproof.files.table import MISSING, RecordTable, read_table
from mbproof.files.text import Source

MAX_ROWS = 5_000_000
NAME_THEM = "head the columns arm and reward, or name them with --columns"
_ANSWER_COMMENT = re.compile(
    r"(?i)#[^#\n]{0,40}(?:answer|recommend|best.?arm)[a-z _]{0,12}(?:[:=]| \d).*"
)


@dataclass(frozen=True)
class PullColumns:
    """The positions of the columns. `guessed` counts those of the two that no heading names.

    `states` may be the same column as `rewards`. `numbered` says that the first row reads 0, 1, …,
    as pandas heads columns that have no names.
    """

    table: RecordTable
    arms: int
    rewards: int
    states: int | None
    guessed: int
    numbered: bool
    comments: Sequence[str] = ()

    def answer(self) -> str | None:
        """What a column of answers ends with."""
        found = column_for(ANSWER, self.table.heading)
        column = [] if found in (None, self.arms, self.rewards) else self.table.column(found or 0)
        given = [row for row, cell in enumerate(column) if cell.casefold() not in MISSING]
        if given and given[-1] < len(column) - 1:
            raise InputError(
                f"{self.table.place(given[-1])} has an answer, but pulls without one follow; "
                "end the log at its answer, or remove that column"
            )
        return column[-1] if given else None

    def remark_on_answer(self) -> str | None:
        """A note below the table, or a comment, that speaks of an answer."""
        notes = (" ".join(note).strip() for note in self.table.notes)
        remarks = [*filter(re.compile("(?i)answer|recommend|best").search, notes), *self.comments]
        return remarks[0] if remarks else None


def find_layout(path: str, chosen: Sequence[str] | None) -> PullColumns:
    """`chosen` gives the arms' and the rewards' column, by heading or by position from 1."""

    def is_heading(row: list[str]) -> bool:
        if chosen and not any(map(str.isdecimal, chosen)):
            return len(columns.match_names(chosen, row)) == len(chosen)
        return None not in _recognised(row)

    source = Source(path)
    if source.read(1) == b"{":
        raise InputError(f"{source.name} holds JSON; give a trace as the path of its file")
    require_at_most(f"rows in {source.name}", source.read().count(b"\n") - 1, MAX_ROWS)
    table = read_table(source, is_heading)
    comments = [] if is_workbook(source) else _ANSWER_COMMENT.findall(source.text())
    with located(table.name):
        return replace(_layout(table, chosen), comments=comments)


def _recognised(heading: list[str]) -> list[int | None]:
    reward = REWARD if columns.columns_for(REWARD, heading) else STATE
    return [column_for(ARM, heading), column_for(reward, heading)]


def _layout(table: RecordTable, chosen: Sequence[str] | None) -> PullColumns:
    heading = table.heading
    if not table.rows:
        raise InputError("it holds no pulls; give one on each row, under the headings arm,reward")
    width = len(table.rows[0])
    if len(table.rows) <= 3 and width > 20:
        raise InputError("its pulls seem to run along the rows; transpose it, one pull on each row")
    numbered = not heading and table.rows[0] == [*map(str, range(width))]
    places = _recognised(heading)
    if chosen:
        places = [columns.chosen_column(name, heading, width, "--columns") for name in chosen]
        if len(set(places)) != 2 or len(places) != 2:
            raise InputError("--columns takes two columns: the arms', and then the rewards'")
    others = {i: column for i in range(width) if i not in places and any(column := table.column(i))}
    counters = [i for i in others if heading and columns.is_counter(heading[i])]
    clocks = counters + [i for i in columns.columns_for(TIME, heading) if i in others]
    if guessed := places.count(None):
        spare = len(others) - guessed
        unheaded = [i for i in others if i not in clocks and columns.looks_like_times(others[i])]
        clocks += unheaded[: max(spare - len(clocks), 0)]
        if len(clocks) != spare:
            shown = columns.listing(heading, width)
            raise InputError(f"cannot tell the arms and rewards: {shown}; {NAME_THEM}")
        left = (i for i in others if i not in clocks)
        places = [next(left) if place is None else place for place in places]
    for index in columns.columns_for(TRAJECTORY, heading):
        if len(set(others.get(index, ()))) > 1:
            raise InputError(
                f"the column {quoted(heading[index])} shows several runs; give each its own file"
            )
    for index in clocks:
        title = quoted(heading[index]) if heading and heading[index] else str(index + 1)
        _require_order(others[index][numbered:], numbered, index in counters, title)
    arms, rewards = (place or 0 for place in places)
    return PullColumns(table, arms, rewards, column_for(STATE, heading), guessed, numbered)


def _require_order(column: list[str], skipped: int, counts: bool, title: str) -> None:
    """The guarantee fails if pulls are missing or shuffled, and this column would show it."""
    times = columns.times_of(column) if column[1:] else None
    if times is None:
        if counts and column[1:] and column[0].isdecimal():
            odd = next(cell for cell in column if not cell.isdecimal())
            raise InputError(f"column {title} should count the pulls, but has {quoted(odd)}")
        return
    steps = np.diff(times)
    whole = not np.any(times % 1) and times[0] < 1e9
    faults = steps != 1 if whole and (counts or np.mean(steps == 1) > 0.9) else steps < 0
    if faults.any():
        at = int(faults.argmax())
        raise InputError(
            f"column {title} goes from {quoted(column[at])} to {quoted(column[at + 1])} at pull "
            f"{at + 2 + skipped:,}, so pulls are missing, repeated or out of order; give one "
            "whole run in order, or remove the column if it means something else"
        )
