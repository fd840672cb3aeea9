"""A log of pulls, from a trace, a plain table, or pairs of an arm and a reward."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from mbproof.audit.replay import Indices
from mbproof.audit.table import NAME_THEM, Column, Columns, find_columns
from mbproof.bandit.arms.rewards import Rewards
from mbproof.bandit.rule import MAX_ARMS, real_number
from mbproof.bandit.trace import Trace
from mbproof.errors import InputError, quoted, require_at_most, whole_number
from mbproof.files.text import read_text
from mbproof.files.typed import with_decimal_point

MAX_TABLE_ROWS = 5_000_000
_TRUTH = {"true": "1", "false": "0"}
_MISSING = ("", "na", "nan", "missing", "none", "null", "n/a", "#n/a")
# Digit grouping that another mark, a space or a second group makes plain: 1,500.5 or 1.500,5.
_GROUPING = re.compile(r"[-+−]?\d{1,3}(?:([,.])\d{3}(?:\1|(?!\1)[,.])|(\s|')\d{3})[\d,.\s']*")

Label = int | str


@dataclass(frozen=True, eq=False)
class Log:
    """Pull t is of the arm `labels[arms[t − 1]]`, and its reward has level `levels[t − 1]`."""

    labels: tuple[Label, ...]
    arms: Indices
    levels: Indices

    def arm(self, label: object) -> int:
        """The index of an arm, given as the log names it."""
        wanted = _whole(str(label)) if isinstance(self.labels[0], int) else str(label)
        if wanted not in self.labels:
            shown = ", ".join(map(str, self.labels[:8])) + ", …" * (len(self.labels) > 8)
            raise InputError(f"the answer {quoted(label)} is none of the log's arms: {shown}")
        return self.labels.index(wanted)


def is_trace(path: str | Path) -> bool:
    if Path(path).is_file():  # a pipe can be read only once
        with suppress(OSError), open(path, "rb") as file:
            return file.read(256).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")
    return str(path).endswith(".jsonl")


def log_of_trace(trace: Trace) -> Log:
    if not trace.arms:
        raise InputError("the trace holds no pulls yet")
    arms, levels = (np.array(column, np.uint16) for column in (trace.arms, trace.levels))
    return Log(tuple(range(trace.header.arms)), arms, levels)


@dataclass(frozen=True)
class LogReader:
    """`arms` and `first_arm` are found from the log where they are None.

    `initial_pulls` is how often the rule first pulls each arm. It never chooses between two
    readings of a table, but shows where a table has a second one.
    """

    rewards: Rewards
    arms: int | None = None
    first_arm: int | None = None
    initial_pulls: int = 2

    def pairs(self, pulls: Iterable[Any]) -> Log:
        try:
            cells = [(str(arm), str(reward)) for arm, reward in pulls]
        except (TypeError, ValueError):
            raise InputError("give a file's path, or a sequence of (arm, reward) pairs") from None
        if not cells:
            raise InputError("there are no pulls to audit")
        return self._log(*zip(*cells, strict=True))

    def table(self, path: str | Path, chosen: Sequence[str] | None = None) -> Log:
        text = read_text(path)
        require_at_most(f"rows in {path}", text.count("\n") - 1, MAX_TABLE_ROWS)
        try:
            return self._reading(find_columns(text, chosen))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _reading(self, found: Columns) -> Log:
        if not found.numbered:
            return self._ordered(found)
        # The first row is a pull, or the headings 0, 1 that pandas gives to unnamed columns.
        headed = replace(found, arms=found.arms[1:], rewards=found.rewards[1:])
        try:
            log = self._ordered(found)
        except InputError:
            if headed.arms:
                with suppress(InputError):
                    return self._ordered(headed)
            raise
        if headed.arms and all("." in cell for cell in headed.rewards):
            return self._ordered(headed)
        if not self._opens_by_the_rule(log) and self._is_likely(headed.arms, headed.rewards):
            raise InputError(
                "the first row may be a pull or pandas' column numbers; "
                "head the columns arm and reward"
            )
        return log

    def _ordered(self, found: Columns) -> Log:
        """Unnamed columns are the arm and then the reward, unless only the reverse can be."""
        swappable = not found.named and self._is_likely(found.rewards, found.arms)
        try:
            log = self._log(found.arms, found.rewards)
        except InputError:
            if swappable:
                return self._log(found.rewards, found.arms)
            raise
        if swappable and not self._opens_by_the_rule(log):
            raise InputError(f"the rewards may come before the arms or after; {NAME_THEM}")
        return log

    def _is_likely(self, arms: Column, rewards: Column) -> bool:
        try:
            log = self._log(arms, rewards)
        except InputError:
            return False
        return self._opens_by_the_rule(log) and len(set(arms)) == len(log.labels)

    def _opens_by_the_rule(self, log: Log) -> bool:
        opening = Counter(log.arms[: self.initial_pulls * len(log.labels)].tolist())
        return max(opening.values()) <= self.initial_pulls

    def _log(self, arms: Column, rewards: Column) -> Log:
        levels = self._levels(rewards)
        labels, indices = self._labels(arms)
        pulled, seen = (
            np.fromiter(map(meanings.__getitem__, column), np.uint16, len(column))
            for meanings, column in ((indices, arms), (levels, rewards))
        )
        return Log(labels, pulled, seen)

    def _labels(self, column: Column) -> tuple[tuple[Label, ...], dict[str, int]]:
        """The arms' names, and the index that each spelling in the column stands for."""
        spellings = list(dict.fromkeys(column))
        require_at_most("different arms", len(spellings), MAX_ARMS, NAME_THEM)
        named = not any(cell.lstrip("-+−")[:1].isdecimal() for cell in spellings)
        numbers = {cell: 0 if named else _whole(cell) for cell in spellings}
        for cell, number in numbers.items():
            if cell.casefold() in _MISSING or number is None or number < 0:
                raise _fault(column, cell, f"{quoted(cell)} is no arm; arms count from 0 or 1")
        if named:
            if len(spellings) != (self.arms or max(len(spellings), 2)):
                raise InputError(f"it names {len(spellings)} arms; number them if some never occur")
            names = tuple(sorted(spellings))
            return names, {name: index for index, name in enumerate(names)}
        whole = {cell: number or 0 for cell, number in numbers.items()}
        least, greatest = min(whole.values()), max(whole.values())
        first = min(least, 1) if self.first_arm is None else self.first_arm
        if self.first_arm is None and least > 0 and greatest < (self.arms or 0):
            raise InputError(
                f"neither arm 0 nor arm {self.arms} is ever pulled, so the arms may count from 0 "
                "or from 1; say which with --first-arm"
            )
        if self.arms is None and greatest == first:
            raise InputError("only one arm is ever pulled; give the number of arms with --arms")
        count = whole_number("the number of arms", self.arms or greatest - first + 1, 2, MAX_ARMS)
        labels = range(first, first + count)
        for cell, number in whole.items():
            if number not in labels:
                message = f"there is no arm {number}: the arms count from {first} to {labels[-1]}"
                raise _fault(column, cell, message)
        return tuple(labels), {cell: number - first for cell, number in whole.items()}

    def _levels(self, column: Column) -> dict[str, int]:
        """The level of each spelling. A rounded one needs just one reward that rounds to it."""
        levels: dict[str, int] = {}
        reaches: dict[str, list[int]] = {}
        rounded = False
        for cell in dict.fromkeys(column):
            text = _number_text(cell)
            try:
                if text.casefold() in _MISSING:
                    raise InputError("its reward is missing; an audit needs every reward")
                if text.startswith("("):
                    raise InputError(f"{quoted(cell)} may be negative; save it with a minus sign")
                reaches[cell] = self._rounding_to(text)
                levels[cell] = self.rewards.level(text)
                # Only a fixed number of places leaves a spare zero, as in 0.50.
                places = text.lower().partition("e")[0].partition(".")[2]
                rounded |= places.endswith("0") and len(places) > 1
            except InputError as error:
                if not reaches.get(cell):
                    raise _fault(column, cell, str(error)) from None
                levels[cell], rounded = reaches[cell][0], True
        for cell, reach in reaches.items():
            if rounded and len(reach) > 1:
                low, high = (self.rewards.values[level] for level in reach[:2])
                message = f"{quoted(cell)} may be the reward {low:.10g} or {high:.10g}"
                raise _fault(column, cell, f"{message}; save the rewards with more digits")
        return levels

    def _rounding_to(self, text: str) -> list[int]:
        """The levels of the rewards that round to a decimal of two places or two digits."""
        value = real_number("a reward", text)
        try:
            _, digits, exponent = Decimal(text).as_tuple()
        except ArithmeticError:
            return []
        if "e" in text.lower():
            if not value:  # significant digits never round to 0
                return []
        elif int(exponent) > (-1 if len(digits) > 1 else -2):
            return []
        half = 0.5 * 10.0 ** min(int(exponent), 300) + 2 * math.ulp(value)
        return [i for i, reward in enumerate(self.rewards.values) if abs(reward - value) <= half]


def _number_text(cell: str) -> str:
    """A number as spreadsheets, R and Julia print it: 0,5 or TRUE or 1//2."""
    if grouped := _GROUPING.fullmatch(cell):
        cell = cell.replace(grouped[1] or grouped[2], "")
    return _TRUTH.get(cell.casefold()) or with_decimal_point(cell).replace("//", "/")


def _whole(cell: str) -> int | None:
    try:
        number = real_number("an arm", _number_text(cell))
    except InputError:
        return None
    return int(number) if number.is_integer() else None


def _fault(column: Column, cell: str, message: str) -> InputError:
    return InputError(f"pull {column.index(cell) + 1:,}: {message}")
