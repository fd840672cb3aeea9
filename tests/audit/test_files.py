"""A log as people save it gives the pulls of a clean one, or a message that names the cause."""

import json
from itertools import count
from math import log
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from mbproof import InputError, Model, TrackAndStop, audit_trace
from mbproof.audit.log import LogReader
from mbproof.cli.main import main
from tests.textbook_bandit import Textbook, TwoStates

ROWS = [[1, 1, 1]] * 3
THIRDS = Model(ROWS, f=[0, "1/3", 1], normalize=True, states=["low", "Café au lait", "high"])
BITS = Model([[0.5, 0.5]] * 2)
ARMS = [1, 1, 0, 2, 0, 2, 1, 0, 1, 1, 2, 0] * 100
LEVELS = [2, 1, 0, 0, 1, 2, 2, 1, 0, 2, 1, 1] * 100


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"

    def read(text, rewards=BITS, columns=None, encoding="utf-8", **settings):
        path.write_bytes(text.encode(encoding))
        found = LogReader(rewards, **settings).table(path, columns)
        return found.labels, found.arms.tolist(), found.levels.tolist()

    return read


def table(head, row, foot=""):
    lines = []
    for i, (a, level) in enumerate(zip(ARMS, LEVELS, strict=True)):
        x = level / 3 if level < 2 else 1.0
        comma, clock = f"{x:.3f}".replace(".", ","), f"2024-05-01 10:{i // 60:02}:{i % 60:02}"
        names = {"i": i, "t": i + 1, "a": a, "b": a + 1, "x": x, "comma": comma, "clock": clock}
        names["state"] = ("low", "Cafe\u0301 au lait", "HIGH")[level]
        lines.append(row.format(**names, name="ABC"[a], ratio=("0//1", "1//3", "1//1")[level]))
    return head + "\n".join(lines) + "\n" + foot


