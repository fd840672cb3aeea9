"""The event S_n ≥ nμ in whole numbers: exactly on a fine lattice, or bracketed on a coarse one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import comb, gcd, lcm

import numpy as np
from numpy.typing import NDArray

from mbproof.model.numbers import Exact, as_fraction_if_rational, to_ball, to_sympy
from mbproof.model.precision import working_bits
from mbproof.precise.digits import floor_of

MAX_LEVELS = 100_000
_IRRATIONAL_BITS = 400
_UNREACHED = -(2**61)


@dataclass(frozen=True)
class Lattice:
    """Whole steps from 0 up. The event holds if they sum to `sure` or more, and needs `needed`."""

    steps: tuple[int, ...]
    needed: int
    sure: int

    @property
    def top(self) -> int:
        return max(self.steps)


@dataclass(frozen=True)
class Event:
    """The event that n of the `keys`, the least of which is 0, sum to `target` or more.

    A sum that misses the target by 1 to `margin` may lie on either side. `margin` is 0 for rational
    data, and otherwise so small that only a hidden identity between irrationals reaches it.
    """

    n: int
    keys: tuple[int, ...]
    target: int
    margin: int

    @classmethod
    def of(cls, rewards: Sequence[Exact], n: int, mean: Exact, sign: int) -> "Event":
        (*keys, level), error = whole_keys([*rewards, mean], n)
        end = min(keys) if sign > 0 else max(keys)
        moved = tuple([sign * (key - end) for key in keys])
        return cls(n, moved, n * sign * (level - end), 2 * n * error)

    @property
    def top(self) -> int:
        """The greatest step of the rewards' own lattice."""
        return max(self.keys) // gcd(*self.keys)

    def sums_met(self) -> int:
        """A bound on the number of distinct sums, added up over the lengths 1 to n."""
        levels = len(set(self.keys))
        return min(self.top * comb(self.n + 1, 2) + self.n, comb(self.n + levels, levels))

    def steps(self, top: int) -> tuple[int, ...]:
        """Each reward rounded to one of the levels 0 to `top`."""
        span = max(self.keys)
        return tuple((2 * key * top + span) // (2 * span) for key in self.keys)

    def thresholds(self, top: int, lengths: Iterable[int]) -> Iterator[tuple[int, int]]:
        """A `Lattice`'s `needed` and `sure` for the same mean over each of these lengths."""
        span, level = max(self.keys), self.target // self.n * top
        errors = [k * top - step * span for k, step in zip(self.keys, self.steps(top), strict=True)]
        least, most = min(errors), max(errors)
        for n in lengths:
            margin = self.margin * top if least or most or n * level % span else 0
            yield (
                -((margin - n * (level - most)) // span),
                -((n * (least - level) - margin) // span),
            )

    def on_lattice(self, top: int) -> Lattice:
        return Lattice(self.steps(top), *next(self.thresholds(top, [self.n])))

    def tops(self) -> list[int]:
        """The numbers of levels at which the rewards fit a lattice better than any coarser one."""
        if self.top <= 16:
            return [self.top]
        tops = np.arange(1, min(MAX_LEVELS, self.top) + 1)
        above, below = np.zeros(len(tops)), np.zeros(len(tops))
        for key in set(self.keys):
            scaled = tops * (key / max(self.keys))
            error = scaled - np.rint(scaled)
            above, below = np.maximum(above, error), np.minimum(below, error)
        misfit = np.maximum(above - below, 1e-15 * tops) / tops
        best = np.minimum.accumulate(misfit)
        records = {1, *tops[1:][misfit[1:] < 0.99 * best[:-1]].tolist()}
        return sorted(records | {self.top} if self.top <= MAX_LEVELS else records)

    def lattices(self) -> list[Lattice]:
        """Ever finer lattices, up to the first that decides the event."""
        found = list(map(self.on_lattice, self.tops()))
        decisive = [index for index, lattice in enumerate(found) if lattice.needed == lattice.sure]
        return found[: decisive[0] + 1] if decisive else found


def whole_keys(values: Sequence[Exact], n: int) -> tuple[list[int], int]:
    """Whole numbers in proportion to the values, and a bound on the error of each.

    Two sums of up to n keys are equal only if the sums of the values are: each irrational term has
    a digit of its own, below the digits that approximate it.
    """
    if all(isinstance(value, Fraction) for value in values):
        scale = lcm(*(value.denominator for value in values))
        return [value.numerator * (scale // value.denominator) for value in values], 0
    import sympy

    expanded = [sympy.expand_log(sympy.expand(to_sympy(value)), factor=True) for value in values]
    parts = [value.as_coefficients_dict() for value in expanded]
    terms = sorted({term for part in parts for term in part}, key=sympy.default_sort_key)
    rows = [
        [as_fraction_if_rational(sympy.S(part.get(term, 0))) for term in terms] for part in parts
    ]
    scale = lcm(*(factor.denominator for row in rows for factor in row))
    weight = int(max(sum(map(abs, row)) for row in rows) * scale)
    base = 4 * n * weight + 1
    with working_bits(64):
        sizes = [abs(float(abs(to_ball(term)).upper().log())) for term in terms]
    bits = _IRRATIONAL_BITS + base.bit_length() + int(1.5 * max(sizes))
    with working_bits(2 * bits):
        balls = [to_ball(term) * 2**bits for term in terms]
        lows = [floor_of(ball.lower()) for ball in balls]
        slack = max(-floor_of(-b.upper()) - low for b, low in zip(balls, lows, strict=True))
    room = base ** len(terms)
    codes = [low * room + base**place for place, low in enumerate(lows)]
    keys = [sum(int(a * scale) * code for a, code in zip(row, codes, strict=True)) for row in rows]
    return keys, weight * (slack + 1) * room


def greatest_sum(
    support: NDArray[np.bool_], starts: NDArray[np.bool_], steps: Sequence[int], n: int
) -> int:
    """The greatest sum of n steps on a path from one of the starts, by max-plus squaring."""
    power = np.where(support, np.array(steps, dtype=np.int64), _UNREACHED)
    best = np.where(starts, 0, _UNREACHED)
    for level in range(n.bit_length()):
        if level:
            power = np.array([_advance(row, power) for row in power])
        if n >> level & 1:
            best = _advance(best, power)
    return int(best.max())


def _advance(row: NDArray[np.int64], matrix: NDArray[np.int64]) -> NDArray[np.int64]:
    best = (row[:, None] + matrix).max(axis=0)
    return np.where(best < 0, _UNREACHED, best)
