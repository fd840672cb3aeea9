"""What Monte Carlo may conclude, and the uniform deviation bound by simulation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from flint import arb
from numpy.typing import NDArray

from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict
from mbproof.verify.case import Case
from mbproof.verify.claim import Judgement

# Intervals that are shown miss with this probability; a refutation is wrong with the second.
EVIDENCE_RISK = 1e-3
REFUTATION_RISK = 1e-9
_RUNS, _STEPS, _GRID = 500, 10_000, 500


def judge_frequency(
    sure: int, possible: int, runs: int, allowed: float, event: str, scope: str
) -> Judgement:
    """The verdict on "the event's probability is at most `allowed`", by exact binomial bounds.

    It happened in `sure` of the runs, and may have in `possible` of them.
    """
    from scipy.special import betaincinv

    unknown = f" ({possible - sure:,} more were undecided)" if possible > sure else ""
    found = f"{scope}, {sure:,} of {runs:,} runs {event}{unknown}"
    if sure and betaincinv(sure, runs - sure + 1, REFUTATION_RISK) > allowed:
        odds = f"a probability of {number_text(allowed)} gives so many less than once in 1e9"
        return Judgement(Verdict.REFUTED, f"{found}; {odds}")
    high = betaincinv(possible + 1, runs - possible, 1 - EVIDENCE_RISK) if possible < runs else 1
    evidence = (
        f"{found}; at {1 - EVIDENCE_RISK:.1%} confidence the probability is at most "
        f"{number_text(high, 2, 'up')}, where {number_text(allowed)} is allowed"
    )
    verdict = Verdict.EVIDENCE if high <= allowed else Verdict.UNDECIDED
    return Judgement(verdict, evidence, f"{sure:,} in {runs:,} runs")


@dataclass(frozen=True)
class Estimate:
    """A mean, with Student's margins for evidence and for a refutation."""

    mean: float
    margin: float
    sure_margin: float

    @classmethod
    def of(cls, samples: NDArray[np.float64]) -> "Estimate":
        from scipy.special import stdtrit

        error = float(samples.std(ddof=1)) / math.sqrt(len(samples))
        risks = EVIDENCE_RISK / 2, REFUTATION_RISK
        margins = (-error * float(stdtrit(len(samples) - 1, risk)) for risk in risks)
        return cls(float(samples.mean()), *margins)

    def miss(self, low: float, high: float) -> float:
        return max(low - self.mean, self.mean - high)

    def __str__(self) -> str:
        return f"{number_text(self.mean, 3)} ± {number_text(self.margin, 2)}"


def walks(case: Case, runs: int) -> Iterator[NDArray[np.int64]]:
    """The states of so many runs under P, step by step. They start from each state in turn."""
    cumulative, random = case.model.float_P.cumsum(axis=1), np.random.default_rng(case.seed)
    cumulative /= cumulative[:, -1:]
    states = np.arange(runs) % case.model.size
    while True:
        yield states
        states = (cumulative[states] <= random.random((runs, 1))).sum(axis=1)


def simulated_crossings(
    case: Case, level: tuple[arb, arb], allowed: float, setting: str
) -> Judgement:
    """How often n D passes level[0] + level[1] log(n + 1), under P from each state in turn."""
    from mbproof.numeric import Family

    case.afford(_GRID / 100)
    model, family = case.model, Family(case.model)
    (low, high), centre = family.mean_range, float(family.mean(0.0))
    grid = np.unique([centre, *np.linspace(low, high, _GRID + 1)])
    rates = np.asarray(family.conjugate(grid))
    steps, (offset, slope) = int(_STEPS * case.effort), map(float, level)
    if steps * rates.max() < offset + slope * np.log(steps + 1):
        reason = f"no path of up to {steps:,} transitions can reach the threshold"
        return Judgement(
            Verdict.UNDECIDED, f"{reason}, and longer ones are over the budget of work"
        )
    totals = np.zeros(_RUNS)
    nearest, counts, means = np.full(_RUNS, -np.inf), np.ones(_RUNS), np.full(_RUNS, centre)
    for n, states in enumerate(islice(walks(case, _RUNS), 1, steps + 1), 1):
        totals += model.float_f[states] - low
        mean = np.minimum(low + totals / n, high)
        excess = n * np.interp(mean, grid, rates) - offset - slope * np.log(n + 1)
        closer = excess > nearest
        nearest[closer], counts[closer], means[closer] = excess[closer], n, mean[closer]
    # Chords of the convex D overstate it, so only the true D may count against the claim.
    maybe = nearest >= 0
    true = counts[maybe] * family.conjugate(means[maybe])
    sure = int(np.sum(true >= offset + slope * np.log(counts[maybe] + 1)))
    scope = f"with {setting}, under P, over {steps:,} transitions"
    return judge_frequency(sure, int(maybe.sum()), _RUNS, allowed, "passed the threshold", scope)
