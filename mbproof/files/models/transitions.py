"""A matrix that is listed as one transition on each line, and logs that only look like one."""

import re
from dataclasses import dataclass
from typing import Any

from mbproof.errors import InputError, listed, quoted, require_at_most
from mbproof.files.cells import Cells, Row
from mbproof.files.models.labels import MAX_STATES, comes_first, is_numbering, time_of
from mbproof.files.models.matrix import WordTest, is_reward_heading, numbers_of
from mbproof.files.table import RecordTable, require_distinct, table_of

_WHOLE = re.compile(r"(-?\d{1,15})(?:\.0*)?")
_PROBABILITY = re.compile(r"(?i)(^|[\W_])(p|pr|prob\w*|prop\w*)($|[\W_])")
_COUNT = re.compile(r"(?i)(^|[\W_])(n|counts?|freq\w*|weights?|size|value)($|[\W_])")
_PAIRS = ({"var1", "var2"}, {"i", "j"}, {"row", "col"}, {"row", "column"})
_OTHER_KIND = re.compile(r"(?im)^(ctmc|mdp)$|(?<=transitions \()(ctmc|mdp)")
_MAX_COLUMNS = 20
_TO_FIT = "estimate its matrix with `mbproof fit`, or compare arms with `mbproof best`"


@dataclass(frozen=True)
class Transitions:
    """`is_certain` is False where only the shape of the numbers suggests this reading."""

    steps: dict[tuple[str, str], str]
    is_certain: bool
    by_columns: bool | None = None

    def contents(self) -> dict[str, Any]:
        """`P` and `states`. Numbered states are sorted; others come in the order of the list."""
        states = list(dict.fromkeys(step[end] for end in (0, 1) for step in self.steps))
        require_at_most("states", len(states), MAX_STATES)
        if {x for x, _ in self.steps} != {y for _, y in self.steps}:
            require_distinct(states, "states")  # a slip of spelling may be why
        if all(map(_WHOLE.fullmatch, states)):
            states.sort(key=int)
        P = [[self.steps.get((x, y), "0") for y in states] for x in states]
        return {"P": P, "states": states, "by_columns": self.by_columns}


