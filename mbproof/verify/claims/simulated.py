"""The claims on whole runs of Track-and-Stop. They are Monte Carlo, so evidence at best.

No finite run can contradict a limit as δ → 0. A limit counts as refuted only if long runs miss it
widely and show no sign of drawing nearer.
"""

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from mbproof.errors import InputError
from mbproof.model.numbers import to_float
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict
from mbproof.verify.case import Case, shared
from mbproof.verify.claim import Judgement, Origin, claim
from mbproof.verify.claims.judging import with_table
from mbproof.verify.claims.monte_carlo import Estimate, judge_frequency
from mbproof.verify.claims.strategy import ALPHA, rule_table

if TYPE_CHECKING:
    from mbproof.bandit.simulation.outcomes import Simulation

_POWERS = (1, 2, 5, 10, 20, 50, 100)  # δ = 10 to the minus these
# Three arms, in hundredths of the range, from the hardest instance to the easiest.
_INSTANCES = ((51, 49, 48), (53, 48, 45), (55, 45, 40), (60, 40, 30), (70, 30, 10), (95, 10, 2))
_LONGEST_TIME = 200
_PULLS = 20_000_000
_LADDER_RUNS = (8, 200)  # the fewest that say anything, and the most that are needed
_ERROR_RUNS = (100, 2_000)
_LONG_RUN = 1_000
_WIDE_MISS = 0.1


@shared
def _arms(case: Case) -> tuple[list[float], float]:
    """The hardest instance whose runs are short enough, and its T*."""
    from mbproof.bandit.allocation import optimal_allocation
    from mbproof.numeric import Family

    family = Family(case.model)
    for shares in _INSTANCES:
        means = [to_float(case.mean_at(Fraction(share, 100))) for share in shares]
        time = float(optimal_allocation(family, means).characteristic_time)
        if time <= _LONGEST_TIME:
            break
    return means, time


@shared
def _simulations(
    case: Case, threshold: str, constant: str, powers: tuple[int, ...], runs: tuple[int, int]
) -> tuple["Simulation", ...]:
    """One for each δ, all on the same rewards, with as many runs as the budget allows."""
    from mbproof.bandit.rule import make_rule
    from mbproof.bandit.simulation import simulate_rules

    rule_table(case)
    means, time = _arms(case)
    settings = {"threshold": threshold, "constant": constant, "sampling": case.stated.sampling}
    rule = make_rule(case.model, 0.1, alpha=ALPHA, **settings)
    scale = float(case.stated.threshold)
    rules = [replace(rule, delta=float(f"1e-{power}"), scale=scale) for power in powers]
    parts = (rule.coefficients(len(means)) for rule in rules)
    lengths = [50 + time * max(1, scale) * (offset + 10 * max(1, slope)) for offset, slope in parts]
    count = int(case.effort * min(runs[1], _PULLS / sum(lengths)))
    if count < runs[0]:
        raise case.over_budget(f"simulating arms with T* = {number_text(time, 4)}")
    cap = int(20 * max(lengths))
    return simulate_rules(case.model, rules, means, count, case.seed, max_pulls=cap)


def _instance(simulation: "Simulation") -> str:
    means = ", ".join(number_text(mean, 12) for mean in simulation.means)
    return f"for means {means} (T* = {number_text(simulation.characteristic_time, 4)})"


def _errors(case: Case, threshold: str) -> Judgement:
    [found] = _simulations(case, threshold, "sharp", _POWERS[:1], _ERROR_RUNS)
    delta, possible = found.rule.delta, found.errors + found.undecided
    scope = f"{_instance(found)} at δ = {number_text(delta, 4)}"
    return judge_frequency(found.errors, possible, found.runs, delta, "erred", scope)


@claim(
    "error-rate", "Track-and-Stop errs with probability at most δ", title="The error probability"
)
def error_rate(case: Case) -> Judgement:
    r"""Track-and-Stop answers wrongly with probability at most $\delta$. We run it with the sharp
    constant, which gives the lowest threshold that the paper allows.
    """
    return _errors(case, "paper")


@claim(
    "mixture-error-rate",
    "The mixture rule errs with probability at most δ",
    Origin.OURS,
    title="The mixture rule’s error probability",
)
def mixture_error_rate(case: Case) -> Judgement:
    r"""Any sampling rule errs with probability at most $\delta$ under the mixture threshold
    $$\beta_{ab}=\log\frac{K-1}{\delta}+2\log\Gamma+r(N_a,\hat\mu_a)+r(N_b,\hat\mu_b).$$
    """
    return _errors(case, "mixture")


def _ladder(case: Case, threshold: str) -> tuple["Simulation", ...]:
    ladder = _simulations(case, threshold, "explicit", _POWERS, _LADDER_RUNS)
    if any(simulation.undecided for simulation in ladder):
        raise case.over_budget(f"a run of over {ladder[0].max_pulls:,} pulls")
    return ladder


