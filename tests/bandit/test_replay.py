"""Whole runs of the compiled strategy, replayed pull by pull on the precise tier."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from mbproof import Model, PreciseFamily, load
from mbproof.bandit import reference
from mbproof.bandit.live import TrackAndStop
from mbproof.bandit.table import table_of
from mbproof.model import BUILTINS
from mbproof.numeric import Family

# Tracking scores, or Z and β, that are closer than this may go either way.
NEAR_TIE = 1e-9
# The most that the Riemann sum in use may add to one true r.
PENALTY_SLACK = 0.2

# Far apart, to keep the runs to a few hundred pulls.
MEANS = {
    "bernoulli": ["0.9", "0.25", "0.1"],
    "two_state": ["0.05", "0.95", "0.15"],
    "three_state": ["0.1", "0.3", "1.85"],
    "four_state": ["1.9", "0.2", "0.15", "0.1"],
    "land_of_oz": ["0.3", "1.9", "0.1"],
}


@cache
def family_of(name):
    example = load(name)
    return PreciseFamily(Model(example.exact_P, example.exact_f), 12)


def markov_arm(family, mean, random):
    member = family.member(family.theta_of(mean))
    rows = np.array(member.transition.tolist(), float)
    law = np.array(list(member.stationary), float)
    while True:
        state = random.choice(len(law), p=law)
        yield family.model.exact_f[state]
        law = rows[state]


def check_numbers(run, decision):
    state = run.state
    assert (state.leader, tuple(state.counts)) == (decision.leader, decision.counts)
    if decision.weights:
        assert state.weights == pytest.approx(np.array(decision.weights, float), rel=NEAR_TIE)
    margins = []
    for arm in set(range(run.arms)) - {decision.leader}:
        statistic, threshold = float(decision.statistics[arm]), float(decision.thresholds[arm])
        assert state.statistics[arm] == pytest.approx(statistic, rel=NEAR_TIE, abs=0)
        if run.rule.threshold == "mixture":
            assert threshold <= state.thresholds[arm] <= threshold + 2 * PENALTY_SLACK
            threshold = state.thresholds[arm]
        assert state.thresholds[arm] == pytest.approx(threshold, rel=1e-12)
        margins.append(statistic - threshold)
    assert run.done == (min(margins) > 0) or abs(min(margins)) < NEAR_TIE


def replay(family, means, seed, delta=0.1, **options):
    """Check every step of one run; return its phases."""
    run = TrackAndStop(Family(family.model), len(means), delta, **options)
    constant = run.rule.spread or run.rule.constant
    rule = reference.Rule(delta, constant, run.rule.threshold, run.rule.alpha, run.rule.sampling)
    random = np.random.default_rng(seed)
    arms = [markov_arm(family, mean, random) for mean in means]
    pulls, totals, phases = [0] * len(means), [0] * len(means), []
    while True:
        decision = reference.decide_from_totals(family, pulls, totals, rule)
        phases.append(decision.phase)
        if decision.phase != "initial":
            check_numbers(run, decision)
        if run.done:
            assert decision.stop
            assert run.best_arm == decision.answer
            return phases
        arm, close = run.next_arm(), decision.acceptable_arms(NEAR_TIE)
        assert arm == decision.next_arm or (arm in close and close != decision.acceptable_arms())
        reward = next(arms[arm])
        run.observe(arm, reward)
        totals[arm] += reward if pulls[arm] else 0
        pulls[arm] += 1


def test_every_built_in_that_meets_the_conditions_is_replayed():
    assert set(MEANS) == {name for name in BUILTINS if load(name).meets_conditions}


@pytest.mark.parametrize("threshold", ["paper", "mixture"])
@pytest.mark.parametrize("name", MEANS)
def test_whole_runs_agree_with_the_reference(name, threshold):
    assert "tracking" in replay(family_of(name), MEANS[name], seed=1, threshold=threshold)


def test_forced_exploration_agrees():
    assert "forced" in replay(
        family_of("bernoulli"), ["0.95", "0.7", "0.01"], 2, threshold="heuristic"
    )


@pytest.mark.parametrize("options", [{"sampling": "uniform"}, {"alpha": 2, "constant": "sharp"}])
def test_other_rules_agree(options):
    assert len(replay(family_of("three_state"), ["1.9", "0.1"], 3, **options)) > 20


@pytest.mark.parametrize("name", MEANS)
def test_the_penalty_in_use_is_never_below_the_true_one(name):
    family = family_of(name)
    table, top = table_of(family.model), int(max(family.model.exact_f))
    every_small_case = [(n, total) for n in range(1, 5) for total in range(n * top + 1)]
    large = [(n, total) for n in (300, 10**6) for total in (0, 1, n // 3, n * top - 2, n * top)]
    for count, total in every_small_case + large:
        true = reference.mixture_penalty(family, count, Fraction(total, count))
        assert true <= table.penalty(count, total / count) <= true + PENALTY_SLACK
