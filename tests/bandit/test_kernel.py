"""The kernel's short cuts change no decision, and equal means tie."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mbproof import Family, Model, load, optimal_allocation
from mbproof.bandit.decider import Decider
from mbproof.bandit.rule import Rule
from mbproof.bandit.sampling.weights import TIE
from mbproof.bandit.stopping.penalty import least_penalty
from mbproof.bandit.table import table_of
from mbproof.strategies import models

RULES = [
    Rule(0.3, "paper", constant=1.0, scale=0.2),
    Rule(0.3, "mixture", spread=1.0),
    Rule(0.3, "heuristic"),
]
KINKED = Model([[1, 1, 1e-6], [1e-6, 1, 1e-6], [1e-6, 1, 1]], normalize=True)


def check_every_step(model, arms, rule, seed, pulls):
    """One decider is never asked for its state, so it keeps its floors and rough weights."""
    hasty, careful = Decider(model, arms, rule), Decider(model, arms, rule)
    random = np.random.default_rng(seed)
    laws = random.dirichlet(np.full(len(hasty.table.limbs), 10.0 ** (seed % 3 - 1)), arms)
    cumulative, stops = laws.cumsum(axis=1)[:, :-1], 0
    for time in range(1, pulls + 1):
        arm = hasty.next_arm
        level = int(np.searchsorted(cumulative[arm], random.random()))
        hasty.observe(arm, level)
        careful.observe(arm, level)
        if time < 2 * arms:
            assert (hasty.next_arm, hasty.answer) == (time // 2, None)
            continue
        state = careful.state()
        margin = np.nanmin(state.statistics - np.maximum(state.thresholds, 0))
        assert hasty.answer == (state.leader if margin > 0 else None)
        stops += margin > 0
        scores = state.weights - state.counts / time
        if state.counts.min() < np.sqrt(time) - arms / 2:
            assert hasty.next_arm == np.argmin(state.counts)
        else:
            assert hasty.next_arm == np.argmax(scores >= scores.max() - TIE)
    expected = optimal_allocation(Family(model), state.means).weights
    assert state.weights == pytest.approx(expected, abs=1e-8)
    return stops


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.threshold)
@pytest.mark.parametrize("model", [load("bernoulli"), load("four_state"), KINKED])
def test_decisions_are_those_of_converged_weights_and_thresholds(model, rule):
    stops = [check_every_step(model, arms, rule, arms, 1000) for arms in (2, 3, 4, 7)]
    assert any(stops) or model is KINKED  # whose KL rates are too small to stop on


@given(models("positive", "sparse", "sticky", meets_conditions=True), st.integers(0, 99))
def test_decisions_on_any_model(model, seed):
    check_every_step(model, 2 + seed % 4, RULES[seed % 3], seed, 120)


def state_after(model, *histories):
    decider = Decider(model, len(histories), Rule(0.5, "heuristic", scale=1e-300))
    for arm, history in enumerate(histories):
        for level in (0, *history):
            decider.observe(arm, level)
    return decider, decider.state()


@pytest.mark.parametrize(
    "f, one, other",
    [
        ([0.1, 0.2, 0.3, 0.7], [0, 1, 2], [2, 1, 0]),
        ([0.1, 0.2, 0.3, 0.7], [0, 2] * 7, [1] * 3),
        ([0, "1/3", "2/3", 1], [0, 3, 3] * 11, [2] * 5),
        ([0, "sqrt(2)", "sqrt(8)", 3], [0, 2] * 3, [1] * 7),
    ],
)
def test_equal_means_tie_exactly(f, one, other):
    model = Model(np.eye(4) + 1, f, normalize=True)
    for first, second in itertools.permutations([one, other]):
        decider, state = state_after(model, first, second, [0])
        assert state.weights.tolist() == [0.5, 0.5, 0]
        assert (state.leader, state.statistics[1], decider.answer) == (0, 0, None)


def test_the_first_reward_is_not_counted_and_ends_are_not_clipped():
    _, state = state_after(load("bernoulli"), [1, 1, 1], [0, 0, 0])
    assert (state.pulls.tolist(), state.counts.tolist()) == ([4, 4], [3, 3])
    assert state.means.tolist() == [1, 0]
    assert state.statistics[1] == pytest.approx(6 * np.log(2), rel=1e-12)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 1), st.integers(1, 10**6), st.integers(0, 9))
def test_a_floor_of_the_penalty_is_below_it(a, b, c, count, later):
    cells = table_of(load("land_of_oz")).cells
    low, mean, high = sorted([a, b, c])
    floor = least_penalty(cells, count, low, high)
    assert 0 <= floor <= least_penalty(cells, count + later, mean, mean) + 1e-9
