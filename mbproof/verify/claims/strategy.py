"""The claims on the allocation and the stopping rules that need no simulation of the strategy."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import permutations, product
from typing import TYPE_CHECKING

from flint import arb, ctx

from mbproof.bandit import reference
from mbproof.bandit.rule import constant_bound
from mbproof.bounds.enclosure import float_above
from mbproof.model.numbers import (
    Exact,
    as_fraction_if_rational,
    sign_of,
    to_ball,
    to_exact,
    to_float,
)
from mbproof.precise import PreciseFamily
from mbproof.precise.digits import ball_of
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict
from mbproof.verify.case import Case, shared
from mbproof.verify.claim import Judgement, Origin, claim
from mbproof.verify.claims.judging import (
    Bound,
    Equation,
    agreement,
    listed,
    short,
    to_digits,
    with_table,
)
from mbproof.verify.claims.monte_carlo import simulated_crossings
from mbproof.verify.claims.sweep import sums_up_to, sweep

if TYPE_CHECKING:
    from mbproof.bandit.table import RateTable

ALPHA = Fraction(11, 10)
# The deviation bound is nearest to failing with few arms and a large δ.
_ARMS, _DELTA = 2, Fraction(1, 2)
_INTEGRAL_DIGITS = 10
_INTEGRAL_INVERSIONS = 120
_OUTCOMES, _OUTCOME_WORK = 150, 10


@claim(
    "allocation", "w* and T* meet Theorem 1’s optimality conditions", title="The optimal allocation"
)
def allocation(case: Case) -> Judgement:
    r"""With $a$ the best arm and $m_b$ the $w$-weighted mean of $\mu_a$ and $\mu_b$,
    $$\frac1{T^*}=\max_w\min_{b\ne a}\bigl\{w_aD(\mu_a\,\|\,m_b)+w_bD(\mu_b\,\|\,m_b)\bigr\}.$$ At
    the maximiser $w^*$ all these terms are equal, and $\sum_{b\ne
    a}D(\mu_a\,\|\,m_b)/D(\mu_b\,\|\,m_b)=1$.
    """
    case.require_conditions()
    case.afford(70)
    family = PreciseFamily(case.model, ctx.prec // 4)
    means = [case.mean_at(Fraction(share, 20)) for share in (12, 9, 8, 3)]
    weights, time = reference.precise_allocation(family, means)
    shares = ", ".join(number_text(weight, 4) for weight in weights)
    scope = f"for means {listed(means)}, where w* = ({shares}) and T* = {number_text(time, 8)}"
    level = to_ball(case.stated.rate) / to_digits(time, family.digits)
    exact = [to_exact(weight) for weight in weights]
    return agreement(_optimality(case, means, exact, level, family.digits), scope)


def _optimality(
    case: Case, means: list[Exact], weights: list[Exact], level: arb, digits: int
) -> Iterator[Equation]:
    error = Fraction(4, 10**digits)
    balls = [to_ball(weight) * (1 + arb(0, 1) * to_ball(error)) for weight in weights]
    yield sum(balls, arb(0)), arb(1), "the sum of the weights"
    balance, kl = arb(0), case.enclosures.kl_mean
    for arm in range(1, len(means)):
        # D is monotone in the pooled mean, so its values at the ends of that mean's error bound it.
        odds = (weights[arm] / weights[0] * (1 + side * error) for side in (-1, 1))
        low, high = (as_fraction_if_rational((means[0] + x * means[arm]) / (1 + x)) for x in odds)
        best, rival = (kl(mean, low).union(kl(mean, high)) for mean in (means[0], means[arm]))
        yield balls[0] * best + balls[arm] * rival, level, f"arm {arm}’s term against 1/T*"
        balance += best / rival
    yield balance, arb(1), "the sum of the ratios of the KL rates"


@claim(
    "statistic",
    "The statistic Z has the sign of the difference in means",
    title="The stopping statistic",
)
def statistic(case: Case) -> Judgement:
    r"""$Z_{ab}>0$ if and only if $\hat\mu_a>\hat\mu_b$, so the answer is well defined. Moreover
    $|Z_{ab}|=\min_\nu\{N_aD(\hat\mu_a\,\|\,\nu)+N_bD(\hat\mu_b\,\|\,\nu)\}$.
    """
    case.require_conditions()
    case.afford(8)
    arms = [(n, case.mean_at(Fraction(share))) for n, share in ((3, "1"), (40, "3/5"), (7, "0"))]
    scope = (
        f"for each ordered pair of the means {listed(mean for _, mean in arms)}: Z has the sign of "
        "their difference, and its size is the least sum of KL rates to one member"
    )
    return agreement(_statistics(case, arms), scope)


def _statistics(case: Case, arms: list[tuple[int, Exact]]) -> Iterator[Equation]:
    """N_a D(x‖ν) + N_b D(y‖ν) − (N_a + N_b) D(pooled‖ν) is |Z| whatever ν is."""
    for (first, x), (second, y) in permutations(arms, 2):
        found = to_digits(reference.statistic(case.precise, first, x, second, y), 38)
        pooled = as_fraction_if_rational((first * x + second * y) / (first + second))
        for theta in case.thetas:
            apart = first * case.divergence(x, theta) + second * case.divergence(y, theta)
            size = apart - (first + second) * case.divergence(pooled, theta)
            stated = found * to_ball(case.stated.rate)
            yield stated, sign_of(x - y) * size, f"Z for the means {short(x)} and {short(y)}"


@claim(
    "uniform-deviation",
    "An arm’s N·D ever passes β/2 with probability at most δ/K",
    title="The uniform deviation bound",
)
def uniform_deviation(case: Case) -> Judgement:
    r"""Under any sampling rule, $\Pr(\exists t:N_aD(\hat\mu_a\,\|\,\mu_a)\ge\beta/2)\le\delta/K$.
    As $\beta$ grows with $t$, the worst rule pulls only that arm.
    """
    # The sum over n of the exact probabilities bounds it from above, and each one from below.
    case.require_conditions()
    constant = constant_bound(case.model, "sharp")
    offset, slope = _half_threshold(case, constant)
    swept = sweep(case, 1)
    # An arm has made n transitions at t = n + 1 at the earliest.
    levels = [offset + slope * arb(n + 1).log() for n in range(1, swept.steps + 1)]
    # The tails on one side are nested, so the greatest is the probability of crossing at n.
    crossing: dict[tuple[Fraction, str], dict[tuple[int, bool], arb]] = defaultdict(dict)
    allowed = to_ball(_DELTA / _ARMS)
    for at in swept.deviations:
        if at.exponent < levels[at.n - 1]:
            continue
        for state, tail in zip(case.model.states, at.tails, strict=True):
            if at.exponent >= levels[at.n - 1] and tail > allowed:
                where = f"at θ = {at.theta}, n = {at.n}, from state {state}"
                found = f"{where}, the probability is already {number_text(tail, 4)}"
                return Judgement(Verdict.REFUTED, f"{found}, above δ/K = {_DELTA / _ARMS}")
            by_time = crossing[at.theta, state]
            by_time[at.n, at.lower] = by_time.get((at.n, at.lower), arb(0)).max(tail)
    totals = [sum(by_time.values(), arb(0)) for by_time in crossing.values()]
    setting = f"δ = {_DELTA}, K = {_ARMS}, α = {ALPHA} and C = {number_text(constant, 6, 'up')}"
    if not any(total > 0 for total in totals) or not all(total <= allowed for total in totals):
        return simulated_crossings(case, (offset, slope), float(_DELTA / _ARMS), setting)
    greatest = max(totals, key=arb.mid)
    evidence = (
        f"with {setting}, under any sampling rule, from every start and for θ = "
        f"{listed(case.thetas)}, the probability within an arm’s first {swept.steps} transitions "
        f"is at most {number_text(greatest, 4, 'up')}, by exact tails"
    )
    share = float_above(greatest / allowed)
    return Judgement(Verdict.CERTIFIED, evidence, f"{number_text(share, 2)} of δ/K", share=share)


def _half_threshold(case: Case, constant: float) -> tuple[arb, arb]:
    """The constant term of β/2, and its coefficient of log t."""
    if math.isinf(constant):
        raise case.over_budget("a finite bound on C*")
    factor = 2 * ALPHA * _ARMS * (Fraction(constant) * case.stated.constant) ** 2 / (ALPHA - 1)
    scale = to_ball(case.stated.threshold)
    return scale * to_ball(factor / _DELTA).log(), scale * to_ball(ALPHA)


@claim(
    "mixture-martingale",
    "The mixture W has mean 1, and is at least exp(n D − r)/Γ",
    Origin.OURS,
    title="The mixture martingale",
)
def mixture_martingale(case: Case) -> Judgement:
    r"""Let $F$ be the arcsine law on $(m,M)$, and $r(n,x)=-\log\int e^{-nD(x\,\|\,\nu)}\,dF(\nu)$.
    The mixture $W_n$ of the likelihood ratios over $F$ has mean 1, and $W_n\ge
    e^{nD(\hat\mu\,\|\,\mu)-r(n,\hat\mu)}/\Gamma$.
    """
    case.require_conditions()
    model, theta = case.model, case.thetas[len(case.thetas) // 2 + 1]
    case.afford(_INTEGRAL_INVERSIONS + _OUTCOME_WORK * model.support.sum() / case.inversion_work)

    def outcomes(n: int) -> int:
        return model.size**2 * (sums_up_to(model, n - 1) - sums_up_to(model, n - 2))

    n = 1 + bisect_right(range(2, 8 + 12 * case.thorough), _OUTCOMES * case.effort, key=outcomes)
    law = reference.mixture_martingale(PreciseFamily(model, _INTEGRAL_DIGITS), theta, n)
    scope = f"over all {law.outcomes:,} outcomes at θ = {theta} and n = {n}"
    error = 10.0 ** (2 - _INTEGRAL_DIGITS)
    for state, mean in zip(model.states, law.means, strict=True):
        if not abs(float(mean) - 1) <= error:
            return Judgement(Verdict.REFUTED, f"{scope}, the mean from {state} is {float(mean)}")
    bound = Bound.of(case.constants.spread, case.stated.constant)
    share = 1 / (ball_of(law.least_ratio) * bound.least)
    tightest = f"the lower bound reaches {number_text(share, 4)} of W"
    if share > bound.uncertainty * (1 + error):
        return Judgement(Verdict.REFUTED, f"{scope}, {tightest}")
    if share > 1 + error:
        return Judgement(Verdict.UNDECIDED, "the enclosure of Γ is too wide to decide")
    evidence = f"{scope}, each start’s mean equals 1, to {_INTEGRAL_DIGITS - 2} digits"
    return Judgement(
        Verdict.CHECKED,
        f"{evidence}, and {tightest}",
        f"{number_text(share, 4)} of W",
        share=float(share),
    )


@shared
def rule_table(case: Case) -> "RateTable":
    """The KL rates that the stopping rule works with; some chains are too extreme to have them."""
    from mbproof.bandit.table import table_of

    case.require_conditions()
    case.afford(_INTEGRAL_INVERSIONS / 10)
    return table_of(case.model)


@claim(
    "mixture-penalty",
    "The mixture threshold’s penalty r is never underestimated",
    Origin.OURS,
    title="The mixture penalty",
)
def mixture_penalty(case: Case) -> Judgement:
    r"""The sum that stands in for $r(n,x)$ in the mixture threshold is an upper bound on it."""
    case.require_conditions()
    counts = (100, 1, 10**4, *((10, 10**6) if case.thorough else ()))
    points = list(product(counts, map(Fraction, ("1/2", "1", "1/10", "0"))))
    points = points[: case.afford(_INTEGRAL_INVERSIONS, len(points))]
    family, rows = PreciseFamily(case.model, _INTEGRAL_DIGITS), []
    for n, share in points:
        mean = to_float(case.mean_at(share))
        used = rule_table(case).penalty(n, mean) * float(case.stated.threshold)
        true = float(reference.mixture_penalty(family, n, mean))
        if not used >= true * (1 - 1e-8):
            found = f"r({n}, {number_text(mean, 4)}) is {number_text(true, 8)}"
            return Judgement(Verdict.REFUTED, f"{found}; in use, {number_text(used, 8)}")
        rows.append((n, mean, true, used))
    gaps = [used - true for *_, true, used in rows]
    evidence = (
        f"at {len(rows)} points (n, x), against the integral to {_INTEGRAL_DIGITS - 2} digits, the "
        f"r in use is higher by {number_text(min(gaps), 3)} to {number_text(max(gaps), 3)}"
    )
    outcome = Judgement(Verdict.CHECKED, evidence, f"{number_text(min(gaps), 3)} above")
    return with_table(outcome, ("n", "x", "true r", "r in use"), sorted(rows))
