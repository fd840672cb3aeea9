"""Logs of an independent Track-and-Stop: the sound ones pass, and each mistake is named."""

import json
import math
import pickle
import random
from fractions import Fraction
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from mbproof import Family, InputError, Model, PreciseFamily, TrackAndStop, audit_trace, load
from mbproof.audit.log import LogReader
from mbproof.audit.replay import Replay
from mbproof.bandit import reference
from mbproof.bandit.rule import Rule
from tests.bandit_arms import CHANNEL, arms_of, members, play
from tests.textbook_bandit import Textbook, TwoStates

FAMILY, COINS = TwoStates(0.3, 0.4), TwoStates(0.5, 0.5)
TWO, THREE = (0.8, 0.25), (0.2, 0.95, 0.1)


@cache
def run(means=TWO, seed=0, family=FAMILY, truth=None, cap=5000, **settings):
    return Textbook(family, **settings).play(means, seed, truth, cap)


def audit(log, model=CHANNEL, **settings):
    return audit_trace(log, model, 0.1, **settings)


def verdicts(found):
    return {check.name: check.verdict for check in found.checks}


@pytest.mark.parametrize("ties", [min, max, random.Random(1).choice], ids=["min", "max", "random"])
@pytest.mark.parametrize("means", [TWO, THREE, (0.999, 0.001, 0.001)])
def test_sound_code_passes_with_any_tie_break(means, ties):
    log, answer = run(means, ties=ties)
    found = audit(log, answer=answer)
    assert found.passed and found.follows_rule and found.justified and not found.hints
    assert {verdicts(found)[name] for name in ("sampling", "stopping")} == {"checked"}
    assert found.constants[0] <= FAMILY.constant <= found.constants[1]
    assert (found.pulls, found.answer, len(found.assumptions)) == (len(log), answer, 4)
    assert audit(log, constant=2).passed and audit(log, constant="explicit").passed
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize("p, q", [(0.9, 0.9), (0.05, 0.1), (0.5, 0.5)])
def test_sound_code_passes_on_other_families_and_through_near_ties(p, q):
    model = Model([[round(1 - p, 2), p], [q, round(1 - q, 2)]])
    log, answer = run((0.5, 0.5), family=TwoStates(p, q), cap=1500, ties=max)
    found = audit(log, model, unfinished=True)
    assert answer is None and found.passed and not found.justified
    assert verdicts(found)["justified"] == "undecided"


def test_an_audit_shows_in_a_notebook():
    shown = audit(run()[0][:-9])._repr_markdown_()
    assert "refuted" in shown and "too early" in shown and "--unfinished" in shown


def test_a_loose_constant_is_never_refuted_but_passes_only_once_stated():
    log, _ = run(constant=50)
    found = audit(log)
    assert found.follows_rule and found.justified and verdicts(found)["stopping"] == "undecided"
    assert not found.passed and "Not passed" in str(found) and audit(log, constant=50).passed
    assert found.constants[0] <= 50 <= found.constants[1] < 70
    assert verdicts(audit(log, constant=50))["stopping"] == "checked"
    late = audit(log, constant=2).departure
    assert (late.kind, late.pull) == ("late stop", len(run()[0]) + 1)


def test_a_stop_is_allowed_exactly_where_some_valid_constant_gives_it():
    """Against a scan of the textbook's own rule, over every place to cut one log."""
    log, _ = run(constant=8)

    def largest_constant(time):
        seen = [[reward for arm, reward in log[:time] if arm == wanted] for wanted in (0, 1)]
        state, low, high = Textbook(FAMILY).state(seen), 1e-9, 1e3
        for _ in range(45):
            middle = math.sqrt(low * high)
            stops = Textbook(FAMILY, constant=middle).stops(*state, time)
            low, high = (middle, high) if stops else (low, middle)
        return low

    largest = {time: largest_constant(time) for time in range(4, len(log) + 1)}
    kinds = set()
    for time in range(len(run()[0]) - 10, len(log) + 1):
        departure = audit(log[:time]).departure
        before = [t for t in range(4, time) if largest[t] > largest[time]]
        if largest[time] < 2:
            assert (departure.kind, departure.pull) == ("early stop", time)
        elif before:
            assert (departure.kind, departure.pull) == ("late stop", before[0] + 1)
        else:
            assert departure is None
        kinds.add(departure and departure.kind)
    assert len(kinds) == 3


