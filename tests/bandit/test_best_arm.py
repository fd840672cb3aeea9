"""Live runs on unknown chains, and the simulation of the same rule."""

import enum
import itertools
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from mbproof import (
    BestArm,
    InputError,
    Model,
    TrackAndStop,
    audit_trace,
    compare_arms,
    load,
    make_rule,
    simulate,
    simulate_rules,
)
from mbproof.cli.main import main
from tests.bandit_arms import CHANNEL, arms_of, play


def two_state(p, q):
    return [[1 - p, p], [q, 1 - q]]


CHAINS = [two_state(0.1, 0.2), two_state(0.8, 0.4), two_state(0.5, 0.5)]  # 1/3, 2/3 and 1/2


def recorded(arms):
    """The arms, and a list for each of what it has shown."""
    logs = [[] for _ in arms]
    return [
        map(lambda x, log=log: log.append(x) or x, arm) for arm, log in zip(arms, logs, strict=True)
    ], logs


@pytest.mark.parametrize(
    "goal, best",
    [
        ({}, 1),
        ({"minimize": True}, 0),
        ({"top": 2}, (1, 2)),
        ({"top": 2, "minimize": True}, (0, 2)),
    ],
)
def test_the_answer_is_that_of_compare_arms(goal, best, tmp_path):
    f, path = {"down": 0, "100% up": 1}, tmp_path / "run.jsonl"
    arms, logs = recorded(arms_of(CHAINS, [*f]))
    run = play(BestArm(3, f, 0.1, trace=path, **goal), arms)
    assert run.best_arm == best and run.conclusion.guaranteed and "Markov chain" in str(run)
    assert run.comparison.to_dict() == compare_arms(logs, f, 0.1, **goal).to_dict()
    assert BestArm.resume(path).conclusion == run.conclusion
    audit = audit_trace(path)
    assert audit.passed and audit.justified and audit.answer == best and "Passed" in str(audit)


def test_a_tie_needs_an_epsilon():
    tied = [CHAINS[1], CHAINS[0], CHAINS[1]]
    run = play(BestArm(3, [0, 1], max_pulls=5000), arms_of(tied))
    assert (run.time, run.conclusion.outcome) == (5000, "undecided") and "overlap" in str(run)
    run = play(BestArm(3, [0, 1], epsilon=0.1), arms_of(tied))
    assert run.best_arm in (0, 2) and "to within 0.1" in str(run)


def test_a_state_never_left_needs_a_return_time():
    def run(**options):
        arms = [itertools.repeat(0), itertools.repeat(1)]
        return play(BestArm(2, [0, 1], max_pulls=3000, **options), arms)

    assert run().best_arm is None and "never been seen to leave" in str(run())
    assert run(return_time=5).best_arm == 1


def test_an_interval_that_cannot_narrow_does_not_take_every_pull():
    """Arm 0 never shows state 1, so its interval always reaches 0.6."""
    rows = [[0.2, 0.1, 0.7]] * 3
    arms = [itertools.cycle([0] * 50 + [2]), *arms_of([rows], range(3))]
    assert play(BestArm(2, [0, 0.6, 1], max_pulls=10**5), arms).best_arm == 1


def test_a_longer_memory_raises_the_order_unless_it_is_fixed():
    def run(**options):
        arms = [itertools.cycle([0, 0, 1, 1]), *arms_of([two_state(0.6, 0.4)])]
        return play(BestArm(2, [0, 1], **options), arms)

    assert run().best_arm == 1 and "Arm 0 uses order 2" in str(run())
    assert run(order=2).best_arm == 1
    assert run(order=1).conclusion.outcome == "misfit"


def test_an_arm_that_drifts_gets_no_answer():
    before, after, steady = arms_of([two_state(0.05, 0.05), two_state(0.9, 0.7), CHAINS[2]])
    drifting = itertools.chain(itertools.islice(before, 300), after)
    run = play(BestArm(2, [0, 1]), [drifting, steady])
    assert (run.best_arm, run.conclusion.outcome) == (None, "misfit")
    assert "drifts from pull" in str(run)


def test_a_step_that_is_not_allowed_ends_the_run_unless_a_gap_breaks_it(tmp_path):
    path = tmp_path / "run.jsonl"
    run = BestArm(2, {"rain": 0, "nice": 1, "snow": 2}, allowed=load("land_of_oz"), trace=path)
    for state in ("nice", None, "nice", math.nan, "nice"):
        run.observe(0, state)
    assert not run.done
    run.observe(0, "nice")
    assert "arm 0 stepped from 'nice' to 'nice'" in str(run) and run.best_arm is None
    assert BestArm.resume(path).conclusion == run.conclusion and not audit_trace(path).passed


