"""By default, Track-and-Stop answers only once the intervals agree."""

import itertools
from pathlib import Path

import pytest

from mbproof import BestArm, InputError, TrackAndStop, audit_trace, load
from mbproof.bandit.live.trace import read_trace
from tests.bandit_arms import CHANNEL, arms_of, members, play

STICKY = [[[0.988, 0.012], [0.008, 0.992]], [[0.99, 0.01], [0.01, 0.99]]]  # means 0.6 and 0.5


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def channels(seed=0):
    return arms_of(members(CHANNEL, [0.3, 0.8, 0.4]), seed=seed)


def verdicts(audit):
    return {check.name: check.verdict for check in audit.checks}


def test_after_its_rule_stops_it_samples_as_best_arm_would(path):
    settings = {"threshold": "heuristic", "delta": 0.05}
    trusting = play(TrackAndStop(CHANNEL, 3, trust_generator=True, **settings), channels())
    run = play(TrackAndStop(CHANNEL, 3, trace=path, **settings), channels())
    assert run.best_arm == trusting.best_arm == 1 and run.time > trusting.time
    assert run.conclusion.guaranteed and not trusting.conclusion.guaranteed

    trace, follower = read_trace(path), BestArm(3, [0, 1], 0.05)
    for time, pull in enumerate(zip(trace.arms, trace.levels, strict=True)):
        assert time < trusting.time or follower.next_arm() == pull[0]
        follower.observe(*pull)
    assert follower.best_arm == 1 and TrackAndStop.resume(path).conclusion == run.conclusion

    audit = audit_trace(path)
    assert audit.passed and audit.justified and audit.pulls == run.time
    assert {verdicts(audit)[name] for name in ("sampling", "stopping", "intervals")} == {"checked"}


def test_an_audit_refutes_an_answer_that_did_not_wait(path):
    settings = {"threshold": "mixture", "trust_generator": True, "trace": path}
    play(TrackAndStop(CHANNEL, 3, 0.05, **settings), channels())
    assert audit_trace(path).passed and verdicts(audit_trace(path))["intervals"] == "undecided"
    path.write_text(path.read_text().replace('generator": true', 'generator": false'))
    audit = audit_trace(path)
    assert verdicts(audit)["intervals"] == "refuted" and not (audit.passed or audit.justified)
    with pytest.raises(InputError, match="which its rule does not give"):
        TrackAndStop.resume(path)


def test_arms_that_never_move_end_unconfirmed_at_the_stated_cap_and_can_go_on(path):
    stuck = [itertools.repeat(0), itertools.repeat(1)]
    stop = play(TrackAndStop(CHANNEL, 2, 0.05, trust_generator=True), stuck).time
    run = play(TrackAndStop(CHANNEL, 2, 0.05, trace=path), stuck)
    assert (run.best_arm, run.conclusion.outcome) == (None, "unconfirmed")
    assert run.time == 10 * stop + 1000 * 2 * 2 and "never been seen to leave" in str(run)
    assert TrackAndStop.resume(path).conclusion == run.conclusion
    audit = audit_trace(path)
    assert audit.passed and not audit.stopped and verdicts(audit)["intervals"] == "undecided"

    longer = play(TrackAndStop.resume(path, max_pulls=run.time + 50), stuck)
    assert (longer.time, longer.conclusion.outcome) == (run.time + 50, "unconfirmed")
    assert TrackAndStop.resume(path).conclusion == longer.conclusion


def test_intervals_that_choose_another_arm_give_no_answer():
    run = TrackAndStop(CHANNEL, 3, 0.05, threshold=lambda state, a, b: 0.0)
    for arm, reward in [(0, 1), (0, 1), (1, 0), (1, 0), (2, 0), (2, 0)]:
        run.observe(arm, reward)
    assert play(run, channels()).conclusion.outcome == "unconfirmed"
    assert "named arm 0 after 6" in str(run) and "show arm 1 to be the best" in str(run)


@pytest.mark.parametrize("threshold", ["paper", "mixture"])
def test_sticky_channels_fool_only_a_run_that_trusts_the_wrong_generator(threshold):
    def wrong(**settings):
        runs = (TrackAndStop(CHANNEL, 2, 0.05, threshold=threshold, **settings) for _ in range(80))
        return sum(play(run, arms_of(STICKY, seed=n)).best_arm == 1 for n, run in enumerate(runs))

    assert wrong() == 0 and wrong(trust_generator=True) > 0.05 * 80


@pytest.mark.parametrize(
    "model, arms, cause",
    [(load("four_state"), 2, "do not identify the states"), (CHANNEL, 1001, "1,000 arms")],
)
def test_trust_is_required_where_nothing_could_be_confirmed(model, arms, cause):
    with pytest.raises(InputError, match=f"{cause}; pass trust_generator=True"):
        TrackAndStop(model, arms, 0.05)


def test_a_version_1_trace_goes_on_under_the_rule_that_it_was_written_with(path):
    whole = Path(__file__).with_name("trace-version-1.jsonl")
    trace, lines = read_trace(whole), whole.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:11]))
    run = TrackAndStop.resume(path)
    for pull in list(zip(trace.arms, trace.levels, strict=True))[10:]:
        assert run.next_arm() == pull[0]
        run.observe(*pull)
    assert run.best_arm == trace.answer == 1
    run.save_trace(copy := path.with_name("copy"))
    assert TrackAndStop.resume(copy).conclusion == run.conclusion


@pytest.mark.parametrize("stated", [{}, {"threshold": "mixture"}])
def test_an_audit_recognises_a_confirmation_in_a_plain_log(path, stated):
    stop = play(
        TrackAndStop(CHANNEL, 3, 0.05, threshold="mixture", trust_generator=True), channels()
    )
    play(TrackAndStop(CHANNEL, 3, 0.05, threshold="mixture", trace=path), channels())
    trace = read_trace(path)
    pulls = list(zip(trace.arms, trace.levels, strict=True))
    audit = audit_trace(pulls, CHANNEL, 0.05, **stated)
    (hint,) = audit.hints
    assert not audit.passed and f"the first {stop.time:,} pulls" in hint
    assert audit_trace(pulls[: stop.time], CHANNEL, 0.05, threshold="mixture").passed

    others = pulls[: stop.time] + [(2, 0), (2, 1), (2, 1), (0, 0)] * 5
    assert "confirm" not in " ".join(audit_trace(others, CHANNEL, 0.05, **stated).hints)
