import math
import pickle
import signal
import threading
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mbproof import Family, InputError, Model, load, optimal_allocation, simulate
from mbproof.bandit.decider import Decider
from mbproof.bandit.rule import Rule, make_rule
from mbproof.bandit.simulation import simulate_rules
from mbproof.bandit.simulation.race import Interrupted
from mbproof.strategies import models
from tests.bandit_arms import arms_of, members

BERNOULLI, TWO_STATE = Family(load("bernoulli")), Family(load("two_state"))


@pytest.mark.parametrize(
    "means, weights, printed",
    [
        ([0.5, 0.45, 0.43, 0.4], [0.417, 0.390, 0.136, 0.057], 4052),
        ([0.3, 0.21, 0.2, 0.19, 0.18], [0.336, 0.251, 0.177, 0.132, 0.104], 1406),
    ],
)
def test_garivier_and_kaufmanns_table(means, weights, printed):
    found = simulate(BERNOULLI, means, 0.1, 3000, threshold="heuristic")
    assert found.weights == pytest.approx(weights, abs=1e-3)
    # Their mean is of 3,000 runs too.
    assert abs(found.mean_stopping_time - printed) < 3 * math.sqrt(2) * found.standard_error


@pytest.mark.parametrize("delta", [0.1, 0.001])
@pytest.mark.parametrize(
    "name, means",
    [
        ("bernoulli", [0.6, 0.45, 0.4]),
        ("two_state", [0.6, 0.4, 0.3]),
        ("three_state", [1.2, 0.8, 0.5]),
        ("land_of_oz", [1.4, 1.0, 0.8]),
    ],
)
def test_the_mixture_threshold_halves_the_samples(name, means, delta):
    model = load(name)
    rules = [make_rule(model, delta, threshold=threshold) for threshold in ("paper", "mixture")]
    paper, mixture = simulate_rules(model, rules, means, 200)
    assert paper.mean_stopping_time > 2 * mixture.mean_stopping_time
    assert paper.errors == mixture.errors == 0


def test_simulated_arms_stop_as_real_ones_do():
    model, means, rule = load("four_state"), [1.5, 0.9, 0.7], Rule(0.1, "heuristic")
    matrices, real = members(model, means), []
    for seed in range(400):
        decider, arms = Decider(model, 3, rule), arms_of(matrices, [0, 1, 1, 2], seed)
        while decider.answer is None:
            decider.observe(decider.next_arm, next(arms[decider.next_arm]))
        real.append(decider.time)
    # These arms take one step from a uniform state before their first reward.
    (found,) = simulate_rules(model, [rule], means, 4000, starts=matrices.mean(axis=1))
    assert stats.ks_2samp(real, found.stopping_times).pvalue > 0.01


def test_start_laws_and_single_steps_have_the_right_probabilities():
    """With so low a threshold, a run ends at pull 4 unless the two counted rewards are equal."""
    model, rule = load("land_of_oz"), Rule(0.5, "heuristic", scale=1e-9)
    starts, runs = np.array([[0, 1, 0], [0.2, 0, 0.8]]), 100_000
    (found,) = simulate_rules(model, [rule], runs=runs, thetas=[0.3, 0], starts=starts, max_pulls=4)
    joint = np.outer(*np.einsum("ax,axy->ay", starts, Family(model).transition([0.3, 0])))
    expected = np.array([np.trace(joint), np.tril(joint, -1).sum(), np.triu(joint, 1).sum()])
    assert stats.chisquare(np.bincount(found.answers + 1), runs * expected).pvalue > 0.01


def test_results_depend_on_the_seed_alone():
    def pulls(runs=40, seed=3, workers=1):
        found = simulate(TWO_STATE, [0.7, 0.4, 0.3], 0.1, runs, seed, workers=workers)
        assert np.array_equal(found.pulls.sum(axis=1), found.stopping_times)
        return found.pulls.tolist()

    first = pulls()
    assert first == pulls(workers=3) == pulls(runs=90, workers=2)[:40] != pulls(seed=4)


