from fractions import Fraction

import mpmath
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from mbproof import InputError, Model, PreciseFamily
from mbproof.bandit import reference
from mbproof.bandit.reference import paper_threshold, precise_allocation, state_of
from mbproof.verify.compare import Tolerance, compare_values
from tests.reference_values import REFERENCE

BERNOULLI = PreciseFamily(Model([["1/2", "1/2"]] * 2, [0, 1]), 30)
PAPER = {"pulls": 6, "arms": 2, "delta": "1/10", "alpha": "11/10", "constant": 1}


def family_of(name, digits):
    return PreciseFamily(Model(REFERENCE[name]["P"], REFERENCE[name]["f"]), digits)


def assert_digits(actual, expected, digits):
    comparison = compare_values(actual, expected, Tolerance.of_digits(digits))
    assert comparison.passed, str(comparison)


def bernoulli_kl(p, q):
    return sum(a * mpmath.log(a / b) for a, b in ((p, q), (1 - p, 1 - q)) if a)


def as_mpf(number):
    return mpmath.mpf(Fraction(number).numerator) / Fraction(number).denominator


@pytest.mark.parametrize("name", ["two_state", "three_state", "four_state", "land_of_oz"])
def test_allocation_reference_values(name):
    expected = REFERENCE[name]["bandit"]
    weights, time = precise_allocation(family_of(name, 40), expected["means"])
    assert_digits([*weights, time], [*expected["weights"], expected["characteristic_time"]], 27)


@pytest.mark.parametrize(
    ("means", "time", "first_weight"),
    [
        (".5 .49 .3", "20009.83", ".4997"),
        (".5 .499999", "2.0000e12", ".5000"),
        (".3 .299999 .299998", None, ".46907"),
        (".5 .2 0", "21.322", None),
        ("1 0", "1.4427", ".5"),
        (".5 0 0", "6.9521", None),
        ("1 0 0", "2.0781", None),
        (".5 .45 .43 .4", "989.792140262", None),
        (".3 .21 .2 .19 .18", "326.642112410", None),
    ],
)
def test_allocations_that_other_software_gets_wrong(means, time, first_weight):
    weights, actual = precise_allocation(BERNOULLI, means.split())
    assert time is None or float(actual) == pytest.approx(float(time), rel=3e-5)
    assert first_weight is None or float(weights[0]) == pytest.approx(float(first_weight), abs=5e-5)


MEANS = st.sampled_from(["0", "1", "1e-40", f"{10**40 - 1}/{10**40}", "0.5", f"0.5{'0' * 30}1"])


@given(st.lists(MEANS.map(Fraction) | st.fractions(0, 1), min_size=2, max_size=5, unique=True))
def test_allocation_meets_the_optimality_conditions(means):
    weights, time = precise_allocation(PreciseFamily(BERNOULLI.model, 120), means)
    assert_digits(precise_allocation(BERNOULLI, means), (weights, time), 30)
    best = means.index(max(means))
    with mpmath.workdps(400):
        top, balance = as_mpf(means[best]), 0
        for arm in set(range(len(means))) - {best}:
            mean = as_mpf(means[arm])
            pooled = (weights[best] * top + weights[arm] * mean) / (weights[best] + weights[arm])
            first, second = bernoulli_kl(top, pooled), bernoulli_kl(mean, pooled)
            assert_digits(weights[best] * first + weights[arm] * second, 1 / time, 100)
            balance += first / second
        assert_digits([balance, sum(weights)], [1, 1], 100)


@pytest.mark.parametrize("leak", ["1e-9", "1e-60"])
def test_allocation_of_a_sticky_chain_agrees_across_digits(leak):
    rows = [[1, "1e-12", leak], ["1e-10", 1, leak], [leak, leak, 1]]
    model = Model(rows, [0, 1, 3], normalize=True)
    means = [3, 1, "1/2", 0, 1]
    coarse, fine = (precise_allocation(PreciseFamily(model, d), means) for d in (15, 60))
    assert_digits(coarse, fine, 15)
    assert coarse[0][1] == coarse[0][4]


