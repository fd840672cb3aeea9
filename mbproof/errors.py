"""The one error that means "this input cannot be used", and the pieces of its messages.

Commands exit with status 2 on it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """The input cannot be used. The message names the cause and what to do about it.

    Examples
    --------
    >>> try:
    ...     Model([[0.5, 0.5], [0.5, 0.5]], f=[0, 1, 2])
    ... except InputError as error:
    ...     print(error)
    f has 3 rewards for 2 states; give one each
    """


class UnverifiedError(Exception):
    """A statement cannot go into a paper. The message names it, and says what became of it."""


class PointedError(InputError):
    """Two more lines follow the message: the text at fault, and a caret under the mistake."""


def quoted(text: object) -> str:
    """Users' text, short and on one line, for a message."""
    shown = str(text)
    return repr(shown if len(shown) <= 40 else shown[:37] + "...")


def listed(names: Sequence[object], most: int = 12) -> str:
    """The first `most` of these names, each `quoted`."""
    return ", ".join(map(quoted, names[:most])) + ", …" * (len(names) > most)


def counted(count: int, thing: str) -> str:
    """As in "1 row" and "2,000 rows"."""
    return f"{count:,} {thing}{'s' * (count != 1)}"


@contextmanager
def located(place: str) -> Iterator[None]:
    """Begin the message of an `InputError` with the place that it is about, if one is named."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{place and ': '}{error}") from None


def require_at_most(what: str, count: int, limit: int, hint: str = "") -> None:
    """Refuse input that is past a stated limit."""
    if count > limit:
        shown = f"{count:,}" if count < 10**30 else "over 1e30"
        raise InputError(f"{what}: {shown} is past the limit of {limit:,}{hint and '; ' + hint}")


def whole_number(what: str, value: Any, least: int, limit: int) -> int:
    """`value` as an int in this range; 1e6 will do for 1_000_000."""
    if type(value) is int and least <= value <= limit:
        return value
    is_whole = value.is_integer() if isinstance(value, float) else isinstance(value, Integral)
    if not is_whole or isinstance(value, bool):
        raise InputError(f"{what} must be a whole number, not {value!r:.40}")
    if value < least:
        raise InputError(f"{what} must be at least {least}, not {value}")
    require_at_most(what, int(value), limit)
    return int(value)
