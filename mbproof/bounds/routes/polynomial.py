"""Exact tails from the generating polynomial of a sum of whole steps.

With M(z)(x, y) = W(x, y) z^step(y), the coefficient of z^s in start·M(z)^n·1 is the weight of the
paths whose steps add up to s. Only the coefficients on the shorter side of the threshold are
formed, and the last product never is: a partial sum of its coefficients is a dot product.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import log2
from operator import gt, mul
from typing import Any

from flint import fmpz, fmpz_poly
from gmpy2 import f_mod_2exp, mpz, unpack

from mbproof.progress import Progress

Polys = list[fmpz_poly]
# Coefficients of pairs of polynomials whose products add up to start·M^n·1.
Halves = Iterator[tuple[list[Any], list[Any]]]


def polynomial_work(size: int, row_sum: int, top: int, n: int, threshold: int) -> float:
    """About how many nanoseconds `Paths.tail` takes."""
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


@dataclass(frozen=True)
class Paths:
    """The paths of n transitions. All rows of `weights` have one sum, and the least step is 0."""

    weights: Sequence[Sequence[int]]
    start: Sequence[int]
    steps: Sequence[int]
    n: int
    progress: Progress

    def tail(self, threshold: int, doubling: bool | None = None) -> int:
        """The weight of those whose steps add up to `threshold` or more.

        By default the cheaper of stepping and doubling is used.
        """
        top = max(self.steps)
        above = self.n * top - threshold + 1
        if above <= threshold:
            return replace(self, steps=[top - step for step in self.steps])._head(above, doubling)
        return int(self._whole(self.n)) - self._head(threshold, doubling)

    def _whole(self, n: int) -> Any:
        return mpz(sum(self.weights[0])) ** n * sum(self.start)

    def _head(self, length: int, doubling: bool | None) -> int:
        """The weight of those whose steps add up to less than `length`."""
        if length <= 0:
            return 0
        if doubling is None:
            doubling = gt(
                *_works(len(self.steps), sum(self.weights[0]), max(self.steps), self.n, length)
            )
        total = 0
        for left, right in _Doubling(self, length).halves() if doubling else self._halves(length):
            partial = list(accumulate(right)) or [0]
            partial += partial[-1:] * (length - len(partial))
            total += sum(map(mul, left, reversed(partial)))
        return int(total)

    def _halves(self, length: int) -> Halves:
        """By stepping. A polynomial is held as its value at a power of 2 past its coefficients."""
        half = self.n - self.n // 2
        slot = self._whole(half).bit_length()

        def shifted(vector: list[Any]) -> list[Any]:
            pairs = zip(vector, self.steps, strict=True)
            return [f_mod_2exp(entry << slot * step, slot * length) for entry, step in pairs]

        left, right = list(map(mpz, self.start)), [mpz(1)] * len(self.steps)
        for done in range(half):
            left = shifted(_times(zip(*self.weights, strict=True), left))
            if done < self.n // 2:
                right = _times(self.weights, shifted(right))
            self.progress(done + 1, half)
        return ((unpack(a, slot), unpack(b, slot)) for a, b in zip(left, right, strict=True))


def _times(matrix: Iterable[Sequence[int]], vector: list[Any]) -> list[Any]:
    return [sum(map(mul, vector, row)) for row in matrix]


class _Doubling:
    """Powers of M(z) modulo z^length."""

    def __init__(self, paths: Paths, length: int) -> None:
        self.columns = [list(map(fmpz, column)) for column in zip(*paths.weights, strict=True)]
        self.paths, self.length = paths, length
        self.steps, self.size = paths.steps, len(paths.steps)

    def halves(self) -> Halves:
        """By Cayley–Hamilton M^(n//2) = Σ c_i(z) M^i: a squaring takes k²/2 products, not k³."""
        recurrence = self._recurrence()
        power = _constants([1] + [0] * (self.size - 1))
        bits = f"{self.paths.n // 2:b}"
        for done, bit in enumerate(bits):
            power = self._reduce(_constants([0] * int(bit)) + self._square(power), recurrence)
            self.paths.progress(4**done, 2 * 4 ** (len(bits) - 1))
        row, early = _constants(self.paths.start), []
        for _ in range(2 * self.size):
            early.append(_total(row))
            row = self._forward(row)
        for i, left in enumerate(power):
            yield left.coeffs(), self._dot(power, early[i + self.paths.n % 2 :]).coeffs()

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
