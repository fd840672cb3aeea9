"""Comparing arms: the decision, the tests of the assumptions, and what the result says."""

import itertools
import json
import math
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mbproof import InputError, compare_arms, mean_interval
from mbproof.inference.assumptions import examine, log_evidence
from mbproof.inference.chain import UnknownChain
from mbproof.inference.comparison import compare_codes
from mbproof.inference.decision import SelectionGoal
from mbproof.report.renderers.latex import latex
from mbproof.report.renderers.terminal import plain
from tests.inference import references as ref

F = [0, 1]
SECOND_ORDER = np.array([[0.8, 0.2, 0, 0], [0, 0, 0.7, 0.3], [0.3, 0.7, 0, 0], [0, 0, 0.2, 0.8]])


def channel(mean, steps, seed=0):
    return ref.sample(ref.two_state(0.4 * mean, 0.4 * (1 - mean)), steps, seed)


def text(result):
    return " ".join(plain(result.describe()).split())


ARMS = {"a": channel(0.3, 20_000, 1), "b": channel(0.6, 20_000, 2), "c": channel(0.59, 20_000, 3)}


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({}, None),
        ({"minimize": True}, "a"),
        ({"epsilon": 0.1}, "b"),
        ({"top": 2}, ("b", "c")),
        ({"top": 2, "minimize": True}, None),
        ({"top": 2, "minimize": True, "epsilon": 0.1}, ("a", "c")),
    ],
)
def test_the_goal_decides_what_is_best(options, best):
    result = compare_arms(ARMS, F, **options)
    assert result.best == best
    assert ("Undecided" if best is None else f"Best: {best[0]}") in text(result)
    assert "assume that" in text(result)


@settings(max_examples=300)
@given(st.data(), st.integers(2, 5), st.booleans(), st.sampled_from([0, 1, 2.5]))
def test_the_decision_is_settled_exactly_when_some_choice_is_sure(data, arms, minimize, epsilon):
    triples = st.lists(st.integers(0, 9), min_size=3, max_size=3).map(sorted)
    lower, estimate, upper = np.array([data.draw(triples) for _ in range(arms)], float).T
    top = data.draw(st.integers(1, arms - 1))

    def is_sure(chosen):
        pairs = itertools.product(chosen, set(range(arms)) - set(chosen))
        leads = (upper[a] - lower[b] if minimize else upper[b] - lower[a] for a, b in pairs)
        return max(leads) < epsilon

    decision = SelectionGoal(minimize, epsilon, top).decide(lower, upper, estimate)
    chosen = np.flatnonzero(decision.chosen)
    assert len(chosen) == top and decision.leader in chosen and decision.rival not in chosen
    assert decision.is_settled == any(map(is_sure, itertools.combinations(range(arms), top)))
    assert decision.is_settled == is_sure(chosen)


def test_many_decisions_at_once_name_the_leader_and_its_rival():
    lower, upper = np.array([[[0, 5, 2], [0, 3, 4]], [[1, 7, 6], [1, 9, 6]]], float)
    decision = SelectionGoal().decide(lower, upper, (lower + upper) / 2)
    assert np.array(decision[2:]).tolist() == [[1, 1], [2, 2]]


def test_each_arm_pays_its_share_of_delta_and_of_the_tests():
    result = compare_arms(ARMS, F, delta=0.06)
    alone = mean_interval(ARMS["a"], F, delta=0.018)
    assert result.intervals["a"].lower == pytest.approx(alone.lower, abs=1e-12)
    assert result.arms[0].examinations[0].threshold == pytest.approx(math.log(1000))


def test_arrays_lists_and_frames_agree():
    expected = [arm["lower"] for arm in compare_arms(ARMS, F).to_dict()["arms"]]
    long = pd.DataFrame(ARMS).melt()
    with pytest.raises(InputError, match="group a long table by arm"):
        compare_arms(long, F)
    rows = list(ARMS.values())
    for arms in rows, np.array(rows), pd.DataFrame(ARMS), long.groupby("variable")["value"]:
        assert [arm["lower"] for arm in compare_arms(arms, F).to_dict()["arms"]] == expected


def test_one_arm_gets_an_error_bar():
    result = compare_arms({"a": ARMS["a"]}, F)
    assert (result.best, result.status) == (None, "one arm")
    assert result.intervals["a"].lower < 0.3 < result.intervals["a"].upper
    assert compare_arms(ARMS["a"], F).intervals[0].lower == result.intervals["a"].lower


