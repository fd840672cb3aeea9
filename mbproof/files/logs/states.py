"""From the cells of a column to states with rewards."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError, listed, quoted
from mbproof.files.columns import match_names
from mbproof.files.logs.arrays import GrowingArray, taken
from mbproof.files.logs.blocks import Column, Floats, as_float
from mbproof.files.logs.reading import GAP, LogOptions, names_in
from mbproof.files.models.matrix import numbers_of
from mbproof.files.table import MISSING, require_distinct
from mbproof.files.typed import split_list, with_decimal_point

MAX_STATES = 50
OTHER = "*"
# Programs write these for a missing value, and people for a state.
_AMBIGUOUS = ("none", "null", "missing")
# Instruments write these for a missing value.
_MARKS = [-99, -99.9, -99.99, -999, -999.9, -9999, -9999.9, -99999, -32768, 99.99, 999, 999.9, 9999]
_MARKS += [9999.9, 99999, 32767, 65535]
_TRUTHS = {"false": "0", "true": "1"}
_ENTRY = re.compile(r"(.+?)=\s*([-+−]?\d+,\d+(?=[;\s,]|$)|[^,;\s=]*)(?:[,;\s]+|$)")
_TO_MERGE = "make states of numbers with --cut 0,5, or join names with --f a+b=1,*=0"


class Labels:
    """Numbers the different cells of one or more columns, and gathers those numbers."""

    def __init__(self, limit: int, too_many: str, expected: int, columns: int = 1) -> None:
        self.names: dict[str, int] = {}
        self._limit, self._too_many = limit, too_many
        self._type = np.min_scalar_type(limit)
        self._gathered = [GrowingArray(self._type, expected) for _ in range(columns)]

    def add(self, column: Column, which: int = 0) -> None:
        self._gathered[which].extend(self._codes(column))

    def codes(self, which: int = 0) -> NDArray[Any]:
        return self._gathered[which].values

    def _codes(self, column: Column) -> NDArray[Any]:
        names, indices = column.distinct()
        codes = [self.names.setdefault(name, len(self.names)) for name in names]
        if len(self.names) > self._limit:
            raise InputError(f"over {self._limit:,} different {self._too_many}")
        return taken(np.array(codes, self._type), indices)


class StateLabels(Labels):
    """With --cut, a number is labelled by its range."""

    def __init__(self, reading: LogOptions, expected: int, columns: int) -> None:
        super().__init__(10_000, f"states are past the limit; {_TO_MERGE}", expected, columns)
        texts = split_list(reading.cut or "")
        self._cuts = [*map(number_of, texts)]
        if reading.cut is not None and not (texts and (np.diff([-np.inf, *self._cuts]) > 0).all()):
            raise InputError(f"--cut takes rising numbers, as 0 or 0,5, not {quoted(reading.cut)}")
        between = [f"({low}, {high}]" for low, high in pairwise(texts)]
        self.ranges = [f"≤{texts[0]}", *between, f">{texts[-1]}"] if texts else []
        self.names = {name: code for code, name in enumerate(self.ranges)}
        self._missing = [*map(number_of, names_in(reading.missing))]
        self.extremes: set[float] = set()  # of each block, with and without the usual marks

    def _codes(self, column: Column) -> NDArray[Any]:
        if not self._cuts:
            return super()._codes(column)
        values = column.numbers()
        if len(odd := np.flatnonzero(np.isnan(values))):
            names, indices = column.take(odd).distinct()
            values[odd] = np.array(_numbers(names)).take(indices)
        codes = np.searchsorted(self._cuts, values)
        odd = np.flatnonzero(~np.isfinite(values) | np.isin(values, self._missing))
        if len(odd):
            codes[odd], values[odd] = super()._codes(column.take(odd)), np.nan
        self.extremes |= (ends := _extremes(values))
        if ends.intersection(_MARKS):
            self.extremes |= _extremes(values[~np.isin(values, _MARKS)])
        return codes


@dataclass(frozen=True)
class States:
    """`lookup` gives the index in `rewards` of each label's state, or GAP if it is missing."""

    rewards: dict[str, str]
    lookup: NDArray[np.int8]
    remarks: list[str]


def _extremes(values: Floats) -> set[float]:
    ends = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
    return {float(end) for end in ends if not np.isnan(end)}


def _refuse_marks(values: set[float]) -> None:
    """A number such as -999, far from all the others, would pass for a dry or a cold day."""
    if others := values.difference(_MARKS):
        low, high = min(others), max(others)
        for mark in sorted(values - others):
            if not 2 * low - high <= mark <= 2 * high - low:
                raise InputError(
                    f"the value {mark:g} may mark a missing one, as the others run from {low:g} to "
                    f"{high:g}; say --missing={mark:g}, or --missing NA if it is a true value"
                )


