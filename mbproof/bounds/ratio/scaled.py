"""The scaled matrix at one point of a half-line of θ, and rigorous bounds on its Perron data.

On the half-line of sign s, t = |θ|(M − m) and the matrix is divided by its largest column weight.
That leaves T_t(x, y) = P(x, y) exp(−t·deficit(y)), with deficits in [0, 1]. It has the right vector
of P̃_θ, falls entry by entry as t grows, and has a limit at t = ∞.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from operator import mul, truediv
from typing import Protocol, TypeAlias

import numpy as np
from flint import arb, arb_mat, ctx
from numpy.typing import NDArray

from mbproof.model import Model
from mbproof.model.numbers import to_ball
from mbproof.model.precision import per_precision
from mbproof.precise.digits import balls_of

Floats: TypeAlias = NDArray[np.float64]
# A value of t; None is infinity.
Place: TypeAlias = Fraction | None

# Logarithms are floats, moved outward by this share of 1 + |value|. That is some 250 rounding
# errors, so a sum of a few of them is still a bound.
PADDING = 2.0**-45
_MAX_ITERATIONS = 60
_ZERO, _HUGE_LOG = arb(0), arb(1e300)


def padded(logs: Floats, direction: int) -> Floats:
    moved: Floats = logs + direction * PADDING * (1 + np.abs(logs))
    return moved


@dataclass
class WorkBudget:
    """Work left. It is counted from sizes and precisions alone, so results repeat."""

    total: int
    spent: int = 0

    def spend(self, work: int) -> None:
        self.spent += work
        if self.spent > self.total:
            raise OutOfWork


class OutOfWork(Exception):
    """The budget is spent; the bounds found so far stand."""


@dataclass(frozen=True)
class RootBounds:
    """`least` ≤ the Perron root ≤ `greatest`; `pin` is about where π is largest."""

    least: arb
    greatest: arb
    pin: int


class ScaledMatrix(Protocol):
    """T_t in some arithmetic. Its pinned solution at r is the w with w(pin) = 1 and
    (T w)(y) = r w(y) for y ≠ pin. At the Perron root that is v/v(pin)."""

    bits: int

    def perron(self, log_guess: Floats) -> RootBounds | None: ...

    def around(self, perron: RootBounds) -> tuple[Floats, Floats] | None:
        """Lower and upper bounds on log v/v(pin)."""

    def above(self, root: arb, pin: int) -> Floats | None:
        """Upper bounds on log w, with proof that `root` exceeds the radius of T without `pin`."""

    def below(self, root: arb, pin: int) -> Floats | None:
        """Lower bounds on log w, for a `root` that is known to exceed that radius."""


class HalfLine:
    """One sign of θ: the model's exact numbers as balls, at each precision asked for."""

    def __init__(self, model: Model, sign: int, budget: WorkBudget) -> None:
        self.model, self.sign, self.budget = model, sign, budget
        f, (bottom, top) = model.exact_f, model.reward_range
        self.span = top - bottom
        self.deficits = [(top - r if sign > 0 else r - bottom) / self.span for r in f]
        self.extreme_states = model.top_states if sign > 0 else model.bottom_states
        self._deficit_balls = per_precision(lambda: balls_of(self.deficits), 16)
        self.entries = per_precision(lambda: list(map(balls_of, model.exact_P)), 4)

    def weights(self, place: Place) -> list[arb]:
        if place is None:
            extreme = set(self.extreme_states)
            return [arb(int(x in extreme)) for x in range(self.model.size)]
        rate = to_ball(-place)
        return [(rate * deficit).exp() for deficit in self._deficit_balls()]

    def theta(self, place: Place) -> float:
        if place is None:
            return self.sign * math.inf
        return float(to_ball(self.sign * place / self.span))


class BallMatrix:
    """T_t in ball arithmetic. Build and use it at FLINT's precision `bits`, or more."""

    def __init__(self, line: HalfLine, place: Place) -> None:
        self.bits, self._budget = ctx.prec, line.budget
        self._size = size = line.model.size
        self._work = ball_work(size)
        self._budget.spend(self._work)
        weights = line.weights(place)
        entries = [entry for row in line.entries() for entry in map(mul, row, weights)]
        self._matrix = arb_mat(size, size, entries)

    def perron(self, log_guess: Floats) -> RootBounds | None:
        """Noda's inverse iteration; the Collatz–Wielandt quotients of its vector bound the root."""
        guess = [arb(log).exp() for log in log_guess.tolist()]
        column = (self._matrix * arb_mat(self._size, 1, guess)).mid()
        close = 1 + arb(2) ** -(self.bits * 2 // 5)
        # The shift is just past the root, so that the system is never singular.
        past = 1 + arb(2) ** -(self.bits * 3 // 4)
        for _ in range(_MAX_ITERATIONS + self.bits):
            self._budget.spend(self._work)
            vector = column.entries()
            quotients = list(map(truediv, (self._matrix * column).entries(), vector))
            if not (are_positive(vector) and are_positive(quotients)):
                return None
            least, greatest = min(map(arb.lower, quotients)), max(map(arb.upper, quotients))
            shifted = greatest * past - self._matrix
            if greatest < least * close:
                inverse = arb_mat(self._size, 1, [1 / entry for entry in vector])
                left = shifted.transpose().solve(inverse, True, "approx").entries()
                law = list(map(arb.mid, map(mul, left, vector)))
                return RootBounds(least, greatest, max(range(self._size), key=law.__getitem__))
            column = shifted.solve(column, True, "approx")
        return None

    def around(self, perron: RootBounds) -> tuple[Floats, Floats] | None:
        logs = self._pinned(perron.least.union(perron.greatest), perron.pin)
        return None if logs is None else (log_ends(logs, -1), log_ends(logs, 1))

    def above(self, root: arb, pin: int) -> Floats | None:
        return None if (logs := self._pinned(root, pin)) is None else log_ends(logs, 1)

    def below(self, root: arb, pin: int) -> Floats | None:
        return None if (logs := self._pinned(root, pin)) is None else log_ends(logs, -1)

    def _pinned(self, root: arb, pin: int) -> list[arb] | None:
        self._budget.spend(self._work)
        system, unit = root - self._matrix, arb_mat(self._size, 1)
        for y in range(self._size):
            system[pin, y] = 0
        system[pin, pin] = unit[pin, 0] = 1
        # A solve that succeeds shows that `root` is no eigenvalue of T without `pin`, and a
        # positive solution that none is larger.
        solution = system.solve(unit, True, "lu").entries()
        if not are_positive(solution):
            return None
        logs = list(map(arb.log, solution))
        return logs if all(map(_HUGE_LOG.__gt__, map(abs, logs))) else None


def ball_work(size: int) -> int:
    """The cost of one linear system at FLINT's current precision."""
    words: int = max(1, ctx.prec // 128)
    return 20 + (3 * size + size**3 // 25) * words * math.isqrt(words)


def are_positive(balls: list[arb]) -> bool:
    """A comparison of balls is true only if it holds at every point of them."""
    return all(map(_ZERO.__lt__, balls)) and all(map(arb.is_finite, balls))


def log_ends(logs: list[arb], direction: int) -> Floats:
    """The balls' ends on one side, `padded`."""
    ends = map(arb.upper if direction > 0 else arb.lower, logs)
    return padded(np.array(list(map(float, ends))), direction)
