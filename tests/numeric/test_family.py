"""The float tier on known values and hard cases, and as an interface."""

import decimal
import math
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mbproof import Family, InputError, Model, load
from tests.reference_values import REFERENCE

TWO_STATE = Family(load("two_state"))
BERNOULLI = Family(Model([["1/2", "1/2"]] * 2))
TIED_TOPS = Model([[1, 1, 0], [1, 2, 1], [0, 1, 1]], f=[1, 0, 1], normalize=True)


def assert_close(actual, expected, relative=1e-13):
    assert_allclose(actual, np.array(expected, float), rtol=relative, atol=0, equal_nan=False)


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_values(name):
    values = REFERENCE[name]
    family = Family(Model(values["P"], values["f"]))
    member = family.member(values["theta"])
    for field in ("log_perron", "mean", "variance", "stationary", "transition"):
        assert_close(getattr(member, field), values[field])
        assert_array_equal(getattr(family, field)(values["theta"]), getattr(member, field))
    calls = [key for key in values if key.startswith(("kl_rate(", "theta_of(", "conjugate("))]
    assert len(calls) == 3
    for call in calls:
        method, arguments = call.removesuffix(")").split("(")
        assert_close(getattr(family, method)(*arguments.split(", ")), values[call])


def test_small_entries_at_large_theta():
    family = Family(Model([[1, 1, 0], [1, 2, 1], [0, 1, 1]], normalize=True))
    assert_close(family.transition([50, 800, -800]).sum(axis=-1), np.ones((3, 3)))
    # To first order in z = e^{-50}, v = (z/2, 1/2, 1) and the root is 1/(2z).
    z = math.exp(-50)
    assert_close(family.transition(50), [[z * z, 1, 0], [z**3 / 2, z, 1], [0, z / 2, 1]])
    assert_array_equal(family.transition(800), [[0, 1, 0], [0, 0, 1], [0, 0, 1]])


def test_tiny_kl_rates():
    assert_close(TWO_STATE.kl_rate(10, 10 + 1e-7), 7.57e-20, 1e-3)
    step = 2.0**-45
    assert_close(TWO_STATE.kl_rate(10, 10 + step), TWO_STATE.variance(10) * step**2 / 2)
    assert_close(BERNOULLI.kl_rate(600, 601), math.exp(-601))
    assert_close(BERNOULLI.kl_mean(0.5, 0.5 + 2.0**-40), 2.0**-79)
    assert TWO_STATE.kl_rate(3, 3) == 0


def test_nearly_decomposable():
    P = [[".7", ".3", 0], [".4", ".6-1e-17", "1e-17"], [0, "2e-17", "1-2e-17"]]
    assert_close(Family(Model(P)).stationary(0), np.array([8, 6, 3]) / 17)


def test_periodic():
    family = Family(Model([[0, 1, 0], ["1/4", 0, "3/4"], [0, 1, 0]]))
    assert_close(family.stationary(0), [1 / 8, 4 / 8, 3 / 8])
    assert family.mean_range == (0.5, 1.5)
    assert_array_equal(family.mean([-800, 800]), [0.5, 1.5])
    assert_close(family.conjugate([0.4, 0.5, 1.5]), [np.inf, math.log(2), math.log(4 / 3) / 2])


def test_linear_log_perron():
    family = Family(Model([[0, 1], [1, 0]]))
    assert_close(family.log_perron([-800, 1e-20, 3]), [-400, 5e-21, 1.5])
    assert family.variance(2) == family.kl_rate(1, -5) == 0
    for call in (family.theta_of, family.conjugate, lambda mean: family.kl_mean(mean, mean)):
        with pytest.raises(InputError, match="linear"):
            call(0.5)


def test_equal_rows_give_the_iid_formulas():
    row, theta = np.array([0.2, 0.3, 0.5]), -1.25
    member = Family(Model([row] * 3)).member(theta)
    weights = row * np.exp(theta * np.arange(3))
    assert_close(member.log_perron, math.log(weights.sum()))
    assert_close(member.transition, [weights / weights.sum()] * 3)
    assert_close(member.right_vector, [1, 1, 1])


def test_ends_of_the_mean_range():
    assert_close(BERNOULLI.kl_mean([0, 1, 0.25], [0.25, 1, 0]), [math.log(4 / 3), 0, np.inf])
    assert_array_equal(TWO_STATE.theta_of([0, 1]), [-np.inf, np.inf])
    expected = [np.inf, np.inf, -math.log(0.7), -math.log(0.6), np.inf]
    assert_close(TWO_STATE.conjugate([-np.inf, -1e-300, 0, 1, 2]), expected)
    assert_close(BERNOULLI.theta_of([1e-300, 1 - 2.0**-53]), np.log([1e-300, 2.0**53]))
    assert_close(BERNOULLI.kl_mean(0, 1e-200), 1e-200, 1e-12)
    assert Family(Model([[0.5, 0.5]] * 2, f=[0, "1/3"])).theta_of(1 / 3) == np.inf


def test_shifted_rewards_keep_their_digits():
    P = REFERENCE["three_state"]["P"]
    f = [Fraction(0), Fraction(1234, 10**4), Fraction(1)]
    plain, shifted = (Family(Model(P, [x + shift for x in f])).member(7) for shift in (0, 10**30))
    assert_array_equal(shifted.transition, plain.transition)
    assert shifted.variance == plain.variance


