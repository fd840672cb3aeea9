"""Exact tails from the generating polynomial of a sum of whole steps.

With M(z)(x, y) = W(x, y) z^step(y), the coefficient of z^s in start·M(z)^n·1 is the weight of the
paths whose steps add up to s. Only the coefficients on the shorter side of the threshold are
formed, and the last product never is: a partial sum of its coefficients is a dot product.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, repeat
from math import log2
from operator import lshift, mul
from typing import Any

from flint import fmpz, fmpz_mat, fmpz_poly
from gmpy2 import f_mod_2exp, mpz, unpack

from mbproof.progress import Progress

Polys = list[fmpz_poly]
Weights = Sequence[Sequence[int]]
# Coefficients of pairs of polynomials whose products add up to start·M^n·1.
Halves = Iterator[tuple[list[Any], list[Any]]]


def polynomial_tail(
    weights: Weights,
    start: Sequence[int],
    steps: Sequence[int],
    n: int,
    threshold: int,
    progress: Progress,
) -> int:
    """The weight of the paths of n transitions whose steps add up to `threshold` or more.

    All rows of `weights` have the same sum, and the least step is 0.
    """
    top = max(steps)
    above = n * top - threshold + 1
    if above <= threshold:
        return _head(weights, start, [top - step for step in steps], n, above, progress)
    whole = int(mpz(sum(weights[0])) ** n * sum(start))
    return whole - _head(weights, start, steps, n, threshold, progress)


def is_tiny(size: int, row_sum: int, top: int, n: int) -> bool:
    """Whether `tiny_tail` is quicker than even choosing among the other routes."""
    return size**3 * (16 + (n * n * top * row_sum.bit_length() >> 7)) ** 2 < 200_000


def tiny_tail(
    weights: Weights, start: Sequence[int], steps: Sequence[int], n: int, threshold: int
) -> int:
    """`polynomial_tail` from one power of M(z), at a z = 2^slot past the sum of all coefficients.

    The digits of a number in base z add up to its remainder modulo z − 1.
    """
    slot = (sum(start) * sum(weights[0]) ** n).bit_length() + 1
    shifts = [slot * step for step in steps]
    power = fmpz_mat([list(map(lshift, row, shifts)) for row in weights]) ** n
    packed = int(sum((fmpz_mat([start]) * power).entries()))
    return int((packed >> slot * threshold) % ((1 << slot) - 1))


def head_coefficients(
    weights: Weights,
    ends: Sequence[int],
    steps: Sequence[int],
    n: int,
    length: int,
    progress: Progress,
) -> list[list[Any]]:
    """The coefficients of M(z)^n·ends below z^length, for each start."""
    slot = (max(ends) * mpz(sum(weights[0])) ** n).bit_length()
    shifted, vector = _shifter(steps, slot, length), list(map(mpz, ends))
    for done in range(n):
        vector = _times(weights, shifted(vector))
        progress(done + 1, n)
    return [unpack(entry, slot) for entry in vector]


def head_work(size: int, row_sum: int, top: int, n: int, length: int, bits: int) -> float:
    """About how many nanoseconds `head_coefficients` takes, for ends of that many bits."""
    limbs = min(length, n * top / 2) * (n * log2(row_sum) + bits) / 64
    return n * size * (size + 2) * (200 + limbs * (1 + log2(row_sum) / 64))


def polynomial_work(size: int, row_sum: int, top: int, n: int, threshold: int) -> float:
    """About how many nanoseconds `polynomial_tail` takes."""
    return min(_works(size, row_sum, top, n, min(threshold, n * top - threshold + 1)))


def _works(size: int, row_sum: int, top: int, n: int, length: int) -> tuple[float, float]:
    """The work of stepping, and that of doubling."""
    limbs_a_step = log2(row_sum) / 64
    terms, limbs = max(1, min(length, n * top / 2)), n * limbs_a_step / 2
    last = size * terms * (300 + 3 * limbs**1.5)
    filled = terms * (1 - terms / (n * top + 1))
    stepping = n * size * (size + 2) * (100 + filled * limbs * (1.5 + limbs_a_step))
    product = 3000 + terms * (300 + 220 * limbs)
    doubling = size**2 * (product + 4000 * log2(n + 1) + 2000 * size**2)
    doubling += size**3 * top * (terms * (10 + limbs) + 100 * size**2)
    return stepping + last, doubling + last


def _head(
    weights: Weights,
    start: Sequence[int],
    steps: Sequence[int],
    n: int,
    length: int,
    progress: Progress,
) -> int:
    """The weight of the paths whose steps add up to less than `length`."""
    if length <= 0:
        return 0
    stepping, doubling = _works(len(steps), sum(weights[0]), max(steps), n, length)
    if stepping <= doubling:
        halves = _halves_by_stepping(weights, start, steps, n, length, progress)
    else:
        halves = _Doubling(weights, steps, length).halves(start, n, progress)
    total = 0
    for left, right in halves:
        partial = list(accumulate(right)) or [0]
        partial += partial[-1:] * (length - len(partial))
        total += sum(map(mul, left, reversed(partial)))
    return int(total)


def _halves_by_stepping(
    weights: Weights,
    start: Sequence[int],
    steps: Sequence[int],
    n: int,
    length: int,
    progress: Progress,
) -> Halves:
    """Each polynomial is one integer, its value at a power of 2 that no coefficient reaches."""
    slot = (sum(start) * mpz(sum(weights[0])) ** (n - n // 2)).bit_length()
    shifted, columns = _shifter(steps, slot, length), list(zip(*weights, strict=True))
    left, right = list(map(mpz, start)), [mpz(1)] * len(steps)
    for done in range(n - n // 2):
        left = shifted(_times(columns, left))
        if done < n // 2:
            right = _times(weights, shifted(right))
        progress(done + 1, n - n // 2)
    return ((unpack(a, slot), unpack(b, slot)) for a, b in zip(left, right, strict=True))


def _shifter(steps: Sequence[int], slot: int, length: int) -> Callable[[list[Any]], list[Any]]:
    """Multiplies each state's packed polynomial by z^step, modulo z^length."""
    shifts, kept = [slot * step for step in steps], repeat(slot * length)
    return lambda vector: list(map(f_mod_2exp, map(lshift, vector, shifts), kept))


