"""The optimal allocation w* of pulls to arms, and the characteristic time T*."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from mbproof.errors import InputError, require_at_most
from mbproof.report.blocks import Block
from mbproof.report.described import Described
from mbproof.report.values import equations

if TYPE_CHECKING:
    from mbproof.numeric import Family
    from mbproof.precise import PreciseFamily

MAX_ARMS = 100_000


@dataclass(frozen=True, eq=False)
class Allocation(Described):
    """w* and T*: a read-only array and a float, or on the precise tier a tuple and an `mpf`.

    T* log(1/δ) is an asymptotic lower bound on the mean number of pulls, not a sample budget.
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


def optimal_allocation(family: "Family | PreciseFamily", means: Iterable[Any]) -> Allocation:
    """The w* and T* of arms with these means, to the accuracy of the family's tier.

    With a the best arm and m_b the w-weighted mean of μ_a and μ_b,

        1/T* = max over w of min over b ≠ a of  w_a D(μ_a‖m_b) + w_b D(μ_b‖m_b).

    Means may lie at the ends of their range, and a float stands for the decimal that it prints as.
    If several arms share the highest mean, w* is uniform on them and T* is infinite.

    >>> from mbproof import Family, load
    >>> allocation = optimal_allocation(Family(load("bernoulli")), [0.5, 0.49, 0.3])
    >>> allocation.weights.round(4), round(allocation.characteristic_time, 2)
    (array([0.4997, 0.4997, 0.0006]), 20009.83)
    """
    if isinstance(means, str) or not isinstance(means, Iterable):
        raise InputError("means must be a list with one number for each arm")
    means = list(means)
    if len(means) < 2:
        raise InputError(f"an allocation needs at least 2 arms, not {len(means)}")
    require_at_most("arms", len(means), MAX_ARMS)
    # Told apart by their attributes, so that neither tier loads the other's libraries.
    if hasattr(family, "solver"):
        from mbproof.bandit.allocation.floats import float_allocation

        return Allocation(*float_allocation(cast("Family", family), means))
    if hasattr(family, "digits"):
        from mbproof.bandit.reference.allocation import precise_allocation

        return Allocation(*precise_allocation(family, means))
    raise InputError("optimal_allocation takes Family(model) or PreciseFamily(model)")