def test_any_constant_from_the_sharp_one_up_is_valid(tmp_path):
    model = Model([[0.5, 0.001, 0.499], [0.3, 0.4, 0.3], [0.4, 0.1, 0.5]])  # C = 400, C* = 5/3
    for constant in ("sharp", "explicit"):
        path = tmp_path / f"{constant}.jsonl"
        live = TrackAndStop(
            Family(model), 2, 0.1, constant=constant, trace=path, trust_generator=True
        )
        play(live, arms_of(members(model, [1.5, 0.6]), f=(0, 1, 2)))
        lines = map(json.loads, path.read_text().splitlines()[1:-1])
        found = audit([(line["arm"], line["reward"]) for line in lines], model)
        assert found.passed and verdicts(found)["stopping"] == "checked"
        assert found.constants[0] <= live.rule.constant <= found.constants[1]


@pytest.mark.parametrize(
    "mistake, means, kinds, hint",
    [
        ("N off by one", (0.8, 0.7, 0.02), {"forced"}, "its N counts the first pull"),
        ("first reward counted", THREE, {"forced", "tracking"}, "first reward is counted"),
        ("no forced exploration", (0.8, 0.7, 0.02), {"forced"}, "Only forced exploration"),
        ("≤ for <", (0.8, 0.75, 0.02, 0.02), {"tracking"}, "at N ≤ √t − K/2"),
        ("i.i.d. KL", THREE, {"tracking"}, ""),
        ("C for C²", TWO, {"early stop"}, "C in place of C²"),
    ],
)
def test_mistakes_are_caught_where_they_first_show(mistake, means, kinds, hint):
    log, answer = run(means, mistake=mistake, cap=120 if means[2:] else 5000)
    found = audit(log, unfinished=answer is None)
    assert not found.passed and found.departure.kind in kinds
    assert hint in " ".join(found.hints)
    # The sound code, shown the same history, would have done something else.
    time, sound = found.departure.time, Textbook(FAMILY)
    seen = [[reward for arm, reward in log[:time] if arm == x] for x in range(len(means))]
    counts, averages = sound.state(seen)
    assert not sound.stops(counts, averages, time)
    assert time == len(log) or sound.choose(counts, averages, time) != log[time][0]
    assert [arm.count for arm in found.departure.arms] == counts
    assert [arm.mean for arm in found.departure.arms] == pytest.approx(averages, rel=1e-15)
    assert audit(log[:time], unfinished=True, arms=len(means)).follows_rule


def test_a_divided_statistic_never_stops():
    log, answer = run(mistake="Z divided", cap=1000)
    assert answer is None
    late = audit(log, unfinished=True, constant="explicit").departure
    assert (late.kind, late.time) == ("late stop", len(run()[0]))
    unstated = audit(log, unfinished=True)
    assert verdicts(unstated)["stopping"] == "undecided" and unstated.constants[0] > 1e4


@pytest.mark.parametrize(
    "log, pull", [([(0, 1)] * 3 + [(1, 0)] * 2, 3), ([(0, 1), (1, 0), (1, 1), (1, 0)], 4)]
)
def test_no_arm_gets_a_third_pull_before_all_have_two(log, pull):
    departure = audit(log, unfinished=True).departure
    assert (departure.kind, departure.pull) == ("initial", pull)


def test_a_stop_before_every_arm_has_two_pulls():
    found = audit([(0, 1), (1, 0), (0, 1)], answer=0)
    assert found.departure.kind == "early stop" and not found.justified and found.least_delta == 1


def test_an_early_stop_is_judged_apart_from_its_answer():
    log, answer = run()
    slightly, far = audit(log[:-3], answer=answer), audit(log[:20], answer=answer)
    assert slightly.departure.kind == far.departure.kind == "early stop"
    assert slightly.justified and not far.justified and verdicts(far)["justified"] == "refuted"
    assert audit(log[:20], unfinished=True).passed


def test_a_wrong_answer():
    log, answer = run()
    found = audit(log, answer=1 - answer)
    assert found.departure.kind == "answer" and not found.justified and found.answer == 1 - answer