def test_tied_best_arms():
    assert precise_allocation(BERNOULLI, [".4", ".5", "1/2"]) == ((0, 0.5, 0.5), mpmath.inf)


def test_many_equal_rivals_cost_one_solve():
    weights, _ = precise_allocation(BERNOULLI, [".5"] + ["0.499999999999999"] * 2500)
    assert_digits(weights[0], "1/51", 12)  # the Gaussian limit, 1/(1 + √(K − 1))


def test_statistic_and_thresholds():
    with mpmath.workdps(60):
        pooled = mpmath.mpf(5) / 11
        z = 3 * bernoulli_kl(1, pooled) + 8 * bernoulli_kl(mpmath.mpf(1) / 4, pooled)
        assert_digits(reference.statistic(BERNOULLI, 3, 1, 8, "1/4"), z, 30)
        assert_digits(reference.statistic(BERNOULLI, 8, "1/4", 3, 1), -z, 30)
    assert reference.statistic(BERNOULLI, 3, 1, 8, 1) == 0
    beta = reference.paper_threshold(BERNOULLI, pulls=9, arms=3, delta=0.1, alpha=1.5, constant=2)
    assert_digits(beta, 2 * sympy.log(72 * 27 * 10), 30)
    heuristic = reference.heuristic_threshold(BERNOULLI, pulls=9, delta=0.1)
    assert_digits(heuristic, sympy.log(10 * (sympy.log(9) + 1)), 30)


def jeffreys_penalty(count, ones):
    """For Bernoulli arms the mixture is the Krichevsky–Trofimov estimator."""
    with mpmath.workdps(80):
        best = sum(k * mpmath.log(mpmath.mpf(k) / count) for k in (ones, count - ones) if k)
        return best - mpmath.log(mpmath.beta(ones + 0.5, count - ones + 0.5) / mpmath.pi)


@pytest.mark.parametrize(
    ("count", "ones"), [(1, 0), (2, 1), (7, 7), (50, 13), (10**6, 1), (10**12, 3 * 10**11)]
)
def test_mixture_penalty_of_bernoulli_arms(count, ones):
    penalty = reference.mixture_penalty(BERNOULLI, count, Fraction(ones, count))
    assert_digits(penalty, jeffreys_penalty(count, ones), 30)


def test_mixture_threshold():
    beta = reference.mixture_threshold(BERNOULLI, 2, "1/2", 7, 1, arms=4, delta=0.1, spread=2)
    with mpmath.workdps(60):
        assert_digits(beta, mpmath.log(120) + jeffreys_penalty(2, 1) + jeffreys_penalty(7, 7), 30)


def test_mixture_penalty_of_a_sticky_chain_against_the_two_state_closed_form():
    family = PreciseFamily(Model([["1-1e-9", "1e-9"], ["3e-9", "1-3e-9"]], [0, 1]), 12)

    def rates(mean):
        odds = (10**9 - 1) * (mpmath.mpf(10**9) / 3 - 1)
        flow = 2 * mean * (1 - mean) / (1 + mpmath.sqrt(1 + 4 * (odds - 1) * mean * (1 - mean)))
        return [1 - flow / (1 - mean), flow / (1 - mean), flow / mean, 1 - flow / mean]

    def likelihood(angle):
        with mpmath.workdps(200):
            own, other = rates(mpmath.mpf(1) / 3), rates(mpmath.sin(angle) ** 2)
            terms = zip([2, 2, 1, 1], own, other, strict=True)
            return mpmath.exp(-1000 * sum(w * a * mpmath.log(a / b) for w, a, b in terms) / 3)

    with mpmath.workdps(20):
        cuts = [mpmath.mpf(10) ** -k for k in (30, 12, 10, 8, 6, 4, 2)]
        cuts += [mpmath.pi / 2 - cut for cut in [*cuts[:0:-1], 1e-20]]
        expected = -mpmath.log(mpmath.quad(likelihood, cuts) * 2 / mpmath.pi)
    assert_digits(reference.mixture_penalty(family, 1000, "1/3"), expected, 12)