FORMS = {
    "clean": ("arm,reward\n", "{a},{x}"),
    "no header": ("", "{a},{x}"),
    "no header, from 1": ("", "{b},{x}"),
    "no header, a time": ("", "{t} {b} {x}"),
    "no header, a time last": ("", "{b},{x},{i}"),
    "no header, reversed": ("", "{x},{b}"),
    "R write.csv": ('"","arm","reward"\n', '"{t}",{b},{x:.15g}'),
    "R write.csv2": ('"";"arm";"reward"\n', '"{t}";{b};{comma}'),
    "R write.table": ('"arm" "reward"\n', '"{t}" {b} {x:.15g}'),
    "R matrix": ('"","V1","V2"\n', '"{t}",{b},{x:.7g}'),
    "pandas": (",t,arm,reward\n", "{i},{t},{a},{x}"),
    "pandas, saved twice": (",Unnamed: 0,arm,reward\n", "{i},{i},{a},{x}"),
    "pandas, unnamed": (",0,1\n", "{i},{a},{x}"),
    "pandas, unnamed, no index": ("0,1\n", "{a},{x}"),
    "pandas, unnamed, a time": ("0,1,2\n", "{t},{a},{x}"),
    "NumPy savetxt": ("# arm reward\n", "{a:.18e} {x:.18e}"),
    "NumPy savetxt, more columns": ("# seed 1\n# t,arm,state,reward\n", "{t},{a},{b},{x:.18e}"),
    "NumPy savetxt, split otherwise": ("# reward state arm\n", "{x},{b},{a}"),
    "Julia writedlm": ("", "{b:.1f}\t{x}"),
    "Julia rationals": ("x1,x2\n", "{b},{ratio}"),
    "any order, other columns": ("Reward,Z,Step,Chosen arm,note\n", "{x:.2f},7.5,{t},{b},ok"),
    "columns that only look like times": ("N,T*,t1,arm,reward\n", "{b},{b},{b},{b},{x}"),
    "symbols": ("t,A_t,Y_t\n", "{t},{b},{x}"),
    "another language": ("Zeit;Arm;Belohnung\n", "{t};{b};{comma}"),
    "spreadsheet": (
        "\ufeffMy run;;\r\n;;\r\nt;arm;reward\r\n",
        "{t:,};{b};{comma}\r",
        "Total;;9\n",
    ),
    "quoted decimal commas": ("arm,reward\n", '{b},"{comma}"', "\nExported on Monday\n"),
    "timestamps": ("when,arm,reward\n", "{clock},{a},{x}"),
    "timestamps, no header": ("", "{clock},{a},{x}"),
    "named arms": ("arm,reward\n", "{name},{x}"),
    "named states": ("t,arm,state\n", "{t},{a},{state}"),
    "named states as rewards": ("arm,reward\n", "{b},{state}"),
    "named states beside rewards": ("arm,state,reward\n", "{b},{state},{x}"),
    "names only": ("arm,status\n", "{name},{state}"),
    "names only, unknown headings": ("channel,weather\n", "{name},{state}"),
    "names only, no header": ("", "{name},{state}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_pulls(read, form):
    labels, arms, levels = read(table(*FORMS[form]), THIRDS)
    row = FORMS[form][1]
    assert labels == (
        ("A", "B", "C")
        if "{name" in row
        else (1, 2, 3)
        if "{b" in row and "{a" not in row
        else (0, 1, 2)
    )
    assert (arms, levels) == (ARMS, LEVELS)


def test_utf16_truth_values_and_chosen_columns(read):
    expected = (1, 2), [0, 1, 1], [1, 0, 1]
    assert read("arm\treward\n1\tTRUE\n2\tfalse\n2\ttrue\n", encoding="utf-16") == expected
    text = "won,lever,cost\n1,1,0\n0,2,1\n1,2,0\n"
    assert read(text, columns=["lever", "won"]) == read(text, columns=["2", "1"]) == expected


@pytest.mark.parametrize("spelling", ["1,500.5", "1.500,5", "1\xa0500,5", "1500,50", "1.5005E+03"])
def test_digit_grouping_that_has_one_reading(read, spelling):
    rewards = Model([[0.5, 0.5]] * 2, f=[1.5, 1500.5])
    assert read(f"arm;reward\n0;{spelling}\n1;1,500\n", rewards)[2] == [1, 0]


def test_a_commented_heading_settles_the_order_of_the_columns(read):
    rows = "0,0\n0,1\n1,0\n1,1\n"
    assert read("# reward,arm\n" + rows)[1:] == ([0, 1, 0, 1], [0, 0, 1, 1])
    assert read("# won,lever\n" + rows, columns=["lever", "won"])[1] == [0, 1, 0, 1]


@pytest.mark.parametrize(
    "cells", ["0E+00 1E-03 1E+00", "0.00e+00 1.00e-03 1.00e+00", "0 .001 1.0e0"]
)
def test_exponents_are_not_taken_for_decimal_places(read, cells):
    rows = "".join(f"{arm},{cell}\n" for arm, cell in enumerate(cells.split()))
    assert read("arm,reward\n" + rows, CLOSE)[2] == [0, 1, 2]


def test_a_first_pull_of_0_1_is_a_pull(read):
    assert read("0,1\n0,0\n1,1\n1,1\n0,1\n") == ((0, 1), [0, 0, 1, 1, 0], [1, 0, 1, 1, 1])


def test_arms_that_are_never_pulled(read):
    text = "arm,reward\n1,0\n2,1\n"
    assert read(text, arms=3, first_arm=0)[:2] == ((0, 1, 2), [1, 2])
    assert read(text, arms=3, first_arm=1)[:2] == ((1, 2, 3), [0, 1])


CLOSE = Model(ROWS, f=[0, 0.001, 1], normalize=True)


@pytest.mark.parametrize(
    "text, settings, message",
    [
        ("", {}, "no pulls"),
        ("arm,reward\n", {}, "no pulls"),
        ("0\n1\n0\n", {}, "cannot tell the arms and rewards"),
        ("u,v,w\n" + "0,1,0\n" * 9, {}, "--columns"),
        ("u,v,w\n0,1,0\n", {"columns": ["1", "4"]}, "'4' does not name .* 'u', 'v', 'w'"),
        ("u,v,w\n0,1,0\n", {"columns": ["1", "u"]}, "takes two columns"),
        ("link,level,who\n" + "A,low,me\nB,high,me\n" * 5, {}, "'link', 'level', 'who'.*--columns"),
        ("link,level\n" + "A,up\nB,down\n" * 5, {}, "'link', 'level'.*--columns"),
        ("day,state\n1,up\n2,down\n", {}, "'day', 'state'.*--columns"),
        ('{"format": "mbproof-trace"}', {}, "holds JSON"),
        ("arm,state\n0,low\n1,hi\n", {"rewards": THIRDS}, "pull 2: 'hi' is none .* 'low'"),
        ("arm,state\n0,low\n1,1\n", {"rewards": THIRDS}, "pull 2: '1' is none"),
        ("arm,state\n0,0\n1,1\n", {"rewards": THIRDS}, "pull 2: '1' is none"),
        ("arm,state,reward\n0,low,0\n1,low,1\n", {"rewards": THIRDS}, "pull 2: .* not that of"),
        ("arm,reward\nTea,1\nmilk,0\ntea,1\n", {}, "'Tea' and 'tea' differ only"),
        ("t,arm,reward\n1,0,1\nNA,1,1\n9,0,1\n", {}, "should count the pulls, but has 'NA'"),
        ("0,1\n0,0\n0,1\n1,1\n1,0\n", {}, "pandas' column numbers"),
        ("1,0\n1,0\n1,1\n0,1\n", {}, "before the arms or after"),
        ("arm,reward\n0,1\n1,NA\n", {}, "pull 2: its reward is missing"),
        ("arm,reward\n0,1\n1,0\n1", {}, "pull 3: its reward is missing"),
        ("arm,reward\n0,1\n,1\n1,1\n", {}, "pull 2: .* is no arm"),
        ("arm,reward\n0,1\n1.5,1\n", {}, "pull 2: .* is no arm"),
        ("arm,reward\n0,1\n-1,1\n", {}, "pull 2: .* is no arm"),
        ("0,1\n1,0\n0,7\n", {}, "pull 3: the model cannot give"),
        ("arm,reward\n0,1\n1,(1)\n", {}, "pull 2: .* may be negative"),
        ("t,arm\n0,1\n1,0\n", {}, "cannot tell the arms and rewards"),
        ("0,NA\n1,0\n0,1\n", {}, "pull 1: its reward is missing"),
        ("arm,reward\n0,1\n1,2\n", {}, "pull 2: the model cannot give the reward 2"),
        ("arm,reward\n0,1\n1,0.3\n", {"rewards": THIRDS}, "cannot give"),
        ("arm,reward\n0,1\n1,0.34\n", {"rewards": THIRDS}, "cannot give"),
        ("arm,reward\n0,1.00\n1,0.00\n", {"rewards": CLOSE}, "0 or 0.001; save .* more digits"),
        ("arm,reward\n0,1\n1,0,333\n1,0\n", {"rewards": THIRDS}, "line 3 .* commas need quotes"),
        ("arm,reward\n" + "0,1,000\n1,0,333\n" * 2, {"rewards": THIRDS}, "commas need quotes"),
        ("t,arm,reward\n2,0,1\n4,1,1\n6,0,1\n", {}, "missing, repeated or out of order"),
        (",arm,reward\n0,0,1\n2,0,1\n1,1,1\n", {}, "missing, repeated or out of order"),
        ("time,arm,reward\n.5,0,1\n2.5,0,1\n1.5,1,1\n", {}, "out of order"),
        ("run,arm,reward\n1,0,1\n2,1,1\n", {}, "several runs"),
        ("arm,reward\n1,0\n2,1\n", {"arms": 3}, "--first-arm"),
        ("arm,reward\n0,0\n2,1\n", {"arms": 2}, "pull 2: there is no arm 2"),
        ("arm,reward\n0,0\n0,1\n", {}, "--arms"),
        ("arm,reward\n0,0\n1e9,1\n", {}, "past the limit"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, settings, message):
    with pytest.raises(InputError, match=message):
        read(text, **settings)


def test_too_many_rows_are_refused(read):
    with pytest.raises(InputError, match="past the limit of 5,000,000"):
        read("0,1\n" * 5_000_002)


def test_two_spellings_of_an_accent_are_one_arm(read):
    pairs = [("caf\xe9", 1), ("tea", 0), ("cafe\u0301", 0)]
    text = "arm,reward\n" + "".join(f"{arm},{reward}\n" for arm, reward in pairs)
    assert read(text) == (("café", "tea"), [0, 1, 0], [1, 0, 0])
    found = audit_trace(pairs, BITS, 0.1, answer="cafe\u0301")
    assert (len(found.arms), found.answer) == (2, "café")


def test_the_heading_says_whether_numbers_are_states_or_rewards(read):
    falling = Model([[0.5, 0.5]] * 2, f=[1, 0])
    assert read("arm,reward\n0,0\n1,1\n", falling)[2] == [0, 1]
    assert read("arm,state\n0,0\n1,1\n", falling)[2] == [1, 0]


def test_an_answer_in_a_table_is_never_passed_over(tmp_path):
    pulls, answer = Textbook(TwoStates(0.5, 0.5)).play((0.9, 0.1), seed=0)
    rows, path = "\n".join(f"{arm},{reward}," for arm, reward in pulls), tmp_path / "log.csv"
    path.write_text(f"arm,reward,answer\n{rows}{1 - answer}\n")
    assert audit_trace(path, BITS, 0.1).departure.kind == "answer"
    with pytest.raises(InputError, match="records the answer 1"):
        audit_trace(path, BITS, 0.1, answer=answer)
    path.write_text(f"arm,reward,\n{rows}\nThe best arm is 1\n")
    with pytest.raises(InputError, match="has 'The best arm is 1'"):
        audit_trace(path, BITS, 0.1)
    assert audit_trace(path, BITS, 0.1, answer=answer).passed


CELLS = ["0", "1", "2", "", "arm", "reward", "t", "NA", "0,5", "1e400", "inf", "²", '"', "Total"]


@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6), st.sampled_from(",; \t"))
def test_any_table_is_read_or_refused(read, rows, delimiter):
    try:
        labels, arms, levels = read("\n".join(delimiter.join(row) for row in rows))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert len(arms) == len(levels) and max(arms) < len(labels) and max(levels) < 2


def command(*arguments):
    return CliRunner().invoke(main, ["audit", *map(str, arguments)])


def test_the_command_and_its_exit_status(tmp_path):
    pulls, answer = Textbook(TwoStates(0.3, 0.4)).play((0.9, 0.1), seed=0)
    path = tmp_path / "pulls.csv"
    path.write_text("arm,reward\n" + "".join(f"{arm + 1},{reward}\n" for arm, reward in pulls))
    named = (path, "two_state", "--set", "p=0.3,q=0.4", "--delta", "0.1")
    typed = (path, "--matrix", "0.7 0.3; 0.4 0.6", "--delta", "1/10")

    good = command(*named, "--answer", answer + 1)
    assert good.exit_code == 0 and "Arm 1 is justified" in good.stdout and not good.stderr
    document = json.loads(command(*typed, "--json", "--unfinished").stdout)
    assert document["format"] == "mbproof-audit" and document["constants"] == [2, "inf"]
    assert document["passed"] and document["justified"] and document["pulls"] == len(pulls)

    wrong = command(*typed, "--answer", 2)
    assert wrong.exit_code == 1 and f"First departure: pull {len(pulls)} (answer)" in wrong.stdout
    early = command(*typed, "--constant", 9, "--json")
    assert early.exit_code == 1 and json.loads(early.stdout)["departure"]["kind"] == "early stop"

    piped = CliRunner().invoke(main, ["audit", "-", *typed[1:]], input=path.read_text())
    assert piped.exit_code == 0 and piped.stdout.endswith("Passed. Left open: intervals.\n")
    loose, _ = Textbook(TwoStates(0.3, 0.4), constant=50).play((0.9, 0.1), seed=0)
    path.write_text("arm,reward\n" + "".join(f"{arm},{reward}\n" for arm, reward in loose))
    undecided = command(*typed)
    assert undecided.exit_code == 1 and "Not passed" in undecided.stdout

    for arguments, message in {
        (path,): "needs its model",
        (path, "two_state", "--delta", "0.1"): "example values",
        (tmp_path / "none.csv", *named[1:]): "no file",
        (tmp_path, *named[1:]): "cannot read",
    }.items():
        refused = command(*arguments)
        assert refused.exit_code == 2 and message in refused.stderr and not refused.stdout


@pytest.mark.parametrize(
    "name, beta",
    [
        ("heuristic", lambda t: log((log(t) + 1) / 0.1)),
        ("informational", lambda t: log(2 * t / 0.1)),
    ],
)
def test_garivier_and_kaufmanns_rules_are_recognised_and_declared_as_for_conform(
    tmp_path, name, beta
):
    def entropy(rewards):
        return -sum(log(rewards.count(x) / len(rewards)) for x in rewards)

    draw, seen, text = Random(4).random, ([], []), "arm,reward\n"
    for t in count(1):
        arm = t % 2
        seen[arm].append(int(draw() < (0.65, 0.35)[arm]))
        text += f"{arm},{seen[arm][-1]}\n"
        if entropy(seen[0] + seen[1]) - entropy(seen[0]) - entropy(seen[1]) > beta(t):
            break
    (tmp_path / "gk.csv").write_text(text)
    words = tmp_path / "gk.csv", "--iid", "--delta", "0.1", "--sampling", "uniform"
    assert f"very stop that --threshold {name}" in command(*words).stdout
    stated = "--convention", f"first_reward=counted,threshold={name}"
    document = json.loads(command(*words, *stated, "--json").stdout)
    assert document["follows_rule"] and document["rule"]["threshold"] == name
    assert document["arms"][1]["threshold"] == pytest.approx(beta(t))
    assert document["passed"] == (name == "informational") != bool(document["hints"])
    assert "contradicts" in command(*words, *stated, "--threshold", "paper").stderr


def test_the_command_reads_a_version_1_trace():
    result = command(Path(__file__).parents[1] / "bandit" / "trace-version-1.jsonl", "--json")
    assert result.exit_code == 0 and json.loads(result.stdout)["answer"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arm,reward\n0,1\n1,0\n# answer: 1\n", "may be its answer"),
        ("# recommended arm = 1\narm,reward\n0,1\n1,0\n", "may be its answer"),
        ("arm,reward,answer\n0,1,\n1,0,1\n0,1,\n", "line 3 has an answer"),
        ("arm,reward,best_arm\n0,1,\n1,0,1\n0,1,\n", "line 3 has an answer"),
        ("0,1," * 20 + "0\n" + "1,0," * 20 + "1\n", "along the rows"),
    ],
)
def test_what_a_table_says_is_not_passed_over(text, message, tmp_path):
    (path := tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        audit_trace(path, BITS, 0.1)


def test_the_audit_of_a_trace_shows_the_model_that_it_carries(tmp_path):
    model = Model([[0.5, 0.5]] * 2, f=[0, 3], states=["off", "on"])
    with TrackAndStop(model, 2, 0.1, trace=tmp_path / "run.jsonl") as run:
        run.observe(0, 3)
    result = CliRunner().invoke(main, ["audit", str(tmp_path / "run.jsonl")])
    assert result.exit_code == 0 and "off → 0, on → 3" in result.stdout
