"""Which columns of a log hold its states, arms, trajectories and times."""

import re
from dataclasses import dataclass

import numpy as np

from mbproof.errors import InputError
from mbproof.files import columns
from mbproof.files.cells import Row
from mbproof.files.columns import ARM, REWARD, STATE, TIME, TRAJECTORY, column_for, columns_for
from mbproof.files.logs.reading import LogOptions, names_in
from mbproof.files.logs.states import named_rewards, parts_of
from mbproof.files.logs.times import epoch_unit, is_date
from mbproof.files.table import MISSING, TOTAL, is_value


def _with_ids(words: str) -> str:
    return " ".join(f"{word} {word}id {word}name" for word in words.split())


_ARM = (*ARM[:2], _with_ids("channel link server host machine device sensor station site city"))
_ARM += (_with_ids("location region group treatment"), ARM[2])
_TRAJECTORY = (*TRAJECTORY, _with_ids("episode session subject patient participant user sequence"))
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_CLOCK = (" ".join(_CALENDAR) + " week period tick seconds ts epoch unixtime elapsed",)
_INDEX = re.compile(r"(?i)|#|id|n|no\.?|index|row|unnamed: 0")
_NUMBERED_TIME = re.compile(r"(?i)(t|time|step|day|week|month|year|wave|round|visit|obs)[ _.]?\d+")
_NUMBERED = re.compile(r"(?i)(v|x|column|col)?[ _]?\d+")
# These are taken for times although they cannot be read, since to ignore them would hide gaps.
_UNREAD_TIME = re.compile(r"(?<![\w.:])\d\d?:\d\d\b|^\d\d?[-/]\d\d?$|\d{4}-?W\d")
_NOTES = ("note notes comment comments remark remarks description message",)


@dataclass(frozen=True)
class Form:
    """Positions of columns. Several `states` are arms, or the steps of a row if `by_rows`."""

    heading: Row
    states: list[int]
    times: list[int]
    arm: int | None = None
    trajectory: int | None = None
    reward: int | None = None
    by_rows: bool = False

    @property
    def used(self) -> list[int]:
        single = (self.arm, self.trajectory, self.reward)
        return [*self.times, *(y for y in single if y is not None), *self.states]

    @property
    def is_indexed(self) -> bool:
        """Whether the times may be no more than the rows' numbers."""
        return len(self.times) == 1 and bool(_INDEX.fullmatch(self.name(self.times[0], "")))

    def name(self, column: int, default: str | None = None) -> str:
        named = self.heading[column] if self.heading else ""
        return named or (str(column + 1) if default is None else default)

    def remark(self) -> str:
        def named(*places: int) -> str:
            return "column" + "s" * (len(places) > 1) + f" {self.listed(list(places))}"

        if self.by_rows:
            parts = ["a trajectory in each row"]
        elif len(self.states) > 1:
            parts = [f"an arm in each of the {named(*self.states)}"]
        else:
            parts = [f"states in {named(*self.states)}"]
        roles = {"arms": self.arm, "trajectories": self.trajectory, "rewards": self.reward}
        parts += [f"{role} in {named(y)}" for role, y in roles.items() if y is not None]
        if self.times:
            parts.append(f"{'the index' if self.is_indexed else 'times'} in {named(*self.times)}")
        unused = [y for y, name in enumerate(self.heading) if name and y not in self.used]
        return ", ".join(parts) + (f"; not used: {self.listed(unused)}." if unused else ".")

    def listed(self, places: list[int]) -> str:
        names = [repr(self.name(y)[:40]) if self.name(y, "") else str(y + 1) for y in places[:8]]
        return ", ".join(names) + ", …" * (len(places) > 8)


