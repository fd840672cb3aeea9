import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from mbproof import Family, InputError, Model, TrackAndStop, load
from mbproof.bandit.live.conclusions import conclude
from mbproof.bandit.rule import Rule
from mbproof.bounds.sharp import constants
from tests.bandit_arms import CHANNEL, arms_of, members, play

FAMILY = Family(CHANNEL)


def finished(means=(0.3, 0.8, 0.4), **settings):
    run = TrackAndStop(FAMILY, len(means), 0.05, trust_generator=True, **settings)
    return play(run, arms_of(members(CHANNEL, means)))


def test_trusting_the_generator_is_the_papers_rule():
    run = finished()
    beta = 2 * math.log(2 * 1.1 * 3 * 2**2 / 0.1 * run.time**1.1 / 0.05)
    assert (run.best_arm, run.conclusion.outcome) == (1, "answered")
    assert run.state.thresholds[[0, 2]] == pytest.approx([beta, beta], rel=1e-13)
    assert beta < np.nanmin(run.state.statistics) < beta + 2
    assert run.state.pulls.sum() == run.time == run.conclusion.pulls


def test_every_answer_states_what_it_assumes():
    run = finished(threshold="mixture")
    assert run.conclusion.guaranteed
    for words in ("at most 0.05", "member of the family", "in order", "before its reward"):
        assert words in str(run)
    assert pickle.loads(pickle.dumps(run.conclusion)) == run.conclusion


def test_rules_without_a_proof_say_so():
    assert "no guarantee" in str(finished(threshold="heuristic"))
    for rule in (Rule(0.1, constant=1.5), Rule(0.1, "mixture", spread=3), Rule(0.1, "heuristic")):
        assert not conclude(CHANNEL, rule, 100, 0, None).guaranteed
    assert not conclude(CHANNEL, Rule(0.1, constant=2, scale=0.9), 100, 0, None).guaranteed


def test_constants():
    def constant(name, **settings):
        return TrackAndStop(Family(load(name)), 2, 0.1, **settings).rule.constant

    assert constant("three_state") == 8
    assert constant("three_state", constant="sharp") == pytest.approx(2.69273, rel=2e-4)
    assert constant("land_of_oz") >= constants(load("land_of_oz")).sharp.upper
    thirds = Model([["1/2", "1/2"], ["5/8", "3/8"]])
    assert Fraction(TrackAndStop(Family(thirds), 2, 0.1).rule.constant) > Fraction(4, 3)


def test_uniform_sampling_pulls_in_turn():
    assert np.ptp(finished(sampling="uniform").state.pulls) <= 1


def test_a_run_that_reaches_its_cap_is_undecided():
    run = finished((0.5, 0.5, 0.4), max_pulls=500)
    assert (run.done, run.best_arm, run.time) == (True, None, 500)
    assert run.conclusion.outcome == "undecided"
    for call in (run.next_arm, lambda: run.observe(0, 1)):
        with pytest.raises(InputError, match="the run is over"):
            call()


def test_any_arm_may_be_pulled():
    run = TrackAndStop(FAMILY, 3, 0.05)
    for arm in (2, 2, 2, 0, 1, 0):
        run.observe(arm, 1)
    assert (run.next_arm(), run.best_arm, run.state.leader) == (1, None, None)
    assert run.state.pulls.tolist() == [2, 1, 3]
    assert np.array_equal(run.state.means, [1, np.nan, 1], equal_nan=True)


@pytest.mark.parametrize(
    "arm, reward",
    [(0, bad) for bad in (0.5, 2, -1, math.nan, math.inf, None, "high", [1])]
    + [(bad, 1) for bad in (3, -1, 0.5, None, "0")],
)
def test_a_refused_pull_changes_nothing(arm, reward, tmp_path):
    trace = tmp_path / "run.jsonl"
    run = play(TrackAndStop(FAMILY, 3, 0.05, trace=trace), arms_of(members(CHANNEL, [0.5] * 3)), 30)
    before = repr((run.state, run.next_arm(), run.fit, trace.read_text()))
    with pytest.raises(InputError):
        run.observe(arm, reward)
    assert repr((run.state, run.next_arm(), run.fit, trace.read_text())) == before


def test_rewards_in_any_numeric_form():
    model = Model(np.ones((4, 4)), [0, "3/10", "1/3", 1], normalize=True)
    forms = [0.1 + 0.2, np.float32(0.3), Decimal("0.3"), "3/10", Fraction(3, 10), np.array(0.3)]
    run = TrackAndStop(Family(model), 2, 0.05)
    for reward in forms:
        run.observe(np.int64(0), reward)
    for reward in (1 / 3, True, np.False_):
        run.observe(1, reward)
    assert run.state.means == pytest.approx([0.3, 0.5], rel=1e-15)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"family": Family(load("two_state"))}, "example values for p, q"),
        ({"family": Family(load("two_state", parameters={"p": 0.1}))}, "example values for q"),
        ({"family": Family(load("hamilton"))}, "generator conditions"),
        ({"family": "two_state"}, "expected a model"),
        ({"arms": 1}, "at least 2"),
        ({"arms": 10**9}, "past the limit"),
        ({"delta": 0}, "between 0 and 1"),
        ({"delta": "1e-400"}, "too small for floating point"),
        ({"delta": 5}, "between 0 and 1"),
        ({"delta": math.nan}, "finite number"),
        ({"alpha": 1}, "greater than 1"),
        ({"threshold": "best"}, "paper, mixture, heuristic"),
        ({"max_pulls": 0}, "at least 1"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        TrackAndStop(**{"family": FAMILY, "arms": 3, "delta": 0.05} | settings)


def test_a_constant_just_below_the_least_has_no_guarantee():
    assert Rule(0.1, constant=2.0).why_unproved(CHANNEL) is None
    assert "C = 1.9999 is below" in Rule(0.1, constant=1.9999).why_unproved(CHANNEL)
