import pickle
from fractions import Fraction
from math import log

import mpmath
import numpy as np
import pytest
from flint import arb, ctx
from hypothesis import given
from hypothesis import strategies as st

from mbproof import (
    InputError,
    Model,
    PreciseFamily,
    load,
    study_tail,
    tail_bounds,
    tail_probability,
)
from mbproof.bounds.routes.chain import TailChain
from mbproof.bounds.routes.lattice import Event
from mbproof.bounds.spectrum import absolute_gap, is_reversible, spectral_gap
from mbproof.bounds.tail_bounds import TailBound
from mbproof.bounds.tail_planning import float_tails, steps_for_tail
from mbproof.model.numbers import to_exact
from tests.reference_values import REFERENCE

TWO = load("two_state")
COIN = Model([["1/2", "1/2"], ["1/2", "1/2"]])
ROUNDED = np.array([[1, 2, 3], [2, 4, 5], [3, 5, 11]]) / [[6], [11], [19]]
PERIODIC = Model([[0, 1, 0], ["1/4", 0, "3/4"], [0, 1, 0]])


@st.composite
def chains(draw, reversible):
    size = draw(st.integers(2, 4))
    row = st.lists(st.sampled_from([0, 1, 2, 5, 40]), min_size=size, max_size=size)
    counts = np.array(draw(st.lists(row, min_size=size, max_size=size)))
    counts += np.roll(np.eye(size, dtype=int), 1, axis=1)
    f = draw(st.lists(st.integers(-2, 2), min_size=size, max_size=size).filter(np.ptp))
    return Model((counts + counts.T * reversible).tolist(), f, normalize=True)


@pytest.mark.parametrize("reversible", [False, True])
@pytest.mark.parametrize("theta", [0, "-2/3"])
@given(data=st.data(), share=st.sampled_from([0, 1, 3, 7, 10]), lower=st.booleans())
def test_every_bound_is_above_the_exact_tail(reversible, theta, data, share, lower):
    model = data.draw(chains(reversible))
    start = data.draw(st.sampled_from([0, 1, "stationary"]))
    centre = Fraction(int(PreciseFamily(model, 10).mean(theta) * 1000) + (-1 if lower else 1), 1000)
    end = (min if lower else max)(model.exact_f)
    mean = centre + (end - centre) * Fraction(share, 10)
    bounds = tail_bounds(model, mean, theta, start, lower=lower)
    assert not reversible or bounds["leon_perron"].applies
    for n in (1, 2, 7, 60):
        tail = tail_probability(model, n, mean, theta, start, lower=lower, exact=False)
        for bound in bounds.values():
            assert not bound.applies or tail.lower <= bound.at(n), bound


@pytest.mark.parametrize("name", ["two_state", "three_state", "four_state", "land_of_oz"])
def test_theorem_two_has_the_true_rate(name):
    [(key, rate)] = [item for item in REFERENCE[name].items() if item[0].startswith("conjugate(")]
    bounds = tail_bounds(load(name), key[10:-1])
    with mpmath.workdps(40):
        for bound in ("sharp", "pointwise", "types"):
            assert abs(bounds[bound].rate / mpmath.mpf(rate) - 1) < 1e-25
    assert bounds["pointwise"].prefactor <= bounds["sharp"].prefactor


def test_the_constant_is_squared_away_from_zero():
    assert tail_bounds(TWO, "4/5")["explicit"].prefactor == 2
    tilted = tail_bounds(TWO, "4/5", theta="1/2")
    assert tilted["explicit"].prefactor == tilted["sharp"].prefactor == 4
    assert float(tilted["sharp"].rate) == pytest.approx(
        float(PreciseFamily(TWO).kl_mean("4/5", REFERENCE["two_state"]["mean"])), rel=1e-14
    )


def test_leon_perron_beats_theorem_two_on_two_states_from_stationarity():
    bounds = tail_bounds(TWO, "4/5", start="stationary")
    assert bounds["leon_perron"].prefactor == 1 < bounds["sharp"].prefactor
    assert float(bounds["leon_perron"].rate) == pytest.approx(float(bounds["sharp"].rate), 1e-14)