@pytest.mark.parametrize(
    "name, means, threshold, sampling, total, first",
    [
        ("bernoulli", [0.6, 0.45, 0.43, 0.4], "paper", "tracking", 430966, [1874, 1738, 591, 342]),
        ("bernoulli", [0.6, 0.45, 0.43, 0.4], "mixture", "uniform", 198781, [400, 399, 399, 399]),
        ("two_state", [0.7, 0.4, 0.3], "paper", "uniform", 197039, [564, 564, 563]),
        ("two_state", [0.7, 0.4, 0.3], "mixture", "tracking", 51520, [83, 72, 18]),
        ("four_state", [1.5, 0.9, 0.7], "heuristic", "tracking", 9957, [15, 13, 10]),
        ("land_of_oz", [1.4, 1, 0.8, 0.8, 0.2], "paper", "uniform", 561995, [1313] + [1312] * 4),
    ],
)
def test_a_seed_gives_the_runs_of_the_first_release(name, means, threshold, sampling, total, first):
    found = simulate(load(name), means, 0.1, 100, 7, threshold=threshold, sampling=sampling)
    assert (found.stopping_times.sum(), found.pulls[0].tolist()) == (total, first)


def test_undecided_runs_are_neither_dropped_nor_averaged_in():
    found = simulate(TWO_STATE, [0.7, 0.4], 0.1, 200, max_pulls=1200)
    assert 20 < found.undecided < 180 and found.runs == 200
    assert set(found.stopping_times[found.answers == -1]) == {1200}
    assert math.isnan(found.mean_stopping_time)
    assert found.quantile(0.05) < 1200 and found.quantile(0.95) == math.inf
    tied = simulate(BERNOULLI, [0.5, 0.5, 0.4], 0.1, 3, max_pulls=5000)
    assert (tied.characteristic_time, tied.undecided, tied.errors) == (math.inf, 3, 0)
    assert "3 undecided" in tied._repr_markdown_()


def test_too_low_a_threshold_errs_too_often():
    rules = [Rule(0.05, "mixture", spread=3.5, scale=scale) for scale in (1, 0.1)]
    sound, low = simulate_rules(TWO_STATE, rules, [0.6, 0.5], 400)
    assert sound.error_interval()[1] < 0.05 < low.error_interval()[0]
    exact = stats.binomtest(low.errors, 400).proportion_ci(0.95, "exact")
    assert pickle.loads(pickle.dumps(low)).error_interval() == pytest.approx(tuple(exact))


def test_a_tiny_delta_brings_the_ratio_near_its_limit():
    model = load("two_state")
    rules = [make_rule(model, 1e-100, threshold=threshold) for threshold in ("paper", "mixture")]
    paper, mixture = simulate_rules(model, rules, [0.7, 0.4, 0.3], 20)
    assert 2 < paper.mean_stopping_time / paper.asymptotic_bound < 2.3
    assert 1 < mixture.mean_stopping_time / mixture.asymptotic_bound < 1.15
    assert paper.shares == pytest.approx(paper.weights, abs=0.02)


@pytest.mark.parametrize("workers", [1, 2])
def test_an_interruption_keeps_the_finished_runs(workers):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        simulate(TWO_STATE, [0.7, 0.4], 0.1, 100_000, workers=workers, progress=interrupt)
    (partial,) = caught.value.simulations
    assert 0 < partial.runs < partial.requested_runs
    assert partial.errors == partial.undecided == 0 < partial.stopping_times.min()


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_ends_even_one_endless_run(workers):
    simulate(BERNOULLI, [0.9, 0.1], runs=1)
    before = set(threading.enumerate())
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(Interrupted) as caught:
        simulate(BERNOULLI, [0.5, 0.5], 1e-9, 2, max_pulls=4e9, workers=workers)
    assert caught.value.simulations[0].runs == 0
    deadline = time.monotonic() + 30
    while set(threading.enumerate()) - before and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not set(threading.enumerate()) - before


