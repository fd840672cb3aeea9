"""A first guess at the Perron root, by the power method.

On a dense chain it usually has every digit, so that one elimination is enough. Nothing rests on it.
"""

import math

from mbproof.numeric.kernels.lanes import LANES, absolute, add_up, load, repeat, store
from mbproof.numeric.kernels.layout import EPSILON, Floats, Row, Work, inlined, kernel

_SQUARED_STATES = 16


@kernel
def guess_root(work: Work) -> tuple[float, int]:
    """The log root and a state to pin; NaN unless the chain mixes quickly."""
    matrix, squared, rows = work
    size = len(matrix)
    if size < 4:
        return _two_states(work) if size == 2 else (math.nan, 0)
    for x in range(size):
        matrix[x, x] = rows[Row.STAY, x]
    # Steps wait for each other and the rows of a square do not, so a small one is nearly free.
    if size <= _SQUARED_STATES:
        for x in range(size):
            _multiply(matrix[x], matrix, squared[x])
    guess = _iterate(work, squared if size <= _SQUARED_STATES else matrix)
    for x in range(size):
        matrix[x, x] = 0.0
    return guess


@inlined
def _iterate(work: Work, power: Floats) -> tuple[float, int]:
    matrix, _, rows = work
    size = len(matrix)
    left, middle, following = rows[Row.LEFT], rows[Row.RIGHT], rows[Row.SCRATCH]
    # The padding too, where an earlier guess that underflowed has left NaN.
    for x in range(len(left)):
        left[x] = 1 / size if x < size else 0.0
    last_change = 10.0
    for step in range(30):
        _multiply(left, power, middle)
        _multiply(middle, power, following)
        sums = changes = repeat(0.0)
        for y in range(0, size, LANES):
            sums = sums + load(following, y)
        scale = repeat(1 / add_up(sums))
        for y in range(0, size, LANES):
            changes = changes + absolute(load(following, y) * scale - load(left, y))
            store(left, y, load(following, y) * scale)
        change = add_up(changes)
        if change * change <= EPSILON / 2 * last_change and step > 0:
            break
        if not change < 0.3 * last_change:
            if change < 1e-4 and step > 1:
                break
            return math.nan, 0
        last_change = change
    # Summing the left eigen-equation gives the root and 1 − root, each without subtraction.
    _multiply(left, matrix, following)
    total, root, deficit, likeliest = 0.0, 0.0, 0.0, 0
    for x in range(size):
        total += left[x]
        root += following[x]
        deficit += left[x] * rows[Row.LOSS, x]
        if left[x] > left[likeliest]:
            likeliest = x
    return math.log1p(-deficit / total) if root > 0.5 else math.log(root / total), likeliest


@inlined
def _two_states(work: Work) -> tuple[float, int]:
    """The same from the quadratic formula, which keeps long arrays well ahead of LAPACK."""
    matrix, _, rows = work
    pin = int(rows[Row.LEAVE, 1] < rows[Row.LEAVE, 0])
    lead, loop = rows[Row.LEAVE, 1 - pin] - rows[Row.LEAVE, pin], matrix[0, 1] * matrix[1, 0]
    # The left vector's other entry, with 1 at the pinned state.
    other = 2 * matrix[pin, 1 - pin] / (lead + math.sqrt(lead * lead + 4 * loop))
    root = rows[Row.STAY, pin] + other * matrix[1 - pin, pin]
    deficit = (rows[Row.LOSS, pin] + other * rows[Row.LOSS, 1 - pin]) / (1 + other)
    return math.log1p(-deficit) if root > 0.5 else math.log(root), pin


@kernel
def _multiply(vector: Floats, matrix: Floats, product: Floats) -> None:
    size = len(matrix)
    # Three blocks at a time where they fit, which share each entry of the vector.
    wide = (size + LANES - 1) // (3 * LANES) * (3 * LANES)
    for y in range(0, wide, 3 * LANES):
        first = second = third = repeat(0.0)
        for x in range(size):
            weight, row = repeat(vector[x]), matrix[x]
            first = first + weight * load(row, y)
            second = second + weight * load(row, y + LANES)
            third = third + weight * load(row, y + 2 * LANES)
        store(product, y, first)
        store(product, y + LANES, second)
        store(product, y + 2 * LANES, third)
    for y in range(wide, size, LANES):
        # Two sums, so that one addition need not wait for the other.
        even = odd = repeat(0.0)
        for pair in range(size // 2):
            even = even + repeat(vector[2 * pair]) * load(matrix[2 * pair], y)
            odd = odd + repeat(vector[2 * pair + 1]) * load(matrix[2 * pair + 1], y)
        if size % 2:
            even = even + repeat(vector[size - 1]) * load(matrix[size - 1], y)
        store(product, y, even + odd)
