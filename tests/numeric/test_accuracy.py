"""The float tier against the precise tier, entry by entry."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mbproof import Family, InputError, Model, PreciseFamily, load, strategies
from mbproof.numeric import decimals
from mbproof.verify.compare import Call, Tolerance, compare_values
from mbproof.verify.conditioning import float_tolerance

MODELS = strategies.models(max_states=6, rescaled=True)
STRICT = Tolerance(1e-11)


class Pair:
    def __init__(self, model):
        self.model, self.ours, self.precise = model, Family(model), PreciseFamily(model, 20)

    def check(self, method, *arguments):
        """To 1e-11 at the binary value of the arguments, with no allowance for conditioning."""
        call = Call(method, tuple(map(Fraction, arguments)))
        comparison = compare_values(call.on(self.ours), call.on(self.precise), STRICT)
        assert comparison.passed, f"{method}{arguments}: {comparison}"

    def check_to_conditioning(self, method, *arguments):
        call = Call(method, arguments)
        actual, expected = call.on(self.ours), call.on(self.precise)
        if not compare_values(actual, expected, STRICT).passed:
            comparison = compare_values(actual, expected, float_tolerance(self.model, call))
            assert comparison.passed, f"{call}: {comparison}"


def resolvable(model, *thetas):
    """False where extreme cycles may tie more finely than either tier's limit on digits."""
    spread = float(np.ptp(model.float_f))
    return model.meets_conditions or max(map(abs, thetas)) * spread < 1000


@given(MODELS, strategies.thetas())
def test_members(model, theta):
    assume(resolvable(model, theta))
    Pair(model).check("member", theta)


@given(MODELS, strategies.thetas(), strategies.thetas(), st.booleans())
def test_kl_rates(model, theta, other, is_step):
    lam = theta + other if is_step else other
    assume(resolvable(model, theta, lam))
    Pair(model).check("kl_rate", theta, lam)


@given(MODELS, st.data())
def test_calls_in_the_mean(model, data):
    assume(model.mean_range[0] != model.mean_range[1])
    pair = Pair(model)
    first, second = data.draw(strategies.means(model)), data.draw(strategies.means(model))
    between = first + (second - first) / 2 ** data.draw(st.integers(1, 45))
    pair.check_to_conditioning("theta_of", first)
    pair.check_to_conditioning("conjugate", first)
    pair.check_to_conditioning("kl_mean", first, second)
    pair.check_to_conditioning("kl_mean", between, first)


@given(MODELS, strategies.thetas(), strategies.thetas())
def test_the_decimal_route_alone(model, theta, lam):
    assume(resolvable(model, theta, lam))
    chain, precise = Family(model).solver.chain, PreciseFamily(model, 20)
    values, member = decimals.member(chain, theta), precise.member(Fraction(theta))
    actual = [
        values[name]
        for name in ("log_perron", "mean", "variance", "transition", "left_vector", "right_vector")
    ]
    expected = [member.log_perron, member.mean, member.variance, member.transition]
    expected += [member.left_vector, member.right_vector]
    actual.append(decimals.kl_rate(chain, theta, lam))
    expected.append(precise.kl_rate(Fraction(theta), Fraction(lam)))
    for ours, theirs in zip(actual, expected, strict=True):
        assert compare_values(ours, theirs, Tolerance(1e-15)).passed


def queue(size, up, down):
    P = np.diag(np.full(size - 1, up), 1) + np.diag(np.full(size - 1, down), -1)
    return Model(P + np.diag(1 - P.sum(axis=1)))


def autoregression(size):
    grid = np.linspace(-12, 12, size)
    return Model(np.exp(-((grid - 0.9 * grid[:, None]) ** 2) / 2), grid + 13, normalize=True)


@pytest.mark.parametrize(
    "model",
    [load("hamilton"), load("land_of_oz"), queue(24, 2.0**-50, 0.25), autoregression(17)],
    ids=["hamilton", "land_of_oz", "queue", "autoregression"],
)
def test_vectors_beyond_the_range_of_floats_need_no_decimals(model, monkeypatch):
    monkeypatch.delattr(decimals, "member")
    pair = Pair(model)
    for theta in (-800, -37, 0, 2.0**-60, 3, 64):
        pair.check("member", theta)


def test_a_small_rate_to_a_distant_member_that_needs_balancing():
    steps = [{3: 1, 4: 9}, {4: 1}, {5: 1}, {1: 1}, {0: 5, 2: 7}, {0: 6, 1: 9, 2: 8}]
    counts = [[row.get(y, 0) for y in range(6)] for row in steps]
    Pair(Model(counts, f=[1, -2, -2, -1, 3, 0], normalize=True)).check("kl_rate", -8, -1e6)


def test_a_mean_that_jumps_between_adjacent_floats():
    # The two halves have the same Perron root at θ = 0 and again near θ = 1.26.
    counts = [[1, 8, "1e-17", 0], [2, 9, 0, 0], [0, 0, 7, 1], ["1e-17", 0, 3, 2]]
    pair = Pair(Model(counts, f=[0, 1, 0, 2], normalize=True))
    assert pair.ours.theta_of(1.0) == pytest.approx(pair.ours.theta_of(1.25), rel=1e-15)
    pair.check("conjugate", 1.0)
    for means in ((1.0, 1.25), (1.25, 0.125), (2, 1.0)):
        pair.check("kl_mean", *means)


@pytest.mark.parametrize(
    ("P", "f"),
    [
        ([["1-1/sqrt(2)", "1/sqrt(2)"], ["1/pi", "1-1/pi"]], ["-sqrt(3)", "log(2)"]),
        ([[0, 1, 0], [0, "1/2", "1/2"], ["1/3", "2/3", 0]], ["sqrt(2)", 0, "pi"]),
        ([["1-1e-400", "1e-400"], ["1/2", "1/2"]], [0, 1]),
        ([["1-1e-200", "1e-200"], ["1-1e-250", "1e-250"]], [0, 1]),
        ([["1/4", "1/2", "1/4"]] * 3, [-1, 0, 1]),
        ([[".5", ".499", ".001"], [".1", ".899", ".001"], [".5", ".499", ".001"]], [0, ".1234", 1]),
        ([[".2", ".3", ".5"], [".6", ".2", ".2"], [".1", ".1", ".8"]], [0, "1e-9", 1]),
    ],
)
def test_unusual_numbers(P, f):
    pair = Pair(Model(P, f))
    for theta in (-300, -1, 0, 1e-12, 0.75, 600):
        pair.check("member", theta)
        pair.check("kl_rate", theta, theta + 0.125)
    for mean in (*pair.ours.mean_range, 0.5):
        pair.check_to_conditioning("conjugate", mean)


def test_a_search_too_long_for_decimals_is_refused():
    size = 200
    half = np.arange(size) < size // 2
    f = np.where(half, 1, 2 * (np.arange(size) % 10 == 0))
    P = np.where(half[:, None] == half, 1, 1e-17)
    with pytest.raises(InputError, match="cannot resolve"):
        Family(Model(P, f, normalize=True)).conjugate(1.25)
