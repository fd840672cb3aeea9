"""Bounds over a box hold the values at its points, which the precise tier finds by differences."""

import math
from fractions import Fraction
from itertools import product

import mpmath
import pytest
import sympy
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

from mbproof import Model, PreciseFamily, tail_probability
from mbproof.bounds.ratio.scaled import WorkBudget
from mbproof.model.precision import working_bits
from mbproof.precise.digits import ball_of
from mbproof.verify.checker.enclosing.formulas import Bounds, Span
from mbproof.verify.checker.enclosing.intervals import Interval
from mbproof.verify.checker.terms import Divergence, ThetaOf, model_at, spectral
from tests.checker.chains import MODELS

T, L = sympy.symbols("t l")
STEP = Fraction(1, 10**14)


def span(low, high):
    return Span(Interval(arb(float(low)), arb(float(high))))


def holds(bound, value, slack=1e-20):
    ball = ball_of(mpmath.mpf(value))
    return bound.low <= ball + slack * abs(ball) and ball - slack * abs(ball) <= bound.high


def derivative(model, kind, orders, point):
    """Of A, or of entry 1 of a vector that sums to 1."""
    total = 0
    for offsets in product(*(range(order + 1) for order in orders)):
        theta, *values = (
            x + (order / Fraction(2) - k) * STEP
            for x, order, k in zip(point, orders, offsets, strict=True)
        )
        family = PreciseFamily(model_at(model, dict(zip(model.symbols, values, strict=True))), 130)
        value = family.log_perron(theta)
        if kind != "root":
            vector = getattr(family, f"{kind}_vector")(theta)
            value = vector[1] / sum(vector)
        total += (-1) ** sum(offsets) * math.prod(map(math.comb, orders, offsets)) * value
    return total * mpmath.mpf(STEP.denominator) ** sum(orders)


@given(
    name=st.sampled_from(["two_state", "dense5", "sticky", "zeros", "hamilton", "queue"]),
    kind=st.sampled_from(["root", "root", "right", "left"]),
    orders=st.tuples(st.integers(0, 3), st.integers(0, 1), st.integers(0, 1)),
    theta=st.integers(-40, 40),
    reach=st.sampled_from([0, 2**-12, 2**-4, math.inf]),
    side=st.sampled_from([-1, 1]),
)
def test_derivatives_over_a_box(name, kind, orders, theta, reach, side):
    model, theta = MODELS[name], Fraction(theta, 8)
    orders = orders[: 1 + len(model.symbols)]
    point = [theta, *[Fraction(5, 16), Fraction(3, 8)][: len(model.symbols)]]
    reaches = [reach, *[min(reach, 2**-7)] * len(model.symbols)]
    variables = [T, *model.symbols.values()]
    with working_bits(128), mpmath.workdps(130):
        box = {
            x: span(*sorted((at, at + side * far)))
            for x, at, far in zip(variables, point, reaches, strict=True)
        }
        term = spectral(kind, None if kind == "root" else 1, orders)(*variables)
        bound = Bounds(model, WorkBudget(10**5)).over(term, box)
        assert holds(bound, derivative(model, kind, orders, point))
        assert bound.is_bounded or reach == math.inf


@pytest.mark.parametrize("rewards", [(3, -2), ("-1/2", "1/4")])
@pytest.mark.parametrize("values", [(1, 3), (5, 11), (15, 13)], ids=["k>1", "k=1", "k<1"])
def test_closed_forms_of_two_states(rewards, values):
    model = Model([["1-p", "p"], ["q", "1-q"]], rewards, parameters={"p": "1/3", "q": "1/4"})
    point = [Fraction(3, 8), *(Fraction(value, 16) for value in values)]
    variables = [T, *model.symbols.values()]
    at = {x: span(value, value) for x, value in zip(variables, point, strict=True)}
    far = [span(point[0], math.inf), span(-math.inf, point[0])]
    with working_bits(128), mpmath.workdps(130):
        bounds = Bounds(model, WorkBudget(10**6))
        for orders in [(0, 0, 0), (1, 0, 0), (4, 0, 0), (0, 1, 0), (0, 0, 2), (2, 1, 1), (1, 2, 0)]:
            term = spectral("root", None, orders)(*variables)
            value = derivative(model, "root", orders, point)
            assert bounds.over(term, at).floats == pytest.approx((float(value),) * 2, rel=1e-14)
            assert all(holds(bounds.over(term, at | {T: side}), value) for side in far)
        mean = span(*[derivative(model, "root", (1, 0, 0), point)] * 2)
        theta = ThetaOf(T, *variables[1:])
        variance = spectral("root", None, (2, 0, 0))(theta, *variables[1:])
        for term, value in (
            (theta, point[0]),
            (variance, derivative(model, "root", (2, 0, 0), point)),
        ):
            found = bounds.over(term, at | {T: mean}).floats
            assert found == pytest.approx((float(value),) * 2, rel=1e-11)