def number_of(text: str) -> float:
    value = as_float(with_decimal_point(text).replace("−", "-"))
    return value if math.isfinite(value) else math.nan


def _numbers(cells: list[str]) -> list[float]:
    """As `number_of`, but digits that may be grouped are refused."""
    is_numeric = re.compile(r"[-+−]?[\d.,\s]+([eE][-+]?\d+)?").fullmatch
    numeric = [*filter(is_numeric, cells)]
    cleaned = dict(zip(numeric, numbers_of([numeric], False)[0], strict=True))
    return [number_of(cleaned.get(cell, "")) for cell in cells]


def plain_names(cells: list[str]) -> list[str]:
    """One spelling for each number, so that 1 and 1.0 are the same state."""

    def plain(cell: str, value: float) -> str:
        if math.isnan(value) or re.match(r"0\d", cell) or abs(value) >= 2**53:
            return cell.lower() if cell.lower() in _TRUTHS else cell
        return repr(value + 0.0).removesuffix(".0")

    return [*map(plain, cells, _numbers(cells))]


def named_rewards(f: str | None) -> dict[str, str]:
    """The entries of "up=1,down=0", or none for a plain list."""
    if f is None or "=" not in f:
        return {}
    rewards: dict[str, str] = {}
    text = unicodedata.normalize("NFC", f).strip("{} ,;")
    if rest := _ENTRY.sub("", text):
        raise InputError(f"--f needs one reward for {quoted(rest)}, as in --f up=1,down=0")
    for name, reward in _ENTRY.findall(text):
        name = name.strip("\"' ")
        if not reward or name in rewards:
            raise InputError(f"--f needs one reward for {quoted(name)}, as in --f up=1,down=0")
        rewards[name] = with_decimal_point(reward)
    return rewards


def parts_of(state: str) -> list[str]:
    """The names that "rain+snow" joins."""
    return [part.strip() for part in re.split(r"(?<=.)[+|,](?=[^+])", state)]


def find_states(labels: StateLabels, reading: LogOptions, paid: dict[str, str] | None) -> States:
    """`paid` gives the reward that stands beside each label, if the log has a column of them."""
    cells = list(labels.names)
    names = plain_names(cells)
    given = {} if labels.ranges else named_rewards(reading.f) or dict(reading.known)
    members = _members(given, names)
    missing = _missing(names, members, reading, bool(labels.ranges))
    seen = [name for name in dict.fromkeys(names) if name not in missing]
    if not seen or (labels.ranges == seen and not labels.extremes):
        raise InputError("every value is missing; name the column of states with --state")
    values = labels.extremes or {*filter(math.isfinite, map(number_of, set(seen) - set(members)))}
    if reading.missing is None:
        _refuse_marks(values)
    remarks = []
    if labels.ranges:
        rewards = _rewards_of_ranges(labels, seen, reading)
        remarks.append(f"The values run from {min(values):.6g} to {max(values):.6g}.")
    elif reading.f is not None and "=" not in reading.f:
        rewards = _listed_rewards(split_list(reading.f), list(given) or _numbered(seen, reading.f))
    else:
        if paid is not None:
            paid = dict(zip(plain_names(list(paid)), paid.values(), strict=True))
        rewards = given or _own_rewards(seen, paid, reading, remarks)
    if len(rewards) > MAX_STATES:
        raise InputError(f"{len(rewards):,} states are past the limit of {MAX_STATES}; {_TO_MERGE}")

    members = members or _members(rewards, names)
    state_of = _states_of(seen, members)
    order = {state: index for index, state in enumerate(rewards)}
    lookup = np.array([GAP if n in missing else order[state_of[n]] for n in names], np.int8)
    if OTHER in rewards:
        others = [name for name in seen if state_of[name] == OTHER]
        if len(others) == len(seen):
            raise InputError(f"--f names none of the states in the log, which are {listed(seen)}")
        remarks.append(f"The state * stands for {listed(others) or 'nothing in this log'}.")
    if unseen := [state for state in rewards if state not in (*state_of.values(), OTHER)]:
        remarks.append(f"Never seen: {listed(unseen)}.")
    shown = ", ".join(f"{state} → {reward}" for state, reward in rewards.items())
    return States(rewards, lookup, [f"The states and their rewards: {shown}.", *remarks])


def _members(rewards: dict[str, str], names: list[str]) -> dict[str, str]:
    """The state of each name that is listed. "a+b" joins two names, unless it is one itself."""
    members: dict[str, str] = {}
    for state in rewards:
        for name in plain_names([state] if state in names else parts_of(state)):
            if members.setdefault(name, state) != state:
                raise InputError(f"--f gives {quoted(name)} two rewards")
    return members


