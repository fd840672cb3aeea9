import itertools
import math

import numpy as np
import pytest

from mbproof import Family, Model, TrackAndStop, load
from mbproof.bandit.live.fit import FitTest
from tests.bandit_arms import CHANNEL, arms_of, members, play


def two_state(p, q):
    return np.array([[1 - p, p], [q, 1 - q]])


@pytest.mark.parametrize(
    "model, steps",
    [(CHANNEL, 7), (load("land_of_oz"), 5), (Model(load("three_state").float_P, [2, 0, 1]), 4)],
)
def test_the_evidence_has_mean_at_most_one_under_every_member(model, steps):
    thetas = np.array([-8, -1, 0, 0.5, 3])
    matrices, levels = Family(model).transition(thetas), model.float_f.astype(int)
    means = np.zeros((model.size, len(thetas)))
    for path in itertools.product(range(model.size), repeat=steps + 1):
        chances = matrices[:, path[:-1], path[1:]].prod(axis=1)
        if chances.any():
            test = FitTest(model, 2)
            for state in path:
                test.observe(0, levels[state])
            means[path[0]] += chances * math.exp(test.result().log_evidence[0])
    assert 0.3 < means.max() <= 1


@pytest.mark.parametrize("seed", range(5))
def test_arms_from_another_family_get_no_answer(seed):
    sticky = arms_of([two_state(0.06, 0.04), two_state(0.05, 0.05)], seed=seed)
    run = play(TrackAndStop(Family(CHANNEL), 2, 1e-6), sticky)
    assert (run.done, run.best_arm, run.conclusion.outcome) == (True, None, "misfit")
    assert "does not move like any member" in str(run)


def test_dropping_every_other_reward_is_noticed():
    model = Model(two_state(0.95, 0.95))
    arms = [itertools.islice(arm, 0, None, 2) for arm in arms_of(members(model, [0.51, 0.5]))]
    assert play(TrackAndStop(Family(model), 2, 0.05), arms).conclusion.outcome == "misfit"


def test_an_impossible_step_ends_the_run_at_once():
    run = TrackAndStop(Family(load("land_of_oz")), 2, 0.05)
    run.observe(1, 1)
    run.observe(1, 1)
    assert (run.done, run.best_arm) == (True, None)
    assert "arm 1 stepped from state nice to state nice" in str(run)


def test_hidden_states_are_not_tested_and_the_answer_says_so():
    model = load("four_state")
    arms = arms_of(members(model, [1.6, 0.5]), model.float_f)
    run = play(TrackAndStop(Family(model), 2, 0.05, trust_generator=True), arms)
    assert (run.best_arm, run.fit) == (0, None)
    assert "not tested" in str(run)
