"""The claims on tails: Theorem 2, its rivals, and our pointwise bound."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache, reduce
from itertools import permutations

import numpy as np
from flint import arb, arb_mat

from mbproof.bounds.routes.enclosure import TailEnclosure
from mbproof.bounds.study import Study, study_tail
from mbproof.model.numbers import Exact, to_ball, to_float
from mbproof.precise.digits import accurate, ball_of
from mbproof.report.numbers import number_text, rounded
from mbproof.verify.case import Case, shared
from mbproof.verify.claim import Judgement, Origin, claim
from mbproof.verify.claims.family import EQUAL_ROWS, independent_case
from mbproof.verify.claims.judging import (
    Bound,
    Equation,
    Peak,
    agreement,
    listed,
    short,
    to_digits,
    weakest,
    with_table,
)
from mbproof.verify.claims.sweep import Deviation, Place, Sweep, sweep

_EARLIER = ("gillman", "lezaud", "leon_perron", "fan_jiang_sun", "types")
_BOUND_DIGITS = 22  # of a prefactor or a rate from `tail_bounds`
_MARTINGALE_STEPS = 10

# The prefactor from each start; None for a case that the claim does not cover.
Prefactors = Callable[[Deviation], list[arb] | None]


def _against_tails(
    case: Case, swept: Sweep, prefactors: Prefactors, uncertainty: arb | None = None
) -> Judgement:
    """Tail ≤ prefactor · exp(−n D), with the worst start's ratios at the last n as the table."""
    peak, rate = Peak(), to_ball(case.stated.rate)
    last: dict[tuple[Fraction, float], float] = defaultdict(float)
    thetas = set()
    for deviation in swept.deviations:
        factors = prefactors(deviation)
        if factors is None:
            continue
        thetas.add(deviation.theta)
        growth = (rate * deviation.exponent).exp()
        for state, tail, factor in zip(case.model.states, deviation.tails, factors, strict=True):
            ratio = tail * growth / factor
            peak.add(ratio, Place(deviation, state))
            if deviation.n == swept.steps:
                key = deviation.theta, to_float(deviation.mean)
                last[key] = max(last[key], min(float(ratio), 1e300))
    rows = [(short(theta), swept.steps, mean, last[theta, mean]) for theta, mean in sorted(last)]
    outcome = peak.judge("the tail", swept.scope(sorted(thetas)), uncertainty)
    return with_table(outcome, ("θ", "n", "mean", "tail / bound"), rows)


@claim("theorem-2", "Theorem 2: a member’s tail is at most C² exp(−n D)", title="Theorem 2")
def theorem_two(case: Case) -> Judgement:
    r"""Under $P_\theta$, from any start, for $\mu$ in $[\mu(\theta),M]$ and any $C\ge C^*$,
    $$\Pr(S_n\ge n\mu)\le C^2e^{-nD(\mu\,\|\,\mu(\theta))},$$ and likewise for the lower tail.
    Between attainable means the tail is constant and the bound is higher, so those means decide all
    others.
    """
    case.require_conditions()
    swept, bound = sweep(case, 1), Bound.of(case.constants.sharp, case.stated.constant, 2)
    factors = [bound.least] * case.model.size
    outcome = _against_tails(case, swept, lambda _: factors, bound.uncertainty)
    return replace(outcome, evidence=f"with C = C*, {outcome.evidence}")


@claim(
    "theorem-2-generator",
    "Under P itself, Theorem 2 holds with C in place of C²",
    title="The tail under P itself",
)
def theorem_two_at_zero(case: Case) -> Judgement:
    r"""At $\theta=0$, Theorem 2 holds with the prefactor $C$."""
    case.require_conditions()
    swept, bound = sweep(case, 1), Bound.of(case.constants.sharp, case.stated.constant)
    factors = [bound.least] * case.model.size
    outcome = _against_tails(
        case, swept, lambda at: None if at.theta else factors, bound.uncertainty
    )
    return replace(outcome, evidence=f"with C = C*, {outcome.evidence}", table=None)


@claim(
    "cramer-chernoff",
    "Equal rows give the Cramér–Chernoff bound exp(−n D)",
    title="The Cramér–Chernoff bound",
)
def cramer_chernoff(case: Case) -> Judgement:
    r"""If the rows of $P$ are equal, Theorem 2 holds with the prefactor 1."""
    equal, note = independent_case(case)
    factors = [to_ball(case.stated.constant)] * case.model.size
    outcome = _against_tails(equal, sweep(equal, 0.15), lambda _: factors)
    about = "" if equal is case else EQUAL_ROWS
    return replace(outcome, evidence=f"{note}: {outcome.evidence}", table=None, about=about)


