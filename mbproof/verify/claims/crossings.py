"""The uniform deviation bound by Monte Carlo, where exact tails stop short of the threshold."""

import numpy as np
from flint import arb

from mbproof.numeric import Family
from mbproof.report.verdict import Verdict
from mbproof.verify.case import Case
from mbproof.verify.claim import Judgement
from mbproof.verify.claims.frequency import judge_frequency

_RUNS = 500
_STEPS = 10_000
_GRID = 500


def simulated_crossings(
    case: Case, level: tuple[arb, arb], allowed: float, setting: str
) -> Judgement:
    """How often n D passes level[0] + level[1] log(n + 1), under P from each state in turn."""
    case.afford(_GRID / 100)
    model, family, random = case.model, Family(case.model), np.random.default_rng(case.seed)
    (low, high), centre = family.mean_range, float(family.mean(0.0))
    grid = np.unique([centre, *np.linspace(low, high, _GRID + 1)])
    rates = np.asarray(family.conjugate(grid))
    steps, (offset, slope) = int(_STEPS * case.effort), map(float, level)
    if steps * rates.max() < offset + slope * np.log(steps + 1):
        reason = f"no path of up to {steps:,} transitions can reach the threshold"
        return Judgement(
            Verdict.UNDECIDED, f"{reason}, and longer ones are past the budget of work"
        )
    cumulative = model.float_P.cumsum(axis=1)
    cumulative /= cumulative[:, -1:]
    states, totals = np.arange(_RUNS) % model.size, np.zeros(_RUNS)
    nearest, counts, means = np.full(_RUNS, -np.inf), np.ones(_RUNS), np.full(_RUNS, centre)
    for n in range(1, steps + 1):
        states = (cumulative[states] <= random.random((_RUNS, 1))).sum(axis=1)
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
