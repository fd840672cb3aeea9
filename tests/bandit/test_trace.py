import json
from pathlib import Path

import numpy as np
import pytest

from mbproof import Family, InputError, Model, TrackAndStop
from mbproof.bandit.live.trace import read_trace
from tests.bandit_arms import CHANNEL, arms_of, members, play

SAMPLE = Path(__file__).with_name("trace-version-1.jsonl")


def begin(path, **settings):
    arms = arms_of(members(CHANNEL, [0.3, 0.8, 0.4]))
    return TrackAndStop(
        Family(CHANNEL), 3, 0.05, trace=path, trust_generator=True, **settings
    ), arms


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.mark.parametrize("threshold", ["paper", "mixture"])
def test_resuming_gives_the_run_that_was_never_broken(path, threshold):
    whole = play(*begin(path.with_name("whole"), threshold=threshold))
    run, arms = begin(path, threshold=threshold)
    while not play(run, arms, 37).done:
        run = TrackAndStop.resume(path)
    assert run.conclusion == whole.conclusion == TrackAndStop.resume(path).conclusion
    assert path.read_bytes() == path.with_name("whole").read_bytes()


def test_a_writer_killed_at_any_byte_loses_at_most_that_line(path):
    play(*begin(path, max_pulls=9))
    whole, log = path.read_bytes(), read_trace(path)
    last_pull_end = whole.index(b'\n{"outcome"')
    for cut in range(whole.index(b"\n"), len(whole)):
        path.write_bytes(whole[:cut])
        run = TrackAndStop.resume(path)
        assert run.time == min(9, whole[whole.index(b"\n") : cut].count(b"}"))
        for time in range(run.time, 9):
            run.observe(log.arms[time], log.levels[time])
        # Resuming a run that has ended writes nothing.
        assert path.read_bytes() == (whole[:cut] if cut >= last_pull_end else whole)


def test_a_capped_run_can_go_on(path):
    run, arms = begin(path, max_pulls=20)
    play(run, arms)
    assert TrackAndStop.resume(path).conclusion.outcome == "undecided"
    play(TrackAndStop.resume(path, max_pulls=30), arms, 5)
    run = TrackAndStop.resume(path, max_pulls=10**5)
    assert (run.time, play(run, arms).best_arm) == (25, 1)
    assert (read_trace(path).answer, TrackAndStop.resume(path).best_arm) == (1, 1)


def test_a_trace_is_never_overwritten_or_shared(path):
    run = play(*begin(path), 10)
    with pytest.raises(InputError, match="not empty"):
        begin(path)
    TrackAndStop.resume(path).observe(0, 1)
    with pytest.raises(InputError, match="another run"):
        run.observe(0, 1)
    assert len(read_trace(path).arms) == 11


def test_a_new_cap_is_remembered(path):
    run, arms = begin(path, max_pulls=20)
    play(run, arms)
    TrackAndStop.resume(path, max_pulls=30)
    play(TrackAndStop.resume(path), arms, 5)
    run = play(TrackAndStop.resume(path), arms)
    assert (run.time, run.conclusion.outcome) == (30, "undecided")
    TrackAndStop.resume(path, max_pulls=50)
    assert TrackAndStop.resume(path, max_pulls=10).done
    assert TrackAndStop.resume(path).done


def test_the_model_is_kept_exactly(path):
    model = Model(np.eye(3) + 1, ["-1/3", "sqrt(2)", 1e20 / 3e19], normalize=True, states=[*'é"c'])
    TrackAndStop(Family(model), 2, 0.1, trace=path).observe(1, "sqrt(2)")
    log = read_trace(path)
    assert (log.header.model, list(log.levels)) == (model, [1])


