"""Gaussian elimination of root·I − M for a non-negative M, with one state pinned.

The pinned state is eliminated last, so the other pivots are positive near the Perron root.
Off-diagonal entries are kept as magnitudes and only ever added, so that only a pivot can lose
digits. Each pivot is found in whichever of two ways subtracts less: from the diagonal, or from the
row sum as Grassmann, Taksar and Heyman do. At θ = 0 the second subtracts nothing at all.
"""

import math

import numpy as np

from mbproof.numeric.kernels.lanes import LANES, load, repeat, store
from mbproof.numeric.kernels.layout import Row, Work, kernel


@kernel
def eliminate(work: Work, log_root: float, pin: int) -> tuple[int, float]:
    """Factor into `work.factors`, with the pinned and the last state swapped.

    Returns the state at which it stopped and that state's pivot. Unless that is `pin`, the pivot
    is not positive, and the trial root is below the Perron root.
    """
    matrix, factors, rows = work
    size = len(matrix)
    last = size - 1
    root, deficit = math.exp(log_root), -math.expm1(log_root)
    for i in range(size):
        x = swapped(i, pin, last)
        for y in range(0, size, LANES):
            store(factors[i], y, load(matrix[x], y))
        factors[i, pin], factors[i, last] = matrix[x, last], matrix[x, pin]
        # The row sum of root·I − M, and a bound on its rounding, are eliminated along with it.
        factors[i, size] = rows[Row.LOSS, x] - deficit
        factors[i, size + 1] = rows[Row.LOSS, x] + abs(deficit)
        if root > 0.5:
            rows[Row.DIAGONAL, i] = rows[Row.LEAVE, x] - deficit
            rows[Row.ROUNDING, x] = rows[Row.LEAVE, x] + abs(deficit)
        else:
            rows[Row.DIAGONAL, i] = root - rows[Row.STAY, x]
            rows[Row.ROUNDING, x] = root * (1 - log_root)
    only_row_sums = True
    pivot = 0.0
    for k in range(size):
        x = swapped(k, pin, last)
        if factors[k, size + 1] <= rows[Row.ROUNDING, x]:
            pivot = factors[k, size]
            for j in range(k + 1, size):
                pivot += factors[k, np.uintp(j)]
        else:
            pivot = rows[Row.DIAGONAL, k] - factors[k, k]
            only_row_sums = False
        if k == last:
            break
        if not pivot > 0:
            return x, pivot
        reciprocal = rows[Row.PIVOT, k] = 1 / pivot
        for i in range(k + 1, size):
            multiplier = factors[np.uintp(i), k] * reciprocal
            factors[np.uintp(i), k] = multiplier
            if multiplier != 0:
                row = factors[np.uintp(i)]
                for j in range(k + 1, size + 2, LANES):
                    store(row, j, load(row, j) + repeat(multiplier) * load(factors[k], j))
    if only_row_sums:
        for x in range(size):
            rows[Row.ROUNDING, x] = rows[Row.LOSS, x] + abs(deficit)
    return pin, pivot


@kernel
def swapped(state: int, pin: int, last: int) -> int:
    return last if state == pin else pin if state == last else state


@kernel
def solve_right(work: Work, row: Row, pin: int, pinned_value: float) -> None:
    """Replace b = `work.rows[row]` by the z with (root·I − M) z = b off the pinned state."""
    _, factors, rows = work
    last = len(factors) - 1
    b = rows[row]
    b[pin] = b[last]
    for i in range(last):
        total = b[i]
        for k in range(i):
            total += factors[i, k] * b[k]
        b[i] = total
    b[last] = pinned_value
    for i in range(last - 1, -1, -1):
        total = b[i]
        for j in range(last, i, -1):
            total += factors[np.uintp(i), np.uintp(j)] * b[np.uintp(j)]
        b[i] = total * rows[Row.PIVOT, i]
    b[pin], b[last] = b[last], b[pin]


@kernel
def solve_left(work: Work, pin: int) -> None:
    """Put in row LEFT the z with z (root·I − M) = 0 off the pinned state, and 1 on it."""
    _, factors, rows = work
    last = len(factors) - 1
    z = rows[Row.LEFT]
    for k in range(last):
        z[k] = 0.0
    z[last] = 1.0
    for i in range(last, 0, -1):
        weight = z[i]
        for k in range(i):
            z[k] += weight * factors[np.uintp(i), k]
    z[pin], z[last] = z[last], z[pin]