def test_each_form_on_a_fair_coin():
    chernoff = 0.75 * log(1.5) + 0.25 * log(0.5)
    expected = {
        "explicit": (1, chernoff),
        "sharp": (1, chernoff),
        "pointwise": (1, chernoff),
        "gillman": (1.025 * 2**0.5, 1 / 320),
        "lezaud": (np.exp(0.2) * 2**0.5, 0.25 / (1 + 3.5**0.5) ** 2),
        "leon_perron": (1, chernoff),
        "fan_jiang_sun": (1, 1 / 8),
        "types": (4, chernoff),
    }
    for key, bound in tail_bounds(COIN, "3/4").items():
        assert (float(bound.prefactor), float(bound.rate)) == pytest.approx(expected[key], 1e-7)


def test_the_ends_of_the_range():
    for mean, lower, stay in ((1, False, 0.6), (0, True, 0.7)):
        bounds = tail_bounds(TWO, mean, lower=lower)
        for key in ("explicit", "pointwise", "leon_perron"):
            assert float(bounds[key].rate) == pytest.approx(-log(stay), 1e-14)


@pytest.mark.parametrize(
    ("model", "mean", "key", "reason"),
    [
        (load("land_of_oz"), "3/2", "explicit", "zero entry"),
        (load("hamilton"), 1, "sharp", "(b), (d)"),
        (load("hamilton"), 2, "pointwise", "infinite"),
        (load("four_state"), 2, "gillman", "not reversible"),
        (load("four_state"), 2, "lezaud", "not reversible"),
        (load("four_state"), 2, "leon_perron", "not reversible"),
        (Model(ROUNDED, normalize=True), 2, "lezaud", "only up to rounding"),
        (PERIODIC, "7/5", "fan_jiang_sun", "no absolute spectral gap"),
        (PERIODIC, "8/5", "pointwise", "no cycle"),
        (Model([[0, 1], [1, 0]]), "3/5", "types", "same mean"),
        (TWO, 1, "types", "an end"),
        (TWO, "1/5", "explicit", "take the lower tail"),
        (TWO, 2, "gillman", "tail is 0"),
    ],
)
def test_a_failed_hypothesis_is_named(model, mean, key, reason):
    bound = tail_bounds(model, mean)[key]
    assert reason in bound.why_not
    with pytest.raises(InputError, match="does not apply"):
        bound.at(10)


def test_at_and_beside_the_stationary_mean():
    for bound in tail_bounds(TWO, "3/7").values():
        assert (bound.rate, bound.steps_for("1/2")) == (0, None)
    near = tail_bounds(TWO, "3/7 + 1e-40")["pointwise"]
    assert float(near.rate) == pytest.approx(1e-80 / (2 * 12 / 49 * 13 / 7), 1e-12, abs=0)


@given(chains(reversible=True), chains(reversible=False))
def test_gaps_against_numpy(reversible, other):
    assert is_reversible(reversible)
    with ctx.workprec(300):
        chain = TailChain(reversible)
        second = np.sort(np.linalg.eigvals(reversible.float_P).real)[-2]
        assert float(spectral_gap(chain.transition(), chain.stationary())) == pytest.approx(
            1 - second
        )
        lazy = TailChain(Model((np.array(other.exact_P) + np.eye(other.size, dtype=int)) / 2))
        roots = np.sqrt(list(map(float, lazy.stationary())))
        norm = np.linalg.svd(roots[:, None] * lazy.model.float_P / roots)[1][1]
        assert float(absolute_gap(lazy.transition(), lazy.stationary())) == pytest.approx(1 - norm)


def test_a_gap_below_the_floats_resolution():
    chain = TailChain(Model([["1 - 1e-30", "1e-30"], ["2e-30", "1 - 2e-30"]]))
    with ctx.workprec(400):
        assert 1 - 1e-15 < spectral_gap(chain.transition(), chain.stationary()) / arb("3e-30") < 1


@pytest.mark.parametrize(
    ("prefactor", "rate", "degree", "delta"),
    [(2, 0.1, 0, 1e-6), (1, 3, 0, 0.5), (0.01, 0.05, 3, 0.1), (0.01, 0.5, 3, 0.1), (3, 1, 8, 1e-9)],
)
def test_planning_finds_the_step_after_the_last_excess(prefactor, rate, degree, delta):
    bound = TailBound("key", "name", mpmath.mpf(prefactor), mpmath.mpf(rate), degree)
    excesses = [n for n in range(1, 600) if to_exact(bound.at(n)) > to_exact(delta)]
    assert bound.steps_for(delta) == max(excesses, default=0) + 1


