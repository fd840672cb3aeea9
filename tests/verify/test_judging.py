"""Balls and counts earn only the verdict that they show."""

import math
from fractions import Fraction

import pytest
from flint import arb

from mbproof import Verdict
from mbproof.bounds.enclosure import Enclosure
from mbproof.model.precision import TooCoarse, working_bits
from mbproof.verify.claims.judging import Bound, Peak, agreement, interval
from mbproof.verify.claims.monte_carlo import judge_frequency


@pytest.fixture(autouse=True)
def enough_bits():
    with working_bits(192):
        yield


@pytest.mark.parametrize(
    ("value", "constant", "verdict"),
    [
        ("1.9", (2.0, math.inf), Verdict.CERTIFIED),
        ("2.0001", (2.0, 2.0002), Verdict.CHECKED),
        ("2.5", (2.0, 3.0), Verdict.UNDECIDED),
        ("1e9", (2.0, math.inf), Verdict.UNDECIDED),
        ("3.0001", (2.0, 3.0), Verdict.REFUTED),
    ],
)
def test_an_enclosed_constant_decides_only_outside_its_enclosure(value, constant, verdict):
    bound, peak = Bound.of(Enclosure(*constant), Fraction(1)), Peak()
    peak.add(arb("0.1"), "elsewhere")
    peak.add(arb(value) / bound.least, "here")
    outcome = peak.judge("it", "in all", bound.uncertainty)
    assert outcome.verdict is verdict
    assert "elsewhere" not in outcome.evidence


def test_no_cases_are_no_pass():
    assert Peak().judge("it", "in all").verdict is Verdict.UNDECIDED
    assert agreement([], "in all").verdict is Verdict.UNDECIDED


def test_wide_balls_neither_agree_nor_refute():
    with pytest.raises(TooCoarse):
        agreement([(arb(1, 0.1), arb("1.05"), "here")], "")
    assert agreement([(arb(1, 0.01), arb("1.05"), "here")], "").verdict is Verdict.REFUTED


@pytest.mark.parametrize(
    ("sure", "possible", "runs", "verdict"),
    [
        (0, 0, 66, Verdict.EVIDENCE),  # 0.9⁶⁶ < 0.001 < 0.9⁶⁵
        (0, 0, 65, Verdict.UNDECIDED),
        (0, 500, 1000, Verdict.UNDECIDED),
        (130, 130, 1000, Verdict.UNDECIDED),
        (200, 200, 1000, Verdict.REFUTED),
    ],
)
def test_frequencies(sure, possible, runs, verdict):
    assert judge_frequency(sure, possible, runs, 0.1, "erred", "").verdict is verdict


def test_intervals_are_rounded_outward():
    assert interval(Enclosure(1.6666666, 1.6666667)) == "in [1.66666, 1.66667]"
    assert interval(Enclosure(2.0, 2.0)) == "= 2"
    assert interval(Enclosure(2.0, math.inf)) == "in [2, ∞]"
