import doctest
import math
import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from scipy.special import rel_entr

from mbproof import (
    ExactFamily,
    Family,
    InputError,
    Model,
    PreciseFamily,
    load,
    optimal_allocation,
    strategies,
)
from mbproof.bandit import allocation
from mbproof.bandit.allocation.decimals import decimal_ratios
from mbproof.verify.compare import Tolerance, compare_values
from tests.reference_values import REFERENCE

COIN = Model([["1/2", "1/2"]] * 2)
BERNOULLI = Family(COIN)


def numbers(result):
    return [*result.weights, result.characteristic_time]


def assert_matches_precise(model, means):
    ours = optimal_allocation(Family(model), means)
    precise = optimal_allocation(PreciseFamily(model, 16), means)
    comparison = compare_values(numbers(ours), numbers(precise), Tolerance(1e-9))
    assert comparison.passed, str(comparison)


@pytest.mark.parametrize("name", [name for name in REFERENCE if "bandit" in REFERENCE[name]])
@pytest.mark.parametrize(("tier", "relative"), [(Family, 1e-11), (PreciseFamily, 1e-27)])
def test_reference_values(name, tier, relative):
    values, bandit = REFERENCE[name], REFERENCE[name]["bandit"]
    result = optimal_allocation(tier(Model(values["P"], values["f"])), bandit["means"])
    expected = [*bandit["weights"], bandit["characteristic_time"]]
    assert compare_values(numbers(result), expected, Tolerance(relative)).passed


@pytest.mark.parametrize(
    ("means", "first_weight", "time"),
    [
        ([0.5, 0.49, 0.3], 0.4997, 20009.83),
        ([0.5, 0.499999], 0.5, 2.0000e12),
        ([0.3, 0.299999, 0.299998], 0.46907, None),
        ([0.5, 0.2, 0], None, 21.322),
        ([1, 0], 0.5, 1.4427),
        ([0.5, 0, 0], None, 6.9521),
        ([1, 0, 0], None, 2.0781),
        ([0.5, 0.45, 0.43, 0.4], None, 989.792140262),
        ([0.3, 0.21, 0.2, 0.19, 0.18], None, 326.642112410),
    ],
)
def test_bernoulli_cases_that_other_software_gets_wrong(means, first_weight, time):
    result = optimal_allocation(BERNOULLI, means)
    assert first_weight is None or result.weights[0] == pytest.approx(first_weight, abs=5e-5)
    assert time is None or result.characteristic_time == pytest.approx(time, rel=3e-5)
    assert_matches_precise(COIN, means)


@pytest.mark.parametrize("family", [BERNOULLI, PreciseFamily(COIN)])
def test_ties(family):
    assert numbers(optimal_allocation(family, [0.5, 0.4, "1/2"])) == [0.5, 0, 0.5, math.inf]
    assert numbers(optimal_allocation(family, [1, 1.0])) == [0.5, 0.5, math.inf]


@given(
    strategies.bandit_instances(
        strategies.models(meets_conditions=True, max_states=3, rescaled=True),
        max_arms=4,
        ends=True,
        ties=True,
    )
)
def test_against_the_precise_tier(instance):
    assert_matches_precise(instance.model, instance.means)


@pytest.mark.parametrize(
    "means",
    [
        [0.22, 0.6374269005847952, 0.3, 0.6374269005847953],
        [Fraction(1, 3), Fraction(1, 3) + Fraction(1, 10**25), 0.25],
        [1e-20, 1e-30, 0],
        [2, 2 - 2.0**-52, 1.999999, 0],
    ],
)
@pytest.mark.parametrize("name", ["three_state", "hamilton"])
def test_gaps_at_the_last_digit(name, means):
    assert_matches_precise(load(name), means)


