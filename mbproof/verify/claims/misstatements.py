"""Statements of the paper that do not hold as written, each with a computed counterexample.

The user's model is tried first. Where it is no counterexample, a standard one is computed.
"""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from flint import arb

from mbproof.errors import InputError
from mbproof.model import Model, load
from mbproof.model.numbers import Exact, ranks, sign_of
from mbproof.model.precision import TooCoarse
from mbproof.precise.digits import ball_of
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict
from mbproof.verify.case import Case, NotApplicable
from mbproof.verify.claim import Judgement, Origin, claim
from mbproof.verify.claims.judging import Bound, listed, short
from mbproof.verify.claims.tails import stationary_study

_NO_COUNTEREXAMPLE = Judgement(Verdict.UNDECIDED, "no counterexample was found")


@claim(
    "markov-iff-injective",
    "The rewards are Markov if and only if f is injective",
    Origin.MISSTATEMENT,
    needs_values=False,
    title="The Markov property of rewards",
)
def markov_iff_injective(case: Case) -> Judgement:
    r"""The paper says that the rewards form a Markov chain if and only if $f$ is injective. Only
    the “if” holds: they do so whenever $P$ is lumpable over the level sets of $f$.
    """
    candidates = {"land_of_oz with f = (0, 1, 0)": load("land_of_oz", f=[0, 1, 0])}
    if case.model.has_values and case.model.size <= 100:
        candidates = {"this model": case.model} | candidates
    for name, model in candidates.items():
        rows = reward_chain(model)
        if rows and len(rows) < model.size:
            matrix = f", with rows ({'), ('.join(map(listed, rows))})" if len(rows) <= 3 else ""
            evidence = (
                f"in {name}, {model.size} states share {len(rows)} rewards, yet the law of the "
                f"next reward depends on the last reward alone, exactly{matrix}"
            )
            about = "" if model is case.model else name
            return Judgement(Verdict.REFUTED, evidence, "a lumpable chain", about=about)
    return _NO_COUNTEREXAMPLE


def reward_chain(model: Model) -> list[list[Exact]] | None:
    """The rewards' own transition matrix, if states with one reward agree on the next reward."""
    levels = ranks(model.exact_f)
    rows: dict[int, list[Exact]] = {}
    for level, row in zip(levels, model.exact_P, strict=True):
        law: list[Exact] = [Fraction(0)] * (max(levels) + 1)
        for target, probability in zip(levels, row, strict=True):
            law[target] += probability
        if any(sign_of(a - b) for a, b in zip(rows.setdefault(level, law), law, strict=True)):
            return None
    return [rows[level] for level in sorted(rows)]


@claim(
    "dominates",
    "Theorem 2 dominates the earlier bounds",
    Origin.MISSTATEMENT,
    False,
    title="Dominance over earlier bounds",
)
def dominates(case: Case) -> Judgement:
    r"""The paper says that Theorem 2 dominates the earlier bounds. That is true of its exponent,
    but not of its value. On two states with $P(0,1)+P(1,0)<1$, started from $\pi$, León and
    Perron’s bound has the same exponent and the prefactor 1. We use it in the form of “mbproof
    tail”.
    """
    if case.model.has_values:
        with suppress(NotApplicable, InputError, TooCoarse):
            if found := smaller_bound(case, "in this model"):
                return found
    standard = case.about(load("two_state"))
    found = smaller_bound(standard, "in two_state with p = 3/10, q = 2/5")
    return replace(found, about="two_state") if found else _NO_COUNTEREXAMPLE


def smaller_bound(case: Case, place: str) -> Judgement | None:
    """León and Perron's bound, where it is below both 1 and Theorem 2 with the best constant."""
    case.require_conditions()
    study, rate = stationary_study(case)
    rival, n = study.bounds["leon_perron"], study.n
    if not rival.applies or n is None:
        return None
    theirs = ball_of(rival.at(n))
    ours = Bound.of(case.constants.sharp, case.stated.constant).least * (-n * rate).exp()
    if not theirs < ours.min(arb(1)):
        return None
    evidence = (
        f"{place}, from π, for mean {'≤' if study.lower else '≥'} {short(study.mean)} at "
        f"n = {n:,}, León and Perron’s bound is {number_text(theirs, 4)}, and Theorem 2’s with "
        f"the least constant C* is {number_text(ours, 4)}"
    )
    return Judgement(Verdict.REFUTED, evidence, f"{number_text(ours / theirs, 3)} × León–Perron")
