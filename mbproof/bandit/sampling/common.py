"""What the sampling rules share."""

from typing import TYPE_CHECKING

from mbproof.bandit.compiling import Record, Records, inlined
from mbproof.bandit.loop import Part

if TYPE_CHECKING:
    from mbproof.bandit.rule import Rule


class SamplingRule(Part):
    def __init__(self, rule: "Rule", arms: int) -> None:
        self.rule, self.arms = rule, arms


@inlined
def must_explore(arms: Records, run: Record) -> bool:
    """Whether some N is below √t − K/2, so that the arm with the fewest pulls must be pulled."""
    return bool((arms[run.neglected].count + len(arms) / 2) ** 2 < run.time)
