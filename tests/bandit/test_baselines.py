"""The baseline sampling rules, pull by pull against plain Python for Bernoulli arms."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr

from mbproof import Model, TrackAndStop, audit_trace, load, make_rule, simulate_rules
from mbproof.bandit.sampling import SAMPLINGS
from tests.bandit_arms import arms_of, members, play

COIN, DELTA = Model([[0.5, 0.5], [0.5, 0.5]]), 1e-3
BASELINES = SAMPLINGS[2:]


def upper_bounds(state, levels):
    def bound(count, mean, level):
        def excess(x):
            return count * (rel_entr(mean, x) + rel_entr(1 - mean, 1 - x)) - level

        return brentq(excess, mean, 1 - 1e-13, xtol=1e-14) if excess(1 - 1e-13) > 0 else 1.0

    return np.array(list(map(bound, state.counts, state.means, levels + 0 * state.means)))


def greatest(scores):
    return set(np.flatnonzero(scores >= np.nanmax(scores) - 1e-8))


def c_tracking(state, explores, kept):
    kept["due"] = kept.get("due", 1) + state.weights
    return explores or greatest(kept["due"] - state.counts)


def top_two(state, explores, kept):
    if not explores:
        kept[state.leader] = not kept.get(state.leader)
    return explores or (greatest(-state.statistics) if kept[state.leader] else {state.leader})


def lucb(state, explores, kept):
    if due := kept.pop("rivals", None) or explores:
        return due
    kept["rivals"] = greatest(upper_bounds(state, state.thresholds) + 0 * state.statistics)
    return {state.leader}


def racing(state, explores, kept):
    remaining = kept.setdefault("remaining", set(range(len(state.counts))))
    unbeaten = np.flatnonzero(state.statistics <= state.thresholds)
    if "worst" in kept and kept["worst"] not in unbeaten:
        remaining.discard(kept["worst"])
    remaining.add(state.leader)
    if len(remaining) == 1:  # the first unbeaten arm after the last one dropped comes back
        remaining.add(min(unbeaten, key=lambda arm: (arm - kept["worst"]) % len(state.counts)))
    kept["worst"] = min(sorted(remaining - {state.leader}), key=lambda arm: state.means[arm])
    return explores or {min(sorted(remaining), key=lambda arm: state.counts[arm])}


def lil_ucb(state, explores, kept):
    most = state.pulls.max()
    if most >= 1 + (1 + 10 / len(state.pulls)) * (state.time - most):
        unbeaten = np.flatnonzero(state.statistics <= state.thresholds)
        return explores or {min(state.leader, arm, key=state.counts.item) for arm in unbeaten}
    levels = 2.25 * np.log(5 * np.log(state.counts + 2) / DELTA)
    return explores or greatest(upper_bounds(state, levels))


@pytest.mark.parametrize("name", BASELINES)
def test_every_pull_is_the_one_that_the_rule_describes(name):
    allowed = globals()[name.replace("-", "_")]
    for seed in range(3):
        rule = {"threshold": "heuristic", "sampling": name, "trust_generator": True}
        run, kept = TrackAndStop(COIN, 4, DELTA, **rule), {}
        arms = arms_of(members(COIN, [0.4, 0.7, 0.1, 0.5]), seed=seed)
        play(run, arms, 8)
        while not run.done:
            state = run.state
            explores = state.counts.min() < math.sqrt(state.time) - 2
            assert run.next_arm() in allowed(state, explores and {state.counts.argmin()}, kept)
            play(run, arms, 1)
        assert run.best_arm == 1


@pytest.mark.parametrize("threshold", ["paper", "mixture"])
@pytest.mark.parametrize(
    "name, means",
    [
        ("two_state", [0.6, 0.4, 0.4, 0.05]),
        ("land_of_oz", [0.01, 1.7, 1.99]),
        ("bernoulli", [0.3, 0.6]),
    ],
)
def test_every_rule_stops_soon_under_the_proved_thresholds(name, means, threshold):
    model = load(name)
    rules = [make_rule(model, 0.1, threshold=threshold, sampling=each) for each in SAMPLINGS]
    race = simulate_rules(model, rules, means, 40)
    for found in race:
        assert found.why_unproved is None and found.undecided == found.errors == 0
        assert found.mean_stopping_time < 3 * race[0].mean_stopping_time


def test_a_baseline_resumes_and_is_audited_on_its_stop(tmp_path):
    path, arms = tmp_path / "run.jsonl", arms_of(members(COIN, [0.4, 0.7, 0.1]))
    with TrackAndStop(COIN, 3, DELTA, threshold="mixture", sampling="racing", trace=path) as run:
        due = play(run, arms, 50).next_arm()
    again = TrackAndStop.resume(path)
    assert again.next_arm() == due
    assert play(again, arms).best_arm == 1
    audit = audit_trace(path)
    assert audit.passed and audit.justified
