"""From observed states to codes, and from codes to count tables."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mbproof.errors import InputError, quoted
from mbproof.inference.chain import UnknownChain

# A code is a state's index, or GAP for a missing value or a break between trajectories.
Codes: TypeAlias = NDArray[np.int8]
Counts: TypeAlias = NDArray[np.int64]
GAP = -1
_CHUNK = 2**17


def encode(observed: Any, states: tuple[Hashable, ...]) -> Codes:
    """One trajectory, or several with gaps between them. None and NaN are gaps."""
    if isinstance(observed, Mapping | set | frozenset) or not isinstance(observed, Iterable):
        raise InputError(f"give the states as a sequence in time order, not {quoted(observed)}")
    if hasattr(observed, "ngroups"):  # a pandas column, grouped by trajectory
        observed = [group for _, group in observed]
    elif hasattr(observed, "columns"):
        raise InputError(
            "a data frame's trajectories could be its rows or its columns; give one column, "
            "or an array with a row for each trajectory"
        )
    lookup = _Lookup({state: code for code, state in enumerate(states)})
    if hasattr(observed, "__array__"):
        return _encode_array(np.asanyarray(in_time_order(observed)), lookup)
    items = list(observed)
    if not (items and is_trajectory(items[0], states)):
        return _encode_items(items, lookup)
    if not all(is_trajectory(item, states) for item in items):
        raise InputError("states and trajectories are mixed; give a list of one or of the other")
    gap = np.array([GAP], np.int8)
    return np.concatenate([part for item in items for part in (encode(item, states), gap)])[:-1]


def in_time_order(series: Any) -> Any:
    """A pandas series that is indexed by times, oldest first. Anything else is left alone."""
    index: Any = getattr(series, "index", None)
    if getattr(index, "nlevels", 1) > 1:
        level, *others = [at for at in range(index.nlevels) if len(index.unique(at)) > 1] or [0]
        if others:
            raise InputError(
                "the index has several levels, so the series may hold several trajectories; use "
                ".groupby(level=...), or give .to_numpy() if each row does follow the last"
            )
        return in_time_order(series.set_axis(index.get_level_values(level)))
    if not hasattr(index, "asi8") or len(series) < 2:
        return series
    series = series.sort_index()
    steps = np.diff(series.index.asi8)
    if series.index.hasnans or not steps.all():
        raise InputError("the index has missing or repeated times; keep one row for each time")
    has_calendar_step = hasattr(index, "tz") and getattr(index, "freq", None) is not None
    if (steps != steps[0]).any() and not has_calendar_step:
        raise InputError(
            f"the times are unevenly spaced, as after {series.index[steps.argmax()]}; mark the "
            "gaps with .asfreq(step), or give .to_numpy() if each row does follow the last"
        )
    return series


def is_gap(value: Any) -> bool:
    """Whether it is None, NaN or pandas.NA, which is neither equal nor unequal to itself."""
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_) and same)


class _Lookup(dict[Any, int]):
    def __missing__(self, value: Any) -> int:
        if is_gap(value):
            return GAP
        shown = repr(value.item() if isinstance(value, np.generic) else value)[:40]
        known = ", ".join(repr(state)[:20] for state in list(self)[:8]) + ", …" * (len(self) > 8)
        raise InputError(
            f"{shown} is not among the states of f ({known}); give each state a reward in a "
            "dict, and mark a gap with None"
        )


def is_trajectory(item: Any, states: tuple[Hashable, ...]) -> bool:
    if isinstance(item, str | bytes) or not isinstance(item, Iterable):
        return False
    return not (isinstance(item, tuple) and any(isinstance(state, tuple) for state in states))


def _encode_items(items: Sequence[Any], lookup: _Lookup) -> Codes:
    try:
        return np.fromiter(map(lookup.__getitem__, items), np.int8, len(items))
    except TypeError:
        raise InputError("states and trajectories are mixed; give one or the other") from None


def _encode_array(array: NDArray[Any], lookup: _Lookup) -> Codes:
    if array.ndim not in (1, 2) or (array.ndim == 2 and array.shape[1] == 1 < len(array)):
        raise InputError(
            f"the states have shape {array.shape}; give one trajectory, or a row for each"
        )
    if array.dtype.kind == "O" and array.ndim == 1 and not np.ma.is_masked(array):
        return encode(array.tolist(), tuple(lookup))
    flat = array.ravel()
    codes = np.full(len(flat), GAP, np.int8)
    for start in range(0, len(flat), _CHUNK):
        values, part = flat[start : start + _CHUNK], codes[start : start + _CHUNK]
        seen: Any = ~np.ma.getmaskarray(values) if np.ma.is_masked(values) else slice(None)
        part[seen] = _encode_values(np.asarray(values)[seen], lookup)
    if array.ndim == 1:
        return codes
    return np.pad(codes.reshape(array.shape), [(0, 0), (0, 1)], constant_values=GAP).ravel()[:-1]


def _encode_values(values: NDArray[Any], lookup: _Lookup) -> Codes:
    if values.dtype.kind == "O" or not len(values):
        return _encode_items(values.tolist(), lookup)
    if values.dtype.kind in "biu" and values.min() >= 0 and values.max() < 2**16:
        positions = values.astype(np.intp, copy=False)
        present = np.flatnonzero(np.bincount(positions))
        table = np.zeros(present[-1] + 1, np.int8)
        table[present] = _encode_items(present.tolist(), lookup)
        return table.take(positions)
    distinct = np.unique(values)
    return _encode_items(distinct.tolist(), lookup)[np.searchsorted(distinct, values)]


def as_codes(codes: Any, chain: UnknownChain) -> Codes:
    array = np.asarray(codes)
    is_whole = array.ndim == 1 and (array.dtype.kind in "iu" or not array.size)
    if not is_whole or (array.size and not GAP <= array.min() <= array.max() < len(chain.states)):
        raise InputError(f"codes must be a row of indices of states, with {GAP} for a gap")
    return array.astype(np.int8, copy=False)


def windows(codes: Codes, size: int, length: int, edges: ArrayLike) -> Counts:
    """How often each run of `length` codes finishes between one edge and the next.

    A table has an axis for each place in the run, oldest first, whose last index is the gap.
    """
    base, edges = size + 1, np.maximum(edges, length - 1)
    cells = base**length
    tables = np.zeros((len(edges) - 1, cells), np.int64)
    for first in range(edges[0], edges[-1], _CHUNK):
        stop = min(first + _CHUNK, edges[-1])
        digits = np.minimum(codes[first - length + 1 : stop].view(np.uint8), size)
        digits = digits.astype(np.min_scalar_type(cells), copy=False)
        numbers = digits[: stop - first].copy()
        for place in range(1, length):
            numbers *= base
            numbers += digits[place : place + len(numbers)]
        low, high = np.searchsorted(edges, [first, stop - 1], "right")
        touched = tables[low - 1 : high].ravel()
        if high > low:
            spans = np.diff(edges[low - 1 : high + 1].clip(first, stop))
            starts = np.arange(0, len(touched), cells, dtype=np.min_scalar_type(len(touched)))
            numbers = numbers + starts.repeat(spans)
        touched += np.bincount(numbers, minlength=len(touched))
    return tables.reshape((-1,) + (base,) * length)


def without_gaps(table: Counts) -> Counts:
    """The runs with no gap: a column for the last state, and a row for the rest as a number."""
    return table[(slice(-1),) * table.ndim].reshape(-1, len(table) - 1)


def count_until(chain: UnknownChain, codes: Codes, ends: Iterable[int]) -> Counts:
    """The count table of `codes[:end]` for each of the increasing `ends`."""
    size, length, edges = len(chain.states), chain.order + 1, [0, *ends]
    at_once, parts = max(_CHUNK // (size + 1) ** length, 1), []
    for start in range(0, len(edges) - 1, at_once):
        tables = windows(codes, size, length, edges[start : start + at_once + 1])
        tables = tables[:, *(slice(size),) * length].reshape(len(tables), -1, size)
        allowed_rows(chain, tables.sum(axis=0))
        parts.append(tables[:, chain.context_codes])
    return np.concatenate(parts).cumsum(axis=0)


def count_steps(chain: UnknownChain, codes: Codes) -> Counts:
    """The count table of all the codes."""
    table: Counts = count_until(chain, codes, [len(codes)])[0]
    return table


def allowed_rows(chain: UnknownChain, table: NDArray[Any]) -> NDArray[Any]:
    """The contexts' rows of a table that has a row for every run, if no step is forbidden."""
    forbidden = table > 0
    forbidden[chain.context_codes] &= ~chain.next_states
    if forbidden.any():
        run = np.unravel_index(forbidden.argmax(), (len(chain.states),) * (chain.order + 1))
        x, y = next(step for step in pairwise(run) if not chain.allowed[step])
        raise InputError(
            f"the data step from {quoted(chain.states[x])} to {quoted(chain.states[y])}, which "
            "is not allowed; allow that step, or mark the gap between the two"
        )
    return np.asarray(table[chain.context_codes])
