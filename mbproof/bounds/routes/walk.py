"""The law of a sum of whole steps, followed in floats with a rigorous bound on the error.

Only positive numbers are added and multiplied, so a rounding costs a factor of at most 1 + 2⁻⁵³.
No row of the matrix sums past 1, so what is dropped as too unlikely, or underflows, cannot grow.
"""

from collections.abc import Sequence
from functools import cached_property
from math import isqrt, sqrt

import numpy as np
from flint import arb
from numpy.typing import NDArray

from mbproof.bounds.routes.common import TooMuchWork
from mbproof.precise.digits import accurate

Floats = NDArray[np.float64]

_MAX_ENTRIES = 10**7
_UNDERFLOW = 1e-280  # more than floats can flush to zero in all the work that could ever be done
# While states × greatest step is this small, convolutions make a whole stride at once.
_MAX_LEAP_SIZE = 16
_LEAP_SPAN = 128


def walk_work(size: int, top: int, n: int) -> float:
    """About how many nanoseconds n transitions of a centred walk take, with its preparation."""
    width = top * min(n / 2, 4 * sqrt(n))
    return n * _step_work(size, top, width) + 1e6 + size**2 * (15_000 + 40 * size)


def _step_work(size: int, top: int, width: float) -> float:
    if size * top <= _MAX_LEAP_SIZE:
        return size * top * (700 + size * width / 2)
    return 8000 + size * (600 + width * (3 + size / 12))


class Walk:
    """`weights[y, i]` is for state y and the sum `least + i`, after `done` of n transitions.

    `rows` is the starting law, then the matrix. Weight of at most `dropped` in all is missing.
    """

    def __init__(
        self,
        rows: Sequence[Sequence[arb]],
        steps: Sequence[int],
        n: int,
        cutoff: float,
        budget: float,
    ) -> None:
        self._steps, self._n, self._cutoff, self._budget = steps, n, cutoff, budget
        self._size, self._top = size, top = len(steps), max(steps)
        self._leaps = size * top <= _MAX_LEAP_SIZE
        if self._leaps:
            self.stride = max(1, min(_LEAP_SPAN // top, isqrt(n)))
        else:
            self.stride = max(1, min(8, isqrt(_MAX_ENTRIES // (size * top))))
        floats = np.array([[float(accurate(ball, 60)) for ball in row] for row in rows])
        self.weights, self._matrix = floats[:1].T, floats[1:]
        self.done, self.least, self.dropped = 0, 0, _UNDERFLOW
        self._spend(0)

    @property
    def rounding(self) -> float:
        """Twice the relative error of a weighted sum over the law, up to a stride ahead."""
        each = self._size * (self._top + 1) + 6 if self._leaps else self._size + 4
        last = 4 * self.weights.size + self._size * (self.stride * self._top + 1)
        return ((self.done + self.stride + 1) * each + last) * 2.0**-52

    def advance(self) -> None:
        """By a stride, or by what is left of n."""
        count = min(self.stride, self._n - self.done)
        self._spend(count)
        if self._leaps and count == self.stride:
            weights = self._leap()
        else:
            weights = self.weights
            for _ in range(count):
                weights = self._shifted(self._matrix.T @ weights)
        masses = np.ones(self._size) @ weights
        kept = np.flatnonzero(masses >= self._cutoff * masses.max())
        first, last = int(kept[0]), int(kept[-1]) + 1
        self.dropped += 2 * float(masses[:first].sum() + masses[last:].sum())
        self.weights = weights[:, first:last]
        self.least += first
        self.done += count

    def tails_ahead(self, thresholds: NDArray[np.int64]) -> Floats:
        """[j, i] is the weight of sums from `thresholds[j, i]` up, j + 1 transitions from now."""
        ahead, width = self._ahead[0][:, : len(thresholds)], self.weights.shape[1]
        beyond = np.zeros((self._size, width + 1))
        np.cumsum(self.weights[:, ::-1], axis=1, out=beyond[:, width - 1 :: -1])
        needed = (thresholds - self.least)[..., None] - np.arange(ahead.shape[2])
        return np.asarray(np.einsum("xju,xjiu->ji", ahead, beyond.take(needed, 1, mode="clip")))

    def _spend(self, count: int) -> None:
        width = self.weights.shape[1] + self.stride * self._top
        work = _step_work(self._size, min(self._top, _MAX_ENTRIES), min(width, _MAX_ENTRIES))
        if work * (self._n - self.done) > self._budget or self._size * width > _MAX_ENTRIES:
            raise TooMuchWork("following the tail itself over all n is past the limit on work")
        self._budget -= work * count

    def _shifted(self, weights: Floats) -> Floats:
        """Each state's weights moved up by its step."""
        width = weights.shape[-1]
        moved = np.zeros((*weights.shape[:-1], width + self._top))
        for y, step in enumerate(self._steps):
            moved[y, ..., step : step + width] = weights[y]
        return moved

    @cached_property
    def _ahead(self) -> tuple[Floats, Floats]:
        """[x, j, u] for the sum u of j + 1 steps from x; for leaps, [x, y, u] after a stride."""
        size = self._size
        laws = np.zeros((size, self.stride, self.stride * self._top + 1))
        ends = np.eye(size)[:, :, None] if self._leaps else np.ones((size, 1, 1))
        for j in range(self.stride):
            ends = self._shifted(ends)
            ends = (self._matrix @ ends.reshape(size, -1)).reshape(ends.shape)
            laws[:, j, : ends.shape[2]] = ends.sum(axis=1)
        return laws, ends

    def _leap(self) -> Floats:
        by_end = self._ahead[1].transpose(1, 0, 2)
        return np.array([sum(map(np.convolve, self.weights, laws)) for laws in by_end])
