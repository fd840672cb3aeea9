"""Which columns of a log hold its states, arms, trajectories and times."""

import re
from dataclasses import dataclass

import numpy as np

from mbproof.errors import InputError
from mbproof.files import columns
from mbproof.files.cells import Row
from mbproof.files.columns import ARM, REWARD, STATE, TIME, TRAJECTORY, column_for, columns_for
from mbproof.files.logs.reading import Reading, names_in
from mbproof.files.logs.states import named_rewards
from mbproof.files.logs.times import epoch_unit, is_date
from mbproof.files.table import MISSING, is_value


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
_LAYOUTS = (
    "give --state COLUMN for a long table, --layout columns if each column is an arm, or "
    "--layout rows if each row is a trajectory"
)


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
        parts += [f"times in {named(*self.times)}"] if self.times else []
        unused = [y for y, name in enumerate(self.heading) if name and y not in self.used]
        return ", ".join(parts) + (f"; not used: {self.listed(unused)}." if unused else ".")

    def listed(self, places: list[int]) -> str:
        names = [repr(self.name(y)[:40]) if self.name(y, "") else str(y + 1) for y in places[:8]]
        return ", ".join(names) + ", …" * (len(places) > 8)


def is_heading(row: Row, reading: Reading) -> bool:
    named = [n for n in names_in(reading.state) + names_in(reading.arm) if not n.isdecimal()]
    if named := [name for name in named if name != "none"]:
        return len(columns.match_names(named, row)) == len(named)
    if len(row) > 1 and columns_for((*STATE, *REWARD[:2]), row):
        return not any(map(is_value, row)) and sum(map(bool, row)) > 1
    # Arms and days may be headed by numbers or dates.
    labels = columns_for((*TIME, *_CLOCK, *_ARM[:-1], *_TRAJECTORY, "id"), row[:1])
    return (
        len(row) > 2 and all(row) and bool(labels) and row[0].isalpha() and len({*row}) == len(row)
    )


def find_form(heading: Row, sample: list[Row], reading: Reading, is_whole: bool) -> Form:
    """`sample` holds the first records, which are all of them if `is_whole`."""
    width = len(sample[0])
    values = [[row[y] for row in sample if row[y].lower() not in MISSING] for y in range(width)]
    free = [y for y in range(width) if values[y] or (heading and heading[y])]

    def chosen(text: str | None, option: str) -> list[int] | None:
        if text is None:
            return None
        names = [text] if text in heading else [] if text == "none" else names_in(text)
        places = [columns.chosen_column(name, heading, width, option) for name in names]
        if len(places) > 1 and option in ("--arm", "--trajectory"):
            raise InputError(f"{option} takes one column")
        if len(set(places)) < len(places) or not all(y in free or not values[y] for y in places):
            raise InputError(f"{option} names a column that is already in use")
        return take(places)

    def take(places: list[int]) -> list[int]:
        free[:] = [y for y in free if y not in places]
        return places

    def headed(role: columns.Role) -> list[int]:
        return [free[at] for at in columns_for(role, [heading[y] for y in free if heading])]

    def alone(role: columns.Role) -> list[int]:
        return take(found) if len(found := headed(role)) == 1 else []

    states, times = chosen(reading.state, "--state"), chosen(reading.time, "--time")
    arm, trajectory = chosen(reading.arm, "--arm"), chosen(reading.trajectory, "--trajectory")
    layout = reading.layout or ("rows" if not states and _has_steps_across(heading) else None)
    if layout == "rows":
        trajectory = trajectory if trajectory is not None else alone((*_TRAJECTORY, "id"))
        arm = arm if arm is not None else alone(_ARM[:-1])
        labels = take([y for y in free[:2] if _is_label(y, heading, values)])
        words = [y for y in labels if not all(map(is_value, values[y]))]
        arm = arm or (words[:1] if reading.arm is None else [])
        return Form(heading, states or free, [], *arm, by_rows=True)

    if not states and layout != "columns":
        has_arms = arm or column_for(_ARM, heading) is not None
        states = take(headed(STATE) or headed(REWARD if has_arms else REWARD[:2]))
    if times is None:
        times = take(_time_columns(free, heading, values, spare=len(free) - (not states)))
    take([y for y in free if heading and (_INDEX.fullmatch(heading[y]) and not states)])
    take([y for y in free if values[y] and all(map(is_date, values[y][:3]))])
    if trajectory is None:
        trajectory = alone(_TRAJECTORY)
    if arm is None and layout != "columns" and len(states or ()) < 2:
        arm = alone(_ARM if states else _ARM[:-1]) or None
    if not states:
        free[:] = [y for y in free if not (heading and columns.is_counter(heading[y]))] or free
        states = take(_state_columns(free, heading, values, reading, bool(arm), bool(times)))
        if arm is None and len(states) == len(free) == 1:
            arm = take(free[:])
    if len(states) > 1 and (arm or layout == "long"):
        raise InputError(f"name one column with --state; {columns.listing(heading, width)}")
    needs_rewards = len(states) == 1 and not (reading.f or reading.cut or reading.known)
    reward = alone(REWARD[:1]) if needs_rewards else []
    first = [(places or [None])[0] for places in (arm, trajectory, reward)]
    form = Form(heading, states, times, *first)
    if arm is None and len(states) == 1:
        take(headed(REWARD))
        if groups := [y for y in free if _may_group(values[y], len(sample), is_whole)]:
            raise InputError(
                f"column {form.listed(groups[:1])} may tell arms apart; give --arm COLUMN, "
                "--trajectory COLUMN with --arm none, or --arm none alone for one sequence"
            )
    return form


