"""A log's file, as numbered states, arms and trajectories with their times."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from mbproof.errors import InputError, counted, require_at_most
from mbproof.files.cells import Cells, Row, is_workbook, read_cells
from mbproof.files.logs.blocks import Block, Column, Lines, block_of, blocks_of
from mbproof.files.logs.form import Form, find_form, is_heading
from mbproof.files.logs.reading import LogOptions
from mbproof.files.logs.states import Labels, StateLabels
from mbproof.files.logs.steps import MAX_ROWS, Rows
from mbproof.files.logs.times import Times, are_plain_integers, is_date
from mbproof.files.table import RecordTable, read_layout, table_of
from mbproof.files.text import Source

MAX_ARMS = 1_000
_SHORT = 2**19  # bytes, up to which a file is read whole
_MAX_WHOLE = 2**25  # bytes, of a file that must be read whole
_SAMPLE = 1_000


class Records:
    """The columns that `form` names, from all the blocks. Room is made for `expected` records."""

    def __init__(
        self,
        form: Form,
        blocks: Iterable[Block],
        reading: LogOptions,
        remark: str,
        expected: int = 0,
    ) -> None:
        self.form, self.count, self.remark, self._expected = form, 0, remark, expected
        self.states = StateLabels(reading, expected, len(form.states))
        self.arms = Labels(
            MAX_ARMS, "arms are past the limit; is it --trajectory, not --arm?", expected
        )
        self.trajectories = Labels(MAX_ROWS, "trajectories are past the limit", expected)
        self.rewards = Labels(10_000, "rewards cannot belong to states; give --f", expected)
        self.times: Times | None = None
        self._starts: list[int] = []
        self._lines: list[Lines] = []
        notes = 0
        for block in blocks:
            notes += block.notes
            if len(block.lines):
                self._add(block, reading)
        if not self.count:
            raise InputError("it holds no observations")
        if notes:
            self.remark += f" Left out as notes at the end: {counted(notes, 'row')}."

    def _add(self, block: Block, reading: LogOptions) -> None:
        form = self.form
        self._starts.append(self.count)
        self._lines.append(block.lines)
        self.count += len(block.lines)
        require_at_most("observations", self.count * len(form.states), MAX_ROWS)
        for which, y in enumerate(form.states):
            self.states.add(block.columns[y], which)
        kinds = (self.arms, self.trajectories, self.rewards)
        for labels, place in zip(kinds, (form.arm, form.trajectory, form.reward), strict=True):
            if place is not None:
                labels.add(block.columns[place])
        if form.times:
            column = reduce(lambda a, b: a.joined(b), (block.columns[y] for y in form.times))
            if self.times is None:
                sample = [column[i].strip() for i in range(min(len(block.lines), 20))]
                self.times = Times(form.listed(form.times), sample, reading, self._expected)
            self.times.add(column, block)

    def line(self, record: int) -> int:
        block = bisect_right(self._starts, record) - 1
        return int(self._lines[block][record - self._starts[block]])

    def after_blank_rows(self) -> Rows:
        """The records that follow a blank row, unless all do, as when double-spaced."""
        spacing = 2 if (np.diff(self._lines[0][:_SAMPLE]) > 1).all() else 1
        found, last = [], self._lines[0][0]
        for start, lines in zip(self._starts, self._lines, strict=True):
            jumps = np.diff(lines[:1] if isinstance(lines, range) else lines, prepend=last)
            found.append(start + np.flatnonzero(jumps > spacing))
            last = lines[-1]
        return np.concatenate(found).astype(np.int32)


def read_records(source: Source, reading: LogOptions) -> Records:
    heading_test = partial(is_heading, reading=reading)
    if source.size > _SHORT and not is_workbook(source) and reading.layout != "rows":
        layout = read_layout(source, heading_test)
        if len(layout.sample) > 1:
            form = find_form(layout.heading, layout.sample, reading, is_whole=False)
            if not form.by_rows:
                first_times = [" ".join(row[y] for y in form.times) for row in layout.sample[:100]]
                integers = form.times if are_plain_integers(first_times, reading) else []
                blocks = blocks_of(source, layout, form.used, integers)
                expected = min(_expected_records(source), MAX_ROWS // len(form.states))
                return Records(form, blocks, reading, form.remark(), expected)
    what = "bytes in a workbook, or with trajectories along the rows"
    require_at_most(what, source.size, _MAX_WHOLE, "save it as a long table in CSV")
    cells = read_cells(source)
    if len(cells.rows) == 1:
        return _one_line(cells, reading)
    table = _table(cells, source.name, reading)
    if not table.rows:
        raise InputError("it holds no observations")
    stride = len(table.rows) // _SAMPLE | 1
    form = find_form(table.heading, table.rows[::stride], reading, is_whole=stride == 1)
    if form.by_rows:
        return _along_rows(table, form, reading)
    return Records(form, [block_of(table, form.used)], reading, form.remark())


def _expected_records(source: Source) -> int:
    """A generous guess, from the length of the first lines."""
    head = source.read(2**16)
    return int(1.25 * max(head.count(b"\n"), head.count(b"\r")) * source.size / len(head))


def _table(cells: Cells, name: str, reading: LogOptions) -> RecordTable:
    if reading.layout != "rows":
        return table_of(cells, name, partial(is_heading, reading=reading))
    rows = [[*row[:-1], *_letters(row[-1])] if len(row) < 3 else row for row in cells.rows]
    width = max(map(len, rows), default=0)
    require_at_most("cells", width * len(rows), MAX_ROWS)
    cells = replace(cells, rows=[row + [""] * (width - len(row)) for row in rows])
    table = table_of(cells, name, partial(is_heading, reading=reading))
    names = [*filter(None, table.heading)]
    if len(set(names)) < len(names):  # states repeat, and headings do not
        return RecordTable(name, [], cells.rows, cells.lines, [])
    return table


def _letters(cell: str) -> Row:
    """A trajectory may be one word, such as HHTH or 0110."""
    return list(cell) if cell.isalnum() and 2 * len(set(cell)) <= len(cell) else [cell]


def _one_line(cells: Cells, reading: LogOptions) -> Records:
    row = [cell.strip("[]()'\" ") for cell in cells.rows[0]]
    row = _letters(row[0]) if len(row) == 1 else row
    if len(set(row)) == len(row):
        raise InputError("it has one line, of headings or of states that never repeat; add rows")
    block = Block({0: Column(row)}, np.full(len(row), cells.lines[0]))
    return Records(Form([], [0], []), [block], reading, "one sequence of states, along a line.")


def _along_rows(table: RecordTable, form: Form, reading: LogOptions) -> Records:
    """As a long table, whose times are the headings if those are dates or numbered."""
    names = [form.name(y) for y in form.states]
    if not all(map(is_date, names)):
        numbers = [re.fullmatch(r"(\D*)(\d+)", name) for name in names]
        is_numbered = all(numbers) and len({found[1] for found in numbers if found}) == 1
        names = [found[2] for found in numbers if found] if is_numbered else []
    is_timed = bool(names and table.heading) and reading.time != "none"
    size = len(form.states)
    long = {
        0: Column([row[y] for row in table.rows for y in form.states]),
        1: Column([row[form.arm or 0] for row in table.rows for _ in range(size)]),
        2: Column([str(line) for line in table.lines for _ in range(size)]),
        3: Column(names * len(table.rows)),
    }
    block = Block(long, np.repeat(table.lines, size), len(table.notes))
    heading = ["state", "arm", "row", "headings"]
    melted = Form(heading, [0], [3] * is_timed, None if form.arm is None else 1, 2)
    return Records(melted, [block], reading, form.remark())
