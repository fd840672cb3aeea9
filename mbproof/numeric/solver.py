"""Runs the kernels over flat arrays, and recomputes flagged results in higher precision."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError, require_at_most
from mbproof.model import Model
from mbproof.numeric import decimals
from mbproof.numeric.chain import Chain
from mbproof.numeric.decimal_means import resolving
from mbproof.numeric.kernels import driver
from mbproof.numeric.kernels.inverse import MAX_STEPS, START, advance, is_coarse
from mbproof.numeric.kernels.layout import (
    BOTTOM,
    EVERYTHING,
    FAILED,
    LOG_PERRON,
    MEAN,
    REFUSED,
    REWARD,
    TOP,
    VARIANCE,
    VECTORS,
    Floats,
    Moments,
    workspace,
)
from mbproof.report.numbers import number_text

Mask = NDArray[np.bool_]

MAX_RESULT_FLOATS = 2**30
# In products for one elimination (n³/3 if P is dense): up to where decimals are used for
# a sum that cancels, for any other flag, and for an argument that float64 has no answer to.
_WORK_FOR_CANCELLATION, _WORK_FOR_FLAG, MAX_DECIMAL_WORK = 10**5, 10**7, 10**8
# The kernels return to Python after about this many products, so that Ctrl-C is heard.
_WORK_PER_CALL = 10**8

_FLAGS = {
    "log_perron": LOG_PERRON,
    "mean": MEAN,
    "variance": VARIANCE,
    "left_vector": VECTORS,
    "right_vector": VECTORS,
}
# The kernels' results, in their order: rows of scalars, then arrays by their number of state axes.
_SCALARS = ("log_perron", "mean", "variance", "above", "below")
_ARRAYS = {"transition": 2, "stationary": 1, "left_vector": 1, "right_vector": 1}
_UNWANTED = {name: np.empty((0,) * (axes + 1)) for name, axes in _ARRAYS.items()}


class Solver:
    """Arguments are flat, contiguous, writable float64 arrays. Safe to share between threads."""

    def __init__(self, model: Model) -> None:
        self.size = model.size
        self.chain = Chain(model)
        top, bottom = self.chain.arrays.numbers[:2] * self.chain.unit
        self.mean_range = float(bottom), float(top)
        self._arrays = self.chain.arrays[:]
        self._batch = 1 + _WORK_PER_CALL // (self.size + 10) ** 3

    def members(self, theta: Floats, wanted: Collection[str], calls: int = 1) -> dict[str, Floats]:
        """The `wanted` fields of `Member`, or `above` and `below`: the mean's room in its range.

        `calls` says that this is one of about so many, which share the budget for decimals.
        """
        count, size = len(theta), self.size
        if "transition" in wanted:
            hint = "pass fewer values of theta at a time"
            require_at_most("entries of P_θ", count * size * size, MAX_RESULT_FLOATS, hint)
        scalars = np.empty((len(_SCALARS), count))
        arrays = {n: np.empty((count, *[size] * _ARRAYS[n])) for n in wanted if n in _ARRAYS}
        flags = self._run(driver.MEMBERS, theta, theta, scalars, arrays)
        found = dict(zip(_SCALARS, scalars, strict=True)) | arrays
        for i in self._to_recompute(flags, sum({_FLAGS.get(name, 0) for name in wanted}), calls):
            values = decimals.member(self.chain, theta[i])
            for name, array in found.items():
                array[i] = values[name]
        return found

    def rates(self, theta: Floats, lam: Floats) -> Floats:
        rates = np.empty(len(theta))
        for i in self._to_recompute(self._run(driver.RATES, theta, lam, rates[None], {})):
            rates[i] = decimals.kl_rate(self.chain, theta[i], lam[i])
        return rates

    def rates_with_ends(self, theta: Floats, lam: Floats) -> Floats:
        """D(θ‖λ), where either may be infinite."""
        if np.isfinite(theta).all() and np.isfinite(lam).all():
            return self.rates(theta, lam)
        rates = np.where(theta == lam, 0, np.inf)
        finite = np.isfinite(lam)
        theta, lam = theta[finite], lam[finite]
        beyond = np.copysign(np.abs(lam) + self.chain.saturation, theta)
        rates[finite] = self.rates(np.where(np.isinf(theta), beyond, theta), lam)
        return rates

    def inverses(self, mean: Floats, remainder: Floats | None = None) -> Floats:
        """θ(mean + remainder), where the sum is not rounded."""
        return self.locate(mean, remainder)[0]

    def locate(self, mean: Floats, remainder: Floats | None = None) -> tuple[Floats, Mask]:
        """`inverses`, and where θ is too coarse to stand for its mean: see decimal_means.py."""
        remainder = np.zeros(len(mean)) if remainder is None else remainder
        theta, coarse = np.empty(len(mean)), np.zeros(len(mean), bool)
        for i in self._run(driver.INVERSES, mean, remainder, theta[None], {}).nonzero()[0]:
            theta[i], coarse[i] = self._invert_slowly(mean[i], remainder[i])
        return theta, coarse

    def room(self, mean: Floats) -> float:
        """The least distance from any of these means to an end that it is not at."""
        distances = np.abs(mean[:, None] - self.mean_range)
        return float(distances.min(where=distances > 0, initial=self.chain.unit))

    def decimal_rate(self, first: float, second: float | None, theta: float, lam: float) -> float:
        """D(first‖second) for means whose rounded θ are given. None is the mean at θ = 0."""
        gap = self.room(np.array([first, first if second is None else second]))
        if second is not None:
            gap = min(gap, abs(first - second))
        with resolving(self.chain, gap) as means:
            if second is None:
                other = means.at_theta(Decimal(0))
            else:
                other = means.at_mean(Decimal(second), lam)
            if np.isinf(theta):
                return float(means.at_end(TOP if theta > 0 else BOTTOM, abs(lam)).rate(other))
            return float(means.at_mean(Decimal(first), theta).rate(other))

    def _invert_slowly(self, mean: float, remainder: float) -> tuple[float, bool]:
        """The kernels' search, with each flagged member recomputed before it is used."""
        unit = self.chain.unit
        search = START
        target = driver.target_of(self.chain.arrays.numbers, mean / unit, remainder / unit)
        for _ in range(MAX_STEPS):
            at = self.members(np.array([search.theta / unit]), ("variance", "stationary"), 100)
            magnitude = at["stationary"][0] @ np.abs(self.chain.arrays.by_state[REWARD])
            mean, above, below = (at[name][0] / unit for name in ("mean", "above", "below"))
            moments = Moments(mean, magnitude, above, below, at["variance"][0] / unit / unit, 0)
            search = advance(search, target, moments, 1.0)
            if search.done:
                break
        return search.theta / unit, is_coarse(search.theta, target, moments)

    def _run(
        self, task: int, first: Floats, second: Floats, scalars: Floats, arrays: dict[str, Floats]
    ) -> NDArray[np.uint8]:
        """Fill the results, and return the flags of each."""
        count, work = len(first), workspace(self.size)
        results: Any = scalars, *(_UNWANTED | arrays).values()
        flags = np.zeros(count, np.uint8)
        for start in range(0, count, self._batch):
            stop = min(count, start + self._batch)
            if driver.run(task, self._arrays, work, (first, second), results, flags, start, stop):
                i = int(np.argmax(flags & REFUSED))
                self._refuse(task, float(first[i]), float(second[i]))
        return flags

    def _to_recompute(
        self, flags: NDArray[np.uint8], relevant: int = 0, calls: int = 1
    ) -> list[int]:
        """The places of the flagged results for which decimals are within the budget."""
        if not np.count_nonzero(flags):
            return []
        work = self.chain.elimination_work * calls
        if (flags & FAILED).any():
            require_at_most(
                "floats cannot resolve this chain at this theta; products in the longer arithmetic",
                work,
                MAX_DECIMAL_WORK,
                "use a theta nearer to 0, or merge states",
            )
        relevant |= EVERYTHING
        if work > _WORK_FOR_CANCELLATION:
            relevant &= ~(MEAN | LOG_PERRON) if work <= _WORK_FOR_FLAG else 0
        return np.flatnonzero(flags & (relevant | FAILED)).tolist()

    def _refuse(self, task: int, first: float, second: float) -> NoReturn:
        if task == driver.INVERSES:
            bottom, top = self.mean_range
            raise InputError(f"the mean {first} is outside this family's range [{bottom}, {top}]")
        limit = driver.MAX_EXPONENT / self.chain.unit
        value = second if abs(first) <= limit and np.isfinite(first) else first
        bound = f" of size at most {number_text(limit, 3, 'down')}" if np.isfinite(value) else ""
        raise InputError(f"theta must be a finite number{bound}, not {value}")
