"""Inequalities: what must be certified, and above all what must not be."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mbproof import Family, Model, PreciseFamily, check_claim, constants, tail_probability
from tests.checker.chains import MODELS

PINSKER = "kl_mean(a, b) >= c*(a - b)^2"
SUB_GAUSSIAN = "log_perron(t) <= t*mean(0) + c*t^2/2"
BOX = {"p": (0.2, 0.5), "q": (0.2, 0.5)}


def best(model, claim, **ranges):
    result = check_claim(MODELS.get(model, model), claim, ranges, best="c")
    assert result.verdict == "certified"
    assert result.constant.relative_width <= 1e-6
    return result


def test_the_best_pinsker_constants():
    assert 2 in best("bernoulli", PINSKER, a=(0, 1), b=(0, 1)).constant
    result = best("two_state", PINSKER, a=(0, 1), b=(0, 1))
    assert 2 / math.sqrt(3.5) in result.constant
    assert result.tight == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.01)


@pytest.mark.parametrize("name", ["two_state", "dense5", "dense10", "sticky", "zeros", "hamilton"])
def test_best_constants_agree_with_the_float_tier(name):
    family = Family(MODELS[name])

    def greatest(function):
        thetas = np.sinh(np.linspace(-9, 9, 4000)) / 1000
        peak = function(thetas).argmax()
        return function(np.linspace(thetas[peak - 1], thetas[peak + 1], 400)).max()

    variance = greatest(family.variance)
    proxy = greatest(lambda t: 2 * family.kl_rate(0, t) / t**2)
    for claim, value in [
        ("variance(t) <= c", variance),
        (PINSKER, 1 / (2 * variance)),
        (SUB_GAUSSIAN, proxy),
    ]:
        found = best(name, claim).constant
        assert found.lower * (1 - 1e-8) <= value <= found.upper * (1 + 1e-8)


@pytest.mark.parametrize("name", ["two_state", "dense5"])
def test_hoeffding_against_every_exact_tail(name):
    model = MODELS[name]
    ranges = {"n": range(1, 201), "m": ("mean(0)", model.size - 1)}
    ranges["c"] = best(name, SUB_GAUSSIAN).constant.upper
    claim = "tail(n, m) <= {}*exp(-n*(m - mean(0))^2/(2*c))"
    assert check_claim(model, claim.format("C*  "), ranges).verdict == "certified"
    point = check_claim(model, claim.format("0.6"), ranges).counterexample
    n, m = point["n"], point["m"]
    bound = 0.6 * math.exp(-n * (m - Family(model).mean(0)) ** 2 / (2 * point["c"]))
    assert (n * m).denominator == 1
    assert tail_probability(model, n, m, start=point["start"]) > bound


def test_the_best_prefactor_is_the_worst_exact_ratio():
    model = MODELS["two_state"]
    worst = max(
        tail_probability(model, n, Fraction(k, n), start=x) * math.exp(2 * n * (k / n - 0.4) ** 2)
        for n in range(1, 9)
        for k in range(math.ceil(n / 2), n + 1)
        for x in (0, 1)
    )
    claim = "tail(n, m) <= c*exp(-2*n*(m - 0.4)^2)"
    assert worst in best("two_state", claim, n=(1, 8), m=(0.5, 1)).constant


@pytest.mark.parametrize(
    ("name", "claim", "ranges"),
    [
        ("bernoulli", "kl_mean(a, b) >= 2*(a - b)^2", {}),
        ("bernoulli", "abs(x - y) <= sqrt(kl_mean(x, y)/2)", {}),
        ("bernoulli", "log_perron(t) <= t/2 + t^2/8", {}),
        ("bernoulli", "tail(n, m) <= exp(-n*conjugate(m))", {"n": "1..5", "m": "1/2:1"}),
        ("two_state", "variance(t) <= sqrt(3.5)/4", {}),
        ("two_state", "variance(t) <= 1.871*mean(t)*(1 - mean(t))", {}),
        ("two_state", "right_vector(t)[1]/right_vector(t)[0] <= C", {}),
        ("two_state", "transition(t)[0,1] < 1", {}),
        ("two_state", "log_perron(t) <= t*p/(p + q) + t^2/2*1.001", BOX),
        ("two_state", "kl_mean(a, b) >= 0.49*(a - b)^2", BOX),
        ("two_state", "exp(-kl_mean(a, b)) <= exp(-(a - b)^2)", {}),
        ("two_state", "lower_tail(n, m) <= C*exp(-n*conjugate(m))", {"n": (1, 20), "m": "0:3/7"}),
        ("two_state", "0.6^n <= 1/n", {"n": "1..inf"}),
        ("two_state", "a*log(a) <= 0", {"a": "(0:1]"}),
        ("three_state", "right_vector(t)[x] <= 1.001*Cstar*right_vector(t)[y]", {}),
        ("hamilton", "variance(t) > 0", {}),
        ("hamilton", "x^2 - 2*x*y + y^2 - 14*kl_mean(y, x) <= 0", {"x": (0.5, 2)}),
        ("hamilton", "kl_rate(s, l) >= 0.075*(mean(s) - mean(l))^2", {}),
        ("zeros", "abs(mean(s) - mean(l)) <= 3.24*abs(s - l)", {}),
        ("zeros", "log_perron(t) > t*mean(0)", {"t": "(0:inf)"}),
        ("dense5", "conjugate(a) >= t*a - log_perron(t)", {}),
        ("dense5", "log_perron((s + l)/2) <= (log_perron(s) + log_perron(l))/2", {}),
        ("dense5", "mean(t) < 4", {"t": (0, 1000)}),
        ("queue", "variance(t) <= 9", {"r": (0.3, 0.32)}),
    ],
)
def test_true_claims_are_certified(name, claim, ranges):
    assert check_claim(MODELS[name], claim, ranges).verdict == "certified"


@pytest.mark.parametrize(
    ("name", "claim", "ranges", "point"),
    [
        ("bernoulli", "variance(t) < 1/4", {}, {"t": 0}),
        ("bernoulli", "tail(n, m) < exp(-n*conjugate(m))", {"n": (3, 3), "m": (0.6, 1)}, {"m": 1}),
        ("hamilton", "log_perron(t) > t*mean(0)", {}, {"t": 0}),
        ("hamilton", "log_perron(t) > t*mean(0)", {"t": (0, 1)}, {"t": 0}),
        ("two_state", "conjugate(a) > 0", {}, {"a": Fraction(3, 7)}),
        ("two_state", "kl_mean(a, b) <= 1e9", {"b": (0, 0.5)}, {"b": 0}),
        ("two_state", "conjugate(a) < -log(0.6)", {"a": (0.5, 1)}, {"a": 1}),
        ("two_state", "(t - 1)^2*variance(t) > 0", {}, {"t": 1}),
        (
            "two_state",
            "variance(t) + exp(-1e30*(t - 0.3137)^2) <= 1",
            {},
            {"t": Fraction("0.3137")},
        ),
    ],
)
def test_a_violation_at_a_single_place_is_found(name, claim, ranges, point):
    result = check_claim(MODELS[name], claim, ranges)
    assert result.verdict == "refuted"
    assert point.items() <= result.counterexample.items()


@pytest.mark.parametrize(
    ("claim", "ranges"),
    [
        (PINSKER, {"c": 2}),
        ("kl_mean(a, b) > (a - b)^2", {}),
        ("conjugate(a) > 0", {"p": (0.2, 0.5)}),
        ("log_perron(t) <= 0.999999*max(t, 0)", {}),
        ("variance(t) >= 1e-100", {}),
        ("variance(t) <= 0.9999999", BOX),
        ("variance(t) <= 0.9999*mean(t)*(1 - mean(t))", {"t": (30, math.inf)}),
        ("tail(n, 1/2) >= 0.2", {"n": (1, 100)}),
    ],
)
def test_false_claims_are_refuted(claim, ranges):
    assert check_claim(MODELS["two_state"], claim, ranges).verdict == "refuted"


@pytest.mark.parametrize(
    ("claim", "ranges", "cause"),
    [
        ("kl_mean(a, b)/(a - b)^2 >= 1", {}, "divides by zero"),
        ("1/(t^2 - 2)^2 > 0", {"t": (0, 2)}, "divides by zero"),
        ("t/t >= 0", {"t": (-1, 2)}, "divides by zero"),
        ("0*log(a) <= 1", {"a": (0, 1)}, "logarithm"),
        ("sqrt(t)^2 >= -1", {"t": (-1, 1)}, "root of a negative"),
        ("conjugate(a) >= 0", {"a": (0, 1.5)}, "outside"),
        ("kl_mean(a, b) - kl_mean(a, b) <= 1", {}, "infinity"),
        ("variance(t) >= 0", {"p": (0, 0.5)}, "entry p"),
    ],
)
def test_what_is_undefined_somewhere_is_not_certified(claim, ranges, cause):
    result = check_claim(MODELS["two_state"], claim, ranges, effort=0.05)
    assert (result.verdict, result.holds) == ("undecided", False)
    assert cause in str(result)


def test_undecided_names_what_is_left():
    result = check_claim(MODELS["bernoulli"], "(x^2 - 2)^2 > 0", {"x": (0, 2)})
    low, high = result.remaining["x"]
    assert result.verdict == "undecided"
    assert low <= math.sqrt(2) <= high < low + 1e-12


def test_the_budget_is_a_count():
    first, second = (check_claim(MODELS["dense5"], PINSKER, {"c": 0.2}, effort=1e-3) for _ in "12")
    assert first.verdict == "undecided"
    assert first == second
    assert "work ran out" in str(first)


def test_an_interrupt_reports_what_is_known():
    calls = []

    def interrupt(done, total):
        calls.append(done)
        if len(calls) == 4:
            raise KeyboardInterrupt

    result = check_claim(MODELS["two_state"], PINSKER, best="c", progress=interrupt)
    assert (result.verdict, result.interrupted) == ("undecided", True)
    assert result.constant.lower == -math.inf
    assert result.constant.upper == pytest.approx(2 / math.sqrt(3.5))


def test_best_constants_of_other_shapes():
    assert 1 in best("two_state", "log_perron(t) <= c*t", t=(0, math.inf)).constant
    assert best("two_state", "mean(t) <= c").tight == {"t": math.inf}
    assert 3.5**0.25 / 2 in best("two_state", "kl_mean(a, b) >= (a - b)^2/(2*c^2)").constant
    assert 1 in best("two_state", "variance(t) <= c", **BOX).constant
    sharp = constants(MODELS["three_state"]).sharp
    ratio = best("three_state", "right_vector(t)[x] <= c*right_vector(t)[y]").constant
    assert sharp.lower <= ratio.upper
    assert ratio.lower <= sharp.upper


def test_a_tiny_constant_is_not_taken_for_zero():
    model = Model([[0.7, 0.3], [0.4, 0.6]], f=[0, 10**7])
    assert 2e-14 / math.sqrt(3.5) in best(model, PINSKER).constant
    assert check_claim(model, "variance(t) >= c", best="c").constant.lower == 0


def test_no_constant_will_do():
    model = MODELS["two_state"]
    assert check_claim(model, "kl_mean(a, b) <= c*(a - b)^2", best="c").verdict == "refuted"
    assert check_claim(model, "log_perron(t) <= c", best="c").verdict == "undecided"


# Each holds just when c is at least the greatest variance, which two states give in closed form.
TIGHT = [
    "variance(t) <= c",
    "2*c*kl_mean(a, b) >= (a - b)^2",
    "kl_rate(t, l) <= c*(t - l)^2/2",
    "abs(mean(t) - mean(l)) <= c*abs(t - l)",
    "(mean(t) - mean(l))^2/2 <= c*kl_rate(l, t)",
]


@given(
    p=st.integers(1, 99),
    q=st.integers(1, 99),
    gap=st.sampled_from([1, 3, Fraction(1, 10)]),
    claim=st.sampled_from(TIGHT),
    margin=st.sampled_from([1e-1, 1e-4, 1e-8]),
)
def test_a_true_claim_moved_past_its_margin_is_refuted(p, q, gap, claim, margin):
    p, q = Fraction(p, 100), Fraction(q, 100)
    model, k = Model([[1 - p, p], [q, 1 - q]], f=[-1, gap - 1]), (1 - p) * (1 - q) / (p * q)
    peak = gap**2 * (math.sqrt(k) / 4 if k >= Fraction(1, 3) else 1 / (6 * math.sqrt(3) * (1 - k)))
    assert check_claim(model, claim, {"c": peak * (1 + margin)}).verdict == "certified"
    assert check_claim(model, claim, {"c": peak * (1 - margin)}).verdict == "refuted"


@given(
    weights=st.lists(st.integers(1, 30), min_size=9, max_size=9),
    theta=st.integers(-300, 300),
    quantity=st.sampled_from(["log_perron", "mean", "variance"]),
    width=st.sampled_from(["1e-2", "1e-7"]),
)
def test_a_narrow_bump_is_refuted_just_when_it_is_too_high(weights, theta, quantity, width):
    model, theta = Model(np.reshape(weights, (3, 3)), normalize=True), Fraction(theta, 100)
    room = 20 - float(getattr(PreciseFamily(model), quantity)(theta))
    claim = f"{quantity}(t) + h*exp(-((t - ({theta}))/{width})^2) <= 20"
    for height, verdict in (room * 0.999, "certified"), (room * (1 + 1e-9), "refuted"):
        assert check_claim(model, claim, {"t": (-4, 4), "h": height}).verdict == verdict