@pytest.mark.parametrize("encoding, end", [("utf-8-sig", "\r\n"), ("utf-8", "\n\n")])
def test_a_trace_saved_by_an_editor_resumes(path, encoding, end):
    play(*begin(path), 10)
    path.write_bytes(path.read_text().replace("\n", end).encode(encoding) + b'{"t": 11, "a')
    TrackAndStop.resume(path).observe(0, 1)
    assert len(read_trace(path).arms) == 11


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ('"version": 2', '"version": 3', "reads trace versions 1 and 2"),
        ('"version": 2', '"version": 1', "no field 'trust_generator'"),
        ('"trust_generator": true, ', "", "lacks 'trust_generator'"),
        ('"trust_generator": true', '"trust_generator": "no"', "must be True or False"),
        ("mbproof-trace", "other", "begins with a header"),
        ('"t": 4,', '"t": 5,', "line 5: pull 5 stands where pull 4 should"),
        ('"t": 4, "arm": 1', '"t": 4, "arm": 3', "line 5: there is no arm 3"),
        ('"t": 4, "arm": 1', '"t": 4', "line 5 lacks 'arm'"),
        ('{"t": 4,', '{"t": 4', "line 5 is not JSON"),
        ('{"t": 4,', '7\n{"t": 4,', "line 5 is no line of a trace"),
        ('"reward": 1}', '"reward": 7}', "cannot give the reward 7"),
        ('"delta": 0.05', '"delta": 5', "between 0 and 1"),
        ('"scale"', '"scales"', "the rule has no field 'scales'"),
        ('"name"', '"p"', "the model has no field 'p'"),
        ('"max_pulls"', '"answer"', "the header has no field 'answer'"),
        ('"t": 30,', '"t": 30, "stop": true,', "line 31: a pull has no field 'stop'"),
        ('"t": 4,', '"t": 4, "arm": 0,', "line 5: the key 'arm' is given twice"),
        ('"t": 1,', '"t": true,', "t must be a whole number"),
        ('"scale": 1.0', '"scale": 1e-9', "goes on past pull"),
    ],
)
def test_a_damaged_trace_is_refused_and_left_alone(path, old, new, cause):
    play(*begin(path), 30)
    path.write_text(damaged := path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=cause):
        TrackAndStop.resume(path)
    assert path.read_text() == damaged


@pytest.mark.parametrize("last", ['{"t": 11, "arm": 0, "reward": 1,}', "stopped for the night"])
def test_a_last_line_that_was_not_torn_is_never_dropped(path, last):
    play(*begin(path), 10)
    path.write_text(path.read_text() + last)
    with pytest.raises(InputError, match="line 12 is not JSON"):
        TrackAndStop.resume(path)


ANSWER = '{"outcome": "answered", "answer": 1}\n'


@pytest.mark.parametrize(
    "ending, cause",
    [
        ('{"outcome": "stopped", "answer": 1}', "one of answered, undecided, misfit"),
        ('{"outcome": "Answered", "answer": 1}', "one of answered"),
        ('{"outcome": null, "answer": 1}', "one of answered"),
        ('{"outcome": "answered"}', "no answer is given"),
        ('{"outcome": "undecided", "answer": 0}', "but an answer is given"),
        ('{"outcome": "misfit", "answer": 0}', "but an answer is given"),
        ('{"outcome": "undecided", "best_arm": 0}', "no field 'best_arm'"),
        ('{"outcome": "answered", "answer": 1, "max_pulls": 9}', "only an undecided run"),
        ('{"outcome": "answered", "answer": 3}', "there is no arm 3"),
        ('{"answer": 1}', "no field 'answer'"),
        ('{"format": "mbproof-trace"}', "a second header"),
        (ANSWER + '{"t": 5, "arm": 0, "reward": 0}\n', "a pull follows the answer"),
        (ANSWER + '{"outcome": "undecided"}', "another outcome follows"),
        (ANSWER + '{"t": 5, "ar', "an unfinished line follows"),
        (ANSWER, "records the answer 1, which its rule does not give"),
    ],
)
def test_an_unknown_or_contradictory_ending_is_refused(path, ending, cause):
    play(*begin(path), 4)
    path.write_text(path.read_text() + ending)
    with pytest.raises(InputError, match=cause):
        TrackAndStop.resume(path)


def test_files_that_hold_no_run(path):
    with pytest.raises(InputError, match="cannot read"):
        TrackAndStop.resume(path)
    path.write_text('{"format": "mbpr')
    with pytest.raises(InputError, match="no whole header"):
        TrackAndStop.resume(path)


def test_version_1_still_opens(path):
    path.write_bytes(SAMPLE.read_bytes())
    last = json.loads(SAMPLE.read_text().splitlines()[-1])
    run = TrackAndStop.resume(path)
    assert (run.best_arm, run.time) == (last["answer"], len(read_trace(SAMPLE).arms))
    assert (run.best_arm, run.rule.threshold, run.rule.spread) == (1, "mixture", 3.5)