def _has_steps_across(heading: Row) -> bool:
    steps = [n for n in heading if _NUMBERED_TIME.fullmatch(n) or is_date(n)]
    if heading and columns_for((*_ARM[:-1], *_TRAJECTORY, "id"), heading[:1]):
        steps += filter(_NUMBERED.fullmatch, heading)
    return len(steps) >= max(3, len(heading) - 3)


def _is_label(column: int, heading: Row, values: list[list[str]]) -> bool:
    """Whether a column at the start of rows of states names those rows."""
    if heading and heading[-1] and re.search(r"\d", heading[-1]):
        return not re.search(r"\d", heading[column]) or heading[column] == "Unnamed: 0"
    own, others = set(values[column]), {cell for cells in values[2:] for cell in cells}
    is_distinct = len(own) == len(values[column]) > 2 and len(own - others) > 1
    return len(values) > 2 and (is_distinct or not own & others)


def _time_columns(free: list[int], heading: Row, values: list[list[str]], spare: int) -> list[int]:
    """Dates win over a heading that is usual for times, and that over a count of the rows."""
    if spare < 1:
        return []
    free = [y for y in free if values[y]]
    names = {y: heading[y].casefold() if heading else None for y in free}
    dated = [y for y in free if all(map(is_date, values[y][:3]))]
    clocks = [y for y in dated if re.match(r"\d\d?:", values[y][0])]
    parts = [y for part in _CALENDAR for y in free if names[y] == part]
    if len(dated) == 2 and len(clocks) == 1:
        return sorted(dated, key=clocks.__contains__)
    if len(dated) == 1 and ":" not in values[dated[0]][0]:
        return dated + [y for y in parts if names[y] in _CALENDAR[3:] and y not in dated]
    if not dated and len(parts) > 1 and tuple(names[y] for y in parts) == _CALENDAR[: len(parts)]:
        return parts
    usual = [y for y in free if columns_for(TIME, [re.split(r"_", names[y] or "")[0]])]
    numbers = {y: found for y in free if (found := columns.times_of(values[y])) is not None}
    counters = [y for y in free if heading and columns.is_counter(heading[y])]
    for found in (
        [y for y in dated if y in usual] or dated,
        usual,
        [y for y in numbers if epoch_unit(numbers[y]) and len(set(values[y])) > 1],
        [y for y in free if columns_for(_CLOCK, [names[y] or ""])],
        [y for y in counters if not _INDEX.fullmatch(heading[y])],
        [y for y in numbers if not _INDEX.fullmatch(names[y] or "") and _runs_on(numbers[y])],
        [y for y in numbers if (y in counters or not heading) and _runs_on(numbers[y])][:1],
        [y for y in counters if y in numbers][:1],
    ):
        if len(found) > 1:
            shown = Form(heading, [], []).listed(found)
            raise InputError(f"the columns {shown} may each hold the times; choose with --time")
        if found:
            return found
    return []


def _runs_on(numbers: np.ndarray) -> bool:
    """Whether numbers only rise or only fall, through too many values to be states or arms."""
    steps = np.diff(numbers)
    moves = np.count_nonzero(steps)
    return moves >= max(4, len(steps) / 20) and bool((steps >= 0).all() or (steps <= 0).all())


def _state_columns(
    free: list[int],
    heading: Row,
    values: list[list[str]],
    reading: Reading,
    has_arms: bool,
    has_times: bool,
) -> list[int]:
    """The columns of states, where no heading and no option names them."""
    if len(free) == 1 or (free and reading.layout == "columns"):
        return free[:]
    names = [part for name in named_rewards(reading.f) or reading.known for part in name.split("+")]
    fitting = [y for y in free if columns.match_names(values[y], names)]
    if len(fitting) == 1 and not all(map(is_value, values[fitting[0]])):
        return fitting
    sets = {y: set(values[y]) for y in (fitting if len(fitting) > 1 else free) if values[y]}
    common = set.intersection(*sets.values()) if sets else set()
    are_alike = len(fitting) > 1 or bool(common and max(map(len, sets.values())) <= 50)
    is_named = heading and not all(_NUMBERED.fullmatch(heading[y]) for y in sets)
    runs_down = is_named or (has_times and heading and heading[0]) or len(sets) == 2
    if are_alike and runs_down and not has_arms and reading.layout != "long":
        return [y for y in free if y in sets or not values[y]]
    raise InputError(
        f"cannot tell where the states are: {columns.listing(heading, len(values))}; {_LAYOUTS}"
    )


def _may_group(cells: list[str], rows: int, is_whole: bool) -> bool:
    """Whether a column could name arms: it is always filled, with a few names or whole numbers."""
    count = len(set(cells))
    is_measured = any(re.search(r"\d[.,]\d*[1-9]", cell) for cell in cells if is_value(cell))
    return len(cells) > 0.9 * rows and is_whole < count <= rows / 2 and not is_measured
