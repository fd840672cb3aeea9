"""The optimal allocation w* of pulls to arms, and the characteristic time T*."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mbproof.errors import InputError, require_at_most
from mbproof.model import ModelLike, model_of
from mbproof.precise import PreciseFamily
from mbproof.report.blocks import Block
from mbproof.report.described import Described
from mbproof.report.values import equations

MAX_ARMS = 100_000


@dataclass(frozen=True, eq=False)
class Allocation(Described):
    """The shares of the pulls that tell the best arm soonest, and how soon.

    Attributes
    ----------
    weights : array or tuple of mpf
        w*, an entry for each arm. The array is read-only.
    characteristic_time : float or mpf
        T*. T* log(1/δ) is an asymptotic lower bound on the mean number of pulls, not a budget.

    Examples
    --------
    >>> from mbproof import load, optimal_allocation
    >>> optimal_allocation(load("bernoulli"), [0.5, 0.5, 0.1]).characteristic_time
    inf
    """

    weights: Any
    characteristic_time: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Allocation) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[Any, ...]:
        return (*self.weights, self.characteristic_time)

    def describe(self) -> list[Block]:
        """w* and T*."""
        return [equations(("w*", "w^*", self.weights), ("T*", "T^*", self.characteristic_time))]


def optimal_allocation(family: ModelLike, means: Iterable[Any]) -> Allocation:
    """Find the w* and T* of arms with these means.

    With a the best arm and m_b the w-weighted mean of μ_a and μ_b,

        1/T* = max over w of min over b ≠ a of  w_a D(μ_a‖m_b) + w_b D(μ_b‖m_b).

    Parameters
    ----------
    family : Model or family of any tier
        A `PreciseFamily` gives its own number of digits; anything else gives floats.
    means : iterable of numbers
        They may lie at the ends of their range. A float stands for the decimal that it prints as.

    Returns
    -------
    Allocation
        If several arms share the highest mean, w* is uniform on them and T* is infinite.

    Examples
    --------
    >>> from mbproof import load, optimal_allocation
    >>> allocation = optimal_allocation(load("bernoulli"), [0.5, 0.49, 0.3])
    >>> allocation.weights.round(4), round(allocation.characteristic_time, 2)
    (array([0.4997, 0.4997, 0.0006]), 20009.83)
    """
    if isinstance(means, str) or not isinstance(means, Iterable):
        raise InputError("means must be a list with one number for each arm")
    means = list(means)
    if len(means) < 2:
        raise InputError(f"an allocation needs at least 2 arms, not {len(means)}")
    require_at_most("arms", len(means), MAX_ARMS)
    if isinstance(family, PreciseFamily):
        from mbproof.bandit.reference.allocation import precise_allocation

        return Allocation(*precise_allocation(family, means))
    # Imported only here, so that the precise tier loads no Numba.
    from mbproof.bandit.allocation.floats import float_allocation
    from mbproof.numeric import Family

    floats = family if isinstance(family, Family) else Family(model_of(family))
    return Allocation(*float_allocation(floats, means))
