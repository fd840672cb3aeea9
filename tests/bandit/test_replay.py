"""Whole runs of the compiled strategy, replayed pull by pull on the precise tier."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from mbproof import Model, PreciseFamily, load
from mbproof.bandit import reference
from mbproof.bandit.live.track_and_stop import TrackAndStop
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


def precise_threshold(family, run, constant, pair):
    rule = run.rule
    if rule.threshold == "mixture":
        settings = {"arms": run.arms, "delta": rule.delta, "spread": constant}
        return reference.mixture_threshold(family, *pair, **settings)
    if rule.threshold == "heuristic":
        return reference.heuristic_threshold(family, pulls=run.time, delta=rule.delta)
    settings = {"arms": run.arms, "delta": rule.delta, "alpha": rule.alpha, "constant": constant}
    return reference.paper_threshold(family, pulls=run.time, **settings)


def check_stopping(family, run, constant, precise):
    state, leader = run.state, precise.leader
    assert (state.leader, tuple(state.counts)) == (leader, precise.counts)
    margins = []
    for arm in set(range(run.arms)) - {leader}:
        pair = [known[a] for a in (leader, arm) for known in (precise.counts, precise.means)]
        statistic = float(precise.statistics[arm])
        threshold = float(precise_threshold(family, run, constant, pair))
        assert state.statistics[arm] == pytest.approx(statistic, rel=NEAR_TIE, abs=0)
        if run.rule.threshold == "mixture":
            assert threshold <= state.thresholds[arm] <= threshold + 2 * PENALTY_SLACK
            threshold = state.thresholds[arm]
        assert state.thresholds[arm] == pytest.approx(threshold, rel=1e-12)
        margins.append(statistic - threshold)
    assert run.done == (min(margins) > 0) or abs(min(margins)) < NEAR_TIE
    assert run.best_arm == (leader if run.done else None)


def check_sampling(family, run, precise):
    """Ties go to the lowest arm. Returns the clause of the rule that applies."""
    if precise.explores or run.rule.sampling == "uniform":
        assert run.next_arm() == precise.neglected[0]
        return "forced" if precise.means else "initial"
    weights = np.array(reference.precise_allocation(family, precise.means)[0], float)
    assert run.state.weights == pytest.approx(weights, rel=NEAR_TIE)
    scores = weights - np.array(precise.counts) / run.time
    tied, close = (np.flatnonzero(scores >= scores.max() - gap) for gap in (1e-12, NEAR_TIE))
    assert run.next_arm() in (close if len(close) > len(tied) else tied[:1])
    return "tracking"


def replay(family, means, seed, delta=0.1, **options):
    """Check every step of one run; return its phases."""
    run = TrackAndStop(Family(family.model), len(means), delta, trust_generator=True, **options)
    constant = run.rule.spread or run.rule.constant
    random = np.random.default_rng(seed)
    arms = [markov_arm(family, mean, random) for mean in means]
    pulls, totals, phases = [0] * len(means), [0] * len(means), []
    while True:
        precise = reference.state_of(family, pulls, totals)
        if precise.means:
            check_stopping(family, run, constant, precise)
        if run.done:
            assert precise.means
            return phases
        phases.append(check_sampling(family, run, precise))
        arm = run.next_arm()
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
