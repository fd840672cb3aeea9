"""Bounds on a tail, each as a function of n, and the n from which each is below δ.

Every quantity is rounded in the safe direction. The manual states and proves the forms used.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from flint import arb

from mbproof.bounds.inequalities.question import HypothesisFails, Shape
from mbproof.bounds.inequalities.spectral import SpectralBounds
from mbproof.bounds.inequalities.true_rate import TrueRateBounds
from mbproof.bounds.routes.chain import TailChain
from mbproof.bounds.tails import exact_level
from mbproof.errors import InputError, whole_number
from mbproof.model import ModelLike
from mbproof.model.numbers import Exact, exact_delta, to_ball
from mbproof.model.precision import with_enough_bits, working_bits
from mbproof.precise.digits import Real, ball_of, real_above
from mbproof.report.blocks import Block, Math, Paragraph
from mbproof.report.described import Described
from mbproof.report.numbers import number

MAX_PLANNED_STEPS = 10**18

_BITS = 224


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
    return with_enough_bits(lambda: _all_bounds(chain, level, -1 if lower else 1), _BITS)


def _all_bounds(chain: TailChain, mean: Exact, sign: int) -> dict[str, TailBound]:
    tilted, spectral = TrueRateBounds(chain, mean, sign), SpectralBounds(chain, mean, sign)

    def bound(key: str, name: str, shape: Callable[[], Shape], degree: int = 0) -> TailBound:
        try:
            return TailBound(key, name, *tilted.rounded(shape), degree)
        except HypothesisFails as reason:
            return TailBound(key, name, why_not=str(reason))

    found = (
        bound("explicit", "Theorem 2, explicit C", tilted.explicit),
        bound("sharp", "Theorem 2, sharp C*", tilted.sharp),
        bound("pointwise", "pointwise", tilted.pointwise),
        bound("gillman", "Gillman-type", spectral.gillman),
        bound("lezaud", "Lezaud-type", spectral.lezaud),
        bound("leon_perron", "León–Perron-type", spectral.leon_perron),
        bound("fan_jiang_sun", "Fan–Jiang–Sun", spectral.fan_jiang_sun),
        bound("types", "type counting", tilted.types, int(chain.model.support.sum()) - 1),
    )
    return {bound.key: bound for bound in found}
