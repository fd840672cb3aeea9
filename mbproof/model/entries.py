"""Checking what was given for P: its shape, its signs and its row sums."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError, quoted, require_at_most
from mbproof.files.cells import Cells
from mbproof.files.models.labels import MAX_STATES, column_order, comes_first, state_names
from mbproof.files.models.matrix import ends_in_totals
from mbproof.files.models.transitions import find_transitions
from mbproof.model.numbers import (
    Exact,
    as_fraction_if_rational,
    is_constant,
    is_zero,
    sign_of,
    to_exact,
)
from mbproof.report.numbers import number_text

# Rounding by other programs, at 15 digits say, is forgiven; rounding by a person is not.
ROW_SUM_SLACK = Fraction(1, 10**12)
_MAX_ROUNDING = 0.11  # three thirds, each rounded to 0.3, miss 1 by a tenth
_ENDS = ({"from", "to"}, {"source", "target"})
_OR_ROWS = "; or, if each row does hold the steps from one state, add --by-rows"

Rows = tuple[tuple[Exact, ...], ...]


def as_list(values: Any, what: str) -> list[Any]:
    unordered = isinstance(values, str | bytes | Mapping | set | frozenset)
    if unordered or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise InputError(f"{what} must be a list, not {quoted(values)}")
    return list(values)


def labelled_rows(matrix: Any, transposed: bool | None) -> tuple[Any, Sequence[str] | None]:
    """`square_rows`, and a data frame's state names, its columns put in the order of its rows."""
    rows = square_rows(matrix)
    if not (isinstance(rows, np.ndarray) and hasattr(matrix, "columns")):
        return rows, None
    heading = [*map(str, matrix.columns)]
    labels = [*map(str, getattr(matrix, "index", heading))]
    if transposed is not False and (ambiguity := _why_ambiguous(heading, labels, rows)):
        raise InputError(
            f"the data frame {ambiguity}; or, if it is the matrix, give transpose=False"
        )
    order = column_order(heading, labels)
    axes = (str(getattr(getattr(matrix, axis, None), "name", "")) for axis in ("columns", "index"))
    if transposed is None and (comes_first(*axes) or comes_first(heading[order[0]], labels[0])):
        raise InputError(
            "by its labels, each column of the data frame holds the steps from one state; "
            "give transpose=True, or False if that is not so"
        )
    return rows[:, order], state_names([heading[y] for y in order], labels)


def _why_ambiguous(heading: list[str], labels: list[str], rows: Any) -> str | None:
    if len(rows) <= 4 and not {*heading} & {*labels}:
        cells = Cells([heading, *([*map(str, row)] for row in rows)], range(len(rows) + 1))
        listed = find_transitions(cells, lambda cell: cell[:1].isalpha())
        if any(map({*heading}.issuperset, _ENDS)) or (listed and listed.is_certain):
            return "lists transitions; pivot it into a square matrix first"
    return "ends in a row and a column of totals; drop them" if ends_in_totals(rows) else None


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


def stochastic_floats(
    source: Any, normalize: bool, transposed: bool | None
) -> NDArray[np.float64] | None:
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
    if values.min() < 0:
        values[(values < 0) & (values > -0.99e-12 * values.sum(axis=1, keepdims=True))] = 0
    if not ((values == 0) | ((values > 1e-150) & (values < 1e150))).all():
        return None
    sums = values.sum(axis=1, keepdims=True)
    if not (sums > 0 if normalize else abs(sums - 1) < 0.99 * ROW_SUM_SLACK).all():
        return None
    _refuse_rounded_columns(values, normalize, transposed)
    values /= sums
    return values


