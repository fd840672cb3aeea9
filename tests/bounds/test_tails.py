import pickle
from fractions import Fraction
from math import comb

import mpmath
import numpy as np
import pytest
import sympy
from flint import arb, arb_mat, ctx
from hypothesis import given
from hypothesis import strategies as st

from mbproof import InputError, Model, PreciseFamily, load, steps_for_tail, study_tail
from mbproof.bounds.routes import fourier as tail_fourier
from mbproof.bounds.routes.chain import TailChain
from mbproof.bounds.routes.floats import float_tail
from mbproof.bounds.routes.lattice import Event
from mbproof.bounds.routes.polynomial import Paths
from mbproof.bounds.tail_table import sum_table, sum_tables
from mbproof.bounds.tails import tail_probability
from mbproof.model.numbers import to_ball, to_exact
from mbproof.strategies import models
from tests.reference_values import REFERENCE
from tests.tail_reference import law_of_sum, plain_tail, real, tilted_chain, unit

THREE = load("three_state")
COIN = Model([["1/2", "1/2"], ["1/2", "1/2"]])


def silent(done, total):
    pass


def agrees(enclosure, expected, digits):
    with mpmath.workdps(digits + 30):
        ends = enclosure.lower, enclosure.upper
        return all(abs(end - expected) <= abs(expected) / 10**digits for end in ends)


@st.composite
def small_chains(draw):
    """Any zero pattern over a cycle, with rewards on a coarse lattice."""
    size = draw(st.integers(2, 4))
    row = st.lists(st.sampled_from([0, 0, 1, 2, 7, 500]), min_size=size, max_size=size)
    counts = np.array(draw(st.lists(row, min_size=size, max_size=size)))
    counts += np.roll(np.eye(size, dtype=int), 1, axis=1)
    steps = st.lists(st.integers(-3, 3), min_size=size, max_size=size)
    f = [Fraction(step, 2) for step in draw(steps.filter(lambda s: len(set(s)) > 1))]
    return Model(counts.tolist(), f, normalize=True)


def mean_within(model, share):
    return min(model.exact_f) + share * (max(model.exact_f) - min(model.exact_f))


shares = st.integers(0, 24).map(lambda k: Fraction(k, 24))


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_values(name):
    [(key, value)] = [item for item in REFERENCE[name].items() if item[0].startswith("tail(")]
    mean = key.split("mean=")[1].split(",")[0]
    assert tail_probability(load(name), n=10, mean=mean, theta=0, start=0) == Fraction(value)


def test_a_float_mean_is_the_decimal_it_prints_as():
    assert tail_probability(load("two_state"), 10, 0.8) == Fraction(4192479, 78125000)
    assert tail_probability(Model(COIN.exact_P, [0, "5/6"]), 3, 5 / 6) == Fraction(1, 8)


@given(models(max_states=4), st.integers(1, 7), shares, st.booleans())
def test_any_model_against_enumeration(model, n, share, lower):
    mean = mean_within(model, share)
    expected = plain_tail(model.exact_P, model.exact_f, unit(model, 1), n, mean, lower)
    assert tail_probability(model, n, mean, start=1, lower=lower) == expected
    assert expected in tail_probability(model, n, mean, start=1, lower=lower, exact=False)


@pytest.mark.parametrize("doubling", [False, True])
@given(model=small_chains(), n=st.integers(1, 25), share=shares)
def test_both_polynomial_routes(doubling, model, n, share):
    mean, chain = mean_within(model, share), TailChain(model)
    event = Event.of(model.exact_f, n, mean, 1)
    lattice, start = event.on_lattice(event.top), [Fraction(1, model.size)] * model.size
    paths = Paths(chain.weights, [1] * model.size, lattice.steps, n, silent)
    found = Fraction(paths.tail(lattice.sure, doubling), model.size * chain.denominator**n)
    assert found == plain_tail(model.exact_P, model.exact_f, start, n, mean, False)


@given(small_chains(), st.integers(150, 400), shares, st.booleans())
def test_the_fourier_sum_encloses_the_exact_tail(model, n, share, lower):
    mean = mean_within(model, share)
    exact = tail_probability(model, n, mean, lower=lower, exact=True)
    enclosure = tail_probability(model, n, mean, lower=lower, exact=False, digits=20)
    assert exact in enclosure
    assert to_exact(enclosure.upper) - to_exact(enclosure.lower) <= exact / 10**20