def _missing(names: list[str], members: dict[str, str], reading: LogOptions, cut: bool) -> set[str]:
    stated = set(match_names(names, plain_names(names_in(reading.missing))))
    listed_names = match_names(names, list(members))
    usual = {name for name in names if name.lower() in MISSING and name not in listed_names}
    missing = usual | stated
    are_words = not cut and any(_value(name) is None for name in names if name not in missing)
    for name in sorted(usual - stated):
        if are_words and name.lower() in _AMBIGUOUS:
            raise InputError(
                f"{quoted(name)} may be a state or a missing value; give it a reward in --f, or "
                f"say --missing {name}"
            )
    return missing


def _value(name: str) -> str | None:
    """The reward of a state that is a number or a truth value."""
    return _TRUTHS.get(name, None if math.isnan(number_of(name)) else name)


def _states_of(seen: list[str], members: dict[str, str]) -> dict[str, str]:
    listed_names = list(members)
    found = match_names(seen, listed_names)
    spellings = Counter(found.values())
    if twice := [index for index, count in spellings.items() if count > 1]:
        alike = [name for name in found if found[name] == twice[0]]
        raise InputError(
            f"the states {listed(alike)} differ only in case or spaces; join them in --f, as in "
            f"{quoted('+'.join(alike) + '=…')}, or give each its own reward"
        )
    if (unknown := [name for name in seen if name not in found]) and OTHER not in members:
        raise InputError(
            f"the log has states with no reward: {listed(unknown)}; give each one in --f, where * "
            "stands for all other names, or mark it with --missing"
        )
    return {name: members[listed_names[found[name]] if name in found else OTHER] for name in seen}


def _rewards_of_ranges(labels: StateLabels, seen: list[str], reading: LogOptions) -> dict[str, str]:
    if words := [name for name in seen if name not in labels.ranges]:
        raise InputError(
            f"--cut needs numbers, but the log has {listed(words)}; replace them, mark them with "
            "--missing, or choose another column with --state"
        )
    numbering = ",".join(map(str, range(len(labels.ranges))))
    if "=" in (reading.f or "") or not (reading.f or reading.for_model or numbering == "0,1"):
        raise InputError(f"with --cut, list the rewards from the lowest range up: --f {numbering}")
    return _listed_rewards(split_list(reading.f or numbering), labels.ranges)


def _listed_rewards(rewards: list[str], states: list[str]) -> dict[str, str]:
    if len(rewards) != len(states):
        raise InputError(f"--f has {len(rewards)} rewards for the states {listed(states)}")
    return dict(zip(states, rewards, strict=True))


def _numbered(seen: list[str], f: str) -> list[str]:
    """The states that a plain list of rewards is for: 0, 1, … or 1, 2, …, as the log shows."""
    size = len(split_list(f))
    fitting = [names for n in (0, 1) if {*seen} <= {*(names := [*map(str, range(n, n + size))])}]
    if len(fitting) != 1:
        raise InputError(f"say which state has which reward, as in --f {_example(seen)}")
    return fitting[0]


def _own_rewards(
    seen: list[str], paid: dict[str, str] | None, reading: LogOptions, remarks: list[str]
) -> dict[str, str]:
    """The rewards where --f is not given."""
    values = {name: _value(name) if paid is None else _value(paid.get(name, "")) for name in seen}
    for pair in (["0", "1"], list(_TRUTHS)):
        if paid is None and {*seen} <= {*pair}:
            return dict(zip(pair, "01", strict=True))
    if len(seen) <= MAX_STATES:
        require_distinct(seen, "states")
    if len(seen) < 2:
        raise InputError(f"only the state {listed(seen)} occurs; list all the states in --f")
    if all(name.isdecimal() and len(name) > 15 for name in seen[:-1]):
        raise InputError(
            f"{listed(seen[:1])} may be a run of states; join the lines if they are one sequence, "
            "or give --layout rows if each is a trajectory"
        )
    remarks.append("The states were read off the log. If others can occur, list all in --f.")
    if None not in values.values():
        ranked = sorted(seen, key=lambda name: number_of(values[name] or ""))
        return {name: values[name] or "" for name in ranked}
    if paid is not None and any(values.values()):
        unpaid = [name for name in seen if values[name] is None]
        raise InputError(f"no number stands beside {listed(unpaid)}; give the rewards with --f")
    words = [name for name in seen if _value(name) is None]
    if 0 < 2 * len(words) <= len(seen):
        raise InputError(
            f"among numbers, the log has {listed(words)}; mark what is no value with --missing, "
            "or give each state a reward in --f"
        )
    if not reading.for_model and len(seen) <= MAX_STATES:
        raise InputError(f"give each state its reward, as in --f {_example(seen)}")
    remarks.append("The rewards only number the states. Choose others with --f.")
    return {name: str(index) for index, name in enumerate(sorted(seen))}


def _example(seen: list[str]) -> str:
    shown = ",".join(f"{name[:20]}={index}" for index, name in enumerate(sorted(seen)[:8]))
    return f'"{shown}{",…" * (len(seen) > 8)}"'
