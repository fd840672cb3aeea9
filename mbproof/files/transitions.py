"""A matrix that is listed as one transition on each line, and logs that only look like one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mbproof.errors import InputError, quoted, require_at_most
from mbproof.files.cells import Cells, Row
from mbproof.files.labels import MAX_STATES, is_numbering, time_of
from mbproof.files.matrix import numbers_of, without_margins
from mbproof.files.table import require_distinct

_WHOLE = re.compile(r"(-?\d{1,15})(?:\.0*)?")
_PROBABILITY = re.compile(r"(?i)(^|[\W_])(p|pr|prob\w*|prop\w*)($|[\W_])")
_COUNT = re.compile(r"(?i)(^|[\W_])(n|counts?|freq\w*|weights?|size|value)($|[\W_])")
_PAIRS = (["var1", "var2"], ["i", "j"], ["row", "col"], ["row", "column"])
_TO_FIT = "estimate its matrix with `mbproof fit`, or compare arms with `mbproof best`"


@dataclass(frozen=True)
class Transitions:
    """`is_certain` is False where only the shape of the numbers suggests this reading."""

    steps: dict[tuple[str, str], str]
    is_certain: bool

    def contents(self) -> dict[str, Any]:
        """`P` and `states`. Numbered states are sorted; others come in the order of the list."""
        states = list(dict.fromkeys(step[end] for end in (0, 1) for step in self.steps))
        require_at_most("states", len(states), MAX_STATES)
        require_distinct(states, "states")
        if all(map(_WHOLE.fullmatch, states)):
            states.sort(key=int)
        P = [[self.steps.get((x, y), "0") for y in states] for x in states]
        return {"P": P, "states": states}


def find_transitions(cells: Cells, is_word: Callable[[str], bool]) -> Transitions | None:
    """The rows as (from, to, probability or count), or None if they are no such list."""
    rows, is_declared = _after_declarations(cells)
    heading: Row = []
    if not is_declared:
        rows = without_margins(rows)
        start = next((i for i, row in enumerate(rows[:10]) if not _is_heading(row, is_word)), 0)
        heading, rows = rows[start - 1] if start else [], rows[start:]
    if len(rows) < 2 or len(rows[0]) < 3 or any(len(row) != len(rows[0]) for row in rows):
        if is_declared:
            raise InputError("each line must hold two states and a probability")
        return None
    heading = [""] * (len(rows[0]) - len(heading)) + heading
    columns = dict(zip(range(len(heading)), zip(*rows, strict=True), strict=False))
    if len(columns) > 3 and not is_declared and _is_index(heading, columns[0]):
        del columns[0]
    places, is_named = _places(heading, columns, is_word)
    if places is None:
        return None
    sources, targets = (
        [_WHOLE.sub(r"\1", s) if _WHOLE.fullmatch(s) else s for s in columns[y]] for y in places[:2]
    )
    pairs = list(zip(sources, targets, strict=True))
    is_simple = len(set(pairs)) == len(pairs)
    is_closed = set(sources) == set(targets) and all(_is_state(s, is_word) for s in set(sources))
    if not (is_declared or is_named or (is_simple and is_closed)):
        return None
    if not is_simple:
        last = {pair: index for index, pair in enumerate(pairs)}
        x, y = next(pair for index, pair in enumerate(pairs) if last[pair] != index)
        raise InputError(
            f"the transition from {quoted(x)} to {quoted(y)} is listed twice; give each once, "
            f"or, if this is a log, {_TO_FIT}"
        )
    (weights,) = numbers_of([list(columns[places[2]])], cells.delimiter is None)
    steps = dict(zip(pairs, weights, strict=True))
    if is_declared or is_named:
        return Transitions(steps, True)
    if {x for (x, y), weight in steps.items() if x != y and weight != "0"} != set(sources):
        return None
    has_weights = _PROBABILITY.search(heading[places[2]]) or _COUNT.search(heading[places[2]])
    return Transitions(steps, bool(has_weights) or _are_probabilities(steps))


def refuse_sequence(rows: list[Row], is_word: Callable[[str], bool]) -> None:
    """A log has a column, or just one row, in which a few states come again and again."""
    rows = rows[:1000]
    width = len(rows[-1]) if rows else 0
    if len(rows) > width + 1:
        runs = [[row[y] for row in rows[1:] if y < len(row)] for y in reversed(range(width))]
    elif len(rows) == 1 or all(is_word(cell) for row in rows[1:] for cell in row[1:]):
        runs = [list(row[0]) if width == 1 and row[0].isalnum() else row for row in rows[-1:]]
    else:
        return
    for run in runs:
        states = set(run) - {""}
        if 1 < len(states) <= 0.7 * len(run) and all(_is_state(s, is_word) for s in states):
            raise InputError(
                f"this looks like a sequence of states ({', '.join(map(quoted, run[:3]))}, …), "
                f"not a square transition matrix; {_TO_FIT}"
            )


def _after_declarations(cells: Cells) -> tuple[list[Row], bool]:
    """The rows below what PRISM, Storm, MRMC or Matrix Market put first, and whether any did."""
    rows = cells.rows
    first = " ".join(rows[0]).lower() if rows else ""
    if kind := re.search(
        r"^(ctmc|mdp)$|transitions \((ctmc|mdp)\)",
        "\n".join([first, *cells.comments]).lower(),
        re.MULTILINE,
    ):
        raise InputError(
            f"the file holds a {(kind[1] or kind[2]).upper()}; give a discrete-time chain (a DTMC)"
        )
    if first == "dtmc":
        return [row[:3] if row[3:] and row[3][0].isalpha() else row for row in rows[1:]], True
    if first.startswith("%%matrixmarket"):
        if not re.search("coordinate (real|integer) general", first):
            raise InputError("only Matrix Market's general coordinate format is read; save as CSV")
        sizes, *rows = [row for row in rows if not row[0].startswith("%")] or [[""]]
        size, count = sizes[0], sizes[-1]
    elif re.fullmatch(r"states \d+", first) and rows[1:] and rows[1][0].lower() == "transitions":
        size, count, rows = rows[0][1], rows[1][-1], rows[2:]
    elif _is_prism_header(first, rows[1:]):
        size, count = rows[0]
        rows = [row[:3] if row[3:] and row[3][0].isalpha() else row for row in rows[1:]]
    else:
        return rows, False
    found = len({state for row in rows for state in row[:2]}), len(rows)
    if (size, count) != tuple(map(str, found)):
        raise InputError(
            f"the file announces {size:.20} states and {count:.20} transitions, "
            f"but lists {found[0]:,} and {found[1]:,}"
        )
    return rows, True


def _is_prism_header(first: str, rows: list[Row]) -> bool:
    """The numbers of states and transitions, unless they can head a matrix of two states."""
    if not (re.fullmatch(r"\d+ \d+", first) and rows and all(len(row) in (3, 4) for row in rows)):
        return False
    return len(rows) > 2 or first == "2 2"


def _is_heading(row: Row, is_word: Callable[[str], bool]) -> bool:
    return is_word(row[-1]) and all(is_word(cell) or not cell for cell in row)


def _is_index(heading: Row, column: Sequence[str]) -> bool:
    is_counter = all(map(str.isdecimal, column)) and len(set(column)) == len(column)
    return is_counter and (is_numbering(column) or (any(heading) and not heading[0]))


def _is_state(cell: str, is_word: Callable[[str], bool]) -> bool:
    return is_word(cell) or bool(_WHOLE.fullmatch(cell))


def _places(
    heading: Row, columns: dict[int, tuple[str, ...]], is_word: Callable[[str], bool]
) -> tuple[tuple[int, int, int] | None, bool]:
    """The columns of the sources, the targets and the weights, and whether headings name them."""
    weights = [y for y in columns if _PROBABILITY.search(heading[y])]
    weights += [y for y in columns if _COUNT.search(heading[y]) and y not in weights]
    if len(columns) == 3 and (len(weights) != 1 or any(map(is_word, columns[weights[0]]))):
        weights = [max(columns)]
    ends = sorted((y for y in columns if y not in weights), key=lambda y: time_of(heading[y]))
    if len(ends) != 2 or any(cell in heading for cell in columns[min(columns)] if is_word(cell)):
        return None, False
    names = [heading[y] for y in ends]
    is_named = [*map(time_of, names)] == [-1, 1] or [*map(str.lower, names)] in _PAIRS
    # States may be called "start" and "end", but then their columns hold probabilities.
    is_named &= not all(re.fullmatch(r"[\d.,/%]+", c) for y in ends for c in columns[y]) or (
        all(_WHOLE.fullmatch(cell) for y in ends for cell in columns[y])
        and (len(columns[ends[0]]) != 3 or set(columns[ends[0]]) == set(columns[ends[1]]))
    )
    return (ends[0], ends[1], weights[0]), is_named


def _are_probabilities(steps: dict[tuple[str, str], str]) -> bool:
    sums = dict.fromkeys((x for x, _ in steps), 0.0)
    for (x, _), weight in steps.items():
        numerator, _, denominator = weight.partition("/")
        try:
            sums[x] += float(numerator) / float(denominator or 1)
        except (ValueError, ZeroDivisionError):
            return False
    return all(abs(total - 1) < 1e-3 for total in sums.values())
