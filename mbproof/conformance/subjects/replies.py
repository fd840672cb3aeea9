"""The messages of the line protocol, which also make up a results file."""

import json
import re
from typing import Any, Literal, NamedTuple

from mbproof.conformance.interface import DECISIONS, unboxed
from mbproof.conformance.vectors.cases import VectorCase
from mbproof.files.text import without_repeats

PROTOCOL_VERSION = 1
HELLO = {"id": "hello", "method": "hello", "version": PROTOCOL_VERSION}
MAX_DEPTH = 4

Kind = Literal["value", "refused", "unsupported", "error", "crash", "hang"]

# R and Julia write "no value" in all these ways.
_NOTHING: tuple[Any, ...] = (None, {}, [], "", "NA", "NULL", "nothing", "missing", "None", "null")
_SPECIAL = r"[+-]?(?:inf(?:inity)?|nan)"
_STRING_OR_SPECIAL = re.compile(rf'"(?:[^"\\]|\\.)*+"?|({_SPECIAL})', re.IGNORECASE)
_NUMBER = re.compile(rf"{_SPECIAL}|[+-]?(\d++\.?\d*+|\.\d++)(e[+-]?\d++)?", re.IGNORECASE)


class Reply(NamedTuple):
    """What a subject did with a case. `value` holds the message if the kind is not "value".

    `stray` is output on the protocol's stream that was no reply, and `printed` what a Python
    subject printed, which is kept off that stream. `in_make` says that it never reached the method.
    """

    kind: Kind
    value: Any = None
    stray: str = ""
    printed: str = ""
    in_make: bool = False


UNSUPPORTED = Reply("unsupported")


def request_for(case: VectorCase, first_arm: int = 0) -> dict[str, Any]:
    args = case.args
    if first_arm and case.method in DECISIONS:
        args = [args[0], [[arm + first_arm, reward] for arm, reward in args[1]], *args[2:]]
    model = case.model
    return {"id": case.id, "method": case.method, "P": model.P, "f": model.f, "args": args}


def request_line(request: dict[str, Any]) -> str:
    return json.dumps(request, separators=(",", ":")) + "\n"


_DECODER = json.JSONDecoder(object_pairs_hook=without_repeats)


def parse_json(text: str) -> Any:
    """JSON, with infinities and NaN as C, Julia and R print them. Raises ValueError."""
    try:
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError:
            quoted = _STRING_OR_SPECIAL.sub(lambda m: f'"{m[1]}"' if m[1] else m[0], text)
            return _DECODER.decode(quoted)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def reply_from(message: dict[str, Any], stray: str = "") -> Reply:
    printed = str(message.get("printed", ""))
    if len(message) > 2 or "value" not in message:
        kind: Kind
        for kind in ("unsupported", "error", "refused"):
            if (reason := unboxed(message.get(kind))) and reason not in _NOTHING:
                return Reply(
                    kind, str(reason)[:500], stray, printed, message.get("in_make") is True
                )
    value = unboxed(message.get("value"))  # jsonlite leaves NA out of a data frame's rows
    if type(value) is not float:
        value = None if value in _NOTHING else as_floats(value)
    return Reply("value", value, stray, printed)


def as_floats(value: Any, depth: int = 0) -> Any:
    """Numbers, and text that spells one, as floats. Anything else stays, to fail the comparison."""
    if isinstance(value, list) and depth < MAX_DEPTH:
        return [item if type(item) is float else as_floats(item, depth + 1) for item in value]
    if value is None or isinstance(value, bool | float):
        return value
    if isinstance(value, int | str) and _NUMBER.fullmatch(str(value).strip()):
        return float(str(value))
    # The comparison would read bare text as an expression.
    return f"<{value[:60] if isinstance(value, str) else type(value).__name__}>"
