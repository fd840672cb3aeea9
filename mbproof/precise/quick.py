"""Quick enclosures of the Perron data of a well-conditioned matrix.

They are as rigorous as the careful ones, but they subtract freely: a caller looks at their width,
and turns to `mbproof.precise.perron` if too much has cancelled.
"""

import numpy as np
from flint import arb, arb_mat, ctx

from mbproof.model.precision import working_bits
from mbproof.precise.digits import power_of_two
from mbproof.precise.perron import Perron

_BITS_A_STEP = 44  # what a step in float64 is expected to gain


def quick_root(matrix: arb_mat, entries: list[arb]) -> arb | None:
    """The Perron root of a substochastic matrix, which `entries` lists row after row."""
    size = matrix.nrows()
    if ctx.prec > 4 * size * _BITS_A_STEP:  # so many steps would cost more than inverses do
        return None
    try:
        with np.errstate(all="ignore"):
            return _refined_root(matrix, np.array(list(map(float, entries))).reshape(size, size))
    except np.linalg.LinAlgError:
        return None


def quick_vectors(matrix: arb_mat, root: arb, bits: int) -> Perron | None:
    """The vectors, if they come to `bits` in every entry.

    With T the matrix, Z = (ρ − T + ρ 11ᵀ/n)⁻¹ takes 1 to the right vector, and inverts ρ − T on
    its range. One product with T then restores the relative accuracy of most small entries.
    """
    size = matrix.nrows()
    identity, column = arb_mat(size, size, 1), arb_mat(size, 1, [1] * size)
    border = identity + column * column.transpose() * power_of_two(-size.bit_length())
    try:
        green = (border * root - matrix).solve(identity, algorithm="lu")
    except ZeroDivisionError:
        return None
    left, right = column.transpose() * green * matrix, matrix * (green * column)
    reached = min(map(arb.rel_accuracy_bits, left.entries() + right.entries()))
    return Perron(root, left, right, green) if reached >= bits else None


def _refined_root(matrix: arb_mat, floats: np.ndarray) -> arb | None:
    """Correct the right vector v by a float64 inverse; the ratios (Tv)/v then bracket the root."""
    size, full = len(floats), ctx.prec
    root = np.linalg.eigvals(floats).real.max()
    inverse = np.linalg.inv(root * (np.eye(size) + 1 / size) - floats)
    if not np.abs(inverse).max() * root < 1e5:
        return None
    green, left = arb_mat(inverse.tolist()), arb_mat([inverse.sum(axis=0).tolist()])
    right = arb_mat(size, 1, inverse.sum(axis=1).tolist())
    middle, known = matrix.mid(), _BITS_A_STEP
    for _ in range(2 * full // _BITS_A_STEP):
        with working_bits(min(full, known + 128)):
            image = middle * right
            estimate = ((left * image)[0, 0] / (left * right)[0, 0]).mid()
            correction = green * (image - right * estimate).mid()
            right = (right + correction).mid()
        change = max(entry.abs_upper() for entry in correction.entries()) * estimate
        if not change.is_finite():
            return None
        mantissa, exponent = change.mid().man_exp()
        known = max(0, -int(exponent) - mantissa.bit_length()) if mantissa else known + 128
        if known + _BITS_A_STEP >= full:
            break
    entries = right.entries()
    if not all(entry > 0 for entry in entries):
        return None
    ratios = [a / b for a, b in zip((matrix * right).entries(), entries, strict=True)]
    return min(ratio.lower() for ratio in ratios).union(max(ratio.upper() for ratio in ratios))