def is_heading(row: Row, reading: LogOptions) -> bool:
    named = [n for n in names_in(reading.state) + names_in(reading.arm) if not n.isdecimal()]
    if named := [name for name in named if name != "none"]:
        return len(columns.match_names(named, row)) == len(named)
    if columns_for((*STATE, *REWARD[:2]), row):
        is_alone = row[0].isalpha() and len(row) == 1 and bool(columns_for(STATE[:1], row))
        return is_alone or (not any(map(is_value, row)) and sum(map(bool, row)) > 1)
    # Arms and days may be headed by numbers or dates.
    labels = columns_for((*TIME, *_CLOCK, *_ARM[:-1], *_TRAJECTORY, "id"), row[:1])
    return (
        len(row) > 2 and all(row) and bool(labels) and row[0].isalpha() and len({*row}) == len(row)
    )


def find_form(heading: Row, sample: list[Row], reading: LogOptions, is_whole: bool) -> Form:
    """`sample` holds some of the records, or all of them if `is_whole`."""
    free = _FreeColumns(heading, sample)
    states, times = free.chosen(reading.state, "--state"), free.chosen(reading.time, "--time")
    arm = free.chosen(reading.arm, "--arm")
    trajectory = free.chosen(reading.trajectory, "--trajectory")
    free.take(free.headed(_NOTES))
    if reading.layout == "rows" or (not (reading.layout or states) and _has_steps_across(heading)):
        return _form_by_rows(free, states, arm, trajectory)

    if not states and reading.layout != "columns":
        has_arms = arm or column_for(_ARM, heading) is not None
        states = free.take(free.headed(STATE) or free.headed(REWARD if has_arms else REWARD[:2]))
    if times is None:
        times = free.take(_time_columns(free)) if len(free.places) > (not states) else []
    free.take([y for y in free.places if free.holds_dates(y)])
    if trajectory is None:
        trajectory = free.alone(_TRAJECTORY)
    if arm is None and reading.layout != "columns" and len(states or ()) < 2:
        arm = (free.alone(_ARM) if states else _arm_column(free)) or None
    if arm and not trajectory and reading.trajectory is None:
        trajectory = free.take([y for y in free.headed(("id",)) if free.may_group(y, is_whole)])
    if not states:
        states = free.take(_state_columns(free, reading, bool(arm), bool(times)))
        if arm is None and len(states) == len(free.places) == 1:
            arm = free.take(free.places)
    if len(states) > 1 and (arm or reading.layout == "long"):
        raise InputError(f"name one column with --state; {free.listing()}")
    needs_rewards = len(states) == 1 and not (reading.f or reading.cut or reading.known)
    reward = free.alone(REWARD[:1])[:needs_rewards]
    form = Form(heading, states, times, _first(arm), _first(trajectory), _first(reward))
    groups = [y for y in free.places if free.may_group(y, is_whole)]
    if arm is None and len(states) == 1 and groups:
        raise InputError(
            f"column {form.listed(groups[:1])} may tell arms apart; give --arm COLUMN, "
            "--trajectory COLUMN with --arm none, or --arm none alone for one sequence"
        )
    return form