def test_arms_that_move_while_unwatched_count_consecutive_pulls_only(tmp_path):
    path, arms, steps = tmp_path / "run.jsonl", arms_of(CHAINS), np.zeros((3, 2, 2), int)
    run, last = BestArm(3, [0, 1], rested=False, trace=path), (None, None)
    while not run.done:
        arm, states = run.next_arm(), [next(each) for each in arms]
        run.observe(arm, states[arm])
        if last[0] == arm:
            steps[arm, last[1], states[arm]] += 1
        last = arm, states[arm]
    assert run.best_arm == 1 and "only when pulled" not in str(run)
    assert [arm.counts.tolist() for arm in run.comparison.arms] == steps.tolist()
    found = json.loads(CliRunner().invoke(main, ["best", str(path), "--json"]).stdout)
    assert [arm["counts"] for arm in found["arms"]] == steps.tolist()


def test_resuming_gives_the_run_that_was_never_broken(tmp_path):
    states = [*enum.Enum("Link", "DOWN UP")]
    f, whole, path = (
        dict(zip(states, (0, 0.1), strict=True)),
        tmp_path / "whole",
        tmp_path / "broken",
    )
    play(BestArm(3, f, trace=whole), arms_of(CHAINS, states))
    run, arms = BestArm(3, f, trace=path), arms_of(CHAINS, states)
    while not play(run, arms, 701).done:
        run = BestArm.resume(path)
    assert path.read_bytes() == whole.read_bytes()
    with pytest.raises(InputError, match="a trace of BestArm"):
        TrackAndStop.resume(path)


def test_a_trace_resumes_whenever_its_writer_looked_but_not_with_a_false_answer(tmp_path):
    path, arms = tmp_path / "run.jsonl", arms_of(CHAINS)
    BestArm(3, [0, 1], trace=path).close()
    pulls = [{"t": t + 1, "arm": t % 3, "state": next(arms[t % 3])} for t in range(9001)]
    header = path.read_text()

    def write(pulls, answer):
        lines = [*pulls, {"outcome": "answered", "answer": answer}]
        path.write_text(header + "".join(json.dumps(line) + "\n" for line in lines))

    write(pulls, 1)
    assert BestArm.resume(path).best_arm == 1
    for count, answer in ((9001, 2), (60, 1)):
        write(pulls[:count], answer)
        assert not audit_trace(path).passed
        with pytest.raises(InputError, match="which its rule does not give"):
            BestArm.resume(path)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"arms": 1}, "at least 2"),
        ({"arms": 1001}, "past the limit"),
        ({"top": 3}, "less than the number of arms"),
        ({"f": [1, 1]}, "two different rewards"),
        ({"f": {1: 0, "1": 1}}, "written alike"),
        ({"delta": 1}, "between 0 and 1"),
        ({"rested": "no"}, "True or False"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        BestArm(**{"arms": 3, "f": [0, 1]} | settings)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ('"rested"', '"restless"', "the chain has no field 'restless'"),
        ('"top": 1', '"top": 2', "less than the number of arms"),
        ('["0", "1"]', '["0"]', "a reward for each"),
        ('["0", "1"]', '["0", "sqrt(2)"]', "must be a finite number"),
        ('"delta"', '"rule"', "the header has no field 'rule'"),
        ('"state": 1', '"reward": 1', "line 2: a pull has no field 'reward'"),
        ('"state": 1', '"state": [1]', "line 2: .* is not among the states"),
    ],
)
def test_a_damaged_trace_is_refused(old, new, cause, tmp_path):
    with BestArm(2, [0, 1], trace=(path := tmp_path / "run.jsonl")) as run:
        run.observe(0, 1)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        BestArm.resume(path)


@pytest.mark.parametrize("state", [5, -1, 0.5, "up", [1]])
def test_a_refused_pull_changes_nothing(state):
    run = BestArm(2, [5, 7])
    with pytest.raises(InputError, match="report the state, not its reward"):
        run.observe(0, state)
    assert run.time == 0


def simulated_arm(P, start, seed, number, arm):
    """The states of a simulation's arm, from SplitMix64 in Python's own integers."""
    golden, mask = 0x9E3779B97F4A7C15, 2**64 - 1

    def scramble(word):
        word &= mask
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & mask
        word = (word ^ word >> 27) * 0x94D049BB133111EB & mask
        return word ^ word >> 31

    first, second = np.random.SeedSequence(seed).generate_state(2, np.uint64).tolist()
    stream, law = scramble((scramble(first + number * golden) ^ second) + arm * golden), start
    while True:
        stream += golden
        state = int(np.sum(np.cumsum(law)[:-1] <= (scramble(stream) >> 11) / 2**53))
        yield state
        law = P[state]


THREE = [np.roll([[0.6, 0.3, 0.1], [0.7, 0.1, 0.2], [0.5, 0.25, 0.25]], by, 1) for by in (0, 2)]


