"""Recomputes, in higher precision, the few results that the kernels have flagged.

It is the kernels' pinned elimination again, on the model's exact entries, in decimal arithmetic
whose digits double until the error estimate is met. Rows are sparse; nothing underflows.
"""

import decimal
from collections.abc import Callable, Iterable
from decimal import Context, Decimal, getcontext, localcontext
from fractions import Fraction
from typing import TypeVar

import numpy as np

from mbproof.numeric.chain import Chain, as_fraction
from mbproof.numeric.kernels.layout import BOTTOM, TOP, Floats
from mbproof.numeric.kernels.perron import pole_step

Answer = TypeVar("Answer")
Sparse = list[dict[int, Decimal]]
# A value and a bound on its error.
Estimate = tuple[Decimal, Decimal]

_FIRST_DIGITS = 38
# Digits stop doubling here, or once one elimination takes about a second. Only near-ties between
# parts of the chain need more, and there the answer is exact for a P far within rounding of ours.
MAX_DIGITS = 2432
_MAX_WORK = 4e10
_ACCURACY = Decimal("1e-16")
_NEGLIGIBLE = Decimal("1e-325")
_ZERO, _ONE, _HALF = Decimal(0), Decimal(1), Decimal("0.5")


def member(chain: Chain, theta: float) -> dict[str, float | Floats]:
    """What the kernels give for one θ, by the names that `Solver.members` uses."""

    def attempt(point: _Point) -> tuple[dict[str, float | Floats], list[Estimate]]:
        log_perron, mean, variance = point.log_perron(), point.mean(), point.variance()
        transition = np.zeros(chain.model.support.shape)
        for x, row in enumerate(point.transition):
            transition[x, list(row)] = _floats(row.values())
        stationary = _floats(point.stationary)
        above, below = stationary @ (transition * chain.slack).sum(axis=2).T * chain.unit
        total = sum(point.left)
        values: dict[str, float | Floats] = {
            "log_perron": float(log_perron[0]),
            "mean": float(mean[0]),
            "variance": float(variance[0]),
            "above": above,
            "below": below,
            "transition": transition,
            "stationary": stationary,
            "left_vector": _floats(u / total for u in point.left),
            "right_vector": _floats(v * total * point.stationary[point.pin] for v in point.right),
        }
        return values, [(_ONE, point.error), log_perron, mean, variance]

    return _refine(chain, attempt, theta)


def kl_rate(chain: Chain, theta: float, lam: float) -> float:
    def attempt(point: _Point, other: _Point) -> tuple[float, list[Estimate]]:
        (own, own_error), (far, far_error) = point.log_perron(), other.log_perron()
        (mean, mean_error), step = point.mean(), Decimal(lam) - Decimal(theta)
        rate, error = far - own - mean * step, own_error + far_error + mean_error * abs(step)
        return max(0.0, float(rate)), [(_ONE, point.error), (rate, error)]

    return _refine(chain, attempt, theta, lam)


def tangent(chain: Chain, theta: Decimal, accuracy: Decimal) -> tuple[Decimal, Decimal]:
    """A(θ) to within `accuracy`, and A′(θ) to within that share of the chain's unit."""

    def attempt(point: _Point) -> tuple[tuple[Decimal, Decimal], list[Estimate]]:
        (log_perron, log_error), (mean, mean_error) = point.log_perron(), point.mean()
        error = max(log_error, mean_error / Decimal(chain.unit))
        return (log_perron, mean), [(_ONE, error / accuracy * _ACCURACY)]

    return _refine(chain, attempt, theta, digits=30 - accuracy.adjusted())


def context(digits: int) -> Context:
    """A context that does not depend on the caller's settings."""
    exponents = decimal.MIN_EMIN, decimal.MAX_EMAX
    return Context(
        digits, decimal.ROUND_HALF_EVEN, *exponents, clamp=0, traps=[decimal.InvalidOperation]
    )


