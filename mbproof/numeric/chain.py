"""A model, prepared for the kernels.

For each end of the mean range, with sign σ, the max-plus potential h gives every edge a slack
h(x) − h(y) − σ(f(y) − end) ≥ 0, which is zero along the extreme cycles. Slacks are formed from the
exact rewards, so shifting f costs no digits, and measured in a power of two near the range of f.
"""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np

from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.model.numbers import Exact
from mbproof.numeric.kernels.lanes import LANES, padded
from mbproof.numeric.kernels.layout import Arrays, Floats

# Rewards that differ by less, or exceed its reciprocal, leave float64 no room to work.
LEAST_NUMBER = 1e-305


def as_fraction(value: Exact, digits: int = 60) -> Fraction:
    """`value` itself if it is rational, else its first digits."""
    return value if isinstance(value, Fraction) else Fraction(str(value.evalf(digits)))


class Chain:
    def __init__(self, model: Model) -> None:
        self.model = model
        P, support = model.float_P, model.support
        rewards = [as_fraction(reward) for reward in model.exact_f]
        spread = max(rewards) - min(rewards)
        if not LEAST_NUMBER < spread <= max(map(abs, rewards)) * 2 < 1 / LEAST_NUMBER:
            raise InputError("the rewards are outside the range of floats: rescale f")
        self.unit = 2.0 ** math.floor(math.log2(spread))
        unit = Fraction(self.unit)
        self.ends = model.mean_range[::-1]
        ends = [as_fraction(end) / unit for end in self.ends]
        rewards = [reward / unit for reward in rewards]
        potentials = []
        for sign in (1, -1):
            potential = [as_fraction(h) / unit for h in model.extreme_cycles(sign).potential]
            highest = max(potential)
            potentials.append([h - highest for h in potential])
        rows = model.size if any(map(any, potentials)) else 1
        padded_slack = np.zeros((2, rows, padded(model.size)))
        slack = self.slack = padded_slack[..., : model.size]
        for side, sign in enumerate((1, -1)):
            potential = potentials[side]
            arrival = [h + sign * (f - ends[side]) for h, f in zip(potential, rewards, strict=True)]
            _subtract(potential[:rows], arrival, slack[side])
            if rows > 1:
                slack[side, ~support] = 0
                slack[side, model.extreme_cycles(sign).edges] = 0
        self.least_entry = float(P.min(where=support, initial=1))
        off_diagonal = P.sum(axis=1, where=~np.eye(model.size, dtype=bool))
        numbers = [*_split(ends).ravel(), ends[0] - ends[1], self.least_entry, unit]
        self.arrays = Arrays(
            np.pad(P, ((0, 0), (0, -model.size % LANES))),
            np.maximum(padded_slack, 0, out=padded_slack),
            np.array([rewards, off_diagonal, *potentials], dtype=float),
            np.array(numbers, dtype=float),
        )
        # Decimal exponents end near 1e18. Long before, every result has reached its limit.
        self.largest_decimal_theta = 1e16 / model.size / self.unit

    @cached_property
    def saturation(self) -> float:
        """How much further θ must go for a member to equal its limit, to the last digit."""
        least = float(self.slack.min(where=self.slack > 0, initial=1))
        exponent = self.model.size * (50 - math.log(max(self.least_entry, LEAST_NUMBER)))
        return min(exponent / least, 1e190) / self.unit

    @cached_property
    def exact_rows(self) -> list[list[tuple[int, Exact]]]:
        rows = zip(self.model.exact_P, self.model.support, strict=True)
        return [[(y, row[y]) for y in np.flatnonzero(edges).tolist()] for row, edges in rows]

    @cached_property
    def elimination_work(self) -> int:
        """About how many products a sparse elimination takes, from the envelope of P."""
        size = self.model.size
        pattern = self.model.support | np.eye(size, dtype=bool)
        below, beside = (
            np.bincount(pattern.argmax(axis), minlength=size).cumsum() - np.arange(size)
            for axis in (0, 1)
        )
        return int(below @ beside)


def _split(values: list[Fraction]) -> Floats:
    """The nearest floats, over what they leave out."""
    return np.array([values, [value - Fraction(float(value)) for value in values]], dtype=float)


def _subtract(by_row: list[Fraction], by_column: list[Fraction], out: Floats) -> None:
    """All differences, keeping their digits when they are small."""
    (row_high, row_low), (column_high, column_low) = _split(by_row), _split(by_column)
    for x in range(len(out)):
        out[x] = (row_high[x] - column_high) + (row_low[x] - column_low)
