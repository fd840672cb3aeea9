"""The rule of `BestArm`, live: the loop on intervals, and then the tests of `compare_arms`."""

from array import array
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mbproof.bandit.arms.unknown import UnknownArms
from mbproof.bandit.compiling import Memory
from mbproof.bandit.decider import LiveLoop
from mbproof.bandit.live.headers import ChainHeader, trajectories
from mbproof.bandit.loop import NO_ARM, Loop, Parts
from mbproof.bandit.sampling.blocks import Sampling
from mbproof.bandit.stopping.intervals import Stopping
from mbproof.inference.chain import MeanBounds
from mbproof.inference.comparison import compare_codes
from mbproof.inference.comparison.outlook import ends_of
from mbproof.inference.comparison.result import Comparison

# Arms that drift may keep their intervals overlapping for ever, so the tests cannot wait for those.
_FIRST_TEST, _TEST_GROWTH = 10_000, 4  # in pulls


def compare_pulls(
    header: ChainHeader, arms: Any, levels: Any, names: Sequence[Hashable] = ()
) -> Comparison:
    """`compare_arms` on a run's pulls. The arms go by their `names`, or else by their numbers."""
    names, (codes, times) = names or range(header.arms), trajectories(header, arms, levels)
    return compare_codes(
        dict(zip(names, codes, strict=True)),
        header.chain,
        header.rule.delta,
        header.goal,
        raise_order=header.raise_order,
        place=lambda name, at: f"pull {times[names.index(name)][at]:,}",
    )


class Comparer(Stopping):
    """A stopping rule that keeps its run's pulls, so as to test the arms before it stops."""

    def __init__(
        self, header: ChainHeader, arms: Iterable[int] = (), levels: Iterable[int] = ()
    ) -> None:
        known = UnknownArms(header.chain, header.arms, header.goal, header.rested)
        super().__init__(known, header.rule.delta)
        self.header, self._arms, self._levels = header, array("H", arms), array("H", levels)
        self._compared: tuple[int, Comparison] | None = None
        self._has_raised_order, self._quiet_until, self._test_due = False, 0, _FIRST_TEST

    @cached_property
    def loop(self) -> LiveLoop:
        """Built when first needed, since pulls that were given may already settle the goal."""
        parts = Parts(self.known, self, Sampling())
        loop = LiveLoop(parts, self.header.arms, len(self.header.chain.states) + 1)
        loop.play()
        for arm, level in zip(self._arms, self._levels, strict=True):
            loop.observe(arm, level)
        return loop

    def observe(self, arm: int, level: int) -> bool:
        """Count a pull, and say whether a look now finds the comparison decided or refuted."""
        loop = self.loop
        self._arms.append(arm)
        self._levels.append(level)
        loop.observe(arm, level)
        if loop.answer is None:
            return False
        # A trace from elsewhere may go on past this stop, and must not be tested at every block.
        loop.run["answer"], self._quiet_until = NO_ARM, loop.time + loop.time // 4
        return True

    def compare(self) -> Comparison:
        if self._compared is None or self._compared[0] != len(self._arms):
            self._compared = len(self._arms), compare_pulls(self.header, self._arms, self._levels)
        return self._compared[1]

    def _is_unremarkable(self, comparison: Comparison) -> bool:
        """Whether the tests found nothing, so that the loop's own intervals still stand."""
        orders = {interval.chain.order for interval in comparison.intervals.values()}
        return comparison.status == "undecided" and orders == {self.header.chain.order}

    def consult(self, memory: Memory, loop: Loop) -> None:
        time = int(loop.run["time"])
        if time < self._quiet_until:
            return
        # The loop counts steps at the first order only, so its intervals cannot serve a higher one.
        if not self._has_raised_order:
            super().consult(memory, loop)
            if loop.run["answer"] == NO_ARM:
                if time < self._test_due:
                    return
                self._test_due = _TEST_GROWTH * time
                if self._is_unremarkable(self.compare()):
                    return
        comparison = self.compare()
        if comparison.status == "undecided":
            self._has_raised_order = True
            lower, upper, estimate = ends_of([arm.interval for arm in comparison.arms])[:, None]
            self.act_on([loop], MeanBounds(lower, upper, estimate, np.zeros(estimate.shape, bool)))
        else:
            loop.run["answer"] = 0  # which only stops it: the comparison holds the answer
