"""Taylor coefficients of the Perron root and vector, enclosed over a cell of θ and parameters.

The precise tier gives the eigenpair at one point of the cell. An interval Newton step carries it
to the whole cell, and each further coefficient solves one linear system with the same matrix.
A cell may reach θ = ±∞. docs/proofs/check.md has the argument.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from math import factorial, prod
from operator import sub
from typing import TypeAlias

from flint import arb, arb_mat, ctx

from mbproof.model.precision import TooCoarse

# How many derivatives are taken in θ, and then in each parameter.
Orders: TypeAlias = tuple[int, ...]
_NEWTON_ATTEMPTS = 3
_ZERO, _ONE = arb(0), arb(1)


class Jet:
    """`entries(orders)` encloses a Taylor coefficient of the matrix over the cell, row after row.

    `root` and `vector` enclose the eigenpair at one point. Where θ is differentiated, entries and
    results are both divided by a positive function, whose values `decay` encloses.
    `looseness` is near 0 on a small cell, and near 1 where the enclosures begin to fail.
    """

    def __init__(
        self,
        entries: Callable[[Orders], list[arb]],
        origin: Orders,
        root: arb,
        vector: list[arb],
        decay: arb = _ONE,
    ) -> None:
        self._size, self._entries, self._decay, self._origin = len(vector), entries, decay, origin
        self._matrices: dict[Orders, arb_mat] = {}
        self._logs: dict[Orders, arb] = {}
        total = sum(vector, _ZERO)
        root, vector = self._eigenpair(root.mid(), [entry / total for entry in vector])
        self._terms = {origin: (root, _column(vector))}
        self._inverse = self._invert(root, vector)

    def _matrix(self, orders: Orders) -> arb_mat:
        """With a last row and column of zeros, where the root's equation stands."""
        if orders not in self._matrices:
            entries, size = self._entries(orders), self._size
            for x in range(size, 0, -1):
                entries.insert(x * size, _ZERO)
            self._matrices[orders] = arb_mat(size + 1, size + 1, entries + [_ZERO] * (size + 1))
        return self._matrices[orders]

    def _jacobian(self, root: arb, vector: list[arb]) -> arb_mat:
        """Of (ρw − Tw, Σw) in (w, ρ)."""
        jacobian, last = root - self._matrix(self._origin), self._size
        for x, entry in enumerate(vector):
            jacobian[x, last], jacobian[last, x] = entry, _ONE
        jacobian[last, last] = _ZERO
        return jacobian

    def _invert(self, root: arb, vector: list[arb]) -> arb_mat:
        near_identity = self._guess * self._jacobian(root, vector)
        miss = near_identity - 1
        self.looseness = float((miss * miss).trace().abs_upper().sqrt())
        inverse = near_identity.solve(self._guess, True, "lu")
        if not (self.looseness < 1 and inverse[0, 0].is_finite()):
            raise TooCoarse
        return inverse

    def _eigenpair(self, root: arb, known: list[arb]) -> tuple[arb, list[arb]]:
        centre = [entry.mid() for entry in known]
        identity = arb_mat(self._size + 1, self._size + 1) + 1
        self._guess = self._jacobian(root, centre).mid().solve(identity, True, "approx").mid()
        column = _column(centre)
        defect = self._matrix(self._origin) * column - column * root
        defect[self._size, 0] = 1 - sum(centre, _ZERO)
        steps = (self._guess * defect).entries()
        floor = arb(2) ** -ctx.prec
        for _ in range(_NEWTON_ATTEMPTS):
            radii = [
                (abs(step) * 1.5 + entry.rad() + abs(entry) * floor).upper()
                for step, entry in zip(steps, known, strict=False)
            ]
            trial = [arb(entry, radius) for entry, radius in zip(centre, radii, strict=True)]
            steps = (self._invert(root, trial) * defect).entries()
            if all(abs(step) < radius for step, radius in zip(steps, radii, strict=False)):
                return root + steps[-1], [c + step for c, step in zip(centre, steps, strict=False)]
        raise TooCoarse

    def _term(self, orders: Orders) -> tuple[arb, arb_mat]:
        """The coefficients of the root and of the vector."""
        if orders not in self._terms:
            total = self._matrix(orders) * self._terms[self._origin][1]
            for first, second in _splits(orders):
                column = self._term(second)[1]
                part = self._matrix(first) * column - column * self._term(first)[0]
                total += part * self._decay if first[0] and second[0] else part
            solution = self._inverse * total
            root, solution[self._size, 0] = solution[self._size, 0], _ZERO
            self._terms[orders] = root, solution
        return self._terms[orders]

    def _log_term(self, orders: Orders) -> arb:
        """From ρ (log ρ)′ = ρ′, in the first variable that is differentiated."""
        if orders not in self._logs:
            axis = next(axis for axis, order in enumerate(orders) if order)
            total = self._term(orders)[0]
            for first, second in _splits(orders):
                part = self._log_term(first) * self._term(second)[0] * first[axis] / orders[axis]
                total -= part * self._decay if first[0] and second[0] else part
            self._logs[orders] = total / self._terms[self._origin][0]
        return self._logs[orders]

    def derivative(self, state: int | None, orders: Orders) -> arb:
        """Of that entry of the vector, which sums to 1, or for None of the root's logarithm."""
        if state is not None:
            term: arb = self._term(orders)[1][state, 0]
        else:
            term = self._log_term(orders) if any(orders) else self._terms[orders][0].log()
        return term * prod(map(factorial, orders))


@cache
def _splits(orders: Orders) -> list[tuple[Orders, Orders]]:
    """The ways to write `orders` as a sum of two, neither of them zero."""
    firsts: Iterator[Orders] = product(*(range(order + 1) for order in orders))
    return [(first, tuple(map(sub, orders, first))) for first in firsts][1:-1]


def _column(vector: list[arb]) -> arb_mat:
    return arb_mat(len(vector) + 1, 1, [*vector, _ZERO])
