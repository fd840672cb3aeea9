"""A run's trace: JSON Lines with a header, a line a pull, and a last line on how it ended."""

import dataclasses
import json
import os
import re
import weakref
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mbproof.bandit.arms.rewards import Rewards
from mbproof.bandit.rule import MAX_ARMS, MAX_PULLS, Rule, real_number
from mbproof.bandit.stopping.guards import Conclusion
from mbproof.errors import InputError, whole_number
from mbproof.model import Model
from mbproof.model.numbers import exact_text

FORMAT = "mbproof-trace"
VERSION = 1
MAX_LINE = 64_000_000  # characters; the header holds the model
# The start of a line and no more; a crash of the machine can leave zero bytes instead.
_CUT_SHORT = re.compile(r"\{(.*[^}\n])?|\x00+")
_BINARY = getattr(os, "O_BINARY", 0)


@dataclass(frozen=True)
class Header:
    model: Model
    arms: int
    rule: Rule
    max_pulls: int | None


@dataclass(frozen=True)
class Trace:
    """Pull t is of arm `arms[t − 1]`, and its reward has level `levels[t − 1]` (see `Rewards`).

    `outcome` and `answer` are the last line's, if it ends the run. `torn` is what a writer that was
    killed left of a line; it counts for nothing.
    """

    header: Header
    arms: "array[int]"
    levels: "array[int]"
    outcome: str | None
    answer: int | None
    torn: str


def read_trace(path: str | Path) -> Trace:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return _parse(iter(lambda: file.readline(MAX_LINE), ""))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse(lines: Iterable[str]) -> Trace:
    header = rewards = outcome = answer = None
    arms, levels, torn = array("H"), array("H"), ""
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            if line.isspace():
                continue
            if len(line) == MAX_LINE or not _CUT_SHORT.fullmatch(line):
                raise InputError(f"line {number} is not JSON: {line.strip()!r:.60}") from None
            torn = line
            break
        try:
            if header is None or rewards is None:
                header = _read_header(entry)
                rewards = Rewards(header.model)
            elif "outcome" in entry:
                outcome, answer = str(entry["outcome"]), entry.get("answer")
                answer = None if answer is None else require_arm(answer, header.arms)
            else:
                if entry["t"] != len(arms) + 1:
                    raise InputError(
                        f"pull {entry['t']!r:.20} stands where pull {len(arms) + 1} should: "
                        "lines are missing, repeated or out of order"
                    )
                arms.append(require_arm(entry["arm"], header.arms))
                levels.append(rewards.level(entry["reward"]))
                outcome = answer = None
        except KeyError as error:
            raise InputError(f"line {number} lacks {error}") from None
        except (TypeError, AttributeError):
            raise InputError(f"line {number} is no line of a trace: {line.strip()!r:.60}") from None
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    if header is None:
        raise InputError("it has no whole header line, so it holds no run")
    return Trace(header, arms, levels, outcome, answer, torn)


def _read_header(entry: Any) -> Header:
    if entry.get("format") != FORMAT:
        raise InputError(f'a trace begins with a header that has "format": "{FORMAT}"')
    if entry["version"] != VERSION:
        raise InputError(
            f"this release reads trace version {VERSION}, not {entry['version']!r:.20}"
        )
    chain, settings, cap = entry["model"], entry["rule"], entry.get("max_pulls")
    numbers: dict[str, Any] = {
        name: real_number(name, settings[name])
        for name in ("alpha", "constant", "spread", "scale")
        if settings.get(name) is not None
    }
    choices = {name: settings[name] for name in ("threshold", "sampling") if name in settings}
    return Header(
        Model(chain["P"], chain["f"], states=chain.get("states"), name=chain.get("name", "model")),
        whole_number("the number of arms", entry["arms"], 2, MAX_ARMS),
        Rule(real_number("delta", settings["delta"]), **numbers, **choices),
        None if cap is None else whole_number("max_pulls", cap, 1, MAX_PULLS),
    )


def require_arm(arm: Any, arms: int) -> int:
    index = arm if type(arm) is int else whole_number("an arm", arm, -MAX_PULLS, MAX_PULLS)
    if not 0 <= index < arms:
        raise InputError(f"there is no arm {index}: the {arms} arms count from 0 to {arms - 1}")
    return index


class TraceWriter:
    """Appends each line in one unbuffered write, so a killed process loses at most that line."""

    def __init__(self, path: str | Path, model: Model) -> None:
        self.path = path
        self._rewards = [repr(value).removesuffix(".0") for value in Rewards(model).values]
        try:
            self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | _BINARY, 0o666)
        except OSError as error:
            raise InputError(f"cannot write the trace {path}: {error.strerror}") from error
        self.close = weakref.finalize(self, os.close, self._file)
        self._size = os.fstat(self._file).st_size

    def begin(self, header: Header) -> None:
        if self._size:
            raise InputError(
                f"{self.path} is not empty; go on with TrackAndStop.resume(path), or use a new file"
            )
        model = header.model
        chain = {
            "name": model.name,
            "states": model.states,
            "P": [[exact_text(entry) for entry in row] for row in model.exact_P],
            "f": [exact_text(reward) for reward in model.exact_f],
        }
        entry = {"format": FORMAT, "version": VERSION, "model": chain, "arms": header.arms}
        entry |= {"rule": dataclasses.asdict(header.rule), "max_pulls": header.max_pulls}
        self._write(json.dumps(entry) + "\n")

    def mend(self, torn: str) -> None:
        """Drop a torn last line, and end the last whole one."""
        self._size -= len(torn.encode())
        os.ftruncate(self._file, self._size)
        os.lseek(self._file, -1, os.SEEK_END)
        if os.read(self._file, 1) != b"\n":
            self._write("\n")

    def pull(self, time: int, arm: int, level: int) -> None:
        self._write(f'{{"t": {time}, "arm": {arm}, "reward": {self._rewards[level]}}}\n')

    def end(self, conclusion: Conclusion) -> None:
        entry = {"outcome": conclusion.outcome, "answer": conclusion.best_arm}
        words = {"statement": conclusion.statement, "assumptions": conclusion.assumptions}
        self._write(json.dumps(entry | words) + "\n")

    def _write(self, line: str) -> None:
        if not self.close.alive or os.lseek(self._file, 0, os.SEEK_END) != self._size:
            raise InputError(
                f"the trace {self.path} was closed, or written to by another run; "
                "go on with TrackAndStop.resume(path)"
            )
        data = rest = line.encode()
        try:
            while rest:
                rest = rest[os.write(self._file, rest) :]
        except OSError:  # a full disk, say: leave no part of the line behind
            os.ftruncate(self._file, self._size)
            raise
        self._size += len(data)
