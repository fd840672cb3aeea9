"""The earlier bounds, which see only the spectrum of the chain."""

from fractions import Fraction
from functools import cached_property, reduce

import numpy as np
from flint import arb, arb_mat

from mbproof.bounds.inequalities.question import (
    HypothesisFails,
    Shape,
    TailQuestion,
    dot,
)
from mbproof.bounds.spectrum import absolute_gap, contracts, is_reversible, spectral_gap
from mbproof.model.numbers import to_ball

MAX_SPECTRAL_STATES = 100


class SpectralBounds(TailQuestion):
    @cached_property
    def _member(self) -> tuple[arb_mat, list[arb]]:
        if self.model.size > MAX_SPECTRAL_STATES:
            raise HypothesisFails(f"spectral gaps are bounded up to {MAX_SPECTRAL_STATES} states")
        return self.chain.transition(), self.chain.stationary()

    @cached_property
    def _gap(self) -> arb:
        if is_reversible(self.model):
            return spectral_gap(*self._member)
        resting = np.array(self.enclosures.at(Fraction(0)).stationary(), dtype=float)
        flows = resting[:, None] * self.model.float_P
        if np.allclose(flows, flows.T, rtol=1e-9, atol=0):
            raise HypothesisFails("P is reversible only up to rounding; give fractions or counts")
        raise HypothesisFails("P is not reversible")

    @cached_property
    def _scaled(self) -> list[arb]:
        return [to_ball((f - self.least) / (self.most - self.least)) for f in self.model.exact_f]

    @cached_property
    def _masses(self) -> tuple[arb, arb]:
        """The stationary mean p of the scaled rewards, and 1 − p without cancellation."""
        rest = [to_ball((self.most - f) / (self.most - self.least)) for f in self.model.exact_f]
        return dot(self._member[1], self._scaled), dot(self._member[1], rest)

    @cached_property
    def _start_norm(self) -> arb:
        """‖q/π‖ in L²(π)."""
        return dot(self._start, self._densities(self._start)).sqrt()

    @cached_property
    def _start_factor(self) -> arb:
        """The greatest density of X_1's law with respect to π."""
        if self.chain.law is None:
            return arb(1)
        return reduce(
            arb.max, self._densities((arb_mat([self._start]) * self._member[0]).entries())
        )

    def _densities(self, law: list[arb]) -> list[arb]:
        return [share / pi for share, pi in zip(law, self._member[1], strict=True)]

    def gillman(self) -> Shape:
        gap, deviation = self._gap, self._deviation
        return (1 + deviation * gap / 10) * self._start_norm, gap * deviation * deviation / 20

    def lezaud(self) -> Shape:
        gap, (mean, rest) = self._gap, self._masses
        reach = mean.max(rest)
        centred = [(reward - mean) / reach for reward in self._scaled]
        variance = dot(self._member[1], [value * value for value in centred])
        gamma = self._deviation / reach
        damping = 1 + (1 + 5 * gamma / variance).sqrt()
        return (gap / 5).exp() * self._start_norm, gap * gamma * gamma / (variance * damping**2)

    def leon_perron(self) -> Shape:
        """The rate function of the two-state chain with the same mean and λ = max(λ₂, 0)."""
        gap, (mean, rest) = self._gap.min(arb(1)), self._masses
        high = to_ball((self.mean - self.least) / (self.most - self.least))
        low = to_ball((self.most - self.mean) / (self.most - self.least))
        root = (1 + 4 * (1 - gap) * high * low / (mean * rest * gap * gap)).sqrt()
        rate = arb(0)
        for share, other, stay in ((high, low, 1 - gap * rest), (low, high, 1 - gap * mean)):
            if not share.is_zero():
                rate += share * ((1 - 2 * other / (1 + root)) / stay).log()
        return self._start_factor, rate

    def fan_jiang_sun(self) -> Shape:
        if not contracts(self.model):
            raise HypothesisFails("P has no absolute spectral gap")
        gap = absolute_gap(*self._member)
        return self._start_factor, 2 * self._deviation * self._deviation * gap / (2 - gap)