@pytest.mark.parametrize(
    ("name", "theta"), [("two_state", 0), ("three_state", "-1/2"), ("land_of_oz", 1)]
)
def test_the_mixture_martingale_has_mean_one_and_its_lower_bound(name, theta):
    family = family_of(name, 12)
    law = reference.mixture_martingale(family, theta, 3)
    assert_digits(law.means, [1] * family.model.size, 12)
    spread = float(Fraction(REFERENCE[name]["constants"]["spread"]))
    assert 1 / spread <= law.least_ratio < 1  # so the bound needs its Γ


def test_initial_and_forced_pulls():
    start = state_of(BERNOULLI, [2, 0, 1], [1, 0, 0])
    assert (start.explores, start.neglected, start.leader) == (True, [1, 2], None)
    # N = 4 is not below √25 − 1, but is below √26 − 1.
    assert not state_of(BERNOULLI, [20, 5], [9, 1]).explores
    forced = state_of(BERNOULLI, [21, 5], [9, 1])
    assert (forced.explores, forced.neglected) == (True, [1])


def test_the_first_reward_counts_only_on_request():
    assert state_of(BERNOULLI, [2, 2], [0, 1]).means == (0, 1)
    counted = state_of(BERNOULLI, [2, 2], [1, 1], count_first_reward=True)
    assert (counted.counts, counted.means) == ((2, 2), (Fraction(1, 2),) * 2)
    assert (counted.leader, counted.statistics) == (0, (0, 0))


def test_irrational_rewards_give_what_their_rescaled_twins_do():
    def numbers(top):
        family = PreciseFamily(Model(BERNOULLI.model.exact_P, [0, top]), 12)
        state = state_of(family, [5, 4], [3 * top, top])
        pair = 4, state.means[0], 3, state.means[1]
        beta = reference.mixture_threshold(family, *pair, arms=2, delta=0.1, spread=1)
        return [*precise_allocation(family, state.means)[0], state.statistics[1], beta]

    assert_digits(numbers(sympy.sqrt(2)), numbers(1), 12)


def test_the_statistic_of_means_at_both_ends():
    state = state_of(BERNOULLI, [16, 16], [0, 15])
    assert state.leader == 1
    assert_digits(state.statistics[0], 30 * sympy.log(2), 30)


@pytest.mark.parametrize(
    "call",
    [
        lambda: state_of(BERNOULLI, [0], [0]),
        lambda: state_of(family_of("hamilton", 15), [0, 0], [0, 0]),
        lambda: state_of(BERNOULLI, [3, 3], [3, 0]),
        lambda: paper_threshold(BERNOULLI, **PAPER | {"delta": 1}),
        lambda: paper_threshold(BERNOULLI, **PAPER | {"constant": 0.5}),
        lambda: paper_threshold(BERNOULLI, **PAPER | {"alpha": 1}),
        lambda: precise_allocation(BERNOULLI, [0.5]),
        lambda: precise_allocation(BERNOULLI, [0.5, 1.5]),
        lambda: reference.mixture_penalty(family_of("hamilton", 15), 3, 1),
    ],
)
def test_refusals(call):
    with pytest.raises(InputError):
        call()


def test_allocation_where_an_interval_step_is_too_wide_to_bound_the_root():
    rows = [["1e-400", 1, 1], ["1e-400", "1e-400", 1], [1, 1, 1]]
    model = Model(rows, ["1e-9", 0, 1], normalize=True)
    means = ["1e-60", "1/2", "1/100"]
    coarse, fine = (precise_allocation(PreciseFamily(model, d), means) for d in (2, 30))
    assert_digits(coarse, fine, 2)