@pytest.mark.parametrize("means", [[0.5, 1.5, 1.4, 1.4], [2, 1, 0]])
def test_the_decimal_route_alone(means):
    family, means = Family(load("three_state")), np.sort(np.array(means, float))[::-1]
    ratios, level = decimal_ratios(
        family.solver.chain, means, 0 * means, family.theta_of(means), 0.1
    )
    expected = optimal_allocation(PreciseFamily(family.model), means.tolist())
    weights = np.array(expected.weights, float)
    assert ratios == pytest.approx(weights[1:] / weights[0], rel=1e-11)
    assert 1 / (level * weights[0]) == pytest.approx(float(expected.characteristic_time), rel=1e-11)


def test_means_within_one_jump():
    counts = [[1, 8, "1e-17", 0], [2, 9, 0, 0], [0, 0, 7, 1], ["1e-17", 0, 3, 2]]
    assert_matches_precise(Model(counts, f=[0, 1, 0, 2], normalize=True), [1.25, 1])


def test_ten_thousand_arms_meet_the_optimality_conditions():
    means = np.append(0.9, np.random.default_rng(0).uniform(0, 0.85, 9999))
    result = optimal_allocation(BERNOULLI, means)
    best, rivals = result.weights[0], result.weights[1:]
    pooled = (best * means[0] + rivals * means[1:]) / (best + rivals)
    own, rival = (rel_entr(x, pooled) + rel_entr(1 - x, 1 - pooled) for x in (0.9, means[1:]))
    level = (best * own + rivals * rival) * result.characteristic_time
    np.testing.assert_allclose(level, 1, rtol=1e-10)
    assert (own / rival).sum() == pytest.approx(1, rel=1e-9)


def test_ten_thousand_arms_at_a_gap_of_a_millionth():
    # To first order in the gap the arms are Gaussian, and at 1/2 that order vanishes.
    result = optimal_allocation(BERNOULLI, [0.5] + [0.499999] * 10_000)
    assert result.weights[0] == pytest.approx(1 / 101, rel=1e-9)
    assert result.characteristic_time == pytest.approx(101**2 / 2 * 1e12, rel=1e-9)


@pytest.mark.parametrize(
    ("family", "means", "message"),
    [
        (BERNOULLI, [0.5], "at least 2"),
        (BERNOULLI, 0.5, "list"),
        (BERNOULLI, "0.5 0.4", "list"),
        (BERNOULLI, [[0.5, 0.4], [0.3, 0.2]], "flat"),
        (BERNOULLI, [0.5, 1.1], "outside"),
        (BERNOULLI, [0.5, math.nan], "nan"),
        (BERNOULLI, [0.5, math.inf], "inf"),
        (BERNOULLI, [1e-200, 0], "too close"),
        (BERNOULLI, [0.5] * 100_001, "limit"),
        ("bernoulli", [0.5, 0.4], "a model or a family"),
        (Family(Model([[0, 1], [1, 0]])), [0.5, 0.5], "linear"),
    ],
)
def test_bad_input(family, means, message):
    with pytest.raises(InputError, match=message):
        optimal_allocation(family, means)


def test_a_model_or_any_family_will_do():
    expected = optimal_allocation(BERNOULLI, [0.5, 0.4, 0.1])
    for family in (COIN, ExactFamily(COIN)):
        assert optimal_allocation(family, [0.5, 0.4, 0.1]) == expected


def test_the_record_is_frozen_and_pickles():
    result = optimal_allocation(BERNOULLI, [0.5, 0.4])
    assert pickle.loads(pickle.dumps(result)) == result != optimal_allocation(BERNOULLI, [0.5, 0])
    with pytest.raises(ValueError, match="read-only"):
        result.weights[0] = 1


def test_the_precise_tier_does_not_load_numba():
    script = (
        "import sys; from mbproof import ExactFamily, PreciseFamily, load, optimal_allocation\n"
        "optimal_allocation(PreciseFamily(load('two_state')), [0.5, 0.4])\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_docstring():
    outcome = doctest.testmod(allocation)
    assert outcome.attempted and not outcome.failed