@pytest.mark.parametrize("options", [{}, {"minimize": True}, {"epsilon": 0.03}, {"top": 2}])
def test_the_estimated_further_steps_are_enough_and_not_far_too_many(options):
    logs = [channel(mean, 3000, seed) for seed, mean in enumerate((0.6, 0.5, 0.4))]
    result = compare_arms(logs, F, **options)
    assert "Estimate: about" in text(result)

    def is_settled(share):
        ends = [
            i.chain.bounds(i.counts * (1 + share * result.further_steps[arm] / i.steps), i.delta)
            for arm, i in result.intervals.items()
        ]
        return result.goal.decide(*np.array(ends).T[:3]).is_settled

    assert is_settled(1) and not is_settled(0.6)


def test_an_arm_that_is_out_of_the_way_needs_no_more_steps():
    assert compare_arms(ARMS, F).further_steps["a"] == 0


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ([1] * 5000, 'Arm b has never been seen to leave "0"'),
        ([0] * 5000, 'Arm b has never been seen to leave "1"'),
        ([1, None, 0], "Arm b has no steps"),
        (ARMS["b"], "an epsilon would"),
    ],
)
def test_undecided_says_what_more_data_of_the_same_kind_cannot_settle(other, reason):
    result = compare_arms({"a": ARMS["b"], "b": other}, F)
    assert (result.best, result.further_steps) == (None, None)
    assert reason in text(result)


def test_steps_that_the_fitted_chain_never_repeats_are_not_counted_on():
    # One exit from state 0 leaves its stays all but unbounded, however long state 1 then lasts.
    result = compare_arms({"a": ARMS["b"], "b": [0] * 50 + [1] * 5000}, F)
    assert result.further_steps["b"] > 10**7
    assert 'never been seen to leave "1"' in text(result)


def test_groups_of_states_that_never_meet_are_named_as_the_obstacle():
    arms = {"a": np.random.default_rng(0).integers(0, 4, 9000), "b": [ARMS["a"], ARMS["b"] + 2]}
    assert "groups of states" in text(compare_arms(arms, range(4)))


def test_a_return_time_settles_what_a_trap_would_not():
    assert compare_arms({"a": ARMS["a"], "b": [1] * 5000}, F, return_time=20).best == "b"


def test_a_refuted_order_gives_way_to_the_next_unless_it_was_fixed():
    arms = {"a": ARMS["a"], "b": ref.sample(SECOND_ORDER, 20_000) % 2}
    result = compare_arms(arms, F)
    assert [i.chain.order for i in result.intervals.values()] == [1, 2]
    assert result.best == "b" and "refute order 1" in text(result)
    assert result.to_dict()["arms"][1]["counts"] == mean_interval(arms["b"], F).counts.tolist()
    fixed = compare_arms(arms, F, order=1)
    assert (fixed.best, fixed.status) == (None, "refuted")
    assert (fixed.intervals["b"].lower, fixed.intervals["b"].upper) == (0, 1)


@pytest.mark.parametrize(("lag", "order"), [(3, 3), (4, 4), (7, None)])
def test_a_memory_that_skips_the_states_between_is_found(lag, order):
    # Interleaved channels: the last two states say nothing, yet the variance is fourfold.
    states = np.ravel([channel(0.5, 1500, seed) for seed in range(lag)], "F")
    (arm,) = compare_arms(states, F).arms
    assert (None if arm.fault else arm.interval.chain.order, arm.drifts_from) == (order, None)


def test_trajectories_of_three_states_are_enough_to_refute_order_one():
    triples = (ref.sample(SECOND_ORDER, 2999) % 2).reshape(-1, 3)
    assert compare_arms({"a": triples}, F).intervals["a"].chain.order == 2


def test_no_order_fits_a_long_memory():
    result = compare_arms({"a": ARMS["a"], "b": ([1] * 20 + [0]) * 3000}, F)
    assert result.best is None and "every order from 1 to 5" in text(result)


def test_a_drifting_arm_gets_no_answer_and_the_place_is_named():
    drifting = np.r_[channel(0.5, 7000), channel(0.75, 5000, 1)]
    result = compare_arms({"a": ARMS["a"], "b": drifting}, F)
    assert (result.best, result.status) == (None, "refuted")
    place = re.search(r"drifts from position ([\d,]+), so", text(result))
    assert abs(int(place[1].replace(",", "")) - 7000) < 150
    parts = compare_arms({"b": [channel(0.5, 3000), channel(0.5, 3000, 2), drifting[6000:]]}, F)
    assert parts.arms[0].drifts_from.endswith("of trajectory 2")
    named = compare_codes(
        {"b": drifting}, UnknownChain(F), 0.05, SelectionGoal(), place=lambda a, i: "May"
    )
    assert named.to_dict()["arms"][0]["drifts_from"] == "May"
    daily = pd.Series(drifting, pd.date_range("1990-05-01", periods=len(drifting)))
    assert re.fullmatch(r"2009-\d\d-\d\d", compare_arms({"b": daily[::-1]}, F).arms[0].drifts_from)


