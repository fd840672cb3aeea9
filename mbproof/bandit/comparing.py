"""The rule of `BestArm`, live: the loop on intervals, and then the tests of `compare_arms`."""

from array import array
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from mbproof.bandit.arms.unknown import Unknown
from mbproof.bandit.compiling import Memory
from mbproof.bandit.decider import LiveLoop
from mbproof.bandit.headers import ChainHeader, trajectories
from mbproof.bandit.loop import NO_ARM, Loop, Parts
from mbproof.bandit.sampling.blocks import Sampling
from mbproof.bandit.stopping.intervals import Stopping
from mbproof.inference.chain import Bounds
from mbproof.inference.comparison import compare_codes
from mbproof.inference.comparison.outlook import ends_of
from mbproof.inference.comparison.result import Comparison


class Comparer(Stopping):
    """A stopping rule that keeps its run's pulls, so as to test the arms before it stops."""

    def __init__(
        self, header: ChainHeader, arms: Iterable[int] = (), levels: Iterable[int] = ()
    ) -> None:
        known = Unknown(header.chain, header.arms, header.goal, header.rested)
        super().__init__(known, header.rule.delta)
        self.header, self._arms, self._levels = header, array("H", arms), array("H", levels)
        self._compared: tuple[int, Comparison] | None = None
        self._has_raised_order = False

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
        """Count a pull, and say whether the comparison has been found decided or refuted."""
        loop = self.loop
        self._arms.append(arm)
        self._levels.append(level)
        loop.observe(arm, level)
        return loop.answer is not None

    def compare(self) -> Comparison:
        if self._compared is None or self._compared[0] != len(self._arms):
            header = self.header
            codes, times = trajectories(header, self._arms, self._levels)
            comparison = compare_codes(
                dict(enumerate(codes)),
                header.chain,
                header.rule.delta,
                header.goal,
                raise_order=header.raise_order,
                place=lambda arm, at: f"pull {times[arm][at]:,}",
            )
            self._compared = len(self._arms), comparison
        return self._compared[1]

    def consult(self, memory: Memory, loop: Loop) -> None:
        # The loop counts steps at the first order only, so its intervals cannot serve a higher one.
        if not self._has_raised_order:
            super().consult(memory, loop)
            if loop.run["answer"] == NO_ARM:
                return
        comparison = self.compare()
        if comparison.status == "undecided":
            self._has_raised_order = True
            ends = ends_of([arm.interval for arm in comparison.arms])[:, None]
            self.act_on([loop], Bounds(*ends, np.zeros(ends.shape[1:], bool)))  # type: ignore[call-arg]
        else:
            loop.run["answer"] = 0  # which only stops it: the comparison holds the answer
