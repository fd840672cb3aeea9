"""A model's distinct rewards, and which of them a reported number is."""

import bisect
import itertools
from fractions import Fraction
from typing import Any

import numpy as np

from mbproof.errors import InputError
from mbproof.model import Model
from mbproof.model.numbers import real_number
from mbproof.report.numbers import number_text

# Of the least gap between rewards: room for single precision, or for 1/3 logged as 0.333333.
_SLACK = 1e-5
_LARGEST = 1e290  # so that θ, which scales as 1/f, is a float too


class Rewards:
    """Levels number the distinct rewards from the lowest, 0, upwards."""

    def __init__(self, model: Model) -> None:
        if np.abs(model.float_f).max() > _LARGEST or np.ptp(model.float_f) < 1 / _LARGEST:
            raise InputError("the rewards are too large or too small for floats; rescale f")
        self.exact = sorted(set(model.exact_f), key=float)
        self.values = [float(reward) for reward in self.exact]
        least_gap = min(high - low for low, high in itertools.pairwise(self.values))
        if least_gap == 0:
            raise InputError("two different rewards are the same float; shift or merge them")
        self._slack = _SLACK * least_gap
        self._levels = {value: level for level, value in enumerate(self.values)}
        self.level_of_state = np.array([self._levels[float(reward)] for reward in model.exact_f])
        self.span = float(self.exact[-1] - self.exact[0])
        self.heights = [(r - self.exact[0]) / (self.exact[-1] - self.exact[0]) for r in self.exact]
        self.unit_values = np.array([float(height) for height in self.heights])

    @property
    def identify_states(self) -> bool:
        return len(self.values) == len(self.level_of_state)

    def level(self, reward: Any) -> int:
        """The level of a number, or of text such as "1/3"; InputError if f cannot give it."""
        try:
            return self._levels[reward]
        except (KeyError, TypeError):
            value = real_number("a reward", reward)
        level = bisect.bisect_left(self.values, value - self._slack)
        if level < len(self.values) and self.values[level] <= value + self._slack:
            return level
        shown = [number_text(value, 10) for value in self.values]
        listed = ", ".join(shown if len(shown) <= 8 else [*shown[:6], "…", shown[-1]])
        raise InputError(
            f"the model cannot give the reward {number_text(value, 10)}; its rewards are {listed}"
        )

    def fixed_point(self, bits: int) -> list[int]:
        """Each reward's place in [0, 1], as the nearest multiple of 2^-bits."""
        heights = (h if isinstance(h, Fraction) else Fraction(str(h.n(40))) for h in self.heights)
        return [round(height * 2**bits) for height in heights]