class _FreeColumns:
    """The columns that have no role yet. `values` are their samples, less what is missing."""

    def __init__(self, heading: Row, sample: list[Row]) -> None:
        self.heading, self._rows = heading, len(sample)
        by_column = zip(*sample, strict=True)
        self.values = [[c for c in cells if c.lower() not in MISSING] for cells in by_column]
        self.places = [y for y, cells in enumerate(self.values) if cells or self.name(y)]

    def name(self, column: int) -> str:
        return self.heading[column].casefold() if self.heading else ""

    def listing(self) -> str:
        return columns.listing(self.heading, len(self.values))

    def take(self, places: list[int]) -> list[int]:
        taken = set(places)
        self.places = [y for y in self.places if y not in taken]
        return places

    def chosen(self, text: str | None, option: str) -> list[int] | None:
        if text is None:
            return None
        names = [text] if text in self.heading else [] if text == "none" else names_in(text)
        places = [columns.chosen_column(n, self.heading, len(self.values), option) for n in names]
        if len(places) > 1 and option in ("--arm", "--trajectory"):
            raise InputError(f"{option} takes one column")
        if len(set(places)) < len(places) or not set(places) <= set(self.places):
            raise InputError(f"{option} names a column that is empty or already in use")
        return self.take(places)

    def headed(self, role: columns.Role) -> list[int]:
        return [self.places[at] for at in columns_for(role, [*map(self.name, self.places)])]

    def alone(self, role: columns.Role) -> list[int]:
        return self.take(found) if len(found := self.headed(role)) == 1 else []

    def holds_dates(self, column: int) -> bool:
        return bool(self.values[column]) and all(map(is_date, self.values[column][:3]))

    def holds_words(self, column: int) -> bool:
        return not all(map(is_value, self.values[column]))

    def may_group(self, column: int, is_whole: bool) -> bool:
        """Whether it could name arms: it is always filled, with a few names or whole numbers."""
        cells = self.values[column]
        is_measured = any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", cell) for cell in cells)
        repeats = is_whole < len(set(cells)) <= self._rows / 2
        return len(cells) > 0.9 * self._rows and repeats and not is_measured

    def cannot_tell(self) -> InputError:
        return InputError(
            f"cannot tell where the states are: {self.listing()}; give --state COLUMN for a long "
            "table, --layout columns or --state A,B if each column is an arm, or --layout rows if "
            "each row is a trajectory"
        )


def _form_by_rows(
    free: _FreeColumns,
    states: list[int] | None,
    arm: list[int] | None,
    trajectory: list[int] | None,
) -> Form:
    if trajectory is None:
        free.alone((*_TRAJECTORY, "id"))
    numbered = [
        y for y in free.places if re.search(r"\d", free.name(y)) and free.name(y) != "unnamed: 0"
    ]
    if len(numbered) > 2:
        labels = [y for y in free.places if y < numbered[0]]
    else:
        labels = [y for y in free.places[:2] if _names_rows(free.values[y], free.values[2:])]
    if arm is None:
        arm = free.alone(_ARM[:-1]) or [*filter(free.holds_words, labels)][:1]
    free.take(labels)
    steps = states or (numbered if len(numbered) > 2 else free.places)
    if len(steps) < 2:
        raise InputError("its rows are too short to be trajectories; leave out --layout rows")
    return Form(free.heading, steps, [], _first(arm), by_rows=True)


def _first(places: list[int] | None) -> int | None:
    return places[0] if places else None


def _has_steps_across(heading: Row) -> bool:
    steps = [n for n in heading if _NUMBERED_TIME.fullmatch(n) or is_date(n)]
    if heading and columns_for((*_ARM[:-1], *_TRAJECTORY, "id"), heading[:1]):
        steps += filter(_NUMBERED.fullmatch, heading)
    return len(steps) >= max(3, len(heading) - 3)


def _names_rows(cells: list[str], later: list[list[str]]) -> bool:
    """Whether a column at the start of rows of states holds names, or the rows' numbers."""
    own, states = set(cells), {cell for column in later for cell in column}
    is_distinct = len(own) == len(cells) > 2 and len(own - states) > 1
    return bool(states) and (is_distinct or not own & states)


