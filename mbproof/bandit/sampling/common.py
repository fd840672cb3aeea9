"""What the sampling rules share."""

import math
from typing import TYPE_CHECKING

from mbproof.bandit.arms.divergence import LOW, conjugate_at, reach_of
from mbproof.bandit.compiling import Floats, Record, Records, helper, inlined
from mbproof.bandit.loop import Part

if TYPE_CHECKING:
    from mbproof.bandit.rule import Rule


class SamplingRule(Part):
    def __init__(self, rule: "Rule", arms: int) -> None:
        self.rule, self.arms = rule, arms


@inlined
def must_explore(arms: Records, run: Record) -> bool:
    """Whether some N is below √t − K/2, so that the arm with the fewest pulls must be pulled.

    This alone makes every rule stop: each Z then grows at least as √t, and each β as log t.
    """
    return bool((arms[run.neglected].count + len(arms) / 2) ** 2 < run.time)


@helper
def upper_bound(cells: Floats, arm: Record, level: float) -> float:
    """The mean ν above the arm's at which N D(μ̂‖ν) reaches `level`."""
    room, root = cells[-1, LOW] - arm.mean, math.sqrt(max(level, 1e-9) / arm.count)
    if room <= 0:
        return 1.0
    guess = root * math.sqrt(2 / conjugate_at(cells, arm.cell, arm.mean, 0.0)[2])
    origin = (arm.cell, arm.mean, arm.conjugate)
    return float(arm.mean + reach_of(cells, origin, 1.0, root, 0.0, room, guess, arm.cell)[0])
