"""Numbers print with the digits asked for, and bounds round in the safe direction."""

import math
from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

from mbproof.report.numbers import interval, number, number_text


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (0.25, 6, "0.25"),
        (-0.0, 6, "0"),
        (20009.8312, 6, "20009.8"),
        (999999.7, 6, "1e6"),
        (np.float32(0.5), 3, "0.5"),
        (np.int64(1200), 2, "1200"),
        (Fraction(-1, 3000), 3, "-0.000333"),
        (Fraction(1, 3 * 10**5000), 2, "3.3e-5001"),
        (-math.inf, 6, "-inf"),
        (math.nan, 6, "nan"),
        (mpmath.mpf("-1.5e-700"), 6, "-1.5e-700"),
        (mpmath.mpf("1.25e-100000000000000000000"), 6, "1.25e-100000000000000000000"),
        (arb(2).sqrt(), 5, "1.4142"),
        (sympy.sqrt(2), 25, "1.414213562373095048801689"),
        (sympy.oo, 6, "inf"),
    ],
    ids=range(15),
)
def test_the_text(value, digits, text):
    assert number_text(value, digits) == text


@given(st.fractions() | st.floats(allow_nan=False, allow_infinity=False), st.integers(1, 20))
def test_bounds_hold_and_are_tight(value, digits):
    low, high = (Fraction(Decimal(number_text(value, digits, way))) for way in ("down", "up"))
    assert low <= Fraction(value) <= high <= low + abs(Fraction(value)) / 10 ** (digits - 1)


def test_a_ball_rounds_outward():
    ball = arb(2, 1e-30)
    assert str(interval(ball, ball, 4)) == "[1.999, 2.001]"


def test_latex_and_trailing_zeros():
    assert [number(x).latex for x in (1e-9, 2.5e7, 12345)] == [
        "10^{-9}",
        r"2.5 \times 10^{7}",
        "12{,}345",
    ]
    assert number_text(0.5, 4, zeros=True) == "0.5000"


def test_zeros_are_shown_only_where_they_are_right():
    assert number_text(1234, 2, zeros=True) == "1.2e3"
    assert number(10**5000).plain == "1e5000"