def _times(matrix: Weights, vector: list[Any]) -> list[Any]:
    return [sum(map(mul, vector, row)) for row in matrix]


class _Doubling:
    """Powers of M(z) modulo z^length."""

    def __init__(self, weights: Weights, steps: Sequence[int], length: int) -> None:
        self.columns = [list(map(fmpz, column)) for column in zip(*weights, strict=True)]
        self.steps, self.length, self.size = steps, length, len(steps)

    def halves(self, start: Sequence[int], n: int, progress: Progress) -> Halves:
        """By Cayley–Hamilton M^(n//2) = Σ c_i(z) M^i: a squaring takes k²/2 products, not k³."""
        recurrence = self._recurrence()
        power = _constants([1] + [0] * (self.size - 1))
        bits = f"{n // 2:b}"
        for done, bit in enumerate(bits):
            power = self._reduce(_constants([0] * int(bit)) + self._square(power), recurrence)
            progress(4**done, 2 * 4 ** (len(bits) - 1))
        row, early = _constants(start), []
        for _ in range(2 * self.size):
            early.append(_total(row))
            row = self._forward(row)
        for i, left in enumerate(power):
            yield left.coeffs(), self._dot(power, early[i + n % 2 :]).coeffs()

    def _forward(self, row: Polys) -> Polys:
        moved = (_total(list(map(mul, row, column))) for column in self.columns)
        return [
            entry.truncate(max(0, self.length - step)).left_shift(step)
            for entry, step in zip(moved, self.steps, strict=True)
        ]

    def _dot(self, first: Polys, second: Polys) -> fmpz_poly:
        return _total([a.mul_low(b, self.length) for a, b in zip(first, second, strict=False)])

    def _recurrence(self) -> Polys:
        """The a_j of M^k = a_1 M^(k−1) + … + a_k, from traces by Newton's identities."""
        power = [_constants([x == y for y in range(self.size)]) for x in range(self.size)]
        traces: Polys = []
        found: Polys = []
        for order in range(1, self.size + 1):
            power = [self._forward(row) for row in power]
            trace = _total([row[x] for x, row in enumerate(power)])
            found.append((trace - self._dot(found, traces[::-1])) / order)
            traces.append(trace)
        return found

    def _square(self, power: Polys) -> Polys:
        square = _constants([0] * (2 * self.size - 1))
        for i, first in enumerate(power):
            square[2 * i] += first.mul_low(first, self.length)
            for j in range(i):
                square[i + j] += 2 * first.mul_low(power[j], self.length)
        return square

    def _reduce(self, power: Polys, recurrence: Polys) -> Polys:
        while len(power) > self.size:
            leading = power.pop()
            for back, factor in enumerate(recurrence, 1):
                power[-back] += leading.mul_low(factor, self.length)
        return power


def _constants(values: Sequence[int]) -> Polys:
    return [fmpz_poly([int(value)]) for value in values]


def _total(terms: Polys) -> fmpz_poly:
    return sum(terms[1:], terms[0]) if terms else fmpz_poly()
