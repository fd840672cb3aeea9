"""What Monte Carlo may conclude."""

from scipy.special import betaincinv

from mbproof.report.verdict import Verdict
from mbproof.verify.claim import Judgement

# Intervals that are shown miss with this probability; a refutation is wrong with the second.
EVIDENCE_RISK = 1e-3
REFUTATION_RISK = 1e-9


def judge_frequency(
    sure: int, possible: int, runs: int, allowed: float, event: str, scope: str
) -> Judgement:
    """The verdict on "the event's probability is at most `allowed`", by exact binomial bounds.

    It happened in `sure` of the runs, and may have in `possible` of them.
    """
    unknown = f" ({possible - sure:,} more were undecided)" if possible > sure else ""
    found = f"{scope}, {sure:,} of {runs:,} runs {event}{unknown}"
    if sure and betaincinv(sure, runs - sure + 1, REFUTATION_RISK) > allowed:
        odds = f"a probability of {allowed:g} gives so many less than once in 1e9"
        return Judgement(Verdict.REFUTED, f"{found}; {odds}")
    high = betaincinv(possible + 1, runs - possible, 1 - EVIDENCE_RISK) if possible < runs else 1
    evidence = (
        f"{found}; at {1 - EVIDENCE_RISK:.1%} confidence the probability is at most "
        f"{high:.2g}, where {allowed:g} is allowed"
    )
    verdict = Verdict.EVIDENCE if high <= allowed else Verdict.UNDECIDED
    return Judgement(verdict, evidence, f"{sure:,} in {runs:,} runs")