@given(small_chains(), st.integers(50, 300), shares, st.integers(1, 8))
def test_aliases_and_skipped_points_are_inside_the_ball(model, n, share, bits):
    """With so low an aim, they are the whole error."""
    steps = [int(2 * (reward - min(model.exact_f))) for reward in model.exact_f]
    threshold = int(share * n * max(steps))
    exact = tail_probability(Model(model.exact_P, steps), n, Fraction(threshold, n))
    if 0 < exact < 1:
        with ctx.workprec(200):
            matrix = arb_mat([[to_ball(p) for p in row] for row in model.exact_P])
            start = list(map(arb, unit(model, 0)))
            ball = tail_fourier.fourier_tail(
                matrix, start, steps, n, threshold, bits, 10**6, silent
            )
            assert ball.contains(to_ball(exact))


@pytest.mark.parametrize(
    ("name", "n", "mean", "theta", "lower"),
    [
        ("four_state", 9, "3/2", "1/2", False),
        ("four_state", 9, "1", "-3", True),
        ("hamilton", 12, "1", "2", True),
        ("three_state", 8, "1/2", "50", True),
        ("two_state", 150, "4/5", "-1/3", False),
    ],
)
def test_other_members_to_many_digits(name, n, mean, theta, lower):
    model = load(name)
    found = tail_probability(model, n, mean, theta, 1, lower=lower, digits=80)
    with mpmath.workdps(250):
        P = tilted_chain(model, theta)
        expected = plain_tail(P, model.exact_f, unit(model, 1), n, Fraction(mean), lower)
    assert agrees(found, expected, 80)