def test_no_setting_changes_what_is_justified():
    log = run()[0][:150]
    settings = [{}, {"threshold": "heuristic"}, {"alpha": 3}, {"constant": 0.01}, {"spread": 0.01}]
    findings = [audit(log, **setting) for setting in settings]
    assert len({(found.justified, found.least_delta) for found in findings}) == 1
    least = findings[0].least_delta
    assert 0 < least < 0.9
    assert audit_trace(log, CHANNEL, least * 1.001).justified
    assert not audit_trace(log, CHANNEL, least * 0.999).justified


@pytest.mark.parametrize("lower, reason", [(3.5, "Tighter bounds"), (1e9, "own threshold")])
def test_a_sound_run_is_not_failed_for_our_bound_on_the_spread(monkeypatch, lower, reason):
    wide = SimpleNamespace(spread=SimpleNamespace(lower=lower, upper=math.inf))
    monkeypatch.setattr("mbproof.audit.evidence.constants", lambda model: wide)
    found = audit(run()[0])
    assert found.passed and not found.justified and reason in found.checks[-1].evidence


def test_the_least_delta_is_the_precise_one_rounded_up():
    log, _ = run(THREE)
    found, family = audit(log), PreciseFamily(CHANNEL, 15)
    rewards = [[reward for arm, reward in log if arm == own] for own in range(3)]
    state = reference.state_of(family, [*map(len, rewards)], [sum(own[1:]) for own in rewards])
    arms, settings = [*zip(state.counts, state.means, strict=True)], {"arms": 3, "delta": 1 / 2}
    margin = min(
        state.statistics[arm]
        - reference.mixture_threshold(
            family, *arms[state.leader], *arms[arm], **settings, spread=3.5
        )
        for arm in {0, 1, 2} - {state.leader}
    )
    assert 1 <= found.least_delta / (math.exp(-margin) / 2) < 1.002


@pytest.mark.parametrize("count, ones", [(1, 0), (1, 1), (7, 3), (3000, 1), (3000, 3000)])
def test_the_penalty_is_enclosed(count, ones):
    pairs = [(arm, int(0 < pull <= ones)) for pull in range(count + 1) for arm in (0, 1)]
    log = LogReader(CHANNEL).pairs(pairs)
    lower, upper = Replay(CHANNEL, 2, Rule(0.1, "heuristic"), log.arms, log.levels).penalties()
    true = reference.mixture_penalty(PreciseFamily(CHANNEL, 15), count, Fraction(ones, count))
    assert lower[0] <= true <= upper[0] < lower[0] + 1e-3


def test_the_heuristic_follows_its_rule_without_justifying_its_answer():
    log, _ = run(threshold="heuristic")
    found = audit(log, threshold="heuristic")
    assert found.follows_rule and not found.justified and not found.passed


def test_the_mixture_with_any_bounds_on_its_spread_and_penalty():
    for spread, verdict in ((None, "checked"), (5, "checked"), (500, "undecided")):
        log, _ = run(threshold="mixture", constant=spread)
        found = audit(log, threshold="mixture")
        assert found.justified and verdicts(found)["stopping"] == verdict
        assert found.passed == (verdict == "checked")
    assert verdicts(audit(log, spread=500))["stopping"] == "checked"
    for wrong in ({"mistake": "no penalty"}, {"constant": 1}):
        found = audit(run(threshold="mixture", **wrong)[0], threshold="mixture")
        assert found.departure.kind == "early stop" and not found.justified


def test_a_stated_constant_that_is_no_bound():
    found = audit(run(constant=1.5)[0], constant=1.5)
    assert found.follows_rule and not found.passed and verdicts(found)["constant"] == "refuted"


@pytest.mark.parametrize(
    "q, constant, verdict",
    [
        ("2/5", 1.9999, "refuted"),
        ("2/5", 1.999999999, "refuted"),
        ("2/5", 2, "certified"),
        ("1/2", 1.6666, "refuted"),
        ("1/2", "5/3", "certified"),
        ("1/2", 1.66666666666666, "checked"),
        ("1/2", 1.6667, "certified"),
    ],
)
def test_a_constant_just_below_the_least_valid_one_is_refuted(q, constant, verdict):
    model = load("two_state", parameters={"p": "3/10", "q": q})
    found = audit(run()[0][:9], model, constant=constant, unfinished=True)
    assert verdicts(found)["constant"] == verdict and found.passed == (verdict != "refuted")


