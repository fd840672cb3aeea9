"""A run's trace: JSON Lines with a header, a line a pull, and a last line on how it ended."""

import io
import json
import os
import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from mbproof.bandit.live.conclusions import OUTCOMES, Conclusion
from mbproof.bandit.live.headers import (
    ChainHeader,
    Header,
    json_line,
    read_cap,
    read_header,
    require_known,
)
from mbproof.bandit.rule import MAX_PULLS
from mbproof.errors import InputError, located, quoted, whole_number
from mbproof.files.appending import Position
from mbproof.files.text import Source, without_repeats

MAX_LINE = 64_000_000  # characters; the header holds the model
# The start of a line and no more; a crash of the machine can leave zero bytes instead.
_CUT_SHORT = re.compile(r"\{(.*[^}\r\n])?|\x00+")
# A pull as we write it, which needs no JSON parser.
_PLAIN_PULL = re.compile(r'\{"t": ([1-9][0-9]{0,9}), ("arm": [^{}]{,80})\}\r?\n')
_JSON = json.JSONDecoder(object_pairs_hook=without_repeats)


def ending_line(conclusion: Conclusion) -> bytes:
    entry = {"outcome": conclusion.outcome, "answer": conclusion.best_arm}
    return json_line(
        entry | {"statement": conclusion.statement, "assumptions": conclusion.assumptions}
    )


def cap_line(max_pulls: int) -> bytes:
    return json_line({"outcome": "undecided", "answer": None, "max_pulls": max_pulls})


@dataclass
class Trace:
    """Pull t is of arm `arms[t − 1]`, and shows `levels[t − 1]`, which the header explains.

    `outcome` and `answer` are the last line's, if it ends the run, and `max_pulls` is the latest
    cap. `torn` is what a writer that was killed left of a line; it counts for nothing.
    """

    header: Header | ChainHeader
    max_pulls: int | None
    arms: "array[int]" = field(default_factory=lambda: array("H"))
    levels: "array[int]" = field(default_factory=lambda: array("H"))
    outcome: str | None = None
    answer: Any = None  # an arm, or a tuple of them
    torn: str = ""
    position: Position | None = None


def read_trace(path: str | Path, most_lines: int | None = None) -> Trace:
    """Read a trace, which a run may be writing meanwhile. Nothing is locked or changed."""
    try:
        with open(path, "rb") as raw, io.TextIOWrapper(raw, "utf-8-sig", newline="") as file:
            trace = _parse(islice(iter(lambda: file.readline(MAX_LINE), ""), most_lines))
            if file.seekable():
                found, torn = os.fstat(file.fileno()), trace.torn.encode()
                size = raw.tell() - len(torn)
                trace.position = Position(found.st_dev, found.st_ino, size, torn)
            return trace
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def parse_trace(source: Source) -> Trace:
    """A trace that may come from a pipe, and so cannot be resumed."""
    text = source.text()
    with located(source.name):
        return _parse(io.StringIO(text))


def _parse(lines: Iterable[str]) -> Trace:
    trace = None
    known: dict[str, tuple[int, int]] = {}  # the arm and level of each pull's text seen before
    for number, line in enumerate(lines, 1):
        plain = _PLAIN_PULL.fullmatch(line)
        try:
            if trace and plain and plain[2] in known:
                _add_pull(trace, int(plain[1]), *known[plain[2]])
                continue
            entry = _JSON.decode(line)
            if trace is None:
                header = read_header(entry)
                trace = Trace(header, header.max_pulls)
            elif "outcome" in entry:
                _add_outcome(trace, entry)
            elif "format" in entry:
                raise InputError("a second header begins here; keep each run in its own file")
            else:
                require_known(entry, "a pull", "t", "arm", header.observed)
                pull = require_arm(entry["arm"], header.arms), header.level(entry[header.observed])
                _add_pull(trace, whole_number("t", entry["t"], 0, MAX_PULLS), *pull)
                if plain:
                    known[plain[2]] = pull
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
        except KeyError as error:
            raise InputError(f"line {number} lacks {error}") from None
        except (TypeError, AttributeError):
            raise InputError(f"line {number} is no line of a trace: {line.strip()!r:.60}") from None
        except (ValueError, RecursionError):
            if line.isspace():
                continue
            if len(line) == MAX_LINE or not _CUT_SHORT.fullmatch(line):
                raise InputError(f"line {number} is not JSON: {line.strip()!r:.60}") from None
            if trace is not None:
                trace.torn = line
            break
    if trace is None:
        raise InputError("it has no whole header line, so it holds no run")
    if trace.outcome == "answered" and trace.torn.strip("\0"):
        raise InputError("an unfinished line follows the answer, which ends a run")
    return trace


def _add_pull(trace: Trace, time: int, arm: int, level: int) -> None:
    if trace.outcome == "answered":
        raise InputError("a pull follows the answer, which ends a run")
    if time != len(trace.arms) + 1:
        raise InputError(
            f"pull {time} stands where pull {len(trace.arms) + 1} should: "
            "lines are missing, repeated or out of order"
        )
    trace.arms.append(arm)
    trace.levels.append(level)
    trace.outcome = None


def _add_outcome(trace: Trace, entry: dict[str, Any]) -> None:
    fields = ("outcome", "answer", "statement", "assumptions", "max_pulls")
    require_known(entry, "an outcome", *fields)
    outcome, answer = entry["outcome"], entry.get("answer")
    if outcome not in OUTCOMES:
        raise InputError(f"the outcome must be one of {', '.join(OUTCOMES)}, not {quoted(outcome)}")
    if trace.outcome == "answered":
        raise InputError("another outcome follows the answer, which ends a run")
    if outcome == "unconfirmed" and getattr(trace.header, "trust_generator", True):
        raise InputError('the outcome is "unconfirmed", but this run has nothing to confirm')
    if outcome == "answered" and answer is None:
        raise InputError('the outcome is "answered", but no answer is given')
    if outcome != "answered" and answer is not None:
        raise InputError(f'the outcome is "{outcome}", but an answer is given')
    if "max_pulls" in entry:
        if outcome != "undecided":
            raise InputError("only an undecided run can be given a new max_pulls")
        trace.max_pulls, outcome = read_cap(entry["max_pulls"]), None
    trace.outcome = outcome
    if isinstance(answer, list) and isinstance(trace.header, ChainHeader):
        trace.answer = tuple(require_arm(arm, trace.header.arms) for arm in answer)
    else:
        trace.answer = None if answer is None else require_arm(answer, trace.header.arms)


def require_arm(arm: Any, arms: int) -> int:
    index = arm if type(arm) is int else whole_number("an arm", arm, -MAX_PULLS, MAX_PULLS)
    if not 0 <= index < arms:
        raise InputError(f"there is no arm {index}: the {arms} arms count from 0 to {arms - 1}")
    return index