def test_shifting_and_scaling_rewards_changes_nothing():
    P = load("three_state").exact_P
    plain = simulate(Family(Model(P, [0, 1, 2])), [1.25, 0.5], 0.1, 20)
    moved = simulate(Family(Model(P, [-7, -6.9, -6.8])), [-6.875, -6.95], 0.1, 20)
    assert np.array_equal(plain.pulls, moved.pulls)


@pytest.mark.parametrize("scale", ["1e200", "1e-200", "-1e250"])
@pytest.mark.parametrize("P", [[[0.7, 0.3], [0.4, 0.6]], [[0.999, 0.001], [0.001, 0.999]]])
def test_nor_does_an_extreme_scale(P, scale):
    def found(scale):
        model, unit = Model(P, [0, scale] if float(scale) > 0 else [scale, 0]), abs(float(scale))
        means = [float(model.float_f[0] + unit * height) for height in (0.75, 0.375)]
        simulation = simulate(model, means, 0.1, 5, threshold="mixture", max_pulls=3000)
        return simulation.pulls.tolist(), [
            *simulation.thetas * unit,
            simulation.characteristic_time,
        ]

    (pulls, numbers), (plain_pulls, plain_numbers) = found(scale), found(1)
    assert pulls == plain_pulls and numbers == pytest.approx(plain_numbers, rel=1e-9)


@given(models("positive", "sparse", "sticky", meets_conditions=True), st.integers(0, 99))
def test_the_arms_and_their_allocation_are_the_float_tiers(model, seed):
    family, (low, high) = Family(model), Family(model).mean_range
    heights = np.random.default_rng(seed).random(3) ** [1, 1, 1 + seed % 30]
    means = low + (high - low) * np.maximum(heights, 1e-4 if low else 0)
    found = simulate(model, means, runs=1, threshold="heuristic", max_pulls=1)
    allocation = optimal_allocation(model, means)
    assert family.mean(found.thetas) == pytest.approx(means, rel=1e-9)
    assert found.weights == pytest.approx(allocation.weights, rel=1e-8)
    assert found.characteristic_time == pytest.approx(allocation.characteristic_time, rel=1e-9)


def test_differences_are_paired():
    model = load("two_state")
    rules = [make_rule(model, 0.1, sampling=name) for name in ("tracking", "uniform")]
    tracking, uniform = simulate_rules(model, rules, [0.7, 0.4, 0.1], 50)
    expected = stats.ttest_rel(uniform.stopping_times, tracking.stopping_times)
    assert uniform.difference(tracking)[1:] == pytest.approx(expected.confidence_interval())
    fewer = simulate(model, [0.7, 0.4, 0.1], 0.1, 20)
    assert fewer.difference(tracking) == (0, 0, 0)
    assert math.isnan(simulate(model, [0.7, 0.4, 0.1], max_pulls=9).difference(tracking).mean)
    with pytest.raises(InputError, match="same seed"):
        simulate(model, [0.7, 0.4, 0.1], 0.1, 2, seed=1).difference(tracking)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"means": None}, "means or by their thetas"),
        ({"thetas": [0, 1]}, "not by both"),
        ({"means": [0.5]}, "at least 2"),
        ({"means": 0.5}, "give a list"),
        ({"means": [1, 0.5]}, "strictly between"),
        ({"means": [math.nan, 0.5]}, "finite number"),
        ({"means": [0.5, 0.499999]}, "widen the gap"),
        ({"starts": [0.5, 0.4]}, "sum to 1"),
        ({"starts": [[1, 0], [1]]}, "start"),
        ({"starts": [1, 0, 0]}, "lists 2 probabilities"),
        ({"runs": 0}, "at least 1"),
        ({"runs": 10**12}, "past the limit"),
        ({"seed": -1}, "at least 0"),
        ({"workers": 0}, "at least 1"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        simulate(TWO_STATE, **{"means": [0.7, 0.4]} | settings)


def test_memory_does_not_grow_with_the_length_of_a_run():
    def peak(pulls):
        tracemalloc.start()
        simulate(BERNOULLI, [0.5, 0.5], 1e-9, 1, max_pulls=10 * pulls, workers=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(20_000) < peak(200) + 20_000