@pytest.mark.parametrize("theta", [800, -800])
@pytest.mark.parametrize("n", [5, 3000])
def test_extreme_members_of_a_coin(theta, n):
    found = tail_probability(COIN, n, "3/5", theta, lower=theta > 0)
    with mpmath.workdps(60):
        heads, tails = 1 / (1 + mpmath.exp(-theta)), 1 / (1 + mpmath.exp(theta))
        counts = [3 * n // 5 + (-k if theta > 0 else k) for k in range(3)]
        expected = sum(comb(n, k) * heads**k * tails ** (n - k) for k in counts)
    assert agrees(found, expected, 30)


@pytest.mark.parametrize("n", [10**5, 10**8])
def test_large_n_against_the_binomial_law(n):
    found = tail_probability(COIN, n, "3/5", exact=False)
    with mpmath.workdps(60):
        counts = range(3 * n // 5, 3 * n // 5 + 300)
        expected = mpmath.fsum(mpmath.binomial(n, k) for k in counts) / mpmath.mpf(2) ** n
    assert agrees(found, expected, 30)


def test_two_thousand_steps_are_exact_and_a_hundred_thousand_enclosed():
    upper = tail_probability(THREE, 2000, "1/2")
    assert upper + tail_probability(THREE, 2000, "999/2000", lower=True) == 1
    assert upper in tail_probability(THREE, 2000, "1/2", exact=False)
    far = tail_probability(THREE, 100_000, "1/2")
    assert 0 < far.lower <= far.upper < mpmath.mpf("1e-2000")
    assert agrees(far, far.lower, 30)
    assert pickle.loads(pickle.dumps(far)) == far


def test_impossible_and_certain_events_at_any_n():
    periodic = Model([[0, 1, 0], ["1/4", 0, "3/4"], [0, 1, 0]])
    assert tail_probability(periodic, 10**12, 3) == 0
    assert tail_probability(periodic, 10**12, 0) == 1
    assert tail_probability(periodic, 10**6, "1.500001").upper == 0
    assert tail_probability(periodic, 10**6, "1/2").lower == 1
    with mpmath.workdps(60):
        assert agrees(tail_probability(periodic, 10**6, "3/2"), real("3/4") ** 500_000, 30)


def test_starts():
    model = Model(load("two_state").exact_P, states=["1", "0"])
    first, second = (tail_probability(model, 6, "1/2", start=x) for x in (0, 1))
    assert tail_probability(model, 6, "1/2", start="0") == second != first
    assert tail_probability(model, 6, "1/2", start=np.array([0.25, 0.75])) == (
        (first + 3 * second) / 4
    )
    assert tail_probability(model, 6, "1/2", start="stationary") == (4 * first + 3 * second) / 7
    tilted = tail_probability(model, 1, 1, "1/2", "stationary", digits=28)
    with mpmath.workdps(40):
        assert agrees(tilted, mpmath.mpf(REFERENCE["two_state"]["mean"]), 28)


@pytest.mark.parametrize("f", [[0, 0.1234, 1], np.linspace(0, 1, 4)[[0, 1, 3]], [0, 1e-30, 1]])
@pytest.mark.parametrize("mean", ["1/3", "1/2"])
def test_rewards_off_a_coarse_lattice_are_exact_at_small_n(f, mean):
    model = Model(THREE.exact_P, f)
    expected = plain_tail(model.exact_P, model.exact_f, unit(model, 0), 24, Fraction(mean))
    assert tail_probability(model, 24, mean) == expected


@pytest.mark.parametrize(
    ("f", "mean"),
    [
        (["0", "sqrt(2)", "1"], "1/2"),
        (["0", "sqrt(2)", "1"], "sqrt(2)/2"),
        (["0", "sqrt(2)", "sqrt(8)"], "sqrt(2)"),
        (["log(2)", "log(3)", "log(6)"], "log(6)/2"),
        (["0", "1", "2"], "pi/3"),
    ],
)
@pytest.mark.parametrize("lower", [False, True])
def test_irrational_rewards_and_their_ties(f, mean, lower):
    model = Model(THREE.exact_P, f)
    with mpmath.workdps(60):
        *values, level = (mpmath.mpf(sympy.N(sympy.S(text), 60)) for text in (*f, mean))
        counts = law_of_sum(model.exact_P, [1, 100, 10_000], unit(model, 0), 12)
        expected = 0
        for code, probability in counts.items():
            total = sum(code // 100**x % 100 * value for x, value in enumerate(values))
            expected += probability * ((total - 12 * level) * (-1 if lower else 1) > -1e-50)
    assert tail_probability(model, 12, mean, lower=lower) == expected


def test_rewards_off_the_lattice_are_bracketed_at_large_n():
    """The rounding in 0.333… decides the ties, which make up the whole width."""
    model, n = Model(load("four_state").exact_P, np.linspace(0, 1, 4)), 800
    thirds = Model(model.exact_P, range(4))
    found = tail_probability(model, n, "1/2")
    for end, total in ((found.upper, 1200), (found.lower, 1201)):
        assert abs(to_exact(end) / tail_probability(thirds, n, Fraction(total, n)) - 1) < 1e-6
    with pytest.raises(InputError, match="round the rewards"):
        tail_probability(model, 5000, "1/2", exact=True)


def test_a_tie_that_rests_on_a_hidden_identity_is_enclosed_or_refused():
    model, mean = Model(COIN.exact_P, [0, "sqrt(5 + 2*sqrt(6))"]), "(sqrt(2) + sqrt(3))/2"
    assert Fraction(11, 16) in tail_probability(model, 4, mean)
    with pytest.raises(InputError, match="ask for fewer"):
        tail_probability(model, 4, mean, digits=10)


def test_an_irrational_chain_is_enclosed():
    model = Model([["1/sqrt(2)", "1 - 1/sqrt(2)"], ["1/2", "1/2"]])
    assert Fraction(1, 32) in tail_probability(model, 10, 0, lower=True)
    assert sum_table(model, 10).tails(lower=True)[0, 0].contains(arb(1) / 32)
    with pytest.raises(InputError, match="irrational entry"):
        tail_probability(model, 10, 0, exact=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": 0}, "at least 1"),
        ({"n": 2.5}, "whole number"),
        ({"n": 10**13}, "past the limit"),
        ({"n": 10**6, "exact": True}, "limit on work"),
        ({"n": 10**9, "digits": 10_000}, "limit on work"),
        ({"digits": 10**5}, "past the limit"),
        ({"mean": float("nan")}, "finite"),
        ({"theta": 1, "exact": True}, "θ is not 0"),
        ({"start": 3}, "no state 3"),
        ({"start": -1}, "no state -1"),
        ({"start": "rain"}, "no state is named"),
        ({"start": [1, 0]}, "2 entries for 3 states"),
        ({"start": [1, 1, -1]}, "negative"),
        ({"start": [0.3, 0.3, 0.3]}, "sums to 0.9"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InputError, match=message):
        tail_probability(THREE, **{"n": 10, "mean": 1} | changes)


def test_the_callers_precision_is_neither_used_nor_changed():
    expected = tail_probability(THREE, 500, 1, "1/2")
    with mpmath.workdps(5), ctx.workprec(20):
        assert tail_probability(THREE, 500, 1, "1/2") == expected
        assert (mpmath.mp.dps, ctx.prec) == (5, 20)


@given(models(max_states=4), st.booleans())
def test_tables_hold_every_start_and_attainable_mean(model, lower):
    for table in sum_tables(model, 4):
        laws = [law_of_sum(model.exact_P, model.exact_f, unit(model, x), table.n) for x in (0, 1)]
        assert set(laws[0]) | set(laws[1]) <= set(table.sums)
        assert table.weights.any(axis=(0, 1)).all()
        assert table.tails(lower=lower)[1].tolist() == [
            sum(p for s, p in laws[1].items() if (s <= total if lower else s >= total))
            for total in table.sums
        ]


def test_the_tilted_table():
    model = load("four_state")
    table = pickle.loads(pickle.dumps(sum_table(model, 5)))
    uppers, ends = table.tails("-3/2"), table.probabilities("-3/2")
    with mpmath.workdps(60), ctx.workprec(200):
        P = tilted_chain(model, "-3/2")
        for x in range(4):
            for ball, mean in zip(uppers[x], table.means, strict=True):
                expected = plain_tail(P, model.exact_f, unit(model, x), 5, mean)
                assert abs(ball / arb(expected) - 1) < 1e-35
            assert abs(ends[x, 2].sum() - arb((mpmath.matrix(P) ** 5)[x, 2])) < 1e-35
    with pytest.raises(InputError, match="past the limit"):
        sum_table(model, 10**5)


@given(small_chains(), st.integers(1, 200), shares, st.booleans())
def test_floats_enclose_the_exact_tail(model, n, share, lower):
    mean = mean_within(model, share)
    exact = tail_probability(model, n, mean, lower=lower)
    event = Event.of(model.exact_f, n, mean, -1 if lower else 1)
    with ctx.workprec(128):
        chain, lattice = TailChain(model), event.on_lattice(event.top)
        for ball in float_tail(chain.transition(), chain.start(), lattice, n, 1e10, silent):
            assert ball.contains(to_ball(exact))
            assert ball.rel_accuracy_bits() > 28 or not exact


def test_digits_past_the_limit_on_work_give_a_wider_enclosure():
    counts = np.random.default_rng(0).multinomial(64, [1 / 20] * 20, size=20)
    model = Model(counts, [x % 2 for x in range(20)], normalize=True)
    found = tail_probability(model, 300, "3/5", exact=False, effort=0.002)
    assert 8 <= found.digits < 30
    with pytest.raises(InputError, match="ask for fewer"):
        tail_probability(model, 300, "3/5", exact=False, effort=0.002, digits=30)
    assert tail_probability(model, 300, "3/5") in found


def test_a_member_of_many_states_keeps_its_digits_while_stepping_is_within_the_limit():
    counts = np.random.default_rng(0).multinomial(1000, [1 / 40] * 40, size=40)
    model = Model(counts, [x % 3 for x in range(40)], normalize=True)
    assert tail_probability(model, 50, "3/2", "1/2", effort=0.002).digits >= 30


@given(small_chains(), st.integers(1, 9), shares, st.sampled_from(["-7", "1/2"]), st.booleans())
def test_any_member_is_enclosed_at_few_digits(model, n, share, theta, lower):
    mean, start = mean_within(model, share), [Fraction(1, model.size)] * model.size
    found = tail_probability(model, n, mean, theta, start, lower=lower, digits=1)
    with mpmath.workdps(80):
        expected = plain_tail(tilted_chain(model, theta), model.exact_f, start, n, mean, lower)
        assert found.lower - 1e-60 <= expected <= found.upper + 1e-60


def test_a_family_stands_for_its_model():
    family = PreciseFamily(THREE)
    assert tail_probability(family, 5, 1) == tail_probability(THREE, 5, 1)
    assert sum_table(family, 2).sums == sum_table(THREE, 2).sums
    assert steps_for_tail(family, 1, 0.01) == study_tail(family, 1, delta=0.01).plan.steps


def test_no_resonance_is_skipped():
    """Steps of 0 and 7 give the Fourier sum seven narrow peaks, with nothing between them."""
    n = 3000
    with ctx.workprec(200):
        matrix, start = arb_mat([[0.5, 0.5], [0.5, 0.5]]), [arb(1), arb(0)]
        ball = tail_fourier.fourier_tail(matrix, start, [0, 7], n, 7 * 1800 - 2, 40, 10**6, silent)
        assert ball.contains(to_ball(tail_probability(COIN, n, "3/5")))
        assert ball.rel_accuracy_bits() > 25
