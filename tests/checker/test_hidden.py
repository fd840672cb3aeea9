"""False claims that points, floats and a plain search all miss."""

from fractions import Fraction

import pytest

from mbproof import InputError, Model, check_claim
from tests.checker.chains import MODELS

COMPLEMENT = "tail(7, m) + lower_tail(7, m)"


@pytest.mark.parametrize(
    ("model", "claim", "ranges"),
    [
        ("two_state", "variance(t) <= sqrt(3.5)/4 - 1e-40", {}),
        ("three_state", "mean(t) <= 2 - 1e-300", {}),
        ("two_state", "log_perron(t) >= t*mean(0) + 1e-30*t", {}),
        ("bernoulli", "kl_mean(a, b) >= (2 + 1e-20)*(a - b)^2", {}),
        ("bernoulli", "conjugate(a) <= log(2) - 1e-50", {"a": "(0:1)"}),
        ("bernoulli", "mean(t)*(1 + exp(-1e6*(t - 7.77)^2)/1e5) == mean(t)", {}),
        ("bernoulli", "mean(t)*(1 + max(0, 1e-9 - abs(t - 0.1234))) == mean(t)", {}),
        ("two_state", "tail(n, 1)[1] == 0.6^min(n, 29)", {"n": range(1, 31)}),
        # Its derivative in the root is constant, yet it is not linear in the root.
        ("bernoulli", "log(2*sqrt(x)) - log(sqrt(x)) <= 1/2 + 1e6*x", {"x": "(0:1]"}),
    ],
)
def test_a_violation_beside_a_meeting_or_an_end_is_found(model, claim, ranges):
    result = check_claim(MODELS[model], claim, ranges, effort=0.1)
    assert result.verdict == "refuted"
    assert check_claim(MODELS[model], claim, result.counterexample).verdict == "refuted"


@pytest.mark.parametrize("relation", ["==", "<="])
def test_two_tails_overlap_at_an_attainable_mean(relation):
    claim = f"{COMPLEMENT} {relation} 1"
    result = check_claim(MODELS["bernoulli"], claim, {"m": (0.1, 0.2)})
    assert result.counterexample["m"] == Fraction(1, 7)
    assert check_claim(MODELS["bernoulli"], claim, {"m": (0.15, 0.2)}).holds


@pytest.mark.parametrize(
    ("claim", "ranges"),
    [
        ("mean(t) == 2", {"t": (10000, 10001)}),
        ("tail(7, m^2) + lower_tail(7, m^2) == 1", {"m": (0.3, 0.4)}),
        ("(((t^2 - 2)^2 - 1e-12)^4)^(1/4) == (t^2 - 2)^2 - 1e-12", {"t": (0, 2)}),
        ("max(0, x^2 - 2)*max(0, 2 + 1e-35 - x^2) == 0", {"x": (0, 2)}),
        ("(t - 1)*exp(exp(-1e30*(t^2 - 2)^2)) == t - 1", {"t": (0, 2)}),
        ("log(1 + exp(1000*t)) == 1000*t", {"t": (1, 2)}),
        ("(t - 1500)*mean(t)^(1/3) == (t - 1500)*2^(1/3)", {"t": (1000, 2000)}),
    ],
)
def test_agreement_at_points_is_no_pass_where_it_shows_nothing(claim, ranges):
    assert not check_claim(MODELS["three_state"], claim, ranges).holds


@pytest.mark.parametrize(
    ("claim", "ends", "value"),
    [
        ("1/t <= c", "1e20:2e20", 1e-20),
        ("t <= c", "1e20:2e20", 2e20),
        ("1e30*abs(t) <= c", "0:1e-40", 1e-10),
        ("4e20*variance(t) <= c", "-inf:inf", 1e20),
    ],
)
def test_a_best_constant_is_sought_inside_the_range_at_any_scale(claim, ends, value):
    result = check_claim(MODELS["bernoulli"], claim, {"t": ends}, best="c")
    assert result.verdict == "certified"
    assert value in result.constant


def test_a_range_that_holds_no_float_gives_no_wrong_enclosure():
    ends = {"t": "1 + 1e-20 : 1 + 2e-20"}
    result = check_claim(MODELS["bernoulli"], "1e20*abs(t - 1) <= c", ends, best="c")
    assert 2 in result.constant


