"""Rigorous enclosures of the Perron root and vectors of an irreducible non-negative matrix.

Fix one state, the pin, and split the matrix into its corner t, the rest c of the pin's row, the
rest b of its column, and the remainder B. Above the spectral radius of B,

    ψ(σ) = σ − t − c (σ − B)⁻¹ b

is concave with slope at least 1 and vanishes at the Perron root ρ, so |σ − ρ| ≤ |ψ(σ)|. The vectors
are (ρ − B)⁻¹ b and c (ρ − B)⁻¹. Elimination on σ − B subtracts only on the diagonal, which keeps
tiny entries relatively accurate, and its pivots are positive exactly when σ is above that radius.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from flint import arb, arb_mat, ctx

from mbproof.model.precision import TooCoarse, working_bits
from mbproof.precise.digits import around, power_of_two

Rows: TypeAlias = list[list[arb]]
Guess: TypeAlias = tuple[arb, int]  # a root and a pin

_ZERO, _ONE = arb(0), arb(1)
_LARGEST_UNBLOCKED = 5
_MAX_STEPS = 16


class Perron(NamedTuple):
    """The root ρ of a matrix T, its vectors at any scale, and an inverse of ρ − T on its range."""

    root: arb
    row: arb_mat
    column: arb_mat
    green: arb_mat

    @property
    def overlap(self) -> arb:
        product: arb = (self.row * self.column)[0, 0]
        return product


def enclose_perron(rows: Rows, guess: Guess | None = None, root: arb | None = None) -> Perron:
    """The Perron data of a matrix with entries in [0, 1]; `root` is its root if that is known."""
    if len(rows) == 1:
        return Perron(rows[0][0], arb_mat([[1]]), arb_mat([[1]]), arb_mat(1, 1))
    try:
        estimate, pin = guess or _float_guess(rows)
        pinned = _Pinned(rows, pin)
        bits = ctx.prec if guess else min(ctx.prec, 256)
        perron = pinned.vectors(pinned.root_near(estimate, bits) if root is None else root)
        # 1/overlap is the pin's stationary probability, and a rare pin costs digits.
        if perron.overlap < 64 * len(rows):
            return perron
    except (TooCoarse, np.linalg.LinAlgError):
        pass
    estimate, pin = _search(rows)
    pinned = _Pinned(rows, pin)
    return pinned.vectors(pinned.root_near(estimate, ctx.prec) if root is None else root)


class _Pinned:
    def __init__(self, rows: Rows, pin: int) -> None:
        others = rows[:pin] + rows[pin + 1 :]
        self.pin = pin
        self.corner = rows[pin][pin]
        self.row = arb_mat([rows[pin][:pin] + rows[pin][pin + 1 :]])
        self.column = arb_mat([[row[pin]] for row in others])
        self.negated = [[-entry for entry in row[:pin] + row[pin + 1 :]] for row in others]

    def root_near(self, shift: arb, bits: int) -> arb:
        """Halley's method on ψ, raising the precision from `bits` as the steps can use it."""
        full, shift = ctx.prec, shift.mid()
        for _ in range(_MAX_STEPS):
            with working_bits(bits):
                green = _resolvent(self.negated, shift)
                right = green * self.column
                residual = shift - self.corner - (self.row * right)[0, 0]
                # Rounding the shift moves ψ by its slope, which at a good pin is at most the size.
                noise = residual.rad() + len(self.negated) * shift * power_of_two(-bits)
                converged = abs(residual.mid()) <= 16 * noise
                if converged and bits == full:
                    return around(shift, residual)
                if not converged:
                    left = self.row * green
                    slope = 1 + (left * right)[0, 0]
                    bend = (left * (green * right))[0, 0]
                    shift = (shift - residual.mid() / (slope + residual * bend / slope).mid()).mid()
                if converged or abs(residual) < shift * power_of_two(-bits // 4):
                    bits = min(full, 3 * bits)
        raise TooCoarse

    def vectors(self, root: arb) -> Perron:
        green = _resolvent(self.negated, root)
        left, right = (self.row * green).entries(), (green * self.column).entries()
        padded = green.tolist()
        for row in padded:
            row.insert(self.pin, _ZERO)
        padded.insert(self.pin, [_ZERO] * (len(padded) + 1))
        left.insert(self.pin, _ONE)
        right.insert(self.pin, _ONE)
        return Perron(root, arb_mat([left]), arb_mat(len(right), 1, right), arb_mat(padded))


def _float_guess(rows: Rows) -> Guess:
    matrix = np.array([[float(entry) for entry in row] for row in rows])
    root = float(np.linalg.eigvals(matrix).real.max())
    if not root > 1e-250:
        raise TooCoarse
    visits = np.linalg.inv((1 + 1e-12) * np.eye(len(rows)) - matrix / root).diagonal()
    return arb(root), int(visits.argmax())


def _search(rows: Rows) -> Guess:
    """Bracket the root when other eigenvalues crowd it, and pin the likeliest state.

    Inverse iteration gains one bit a step on a cluster. Here each shift σ above the root gives the
    lower bounds σ − R(x,x)/R²(x,x), with R the resolvent, which are second-order accurate even
    then; the next shift is tried ever closer above the best of them.
    """
    negated = [[-entry.mid() for entry in row] for row in rows]
    sums = [sum(row, _ZERO) for row in rows]
    low, high = min(total.lower() for total in sums), 2 * max(total.upper() for total in sums)
    if not (low > 0 and high.is_finite()):  # entries so uncertain that the root may be 0
        raise TooCoarse
    pin, boldness = 0, 1
    resolution = power_of_two(10 - ctx.prec)
    for _ in range(4 * ctx.prec):
        if (high - low).mid() <= (4 * resolution * high).mid():
            return high, pin
        if high > 4 * low:
            shift = (low * high).sqrt().mid()
        else:
            shift = (low + ((high - low) * power_of_two(-boldness)).max(low * resolution)).mid()
        try:
            resolvent = _resolvent(negated, shift).tolist()
        except TooCoarse:
            low, boldness = shift, max(1, boldness // 2)
            continue
        visits = [row[x].mid() for x, row in enumerate(resolvent)]
        pin = visits.index(max(visits))
        twice = sum((entry * resolvent[y][pin] for y, entry in enumerate(resolvent[pin])), _ZERO)
        bound = (shift - resolvent[pin][pin] / twice).lower()
        low, high, boldness = bound if bound > low else low, shift, min(2 * boldness, ctx.prec)
    raise TooCoarse


def _resolvent(negated: Rows, shift: arb) -> arb_mat:
    rows = [row.copy() for row in negated]
    for x, row in enumerate(rows):
        row[x] += shift
    return _inverse(rows)


def _inverse(rows: Rows) -> arb_mat:
    """Invert an M-matrix, overwriting `rows`. FLINT's own solver would pivot, and so cancel."""
    if len(rows) > _LARGEST_UNBLOCKED:
        return _block_inverse(rows)
    for k in range(len(rows)):
        pivot, rows[k][k] = rows[k][k], _ONE
        if not pivot > 0:
            raise TooCoarse
        rows[k] = scaled = [entry / pivot for entry in rows[k]]
        for x, row in enumerate(rows):
            if x != k:
                factor, row[k] = row[k], _ZERO
                rows[x] = [a - factor * b for a, b in zip(row, scaled, strict=True)]
    return arb_mat(rows)


def _block_inverse(rows: Rows) -> arb_mat:
    half = len(rows) // 2
    top, bottom = rows[:half], rows[half:]
    first = _inverse([row[:half] for row in top])
    below = arb_mat([row[:half] for row in bottom])
    across, down = -(first * arb_mat([row[half:] for row in top])), -(below * first)
    second = _inverse((arb_mat([row[half:] for row in bottom]) + below * across).tolist())
    top_right = across * second
    lefts = (first + top_right * down).tolist() + (second * down).tolist()
    rights = top_right.tolist() + second.tolist()
    return arb_mat([left + right for left, right in zip(lefts, rights, strict=True)])
