"""A bound on a cell from Taylor series, for chains whose weakly joined parts grow alike.

There the pinned solution is so sensitive to the root that a line is too crude a stand-in for it.
Polynomials in s ∈ [−1, 1] are found without proof: λ for the root ρ, w for v/v(pin), and u for
(ρ − B)⁻¹w, where B is T_t without the pin. If |λw − Tw| ≤ ηw on the cell, then |ρ − λ| ≤ η
(Collatz–Wielandt). If also (ρ − B)u ≥ w/2, then |v/v(pin) − w| ≤ 4ηu, as (ρ − B)⁻¹ ≥ 0.
"""

from collections.abc import Iterable, Sequence
from math import factorial
from operator import mul

import numpy as np
from flint import arb, arb_mat, arb_poly

from mbproof.bounds.ratio.cells import Point, working_precision
from mbproof.bounds.ratio.scaled import Floats, HalfLine, are_positive, ball_work, log_ends
from mbproof.model.numbers import to_ball
from mbproof.model.precision import working_bits

_GUARD_BITS = 64
_NEWTON_STEPS = 2


def bound_by_series(
    line: HalfLine, start: Point, middle: Point, end: Point, max_degree: int = 18
) -> Floats | None:
    """[x, y]: an upper bound on log v(y)/v(x) from `start` to `end`."""
    assert start.place is not None and end.place is not None
    bits, pin = working_precision(start, middle, end), middle.perron.pin
    degree = min(bits // 10, max_degree)
    with working_bits(bits + _GUARD_BITS):
        line.budget.spend(2 * degree * ball_work(line.model.size))
        half_width = to_ball((end.place - start.place) / 2)
        matrix = _SeriesMatrix(line, line.weights(middle.place), half_width, degree)
        root, vector = matrix.eigenpair(middle)
        times = matrix.resolvent(root, vector, pin)
        errors = matrix.errors(root, vector, times, pin)
        if errors is None:
            return None
        # v/v(pin) lies within a fixed distance of a line, and a ratio of two lines is monotone.
        reach = [error + _size(w.coeffs()[2:]) for error, w in zip(errors, vector, strict=True)]
        bounds = []
        for s in (-1, 1):
            balls = [arb(w[0] + s * w[1], r.upper()) for w, r in zip(vector, reach, strict=True)]
            if not are_positive(balls):
                return None
            logs = [ball.log() for ball in balls]
            bounds.append(log_ends(logs, 1) - log_ends(logs, -1)[:, None])
    return np.maximum(*bounds)


class _SeriesMatrix:
    """T_t on a cell. Each weight is a polynomial whose constant term absorbs its remainder."""

    def __init__(self, line: HalfLine, middle: list[arb], half_width: arb, degree: int) -> None:
        self._P, self._size, self._degree = arb_mat(line.entries()), len(middle), degree
        self._middle = arb_mat([list(map(mul, row, middle)) for row in line.entries()])
        self._weights, self._enclosed_weights = [], []
        for weight, deficit in zip(middle, line.deficits, strict=True):
            rate = half_width * to_ball(deficit)
            *terms, last = (weight * (-rate) ** j / factorial(j) for j in range(degree + 2))
            remainder = arb(0, (last * rate.exp()).abs_upper())
            self._weights.append(arb_poly(terms))
            self._enclosed_weights.append(arb_poly([terms[0] + remainder, *terms[1:]]))

    def eigenpair(self, middle: Point) -> tuple[arb_poly, list[arb_poly]]:
        """Newton's method at the middle, then one linear system for each order."""
        pin, root = middle.perron.pin, arb_poly([middle.perron.least])
        vector = [arb_poly([arb(log).exp().mid()]) for log in middle.above.tolist()]
        vector[pin] = arb_poly([1])
        for count, order in enumerate([0] * _NEWTON_STEPS + [*range(1, self._degree + 1)]):
            if count <= _NEWTON_STEPS:
                system = root[0] - self._middle
                for y in range(self._size):
                    system[y, pin] = vector[y][0]
                inverse = self._inverse(system)
            defect = self._defect(self._weights, root, vector, [order])
            for y, step in enumerate((inverse * defect).entries()):
                changed = root if y == pin else vector[y]
                changed[order] = (changed[order] - step).mid()
        return root, vector

    def resolvent(self, root: arb_poly, vector: list[arb_poly], pin: int) -> list[arb_poly]:
        times = [arb_poly([]) for _ in vector]
        system = root[0] - self._middle
        for y in range(self._size):
            system[pin, y] = system[y, pin] = int(y == pin)
        inverse = self._inverse(system)
        for order in range(self._degree + 1):
            wanted = _rows(vector, [order]) - self._defect(self._weights, root, times, [order])
            for y, value in enumerate((inverse * wanted).entries()):
                if y != pin:
                    times[y][order] = value.mid()
        return times

    def errors(
        self, root: arb_poly, vector: list[arb_poly], times: list[arb_poly], pin: int
    ) -> list[arb] | None:
        """Proved bounds on |v/v(pin) − w| over the cell, or None."""
        orders, weights = range(2 * self._degree + 1), self._enclosed_weights
        least = [w[0] - _size(w.coeffs()[1:]) for w in vector]
        if not are_positive(least):
            return None
        eta = arb(0)
        for y, row in enumerate(self._defect(weights, root, vector, orders).tolist()):
            eta = eta.max(_size(row) / least[y])
        sizes = [_size(u.coeffs()) for u in times]
        misses = (self._defect(weights, root, times, orders) - _rows(vector, orders)).tolist()
        for y, row in enumerate(misses):
            if y != pin and not _size(row) + eta * sizes[y] < least[y] / 2:
                return None
        return [4 * eta * size for size in sizes]

    def _inverse(self, system: arb_mat) -> arb_mat:
        return system.solve(arb_mat(self._size, self._size) + 1, True, "approx")

    def _defect(
        self, weights: list[arb_poly], root: arb_poly, vector: list[arb_poly], orders: Sequence[int]
    ) -> arb_mat:
        """Coefficients of λ·vector − T·vector."""
        weighted = (weight * entry for weight, entry in zip(weights, vector, strict=True))
        return _rows((root * entry for entry in vector), orders) - self._P * _rows(weighted, orders)


def _rows(polynomials: Iterable[arb_poly], orders: Sequence[int]) -> arb_mat:
    return arb_mat([[polynomial[order] for order in orders] for polynomial in polynomials])


def _size(coefficients: list[arb]) -> arb:
    """At least the polynomial's absolute value on [−1, 1]."""
    return sum(map(arb.abs_upper, coefficients), arb(0))
