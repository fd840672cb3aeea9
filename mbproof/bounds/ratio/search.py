"""Branch and bound for R(x, y) = sup over θ of log v_θ(y)/v_θ(x).

log C* is the largest R(x, y), and log Γ the largest R(x, y) + R(y, x).
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mbproof.bounds.ratio.cells import (
    BALL_STATES,
    Point,
    bound_by_convexity,
    bound_by_monotonicity,
    solve_point,
)
from mbproof.bounds.ratio.overlap import bound_by_overlap
from mbproof.bounds.ratio.scaled import Floats, HalfLine, OutOfWork, Place, WorkBudget
from mbproof.bounds.ratio.series import bound_by_series
from mbproof.model import Model
from mbproof.progress import Progress

# A later θ must beat an earlier one by this much, so that a limit is not hidden by rounding.
_CLEARLY = 1e-9
_LOG_LARGEST_FLOAT = 710
# Where v has no limit that can be enclosed, the lower bound comes from these values of t.
_PROBES = tuple(Fraction(2) ** power for power in range(-2, 7))


@dataclass(frozen=True)
class _Cell:
    line: HalfLine
    start: Point
    end: Point
    middle: Point | None = None  # once the bound by convexity has been taken


class RatioSearch:
    """`lower` ≤ R ≤ `upper` at all times, and `thetas[x, y]` is a θ that gives `lower[x, y]`."""

    def __init__(self, model: Model, upper: Floats, budget: WorkBudget) -> None:
        self.upper = upper
        self.lower = np.zeros_like(upper)
        self.thetas = np.zeros_like(upper)
        self._budget = budget
        self._lines = [HalfLine(model, sign, self._budget) for sign in (1, -1)]
        # v begins to move at about the least probability of leaving a state.
        leaving = np.where(np.eye(model.size), 0, model.float_P).sum(axis=1).min()
        self._first_octave = min(0, math.frexp(leaving)[1] - 2)
        self._cells: list[_Cell] = []
        # [cell, i] bounds the pair whose place in `upper.flat` is `_open[i]`.
        self._open = np.arange(upper.size)
        self._bounds = np.empty((0, upper.size))

    def run(self, tolerance: float, progress: Progress | None = None) -> None:
        """Narrow log C* and log Γ to `tolerance`, or as far as the budget goes."""
        with suppress(OutOfWork, _Unsolved):
            limits = [self._point(line, None) for line in self._lines]
            if self._widest_pair(tolerance) is None:
                return
            origin = self._point(self._lines[0], Fraction(0))
            self._cells = [
                _Cell(line, origin, limit) for line, limit in zip(self._lines, limits, strict=True)
            ]
            self._bounds = np.stack([self.upper.ravel()] * 2)
            while pair := self._widest_pair(tolerance):
                column = np.searchsorted(self._open, pair[0] * len(self.upper) + pair[1])
                self._refine(int(self._bounds[:, column].argmax()))
                if len(self._open) > BALL_STATES**2:
                    self._close_pairs(tolerance)
                if progress:
                    progress(self._budget.spent, self._budget.total)

    def probe(self) -> None:
        """Raise the lower bounds alone."""
        for line in self._lines:
            with suppress(OutOfWork, _Unsolved):
                near: list[Point] = []
                for place in _PROBES:
                    near = [self._point(line, place, *near)]

    def _widest_pair(self, tolerance: float) -> tuple[int, int] | None:
        """The states whose bound most holds up C* or Γ; None once both are narrow."""
        lower, upper = self.lower, self.upper
        round_trips = upper + upper.T
        sharp_width = _width(lower.max(), upper.max())
        spread_width = _width((lower + lower.T).max(), round_trips.max())
        if max(sharp_width, spread_width) <= tolerance:
            return None
        if sharp_width >= spread_width:
            return divmod(int(upper.argmax()), len(upper))
        x, y = divmod(int(round_trips.argmax()), len(upper))
        return (x, y) if upper[x, y] - lower[x, y] >= upper[y, x] - lower[y, x] else (y, x)

    def _close_pairs(self, tolerance: float) -> None:
        """Pairs that can no longer hold up C* or Γ keep the bound that they have."""
        lower, upper = self.lower, self.upper
        is_open = upper - lower.max() > tolerance
        is_open |= upper + upper.T - (lower + lower.T).max() > tolerance
        kept = is_open.ravel()[self._open]
        if not kept.all():
            self._open, self._bounds = self._open[kept], self._bounds[:, kept]

    def _refine(self, index: int) -> None:
        """Nothing changes until the new cells are ready, so the cells always cover every θ."""
        self._budget.spend(20 + self._bounds.size // 1000 + self.upper.size // 50)
        cells, inherited = self._cells, self._bounds[index]
        pieces = self._pieces(cells[index])
        bounds = [
            inherited if new is None else np.minimum(new.take(self._open), inherited)
            for _, new in pieces
        ]
        # New cells go last, so that among equal bounds the oldest cell is refined first.
        self._cells = [*cells[:index], *cells[index + 1 :], *(cell for cell, _ in pieces)]
        self._bounds = np.concatenate([self._bounds[:index], self._bounds[index + 1 :], bounds])
        self.upper.put(self._open, self._bounds.max(axis=0))

    def _pieces(self, cell: _Cell) -> list[tuple[_Cell, Floats | None]]:
        """Cells that cover `cell`, each with a new bound or None."""
        line, start, end = cell.line, cell.start, cell.end
        if cell.middle:
            return [(_Cell(line, start, cell.middle), None), (_Cell(line, cell.middle, end), None)]
        assert start.place is not None
        is_narrow = end.place is not None and end.place <= 2 * start.place
        place = (start.place + end.place) / 2 if end.place and is_narrow else None
        cut = self._point(line, place or self._octave_between(start.place, end.place), start, end)
        halves = _Cell(line, start, cut), _Cell(line, cut, end)
        is_large = line.model.size > BALL_STATES
        bounds = [bound_by_overlap(line, h.start, h.end) if is_large else None for h in halves]
        if not is_narrow:
            return [
                (half, bound_by_monotonicity(half.start, half.end) if bound is None else bound)
                for half, bound in zip(halves, bounds, strict=True)
            ]
        if any(bound is not None for bound in bounds):
            return list(zip(halves, bounds, strict=True))
        bound = bound_by_convexity(start, cut, end)
        is_short = end.place is not None and end.place - start.place <= start.place / 4
        if is_short and not is_large and _is_crude(bound, start, cut, end):
            finer = bound_by_series(line, start, cut, end)
            bound = bound if finer is None else finer
        return [(_Cell(line, start, end, cut), bound)]

    def _octave_between(self, start: Fraction, end: Place) -> Fraction:
        """The power of two that cuts a wide cell. Strides grow towards 0 and ∞."""
        if end is None:
            exponent = _octave(start) + max(1, _octave(start) // 2) if start else 1
        elif not start:
            exponent = min(self._first_octave, 2 * _octave(end) - self._first_octave - 1)
        else:
            exponent = (_octave(start) + _octave(end)) // 2
        return Fraction(2) ** exponent

    def _point(self, line: HalfLine, place: Place, *near: Point) -> Point:
        if (point := solve_point(line, place, *near)) is None:
            raise _Unsolved
        ratios = point.least_ratios()
        if (better := ratios > self.lower + _CLEARLY).any():
            self.lower[better], self.thetas[better] = ratios[better], line.theta(place)
        return point


def _is_crude(bound: Floats | None, start: Point, middle: Point, end: Point) -> bool:
    """Whether `bound` overshoots by far more than the ratios themselves bend."""
    bend = np.ptp(start.above + end.above - 2 * middle.above)
    if bound is None:
        return bool(bend < 0.01)
    excess = (bound - np.maximum(start.least_ratios(), end.least_ratios())).max()
    return bool(excess > 300 * bend + 1e-3)


def _octave(power: Fraction) -> int:
    return power.numerator.bit_length() - power.denominator.bit_length()


def _width(lower: float, upper: float) -> float:
    """Past the largest float, narrowing would change nothing that is reported."""
    return upper - lower if lower < _LOG_LARGEST_FLOAT else 0


class _Unsolved(Exception):
    """A point needs more precision than is allowed; the bounds found so far stand."""
