"""Bounds on a tail, each as a function of n, and the n from which each is below δ.

Every quantity is rounded in the safe direction. The manual states and proves the forms used.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce

import numpy as np
from flint import arb, arb_mat

from mbproof.bounds.routes.chain import TailChain
from mbproof.bounds.sharp import constants
from mbproof.bounds.spectrum import absolute_gap, contracts, is_reversible, spectral_gap
from mbproof.bounds.tails import exact_level
from mbproof.errors import InputError, whole_number
from mbproof.model import ModelLike
from mbproof.model.numbers import Exact, exact_delta, sign_of, to_ball, to_exact
from mbproof.model.precision import with_enough_bits, working_bits
from mbproof.precise.digits import Real, accurate, ball_of, real_above, real_below
from mbproof.report.blocks import Block, Math, Paragraph
from mbproof.report.described import Described
from mbproof.report.numbers import number

MAX_SPECTRAL_STATES = 100
MAX_PLANNED_STEPS = 10**18

_BITS = 224
_KEPT_BITS = 80


@dataclass(frozen=True)
class TailBound(Described):
    """The bound prefactor · binomial(n + degree, degree) · exp(−n · rate), for every n ≥ 1.

    Attributes
    ----------
    key, name : str
    prefactor, rate : mpmath.mpf or None
        Rounded up and down; None if the bound does not apply.
    degree : int
        0 for every bound but type counting.
    applies : bool
    why_not : str or None
        The hypothesis that fails, if one does.

    Examples
    --------
    >>> tail_bounds(load("hamilton"), mean="1/2")["explicit"].why_not
    'P has a zero entry'
    """

    key: str
    name: str
    prefactor: Real | None = None
    rate: Real | None = None
    degree: int = 0
    why_not: str | None = None

    @property
    def applies(self) -> bool:
        """Whether the bound's hypotheses hold."""
        return self.why_not is None

    def at(self, n: int) -> Real:
        """The bound after n steps, rounded up. It may exceed 1.

        Parameters
        ----------
        n : int

        Returns
        -------
        mpmath.mpf

        Examples
        --------
        >>> round(float(tail_bounds(load("two_state"), mean="4/5")["sharp"].at(10)), 5)
        0.41417
        """
        n = whole_number("n", n, 1, MAX_PLANNED_STEPS)
        with working_bits(_BITS):
            return real_above(self._logarithm(n).exp())

    def steps_for(self, delta: object) -> int | None:
        """The least n from which on the bound is at most δ.

        Parameters
        ----------
        delta : number or str
            Between 0 and 1.

        Returns
        -------
        int or None
            None if that n is past 10¹⁸.

        Examples
        --------
        >>> tail_bounds(load("two_state"), mean="4/5")["sharp"].steps_for(1e-6)
        93
        """
        with working_bits(_BITS):
            level = to_ball(exact_delta(delta)).log()

            def is_settled(n: int) -> bool:
                # The logarithm is concave in n, so once it falls it keeps falling.
                here = self._logarithm(n)
                return here <= level and self._logarithm(n + 1) < here

            steps = 1 + bisect_left(range(1, MAX_PLANNED_STEPS + 1), True, key=is_settled)
            if steps > MAX_PLANNED_STEPS:
                return None
            # If it was below δ one step earlier too, `steps` is its peak, and it always is.
            return 1 if steps > 1 and self._logarithm(steps - 1) <= level else steps

    def _logarithm(self, n: int) -> arb:
        if self.why_not is not None:
            raise InputError(f"{self.name} does not apply: {self.why_not}")
        logarithm = ball_of(self.prefactor).log() - n * ball_of(self.rate)
        if self.degree:
            top, *bottom = (arb(k + 1).lgamma() for k in (n + self.degree, n, self.degree))
            logarithm += top - sum(bottom)
        return logarithm

    def describe(self) -> list[Block]:
        """The bound as a formula in n, or why it does not apply."""
        if not self.applies:
            return [Paragraph(f"{self.name} does not apply: {self.why_not}")]
        rate = number(self.rate, 10, "down")
        decay = Math(f"× exp(−{rate} n)", rf"\times \exp(-{rate.latex}\, n)")
        return [Paragraph((f"{self.name}: ", self.factor(10), " ", decay))]

    def factor(self, digits: int) -> Math:
        """What multiplies exp(−n · rate), for showing, rounded up to that many digits."""
        shown, d = number(self.prefactor, digits, "up"), self.degree
        counted = Math(f"{shown} × binom(n+{d}, {d})", rf"{shown.latex} \binom{{n + {d}}}{{{d}}}")
        return counted if d else shown


