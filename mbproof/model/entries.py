"""Checking what was given for P: its shape, its signs and its row sums."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError, quoted, require_at_most
from mbproof.files.labels import column_order, moves_a_name, state_names
from mbproof.model.numbers import Exact, is_constant, is_zero, settle, sign_of, to_exact

MAX_STATES = 2_000
# Rounding by other programs, at 15 digits say, is forgiven; rounding by a person is not.
ROW_SUM_SLACK = Fraction(1, 10**12)

Rows = tuple[tuple[Exact, ...], ...]


def as_list(values: Any, what: str) -> list[Any]:
    unordered = isinstance(values, str | bytes | Mapping | set | frozenset)
    if unordered or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise InputError(f"{what} must be a list, not {quoted(values)}")
    return list(values)


def by_state(values: Any, states: Sequence[str], what: str) -> list[Any]:
    """One value for each state, matched by name where a mapping or a pandas series has names."""
    if not hasattr(values, "items"):
        return as_list(values, what)
    named = {str(key): value for key, value in values.items()}
    if sorted(named) == sorted(states):
        return [named[state] for state in states]
    if isinstance(values, Mapping) or moves_a_name(list(named), states):
        raise InputError(f"{what} names other states than P does; list the same states in both")
    return list(values)


def labelled_rows(matrix: Any) -> tuple[Any, list[str] | None]:
    """`square_rows`, and a data frame's state names, its columns put in the order of its rows."""
    rows = square_rows(matrix)
    if not (isinstance(rows, np.ndarray) and hasattr(matrix, "columns")):
        return rows, None
    heading = [*map(str, matrix.columns)]
    labels = [*map(str, getattr(matrix, "index", heading))]
    return rows[:, column_order(heading, labels)], state_names(heading, labels)


def square_rows(matrix: Any) -> Any:
    """A private copy of `matrix` that can be indexed by row, then column."""
    if hasattr(matrix, "toarray"):
        require_at_most("states", matrix.shape[0], MAX_STATES)
        matrix = matrix.toarray()
    if isinstance(matrix, np.ndarray) and np.any(getattr(matrix, "mask", False)):
        raise InputError("P has masked entries; fill them in first")
    if hasattr(matrix, "rows") and hasattr(matrix, "tolist"):  # SymPy's and mpmath's matrices
        matrix = matrix.tolist()
    if hasattr(matrix, "__array__") and np.ndim(matrix) == 2:
        rows: Any = np.array(matrix)
    else:
        rows = [as_list(row, "each row of P") for row in as_list(matrix, "P")]
    require_at_most("states", len(rows), MAX_STATES)
    if len(rows) < 2:
        raise InputError(f"P needs at least two rows, but has {len(rows)}; typed rows end in ;")
    for x, row in enumerate(rows):
        if len(row) != len(rows):
            raise InputError(
                f"P must be square: it has {len(rows)} rows, but row {x} has {len(row)} entries"
            )
    return rows


def read_entry(value: Any, names: Mapping[str, Exact], place: str) -> Exact:
    try:
        return to_exact(value, names)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def stochastic_floats(source: Any, normalize: bool) -> NDArray[np.float64] | None:
    """P in floats, if floats alone show it to be sound; a million exact entries can then wait."""
    try:
        cells = np.asarray(source, dtype=None if isinstance(source, np.ndarray) else object)
        if cells.dtype.kind not in "Oiu" and cells.dtype != np.float64:
            return None
        values = cells.astype(np.float64)
        if any(to_exact(cell) != 0 for cell in set(cells[values == 0].tolist())):
            return None
    except (TypeError, ValueError, OverflowError):
        return None
    if not ((values == 0) | ((values > 1e-150) & (values < 1e150))).all():
        return None
    sums = values.sum(axis=1, keepdims=True)
    if not (sums > 0 if normalize else abs(sums - 1) < 0.99 * ROW_SUM_SLACK).all():
        return None
    values /= sums
    return values


def stochastic_rows(
    source: Any, names: Mapping[str, Exact], states: Sequence[str], normalize: bool
) -> Rows:
    """P exactly, each row summing to 1 for all values of the parameters."""
    rows = [
        [read_entry(cell, names, f"P[{x}, {y}]") for y, cell in zip(states, row, strict=True)]
        for x, row in zip(states, source, strict=True)
    ]
    for state, row in zip(states, rows, strict=True):
        for y, entry in enumerate(row):
            if is_zero(entry):
                row[y] = Fraction(0)
            elif is_constant(entry) and sign_of(entry) < 0:
                raise InputError(
                    f"P[{state}, {states[y]}] = {_short(entry)} is negative; "
                    "give transition probabilities"
                )
    for state, row in zip(states, rows, strict=True):
        total = settle(sum(row, Fraction(0)))
        if is_zero(total):
            raise InputError(f"row {state} of P sums to 0; give that state a transition")
        if not (normalize or _nearly_one(total)):
            mend = "correct it, or rescale each row with --normalize"
            if all(_nearly_one(settle(sum(column))) for column in zip(*rows, strict=True)):
                mend = "the columns sum to 1, so use --transpose"
            raise InputError(f"row {state} of P sums to {_short(total)}, not 1; {mend}")
        if not is_zero(total - 1):
            row[:] = [settle(entry / total) for entry in row]
    return tuple(map(tuple, rows))


def stochastic_row(cells: Any) -> tuple[Exact, ...]:
    """One row of a matrix that `stochastic_floats` has accepted, exactly."""
    row = [to_exact(cell) for cell in cells]
    total = sum(row)
    return tuple(row if total == 1 else (settle(entry / total) for entry in row))


def _nearly_one(total: Exact) -> bool:
    if isinstance(total, Fraction):
        return abs(total - 1) < ROW_SUM_SLACK
    return is_zero(total - 1)


def _short(value: Exact) -> str:
    if isinstance(value, Fraction):
        return f"{float(value):.15g}" if abs(value) < 10**300 else "a huge number"
    return quoted(value)
