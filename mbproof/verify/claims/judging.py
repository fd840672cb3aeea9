"""From balls to verdicts. A refutation needs balls that are apart, so rounding causes none."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from flint import arb

from mbproof.bounds.enclosure import Enclosure
from mbproof.model.numbers import Exact, exact_text, to_ball
from mbproof.model.precision import TooCoarse
from mbproof.precise.digits import Real, around, ball_of
from mbproof.report.numbers import number_text
from mbproof.report.verdict import Verdict
from mbproof.verify.claim import Judgement, Measurements

DIGITS = 30
_LEAST_DIGITS = 3
_SHORT = 14
_STRONGEST_FIRST = (
    Verdict.PROVED,
    Verdict.CERTIFIED,
    Verdict.CHECKED,
    Verdict.EVIDENCE,
    Verdict.NOT_APPLICABLE,
    Verdict.UNDECIDED,
    Verdict.REFUTED,
)

# One side, the other side, and where: the sides of an equation.
Equation = tuple[arb, arb, str]


def weakest(*outcomes: Judgement) -> Judgement:
    """The weakest verdict, with the evidence of all unless one of them is a refutation."""
    found = max(outcomes, key=lambda outcome: _STRONGEST_FIRST.index(outcome.verdict))
    if found.verdict is Verdict.REFUTED:
        return found
    evidence = "; ".join(outcome.evidence for outcome in outcomes)
    return replace(
        found, evidence=evidence, tightness=outcomes[0].tightness, share=outcomes[0].share
    )


def agreement(equations: Iterable[Equation], scope: str) -> Judgement:
    """Both sides of each equation to `DIGITS` digits. Sides that are 0 must be exactly 0."""
    count = 0
    for left, right, where in equations:
        if not left.overlaps(right):
            digits = 6 + max(0, -int(log10(abs(left - right) / abs(left).max(abs(right)))))
            sides = f"{number_text(left, digits)} is not {number_text(right, digits)}"
            return Judgement(Verdict.REFUTED, f"{where}: {sides}")
        if not abs(left - right) <= abs(right) / 10**DIGITS:
            raise TooCoarse
        count += 1
    if not count:
        return Judgement(Verdict.UNDECIDED, f"there was nothing to compare {scope}")
    return Judgement(Verdict.CHECKED, f"{count:,} equations hold to {DIGITS} digits {scope}")


@dataclass(frozen=True)
class Bound:
    """A stated constant of which only an enclosure is known.

    What holds with `least` holds with the constant. What fails by a factor of over `uncertainty`
    fails with the constant too.
    """

    least: arb
    uncertainty: arb

    @classmethod
    def of(cls, enclosure: Enclosure, factor: Fraction, power: int = 1) -> "Bound":
        least = arb(max(1.0, enclosure.lower))
        finite = math.isfinite(enclosure.upper)
        uncertainty = (arb(enclosure.upper) / least) ** power if finite else arb.pos_inf()
        return cls((least * to_ball(factor)) ** power, uncertainty)


class Peak:
    """The greatest of many ratios of a quantity to its bound, and where it is."""

    def __init__(self) -> None:
        self.count, self.value = 0, arb(0)
        self.where: object = None
        self._height = arb(-1)

    def add(self, ratio: arb, where: object) -> None:
        if not ratio.is_finite():
            raise TooCoarse
        self.count += 1
        self.value = self.value.max(ratio)
        # Of cases that tie but for rounding, the first stands.
        if ratio > self._height:
            self._height, self.where = ratio, where

    def judge(self, what: str, scope: str, uncertainty: arb | None = None) -> Judgement:
        """The verdict on "every ratio is at most 1". `what` names the quantity."""
        if not self.count:
            return Judgement(Verdict.UNDECIDED, f"no case arose {scope}")
        share, gap = number_text(self.value, 4), abs(self.value - 1)
        if 0 < gap < 1e-3:
            share = f"(1 {'+' if self.value > 1 else '−'} {number_text(gap, 2)})"
        if self.value > (1 if uncertainty is None else uncertainty):
            excess = f"{what} is {share} times its bound at {self.where}"
            return Judgement(Verdict.REFUTED, excess, f"{share} × bound")
        cases = f"{self.count:,} cases {scope}"
        if self.value <= 1:
            tightest = f"{what} reaches {share} of its bound at {self.where}"
            return Judgement(
                Verdict.CERTIFIED,
                f"{cases}; {tightest}",
                f"{share} of the bound",
                share=float(self.value),
            )
        if self.value.rel_accuracy_bits() < 60:
            raise TooCoarse
        digits = min(DIGITS, math.floor(-log10(self.value.upper() - 1)))
        if digits < _LEAST_DIGITS:
            reason = f"the enclosure of the constant is too wide to decide {self.where}"
            return Judgement(Verdict.UNDECIDED, reason)
        tie = f"{what} equals its bound to {digits} digits at {self.where}, and is nowhere higher"
        return Judgement(Verdict.CHECKED, f"{cases}; {tie}", "equality", share=1.0)


def with_table(
    outcome: Judgement, columns: Iterable[str], rows: Iterable[Iterable[Any]]
) -> Judgement:
    return replace(outcome, table=Measurements(tuple(columns), tuple(map(tuple, rows))))


def to_digits(value: Real, digits: int) -> arb:
    """The ball around a result of the precise tier that has this many right digits."""
    return around(ball_of(value), ball_of(value) / 10**digits)


def log10(ball: arb) -> float:
    return float(ball.mid().log() / arb(10).log())


def short(value: Exact) -> str:
    """Exact if that is brief, else about."""
    text = exact_text(value)
    if len(text) <= _SHORT:
        return text
    rounded = number_text(value, 12)
    return rounded if Fraction(rounded) == value else f"about {rounded}"


def listed(values: Iterable[Exact]) -> str:
    return ", ".join(map(short, values))


def interval(enclosure: Enclosure) -> str:
    """As "= x" or "in [a, b]", rounded outward."""
    ends = number_text(enclosure.lower, 6, "down"), number_text(enclosure.upper, 6, "up")
    return (
        f"= {ends[0]}" if ends[0] == ends[1] else f"in [{ends[0]}, {ends[1]}]".replace("inf", "∞")
    )