@claim(
    "pointwise-bound",
    "A tail is at most (h(x)/min h) exp(−n D), for every P",
    Origin.OURS,
    title="The pointwise bound",
)
def pointwise_bound(case: Case) -> Judgement:
    r"""For every irreducible $P$, with $\mu=\mu(\lambda)\ge\mu(\theta)$ and $h=v_\lambda/v_\theta$,
    the tail under $P_\theta$ from $x$ is at most $(h(x)/\min h)\,e^{-nD(\mu\,\|\,\mu(\theta))}$;
    likewise the lower tail. It is checked at the means that some member has.
    """
    swept, enclosures, factor = sweep(case, 1), case.enclosures, to_ball(case.stated.constant)

    @cache
    def right_vector(mean: Exact) -> list[arb]:
        return enclosures.tilt(enclosures.dual(mean).theta).vectors[1]

    def prefactors(at: Deviation) -> list[arb] | None:
        if at.mean in case.model.mean_range:
            return None
        pairs = zip(right_vector(at.mean), case.member(at.theta).right_vector, strict=True)
        ratios = [accurate(new / old, 64) for new, old in pairs]
        least = reduce(arb.min, ratios)
        return [factor * ratio / least for ratio in ratios]

    return _against_tails(case, swept, prefactors)


@claim(
    "likelihood-ratio",
    "The likelihood ratio of two members is a martingale",
    Origin.OURS,
    title="The likelihood ratio",
)
def likelihood_ratio(case: Case) -> Judgement:
    r"""With $h=v_\lambda/v_\theta$, the likelihood ratio of $P_\lambda$ to $P_\theta$ is
    $$\Lambda_n(\lambda)=e^{(\lambda-\theta)S_n-n(A(\lambda)-A(\theta))}\,h(X_n)/h(X_0),$$ a
    martingale with mean 1 under $P_\theta$.
    """
    scope = f"for each pair from {listed(case.thetas)}: each transition, and the mean at n = "
    return agreement(_likelihood_ratios(case), f"{scope}{_MARTINGALE_STEPS}")


def _likelihood_ratios(case: Case) -> Iterator[Equation]:
    case.afford(3)
    size, edges = case.model.size, np.argwhere(case.model.support).tolist()
    for theta, lam in permutations(case.thetas, 2):
        old, new, at = case.member(theta), case.member(lam), f"θ = {theta}, λ = {lam}"
        drift = (new.log_perron - old.log_perron) * to_ball(case.stated.rate)
        gains = [(to_ball((lam - theta) * reward) - drift).exp() for reward in case.model.exact_f]
        h = [b / a for a, b in zip(old.right_vector, new.right_vector, strict=True)]
        step = arb_mat(size, size)
        for x, y in edges:
            step[x, y] = old.transition[x, y] * gains[y]
            yield step[x, y] * h[y] / h[x], new.transition[x, y], f"a transition at {at}"
        means = arb_mat(size, 1, h)
        for _ in range(_MARTINGALE_STEPS):
            means = step * means
        for mean, start in zip(means.entries(), h, strict=True):
            yield mean / start, arb(1), f"the martingale's mean at {at}"


def _enclosed(tail: Fraction | TailEnclosure) -> arb:
    if isinstance(tail, Fraction):
        return to_ball(tail)
    return ball_of(tail.lower).union(ball_of(tail.upper))


@shared
def stationary_study(case: Case) -> tuple[Study, arb]:
    """Every bound on one tail under P from π, at the n where nD is about 20; and that D."""
    mean, lower = case.deviation()
    case.afford(6)
    rate = accurate(case.divergence(mean, Fraction(0)), 80)
    n = int(rounded(min(max(10, float(20 / rate)), 1e9), 1))
    return replace(study_tail(case.model, mean, 0, "stationary", lower=lower), n=n), rate


@claim(
    "earlier-bounds",
    "The earlier bounds hold, and none has a larger exponent",
    title="The earlier bounds",
)
def earlier_bounds(case: Case) -> Judgement:
    r"""The bounds of Gillman, of Lezaud, of León and Perron, and by counting types, and the later
    one of Fan, Jiang and Sun, have exponents no larger than Theorem 2’s. Each is taken only where
    its hypotheses hold, in the form that “mbproof tail” documents.
    """
    study, rate = stationary_study(case)
    assert study.n is not None
    bounds = [study.bounds[key] for key in _EARLIER if study.bounds[key].applies]
    exponents, values = Peak(), Peak()
    for bound in bounds:
        stated = to_digits(bound.rate, _BOUND_DIGITS) * to_ball(case.stated.rate)
        exponents.add(stated / rate, f"“{bound.name}”")
    for n, tail in study.curve(study.n).items():
        for bound in bounds:
            stated = to_digits(bound.at(n), _BOUND_DIGITS) * to_ball(case.stated.constant)
            values.add(_enclosed(tail) / stated, f"n = {n:,} for “{bound.name}”")
    event = f"mean {'≤' if study.lower else '≥'} {short(study.mean)}"
    outcome = weakest(
        values.judge("the tail", f"of {event} under P from π"),
        exponents.judge("the largest", "of an exponent against D"),
    )
    rows = [
        (b.name, number_text(ball_of(b.rate) / rate, 4), number_text(b.at(study.n), 4, "up"))
        for b in study.bounds.values()
        if b.applies
    ]
    columns = "bound", "exponent / D", f"value at n = {study.n:,}"
    return replace(with_table(outcome, columns, rows), study=study)