def stochastic_rows(
    source: Any,
    names: Mapping[str, Exact],
    states: Sequence[str],
    normalize: bool,
    transposed: bool | None,
) -> Rows:
    """P exactly, each row summing to 1 for all values of the parameters."""
    rows = [
        [read_entry(cell, names, f"P[{x}, {y}]") for y, cell in zip(states, row, strict=True)]
        for x, row in zip(states, source, strict=True)
    ]
    rows = [*map(_with_plain_zeros, rows)]
    totals = [as_fraction_if_rational(sum(row, Fraction(0))) for row in rows]
    _refuse_rates(rows, totals)
    for state, cells, row, total in zip(states, source, rows, totals, strict=True):
        # "90% 10" is a slip, and rescaling it would give 0.9/10.9.
        given = (cell for cell, entry in zip(cells, row, strict=True) if entry != 0)
        kinds = {isinstance(cell, str) and "%" in cell for cell in given}
        if len(kinds) > 1 and not _nearly_one(total):
            raise InputError(
                f"row {state} of P mixes percentages with plain numbers, and sums to "
                f"{_short(total)}; write % on all of its entries or on none"
            )
    for state, row in zip(states, rows, strict=True):
        for y, entry in zip(states, row, strict=True):
            if is_constant(entry) and sign_of(entry) < 0:
                raise InputError(
                    f"P[{state}, {y}] = {_short(entry)} is negative; give transition probabilities"
                )
    if not all(map(_nearly_one, totals)):
        sums = (as_fraction_if_rational(sum(column)) for column in zip(*rows, strict=True))
        if not (normalize and transposed is False) and all(map(_nearly_one, sums)):
            raise InputError(
                f"the columns sum to 1, but the rows do not; {_transpose(transposed)}"
                + _OR_ROWS * (normalize and not transposed)
            )
        if all(isinstance(entry, Fraction) and entry < 1000 for row in rows for entry in row):
            _refuse_rounded_columns(np.array(rows, dtype=float), normalize, transposed)
    for state, row, total in zip(states, rows, totals, strict=True):
        if is_zero(total):
            raise InputError(f"row {state} of P sums to 0; give that state a transition")
        if not (normalize or _nearly_one(total)):
            raise InputError(
                f"row {state} of P sums to {_short(total)}, not 1; "
                "correct it, or rescale each row with --normalize"
            )
        if not is_zero(total - 1):
            row[:] = [as_fraction_if_rational(entry / total) for entry in row]
    return tuple(map(tuple, rows))


def stochastic_row(cells: Any) -> tuple[Exact, ...]:
    """One row of a matrix that `stochastic_floats` has accepted, exactly."""
    row = _with_plain_zeros([to_exact(cell) for cell in cells])
    total = sum(row)
    return tuple(row if total == 1 else (as_fraction_if_rational(entry / total) for entry in row))


def _with_plain_zeros(row: list[Exact]) -> list[Exact]:
    """An entry such as −2e-16, left by a subtraction in floating point, is 0 too."""
    numbers = [entry for entry in row if isinstance(entry, Fraction)]
    if any(entry.numerator < 0 for entry in numbers):
        least = -ROW_SUM_SLACK * sum(numbers)
        row = [0 if isinstance(entry, Fraction) and least < entry < 0 else entry for entry in row]
    return [Fraction(0) if is_zero(entry) else entry for entry in row]


def _refuse_rates(rows: list[list[Exact]], totals: list[Exact]) -> None:
    """A rate matrix has a negative diagonal, which cancels the rest of each row or column."""
    diagonal = [row[x] for x, row in enumerate(rows)]
    if all(map(is_zero, diagonal)) or any(is_constant(e) and sign_of(e) > 0 for e in diagonal):
        return

    def cancels(total: Exact, entry: Exact) -> bool:
        are_numbers = isinstance(total, Fraction) and isinstance(entry, Fraction)
        return abs(total) <= -entry / 20 if are_numbers else is_zero(total)

    columns = (as_fraction_if_rational(sum(column)) for column in zip(*rows, strict=True))
    if all(map(cancels, totals, diagonal)) or all(map(cancels, columns, diagonal)):
        raise InputError(
            "P looks like the rate matrix Q of a continuous-time chain; give transition "
            "probabilities instead, such as exp(Q·t) for a step of length t"
        )


def _refuse_rounded_columns(
    values: NDArray[np.float64], normalize: bool, transposed: bool | None
) -> None:
    """Rescaling the rows would give another chain if it is the columns that sum to 1, or 100."""
    # Counts may sum to 100 by chance, so a user who has said which way they run is believed.
    for total in {None: (1, 100), True: (1,), False: ()}[transposed if normalize else None]:
        column_error, row_error = (abs(values.sum(axis) / total - 1).max() for axis in (0, 1))
        if column_error > _MAX_ROUNDING or row_error <= 2 * column_error + 1e-9:
            continue
        places = next((d for d in range(9) if abs(values.round(d) - values).max() < 1e-12), 15)
        rounding = min(len(values) * 10.0**-places / 2 / total, _MAX_ROUNDING) + 1e-9
        if column_error <= max(rounding, 2e-3) and row_error > rounding:
            raise InputError(
                f"the columns nearly sum to {total}, but the rows do not; "
                f"{_transpose(transposed)}, and use --normalize{_OR_ROWS * (not transposed)}"
            )


def _transpose(transposed: bool | None) -> str:
    return "leave out --transpose" if transposed else "add --transpose"


def _nearly_one(total: Exact) -> bool:
    if isinstance(total, Fraction):
        return abs(total - 1) < ROW_SUM_SLACK
    return is_zero(total - 1)


def _short(value: Exact) -> str:
    return number_text(value, 15) if isinstance(value, Fraction) else quoted(value)