def _refine(
    chain: Chain,
    attempt: Callable[..., tuple[Answer, list[Estimate]]],
    *thetas: float | Decimal,
    digits: int = _FIRST_DIGITS,
) -> Answer:
    points: list[_Point | None] = [None] * len(thetas)
    while True:
        with localcontext(context(digits)):
            points = [_Point(chain, *pair) for pair in zip(thetas, points, strict=True)]
            answer, estimates = attempt(*points)
            if all(error <= max(_ACCURACY * abs(x), _NEGLIGIBLE) for x, error in estimates):
                return answer
        digits *= 2
        if digits > MAX_DIGITS or (digits > 76 and chain.elimination_work * digits**2 > _MAX_WORK):
            return answer


def _floats(values: Iterable[Decimal]) -> Floats:
    return np.array([float(value) for value in values])


def as_decimal(value: Fraction) -> Decimal:
    return Decimal(value.numerator) / value.denominator


class _Factors:
    """root·I − M, eliminated up to `stopped`: the pinned state, or one with no positive pivot."""

    def __init__(self, matrix: Sparse, root: Decimal, pin: int) -> None:
        self.size, self.pin = len(matrix), pin
        rows = [dict(row) for row in matrix]
        sources: list[set[int]] = [set() for _ in rows]
        for x, row in enumerate(rows):
            for y in row:
                sources[y].add(x)
        self.steps = []
        for k in [*range(pin), *range(pin + 1, self.size), pin]:
            row = rows[k]
            self.stopped, self.pivot = k, root - row.pop(k, 0)
            if k == pin or self.pivot <= 0:
                return
            multipliers = {x: rows[x].pop(k) / self.pivot for x in sources[k] - {k}}
            for x, multiplier in multipliers.items():
                target = rows[x]
                for y, entry in row.items():
                    target[y] = target.get(y, _ZERO) + multiplier * entry
            for y in row:
                sources[y].discard(k)
                sources[y].update(multipliers)
            self.steps.append((k, self.pivot, row, multipliers))

    def solve_right(self, constants: Iterable[Decimal], pinned: Decimal) -> list[Decimal]:
        z = list(constants)
        for k, _, _, multipliers in self.steps:
            for x, multiplier in multipliers.items():
                z[x] += multiplier * z[k]
        z[self.pin] = pinned
        for k, pivot, row, _ in reversed(self.steps):
            z[k] = sum((entry * z[y] for y, entry in row.items()), z[k]) / pivot
        return z

    def solve_left(self) -> list[Decimal]:
        z = [_ONE] * self.size
        for k, _, _, multipliers in reversed(self.steps):
            z[k] = sum((multiplier * z[x] for x, multiplier in multipliers.items()), _ZERO)
        return z