def find_transitions(cells: Cells, is_word: WordTest) -> Transitions | None:
    """The rows as (from, to, probability or count), or None if they are no such list."""
    if (declared := _declared_rows(cells)) is not None:
        if any(len(row) != 3 for row in declared):
            raise InputError("each line must hold two states and a probability")
        return Transitions(_steps(declared, cells), True)
    if not cells.rows or len(cells.rows[len(cells.rows) // 2]) > _MAX_COLUMNS:
        return None
    try:
        table = table_of(cells, "")
    except InputError:
        return None
    heading = table.heading or [""] * max(map(len, table.rows), default=0)
    places = _places(heading, table)
    if len(places) != 3 or any(len({*table.column(y)} & {*heading} - {""}) > 1 for y in (0, 1)):
        return None  # rows that bear the columns' names are a matrix's
    rows = [[_state(row[places[0]]), _state(row[places[1]]), row[places[2]]] for row in table.rows]
    sources, targets = ({row[end] for row in rows} for end in (0, 1))
    is_chain = sources == targets and len({(x, y) for x, y, _ in rows}) == len(rows)
    # In a matrix of three states, say, the first two columns may hold the same few numbers.
    if len(rows) <= 3 + (not table.heading):
        is_chain &= all(_is_state(state, is_word) for state in sources)
    if _names_both_ends(heading):
        # A matrix's states may be called "start" and "end" too.
        is_square = len(rows) <= len(heading) and not any(map(is_word, targets))
        if is_chain and (extra := next(filter(is_reward_heading, heading), None)):
            raise InputError(f"rewards belong to states; remove {quoted(extra)}, and use --f")
        if is_chain or not is_square:
            by_columns = comes_first(heading[places[1]], heading[places[0]])
            return Transitions(_steps(rows, cells), True, by_columns)
    taken = [(x, y) for x, y, weight in rows if _state(weight) != "0"]
    if not is_chain or {x for x, y in taken if x != y} != sources:
        return None
    is_headed = _PROBABILITY.search(heading[places[2]]) or _COUNT.search(heading[places[2]])
    if len(taken) < len(rows) == 3 and not is_headed:
        return None  # a list would have all its zeros, or none
    steps = _steps(rows, cells)
    has_fractions = not all(map(_WHOLE.fullmatch, steps.values()))
    return Transitions(steps, bool(is_headed) or (has_fractions and _are_probabilities(steps)))


def refuse_sequence(rows: list[Row], is_word: WordTest) -> None:
    """A log has a column, or just one row, in which a few states come again and again."""
    rows = rows[:1000]
    width = len(rows[-1]) if rows else 0
    if len(rows) > max(width + 1, 4) and (rows[0][0] or rows[0] not in rows[1:]):
        runs = [[row[y] for row in rows[1:] if y < len(row)] for y in reversed(range(width))]
    elif len(rows) == 1 or all(is_word(cell) for row in rows[1:] for cell in row[1:]):
        runs = [list(row[0]) if width == 1 and row[0].isalnum() else row for row in rows[-1:]]
    else:
        return
    for run in runs:
        states = set(run) - {""}
        if 1 < len(states) <= 0.7 * len(run) and all(_is_state(s, is_word) for s in states):
            raise InputError(
                f"this looks like a sequence of states ({listed(run[:3])}, …), "
                f"not a square transition matrix; {_TO_FIT}"
            )


def _declared_rows(cells: Cells) -> list[Row] | None:
    """The rows below the lines with which PRISM, Storm, MRMC and Matrix Market begin a list."""
    first, rows = " ".join(cells.rows[0]).lower() if cells.rows else "", cells.rows[1:]
    if kind := _OTHER_KIND.search("\n".join([first, *cells.comments])):
        raise InputError(f"the file holds a {kind[0].upper()}; give a discrete-time chain (a DTMC)")
    if first.startswith("%%matrixmarket"):
        if not re.search("coordinate (real|integer) general", first):
            raise InputError("only Matrix Market's general coordinate format is read; save as CSV")
        sizes, *rows = [row for row in rows if not row[0].startswith("%")] or [[""]]
    elif re.fullmatch(r"states \d+", first) and rows and rows[0][0].lower() == "transitions":
        sizes, rows = [cells.rows[0][-1], rows[0][-1]], rows[1:]
    elif first == "dtmc" or _is_prism_header(first, rows):
        sizes = cells.rows[0]
        rows = [row[:3] if row[3:] and row[3][:1].isalpha() else row for row in rows]  # an action
    else:
        return None
    states, count = len({state for row in rows for state in row[:2]}), len(rows)
    if first != "dtmc" and (sizes[0], sizes[-1]) != (str(states), str(count)):
        raise InputError(
            f"the file announces {sizes[0]:.20} states and {sizes[-1]:.20} transitions, "
            f"but lists {states:,} and {count:,}"
        )
    return rows


def _is_prism_header(first: str, rows: list[Row]) -> bool:
    """The numbers of states and transitions, unless they can head a matrix of two states."""
    if not re.fullmatch(r"\d+ \d+", first) or (len(rows) < 3 and first != "2 2"):
        return False
    return bool(rows) and all(len(row) in (3, 4) and row[0].isdecimal() for row in rows)


def _names_both_ends(heading: Row) -> bool:
    names = {name.lower() for name in heading}
    return {-1, 1} <= {*map(time_of, heading)} or any(pair <= names for pair in _PAIRS)


def _places(heading: Row, table: RecordTable) -> list[int]:
    """The columns of the sources, the targets and the weights; more or fewer if that is unclear."""
    used = [y for y in range(len(heading)) if any(row[y] for row in table.rows)]
    if len(used) > 3 and is_numbering(table.column(used[0])) and not time_of(heading[used[0]]):
        del used[0]
    weights = [y for y in used if _PROBABILITY.search(heading[y])]
    weights += [y for y in used if _COUNT.search(heading[y])]
    if len(used) == 3 and len(set(weights)) != 1:
        weights = used[2:]
    ends = sorted((y for y in used if y not in weights), key=lambda y: time_of(heading[y]))
    timed = [y for y in ends if time_of(heading[y])]
    if [time_of(heading[y]) for y in timed] == [-1, 1] and weights:
        ends = timed
    return ends + weights[:1] if weights else []


def _state(cell: str) -> str:
    return whole[1] if (whole := _WHOLE.fullmatch(cell)) else cell


def _is_state(cell: str, is_word: WordTest) -> bool:
    return is_word(cell) or bool(_WHOLE.fullmatch(cell))


def _steps(rows: list[Row], cells: Cells) -> dict[tuple[str, str], str]:
    (weights,) = numbers_of([[row[2] for row in rows]], cells.delimiter is None)
    steps: dict[tuple[str, str], str] = {}
    for (x, y, _), weight in zip(rows, weights, strict=True):
        if not (x and y):
            raise InputError(f"a transition of weight {quoted(weight)} lacks one of its states")
        if (x, y) in steps:
            raise InputError(
                f"the transition from {quoted(x)} to {quoted(y)} is listed twice; give each once, "
                f"or, if this is a log, {_TO_FIT}"
            )
        steps[x, y] = weight
    return steps


def _are_probabilities(steps: dict[tuple[str, str], str]) -> bool:
    sums = dict.fromkeys((x for x, _ in steps), 0.0)
    for (x, _), weight in steps.items():
        numerator, _, denominator = weight.partition("/")
        try:
            sums[x] += float(numerator) / float(denominator or 1)
        except (ValueError, ZeroDivisionError):
            return False
    return all(abs(total - 1) < 1e-3 for total in sums.values())