def _time_columns(free: _FreeColumns) -> list[int]:
    """Dates win over a heading that is usual for times, and that over a count of the rows."""
    values, name = free.values, free.name
    filled = [y for y in free.places if values[y]]
    dated = [*filter(free.holds_dates, filled)]
    clocks = [y for y in dated if re.match(r"\d\d?:", values[y][0])]
    parts = [y for part in _CALENDAR for y in filled if name(y) == part]
    if len(dated) == 2 and len(clocks) == 1:
        return sorted(dated, key=clocks.__contains__)
    if len(dated) == 1 and ":" not in values[dated[0]][0]:
        return dated + [y for y in parts if name(y) in _CALENDAR[3:] and y not in dated]
    if not dated and len(parts) > 1 and tuple(map(name, parts)) == _CALENDAR[: len(parts)]:
        return parts
    usual = [y for y in filled if columns_for(TIME, [name(y).split("_")[0]])]
    numbers = {y: times for y in filled if (times := columns.times_of(values[y])) is not None}
    counters = [y for y in filled if free.heading and columns.is_counter(name(y))]
    groups = free.headed(_ARM[:-1]) + free.headed(_TRAJECTORY[:1])  # numbered, and taken in turn
    running = [y for y in numbers if y not in groups and _runs_on(numbers[y])]
    for found in (
        [y for y in dated if y in usual] or dated,
        usual,
        [y for y in numbers if epoch_unit(numbers[y]) and len(set(values[y])) > 1],
        [y for y in free.headed(_CLOCK) if y in filled],
        [y for y in counters if not _INDEX.fullmatch(name(y))],
        [y for y in filled if _UNREAD_TIME.search(values[y][0]) and len(set(values[y])) > 12],
        [y for y in running if not _INDEX.fullmatch(name(y))],
        [y for y in numbers if y in counters or (y in running and not free.heading)][:1],
    ):
        if len(found) > 1:
            shown = Form(free.heading, [], []).listed(found)
            raise InputError(f"the columns {shown} may each hold the times; choose with --time")
        if found:
            return found
    return []


def _runs_on(numbers: np.ndarray) -> bool:
    """Whether numbers rise, fall or are a shuffled count, with too many values for states."""
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(distinct) > 50 and (np.diff(distinct) == 1).all() and counts.min() == counts.max():
        return True
    steps = np.diff(numbers)
    moves = int(np.count_nonzero(steps))
    back = int(min((steps > 0).sum(), (steps < 0).sum()))
    restarts = moves // 20 if len(distinct) > 50 else 0  # for each arm, in a log sorted by arm
    return moves >= max(4, len(steps) / 20) and back <= restarts


def _arm_column(free: _FreeColumns) -> list[int]:
    """In a table of "control,treatment", the second column is an arm, and does not name arms."""
    found = free.headed(_ARM[:-1])
    if len(found) == 1 and not free.headed(ARM[:1]):
        own = set(free.values[found[0]])
        others = (set(free.values[y]) for y in free.places if free.values[y] and y not in found)
        if any(own <= other or (own & other and free.holds_words(found[0])) for other in others):
            if not free.holds_words(found[0]):
                raise free.cannot_tell()
            return []
    return free.alone(_ARM[:-1])


def _state_columns(
    free: _FreeColumns, reading: LogOptions, has_arms: bool, has_times: bool
) -> list[int]:
    """The columns of states, where no heading and no option names them."""
    if free.heading and len(free.places) > 1:
        names = {y: free.name(y) for y in free.places}
        free.take([y for y, n in names.items() if _INDEX.fullmatch(n) or columns.is_counter(n)])
    if len(free.places) > 2:
        free.take([y for y in free.places if TOTAL.fullmatch(free.name(y))])
    if free.headed(("from source",)) and free.headed(("to target",)):
        raise InputError(
            "it lists transitions, not states in time order; a list of from,to,count is a model "
            "file, which the other commands read with --normalize"
        )
    sets = {y: set(free.values[y]) for y in free.places if free.values[y] or not has_arms}
    if len(sets) == 1 or (sets and reading.layout == "columns"):
        return list(sets)
    listed = [
        name for state in named_rewards(reading.f) or reading.known for name in parts_of(state)
    ]
    fitting = [y for y in sets if free.holds_words(y) and columns.match_names(sets[y], listed)]
    states = set().union(*(sets[y] for y in fitting)) or max(sets.values(), key=len, default=set())
    alike = [y for y in sets if sets[y] <= states or (fitting and sets[y] & states)]
    if len(alike) == len(fitting) == 1:
        return fitting
    is_named = free.heading and not all(_NUMBERED.fullmatch(free.name(y)) for y in sets)
    is_pair = len(sets) == 2 and all(map(free.holds_words, sets))
    runs_down = is_named or is_pair or (has_times and free.name(0))
    if sets and alike == list(sets) and runs_down and not (has_arms or reading.layout):
        return alike
    raise free.cannot_tell()
