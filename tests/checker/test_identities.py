"""Identities: proved for all θ and all parameters, on the right branch, or else only checked."""

from fractions import Fraction

import pytest

from mbproof import check_claim
from tests.checker.chains import MODELS

ROOT = "sqrt((1 - p - (1 - q)*exp(t))^2 + 4*p*q*exp(t))"
S = "sqrt(1 + 4*((1 - p)*(1 - q)/(p*q) - 1)*a*(1 - a))"
LOGISTIC = "mean(t) == exp(t)/(1 + exp(t))"


@pytest.mark.parametrize(
    ("name", "claim", "ranges"),
    [
        ("two_state", f"log_perron(t) == log((1 - p + (1 - q)*exp(t) + {ROOT})/2)", {}),
        ("two_state", f"mean(t) == 1/2 + ((1 - q)*e^t - 1 + p)/(2*{ROOT})", {}),
        ("two_state", f"variance(theta_of(a)) == a*(1 - a)*{S}", {}),
        ("two_state", f"transition(theta_of(a))[0,1] == 2*a/(1 + {S})", {}),
        ("two_state", "mean(0) == p/(p + q)", {}),
        ("two_state", "mean(0) == 3/7", {"p": 0.3, "q": 0.4}),
        ("two_state", "tail(n, 1)[1] == 0.6^n", {"n": range(1, 9)}),
        ("bernoulli", "perron_root(t) == sqrt(1 + 2*exp(t) + exp(2*t))/2", {}),
        ("bernoulli", "sqrt((exp(t) - 1)^2) == exp(t) - 1", {"t": "0:inf"}),
        ("hamilton", "mean(t) == stationary(t)[1] + 2*stationary(t)[2]", {}),
        ("three_state", "transition(t)[x,0] + transition(t)[x,1] == 1 - transition(t)[x,2]", {}),
        ("dense5", "conjugate(mean(t)) == t*mean(t) - log_perron(t)", {}),
        ("queue", "stationary(0)[1] == 2*stationary(0)[0]", {}),
    ],
)
def test_true_identities_are_proved(name, claim, ranges):
    assert check_claim(MODELS[name], claim, ranges).verdict == "proved"


@pytest.mark.parametrize(
    ("name", "claim"),
    [
        ("two_state", f"perron_root(t) == (1 - p + (1 - q)*exp(t) - {ROOT})/2"),
        ("two_state", "mean(0) == 3/7"),
        ("two_state", "sqrt((p - 0.999)^2) == 0.999 - p"),
        ("bernoulli", "0*mean(t) + sqrt((t - 5000)^2) == 5000 - t"),
        ("bernoulli", LOGISTIC + " + 1e-80"),
        ("bernoulli", LOGISTIC + " + exp(-1e12*(t - 0.3137)^2)"),
    ],
)
def test_wrong_branches_and_small_slips_are_refuted(name, claim):
    assert check_claim(MODELS[name], claim).verdict == "refuted"


@pytest.mark.parametrize("claim", [LOGISTIC + " + exp(-10000)", "mean(t)*t/t == mean(t)"])
def test_what_is_false_or_undefined_does_not_pass(claim):
    assert not check_claim(MODELS["bernoulli"], claim).holds


def test_ends_where_a_side_is_undefined_are_left_out_in_so_many_words():
    claim = "kl_mean(a, b) == a*log(a/b) + (1 - a)*log((1 - a)/(1 - b))"
    result = check_claim(MODELS["bernoulli"], claim, {"a": (0, 1), "b": (0, 1)})
    assert str(result).startswith("Proved for all a in (0, 1) and b in (0, 1):")


def test_out_of_exact_reach_it_is_checked_at_stated_points():
    result = check_claim(MODELS["bernoulli"], "mean(t)^(1/3) == exp(t/3)/(1 + exp(t))^(1/3)")
    assert (result.verdict, result.holds) == ("checked", True)
    assert len(result.points) >= 12
    assert all(f"t = {float(Fraction(p['t'])):g}" in result.lemma() for p in result.points[:3])
