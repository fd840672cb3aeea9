"""The columns of a log: which is which, what their names stand for, and what times they hold."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from mbproof.errors import InputError, counted, listed, quoted
from mbproof.files.typed import with_decimal_point

if TYPE_CHECKING:
    import numpy as np

# The usual headings of a kind of column, in lower-case letters only. An earlier group wins.
Role = tuple[str, ...]
ARM: Role = (
    "arm arms armid armindex armnumber armname chosenarm armchosen pulledarm armpulled selectedarm",
    "action actions choice chosen pulled variant",
    "a at",
)
REWARD: Role = ("reward rewards observedreward", "payoff outcome observation obs", "r rt y yt")
STATE: Role = ("state states statename observedstate", "status")
TIME: Role = ("time timestamp datetime date",)
ANSWER: Role = ("answer finalanswer recommendation recommended recommendedarm", "bestarm")
_RUNS = "run rep replicate replication seed simulation sim experiment trajectory"
TRAJECTORY: Role = (" ".join(f"{word} {word}id" for word in _RUNS.split()),)

_COUNTER = re.compile(
    r"(?i)|#|t|step|round|pull|index|iter|iteration|trial|row|unnamed: 0|time.?step"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d[ T]?[\d:.]*Z?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \xa0\u202f]\d{3})+")


def columns_for(role: Role, heading: Sequence[str]) -> list[int]:
    """The columns headed as this role usually is, whatever their case, punctuation and units."""
    words = [re.sub(r"\(.*\)|\[.*\]|[\W\d_]", "", name.casefold()) for name in heading]
    matches = ([i for i, word in enumerate(words) if word in group.split()] for group in role)
    return next(filter(None, matches), [])


def column_for(role: Role, heading: Sequence[str]) -> int | None:
    """The one column that has this role; None if there is none, or more than one."""
    found = columns_for(role, heading)
    return found[0] if len(found) == 1 else None


def is_counter(name: str) -> bool:
    """Whether a column with this heading counts the rows, as an index with none does."""
    return bool(_COUNTER.fullmatch(name))


def chosen_column(name: str, heading: Sequence[str], width: int, option: str) -> int:
    """The column that the user gave to `option`, by its heading or by its position from 1."""
    if name in (str(position + 1) for position in range(width)):
        return int(name) - 1
    found = match_names([name], heading).get(name)
    if found is None or heading.count(heading[found]) > 1:
        raise InputError(
            f"{option}: {quoted(name)} does not name one column; {listing(heading, width)}"
        )
    return found


def listing(heading: Sequence[str], width: int) -> str:
    """What a message says of the columns that there are."""
    if not any(heading):
        return f"it has {counted(width, 'column')}, without headings"
    return f"its headings are {listed(heading)}"


def match_names(spellings: Iterable[str], names: Sequence[str]) -> dict[str, int]:
    """The index in `names` of each spelling that stands for one of them; the others are left out.

    Case and spaces count only where they tell two names apart.
    """
    exact = {unicodedata.normalize("NFC", name): index for index, name in enumerate(names)}
    loose: dict[str, int | None] = {}
    for index, name in enumerate(names):
        loose[_loosely(name)] = None if _loosely(name) in loose else index
    found = (
        (cell, exact.get(unicodedata.normalize("NFC", cell), loose.get(_loosely(cell))))
        for cell in spellings
    )
    return {cell: index for cell, index in found if index is not None}


def _loosely(name: str) -> str:
    return "".join(unicodedata.normalize("NFC", name.casefold()).split())


def looks_like_times(column: Sequence[str]) -> bool:
    """Arms, states and rewards repeat; an index or a time hardly does."""
    return len(set(column)) > 0.9 * len(column) - 1 or bool(_ISO_DATE.fullmatch(column[-1]))


def times_of(column: Sequence[str]) -> "np.ndarray | None":
    """Numbers as floats, or ISO dates as microseconds; None if the column holds anything else."""
    import numpy as np

    try:
        if _ISO_DATE.fullmatch(column[0]):
            dates = np.array([cell.removesuffix("Z") for cell in column], dtype="datetime64[us]")
            return None if np.isnat(dates).any() else dates.astype(float)
        if "".join(column).isdecimal():
            return np.fromiter(map(float, column), float, len(column))
        if all(map(str.isdecimal, column[:100])):  # so a later 1.000 is a thousand
            column = [
                c if c.isdecimal() or not _GROUPED.fullmatch(c) else re.sub(r"\D", "", c)
                for c in column
            ]
        times = np.array([*map(with_decimal_point, column)], dtype=float)
    except ValueError:
        return None
    return times if np.isfinite(times).all() else None