@pytest.mark.parametrize(("name", "sign"), list(product(["dense5", "zeros", "hamilton"], (1, -1))))
def test_remainders_far_out(name, sign):
    model = MODELS[name]
    family = PreciseFamily(model, 130)
    with working_bits(128), mpmath.workdps(130):
        bounds = Bounds(model, WorkBudget(10**5))
        gauge, box = (
            bounds.family.gauge("root", sign),
            {T: span(*sorted((16 * sign, sign * math.inf)))},
        )
        end, rate = (mpmath.mpf(x.numerator) / x.denominator for x in (gauge.end, gauge.rate))
        for theta in (16 * sign, 60 * sign):
            distances = [
                family.log_perron(theta) - end * theta + family.conjugate(gauge.end),
                family.mean(theta) - end,
                family.variance(theta),
            ]
            for order, distance in enumerate(distances):
                bound = bounds.over(spectral("root", None, (order,), remainder=True)(T), box)
                assert bound.is_bounded
                assert holds(bound, distance * mpmath.exp(rate * abs(theta)))


@pytest.mark.parametrize("name", ["two_state", "queue"])
def test_means_over_a_box_of_parameters(name):
    model = MODELS[name]
    parameters = list(model.symbols.values())
    first, second = ThetaOf(T, *parameters), ThetaOf(L, *parameters)
    terms = first, Divergence(first, second, *parameters)
    with working_bits(128):
        box = {T: span(0.25, 0.3125), L: span(0.75, 0.875)}
        box |= dict.fromkeys(parameters, span(0.25, 0.265625))
        theta, rate = (Bounds(model, WorkBudget(10**5)).over(term, box) for term in terms)
        assert theta.is_bounded
        for a, b, value in product((0.25, 0.3125), (0.75, 0.875), (0.25, 0.265625)):
            family = PreciseFamily(model_at(model, dict.fromkeys(model.symbols, value)))
            assert holds(theta, family.theta_of(a), 1e-14)
            assert holds(rate, family.kl_mean(a, b), 1e-14)


@pytest.mark.parametrize(("sign", "start"), [(1, 0), (-1, 2)])
def test_tails(sign, start):
    model = MODELS["zeros"]
    with working_bits(128):
        tails = Bounds(model, WorkBudget(10**5)).tails(sign)
        for level in range(-1, 45):
            bound = tails.between(*map(Interval.of, (7, level, start)))
            mean = sign * (tails.least + tails.step * Fraction(level, 7))
            exact = tail_probability(model, 7, mean, start=start, lower=sign < 0)
            assert bound.floats == pytest.approx((float(exact),) * 2, rel=1e-14, abs=0)


@given(
    st.lists(st.sampled_from([-math.inf, -3, -0.5, 0, 0.25, 2, math.inf]), min_size=4, max_size=4)
)
def test_interval_arithmetic(ends):
    first, second = sorted(ends[:2]), sorted(ends[2:])
    x, y = (span(*pair).interval for pair in (first, second))
    inside = [[v for v in (-9, -3, -0.5, 0, 0.25, 2, 9) if a <= v <= b] for a, b in (first, second)]
    for a, b in product(*inside):
        pairs = [(x * y, a * b), (x - y, a - b), (x.power(2), a * a), (x.power(3), a**3)]
        pairs += [(x.exp(), math.exp(a)), (abs(x), abs(a))]
        pairs += [(x.inverse(), 1 / a)] if a else []
        pairs += [(x.log(), math.log(a)), (x.sqrt(), a**0.5)] if a > 0 else []
        assert all(holds(bound, value, 1e-14) for bound, value in pairs)
