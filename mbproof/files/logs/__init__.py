"""Logs of observed states, read so that only true steps are ever counted."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError, counted, listed, located, quoted
from mbproof.files.columns import match_names
from mbproof.files.logs.arrays import taken
from mbproof.files.logs.reading import GAP, LogOptions, StateLog, names_in
from mbproof.files.logs.records import MAX_ARMS, Records, read_records
from mbproof.files.logs.states import find_states, plain_names
from mbproof.files.logs.steps import Rows, Timeline
from mbproof.files.table import MISSING, require_distinct
from mbproof.files.text import Source

__all__ = ["MAX_BYTES", "LogOptions", "StateLog", "chosen_arms", "read_log"]

MAX_BYTES = 2**34
_SORTED_AT_ONCE = 2**17


def read_log(source: Source, reading: LogOptions) -> StateLog:
    """Each arm's trajectories, or an InputError that names the option which would help."""
    if reading.rested and (reading.step or reading.changes_only):
        raise InputError("--rested counts pulls, not time; leave out --step and --changes-only")
    try:
        return _log_of(read_records(source, reading), reading)
    except InputError as error:
        prefix = "" if str(error).startswith(source.name) else f"{source.name}: "
        raise InputError(f"{prefix}{error}") from None


def chosen_arms(names: list[str], only: str | None) -> list[str]:
    """The arms that --only keeps."""
    wanted = [only] if only in names else names_in(only)
    found = match_names(wanted, names)
    if unknown := [name for name in wanted if name not in found]:
        raise InputError(f"--only: there is no arm {listed(unknown)}; there are {listed(names)}")
    return [name for index, name in enumerate(names) if not wanted or index in found.values()]


def _log_of(records: Records, reading: LogOptions) -> StateLog:
    states = find_states(records.states, reading, _rewards_beside_states(records))
    timeline = _timeline(records, reading)
    arms, origins = {}, {}
    missing = np.zeros(len(states.lookup), int)
    for names, rows, columns in _arms(records, reading):
        with located("" if records.form.arm is None else f"arm {quoted(names[0])}"):
            rows, linked = timeline.arrange(rows, columns)
        breaks = np.flatnonzero(~linked) + 1
        for name, labels in zip(names, columns, strict=True):
            codes = taken(states.lookup, taken(labels, rows))
            if (state := timeline.state_before_gaps(rows, linked, codes)) is not None:
                raise InputError(
                    f"arm {quoted(name)}: gaps and missing values follow the state "
                    f"{quoted(list(states.rewards)[state])} more often than chance allows, so rows "
                    "may be lost because of their states; fill them in, or give --trust-gaps if "
                    "no gap depends on the state that it hides"
                )
            missing += np.bincount(labels[rows[codes == GAP]], minlength=len(missing))
            arms[name], origins[name] = np.insert(codes, breaks, GAP), (rows, breaks)
    if not any((np.minimum(codes[:-1], codes[1:]) != GAP).any() for codes in arms.values()):
        raise InputError(" ".join(["no two observations are one step apart.", *timeline.remarks()]))

    def place(arm: str, index: int) -> str:
        rows, breaks = origins[arm]
        inserted = int(np.searchsorted(breaks + np.arange(len(breaks)), index))
        return timeline.place(rows[min(index - inserted, len(rows) - 1)])

    remarks = [
        f"Read {counted(records.count * len(records.form.states), 'value')}: {records.remark}"
    ]
    remarks += [*(records.times.remarks if records.times else []), *timeline.remarks()]
    remarks += states.remarks + _remark_on_missing(list(records.states.names), missing, reading)
    return StateLog(arms, states.rewards, remarks, place)


def _timeline(records: Records, reading: LogOptions) -> Timeline:
    form, timeline = records.form, Timeline(reading, records.line)
    if records.times:
        times = records.times.finish()
        if not (form.is_indexed and reading.time is None and (np.diff(times) == 1).all()):
            timeline.column, timeline.times = records.times, times
    if timeline.times is None:
        timeline.after_blank = records.after_blank_rows()
    if form.trajectory is not None:
        _require_names(records, "trajectory")
        timeline.trajectories = records.trajectories.codes()
    unnamed = [f"--{role}" for role in ("arm", "trajectory") if getattr(form, role) is None]
    if unnamed:
        timeline.advice = f"{' or '.join(unnamed)} if a column tells them apart, or "
    return timeline