def test_a_range_cannot_begin_at_plus_infinity():
    with pytest.raises(InputError, match="empty"):
        check_claim(MODELS["bernoulli"], "t <= 5", {"t": "theta_of(1):5"})


def test_a_chain_whose_means_stop_short_is_refuted_far_out():
    golden = Model([["1/2", "1/2"], [1, 0]])
    assert check_claim(golden, "mean(t) < 1/2 - 1e-99", effort=0.1).verdict == "refuted"


def test_large_rewards_have_a_best_constant():
    model = Model(MODELS["two_state"].exact_P, [0, 10**9])
    result = check_claim(model, "variance(t) <= c", best="c")
    assert result.holds
    assert 1e18 * 3.5**0.5 / 4 in result.constant


def test_a_variance_may_vanish_if_the_rewards_vary():
    model = Model([["1/2", "1/2"]] * 2, [0, "r"], parameters={"r": 2})
    result = check_claim(model, "variance(0)/variance(0) == 1")
    assert not result.holds or "wherever both sides are defined" in str(result)


def test_a_start_past_the_last_state_is_undefined():
    result = check_claim(MODELS["two_state"], "tail(2, 0.5)[x] <= 1", {"x": "0..inf"})
    assert "not one of the states" in str(result)


def test_a_mean_stays_short_of_the_ends_for_all_parameters():
    model = MODELS["two_state"]
    assert check_claim(model, "(mean(t)^2)^(1/3) == mean(t)^(2/3)").verdict == "checked"
    for claim in ("mean(t) > 0", "mean(t) < 1"):
        assert check_claim(model, claim, {"p": "(0:1)", "q": "(0:1)"}).verdict == "certified"


def test_a_best_constant_may_be_tight_past_the_largest_theta():
    model = Model([["1/20", "19/20"], ["9/10", "1/10"]], [3, -2])
    claim = "kl_rate(t, 1)*(mean(t) - mean(0))^2 >= c*sqrt(abs(t))"
    result = check_claim(model, claim, {"t": "-inf:-1"}, best="c", effort=0.02)
    assert 0 in result.constant


@pytest.mark.parametrize("term", ["sqrt(s)", "sqrt(s^2 - 1/100)", "exp(-1/s^2)"])
def test_a_box_in_which_an_entry_is_undefined_is_not_certified(term):
    P = [[f"1/2 + {term}/40", f"1/2 - {term}/40"], ["1/3", "2/3"]]
    model = Model(P, parameters={"s": "1/5"})
    result = check_claim(model, "mean(0) <= 0.7", {"s": (-0.3, 0.5)})
    assert result.verdict == "undecided"
    assert "of P is undefined" in str(result)
    assert check_claim(model, "mean(0) <= 0.7", {"s": (0.2, 0.5)}).verdict == "certified"
    assert check_claim(model, "mean(t) == stationary(t)[1]").verdict == "proved"


def test_the_rate_at_an_end_has_a_kink_in_the_parameters():
    P = [["1/2", "1/4", "1/4"], ["1-p", "p", 0], ["1-q", 0, "q"]]
    model = Model(P, [0, 1, 1], parameters={"p": "3/5", "q": "1/10"})
    # The rate is −log max(p, q), and q is the greater only in one tiny corner.
    box = {"p": (0.5, 0.9), "q": (0.01, 0.5000001)}
    for relation in ("==", ">="):
        assert not check_claim(model, f"conjugate(1) {relation} -log(p)", box, effort=0.02).holds


def test_the_rate_at_an_end_that_only_a_cycle_keeps():
    model = Model([["1-p", "p"], [1, 0]], parameters={"p": "3/10"})
    assert check_claim(model, "conjugate(1/2) == -log(p)/2").verdict == "proved"


@pytest.mark.parametrize("half", [(0.5, 0.5), "1/2:0.5"])
def test_a_parameter_between_equal_ends_has_that_value(half):
    claim = "theta_of(m) == log(m/(1 - m))"
    assert check_claim(MODELS["two_state"], claim, {"p": half, "q": half}).verdict == "proved"


def test_a_root_on_the_wrong_branch_for_a_far_reward():
    model = Model([["1/2", "1/2"], ["1/3", "2/3"]], [0, "r"], parameters={"r": 1})
    assert check_claim(model, "sqrt((mean(t) + 1000)^2) == mean(t) + 1000").verdict == "refuted"