def tail_bounds(
    model: ModelLike, mean: object, theta: object = 0, start: object = 0, *, lower: bool = False
) -> dict[str, TailBound]:
    """Every bound on the tail that `tail_probability` gives, each as a function of n.

    Parameters
    ----------
    model : Model or family
    mean : number or str
        The average reward of a step. A float means the decimal that it prints as.
    theta : number or str, default 0
        The member of the family; 0 is P itself.
    start : int, str or sequence, default 0
        A state's index or name, a list of probabilities, or "stationary".
    lower : bool, default False
        Whether the tail is Pr(S_n ≤ n·mean), and not Pr(S_n ≥ n·mean).

    Returns
    -------
    dict of TailBound
        By the keys "explicit", "sharp", "pointwise", "gillman", "lezaud", "leon_perron",
        "fan_jiang_sun" and "types". One whose hypothesis fails has `applies` false.

    Examples
    --------
    >>> bound = tail_bounds(load("two_state"), mean="4/5")["sharp"]
    >>> round(float(bound.at(10)), 5), bound.steps_for(1e-6)
    (0.41417, 93)
    """
    chain = TailChain(model, theta, start)
    level = exact_level(chain.model, mean)
    return with_enough_bits(lambda: _Bounds(chain, level, -1 if lower else 1).all(), _BITS)


class _NotApplicable(Exception):
    """Its message names the hypothesis that fails."""


_Shape = tuple[arb, arb]  # prefactor and rate