@pytest.mark.parametrize("chains, runs", [(CHAINS, 6), (THREE, 2)])
def test_a_simulated_run_is_a_live_one(chains, runs):
    f, start = range(len(chains[0])), np.eye(len(chains[0]))[0]
    found = simulate(chains=chains, f=f, delta=0.1, runs=runs, seed=7, starts=start)
    for number in range(runs):
        arms = [simulated_arm(P, start, 7, number, arm) for arm, P in enumerate(chains)]
        arms, logs = recorded(arms)
        run = play(BestArm(len(chains), f, 0.1), arms)
        assert run.best_arm == found.answers[number]
        assert [*map(len, logs)] == found.pulls[number].tolist()


def test_results_depend_on_neither_workers_nor_runs():
    one, three = (simulate(chains=CHAINS, runs=n, workers=k) for n, k in ((150, 1), (40, 3)))
    assert np.array_equal(one.pulls[:40], three.pulls) and one.errors == one.undecided == 0
    assert one.means == pytest.approx([1 / 3, 2 / 3, 1 / 2], rel=1e-14)
    assert "nan" not in one._repr_markdown_().lower()


@pytest.mark.parametrize("f", [[1, 0], {"up": 1, "down": 0}, {1: 0, 0: 1}])
def test_the_rewards_of_chains_go_by_name_or_else_in_order(f):
    assert simulate(chains=CHAINS, f=f, runs=1).means == pytest.approx([2 / 3, 1 / 3, 1 / 2])


def test_it_needs_fewer_pulls_than_the_papers_rule_with_the_generator():
    rules = [make_rule(CHANNEL, 0.1, threshold=name) for name in ("paper", "intervals")]
    race = paper, ours = simulate_rules(CHANNEL, rules, [0.5, 0.45, 0.4], runs=100)
    assert paper.mean_stopping_time > 1.8 * ours.mean_stopping_time and not ours.errors
    assert race.labels == ["tracking+paper", "intervals"] and "paid for but not run" in str(race)


def test_a_birth_and_death_chain_can_be_simulated():
    queue = Model([[0.5, 0.5, 0], [0.3, 0.3, 0.4], [0, 0.5, 0.5]])
    found = simulate(queue, [0.5, 1.5], 0.1, 5, threshold="intervals")
    assert found.answers.tolist() == [1] * 5 and math.isnan(found.characteristic_time)
    with pytest.raises(InputError, match="an end of the family's range"):
        simulate(queue, [0, 1.5], threshold="intervals")


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"chains": None}, "or as chains"),
        ({"threshold": "mixture"}, 'must be "intervals"'),
        ({"sampling": "uniform"}, "its own sampling"),
        ({"means": [0.5, 0.4]}, "not both"),
        ({"chains": CHAINS[:1]}, "at least 2"),
        ({"chains": [CHAINS[0], THREE[0]]}, "chain 1 must have the states of chain 0"),
        ({"chains": [CHAINS[0], np.eye(2)]}, "chain 1: P is reducible"),
        ({"chains": [Model(CHAINS[0]), Model(CHAINS[1], [1, 0])]}, "different rewards"),
        ({"f": [0, 1, 2]}, "3 rewards for 2 states"),
    ],
)
def test_bad_simulations_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**{"chains": CHAINS} | settings)


def test_the_command_simulates_unrelated_chains(tmp_path):
    arguments = ["simulate", "--matrix", ".9 .1; .2 .8", "--versus", ".2 .8; .4 .6", "--f", "1,0"]
    arguments += ["--runs", "5", "--json", "--figure", "none", "--out", str(tmp_path)]
    found = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert found["results"][0]["answers"] == [0] * 5 and len(found["chains"]) == 2


@pytest.mark.parametrize(
    "goal, best",
    [({"minimize": True}, 0), ({"top": 2}, [1, 2]), ({"top": 2, "minimize": True}, [0, 2])],
)
def test_a_simulation_takes_the_goal_of_a_live_run(goal, best):
    found, shared = (
        simulate(chains=CHAINS, f=[0, 1], runs=6, workers=workers, **goal) for workers in (1, 2)
    )
    assert found.answers.tolist() == shared.answers.tolist() == [best] * 6
    assert found.errors == found.undecided == 0
    assert found.pulls.sum(axis=1).tolist() == shared.stopping_times.tolist()
    assert replace(found, means=-found.means).errors == 6
    assert replace(found, means=-found.means, goal=replace(found.goal, epsilon=0.4)).errors == 0
    capped = simulate(chains=CHAINS, f=[0, 1], runs=3, max_pulls=50, **goal)
    assert (capped.undecided, capped.errors) == (3, 0) and (capped.answers == -1).all()


