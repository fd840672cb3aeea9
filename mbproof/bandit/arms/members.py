"""Members of a model's family with its rewards mapped onto [0, 1], for tables and simulated arms.

Compiling the float tier takes longer than all the rest of a first simulation, so a small chain that
mixes fast is solved with NumPy alone, by squaring its tilted matrix. That subtracts nothing, so
even tiny entries keep their digits. Any other chain goes to the float tier.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mbproof.bandit.arms.rewards import Rewards
from mbproof.bandit.compiling import Floats
from mbproof.model import Model

_MOST_STATES = 12
_LEAST_GAP = 1e-3  # between rewards
_SQUARINGS = 12  # a chain that has not mixed by 2^12 steps would lose over three digits
_MIXED = 1e-13


class Solved(NamedTuple):
    """`up` and `down` are the mean's distances from 0 and from 1, each to its own last digits."""

    transition: Floats
    stationary: Floats
    up: Floats
    down: Floats
    variance: Floats


class Members:
    def __init__(self, model: Model, rewards: Rewards) -> None:
        self.model, self.rewards = model, rewards
        exact = self._exact_heights = [rewards.heights[level] for level in rewards.level_of_state]
        self._heights, self._depths = np.array([(h, 1 - h) for h in exact], dtype=float).T

    @cached_property
    def family(self) -> Any:
        """The float tier's family, with the rewards mapped onto [0, 1]."""
        from mbproof.numeric import Family

        large = self.model.size > _MOST_STATES  # then exact entries are slow to make
        P = self.model.float_P if large else self.model.exact_P
        return Family(Model(P, self._exact_heights, transpose=False))

    def at(self, thetas: Floats) -> Solved:
        """The members at a flat array of θ."""
        gaps = np.diff(self.rewards.unit_values)
        if self.model.size <= _MOST_STATES and gaps.min() >= _LEAST_GAP:
            with np.errstate(all="ignore"):
                if solved := self._by_squaring(thetas):
                    return solved
        member = self.family.member(thetas)
        law = member.stationary
        return Solved(
            member.transition, law, law @ self._heights, law @ self._depths, member.variance
        )

    def _by_squaring(self, thetas: Floats) -> Solved | None:
        slack = np.where(thetas[:, None] > 0, self._depths, self._heights)
        power = tilted = self.model.float_P * np.exp(-np.abs(thetas[:, None]) * slack)[:, None]
        for _ in range(_SQUARINGS):
            power = power @ power
            power /= power.sum(axis=(1, 2), keepdims=True)
        right, left = power.sum(axis=2), power.sum(axis=1)
        error = np.abs(power - right[:, :, None] * left[:, None])
        if not (np.all(error <= _MIXED * power + 1e-300) and right.min() > 1e-100):
            return None
        transition, law = tilted * right[:, None], left * right
        transition /= transition.sum(axis=2, keepdims=True)
        law /= law.sum(axis=1, keepdims=True)
        up, down = law @ self._heights, law @ self._depths

        # The variance is the mean square of a martingale's steps, measured from the nearer end.
        centred = np.where((up > down)[:, None], self._depths, self._heights)
        centred -= np.minimum(up, down)[:, None]
        poisson = np.eye(self.model.size) - transition + law[:, None]
        bias = np.linalg.solve(poisson, transition @ centred[..., None])
        steps = centred[:, None] + (bias.transpose(0, 2, 1) - bias)
        variance = np.einsum("tx,txy->t", law, transition * steps**2)
        return Solved(transition, law, up, down, variance)
