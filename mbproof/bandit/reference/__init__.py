"""The quantities of Track-and-Stop on the precise tier: the reference for their faster forms."""

from collections.abc import Sequence
from typing import NamedTuple

import mpmath
from flint import arb

from mbproof.bandit.reference.allocation import MAX_ARMS, best_arms, precise_allocation
from mbproof.bandit.reference.mixture import (
    checked_count,
    mixture_martingale,
    mixture_of,
    mixture_penalty,
)
from mbproof.errors import InputError, whole_number
from mbproof.model.numbers import (
    Exact,
    as_fraction_if_rational,
    exact_delta,
    sign_of,
    to_ball,
    to_exact,
)
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import Real

__all__ = [
    "ExactState",
    "heuristic_threshold",
    "mixture_martingale",
    "mixture_penalty",
    "mixture_threshold",
    "paper_threshold",
    "precise_allocation",
    "state_of",
    "statistic",
]


class ExactState(NamedTuple):
    """What the rule knows. Until every arm has a counted reward, it has no means and no leader.

    `explores` says that one of the `neglected` arms must be pulled, whatever w* is. `statistics`
    are the leader's Z against each arm.
    """

    counts: tuple[int, ...]
    explores: bool
    means: tuple[Exact, ...] = ()
    leader: int | None = None
    statistics: tuple[Real, ...] = ()

    @property
    def neglected(self) -> list[int]:
        fewest = min(self.counts)
        return [arm for arm, count in enumerate(self.counts) if count == fewest]


def state_of(
    family: PreciseFamily,
    pulls: Sequence[int],
    totals: Sequence[Exact],
    count_first_reward: bool = False,
) -> ExactState:
    """From each arm's number of pulls and the exact sum of its counted rewards."""
    family.model.require_conditions("Track-and-Stop")
    arms = _checked_arms(len(pulls))
    counts = tuple(n if count_first_reward else max(n - 1, 0) for n in pulls)
    if 0 in counts:
        return ExactState(counts, explores=True)
    explores = (2 * min(counts) + arms) ** 2 < 4 * sum(pulls)  # N < √t − K/2
    means = [family.exact_mean(to_exact(s) / n) for s, n in zip(totals, counts, strict=True)]
    leader = best_arms(means)[0]
    statistics = (
        statistic(family, counts[leader], means[leader], count, mean)
        for count, mean in zip(counts, means, strict=True)
    )
    return ExactState(counts, explores, tuple(means), leader, tuple(statistics))


def statistic(
    family: PreciseFamily, count_a: int, mean_a: object, count_b: int, mean_b: object
) -> Real:
    """Z_ab, the log-likelihood ratio of "a is at least as good as b" against its opposite."""
    count_a, count_b = checked_count(count_a), checked_count(count_b)
    first, second = family.exact_mean(mean_a), family.exact_mean(mean_b)
    sign = sign_of(first - second)
    if sign == 0:
        return mpmath.mp.zero
    pooled = as_fraction_if_rational((count_a * first + count_b * second) / (count_a + count_b))
    kl = family.enclosures.kl_mean
    return family.value(lambda: sign * (count_a * kl(first, pooled) + count_b * kl(second, pooled)))


def paper_threshold(
    family: PreciseFamily, *, pulls: int, arms: int, delta: object, alpha: object, constant: object
) -> Real:
    """β = 2 log(B t^α/δ), with B = 2αKC²/(α − 1)."""
    pulls, arms, risk = checked_count(pulls), _checked_arms(arms), exact_delta(delta)
    bound, power = _checked_constant("C", constant), to_exact(alpha)
    if sign_of(power - 1) <= 0:
        raise InputError(f"alpha must be above 1, not {alpha}")
    factor = 2 * power * arms * bound**2 / ((power - 1) * risk)
    return family.value(lambda: 2 * (to_ball(factor).log() + to_ball(power) * arb(pulls).log()))


def mixture_threshold(
    family: PreciseFamily,
    count_a: int,
    mean_a: object,
    count_b: int,
    mean_b: object,
    *,
    arms: int,
    delta: object,
    spread: object,
) -> Real:
    """β_ab = log((K − 1)/δ) + 2 log Γ + r(N_a, μ̂_a) + r(N_b, μ̂_b), with the true r."""
    first = checked_count(count_a), family.exact_mean(mean_a)
    second = checked_count(count_b), family.exact_mean(mean_b)
    bound = _checked_constant("Γ", spread)
    factor = (_checked_arms(arms) - 1) * bound**2 / exact_delta(delta)
    penalty = mixture_of(family).penalty
    return family.value(lambda: to_ball(factor).log() + penalty(*first) + penalty(*second))


def heuristic_threshold(family: PreciseFamily, *, pulls: int, delta: object) -> Real:
    """Garivier and Kaufmann's log((log t + 1)/δ), which carries no guarantee."""
    pulls, risk = checked_count(pulls), exact_delta(delta)
    return family.value(lambda: ((arb(pulls).log() + 1) / to_ball(risk)).log())


def _checked_arms(arms: int) -> int:
    return whole_number("the number of arms", arms, 2, MAX_ARMS)


def _checked_constant(name: str, constant: object) -> Exact:
    exact = to_exact(constant)
    if sign_of(exact - 1) < 0:
        raise InputError(f"{name} bounds a ratio and its inverse, so it cannot be {constant}")
    return exact
