"""Track-and-Stop as it is written down, on the precise tier: the reference for faster forms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import mpmath
from flint import arb

from mbproof.bandit.reference.allocation import MAX_ARMS, best_arms, precise_allocation
from mbproof.bandit.reference.mixture import (
    MixtureMartingale,
    checked_count,
    mixture_martingale,
    mixture_of,
    mixture_penalty,
)
from mbproof.errors import InputError, whole_number
from mbproof.model.numbers import Exact, settle, sign_of, to_ball, to_exact
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import Real

__all__ = [
    "Decision",
    "MixtureMartingale",
    "Rule",
    "decide",
    "decide_from_totals",
    "heuristic_threshold",
    "mixture_martingale",
    "mixture_penalty",
    "mixture_threshold",
    "paper_threshold",
    "precise_allocation",
    "statistic",
]

Phase = Literal["initial", "forced", "tracking", "uniform"]


@dataclass(frozen=True)
class Rule:
    """`constant` is C for the paper's threshold and Γ for the mixture's; the heuristic has none.

    `count_first_reward` is the i.i.d. convention: every reward counts, and one pull starts an arm.
    """

    delta: object
    constant: object = None
    threshold: Literal["paper", "mixture", "heuristic"] = "paper"
    alpha: object = Fraction(11, 10)
    sampling: Literal["tracking", "uniform"] = "tracking"
    count_first_reward: bool = False

    def __post_init__(self) -> None:
        if self.threshold not in ("paper", "mixture", "heuristic"):
            raise InputError(f"threshold is paper, mixture or heuristic, not {self.threshold!r}")
        if self.sampling not in ("tracking", "uniform"):
            raise InputError(f"sampling is tracking or uniform, not {self.sampling!r}")
        if self.constant is None and self.threshold != "heuristic":
            raise InputError(f"the {self.threshold} threshold needs its constant")


@dataclass(frozen=True)
class Decision:
    """What the rule does next, and how narrowly.

    `shortfalls[a]` is how far arm a's w*_a − N_a/t is below the greatest; outside the tracking
    phase it is 0 for the arms that may be pulled and ∞ for the rest. `statistics` and `thresholds`
    are the Z and β of `leader` against each arm, None against itself, and `stop_margin` is the
    least Z − max(0, β). In the initial phase those and `means` are empty, and the margin is −∞.
    """

    phase: Phase
    counts: tuple[int, ...]
    shortfalls: tuple[Real, ...]
    stop_margin: Real = mpmath.ninf
    means: tuple[Exact, ...] = ()
    leader: int | None = None
    statistics: tuple[Real | None, ...] = ()
    thresholds: tuple[Real | None, ...] = ()
    weights: tuple[Real, ...] = ()  # in the tracking phase only

    @property
    def stop(self) -> bool:
        return bool(self.stop_margin > 0)

    @property
    def answer(self) -> int | None:
        return self.leader if self.stop else None

    @property
    def next_arm(self) -> int:
        """The arm to pull if the run goes on; ties go to the lowest index."""
        return self.acceptable_arms()[0]

    def acceptable_arms(self, margin: float = 0.0) -> tuple[int, ...]:
        """The arms that some tie-break, or an error of `margin` in the scores, could choose."""
        return tuple(arm for arm, gap in enumerate(self.shortfalls) if gap <= margin)


def statistic(
    family: PreciseFamily, count_a: int, mean_a: object, count_b: int, mean_b: object
) -> Real:
    """Z_ab, the log-likelihood ratio of "a is at least as good as b" against its opposite."""
    count_a, count_b = checked_count(count_a), checked_count(count_b)
    first, second = family.exact_mean(mean_a), family.exact_mean(mean_b)
    sign = sign_of(first - second)
    if sign == 0:
        return mpmath.mp.zero
    pooled = settle((count_a * first + count_b * second) / (count_a + count_b))
    kl = family.enclosures.kl_mean
    return family.value(lambda: sign * (count_a * kl(first, pooled) + count_b * kl(second, pooled)))


def paper_threshold(
    family: PreciseFamily, *, pulls: int, arms: int, delta: object, alpha: object, constant: object
) -> Real:
    """β = 2 log(B t^α/δ), with B = 2αKC²/(α − 1)."""
    pulls, arms, risk = checked_count(pulls), _checked_arms(arms), _checked_delta(delta)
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
    factor = (_checked_arms(arms) - 1) * bound**2 / _checked_delta(delta)
    penalty = mixture_of(family).penalty
    return family.value(lambda: to_ball(factor).log() + penalty(*first) + penalty(*second))


def heuristic_threshold(family: PreciseFamily, *, pulls: int, delta: object) -> Real:
    """Garivier and Kaufmann's log((log t + 1)/δ), which carries no guarantee."""
    pulls, risk = checked_count(pulls), _checked_delta(delta)
    return family.value(lambda: ((arb(pulls).log() + 1) / to_ball(risk)).log())