def _arms(
    records: Records, reading: LogOptions
) -> Iterator[tuple[list[str], Rows, list[NDArray[Any]]]]:
    """Arms that share their records: their names, those records, and their columns of labels."""
    form = records.form
    if form.arm is None:
        names = [form.name(y, None if form.states[1:] else "log") for y in form.states]
        if len(set(names)) < len(names) or len(names) > MAX_ARMS:
            raise InputError(f"each column of states needs its own heading, up to {MAX_ARMS:,}")
        kept = chosen_arms(names, reading.only)
        columns = [records.states.codes(names.index(name)) for name in kept]
        yield kept, np.arange(records.count, dtype=np.int32), columns
        return
    _require_names(records, "arm")
    spellings = list(records.arms.names)
    if all(re.fullmatch(r"\d+([.,]0+)?", name) for name in spellings):  # 1.1 and 1.10 are two arms
        spellings = plain_names(spellings)
    names = list(dict.fromkeys(spellings))
    require_distinct(names, "arms")
    arm_of = records.arms.codes()
    if len(names) < len(spellings):
        arm_of = np.array([*map(names.index, spellings)], arm_of.dtype).take(arm_of)
    parts = dict(zip(names, _records_by_arm(arm_of, len(names)), strict=True))
    for name in sorted(chosen_arms(names, reading.only), key=_in_natural_order):
        yield [name], np.concatenate(parts.pop(name)), [records.states.codes()]


def _records_by_arm(arm_of: NDArray[Any], arms: int) -> Iterator[tuple[Rows, ...]]:
    """Each arm's records, in parts. Sorting a block at a time is quick for any number of arms."""
    blocks = []
    for start in range(0, len(arm_of), _SORTED_AT_ONCE):
        keys = arm_of[start : start + _SORTED_AT_ONCE].astype(np.min_scalar_type(arms))
        order = np.argsort(keys, kind="stable")
        firsts = np.searchsorted(keys, np.arange(1, arms, dtype=keys.dtype), sorter=order)
        order += start
        edges = pairwise([0, *firsts.tolist(), len(order)])
        blocks.append([order[first:stop].astype(np.int32) for first, stop in edges])
    return zip(*blocks, strict=True)


def _in_natural_order(name: str) -> tuple[str, int, str]:
    """So that the order of the rows does not show in the result, and arm 10 follows arm 9."""
    return name.rstrip("0123456789").casefold(), len(name), name


def _require_names(records: Records, role: str) -> None:
    labels = records.arms if role == "arm" else records.trajectories
    if "" in labels.names:
        line = records.line(int((labels.codes() == labels.names[""]).argmax()))
        raise InputError(f"line {line:,} names no {role}; fill that column in on every row")


def _rewards_beside_states(records: Records) -> dict[str, str] | None:
    if records.form.reward is None:
        return None
    states, rewards = list(records.states.names), plain_names(list(records.rewards.names))
    pairs = records.states.codes().astype(np.int32) * len(rewards) + records.rewards.codes()
    paid: dict[str, str] = {}
    for pair in np.unique(pairs).tolist():
        state, reward = states[pair // len(rewards)], rewards[pair % len(rewards)]
        if state and reward.lower() not in MISSING and paid.setdefault(state, reward) != reward:
            raise InputError(
                f"the state {quoted(state)} has the rewards {paid[state]} and {reward}; give each "
                "state one with --f, or take the rewards as the states with --state"
            )
    return paid


def _remark_on_missing(names: list[str], counts: NDArray[Any], reading: LogOptions) -> list[str]:
    found = {name: count for name, count in zip(names, counts.tolist(), strict=True) if count}
    if not found:
        return []
    shown = ", ".join(f"{count:,} {quoted(n) if n else 'empty'}" for n, count in found.items())
    unstated = set(found) - {""} - set(match_names(found, names_in(reading.missing)))
    advice = " If one is a state, give it a reward in --f." * bool(unstated and not reading.cut)
    return [f"No step is counted across a missing value: {shown}.{advice}"]
