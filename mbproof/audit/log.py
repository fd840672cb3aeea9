"""A log of pulls, from a trace, a plain table, or pairs of an arm and a reward."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mbproof.audit.replay import Indices
from mbproof.audit.table import NAME_THEM, PullColumns, find_layout
from mbproof.bandit.arms.rewards import Rewards
from mbproof.bandit.rule import MAX_ARMS
from mbproof.errors import InputError, listed, quoted, require_at_most, whole_number
from mbproof.files.columns import listing, match_names
from mbproof.files.table import MISSING, is_value, require_distinct
from mbproof.files.typed import with_decimal_point
from mbproof.model import Model
from mbproof.model.numbers import real_number
from mbproof.report.numbers import number_text

_TRUTH = {"true": "1", "false": "0"}
# Digit grouping that another mark, a space or a second group makes plain: 1,500.5 or 1.500,5.
_GROUPING = re.compile(r"[-+−]?\d{1,3}(?:([,.])\d{3}(?:\1|(?!\1)[,.])|(\s|')\d{3})[\d,.\s']*")

Label = int | str
Column = Sequence[str]


@dataclass(frozen=True, eq=False)
class PullLog:
    """Pull t is of the arm `labels[arms[t − 1]]`, and its reward has level `levels[t − 1]`.

    `answer` is one that the file records, and `unread` a part of it that may hold one.
    """

    labels: tuple[Label, ...]
    arms: Indices
    levels: Indices
    answer: Label | None = None
    unread: str | None = None

    def arm(self, label: object) -> int:
        """The index of an arm, given as the log names it."""
        name = str(_whole(str(label)) if isinstance(self.labels[0], int) else label)
        found = match_names([name], [*map(str, self.labels)])
        if not found:
            raise InputError(
                f"the answer {quoted(label)} is none of the log's arms: {listed(self.labels)}"
            )
        return found[name]


def is_trace(path: str | Path) -> bool:
    if Path(path).is_file():  # a pipe can be read only once
        with suppress(OSError), open(path, "rb") as file:
            return file.read(256).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")
    return str(path).endswith(".jsonl")


@dataclass(frozen=True)
class LogReader:
    """`arms` and `first_arm` are found from the log where they are None.

    `initial_pulls` is how often the rule first pulls each arm. It never chooses between two
    readings of a table, but shows where a table has a second one.
    """

    model: Model
    arms: int | None = None
    first_arm: int | None = None
    initial_pulls: int = 2

    @cached_property
    def rewards(self) -> Rewards:
        return Rewards(self.model)

    def pairs(self, pulls: Iterable[Any]) -> PullLog:
        try:
            cells = [(unicodedata.normalize("NFC", str(arm)), str(seen)) for arm, seen in pulls]
        except (TypeError, ValueError):
            raise InputError("give a file's path, or a sequence of (arm, reward) pairs") from None
        if not cells:
            raise InputError("there are no pulls to audit")
        arms, rewards = zip(*cells, strict=True)
        return self._log(arms, rewards)

    def table(self, path: str, chosen: Sequence[str] | None = None) -> PullLog:
        layout = find_layout(path, chosen)
        table, advice = layout.table, ""
        if layout.guessed and table.heading:
            advice = f" ({listing(table.heading, 2)}; {NAME_THEM})"
        try:
            log = self._reading(layout)
            if layout.states not in (None, layout.arms, layout.rewards):
                self._require_agreement(table.column(layout.states or 0), log)
        except InputError as error:
            raise InputError(f"{table.name}: {error}{advice}") from None
        return replace(log, answer=layout.answer(), unread=layout.remark_on_answer())

    def _reading(self, layout: PullColumns) -> PullLog:
        arms, rewards = layout.table.column(layout.arms), layout.table.column(layout.rewards)
        if layout.guessed < 2 and not layout.numbered:
            return self._log(arms, rewards, layout.states == layout.rewards)
        ordered = self._in_either_order if layout.guessed else self._log
        if not (layout.numbered and arms[1:]):
            return ordered(arms, rewards)
        # The first row is a pull, or the headings 0, 1 that pandas gives to unnamed columns.
        try:
            log = ordered(arms, rewards)
        except InputError:
            with suppress(InputError):
                return ordered(arms[1:], rewards[1:])
            raise
        if all("." in cell for cell in rewards[1:]):
            return ordered(arms[1:], rewards[1:])
        if not self._opens_by_the_rule(log) and self._is_likely(arms[1:], rewards[1:]):
            raise InputError(
                "the first row may be a pull or pandas' column numbers; "
                "head the columns arm and reward"
            )
        return log

    def _in_either_order(self, arms: Column, rewards: Column) -> PullLog:
        """Unnamed columns are the arm and then the reward, unless only the reverse can be."""
        swappable = self._is_likely(rewards, arms)
        try:
            log = self._log(arms, rewards)
        except InputError:
            if swappable:
                return self._log(rewards, arms)
            raise
        if swappable and not self._opens_by_the_rule(log):
            raise InputError(f"the rewards may come before the arms or after; {NAME_THEM}")
        return log

    def _is_likely(self, arms: Column, rewards: Column) -> bool:
        with suppress(InputError):
            log = self._log(arms, rewards)
            return self._opens_by_the_rule(log) and len(set(arms)) == len(log.labels)
        return False

    def _opens_by_the_rule(self, log: PullLog) -> bool:
        opening = Counter(log.arms[: self.initial_pulls * len(log.labels)].tolist())
        return max(opening.values()) <= self.initial_pulls

    def _log(self, arms: Column, seen: Column, are_states: bool = False) -> PullLog:
        levels = self._levels(seen, are_states)
        labels, indices = self._labels(arms)
        return PullLog(labels, _translated(arms, indices), _translated(seen, levels))

    def _require_agreement(self, states: Column, log: PullLog) -> None:
        """A column that has the model's words for its states must match the rewards."""
        levels = self._named_levels(set(states))
        if len(levels) == len(set(states)) and not any(map(str.isdecimal, levels)):
            for pull in np.flatnonzero(_translated(states, levels) != log.levels).tolist():
                raise InputError(
                    f"pull {pull + 1:,}: its reward is not that of state {quoted(states[pull])}"
                )

    def _labels(self, column: Column) -> tuple[tuple[Label, ...], dict[str, int]]:
        """The arms' names, and the index that each spelling in the column stands for."""
        spellings = list(dict.fromkeys(column))
        require_at_most("different arms", len(spellings), MAX_ARMS, NAME_THEM)
        named = not any(cell.lstrip("-+−")[:1].isdecimal() for cell in spellings)
        numbers = {cell: 0 if named else _whole(cell) for cell in spellings}
        for cell, number in numbers.items():
            if cell.casefold() in MISSING or number < 0:
                raise _fault(column, cell, f"{quoted(cell)} is no arm; arms count from 0 or 1")
        if named:
            require_distinct(spellings, "arms")
            if len(spellings) != (self.arms or max(len(spellings), 2)):
                raise InputError(f"it names {len(spellings)} arms; number them if some never occur")
            names = tuple(sorted(spellings))
            return names, {name: index for index, name in enumerate(names)}
        least, greatest = min(numbers.values()), max(numbers.values())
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
        for cell, number in numbers.items():
            if number not in labels:
                message = f"there is no arm {number}: the arms count from {first} to {labels[-1]}"
                raise _fault(column, cell, message)
        return tuple(labels), {cell: number - first for cell, number in numbers.items()}

    def _named_levels(self, spellings: Iterable[str]) -> dict[str, int]:
        states = match_names(spellings, self.model.states)
        return {cell: self.rewards.level_of_state[state] for cell, state in states.items()}

    def _levels(self, column: Column, are_states: bool) -> dict[str, int]:
        """The level of each spelling. Numbers are rewards, unless the heading calls them states."""
        spellings = list(dict.fromkeys(column))
        named = self._named_levels(spellings)
        # A word begins with a letter, and is not TRUE, NA or a formula such as sqrt(2).
        words = [c for c in spellings if c[:1].isalpha() and not is_value(c) and "(" not in c]
        words = [word for word in words if word.casefold() not in MISSING]
        strays = [cell for cell in spellings if cell not in named]
        if not strays and (are_states or not all(map(is_value, named))):
            return named
        if words:
            stray = next((cell for cell in words if cell not in named), strays[0])
            raise _fault(column, stray, self._no_state(stray))
        levels = self._reward_levels(column, spellings)
        # Under the heading "state" a number might be a position too, so the readings must agree.
        for cell, level in levels.items() if are_states else ():
            position = named.get(
                cell, dict(enumerate(self.rewards.level_of_state)).get(_whole(cell))
            )
            if position not in (None, level):
                raise _fault(column, cell, self._no_state(cell))
        return levels

    def _no_state(self, cell: str) -> str:
        return (
            f"{quoted(cell)} is none of the model's states, {listed(self.model.states)}; "
            "log all by those names, or all as rewards under the heading reward"
        )

    def _reward_levels(self, column: Column, spellings: list[str]) -> dict[str, int]:
        """A rounded reward needs just one value of f that rounds to it."""
        levels: dict[str, int] = {}
        reaches: dict[str, list[int]] = {}
        rounded = False
        for cell in spellings:
            text = _number_text(cell)
            try:
                if text.casefold() in MISSING:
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
                either = " or ".join(number_text(self.rewards.values[i], 10) for i in reach[:2])
                message = f"{quoted(cell)} may be the reward {either}; save it with more digits"
                raise _fault(column, cell, message)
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


def _whole(cell: str) -> int:
    """The whole number in a cell, or −1."""
    with suppress(InputError):
        if (number := real_number("an arm", _number_text(cell))).is_integer():
            return int(number)
    return -1


def _translated(column: Column, meanings: dict[str, int]) -> Indices:
    return np.fromiter(map(meanings.__getitem__, column), np.uint16, len(column))


def _fault(column: Column, cell: str, message: str) -> InputError:
    return InputError(f"pull {column.index(cell) + 1:,}: {message}")
