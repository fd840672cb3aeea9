"""Users' own sampling rules and thresholds, plain and compiled, in simulations and live."""

import json
import math
import pickle

import numba
import numpy as np
import pytest

from mbproof import InputError, TrackAndStop, audit_trace, load, make_rule, simulate, simulate_rules
from tests.bandit_arms import CHANNEL, arms_of, members, play

MODEL, MEANS, DELTA = load("three_state"), [1.4, 0.9, 0.6], 0.1


def found(runs=6, **settings):
    return simulate(MODEL, MEANS, DELTA, runs, **{"threshold": "heuristic"} | settings)


def d_tracking(state, rng):
    arms, choice, most = len(state.counts), 0, -math.inf
    if state.counts.min() < math.sqrt(state.time) - arms / 2:
        return state.counts.argmin()
    for arm in range(arms):
        score = state.weights[arm] - state.counts[arm] / state.time
        if score > most + 1e-10:
            choice, most = arm, score
    return choice


def heuristic(state, a, b):
    return math.log((math.log(state.time) + 1) / DELTA)


def coin_toss(state, rng):
    return rng.integers(0, len(state.counts))


@pytest.mark.parametrize("prepare", [lambda function: function, numba.njit], ids=["plain", "numba"])
def test_the_built_in_rule_written_as_functions_gives_the_same_runs(prepare):
    own = found(30, sampling=prepare(d_tracking), threshold=prepare(heuristic))
    assert np.array_equal(own.pulls, found(30).pulls)
    assert "no guarantee" in own.why_unproved


def test_the_state_holds_what_a_live_run_shows():
    seen = []
    model = load("three_state", f=[-1, 3, 7])
    run = TrackAndStop(model, 3, 1e-9, sampling=lambda state, rng: seen.append(state) or 1)
    for time, reward in enumerate([3, 3, 7, -1, 7, 3, 3, 7]):
        run.observe(time % 3, reward)
    assert not seen
    assert run.next_arm() == run.next_arm() == 1
    (state,) = seen
    run.observe(0, -1), run.next_arm()  # which must not change the state that was kept
    assert (state.time, state.leader, state.counts.tolist()) == (8, 1, [2, 2, 1])
    assert state.means.tolist() == [1, 7, 3]
    for name in ("counts", "means", "weights", "statistics"):
        np.testing.assert_allclose(getattr(seen[1], name), getattr(run.state, name), atol=1e-9)


def test_random_rules_depend_on_the_seed_alone():
    compiled = numba.njit(coin_toss)
    first = found(40, sampling=coin_toss).pulls
    assert len(np.unique(first, axis=0)) > 30
    assert np.array_equal(first, found(40, sampling=compiled, workers=1).pulls)
    assert np.array_equal(first, found(90, sampling=compiled, workers=3).pulls[:40])
    assert not np.array_equal(first, found(40, sampling=coin_toss, seed=1).pulls)


def test_own_sampling_keeps_the_guarantee_and_a_race_says_which_rules_have_none():
    rules = [
        make_rule(MODEL, DELTA, sampling=coin_toss),
        make_rule(MODEL, DELTA, threshold=heuristic),
    ]
    race = simulate_rules(MODEL, rules, MEANS, 3)
    assert [simulation.why_unproved is None for simulation in race] == [True, False]
    assert "coin_toss+paper" in str(race) and "of your own has no guarantee" in str(race)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"sampling": lambda state, rng: 1 // 0}, r"<lambda> raised ZeroDivisionError at .*test_f"),
        ({"sampling": lambda state, rng: state.mean}, "after 6 pulls: .* no 'mean', only time, "),
        ({"sampling": type("Greedy", (), {})}, "Greedy is a class; give an instance"),
        ({"sampling": lambda state, rng: None}, "returned None after 6 pulls; .* from 0 to 2"),
        ({"sampling": lambda state, rng: 3}, "returned 3 "),
        ({"sampling": lambda state, rng: -1}, "returned -1 "),
        ({"sampling": lambda state, rng: 1.0}, "returned 1.0 "),
        ({"sampling": lambda state, rng: True}, "returned True "),
        ({"sampling": lambda state, rng: state.weights}, "returned array"),
        ({"sampling": lambda state: 0}, r"takes \(state, rng\)"),
        ({"sampling": "top two"}, "must be a function or one of tracking"),
        ({"threshold": 3.5}, "must be a function or one of paper"),
        ({"threshold": lambda state, a, b: math.nan}, "returned nan .* a number"),
        ({"threshold": lambda state, a, b: "3"}, "returned '3' "),
        ({"threshold": lambda state, a, b: state.statistics[b] > 1}, "must return a number"),
        ({"threshold": lambda state, rng: 1}, r"takes \(state, a, b\)"),
        ({"sampling": numba.njit(lambda state, rng: 0.5)}, "an arm's index, not float64"),
        ({"sampling": numba.njit(lambda state, rng: state.mean)}, "cannot compile.*'mean'"),
        ({"threshold": numba.njit(lambda state, a, b: math.nan)}, "returned nan "),
    ],
)
def test_a_rule_that_fails_gets_a_clear_error(settings, message):
    with pytest.raises(InputError, match=message):
        found(**settings)


def test_a_compiled_rule_that_fails_gets_one_too():
    @numba.njit
    def wayward(state, rng):
        return 7 // (len(state.counts) - 2)

    with pytest.raises(InputError, match="function wayward returned 7 after 6 pulls"):
        found(sampling=wayward)
    with pytest.raises(InputError, match="function wayward raised ZeroDivisionError after 4 pulls"):
        simulate(MODEL, MEANS[:2], sampling=wayward)


def test_a_live_run_loses_no_pull_to_a_sampling_rule_that_fails():
    run = TrackAndStop(CHANNEL, 2, 0.1, sampling=lambda state, rng: 1 // (state.time - 4) % 2)
    for arm in (0, 0, 1, 1):
        run.observe(arm, 1)
    for _ in range(2):
        with pytest.raises(InputError, match="ZeroDivisionError"):
            run.next_arm()
    run.observe(0, 0)
    assert (run.time, run.state.time, run.next_arm()) == (5, 5, 1)


def test_a_trace_names_functions_and_resumes_only_with_them(tmp_path):
    path, arms = tmp_path / "run.jsonl", arms_of(members(CHANNEL, [0.7, 0.3]))
    functions = {"sampling": d_tracking, "threshold": heuristic}
    with TrackAndStop(CHANNEL, 2, DELTA, trace=path, trust_generator=True, **functions) as run:
        play(run, arms, 5)
    rule = json.loads(path.read_text().partition("\n")[0])["rule"]
    assert (rule["sampling"], rule["threshold"]) == ("function:d_tracking", "function:heuristic")
    with pytest.raises(InputError, match=r"holds no code.*threshold=function"):
        TrackAndStop.resume(path)
    with pytest.raises(InputError, match=r"holds no code.*sampling=function"):
        TrackAndStop.resume(path, threshold=heuristic).next_arm()
    with pytest.raises(InputError, match="keeps the rule that it began with"):
        TrackAndStop.resume(path, sampling=coin_toss, threshold=heuristic)

    run = play(TrackAndStop.resume(path, **functions), arms)
    assert run.done and not run.conclusion.guaranteed and "no guarantee" in str(run)
    assert np.nanmax(run.state.thresholds) == heuristic(run.state, 0, 1)
    assert pickle.loads(pickle.dumps(run)).state.time == run.time
    verdicts = {check.name: str(check.verdict) for check in audit_trace(path).checks}
    assert (verdicts["sampling"], verdicts["stopping"]) == ("not applicable", "undecided")