@pytest.mark.parametrize(("rate", "steps"), [(0.005, 5000), (0.0005, 400_000)])
def test_hidden_regimes_that_come_and_go_are_caught(rate, steps):
    chances = np.where(ref.sample(ref.two_state(rate, rate), steps), 0.7, 0.4)
    result = compare_arms(np.random.default_rng(1).random(steps + 1) < chances, F)
    assert result.status == "refuted" and "changes more than once" in text(result)


def test_a_short_spell_in_a_long_log_is_found():
    spell = np.r_[channel(0.9, 60_000), channel(0.3, 600, 1), channel(0.9, 40_000, 2)]
    assert abs(compare_arms(spell, F).arms[0].examinations[-1].change - 60_000) < 50


def test_true_chains_raise_few_alarms():
    chain, alarms = UnknownChain(range(3)), 0
    for seed in range(60):
        codes = ref.sample(ref.queue(3, 0.05, 0.1), 2000, seed).astype(np.int8)
        codes[seed::97] = -1
        alarms += not examine(chain, codes, 0.05).passes
    assert alarms <= 6


@pytest.mark.parametrize("steps", [100, 10_000, 1_000_000])
def test_the_weights_of_each_test_sum_to_at_most_one(steps):
    # Every forecaster is sure of every step here, so the evidence is the log of that sum.
    chain = UnknownChain(F, allowed=[[0, 1], [1, 0]])
    found = examine(chain, (np.arange(steps) % 2).astype(np.int8), 0.05)
    assert -2 < found.drift_evidence < 0 and found.order_evidence == pytest.approx(0, abs=1e-6)


def test_the_evidence_is_that_of_forecasting_step_by_step():
    allowed = np.array([[True, True, False], [True, True, True]])
    tables = np.array([[[3, 90, 0], [0, 1, 5]], [[200, 40, 0], [31, 32, 0]]])
    expected = 0.0
    for part, row in np.ndindex(2, 2):
        seen, pooled = [0, 0, 0], tables[:, row].sum(axis=0)
        for state in np.repeat(range(3), tables[part, row]):
            forecast = (seen[state] + 0.5) / (sum(seen) + allowed[row].sum() / 2)
            expected += math.log(forecast / (pooled[state] / pooled.sum()))
            seen[state] += 1
    assert log_evidence(tables, allowed) == pytest.approx(expected, abs=1e-9)


def test_the_document_is_plain_json():
    result = compare_arms({np.int64(7): ARMS["a"], (1, 2): ARMS["b"], "c": []}, {1: 5, 0: 2})
    document = json.loads(json.dumps(pickle.loads(pickle.dumps(result)).to_dict(), allow_nan=False))
    assert [arm["name"] for arm in document["arms"]] == [7, "(1, 2)", "c"]
    assert (document["best"], document["states"], document["f"]) == (None, [1, 0], [5, 2])
    first = document["arms"][0]
    assert first["lower"] < first["estimate"] < first["upper"] and np.sum(first["counts"]) == 20_000


def test_the_figure_ends_at_the_intervals_and_names_stay_text():
    result = compare_arms({"$a_{": ARMS["a"], "b": [], "c": ([1] * 20 + [0]) * 900}, F)
    found = result.intervals["$a_{"]
    last = result.arms[0].narrowing()[:, -1]
    assert last == pytest.approx([20_000, found.lower, found.upper, found.estimate])
    assert result.figure.image("png").startswith(b"\x89PNG")
    assert compare_arms([[], []], F).figure.image("png").startswith(b"\x89PNG")
    assert "$a_{" not in latex(result.describe()[:-1], "x").text


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        ({}, {}, "number of arms must be at least 1"),
        ({"a": 1}, {}, "arm 'a': give the states as a sequence"),
        ({None: [0, 1], "b": [1, 0]}, {}, "named None"),
        (5, {}, "arms must be a list"),
        ({"a": [0, 1], "b": [0, 3]}, {}, "arm 'b': 3 is not among"),
        ({"a": [1, 1]}, {"allowed": [[1, 1], [1, 0]]}, "arm 'a': the data step from '1' to '1'"),
        (ARMS, {"top": 3}, "less than the number of arms"),
        (ARMS, {"epsilon": -1}, "negative"),
        (ARMS, {"minimize": "no"}, "True or False"),
        (ARMS, {"delta": 0}, "chance of error"),
    ],
)
def test_bad_input_names_its_cause(arms, options, message):
    with pytest.raises(InputError, match=message):
        compare_arms(arms, F, **options)


def test_codes_outside_the_states_are_refused():
    with pytest.raises(InputError, match="indices of states"):
        compare_codes({"a": np.array([0, 256])}, UnknownChain(F), 0.05, SelectionGoal())
