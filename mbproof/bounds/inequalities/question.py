"""What all the bounds on one tail start from: how far its mean is from the stationary one."""

from collections.abc import Callable
from functools import cached_property

from flint import arb

from mbproof.bounds.routes.chain import TailChain
from mbproof.model.numbers import Exact, sign_of, to_ball
from mbproof.precise.digits import Real, accurate, real_above, real_below

KEPT_BITS = 80

Shape = tuple[arb, arb]  # prefactor and rate


class HypothesisFails(Exception):
    """Its message names the hypothesis that fails."""


class TailQuestion:
    """One tail at one precision. The lower tail is the upper tail of −f."""

    def __init__(self, chain: TailChain, mean: Exact, sign: int) -> None:
        self.chain, self.model, self.mean, self.sign = chain, chain.model, mean, sign
        self.enclosures = chain.family.enclosures
        self.least, self.most = self.model.reward_range[::sign]

    def rounded(self, shape: Callable[[], Shape]) -> tuple[Real, Real]:
        """A bound's prefactor rounded up, and its rate rounded down."""
        self._require_a_deviation()
        prefactor, rate = shape()
        high = real_above(accurate(prefactor, KEPT_BITS))
        return high, real_below(arb(0) if self._is_central else accurate(rate, KEPT_BITS))

    def _require_a_deviation(self) -> None:
        if self.sign * sign_of(self.mean - self.most) > 0:
            raise HypothesisFails("no reward reaches the mean, so the tail is 0")
        if not self._is_central and accurate(self._deviation, KEPT_BITS) < 0:
            side, other = ("below", "lower") if self.sign > 0 else ("above", "upper")
            raise HypothesisFails(f"the mean is {side} the stationary mean; take the {other} tail")

    @cached_property
    def _deviation(self) -> arb:
        """How far the mean is past the stationary mean, with the rewards scaled to [0, 1]."""
        excess = self.enclosures.excess(self.enclosures.at(self.chain.theta), self.mean)
        return -excess / to_ball(self.most - self.least)

    @cached_property
    def _is_central(self) -> bool:
        """The mean is the stationary one to a thousand bits; a rate of 0 is then safe."""
        return self._deviation.contains(0) and abs(self._deviation) < arb(2) ** -1000

    @cached_property
    def _start(self) -> list[arb]:
        return self.chain.start()


def dot(first: list[arb], second: list[arb]) -> arb:
    return sum((a * b for a, b in zip(first, second, strict=True)), arb(0))