class _Point:
    """The Perron data at one θ, to the current precision. `error` is relative."""

    error: Decimal

    def __init__(self, chain: Chain, theta: float | Decimal, coarser: "_Point | None") -> None:
        digits = getcontext().prec
        self.theta, self.ulp = theta, Decimal(10) ** (2 - digits)
        self.log_digits: int = coarser.log_digits if coarser else max(400, digits)
        self.f = [as_decimal(as_fraction(reward, digits)) for reward in chain.model.exact_f]
        with localcontext() as local:
            # The exponents keep their digits after the point, however the rewards are shifted.
            local.prec += 20
            end = as_fraction(chain.ends[TOP if theta >= 0 else BOTTOM], local.prec)
            bounded = min(Decimal(theta).copy_abs(), Decimal(chain.largest_decimal_theta))
            bounded = bounded.copy_sign(Decimal(theta))
            weights = {
                reward: (bounded * as_decimal(as_fraction(reward, local.prec) - end)).exp()
                for reward in set(chain.model.exact_f)
            }
            self.linear = Decimal(theta) * as_decimal(end)
        columns = [weights[reward] for reward in chain.model.exact_f]
        matrix = [
            {y: as_decimal(as_fraction(entry, digits)) * columns[y] for y, entry in row}
            for row in chain.exact_rows
        ]
        self._search(matrix, coarser)
        total = sum(self.masses)
        self.stationary = [mass / total for mass in self.masses]
        self.transition = []
        for row in matrix:
            flows = {y: entry * self.right[y] for y, entry in row.items()}
            outflow = sum(flows.values())
            self.transition.append({y: flow / outflow for y, flow in flows.items()})

    def _search(self, matrix: Sparse, coarser: "_Point | None") -> None:
        """As in the kernels. If the bracket closes first, the last trial that factored stands."""
        # Some cycle has weight 1 apart from its probabilities, and none has more.
        low, high, trial, pin = _ZERO, 1 + self.ulp, 1 + self.ulp, 0
        if coarser:
            trial, pin = min(high, coarser.root * (1 + 100 * coarser.ulp)), coarser.pin
        probe, probing = _HALF, False
        for _ in range(200 + 4 * getcontext().prec):
            factors = _Factors(matrix, trial, pin)
            improved = low
            if factors.stopped == pin:
                step = self._adopt(factors, trial)
                heaviest = max(range(len(matrix)), key=self.masses.__getitem__)
                lightest, pivot, *_ = min(factors.steps, key=lambda entry: entry[1])
                if self.masses[heaviest] > 4:
                    pin = heaviest
                elif 4 * pivot < factors.pivot:
                    pin = lightest
                elif abs(step) <= self.ulp * trial:
                    return
                improved = trial + step
            else:
                pin = factors.stopped
            if factors.pivot > 0:
                high, probe = trial * (1 + self.ulp), probe * probe if probing else probe
            else:
                low, probe = trial, min(_HALF, probe.sqrt()) if probing else probe
            probing = not low < improved <= high
            trial = low * (1 + self.ulp) + probe * (high - low) if probing else improved
            if high <= low * (1 + 4 * self.ulp):
                break
        while (factors := _Factors(matrix, high, pin)).stopped != pin:
            high += 4 * (high - low) + high * self.ulp
        self._adopt(factors, high)
        self.error = max(self.error, _ONE)

    def _adopt(self, factors: _Factors, root: Decimal) -> Decimal:
        """Take the vectors at this trial root, and return the step to a better one."""
        self.factors, self.root, self.pin = factors, root, factors.pin
        self.right = factors.solve_right([_ZERO] * factors.size, _ONE)
        self.left = factors.solve_left()
        self.masses = [u * v for u, v in zip(self.left, self.right, strict=True)]
        returns = factors.solve_right(self.right, _ZERO)
        self.time = 1 + root * max(w / v for w, v in zip(returns, self.right, strict=True))
        self.error = 4 * self.ulp * self.time
        slope = sum((mass for x, mass in enumerate(self.masses) if x != self.pin), _ZERO)
        bend = sum(u * w for u, w in zip(self.left, returns, strict=True))
        step: Decimal = pole_step(factors.pivot, slope, bend)
        return step

    def log_perron(self) -> Estimate:
        if self.theta == 0:
            return _ZERO, _ZERO
        with localcontext() as local:
            # Logarithms are slow, and nothing has a use for more digits than these.
            local.prec = min(local.prec, self.log_digits)
            ulp = Decimal(10) ** (3 - local.prec)
            value = self.root.ln()
        return self.linear + value, ulp * (1 + abs(self.linear) + abs(value))

    def mean(self) -> Estimate:
        terms = [mass * reward for mass, reward in zip(self.stationary, self.f, strict=True)]
        return sum(terms, _ZERO), self.error * sum(map(abs, terms))

    def variance(self) -> Estimate:
        mean = self.mean()[0]
        centred = [reward - mean for reward in self.f]
        drifts = (
            v * sum(p * centred[y] for y, p in row.items())
            for v, row in zip(self.right, self.transition, strict=True)
        )
        solution = self.factors.solve_right(drifts, _ZERO)
        bias = [self.root * z / v for z, v in zip(solution, self.right, strict=True)]
        variance = _ZERO
        for x, (mass, row) in enumerate(zip(self.stationary, self.transition, strict=True)):
            squares = (p * (centred[y] + (bias[y] - bias[x])) ** 2 for y, p in row.items())
            variance += mass * sum(squares)
        noise = self.error * max(map(abs, self.f)) * self.time.sqrt()
        return variance, noise * (2 * variance.sqrt() + noise)
