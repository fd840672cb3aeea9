"""Reading the best arms off their intervals. Logs, live runs and simulations all decide here."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mbproof.errors import InputError, whole_number
from mbproof.inference.certificates.rounding import Floats, Mask
from mbproof.inference.options import read_flag
from mbproof.model.numbers import real_number

MAX_ARMS = 1_000


class Decision(NamedTuple):
    """One entry for each set of arms. While unsettled, `chosen` holds the best estimates."""

    is_settled: Mask
    chosen: Mask  # with a last axis for the arms
    leader: NDArray[np.intp]  # the chosen arm whose interval reaches furthest the wrong way
    rival: NDArray[np.intp]  # the other arm whose interval reaches furthest the right way


@dataclass(frozen=True)
class SelectionGoal:
    """`top` arms, none of which is worse than any other arm by more than `epsilon`."""

    minimize: bool = False
    epsilon: float = 0.0
    top: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "minimize", read_flag("minimize", self.minimize))
        object.__setattr__(self, "epsilon", real_number("epsilon", self.epsilon))
        object.__setattr__(self, "top", whole_number("top", self.top, 1, MAX_ARMS))
        if self.epsilon < 0:
            raise InputError(f"epsilon must not be negative, as {self.epsilon} is")

    def require_arms(self, arms: int) -> None:
        whole_number("the number of arms", arms, 1, MAX_ARMS)
        if self.top >= max(arms, 2):
            raise InputError(f"top must be less than the number of arms, which is {arms}")

    def oriented(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The worse and the better end, signed so that more is better."""
        return (-upper, -lower) if self.minimize else (lower, upper)

    @np.errstate(over="ignore")
    def decide(self, lower: Floats, upper: Floats, estimate: Floats) -> Decision:
        """The last axis of each array runs over the arms, of which there are more than `top`."""
        worst, best = self.oriented(lower, upper)
        estimate = -estimate if self.minimize else estimate
        # Try each arm as the weakest chosen one (axis −2): some arms then may be chosen, and those
        # that could beat it by epsilon must be. Rounding the sum can only add to the latter.
        may = worst[..., None, :] >= worst[..., :, None]
        must = best[..., None, :] >= (worst + self.epsilon)[..., :, None]
        works = (may >= must).all(axis=-1) & (must.sum(axis=-1) <= self.top)
        works &= may.sum(axis=-1) >= self.top
        is_settled = works.any(axis=-1)
        weakest = np.where(works, worst, -np.inf).argmax(axis=-1)[..., None, None]
        need = np.take_along_axis(may.astype(int) + must, weakest, axis=-2)[..., 0, :]
        ranking = np.lexsort((-estimate, -need * is_settled[..., None]))
        chosen = ranking.argsort(axis=-1) < self.top

        leader = np.where(chosen, worst, np.inf).argmin(axis=-1)
        rival = np.where(chosen, -np.inf, best).argmax(axis=-1)
        return Decision(np.asarray(is_settled), chosen, leader, rival)