@pytest.mark.parametrize("extra", [(arm, reward) for arm in range(3) for reward in (0, 1)])
def test_one_more_pull_after_the_stop_is_never_blamed_on_the_weights(extra):
    coins = load("bernoulli")
    log, answer = run(THREE, family=COINS, mistake="i.i.d. convention", threshold="heuristic")
    found = audit([*log, extra], coins, count_first_reward=True, threshold="heuristic")
    findings = [(found, len(log))]
    undeclared = audit([*log, extra], coins, answer=answer)
    assert "heuristic --count-first-reward gives, followed by one more" in " ".join(
        undeclared.hints
    )
    assert "first reward is counted" in undeclared.hints[0]
    log, answer = run(THREE)
    findings.append((audit([*log, extra], constant=2, answer=answer), len(log)))
    if not (found := audit([*log, extra])).follows_rule:  # else a larger C explains the log
        findings.append((found, len(log)))
    for found, stop in findings:
        assert (found.departure.kind, found.departure.pull) == ("late stop", stop + 1)
        assert (verdicts(found)["sampling"], found.wrong_pulls) == ("checked", 0)
        assert len(found.hints) == 1 and "once more after it decides to stop" in found.hints[0]


def test_alpha_and_uniform_sampling_can_be_stated():
    log, _ = run(alpha=2)
    assert audit(log, alpha=2, constant=2).passed and not audit(log, constant=2).passed
    turns = [(pull % 3, pull // 3 % 2) for pull in range(60)]
    assert audit(turns, sampling="uniform", unfinished=True).follows_rule
    found = audit([*turns, (2, 0), (2, 1)], sampling="uniform", unfinished=True)
    assert (found.departure.kind, found.departure.pull) == ("uniform", 62)


def test_a_loose_solver_passes_only_with_its_margin():
    log, _ = run((0.6, 0.4), tolerance=4e-3, cap=1500)
    found = audit(log, unfinished=True)
    assert found.departure.kind == "tracking" and "--margin" in found.hints[0]
    assert audit(log, unfinished=True, margin=4e-3).follows_rule


def test_the_iid_convention_is_right_when_declared_and_only_for_iid_arms():
    log, _ = run(THREE, family=COINS, mistake="i.i.d. convention")
    coins = load("bernoulli")
    assert audit(log, coins, count_first_reward=True, constant=1).passed
    assert "--count-first-reward" in audit(log, coins).hints[0]
    with pytest.raises(InputError, match="equal rows"):
        audit(log, count_first_reward=True)


def test_a_wrong_generator_justifies_nothing():
    log, answer = run(truth=TwoStates(0.95, 0.95), means=(0.7, 0.35))
    found = audit([(arm + 1, reward) for arm, reward in log], answer=answer + 1)
    assert found.follows_rule and not found.justified and not found.passed
    assert verdicts(found)["fit"] == "refuted" and "Arm 2 does not" in found.checks[-2].evidence
    with pytest.raises(InputError, match="example values"):
        audit(log, load("two_state"))


def test_an_arm_that_never_moves_leaves_the_intervals_open():
    found = audit([(1, 0), (2, 1)] * 60 + [(1, 1)], sampling="uniform", unfinished=True)
    assert (
        verdicts(found)["intervals"] == "undecided"
        and "never been seen" in found.checks[-3].evidence
    )


def test_an_impossible_step_is_named():
    log = [(0, 0), (0, 1), (1, 2), (1, 0), (0, 1), (1, 0)]
    found = audit(log, load("land_of_oz", f=[0, 1, 2]), unfinished=True)
    assert not found.passed and "impossible step is pull 5" in found.checks[-2].evidence


def test_rewards_that_hide_the_states_are_not_tested():
    model = Model([[0.5, 0.3, 0.2], [0.2, 0.6, 0.2], [0.1, 0.3, 0.6]], f=[0, 1, 1])
    assert verdicts(audit(run()[0], model))["fit"] == "not applicable"


def traced(path, pulls=10**6, **settings):
    live = TrackAndStop(Family(CHANNEL), 3, 0.05, trace=path, trust_generator=True, **settings)
    return play(live, arms_of(members(CHANNEL, [0.3, 0.7, 0.5])), pulls)


@pytest.mark.parametrize("sampling", ["tracking", "uniform"])
@pytest.mark.parametrize("threshold", ["paper", "mixture"])
def test_our_traces_pass_and_altered_ones_do_not(tmp_path, threshold, sampling):
    path = tmp_path / "run.jsonl"
    live = traced(path, threshold=threshold, sampling=sampling)
    found = audit_trace(path, CHANNEL, 0.05, threshold=threshold)
    assert found.passed and found.justified and found.assumptions == live.conclusion.assumptions
    assert (found.pulls, found.answer) == (live.time, live.best_arm)
    *lines, end = path.read_text().splitlines(keepends=True)
    extra = json.dumps({"t": live.time + 1, "arm": 0, "reward": 0}) + "\n"
    for kind, altered in {
        "late stop": [*lines, extra, end],
        "early stop": [*lines[: live.time // 2], end],
        "answer": [*lines, end.replace('"answer": 1', '"answer": 2')],
    }.items():
        path.write_text("".join(altered))
        assert audit_trace(path).departure.kind == kind


def test_traces_without_an_answer_claim_nothing(tmp_path):
    traced(tmp_path / "killed", pulls=50)
    traced(tmp_path / "capped", max_pulls=50)
    for name in ("killed", "capped"):
        found = audit_trace(tmp_path / name)
        assert found.passed and not found.justified and found.pulls == 50
    assert audit_trace(tmp_path / "killed", answer=1).departure.kind == "early stop"
    with pytest.raises(InputError, match="records no answer"):
        audit_trace(tmp_path / "capped", answer=1)


def test_an_answer_that_was_cut_short_is_not_taken_for_an_open_run(tmp_path):
    traced(path := tmp_path / "run.jsonl", pulls=4)
    text = path.read_text()
    path.write_text(text + '{"t": 5, "arm": 2, "rew')
    assert audit_trace(path).pulls == 4
    for scrap in ('{"outcome": "answered", "answer": 0', "{'answer': 0", '{"t": 5, "stop": 1'):
        path.write_text(text + scrap)
        with pytest.raises(InputError, match="--answer or --unfinished"):
            audit_trace(path)
        assert not audit_trace(path, answer=0).passed


def test_rules_that_cannot_be_replayed_are_not_passed_off_as_checked(tmp_path):
    traced(tmp_path / "top-two", sampling="top-two")
    found = audit_trace(tmp_path / "top-two")
    assert found.passed and str(found).endswith("Left open: sampling.")
    traced(tmp_path / "own", threshold=lambda state, a, b: 30.0)
    found = audit_trace(tmp_path / "own")
    assert found.justified and not found.passed and verdicts(found)["stopping"] == "undecided"
    assert {arm.threshold for arm in found.arms} == {None}


def test_a_recorded_misfit_must_be_in_the_data(tmp_path):
    traced(path := tmp_path / "run.jsonl", pulls=4)
    path.write_text(path.read_text() + '{"outcome": "misfit"}')
    with pytest.raises(InputError, match="its pulls fit the model"):
        audit_trace(path)
    live = TrackAndStop(load("land_of_oz", f=[0, 1, 2]), 2, 0.1, trace=tmp_path / "oz.jsonl")
    live.observe(0, 1)
    live.observe(0, 1)
    assert verdicts(audit_trace(tmp_path / "oz.jsonl"))["fit"] == "refuted"


SAMPLE = Path(__file__).parents[1] / "bandit" / "trace-version-1.jsonl"


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"delta": 0.2}, "records delta = 0.1"),
        ({"model": load("bernoulli")}, "its own model"),
        ({"answer": 0}, "records the answer 1"),
        ({"arms": 3}, "records arms = 2"),
        ({"unfinished": True}, "records an answer"),
    ],
)
def test_a_trace_is_not_overruled(settings, message):
    with pytest.raises(InputError, match=message):
        audit_trace(SAMPLE, **settings)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"answer": 2}, "none of the log's arms"),
        ({"answer": 0, "unfinished": True}, "no answer"),
        ({"margin": -1}, "margin"),
        ({"constant": 2, "threshold": "mixture"}, "belongs to the paper"),
        ({"threshold": "other"}, "one of paper, mixture"),
        ({"alpha": 1}, "greater than 1"),
        ({"model": load("hamilton")}, "conditions"),
        ({"model": None}, "needs its model"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        audit(run()[0], **settings)


def test_long_logs_report_progress():
    calls = []
    audit([(0, 1), (1, 1)] * 70_000, unfinished=True, progress=lambda *call: calls.append(call))
    assert calls[-2:] == [(131_072, 140_000), (140_000, 140_000)]
