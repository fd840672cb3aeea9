"""T_t in floats, for chains too large for balls: solve by LAPACK, then prove by one product.

Every term of T w is non-negative, so in any order of summation its relative error is below
(size + 1)·2⁻⁵³ plus that of the entries. Underflow adds an absolute error, which `_FLOOR` covers.
"""

import numpy as np
from flint import arb

from mbproof.bounds.enclosure import float_above, float_below
from mbproof.bounds.ratio.scaled import Floats, HalfLine, Place, RootBounds, padded

# Vectors stay in [1/_RANGE, _RANGE] and roots above 1/_RANGE. Their products then exceed 1e-200,
# and underflow, at most 1e-307·_RANGE a term, is below `_FLOOR`.
_RANGE = 1e90
_FLOOR = 1e-200
_MAX_ITERATIONS = 40
_LOG_TWO = 0.6931471805599453


def relative_error(size: int) -> float:
    """Twice the rounding of a row's rescaling in `float_P`, a sum over it, and 32 more steps."""
    return (2 * size + 32) * 2.0**-52


def logarithms(values: Floats) -> Floats:
    """log of positive floats within 2⁻⁵⁰(1 + |log|), which NumPy's own does not promise.

    log m = 2 artanh s, and for s² < 0.03 the terms left out of its series are under 1e-18.
    """
    mantissas, exponents = np.frexp(values)
    is_low = mantissas < 0.7072
    mantissas *= 1 + is_low
    ratios = (mantissas - 1) / (mantissas + 1)
    squares = ratios * ratios
    series = np.full_like(ratios, 2 / 21)
    for odd in range(19, 0, -2):
        series *= squares
        series += 2 / odd
    logs: Floats = series * ratios + (exponents - is_low) * _LOG_TWO
    return logs


class FloatMatrix:
    bits = 53

    def __init__(self, line: HalfLine, place: Place) -> None:
        self._size, self._budget = line.model.size, line.budget
        self._budget.spend(60 + 5 * self._size)
        weights = line.weights(place)
        known = all(weight.rad() < 2**-60 * weight or weight < 1e-320 for weight in weights)
        # Weights that are not known to a float's accuracy become zeros, on which `perron` gives up.
        self.weights = np.array([float(weight) if known else 0.0 for weight in weights])
        self._P = line.model.float_P
        self._error = relative_error(self._size)

    def _work(self) -> int:
        return 60 + self._size + self._size**2 // 80 + self._size**3 // 40_000

    def image(self, vector: Floats, direction: int) -> Floats:
        """Bounds on T·vector, on the side given."""
        image: Floats = self._P @ (self.weights * vector)
        return image * (1 + direction * self._error) + direction * _FLOOR

    def _shifted(self, root: float) -> Floats:
        system: Floats = self._P * -self.weights
        system.flat[:: self._size + 1] += root
        return system

    def perron(self, log_guess: Floats) -> RootBounds | None:
        """Power steps while they are the cheaper way, then Noda's inverse iteration."""
        vector, width, is_quick = np.exp(log_guess - log_guess.max()), np.inf, self._size > 100
        for _ in range(_MAX_ITERATIONS + self._size // 10):
            if not is_in_range(vector):
                return None
            image = self.image(vector, 1)
            least = float((self.image(vector, -1) / vector).min())
            greatest = float((image / vector).max())
            if least < 1 / _RANGE:
                return None
            last_width, width = width, greatest / least - 1
            if width < 4 * self._error:
                return RootBounds(arb(least), arb(greatest), self._pin(vector, greatest, is_quick))
            if self._size > 100 and width < last_width / 2:
                self._budget.spend(30 + self._size**2 // 1000)
                vector = image / image.max()
            else:
                self._budget.spend(self._work())
                vector, is_quick = _solve(self._shifted(greatest), vector), False
                vector, width = vector / vector.max(), np.inf if width > 1 else width
        return None

    def _pin(self, vector: Floats, root: float, mixes_quickly: bool) -> int:
        left = 1 / vector
        if mixes_quickly:
            for _ in range(3):
                left = left @ self._P * self.weights / root
        else:
            self._budget.spend(self._work())
            left = _solve(self._shifted(root).T, left)
        return int(np.argmax(left * vector))

    def around(self, perron: RootBounds) -> tuple[Floats, Floats] | None:
        if (above := self.above(perron.least, perron.pin)) is None:
            return None
        below = self.below(perron.greatest, perron.pin)
        return None if below is None else (below, above)

    def above(self, root: arb, pin: int) -> Floats | None:
        return self._pinned(float_below(root), pin, 1)

    def below(self, root: arb, pin: int) -> Floats | None:
        return self._pinned(float_above(root), pin, -1)

    def _pinned(self, root: float, pin: int, direction: int) -> Floats | None:
        """Solve at a root moved a little, and check for a strict super- or subsolution."""
        self._budget.spend(self._work())
        if not 1 / _RANGE < root < _RANGE:
            return None
        system = self._shifted(root * (1 - 4 * direction * self._error))
        system[pin] = unit = np.eye(1, self._size, pin)[0]
        solution = _solve(system, unit)
        solution[pin] = 1
        if not is_in_range(solution):
            return None
        holds = direction * (root * solution - self.image(solution, direction)) > 0
        holds[pin] = True
        return padded(logarithms(solution), direction) if holds.all() else None


def is_in_range(vector: Floats) -> bool:
    return bool(vector.min() >= 1 / _RANGE and vector.max() <= _RANGE)


def _solve(system: Floats, right: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.solve(system, right), dtype=np.float64)
    except np.linalg.LinAlgError:
        return np.full_like(right, np.nan)