def test_tied_extreme_cycles_share_the_mass():
    assert_close(Family(TIED_TOPS).stationary([50, 800])[:, [0, 2]], np.full((2, 2), 0.5))


def test_a_tie_too_fine_for_any_digits_still_gives_a_member():
    counts = [[2, 0, 1, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 0, 1]]
    member = Family(Model(counts, f=[1, 0, 1, 0], normalize=True)).member(-1e7)
    assert_close(member.log_perron, math.log(0.5))
    assert_close(member.stationary[[1, 3]].sum(), 1)
    assert member.mean == 0


@pytest.mark.parametrize("name", ["two_state", "hamilton"])
def test_never_nan(name):
    family = Family(load(name))
    theta = np.array([-1e150, -1e9, -800, -5e-324, 0, 1e-300, 745, 1e9, 1e150])
    for value in (*vars(family.member(theta)).values(), family.kl_rate(theta[:, None], theta)):
        assert not np.isnan(value).any()


def test_broadcasts_like_a_ufunc():
    family = Family(load("four_state"))
    grid = np.linspace(0.1, 2, 12).reshape(3, 4).T[::2]
    grid.flags.writeable = False
    member = family.member(grid)
    assert member.theta.shape == member.mean.shape == (2, 3)
    assert member.stationary.shape == (2, 3, 4) and member.transition.shape == (2, 3, 4, 4)
    assert_array_equal(member.transition[1, 2], family.transition(grid[1, 2]))
    for method in (family.kl_rate, family.kl_mean):
        table = method(grid[..., None], [0.5, 1.5])
        assert table.shape == (2, 3, 2) and table[1, 2, 0] == method(grid[1, 2], 0.5)
        assert method([], 1).shape == (0,) and isinstance(method(1, np.float32(0.5)), float)
    assert family.transition(np.empty((0, 2))).shape == (0, 2, 4, 4)
    assert family.mean(["1/2", Fraction(1, 2), 0.5]).tolist() == [family.mean(0.5)] * 3


def test_arguments_are_left_alone():
    means = np.array([-1.0, 0.5])
    TWO_STATE.conjugate(means)
    TWO_STATE.member(means).theta[1] = 7
    assert means.tolist() == [-1.0, 0.5]


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("mean", [[0, np.nan]], "finite number, not nan"),
        ("member", [np.inf], "finite number, not inf"),
        ("kl_rate", [0, -np.inf], "not -inf"),
        ("mean", [1e300], "at most"),
        ("mean", [10**400], "real number"),
        ("mean", [1j], "real number"),
        ("mean", [None], "not a number"),
        ("mean", ["much"], "much"),
        ("mean", [[[1, 2], [3]]], "real number"),
        ("kl_rate", [[1, 2], [1, 2, 3]], "broadcast"),
        ("kl_mean", [[0.1, 0.2], [0.1, 0.2, 0.3]], r"\(2,\) and \(3,\)"),
        ("theta_of", [1.5], "outside"),
        ("kl_mean", [0.5, -0.1], "-0.1 is outside"),
        ("conjugate", [np.nan], "nan"),
    ],
)
def test_bad_arguments(method, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(TWO_STATE, method)(*arguments)


def test_bad_models():
    with pytest.raises(InputError, match="expected a model"):
        Family([[0.5, 0.5], [0.5, 0.5]])
    with pytest.raises(InputError, match="rescale"):
        Family(Model([[0.5, 0.5]] * 2, f=[0, "1e400"]))


def test_pickles_and_works_in_threads():
    family = pickle.loads(pickle.dumps(TWO_STATE))
    grids = np.linspace(-5, 5, 40_000).reshape(8, -1)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(family.variance, grids)), TWO_STATE.variance(grids))


def test_the_callers_decimal_context_is_ignored_and_kept():
    expected = Family(TIED_TOPS).kl_mean(1, 0.999999)
    with decimal.localcontext(prec=3, traps=[decimal.Inexact, decimal.FloatOperation]) as context:
        assert Family(TIED_TOPS).kl_mean(1, 0.999999) == expected
        assert decimal.getcontext() is context and context.prec == 3


def test_a_thousand_states_need_little_more_than_the_answer():
    random = np.random.default_rng(0)
    P, f = random.random((1000, 1000)), random.random(1000)
    P /= P.sum(axis=1, keepdims=True)
    family = Family(Model(P, f))
    family.mean(0)
    tracemalloc.start()
    member = family.member([-2, 0.5, 3])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < member.transition.nbytes + 2.2 * P.nbytes
    tilt, root = P * np.exp(3 * f), math.exp(member.log_perron[2])
    assert_close(tilt @ member.right_vector[2], root * member.right_vector[2], 1e-12)
    assert_close(member.left_vector[2] @ tilt, root * member.left_vector[2], 1e-12)


def test_too_large_a_result_is_refused():
    with pytest.raises(InputError, match="fewer values"):
        Family(Model(np.full((100, 100), 0.01))).member(np.zeros(200_000))


def test_one_argument_leaves_nothing_behind_for_the_next():
    P = np.ones((5, 5))
    P[3:, 3:] = 1e-200
    family = Family(Model(P, f=[0, 0, 0, 1, 1], normalize=True))
    assert_array_equal(family.transition([800, 0.5])[1], family.transition(0.5))
