"""What the labels of a matrix say: which column belongs to which row, and which way time runs."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from mbproof.errors import InputError, quoted

Names = Sequence[str]

MAX_STATES = 2_000
# What MATLAB, Julia, Excel and pandas put before a column's number.
_MADE_UP = re.compile(r"^(?:Var|x|Column ?|Unnamed: )")
_EARLIER = re.compile(
    r"\b(from|source|src|origin|start|prev(ious)?|last|lag(ged)?|before|old|yesterday|t ?- ?1)\b"
)
_LATER = re.compile(r"\b(to|target|dst|dest(ination)?|end|next|lead|after|new|tomorrow|t ?\+ ?1)\b")
_NOW = re.compile(r"\b(now|current|today|t)\b")


def is_numbering(cells: Names) -> bool:
    """Whether these are labels that a program made up: 0, 1, 2 or V1, V2, V3 or [,1], [,2]."""
    digits = [re.sub(r"^[VX]|[\[\],]", "", cell) for cell in cells]
    return any(digits == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def time_of(name: str) -> int:
    """−1 if the name speaks of the state before a step, 1 if of the one after it, else 0."""
    return bool(_LATER.search(_words(name))) - bool(_EARLIER.search(_words(name)))


def comes_first(name: str, other: str) -> bool | None:
    """Whether `name` speaks of an earlier time than `other`; None unless they speak of two."""
    times = {time_of(each) for each in (name, other) if time_of(each) or _NOW.search(_words(each))}
    return time_of(name) < time_of(other) if len(times) == 2 else None


def _words(name: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).casefold()


def column_order(heading: Names, labels: Names) -> list[int]:
    """For each row's label, the column that belongs to it.

    Columns are taken in order only where one side is merely numbered.
    """
    in_order = list(range(len(labels)))
    for spelling in (list, folded):
        if order := _matching(spelling(heading), spelling(labels)):
            return order
    if list(heading) == list(labels) or all(map(_is_respelt_by_r, heading, labels)):
        return in_order
    spellings: list[Callable[[Names], Names]] = [_letters, _stems, lambda n: _stems(_letters(n))]
    orders = (_matching(spelling(heading), spelling(labels)) for spelling in spellings)
    order = next(filter(None, orders), None) or _abbreviating(heading, labels)
    numbered = [is_numbering([_MADE_UP.sub("", n) for n in names]) for names in (heading, labels)]
    if not re.search(r"\d", "".join(labels)):  # MATLAB heads the columns of P as P1, P2
        numbered[0] |= is_numbering(_stems(heading))
    if all(numbered):
        return in_order
    if any(numbered):
        moved = any(name in labels and name != labels[y] for y, name in enumerate(heading))
        order = in_order if order in (None, in_order) and not moved else None
    if order is None:
        raise different_states(heading, labels)
    return order


def different_states(heading: Names, labels: Names) -> InputError:
    stray = next((label for label in labels if label not in heading), labels[0])
    return InputError(
        f"the rows and the columns name different states (no column is {quoted(stray)}); "
        "list the same states in both"
    )


def state_names(heading: Names | None, labels: Names | None) -> Names | None:
    """The rows' labels, unless only the columns' say something. Both are in the rows' order."""
    if heading and (not labels or (is_numbering(labels) and not is_numbering(heading))):
        return heading
    return labels


def _matching(heading: Names, labels: Names) -> list[int] | None:
    position = {name: y for y, name in enumerate(heading)}
    if len(position) < len(heading) or sorted(heading) != sorted(labels):
        return None
    return [position[label] for label in labels]


def folded(names: Names) -> Names:
    """Without case, and with 1.0 as 1: pandas turns a shifted column into floats."""
    return [re.sub(r"^(-?\d+)\.0+$", r"\1", name).casefold() for name in names]


def _letters(names: Names) -> Names:
    """Without spaces, punctuation and the X that R puts before a digit."""
    return [re.sub(r"^x(?=\d)|[\W_]", "", name) for name in folded(names)]


def _stems(names: Names) -> Names:
    """Without what all begin or end with, as "to_" or " (t+1)". Numbers stay whole."""
    names = folded(names)
    start = _shared_length(names)
    end = _shared_length([name[start:][::-1] for name in names])
    return [name[start : len(name) - end] for name in names]


def _shared_length(names: Names) -> int:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return len("".join(letters[0] for letters in shared).rstrip("0123456789"))


def _is_respelt_by_r(name: str, label: str) -> bool:
    """R's read.csv makes the headings "AA+", "AA-" and "-1" into "AA.", "AA..1" and "X.1"."""
    respelt = re.escape(re.sub(r"\W", ".", label))
    return bool(re.fullmatch(rf"X?{respelt}(\.\d+)?", name))


def _abbreviating(heading: Names, labels: Names) -> list[int] | None:
    """Matches "S" to "Sunny", if each name begins just one on the other side."""
    heading, labels = _letters(heading), _letters(labels)
    order = []
    for label in labels:
        found = [y for y, n in enumerate(heading) if n.startswith(label) or label.startswith(n)]
        if len(found) != 1 or label.isdecimal():
            return None
        order += found
    return order if len(set(order)) == len(order) else None