def test_an_epsilon_ends_a_simulation_of_tied_arms():
    found = simulate(CHANNEL, [0.5, 0.5], runs=20, threshold="intervals", epsilon=0.2)
    assert found.errors == found.undecided == 0 and set(found.answers) == {0, 1}
    assert math.isnan(found.characteristic_time)
    with pytest.raises(InputError, match='options of the threshold "intervals"'):
        simulate(CHANNEL, [0.5, 0.5], epsilon=0.2)


def test_a_simulation_can_be_told_the_allowed_steps(tmp_path):
    chains, allowed = [two_state(0.1, 1), two_state(0.5, 1)], [[1, 1], [1, 0]]
    told, untold = (simulate(chains=chains, runs=10, allowed=steps) for steps in (allowed, None))
    assert told.errors == 0 and told.difference(untold).upper < 0
    with pytest.raises(InputError, match="arm 0 can step from '1' to '1', which is not allowed"):
        simulate(chains=CHAINS, allowed=allowed)

    arguments = ["simulate", "--matrix", ".9 .1; 1 0", "--versus", ".5 .5; 1 0", "--minimize"]
    arguments += ["--allowed", ".5 .5; 1 0", "--runs", "3", "--figure", "none", "--json"]
    found = json.loads(CliRunner().invoke(main, [*arguments, "--out", str(tmp_path)]).stdout)
    assert found["results"][0]["answers"] == [0] * 3
    assert found["goal"]["minimize"] and found["allowed"] == allowed


@pytest.mark.parametrize(
    "settings",
    [
        {"minimize": True, "delta": 0.2},
        {"top": 2, "order": 2},
        {"epsilon": 0.3, "return_time": 30, "allowed": [[1, 1], [1, 0]]},
    ],
)
def test_best_reads_a_trace_as_its_run_did(tmp_path, settings):
    path, chains = tmp_path / "run.jsonl", [two_state(p, 1) for p in (0.1, 0.9, 0.4)]
    chains = chains if "allowed" in settings else CHAINS
    run = play(BestArm(3, [0, 1], trace=path, **settings), arms_of(chains))

    def best(*options):
        return json.loads(CliRunner().invoke(main, ["best", str(path), "--json", *options]).stdout)

    found = best()
    assert np.array(found["best"], int).tolist() == np.array(run.best_arm).tolist()
    intervals = run.comparison.intervals.values()
    assert [arm["upper"] for arm in found["arms"]] == [interval.upper for interval in intervals]
    other = best("--maximize", "--top", "1", "--delta", "0.5")
    assert (other["minimize"], other["top"], other["delta"]) == (False, 1, 0.5)


def test_an_audit_ignores_the_order_within_the_top_few(tmp_path):
    path = tmp_path / "run.jsonl"
    play(BestArm(3, [0, 1], top=2, trace=path), arms_of(CHAINS))
    written = path.read_text()
    assert '"answer": [1, 2]' in written
    for answer, passed in (("[2, 1]", True), ("[1, 0]", False)):
        path.write_text(written.replace('"answer": [1, 2]', f'"answer": {answer}'))
        assert audit_trace(path).passed == passed


def test_what_marks_a_gap_for_compare_arms_does_so_live_and_is_no_state():
    run = BestArm(2, [0, 1])
    for gap in (None, math.nan, np.datetime64("NaT"), pytest.importorskip("pandas").NA):
        run.observe(0, 1)
        run.observe(0, gap)
        with pytest.raises(InputError, match="marks a gap"):
            BestArm(2, {gap: 0, "up": 1})
    assert run.comparison.intervals[0].steps == 0


@pytest.mark.parametrize(
    "begin, chains, cause",
    [
        (lambda: BestArm(2, [0, 1]), [CHAINS[2], two_state(0, 1)], "never been seen to leave"),
        (lambda: TrackAndStop(CHANNEL, 2, 0.05), [CHAINS[2]] * 2, "If they tie"),
    ],
)
def test_a_run_that_may_never_end_says_why(caplog, begin, chains, cause):
    run, arms = begin(), arms_of(chains)
    for _ in range(100_100):
        arm = run.next_arm()
        run.observe(arm, next(arms[arm]))
    (message,) = caplog.messages
    assert "no answer after 100,000 pulls" in message and cause in message


def test_a_drift_ends_the_run_even_if_the_intervals_never_part(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "run.jsonl"
    drifting = (random.random() < (0.35, 0.65)[n // 200 % 2] for n in itertools.count())
    run = play(BestArm(2, [0, 1], trace=path), [drifting, arms_of(CHAINS)[2]], pulls=99_000)
    assert run.conclusion.outcome == "misfit" and run.time >= 10_000
    assert BestArm.resume(path).conclusion == run.conclusion


def test_a_simulation_prints_its_summary():
    assert str(simulate(chains=CHAINS, runs=2)).startswith("2 runs: 0 errors, 0 undecided.")