def _limit_of_ratio(case: Case, threshold: str, low: float, high: float) -> Judgement:
    """Whether E τ / (T* log(1/δ)) tends to a value from `low` to `high`.

    The slope of E τ between the last two δ has the same limit, without β's constant terms.
    """
    ladder = _ladder(case, threshold)
    before, last = ladder[-2:]
    rise = last.stopping_times - before.stopping_times
    slope = Estimate.of(rise / (last.asymptotic_bound - before.asymptotic_bound))
    ratio = _ratio(last)
    both = ratio, slope
    verdict = Verdict.UNDECIDED
    if any(e.miss(low, high) <= e.margin <= e.mean / 2 for e in both):
        verdict = Verdict.EVIDENCE
    elif last.mean_stopping_time > _LONG_RUN and all(
        e.miss(low, high) > e.sure_margin + _WIDE_MISS * e.mean for e in both
    ):
        verdict = Verdict.REFUTED
    evidence = (
        f"{_instance(last)}, over {last.runs:,} runs with the {threshold} threshold, the ratio is "
        f"{ratio} at δ = 1e-{_POWERS[-1]}, and its slope from 1e-{_POWERS[-2]} is {slope} "
        "(99.9% confidence)"
    )
    return Judgement(verdict, evidence, f"ratio {number_text(ratio.mean, 3)}")


def _ratio(simulation: "Simulation") -> Estimate:
    return Estimate.of(simulation.stopping_times / simulation.asymptotic_bound)


@claim("theorem-1", "Theorem 1: in the limit, E τ is at least T* log(1/δ)", title="Theorem 1")
def theorem_one(case: Case) -> Judgement:
    r"""A strategy that errs with probability at most $\delta$ on every instance has
    $\liminf_{\delta\to0}\mathrm{E}\,\tau/(T^*\log(1/\delta))\ge1$. We try this on the fastest such
    strategy that we have. The slope of $\mathrm{E}\,\tau$ against $T^*\log(1/\delta)$ leaves out
    the constant terms of $\beta$, and so nears the limit sooner than the ratio does.
    """
    return _limit_of_ratio(case, "mixture", 1, math.inf)


@claim("theorem-3", "Theorem 3: in the limit, E τ is at most 4α T* log(1/δ)", title="Theorem 3")
def theorem_three(case: Case) -> Judgement:
    r"""$\limsup_{\delta\to0}\mathrm{E}\,\tau/(T^*\log(1/\delta))\le4\alpha$. As $\beta$ grows like
    $2\log(1/\delta)$, we expect the limit to be 2.
    """
    outcome = _limit_of_ratio(case, "paper", 0, float(4 * ALPHA))
    steps = list(_ladder(case, "paper"))
    with suppress(InputError):
        steps += _ladder(case, "mixture")
    rows = [
        (s.rule.threshold, s.rule.delta, s.mean_stopping_time, _ratio(s).mean, _ratio(s).margin)
        for s in steps
    ]
    return with_table(outcome, ("threshold", "δ", "mean τ", "ratio", "margin"), rows)


@claim(
    "mixture-ratio",
    "Conjecture: the mixture rule’s E τ approaches T* log(1/δ)",
    Origin.OURS,
    title="The mixture rule’s stopping time",
)
def mixture_ratio(case: Case) -> Judgement:
    r"""We expect, but have not proved, that with the mixture threshold
    $\mathrm{E}\,\tau/(T^*\log(1/\delta))\to1$, as that threshold grows like $\log(1/\delta)$.
    """
    # At these δ the log t in β still adds a hundredth or so to the slope.
    return _limit_of_ratio(case, "mixture", 1, 1.02)


@claim("pull-shares", "The shares of the pulls converge to w*", title="The shares of the pulls")
def pull_shares(case: Case) -> Judgement:
    r"""Under the tracking rule, $N_a/t\to w_a^*$ almost surely."""
    ladder = _ladder(case, "paper")
    distances = [
        Estimate.of(np.abs(step.pulls / step.stopping_times[:, None] - step.weights).max(axis=1))
        for step in ladder
    ]
    first, last, longest = distances[0], distances[-1], ladder[-1]
    verdict = Verdict.UNDECIDED
    if last.mean + last.margin < min(first.mean, _WIDE_MISS):
        verdict = Verdict.EVIDENCE
    elif longest.mean_stopping_time > _LONG_RUN and last.mean - last.sure_margin > max(
        _WIDE_MISS, 0.95 * first.mean
    ):
        verdict = Verdict.REFUTED
    evidence = (
        f"{_instance(longest)}, over {longest.runs:,} runs, the greatest distance of a share from "
        f"w* is {first} after about {round(ladder[0].mean_stopping_time):,} pulls, and {last} "
        f"after {round(longest.mean_stopping_time):,} (99.9% confidence)"
    )
    rows = [
        (step.mean_stopping_time, distance.mean, distance.margin)
        for step, distance in zip(ladder, distances, strict=True)
    ]
    outcome = Judgement(verdict, evidence, f"within {number_text(last.mean, 2)}")
    return with_table(outcome, ("mean τ", "distance", "margin"), rows)