def decide(
    family: PreciseFamily, arms: int, history: Iterable[tuple[int, object]], rule: Rule
) -> Decision:
    """The decision after `history`, which lists each pull's (arm, reward) in order."""
    arms = _checked_arms(arms)
    pulls = [0] * arms
    totals: list[Exact] = [Fraction(0)] * arms
    for arm, reward in history:
        if checked_count(arm, least=0) >= arms:
            raise InputError(f"there is no arm {arm}: the arms are 0 to {arms - 1}")
        value = _checked_reward(family, reward)
        if pulls[arm] or rule.count_first_reward:
            totals[arm] += value
        pulls[arm] += 1
    return decide_from_totals(family, pulls, totals, rule)


def decide_from_totals(
    family: PreciseFamily, pulls: Sequence[int], totals: Sequence[object], rule: Rule
) -> Decision:
    """The decision from each arm's number of pulls and the exact sum of its counted rewards."""
    family.model.require_conditions("Track-and-Stop")
    arms, pulls = _checked_arms(len(pulls)), [checked_count(n, least=0) for n in pulls]
    if len(totals) != arms:
        raise InputError(f"{arms} arms need {arms} totals, not {len(totals)}")
    counts = tuple(n if rule.count_first_reward else max(n - 1, 0) for n in pulls)
    if 0 in counts:
        return Decision("initial", counts, _only([count == 0 for count in counts]))
    means = [family.exact_mean(to_exact(s) / n) for s, n in zip(totals, counts, strict=True)]
    leader, time = best_arms(means)[0], sum(pulls)

    statistics: list[Real | None] = [None] * arms
    thresholds, margins = statistics.copy(), []
    for arm in set(range(arms)) - {leader}:
        pair = counts[leader], means[leader], counts[arm], means[arm]
        statistics[arm] = statistic(family, *pair)
        thresholds[arm] = _threshold(family, rule, time, arms, pair)  # positive, as δ < 1
        margins.append(mpmath.fsub(statistics[arm], thresholds[arm], prec=family.accuracy.bits))

    phase: Phase
    weights: tuple[Real, ...] = ()
    fewest = min(counts)
    if rule.sampling == "uniform" or (2 * fewest + arms) ** 2 < 4 * time:  # N < √t − K/2
        phase = "uniform" if rule.sampling == "uniform" else "forced"
        shortfalls = _only([count == fewest for count in counts])
    else:
        phase, weights = "tracking", precise_allocation(family, means)[0]
        shortfalls = _tracking_shortfalls(family, weights, counts, time)
    return Decision(
        phase,
        counts,
        shortfalls,
        min(margins),
        tuple(means),
        leader,
        tuple(statistics),
        tuple(thresholds),
        weights,
    )


def _threshold(
    family: PreciseFamily, rule: Rule, time: int, arms: int, pair: tuple[int, Exact, int, Exact]
) -> Real:
    if rule.threshold == "mixture":
        return mixture_threshold(family, *pair, arms=arms, delta=rule.delta, spread=rule.constant)
    if rule.threshold == "heuristic":
        return heuristic_threshold(family, pulls=time, delta=rule.delta)
    return paper_threshold(
        family, pulls=time, arms=arms, delta=rule.delta, alpha=rule.alpha, constant=rule.constant
    )


def _only(allowed: list[bool]) -> tuple[Real, ...]:
    return tuple(mpmath.mp.zero if ok else mpmath.inf for ok in allowed)


def _tracking_shortfalls(
    family: PreciseFamily, weights: tuple[Real, ...], counts: tuple[int, ...], time: int
) -> tuple[Real, ...]:
    """Scores that agree to the family's digits are tied: rounding w* = 1/3 must not part them."""
    bits = family.accuracy.bits
    scores = [
        mpmath.fsub(weight, mpmath.fdiv(count, time, prec=bits), prec=bits)
        for weight, count in zip(weights, counts, strict=True)
    ]
    top, noise = max(scores), mpmath.ldexp(1, 4 - bits)
    gaps = [mpmath.fsub(top, score, prec=bits) for score in scores]
    return tuple(gap if gap > noise else mpmath.mp.zero for gap in gaps)


def _checked_arms(arms: int) -> int:
    return whole_number("the number of arms", arms, 2, MAX_ARMS)


def _checked_delta(delta: object) -> Exact:
    exact = to_exact(delta)
    if sign_of(exact) <= 0 or sign_of(exact - 1) >= 0:
        raise InputError(f"delta must lie strictly between 0 and 1, not {delta}")
    return exact


def _checked_constant(name: str, constant: object) -> Exact:
    exact = to_exact(constant)
    if sign_of(exact - 1) < 0:
        raise InputError(f"{name} bounds a ratio and its inverse, so it cannot be {constant}")
    return exact


def _checked_reward(family: PreciseFamily, reward: object) -> Exact:
    """A float stands for the value of f that rounds to it."""
    exact = to_exact(reward)
    for value, rounded in zip(family.model.exact_f, family.model.float_f, strict=True):
        if exact == value or (isinstance(reward, float) and reward == rounded):
            return value
    raise InputError(f"the reward {reward} is not a value of f")