class _Bounds:
    """All bounds at one precision. The lower tail is the upper tail of −f."""

    def __init__(self, chain: TailChain, mean: Exact, sign: int) -> None:
        self.chain, self.model, self.mean, self.sign = chain, chain.model, mean, sign
        self.enclosures = chain.family.enclosures
        self.least, self.most = self.model.reward_range[::sign]

    def all(self) -> dict[str, TailBound]:
        edges = int(self.model.support.sum())
        found = (
            self._bound("explicit", "Theorem 2, explicit C", self._explicit),
            self._bound("sharp", "Theorem 2, sharp C*", self._sharp),
            self._bound("pointwise", "pointwise", self._pointwise),
            self._bound("gillman", "Gillman-type", self._gillman),
            self._bound("lezaud", "Lezaud-type", self._lezaud),
            self._bound("leon_perron", "León–Perron-type", self._leon_perron),
            self._bound("fan_jiang_sun", "Fan–Jiang–Sun", self._fan_jiang_sun),
            self._bound("types", "type counting", self._types, edges - 1),
        )
        return {bound.key: bound for bound in found}

    def _bound(
        self, key: str, name: str, shape: Callable[[], _Shape], degree: int = 0
    ) -> TailBound:
        try:
            self._require_a_deviation()
            prefactor, rate = shape()
        except _NotApplicable as reason:
            return TailBound(key, name, why_not=str(reason))
        high = real_above(accurate(prefactor, _KEPT_BITS))
        low = real_below(arb(0) if self._is_central else accurate(rate, _KEPT_BITS))
        return TailBound(key, name, high, low, degree)

    def _require_a_deviation(self) -> None:
        if self.sign * sign_of(self.mean - self.most) > 0:
            raise _NotApplicable("no reward reaches the mean, so the tail is 0")
        if not self._is_central and accurate(self._deviation, _KEPT_BITS) < 0:
            side, other = ("below", "lower") if self.sign > 0 else ("above", "upper")
            raise _NotApplicable(f"the mean is {side} the stationary mean; take the {other} tail")

    @cached_property
    def _deviation(self) -> arb:
        """How far the mean is past the stationary mean, with the rewards scaled to [0, 1]."""
        excess = self.enclosures.excess(self.enclosures.at(self.chain.theta), self.mean)
        return -excess / to_ball(self.most - self.least)

    @cached_property
    def _is_central(self) -> bool:
        """The mean is the stationary one to a thousand bits; a rate of 0 is then safe."""
        return self._deviation.contains(0) and abs(self._deviation) < arb(2) ** -1000

    # Bounds whose exponent is the true rate D(μ‖μ(θ)).

    @cached_property
    def _is_at_end(self) -> bool:
        low, high = self.model.mean_range
        if not self.model.mean_varies:
            raise _NotApplicable("every cycle of P has the same mean reward")
        beyond = self.sign * sign_of(self.mean - (high if self.sign > 0 else low))
        if beyond > 0:
            raise _NotApplicable("no cycle of P reaches the mean, so no member has it")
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
        accurate(lam - to_ball(self.chain.theta), _KEPT_BITS)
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

    def _theorem_two(self, constant: arb) -> _Shape:
        return (constant if self.chain.theta == 0 else constant * constant), self._rate

    def _explicit(self) -> _Shape:
        if self.model.explicit_constant is None:
            raise _NotApplicable("P has a zero entry")
        return self._theorem_two(to_ball(self.model.explicit_constant.value))

    def _sharp(self) -> _Shape:
        failed = [f"({c.label})" for c in self.model.failed_conditions]
        if failed:
            raise _NotApplicable(f"P fails the paper’s conditions at {', '.join(failed)}")
        sharp = constants(self.model).sharp
        if sharp.upper == np.inf:
            raise _NotApplicable("no finite bound on C* was proved")
        return self._theorem_two(arb(sharp.upper))

    def _pointwise(self) -> _Shape:
        if self._is_at_end and not self.model.meets_conditions:
            raise _NotApplicable("θ(μ) is infinite, and P fails the paper’s conditions")
        ratios = self._ratios
        # Leaving h(x)/h(x) out keeps a factor of 1 exact.
        others = (ratios[:x] + ratios[x + 1 :] for x in range(len(ratios)))
        factors = [h / reduce(arb.min, rest) for h, rest in zip(ratios, others, strict=True)]
        return _dot(self._start, [arb(1) if f < 1 else f.max(arb(1)) for f in factors]), self._rate

    def _types(self) -> _Shape:
        if self._is_at_end:
            raise _NotApplicable("the mean is an end of the family's range")
        # The weight of a path under P_θ e^((λ−θ)f − A(λ) + A(θ)) is h(x)/h(y) times that under P_λ.
        size, ratios = self.model.size, self._ratios
        tilted = self.enclosures.at(self._lam).transition()
        returns = _likeliest_paths([accurate(entry, _KEPT_BITS) for entry in tilted], size)
        costs = [
            reduce(arb.max, [ratios[x] / (ratios[y] * returns[y][x]) for y in range(size)])
            for x in range(size)
        ]
        return _dot(self._start, costs), self._rate

    # Bounds that see only the spectrum.

    @cached_property
    def _start(self) -> list[arb]:
        return self.chain.start()

    @cached_property
    def _member(self) -> tuple[arb_mat, list[arb]]:
        if self.model.size > MAX_SPECTRAL_STATES:
            raise _NotApplicable(f"spectral gaps are bounded up to {MAX_SPECTRAL_STATES} states")
        return self.chain.transition(), self.chain.stationary()

    @cached_property
    def _gap(self) -> arb:
        if is_reversible(self.model):
            return spectral_gap(*self._member)
        resting = np.array(self.enclosures.at(Fraction(0)).stationary(), dtype=float)
        flows = resting[:, None] * self.model.float_P
        if np.allclose(flows, flows.T, rtol=1e-9, atol=0):
            raise _NotApplicable("P is reversible only up to rounding; give fractions or counts")
        raise _NotApplicable("P is not reversible")

    @cached_property
    def _scaled(self) -> list[arb]:
        return [to_ball((f - self.least) / (self.most - self.least)) for f in self.model.exact_f]

    @cached_property
    def _masses(self) -> tuple[arb, arb]:
        """The stationary mean p of the scaled rewards, and 1 − p without cancellation."""
        rest = [to_ball((self.most - f) / (self.most - self.least)) for f in self.model.exact_f]
        return _dot(self._member[1], self._scaled), _dot(self._member[1], rest)

    @cached_property
    def _start_norm(self) -> arb:
        """‖q/π‖ in L²(π)."""
        return _dot(self._start, self._densities(self._start)).sqrt()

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

    def _gillman(self) -> _Shape:
        gap, deviation = self._gap, self._deviation
        return (1 + deviation * gap / 10) * self._start_norm, gap * deviation * deviation / 20

    def _lezaud(self) -> _Shape:
        gap, (mean, rest) = self._gap, self._masses
        reach = mean.max(rest)
        centred = [(reward - mean) / reach for reward in self._scaled]
        variance = _dot(self._member[1], [value * value for value in centred])
        gamma = self._deviation / reach
        damping = 1 + (1 + 5 * gamma / variance).sqrt()
        return (gap / 5).exp() * self._start_norm, gap * gamma * gamma / (variance * damping**2)

    def _leon_perron(self) -> _Shape:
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

    def _fan_jiang_sun(self) -> _Shape:
        if not contracts(self.model):
            raise _NotApplicable("P has no absolute spectral gap")
        gap = absolute_gap(*self._member)
        return self._start_factor, 2 * self._deviation * self._deviation * gap / (2 - gap)


def _likeliest_paths(entries: list[arb], size: int) -> list[list[arb]]:
    """Lower bounds on the probability of the likeliest path between any two states."""
    costs = np.array([np.inf if p.is_zero() else -float(p.log().lower()) for p in entries])
    costs = np.maximum(costs, 0).reshape(size, size)
    np.fill_diagonal(costs, 0)
    for middle in range(size):
        costs = np.minimum(costs, costs[:, middle, None] + costs[middle])
    # The margin covers the rounding of up to `size` additions of positive floats.
    return [[arb(-cost * (1 + size * 2**-50)).exp() for cost in row] for row in costs.tolist()]


def _dot(first: list[arb], second: list[arb]) -> arb:
    return sum((a * b for a, b in zip(first, second, strict=True)), arb(0))