def test_a_published_chain_that_fails_the_conditions_is_planned():
    hamilton = load("hamilton")
    bound = pickle.loads(pickle.dumps(tail_bounds(hamilton, "1/2")["pointwise"]))
    steps = bound.steps_for(1e-6)
    assert bound.at(steps) <= 1e-6 < bound.at(steps - 1)
    assert tail_probability(hamilton, steps, "1/2") < 1e-6
    for delta in (0, 1, -1):
        with pytest.raises(InputError, match="between 0 and 1"):
            bound.steps_for(delta)


@pytest.mark.parametrize(
    ("model", "mean", "delta", "theta", "lower"),
    [
        (TWO, "4/5", "1e-4", 0, False),
        (TWO, "1/4", "1e-3", "1/2", True),
        (load("four_state"), "19/10", "1e-9", 0, False),
        (PERIODIC, "7/5", "1/50", 0, False),
        (Model(TWO.exact_P, [0, "sqrt(2)"]), "sqrt(2)*4/5", "1e-2", 0, False),
        (load("hamilton"), "3/2", "1/20", 0, False),
    ],
)
def test_the_steps_that_the_tail_itself_needs(model, mean, delta, theta, lower):
    steps = steps_for_tail(model, mean, delta, theta, lower=lower)
    horizon = tail_bounds(model, mean, theta, lower=lower)["pointwise"].steps_for(delta)
    tails = {
        n: float(tail_probability(model, n, mean, theta, lower=lower, digits=12))
        for n in range(1, horizon + 1)
    }
    assert steps == 1 + max((n for n in tails if tails[n] > Fraction(delta)), default=0)


@given(chains(reversible=False), st.integers(1, 9), st.sampled_from([1, 7]), st.booleans())
def test_planning_encloses_the_tail_at_every_n(model, share, stretch, lower):
    """Stretching the greatest reward takes the walk from leaps to single steps."""
    least, most = min(model.exact_f), max(model.exact_f)
    model = Model(model.exact_P, [f + stretch - 1 if f == most else f for f in model.exact_f])
    mean = least + (max(model.exact_f) - least) * Fraction(share, 10)
    event = Event.of(model.exact_f, 48, mean, -1 if lower else 1)
    lows, highs = float_tails(
        TailChain(model), event, event.top, 1e9, 1e9, lambda done, total: None
    )
    for n, (low, high) in enumerate(zip(lows, highs, strict=True), 1):
        assert Fraction(low) <= tail_probability(model, n, mean, lower=lower) <= Fraction(high)
        assert high - low < 1e-3


@pytest.mark.parametrize(
    ("f", "mean", "delta"),
    [
        ([0, "sqrt(2)", 2], "1.9", "1e-2"),
        ([0, "sqrt(2)", 2], "sqrt(2)", "1e-6"),
        ([0, "0.123456789", 1], "1/2", "1e-4"),
        ([0, 1 / 3, 1], "2/3", "1e-5"),
        ([0, "1e-30", 1], "1/2", "1e-3"),
    ],
)
def test_rewards_off_a_coarse_lattice_are_planned(f, mean, delta):
    model = Model(load("three_state").exact_P, f)
    horizon = tail_bounds(model, mean)["pointwise"].steps_for(delta)
    above = [n for n in range(1, horizon) if tail_probability(model, n, mean) > Fraction(delta)]
    plan = study_tail(model, mean, delta=delta).plan
    assert (plan.by_tail, plan.is_least) == (max(above, default=0) + 1, True)


def test_a_tail_that_cannot_be_told_from_delta_is_not_called_the_last_excess():
    model = Model([["1/sqrt(2)", "1 - 1/sqrt(2)"], ["1/2", "1/2"]])
    study = study_tail(model, 0, delta="1/32")
    assert (study.plan.by_tail, study.plan.is_least) == (11, False)
    assert "could not be told from δ" in str(study)


@pytest.mark.parametrize("delta", ["1e-250", 1e-250])
def test_the_least_delta_is_itself_allowed(delta):
    assert steps_for_tail(COIN, 1, delta) == 831  # 250 log2(10) = 830.5
    with pytest.raises(InputError, match="1e-250 or more"):
        steps_for_tail(COIN, 1, "0.999e-250")


def test_a_tail_equal_to_delta_is_small_enough():
    assert steps_for_tail(COIN, 1, "1/1024") == 10
    assert steps_for_tail(COIN, 1, "1/1024 - 1e-60") == 11


def test_type_counting_grows_with_the_number_of_types():
    bound = TailBound("key", "name", mpmath.mpf(3), mpmath.mpf(0), degree=3)
    assert float(bound.at(10)) == pytest.approx(3 * 286, 1e-15)
