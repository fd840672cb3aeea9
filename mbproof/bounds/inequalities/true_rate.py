"""The bounds whose exponent is the true rate D(μ‖μ(θ))."""

from functools import cached_property, reduce

import numpy as np
from flint import arb

from mbproof.bounds.inequalities.question import (
    KEPT_BITS,
    HypothesisFails,
    Shape,
    TailQuestion,
    dot,
)
from mbproof.bounds.sharp import constants
from mbproof.model.numbers import Exact, sign_of, to_ball, to_exact
from mbproof.precise.digits import accurate, real_below


class TrueRateBounds(TailQuestion):
    @cached_property
    def _is_at_end(self) -> bool:
        low, high = self.model.mean_range
        if not self.model.mean_varies:
            raise HypothesisFails("every cycle of P has the same mean reward")
        beyond = self.sign * sign_of(self.mean - (high if self.sign > 0 else low))
        if beyond > 0:
            raise HypothesisFails("no cycle of P reaches the mean, so no member has it")
        return beyond == 0

    @cached_property
    def _lam(self) -> Exact:
        """Nearly θ(μ), or at an end of the range a λ whose mean is nearly there."""
        if self._is_central:
            return self.chain.theta
        mean = self.mean
        if self._is_at_end:
            gap = to_exact(real_below(self._deviation)) * (self.most - self.least)
            mean -= gap / 10**30
        lam = self.enclosures.dual(mean).theta
        accurate(lam - to_ball(self.chain.theta), KEPT_BITS)
        return to_exact(real_below(lam.mid()))

    @cached_property
    def _rate(self) -> arb:
        """Chernoff's exponent at λ, which is at most D(μ‖μ(θ)) whatever λ is."""
        before, after = self.enclosures.at(self.chain.theta), self.enclosures.at(self._lam)
        step = to_ball(self._lam - self.chain.theta)
        return step * to_ball(self.mean) - after.log_perron + before.log_perron

    @cached_property
    def _ratios(self) -> list[arb]:
        """h = v_λ / v_θ."""
        before, after = (self.enclosures.at(t).vectors[1] for t in (self.chain.theta, self._lam))
        return [new / old for new, old in zip(after, before, strict=True)]

    def _theorem_two(self, constant: arb) -> Shape:
        return (constant if self.chain.theta == 0 else constant * constant), self._rate

    def explicit(self) -> Shape:
        if self.model.explicit_constant is None:
            raise HypothesisFails("P has a zero entry")
        return self._theorem_two(to_ball(self.model.explicit_constant.value))

    def sharp(self) -> Shape:
        failed = [f"({c.label})" for c in self.model.failed_conditions]
        if failed:
            raise HypothesisFails(f"P fails the paper’s conditions at {', '.join(failed)}")
        sharp = constants(self.model).sharp
        if sharp.upper == np.inf:
            raise HypothesisFails("no finite bound on C* was proved")
        return self._theorem_two(arb(sharp.upper))

    def pointwise(self) -> Shape:
        if self._is_at_end and not self.model.meets_conditions:
            raise HypothesisFails("θ(μ) is infinite, and P fails the paper’s conditions")
        ratios = self._ratios
        # Leaving h(x)/h(x) out keeps a factor of 1 exact.
        others = (ratios[:x] + ratios[x + 1 :] for x in range(len(ratios)))
        factors = [h / reduce(arb.min, rest) for h, rest in zip(ratios, others, strict=True)]
        return dot(self._start, [arb(1) if f < 1 else f.max(arb(1)) for f in factors]), self._rate

    def types(self) -> Shape:
        if self._is_at_end:
            raise HypothesisFails("the mean is an end of the family's range")
        # The weight of a path under P_θ e^((λ−θ)f − A(λ) + A(θ)) is h(x)/h(y) times that under P_λ.
        size, ratios = self.model.size, self._ratios
        tilted = self.enclosures.at(self._lam).transition()
        returns = _likeliest_paths([accurate(entry, KEPT_BITS) for entry in tilted], size)
        costs = [
            reduce(arb.max, [ratios[x] / (ratios[y] * returns[y][x]) for y in range(size)])
            for x in range(size)
        ]
        return dot(self._start, costs), self._rate


def _likeliest_paths(entries: list[arb], size: int) -> list[list[arb]]:
    """Lower bounds on the probability of the likeliest path between any two states."""
    costs = np.array([np.inf if p.is_zero() else -float(p.log().lower()) for p in entries])
    costs = np.maximum(costs, 0).reshape(size, size)
    np.fill_diagonal(costs, 0)
    for middle in range(size):
        costs = np.minimum(costs, costs[:, middle, None] + costs[middle])
    # The margin covers the rounding of up to `size` additions of positive floats.
    return [[arb(-cost * (1 + size * 2**-50)).exp() for cost in row] for row in costs.tolist()]
